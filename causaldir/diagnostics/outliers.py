"""A few values far outside the others, such as misplaced decimal points."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from causaldir.core.arrays import Floats, Ints
from causaldir.core.levels import Levels
from causaldir.core.messages import format_count
from causaldir.core.verdicts import ReasonCode
from causaldir.diagnostics.finding import Finding, TestableFinding, make_reanalysis_test
from causaldir.diagnostics.hints import describe_exclusion
from causaldir.preprocessing.prepare import PreparedPair

_MAX_OUTLIER_COUNT = 10  # at each end, and at most the fraction of the rows below
_MAX_OUTLIER_FRACTION = 0.05
_MIN_GAP = 1.5  # between the outliers and the other values, in ranges of those values
_MIN_REMAINING_LEVELS = 3


def check_outliers(prepared: PreparedPair) -> Iterator[TestableFinding]:
    """Find the outliers of each variable."""
    sample = prepared.sample
    for variable in sample.variables:
        outlying_levels = variable.compute_from_levels(find_outlying_levels)
        if variable.is_nominal or not len(outlying_levels):
            continue
        mask = np.isin(variable.levels.codes, outlying_levels)
        values = np.unique(variable.values[mask])
        bounds = " to ".join(dict.fromkeys(f"{value:.7g}" for value in values[[0, -1]]))
        remedy = describe_exclusion(variable, values.tolist(), sample)
        finding = Finding(
            ReasonCode.OUTLIERS,
            f"{variable.name!r} has {format_count(int(mask.sum()), 'extreme value')} ({bounds})",
            "without them" if mask.sum() > 1 else "without it",
            f"If such values are errors, {remedy}; if they are a long tail, transform the column.",
        )
        yield TestableFinding(finding, make_reanalysis_test(partial(prepared.exclude_rows, mask)))


def find_outlying_levels(levels: Levels) -> Ints:
    """Return the indices of the levels that a wide gap separates from the bulk of a column."""
    max_count = min(_MAX_OUTLIER_COUNT, _MAX_OUTLIER_FRACTION * len(levels.codes))
    level_count = len(levels.counts)
    low_count, high_count = (
        int(np.searchsorted(counts[:_MAX_OUTLIER_COUNT].cumsum(), max_count, "right"))
        for counts in (levels.counts, levels.counts[::-1])
    )
    if level_count - low_count - high_count < _MIN_REMAINING_LEVELS:
        return np.empty(0, np.intp)
    # Each end is judged without the candidates of the other, which could mask it.
    low_count, high_count = (
        _count_distant_values(levels.values[: level_count - high_count], low_count),
        _count_distant_values(levels.values[low_count:][::-1], high_count),
    )
    return np.r_[:low_count, level_count - high_count : level_count]


def _count_distant_values(values: Floats, max_count: int) -> int:
    """Return the length of the longest prefix of sorted `values` that ends at a wide gap."""
    inner = values[1 : max_count + 1]
    is_wide = np.abs(inner - values[:max_count]) > _MIN_GAP * np.abs(values[-1] - inner)
    return int(np.flatnonzero(is_wide).max(initial=-1)) + 1

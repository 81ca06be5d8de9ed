"""The code snippets that the hints of findings suggest."""

import json
from collections.abc import Sequence

import numpy as np

from causaldir.core.arrays import Ints
from causaldir.core.sample import MIN_ROWS, Sample
from causaldir.core.variable import Variable
from causaldir.formula.row_labels import RowLabels, count_runs
from causaldir.preprocessing.duplicates import combine_codes
from causaldir.preprocessing.prepare import PreparedPair
from causaldir.regression.lack_of_fit import compute_lack_of_fit

_MAX_RUNS_PER_GROUP = 1.5  # with more, a column does not change in step with blocks of rows
# For a panel to keep enough rows after its lags and intercepts: mean waves per cluster, and rows.
_MIN_WAVES, _MIN_PANEL_ROWS = 5, 100
_GROUP_ALPHA = 0.001
_MAX_GROUPS_PER_LEVEL = 2  # some groups share a value of a group-level variable by rounding


def format_literal(text: str) -> str:
    """Return `text` as a Python string literal, in double quotes unless it holds some."""
    return repr(text) if '"' in text else json.dumps(text, ensure_ascii=False)


def format_exclusion(column: str, values: Sequence[float]) -> str:
    """Return the expression that sets `values` of `column` to missing."""
    numbers = ", ".join(repr(float(value)).removesuffix(".0") for value in values)
    return f'data.replace({{{format_literal(column)}: [{numbers}]}}, float("nan"))'


def describe_exclusion(variable: Variable, values: Sequence[float], sample: Sample) -> str:
    """Describe how to exclude the rows in which `variable` has one of `values`."""
    if variable.is_raw and sample.row_clusters is None:
        return f"analyse {format_exclusion(variable.name, values)}"
    return "set them to NaN"


def find_structure_arguments(prepared: PreparedPair, allows_time: bool) -> str | None:
    """Return the `time` or `cluster` arguments that would explain similar adjacent rows."""
    sample = prepared.sample
    labels = _get_unused_labels(prepared)
    time_columns = labels.times if allows_time else {}
    for name, times in time_columns.items():
        if _is_unique(times):
            return f"time={format_literal(name)}"
    p_values = {
        name: _compute_group_pvalue(sample, groups)
        for name, groups in labels.groupings.items()
        if count_runs(groups) <= _MAX_RUNS_PER_GROUP * len(np.unique(groups))
        and _can_be_clusters(sample, groups)
    }
    if not p_values or min(p_values.values()) > _GROUP_ALPHA:
        return None
    cluster = min(p_values, key=p_values.__getitem__)
    groups = labels.groupings[cluster]
    argument = f"cluster={format_literal(cluster)}"
    if sample.n >= max(_MIN_WAVES * len(np.unique(groups)), _MIN_PANEL_ROWS):
        for name, times in time_columns.items():
            if _is_unique(combine_codes(groups, times)):
                return f"{argument}, time={format_literal(name)}"
    return argument


def find_cluster_argument(prepared: PreparedPair, levels: Ints) -> str | None:
    """Return the `cluster` argument for the coarsest column that determines `levels`."""
    level_count = len(np.unique(levels))
    group_counts = {}
    for name, groups in _get_unused_labels(prepared).groupings.items():
        group_count = len(np.unique(groups))
        is_nested = combine_codes(groups, levels).max() + 1 == group_count
        if is_nested and MIN_ROWS <= group_count <= _MAX_GROUPS_PER_LEVEL * level_count:
            group_counts[name] = group_count
    if not group_counts:
        return None
    return f"cluster={format_literal(min(group_counts, key=group_counts.__getitem__))}"


def _get_unused_labels(prepared: PreparedPair) -> RowLabels:
    """Return the labels of the sample's rows, except the columns that the analysis reads."""
    pair = prepared.pair
    identifier, groupings, times = pair.get_row_labels(prepared.sample.rows)
    used_columns = {*pair.x.columns, *pair.y.columns}
    used_columns |= pair.adjustment.column_names if pair.adjustment else set()
    return RowLabels(
        identifier,
        {
            name: codes
            for name, codes in groupings.items()
            if name not in used_columns and codes.all()
        },
        {name: codes for name, codes in times.items() if name not in used_columns and codes.all()},
    )


def _is_unique(codes: Ints) -> bool:
    return len(np.unique(codes)) == len(codes)


def _can_be_clusters(sample: Sample, groups: Ints) -> bool:
    """Return whether there are enough `groups`, or both variables vary within them."""
    group_count = len(np.unique(groups))
    return group_count >= MIN_ROWS or all(
        combine_codes(groups, variable.levels.codes).max() >= 2 * group_count > 2
        for variable in sample.variables
    )


def _compute_group_pvalue(sample: Sample, groups: Ints) -> float:
    """Test whether the mean ranks of either variable differ between `groups`."""
    return min(
        compute_lack_of_fit(variable.levels.ranks[variable.levels.codes], groups).p_value
        for variable in sample.variables
    )

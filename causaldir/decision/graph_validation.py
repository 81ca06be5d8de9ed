"""The tests of a graph's implied independences, their multiplicity, and the violations."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from causaldir.core.arrays import Ints
from causaldir.core.levels import remove_rounding_error
from causaldir.core.variable import Variable
from causaldir.graph.implications import Implications, Independence, Repair
from causaldir.independence.batch import CompletedTest, SkippedTest, run_independence_tests
from causaldir.preprocessing.clusters import is_constant_within
from causaldir.preprocessing.loading import FrameColumns


class TestedIndependence(NamedTuple):
    """An implied independence, with its test."""

    independence: Independence
    test: CompletedTest
    p_adjusted: float
    repair: Repair | None
    """The missing edge, if the independence is violated."""


class ValidationAnalysis(NamedTuple):
    """The tests of one graph on one frame."""

    tested: list[TestedIndependence]
    """The violations come first. Each part is sorted by decreasing size."""
    skipped: list[tuple[Independence, SkippedTest]]
    cluster_count: int | None
    cluster_level_names: list[str]


def analyze_implications(
    implications: Implications, columns: FrameColumns, alpha: float
) -> ValidationAnalysis:
    """Test the independences of `implications` on `columns`, at the familywise level `alpha`."""
    clusters, rows = None, np.arange(columns.row_count)
    if (panel_index := columns.panel_index) and panel_index.clusters is not None:
        rows = np.flatnonzero(panel_index.is_complete)
        clusters = np.unique(panel_index.clusters[rows], return_inverse=True)[1]
    variables = {
        name: _check_values(variable.select_rows(rows))
        for name, variable in columns.variables.items()
    }
    cluster_level_names = [
        name
        for name, variable in variables.items()
        if clusters is not None and _is_cluster_level(variable, clusters)
    ]
    independences = implications.independences
    outcomes = run_independence_tests(variables, independences, clusters, cluster_level_names)
    pairs = list(zip(independences, outcomes, strict=True))
    completed = [(item, test) for item, test in pairs if isinstance(test, CompletedTest)]
    completed.sort(key=lambda pair: -pair[1].size)
    adjusted = _adjust_by_holm([test.p_value for _, test in completed])
    violated = [item for (item, _), p in zip(completed, adjusted, strict=True) if p <= alpha]
    repairs = implications.find_repairs(violated)
    tested = [
        TestedIndependence(item, test, p_adjusted, repairs.get(item))
        for (item, test), p_adjusted in zip(completed, adjusted, strict=True)
    ]
    return ValidationAnalysis(
        sorted(tested, key=lambda item: item.repair is None),
        [(item, test) for item, test in pairs if isinstance(test, SkippedTest)],
        None if clusters is None else len(np.unique(clusters)),
        cluster_level_names,
    )


def _adjust_by_holm(p_values: list[float]) -> list[float]:
    """Adjust by Holm's method. statsmodels' runs a garbage collection that outlasts most tests."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1).tolist()


def _check_values(variable: Variable) -> Variable:
    """Refuse infinite or extreme values, and merge values that differ only by rounding error."""
    observed = variable.select_rows(np.flatnonzero(~np.isnan(variable.values)))
    if np.isinf(observed.values).any() or observed.distinct_count > 1:
        observed.check_variation()
    return replace(variable, values=remove_rounding_error(variable.values, variable.precision))


def _is_cluster_level(variable: Variable, clusters: Ints) -> bool:
    rows = np.flatnonzero(~np.isnan(variable.values))
    codes = np.unique(clusters[rows], return_inverse=True)[1]
    return bool(len(rows)) and is_constant_within(variable.select_rows(rows), codes)

"""A variable that was recorded once for each group of rows, in a call without `cluster`."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from causaldir.core.sample import MIN_ROWS, Sample
from causaldir.core.variable import Variable
from causaldir.core.verdicts import ReasonCode, Verdict
from causaldir.diagnostics.finding import Finding, Reanalysis, TestableFinding
from causaldir.diagnostics.hints import find_cluster_argument, format_literal
from causaldir.diagnostics.scales import has_irregular_ties
from causaldir.independence.association import (
    ASSOCIATION_ALPHA,
    compute_between_groups_pvalue,
    compute_rank_polynomials,
)
from causaldir.preprocessing.clusters import aggregate_clusters
from causaldir.preprocessing.prepare import PreparedPair, check_residual_df
from causaldir.regression.adjustment import get_covariate_residuals
from causaldir.regression.lack_of_fit import compute_lack_of_fit

_GROUP_EFFECT_ALPHA = 0.001
_MIN_DESIGN_EFFECT = 2.0  # a column with a fine, irregular grid can reach less
_GROUPS_PER_DEGREE = 3  # of the polynomial trend that is removed before groups are compared
_MIN_DISTINCT_MEANS = 3  # of each variable, for a smooth of the group means


def check_group_level(prepared: PreparedPair) -> Iterator[TestableFinding]:
    """Find a variable whose ties mark groups, within which the other variable is correlated."""
    sample = prepared.sample
    if sample.structure.level is not None or any(each.is_nominal for each in sample.variables):
        return
    other_residuals = get_covariate_residuals(sample)[::-1]
    for variable, other in zip(sample.variables, other_residuals, strict=True):
        is_candidate = variable.compute_from_levels(has_irregular_ties)
        if not (is_candidate and _has_group_effects(variable, other)):
            continue
        finding = Finding(
            ReasonCode.CLUSTERED_ROWS,
            f"Rows that share a value of {variable.name!r} are correlated in {other.name!r}",
            f"between the {len(variable.levels.counts):,} groups of such rows",
            _format_hint(prepared, variable),
            invalidates_tests=True,
        )
        yield TestableFinding(finding, partial(_is_robust_between_groups, sample, variable, other))


def _format_hint(prepared: PreparedPair, variable: Variable) -> str:
    condition = "If it is recorded once for each group,"
    if argument := find_cluster_argument(prepared, variable.levels.codes):
        return f"{condition} pass {argument}."
    if len(variable.levels.counts) < MIN_ROWS or len(variable.columns) != 1:
        return f"{condition} only the groups count; if it is not, pass check=False."
    column = format_literal(variable.columns[0])
    return f'{condition} analyse data.assign(group=data[{column}]) with cluster="group".'


def _has_group_effects(variable: Variable, other: Variable) -> bool:
    """Return whether `other` differs between the levels of `variable`, beyond a smooth trend."""
    levels = variable.levels
    polynomials = variable.compute_from_levels(compute_rank_polynomials)
    trend = polynomials.row_values[: max(len(levels.counts) // _GROUPS_PER_DEGREE, 1)]
    ranks = other.levels.ranks[other.levels.codes] - 0.5
    residuals = ranks - (trend @ ranks / len(ranks)) @ trend
    test = compute_lack_of_fit(residuals, levels.codes, len(trend))
    return test.p_value < _GROUP_EFFECT_ALPHA and test.f_statistic > _MIN_DESIGN_EFFECT


def _is_robust_between_groups(
    sample: Sample, variable: Variable, other: Variable, direction: Verdict, reanalyze: Reanalysis
) -> bool:
    """Test `direction` on the group means; if they are too few, test only the association."""
    groups = variable.levels.codes.astype(np.intp)
    if len(variable.levels.counts) < MIN_ROWS:
        p_value = compute_between_groups_pvalue(
            variable.compute_from_levels(compute_rank_polynomials), other.levels
        )
        return p_value <= ASSOCIATION_ALPHA
    means = aggregate_clusters(sample, groups)
    if min(column.distinct_count for column in means.variables) < _MIN_DISTINCT_MEANS:
        return False
    check_residual_df(means)
    between_sample = replace(means, structure=means.structure._replace(level="between"))
    return reanalyze(between_sample) == direction

"""A pair across tiers whose association is due to other columns in the earlier tier.

Those columns are not adjusted for, as they could be mediators. But the direction of such a pair
rests on its association alone, so it is withheld if they explain that association.
"""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from causaldir.core.arrays import Floats, Ints, Mask, standardize_values
from causaldir.core.errors import CausaldirError
from causaldir.core.messages import format_names
from causaldir.core.sample import MAX_COEFFICIENTS, MIN_ROWS, Sample
from causaldir.core.variable import Variable
from causaldir.core.verdicts import ReasonCode, Verdict
from causaldir.diagnostics.finding import Finding, TestableFinding
from causaldir.diagnostics.misspecification import check_covariate_terms
from causaldir.formula.covariates import Adjustment
from causaldir.formula.listed_columns import ListedCovariate
from causaldir.formula.parametric import ALIASING_TOLERANCE, FactorCovariate
from causaldir.independence.association import ASSOCIATION_ALPHA
from causaldir.independence.conditional import compute_association_pvalue
from causaldir.preprocessing.prepare import PreparedPair, apply_row_structure
from causaldir.regression.adjustment import get_covariate_residuals
from causaldir.regression.lack_of_fit import assign_bins, compute_lack_of_fit

_TIER_ALPHA = 0.05  # over the columns of a tier, which one confounder can all link to a later one
# The p-value must also grow by this factor, so that a weak association is not lost by chance.
_MIN_PVALUE_RATIO = 10
_BIN_COUNT = 8  # of a numeric peer, which resolves a curve
_MAX_SMOOTHS = 6  # the less associated peers are linear, which bounds the time for a wide tier
_MIN_ROWS_PER_COEFFICIENT = 3
# The fractions of the rows that must remain complete: with a suspect, and with any other peer.
_MIN_SUSPECT_COMPLETENESS, _MIN_PEER_COMPLETENESS = 0.25, 0.9


class _Peer(NamedTuple):
    """Another column in the tier of the pair's earlier column."""

    column: ListedCovariate
    is_observed: Mask
    """For each row of the data."""
    p_value: float
    """The larger of the p-values of its association with x and with y."""

    @property
    def is_suspect(self) -> bool:
        return self.p_value < ASSOCIATION_ALPHA


def check_tier_confounding(prepared: PreparedPair) -> Iterator[TestableFinding]:
    """Report an association across tiers that vanishes given the rest of the earlier tier."""
    pair, context = prepared.pair, prepared.pair.tier_context
    if not (context and context.peers):
        return
    alpha = min(ASSOCIATION_ALPHA, _TIER_ALPHA / (len(context.peers) + 1))
    max_pvalue = max(alpha, _MIN_PVALUE_RATIO * _compute_pvalue(prepared.sample))
    if max_pvalue >= 1:
        return
    cause = pair.x if pair.tier_direction == Verdict.FORWARD else pair.y
    peers = _rank_peers(context.peers, prepared.sample)
    peers, rows = _select_complete_peers(peers, prepared.rows)
    peers, joint_pvalue = _select_estimable_peers(peers, cause, rows)
    suspects = [peer for peer in peers if peer.is_suspect]
    if not suspects and joint_pvalue > ASSOCIATION_ALPHA:
        return
    adjustment = Adjustment.from_columns(
        [peer.column for peer in peers], pair.adjustment, min(len(suspects), _MAX_SMOOTHS)
    )
    try:
        if _is_associated(prepared, adjustment, rows, max_pvalue):
            return
    except CausaldirError:  # the peers leave too few rows, or determine a variable
        if not suspects:
            return
    names = [peer.column.name for peer in suspects or peers]
    finding = Finding(
        ReasonCode.RESIDUAL_CONFOUNDING,
        f"The association is not found given the rest of the tier of {cause.name!r}, notably "
        f"{format_names(names)}",
        f"given the rest of the tier of {cause.name!r}",
        f"If {cause.name!r} does not drive those columns, pass "
        f"tiers={_format_split_tiers(context.tier_by_name, names)}. If it does, move them to a "
        "later tier.",
    )
    yield TestableFinding(finding, lambda direction, reanalyze: False)


def _is_associated(
    prepared: PreparedPair, adjustment: Adjustment, rows: Ints, max_pvalue: float
) -> bool:
    """Test the pair on `rows` given `adjustment`, and given any terms that fit better."""
    pair = replace(prepared.pair, adjustment=adjustment)
    sample = apply_row_structure(pair, pair.build_sample(rows))

    def compute_verdict(sample: Sample) -> Verdict:
        return Verdict.FORWARD if _compute_pvalue(sample) <= max_pvalue else Verdict.UNDECIDED

    findings = check_covariate_terms(prepared._replace(pair=pair, rows=rows, sample=sample))
    return compute_verdict(sample) == Verdict.FORWARD and all(
        test(Verdict.FORWARD, compute_verdict) for _, test in findings
    )


def _compute_pvalue(sample: Sample) -> float:
    """Return the smallest p-value that a known order accepts: of association, or of the lags."""
    p_value = sample.get_or_compute(compute_association_pvalue)
    order, granger_results = sample.structure.known_order, sample.structure.granger_results
    if order and granger_results:
        return min(p_value, granger_results[order.direction == Verdict.REVERSE].p_value)
    return p_value


def _rank_peers(columns: list[ListedCovariate], sample: Sample) -> list[_Peer]:
    """Sort `columns` by their association with the residuals of both variables, strongest first."""
    ranks = [
        variable.levels.ranks[variable.levels.codes] for variable in get_covariate_residuals(sample)
    ]
    if sample.row_clusters is not None:
        ranks = [values[sample.row_clusters] for values in ranks]
    peers = []
    for column in columns:
        values = _get_values(column)
        is_observed = np.isfinite(values)
        is_used = is_observed[sample.rows]
        observed = values[sample.rows[is_used]]
        if len(observed) < MIN_ROWS or observed.min() == observed.max():
            continue
        if isinstance(column.covariate, FactorCovariate):
            groups: Ints = np.unique(observed, return_inverse=True)[1]
        else:
            variable = column.covariate.variable.select_rows(sample.rows[is_used])
            groups = assign_bins(variable.levels, _BIN_COUNT)
        p_value = max(compute_lack_of_fit(rank[is_used], groups).p_value for rank in ranks)
        peers.append(_Peer(column, is_observed, p_value))
    return sorted(peers, key=lambda peer: peer.p_value)


def _select_complete_peers(peers: list[_Peer], rows: Ints) -> tuple[list[_Peer], Ints]:
    """Select the `peers` whose missing values cost few `rows`, in order, and the complete rows."""
    row_count = len(rows)
    complete_peers = []
    for peer in peers:
        remaining_rows = rows[peer.is_observed[rows]]
        fraction = _MIN_SUSPECT_COMPLETENESS if peer.is_suspect else _MIN_PEER_COMPLETENESS
        if len(remaining_rows) >= min(len(rows), max(fraction * row_count, 2 * MIN_ROWS)):
            complete_peers.append(peer)
            rows = remaining_rows
    return complete_peers, rows


def _select_estimable_peers(
    peers: list[_Peer], cause: Variable, rows: Ints
) -> tuple[list[_Peer], float]:
    """Select the `peers` to condition on, in order, and F-test the regression of `cause` on them.

    A peer is skipped if it costs too many coefficients. So is one that would determine `cause`,
    such as a copy or the last of a set of indicators, which is no other explanation.
    """
    selected = []
    max_coefficients = min(len(rows) // _MIN_ROWS_PER_COEFFICIENT, MAX_COEFFICIENTS // 2)
    basis = np.full((len(rows), 1), len(rows) ** -0.5)
    residual = standardize_values(cause.values[rows])
    tolerance = ALIASING_TOLERANCE * len(rows) ** 0.5
    for peer in peers:
        values = _get_values(peer.column)[rows]
        is_factor = isinstance(peer.column.covariate, FactorCovariate)
        levels = np.unique(values)[1:] if is_factor else [None]
        if basis.shape[1] + len(levels) > max_coefficients:
            continue
        block = values[:, None] == levels if is_factor else standardize_values(values)[:, None]
        vectors, norms, _ = np.linalg.svd(block - basis @ (basis.T @ block), full_matrices=False)
        vectors = vectors[:, norms > tolerance]
        remainder = residual - vectors @ (vectors.T @ residual)
        if np.linalg.norm(remainder) > tolerance:
            selected.append(peer)
            basis, residual = np.hstack([basis, vectors]), remainder
    if not (model_df := basis.shape[1] - 1):
        return [], 1.0
    unexplained_fraction = min(float(residual @ residual) / len(rows), 1.0)
    residual_df = len(rows) - model_df - 1
    return selected, float(betainc(residual_df / 2, model_df / 2, unexplained_fraction))


def _get_values(column: ListedCovariate) -> Floats:
    """Return the values of `column`, or the codes of its levels, with NaN where it is missing."""
    covariate = column.covariate
    if isinstance(covariate, FactorCovariate):
        return np.where(covariate.is_missing, np.nan, covariate.labels.codes.astype(float))
    return covariate.variable.values


def _format_split_tiers(tier_by_name: dict[str, int], earlier_names: list[str]) -> str:
    """Format the tiers as code, with `earlier_names` in a new tier before the rest of theirs."""
    tiers: dict[tuple[int, bool], list[str]] = {}
    for name, tier in tier_by_name.items():
        tiers.setdefault((tier, name not in earlier_names), []).append(name)
    return json.dumps([tiers[key] for key in sorted(tiers)], ensure_ascii=False)

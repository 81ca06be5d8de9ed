"""The pairs of a family of analyses that are related, but have no direction."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pandas as pd

from causaldir.core.messages import format_count
from causaldir.core.threads import limit_blas_threads
from causaldir.core.verdicts import ReasonCode
from causaldir.decision.multiplicity import is_associated
from causaldir.independence.association import ASSOCIATION_ALPHA
from causaldir.regression.adjustment import get_marginal_directions
from causaldir.results.formats.content import TextTable
from causaldir.results.pair import PairResult
from causaldir.results.rows import MAX_LISTED_ROWS, AnalyzedRow, Row

# These imply a relation, whatever the p-value of association is.
_RELATED_CODES = (ReasonCode.DETERMINISTIC, ReasonCode.FEEDBACK, ReasonCode.CONFLICTING_EVIDENCE)


def select_related_rows(analyzed_rows: Iterable[AnalyzedRow]) -> list[AnalyzedRow]:
    """Return the undecided rows whose columns are related, with the strongest evidence first."""
    related_rows = [
        AnalyzedRow(row, result)
        for row, result in analyzed_rows
        if row["verdict"] == "undecided" and _is_related(result)
    ]
    # The correlation, if the method recorded it, orders the p-values that underflow.
    return sorted(
        related_rows,
        key=lambda item: (item.row["p_association"] or 0, -abs(item.result.get("spearman", 0))),
    )


def compute_spearman(result: PairResult) -> float:
    """Compute Spearman's correlation, adjusted for the covariates. It is NaN for a nominal pair."""
    if result._pair.x.is_nominal or result._pair.y.is_nominal:
        return math.nan
    if "spearman" in result:
        return result["spearman"]
    with limit_blas_threads():
        # Use a copy, so that `result` does not retain its sample.
        variables = get_marginal_directions(result.copy().prepared_sample).residuals
    ranks = [pd.Series(variable.values).rank() for variable in variables]
    return float(np.corrcoef(ranks)[0, 1])


def summarize_related_rows(
    analyzed_rows: Sequence[AnalyzedRow], format_label: Callable[[Row], str]
) -> tuple[TextTable, list[str]]:
    """Return the table of the related pairs without a direction, and the paragraph on it."""
    if not (related_rows := select_related_rows(analyzed_rows)):
        return [], []
    listed = [(row, compute_spearman(result)) for row, result in related_rows[:MAX_LISTED_ROWS]]
    table = [["related, no direction", "n", "Spearman", "reason"]]
    for row, spearman in sorted(listed, key=lambda item: -abs(np.nan_to_num(item[1]))):
        correlation = "" if math.isnan(spearman) else f"{spearman:z.2f}"
        table.append([format_label(row), f"{row['n']:,}", correlation, row["reason_code"]])
    sentences = [
        f"Related pairs are not adjusted for multiplicity: about {ASSOCIATION_ALPHA:.0%} of "
        "unrelated pairs qualify by chance. Spearman's correlation measures only the monotone "
        "part of a relation, after any covariates."
    ]
    if dependent_count := sum(result.has_dependent_rows for _, result in related_rows):
        sentences.append(
            f"The rows of {format_count(dependent_count, 'pair')} seem dependent or repeated, so "
            "the relation may be spurious; see the notes in tidy()."
        )
    if len(related_rows) > len(listed):
        sentences.append(f"The table has {len(listed)} of the {len(related_rows):,} related pairs.")
    return table, [" ".join(sentences)]


def _is_related(result: PairResult) -> bool:
    """Return whether `result` found an association, before any finding withheld its verdict."""
    candidate = result._analysis.decision.withheld or result._analysis.decision
    if candidate.reason_code == ReasonCode.NO_ASSOCIATION:
        return False
    decisions = candidate, candidate.before_order or candidate
    return candidate.reason_code in _RELATED_CODES or any(map(is_associated, decisions))

"""The table rows of a family of analyses, after the adjustment for multiplicity."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import pandas as pd

from causaldir.core.messages import Caveat, format_count
from causaldir.core.variable import Variable
from causaldir.core.verdicts import DIRECTIONS, ReasonCode
from causaldir.decision.analysis import AdjustedOutcome
from causaldir.effects.direction import DirectedEffect
from causaldir.results.base import Result
from causaldir.results.descriptions import build_unanalyzed_keys, format_unused_rows
from causaldir.results.pair import PairResult
from causaldir.results.structure import get_cause_and_effect

Row = dict[str, Any]
MAX_LISTED_ROWS = 25
_MAX_LISTED_ERRORS = 3
_MIN_REPORTED_LOSS = (
    0.2  # the fraction of its rows that an analysis must lose for a summary to say so
)
_OPTIONAL_FLOAT_KEYS = (
    *("probability_forward", "probability_reverse"),
    *("posterior_forward", "posterior_reverse", "p_association"),
)


class AnalyzedRow(NamedTuple):
    """A row of a family, and the unadjusted result that it was built from."""

    row: Row
    result: PairResult


def build_row(
    x: str, y: str, result: Result | None, adjusted: AdjustedOutcome, family_noun: str
) -> Row:
    """Build the row of the pair (`x`, `y`), whose `result` is None if it was not analysed.

    `family_noun` names the members of the family: "pairs" or "groups".
    """
    outcome, p_adjusted, decision = adjusted
    source = build_unanalyzed_keys(outcome) if result is None else result
    row: Row = {"x": x, "y": y}
    row |= {key: source[key] for key in ("verdict", "reason_code", "score", "p_value")}
    row["p_adjusted"] = p_adjusted
    row |= {key: source[key] for key in ("n", "reason", "notes")}
    row |= {key: source.get(key) for key in (*_OPTIONAL_FLOAT_KEYS, "adjust", "withheld")}
    if decision and decision.reason_code == ReasonCode.MULTIPLICITY:
        row["reason"] = (
            f"On its own this pair gives {source[row['verdict']]}, but evidence that strong is "
            f"expected by chance among so many {family_noun}."
        )
        row.update(verdict=decision.verdict.value, reason_code=decision.reason_code.value)
    return row


def select_directed_rows(rows: Iterable[Row]) -> list[Row]:
    """Return the rows whose verdict is a direction."""
    return [row for row in rows if row["verdict"] in DIRECTIONS]


def format_verdict(row: Row) -> str:
    """Format the verdict of `row` as "x -> y", "y -> x" or "undecided"."""
    if row["verdict"] not in DIRECTIONS:
        return "undecided"
    return " -> ".join(get_cause_and_effect(row, row["verdict"]))


def format_pair(row: Row) -> str:
    """Format the columns of `row` as "x and y"."""
    return f"{row['x']} and {row['y']}"


def convert_rows_to_frame(rows: list[Row]) -> pd.DataFrame:
    """Convert `rows` to a data frame of scalars."""
    float_keys = ("score", "p_value", "p_adjusted", *_OPTIONAL_FLOAT_KEYS)
    dtypes = dict.fromkeys(float_keys, "float64") | {"n": "Int64"}
    return pd.DataFrame(list(map(_flatten_row, rows))).astype(dtypes)


def estimate_row_effects(items: Iterable[tuple[Row, PairResult | None]]) -> list[DirectedEffect]:
    """Estimate the effect along the verdict of each row of one data frame, or else of x on y."""
    variables: dict[str, Variable] = {}  # so that the spline basis of a column is built once
    return [
        result.get_effect("reverse" if row["verdict"] == "reverse" else "forward", variables)
        if result
        else DirectedEffect(None)
        for row, result in items
    ]


def describe_undecided(rows: list[Row]) -> list[str]:
    """Count the undecided `rows` by reason code, and quote the first few distinct errors."""
    undecided = [row for row in rows if row["verdict"] == "undecided"]
    if not undecided:
        return []
    code_counts = Counter(row["reason_code"] for row in undecided).most_common()
    counts_text = ", ".join(f"{count:,} {code}" for code, count in code_counts)
    errors = dict.fromkeys(
        row["reason"] for row in undecided if row["reason_code"] == "not_analysed"
    )
    error_paragraphs = [f"Not analysed: {error}" for error in errors]
    return [f"Undecided: {counts_text}.", *error_paragraphs[:_MAX_LISTED_ERRORS]]


def describe_row_loss(
    analyzed_rows: Iterable[AnalyzedRow], format_label: Callable[[Row], str]
) -> list[str]:
    """Count the analyses that lose many of their rows, and describe the one that loses most."""
    affected = [
        item for item in analyzed_rows if _compute_lost_fraction(item.result) >= _MIN_REPORTED_LOSS
    ]
    if not affected:
        return []
    row, result = max(affected, key=lambda item: _compute_lost_fraction(item.result))
    count_text = "1 analysis" if len(affected) == 1 else f"{len(affected):,} analyses"
    description = (
        f"{_MIN_REPORTED_LOSS:.0%} or more of the rows are lost in {count_text}. The largest loss "
        f"is for {format_label(row)}, which uses {result.n:,} of {_count_input_rows(result):,} "
        f"rows{format_unused_rows(result)}."
    )
    return [" ".join([description, *result.notes])]


def merge_caveats(results: Iterable[Result], noun: str) -> list[str]:
    """Merge the caveats of `results` into at most one, so that a large family warns only once."""
    caveats = [result._caveats[0] for result in results if result._caveats]
    if not caveats:
        return []
    count = format_count(len(caveats), noun)
    return [Caveat(f"There are doubts about {count}; see their notes. The first: {caveats[0]}")]


def _count_input_rows(result: PairResult) -> int:
    return result.n + result.n_dropped + result.n_set_aside


def _compute_lost_fraction(result: PairResult) -> float:
    input_count = _count_input_rows(result)
    return (input_count - result.n) / input_count


def _flatten_row(row: Row) -> Row:
    """Return `row` with `notes` joined into one string, and `withheld` reduced to its verdict."""
    withheld = row["withheld"]
    return row | {"notes": " ".join(row["notes"]), "withheld": withheld and withheld["verdict"]}

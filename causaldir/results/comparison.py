"""The result of several methods on one pair."""

from typing import Any

import pandas as pd

from causaldir.core.messages import Caveat, format_count
from causaldir.core.verdicts import DIRECTIONS
from causaldir.decision.analysis import Analysis, Outcome
from causaldir.decision.config import MethodConfig
from causaldir.formula.pair import Pair
from causaldir.methods.registry import DEFAULT_METHOD
from causaldir.results.base import Result
from causaldir.results.descriptions import (
    CONFOUNDING_CAVEAT,
    build_unanalyzed_keys,
    describe_data,
    format_settings,
    get_decisive_pvalue,
    uses_method_evidence,
)
from causaldir.results.formats.text import format_pvalue
from causaldir.results.pair import PairResult
from causaldir.results.registry import build_pair_result
from causaldir.results.summary import Summary

_SHARED_KEYS = "x y n n_dropped n_set_aside adjust cluster time level n_clusters lags seasons"


class Comparison(Result):
    """The result of `compare`, whose help page lists the keys."""

    x: str
    y: str
    n: int
    n_dropped: int
    n_set_aside: int
    adjust: str | None
    seed: int | None
    rows: list[dict[str, Any]]
    disagreement: bool
    results: dict[str, PairResult]

    def __init__(
        self, pair: Pair, configs: list[MethodConfig], outcomes: list[Outcome], seed: int
    ) -> None:
        analyses = [outcome for outcome in outcomes if isinstance(outcome, Analysis)]
        results = {analysis.method: build_pair_result(pair, analysis) for analysis in analyses}
        smallest_result = min(results.values(), key=lambda result: result.n)
        self.update({key: smallest_result[key] for key in _SHARED_KEYS.split()})
        is_randomized = any(result.seed is not None for result in results.values())
        self.seed = seed if is_randomized else None
        self._types = pair.x.type, pair.y.type
        self.rows = []
        notes = _merge_notes(results)
        for config, outcome in zip(configs, outcomes, strict=True):
            if isinstance(outcome, Analysis):
                source: dict[str, Any] = results[config.name]
            else:
                source = build_unanalyzed_keys(outcome)
                notes.append(f"{config.name} refused: {outcome}")
            row: dict[str, Any] = {"method": config.name}
            row |= {key: source[key] for key in ("verdict", "reason_code", "score", "p_value")}
            row["assumption"] = config.metadata.assumption
            row |= {key: source[key] for key in ("reason", "withheld")}
            self.rows.append(row)
        self.disagreement = set(DIRECTIONS) <= {row["verdict"] for row in self.rows}
        self.results = results
        self.set_notes(notes)

    def tidy(self) -> pd.DataFrame:
        """Return one row for each method."""
        frame = pd.DataFrame(self.rows).astype({"score": float, "p_value": float})
        frame["withheld"] = [row["withheld"] and row["withheld"]["verdict"] for row in self.rows]
        method_results: list[Any] = [
            self.results.get(row["method"], {"n": None, "notes": []}) for row in self.rows
        ]
        return frame.assign(
            **{key: self[key] for key in ("x", "y", "adjust", "cluster", "time")},
            n=pd.array([result["n"] for result in method_results], "Int64"),
            notes=[" ".join(result["notes"]) for result in method_results],
        )

    def glance(self) -> pd.DataFrame:
        """Return one row that summarises all the methods."""
        row = {key: self[key] for key in ("x", "y", "n", "adjust", "cluster", "time", "seed")}
        for verdict in (*DIRECTIONS, "undecided"):
            row[verdict] = len(self._find_methods(verdict))
        row.update(disagreement=self.disagreement, notes=" ".join(self.notes))
        return pd.DataFrame([row])

    def summary(self) -> Summary:
        """Summarise the verdict, the evidence and the assumption of each method."""
        table = [["method", "verdict", "score", "p-value", "assumes"]]
        for row in self.rows:
            has_score = row["score"] is not None and uses_method_evidence(row)
            score = f"{row['score']:#.3g}" if has_score else "-"
            p_text = format_pvalue(get_decisive_pvalue(row))
            table.append([row["method"], row["verdict"], score, p_text, row["assumption"]])
        legend = f"forward is {self.x} -> {self.y}; reverse is {self.y} -> {self.x}"
        return Summary(
            "Direction by several methods",
            [*describe_data(self, self._types), ("key", legend)],
            [table],
            [
                self._describe_agreement(),
                *self._describe_undecided(),
                "This is not a vote: the methods share data and assumptions, and their scores are "
                "on different scales. Trust the one whose assumption fits your subject; in doubt, "
                f"{DEFAULT_METHOD}. {CONFOUNDING_CAVEAT}",
                *self._format_note_paragraphs(),
            ],
            format_settings(self, "seed"),
        )

    def _find_methods(self, verdict: str) -> list[str]:
        return [row["method"] for row in self.rows if row["verdict"] == verdict]

    def _describe_agreement(self) -> str:
        arrows = f"{self.x} -> {self.y}", f"{self.y} -> {self.x}"
        clauses = []
        for direction, arrow in zip(DIRECTIONS, arrows, strict=True):
            if methods := self._find_methods(direction):
                clauses.append(f"{arrow} by {', '.join(methods)}")
        if self.disagreement:
            return f"The methods disagree: {'; '.join(clauses)}. Some assumption must be failing."
        if clauses:
            return f"No method contradicts another: {clauses[0]}."
        return f"Of {format_count(len(self.rows), 'method')}, none gives a direction."

    def _describe_undecided(self) -> list[str]:
        methods_by_code: dict[str, list[str]] = {}
        for row in self.rows:
            if row["verdict"] == "undecided":
                methods_by_code.setdefault(row["reason_code"], []).append(row["method"])
        clauses = [f"{code} ({', '.join(methods)})" for code, methods in methods_by_code.items()]
        return [f"Why undecided: {'; '.join(clauses)}."] if clauses else []


def _merge_notes(results: dict[str, PairResult]) -> list[str]:
    """Return each distinct note, prefixed by its methods unless it applies to all `results`."""
    methods_by_note: dict[str, list[str]] = {}
    for method, result in results.items():
        for note in result.notes:
            typed_note = Caveat(note) if note in result._caveats else note
            methods_by_note.setdefault(typed_note, []).append(method)
    return [
        note if len(methods) == len(results) else f"{', '.join(methods)}: {note}"
        for note, methods in methods_by_note.items()
    ]

"""The result of a screen of all pairs."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from causaldir.core.messages import format_count
from causaldir.core.verdicts import ASSUMED_CODES, OPPOSITE_VERDICTS
from causaldir.decision.analysis import AdjustedOutcome, Analysis
from causaldir.formula.screen_input import ScreenInput
from causaldir.graph.edges import find_cycle
from causaldir.graph.graph import Edge, EdgeKind, EdgeOrigin, Graph, GraphExports
from causaldir.results.associations import select_related_rows, summarize_related_rows
from causaldir.results.base import Result
from causaldir.results.descriptions import CONFOUNDING_CAVEAT, describe_covariates, format_settings
from causaldir.results.effect_columns import add_effect_columns
from causaldir.results.formats.content import LabeledLine, TextTable
from causaldir.results.formats.text import format_pvalue
from causaldir.results.pair import PairResult
from causaldir.results.registry import build_pair_result
from causaldir.results.rows import (
    MAX_LISTED_ROWS,
    AnalyzedRow,
    Row,
    build_row,
    convert_rows_to_frame,
    describe_row_loss,
    describe_undecided,
    estimate_row_effects,
    format_pair,
    format_verdict,
    merge_caveats,
    select_directed_rows,
)
from causaldir.results.structure import (
    describe_structure,
    get_cause_and_effect,
    get_panel_index_keys,
)
from causaldir.results.summary import Summary

PairNames = tuple[str, str]
_SOURCE_BY_CODE = {
    "background_knowledge": "the tiers",
    "prior_knowledge": "the prior",
    "time_order": "time order",
}


class ScreenOutcome(NamedTuple):
    """The outcome of each pair of one data frame, and the settings of the screen."""

    outcomes: dict[PairNames, AdjustedOutcome]
    method: str
    p_adjust: str
    alpha: float
    seed: int


class ResultsByPair(dict[PairNames, PairResult]):
    """Results keyed by (x, y). A lookup accepts column labels or their string forms."""

    def __getitem__(self, labels: Any) -> PairResult:
        return super().__getitem__(_convert_to_names(labels))

    def __contains__(self, labels: Any) -> bool:
        return super().__contains__(_convert_to_names(labels))

    def get(self, labels: Any, default: Any = None) -> Any:
        return super().get(_convert_to_names(labels), default)


class Screening(GraphExports, Result):
    """The result of `orient_pairs`, whose help page lists the keys."""

    pairs: list[dict[str, Any]]
    columns: list[str]
    method: str
    adjust: str | None
    cluster: str | None
    time: str | None
    tiers: list[list[str]] | None
    p_adjust: str
    alpha: float
    seed: int | None

    def __init__(self, screen_input: ScreenInput, screen: ScreenOutcome) -> None:
        self._labels = screen_input.labels
        self._results = ResultsByPair()
        self.pairs = []
        screen_input = screen_input.clear_cache()
        for (x, y), adjusted in screen.outcomes.items():
            if isinstance(adjusted.outcome, Analysis):
                pair = screen_input.get_pair(x, y)
                self._results[x, y] = build_pair_result(pair, adjusted.outcome)
            self.pairs.append(build_row(x, y, self._results.get((x, y)), adjusted, "pairs"))
        self.update(columns=list(screen_input.columns), method=screen.method)
        adjustment = screen_input.adjustments[0]
        self.adjust = adjustment.text if adjustment else None
        self.update(get_panel_index_keys(screen_input.panel_index))
        names_by_tier: dict[int, list[str]] = {}
        for name, tier in screen_input.tiers.items():
            names_by_tier.setdefault(tier, []).append(name)
        self.tiers = [names_by_tier[tier] for tier in sorted(names_by_tier)] or None
        self.update(p_adjust=screen.p_adjust, alpha=screen.alpha)
        is_randomized = any(result.seed is not None for result in self._results.values())
        self.seed = screen.seed if is_randomized else None
        caveats = merge_caveats(self._results.values(), "pair")
        self.set_notes([*screen_input.notes, *caveats, *self.describe_cycle()])

    @property
    def results(self) -> ResultsByPair:
        """The result of each analysed pair before the multiplicity adjustment, keyed by (x, y)."""
        return self._results

    @property
    def matrix(self) -> pd.DataFrame:
        """The verdicts, with the row as x: "forward" means that the row drives the column."""
        index_by_name = {name: index for index, name in enumerate(self.columns)}
        verdicts = np.full((len(self.columns), len(self.columns)), None, dtype=object)
        for row in self.pairs:
            i, j = index_by_name[row["x"]], index_by_name[row["y"]]
            verdicts[i, j] = row["verdict"]
            verdicts[j, i] = OPPOSITE_VERDICTS[row["verdict"]]
        labels = pd.Index(self._labels)
        matrix = pd.DataFrame(verdicts, labels, labels)
        return matrix if labels.nlevels > 1 else matrix.rename_axis(index="x", columns="y")

    @property
    def graph(self) -> Graph:
        """The columns, the arrows, and an undirected edge for each other related pair."""
        related_rows = select_related_rows(self.get_analyzed_rows())
        undirected = [Edge(row["x"], row["y"], EdgeKind.UNDIRECTED) for row, _ in related_rows]
        return Graph(tuple(self.columns), (*self.build_arrows(), *undirected))

    def tidy(self) -> pd.DataFrame:
        """Return one row for each pair, with the effect along its verdict, or else of x on y.

        The first call fits the effects. Their intervals and `p_effect` are not adjusted for
        multiplicity.
        """
        results = (self._results.get((row["x"], row["y"])) for row in self.pairs)
        effects = estimate_row_effects(zip(self.pairs, results, strict=True))
        return add_effect_columns(convert_rows_to_frame(self.pairs), effects)

    def glance(self) -> pd.DataFrame:
        """Return one row that summarises the screen."""
        directed_rows = self._sort_directed_rows()
        setting_keys = ("method", "p_adjust", "alpha", "seed", "adjust", "cluster", "time")
        overview = {key: self[key] for key in setting_keys} | {
            "pairs": len(self.pairs),
            "arrows": len(directed_rows),
            "arrows_with_notes": sum(bool(row["notes"]) for row in directed_rows),
            "notes": " ".join([*self.notes, *_format_arrow_notes(directed_rows)]),
        }
        return pd.DataFrame([overview])

    def summary(self) -> Summary:
        """Summarise the arrows and the other related pairs, strongest first."""
        directed_rows = self._sort_directed_rows()
        listed_rows = directed_rows[:MAX_LISTED_ROWS]
        paragraphs = []
        if omitted_count := len(directed_rows) - len(listed_rows):
            paragraphs.append(f"tidy() lists the other {format_count(omitted_count, 'arrow')}.")
        analyzed_rows = self.get_analyzed_rows()
        related_table, related_paragraphs = summarize_related_rows(analyzed_rows, format_pair)
        paragraphs += describe_undecided(self.pairs)
        paragraphs += [*describe_row_loss(analyzed_rows, format_pair), *related_paragraphs]
        if self.tiers:
            paragraphs.append(
                "An arrow that rests on the tiers says: the two are associated and, if causal, "
                "this way. Each pair is adjusted for the tiers before both of its columns."
            )
        paragraphs.append(
            "Pairwise arrows are not a causal graph: an arrow may pass through other columns or "
            f"come from a common cause. {CONFOUNDING_CAVEAT}"
        )
        settings = [f"alpha = {self.alpha:g}", f'p_adjust = "{self.p_adjust}"']
        return Summary(
            f"Direction of all pairs ({self.method})",
            self._build_facts(len(directed_rows)),
            [table for table in (self._build_table(listed_rows), related_table) if table],
            [*paragraphs, *_format_arrow_notes(listed_rows), *self._format_note_paragraphs()],
            [", ".join([*settings, *format_settings(self, "seed")])],
        )

    def get_analyzed_rows(self) -> list[AnalyzedRow]:
        """Return the row and the result of each pair that was analysed.

        :meta private:
        """
        rows = (row for row in self.pairs if (row["x"], row["y"]) in self._results)
        return list(map(AnalyzedRow, rows, self._results.values()))

    def describe_cycle(self) -> list[str]:
        """Return the sentence that names a cycle among the arrows, if they have one.

        :meta private:
        """
        if not (cycle := find_cycle(self.build_arrows())):
            return []
        return [f"The arrows form a cycle, so they are not a DAG: {' -> '.join(cycle)}."]

    def build_arrows(self) -> list[Edge]:
        """Build the edge of each directed pair, strongest first.

        :meta private:
        """
        edges = []
        for row in self._sort_directed_rows():
            cause, effect = get_cause_and_effect(row, row["verdict"])
            is_assumed = row["reason_code"] in ASSUMED_CODES
            origin = EdgeOrigin.ASSUMED if is_assumed else EdgeOrigin.LEARNT
            edges.append(Edge(cause, effect, origin=origin))
        return edges

    def _sort_directed_rows(self) -> list[Row]:
        return sorted(select_directed_rows(self.pairs), key=lambda row: row["p_value"])

    def _build_facts(self, arrow_count: int) -> list[LabeledLine]:
        data = f"{len(self.columns):,} columns, {format_count(len(self.pairs), 'pair')}"
        facts = [("data", data), *describe_structure(self)]
        if self.tiers:
            facts.append(("tiers", " < ".join(map(", ".join, self.tiers))))
        undecided_count = len(self.pairs) - arrow_count
        verdicts = f"{format_count(arrow_count, 'arrow')}, {undecided_count:,} undecided"
        return [*facts, *describe_covariates(self), ("verdicts", verdicts)]

    def _build_table(self, rows: list[Row]) -> TextTable:
        if not rows:
            return []
        table = [["", "n", "p-value", "adjusted", "rests on"]]
        for row in rows:
            p_values = format_pvalue(row["p_value"]), format_pvalue(row["p_adjusted"])
            source = _SOURCE_BY_CODE.get(row["reason_code"], "the data")
            table.append([format_verdict(row), f"{row['n']:,}", *p_values, source])
        if self.tiers or self.time or any(row["reason_code"] in ASSUMED_CODES for row in rows):
            return table
        return [cells[:-1] for cells in table]  # every source is "the data"


def _format_arrow_notes(rows: list[Row]) -> list[str]:
    """Format each distinct note of `rows`, prefixed by the arrows that it applies to."""
    arrows_by_note: dict[str, list[str]] = {}
    for row in rows:
        for note in row["notes"]:
            arrows_by_note.setdefault(note, []).append(format_verdict(row))
    return [f"Note on {', '.join(arrows)}: {note}" for note, arrows in arrows_by_note.items()]


def _convert_to_names(labels: Any) -> Any:
    return tuple(map(str, labels)) if isinstance(labels, tuple) else labels

"""The result of a search for the graph of a whole frame."""

from collections import Counter
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from causaldir.core.cached_property import cached_property
from causaldir.core.messages import format_count, format_names
from causaldir.core.verdicts import ReasonCode, Verdict
from causaldir.discovery.analysis import GraphAnalysis
from causaldir.discovery.edges import DecidedEdge
from causaldir.discovery.effects import EdgeEffect, estimate_edge_effects
from causaldir.discovery.frame import GraphInput
from causaldir.discovery.knowledge import Knowledge
from causaldir.graph.graph import Edge, EdgeOrigin, Graph, GraphExports
from causaldir.results.base import Result
from causaldir.results.descriptions import describe_covariates
from causaldir.results.effect_columns import add_effect_columns
from causaldir.results.formats.content import LabeledLine, TextTable
from causaldir.results.formats.text import format_probability
from causaldir.results.structure import describe_structure, get_panel_index_keys
from causaldir.results.summary import Summary

_MAX_LISTED_EDGES = 15
_MAX_NAMED_EDGES = 3  # in a note
_EDGE_KEYS = """x y verdict probability_link probability_direction rests_on reason_code
    notes""".split()
# What to say where the rows of an edge do not seem independent, in place of the hint for a pair.
_ROW_NOTES = {
    ReasonCode.DEPENDENT_ROWS: (
        "Adjacent rows are correlated, as in a time series or in sorted groups",
        "No lags are modelled: for groups pass cluster=, and for a series call orient_pairs() "
        "with time=.",
    ),
    ReasonCode.CLUSTERED_ROWS: (
        "A column seems to be recorded once for each group of rows",
        "If it is, name the groups in cluster=.",
    ),
    ReasonCode.REPEATED_ROWS: (
        "Values repeat more often than rounding explains",
        "Drop any copies of rows, or name their groups in cluster=.",
    ),
}


class DiscoveredGraph(Result, GraphExports):
    """The result of `discover_graph`, whose help page lists the keys."""

    edges: list[dict[str, Any]]
    columns: list[str]
    left_out: dict[str, str]
    n: int
    n_imputed: int
    probability_fit: float
    adjust: str | None
    cluster: str | None
    tiers: list[list[str]] | None
    required: list[list[str]]
    forbidden: list[list[str]]
    seed: int

    def __init__(
        self,
        graph_input: GraphInput,
        knowledge: Knowledge,
        analysis: GraphAnalysis,
        error_rates: dict[str, float],
        seed: int,
    ) -> None:
        source = graph_input.source.clear_cache()
        self._input = graph_input._replace(source=source)
        self._analysis, self._error_rates = analysis, error_rates
        self.edges = list(map(_build_row, analysis.edges))
        self.columns, self.left_out = list(source.columns), graph_input.left_out
        self.n = len(source.index)
        self.n_imputed = sum(int(np.isnan(each.values).sum()) for each in source.variables.values())
        self.probability_fit = analysis.fit_probability
        self.adjust = adjustment.text if (adjustment := source.adjustments[0]) else None
        self.cluster = get_panel_index_keys(source.panel_index)["cluster"]
        tiers = graph_input.tiers
        self.tiers = [
            [name for name in tiers if tiers[name] == tier] for tier in sorted(set(tiers.values()))
        ] or None
        self.required, self.forbidden = (
            knowledge.required.to_lists(),
            knowledge.forbidden.to_lists(),
        )
        self.seed = seed
        self.set_notes(
            [
                *graph_input.notes,
                *_describe_rows(analysis.edges),
                *_describe_exact_relations(analysis.edges),
            ]
        )

    @property
    def graph(self) -> Graph:
        """The columns and their edges. A column of `adjust` is an assumed cause of every other."""
        adjustment = self._input.source.adjustments[0]
        covariates = sorted(adjustment.column_names) if adjustment else []
        edges = [edge.graph_edge for edge in self._analysis.edges]
        edges += [
            Edge(*pair, origin=EdgeOrigin.ASSUMED) for pair in product(covariates, self.columns)
        ]
        return Graph((*self.columns, *covariates), tuple(edges), adjusted=frozenset(covariates))

    @property
    def probabilities(self) -> pd.DataFrame:
        """The probability that the column of each row directly drives that of each column."""
        indices = {name: index for index, name in enumerate(self.columns)}
        matrix = np.zeros((len(indices), len(indices)))
        for link in self._analysis.links:
            i, j = indices[link.x], indices[link.y]
            matrix[i, j] = link.probability * link.forward
            matrix[j, i] = link.probability * link.reverse
        labels = pd.Index(self._input.source.labels)
        frame = pd.DataFrame(matrix, labels, labels)
        return frame if labels.nlevels > 1 else frame.rename_axis(index="x", columns="y")

    def tidy(self) -> pd.DataFrame:
        """Return one row for each edge, with the total effect of x on y if the graph identifies it.

        The first call fits the effects. Their intervals take the graph as known.
        """
        frame = pd.DataFrame(self.edges, columns=_EDGE_KEYS)
        frame = frame.assign(notes=[" ".join(notes) for notes in frame["notes"]])
        frame = add_effect_columns(frame, [each.effect for each in self._effects])
        sets = [each.adjustment_set for each in self._effects]
        return frame.assign(
            adjustment_set=[None if each is None else ", ".join(each) for each in sets]
        )

    def glance(self) -> pd.DataFrame:
        """Return one row that summarises the graph."""
        overview = {"n": self.n, "columns": len(self.columns), "left_out": len(self.left_out)}
        overview |= {"edges": len(self.edges), **self._count_edges()}
        keys = ("probability_fit", "n_imputed", "adjust", "cluster", "seed")
        notes = " ".join(self.notes)
        return pd.DataFrame([overview | {key: self[key] for key in keys} | {"notes": notes}])

    def summary(self) -> Summary:
        """Summarise the edges, with the directed ones first."""
        paragraphs = []
        if (omitted_count := len(self.edges) - _MAX_LISTED_EDGES) > 0:
            paragraphs.append(f"tidy() lists the other {format_count(omitted_count, 'edge')}.")
        paragraphs += self._describe_reliability()
        if self.left_out:
            paragraphs.append(f"Left out: {' '.join(_list_reasons(self.left_out))}")
        return Summary(
            "Direct links of a data frame",
            self._build_facts(),
            [_build_table(self._analysis.edges[:_MAX_LISTED_EDGES])],
            [*paragraphs, *self._format_note_paragraphs()],
            [f"seed = {self.seed}"],
        )

    @cached_property
    def _effects(self) -> list[EdgeEffect]:
        return estimate_edge_effects(self._input, self._analysis.edges)

    def _count_edges(self) -> dict[str, int]:
        counts = Counter(edge.is_learnt for edge in self._analysis.edges if edge.is_directed)
        undirected_count = len(self.edges) - counts.total()
        return {"assumed": counts[False], "learnt": counts[True], "undirected": undirected_count}

    def _build_facts(self) -> list[LabeledLine]:
        data = f"{len(self.columns):,} columns, n = {self.n:,}"
        if self.n_imputed:
            data += f" ({format_count(self.n_imputed, 'missing value')} imputed)"
        facts = [("data", data), *describe_structure(self), *describe_covariates(self)]
        if self.tiers:
            facts.append(("tiers", " < ".join(map(", ".join, self.tiers))))
        counts = [f"{count:,} {kind}" for kind, count in self._count_edges().items() if count]
        return [*facts, ("edges", ", ".join(counts) or "none")]

    def _describe_reliability(self) -> list[str]:
        if not self.edges:
            return ["No two columns seem directly linked. A weak link needs more rows to show."]
        sentences = [
            "A link is a dependence that the other columns do not explain; an unmeasured "
            "confounder can make one.",
            f"The probability that a graph with independent noise fits these data is "
            f"{format_probability(self.probability_fit)}.",
        ]
        counts = self._count_edges()
        if counts["learnt"]:
            sentences.append(
                f"On real frames, {self._error_rates['open right']:.0f}% of learnt directions were "
                f"right, or {self._error_rates['design right']:.0f}% where the cause was time or "
                "set by design."
            )
        if counts["undirected"]:
            sentences.append("To direct the others, pass tiers=, required= or forbidden=.")
        return [" ".join(sentences)]


def _build_row(edge: DecidedEdge) -> dict[str, Any]:
    notes = []
    if finding := edge.check.withholding:
        notes.append(f"{finding.description}. The direction does not hold {finding.alternative}.")
    elif edge.closes_cycle:
        notes.append("This direction would close a cycle with more probable or assumed ones.")
    return {
        "x": edge.link.x,
        "y": edge.link.y,
        "verdict": (Verdict.FORWARD if edge.is_directed else Verdict.UNDECIDED).value,
        "probability_link": edge.link.probability,
        "probability_direction": edge.link.forward,
        "rests_on": edge.basis.value if edge.basis and edge.is_directed else None,
        "reason_code": edge.reason_code.value,
        "notes": notes,
    }


def _build_table(edges: list[DecidedEdge]) -> TextTable:
    table = [["", "P(link)", "P(direction)", "rests on"]]
    for edge in edges:
        direction = source = ""
        if edge.basis and edge.is_directed:
            direction = format_probability(edge.link.forward) if edge.is_learnt else "assumed"
            source = edge.basis.value
        elif edge.basis:
            source = f"withheld: {edge.reason_code}"
        table.append(
            [str(edge.graph_edge), format_probability(edge.link.probability), direction, source]
        )
    if not any(edge.basis for edge in edges):
        table = [cells[:2] for cells in table]
    return table if edges else []


def _list_reasons(left_out: dict[str, str]) -> list[str]:
    reasons = list(dict.fromkeys(left_out.values()))
    if len(reasons) <= _MAX_NAMED_EDGES:
        return reasons
    return [f"{format_names(list(left_out))}. The key `left_out` has the reasons."]


def _describe_rows(edges: list[DecidedEdge]) -> list[str]:
    """Write one note for each kind of dependence among the rows that the edges show."""
    notes = []
    for code, (description, hint) in _ROW_NOTES.items():
        affected = [
            edge
            for edge in edges
            if edge.check.invalidating and edge.check.invalidating.reason_code == code
        ]
        if affected:
            notes.append(
                f"{description}, for {_format_edges(affected)}. Such links may be spurious, and a "
                f"doubtful direction is withheld. {hint}"
            )
    return notes


def _describe_exact_relations(edges: list[DecidedEdge]) -> list[str]:
    exact = [edge for edge in edges if edge.link.unidentifiable_code == ReasonCode.DETERMINISTIC]
    if not exact:
        return []
    return [
        f"One column determines the other in {_format_edges(exact)}. Either can take the other's "
        "links, so keep only one."
    ]


def _format_edges(edges: list[DecidedEdge]) -> str:
    text = ", ".join(str(edge.graph_edge) for edge in edges[:_MAX_NAMED_EDGES])
    omitted_count = len(edges) - _MAX_NAMED_EDGES
    return f"{text} and {omitted_count:,} more" if omitted_count > 0 else text

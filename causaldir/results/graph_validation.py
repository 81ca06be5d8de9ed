"""The result of testing a graph against data."""

from collections import Counter
from typing import Any

import pandas as pd

from causaldir.core.messages import Caveat, format_count, format_names
from causaldir.decision.graph_validation import TestedIndependence, ValidationAnalysis
from causaldir.graph.graph import Graph, GraphExports
from causaldir.graph.implications import Implications
from causaldir.independence.batch import MIN_ROBUST_CLUSTERS, SkipReason
from causaldir.preprocessing.loading import FrameColumns
from causaldir.results.base import Result
from causaldir.results.formats.content import TextTable
from causaldir.results.formats.text import format_pvalue, format_pvalue_clause
from causaldir.results.summary import Summary

MAX_LISTED_VIOLATIONS = 10
_LISTED_TEST_COUNT = 3  # of the largest, if none is a violation
_MIN_NONLINEAR_EXCESS = 0.05  # of the size over the partial correlation, for the summary to explain
_DTYPES = {
    **dict.fromkeys(("x", "y", "given"), object),
    "n": int,
    **dict.fromkeys("estimate conf_low conf_high size p_value p_adjusted".split(), float),
    "violated": bool,
    **dict.fromkeys(("missing_edge", "x_level", "y_level"), object),
}
_SKIP_CLAUSES = {
    SkipReason.TOO_FEW_ROWS: "too few rows are complete",
    SkipReason.TOO_FEW_CLUSTERS: "there are too few clusters to compare their means",
    SkipReason.NO_VARIATION: "a variable is constant, or the conditioning set determines it",
}
_EQUIVALENCE_PARAGRAPH = (
    "Graphs that imply the same independences cannot be told apart by any of these tests: "
    "a -> b -> c and a <- b <- c make the same claim. Only absent edges are tested, not those "
    "that are drawn."
)


class GraphValidation(Result, GraphExports):
    """The result of `validate_graph`, whose help page lists the keys."""

    verdict: str
    reason_code: str
    reason: str
    p_value: float | None
    rows: list[dict[str, Any]]
    violations: list[dict[str, Any]]
    skipped: list[dict[str, Any]]
    undirected_edges: list[str]
    n: int
    n_tests: int
    n_violations: int
    cluster: str | None
    n_clusters: int | None
    types: dict[str, str]
    alpha: float
    p_adjust: str
    seed: int | None

    def __init__(
        self,
        implications: Implications,
        columns: FrameColumns,
        analysis: ValidationAnalysis,
        alpha: float,
        seed: int | None,
    ) -> None:
        self._graph = implications.graph
        self._largest_repair = analysis.tested[0].repair if analysis.tested else None
        rows = [_build_row(item, alpha) for item in analysis.tested]
        violations = [row for row in rows if row["violated"]]
        self.verdict = "rejected" if violations else "not_rejected"
        self.p_value = min((row["p_adjusted"] for row in rows), default=None)
        self.update(rows=rows, violations=violations)
        self.skipped = [
            {"x": x, "y": y, "given": list(given), "n": test.n, "reason_code": test.reason.value}
            for (x, y, given), test in analysis.skipped
        ]
        self.undirected_edges = [str(edge) for edge in implications.blocking_edges]
        self.update(n=columns.row_count, n_tests=len(rows), n_violations=len(violations))
        self.reason_code, self.reason = self._get_reason()
        self.cluster = columns.panel_index.cluster_name if columns.panel_index else None
        self.n_clusters = analysis.cluster_count
        self.types = {name: variable.type.value for name, variable in columns.variables.items()}
        self.update(alpha=alpha, p_adjust="holm", seed=seed)
        self.set_notes([*columns.notes, *self._describe_coverage(implications, analysis)])

    @property
    def graph(self) -> Graph:
        """The graph that was tested."""
        return self._graph

    def tidy(self) -> pd.DataFrame:
        """Return a row for each test: first the violations, and each part by decreasing size."""
        rows = [row | {"given": ", ".join(row["given"])} for row in self.rows]
        return pd.DataFrame(rows, columns=list(_DTYPES), dtype=object).astype(_DTYPES)

    def glance(self) -> pd.DataFrame:
        """Return the verdict on the graph as one row."""
        keys = "verdict reason_code p_value n n_tests n_violations n_clusters alpha".split()
        row = {key: self[key] for key in keys} | {"notes": " ".join(self.notes)}
        return pd.DataFrame([row]).astype({"p_value": float, "n_clusters": "Int64"})

    def summary(self) -> Summary:
        """Summarise the verdict, and the violations in order of size."""
        listed = self.violations[:MAX_LISTED_VIOLATIONS] or self.rows[:_LISTED_TEST_COUNT]
        paragraphs = [self.reason, self._describe_repair(), self._describe_table(listed)]
        return Summary(
            "Test of a causal graph (conditional independences)",
            [("data", self._describe_data()), ("verdict", f"{self.verdict}  ({self.reason_code})")],
            [self._build_table(listed)],
            [*filter(None, paragraphs), _EQUIVALENCE_PARAGRAPH, *self._format_note_paragraphs()],
            [
                "Generalised covariance measure, with smooths and products of the given nodes",
                f"Assumes independent {'clusters' if self.cluster else 'rows'}. alpha = "
                f"{self.alpha:g}, Holm's adjustment over {format_count(self.n_tests, 'test')}",
            ],
        )

    def _get_reason(self) -> tuple[str, str]:
        tests = format_count(self.n_tests, "tested independence")
        p_clause = format_pvalue_clause(self.p_value, "adjusted p")
        if self.violations:
            return "independence_violated", (
                f"The data contradict {self.n_violations:,} of the graph's {tests} ({p_clause})."
            )
        if self.rows:
            return "no_violation_found", (
                f"The data contradict none of the graph's {tests} ({p_clause}). That does not "
                "show that the graph is right."
            )
        if self.skipped:
            return "insufficient_data", (
                "These data can test none of the independences that the graph implies, so they "
                "give it no support."
            )
        scope = " under every orientation" if self.undirected_edges else ""
        return "nothing_testable", (
            f"The graph implies nothing testable: no two measured nodes are independent{scope}, "
            "given any others. So this verdict gives it no support."
        )

    def _describe_coverage(
        self, implications: Implications, analysis: ValidationAnalysis
    ) -> list[str]:
        """Describe the pairs that were not tested, or only between clusters."""
        notes: list[str] = []
        for reason, count in Counter(test.reason for _, test in analysis.skipped).items():
            x, y, _ = next(item for item, test in analysis.skipped if test.reason is reason)
            notes.append(
                Caveat(
                    f"{format_count(count, 'independence')} could not be tested, such as that of "
                    f"{x!r} and {y!r}: {_SKIP_CLAUSES[reason]}. See the key `skipped`."
                )
            )
        if self.undirected_edges:
            notes.append(
                f"No test holds under every orientation for "
                f"{format_count(implications.blocked_pair_count, 'pair')} of nodes. For more "
                f"tests, give a direction to {format_names(self.undirected_edges)}."
            )
        if not implications.is_exact:
            notes.append(
                "The search of the orientations reached its limit, so a test may be missing."
            )
        if self.n_clusters is not None and self.n_clusters < MIN_ROBUST_CLUSTERS:
            notes.append(
                f"With under {MIN_ROBUST_CLUSTERS} clusters, the tests give each an intercept but "
                "are not cluster-robust: they assume that its rows are otherwise independent."
            )
        if names := analysis.cluster_level_names:
            notes.append(
                "These are constant within clusters, so their tests compare the cluster means: "
                f"{format_names(names)}."
            )
        return notes

    def _describe_data(self) -> str:
        text = (
            f"{format_count(len(self._graph.nodes), 'node')} and "
            f"{format_count(len(self._graph.edges), 'edge')}, n = {self.n:,}"
        )
        if self.cluster:
            text += f" in {format_count(self.n_clusters or 0, 'cluster')} of {self.cluster}"
        counts = sorted({row["n"] for row in self.rows})
        if counts and counts[0] < self.n:
            extremes = dict.fromkeys(f"{count:,}" for count in (counts[0], counts[-1]))
            text += f" ({' to '.join(extremes)} rows in a test)"
        return text

    def _build_table(self, rows: list[dict[str, Any]]) -> TextTable:
        header = ["independence", "size", f"partial r [{100 * (1 - self.alpha):g}% CI]", "adj. p"]
        table = [[*header, "missing edge"]] + [
            [
                _format_independence(row),
                f"{row['size']:.2f}",
                f"{row['estimate']:z.2f} [{row['conf_low']:z.2f}, {row['conf_high']:z.2f}]",
                format_pvalue(row["p_adjusted"]),
                row["missing_edge"],
            ]
            for row in rows
        ]
        return [cells if self.violations else cells[:-1] for cells in table] if rows else []

    def _describe_repair(self) -> str:
        if not (repair := self._largest_repair):
            return ""
        text = f"Adding {repair} would explain the largest violation"
        if repair.other_count:
            text += f", and at least {format_count(repair.other_count, 'other')}"
        return (
            f"{text}. A latent common cause, or error in measuring a given node, can also cause a "
            "violation. Change one edge at a time, as your subject knowledge allows."
        )

    def _describe_table(self, rows: list[dict[str, Any]]) -> str:
        sentences = []
        if self.violations:
            sentences.append(
                "With many rows even a slight violation is significant, so judge by size."
            )
        if len(rows) < len(self.violations or self.rows):
            sentences.append(f"The table has the {len(rows)} largest; tidy() has every test.")
        if any(row["size"] > abs(row["estimate"]) + _MIN_NONLINEAR_EXCESS for row in rows):
            sentences.append("A size above |r| comes from a curve or a change in variance.")
        return " ".join(sentences)


def _build_row(item: TestedIndependence, alpha: float) -> dict[str, Any]:
    (x, y, given), test = item.independence, item.test
    conf_low, conf_high = test.correlation.compute_interval(alpha)
    return {
        "x": x,
        "y": y,
        "given": list(given),
        "n": test.n,
        "estimate": test.correlation.estimate,
        "conf_low": conf_low,
        "conf_high": conf_high,
        "size": test.size,
        "p_value": test.p_value,
        "p_adjusted": item.p_adjusted,
        "violated": item.repair is not None,
        "missing_edge": str(item.repair) if item.repair else None,
        "x_level": test.levels[0],
        "y_level": test.levels[1],
    }


def _format_independence(row: dict[str, Any]) -> str:
    """Format the independence of `row` as dagitty does, with the level of a nominal variable."""
    x, y = (
        row[key] if row[f"{key}_level"] is None else f"{row[key]}[{row[f'{key}_level']}]"
        for key in ("x", "y")
    )
    return f"{x} _||_ {y} | {', '.join(row['given'])}" if row["given"] else f"{x} _||_ {y}"

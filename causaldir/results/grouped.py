"""The result of an analysis in each group of `by=`."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import pandas as pd

from causaldir.core.messages import format_count
from causaldir.decision.analysis import AdjustedOutcome, Analysis
from causaldir.decision.config import MethodConfig
from causaldir.formula.pair import Pair
from causaldir.formula.screen_input import ScreenInput
from causaldir.formula.subgroups import Subgroups
from causaldir.results.associations import summarize_related_rows
from causaldir.results.base import Result
from causaldir.results.comparison import Comparison
from causaldir.results.descriptions import (
    CONFOUNDING_CAVEAT,
    describe_covariates,
    format_settings,
    get_decisive_pvalue,
)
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
from causaldir.results.screening import Screening, ScreenOutcome
from causaldir.results.structure import describe_structure, get_panel_index_keys
from causaldir.results.summary import Summary

_MAX_LISTED_GROUPS = 5  # for each direction when the groups disagree, and for cycles


class SubgroupOutcome(NamedTuple):
    """The data of one group, and the outcome of each method configuration on them."""

    pair: Pair
    outcomes: list[AdjustedOutcome]


class SubgroupResult(NamedTuple):
    """The result of one group, or None if it was not analysed, and its rows of the table."""

    result: Result | None
    rows: list[Row]
    pair_results: list[PairResult | None]
    """The result behind each of `rows`, or None if it was not analysed."""


class Grouped(Result):
    """The result of an analysis with `by`. The help page of `orient` lists the keys."""

    by: list[str]
    rows: list[Row]
    disagreement: bool
    n_groups: int
    adjust: str | None
    cluster: str | None
    time: str | None
    p_adjust: str
    seed: int | None

    def __init__(
        self, groups: Subgroups, subgroup_results: list[SubgroupResult], settings: dict[str, Any]
    ) -> None:
        self.by = [str(name) for name in groups.keys]
        row_counts = [len(subgroup.rows) for subgroup in subgroup_results]
        self._group_columns = groups.keys.loc[groups.keys.index.repeat(row_counts)]
        self._results: dict[Hashable, Result] = {}
        self._pair_results: list[PairResult | None] = []
        self.rows = []
        group_labels = groups.keys.itertuples(index=False, name=None)
        for labels, subgroup in zip(group_labels, subgroup_results, strict=True):
            result, rows, pair_results = subgroup
            self._pair_results += pair_results
            if result is not None:
                self._results[labels if len(labels) > 1 else labels[0]] = result
            group = dict(zip(self.by, map(convert_label, labels), strict=True))
            self.rows += [{"group": group.copy(), **row} for row in rows]
        self.disagreement = bool(self._find_conflicts())
        self.update(n_groups=len(subgroup_results), **settings)
        if all(result["seed"] is None for result in self._results.values()):
            self.seed = None
        self.set_notes([*groups.notes, *merge_caveats(self._results.values(), "group")])

    @property
    def results(self) -> dict[Hashable, Any]:
        """The result of each analysed group, keyed by its label or by its tuple of labels."""
        return self._results

    def tidy(self) -> pd.DataFrame:
        """Return one row for each group, or for each method or pair within each group.

        The `by` columns come first. A result column of the same name gets a trailing underscore.
        The effect is along the row's verdict, or of x on y if that is undecided.
        """
        effects = []
        rows_and_results = zip(self.rows, self._pair_results, strict=True)
        for _, items in groupby(rows_and_results, key=lambda item: item[0]["group"]):
            effects += estimate_row_effects(items)
        frame = add_effect_columns(convert_rows_to_frame(self.rows), effects).drop(columns="group")
        frame.columns = [f"{name}_" if name in self.by else name for name in frame]
        return pd.concat([self._group_columns.reset_index(drop=True), frame], axis=1)

    def glance(self) -> pd.DataFrame:
        """Return one row that summarises all the groups."""
        arrow_count = len(select_directed_rows(self.rows))
        row = {"by": ", ".join(self.by), "groups": self.n_groups, "arrows": arrow_count}
        for key in ("disagreement", "p_adjust", "seed", "adjust", "cluster", "time"):
            row[key] = self[key]
        row["notes"] = " ".join(self.notes)
        return pd.DataFrame([row])

    def summary(self) -> Summary:
        """Summarise the verdict of each group, and whether the groups agree."""
        has_one_method = len({row["method"] for row in self.rows}) == 1
        method = self.rows[0]["method"] if has_one_method else "several methods"
        analyzed_rows = [
            AnalyzedRow(row, result)
            for row, result in zip(self.rows, self._pair_results, strict=True)
            if result is not None
        ]

        def format_label(row: Row) -> str:
            label = f"{format_pair(row)} in group {format_group(row)}"
            return label if has_one_method else f"{label} ({row['method']})"

        listed_rows = self.rows
        related_table: TextTable = []
        related_paragraphs: list[str] = []
        if len(self.rows) != self.n_groups or self.n_groups > MAX_LISTED_ROWS:
            listed_rows = select_directed_rows(self.rows)[:MAX_LISTED_ROWS]
            if has_one_method:  # each further method would repeat the same pairs
                related_table, related_paragraphs = summarize_related_rows(
                    analyzed_rows, format_label
                )
        verdict_table = self._build_table(listed_rows, has_one_method) if listed_rows else []
        paragraphs = []
        if omitted_count := len(self.rows) - len(listed_rows):
            paragraphs.append(f"tidy() lists the other {format_count(omitted_count, 'row')}.")
        paragraphs += [self._describe_agreement(), *describe_undecided(self.rows)]
        paragraphs += [*describe_row_loss(analyzed_rows, format_label), *related_paragraphs]
        return Summary(
            f"Direction by group ({method})",
            self._build_facts(),
            [table for table in (verdict_table, related_table) if table],
            [*paragraphs, *self._format_note_paragraphs()],
            [", ".join([f'p_adjust = "{self.p_adjust}"', *format_settings(self, "seed")])],
        )

    def _build_facts(self) -> list[LabeledLine]:
        pairs = {(row["x"], row["y"]) for row in self.rows}
        data = " and ".join(pairs.pop()) if len(pairs) == 1 else format_count(len(pairs), "pair")
        return [
            ("data", f"{data}, in {format_count(self.n_groups, 'group')}"),
            *describe_structure(self),
            *describe_covariates(self),
        ]

    def _build_table(self, rows: list[Row], has_one_method: bool) -> TextTable:
        table = [[", ".join(self.by), "method", "verdict", "n", "p-value", "adjusted"]]
        for row in rows:
            verdict = format_verdict(row)
            if row["verdict"] == "undecided":
                verdict += f" ({row['reason_code']})"
            row_count = f"{row['n']:,}" if row["n"] else "-"
            p_values = format_pvalue(get_decisive_pvalue(row)), format_pvalue(row["p_adjusted"])
            table.append([format_group(row), row["method"], verdict, row_count, *p_values])
        if has_one_method:
            return [[group, *cells] for group, _, *cells in table]
        return table

    def _find_conflicts(self) -> list[dict[str, list[str]]]:
        """Return the groups by arrow, for each method and pair that has both directions."""
        analyses: dict[tuple[str, ...], dict[str, list[str]]] = defaultdict(dict)
        for row in select_directed_rows(self.rows):
            groups_by_arrow = analyses[row["method"], row["x"], row["y"]]
            groups_by_arrow.setdefault(format_verdict(row), []).append(format_group(row))
        return [arrows for arrows in analyses.values() if len(arrows) > 1]

    def _describe_agreement(self) -> str:
        if conflicts := self._find_conflicts():
            clauses = (
                f"{arrow} in {'; '.join(groups[:_MAX_LISTED_GROUPS])}"
                for arrow, groups in conflicts[0].items()
            )
            return (
                f"The groups disagree: {', but '.join(clauses)}. One mechanism rarely runs both "
                "ways, so doubt both arrows."
            )
        if not select_directed_rows(self.rows):
            return "No group gives a direction."
        return (
            "No group contradicts another; an undecided one is no evidence against an arrow. "
            f"{CONFOUNDING_CAVEAT}"
        )


def format_group(row: Row) -> str:
    """Join the group labels of `row` with commas."""
    return ", ".join(map(str, row["group"].values()))


def build_grouped_pair(
    pair: Pair,
    configs: Sequence[MethodConfig],
    subgroups: list[SubgroupOutcome],
    p_adjust: str,
    seed: int,
    is_comparison: bool,
) -> Grouped:
    """Build the grouped result of `pair`, with a `Comparison` per group if `is_comparison`."""
    assert pair.subgroups
    x, y = pair.x.name, pair.y.name
    subgroup_results = []
    for group_pair, adjusted_outcomes in subgroups:
        outcomes = [adjusted.outcome for adjusted in adjusted_outcomes]
        group_result: Result | None = None
        results_by_method: dict[str, Any] = {}
        if is_comparison and any(isinstance(outcome, Analysis) for outcome in outcomes):
            group_result = Comparison(group_pair, list(configs), outcomes, seed)
            results_by_method = group_result["results"]
        elif isinstance(outcomes[0], Analysis):
            group_result = build_pair_result(group_pair, outcomes[0])
            results_by_method = {configs[0].name: group_result}
        pair_results = [results_by_method.get(config.name) for config in configs]
        rows = [
            {"method": config.name, **build_row(x, y, result, adjusted, "groups")}
            for config, result, adjusted in zip(
                configs, pair_results, adjusted_outcomes, strict=True
            )
        ]
        subgroup_results.append(SubgroupResult(group_result, rows, pair_results))
    settings = {
        "x": x,
        "y": y,
        "adjust": pair.adjustment and pair.adjustment.text,
        **get_panel_index_keys(pair.panel_index),
        "p_adjust": p_adjust,
        "seed": seed,
    }
    return Grouped(pair.subgroups, subgroup_results, settings)


def build_grouped_screen(
    groups: Subgroups, screen_inputs: list[ScreenInput], screens: list[ScreenOutcome]
) -> Grouped:
    """Build the grouped result of a screen, from the input and the outcome of each group."""
    screenings = list(map(Screening, screen_inputs, screens))
    subgroup_results = []
    for screening in screenings:
        rows = [{"method": screening.method, **row} for row in screening.pairs]
        pair_results = [screening.results.get((row["x"], row["y"])) for row in rows]
        subgroup_results.append(SubgroupResult(screening, rows, pair_results))
    shared_keys = ("columns", "adjust", "cluster", "time", "tiers", "p_adjust")
    settings = {key: screenings[0][key] for key in shared_keys} | {"seed": screens[0].seed}
    grouped = Grouped(groups, subgroup_results, settings)
    first_rows = grouped.rows[:: len(screenings[0].pairs)]
    cycle_notes = [
        f"Group {format_group(row)}: {note}"
        for row, screening in zip(first_rows, screenings, strict=True)
        for note in screening.describe_cycle()
    ]
    grouped.notes = [*screen_inputs[0].notes, *grouped.notes, *cycle_notes[:_MAX_LISTED_GROUPS]]
    return grouped


def convert_label(label: Any) -> Any:
    """Convert the `label` of a group to a scalar that JSON accepts."""
    value = label.item() if hasattr(label, "item") else label
    return value if isinstance(value, str | int | float) else str(label)

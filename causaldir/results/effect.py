"""The results of `estimate_effect`."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import pandas as pd

from causaldir.core.errors import CausaldirError
from causaldir.core.messages import Caveat, format_count
from causaldir.core.variable import VariableType
from causaldir.core.verdicts import ReasonCode
from causaldir.effects.analysis import EffectAnalysis
from causaldir.effects.estimation import AdjustedCurve, EffectEstimate
from causaldir.effects.graph_adjustment import GraphAdjustment
from causaldir.formula.pair import Pair
from causaldir.results.base import Result
from causaldir.results.descriptions import describe_covariates, describe_data
from causaldir.results.effect_columns import format_mean_label, format_numbers
from causaldir.results.formats.content import LabeledLine
from causaldir.results.formats.text import format_pvalue
from causaldir.results.grouped import convert_label
from causaldir.results.rows import merge_caveats
from causaldir.results.structure import get_panel_index_keys, get_structure_keys
from causaldir.results.summary import Summary

_NUMBER_COLUMNS = dict.fromkeys(EffectEstimate._fields[1:], "float64")
_GLANCE_KEYS = (
    *("x", "y", "x_type", "y_type", *EffectEstimate._fields, "conf_level", "scale", "family"),
    *("link", "edf", "n", "n_dropped", "n_set_aside", "adjust", "cluster", "n_clusters", "time"),
    *("lags", "level", "reason_code"),
)
_STRUCTURE_KEYS = ("cluster", "time", "level", "n_clusters", "lags", "seasons")
_SCALES = {VariableType.BINARY: "risk difference", VariableType.ORDINAL: "mean level number"}


class EffectResult(Result):
    """What `estimate_effect` returns; its help page lists the keys."""

    x: str
    y: str
    x_type: str
    y_type: str
    contrast: str | None
    estimate: float | None
    std_error: float | None
    conf_low: float | None
    conf_high: float | None
    p_value: float | None
    rows: list[dict[str, Any]]
    conf_level: float
    scale: str
    family: str
    link: str
    edf: float
    reason_code: str | None
    n: int
    n_dropped: int
    n_set_aside: int
    adjust: str | None
    adjustment_set: list[str] | None
    level: str | None

    def __init__(
        self,
        pair: Pair,
        analysis: EffectAnalysis,
        conf_level: float,
        graph_adjustment: GraphAdjustment | None = None,
    ) -> None:
        preparation, estimates = analysis.preparation, analysis.estimates
        self._curve, self._response_label = analysis.curve, format_mean_label(pair.y)
        self.update(x=pair.x.name, y=pair.y.name)
        self.update(x_type=pair.x.type.value, y_type=pair.y.type.value)
        rows = [estimate._asdict() for estimate in estimates]
        self.update(rows[0] if len(rows) == 1 else dict.fromkeys(EffectEstimate._fields))
        self.update(rows=rows, conf_level=conf_level)
        self.scale = _SCALES.get(pair.y.type, "mean difference")
        self.update(family=analysis.family, link=analysis.link, edf=analysis.edf)
        self.reason_code = analysis.finding.reason_code.value if analysis.finding else None
        self.update(n=preparation.row_count, n_set_aside=preparation.excluded_count)
        self.n_dropped = len(pair.index) - self.n - self.n_set_aside
        self.adjust = pair.adjustment.text if pair.adjustment else None
        self.adjustment_set = list(graph_adjustment.columns) if graph_adjustment else None
        self._graph_adjustment = graph_adjustment
        structure_keys = get_structure_keys(pair.panel_index, preparation.structure)
        self.update({key: structure_keys[key] for key in _STRUCTURE_KEYS})
        self.set_notes([*analysis.notes, *(graph_adjustment.notes if graph_adjustment else ())])

    @property
    def curve(self) -> pd.DataFrame:
        """The adjusted mean of y at some values of x, with pointwise confidence limits."""
        curve = self._curve
        table = pd.DataFrame({"x": curve.labels or curve.x, "mean": curve.mean})
        return table.assign(conf_low=curve.low, conf_high=curve.high)

    @property
    def adjusted_curve(self) -> AdjustedCurve:
        """The same as arrays, with the codes of any levels.

        :meta private:
        """
        return self._curve

    @property
    def response_label(self) -> str:
        """What the adjusted mean is a mean of.

        :meta private:
        """
        return self._response_label

    def tidy(self) -> pd.DataFrame:
        """Return one row for each contrast."""
        table = pd.DataFrame([{"x": self.x, "y": self.y} | row for row in self.rows])
        shared = {key: self[key] for key in ("scale", "n", "adjust", "cluster", "time")}
        return table.astype(_NUMBER_COLUMNS).assign(**shared, notes=" ".join(self.notes))

    def glance(self) -> pd.DataFrame:
        """Return one row. For a nominal x its estimate is missing, and `tidy` has them all."""
        row = {key: math.nan if self[key] is None else self[key] for key in _GLANCE_KEYS}
        return pd.DataFrame([row | {"notes": " ".join(self.notes)}])

    def summary(self) -> Summary:
        """Summarise the contrasts, and the assumption under which they are causal."""
        facts = describe_data(self, (self.x_type, self.y_type), is_effect=True)
        facts += _describe_graph_adjustment(self._graph_adjustment)
        facts.append(("estimate", self.describe_estimand()))
        table = [_format_header(self.conf_level), *map(_format_estimate, self.rows)]
        paragraphs = [_format_assumption(self)]
        if self.reason_code:
            paragraphs.insert(
                0,
                f"The interval is withheld ({self.reason_code}), since it needs independent rows.",
            )
        model = f"{self.family} additive model, {self.link} link, edf of {self.x} = {self.edf:.1f}"
        return Summary(
            f"Effect of {self.x} on {self.y}",
            facts,
            [table],
            [*paragraphs, *self._format_note_paragraphs()],
            [f"{model}; {self._get_error_type()} errors"],
        )

    def describe_estimand(self) -> str:
        """Say what changes, and at which level of the clusters or the time.

        :meta private:
        """
        descriptions = {
            "within": ", within clusters",
            "between": ", between clusters",
            "period": ", within a period",
        }
        return f"the change in {self.response_label}{descriptions.get(self.level or '', '')}"

    def _get_error_type(self) -> str:
        if self["n_clusters"]:
            return "cluster-robust"
        return "HAC" if self.level == "period" else "robust"


class GroupedEffects(Result):
    """What `estimate_effect` returns when `by` is given; its help page lists the keys."""

    x: str
    y: str
    by: list[str]
    rows: list[dict[str, Any]]
    n_groups: int
    conf_level: float
    adjust: str | None
    adjustment_set: list[str] | None

    def __init__(
        self,
        pair: Pair,
        outcomes: Sequence[EffectResult | CausaldirError],
        conf_level: float,
        graph_adjustment: GraphAdjustment | None = None,
    ) -> None:
        assert pair.subgroups
        keys = pair.subgroups.keys
        self.update(x=pair.x.name, y=pair.y.name, by=[str(name) for name in keys], rows=[])
        self._results: dict[Hashable, EffectResult] = {}
        row_counts = []
        for labels, outcome in zip(keys.itertuples(index=False, name=None), outcomes, strict=True):
            group = dict(zip(self.by, map(convert_label, labels), strict=True))
            rows = _build_group_rows(outcome)
            self.rows += [{"group": group} | row for row in rows]
            row_counts.append(len(rows))
            if isinstance(outcome, EffectResult):
                self._results[labels if len(labels) > 1 else labels[0]] = outcome
        self._group_columns = keys.loc[keys.index.repeat(row_counts)].reset_index(drop=True)
        self.update(n_groups=len(keys), conf_level=conf_level)
        self.adjust = pair.adjustment.text if pair.adjustment else None
        self.adjustment_set = list(graph_adjustment.columns) if graph_adjustment else None
        self._graph_adjustment = graph_adjustment
        self.update(get_panel_index_keys(pair.panel_index))
        graph_notes = graph_adjustment.notes if graph_adjustment else []
        graph_notes = [note for note in graph_notes if not isinstance(note, Caveat)]  # merged below
        caveats = merge_caveats(self._results.values(), "group")
        self.set_notes([*pair.subgroups.notes, *graph_notes, *caveats])

    @property
    def results(self) -> dict[Hashable, EffectResult]:
        """The result of each group that could be analysed, by its label or tuple of labels."""
        return self._results

    def tidy(self) -> pd.DataFrame:
        """Return one row for each group and contrast, with the groups' own columns first."""
        table = pd.DataFrame([row | {"notes": " ".join(row["notes"])} for row in self.rows])
        table = table.drop(columns="group").astype(_NUMBER_COLUMNS | {"n": "Int64"})
        table.insert(0, "y", self.y)
        table.insert(0, "x", self.x)
        table = table.rename(columns={name: f"{name}_" for name in self.by})
        return pd.concat([self._group_columns, table], axis=1)

    def glance(self) -> pd.DataFrame:
        """Return one row for all the groups."""
        row = {"x": self.x, "y": self.y, "by": ", ".join(self.by), "groups": self.n_groups}
        row |= {key: self[key] for key in ("conf_level", "adjust", "cluster", "time")}
        return pd.DataFrame([row | {"notes": " ".join(self.notes)}])

    def summary(self) -> Summary:
        """Summarise the effect in each group."""
        table = [[", ".join(self.by), *_format_header(self.conf_level), "n"]]
        for row in self.rows:
            group = ", ".join(map(str, row["group"].values()))
            table.append([group, *_format_estimate(row), f"{row['n']:,}" if row["n"] else "-"])
        facts = [("data", f"{self.x} and {self.y}, in {format_count(self.n_groups, 'group')}")]
        facts += [(key, self[key]) for key in ("cluster", "time") if self[key]]
        facts += [*describe_covariates(self), *_describe_graph_adjustment(self._graph_adjustment)]
        estimands = dict.fromkeys(result.describe_estimand() for result in self.results.values())
        facts.append(("estimate", "; or ".join(estimands)))
        errors = dict.fromkeys(row["notes"][0] for row in self.rows if row["n"] is None)
        paragraphs = [_format_assumption(self), *(f"Not analysed: {e}" for e in errors)]
        return Summary(
            f"Effect of {self.x} on {self.y}, by group",
            facts,
            [table],
            [*paragraphs, *self._format_note_paragraphs()],
            ["The intervals and p-values are not adjusted for the number of groups."],
        )


def _format_header(conf_level: float) -> list[str]:
    return ["contrast", "estimate", "std. error", f"{100 * conf_level:g}% interval", "p-value"]


def _format_estimate(row: dict[str, Any]) -> list[str]:
    return [row["contrast"] or "-", *format_numbers(row), format_pvalue(row["p_value"])]


def _describe_graph_adjustment(adjustment: GraphAdjustment | None) -> list[LabeledLine]:
    if not adjustment:
        return []
    if not adjustment.columns:
        return [("graph", "no adjustment is needed")]
    status = (
        "was chosen as a valid adjustment set"
        if adjustment.is_chosen
        else "leaves no biasing path open"
    )
    return [("graph", f"{{{', '.join(adjustment.columns)}}} {status}")]


def _format_assumption(result: EffectResult | GroupedEffects) -> str:
    if result.adjustment_set is not None:
        return "This is a causal effect if the graph is right."
    return f"This is a causal effect if {result.x} drives {result.y} and no confounder is omitted."


def _build_group_rows(outcome: EffectResult | CausaldirError) -> list[dict[str, Any]]:
    if isinstance(outcome, EffectResult):
        shared = {key: outcome[key] for key in ("n", "reason_code", "notes")}
        return [row | shared for row in outcome.rows]
    error = {"n": None, "reason_code": ReasonCode.NOT_ANALYSED.value, "notes": [str(outcome)]}
    return [dict.fromkeys(EffectEstimate._fields) | error]

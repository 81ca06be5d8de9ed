"""The result keys and the descriptions of clusters, time and known order."""

from typing import Any

from causaldir.core.messages import format_count
from causaldir.core.sample import KnownOrder, SampleStructure
from causaldir.core.verdicts import DIRECTIONS, OPPOSITE_VERDICTS
from causaldir.decision.decide import LAG_ALPHA_FRACTION
from causaldir.formula.panel_index import PanelIndex
from causaldir.results.formats.content import LabeledLine
from causaldir.results.formats.text import format_pvalue_clause

ASSOCIATION_CAVEAT = (
    "The data show only the association, which a hidden common cause can also make."
)
ORDER_ADVICE = {
    "time_order": (
        "A past that predicts need not be a cause: a hidden variable that reaches one series "
        "before the other looks the same."
    ),
    "feedback": "Next: rows at shorter intervals may show which influence acts first.",
    "conflicting_evidence": "Next: try other `lags`, and name what drives both series in adjust=.",
}
_LAG_REPORT_ALPHA = 0.05  # the strongest lag is reported only for a significant Granger test


def get_cause_and_effect(result: dict[str, Any], direction: str) -> tuple[str, str]:
    """Return the names `x` and `y` of `result`, ordered as in `direction`."""
    return (result["x"], result["y"]) if direction == "forward" else (result["y"], result["x"])


def get_structure_keys(
    panel_index: PanelIndex | None, structure: SampleStructure
) -> dict[str, Any]:
    """Return the cluster and time keys of a pair's result. Those that do not apply are None."""
    periods = [season.period for season in structure.seasons] if structure.lag_count else None
    keys = get_panel_index_keys(panel_index) | {
        "level": structure.level,
        "n_clusters": structure.cluster_count,
        "lags": structure.lag_count,
        "seasons": periods,
    }
    granger_results = structure.granger_results or (None, None)
    for direction, granger in zip(DIRECTIONS, granger_results, strict=True):
        keys[f"p_lag_{direction}"] = granger.p_value if granger else None
        keys[f"lag_{direction}"] = granger.lag if granger else None
    return keys


def get_panel_index_keys(panel_index: PanelIndex | None) -> dict[str, Any]:
    """Return the column names that were passed as `cluster` and `time`."""
    if not panel_index:
        return {"cluster": None, "time": None}
    return {"cluster": panel_index.cluster_name, "time": panel_index.time_name}


def describe_structure(result: dict[str, Any], is_effect: bool = False) -> list[LabeledLine]:
    """Describe the clusters and the time model of `result`, and so the level of the analysis."""
    lines = []
    if result.get("cluster"):
        text = result["cluster"]
        if cluster_count := result.get("n_clusters"):
            level = "between their means" if result["level"] == "between" else "within them"
            text = f"{cluster_count:,} of {text}"
            text += "" if is_effect else f"; the direction is judged {level}"
        lines.append(("clusters", text))
    if result.get("lags"):
        terms = ["a shared time effect" if result["n_clusters"] else "trend"]
        terms += [f"a season of {period:.4g} periods" for period in result["seasons"]]
        lag_terms = f"{format_count(result['lags'], 'lag')} of both variables"
        lines.append(("time", f"{result['time']}; allowing for {', '.join(terms)} and {lag_terms}"))
    elif result.get("time"):
        lines.append(("time", result["time"]))
    return lines


def describe_granger_tests(result: dict[str, Any], structure: SampleStructure) -> list[LabeledLine]:
    """Describe the Granger test of each direction, and the same-period verdict."""
    if not structure.granger_results:
        return []
    lines = []
    for direction, granger in zip(DIRECTIONS, structure.granger_results, strict=True):
        predictor, response = get_cause_and_effect(result, direction)
        text = f"on {response}, {format_pvalue_clause(granger.p_value)}"
        if granger.p_value <= _LAG_REPORT_ALPHA:
            shape = ", curved" if granger.is_nonlinear else ""
            text += f" (most at lag {granger.lag}{shape})"
        lines.append((f"past of {predictor}", text))
    if same_period := result["same_period"]:
        verdict = result.get(same_period["verdict"], "undecided")
        lines.append(("same period", f"{verdict}  ({same_period['reason_code']})"))
    return lines


def format_order_reason(
    result: dict[str, Any], structure: SampleStructure, association_clause: str, alpha: float
) -> str | None:
    """Explain a verdict under known order or time order. Return None to keep the present reason.

    `association_clause` quotes the p-value of association.
    """
    if structure.known_order:
        return _format_known_order_reason(result, structure.known_order, association_clause)
    stronger = min(DIRECTIONS, key=lambda direction: result[f"p_lag_{direction}"] or 1)
    weaker = OPPOSITE_VERDICTS[stronger]
    stronger_clause = format_pvalue_clause(result[f"p_lag_{stronger}"])
    weaker_clause = format_pvalue_clause(result[f"p_lag_{weaker}"])
    predictor, response = get_cause_and_effect(result, stronger)
    prefix = f"The past of {predictor} predicts {response} beyond its own past ({stronger_clause})"
    match result["reason_code"]:
        case "time_order":
            return (
                f"{prefix}, and not the other way round ({weaker_clause}). The arrow rests on "
                "that order in time."
            )
        case "feedback":
            return (
                f"{prefix}, and the reverse holds too ({weaker_clause}). That suggests feedback, "
                "or a common cause with a memory."
            )
        case "conflicting_evidence":
            return f"{prefix}, but {_format_conflict(result, structure, stronger)}."
        case "no_association" | "both_independent" if structure.granger_results:
            same_period = "no association was detected"
            if result["reason_code"] == "both_independent":
                same_period = "either direction fits"
            lag_alpha = LAG_ALPHA_FRACTION * alpha
            return (
                f"Neither past gives an arrow (at best {stronger_clause}; an arrow needs "
                f"{lag_alpha:.3g} or less), and within a period {same_period}. That does not show "
                "that the two are unrelated, as these tests can miss a weak or slow effect. "
                f"{_format_lag_range(structure)}"
            )
    if result["verdict"] == "undecided" and structure.granger_results:
        return f"{result['reason']} {_format_lag_range(structure)}"
    return None


def _format_lag_range(structure: SampleStructure) -> str:
    assert structure.max_lag
    periods = format_count(structure.max_lag, "period")
    return f"Delays of up to {periods} were searched; for a longer one, pass it as lags=."


def _format_conflict(result: dict[str, Any], structure: SampleStructure, direction: str) -> str:
    """Explain why the significant lags of `direction` give no verdict."""
    opposite = OPPOSITE_VERDICTS[direction]
    granger = structure.granger_results[DIRECTIONS.index(direction)]
    if result["same_period"]["verdict"] == opposite:
        return f"within a period the data favour {result[opposite]}"
    if granger.reversal and granger.reversal.p_value <= _LAG_REPORT_ALPHA:
        p_value, lag_count, is_differenced = granger.reversal
        model = f"{'in differences ' if is_differenced else ''}with lags={lag_count}"
        return f"{model} the data favour {result[opposite]} ({format_pvalue_clause(p_value)})"
    if not granger.is_time_asymmetric:
        return "its future does nearly as well, as when both follow a hidden cause"
    if any(
        test.is_explained_by_timing and test.p_value <= _LAG_REPORT_ALPHA
        for test in structure.granger_results
    ):
        return (
            "the relation within a period is about as strong or stronger. Timing within the "
            "period can explain such a lag, as when a mean is paired with a last value"
        )
    return f"the reverse cannot be ruled out ({format_pvalue_clause(result[f'p_lag_{opposite}'])})"


def _format_known_order_reason(
    result: dict[str, Any], order: KnownOrder, association_clause: str
) -> str | None:
    arrow = result[order.direction]
    if result["reason_code"] == "no_association":
        return f"Only {arrow} is possible, but no association was found ({association_clause})."
    if result["verdict"] == "undecided":
        return None
    cause, effect = get_cause_and_effect(result, order.direction)
    is_from_tiers = order.reason_code == "background_knowledge"
    relation = "is in an earlier tier than" if is_from_tiers else "comes before"
    return (
        f"The two are associated ({association_clause}), and {cause} {relation} {effect}. So, if "
        f"causal, this way: {arrow}."
    )

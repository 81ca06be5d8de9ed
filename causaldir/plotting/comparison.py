"""Draw the favoured direction and the p-value of several methods on one pair."""

import math

from matplotlib.axes import Axes

from causaldir.plotting.style import (
    format_arrow,
    format_label,
    format_reason_code,
    get_theme,
    style_axes,
)
from causaldir.results.comparison import Comparison
from causaldir.results.descriptions import get_decisive_pvalue
from causaldir.results.rows import Row

_MAX_NEG_LOG_PVALUE = 4  # smaller p-values are all drawn at 1e-4
_SIGN_BY_VERDICT = {"forward": 1, "reverse": -1}


def draw_comparison(axes: Axes, comparison: Comparison) -> None:
    """Draw the signed -log10 p-value of each method, because their scores differ in scale."""
    for y, row in enumerate(comparison.rows):
        _draw_method(axes, y, row)
    theme = get_theme(axes)
    style_axes(axes, "p-value, on the side that the method favours. A filled mark is an arrow.")
    axes.axvline(0, color=theme.get_gray(), lw=0.8, zorder=0)
    ticks = range(-_MAX_NEG_LOG_PVALUE, _MAX_NEG_LOG_PVALUE + 1)
    tick_labels = [f"{10.0 ** -abs(tick):g}" for tick in ticks]
    tick_labels[0] = tick_labels[-1] = f"<{tick_labels[0]}"
    axes.set_xticks(ticks, tick_labels, **theme.get_text_style(8))
    method_labels = [format_label(row["method"], 24) for row in comparison.rows]
    axes.set_yticks(range(len(method_labels)), method_labels, **theme.get_text_style())
    x_limit = _MAX_NEG_LOG_PVALUE + 0.4
    axes.set(xlim=(-x_limit, x_limit), ylim=(len(method_labels) - 0.4, -0.6))
    axes.set_title(format_arrow(comparison, "reverse"), loc="left", **theme.get_text_style())
    axes.set_title(format_arrow(comparison, "forward"), loc="right", **theme.get_text_style())


def _draw_method(axes: Axes, y: int, row: Row) -> None:
    """Draw the stem and marker of `row` at height `y`, with its reason code if it is undecided."""
    sign = _SIGN_BY_VERDICT.get(row["verdict"]) or row["score"]
    neg_log_pvalue = min(-math.log10(get_decisive_pvalue(row) or 1), _MAX_NEG_LOG_PVALUE)
    x = math.copysign(neg_log_pvalue, sign) if sign else 0.0
    theme = get_theme(axes)
    if row["verdict"] != "undecided":
        color = theme.direction_color
        axes.plot([0, x], [y, y], color=color, lw=2)
        axes.plot(x, y, ">" if sign > 0 else "<", color=color, mfc=color, ms=8)
        return
    axes.plot([0, x], [y, y], color=theme.get_gray(0.5), lw=1)
    axes.plot(x, y, "o", color=theme.get_gray(0.5), mfc=theme.get_gray(1), ms=5)
    text_x, alignment = (-0.2, "right") if x > 0 else (0.2, "left")
    text_style = theme.get_text_style(7, ha=alignment, va="center", color=theme.get_gray(0.4))
    axes.text(text_x, y, format_reason_code(row), **text_style)

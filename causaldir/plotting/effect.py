"""Draw the adjusted mean of y against x: a curve with its band, or points with intervals."""

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from causaldir.core.errors import ArgumentError
from causaldir.effects.estimation import AdjustedCurve
from causaldir.plotting.style import format_label, get_theme, style_axes, style_legend
from causaldir.results.effect import EffectResult, GroupedEffects

_MAX_GROUPS = 10  # the colours of the palette; more bands are not legible
_LINE_STYLES = ("-", "--", "-.", ":")  # with the markers, they tell groups apart in greyscale
_MARKERS = "os^Dv"
_DODGE_WIDTH = 0.5  # over which the groups of one level are spread, in levels
_MAX_HORIZONTAL_CHARACTERS = 70  # of all the tick labels; more are rotated


def draw_effect(axes: Axes, result: EffectResult | GroupedEffects) -> None:
    """Draw the adjusted mean of `result`, or of each of its groups, with pointwise intervals."""
    results = _get_labeled_results(result)
    theme, first_result = get_theme(axes), results[0][1]
    curves = [group_result.adjusted_curve for _, group_result in results]
    levels = _merge_levels(curves)
    handles: list[Artist] = []
    for index, curve in enumerate(curves):
        color = theme.direction_color if len(curves) == 1 else colormaps["tab10"](index)
        if levels:
            offset = _DODGE_WIDTH * ((index + 0.5) / len(curves) - 0.5)
            positions = np.searchsorted(list(levels), curve.x) + offset
            axes.vlines(positions, curve.low, curve.high, color=color, lw=1.3)
            marker = _MARKERS[index % len(_MARKERS)]
            handles += axes.plot(positions, curve.mean, marker, color=color, ms=5)
        else:
            axes.fill_between(curve.x, curve.low, curve.high, color=color, alpha=0.18, lw=0)
            line_style = _LINE_STYLES[index % len(_LINE_STYLES)]
            handles += axes.plot(curve.x, curve.mean, line_style, color=color, lw=1.5)
    if levels:
        _set_level_ticks(axes, list(levels.values()))
    caption = _format_caption(curves, result.conf_level, bool(levels))
    xlabel = f"{format_label(result.x)}\n{caption}"
    style_axes(axes, xlabel, format_label(first_result.response_label))
    axes.set_title(_format_title(result), **theme.get_text_style())
    if isinstance(result, GroupedEffects):
        legend = axes.legend(handles, ["group"] * len(handles))
        for text, (label, _) in zip(legend.get_texts(), results, strict=True):
            text.set_text(format_label(label, 24))  # `legend` may skip a leading underscore
        style_legend(legend, theme)


def _get_labeled_results(result: EffectResult | GroupedEffects) -> list[tuple[str, EffectResult]]:
    if isinstance(result, EffectResult):
        return [("", result)]
    if len(result.results) > _MAX_GROUPS:
        raise ArgumentError(
            f"`by` gives {len(result.results):,} groups, but at most {_MAX_GROUPS} are legible. "
            "Analyse fewer groups, or plot one item of `results`."
        )
    return [
        (", ".join(map(str, label)) if isinstance(label, tuple) else str(label), group_result)
        for label, group_result in result.results.items()
    ]


def _merge_levels(curves: list[AdjustedCurve]) -> dict[float, str]:
    """Return the label of each level of x in order, or none if x has a curve in any group."""
    label_by_value: dict[float, str] = {}
    for curve in curves:
        if not curve.labels:
            return {}
        label_by_value.update(zip(curve.x, curve.labels, strict=True))
    return dict(sorted(label_by_value.items()))


def _set_level_ticks(axes: Axes, levels: list[str]) -> None:
    labels = [format_label(level, 20) for level in levels]
    style = get_theme(axes).get_text_style()
    if max(map(len, labels)) * len(labels) > _MAX_HORIZONTAL_CHARACTERS:
        style.update(rotation=45, ha="right", rotation_mode="anchor")
    axes.set_xticks(np.arange(len(levels)), labels, **style)
    axes.set_xlim(-0.5, len(levels) - 0.5)


def _format_title(result: EffectResult | GroupedEffects) -> str:
    title = f"Effect of {format_label(result.x)} on {format_label(result.y)}"
    if isinstance(result, GroupedEffects):
        title += f", by {format_label(', '.join(result.by))}"
    else:
        title += f", n = {result.n:,}"
    return f"{title}\nadjusted for {format_label(result.adjust, 70)}" if result.adjust else title


def _format_caption(curves: list[AdjustedCurve], conf_level: float, has_levels: bool) -> str:
    is_withheld = [np.isnan(curve.low).all() for curve in curves]
    if all(is_withheld):
        return "The intervals are withheld; see the notes."
    caption = f"{'Bars' if has_levels else 'Band'}: pointwise {100 * conf_level:g}% intervals"
    return f"{caption}, where not withheld." if any(is_withheld) else f"{caption}."

"""Draw the risk and coverage of an evaluation over its parameter grid."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from causaldir.core.arrays import Floats
from causaldir.core.errors import ArgumentError
from causaldir.plotting.style import Theme, format_label, get_theme, style_axes, style_legend
from causaldir.results.evaluation import METRIC_NAMES

_MAX_FACET_COLUMNS = 4
_MAX_FACETS = 32
_MAX_HORIZONTAL_TICK_LABELS = 5
# The cycles have different lengths, so that 22 methods have distinct styles.
_MARKERS = "osD^vPX*<>p"
_LINE_STYLES = ("-", "--", ":", "-.")
_GRAY_LEVELS = (0, 0.45, 0.2)


def draw_evaluation(figure: Figure, table: pd.DataFrame) -> None:
    """Draw `table` against its first varying numeric parameter, faceted by the other parameters."""
    parameters = [name for name in table.columns if name not in ("method", *METRIC_NAMES)]
    varying = [name for name in parameters if table[name].nunique(dropna=False) > 1]
    numeric = [
        name for name in varying if table[name].dtype.kind in "iuf" and table[name].notna().all()
    ]
    x_name = (numeric or varying or ["method"])[0]
    facet_names = [name for name in varying if name != x_name]
    facets = [((), table)]
    if facet_names:
        facets = list(table.groupby(facet_names, dropna=False, sort=False))
    if len(facets) > _MAX_FACETS:
        raise ArgumentError(
            f"This evaluation needs {len(facets)} panels, but the maximum is {_MAX_FACETS}. Plot a "
            "subset of its rows."
        )
    ticks = pd.Index(sorted(set(table[x_name])) if numeric else table[x_name].unique())
    tick_labels = [f"{tick:g}" if numeric else format_label(str(tick), 20) for tick in ticks]
    theme = get_theme(figure)
    tick_style = theme.get_text_style(8)
    if len(ticks) > _MAX_HORIZONTAL_TICK_LABELS:
        tick_style.update(rotation=45, ha="right")
    methods = list(table["method"].unique())
    styles = [_build_line_style(theme, i, is_connected=bool(numeric)) for i in range(len(methods))]
    offsets: Floats = np.zeros(len(methods))
    if varying:  # the methods share each tick, so their markers must be separated
        offsets = np.linspace(-0.5, 0.5, len(methods) + 2)[1:-1] * (0.2 if numeric else 0.8)
    y_limits = {"risk": max(table["risk"].max(), 0.1), "coverage": 1}

    axes_pairs = _create_axes_pairs(figure, len(facets))
    for i, ((key, facet), axes_pair) in enumerate(zip(facets, axes_pairs, strict=True)):
        for axes, (metric, y_limit) in zip(axes_pair, y_limits.items(), strict=True):
            for method, style, offset in zip(methods, styles, offsets, strict=True):
                rows = facet[facet["method"] == method].sort_values(x_name)
                axes.plot(ticks.get_indexer(rows[x_name]) + offset, rows[metric], **style)
            axes.set_xticks(range(len(ticks)), [])
            axes.set(xlim=(-0.5, len(ticks) - 0.5), ylim=(-0.05 * y_limit, 1.05 * y_limit))
            style_axes(axes, ylabel=metric if i % _MAX_FACET_COLUMNS == 0 else "")
            axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        risk_axes, coverage_axes = axes_pair
        risk_axes.set_title(_format_facet_title(facet_names, key), **theme.get_text_style())
        coverage_axes.set_xticks(range(len(ticks)), tick_labels, **tick_style)
        coverage_axes.set_xlabel(format_label(str(x_name)), **theme.get_text_style())
    if varying:
        handles = [Line2D([], [], **style) for style in styles]
        labels = [format_label(str(method), 20) for method in methods]
        style_legend(figure.legend(handles, labels, loc="outside right center"), theme)


def _create_axes_pairs(figure: Figure, facet_count: int) -> Any:
    """Create an upper and a lower axes for each facet, as an array of shape (facet_count, 2)."""
    column_count = min(facet_count, _MAX_FACET_COLUMNS)
    row_count = math.ceil(facet_count / _MAX_FACET_COLUMNS)
    figure.set_size_inches(max(2.6 * column_count, 5.5) + 1.6, 4.2 * row_count + 0.6)
    axes_grid = figure.subplots(2 * row_count, column_count, squeeze=False)
    axes_pairs = axes_grid.reshape(row_count, 2, column_count).transpose(0, 2, 1).reshape(-1, 2)
    for unused_axes in axes_pairs[facet_count:].ravel():
        unused_axes.remove()
    return axes_pairs[:facet_count]


def _format_facet_title(names: list[Any], values: tuple[Any, ...]) -> str:
    labels = [
        value if isinstance(value, str) else f"{name}={value:g}"
        for name, value in zip(names, values, strict=True)
        if pd.notna(value)
    ]
    return format_label(", ".join(labels), 34)


def _build_line_style(theme: Theme, method_index: int, is_connected: bool) -> dict[str, Any]:
    cycles: dict[str, Any] = {
        "marker": _MARKERS,
        "mfc": (None, theme.get_gray(1)),
        "ls": _LINE_STYLES if is_connected else ("",),
        "color": [theme.get_gray(level) for level in _GRAY_LEVELS],
    }
    style = {name: cycle[method_index % len(cycle)] for name, cycle in cycles.items()}
    return style | {"ms": 4.5, "lw": 1}

"""Draw TRA's copula clouds with their spanning trees, and the null distribution of its score."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from causaldir.core.arrays import Floats
from causaldir.core.verdicts import DIRECTIONS
from causaldir.methods.tra.spanning_tree import find_short_edges
from causaldir.plotting.style import (
    draw_points,
    format_arrow,
    format_label,
    format_title,
    get_theme,
    set_figure_texts,
    style_axes,
    style_legend,
)
from causaldir.results.descriptions import uses_method_evidence
from causaldir.results.formats.text import format_pvalue_clause
from causaldir.results.tra import TraResult

_MAX_TREE_POINTS = 3000  # a larger tree would fill the panel, so a magnified inset replaces it
_INSET_POINT_COUNT = 300
_INSET_CENTER = 0.25
_MAX_EDGE_LENGTH = 2  # longer than the diagonal of the unit square, so that no edge is omitted


def draw_clouds(figure: Figure, result: TraResult) -> None:
    """Draw the cloud of each direction, and the null distribution if the verdict rests on it."""
    scores = result.resampled_scores if uses_method_evidence(result) else None
    theme = get_theme(figure)
    panel_count = 2 if scores is None else 3
    figure.set_size_inches(3.1 * panel_count, 3.9)
    panels = figure.subplots(1, panel_count)
    for axes, direction, predictor in zip(panels, DIRECTIONS, (result.x, result.y), strict=False):
        cloud = result.clouds[direction]
        draw_points(axes, cloud[:, 0], cloud[:, 1], gray_level=0)
        if len(cloud) <= _MAX_TREE_POINTS:
            _draw_tree(axes, cloud, result.window[0])
        else:
            _draw_inset(axes, cloud, result.window[0])
        title = f"{format_arrow(result, direction)}\npersistence = {result[f'tp_{direction}']:.3f}"
        axes.set_title(title, **theme.get_title_style(result.verdict == direction))
        axes.set(xlim=(0, 1), ylim=(0, 1))
        style_axes(axes, format_label(f"rank of {predictor}"), "rank of residual")
    for axes in panels:
        axes.set_box_aspect(1)
    if scores is not None:
        _draw_null_distribution(panels[2], result, scores)
    caption = (
        "Grey edges of the spanning tree are too short; the others reach the window and count."
    )
    set_figure_texts(figure, format_title(result), caption)


def _draw_tree(axes: Axes, points: Floats, window_start: float) -> None:
    """Draw the minimum spanning tree of `points`, with edges up to `window_start` in grey."""
    endpoints, lengths = find_short_edges(points[:, 0], points[:, 1], max_length=_MAX_EDGE_LENGTH)
    for mask, gray_level in ((lengths <= window_start, 0.6), (lengths > window_start, 0)):
        color = get_theme(axes).get_gray(gray_level)
        segments = list(points[endpoints[mask]])
        axes.add_collection(LineCollection(segments, colors=color, linewidths=0.5))


def _draw_inset(axes: Axes, cloud: Floats, window_start: float) -> None:
    distances = np.abs(cloud - _INSET_CENTER).max(axis=1)
    # Include a margin of points outside the inset, so that the visible edges are the true ones.
    nearest = np.argsort(distances)[: 4 * _INSET_POINT_COUNT]
    radius = distances[nearest[_INSET_POINT_COUNT]]
    limits = _INSET_CENTER - radius, _INSET_CENTER + radius
    inset = axes.inset_axes(
        (0.52, 0.52, 0.46, 0.46), xlim=limits, ylim=limits, xticks=[], yticks=[]
    )
    inset.spines[:].set_visible(True)
    _draw_tree(inset, cloud[nearest], window_start)
    draw_points(inset, cloud[nearest, 0], cloud[nearest, 1], gray_level=0)
    axes.indicate_inset_zoom(inset, edgecolor=get_theme(axes).get_gray(), alpha=1)


def _draw_null_distribution(axes: Axes, result: TraResult, scores: Floats) -> None:
    """Draw a histogram of `scores`. Under the stability rule they are first centred on zero."""
    is_copula = result.abstain == "copula"
    theme = get_theme(axes)
    axes.hist(
        scores if is_copula else scores - scores.mean(),
        bins=int(np.clip(len(scores) ** 0.5, 8, 40)),
        color=theme.get_gray(0.75),
        ec=theme.get_gray(0.45),
        lw=0.6,
        histtype="stepfilled",
        label="copula null" if is_copula else "subsamples, centred",
    )
    line_style: dict[str, Any] = {"ymax": 0.7, "color": theme.get_gray()}
    if result.threshold is not None:
        axes.axvline(-result.threshold, **line_style, ls="--", lw=0.8, label="threshold")
        axes.axvline(result.threshold, **line_style, ls="--", lw=0.8)
    axes.axvline(result.score, **line_style, lw=2, label="observed")
    title = f"score = {result.score:.3g}\n{format_pvalue_clause(result.p_value)}"
    axes.set_title(title, **theme.get_text_style())
    style_axes(axes, "score", "draws")
    axes.set_ylim(top=1.45 * axes.get_ylim()[1])
    style_legend(axes.legend(loc="upper center", fontsize=8), theme)

"""Draw the arrows and the other related pairs of a screen as a graph."""

from collections import Counter

import numpy as np
from matplotlib.axes import Axes
from matplotlib.text import Text

from causaldir.core.arrays import Floats
from causaldir.core.errors import ArgumentError
from causaldir.core.messages import format_count
from causaldir.graph.edges import Edge, EdgeOrigin, find_cycle
from causaldir.plotting.style import (
    ARROW,
    format_label,
    format_screen_title,
    get_theme,
    wrap_lines,
)
from causaldir.results.associations import compute_spearman, select_related_rows
from causaldir.results.rows import MAX_LISTED_ROWS, AnalyzedRow
from causaldir.results.screening import Screening

_MAX_NODES = 40  # a larger graph is not legible
_MAX_NODES_AT_FULL_FONT_SIZE = 16
_CAPTION_FONT_SIZE = 8
_CORRELATION_POSITION = 0.38  # along its line; the midpoints of two diameters would coincide


def draw_arrows(axes: Axes, screening: Screening, columns: list[str]) -> None:
    """Draw the arrows between `columns`, with the causes at the top, and the other related pairs.

    The nodes lie on a circle, so that no edge passes through a label.
    """
    selected = set(columns)
    arrows = [edge for edge in screening.build_arrows() if {edge.source, edge.target} <= selected]
    names = {name for edge in arrows for name in (edge.source, edge.target)}
    if len(names) > _MAX_NODES:
        raise ArgumentError(
            f"The arrows connect {len(names):,} columns, but at most {_MAX_NODES} are legible. "
            "Select fewer with `columns`, or render to_dot() with Graphviz."
        )
    related_rows = select_related_rows(
        item for item in screening.get_analyzed_rows() if {item.row["x"], item.row["y"]} <= selected
    )
    drawn_rows = []
    for item in related_rows[:MAX_LISTED_ROWS]:
        if len(extended_names := names | {item.row["x"], item.row["y"]}) <= _MAX_NODES:
            names = extended_names
            drawn_rows.append(item)

    labels = _draw_nodes(axes, _sort_nodes(names, arrows, screening.tiers or [], columns))
    for item in drawn_rows:
        _draw_association(axes, item, labels)
    for edge in arrows:
        _draw_arrow(axes, edge, labels)
    theme = get_theme(axes)
    if not names:
        axes.text(0, 0, "No arrows, and no related pairs", **theme.get_text_style(ha="center"))
    caption = _format_caption(arrows, len(drawn_rows), len(related_rows), len(selected - names))
    inches = axes.bbox.width / axes.figure.dpi
    caption_style = theme.get_text_style(_CAPTION_FONT_SIZE, ha="center", va="top")
    caption = wrap_lines(caption, inches, _CAPTION_FONT_SIZE)
    axes.text(0.5, 0, caption, transform=axes.transAxes, **caption_style)
    axes.set(xlim=(-1.35, 1.35), ylim=(-1.2, 1.2))
    axes.set_title(format_screen_title(screening), **theme.get_text_style())
    axes.set_axis_off()


def _draw_nodes(axes: Axes, names: list[str]) -> dict[str, Text]:
    theme = get_theme(axes)
    font_size = 9 if len(names) <= _MAX_NODES_AT_FULL_FONT_SIZE else 6
    box = {"boxstyle": "round,pad=0.35", "fc": theme.get_gray(1), "ec": theme.get_gray(0.3)}
    style = theme.get_text_style(font_size, ha="center", va="center", bbox=box, zorder=3)
    return {
        name: axes.text(x, y, format_label(name, 16), **style)
        for name, (x, y) in zip(names, _compute_circular_layout(len(names)), strict=True)
    }


def _draw_arrow(axes: Axes, edge: Edge, labels: dict[str, Text]) -> None:
    theme = get_theme(axes)
    start, end = labels[edge.source], labels[edge.target]
    is_from_tiers = edge.origin == EdgeOrigin.ASSUMED
    style = {
        "arrowstyle": "-|>",
        "mutation_scale": 13,
        "color": theme.get_gray(0.55) if is_from_tiers else theme.direction_color,
        "lw": 0.9 if is_from_tiers else 1.4,
        "patchA": start.get_bbox_patch(),
        "patchB": end.get_bbox_patch(),
    }
    axes.annotate("", end.get_position(), start.get_position(), arrowprops=style, zorder=4)


def _draw_association(axes: Axes, item: AnalyzedRow, labels: dict[str, Text]) -> None:
    """Draw a plain line between the columns of `item`, whose width and label give the strength."""
    theme = get_theme(axes)
    spearman = compute_spearman(item.result)
    ends = np.array([labels[item.row[key]].get_position() for key in ("x", "y")])
    axes.plot(*ends.T, color=theme.get_gray(0.72), lw=0.8 + 3 * abs(np.nan_to_num(spearman)))
    if np.isnan(spearman):  # a nominal column has no correlation
        return
    x, y = ends[0] + _CORRELATION_POSITION * (ends[1] - ends[0])
    box = {"boxstyle": "round,pad=0.15", "fc": theme.get_gray(1), "ec": "none"}
    style = theme.get_text_style(7, ha="center", va="center", bbox=box, zorder=5)
    axes.text(x, y, f"{spearman:z.2f}", **style)


def _sort_nodes(
    names: set[str], edges: list[Edge], tiers: list[list[str]], columns: list[str]
) -> list[str]:
    """Sort `names` by tier, by in-degree minus out-degree in `edges`, and by column."""
    net_in_degree = Counter(edge.target for edge in edges)
    net_in_degree.subtract(edge.source for edge in edges)
    tier_by_name = {name: tier for tier, names in enumerate(tiers) for name in names}
    return sorted(
        names,
        key=lambda name: (tier_by_name.get(name, 0), net_in_degree[name], columns.index(name)),
    )


def _compute_circular_layout(node_count: int) -> Floats:
    """Compute positions on the unit circle, from the top down and on alternating sides."""
    indices = np.arange(node_count)
    signed_steps = (indices + 1) // 2 * (-1) ** indices
    angles = 2 * np.pi * (signed_steps / max(node_count, 1))
    return np.column_stack([np.sin(angles), np.cos(angles)])


def _format_caption(
    arrows: list[Edge], line_count: int, related_count: int, isolated_count: int
) -> str:
    notes = []
    if any(edge.origin == EdgeOrigin.ASSUMED for edge in arrows):
        notes.append("Thin grey arrows rest on the tiers.")
    if line_count:
        notes.append(
            "Plain lines are related pairs with no direction, with Spearman's correlation."
        )
    if cycle := find_cycle(arrows):
        notes.append(f"Cycle: {f' {ARROW} '.join(map(format_label, cycle))}.")
    omitted_counts = {"related pair": related_count - line_count, "other column": isolated_count}
    if omitted := [format_count(count, noun) for noun, count in omitted_counts.items() if count]:
        notes.append(f"Not shown: {' and '.join(omitted)}.")
    return f"{' '.join(notes)}\nPairwise arrows are not a causal graph.".strip()

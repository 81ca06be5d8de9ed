"""Draw a graph in layers from cause to effect, with any violations of its independences."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch
from matplotlib.path import Path
from matplotlib.textpath import text_to_path

from causaldir.core.arrays import Floats
from causaldir.core.errors import ArgumentError
from causaldir.core.messages import format_count, format_display_text
from causaldir.graph.graph import Edge, EdgeKind, EdgeOrigin, Graph
from causaldir.plotting.layered_layout import compute_layout
from causaldir.plotting.style import ARROW, Theme, format_label, get_theme, wrap_lines
from causaldir.results.graph_validation import MAX_LISTED_VIOLATIONS, GraphValidation

MAX_DRAWN_NODES = 200
MAX_DRAWN_EDGES = 1000

# Lengths are in points, which are the data units.
_POINTS_PER_INCH = 72
_FONT_SIZE, _CAPTION_FONT_SIZE = 9, 8
_LINE_HEIGHT = 1.3  # in font sizes
_PADDING = 6.0
_MIN_NODE_WIDTH = 26.0
_LAYER_GAP_RANGE = (34.0, 90.0)
_LAYER_GAP_FRACTION = 0.11  # of the width, since nearly horizontal edges are hard to follow
_PORT_GAP = 9.0  # between the ends of the edges on one side of a node
_STUB_LENGTH = 7.0  # of the straight end of an edge, which holds the arrowhead
_ARC_HEIGHT = 17.0  # of the control points of an edge within a layer
_MARGIN = 22.0
_LABEL_WIDTH, _MAX_LABEL_LENGTH = 20, 64  # in characters
_FIGURE_WIDTH_RANGE = (4.8, 16.0)  # in inches; a larger drawing is scaled down
_MAX_FIGURE_HEIGHT = 16.0
_TEXT_HEIGHT = 0.9  # in inches, for the title and the caption
_VIOLATION_COLORS = {False: "#c2410c", True: "#fdae6b"}  # by whether the theme is dark
_ARROW_STYLES = {EdgeKind.DIRECTED: "-|>", EdgeKind.UNDIRECTED: "-", EdgeKind.BIDIRECTED: "<|-|>"}


class Violation(NamedTuple):
    """Two nodes that the graph separates and the data do not."""

    x: str
    y: str
    size: float


class GraphDrawing:
    """The geometry of a graph's figure, which determines the size of the figure."""

    def __init__(
        self, graph: Graph, title: str = "", violations: Sequence[Violation] = (), note: str = ""
    ) -> None:
        """`note` ends the caption."""
        _check_size(graph)
        self._graph, self._title, self._violations, self._note = graph, title, violations, note
        self._labels = [_wrap_name(name) for name in graph.nodes]
        self._sizes = np.array([_measure_label(label) for label in self._labels])
        indices = {name: index for index, name in enumerate(graph.nodes)}
        arcs, undirected, links = (
            [(indices[edge.source], indices[edge.target]) for edge in edges]
            for edges in (
                graph.get_edges(EdgeKind.DIRECTED),
                graph.get_edges(EdgeKind.UNDIRECTED),
                graph.edges,
            )
        )
        links += [(indices[violation.x], indices[violation.y]) for violation in violations]
        self._layout = compute_layout(self._sizes[:, 0].tolist(), arcs, undirected, links)
        x = self._layout.x
        self._layer_height = float(self._sizes[:, 1].max())
        gap = np.clip(_LAYER_GAP_FRACTION * np.ptp(x), *_LAYER_GAP_RANGE)
        y = -(self._layer_height + gap) * np.array(self._layout.layers)
        self._centers = np.column_stack([x, y])
        half_sizes = np.zeros_like(self._centers)
        half_sizes[: len(self._sizes)] = self._sizes / 2
        self._low = (self._centers - half_sizes).min(axis=0) - _MARGIN
        self._high = (self._centers + half_sizes).max(axis=0) + _MARGIN

    @property
    def figure_size(self) -> tuple[float, float]:
        """The width and the height, in inches, at which the labels have their full size."""
        width, height = (self._high - self._low) / _POINTS_PER_INCH
        scale = min(1, _FIGURE_WIDTH_RANGE[1] / width, _MAX_FIGURE_HEIGHT / height)
        return max(scale * width, _FIGURE_WIDTH_RANGE[0]), scale * height + _TEXT_HEIGHT

    def draw_graph(self, axes: Axes) -> None:
        """Draw the graph in `axes`, scaled down if it does not fit."""
        theme = get_theme(axes)
        axes.set_axis_off()
        self._draw_texts(axes, theme)
        figure: Any = axes.figure.figure
        if engine := figure.get_layout_engine():  # it sets the size of `axes`
            engine.execute(figure)
        available = np.array(axes.bbox.size) / figure.dpi * _POINTS_PER_INCH
        scale = min(1.0, *(available / (self._high - self._low)))
        self._draw_nodes(axes, theme, scale)
        styles = [_get_edge_style(edge, theme) for edge in self._graph.edges]
        styles += [_get_violation_style(violation, theme) for violation in self._violations]
        for path, style in zip(self._build_paths(), styles, strict=True):
            style["lw"] *= scale**0.5
            axes.add_artist(FancyArrowPatch(path=path, mutation_scale=11 * scale**0.5, **style))
        center, half_size = (self._low + self._high) / 2, available / scale / 2
        xlim, ylim = np.column_stack([center - half_size, center + half_size])
        axes.set(xlim=xlim, ylim=ylim)

    def _draw_texts(self, axes: Axes, theme: Theme) -> None:
        inches = axes.bbox.width / axes.figure.dpi
        axes.set_title(wrap_lines(self._title, inches, _FONT_SIZE), **theme.get_text_style())
        caption = wrap_lines(self._format_caption(), inches, _CAPTION_FONT_SIZE)
        caption_style = theme.get_text_style(_CAPTION_FONT_SIZE, ha="center", va="top")
        axes.text(0.5, 0, caption, transform=axes.transAxes, **caption_style)

    def _draw_nodes(self, axes: Axes, theme: Theme, scale: float) -> None:
        graph = self._graph
        for index, name in enumerate(graph.nodes):
            center, size = self._centers[index], self._sizes[index]
            is_highlighted = name in graph.exposure or name in graph.outcome
            box = FancyBboxPatch(
                center - size / 2,
                width=size[0],
                height=size[1],
                boxstyle=f"round,pad=0,rounding_size={_PADDING}",
                fc=theme.direction_fill_color if is_highlighted else theme.get_gray(1),
                ec=theme.get_gray(0.3),
                ls="--" if name in graph.latent else "-",
                lw=scale**0.5,
                zorder=3,
            )
            axes.add_artist(box)
            style = theme.get_text_style(_FONT_SIZE * scale, ha="center", va="center", zorder=4)
            axes.text(center[0], center[1], self._labels[index], **style)

    def _build_paths(self) -> list[Path]:
        """Build each edge from cubic curves between the layers and vertical lines through them."""
        ports = self._assign_ports()
        paths = []
        for index, route in enumerate(self._layout.routes):
            start, end = ports[index, 0], ports[index, -1]
            direction = self._get_side(route[0], route[1])
            stub = np.array([0, _STUB_LENGTH])
            if self._layout.layers[route[0]] == self._layout.layers[route[-1]]:
                layer_top = self._centers[route[0], 1] + self._layer_height / 2
                paths.append(_build_arc(start, end, layer_top + _STUB_LENGTH))
                continue
            half_layer = np.array([0, direction * self._layer_height / 2])
            points = [start, (start[0], (self._centers[route[0]] + half_layer)[1])]
            for dummy in route[1:-1]:
                points += [self._centers[dummy] - half_layer, self._centers[dummy] + half_layer]
            points += [(end[0], (self._centers[route[-1]] - half_layer - direction * stub)[1]), end]
            paths.append(_connect_segments(np.array(points).reshape(-1, 2, 2)))
        return paths

    def _assign_ports(self) -> dict[tuple[int, int], Floats]:
        """Distribute the ends of the edges along each node. The key is the route and its end."""
        ends = defaultdict(list)
        for index, route in enumerate(self._layout.routes):
            for end, neighbor in ((0, route[1]), (-1, route[-2])):
                side = self._get_side(route[end], neighbor)
                ends[route[end], side].append((self._centers[neighbor, 0], index, end))
        ports = {}
        for (node, side), entries in ends.items():
            width, height = self._sizes[node]
            gap = min(_PORT_GAP, (width - _PADDING) / len(entries))
            for rank, (_, index, end) in enumerate(sorted(entries)):
                offset = gap * (rank - (len(entries) - 1) / 2), side * height / 2
                ports[index, end] = self._centers[node] + offset
        return ports

    def _get_side(self, vertex: int, neighbor: int) -> int:
        """Return -1 if the edge to `neighbor` leaves from the bottom of `vertex`, and else 1."""
        return -1 if self._layout.layers[neighbor] > self._layout.layers[vertex] else 1

    def _format_caption(self) -> str:
        graph = self._graph
        features = {value for edge in graph.edges for value in (edge.kind, edge.origin)}
        cycle = f" {ARROW} ".join(map(format_label, graph.find_cycle()))
        sentences = {
            "Blue arrows are learnt from the data.": EdgeOrigin.LEARNT in features,
            "Dashed grey arrows are assumed.": EdgeOrigin.ASSUMED in features,
            "Plain lines have no direction, whichever end is higher.": EdgeKind.UNDIRECTED
            in features,
            "Two heads mark a latent common cause.": EdgeKind.BIDIRECTED in features,
            "Dashed nodes are latent.": graph.latent,
            "Exposures and outcomes are shaded.": graph.exposure or graph.outcome,
            "Dotted orange lines are violations, wider if larger.": self._violations,
            f"Cycle: {cycle}.": cycle,
            self._note: self._note,
        }
        return " ".join(sentence for sentence, applies in sentences.items() if applies)


def build_validation_drawing(result: GraphValidation) -> GraphDrawing:
    """Build the drawing of the graph of `result`, with its verdict and its largest violations."""
    rows = result.violations[:MAX_LISTED_VIOLATIONS]
    omitted_count = len(result.violations) - len(rows)
    note = (
        f"Not shown: {format_count(omitted_count, 'smaller violation')}." if omitted_count else ""
    )
    if result.p_value is None:
        title = f"Not tested ({result.reason_code})"
    else:
        title = (
            f"{result.verdict.replace('_', ' ').capitalize()}: {len(result.violations):,} of "
            f"{format_count(result.n_tests, 'independence')} violated"
        )
    violations = [Violation(row["x"], row["y"], row["size"]) for row in rows]
    return GraphDrawing(result.graph, title, violations, note)


def _check_size(graph: Graph) -> None:
    if not graph.nodes:
        raise ArgumentError("The graph has no nodes, so there is nothing to draw.")
    if len(graph.nodes) > MAX_DRAWN_NODES or len(graph.edges) > MAX_DRAWN_EDGES:
        raise ArgumentError(
            f"The graph has {len(graph.nodes):,} nodes and {len(graph.edges):,} edges, but a plot "
            f"is limited to {MAX_DRAWN_NODES} and {MAX_DRAWN_EDGES:,}. Render to_dot() with "
            "Graphviz."
        )


def _wrap_name(name: str) -> str:
    """Wrap `name` at spaces and after underscores, and abbreviate its middle if it is very long."""
    text = format_display_text(name)
    if len(text) > _MAX_LABEL_LENGTH:
        text = f"{text[: _MAX_LABEL_LENGTH // 2]}...{text[-_MAX_LABEL_LENGTH // 2 :]}"
    # `textwrap` breaks only at whitespace, and `text` has no tab of its own.
    lines = textwrap.wrap(
        text.replace("_", "_\t"), _LABEL_WIDTH, expand_tabs=False, replace_whitespace=False
    )
    return "\n".join(lines).replace("\t", "")


def _measure_label(label: str) -> tuple[float, float]:
    """Measure the width and the height of the box around `label`."""
    font, lines = FontProperties(size=_FONT_SIZE), label.split("\n")
    width = max(text_to_path.get_text_width_height_descent(line, font, False)[0] for line in lines)
    height = len(lines) * _LINE_HEIGHT * _FONT_SIZE
    return max(1.05 * width + 2 * _PADDING, _MIN_NODE_WIDTH), height + _PADDING


def _build_arc(start: Floats, end: Floats, base: float) -> Path:
    """Join two points of one layer by an arc that rises from the height `base`."""
    left, right = ([(x, base), (x, base + _ARC_HEIGHT)] for x in (start[0], end[0]))
    codes = [Path.MOVETO, Path.LINETO, *[Path.CURVE4] * 3, Path.LINETO]
    return Path(np.array([start, *left, *right[::-1], end]), codes)


def _connect_segments(segments: Floats) -> Path:
    """Join vertical `segments`, each a start and an end, by curves that are tangent to them."""
    vertices, codes = [*segments[0]], [Path.MOVETO, Path.LINETO]
    for (_, start), (end, next_start) in pairwise(segments):
        tangent = np.array([0, (end[1] - start[1]) / 3])
        vertices += [start + tangent, end - tangent, end, next_start]
        codes += [*[Path.CURVE4] * 3, Path.LINETO]
    # Matplotlib fits an arrowhead to the first and last segments, which must not be empty.
    first = int(np.allclose(vertices[0], vertices[1]))
    return Path(np.array(vertices[first:]), [Path.MOVETO, *codes[first + 1 :]])


def _get_edge_style(edge: Edge, theme: Theme) -> dict[str, Any]:
    style = {"arrowstyle": _ARROW_STYLES[edge.kind], "color": theme.get_gray(0.2), "lw": 1.0}
    if edge.kind != EdgeKind.DIRECTED:
        return style | {"color": theme.get_gray(0.55), "lw": 1.2}
    if edge.origin == EdgeOrigin.LEARNT:
        return style | {"color": theme.direction_color, "lw": 1.5}
    if edge.origin == EdgeOrigin.ASSUMED:
        return style | {"color": theme.get_gray(0.35), "ls": (0, (5, 2))}
    return style


def _get_violation_style(violation: Violation, theme: Theme) -> dict[str, Any]:
    color, width = _VIOLATION_COLORS[theme.is_dark], 1.2 + 3 * violation.size
    return {"arrowstyle": "-", "color": color, "lw": width, "ls": (0, (0.5, 1.8)), "zorder": 2}

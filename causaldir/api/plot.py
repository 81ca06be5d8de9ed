"""The public function `plot`, which selects the figure for a result."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, cast

import networkx as nx
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from causaldir.api.arguments import check_arguments
from causaldir.core.errors import ArgumentError
from causaldir.core.validation import check_bool, check_list, check_option
from causaldir.graph.graph import Graph, GraphExports
from causaldir.graph.reading import read_graph
from causaldir.plotting.arrows import draw_arrows
from causaldir.plotting.clouds import draw_clouds
from causaldir.plotting.comparison import draw_comparison
from causaldir.plotting.effect import draw_effect
from causaldir.plotting.evaluation import draw_evaluation
from causaldir.plotting.graph import GraphDrawing, build_validation_drawing
from causaldir.plotting.groups import draw_groups
from causaldir.plotting.matrix import draw_matrix
from causaldir.plotting.pair import draw_fits
from causaldir.plotting.style import create_figure
from causaldir.results.comparison import Comparison
from causaldir.results.effect import EffectResult, GroupedEffects
from causaldir.results.graph_validation import GraphValidation
from causaldir.results.grouped import Grouped
from causaldir.results.pair import PairResult
from causaldir.results.screening import Screening
from causaldir.results.tra import TraResult

# Sizes in inches. The height of a comparison is its margin plus one row for each method.
_PANEL_WIDTH = 6.4
_GRAPH_HEIGHT = 5.6
_EFFECT_HEIGHT = 4.2
_COMPARISON_MARGIN = 1.2
_COMPARISON_ROW_HEIGHT = 0.28


@check_arguments("plot(result)")
def plot(
    result: object,
    *,
    fits: bool = False,
    columns: Sequence[Hashable] | None = None,
    arrows: bool = False,
    ax: Axes | None = None,
) -> Figure:
    """What does this result look like?

    Parameters
    ----------
    result : result, graph or pandas.DataFrame
        The result to draw. For `orient` and `direction_test`, the figure shows both fits with
        their bands, and the residuals against the predictor. For `tra`, it shows both copula
        clouds with their spanning trees, and the score against its null distribution. For
        `compare`, it shows the direction that each method favours. For `orient_pairs`, it is a
        matrix whose row r and column c show the method's fit of r on c, with the curve's edf,
        the asymmetry index and the verdict. With `by`, it has a panel for each subgroup. For
        `evaluate`, it shows risk and coverage over the grid. For `estimate_effect`, it shows the
        adjusted mean of y against x with pointwise intervals, and all the groups in one panel.
        A graph, in any form that `read_graph` takes, is drawn in layers from cause to effect, up
        to 200 nodes. For `validate_graph`, its ten largest violations are dotted lines.
    fits : bool, default False
        If True, the figure for `tra` shows the fits and residuals instead of the clouds.
    columns : list, optional
        The columns to show for `orient_pairs`, at most 20 in a matrix. A cell shows at most 3,000
        rows, although its smooth is fitted to all of them.
    arrows : bool, default False
        If True, the figure for `orient_pairs` is a graph instead of the matrix. A related pair
        without a direction is a plain line, labelled with Spearman's correlation.
    ax : matplotlib.axes.Axes, optional
        The axes for a plot that has one panel: a comparison, an effect, or a graph.

    Returns
    -------
    matplotlib.figure.Figure
        Arrows are in a blue that also shows in grey, and where rows coincide a dot's area gives
        their number. A notebook shows it; in a script, call ``savefig`` or ``pyplot.show``.

    Examples
    --------
    >>> from causaldir import orient, plot, simulate
    >>> figure = plot(orient(simulate("cubic", 300, seed=1), "y ~ x"))
    >>> figure.get_suptitle()
    'combined: x \N{RIGHTWARDS ARROW} y, n = 300'
    """
    fits, arrows = check_bool("fits", fits), check_bool("arrows", arrows)
    if (columns is not None or arrows) and not isinstance(result, Screening):
        raise ArgumentError(
            "`columns` and `arrows` apply only to the result of orient_pairs(), not to "
            f"{type(result).__name__}. Omit them."
        )
    if isinstance(result, Comparison):
        height = _COMPARISON_MARGIN + _COMPARISON_ROW_HEIGHT * len(result.rows)
        return _draw_single_panel(lambda axes: draw_comparison(axes, result), ax, height)
    if isinstance(result, EffectResult | GroupedEffects):
        return _draw_single_panel(lambda axes: draw_effect(axes, result), ax, _EFFECT_HEIGHT)
    if isinstance(result, Screening):
        names = _select_columns(result, columns)
        if arrows:
            return _draw_single_panel(
                lambda axes: draw_arrows(axes, result, names), ax, _GRAPH_HEIGHT
            )
    elif _is_graph(result):
        if isinstance(result, GraphValidation):
            drawing = build_validation_drawing(result)
        else:
            drawing = GraphDrawing(read_graph(result, "result"))
        width, height = drawing.figure_size
        return _draw_single_panel(drawing.draw_graph, ax, height, width)
    if ax is not None:
        raise ArgumentError(
            "This plot has several panels, so it cannot be drawn in `ax`. Omit `ax`, which applies "
            "only to compare(), to estimate_effect(), to a graph, and to orient_pairs() with "
            "arrows=True."
        )
    with create_figure() as figure:
        if isinstance(result, TraResult) and not fits:
            draw_clouds(figure, result)
        elif isinstance(result, PairResult):
            draw_fits(figure, result)
        elif isinstance(result, Screening):
            draw_matrix(figure, result, names)
        elif isinstance(result, Grouped):
            draw_groups(figure, result)
        elif _is_evaluation(result):
            draw_evaluation(figure, result)
        else:
            raise ArgumentError(
                "`result` must be a graph, or the result of orient(), direction_test(), tra(), "
                "compare(), orient_pairs(), estimate_effect() or evaluate(), not "
                f"{type(result).__name__}."
            )
    return figure


def _select_columns(screen: Screening, columns: Sequence[Hashable] | None) -> list[str]:
    """Validate `columns` against `screen`, and return the distinct names in order."""
    requested = screen.columns if columns is None else check_list("columns", columns)
    names = [check_option("columns", str(name), screen.columns) for name in requested]
    return list(dict.fromkeys(names))


def _draw_single_panel(
    draw: Callable[[Axes], None], ax: object, height: float, width: float = _PANEL_WIDTH
) -> Figure:
    """Call `draw` on `ax` or, if that is None, on a new figure of that size in inches."""
    if ax is None:
        with create_figure() as figure:
            figure.set_size_inches(width, height)
            draw(figure.subplots())
        return figure
    if not isinstance(ax, Axes):
        raise ArgumentError(f"`ax` must be one matplotlib Axes, not {type(ax).__name__}.")
    draw(ax)
    return cast(Figure, ax.figure.figure)


def _is_evaluation(result: object) -> bool:
    """Return whether `result` is a non-empty table from `evaluate`."""
    required_columns = {"method", "risk", "coverage"}
    return isinstance(result, pd.DataFrame) and len(result) > 0 and required_columns <= set(result)


def _is_graph(result: Any) -> bool:
    """Return whether `result` has one of the forms of a graph."""
    if isinstance(result, str):
        return "{" in result
    if isinstance(result, list | tuple):
        return bool(result) and isinstance(result[0], list | tuple)
    is_edge_frame = {"from", "to"} <= set(map(str, getattr(result, "columns", ())))
    return is_edge_frame or isinstance(result, Graph | GraphExports | nx.Graph)

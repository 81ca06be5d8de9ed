"""Draw one pair in each subgroup, as small multiples on shared axes."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from causaldir.core.errors import ArgumentError
from causaldir.plotting.style import (
    draw_points,
    format_arrow,
    format_label,
    format_reason_code,
    get_theme,
    set_figure_texts,
    style_axes,
)
from causaldir.results.grouped import Grouped, format_group
from causaldir.results.pair import PairResult

_MAX_PANELS = 36  # more panels are not legible
_MAX_SINGLE_ROW_PANELS = 3
_GRID_SIZE = 150


def draw_groups(figure: Figure, grouped: Grouped) -> None:
    """Draw the fit of y on x in every group, whatever its verdict, so that the panels compare."""
    results = list(grouped.results.values())
    if not results or not all(isinstance(result, PairResult) for result in results):
        raise ArgumentError(
            "A plot of a result with `by` needs one method on one pair, and at least one analysed "
            "group. For compare() and orient_pairs(), plot one item of `results`."
        )
    if grouped.n_groups > _MAX_PANELS:
        raise ArgumentError(
            f"`by` gives {grouped.n_groups:,} groups, but at most {_MAX_PANELS} are legible. "
            "Analyse fewer groups, or plot one item of `results`."
        )
    theme = get_theme(figure)
    max_count = 1
    remaining_results = iter(results)
    for axes, row in zip(_create_panels(figure, grouped.n_groups), grouped.rows, strict=True):
        is_directed = row["verdict"] != "undecided"
        verdict = format_arrow(row, row["verdict"]) if is_directed else format_reason_code(row)
        size_text = f", n = {row['n']:,}" if row["n"] else ""
        title = f"{format_label(format_group(row), 26)}{size_text}\n{verdict}"
        title_style = theme.get_title_style(is_directed)
        axes.set_title(title, **title_style)
        style_axes(axes)
        if row["n"]:
            # Fit a copy, so that `grouped` does not retain the fit of every group.
            result = next(remaining_results).copy()
            x = result.prepared_sample.predictor.values
            fit = result.regression_fits[0]
            grid = np.linspace(x.min(), x.max(), _GRID_SIZE)
            max_count = max(max_count, draw_points(axes, x, fit.partial_residuals, max_diameter=9))
            axes.plot(grid, fit.compute_curve(grid)[0], color=title_style["color"], lw=1.3)
    title = f"{grouped.rows[0]['method']}, by {format_label(', '.join(grouped.by))}"
    xlabel = format_label(grouped["x"])
    if max_count > 1:
        xlabel += "\nWithin a panel, a dot's area shows its number of rows."
    set_figure_texts(figure, title, xlabel)
    is_adjusted = any(result.adjust or result.level in ("within", "period") for result in results)
    ylabel = f"{grouped['y']}, adjusted" if is_adjusted else grouped["y"]
    figure.supylabel(format_label(ylabel), **theme.get_text_style(8))


def _create_panels(figure: Figure, panel_count: int) -> Any:
    """Create `panel_count` axes in a nearly square grid, and return them as a flat array."""
    is_single_row = panel_count <= _MAX_SINGLE_ROW_PANELS
    column_count = panel_count if is_single_row else math.ceil(math.sqrt(panel_count))
    row_count = math.ceil(panel_count / column_count)
    figure.set_size_inches(max(2.3 * column_count + 0.6, 4.5), 2.1 * row_count + 1)
    axes_grid = figure.subplots(row_count, column_count, sharex=True, sharey=True, squeeze=False)
    panels = axes_grid.ravel()
    for i in range(panel_count, len(panels)):
        panels[i].remove()
        panels[i - column_count].tick_params(labelbottom=True)
    return panels[:panel_count]

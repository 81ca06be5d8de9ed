"""Draw both fits of one pair, with their bands and residuals."""

import numpy as np
from matplotlib.figure import Figure

from causaldir.core.verdicts import DIRECTIONS
from causaldir.plotting.style import (
    compute_curve_edf,
    draw_points,
    format_arrow,
    format_fit_caption,
    format_label,
    format_title,
    get_theme,
    set_figure_texts,
    style_axes,
)
from causaldir.results.descriptions import uses_method_evidence
from causaldir.results.formats.text import format_pvalue_clause
from causaldir.results.pair import PairResult

_GRID_SIZE = 300


def draw_fits(figure: Figure, result: PairResult) -> None:
    """Draw the forward fit on the left and the reverse on the right, highlighting the verdict."""
    figure.set_size_inches(7.2, 5.4)
    axes_grid = figure.subplots(2, 2, sharex="col", height_ratios=(3, 2))
    samples = result.prepared_sample.orientations
    columns = zip(DIRECTIONS, samples, result.regression_fits, axes_grid.T, strict=True)
    theme = get_theme(figure)
    max_count = 1
    for direction, sample, fit, (fit_axes, residual_axes) in columns:
        x = sample.predictor.values
        # The quantiles refine the uniform grid where the data are dense.
        quantiles = np.quantile(x, np.linspace(0, 1, _GRID_SIZE))
        grid = np.union1d(np.linspace(x.min(), x.max(), _GRID_SIZE), quantiles)
        curve, lower, upper = fit.compute_curve(grid)
        fit_axes.fill_between(grid, lower, upper, color=theme.get_gray(0.85), lw=0)
        max_count = max(max_count, draw_points(fit_axes, x, fit.partial_residuals))
        title_style = theme.get_title_style(result.verdict == direction)
        fit_axes.plot(grid, curve, color=title_style["color"], lw=1.5)
        title = _format_panel_title(result, direction, compute_curve_edf(sample, fit))
        fit_axes.set_title(title, **title_style)
        suffix = ", adjusted" if sample.covariates else ""
        style_axes(fit_axes, ylabel=format_label(sample.response.name + suffix))
        draw_points(residual_axes, x, fit.residuals)
        residual_axes.axhline(0, color=theme.get_gray(), lw=0.8)
        style_axes(residual_axes, format_label(sample.predictor.name), "residual")
    caption = format_fit_caption(result)
    if max_count > 1:
        caption += f"\nA dot's area shows its number of rows; the largest has {max_count:,}."
    set_figure_texts(figure, format_title(result), caption)


def _format_panel_title(result: PairResult, direction: str, edf: float | None) -> str:
    statistics = [] if edf is None else [f"edf = {edf:.1f}"]
    if uses_method_evidence(result):
        if (probability := result.get(f"probability_{direction}")) is not None:
            statistics.append(f"probability {probability:.2f}")
        if (p_value := result.get(f"p_{direction}")) is not None:
            statistics.append(format_pvalue_clause(p_value, "independence p"))
    return f"{format_arrow(result, direction)}\n{', '.join(statistics)}".strip()

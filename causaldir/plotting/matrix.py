"""Draw a screen as janusplot's matrix, where row r and column c show the smooth r ~ s(c)."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from causaldir.core.arrays import Floats
from causaldir.core.errors import ArgumentError
from causaldir.core.regressor import Fit
from causaldir.core.sample import Sample
from causaldir.core.variable import Variable
from causaldir.core.verdicts import DIRECTIONS
from causaldir.methods.anm import compute_asymmetry_index
from causaldir.plotting.style import (
    ARROW,
    compute_curve_edf,
    draw_points,
    format_fit_caption,
    format_label,
    format_reason_code,
    format_screen_title,
    get_theme,
    set_figure_texts,
)
from causaldir.results.pair import PairResult
from causaldir.results.rows import Row
from causaldir.results.screening import Screening
from causaldir.results.structure import get_cause_and_effect

_MAX_COLUMNS = 20  # a larger matrix is not legible
_MAX_POINTS_PER_CELL = 3000
_MAX_CACHED_VALUES = 1_000_000  # in total, over the variables whose caches the pairs share
_CELL_INCHES = 1.35
_GRID_SIZE = 80


class _Cell(NamedTuple):
    """A unit square of the matrix, whose top left corner is at x = `column` and y = -`row`."""

    row: int
    column: int


def draw_matrix(figure: Figure, screening: Screening, columns: list[str]) -> None:
    """Draw the matrix of `columns`. A cell spans its predictor's range, shown on the diagonal."""
    size = len(columns)
    if not 2 <= size <= _MAX_COLUMNS:
        raise ArgumentError(
            f"A matrix needs from 2 to {_MAX_COLUMNS} columns to be legible, not {size}. "
            "Select them with plot(result, columns=[...]), or pass arrows=True."
        )
    inches = max(_CELL_INCHES * size, 6)
    figure.set_size_inches(inches, inches + 0.8)
    axes = figure.subplots()
    axes.set(xlim=(0, size), ylim=(-size, 0), aspect="equal")
    axes.set_axis_off()
    index_by_name = {name: index for index, name in enumerate(columns)}
    range_labels = {}
    captions = set()
    variables: dict[str, Variable] = {}
    for row in screening.pairs:
        x, y = row["x"], row["y"]
        if x not in index_by_name or y not in index_by_name:
            continue
        i, j = index_by_name[x], index_by_name[y]
        cells = [_Cell(row=j, column=i), _Cell(row=i, column=j)]
        for direction, cell in zip(DIRECTIONS, cells, strict=True):
            _draw_frame(axes, cell, row, direction)
        if sum(len(variable.values) for variable in variables.values()) > _MAX_CACHED_VALUES:
            variables.clear()
        if (result := screening.results.get((x, y))) is None:
            continue
        # Fit a copy, so that `screening` does not retain the fit of every pair.
        result = result.copy_with_shared_variables(variables)
        _draw_pair(axes, cells, result)
        if result.has_regression_fits:
            captions.add(format_fit_caption(result))
        for sample in result.prepared_sample.orientations:
            values = sample.predictor.values
            range_labels[sample.predictor.name] = f"{values.min():.4g} to {values.max():.4g}"
    theme = get_theme(figure)
    name_style = theme.get_text_style(ha="center", va="bottom", weight="bold")
    range_style = theme.get_text_style(7, ha="center", va="top")
    for name, i in index_by_name.items():
        axes.text(i + 0.5, -i - 0.5, format_label(name, 14), **name_style)
        axes.text(i + 0.5, -i - 0.56, range_labels.get(name, ""), **range_style)
    covariates = f", adjusted for {format_label(screening.adjust, 50)}" if screening.adjust else ""
    caption = captions.pop() if len(captions) == 1 else "Line: the fit of that pair's own method."
    set_figure_texts(
        figure,
        format_screen_title(screening) + covariates,
        f"Each cell fits row on column. {caption} A straight line has edf 1, and A is the "
        "asymmetry of the edf. Larger dots hold more rows. A shaded cell is an arrow. Pairwise "
        "arrows are not a causal graph.",
    )


def _draw_frame(axes: Axes, cell: _Cell, row: Row, direction: str) -> None:
    """Draw the border of `cell`, with the arrow if `direction` is the verdict of `row`.

    Both cells of an undecided pair show its reason code.
    """
    theme = get_theme(axes)
    corner = cell.column + 0.025, -cell.row - 0.975
    frame = Rectangle(corner, 0.95, 0.95, lw=0.5, ec=theme.get_gray(0.6), fill=False, zorder=0)
    text = format_reason_code(row) if row["verdict"] == "undecided" else ""
    text_style = theme.get_text_style(7, ha="center", va="center", color=theme.get_gray(0.35))
    label = axes.text(cell.column + 0.5, -cell.row - 0.885, text, **text_style)
    if row["verdict"] == direction:
        frame.set(lw=2, ec=theme.direction_color, fc=theme.direction_fill_color, fill=True)
        names = get_cause_and_effect(row, direction)
        cause, effect = (name if len(name) <= 18 else f"{name[:16]}..." for name in names)
        separator = " " if len(cause + effect) <= 16 else "\n"
        arrow = f"{format_label(cause)}{separator}{ARROW} {format_label(effect)}"
        label.set(text=arrow, color=theme.direction_color, weight="bold", linespacing=0.9)
    axes.add_patch(frame)


def _draw_pair(axes: Axes, cells: list[_Cell], result: PairResult) -> None:
    """Draw the forward and reverse directions of `result` in `cells`, with their fits if any."""
    samples = result.prepared_sample.orientations
    if not result.has_regression_fits:
        for cell, sample in zip(cells, samples, strict=True):
            _draw_fit(axes, cell, sample, None)
        return
    fits = result.regression_fits
    edfs = list(map(compute_curve_edf, samples, fits))
    asymmetry = compute_asymmetry_index(*edfs)
    text_style = get_theme(axes).get_text_style(7, ha="center")
    for cell, sample, fit, edf in zip(cells, samples, fits, edfs, strict=True):
        _draw_fit(axes, cell, sample, fit)
        if asymmetry is not None:
            heading = f"edf {edf:.1f}   A {asymmetry:.2f}"
            axes.text(cell.column + 0.5, -cell.row - 0.13, heading, **text_style)


def _draw_fit(axes: Axes, cell: _Cell, sample: Sample, fit: Fit | None) -> None:
    """Draw `sample` and `fit`. `cell` spans the points and the curve; only the band is clipped."""
    x = sample.predictor.values
    y = fit.partial_residuals if fit else sample.response.values
    grid = np.linspace(x.min(), x.max(), _GRID_SIZE)
    curve, lower, upper = fit.compute_curve(grid) if fit else np.empty((3, 0))
    y_values = np.append(y, curve)

    def scale_x(values: Floats) -> Floats:
        return cell.column + np.interp(values, [x.min(), x.max()], [0.08, 0.92])

    def scale_y(values: Floats) -> Floats:
        return np.interp(values, [y_values.min(), y_values.max()], [0.24, 0.81]) - cell.row - 1

    indices = np.random.default_rng(0).permutation(len(x))[:_MAX_POINTS_PER_CELL]
    draw_points(axes, scale_x(x[indices]), scale_y(y[indices]), gray_level=0.45, max_diameter=5)
    if fit:
        grid_x, color = scale_x(grid), get_theme(axes).get_gray()
        axes.fill_between(grid_x, scale_y(lower), scale_y(upper), color=color, alpha=0.12, lw=0)
        axes.plot(grid_x, scale_y(curve), color=color, lw=1.1)

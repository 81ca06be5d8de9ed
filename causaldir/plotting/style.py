"""The style, labels and scatter plot that all figures share. Names are never parsed as markup."""

import os
import textwrap
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.legend import Legend

from causaldir.core.arrays import Floats
from causaldir.core.messages import format_display_text
from causaldir.core.regressor import Fit
from causaldir.core.sample import Sample
from causaldir.methods.location_scale.likelihood_ratio import (
    fit_forward_directions,
    get_column_models,
)
from causaldir.methods.location_scale.regressor import LocationScaleFit
from causaldir.regression.location_scale.marginals import ColumnModel
from causaldir.results.combined import CombinedResult
from causaldir.results.descriptions import format_regression_settings
from causaldir.results.pair import PairResult
from causaldir.results.scored import LikelihoodResult
from causaldir.results.screening import Screening
from causaldir.results.structure import get_cause_and_effect

ARROW = "\N{RIGHTWARDS ARROW}"

_FONT_SIZE = 9
_TITLE_FONT_SIZE = 10
_CAPTION_FONT_SIZE = 8
_CHARACTER_WIDTH = 0.6 / 72  # in inches for each point of font size, a little above the average
_DEFAULT_MAX_DIAMETER = 13  # in points
_MAX_VECTOR_POINTS = 5000  # a scatter plot with more points is rasterised in vector formats
# Marker areas show multiplicity only if some point has this many rows, and few rows are distinct.
_MIN_TIE_COUNT = 3
_MAX_DISTINCT_FRACTION = 0.9

# pyplot gives two threads the same figure if they ask at once. A fork must not inherit a held lock.
_PYPLOT_LOCK = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_PYPLOT_LOCK.acquire,
        after_in_parent=_PYPLOT_LOCK.release,
        after_in_child=_PYPLOT_LOCK.release,
    )


class Theme(NamedTuple):
    """The colours and text properties for a light or a dark background.

    They are set on each artist, because all threads share `rcParams`.
    """

    is_dark: bool
    direction_color: str
    direction_fill_color: str
    """Both mark a direction, and contrast with their surroundings in greyscale too."""

    def get_gray(self, level: float = 0) -> str:
        """Return the grey at `level` from 0, the foreground, to 1, the background."""
        return f"{1 - level if self.is_dark else level:g}"

    def get_text_style(self, size: float = _FONT_SIZE, **properties: Any) -> dict[str, Any]:
        """Return the properties of text that is parsed as neither TeX nor mathtext."""
        style = {"size": size, "color": self.get_gray(), "parse_math": False, "usetex": False}
        return style | properties

    def get_title_style(self, is_verdict: bool) -> dict[str, Any]:
        """Return the properties of a panel's title, which is highlighted if `is_verdict`."""
        if is_verdict:
            return self.get_text_style(weight="bold", color=self.direction_color)
        return self.get_text_style()


_LIGHT_THEME = Theme(False, "#08519c", "#d3e4f5")
_DARK_THEME = Theme(True, "#8cc4f2", "#173a5c")


class ResultFigure(Figure):
    """A pyplot figure that a notebook shows once, whether or not it is the cell's last value."""

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, Any]:
        if "inline" in plt.get_backend():  # it would show the figure again at the end of the cell
            plt.close(self)
        return {}


@contextmanager
def create_figure() -> Iterator[Figure]:
    """Create a figure, and close it if the context exits with an exception."""
    with _PYPLOT_LOCK:
        figure = plt.figure(FigureClass=ResultFigure, layout="constrained")
    try:
        yield figure
    except BaseException:
        plt.close(figure)
        raise


def get_theme(artist: Axes | Figure) -> Theme:
    """Return the theme for the background of the figure that holds `artist`."""
    figure: Any = artist.figure
    *background, opacity = to_rgba(figure.figure.get_facecolor())
    if opacity:
        is_dark = np.mean(background) < 0.5
    else:  # a transparent figure is meant for a page on which the default text shows
        is_dark = np.mean(to_rgba(plt.rcParams["text.color"])[:3]) > 0.5
    return _DARK_THEME if is_dark else _LIGHT_THEME


def style_axes(axes: Axes, xlabel: str = "", ylabel: str = "") -> None:
    """Set the labels and the font size of `axes`, and hide its top and right spines."""
    text_style = get_theme(axes).get_text_style()
    axes.set_xlabel(xlabel, **text_style)
    axes.set_ylabel(ylabel, **text_style)
    axes.tick_params(labelsize=_FONT_SIZE)
    axes.spines[["top", "right"]].set_visible(False)


def style_legend(legend: Legend, theme: Theme) -> None:
    """Remove the frame of `legend`, and apply `theme` to its labels."""
    legend.set_frame_on(False)
    for text in legend.get_texts():
        text.set(**theme.get_text_style(_CAPTION_FONT_SIZE))


def set_figure_texts(figure: Figure, title: str, caption: str) -> None:
    """Set the `title` above `figure` and the `caption` below it, wrapped to its width."""
    theme, width = get_theme(figure), figure.get_figwidth()
    for set_text, text, size in (
        (figure.suptitle, title, _TITLE_FONT_SIZE),
        (figure.supxlabel, caption, _CAPTION_FONT_SIZE),
    ):
        set_text(wrap_lines(text, width, size), **theme.get_text_style(size))


def wrap_lines(text: str, inches: float, font_size: float) -> str:
    """Wrap each line of `text`, so that it is at most `inches` wide at `font_size`."""
    width = max(int(inches / (font_size * _CHARACTER_WIDTH)), 1)
    return "\n".join(textwrap.fill(line, width) for line in text.split("\n"))


def format_label(name: str, width: int = 40) -> str:
    """Wrap `name` to at most two lines of `width` characters."""
    return textwrap.fill(format_display_text(name), width, max_lines=2, placeholder="...")


def format_arrow(result: dict[str, Any], direction: str) -> str:
    """Format `direction` between the variables `x` and `y` of `result` as a title."""
    cause, effect = get_cause_and_effect(result, direction)
    return format_label(f"{cause} {ARROW} {effect}", 48)


def format_reason_code(row: dict[str, Any]) -> str:
    """Format the reason code of `row` with spaces for underscores."""
    return row["reason_code"].replace("_", " ")


def format_title(result: PairResult) -> str:
    """Format the method, verdict, row count and covariates of `result` as a figure title."""
    if result.verdict == "undecided":
        verdict = f"undecided ({result.reason_code})"
    else:
        verdict = format_arrow(result, result.verdict)
    covariates = f"\nadjusted for {format_label(result.adjust, 80)}" if result.adjust else ""
    return f"{result.method}: {verdict}, n = {result.n:,}{covariates}"


def format_screen_title(screening: Screening) -> str:
    """Format the method and the multiplicity adjustment of `screening` as a title."""
    return f"{screening.method}, {screening.p_adjust} at {screening.alpha:g}"


def format_fit_caption(result: PairResult) -> str:
    """Describe the fitted curve and the band that are drawn for `result`."""
    if isinstance(result, CombinedResult | LikelihoodResult):
        return "Line: fitted median. Band: the middle 95% of the fitted noise."
    band = "" if result.get("regressor") else "Band: two standard errors. "
    model = format_regression_settings(result) or "The verdict does not rest on this smooth."
    return f"Line: fitted mean. {band}{model}"


def compute_curve_edf(sample: Sample, fit: Fit) -> float | None:
    """Compute the edf of the curve that `fit` draws for `sample`: 1 for a line, as in mgcv."""
    if not isinstance(fit, LocationScaleFit):
        return fit.edf
    # The edf of this fit also counts the curve of the scale, and both intercepts.
    (direction_fit,) = fit_forward_directions([get_column_models(sample, ColumnModel)])
    return direction_fit.best.distribution.location_edf - 1


def draw_points(
    axes: Axes,
    x: Floats,
    y: Floats,
    gray_level: float = 0.35,
    max_diameter: float = _DEFAULT_MAX_DIAMETER,
) -> int:
    """Draw a scatter plot whose marker size and opacity decrease with the number of points.

    If many points are tied, the area of a marker is proportional to its row count, and the largest
    has a diameter of at most `max_diameter` points. Return the row count of that marker, or 1 if
    all markers have the same size.
    """
    x_scaled, y_scaled = (
        np.round((values - values.min()) / (np.ptp(values) or 1), 9) for values in (x, y)
    )
    _, indices, counts = np.unique(x_scaled + 1j * y_scaled, return_index=True, return_counts=True)
    max_count = int(counts.max())
    color = get_theme(axes).get_gray(gray_level)
    size_factor = max_diameter / _DEFAULT_MAX_DIAMETER
    if max_count < _MIN_TIE_COUNT or len(indices) > _MAX_DISTINCT_FRACTION * len(x):
        axes.plot(
            x,
            y,
            "o",
            color=color,
            ms=np.clip(60 / len(x) ** 0.5, 0.8, 3.5) * size_factor**0.5,
            mew=0,
            alpha=np.clip(50 / len(x) ** 0.5, 0.08, 0.8),
            rasterized=len(x) > _MAX_VECTOR_POINTS,
            zorder=1.5,
        )
        return 1
    area_per_row = min(max_diameter**2 / max_count, 10 * size_factor)
    areas = np.maximum(area_per_row * counts, 0.8)
    is_rasterized = len(indices) > _MAX_VECTOR_POINTS
    axes.scatter(
        x[indices], y[indices], areas, color, alpha=0.55, lw=0, rasterized=is_rasterized, zorder=1.5
    )
    return max_count

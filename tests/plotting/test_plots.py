"""Test the figures that `plot` draws."""

import io
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from matplotlib.text import Text

from causaldir import (
    ArgumentError,
    compare,
    direction_test,
    evaluate,
    orient,
    orient_pairs,
    plot,
    simulate,
    simulate_grid,
    tra,
)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def render_texts(figure):
    """Render `figure`, so that invalid markup raises, and return all its strings."""
    figure.savefig(io.BytesIO(), format="png", dpi=30)
    return [text.get_text() for text in figure.findobj(Text)]


def get_panel_edfs(figure):
    return [float(re.search(r"edf = ([\d.]+)", axes.get_title())[1]) for axes in figure.axes[:2]]


@pytest.mark.parametrize("analyze", [direction_test, orient])
def test_pair_plot_matches_fitted_values_and_residuals(analyze, base):
    result = analyze(base, "x", "y", seed=1)
    top, _, left, right = plot(result).axes
    frame = result.augment().sort_values("x")
    curve = top.lines[1].get_data()
    assert np.interp(frame.x, *curve) == pytest.approx(frame.fitted_forward, abs=0.01)
    assert left.lines[0].get_ydata() == pytest.approx(result.augment().residual_forward)
    assert right.lines[0].get_xdata() == pytest.approx(base.y)


def test_band_matches_pygam_confidence_intervals(base):
    result = direction_test(base, "x", "y")
    grid = np.linspace(-2, 2, 5)
    width = np.ptp(result.fits["forward"].confidence_intervals(grid), axis=1)
    curves = result.regression_fits[0].compute_curve(grid)
    assert np.ptp(curves, axis=0) == pytest.approx(2 * width / 1.972, rel=1e-3)


@pytest.mark.parametrize(
    ("abstain", "panel_count"), [("stability", 3), ("copula", 3), ("never", 2)]
)
def test_tra_plot_draws_complete_spanning_trees(base, abstain, panel_count):
    figure = plot(tra(base, "y ~ x", abstain=abstain, n_bootstrap=50, seed=1))
    assert len(figure.axes) == panel_count
    assert sum(len(edges.get_segments()) for edges in figure.axes[0].collections) == 199


def test_large_spanning_tree_is_drawn_in_inset():
    figure = plot(tra(simulate("cubic", 6000, seed=1), "y ~ x", abstain="never"))
    assert len(figure.axes[0].child_axes) == 1
    assert figure.axes[0].lines[0].get_rasterized()


def test_matrix_rows_are_responses(base):
    figure = plot(orient_pairs(base.assign(constant=1), seed=1))
    positions = {text.get_text(): text.get_position() for text in figure.axes[0].texts}
    column, row = positions["x \N{RIGHTWARDS ARROW} y"]
    assert (int(column), int(-row)) == (0, 1)
    edf_forward, edf_reverse = get_panel_edfs(plot(orient(base, "x", "y")))
    asymmetry = abs(edf_forward - edf_reverse) / (edf_forward + edf_reverse)
    (heading,) = (text for text in positions if text.startswith(f"edf {edf_forward}"))
    assert float(heading.split()[-1]) == pytest.approx(asymmetry, abs=0.015)
    assert "not analysed" in render_texts(figure)


@pytest.mark.parametrize("by", [None, [], ["scenario"]])
def test_evaluation_plot_shows_risk_and_coverage(by):
    pairs = simulate_grid("cubic", [30, 60], 2, seed=1, noise=[1, 2])
    pairs += simulate_grid("sine", 30, 2, seed=1)
    table = evaluate(["igci", "cdci"], pairs, by=by, seed=1)
    figure = plot(table)
    assert {"risk", "coverage", "igci", "cdci"} <= set(render_texts(figure))
    panels = [axes for axes in figure.axes if axes.get_ylim()[1] > 1 and axes.get_xlabel()]
    lines = [line for axes in panels for line in axes.lines]
    plotted_coverage = np.concatenate([line.get_ydata() for line in lines])
    assert sorted(plotted_coverage) == sorted(table.coverage)


@pytest.mark.parametrize("analyze", [direction_test, tra, lambda data, *_: orient_pairs(data)])
def test_column_names_are_not_parsed_as_markup(analyze, base):
    name = r"$\broken{$"
    figure = plot(analyze(base.rename(columns={"x": name}), name, "y"))
    assert any(name in text for text in render_texts(figure))


def test_unsupported_type_and_ax_with_several_panels_raise(base):
    with pytest.raises(ArgumentError, match="not DataFrame"):
        plot(base)
    with pytest.raises(ArgumentError, match="several panels"):
        plot(orient(base, "y ~ x"), ax=plt.gca())


def test_marker_area_is_proportional_to_row_count(base):
    data = base.round()
    figure = plot(orient(data, "y ~ x"))
    areas = figure.axes[0].collections[1].get_sizes()
    counts = data.value_counts().sort_index()
    assert areas / areas.max() == pytest.approx(counts / counts.max())
    assert f"the largest has {counts.max()}" in figure.get_supxlabel()


def test_matrix_does_not_clip_curve_beyond_data_range(rng):
    x = np.append(rng.uniform(0, 1, 150), rng.uniform(3, 4, 150))
    data = {"x": x, "y": -((x - 2) ** 2) + rng.normal(0, 0.05, 300)}
    curve = plot(orient_pairs(data, method="resit", check=False)).axes[0].lines[1].get_ydata()
    assert np.count_nonzero(curve == curve.max()) == 1


def test_comparison_and_arrow_plots_accept_ax(base, rng):
    figure, (left, right) = plt.subplots(1, 2)
    assert plot(compare(base, "x ~ y", methods=["combined", "reci"], seed=1), ax=left) is figure
    marker_positions = [line.get_xdata()[0] for line in left.lines if line.get_marker() == "<"]
    assert len(marker_positions) == 2
    assert max(marker_positions) < -1
    plot(orient_pairs(base.assign(z=rng.normal(size=200))), arrows=True, ax=right)
    texts = {text.get_text(): text for text in right.texts}
    arrow = texts[""]
    assert (arrow.xyann, arrow.xy) == (texts["x"].get_position(), texts["y"].get_position())
    assert "z" not in render_texts(figure)


NOTEBOOK_SCRIPT = """
import os
os.environ["MPLBACKEND"] = "module://matplotlib_inline.backend_inline"
from IPython import InteractiveShell
from IPython.utils.capture import capture_output

shell = InteractiveShell.instance()
shell.enable_gui = lambda gui=None: None
shell.display_formatter.active_types = shell.display_formatter.format_types
shell.run_cell("from causaldir import *; r = orient(simulate('cubic', 50, 1), 'y ~ x')")
pyplot_cell = "import matplotlib.pyplot as plt; plt.plot([1, 2]);"
for cell in ("display(plot(r))", pyplot_cell, "figure = plot(r)", "plot(r); plt.show()"):
    with capture_output() as captured:
        shell.run_cell(cell)
    print(sum("image/png" in output.data for output in captured.outputs), end="")
"""


@pytest.mark.slow
def test_notebook_displays_each_figure_once():
    process = subprocess.run(
        [sys.executable, "-c", NOTEBOOK_SCRIPT], capture_output=True, text=True
    )
    assert process.stdout == "1111", process.stderr


def test_subgroup_panel_titles_and_tiered_matrix_show_verdicts(base):
    data = base.assign(g=np.where(base.index < 5, "$tiny", np.where(base.index % 2, "a", "b")))
    titles = [axes.get_title() for axes in plot(orient(data, "y ~ x", by="g")).axes]
    assert titles[0] == "$tiny\nnot analysed"
    assert titles[1] == "a, n = 98\nx \N{RIGHTWARDS ARROW} y"
    screen = orient_pairs(base.assign(high=base.x > 0), tiers=["high", ["x", "y"]])
    assert "high \N{RIGHTWARDS ARROW} y" in [text.get_text() for text in plot(screen).axes[0].texts]


PLOTS = {
    "pair": lambda data, x: plot(orient(data, x, "y")),
    "clouds": lambda data, x: plot(tra(data, x, "y", seed=1)),
    "comparison": lambda data, x: plot(compare(data, x, "y", methods=["reci", "igci"], seed=1)),
    "groups": lambda data, x: plot(orient(data.assign(g=data.index % 2), x, "y", by="g")),
    "matrix": lambda data, x: plot(orient_pairs(data)),
    "arrows": lambda data, x: plot(orient_pairs(data), arrows=True),
}


@pytest.mark.parametrize("kind", PLOTS)
def test_texts_are_literal_and_visible_on_a_dark_background(kind, base, rng):
    name = "$\\a{$\nin\xa0kg"
    data = base.assign(z=rng.normal(size=200)).rename(columns={"x": name})
    with plt.style.context("dark_background"):
        figure = PLOTS[kind](data, name)
        assert any("$\\a{$ in\xa0kg" in text for text in render_texts(figure))
    for text in figure.findobj(Text):
        if text.get_text():
            box = text.get_bbox_patch()
            background = np.mean(to_rgb(box.get_facecolor())) if box else 0
            assert np.mean(to_rgb(text.get_color())) - background > 0.5
    for line in figure.axes[0].lines:
        assert np.mean(to_rgb(line.get_color())) > 0.25


def test_concurrent_plots_get_their_own_figures_and_never_set_rc_params(base, monkeypatch):
    result = orient(base, "y ~ x")
    plot(result)  # the first figure selects pyplot's backend
    expected = dict(plt.rcParams)
    snapshots = []
    monkeypatch.setattr(
        "causaldir.plotting.pair.draw_points", lambda *_: snapshots.append(dict(plt.rcParams)) or 1
    )
    with ThreadPoolExecutor(4) as executor:
        figures = list(executor.map(plot, [result] * 4))
    assert [len(figure.axes) for figure in figures] == [4] * 4
    assert all(snapshot == expected for snapshot in [*snapshots, dict(plt.rcParams)])


@pytest.mark.parametrize(("method", "column_count"), [("combined", 3), ("anm", 2), ("reci", 4)])
def test_matrix_title_and_caption_fit_in_the_figure(method, column_count, rng):
    covariate = "a_covariate_whose_name_is_as_long_as_the_question"
    data = pd.DataFrame(rng.normal(size=(60, column_count))).assign(**{covariate: rng.random(60)})
    figure = plot(orient_pairs(data, method=method, adjust=f"~ {covariate}", seed=1))
    figure.draw_without_rendering()
    for text in figure.texts:
        assert all(figure.bbox.contains(*corner) for corner in text.get_window_extent().corners())


@pytest.mark.parametrize("method", ["combined", "location-scale", "anm"])
def test_a_flat_curve_has_one_edf_and_no_probability(method):
    x, y = np.meshgrid(np.linspace(0, 1, 15), np.linspace(0, 1, 15))
    figure = plot(orient({"x": x.ravel(), "y": y.ravel()}, "y ~ x", method=method, check=False))
    assert get_panel_edfs(figure) == pytest.approx([1, 1], abs=0.25)
    assert not any("probability" in axes.get_title() for axes in figure.axes)


def test_graph_without_arrows_shows_related_pairs_with_their_correlation(rng):
    a, noise, c = rng.normal(size=(3, 300))
    data = pd.DataFrame({"a": a, "b": noise - a, "c": c})
    figure = plot(orient_pairs(data), arrows=True)
    texts = render_texts(figure)
    assert {"a", "b", f"{data.corr('spearman').a.b:.2f}"} <= set(texts)
    assert "c" not in texts
    assert len(figure.axes[0].lines) == 1

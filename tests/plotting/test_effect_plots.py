"""The plot of an effect."""

import matplotlib.pyplot as plt
import numpy as np
import pytest

from causaldir import ArgumentError, CausaldirWarning, estimate_effect, plot


@pytest.fixture(autouse=True)
def close_figures():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def test_a_numeric_cause_has_the_adjusted_curve_and_its_band_in_the_given_axes(base):
    result = estimate_effect(base, "y ~ x")
    figure, axes = plt.subplots()
    assert plot(result, ax=axes) is figure
    np.testing.assert_array_equal(axes.lines[0].get_xydata(), result.curve[["x", "mean"]])
    band_heights = axes.collections[0].get_paths()[0].vertices[:, 1]
    assert band_heights.min() == result.curve["conf_low"].min()
    assert band_heights.max() == result.curve["conf_high"].max()


def test_groups_share_the_levels_and_names_are_not_parsed_as_markup(base, rng):
    levels, groups = ["$\\bad$", "b", "c"], ["_hidden", "$\\no$"]
    data = base.assign(site=rng.choice(levels, 200), group=rng.choice(groups, 200))
    data = data[(data["site"] != levels[0]) | (data["group"] != groups[0])]
    figure = plot(estimate_effect(data, "y ~ site", by="group"))
    figure.canvas.draw()
    (axes,) = figure.axes
    assert [label.get_text() for label in axes.get_xticklabels()] == levels
    assert [text.get_text() for text in axes.get_legend().get_texts()] == groups
    assert [line.get_xdata().round().tolist() for line in axes.lines] == [[1, 2], [0, 1, 2]]


def test_a_withheld_interval_is_not_drawn(rng):
    x, y = rng.normal(size=(2, 300)).cumsum(axis=1)
    with pytest.warns(CausaldirWarning):
        result = estimate_effect({"x": x, "y": y}, "y ~ x")
    (axes,) = plot(result).axes
    assert "withheld" in axes.get_xlabel()
    assert not axes.collections[0].get_paths()


def test_too_many_groups_are_refused(rng):
    x, y = rng.normal(size=(2, 330))
    data = {"x": x > 0, "y": y, "group": np.arange(330) % 11}
    with pytest.raises(ArgumentError, match="11 groups, but at most 10"):
        plot(estimate_effect(data, "y ~ x", by="group", check=False))

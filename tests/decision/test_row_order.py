"""Without `time` or `cluster`, the order of the rows changes no number."""

import numpy as np
import pandas as pd
import pytest

from causaldir import METHODS, direction_test, orient, orient_pairs

pytestmark = pytest.mark.filterwarnings("ignore::causaldir.CausaldirWarning")


def make_frame(seed, row_count=None):
    """Draw a series or sorted groups, with random rounding, placeholders and duplicates."""
    rng = np.random.default_rng(seed)
    row_count = row_count or int(rng.integers(60, 300))
    x, noise, z = rng.normal(size=(3, row_count))
    steps = np.arange(row_count)
    random_walk, seasonal, sorted_groups = x.cumsum() / 5, x + np.sin(steps), steps // 12 / 5
    x = (random_walk, seasonal, sorted_groups)[seed % 3]
    y = x + x**2 / 3 + z / 2 + (noise.cumsum() / 5 if rng.random() < 0.5 else noise)
    data = pd.DataFrame({"x": x, "y": y, "z": z}).round(rng.choice([1, 2, 12]))
    if rng.random() < 0.5:
        data.loc[rng.random(row_count) < 0.1, "y"] = rng.choice([-999, 0, np.nan])
    if rng.random() < 0.3:
        data = data.iloc[np.sort(rng.integers(row_count, size=row_count))]
    return data.reset_index(drop=True)


def get_numbers(result):
    return {key: value for key, value in result.items() if type(value) in (int, float)}


def get_fitted_values(result):
    """Return the distinct rows of `augment()`, since any one of several copies may be kept."""
    fitted = result.augment().dropna()[["x", "y", "fitted_forward", "fitted_reverse"]]
    return np.sort(fitted.to_numpy(), axis=0)


def iter_row_orders(data):
    yield data.sample(frac=1, random_state=1)
    yield data.iloc[np.argsort((data.x + data.y).to_numpy(), kind="stable")]


@pytest.mark.parametrize("adjust", [None, "~ s(z)"])
@pytest.mark.parametrize("seed", range(12))
def test_the_default_gives_the_same_numbers_and_fits(seed, adjust):
    data = make_frame(seed)
    expected = orient(data, "y ~ x", adjust=adjust)
    for reordered in iter_row_orders(data):
        actual = orient(reordered, "y ~ x", adjust=adjust)
        assert get_numbers(actual) == pytest.approx(get_numbers(expected), rel=1e-5, abs=1e-7)
        assert get_fitted_values(actual) == pytest.approx(get_fitted_values(expected), abs=1e-5)
        assert (actual.withheld or actual)["verdict"] == (expected.withheld or expected)["verdict"]


@pytest.mark.parametrize("method", [name for name in METHODS if name not in ("anm", "combined")])
@pytest.mark.parametrize("seed", range(3))
def test_every_other_score_gives_the_same_numbers(method, seed):
    data = make_frame(seed + 20, 80)
    options = {"n_subsamples": 5, "n_bootstrap": 9, "seed": 1}
    if method == "comic":
        options["steps"] = 100
    expected = get_numbers(orient(data, "y ~ x", method=method, **options))
    for reordered in iter_row_orders(data):
        actual = get_numbers(orient(reordered, "y ~ x", method=method, **options))
        assert actual == pytest.approx(expected, rel=1e-5, abs=1e-7)


@pytest.mark.parametrize("seed", range(3))
def test_direction_test_gives_the_same_fits_and_statistics(seed):
    data = make_frame(seed + 40)
    expected = direction_test(data, "x", "y", seed=1)
    for reordered in iter_row_orders(data):
        actual = direction_test(reordered, "x", "y", seed=1)
        for key in ("n", "edf_forward", "edf_reverse", "statistic_forward", "p_association"):
            assert actual[key] == pytest.approx(expected[key], rel=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_a_screen_gives_the_same_numbers(seed):
    data = make_frame(seed + 60)
    columns = ["score", "p_value", "p_adjusted", "n"]
    expected = orient_pairs(data).tidy()[columns]
    for reordered in iter_row_orders(data):
        pd.testing.assert_frame_equal(orient_pairs(reordered).tidy()[columns], expected)

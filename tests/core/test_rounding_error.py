"""Tests of tolerances, which must respect the magnitude and the offset of a column."""

import numpy as np
import pandas as pd
import pytest

from causaldir import DataError, direction_test, hsic_test, orient, tra
from causaldir.core.levels import remove_rounding_error
from causaldir.core.variable import Variable
from causaldir.formula.columns import get_precision


def count_distinct(values):
    return Variable("y", values.astype(float), get_precision(pd.Series(values))).distinct_count


@pytest.mark.parametrize(
    ("dtype", "scale"), [("float64", 10), ("float64", 1e4), ("float64", 1e7), ("float32", 100)]
)
def test_rounding_error_adds_no_distinct_values(rng, dtype, scale):
    x = (scale * rng.lognormal(size=300) / 10).astype(dtype)
    fee = rng.choice([0, 19.99], 300).astype(dtype)
    constant = np.full(300, 19.99, dtype)
    assert count_distinct((x + constant) - x) == 1
    assert count_distinct(x * constant / x) == 1
    assert count_distinct((x + fee) - x) == 2
    assert count_distinct((x + (fee + constant)) - x) == 2


def test_rounding_error_near_zero_is_constant(rng):
    x = rng.uniform(0, 500, 300)
    assert count_distinct((x + 19.99) - x - 19.99) == 1
    assert count_distinct((1e5 * x + 0.001) - 1e5 * x) == 1


@pytest.mark.parametrize(
    "values",
    [
        1e15 + np.arange(5.0),
        1.7e9 + 0.001 * np.arange(5),
        np.array([0, 1e-9, 1e-8, 1e-7]),
        1e-200 * np.arange(5),
        np.array([1, 2, 3, 9.97e36]),
        np.array([0.9981, 0.9982, 0.9983], "float32"),
        np.array([36.5, 36.6, 36.7], "float16"),
        1 + 1e-11 * np.arange(300),
    ],
)
def test_close_measurements_stay_distinct(values):
    column = np.resize(values, 300)
    assert count_distinct(column) == len(values)


def test_missing_values_survive_the_removal_of_rounding_error():
    values = np.tile([0.3, 0.1 + 0.2, np.nan, 1.0], 10)
    expected = np.tile([0.3, 0.3, np.nan, 1.0], 10)
    assert np.array_equal(remove_rounding_error(values, 2e-16), expected, equal_nan=True)


@pytest.mark.parametrize("analyze", [orient, tra, direction_test])
def test_constant_and_binary_columns_with_rounding_error_are_recognized(rng, analyze):
    x = rng.uniform(1, 500, 200)
    data = pd.DataFrame({"x": x, "total": x + 19.99, "fee": x + rng.choice([5.1, 19.99], 200) - x})
    with pytest.raises(DataError, match="'y' is constant"):
        analyze(data.assign(y=data.total - x), "y ~ x")
    with pytest.raises(DataError, match="constant up to rounding error"):
        analyze(data, "total - x ~ x")
    if analyze is orient:
        assert "fee is binary" in str(orient(data, "fee ~ x"))
    else:
        with pytest.raises(DataError, match="'fee' has only 2 distinct values"):
            analyze(data, "fee ~ x")
    with pytest.raises(DataError, match="is constant"):
        hsic_test(x, data.total - x)


@pytest.mark.parametrize("offset", [1.7e9, -1e11])
@pytest.mark.parametrize("argument", ["cluster", "time", "between"])
def test_an_offset_does_not_change_the_result(base, argument, offset):
    data = base.assign(cluster=np.arange(200) % 40, time=np.arange(200))
    if argument == "between":
        data, argument = data.assign(x=data.x[data.cluster].to_numpy()), "cluster"
    shifted = data.assign(x=data.x + offset, y=data.y + offset)
    restored = shifted.assign(x=shifted.x - offset, y=shifted.y - offset)  # equally rounded
    expected = orient(restored, "y ~ x", **{argument: argument})
    actual = orient(shifted, "y ~ x", **{argument: argument})
    assert (actual.reason_code, actual.n) == (expected.reason_code, expected.n)
    assert actual.score == pytest.approx(expected.score, abs=0.01)

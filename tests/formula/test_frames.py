import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dask import dataframe

from causaldir import ArgumentError, CausaldirWarning, DataError, direction_test, orient, tra
from causaldir.formula.columns import is_row_number
from causaldir.preprocessing.loading import load_pair

parametrize_analyses = pytest.mark.parametrize("analyze", [direction_test, tra, orient])


def read_x_values(data):
    return load_pair(data, "x", "y").build_sample().predictor.values


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x.astype("Float64"),
        lambda x: x.astype("Int64"),
        lambda x: x.astype("double[pyarrow]"),
        lambda x: x.astype("Int64").astype("int32[pyarrow]"),
        lambda x: x.astype("float32"),
        lambda x: x.astype("Sparse[float]"),
        lambda x: x.astype("category"),
        lambda x: x.astype(object).where(x.notna(), None),
        lambda x: x.astype("string"),
        lambda x: x.map(lambda v: "NA" if np.isnan(v) else f" {v} ".replace("-", "\N{MINUS SIGN}")),
        lambda x: x.map(lambda v: "" if np.isnan(v) else str(v)),
        lambda x: x.map(Decimal),
        lambda x: x.fillna(-(2**31)).astype("int32"),
        lambda x: x.fillna(-(2**31)),
    ],
)
def test_every_numeric_dtype_gives_the_same_values(base, convert):
    expected = (100 * base.x).round().where(base.index % 10 > 0)
    assert np.array_equal(read_x_values(base.assign(x=convert(expected))), expected.dropna())


@pytest.mark.parametrize(
    "convert",
    [
        lambda d: d.set_axis(["row"] * 200),
        lambda d: d.set_axis(pd.MultiIndex.from_product([range(20), list("abcdefghij")])),
        lambda d: d.assign(unrelated=np.nan),
        lambda d: d.to_dict("list"),
        lambda d: d.to_dict("series"),
        lambda d: {name: d[name].to_numpy().astype(">f8") for name in d},
        pl.from_pandas,
        pa.Table.from_pandas,
        lambda d: {name: pa.chunked_array([d[name]]) for name in d},
        lambda d: pl.from_pandas(d).with_columns(other=pl.struct("x", "y")),
    ],
)
def test_every_frame_type_gives_the_same_result(base, convert):
    assert direction_test(convert(base), "x", "y", seed=1) == direction_test(base, "x", "y", seed=1)


def test_polars_nulls_and_masked_values_are_missing(base):
    integers = np.arange(200) % 7
    masked = np.ma.masked_equal(integers, 0)
    for data in (pl.DataFrame({"x": masked.tolist(), "y": base.y}), {"x": masked, "y": base.y}):
        assert np.array_equal(read_x_values(data), masked.compressed())


@pytest.mark.parametrize(
    "convert",
    [
        lambda t: t,
        lambda t: t.astype("datetime64[s]"),
        lambda t: t.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        lambda t: t.astype("timestamp[ms][pyarrow]"),
        lambda t: t.dt.to_period("D"),
        lambda t: t.dt.date,
        lambda t: t - datetime.datetime(1970, 1, 1),
    ],
)
def test_times_become_seconds_and_nat_is_missing(base, convert):
    times = pd.Series(pd.date_range("1970-01-01", periods=200)).where(base.index != 1)
    sample = load_pair(base.assign(x=convert(times)), "x", "y").build_sample()
    assert sample.predictor.values[:2].tolist() == [0, 2 * 86400]
    assert "converted to seconds" in sample.predictor.notes[0]


@parametrize_analyses
@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda d: d.assign(x=3), "'x' is constant"),
        (
            lambda d: d.assign(x=d.x.where(d.index < 19)),
            r"19 complete rows \(200 given, 181 dropped.*20",
        ),
        (lambda d: d.head(0), "0 complete rows"),
        (lambda d: d.assign(x=d.x.where(d.index > 1, np.inf)), "infinite in 2 rows"),
        (lambda d: d.assign(x=d.x * 1e300), "too extreme"),
        (
            lambda d: d.assign(x=d.x.astype(object).where(d.index != 7, "<0.1")),
            "row 7 holds '<0.1'",
        ),
        (lambda d: d.assign(x=d.x.astype(object).where(d.index != 7, "#DIV/0!")), "'#DIV/0!'"),
        (lambda d: d.assign(x=d.x.astype(str).str.replace(".", ",")), "decimal comma"),
        (lambda d: d.assign(x=d.index.map("text {:x}".format)), "200 labels.*limited to 50"),
        (lambda d: d.assign(x=d.x * 1j), "must be numeric"),
        (lambda d: d.assign(x=[[1, 2]] * 200), "must be numeric"),
        (lambda d: d.rename(columns={"x": "X "}), "Did you mean 'X '"),
        (lambda d: d.set_index("x"), "reset_index"),
        (lambda d: pd.concat([d, d.x], axis=1), "2 columns named 'x'"),
        (lambda d: d.to_numpy(), "not ndarray"),
        (lambda d: "pairs.csv", "Read the file first"),
        (lambda d: pl.from_pandas(d).lazy(), "collect"),
        (dataframe.from_pandas, "compute"),
        (lambda d: pl.from_pandas(d).with_columns(x=pl.struct("x")), "one number"),
        (lambda d: pl.DataFrame({"x": d.to_numpy(), "y": d.y}), "one number"),
        (lambda d: d.assign(x=(d.x + 5).map("{:.2f}".format).radd("3,57")), 'thousands=","'),
        (lambda d: d.assign(x=d.x.map("{:.1f}%".format)), "Remove the unit"),
        (lambda d: d.assign(x=pd.date_range("2020", periods=200).astype(str)), "to_datetime"),
        (lambda d: {"x": d.x[:50].tolist(), "y": d.y}, "differ in length"),
        (lambda d: {"x": d.x[::-1], "y": d.y}, "different indexes"),
    ],
)
def test_invalid_data_raises_a_specific_error(analyze, base, corrupt, message):
    with pytest.raises(DataError, match=message):
        analyze(corrupt(base), "x", "y")


@parametrize_analyses
def test_identical_x_and_y_raise_data_error(analyze, base):
    with pytest.raises(DataError, match="both 'x'"):
        analyze(base, "x", "x")


@pytest.mark.parametrize("analyze", [direction_test, tra])
@pytest.mark.filterwarnings("ignore:.*looks like a rating")
def test_few_distinct_values_lower_the_default_k_and_reject_an_explicit_k(analyze, base):
    ratings = base.assign(x=base.x.round().clip(-2, 2))
    result = analyze(ratings, "x", "y", seed=1)
    assert result.k_forward == 5
    assert "'x' has 5 distinct values" in result.notes[0]
    with pytest.raises(DataError, match=r"'x' has 5 distinct values.*Pass k=5 or less"):
        analyze(ratings, "x", "y", k=10)


@pytest.mark.filterwarnings("ignore:.*looks like a rating")
def test_p_splines_fit_few_distinct_values_as_in_r(base):
    with pytest.warns(CausaldirWarning, match="fewer than k=10"):
        assert direction_test(base.assign(x=base.x.round()), "x", "y", bs="ps").k_forward == 10


@pytest.mark.parametrize(
    ("k", "expected_k", "message"), [(2, 3, "too small"), (5.5, 6, "whole"), (6.5, 6, "whole")]
)
def test_invalid_k_is_corrected_as_in_r(base, k, expected_k, message):
    with pytest.warns(CausaldirWarning, match=message):
        assert direction_test(base, "x", "y", k=k).k_forward == expected_k


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"bs": "gp"}, '"tp", "ts", "cr", "cs", "cc", "ps", "bs", "cp"'),
        ({"method": "reml"}, '"REML", "ML", "P-REML", "P-ML", "GACV.Cp", "GCV.Cp".*Did you mean'),
        ({"k": 3, "bs": "ps"}, "k=4 or more"),
        ({"k": 100_000}, "limited to 500"),
        ({"k": "5"}, "finite number"),
        ({"n_permutations": 98}, "at least 99"),
        ({"n_permutations": 10**9}, "limited to 1,000,000"),
        ({"n_permutations": 99.5}, "whole number"),
        ({"alpha": 1}, "strictly between"),
        ({"linear_tol": np.nan}, "finite number"),
        ({"seed": True}, "finite number"),
    ],
)
def test_invalid_arguments_raise_a_specific_error(base, settings, message):
    with pytest.raises(ArgumentError, match=message):
        direction_test(base, "x", "y", **settings)


def test_integer_arguments_may_be_floats_or_numpy_scalars(base):
    actual = direction_test(base, "x", "y", k=np.int8(5), n_permutations=500.0, seed=np.float32(0))
    assert actual == direction_test(base, "x", "y", k=5, seed=0)


@pytest.mark.parametrize(
    "dtype",  # polars 1.0 has no Int128
    [getattr(pl, "Int128", pl.Int64), pl.UInt8, pl.Decimal(10, 0), pl.Float32, pl.String],
)
def test_every_polars_numeric_dtype_is_read(base, dtype):
    integers = np.arange(200) % 7
    data = pl.DataFrame({"x": [None, *integers[1:].tolist()], "y": base.y})
    assert np.array_equal(read_x_values(data.cast({"x": dtype})), integers[1:])


def test_ordered_categorical_is_coded_in_category_order(base):
    order, labels = ["low", "mid", "high"], ["high", "low", None, "mid"] * 50
    data = base.assign(x=pd.Categorical(labels, order, ordered=True))
    enum = pl.DataFrame({"x": pl.Series(labels, dtype=pl.Enum(order)), "y": base.y})
    for frame in (data, enum, pa.Table.from_pandas(data)):
        assert read_x_values(frame)[:3].tolist() == [3, 1, 2]


@pytest.mark.parametrize(
    "convert",
    [
        lambda days: days.astype("datetime64[s]"),
        lambda days: pd.Series(days.astype("datetime64[ms]")).dt.tz_localize("UTC"),
        lambda days: days.tolist(),
        lambda days: pd.Series(days.tolist(), dtype="date32[pyarrow]"),
        lambda days: [pd.Period(day, "D") for day in days.astype(str)],
        lambda days: (days - np.datetime64(0, "D")).astype("timedelta64[s]"),
        lambda days: (days - np.datetime64(0, "D")).tolist(),
        pl.Series,
    ],
)
def test_dates_outside_the_nanosecond_range_stay_in_order(base, convert):
    days = np.datetime64("1400-01-01") + 2000 * np.arange(200)
    values = read_x_values({"x": convert(days), "y": base.y.to_numpy()})
    assert np.array_equal(values, 86400 * days.astype(int))


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("__index_level_0__", [7, 7, 900, 12], True),
        ("site", np.delete(np.arange(1, 149), 118), True),
        ("id", np.random.default_rng(1).permutation(300)[:200], True),
        ("year", np.delete(np.arange(1900, 2000), 40), False),
        ("age", np.delete(np.arange(10, 70), 40), False),
        ("depth", np.arange(0, 200, 2), False),
        ("day", [1, 2, 3, 4, 5, 7, 10, 14], False),
        ("count", np.arange(200) % 150, False),
    ],
)
def test_row_numbers_are_distinguished_from_measurements(name, values, expected):
    assert is_row_number(pd.Series(values, name=name)) == expected

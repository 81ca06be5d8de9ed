"""Tests of the factorisation of labels for `cluster`, `by` and factors."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from causaldir import CausaldirWarning, DataError, direction_test, orient
from causaldir.core.messages import Caveat
from causaldir.formula.dataset import Dataset
from causaldir.formula.factors import align_categories, convert_to_factor
from causaldir.formula.subgroups import read_subgroups
from causaldir.preprocessing.loading import load_pair


def read_factor(data, notes=None):
    return convert_to_factor(Dataset(data).get_column(0), [] if notes is None else notes)


@pytest.mark.parametrize(
    ("first_id", "convert"),
    [
        (10**17, lambda ids: ids),
        (10**17, lambda ids: pd.Series(ids, dtype="Int64")),
        (10**17, lambda ids: pd.Series(ids, dtype="Int64").astype("category")),
        (10**17, lambda ids: pd.Series(ids, dtype="int64[pyarrow]")),
        (10**17, lambda ids: np.ma.masked_equal([value or 0 for value in ids], 0)),
        (10**17, pl.Series),
        (10**17, lambda ids: pa.chunked_array([ids])),
        (10**17, lambda ids: pa.chunked_array([ids]).dictionary_encode()),
        (10**19, lambda ids: pd.Series(ids, dtype="UInt64")),
        (10**19, lambda ids: pl.Series(ids, dtype=pl.UInt64)),
        pytest.param(
            10**30,
            lambda ids: pl.Series(ids, dtype=pl.Int128),
            marks=pytest.mark.skipif(not hasattr(pl, "Int128"), reason="needs polars.Int128"),
        ),
        (10**30, lambda ids: [value and Decimal(value) for value in ids]),
        (10**30, lambda ids: pl.Series([value and Decimal(value) for value in ids])),
    ],
)
def test_long_integer_ids_stay_distinct(first_id, convert):
    ids = [first_id + 2, None, first_id, first_id + 1, first_id]
    data = {"id": convert(ids)}
    factor = read_factor(data)
    assert [None if pd.isna(label) else label for label in factor.astype(object)] == ids
    assert sorted(read_subgroups(Dataset(data), "id").keys.id) == [first_id + i for i in range(3)]


def test_long_ids_give_the_result_of_short_ids(base):
    short = base.assign(id=np.arange(200) % 8)
    long = short.assign(id=short.id + 10**16)
    for arguments in ({"cluster": "id"}, {"adjust": "~ factor(id)"}):
        assert orient(long, "y ~ x", **arguments) == orient(short, "y ~ x", **arguments)


@pytest.mark.parametrize(("offset", "dtype"), [(1e17, "float64"), (2e7, "float32")])
def test_ids_that_a_float_dtype_has_merged_are_rejected(base, offset, dtype):
    data = base.assign(id=(offset + np.arange(200) % 40).astype(dtype))
    with pytest.raises(DataError, match=r"'id' holds labels.*dtype=\{'id': 'string'\}"):
        orient(data, "y ~ x", cluster="id")


@pytest.mark.parametrize("dtype", [object, "category"])
@pytest.mark.parametrize(
    "spellings",
    [
        ["s1", "s1 ", "\ts1"],
        ["site 1", "site\xa01", "site\u202f1", "\ufeffsite 1\u200b"],
        ["caf\xe9", "cafe\u0301"],
        [1, 1.0, "1", Decimal("1.0"), np.float32(1)],
        [0.3, 0.1 + 0.2],
    ],
)
def test_spellings_of_one_label_are_one_level(spellings, dtype):
    notes = []
    labels = pd.Series([*spellings, "other"], dtype=object).astype(dtype)
    codes = read_factor({"site": labels}, notes).codes
    assert set(codes[:-1]) == {1 - codes[-1]}
    assert not notes


def test_labels_that_differ_in_case_stay_distinct_with_a_warning(base):
    data = base.assign(site=["s1", "S1", "s2", "s3"] * 50)
    for arguments in ({"cluster": "site"}, {"by": "site"}, {"adjust": "~ site"}):
        with pytest.warns(CausaldirWarning, match="'s1' and 'S1' differ only in letter case"):
            orient(data, "y ~ x", **arguments)
    notes = []
    assert len(read_factor(data[["site"]], notes).categories) == 4
    assert isinstance(notes[0], Caveat)
    exec(notes[0].partition("run: ")[2], {"data": data})
    assert len(read_factor(data[["site"]]).categories) == 3


@pytest.mark.parametrize(
    "expected",
    [
        ["control", "Drug", "placebo"],
        ["a", "A", "b", "B"],
        ["east", "\xe9t\xe9", "Fall", "zone"],
        ["_a", "<5", ">10", "10", "5-10", "a b", "ab"],
    ],
)
def test_text_levels_are_in_the_order_of_r(expected):
    labels = expected[::-1]
    for column in (labels, pl.Series(labels), pl.Series(labels, dtype=pl.Categorical)):
        assert read_factor({"arm": column}).categories.tolist() == expected
    assert read_factor({"arm": pd.Categorical(labels, labels)}).categories.tolist() == labels


def test_baseline_level_is_that_of_r(base):
    data = base.assign(arm=["placebo", "Drug", "control", "control"] * 50)
    covariates = load_pair(data, "x", "y", "~ arm").build_sample().covariates
    assert covariates.column_names == ["armDrug", "armplacebo"]


def test_declared_level_na_is_kept():
    labels = pd.Series(["EU", "NA", "", None])
    factor = read_factor({"region": labels.astype("category")})
    assert factor.categories.tolist() == ["EU", "NA"]
    assert read_factor({"region": labels}).categories.tolist() == ["EU"]
    assert align_categories(labels, factor.dtype).cat.codes.tolist() == [0, 1, -1, -1]


def test_new_rows_match_any_spelling_of_a_fitted_level(base):
    data = base.assign(site=pd.Categorical(["a ", "a", "NA", "b"] * 50))
    fit = direction_test(data, "y ~ x", adjust="~ site", seed=1).fits["forward"]
    respelled = data.assign(site=["a", "a\xa0", "NA", " b"] * 50)
    assert np.array_equal(fit.predict(respelled), fit.predict(data))


@pytest.mark.parametrize("label", [[1, 2], {"a": 1}, np.arange(2), ([1], 2)])
def test_unhashable_labels_raise_an_error_whose_hint_works(base, label):
    data = base.assign(group=[label] * 200)
    with pytest.raises(DataError, match="'group' must hold one label in each row") as error:
        orient(data, "y ~ x", by="group")
    exec(str(error.value).partition("text: ")[2], {"data": data})
    assert len(read_subgroups(Dataset(data), "group").keys) == 1


def test_arrow_dictionary_keeps_its_order(base):
    order = ["low", "mid", "high"]
    dose = pd.Categorical(["high", "low", None, "mid"] * 50, order, ordered=True)
    data = pa.Table.from_pandas(base.assign(x=dose)).to_pandas(types_mapper=pd.ArrowDtype)
    assert load_pair(data, "x", "y").build_sample().predictor.values[:3].tolist() == [3, 1, 2]
    assert read_subgroups(Dataset(data), "x").keys.x.tolist() == order


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_subgroup_labels_keep_their_time_zone(convert):
    data = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=2, tz="Asia/Tokyo")})
    keys = read_subgroups(Dataset(convert(data)), "day").keys
    assert [str(label) for label in keys.day] == [str(label) for label in data.day]


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_subgroup_labels_are_normalized(dtype):
    data = {"site": pd.Series(["s1 ", "s1", "s2\xa0"], dtype=dtype)}
    assert read_subgroups(Dataset(data), "site").keys.site.tolist() == ["s1", "s2"]

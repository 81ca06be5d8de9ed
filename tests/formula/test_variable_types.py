"""The inference and declaration of types, and the analysis of binary and nominal variables."""

import json
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

from causaldir import (
    ArgumentError,
    CausaldirWarning,
    DataError,
    FormulaError,
    compare,
    direction_test,
    estimate_effect,
    orient,
    orient_pairs,
    tra,
)
from causaldir.preprocessing.loading import load_pair

ROW_COUNT = 300
SITES = np.array(["north", "east", "west", "south"])


@pytest.fixture
def mixed(rng):
    """Draw a frame in which `treated` and `site` drive y."""
    is_treated, site = rng.random(ROW_COUNT) < 0.4, rng.integers(4, size=ROW_COUNT)
    age = rng.uniform(20, 80, ROW_COUNT)
    y = 2 * is_treated + np.array([0, 2, 0, 2])[site] + age / 20 + rng.normal(size=ROW_COUNT)
    return pd.DataFrame({"treated": is_treated, "site": SITES[site], "age": age, "y": y})


@pytest.mark.parametrize(
    ("draw_column", "expected"),
    [
        (lambda rng, n: rng.normal(size=n), "continuous"),
        (lambda rng, n: rng.integers(18, 90, n), "continuous"),
        (lambda rng, n: pd.date_range("2020", periods=n), "continuous"),
        (lambda rng, n: rng.poisson(1.2, n), "count"),
        (lambda rng, n: rng.negative_binomial(1, 0.1, n), "count"),
        (lambda rng, n: rng.choice([1.5, 2.5], n), "binary"),
        (lambda rng, n: rng.choice(["no", "yes", "NA"], n), "binary"),
        (lambda rng, n: rng.integers(1, 6, n), "ordinal"),
        (lambda rng, n: pd.cut(rng.random(n), 3, labels=["low", "mid", "high"]), "ordinal"),
        (lambda rng, n: rng.choice(SITES, n), "nominal"),
        (lambda rng, n: pd.Categorical(rng.choice(SITES, n)), "nominal"),
    ],
)
def test_types_are_inferred_from_the_dtype_and_the_values(mixed, rng, draw_column, expected):
    data = mixed.assign(x=draw_column(rng, ROW_COUNT))
    assert load_pair(data, "x", "y").x.type == expected
    assert load_pair(data, "y ~ x", None).x.type == expected


@pytest.mark.parametrize(
    "encode",
    [
        lambda column: column.astype(int),
        lambda column: column.astype("boolean"),
        lambda column: column.astype(object),
        lambda column: column.map({False: "no", True: "yes"}),
        lambda column: column.map({False: "FALSE", True: "TRUE"}),
        lambda column: column.astype("category"),
        lambda column: pd.Categorical.from_codes(column.astype(int), ["placebo", "drug"]),
        lambda column: pd.Categorical.from_codes(column.astype(int), ["b", "a"], ordered=True),
    ],
)
def test_every_encoding_of_a_binary_variable_gives_the_same_result(mixed, encode):
    data = mixed.assign(treated=encode(mixed.treated))
    np.testing.assert_array_equal(load_pair(data, "treated", "y").x.values, mixed.treated)
    result, expected = (orient(each, "y ~ treated", adjust="~ age") for each in (data, mixed))
    assert (result.reason_code, result.p_association) == (
        "unsupported_type",
        expected.p_association,
    )


def test_a_polars_frame_has_the_same_types(mixed):
    pair = load_pair(pl.from_pandas(mixed), "site", "treated")
    assert (pair.x.type, pair.y.type) == ("nominal", "binary")
    assert list(pair.x.labels.values()) == sorted(SITES)


@pytest.mark.parametrize("method", ["combined", "anm", "tra", "igci"])
@pytest.mark.parametrize("formula", ["y ~ treated", "site ~ y", 'I(site == "east") ~ y'])
def test_a_related_pair_of_another_type_is_undecided(mixed, formula, method):
    result = orient(mixed, formula, method=method)
    assert (result.verdict, result.reason_code) == ("undecided", "unsupported_type")
    assert result.p_association < 1e-4
    assert json.loads(json.dumps(result, allow_nan=False))["probability_forward"] is None


def test_an_unrelated_pair_of_another_type_has_no_association(mixed):
    assert orient(mixed, "site", "treated").reason_code == "no_association"
    assert set(compare(mixed, "age ~ site").tidy().reason_code) == {"no_association"}


def test_the_hint_to_give_the_order_runs(mixed):
    tiers = re.search(r"tiers=(\[\[.*\]\])", orient(mixed, "y ~ site").reason)[1]
    result = orient_pairs(mixed, tiers=json.loads(tiers)).results["site", "y"]
    assert (result.verdict, result.reason_code) == ("forward", "background_knowledge")


def test_the_names_of_nominal_levels_do_not_change_the_test(mixed):
    renamed = mixed.assign(site=mixed.site.map(dict(zip(SITES, "badc", strict=True))))
    p_values = [
        orient(data, "age ~ site", adjust="~ s(y)").p_association for data in (mixed, renamed)
    ]
    assert p_values[0] == pytest.approx(p_values[1], rel=1e-6)


def test_rows_sorted_by_a_nominal_variable_are_not_dependent(mixed):
    data = mixed.sort_values("site", key=lambda site: site.map(list(SITES).index), kind="stable")
    assert orient(data, "y ~ site").notes == []


def test_rows_in_the_blocks_of_a_design_are_not_dependent(rng):
    dose = np.tile(np.repeat([0.5, 1, 2], 10), 2)
    result = estimate_effect({"dose": dose, "y": 5 * dose + rng.normal(size=60)}, "y ~ dose")
    assert result.reason_code is None


@pytest.mark.parametrize("level_count", [2, 3])
def test_undeclared_clusters_of_a_treatment_withhold_the_interval(rng, level_count):
    arm = np.repeat(rng.permutation(42) % level_count, 10)
    y = arm + np.repeat(rng.normal(0, 0.7, 42), 10) + rng.normal(size=420)
    with pytest.warns(CausaldirWarning, match="cluster="):
        result = estimate_effect({"arm": arm, "y": y}, "y ~ arm")
    assert (result.reason_code, result.conf_low) == ("dependent_rows", None)


def test_a_categorical_of_numbers_is_nominal_for_an_effect(mixed, rng):
    data = mixed.assign(cylinders=pd.Categorical(rng.choice([4, 6, 8], ROW_COUNT)))
    assert estimate_effect(data, "y ~ cylinders").tidy().contrast.tolist() == ["6 - 4", "8 - 4"]
    assert load_pair(data, "cylinders", "y").x.type == "continuous"


@pytest.mark.parametrize("analyze", [direction_test, tra])
@pytest.mark.parametrize(
    ("column", "message"), [("treated", "only 2 distinct values"), ("site", "ordered=True")]
)
def test_direction_test_and_tra_refuse_other_types(mixed, analyze, column, message):
    with pytest.raises(DataError, match=rf"'{column}'.*{message}.*orient\(\)"):
        analyze(mixed, column, "y")


def test_declared_types_override_the_inference(mixed):
    data = mixed.assign(
        code=pd.factorize(mixed.site)[0] * 10, rank=pd.Categorical(mixed.site, SITES)
    )
    expected = orient(data, "y ~ site").p_association
    for result in (
        orient(data, "y ~ code", types={"code": "nominal"}),
        orient(data, "y ~ factor(code)"),
    ):
        assert result.reason_code == "unsupported_type"
        assert result.p_association == pytest.approx(expected)
    rank = load_pair(data, "rank", "y", types={"rank": "ordinal"}).x
    assert (rank.type, rank.labels) == ("ordinal", dict(enumerate(SITES, 1)))


def test_a_covariate_that_is_declared_nominal_is_a_factor(mixed):
    data = mixed.assign(code=pd.factorize(mixed.site)[0])
    declared = orient(data, "y ~ age", adjust="~ code", types={"code": "nominal"})
    assert declared.score == pytest.approx(orient(data, "y ~ age", adjust="~ site").score)


@pytest.mark.parametrize(
    ("types", "error_type", "message"),
    [
        ("nominal", ArgumentError, "must be a dict"),
        ({"site": "nomnal"}, ArgumentError, "nominal"),
        ({"sight": "nominal"}, ArgumentError, "`types`.*no column 'sight'"),
        ({"site": "ordinal"}, DataError, "labels without an order"),
        ({"y": "binary"}, DataError, "has 300 values"),
        ({"y": "count"}, DataError, 'Declare it "continuous"'),
        ({"y": "nominal"}, DataError, "300 labels"),
    ],
)
def test_invalid_types_name_the_cause(mixed, types, error_type, message):
    with pytest.raises(error_type, match=message):
        orient(mixed, "y ~ site", types=types)


def test_a_comparison_with_a_level_is_its_indicator(mixed):
    data = mixed.assign(site=mixed.site.where(mixed.index > 0))
    expected = (data.site != "east").where(data.site.notna()).astype(float)
    np.testing.assert_array_equal(load_pair(data, 'y ~ I("east" != site)', None).x.values, expected)
    with pytest.raises(FormulaError, match=r"no level 'East'.*'east'"):
        orient(data, 'y ~ I(site == "East")')


def test_a_screen_takes_categories_but_not_identifiers_or_text(mixed):
    data = mixed.assign(
        comment=mixed.index.map("text {}".format),
        patient_id=(mixed.index // 10).map("P{}".format),
        date=pd.date_range("2020", periods=ROW_COUNT),
    )
    screen = orient_pairs(data)
    assert {name for pair in screen.results for name in pair} == set(mixed)
    assert "'comment', 'patient_id', 'date'" in screen.notes[0]
    assert "site and y" in str(screen)


def test_a_binary_series_can_have_a_direction_from_time_order(rng):
    is_on = rng.random(ROW_COUNT) < 0.5
    y = np.roll(is_on, 1) * 1.5 + rng.normal(size=ROW_COUNT)
    result = orient({"on": is_on, "y": y, "t": range(ROW_COUNT)}, "y ~ on", time="t")
    assert (result.verdict, result.reason_code) == ("forward", "time_order")
    assert "on -> y" in str(result)


def test_the_lag_of_two_labels_is_that_of_their_indicator(mixed):
    data = mixed.assign(t=range(ROW_COUNT), label=mixed.treated.map({False: "no", True: "yes"}))
    result, expected = (
        estimate_effect(data, f"y ~ lag({name})", time="t") for name in ("label", "treated")
    )
    assert result.estimate == expected.estimate


def test_an_effect_needs_a_formula(mixed):
    with pytest.raises(FormulaError, match="effect ~ cause"):
        estimate_effect(mixed, "treated", "y")


def test_a_nominal_variable_between_clusters(mixed, rng):
    subject = np.arange(ROW_COUNT) // 5
    data = mixed.assign(
        subject=subject, arm=SITES[subject % 4], income=rng.normal(size=60)[subject]
    )
    result = orient(data.assign(y=data.y + 3 * (data.arm == "east")), "y ~ arm", cluster="subject")
    assert (result.level, result.reason_code) == ("between", "unsupported_type")
    with pytest.raises(DataError, match="nominal 'site' lacks"):
        orient(data, "income ~ site", cluster="subject")

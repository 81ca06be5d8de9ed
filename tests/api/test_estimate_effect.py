"""`estimate_effect`: its types, contrasts, groups, notes and errors."""

import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest

from causaldir import ArgumentError, CausaldirWarning, DataError, estimate_effect
from causaldir.results import EffectResult, GroupedEffects

ROW_COUNT = 300


@pytest.fixture
def data(rng):
    x, is_treated = rng.normal(size=ROW_COUNT), rng.random(ROW_COUNT) < 0.5
    site = rng.choice(["north", "south", "west"], ROW_COUNT)
    y = x + 2 * is_treated + (site == "west") + rng.normal(size=ROW_COUNT)
    return pd.DataFrame({"x": x, "treated": is_treated, "site": site, "y": y})


@pytest.mark.parametrize("formula", ["y ~ treated", "treated ~ y"])
def test_the_encodings_of_a_binary_column_agree(data, formula):
    expected = estimate_effect(data, formula)
    words = data["treated"].map({True: "yes", False: "no"})
    arms = pd.Categorical.from_codes(data["treated"].astype(int), ["placebo", "drug"])
    for column in (data["treated"].astype(int), 1.0 + data["treated"], words, arms):
        result = estimate_effect(data.assign(treated=column), formula)
        assert (result.estimate, result.std_error) == pytest.approx(
            (expected.estimate, expected.std_error)
        )


def test_the_summary_states_the_types_the_contrast_and_the_assumption(data):
    result = estimate_effect(data, "y ~ treated", adjust="~ x")
    lines = repr(result).splitlines()
    assert lines[2] == "data:  treated and y, n = 300; treated is binary"
    assert lines[7].split()[:5] == ["True", "-", "False", f"{result.estimate:.2f}", "0.13"]
    assert "This is a causal effect if treated drives y and no confounder is omitted." in lines


def test_the_default_contrast_is_the_third_quartile_against_the_first(data):
    quartiles = data["x"].quantile([0.25, 0.75]).tolist()
    result = estimate_effect(data, "y ~ x")
    assert result.estimate == estimate_effect(data, "y ~ x", contrast=quartiles).estimate
    assert result.conf_low < quartiles[1] - quartiles[0] < result.conf_high


def test_tied_quartiles_give_the_nearest_distinct_values(data):
    data["visits"] = np.resize([0] * 17 + [1, 2, 5], ROW_COUNT)
    assert estimate_effect(data, "y ~ visits").contrast == "1 - 0"


def test_a_contrast_of_two_levels_is_the_difference_of_their_rows(data):
    result = estimate_effect(data, "y ~ site")
    south, west = result.tidy()["estimate"]
    assert result.estimate is None
    chosen = estimate_effect(data, "y ~ site", contrast=("west", "south"))
    assert (chosen.contrast, chosen.estimate) == ("south - west", pytest.approx(south - west))


@pytest.mark.parametrize(
    ("formula", "contrast", "message"),
    [
        ("y ~ x", (1,), "must be two values of 'x'"),
        ("y ~ x", (1, 1), "must differ"),
        ("y ~ x", (0, np.inf), "finite number"),
        ("y ~ site", ("north", "east"), "holds 'east', but the levels of 'site'"),
    ],
)
def test_an_invalid_contrast_is_explained(data, formula, contrast, message):
    with pytest.raises(ArgumentError, match=message):
        estimate_effect(data, formula, contrast=contrast)


def test_a_contrast_beyond_the_data_warns(data):
    with pytest.warns(CausaldirWarning, match="outside the range of 'x'"):
        estimate_effect(data, "y ~ x", contrast=(0, 50))


def test_a_nominal_response_is_refused_with_a_term_that_runs(data):
    data = data.rename(columns={"site": "study site"})
    with pytest.raises(DataError, match="is nominal") as error_info:
        estimate_effect(data, "`study site` ~ x")
    term = re.search(r"I\(.*?\)", str(error_info.value))[0]
    assert estimate_effect(data, f"{term} ~ x").scale == "risk difference"


def test_separation_gives_a_finite_interval_of_possible_values(data):
    result = estimate_effect(data.assign(y=data["x"] > 0), "y ~ x")
    assert 0.9 < result.conf_low < result.estimate <= result.conf_high <= 1
    assert result.curve[["conf_low", "conf_high"]].stack().between(0, 1).all()


def test_a_declared_type_changes_the_family_but_not_the_estimand(data, rng):
    data["y"] = rng.poisson(1 + 2 * data["treated"])
    results = [
        estimate_effect(data, "y ~ treated", types={"y": name}) for name in ("count", "continuous")
    ]
    assert [result.family for result in results] == ["quasi-Poisson", "Gaussian"]
    assert results[0].estimate == pytest.approx(results[1].estimate, rel=0.01)


def test_a_higher_level_widens_the_interval(data):
    narrow, wide = (estimate_effect(data, "y ~ x", conf_level=level) for level in (0.8, 0.99))
    assert wide.conf_low < narrow.conf_low < narrow.conf_high < wide.conf_high
    assert "99% interval" in repr(wide)


def test_a_turning_curve_gets_a_note(data):
    assert not estimate_effect(data, "y ~ x").notes
    result = estimate_effect(data.assign(y=data["y"] - 2 * data["x"] ** 2), "y ~ x")
    assert "both rises and falls" in result.notes[0]


def test_a_covariate_that_determines_the_exposure_is_named(data, rng):
    data["age"] = rng.integers(40, 90, ROW_COUNT)
    data["treated"] = data["age"] >= 65
    with pytest.warns(CausaldirWarning, match="'age' nearly determines 'treated'"):
        result = estimate_effect(data, "y ~ treated", adjust="~ s(age)")
    assert len(result.notes) == 1


def test_dependent_rows_withhold_the_interval_until_time_is_declared(rng):
    data = pd.DataFrame(rng.normal(size=(ROW_COUNT, 2)).cumsum(axis=0), columns=["x", "y"])
    data["day"] = pd.date_range("2020", periods=ROW_COUNT)
    with pytest.warns(CausaldirWarning, match='pass time="day"'):
        result = estimate_effect(data, "y ~ x")
    assert result.reason_code == "dependent_rows"
    assert np.isfinite(result.estimate)
    assert result.std_error is result.conf_low is result.conf_high is result.p_value is None
    assert result.curve["conf_low"].isna().all()
    assert "The interval is withheld (dependent_rows)" in repr(result)
    declared = estimate_effect(data, "y ~ x", time="day")
    assert declared.conf_low < 0 < declared.conf_high
    assert "within a period" in repr(declared)
    assert estimate_effect(data, "y ~ x", check=False).std_error > 0


def test_each_group_equals_its_own_analysis_and_a_small_one_is_missing(data):
    data.loc[:4, "site"] = "tiny"
    grouped = estimate_effect(data, "y ~ treated", by="site")
    assert isinstance(grouped, GroupedEffects)
    table = grouped.tidy().set_index("site")
    expected = estimate_effect(data[data["site"] == "west"], "y ~ treated")
    assert table.loc["west", "estimate"] == grouped.results["west"].estimate == expected.estimate
    assert table.loc["tiny", "reason_code"] == "not_analysed"
    assert np.isnan(table.loc["tiny", "estimate"])
    assert "Not analysed:" in repr(grouped)


@pytest.mark.parametrize(("formula", "by"), [("y ~ site", None), ("treated ~ x", "site")])
def test_a_result_survives_pickle_and_json_and_has_every_export(data, formula, by):
    result = estimate_effect(data, formula, by=by)
    restored = pickle.loads(pickle.dumps(result))
    assert json.loads(json.dumps(result, allow_nan=False)) == restored == result.copy()
    assert len(restored.glance()) == 1
    for render in ("to_markdown", "to_latex", "to_html"):
        assert "Effect of" in getattr(restored, render)()


def test_latex_gives_both_limits_a_minus_sign(data):
    latex = estimate_effect(data, "y ~ treated", contrast=(True, False)).to_latex()
    assert latex.count("$-$") == 3


def test_arguments_are_checked_like_those_of_the_other_functions(data):
    assert isinstance(estimate_effect("y ~ x", data=data), EffectResult)
    with pytest.raises(ArgumentError, match="Did you mean adjust="):
        estimate_effect(data, "y ~ x", covariates="~ site")

"""Tests of background knowledge given as `tiers`."""

import json
import re
import warnings

import numpy as np
import pandas as pd
import pytest

from causaldir import CausaldirError, CausaldirWarning, DataError, orient_pairs

TIERS = [["age", "sex", "home town"], ["smoking", "dose"], ["sbp"]]


@pytest.fixture
def cohort(rng):
    """Draw a cohort in which smoking and sbp are associated only through age."""
    age = rng.uniform(20, 80, 800)
    is_male = rng.random(800) < 0.5
    town = rng.integers(3, size=800)
    dose = 3 * is_male + rng.normal(size=800)
    return pd.DataFrame(
        {
            "sbp": (age / 20) ** 2 + dose + town + rng.normal(size=800),
            "age": age,
            "sex": np.where(is_male, "M", "F"),
            "home town": np.array(["north", "east", "west"])[town],
            "smoking": age + rng.normal(0, 15, 800) > 50,
            "dose": dose,
            "unused": rng.normal(size=800),
        }
    )


def test_tiers_determine_the_direction_of_associated_pairs_across_tiers(cohort):
    screen = orient_pairs(cohort, tiers=TIERS)
    directed = screen.tidy().query("verdict != 'undecided'")
    assert set(zip(directed.x, directed.y, strict=True)) == {
        ("age", "smoking"),
        ("age", "sbp"),
        ("sex", "dose"),
        ("sex", "sbp"),
        ("dose", "sbp"),
        ("home town", "sbp"),
    }
    assert set(zip(directed.verdict, directed.reason_code, strict=True)) == {
        ("forward", "background_knowledge")
    }
    assert "if causal, this way" in str(screen.results["sex", "dose"]).replace("\n", " ")
    assert json.loads(json.dumps(screen, allow_nan=False))["tiers"] == TIERS


def test_a_pair_is_adjusted_for_the_tiers_before_both(cohort):
    results = orient_pairs(cohort, tiers=TIERS, adjust="~ unused").results
    assert results["age", "sbp"].adjust == "~ unused"
    assert (
        results["smoking", "sbp"].adjust == "~ unused + s(age) + factor(sex) + factor(`home town`)"
    )
    assert results["smoking", "sbp"].reason_code == "no_association"


def test_tiers_override_the_method_across_tiers_but_not_within_a_tier(base, rng):
    data = base.assign(z=rng.normal(size=200))
    assert orient_pairs(data, ["x", "y"], tiers=["y", "x"]).pairs[0]["verdict"] == "reverse"
    within_tier = orient_pairs(data, tiers=["z", ["x", "y"]]).results["x", "y"]
    assert (within_tier.reason_code, within_tier.adjust) == ("score_forward", "~ s(z)")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tiers": [["age"], ["SBP"]]}, "Did you mean 'sbp'"),
        ({"tiers": [["age", "sbp"], ["sbp"]]}, "twice"),
        ({"tiers": [["age", "sbp"]]}, "at least two tiers"),
        ({"tiers": TIERS, "columns": ["age", "unused"]}, "none of the `tiers`"),
        ({"tiers": TIERS, "by": "sex"}, "cannot also be in `tiers`"),
    ],
)
def test_invalid_arguments_raise_a_specific_error(cohort, settings, message):
    with pytest.raises(CausaldirError, match=message):
        orient_pairs(cohort, **settings)


def simulate_tier_confounding(rng, effect=0.0, n=400):
    """Simulate t and y that are both nonlinear in age, with an `effect` of t on y."""
    age = rng.uniform(-2, 2, n)
    t = age**2 + rng.normal(size=n)
    return pd.DataFrame({"age": age, "t": t, "y": age**2 + effect * t + rng.normal(size=n)})


@pytest.mark.parametrize(
    "transform",
    [
        lambda data: data,
        lambda data: data.assign(t=data.t > 1),
        lambda data: data.assign(age=data.age.where(data.index % 4 > 0)),
        lambda data: data.assign(age=pd.cut(data.age, 16).cat.codes.map("band {}".format)),
        lambda data: data.assign(age=pd.cut(data.age, 30).cat.codes.astype(int) * 11 % 30),
    ],
    ids=["numeric", "binary", "missing", "factor", "numbered labels"],
)
def test_a_direction_that_the_rest_of_its_tier_explains_is_withheld(transform, rng):
    data = transform(simulate_tier_confounding(rng)).assign(copy=lambda data: data.t)
    with pytest.warns(CausaldirWarning):
        screen = orient_pairs(data, tiers=[["age", "t", "copy"], ["y"]])
    result = screen.results["t", "y"]
    assert (result.verdict, result.reason_code) == ("undecided", "residual_confounding")
    tiers = json.loads(re.search(r"tiers=(\[.*\]\])", result.notes[0])[1])
    assert tiers == [["age"], ["t", "copy"], ["y"]]
    with warnings.catch_warnings(action="ignore"):  # for numbered labels, about s(age)
        assert orient_pairs(data, ["t", "y"], tiers=tiers).pairs[0]["verdict"] == "undecided"


def test_a_direction_that_the_rest_of_its_tier_does_not_explain_stands(rng):
    data = simulate_tier_confounding(rng, effect=0.5)
    results = orient_pairs(data, tiers=[["age", "t"], ["y"]]).results
    assert results["t", "y"].verdict == results["age", "y"].verdict == "forward"


def test_many_weak_confounders_in_a_wide_tier_withhold_a_direction(rng):
    data = pd.DataFrame(rng.normal(size=(400, 67))).add_prefix("z")
    tier = [*data, "t"]
    t, y = rng.normal(data.sum(axis=1), 3, (2, 400))
    with pytest.warns(CausaldirWarning):
        screen = orient_pairs(data.assign(t=t, y=y), ["t", "y"], tiers=[tier, ["y"]])
    assert screen.pairs[0]["reason_code"] == "residual_confounding"


def test_an_earlier_tier_can_be_wide(rng):
    data = pd.DataFrame(rng.normal(size=(300, 120))).add_prefix("z")
    tier = list(data)
    x = rng.normal(size=300)
    screen = orient_pairs(data.assign(x=x, y=rng.normal(x)), ["x", "y"], tiers=[tier, "x", "y"])
    assert screen.pairs[0]["verdict"] == "forward"


def test_aliased_columns_of_an_earlier_tier_are_dropped_with_a_note(cohort):
    indicators = pd.get_dummies(cohort["home town"])
    data = cohort.join(indicators).assign(wave=1, months=12 * cohort.age)
    tiers = [["age", "months", "wave", *indicators, "home town"], ["dose"], ["sbp"]]
    screen = orient_pairs(data, ["age", "west", "dose", "sbp"], tiers=tiers)
    assert (
        screen.results["dose", "sbp"].verdict == screen.results["age", "sbp"].verdict == "forward"
    )
    (note,) = (note for note in screen.notes if "aliased" in note)
    assert all(name in note for name in ("s(months)", "wave", "west", "home town"))


def test_tier_columns_that_cost_most_rows_are_named(rng):
    data = (
        pd.DataFrame(rng.normal(size=(400, 12))).add_prefix("z").mask(rng.random((400, 12)) < 0.2)
    )
    tier = list(data)
    data[["x", "y"]] = rng.normal(size=(400, 2))
    screen = orient_pairs(data, ["x", "y"], tiers=[tier, ["x", "y"]])
    for text in (screen.pairs[0]["reason"], screen.notes[0]):
        assert "Missing values in the covariates cost" in text
        assert all(repr(name) in text for name in tier)


def test_formatted_numbers_in_a_tier_are_refused(cohort):
    data = cohort.assign(rate=[f"{value:.1f}%".replace(".", ",") for value in cohort.age.round()])
    tiers = [["rate"], ["dose", "sbp"]]
    with pytest.raises(DataError, match=r"'rate' holds text such as '20,0%'.*astype"):
        orient_pairs(data, tiers=tiers)
    assert orient_pairs(data.astype({"rate": "category"}), tiers=tiers).pairs[0]["n"] > 700

import json
import pickle

import numpy as np
import pandas as pd
import pytest

from causaldir import ArgumentError, compare, orient, orient_pairs, simulate, tra


@pytest.fixture
def linear(rng):
    """A linear-Gaussian pair, an unrelated column and a binary effect."""
    depth, noise, other = rng.normal(size=(3, 400))
    columns = {"depth": depth, "density": depth + noise, "other": other}
    return pd.DataFrame(columns).assign(flag=depth + rng.normal(size=400) > 0)


@pytest.fixture(scope="module")
def weak_pairs():
    """Small, noisy pairs, of which the data decide some."""
    return [simulate("cubic", 60, seed=seed, noise=2.5) for seed in range(12)]


def normalize_text(result):
    return " ".join(str(result).split())


@pytest.mark.parametrize("prior", [0.02, 0.3, 0.5, 0.9])
def test_the_prior_multiplies_the_odds_and_leaves_the_probabilities(weak_pairs, prior):
    plain, result = orient(weak_pairs[0], "y ~ x"), orient(weak_pairs[0], "y ~ x", prior=prior)
    for key in ("probability_forward", "probability_reverse", "probability_neither", "score"):
        assert result[key] == plain[key]
    expected_odds = prior / (1 - prior) * plain.probability_forward / plain.probability_reverse
    assert result.posterior_forward / result.posterior_reverse == pytest.approx(expected_odds)
    assert result.posterior_forward + result.posterior_reverse == pytest.approx(1)
    assert plain.posterior_forward is plain.posterior_reverse is plain.prior is None


def test_an_even_prior_changes_no_verdict(weak_pairs, linear):
    for data in [*weak_pairs, linear.rename(columns={"depth": "x", "density": "y"})]:
        plain, result = orient(data, "y ~ x"), orient(data, "y ~ x", prior=0.5)
        assert (result.verdict, result.reason_code) == (plain.verdict, plain.reason_code)


def test_the_verdict_is_monotone_in_the_prior_and_mirrors_a_swap(weak_pairs):
    sign_by_verdict = {"reverse": -1, "undecided": 0, "forward": 1}
    priors = [0, 0.001, 0.05, 0.3, 0.5, 0.7, 0.95, 1]
    codes = set()
    for data in weak_pairs[:6]:
        results = [orient(data, "y ~ x", prior=prior, check=False) for prior in priors]
        signs = [sign_by_verdict[result.verdict] for result in results]
        assert signs == sorted(signs)
        swapped = [orient(data, "x ~ y", prior=1 - prior, check=False) for prior in priors]
        assert [-sign_by_verdict[result.verdict] for result in swapped] == signs
        codes |= {result.reason_code for result in results}
    assert {"score_forward", "prior_knowledge", "prior_conflict"} <= codes


@pytest.mark.parametrize("effect", ["density", "flag"])
def test_a_direction_from_the_prior_has_its_own_code_and_the_summary_says_so(linear, effect):
    assert orient(linear, "depth", effect).verdict == "undecided"
    result = orient(linear, "depth", effect, prior=0.97)
    assert (result.verdict, result.reason_code) == ("forward", "prior_knowledge")
    assert result.p_value == result.p_association
    assert f"depth -> {effect} rests on the prior" in normalize_text(result)
    assert f"prior: 0.97 for depth -> {effect}" in normalize_text(result.summary(details=True))
    assert orient(linear, "depth", effect, prior=0.55).verdict == "undecided"
    assert json.loads(json.dumps(result, allow_nan=False)) == pickle.loads(pickle.dumps(result))


def test_a_direction_that_the_data_give_keeps_its_code(base):
    assert orient(base, "y ~ x", prior=0.9).reason_code == "score_forward"


@pytest.mark.parametrize("prior", [0.999, 1])
def test_a_prior_creates_no_association(linear, prior):
    for effect in ("other", "I(other > 0)"):
        result = orient(linear, f"{effect} ~ depth", prior=prior)
        assert (result.verdict, result.reason_code) == ("undecided", "no_association")


def test_a_check_withholds_the_direction_of_a_prior(rng):
    walks = pd.DataFrame(rng.normal(size=(500, 2)).cumsum(axis=0), columns=["x", "y"])
    with pytest.warns(UserWarning, match="time="):
        result = orient(walks, "y ~ x", prior=1)
    assert result.reason_code == "dependent_rows"
    assert result.withheld == {"verdict": "forward", "reason_code": "prior_knowledge"}


@pytest.mark.parametrize(
    "prior",
    [
        np.float64(0.95),
        {"depth -> density": 0.95},
        {"density<-depth": 0.95},
        {"density -> depth": 0.05, "depth -> density": 0.95},
        {("depth", "density"): 0.95, "other -> flag": 0.2},
    ],
)
def test_every_form_of_a_prior_gives_the_same_result(linear, prior):
    assert orient(linear, "density ~ depth", prior=prior).prior == pytest.approx(0.95)


def test_a_prior_names_a_term_its_column_or_a_name_with_an_arrow(linear):
    for key in ("depth -> exp(density)", "depth -> density"):
        assert orient(linear, "exp(density) ~ depth", prior={key: 0.8}).prior == 0.8
    renamed = linear.rename(columns={"depth": "a -> b"})
    assert orient(renamed, "a -> b", "density", prior={"a -> b -> density": 0.8}).prior == 0.8


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (90, "probability from 0 to 1"),
        (np.nan, "probability from 0 to 1"),
        (True, "probability from 0 to 1"),
        ("depth -> density", "or a dict such as"),
        ({"depth -> density": "high"}, r"prior\['depth -> density'\] must be"),
        ({"depth causes density": 0.9}, "is not a direction"),
        ({"depth -> densty": 0.9}, "Did you mean 'density'"),
        ({"depth -> depth": 0.9}, "two different variables"),
        ({"depth -> other": 0.9}, "no entry for 'depth' and 'density'"),
        ({"depth -> density": 0.9, "density -> depth": 0.3}, "sum to 1"),
    ],
)
def test_an_invalid_prior_is_refused(linear, prior, message):
    with pytest.raises(ArgumentError, match=message):
        orient(linear, "density ~ depth", prior=prior)


def test_a_method_without_probabilities_refuses_a_prior_by_name(base):
    with pytest.raises(ArgumentError, match='Method "igci" gives no probabilities'):
        orient(base, "y ~ x", method="igci", prior=0.9)
    with pytest.raises(ArgumentError, match='Method "tra" gives no probabilities'):
        orient_pairs(base, method="tra", prior={"x -> y": 0.9})
    for function in (tra, compare):
        with pytest.raises(ArgumentError, match=f"{function.__name__}.. has no argument `prior`"):
            function(base, "y ~ x", prior=0.9)


def test_a_screen_applies_each_prior_to_its_own_pair(linear):
    screen = orient_pairs(linear, prior={"density -> depth": 0.97, "depth -> other": 0.99})
    table = screen.tidy().set_index(["x", "y"])
    assert table.verdict[table.verdict != "undecided"].to_dict() == {
        ("depth", "density"): "reverse"
    }
    assert table.reason_code["depth", "other"] == "no_association"
    assert table.posterior_forward.count() == 2
    assert "the prior" in str(screen)
    assert "dashed" in screen.to_dot()
    with pytest.raises(ArgumentError, match="must name each pair"):
        orient_pairs(linear, prior=0.9)


def test_a_prior_against_the_tiers_or_the_lags_is_refused(linear):
    with pytest.raises(ArgumentError, match="by `tiers` 'depth' comes first"):
        orient_pairs(linear, tiers=[["depth"], ["density"]], prior={"density -> depth": 0.9})
    with pytest.raises(ArgumentError, match="by the lags"):
        orient(linear.assign(t=range(400)), "density ~ lag(depth)", time="t", prior=0.1)


def test_each_subgroup_uses_the_prior(linear):
    data = linear.assign(half=np.arange(400) % 2)
    grouped = orient(data, "density ~ depth", by="half", prior=0.98)
    assert [row["reason_code"] for row in grouped.rows] == ["prior_knowledge"] * 2


def test_a_forced_answer_follows_the_posterior(base):
    result = orient(base, "y ~ x", abstain="never", prior=0)
    assert (result.verdict, result.reason_code) == ("reverse", "prior_knowledge")
    assert "rests on the prior" in result.reason

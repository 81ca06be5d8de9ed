"""The contract that every registered method must satisfy."""

import json
import pickle
import random
import warnings

import numpy as np
import pandas as pd
import pytest

from causaldir import METHODS, ArgumentError, CausaldirWarning, orient, simulate

pytestmark = pytest.mark.parametrize("method", METHODS)
MODEL_BASED_METHODS = ("combined", "location-scale")
FAST_OPTIONS = {"tra-c": {"n_bootstrap": 39}, "comic": {"steps": 300, "n_subsamples": 8}}
SWAPPED_VERDICTS = {"forward": "reverse", "reverse": "forward", "undecided": "undecided"}


def run_method(data, formula, method, **settings):
    options = FAST_OPTIONS.get(method, {})
    return orient(data, formula, method=method, **{"seed": 1, **options, **settings})


def assert_valid_result(result):
    assert result.verdict in SWAPPED_VERDICTS
    assert json.loads(json.dumps(result, allow_nan=False)) == result
    assert 0 < result.p_value <= 1
    assert result.verdict == "undecided" or result.p_value <= result.alpha
    text = str(result)
    assert text.isascii()
    assert max(map(len, text.splitlines())) <= 80


def test_result_is_a_plain_dict_with_the_shared_keys(method, base):
    result = run_method(base, "y ~ x", method)
    assert_valid_result(result)
    assert (result.method, result.x, result.y, result.n) == (method, "x", "y", 200)
    assert result.seed == (None if method in MODEL_BASED_METHODS else 1)
    assert (result.score is None) == (method == "anm")
    builtin_types = {str, int, float, bool, list, dict, type(None)}
    assert {type(value) for value in result.values()} <= builtin_types
    assert result.reason_code in str(result.summary())
    assert not hasattr(result, "verdcit")


def test_result_survives_pickle_and_copy(method, base):
    result = run_method(base, "y ~ x", method)
    frame = result.augment()
    for duplicate in (pickle.loads(pickle.dumps(result)), result.copy()):
        assert (duplicate, str(duplicate)) == (result, str(result))
        pd.testing.assert_frame_equal(duplicate.augment(), frame)


def test_frames_have_the_same_columns_for_every_method(method, base):
    result, reference = run_method(base, "y ~ x", method), run_method(base, "y ~ x", "igci")
    for name, row_count in (("tidy", 2), ("glance", 1), ("augment", 200)):
        assert list(getattr(result, name)().columns) == list(getattr(reference, name)().columns)
        assert len(getattr(result, name)()) == row_count


def test_the_recorded_seed_reproduces_the_result_for_any_n_jobs(method):
    data = simulate("cubic", 700, seed=1, noise=2)
    first = run_method(data, "y ~ x", method, seed=None)
    assert run_method(data, "y ~ x", method, seed=first.seed, n_jobs=3) == first


def test_the_input_and_the_global_random_state_are_unchanged(method, base):
    base.loc[3, "x"] = np.nan
    before = base.copy(), random.getstate(), pickle.dumps(np.random.get_state())  # noqa: NPY002
    run_method(base, "y ~ x", method, seed=None)
    pd.testing.assert_frame_equal(base, before[0])
    assert (random.getstate(), pickle.dumps(np.random.get_state())) == before[1:]  # noqa: NPY002


@pytest.mark.parametrize("digits", [12, 1])
def test_a_swap_mirrors_the_result(method, base, digits):
    original, swapped = (
        run_method(base.round(digits), formula, method) for formula in ("y ~ x", "x ~ y")
    )
    assert swapped.verdict == SWAPPED_VERDICTS[original.verdict]
    if method != "anm":
        assert (swapped.score, swapped.p_value) == (-original.score, original.p_value)


@pytest.mark.parametrize("digits", [12, 1])
@pytest.mark.parametrize("units", [[1e3, 0.37], [1e150, 1e-150]])
def test_the_result_is_invariant_to_units_and_row_order(method, base, digits, units):
    data = base.round(digits)
    before, after = (
        run_method(d, "y ~ x", method) for d in (data, (data.sort_values("y") + 5) * units)
    )
    assert after.verdict == before.verdict
    assert after.score == pytest.approx(before.score, abs=1e-6)


@pytest.mark.parametrize(
    "curve", [lambda x: 2 * x + 1, np.exp, np.square, np.abs, lambda x: np.sin(3 * x), np.round]
)
def test_an_exact_function_is_undecided(method, base, curve):
    data = base.assign(y=curve(base.x))
    if method == "anm":  # R's test detects only functions that its spline fits exactly
        data["y"] = 2 * base.x + 1
    for formula in ("y ~ x", "x ~ y"):
        assert run_method(data, formula, method).reason_code == "deterministic"


def test_linear_gaussian_and_unrelated_pairs_are_undecided(method, rng):
    gaussian = run_method(simulate("linear-confounding", 400, seed=1), "y ~ x", method)
    assert gaussian.reason_code == "linear_gaussian"
    unrelated = run_method({"x": rng.exponential(size=300), "y": rng.random(300)}, "y ~ x", method)
    assert unrelated.reason_code == ("both_independent" if method == "anm" else "no_association")
    assert "no relationship at all" in unrelated.reason


@pytest.mark.parametrize(
    "degrade_data",
    [
        lambda d: d.head(20),
        lambda d: d.assign(x=d.x.where(d.index > 0, 1e12)),
        lambda d: d.assign(x=d.x.where(d.index > 0, 1e100), y=d.y.where(d.index > 0, -1e30)),
        lambda d: d.assign(x=d.x.where(d.index < 2, 0)),
        lambda d: d.where(d.index.to_series() < 2, 0, axis=0),
        lambda d: d.clip(-1, 1).round(),
    ],
    ids=["20 rows", "outlier", "two outliers", "99% ties", "99% ties in both", "three values"],
)
def test_degenerate_data_give_a_valid_result(method, base, degrade_data):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CausaldirWarning)
        result = run_method(degrade_data(base), "y ~ x", method)
    assert_valid_result(result)
    assert np.isfinite(result.augment().to_numpy()).all(axis=1).sum() == result.n


@pytest.mark.parametrize("adjust", [None, "~ z"])
@pytest.mark.parametrize("abstain", ["stability", "copula", "never"])
def test_every_score_works_under_every_rule(method, abstain, adjust, base, rng):
    if method == "anm":
        with pytest.raises(ArgumentError, match="resit"):
            run_method(base, "y ~ x", method, abstain=abstain)
        return
    data = base.assign(z=rng.normal(size=200))
    result = run_method(
        data, "y ~ x", method, abstain=abstain, adjust=adjust, n_subsamples=10, n_bootstrap=19
    )
    assert result.score == run_method(data, "y ~ x", method, abstain="never", adjust=adjust).score
    if abstain == "never":
        assert result.verdict == ("forward" if result.score > 0 else "reverse")
    else:
        assert_valid_result(result)
        assert (abs(result.score) > result.threshold) == (result.p_value <= result.alpha)


def test_names_are_escaped_and_unknown_options_raise(method, base):
    name = "<script>$a_b$\n" + "long " * 30
    result = orient(base.rename(columns={"x": name}), name, "y", method=method, seed=1)
    assert "&lt;script&gt;" in result._repr_html_()
    assert "<script>" not in result.summary()._repr_html_()
    assert max(map(len, str(result).splitlines())) <= 80
    with pytest.raises(ArgumentError, match="no option `kk`"):
        orient(base, "y ~ x", method=method, kk=3)


def test_an_attribute_and_its_key_never_differ(method, base):
    result = run_method(base, "y ~ x", method)
    result.verdict, result.custom = "edited", 1
    result["custom"] = 2
    assert (result["verdict"], result.custom) == ("edited", 2)


def test_a_setting_that_had_no_effect_is_none_and_not_printed(method, base):
    if method != "anm":
        first, second = (orient(base, "y ~ x", method=method, abstain="never") for _ in range(2))
        assert [first[key] for key in ("alpha", "n_subsamples", "n_bootstrap")] == [None] * 3
        assert (first.seed is None) == (first.score == second.score) == ("seed" not in str(first))


def test_a_numpy_generator_is_accepted_as_the_seed(method, base):
    first, second = (
        run_method(base, "y ~ x", method, seed=np.random.default_rng(5)) for _ in range(2)
    )
    assert first == second == run_method(base, "y ~ x", method, seed=first.seed)


@pytest.mark.parametrize("adjust", [None, "~ z"])
def test_fits_and_augment_give_the_same_predictions(method, adjust, base, rng):
    z = rng.normal(size=200)
    data = base.assign(z=z, y=base.y + z)
    result = run_method(data, "y ~ x", method, adjust=adjust)
    for direction, predictor in (("forward", "x"), ("reverse", "y")):
        model = result.fits[direction]
        predicted = model.predict(data[[predictor, "z"] if adjust else [predictor]].to_numpy())
        assert predicted == pytest.approx(result.augment()[f"fitted_{direction}"], abs=1e-8)
        if method in MODEL_BASED_METHODS:
            assert model.statistics_["edof"] == result[f"edf_{direction}"]


def test_tidy_matches_each_direction_with_its_statistic(method, base):
    result = run_method(base, "y ~ x", method)
    rows = result.tidy()[["direction", "predictor", "response", "statistic"]].to_numpy().tolist()
    assert rows == [
        ["forward", "x", "y", result.statistic_forward],
        ["reverse", "y", "x", result.statistic_reverse],
    ]


def test_the_reason_names_the_direction_that_the_score_favours(method, base):
    for formula in ("y ~ x", "x ~ y"):
        result = run_method(base, formula, method)
        if result.score:
            assert result["forward" if result.score > 0 else "reverse"] in result.reason

"""Tests of `compare`."""

import json
import pickle

import pytest

from causaldir import METHODS, ArgumentError, CausaldirWarning, compare, orient


def test_each_result_equals_that_of_orient(base):
    comparison = compare(base, "y ~ x", seed=4)
    assert comparison.tidy().method.tolist() == list(METHODS[:-3])
    assert METHODS[-3:] == ("rcc", "ncc", "comic")
    for name, result in comparison.results.items():
        assert result == orient(base, "y ~ x", method=name, seed=4)
    assert comparison == compare(base, "x", "y", seed=4, n_jobs=1)
    assert json.loads(json.dumps(comparison, allow_nan=False)) == comparison
    assert pickle.loads(pickle.dumps(comparison)) == comparison
    assert max(map(len, str(comparison).splitlines())) <= 80


def test_disagreement_is_reported_without_an_aggregate_verdict(rng):
    x = rng.exponential(size=1000)
    data = {"x": x, "y": x**0.5 + rng.uniform(-0.3, 0.3, 1000)}
    comparison = compare(data, "y ~ x", methods=["RESIT", "igci"], seed=1)
    assert comparison.tidy().verdict.tolist() == ["forward", "reverse"]
    assert comparison.disagreement
    assert "verdict" not in comparison
    assert "The methods disagree: x -> y by resit; y -> x by igci." in str(comparison)


def test_an_error_in_one_method_does_not_stop_the_others(base):
    with pytest.warns(CausaldirWarning, match="were unused"):
        comparison = compare(base.round(), "y ~ s(x, k=9)", methods=["anm", "igci"], seed=1)
    assert comparison.rows[0]["reason_code"] == "not_analysed"
    assert list(comparison.results) == ["igci"]


def test_an_unknown_method_raises_with_a_suggestion(base):
    with pytest.raises(ArgumentError, match="Did you mean 'resit'"):
        compare(base, "y ~ x", methods=["resist"])


def test_alpha_applies_to_every_method(base):
    comparison = compare(base, "y ~ x", methods=["anm", "igci"], alpha=0.3, seed=1)
    assert [result.alpha for result in comparison.results.values()] == [0.3, 0.3]

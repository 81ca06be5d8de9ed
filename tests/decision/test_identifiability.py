"""Tests of unidentifiable pairs, and of similar pairs that are identifiable."""

import numpy as np
import pytest

from causaldir import orient


@pytest.mark.parametrize("replicates", [10, 200])
@pytest.mark.parametrize("curve", [np.sqrt, lambda dose: (dose - 3.3) ** 2])
@pytest.mark.parametrize("digits", [1, 12])
def test_dose_groups_that_do_not_overlap_are_not_deterministic(rng, replicates, curve, digits):
    dose = np.repeat([1.0, 2, 4, 8], replicates)
    response = (100 * curve(dose) + 2 * rng.normal(size=len(dose))).round(digits)
    result = orient({"x": dose, "y": response}, "y ~ x")
    assert result.reason_code in ("score_forward", "weak_evidence")
    assert result.score > 0


@pytest.mark.parametrize(
    "transform",
    [np.round, lambda x: np.digitize(x, [-1, 0, 1]), lambda x: np.exp(x).round(1), np.abs],
)
def test_a_rounded_or_binned_function_is_deterministic(rng, transform):
    draws = rng.normal(size=(10, 300))
    codes = [orient({"x": x, "y": transform(x)}, "y ~ x").reason_code for x in draws]
    assert codes.count("deterministic") >= 9


def test_a_designed_dose_is_not_linear_gaussian(rng):
    dose, block = np.tile([0, 0.2, 0.4, 0.6], 18), np.repeat(list("abcdef"), 12)
    for noise in rng.normal(size=(10, 72)):
        result = orient({"x": dose, "y": 5 * dose + noise, "b": block}, "y ~ x", adjust="~ b")
        assert result.reason_code != "linear_gaussian"


def test_shared_heteroscedasticity_from_a_covariate_is_not_an_association(rng, within_level):
    def is_associated():
        z = rng.uniform(0, 3, 400)
        x, y = np.exp(z) * rng.normal(size=(2, 400))
        return orient({"x": x, "y": y, "z": z}, "y ~ x", adjust="~ s(z)").p_association <= 0.05

    assert within_level([is_associated() for _ in range(25)], 0.05)

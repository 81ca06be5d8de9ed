from functools import partial

import numpy as np
import pytest

import causaldir
from causaldir import simulate

orient = partial(causaldir.orient, method="location-scale")


@pytest.mark.parametrize("alpha", [0.001, 0.1, 0.5])
def test_the_threshold_is_where_the_p_value_reaches_alpha(alpha):
    data = simulate("near-linear", 150, seed=1)
    p_value = orient(data, "y ~ x").p_value
    at_boundary = orient(data, "y ~ x", alpha=p_value)
    assert at_boundary.threshold == pytest.approx(abs(at_boundary.score))
    assert (orient(data, "y ~ x", alpha=alpha).verdict != "undecided") == (p_value <= alpha)


def test_the_result_does_not_depend_on_the_seed(base):
    first, second = orient(base, "y ~ x"), orient(base, "y ~ x", seed=2)
    assert (first, str(first)) == (second, str(second))
    assert (first.seed, first.n_subsamples) == (None, None)


@pytest.mark.parametrize("adjust", [None, "~ z"])
def test_the_variation_of_subsample_scores_matches_the_standard_error(adjust, rng):
    x, z, noise = rng.normal(size=(3, 300))
    data = {"x": 1000 * x, "y": x**2 + 5 * z * bool(adjust) + noise, "z": z}
    result = orient(data, "y ~ x", abstain="stability", adjust=adjust, n_subsamples=25, seed=1)
    assert result.resampled_scores.mean() == pytest.approx(result.score, abs=result.standard_error)
    assert 2 * result.resampled_scores.std() == pytest.approx(result.standard_error, rel=0.5)


def test_a_cause_with_few_distinct_values_gets_a_note(rng):
    dose = rng.integers(0, 6, 400)
    result = orient({"dose": dose, "y": np.sqrt(dose) + 0.2 * rng.normal(size=400)}, "dose ~ y")
    assert result.verdict == "reverse"
    assert "'dose' has only 6 values" in result.notes[0]


def test_adjusted_fitted_values_contain_no_jitter(rng):
    x, group = rng.integers(0, 8, 400), rng.integers(0, 2, 400)
    data = {"x": x, "y": np.round(x**2 / 8 + group + rng.normal(size=400)), "group": group}
    frame = orient(data, "y ~ x", adjust="~ group").augment()
    assert frame.fitted_forward.groupby([x, group]).agg(np.ptp).max() < 1e-9

import itertools

import numpy as np
import pytest

from causaldir import orient

pytestmark = pytest.mark.filterwarnings("ignore::causaldir.CausaldirWarning")


def run_location_scale(x, y, z=None):
    adjust = None if z is None else "~ z"
    data = {"x": x, "y": y, "z": x if z is None else z}
    return orient(data, "x", "y", method="location-scale", abstain="never", adjust=adjust)


def simulate_quadratic(rng, n=500):
    x = rng.normal(size=n)
    return x, x + 0.5 * x**2 + 0.7 * rng.normal(size=n)


def test_a_strongly_nonlinear_pair_has_a_small_p_value():
    x, noise = np.random.default_rng(0).normal(size=(2, 1000))
    result = run_location_scale(x, x**2 + noise / 2)
    assert result.score > 0
    assert result.p_value < 1e-12
    assert result.score == pytest.approx(result.statistic_reverse - result.statistic_forward)


@pytest.mark.parametrize("digits", [0, 1, 9])
def test_the_score_is_antisymmetric_and_invariant_to_row_order_and_units(digits):
    rng = np.random.default_rng(1)
    x, y = np.round(simulate_quadratic(rng), digits)
    result = run_location_scale(x, y)
    order = rng.permutation(len(x))
    assert (run_location_scale(y, x).score, run_location_scale(y, x).p_value) == (
        -result.score,
        result.p_value,
    )
    for a, b in ((0.0137, -291.7), (1e150, 1e-150)):
        transformed = run_location_scale(a * (x[order] + 40), b * (y[order] - 3))
        assert transformed.score == pytest.approx(result.score, abs=1e-8)
        assert transformed.statistic_forward == pytest.approx(
            result.statistic_forward + np.log(abs(a * b))
        )


def test_costs_estimate_the_joint_entropy():
    x, noise = np.random.default_rng(2).normal(size=(2, 20000))
    result = run_location_scale(3 * x, x + 2 * noise)
    entropy = np.log(2 * np.pi * np.e * 3 * 2)
    assert [result.statistic_forward, result.statistic_reverse] == pytest.approx(
        [entropy] * 2, abs=0.02
    )


def test_costs_given_covariates_estimate_the_conditional_entropy():
    z, u, noise = np.random.default_rng(3).normal(size=(3, 2000))
    x = z + u
    y = x**2 + 3 * z + noise / 2
    result = run_location_scale(x, y, z)
    assert result.statistic_forward == pytest.approx(np.log(np.pi * np.e), abs=0.1)
    assert result.score > 5 * result.standard_error


def test_unequal_covariate_effects_give_no_direction():
    z, u, noise = np.random.default_rng(10).normal(size=(3, 2000))
    assert run_location_scale(3 * z + u, u + noise, z).p_value > 0.01


@pytest.mark.parametrize("n", [20, 300])
def test_degenerate_columns_give_finite_results(n):
    x, noise = np.random.default_rng(4).normal(size=(2, n))
    rows = np.arange(n)
    columns = x, 2 * x + 1, np.exp(20 * noise), rows % 3.0, np.where(rows < 2, x, 0)
    columns += np.where(rows == 0, 1e12, x), np.where(rows == 0, 1e-7, x > 0)
    columns += np.where(rows < 2, rows, 1e20), np.where(rows == 0, 1e39, rows == 1)
    for a, b in itertools.combinations(columns, 2):
        result = run_location_scale(a, b)
        assert np.isfinite([result.score, result.standard_error]).all()
        assert np.isfinite(result.fits["forward"].prediction_intervals(a)).all()


@pytest.mark.parametrize("transform", [np.positive, np.exp])
def test_prediction_and_confidence_intervals_have_their_coverage(transform):
    rng = np.random.default_rng(6)
    x = rng.uniform(-2, 2, 2000)
    y = 100 + 10 * transform(np.sin(x) + 0.5 * np.exp(x / 4) * rng.normal(size=2000))
    model, true_median = run_location_scale(x, y).fits["forward"], 100 + 10 * transform(np.sin(x))
    assert np.abs(model.predict(x) - true_median).mean() < 0.1 * y.std()
    lower, upper = model.prediction_intervals(x).T
    assert np.mean((lower <= y) & (y <= upper)) == pytest.approx(0.95, abs=0.015)
    low, high = model.confidence_intervals(x).T
    assert np.mean((low <= true_median) & (true_median <= high)) > 0.8
    assert np.median((high - low) / (upper - lower)) < 0.15


def test_the_level_holds_for_two_measurements_of_a_latent_variable():
    rng, p_values = np.random.default_rng(7), []
    for transform, n in itertools.product([np.positive, np.exp, np.round], [50, 250] * 35):
        measurements = transform(rng.standard_t(6, n) + 0.6 * rng.normal(size=(2, n)))
        p_values.append(run_location_scale(*measurements).p_value)
    assert 0.02 < np.mean(np.array(p_values) <= 0.1) < 0.14
    assert np.mean(np.array(p_values) <= 0.01) < 0.03


def simulate_digit_preference(rng):
    x, y = simulate_quadratic(rng)
    return x, np.where(rng.random(500) < 0.6, y.round(), y.round(1))


def simulate_censored_effect(rng):
    x, y = simulate_quadratic(rng)
    return x, np.maximum(y - 1, 0) ** 2


def simulate_rounded_effect(rng):
    x, y = simulate_quadratic(rng)
    return x, y.round()


def simulate_skewed_effect(rng):
    x = rng.random(500)
    return x, np.exp(4 * x + rng.normal(size=500))


def simulate_bounded_effect(rng):
    x, y = simulate_quadratic(rng)
    return x, np.tanh(y)


def simulate_skewed_cause(rng):
    x = rng.normal(size=500)
    return np.exp(1.5 * x), x + rng.uniform(-1, 1, 500)


def simulate_outliers(rng):
    x, y = simulate_quadratic(rng)
    x[:3], y[3:6] = 30 * rng.normal(size=(2, 3))
    return x, y


def simulate_balanced_design(rng):
    x = np.repeat(np.arange(8.0), 10)
    return x, x + 2 * rng.normal(size=80)


@pytest.mark.parametrize(
    "simulate_pair",
    [
        simulate_digit_preference,
        simulate_censored_effect,
        simulate_rounded_effect,
        simulate_skewed_effect,
        simulate_bounded_effect,
        simulate_skewed_cause,
        simulate_outliers,
        simulate_balanced_design,
    ],
)
def test_measurement_artifacts_do_not_reverse_the_direction(simulate_pair):
    rng = np.random.default_rng(8)
    assert sum(run_location_scale(*simulate_pair(rng)).score > 0 for _ in range(10)) >= 9


def test_a_narrow_marginal_mode_does_not_bias_the_score():
    rng = np.random.default_rng(9)
    for _ in range(3):
        assert (
            abs(run_location_scale(rng.normal(size=2000), rng.lognormal(0, 2, 2000)).score) < 0.02
        )

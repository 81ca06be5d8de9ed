"""Effects against statsmodels, and against g-computation by brute force."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.special import expit

from causaldir import estimate_effect
from causaldir.effects.model import EffectModel
from causaldir.preprocessing.loading import load_pair

ROW_COUNT, CLUSTER_SIZE = 2000, 10
PRIOR_TOLERANCE = 0.01  # the weak prior shrinks a GLM's coefficients, and the leverages add to it
CLUSTER_TOLERANCE = 0.02  # statsmodels has another small-sample correction


@pytest.fixture
def data(rng):
    z = rng.normal(size=ROW_COUNT)
    x = 1.0 * (rng.random(ROW_COUNT) < expit(z))
    y = x + z + (1 + x) * rng.normal(size=ROW_COUNT)
    return pd.DataFrame({"x": x, "y": y, "z": z, "id": np.arange(ROW_COUNT) // CLUSTER_SIZE})


def compute_glm_effect(data, family):
    """Return the mean difference of the predictions at x = 1 and 0, and its delta-method error."""
    fit = smf.glm("y ~ x + z", data, family=family).fit(cov_type="HC0")

    def compute_difference(coefficients):
        intercept, x_slope, z_slope = coefficients
        offsets = intercept + z_slope * data["z"].to_numpy()
        return np.mean(family.fitted(offsets + x_slope) - family.fitted(offsets))

    coefficients = fit.params.to_numpy()
    gradient = sm.tools.numdiff.approx_fprime(coefficients, compute_difference, centered=True)
    return compute_difference(coefficients), np.sqrt(gradient @ fit.cov_params() @ gradient)


def test_a_linear_model_has_the_hc2_error_of_least_squares(data):
    result = estimate_effect(data, "y ~ x", adjust="~ z", check=False)
    expected = smf.ols("y ~ x + z", data).fit(cov_type="HC2")
    assert result.estimate == pytest.approx(expected.params["x"])
    assert result.std_error == pytest.approx(expected.bse["x"])
    assert [result.conf_low, result.conf_high] == pytest.approx(expected.conf_int().loc["x"], 1e-3)


def test_each_level_of_a_nominal_cause_matches_its_indicator(data, rng):
    data["site"] = rng.choice(["a", "b", "c"], ROW_COUNT)
    table = estimate_effect(data, "y ~ site", adjust="~ z").tidy()
    expected = smf.ols("y ~ site + z", data).fit(cov_type="HC2")
    assert table["contrast"].tolist() == ["b - a", "c - a"]
    np.testing.assert_allclose(table["estimate"], expected.params.iloc[1:3])
    np.testing.assert_allclose(table["std_error"], expected.bse.iloc[1:3])


@pytest.mark.parametrize("family_name", ["binomial", "quasi-Poisson"])
def test_a_generalized_model_matches_the_standardized_glm(data, rng, family_name):
    signal = 0.8 * data["x"] + 0.5 * data["z"]
    if family_name == "binomial":
        data["y"], family = rng.binomial(1, expit(signal)), sm.families.Binomial()
    else:
        rates = np.exp(signal) * rng.gamma(2, 0.5, ROW_COUNT)
        data["y"], family = rng.poisson(rates), sm.families.Poisson()
    result = estimate_effect(data, "y ~ x", adjust="~ z", check=False)
    assert result.family == family_name
    expected = compute_glm_effect(data, family)
    assert (result.estimate, result.std_error) == pytest.approx(expected, rel=PRIOR_TOLERANCE)


def test_clusters_get_intercepts_and_cluster_robust_errors(data, rng):
    slopes = rng.normal(size=ROW_COUNT // CLUSTER_SIZE)[data["id"]]
    data["y"] += slopes * (1 + 2 * data["x"])
    result = estimate_effect(data, "y ~ x", cluster="id")
    centered = data[["x", "y"]] - data.groupby("id")[["x", "y"]].transform("mean")
    expected = sm.OLS(centered["y"], centered["x"]).fit("pinv", "cluster", {"groups": data["id"]})
    assert (result.level, result.n_clusters) == ("within", 200)
    assert result.estimate == pytest.approx(expected.params["x"])
    assert result.std_error == pytest.approx(expected.bse["x"], rel=CLUSTER_TOLERANCE)


def test_a_cluster_level_cause_has_the_cluster_robust_error_of_the_rows(data, rng):
    data["x"] = data["id"] % 2
    data["y"] += rng.normal(size=ROW_COUNT // CLUSTER_SIZE)[data["id"]]
    data = data.sample(frac=0.8, random_state=1)  # clusters of unequal size
    result = estimate_effect(data, "y ~ x", cluster="id")
    expected = smf.ols("y ~ x", data).fit("pinv", "cluster", {"groups": data["id"]})
    assert result.level == "between"
    assert result.estimate == pytest.approx(expected.params["x"])
    assert result.std_error == pytest.approx(expected.bse["x"], rel=CLUSTER_TOLERANCE)


def test_a_series_is_adjusted_for_its_lags_and_has_a_hac_error(data):
    data["y"] = data["y"].ewm(alpha=0.4).mean()
    result = estimate_effect(data.assign(t=data.index), "y ~ x", time="t", lags=1)
    lagged = data.assign(x_lag=data["x"].shift(), y_lag=data["y"].shift(), t=data.index)
    expected = smf.ols("y ~ x + x_lag + y_lag + t", lagged).fit("pinv", "HAC", {"maxlags": 13})
    assert (result.level, result.lags) == ("period", 1)
    # Our trend is a spline, and the error is never less than that of independent rows.
    assert result.estimate == pytest.approx(expected.params["x"], abs=0.2 * result.std_error)
    assert result.std_error == pytest.approx(expected.bse["x"], rel=0.1)


@pytest.mark.parametrize("is_binary", [False, True])
def test_standardized_means_of_a_smooth_equal_the_mean_of_row_predictions(data, rng, is_binary):
    data["x"] = data["z"] + rng.normal(size=ROW_COUNT)
    signal = np.sin(data["x"]) + data["z"] ** 2 - 1
    data["y"] = rng.binomial(1, expit(signal)) if is_binary else rng.normal(signal)
    model = EffectModel(load_pair(data, "y ~ x", None, "~ s(z)").build_sample())
    rows = [3, 30, 300]
    means, _ = model.compute_standardized_means(data["x"].to_numpy()[rows])
    for row, mean in zip(rows, means, strict=True):
        matrix = model._matrix.copy()
        matrix[:, model._exposure_columns] = matrix[row, model._exposure_columns]
        predictions = model.family.compute_mean(matrix @ model._fit.coefficients)
        assert mean == pytest.approx(model._y_location + model.y_scale * predictions.mean())


@pytest.mark.parametrize("cluster", [None, "id"])
def test_the_only_exposed_unit_has_the_variance_of_the_others(data, rng, cluster):
    data["y"] = rng.normal(size=ROW_COUNT)
    data["x"] = (data["id"] if cluster else data.index) == 7
    result = estimate_effect(data, "y ~ x", cluster=cluster, check=False)
    assert result.std_error == pytest.approx(data["x"].sum() ** -0.5, rel=0.15)


def test_intervals_cover_a_curved_effect_under_unequal_variance(rng, within_level):
    misses = []
    for _ in range(60):
        z, noise, errors = rng.normal(size=(3, 300))
        x = 0.7 * z + noise
        y = np.tanh(x) + z**2 + np.exp(x / 3) * errors
        result = estimate_effect({"x": x, "y": y, "z": z}, "y ~ x", "~ s(z)", contrast=(-1, 1))
        misses.append(not result.conf_low <= 2 * np.tanh(1) <= result.conf_high)
    assert within_level(misses, 0.05)

"""What every model in `fits` does: frames by name, scikit-learn's interface and absorbed terms."""

import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pygam
import pytest
from sklearn import clone
from sklearn.linear_model import BayesianRidge
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from causaldir import ArgumentError, DataError, orient

FORMULA = "log(y) ~ log(x)"
OPTIONS_BY_MODEL = {
    "gam": {"method": "anm", "n_permutations": 99},
    "location-scale": {"method": "location-scale"},
    "smoothing-spline": {"method": "anm", "n_permutations": 99, "regressor": "smoothing-spline"},
    "pygam": {"method": "anm", "n_permutations": 99, "regressor": pygam.LinearGAM()},
    "pipeline": {
        "method": "anm",
        "n_permutations": 99,
        "regressor": make_pipeline(PolynomialFeatures(3), BayesianRidge()),
    },
}


def run_analysis(data, name, formula=FORMULA, **options):
    return orient(data, formula, seed=1, **OPTIONS_BY_MODEL[name], **options)


@pytest.fixture
def data(base, rng):
    z = rng.normal(size=200)
    site = rng.choice(["a", "b"], 200)
    y = np.exp(base.y + 0.3 * z + 0.3 * (site == "b"))
    return pd.DataFrame({"z": z, "y": y, "site": site, "x": np.exp(base.x)})


@pytest.mark.parametrize("adjust", [None, "~ s(z) + site"])
@pytest.mark.parametrize("name", OPTIONS_BY_MODEL)
def test_predict_score_and_fit_read_a_frame_by_name(data, name, adjust):
    result = run_analysis(data, name, adjust=adjust)
    model = pickle.loads(pickle.dumps(result.fits["forward"]))
    expected, response = result.augment().fitted_forward.to_numpy(), np.log(data.y)
    columns = data.to_dict("list")
    for frame in (data, columns, pl.DataFrame(columns), pa.table(columns)):
        assert model.predict(frame) == pytest.approx(expected)
    assert copy.deepcopy(model).predict(X=data) == pytest.approx(expected)
    assert model.score(data, response) == model.score(data) == model.score(X=data, y=data[["y"]])
    assert model.score(data) == pytest.approx(r2_score(response, expected), abs=0.01)

    unfitted = clone(model)
    with pytest.raises(AttributeError):
        unfitted.predict(data)
    assert unfitted.fit(data, response) is unfitted
    assert unfitted.predict(data) == pytest.approx(expected, abs=1e-3)
    assert result.fits["forward"].fit(data, response + 5).predict(data) == pytest.approx(
        expected + 5, abs=0.05
    )
    assert result.augment().fitted_forward.to_numpy() == pytest.approx(expected)


@pytest.mark.parametrize("name", OPTIONS_BY_MODEL)
def test_a_clone_fits_arrays_and_is_cross_validated(data, name):
    model = run_analysis(data, name).fits["forward"]
    features, response = np.log(data[["x"]].to_numpy()), np.log(data.y)
    expected = model.predict(features)
    refitted = clone(model).fit(features * 100, response)
    assert refitted.predict(features * 100) == pytest.approx(expected, abs=0.05)
    assert model.predict(data) == pytest.approx(expected)
    assert cross_val_score(model, data, response, cv=2, scoring="r2").min() > 0.8


@pytest.mark.parametrize("name", OPTIONS_BY_MODEL)
def test_incomplete_rows_are_excluded_with_their_weights(data, name):
    model = run_analysis(data, name).fits["forward"]
    incomplete = data.assign(x=data.x.mask(data.index == 0), y=data.y.mask(data.index == 1))
    weights = np.linspace(1, 2, 200)
    keyword = "weights" if name in ("gam", "pygam") else "sample_weight"
    expected = model.score(data[2:], **{keyword: weights[2:]})
    assert model.score(incomplete, **{keyword: weights}) == expected
    assert np.flatnonzero(np.isnan(model.predict(incomplete))).tolist() == [0]
    with pytest.raises(DataError, match="`y` has 3 values, but `X` has 200 rows"):
        model.fit(data, [1, 2, 3])


@pytest.mark.parametrize("name", ["gam", "pygam"])
def test_every_pygam_method_gives_the_same_result_for_a_frame_and_its_features(data, name):
    model = run_analysis(data, name).fits["forward"]
    features, response = np.log(data[["x"]].to_numpy()), np.log(data.y)
    calls = [
        lambda X: model.predict_mu(X),
        lambda X: model.confidence_intervals(X, 0.5),
        lambda X: model.prediction_intervals(X, quantiles=[0.1]),
        lambda X: model.partial_dependence(0, X, width=0.9)[1],
        lambda X: model.loglikelihood(X, response),
        lambda X: model.deviance_residuals(X, response, scaled=True),
        lambda X: clone(model).gridsearch(X, response, lam=[0.1, 10], progress=False).coef_,
    ]
    for call in calls:
        assert call(data) == pytest.approx(call(features))

    new_rows = pd.DataFrame({"x": [1, np.nan, 10]})
    draws = model.sample(data, response, "mu", new_rows, n_draws=200, n_bootstraps=1)
    assert draws.mean(axis=0) == pytest.approx(model.predict(new_rows), abs=0.1, nan_ok=True)
    assert model.sample(data, n_draws=3, n_bootstraps=1).shape == (3, 200)
    coefficients = model.sample(data, quantity="coef", n_draws=3, n_bootstraps=1)
    assert coefficients.shape == (3, len(model.coef_))


def test_the_default_model_is_tuned_by_a_scikit_learn_search(data):
    search = GridSearchCV(run_analysis(data, "gam").fits["forward"], {"lam": [1e9, 0.01]}, cv=2)
    assert search.fit(data, np.log(data.y)).best_params_ == {"lam": 0.01}


def test_a_custom_model_keeps_its_class_and_attributes(data):
    model = run_analysis(data, "pipeline", adjust="~ z").fits["forward"]
    assert isinstance(model, type(OPTIONS_BY_MODEL["pipeline"]["regressor"]))
    assert len(model) == 2
    assert model[-1].coef_ is model.named_steps["bayesianridge"].coef_
    assert "named_steps" in dir(model)
    assert repr(model).startswith("Pipeline(")
    mean, sd = model.predict(data, return_std=True)
    assert mean == pytest.approx(model.predict(data))
    assert sd == pytest.approx(model.predict(np.log(data[["x"]].to_numpy()), return_std=True)[1])
    assert model.set_params(polynomialfeatures__degree=1) is model
    assert len(model.fit(data)[-1].coef_) == 2


def test_a_model_without_hyperparameters_rejects_them(data):
    with pytest.raises(ArgumentError, match="no parameter 'lam'"):
        run_analysis(data, "location-scale").fits["forward"].set_params(lam=1)


@pytest.mark.parametrize("name", ["gam", "location-scale", "pygam"])
@pytest.mark.parametrize("argument", ["cluster", "time"])
def test_prediction_intervals_cover_the_rows_despite_absorbed_terms(base, rng, name, argument):
    labels = np.arange(200) // 5 if argument == "cluster" else np.arange(200)
    shifts = rng.normal(0, 8, 40)[labels] if argument == "cluster" else 10 * np.sin(labels / 20)
    data = base.assign(y=base.y + shifts, label=labels)
    model = run_analysis(data, name, "y ~ x", **{argument: "label"}).fits["forward"]
    low, high = model.prediction_intervals(data, 0.8).T
    assert 0.7 < np.mean((low < data.y) & (data.y < high)) < 0.9
    assert np.median(np.ptp(model.confidence_intervals(data), axis=1)) < 1

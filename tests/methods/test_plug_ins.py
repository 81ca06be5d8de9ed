"""User-defined score functions and regressors."""

import json
import pickle

import numpy as np
import pygam
import pytest
from sklearn import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

import causaldir as cd
from causaldir.core.arrays import AffineTransform
from causaldir.regression.estimator import Estimator


def compute_kurtosis_difference(x, y):
    return np.mean(((y - y.mean()) / y.std()) ** 4) - np.mean(((x - x.mean()) / x.std()) ** 4)


class CubicRegressor:
    """A regressor with only `fit` and `predict`."""

    def fit(self, X, y):
        self.coefficients = np.polyfit(X[:, 0], y, 3)

    def predict(self, X):
        return np.polyval(self.coefficients, X[:, 0])


def test_a_score_function_gives_a_standard_result(base):
    result = cd.orient(base, "y ~ x", method=lambda x, y: compute_kurtosis_difference(x, y), seed=1)
    assert (result.verdict, result.abstain, result.method) == ("forward", "stability", "<lambda>")
    assert result.score == compute_kurtosis_difference(base.x.to_numpy(), base.y.to_numpy())
    assert result.threshold == pytest.approx(1.645 * 2 * result.resampled_scores.std(ddof=1), 1e-3)
    assert json.loads(json.dumps(result, allow_nan=False)) == pickle.loads(pickle.dumps(result))
    assert "x -> y  (forward" in str(result)
    assert result.augment().notna().all(axis=None)


@pytest.mark.parametrize(
    ("y", "code"),
    [(lambda d: np.exp(d.x), "deterministic"), (lambda d: d.y[::-1].to_numpy(), "no_association")],
)
def test_identifiability_checks_apply_to_a_score_function(base, y, code):
    assert cd.orient(base.assign(y=y), "y ~ x", method=lambda x, y: 1).reason_code == code


def test_a_score_function_works_in_screens_and_comparisons(base):
    expected = cd.orient(base, "y ~ x", method=compute_kurtosis_difference, seed=1)
    comparison = cd.compare(base, "y ~ x", methods=["igci", compute_kurtosis_difference], seed=1)
    assert comparison.results["compute_kurtosis_difference"] == expected
    screen = cd.orient_pairs(base, method=compute_kurtosis_difference, seed=1)
    assert (screen.pairs[0]["score"], screen.pairs[0]["verdict"]) == (expected.score, "forward")


def test_a_score_function_receives_copies_of_the_covariate_residuals(base, rng):
    def score_and_mutate(x, y):
        correlation = np.corrcoef(x, z)[0, 1]
        x[:] = 0
        return correlation + 1

    z = base.x + rng.normal(size=200)
    result = cd.orient(
        base.assign(z=z), "y ~ x", method=score_and_mutate, adjust="~ z", abstain="never"
    )
    assert result.score == pytest.approx(1)
    assert result.augment().x.equals(base.x)


@pytest.mark.parametrize("score", [None, 0, np.nan])
def test_a_score_function_may_abstain(base, score):
    assert cd.orient(base, "y ~ x", method=lambda x, y: score).verdict == "undecided"


@pytest.mark.parametrize("method", ["anm", "tra", "tra-s", "resit", "reci", "sloppy"])
@pytest.mark.parametrize(
    "make_regressor",
    [
        CubicRegressor,
        pygam.LinearGAM,
        lambda: make_pipeline(PolynomialFeatures(3), LinearRegression()),
    ],
    ids=["plain", "pygam", "scikit-learn"],
)
def test_a_regressor_is_used_and_never_fitted_in_place(method, make_regressor, base):
    model = make_regressor()
    before = pickle.dumps(model)
    data = base * [100, 0.01]
    options = {} if method == "anm" else {"abstain": "never"}
    result = cd.orient(data, "y ~ x", method=method, regressor=model, seed=1, **options)
    assert (result.verdict, result.regressor, result.bs) == ("forward", type(model).__name__, None)
    assert pickle.dumps(model) == before
    assert isinstance(result.fits["forward"], type(model))
    model.fit(data[["x"]].to_numpy(), data.y)
    expected = model.predict(data[["x"]].to_numpy())
    assert result.augment().fitted_forward.to_numpy() == pytest.approx(expected)
    assert f"Regressor: {type(model).__name__}" in str(result)


def test_the_verdict_depends_on_the_regressor(base):
    linear = cd.direction_test(base, "x", "y", regressor=LinearRegression(), seed=1)
    assert linear.reason_code == "neither_independent"
    scores = [
        cd.tra(base, "y ~ x", regressor=model, seed=1).tp_forward
        for model in (CubicRegressor(), LinearRegression())
    ]
    assert scores[0] > scores[1] + 0.02


def test_a_fitted_pygam_model_is_reset_before_use(base):
    fitted = pygam.LinearGAM(pygam.s(0, lam=3)).fit(base.x + 100, base.y)
    results = [
        cd.direction_test(base, "x", "y", regressor=model, seed=1)
        for model in (fitted, pygam.LinearGAM(pygam.s(0, lam=3)))
    ]
    assert results[0] == results[1]
    assert results[0].fits["forward"].lam == [[3]]


@pytest.mark.parametrize("convert", [list, np.array])
def test_a_fitted_pygam_model_keeps_the_edge_knots_that_the_user_set(base, convert):
    fitted = pygam.LinearGAM(pygam.s(0, edge_knots=convert([-9.0, 9.0]))).fit(base.x, base.y)
    result = cd.direction_test(base, "x", "y", regressor=pickle.loads(pickle.dumps(fitted)))
    assert list(result.fits["forward"].terms[0].edge_knots_) == [-9, 9]
    assert result.fits["forward"].predict(base) == pytest.approx(fitted.predict(base.x))


def test_a_regressor_works_with_covariates(base, rng):
    z = base.x + rng.normal(size=200)
    data = base.assign(z=z, y=base.y + 3 * z)
    result = cd.direction_test(data, "y ~ x", regressor=CubicRegressor(), adjust="~ z", seed=1)
    assert result.verdict == "forward"
    refitted = clone(result.fits["forward"]).fit(data, data.y)
    assert refitted.predict(data) == pytest.approx(result.augment().fitted_forward)
    assert len(refitted.coefficients) == 4


def test_the_seed_fixes_a_random_regressor(base):
    forest = RandomForestRegressor(5, min_samples_leaf=20)
    first, second = (cd.direction_test(base, "x", "y", regressor=forest, seed=2) for _ in range(2))
    assert first == second
    assert forest.random_state is None


@pytest.mark.parametrize(
    ("grid", "splitter"),
    [
        ({"tree": [ExtraTreeRegressor(max_depth=3)]}, 2),
        ([{"tree": (ExtraTreeRegressor(max_depth=3),)}], KFold(2, shuffle=True)),
        ({"tree__max_depth": [2, 3]}, ShuffleSplit(2)),
    ],
)
def test_the_seed_fixes_the_randomness_in_a_grid_and_a_splitter(base, grid, splitter):
    search = GridSearchCV(Pipeline([("tree", DecisionTreeRegressor())]), grid, cv=splitter)
    before = pickle.dumps(search)
    first, second = (cd.direction_test(base, "x", "y", regressor=search, seed=2) for _ in range(2))
    assert first == second
    assert first.fits["forward"].best_score_ == second.fits["forward"].best_score_
    assert pickle.dumps(search) == before


def test_degrees_of_freedom_are_estimated_for_any_regressor(rng):
    x, y = rng.normal(size=(2, 1, 300))
    batch_regressor = Estimator(CubicRegressor(), 1).make_batch_regressor(
        x[0], (AffineTransform(), AffineTransform())
    )
    assert batch_regressor.compute_residuals_and_edf(x, y)[1] == pytest.approx(4, abs=2.5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"regressor": LinearRegression}, "must be a model"),
        ({"regressor": "forest"}, "must be a model"),
        ({"regressor": CubicRegressor(), "k": 5}, "replaces the smooth"),
        ({"regressor": DecisionTreeRegressor()}, "interpolates the data"),
        ({"regressor": CubicRegressor(), "method": "bqcd"}, "quantiles"),
        ({"regressor": CubicRegressor(), "method": "igci"}, "no option `regressor`"),
        ({"method": lambda x, y: True}, "must return a number"),
    ],
)
def test_invalid_regressors_and_scores_raise_a_specific_error(base, settings, message):
    with pytest.raises(cd.CausaldirError, match=message):
        cd.orient(base, "y ~ x", **{"method": "anm", **settings})

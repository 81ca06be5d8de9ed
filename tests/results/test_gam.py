"""Test the pygam models in `fits`, and their summaries."""

import pickle

import numpy as np
import pandas as pd
import pygam
import pytest

from causaldir import ArgumentError, CausaldirError, direction_test, orient


@pytest.fixture
def model(base):
    return direction_test(base, "x", "y", seed=1).fits["forward"]


@pytest.mark.parametrize("adjust", [None, "~ s(w, bs='cr') + z * site"])
def test_fits_implement_the_pygam_interface(adjust, base, rng, capsys):
    data = base.assign(w=rng.normal(size=200), z=rng.normal(9, 50, 200), site=["a", "b"] * 100)
    result = direction_test(data, "x", "y", seed=1, adjust=adjust)
    model = pickle.loads(pickle.dumps(result.fits["forward"]))
    is_site_b = data.site == "b"
    columns = [data.x, data.w, is_site_b, data.z * is_site_b, data.z] if adjust else [data.x]
    features = np.column_stack(columns)
    if adjust:
        features[:, 2:] = result.prepared_sample.covariates.parametric

    assert isinstance(model, pygam.LinearGAM)
    assert model.predict(features) == pytest.approx(result.augment().fitted_forward)
    assert model.statistics_["edof_per_coef"][:9].sum() == pytest.approx(result.edf_forward)
    term, band = model.partial_dependence(0, features, width=0.95)
    assert term.mean() == pytest.approx(0, abs=1e-9)
    assert ((band[:, 0] < term) & (term < band[:, 1])).all()
    prediction_widths = np.ptp(model.prediction_intervals(features), axis=1)
    confidence_widths = np.ptp(model.confidence_intervals(features), axis=1)
    assert (prediction_widths > confidence_widths).all()
    assert "s(x)" in str(model.summary())
    with pytest.warns(UserWarning, match="p-values"):
        model.fit(features, data.y).summary()
    assert "s(0)" in capsys.readouterr().out


def test_refit_with_selected_lam_reproduces_predictions_and_edf(model, base):
    expected, edf = model.predict(base.x), model.statistics_["edof"]
    assert model.fit(base.x, base.y).predict(base.x) == pytest.approx(expected, abs=1e-5)
    assert model.statistics_["edof"] == pytest.approx(edf, abs=1e-3)


def test_refit_uses_assigned_lam(model, base):
    model.lam = 1e9
    expected = np.polyval(np.polyfit(base.x, base.y, 1), base.x)
    assert model.fit(base.x, base.y).predict(base.x) == pytest.approx(expected, abs=1e-4)
    assert model.lam == [[1e9]]


def test_gridsearch_fits_each_lam_and_minimizes_gcv(model, base):
    grid = [1e-4, 1e-2, 1, 100]
    model.set_params(lam=1e9).fit(base.x, base.y)
    scores = model.gridsearch(base.x, base.y, lam=grid, return_scores=True, progress=False)
    edfs = [candidate.statistics_["edof"] for candidate in list(scores)[1:]]
    assert edfs == sorted(set(edfs), reverse=True)
    assert model.statistics_["GCV"] == min(scores.values())
    assert model.lam[0][0] in grid


def test_n_splines_sets_basis_dimension(model, base):
    model.n_splines = 4
    assert len(model.fit(base.x, base.y).coef_) == 4


def test_refit_uses_known_scale(model, base):
    assert model.set_params(scale=7.0).fit(base.x, base.y).statistics_["scale"] == 7


def test_native_pygam_terms_can_be_added(model, base, rng):
    z = rng.uniform(0, 3, 200)
    model.terms += pygam.s(1, constraints="monotonic_inc")
    features = np.column_stack([base.x, z])
    model.fit(features, base.y + z**2)
    estimated_term = model.partial_dependence(2, features)
    assert np.corrcoef(estimated_term, z**2)[0, 1] > 0.99


@pytest.mark.parametrize(
    ("name", "values"),
    [("constraints", ["convex", "concave"]), ("spline_order", [1, 2]), ("penalties", ["l2", None])],
)
def test_unsupported_setting_raises_error_with_its_name(model, base, name, values):
    with pytest.raises(ArgumentError, match=name):
        model.gridsearch(base.x, base.y, **{name: values})
    setattr(model, name, values[0])
    with pytest.raises(ArgumentError, match=name):
        model.fit(base.x, base.y)


@pytest.mark.parametrize(
    "transform", [lambda data: data + 1.7e9, lambda data: data * 1e-9, lambda data: data * 1e100]
)
def test_predictions_match_fitted_values_at_extreme_scales(base, transform):
    data = transform(base)
    result = direction_test(data, "x", "y", seed=1)
    error = result.fits["forward"].predict(data.x) - result.augment().fitted_forward
    assert np.abs(error).max() < 1e-6 * data.y.std()


@pytest.fixture
def frame(base, rng):
    grade = pd.Categorical.from_codes(
        rng.integers(3, size=200), ["low", "mid", "high"], ordered=True
    )
    site = rng.choice(["b", "a", "c"], 200)
    dose = rng.integers(1, 4, 200)
    return base.assign(
        x=np.exp(base.x),
        z=rng.normal(5, 2, 200),
        site=site,
        dose=dose,
        grade=grade,
        flag=base.y > 9 * rng.normal(size=200),
    )


@pytest.mark.parametrize("method", ["anm", "resit", "combined"])
@pytest.mark.parametrize(
    "adjust",
    [
        None,
        "~ scale(z) * site + flag",
        "~ poly(z, 2) + factor(dose) + grade",
        "~ s(scale(z)) + as.numeric(grade) + I(z > 5) + as.numeric(factor(dose))",
    ],
)
def test_predict_applies_training_transforms_to_new_data(frame, method, adjust):
    result = orient(frame, "y ~ scale(log(x))", method=method, adjust=adjust, seed=1)
    model = pickle.loads(pickle.dumps(result.fits["forward"]))
    rows = frame.query("site == 'c' and grade > 'low' and dose > 1").index
    new_data = frame.loc[rows].drop(columns="y").astype({"grade": str, "dose": float})
    new_data = new_data.iloc[:, ::-1]
    expected = result.augment().fitted_forward[rows].to_numpy()
    assert model.predict(new_data) == pytest.approx(expected)
    assert model.predict(new_data.head(1).to_dict("list")) == pytest.approx(expected[:1])
    low, high = model.confidence_intervals(new_data).T
    assert ((low < expected) & (expected < high)).all()


def test_predict_returns_nan_for_incomplete_rows_and_rejects_unknown_levels(frame):
    model = direction_test(frame, "y ~ x", adjust="~ site + z").fits["forward"]
    new_data = pd.DataFrame({"x": [1, np.nan, 1, 1], "site": ["a", "a", None, "b"], "z": 5})
    assert np.isnan(model.predict(new_data)).tolist() == [False, True, True, False]
    difference = model.predict(new_data)[3] - model.predict(new_data)[0]
    assert difference == pytest.approx(model.summary().coefficients.estimate["siteb"])
    with pytest.raises(CausaldirError, match="'site' has the level 'q'"):
        model.predict(new_data.assign(site="q"))
    with pytest.raises(CausaldirError, match="no column 'z'"):
        model.predict(new_data.drop(columns="z"))


def test_summary_with_absorbed_clusters_matches_dummy_variables(frame):
    data = frame.assign(id=np.arange(200) % 25)
    absorbed, dummies = (
        direction_test(data, "y ~ log(x)", adjust=f"~ z + {term}").fits["forward"].summary()
        for term in ("(1 | id)", "factor(id)")
    )
    assert absorbed.coefficients.loc["z"].to_numpy() == pytest.approx(
        dummies.coefficients.loc["z"], rel=1e-3
    )
    assert absorbed.r_squared == pytest.approx(dummies.r_squared, rel=1e-4)
    assert absorbed.smooths.ref_df.item() == pytest.approx(dummies.smooths.ref_df.item(), rel=1e-2)


@pytest.mark.parametrize("options", [{}, {"cluster": "id"}, {"time": "day"}])
def test_statistics_agree_with_the_summary(frame, options):
    data = frame.assign(id=np.arange(200) % 25, day=np.arange(200))
    model = direction_test(data, "y ~ x", adjust="~ s(z) + site", **options).fits["forward"]
    statistics, summary = model.statistics_, model.summary()
    coefficients = summary.coefficients.loc[["siteb", "sitec", "(Intercept)"]]
    assert statistics["p_values"] == [*summary.smooths.p_value, *coefficients.p_value]
    assert statistics["se"][-3:] == pytest.approx(coefficients.std_error)
    assert statistics["pseudo_r2"]["explained_deviance"] == summary.deviance_explained
    assert statistics["scale"] ** 2 == pytest.approx(summary.scale)
    assert statistics["n_samples"] == summary.n
    assert (f"{statistics['absorbed_scale']:#.4g}" in str(summary)) == bool(options)


def test_statistics_follow_the_definitions_of_pygam(model, base):
    actual, expected = model.statistics_, model.fit(base.x, base.y).statistics_
    assert set(actual) == {*expected, "absorbed_scale"}
    for key in ("AIC", "AICc", "GCV", "loglikelihood", "deviance", "pseudo_r2"):
        assert actual[key] == pytest.approx(expected[key], rel=1e-4)


def test_statistics_with_absorbed_clusters_match_dummy_variables(base, rng):
    data = base.assign(id=np.arange(200) % 25, y=base.y + np.tile(rng.normal(0, 5, 25), 8))
    absorbed, dummies = (
        direction_test(data, "y ~ x", adjust=f"~ {term}").fits["forward"].statistics_
        for term in ("(1 | id)", "factor(id)")
    )
    for key in ("edof", "scale", "AIC", "AICc", "GCV", "loglikelihood", "deviance", "pseudo_r2"):
        assert absorbed[key] == pytest.approx(dummies[key], rel=1e-3)


def test_glance_distinguishes_the_smooth_settings(base):
    results = [
        direction_test(base, "y ~ x", k=5, bs="cr"),
        orient(base, "y ~ x", method="anm", k=7, criterion="ML"),
    ]
    table = pd.concat([result.glance() for result in results])
    rows = table[["k_forward", "k_reverse", "bs", "criterion"]].to_numpy().tolist()
    assert rows == [[5, 5, "cr", "REML"], [7, 7, "tp", "ML"]]

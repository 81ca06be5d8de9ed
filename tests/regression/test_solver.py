import numpy as np
import pytest
from scipy.optimize import brentq

from causaldir.core.sample import AbsorbedTerms
from causaldir.regression.absorption import Absorber
from causaldir.regression.additive import fit_additive
from causaldir.regression.banded import compute_gram_matrices, multiply_banded
from causaldir.regression.bases.thin_plate import _compute_leading_eigenpairs
from causaldir.regression.crossfit import SplineBatchRegressor
from causaldir.regression.smooth_design import BASES, SmoothDesign
from causaldir.regression.smoothing_search import (
    CRITERIA,
    GRADIENT,
    ML,
    SearchState,
    SmoothingProblem,
    evaluate_criterion,
)


def compute_out_of_fold_residuals(design, x, y):
    return SplineBatchRegressor(design).compute_residuals(x, y, np.arange(x.shape[1]), 5)


@pytest.fixture
def wave(rng):
    x = rng.uniform(-3, 3, 300)
    return x, np.sin(2 * x) + 0.4 * rng.normal(size=300)


@pytest.mark.parametrize(
    ("criterion", "edf", "sp", "first_fitted"),
    [
        ("REML", 4.266248341, 0.019767466, 0.930664058),
        ("ML", 4.195621088, 0.021238127, 0.925792169),
        ("GCV.Cp", 3.337753749, 0.055444208, 0.944862175),
    ],
)
def test_search_matches_mgcv_stopping_point(criterion, edf, sp, first_fitted):
    i = np.arange(1.0, 21)
    y = np.array([1.0, 3, 2, 5, 4, 7, 9, 8, 12, 10, 11, 9, 10, 7, 8, 5, 6, 2, 3, 1])
    design = SmoothDesign(i + i % 3 / 4, "tp", 10, criterion)
    fit = fit_additive(y, [design], criterion=criterion)
    actual_sp = np.exp(fit.log_lambda[0]) * design.sp_per_lambda
    actual = fit.smooth_edf[0], actual_sp, fit.fitted_values[0]
    assert actual == pytest.approx((edf, sp, first_fitted), abs=1e-8)


def test_lanczos_matches_dense_eigenvalues(rng):
    knots = np.sort(rng.normal(size=200))
    eigenvalues = np.linalg.eigvalsh(np.abs(knots[:, None] - knots) ** 3 / 12)
    expected = np.sort(eigenvalues[np.argsort(np.abs(eigenvalues))[-10:]])[::-1]
    assert _compute_leading_eigenpairs(knots, 10)[0] == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("bs", BASES)
def test_weighted_fit_matches_dense_ridge_solution(bs, wave, rng):
    x, y = wave
    weights = rng.uniform(0.2, 2, 300)
    design = SmoothDesign(x, bs, 12)
    grams = compute_gram_matrices(design.basis_matrix, len(design.transform), y, weights)
    coefficients, (edf,) = design.solve_reml(grams, np.array([300]))
    matrix = np.column_stack([design.build_columns(design.basis_matrix), np.ones(300)])
    gram = matrix.T * weights @ matrix

    def build_penalized_gram(log_lambda):
        return gram + np.diag(np.exp(log_lambda) * (np.arange(len(gram)) < design.rank))

    def compute_edf_error(log_lambda):
        return np.linalg.solve(build_penalized_gram(log_lambda), gram).trace() - edf

    log_lambda = brentq(compute_edf_error, -30, 30)
    expected = matrix @ np.linalg.solve(build_penalized_gram(log_lambda), matrix.T @ (weights * y))
    assert multiply_banded(design.basis_matrix, coefficients) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("k", [4, 20, 60])
@pytest.mark.parametrize("noise", [1e-4, 0.1, 3])
@pytest.mark.parametrize("curve", [np.positive, np.square, np.tanh, lambda x: np.sin(4 * x)])
def test_banded_solver_matches_newton_search(curve, noise, k, rng):
    x = rng.standard_t(5, 300)
    y = curve(x) + noise * rng.normal(size=300)
    design = SmoothDesign(x, "ps", k)
    expected = fit_additive(y, [design])
    grams = compute_gram_matrices(design.basis_matrix, k, y)
    coefficients, edf = design.solve_reml(grams, np.array([300]))
    assert edf[0] - 1 == pytest.approx(expected.smooth_edf[0], abs=0.7)
    difference = multiply_banded(design.basis_matrix, coefficients) - expected.fitted_values
    assert difference.std() < 0.05 * expected.residuals.std()


@pytest.mark.parametrize("criterion", range(len(CRITERIA)), ids=CRITERIA)
def test_derivatives_match_finite_differences(criterion, rng):
    columns = rng.normal(size=(60, 8))
    penalty_index = np.array([0, 0, 0, 1, 1, -1, -1] if criterion <= ML else [0] * 5 + [-1, -1])
    problem = SmoothingProblem(penalty_index, np.zeros(penalty_index.max() + 1), criterion)
    state = SearchState.from_problem(problem)

    def compute_derivatives(point):
        value = evaluate_criterion(problem, columns.T @ columns, 60.0, state, point)[0]
        return value, state.derivatives[GRADIENT].copy(), state.derivatives[:GRADIENT].copy()

    point = rng.uniform(1, 3, len(state.derivatives) - 1)
    _, gradient, hessian = compute_derivatives(point)
    for i, step in enumerate(1e-5 * np.eye(len(point))):
        upper_value, upper_gradient, _ = compute_derivatives(point + step)
        lower_value, lower_gradient, _ = compute_derivatives(point - step)
        numerical_gradient = (upper_value - lower_value) / 2e-5
        numerical_hessian = (upper_gradient - lower_gradient) / 2e-5
        assert numerical_gradient == pytest.approx(gradient[i], rel=1e-5, abs=1e-8)
        assert numerical_hessian == pytest.approx(hessian[i], rel=1e-5, abs=1e-8)


@pytest.mark.parametrize("is_aliased", [False, True])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_lapack_search_matches_compiled_search(criterion, is_aliased, rng, monkeypatch):
    x = rng.normal(size=(4 if criterion in ("REML", "ML") else 1, 300))
    y = np.sin(2 * x[0]) + x[-1] + rng.normal(size=300)
    designs = [SmoothDesign(values, "tp", 8, criterion) for values in x]
    parametric, absorber = rng.normal(size=(300, 2)), None
    if is_aliased:  # one column is absorbed, and one repeats another
        clusters = np.arange(300) % 10
        absorber = Absorber(AbsorbedTerms((clusters,), np.empty((300, 0))))
        parametric = np.column_stack([clusters, parametric, parametric[:, 0]])
    expected = fit_additive(y, designs, parametric, criterion, absorber)
    monkeypatch.setattr("causaldir.regression.smoothing_search._MAX_COMPILED_WIDTH", 0)
    actual = fit_additive(y, designs, parametric, criterion, absorber)
    assert actual.smooth_edf == pytest.approx(expected.smooth_edf, abs=1e-6)
    assert actual.fitted_values == pytest.approx(expected.fitted_values, abs=1e-6)


def test_many_smooths_do_not_enter_the_uninterruptible_kernel(rng, monkeypatch):
    monkeypatch.delattr("causaldir.regression.smoothing_search._optimize_batch")
    x = rng.normal(size=(35, 600))
    y = np.sin(2 * x[0]) + 0.3 * rng.normal(size=600)
    fit = fit_additive(y, [SmoothDesign(values, "cr", 10) for values in x])
    assert fit.smooth_edf[0] > 7 > 2 > np.median(fit.smooth_edf)


def test_edf_is_invariant_to_a_dominant_linear_trend(wave):
    x, y = wave
    design = SmoothDesign(x, "tp", 10)
    low_noise_fit = fit_additive(x + 1e-7 * y, [design])
    assert low_noise_fit.smooth_edf == pytest.approx(fit_additive(y, [design]).smooth_edf, abs=0.01)


@pytest.mark.parametrize("bs", ["ps", "tp"])
def test_out_of_fold_residuals_match_a_fit_on_the_other_folds(bs, wave):
    x, y = wave
    design = SmoothDesign(x, bs, 15)
    actual = compute_out_of_fold_residuals(design, x[None], y[None])[0]
    for fold in range(5):
        is_test = np.arange(300) % 5 == fold
        grams = compute_gram_matrices(design.basis.evaluate_basis(x[~is_test]), 15, y[~is_test])
        coefficients = design.solve_reml(grams, np.array([240]))[0][0]
        test_matrix = design.basis.evaluate_basis(x[is_test]).to_dense(15)
        expected = y[is_test] - test_matrix @ coefficients
        assert actual[is_test] == pytest.approx(expected, abs=1e-8)


def test_batch_over_the_memory_limit_gives_the_same_residuals(wave, monkeypatch):
    x, y = (np.array([values, values[::-1]]) for values in wave)
    design = SmoothDesign(x[0], "ps", 20)
    expected = compute_out_of_fold_residuals(design, x, y)
    monkeypatch.setattr("causaldir.regression.crossfit._MAX_GRAM_ENTRIES", 1)
    assert compute_out_of_fold_residuals(design, x, y) == pytest.approx(expected, abs=1e-10)


def test_out_of_fold_predictions_are_independent_of_held_out_responses(wave):
    x, y = wave
    design = SmoothDesign(x, "ps", 20)
    is_test = np.arange(300) % 5 == 0
    original, shifted = (
        response - compute_out_of_fold_residuals(design, x[None], response[None])[0]
        for response in (y, y + 50 * is_test)
    )
    assert original[is_test] == pytest.approx(shifted[is_test], abs=1e-12)


def test_quantile_smooths_are_calibrated_under_heteroscedasticity(rng):
    x = rng.uniform(0, 1, 4000)
    y = np.sin(4 * x) + (0.1 + x) * rng.normal(size=4000)
    levels = np.array([0.15, 0.5, 0.85])
    regressor = SplineBatchRegressor(SmoothDesign(x, "ps", 20))
    is_below = regressor.compute_quantile_residuals(x[None], y[None], levels)[:, 0] < 0
    for half in (x < 0.5, x >= 0.5):
        assert is_below[:, half].mean(axis=1) == pytest.approx(levels, abs=0.04)

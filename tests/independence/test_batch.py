"""Many conditional independence tests on one frame."""

import numpy as np
import pytest

from causaldir.core.variable import Variable, VariableType
from causaldir.independence.batch import run_independence_tests
from causaldir.independence.response_model import Level, Projector

ROW_COUNT = 400


def run_test(x, y, *given, **options):
    """Test `x` against `y`. An array of integers is nominal."""
    variables = {
        str(index): Variable(
            str(index),
            values.astype(float),
            type=VariableType.NOMINAL if values.dtype.kind == "i" else VariableType.CONTINUOUS,
        )
        for index, values in enumerate([x, y, *given])
    }
    return run_independence_tests(variables, [("0", "1", tuple(variables)[2:])], **options)[0]


@pytest.mark.parametrize("level", Level)
def test_the_projector_agrees_with_least_squares(rng, level):
    clusters = np.arange(90) % 30
    indicators = np.eye(30)[clusters]
    columns, targets = rng.normal(size=(90, 5)), rng.normal(size=(90, 2))
    columns[:, 4] = columns[:, 0] - columns[:, 3]
    projector = Projector(np.arange(90), None if level is Level.ROWS else clusters, level)
    for block in np.hsplit(columns, [2]):
        projector.add_columns(projector.aggregate_rows(block))
    actual = projector.compute_residuals(projector.aggregate_rows(targets))

    intercepts = indicators if level is Level.WITHIN_CLUSTERS else np.ones((90, 1))
    design = np.hstack([intercepts, columns])
    if level is Level.CLUSTER_MEANS:
        design, targets = indicators.T @ design / 3, indicators.T @ targets / 3
    coefficients, _, rank, _ = np.linalg.lstsq(design, targets, 1e-10)
    np.testing.assert_allclose(actual, targets - design @ coefficients, atol=1e-10)
    assert projector.residual_df == len(design) - rank


def test_tests_that_share_a_regression_equal_separate_tests(rng):
    values = rng.normal(size=(6, ROW_COUNT)).cumsum(axis=0)
    values[0, :50] = values[1, 30:60] = np.nan
    variables = {
        name: Variable(name, column) for name, column in zip("abcdef", values, strict=True)
    }
    hypotheses = [(x, "f", given) for given in [("e",), ()] for x in "abcd"]
    expected = [run_independence_tests(variables, [hypothesis])[0] for hypothesis in hypotheses]
    assert run_independence_tests(variables, hypotheses) == expected
    assert [test.n for test in expected[:4]] == [350, 370, 400, 400]


@pytest.mark.parametrize(
    "confound",
    [
        lambda a, b: 2 * a * b,
        lambda a, b: 2 * np.sin(3 * a) + b**2,
        lambda a, b: 3.0 * (a > 0.3),
    ],
    ids=["product", "oscillation", "step"],
)
def test_a_nonlinear_common_cause_keeps_the_level(rng, within_level, confound):
    rejections = []
    for _ in range(40):
        a, b, x_noise, y_noise = rng.normal(size=(4, ROW_COUNT))
        mean = confound(a, b)
        rejections.append(run_test(mean + x_noise, mean + y_noise, a, b).p_value < 0.05)
    assert within_level(rejections, 0.05)


def test_slopes_that_vary_between_clusters_keep_the_level(rng, within_level):
    clusters, times = np.arange(ROW_COUNT) % 20, np.linspace(-2, 2, ROW_COUNT)
    rejections = []
    for _ in range(40):
        x, y = rng.normal(size=(2, 20))[:, clusters] * times + rng.normal(size=(2, ROW_COUNT))
        rejections.append(run_test(x, y, clusters=clusters).p_value < 0.05)
    assert within_level(rejections, 0.05)


@pytest.mark.parametrize(
    "draw_pair",
    [
        lambda x, noise: (x, x**2 + noise),
        lambda x, noise: (x**2 + noise, x),
        lambda x, noise: (x, noise * np.exp(x / 2)),
        lambda x, noise: (x > 1.8, 3 * (x > 1.8) + noise),
        lambda x, noise: (np.digitize(x, [-0.5, 0.5]), np.digitize(x + noise, [-1, 0, 1])),
    ],
    ids=["curve in x", "curve in y", "variance", "rare exposure", "nominal"],
)
def test_each_kind_of_dependence_is_detected(rng, draw_pair):
    x, noise, z = rng.normal(size=(3, ROW_COUNT))
    test = run_test(*draw_pair(x, noise), z)
    assert test.p_value < 1e-4
    assert test.size > 0.2


def test_the_interval_covers_the_partial_correlation_of_normal_variables(rng, within_level):
    misses = []
    for _ in range(60):
        z, x_noise, y_noise = rng.normal(size=(3, ROW_COUNT))
        test = run_test(z + x_noise, z - 0.6 * x_noise + 0.8 * y_noise, z)
        low, high = test.correlation.compute_interval(0.05)
        assert high - low < 0.2
        misses.append(not low < -0.6 < high)
    assert within_level(misses, 0.05)


def test_one_coincidence_of_rare_values_is_no_stronger_than_its_permutation_pvalue():
    event = np.arange(ROW_COUNT) == 0
    assert run_test(event, event).p_value == pytest.approx(1 / ROW_COUNT, rel=0.1)

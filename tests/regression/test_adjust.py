import numpy as np
import pandas as pd
import pytest

from causaldir import CausaldirError, compare, direction_test, orient, tra
from causaldir.diagnostics.serial_dependence import has_serial_dependence
from causaldir.preprocessing.loading import load_pair


def simulate_confounded(rng, effect=0.0, n=500):
    """Simulate x close to z, and y nonlinear in z, which mimics x -> y even if `effect` is 0."""
    z = rng.uniform(-2, 2, n)
    x = z + (0.7 if effect else 0.05) * rng.uniform(-1, 1, n)
    return pd.DataFrame({"x": x, "y": z**3 + effect * x**3 + rng.uniform(-1, 1, n), "z": z})


@pytest.fixture
def data(base, rng):
    return base.assign(z=rng.normal(size=200), age=rng.uniform(20, 70, 200), site=list("abcd") * 50)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["location-scale", "anm", "tra", "resit"])
def test_measured_confounder_gives_a_false_direction_only_without_adjust(method, rng):
    def simulate_verdicts(effect, adjust):
        verdicts = []
        for seed in range(20):
            data = simulate_confounded(rng, effect)
            verdicts.append(orient(data, "y ~ x", method=method, adjust=adjust, seed=seed).verdict)
        return verdicts

    assert simulate_verdicts(0, None).count("forward") >= 14
    assert simulate_verdicts(0, "~ s(z)").count("undecided") >= 18
    causal_verdicts = simulate_verdicts(1, "~ s(z)")
    assert causal_verdicts.count("forward") >= 15
    assert "reverse" not in causal_verdicts


def test_design_matrix_has_the_same_column_space_as_in_r(data):
    pair = load_pair(data, "x", "y", "~ z * site + poly(age, 2) + I(age > 50)")
    actual = pair.build_sample().covariates.parametric
    dummies = pd.get_dummies(data.site).to_numpy(float)
    expected = np.column_stack(
        [dummies, dummies * data[["z"]].to_numpy(), data.age, data.age**2, data.age > 50]
    )
    combined = np.column_stack([np.ones(200), actual, expected])
    assert actual.shape[1] + 1 == np.linalg.matrix_rank(expected) == np.linalg.matrix_rank(combined)


@pytest.mark.parametrize(
    ("adjust", "transform"),
    [
        ("~ .", lambda d: d.drop(columns="age")),
        ("~ z + site", lambda d: d.assign(site=pd.Categorical(d.site, [*"dcba", "unused"]))),
        ("~ z + factor(site)", lambda d: d.assign(site=d.site.map(ord))),
        ("~ z + site", lambda d: d.assign(site=d.site.where(d.index > 9, d.site + " "))),
        ("~ z + site", lambda d: d.assign(z=d.z.astype(str))),
        ("~ z + site", lambda d: d.assign(z=1e-9 * d.z + 1)),
        ("~ `a (b)` + site", lambda d: d.rename(columns={"z": "a (b)"})),
    ],
)
def test_equivalent_covariates_give_the_same_fit(data, adjust, transform):
    expected = direction_test(data, "x", "y", adjust="~ z + site", seed=1).statistic_forward
    actual = direction_test(transform(data), "x", "y", adjust=adjust, seed=1).statistic_forward
    assert actual == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("analyze", [direction_test, tra, orient, compare])
def test_rows_missing_a_covariate_are_dropped_and_counted(data, analyze):
    data.loc[:2, "z"] = np.nan
    data.loc[2:4, "site"] = None
    result = analyze(data, "y ~ x", adjust="~ z + site", seed=1)
    assert (result.n, result.n_dropped) == (195, 5)
    assert "adjusted for:  ~ z + site" in str(result)


def test_adjusting_for_the_group_removes_serial_dependence(rng):
    group = np.repeat(np.arange(10), 30)
    x, y = 2 * rng.normal(size=(2, 10))[:, group] + rng.normal(size=(2, 300))
    data = {"x": x, "y": y, "group": group}
    assert has_serial_dependence(load_pair(data, "x", "y").build_sample())
    assert not has_serial_dependence(load_pair(data, "x", "y", "~ factor(group)").build_sample())


def test_swapping_variables_negates_the_adjusted_score(data):
    for method in ("location-scale", "tra", "igci"):
        original, swapped = (
            orient(data, formula, method=method, adjust="~ s(age) + site", seed=1)
            for formula in ("y ~ x", "x ~ y")
        )
        assert original.score == -swapped.score


@pytest.mark.parametrize(
    ("adjust", "message"),
    [
        ("z", "one-sided formula"),
        (3, "one-sided formula"),
        (["z", "x"], "'x' is an analysed variable"),
        (["s(age)"], r"adjust='~ s\(age\)'"),
        ("y ~ z", "one-sided"),
        ("~ z + log(abs(x))", "'x' is an analysed variable"),
        ("~ copy", "'x' is collinear"),
        ("~ s(age):site", "interaction"),
        ("~ s(site)", "must be numeric"),
        ("~ factor(age)", "too many|needs n >="),
        ("~ non_numeric", "row 3 holds '<0.1'"),
        ("~ z^2", r"I\(x\^2\)"),
        ("~ z - 1", "intercept"),
        ("~ == z", "not a valid formula"),
        ("~ sight", "Did you mean 'site'|no column"),
    ],
)
def test_invalid_adjust_raises_a_specific_error(data, adjust, message):
    data = data.assign(
        copy=2 * data.x, non_numeric=data.z.astype(object).where(data.index != 3, "<0.1")
    )
    with pytest.raises(CausaldirError, match=message):
        orient(data, "y ~ x", adjust=adjust)


def test_several_smooths_need_a_likelihood_criterion(data):
    result = direction_test(data, "x", "y", adjust="~ z", method="GCV.Cp", seed=1)
    assert result.verdict == "forward"
    with pytest.raises(CausaldirError, match='"REML" or "ML"'):
        direction_test(data, "x", "y", adjust="~ s(z)", method="GCV.Cp")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("coarsen", "method", "min_forward_count"),
    [
        (np.round, "combined", 4),
        (np.round, "location-scale", 11),
        (lambda values: values.clip(0), "combined", 0),
        (lambda values: values.clip(0), "location-scale", 11),
    ],
)
def test_ties_neither_create_nor_reverse_a_direction(coarsen, method, min_forward_count, rng):
    unrelated, causal = [], []
    for _ in range(12):
        z, x_noise, y_noise = rng.normal(size=(3, 600))
        x = coarsen(z / 2 + x_noise)
        for verdicts, y in (
            (unrelated, coarsen(z / 2 + y_noise)),
            (causal, z / 2 + 3 * np.tanh(2 * x) + y_noise),
        ):
            result = orient({"x": x, "y": y, "z": z}, "y ~ x", adjust="~ z", method=method)
            verdicts.append(result.verdict)
    assert unrelated.count("undecided") >= 11
    assert causal.count("forward") >= min_forward_count
    assert "reverse" not in causal

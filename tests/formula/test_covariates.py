import numpy as np
import pandas as pd
import pytest

from causaldir import ArgumentError, DataError, direction_test, orient, tra
from causaldir.preprocessing.loading import load_pair

SITE = np.arange(200) % 5


def build_design(data, adjust):
    return load_pair(data, "x", "y", adjust).build_sample().covariates.parametric


def has_same_span(a, b):
    a, b = (np.column_stack([np.ones(len(m)), m]).astype(float) for m in (a, b))
    ranks = {np.linalg.matrix_rank(m) for m in (a, b, np.hstack([a, b]))}
    return len(ranks) == 1


@pytest.mark.parametrize(
    "template", ["{:03}", "site {}", "{}0 mg", "{}A", "2020-01-0{}", "0{}.5x", "None{}"]
)
def test_text_codes_are_read_as_a_factor(base, template):
    actual = build_design(base.assign(site=[template.format(code + 1) for code in SITE]), "~ site")
    assert has_same_span(actual, np.eye(5)[SITE])


def test_ambiguous_text_error_suggests_factor_and_as_numeric(base):
    data = base.assign(site=SITE.astype(str))
    with pytest.raises(DataError, match=r"factor\(site\).*as.numeric\(site\)"):
        build_design(data, "~ site")
    assert has_same_span(build_design(data, "~ factor(site)"), np.eye(5)[SITE])
    assert has_same_span(build_design(data, "~ as.numeric(site)"), SITE)


@pytest.mark.parametrize("dtype", [object, "category"])
@pytest.mark.parametrize(
    "template",
    [
        "{:.1f}%",
        "{:.0f},800.00",
        "{:.0f} EUR",
        "${:.2f}",
        "{:.0f}kg",
        "1{:03.0f}-03-01",
        "1 Mar 1{:03.0f}",
    ],
)
def test_formatted_measurement_raises_an_error_that_quotes_it(base, template, dtype):
    labels = pd.Series([template.format(value) for value in range(300, 500)], dtype=dtype)
    with pytest.raises(DataError) as exc_info:
        build_design(base.assign(z=labels), "~ z")
    assert repr(labels[0]) in str(exc_info.value)


@pytest.mark.parametrize("dtype", [object, "string"])
def test_na_in_a_factor_is_missing_and_none_is_a_level(base, dtype):
    site = pd.Series(["None", "a", "b", "NA"] * 50, dtype=dtype)
    assert build_design(base.assign(site=site), "~ site").shape == (150, 2)


@pytest.mark.parametrize("term", ["b", "I(w > 0)", "nullable"])
def test_a_logical_in_an_interaction_is_a_factor(base, term, rng):
    z, w = rng.normal(size=(2, 200))
    data = base.assign(z=z, w=w, b=w > 0, nullable=pd.array(w > 0, "boolean"))
    assert has_same_span(build_design(data, f"~ {term}:z"), np.c_[z * (w > 0), z * (w <= 0)])


@pytest.mark.parametrize("degree", [1, 2])
def test_a_polynomial_in_an_interaction_is_centered_on_all_rows(base, degree, rng):
    z = rng.uniform(1, 9, 200)
    powers = np.vander(z, degree + 1)[:, :-1]
    expected = np.hstack([(powers - powers.mean(0)) * (SITE[:, None] == g) for g in range(5)])
    data = base.assign(z=z, g=pd.Categorical(SITE), x=base.x.where(base.index >= 30))
    assert has_same_span(build_design(data, f"~ poly(z, {degree}):g"), expected[30:])


@pytest.mark.parametrize("bs", ["cc", "cp"])
@pytest.mark.parametrize("analyze", [direction_test, tra, orient])
def test_cyclic_smooth_distinguishes_first_and_last_month(bs, analyze, rng):
    month = np.arange(600) % 12 + 1
    season = 4 * np.sin(np.pi * (month - 0.5) / 6)
    data = {"x": season + rng.uniform(size=600), "y": season + rng.uniform(size=600), "m": month}
    adjust = f"~ s(m, bs='{bs}')"
    for knots in (None, {"m": [0.5, 12.5]}):
        result = analyze(data, "y ~ x", adjust=adjust, knots=knots, seed=1)
        assert result.reason_code in ("no_association", "both_independent")
        assert any("13 is 1 again" in note for note in result.notes) == (knots is None)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"knots": [0, 1]}, "must be a dict"),
        ({"knots": {"w": [0, 1]}}, "not smoothed"),
        ({"knots": {"x": [0, 1]}}, "at least k=10"),
        ({"knots": {"x": [0, 1]}, "bs": "ps"}, "enclose"),
        ({"knots": {"x": [0, 1, 2]}, "bs": "cc"}, "two ends"),
        ({"knots": {"x": [0, np.nan]}}, "finite"),
    ],
)
def test_invalid_knots_raise_argument_error(base, settings, message):
    with pytest.raises(ArgumentError, match=message):
        direction_test(base, "x", "y", **settings)

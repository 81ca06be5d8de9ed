"""Tests of aliased, offset, listed and unsupported covariate terms."""

import ast
import re

import numpy as np
import pandas as pd
import pytest

from causaldir import (
    CausaldirWarning,
    DataError,
    FormulaError,
    direction_test,
    orient,
    orient_pairs,
)
from causaldir.formula.panel_index import GroupingArguments, PanelIndex
from causaldir.preprocessing.loading import load_pair

INDEX = np.arange(200)


@pytest.fixture
def data(base, rng):
    return base.assign(
        z=rng.normal(size=200),
        w=rng.normal(size=200),
        year=rng.integers(1990, 2020, 200),
        f=np.array(list("abcd"))[INDEX % 4],
        h=np.where((INDEX % 4 > 0) & (INDEX % 3 > 0), "u", "v"),  # the cell (a, u) is empty
        region=np.where(INDEX % 4 < 2, "north", "south"),
        id=INDEX // 8,
        label="a",
        constant=0.1,
    )


def compute_residuals(data, adjust, **settings):
    return orient(data, "y ~ x", adjust=adjust, **settings).augment().residual_forward.to_numpy()


@pytest.mark.parametrize(
    ("adjust", "equivalent", "dropped"),
    [
        ("~ f * h", "~ cell", "'fd:hv'"),
        ("~ f + region", "~ f", "'regionsouth'"),
        ("~ z + I(2 * z) + w", "~ z + w", "'I(2 * z)'"),
        ("~ z + s(z)", "~ s(z)", "'z'"),
        ("~ s(z) + s(I(1 - 3 * z))", "~ s(z)", "'s(I(1 - 3 * z))'"),
        ("~ z + label + constant + s(constant)", "~ z", "'s(constant)', 'constant', 'label'"),
        ("~ label", None, "'label'"),
    ],
)
def test_aliased_columns_are_dropped_with_a_note(data, adjust, equivalent, dropped):
    data["cell"] = data.f + data.h
    result = orient(data, "y ~ x", adjust=adjust)
    assert any("aliased" in note and dropped in note for note in result.notes)
    fitted = result.augment().fitted_forward.to_numpy()
    assert data.y.to_numpy() - fitted == pytest.approx(
        compute_residuals(data, equivalent), abs=1e-5
    )
    assert result.fits["forward"].predict(data.head(7)) == pytest.approx(fitted[:7], abs=1e-5)


def test_a_cyclic_smooth_does_not_alias_its_linear_term(data):
    sample = load_pair(data, "x", "y", "~ z + s(z, bs='cc')").build_sample()
    assert sample.covariates.terms == ["z"]


def test_smooths_of_two_parts_and_their_total_are_all_fitted(data):
    data = data.assign(y=data.y + (data.z + data.w) ** 2)
    assert compute_residuals(data, "~ s(z) + s(w) + s(I(z + w))").std() < 0.65


@pytest.mark.parametrize("offset", [1e6, 1e9, -1e12])
@pytest.mark.parametrize("adjust", ["~ year * z", "~ f / year", "~ s(year) + f + year:f"])
def test_an_offset_does_not_change_an_interaction(data, adjust, offset):
    data["y"] += (data.year - 2000) * (data.z + (data.f == "a")) / 10
    shifted = data.assign(year=data.year + offset)
    result = direction_test(shifted, "y ~ x", adjust=adjust, seed=1)
    fitted = result.augment().fitted_forward.to_numpy()
    expected = direction_test(data, "y ~ x", adjust=adjust, seed=1).augment().fitted_forward
    assert fitted == pytest.approx(expected.to_numpy(), abs=1e-3)
    assert result.fits["forward"].predict(shifted.head(7)) == pytest.approx(fitted[:7], abs=1e-3)


@pytest.mark.parametrize("container", [list, tuple, pd.Index, np.array])
def test_a_list_of_columns_gets_flexible_terms(data, container):
    data = data.rename(columns={"z": "the `z`"})
    result = orient(data, "y ~ x", adjust=container(["the `z`", "f", "exp(w)"]))
    assert result.adjust == r"~ s(`the \`z\``) + factor(f) + s(exp(w))"
    assert result == orient(data, "y ~ x", adjust=result.adjust)


def test_an_empty_list_adjusts_for_nothing(data):
    assert orient(data, "y ~ x", adjust=[]) == orient(data, "y ~ x")


@pytest.mark.parametrize(("n", "term"), [(200, "z0"), (500, "s(z0, k=4)"), (3400, "s(z0)")])
def test_the_terms_of_a_long_list_fit_the_rows_and_can_be_pasted(n, term, rng):
    names = [f"z{index}" for index in range(67)]
    data = pd.DataFrame(rng.normal(size=(n, 69)), columns=["x", "y", *names])
    text = load_pair(data, "x", "y", names).adjustment.text
    assert text.startswith(f"~ {term} + ")
    assert load_pair(data, "x", "y", text).adjustment.column_names == set(names)


@pytest.mark.parametrize(
    ("term", "nearest"),
    [
        ("ns(z, df=4)", "s(z)"),
        ("splines::bs(z, knots=c(0, 1))", "s(z)"),
        ("te(z, w)", "poly(z, 3) * poly(w, 3)"),
        ("s(z, w)", "poly(z, 3) * poly(w, 3)"),
        ("s(z, by=region)", "poly(z, 3) * region"),
    ],
)
def test_an_unsupported_basis_names_the_nearest_term(data, term, nearest):
    with pytest.raises(FormulaError, match=f"nearest term is {re.escape(nearest)}\\."):
        orient(data, "y ~ x", adjust=f"~ {term}")
    assert orient(data, "y ~ x", adjust=f"~ {nearest}").n == 200


@pytest.mark.parametrize(
    ("formula", "adjust", "expected"),
    [
        ("y ~ x + z", None, ("y ~ x", "~ z")),
        ("y ~ x + (1 | id)", None, ("y ~ x", "~ (1 | id)")),
        (
            "y ~ 1 + (x | id) + s(x, k=5) + s(z, k=5)",
            None,
            ("y ~ s(x, k=5)", "~ s(z, k=5) + (1 | id)"),
        ),
        ("y ~ x + s(id, bs='re')", None, ("y ~ x", "~ s(id, bs='re')")),
        ("y ~ x * f + I(x^2) + z:w", "~ year", ("y ~ x", "~ year + f + z:w")),
    ],
)
def test_extra_terms_in_the_formula_raise_an_error_with_the_call(data, formula, adjust, expected):
    with pytest.raises(FormulaError) as exc_info:
        orient(data, formula, adjust=adjust)
    arguments = re.search(r"pass (.*), adjust=(.*)\.$", str(exc_info.value)).groups()
    assert tuple(map(ast.literal_eval, arguments)) == expected
    assert direction_test(data, expected[0], adjust=expected[1], seed=1).n == 200


def test_a_screen_takes_terms_among_its_columns(data):
    data = data.assign(x=np.exp(data.x))
    (row,) = orient_pairs(data, ["log(x)", "y"]).pairs
    assert (row["x"], row["score"]) == ("log(x)", orient(data, "y ~ log(x)").score)
    assert orient_pairs(data, tiers=["log(x)", "y"]).pairs[0]["verdict"] == "forward"


def test_covariates_that_cost_most_rows_are_named(data, rng):
    data["z"] = data.z.where(INDEX < 60)
    with pytest.warns(CausaldirWarning, match=r"cost 140 of 200 rows. They are in 'z',"):
        orient(data, "y ~ x", adjust="~ z + w")
    for row_count in (10, 30):
        with pytest.raises(DataError, match=rf"{row_count} complete rows.*They are in 'z',"):
            orient(data.assign(z=data.z.head(row_count)), "y ~ x", adjust="~ s(z) + s(w)")


@pytest.mark.parametrize(("n", "k"), [(5000, 400), (120_000, 100)])
def test_the_total_size_of_the_smooths_is_limited(n, k, rng):
    data = pd.DataFrame(rng.normal(size=(n, 12)), columns=list("xyabcdefghij"))
    adjust = "~ " + " + ".join(f"s({name}, k={k})" for name in "abcdefghij")
    with pytest.raises(DataError, match=f"{10 * (k - 1):,} coefficients in all"):
        orient(data, "y ~ x", adjust=adjust, check=False)


def test_the_pairs_times_the_groups_of_a_screen_are_limited(rng):
    data = pd.DataFrame(rng.normal(size=(200, 200))).assign(group=INDEX)
    with pytest.raises(DataError, match="200 columns in 200 groups make 3,980,000 analyses"):
        orient_pairs(data, by="group")


def test_a_screen_without_rows_raises_a_data_error(data):
    with pytest.raises(DataError, match="0 rows"):
        orient_pairs(data.head(0))


def test_nested_differences_take_a_linear_number_of_lags(data, monkeypatch):
    calls = []
    compute_lag = PanelIndex.compute_lag

    def count_lag(*arguments):
        calls.append(None)
        assert len(calls) <= 2 * 28
        return compute_lag(*arguments)

    monkeypatch.setattr(PanelIndex, "compute_lag", count_lag)
    formula = f"y ~ {'diff(' * 28}x{')' * 28}"
    x = load_pair(data.assign(t=INDEX), formula, None, grouping=GroupingArguments(time="t")).x
    assert x.lag_range == (0, 28)
    assert np.isnan(x.values[:28]).all()
    assert x.values[28:] == pytest.approx(np.diff(data.x, 28))

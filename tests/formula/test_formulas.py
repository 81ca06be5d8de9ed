import numpy as np
import pandas as pd
import pytest

from causaldir import ArgumentError, CausaldirWarning, DataError, FormulaError, direction_test
from causaldir.preprocessing.loading import load_pair


@pytest.fixture
def data(base):
    return base.assign(z=np.linspace(1, 5, 200) ** 2 % 3 + 1)


def read_predictor(data, right_side):
    return load_pair(data, f"y ~ {right_side}", None).build_sample().predictor


@pytest.mark.parametrize(
    ("right_side", "expected"),
    [
        ("I(x^2)", lambda d: d.x**2),
        ("I(x**2 + 1)", lambda d: d.x**2 + 1),
        ("I(-x^2)", lambda d: -(d.x**2)),
        ("I(2^-x)", lambda d: 2.0**-d.x),
        ("I(z^2^.5)", lambda d: d.z ** (2**0.5)),
        ("I(x/z * 5L - 1e-1)", lambda d: d.x / d.z * 5 - 0.1),
        ("I(x * (z > 2))", lambda d: d.x * (d.z > 2)),
        ("log(z)", lambda d: np.log(d.z)),
        ("log(z, 2)", lambda d: np.log2(d.z)),
        ("log(base = 10, x = z)", lambda d: np.log10(d.z)),
        ("sqrt(exp(x))", lambda d: np.exp(d.x / 2)),
        ("sin(pi * x)", lambda d: np.sin(np.pi * d.x)),
        ("scale(x)", lambda d: (d.x - d.x.mean()) / d.x.std()),
        ("scale(x, scale = FALSE)", lambda d: d.x - d.x.mean()),
        ("scale(z, center = FALSE)", lambda d: d.z / np.sqrt((d.z**2).sum() / 199)),
        ("as.numeric(x)", lambda d: d.x),
        ("s(log(z), k = 5L, bs = 'cr', fx = FALSE, sp = NULL)", lambda d: np.log(d.z)),
        ("(x) + 1", lambda d: d.x),
    ],
)
def test_term_values_match_r(data, right_side, expected):
    assert read_predictor(data, right_side).values == pytest.approx(expected(data))


@pytest.mark.parametrize(
    ("left_side", "name"), [("y/z", "y/z"), ("y - z", "y - z"), ("y^2", "y^2")]
)
def test_the_left_side_is_arithmetic(data, left_side, name):
    response = load_pair(data, f"{left_side} ~ x", None).build_sample().response
    assert response.name == name
    assert response.values == pytest.approx(data.eval(left_side.replace("^", "**")))


@pytest.mark.parametrize(
    "name",
    [
        "Solar.R",
        "x.T",
        "Gr\xf6\xdfe",
        "\u6e29\u5ea6",
        "\xb5g",
        "C",
        "I",
        "Q",
        "s",
        "T",
        "pi",
        "lambda",
        "class",
        "_0",
    ],
)
def test_bare_names_match_exactly(data, name):
    data = data.assign(**{name: data.z, "\u03bcg": data.x})
    for right_side in (name, f"s({name})", f"I({name})"):
        assert np.array_equal(read_predictor(data, right_side).values, data.z)


@pytest.mark.parametrize(
    "name", ["body mass", "2020", 2020, "a~b", "it's", '") + __import__("os', "(", "."]
)
def test_any_name_works_in_backticks_and_as_an_argument(data, name):
    data = data.rename(columns={"z": name})
    for variable in (read_predictor(data, f"s(`{name}`)"), load_pair(data, name, "y").x):
        assert variable.name == str(name)
        assert np.array_equal(variable.values, data[name])


def test_integers_become_floats_before_arithmetic(data):
    data["i"] = np.arange(50_000, 50_200, dtype=np.int32)
    assert read_predictor(data, "I(i^2)").values[0] == 2.5e9


def test_scale_skips_missing_values(data):
    data.loc[3, "x"] = np.nan
    assert read_predictor(data, "scale(x)").values == pytest.approx(
        ((data.x - data.x.mean()) / data.x.std()).dropna()
    )


@pytest.mark.filterwarnings("ignore:.*looks like a rating")
def test_as_numeric_returns_factor_codes(data):
    data["f"] = pd.Categorical(["10", "20", "5", "5"] * 50)
    assert read_predictor(data, "as.numeric(f)").values[:3].tolist() == [1, 2, 3]
    with pytest.warns(CausaldirWarning, match="labels look numeric"):
        direction_test(data, "y ~ as.numeric(f)")


def test_dot_is_the_only_other_column(data):
    assert read_predictor(data[["y", "z"]], ".").name == "z"


def test_nan_from_a_transform_is_dropped_with_a_warning(data):
    with pytest.warns(CausaldirWarning, match=r"log\(x\) is not a number"):
        result = direction_test(data, "y ~ log(x)")
    assert result.n_dropped == (data.x < 0).sum()


def test_infinite_rows_are_counted(data):
    data.loc[:2, "z"] = 0
    with pytest.raises(DataError, match=r"'log\(z\)' is infinite in 3 rows"):
        read_predictor(data, "log(z)")


def test_smooth_settings_match_keyword_arguments(data):
    from_formula = direction_test(data, "y ~ s(x, k=5, bs='cr')", seed=1)
    assert from_formula == direction_test(data, "x", "y", k=5, bs="cr", seed=1)
    with pytest.raises(ArgumentError, match="both in the formula"):
        direction_test(data, "y ~ s(x, k=5)", k=6)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x^2", r"write I\(x\^2\)"),
        ("y ~ s(x^2)", r"write I\(x\^2\)"),
        ("y ~ poly(x, 2)", "One numeric variable"),
        ("y ~ log(factor(x))", "One numeric variable"),
        ("y ~ x + z", "adjust="),
        ("y ~ x * z", "one variable on each side"),
        ("y ~ x:z", "one variable on each side"),
        ("y ~ x::z", "not a valid formula"),
        ("y ~ x - z", "removes a term"),
        ("y ~ x - 1", "intercept"),
        ("~ x", "left side is empty"),
        ("y ~", "nothing after"),
        ("y ~ y", "must differ"),
        ("log(z) ~ z", "must differ"),
        ("y ~ x ~ z", "exactly one"),
        ("x", "two column names"),
        ("y ~ .", "candidates are: 'x', 'z'"),
        ("y ~ s(x, 5)", r"s\(x, k=5\)"),
        ("y ~ s(x, by = z)", "`by=` is not supported"),
        ("y ~ s(x, sp = 0)", "`sp=` is not supported"),
        ("y ~ s(x, m = 0)", "`m=` is not supported"),
        ("y ~ s(x, fx = TRUE)", "`fx=` is not supported"),
        ("y ~ s(x, knots = 3)", "argument of the call"),
        ("y ~ s(x, k = z)", "not a variable"),
        ("y ~ 2020", "backticks"),
        ("y ~ body mass", "backticks"),
        ("y ~ 'x'", "not a column"),
        ("y ~ np", "no column 'np'"),
        ("y ~ lgo(x)", "not among the functions"),
        ("y ~ log(x, 2, 3)", "takes: x, base"),
        ("y ~ (x", "parentheses"),
        ("y ~ __import__('os')", "not among the functions"),
        ("y ~ x.__class__", "no column"),
        ("y ~ x[0]", "not allowed"),
        ("y ~ I(x if z else y)", "operator is missing"),
        ("y ~ I(lambda: 1)", "not valid"),
        ("y ~ I(x)(z)", "operator is missing"),
        ("y ~ I(*x)", "Only columns"),
        ("y ~ log(**x)", "takes"),
        ("y ~ I(x, )()", "operator is missing"),
        ("y ~ I(1e999 * x)", "too large"),
        ("y ~ " + "(" * 1000 + "x" + ")" * 1000, "limited to"),
        ("y ~ I(" + "-" * 250 + "x)", "too long"),
        ("y ~ " + "*".join(f"a{i}" for i in range(40)), "expands to more than"),
    ],
    ids=lambda value: value[:30],
)
def test_invalid_formula_error_names_the_cause(data, formula, message):
    with pytest.raises(FormulaError, match=message):
        load_pair(data, formula, None, None)


def test_a_misspelled_column_is_underlined(data):
    with pytest.raises(FormulaError) as exc_info:
        read_predictor(data.rename(columns={"x": "temperature"}), "s(temprature, k=5)")
    assert str(exc_info.value) == (
        "`data` has no column 'temprature'. Did you mean 'temperature'?\n"
        "    y ~ s(temprature, k=5)\n"
        "          ^^^^^^^^^^"
    )


@pytest.mark.parametrize("right_side", ["as.numeric(f)", "as.numeric(factor(f))"])
@pytest.mark.parametrize("dtype", [object, "category"])
@pytest.mark.parametrize("labels", [["low", "mid", "high", "mid"], ["3,577.00", "980.00"] * 2])
def test_text_in_alphabetical_order_has_no_codes(data, right_side, dtype, labels):
    data["f"] = pd.Series(labels * 50, dtype=dtype)
    with pytest.raises(DataError, match=f"row 0 holds '{labels[0]}'") as exc_info:
        read_predictor(data, right_side)
    assert "as.numeric" not in str(exc_info.value)

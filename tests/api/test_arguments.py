"""Tests of calls in R's style, and of the errors for calls that do not bind."""

import re

import polars as pl
import pytest

import causaldir
from causaldir import ArgumentError, CausaldirError, compare, direction_test, orient, tra

PUBLIC_FUNCTIONS = {name: getattr(causaldir, name) for name in causaldir.__all__}


@pytest.fixture
def namespace(base):
    data = base.head(40)
    return PUBLIC_FUNCTIONS | {"data": data, "x": data.x, "y": data.y, "pairs": [data]}


@pytest.mark.parametrize("function", [orient, tra, direction_test, compare])
def test_r_argument_orders_give_the_same_result(function, base):
    data = base.head(60)
    options = {"seed": 1} | ({"methods": ["igci"]} if function is compare else {})
    expected = function(data, "y ~ x", **options)
    assert function("y ~ x", data=data, **options) == expected
    assert function("y ~ x", pl.DataFrame(data.to_dict("list")), **options) == expected
    assert function(formula="y ~ x", data=data, **options) == expected
    assert function(data, x="x", y="y", **options) == expected
    assert function("x", "y", data=data, **options) == expected
    assert function("x", "y", dict(data), **options) == expected


def test_freml_is_reml(base):
    assert direction_test(base, "y ~ x", method="fREML", seed=1) == direction_test(
        base, "y ~ x", seed=1
    )


@pytest.mark.parametrize(
    ("call", "name", "value", "expected_name"),
    [
        ('direction_test(data, "y ~ x", {})', "n.permutations", 99, "n_permutations"),
        ('direction_test(data, "y ~ x", {})', "B", 99, "n_permutations"),
        ('orient(data, "y ~ x", {})', "p.adjust", "holm", "p_adjust"),
        ('orient(data, "y ~ x", {})', "random_state", 1, "seed"),
        ('orient(data, "y ~ x", method="igci", {})', "refrence", "gaussian", "reference"),
        ('tra(data, "y ~ x", {})', "checkNoise", False, "check_noise"),
        ('compare(data, "y ~ x", {})', "method", "igci", "methods"),
        ("orient_pairs(data, {})", "vars", ["x", "y"], "columns"),
        ("hsic_test(x, y, {})", "nperm", 99, "n_permutations"),
        ("kernel_spec({})", "kernel", "linear", "type"),
        ('simulate("cubic", 30, {})', "nosie", 1, "noise"),
        ('simulate_grid("cubic", 30, {})', "n_draws", 1, "draws"),
        ('evaluate("igci", pairs, {})', "n.jobs", 1, "n_jobs"),
    ],
)
def test_a_misspelt_argument_gets_a_hint_that_runs(call, name, value, expected_name, namespace):
    with pytest.raises(ArgumentError, match=f"no argument `{name}`") as error_info:
        eval(call.format(f"**{{{name!r}: {value!r}}}"), namespace)
    hint = re.search(r"Did you mean (.*)\?", str(error_info.value))[1]
    assert hint == f"{expected_name}={value!r}"
    eval(call.format(hint), namespace)


@pytest.mark.parametrize(
    "call",
    [
        "orient(data)",
        "orient(x, y)",
        "orient(x=x, y=y)",
        "orient(data, x, y)",
        'orient(data, "x", "y", "igci")',
        'orient(data, "y ~ x", x="x")',
        'orient(data, "y ~ x", method="fREML")',
        'tra(data, "y ~ x", method="fREML")',
        'direction_test(data, "y ~ x", method="igci")',
        'orient_pairs(data, x="x", y="y")',
        'hsic_test("y ~ x", data=data)',
        'hsic_test(data, "x", "y")',
        'simulate("cubic")',
        'evaluate("igci", data=pairs)',
    ],
)
def test_an_invalid_call_shows_calls_that_run(call, namespace):
    with pytest.raises(CausaldirError) as error_info:
        eval(call, namespace)
    hints = re.findall(r"\w+\([^()]+\)", str(error_info.value))
    assert hints
    for hint in hints:
        eval(hint, namespace)


def test_an_option_of_another_method_names_that_method(base):
    with pytest.raises(ArgumentError, match='such as method="anm"'):
        orient(base, "y ~ x", n_permutations=99)
    assert orient(base, "y ~ x", method="anm", n_permutations=99).n_permutations == 99

"""Seeded random frames and formulas, each of which must give a valid result or a `CausaldirError`.

Set FUZZ_ROUNDS=100 to run a hundred times as many cases.
"""

import json
import os

import numpy as np
import pandas as pd
import pytest

import causaldir as cd
from causaldir.preprocessing.loading import load_pair
from causaldir.preprocessing.prepare import prepare_pair
from causaldir.regression.smooth_design import BASES
from causaldir.regression.smoothing_search import CRITERIA

pytestmark = pytest.mark.filterwarnings("ignore::causaldir.CausaldirWarning")
SEEDS = range(int(os.environ.get("FUZZ_ROUNDS", "1")))

TOKENS = [
    *"x y z site `x` `` ` . ... ~ + - * / ^ ** : ( ) , = == > %in% | [ ] $ ; # ' \" \\".split(),
    "\n",
    "\0",
    *"0 1 2 -1 5L 1e3 1e400 0x1 05 .5 1j TRUE NULL pi 'cr' '' k bs by _0 \xb5 lambda if".split(),
    *"s( I( log( scale( poly( factor( as.numeric( sqrt( k= bs= base= center= degree=".split(),
]
TEMPLATES = [
    "({} + {})", "{} * {}", "{}:{}", "{} - {}", "{}/{}", "{}^{}", "-{}", "I({})", "s({})",
    "log({}, {})", "s({}, k = {})", "s({}, bs = {})", "scale({}, {}, {})", "poly({}, {})",
    "factor({})", "exp({})", "as.numeric({})", "I({} > {})", "{} + {}",
]  # fmt: skip
OPERANDS = "x x x z z z site . 0 1 2 3 5 0.5 1e300 TRUE FALSE NULL 'cr' pi".split()


def draw_expression(rng, depth):
    """Draw a formula expression that is nested at most `depth` levels deep."""
    if depth == 0 or rng.random() < 0.3:
        return rng.choice(OPERANDS)
    return str(rng.choice(TEMPLATES)).format(*(draw_expression(rng, depth - 1) for _ in range(3)))


def insert_random_tokens(rng, text):
    """Insert tokens into `text`, each of which overwrites up to two characters."""
    for _ in range(rng.poisson(0.7)):
        index = rng.integers(len(text) + 1)
        text = text[:index] + TOKENS[rng.integers(len(TOKENS))] + text[index + rng.integers(3) :]
    return text


def draw_column(rng, latent):
    """Draw a noisy function of `latent`, with random corruptions and a random scale."""
    n = len(latent)
    noise = rng.normal(size=n)
    values = [latent, latent**3, np.abs(latent), 0 * latent, np.sign(latent)][rng.integers(5)]
    values = values + noise * rng.choice([0, 1e-9, 1e-4, 0.3, 0.3, 3, 3])
    corruptions = [
        lambda x: x.round(),
        lambda x: np.sinh(3 * x.clip(-9, 9)),
        lambda x: np.where(np.arange(n) < max(n // 100, 2), x, 0),
        lambda x: np.where(np.arange(n) == 0, 10.0 ** rng.integers(3, 40), x),
        lambda x: np.where(rng.random(n) < 0.1, np.nan, x),
        lambda x: x + 1e9 * (noise > 0),
        lambda x: x + 10.0 ** rng.integers(5, 16),
        np.sort,
    ]
    for _ in range(rng.poisson(1.2)):
        values = corruptions[rng.integers(len(corruptions))](values)
    return values * rng.choice([1, 1, 1, 1e-150, 1e150])


def read_sample(*arguments):
    return prepare_pair(load_pair(*arguments), True).sample


def call_with_context(context, function, *arguments, **settings):
    """Return None on a `CausaldirError`, and add `context` as a note to any other exception."""
    try:
        return function(*arguments, **settings)
    except cd.CausaldirError:
        return None
    except Exception as error:
        error.add_note(repr(context))
        raise


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_formula_is_parsed_or_raises_a_package_error(seed, base):
    rng = np.random.default_rng(seed)
    valid_count = 0
    data = base.head(60).assign(z=rng.lognormal(size=60), w=rng.random(60), site=list("abc") * 20)
    for _ in range(1500):
        response = "y" if rng.random() < 0.8 else draw_expression(rng, 2)
        formula = insert_random_tokens(rng, f"{response} ~ {draw_expression(rng, 2)}")
        adjust = insert_random_tokens(rng, f"~ {draw_expression(rng, 3)}")
        for arguments in ((formula, None, None), ("w", "y", adjust)):
            if sample := call_with_context(arguments, read_sample, data, *arguments):
                valid_count += 1
                values = [sample.predictor.values, sample.response.values]
                assert np.isfinite(values).all(), arguments
    assert valid_count > 100


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("method", cd.METHODS)
def test_a_random_frame_is_analyzed_or_raises_a_package_error(method, seed):
    valid_count = 0
    for case in range(40):
        rng = np.random.default_rng([seed, case, cd.METHODS.index(method)])
        latent = rng.normal(size=rng.choice([20, 23, 60, 300]))
        data = pd.DataFrame({name: draw_column(rng, latent) for name in "xyz"})
        settings = {"adjust": [None, None, None, "~ z", "~ s(z, k=4)"][rng.integers(5)]}
        if method == "anm":
            settings |= {"n_permutations": 99, "criterion": rng.choice(CRITERIA)}
        else:
            settings |= {"n_subsamples": 5, "n_bootstrap": 9}
            settings["abstain"] = rng.choice(["auto", "auto", "stability", "copula", "never"])
        if method not in ("combined", "location-scale", "igci", "cdci", "rcc", "ncc", "comic"):
            settings["bs"] = rng.choice(list(BASES))
        if method == "comic":
            settings["steps"] = 100
        context = case, settings
        if result := call_with_context(
            context, cd.orient, data, "y ~ x", method=method, seed=1, **settings
        ):
            valid_count += 1
            assert result.verdict in ("forward", "reverse", "undecided"), context
            assert call_with_context(context, json.dumps, result, allow_nan=False)
            assert call_with_context(context, str, result)
            if result.has_regression_fits:
                augmented = call_with_context(context, result.augment)
                assert augmented.residual_forward.count() == result.n, context
    assert valid_count >= 8


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_frame_gives_a_finite_effect_or_raises_a_package_error(seed):
    valid_count = 0
    for case in range(60):
        rng = np.random.default_rng([seed, case])
        latent = rng.normal(size=rng.choice([23, 60, 300]))
        data = pd.DataFrame({name: draw_column(rng, latent) for name in "xyzw"})
        if rng.random() < 0.3:
            data["x"] = rng.choice(list("abc"), len(latent), p=[0.6, 0.37, 0.03])
        data = data.assign(group=np.arange(len(latent)) // 3, row=range(len(latent)))
        settings = {"adjust": [None, "~ z", "~ z + w", "~ s(z, k=4)"][rng.integers(4)]}
        settings |= [{}, {}, {"cluster": "group"}, {"time": "row"}][rng.integers(4)]
        context = case, settings
        for analyze in (cd.estimate_effect, cd.orient):
            if result := call_with_context(context, analyze, data, "y ~ x", **settings):
                valid_count += 1
                assert call_with_context(context, json.dumps, result, allow_nan=False)
                assert call_with_context(context, str, result)
                assert not np.isinf(call_with_context(context, result.tidy).estimate).any()
    assert valid_count >= 24


@pytest.mark.parametrize(
    ("adjust", "corrupt"),
    [
        ("~ s(z, k=4)", lambda z: np.append(1e39, z[1:])),  # the penalty is only rounding error
        ("~ z", lambda z: 1e-160 * z),  # the coefficient's variance overflows
    ],
)
def test_an_extreme_covariate_does_not_change_the_verdict(adjust, corrupt, base, rng):
    data = base.assign(z=corrupt(rng.normal(size=200)))
    assert cd.direction_test(data, "x", "y", adjust=adjust, seed=1).verdict == "forward"

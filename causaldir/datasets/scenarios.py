"""The six scenarios of the TRA paper (El Bouchattaoui 2026)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from causaldir.core.arrays import Floats
from causaldir.core.errors import ArgumentError
from causaldir.core.validation import check_integer, check_number, check_option, check_seed

_MAX_ROWS = 20_000_000


class Scenario(NamedTuple):
    """A data-generating model of (x, y)."""

    generate: Callable[..., tuple[Floats, Floats]]
    """Computes x and y from a latent variable `z`, two noise terms `e` and the parameters.

    `z` and the rows of `e` are standard normal."""
    defaults: dict[str, float]
    truth: str = "forward"


def _generate_cubic(
    z: Floats, e: Floats, noise: float, growth: float = 0.0
) -> tuple[Floats, Floats]:
    return z, z**3 + (noise + growth * np.abs(z)) * e[0]


def _generate_near_linear(z: Floats, e: Floats, bend: float, noise: float) -> tuple[Floats, Floats]:
    return z, z + bend * z**3 + noise * e[0]


def _generate_sine(z: Floats, e: Floats, noise: float) -> tuple[Floats, Floats]:
    from scipy.special import ndtr

    x = 2 * ndtr(z) - 1
    return x, np.sin(x) + noise * e[0]


def _generate_confounded(
    z: Floats, e: Floats, loading: float, noise: float, bend: float = 0.0
) -> tuple[Floats, Floats]:
    return z + bend * z**3 + noise * e[0], loading * z + bend * z**3 + noise * e[1]


SCENARIOS = {
    "cubic": Scenario(_generate_cubic, {"noise": 0.3}),
    "near-linear": Scenario(_generate_near_linear, {"bend": 0.1, "noise": 0.3}),
    "heteroscedastic": Scenario(_generate_cubic, {"growth": 0.5, "noise": 0.3}),
    "sine": Scenario(_generate_sine, {"noise": 0.1}),
    "linear-confounding": Scenario(
        _generate_confounded, {"loading": 1.0, "noise": 0.5}, "undecided"
    ),
    "nonlinear-confounding": Scenario(
        _generate_confounded, {"bend": 0.3, "loading": 1.0, "noise": 0.5}, "undecided"
    ),
}


def draw_scenario(
    scenario: str, n: int, seed: object, parameters: dict[str, float]
) -> pd.DataFrame:
    """Draw `n` rows of x and y, and record the scenario and its true direction in `attrs`."""
    if isinstance(scenario, str):
        scenario = scenario.replace("_", "-").replace(" ", "-")
    name = check_option("scenario", scenario, SCENARIOS)
    generate, defaults, truth = SCENARIOS[name]
    if unknown_names := [key for key in parameters if key not in defaults]:
        raise ArgumentError(
            f'Scenario "{name}" has no parameter `{unknown_names[0]}`. '
            f"It takes: {', '.join(defaults)}."
        )
    parameters = defaults | {key: check_number(key, value) for key, value in parameters.items()}
    if (noise := parameters["noise"]) < 0:
        raise ArgumentError(
            f"`noise` is a standard deviation, so it must be at least 0, not {noise:g}."
        )
    n = check_integer("n", n, 1, _MAX_ROWS)
    draws = np.random.default_rng(check_seed(seed) % 2**64).standard_normal((3, n))
    x, y = generate(draws[0], draws[1:], **parameters)
    frame = pd.DataFrame({"x": x, "y": y})
    frame.attrs = {"scenario": name, "n": n, **parameters, "truth": truth}
    return frame

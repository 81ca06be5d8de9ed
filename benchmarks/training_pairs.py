"""Simulated pairs for training the default method, composed at random.

A pair combines a causal structure (a cause and its effect, or two measurements of a latent
variable), a mechanism, and a measurement model for each column. Causes are drawn from parametric
distributions and from real columns.
"""

from collections.abc import Callable
from typing import NamedTuple
from zlib import crc32

import numpy as np
import pandas as pd
from field_simulators import DIRECTED_FIELD_FAMILIES, UNDIRECTED_FIELD_FAMILIES
from recordings import convert_to_ranks
from scipy.signal import lfilter
from scipy.special import expit
from simulators import (
    PUBLISHED_FAMILIES,
    REALISTIC_FAMILIES,
    UNDIRECTED_FAMILIES,
    discretize_values,
    draw_cause,
    draw_curve,
    draw_log_uniform,
    draw_noise,
    round_to_grid,
)

from causaldir.core.arrays import standardize_values

SIZE_RANGE_WEIGHTS = {(30, 150): 2, (150, 1500): 6.3, (1500, 6000): 1.5, (6000, 30_000): 0.06}
RANKED_FRACTION = 0.1  # of the pairs, in which a column is replaced by a function of its ranks


class Scenario(NamedTuple):
    """A type of training pair."""

    simulate: Callable | None
    """Takes the row count, a generator and a list of real columns, and returns x and y.

    None selects `simulate_with_covariates`.
    """
    is_directed: bool
    """Whether x causes y."""
    weight: float
    """The relative frequency among the training pairs."""


def choose_key(weights, rng):
    """Draw a key of the dict `weights`, with probability proportional to its value."""
    values = np.array(list(weights.values()), float)
    return list(weights)[rng.choice(len(values), p=values / values.sum())]


# Measurement models. Each maps standardised latent `values` to observed values.


def measure_exact(values, rng):
    return values


def measure_rounded(values, rng):
    return round_to_grid(values, (0.005, 0.6), rng)


def measure_skewed(values, rng):
    observed = np.exp(rng.uniform(0.2, 1.4) * values.clip(-5, 5))
    return observed if rng.random() < 0.6 else np.round(observed * draw_log_uniform(5, 300, rng))


def measure_count(values, rng):
    """Draw binomial, negative binomial, Poisson or zero-inflated Poisson counts."""
    log_rate = np.log(draw_log_uniform(0.4, 60, rng)) + rng.uniform(0.2, 0.9) * values.clip(-4, 4)
    selector = rng.random()
    if selector < 0.15:
        trial_count = rng.integers(5, 40)
        return rng.binomial(trial_count, expit(log_rate - log_rate.mean() + rng.normal(-0.5)))
    rate = np.exp(log_rate)
    if selector < 0.4:
        shape = draw_log_uniform(1.5, 30, rng)
        rate = rate * rng.gamma(shape, 1 / shape, len(values))
    is_nonzero = rng.random(len(values)) > rng.uniform(0, 0.3)
    if selector > 0.92:
        rate = np.where(is_nonzero, rate, 0)
    return rng.poisson(rate)


def measure_ordinal(values, rng):
    level_count = int(rng.choice([3, 4, 4, 5, 5, 5, 5, 6, 7, 7, 9, 10, 11]))
    if rng.random() < 0.4:
        return discretize_values(values, level_count, rng)
    gaps = rng.uniform(0.7, 1.3, level_count - 1)
    cut_points = np.cumsum(gaps) * rng.uniform(2.5, 5) / level_count
    return np.digitize(values, cut_points - cut_points.mean() + rng.normal(0, 0.5))


def measure_proportion(values, rng):
    mean = expit(rng.uniform(0.5, 1.6) * values + rng.normal(0, 0.7)).clip(0.005, 0.995)
    precision = draw_log_uniform(3, 60, rng)
    observed = rng.beta(precision * mean, precision * (1 - mean))
    return observed if rng.random() < 0.7 else np.round(observed, rng.integers(2, 4))


def measure_bounded(values, rng):
    return expit(rng.uniform(0.7, 2) * values + rng.normal(0, 1))


def measure_censored(values, rng):
    """Censor `values` at zero, or replace those below a detection limit by a fraction of it."""
    limit = np.quantile(values, rng.uniform(0.05, 0.6))
    if rng.random() < 0.5:
        return np.maximum(values - limit, 0) ** rng.choice([1, rng.uniform(1, 2)])
    observed = np.exp(rng.uniform(0.4, 1.6) * (values.clip(-5, 5) - limit))
    observed = np.where(observed < 1, rng.choice([0.0, 0.5, 0.71, 1.0]), observed)
    return np.log(observed) if observed.min() > 0 and rng.random() < 0.25 else observed


MEASUREMENT_WEIGHTS = {
    measure_exact: 6,
    measure_rounded: 3,
    measure_skewed: 2,
    measure_count: 3,
    measure_ordinal: 3,
    measure_proportion: 1,
    measure_bounded: 0.7,
    measure_censored: 1.3,
}


def apply_measurement(values, weights, rng):
    """Apply a measurement model, drawn from the keys of `weights`, to `values`."""
    return choose_key(weights, rng)(values, rng)


# Causes, mechanisms and noise.


def draw_elementary_curve(x, rng):
    """Draw a polynomial, sinusoidal, saturating, piecewise linear, exponential or log curve."""
    x = standardize_values(x)
    shift = rng.normal(0, 0.5)
    shifted = x + shift if rng.random() < 0.5 else x
    curves = (
        shifted**3 + rng.choice([0, draw_log_uniform(0.3, 10, rng)]) * x,
        shifted**2 + rng.normal() * x,
        np.sin(rng.uniform(0.5, 2.5) * shifted),
        np.tanh(rng.uniform(0.5, 3) * shifted),
        np.maximum(shifted, rng.uniform(-1, 0.5) * shifted),
        np.exp(rng.uniform(0.3, 1) * x.clip(-4, 4)),
        np.log(x - x.min() + draw_log_uniform(0.05, 2, rng)),
    )
    return standardize_values(curves[rng.integers(len(curves))])


def draw_elementary_noise(n, rng):
    """Draw `n` standardised normal, uniform, Laplace or exponential values."""
    samplers = (rng.normal, rng.normal, rng.uniform, rng.uniform, rng.laplace, rng.exponential)
    return standardize_values(samplers[rng.integers(len(samplers))](size=n))


def draw_noise_pair(n, normal_probability, rng):
    """Draw two rows of noise from one distribution, which is normal with `normal_probability`."""
    if rng.random() < normal_probability:
        return rng.normal(size=(2, n))
    return draw_noise(2 * n, rng).reshape(2, n)


def draw_training_cause(n, rng, real_columns):
    """Draw `n` standardised values from one of `real_columns` or from a random distribution."""
    selector = rng.random()
    if selector < 0.2:
        column = real_columns[rng.integers(len(real_columns))]
        if len(column) >= n:
            return standardize_values(rng.permutation(column)[:n])
    return draw_elementary_noise(n, rng) if selector < 0.65 else draw_cause(n, rng)


def draw_training_effect(x, rng):
    """Draw a curve of `x` plus noise, which may be heteroscedastic."""
    curve_weights = {draw_elementary_curve: 4, draw_curve: 4, lambda x, _: standardize_values(x): 2}
    curve = choose_key(curve_weights, rng)(x, rng)
    noise = choose_key({draw_elementary_noise: 6, draw_noise: 4}, rng)(len(x), rng)
    scale_predictor = standardize_values(x) if rng.random() < 0.6 else curve
    scale_model = choose_key({"constant": 6, "exponential": 3, "absolute": 1}, rng)
    if scale_model == "exponential":
        slope = rng.choice([-1, 1]) * rng.uniform(0.15, 0.7)
        noise = noise * np.exp(slope * scale_predictor.clip(-3, 3))
    elif scale_model == "absolute":
        noise = noise * (rng.uniform(0.1, 1) + np.abs(scale_predictor))
    return standardize_values(curve + draw_log_uniform(0.08, 2, rng) * standardize_values(noise))


# Scenarios.


def simulate_regression(n, rng, real_columns):
    x = draw_training_cause(n, rng, real_columns)
    return x, draw_training_effect(x, rng)


def simulate_glm(n, rng, real_columns):
    """Simulate a count or a proportion whose conditional mean depends on the cause."""
    x = rng.normal(size=n) if rng.random() < 0.4 else draw_training_cause(n, rng, real_columns)
    curve = x if rng.random() < 0.6 else draw_curve(x, rng)
    y = apply_measurement(curve, {measure_count: 5, measure_proportion: 2}, rng)
    return apply_measurement(x, {measure_exact: 3, measure_rounded: 1}, rng), y


def simulate_latent_effect(n, rng, real_columns):
    """Simulate a latent effect that is observed through a measurement model."""
    x = rng.normal(size=n) if rng.random() < 0.4 else draw_training_cause(n, rng, real_columns)
    y = draw_training_effect(x, rng)
    if rng.random() < 0.5:
        y = standardize_values(x + draw_log_uniform(0.3, 2.5, rng) * rng.normal(size=n))
    effect_weights = {
        measure_ordinal: 5,
        measure_censored: 2.5,
        measure_skewed: 1.5,
        measure_bounded: 1,
        measure_rounded: 1.5,
    }
    measure_effect = choose_key(effect_weights, rng)
    x = apply_measurement(x, {measure_exact: 6, measure_rounded: 2, measure_skewed: 0.5}, rng)
    return x, measure_effect(y, rng)


def simulate_log_linear(n, rng, real_columns):
    """Simulate a relation that is linear in the logarithm of one column.

    That column may be the cause or the effect, so that skewness does not reveal the direction.
    """
    x = rng.normal(size=n) if rng.random() < 0.8 else draw_elementary_noise(n, rng)
    noise = rng.normal(size=n) if rng.random() < 0.8 else draw_elementary_noise(n, rng)
    y = standardize_values(x + draw_log_uniform(0.15, 2, rng) * noise)
    measure_linear = choose_key({measure_exact: 4, measure_rounded: 1}, rng)
    if rng.random() < 0.58:
        return measure_skewed(x, rng), measure_linear(y, rng)
    return measure_linear(x, rng), measure_skewed(y, rng)


def simulate_mixed_measurements(n, rng, real_columns):
    """Simulate a discrete and a continuous measurement, which resemble an effect and its cause."""
    latent = rng.normal(size=n)
    noise_scale = draw_log_uniform(0.4, 1.2, rng)
    x, y = (
        standardize_values(latent + noise_scale * np.exp(rng.normal(0, 0.2)) * rng.normal(size=n))
        for _ in range(2)
    )
    return apply_measurement(x, {measure_count: 3, measure_ordinal: 2}, rng), y


def simulate_measurements(n, rng, real_columns):
    """Simulate two measurements of a latent variable, whose measurement models may differ."""
    latent = rng.normal(size=n) if rng.random() < 0.65 else draw_cause(n, rng)
    noise_scales = draw_log_uniform(0.3, 1.3, rng) * np.exp(rng.normal(0, 0.25, (2, 1)))
    x, y = map(standardize_values, latent + noise_scales * draw_noise_pair(n, 0.75, rng))
    measure_x = choose_key(MEASUREMENT_WEIGHTS, rng)
    measure_y = measure_x if rng.random() < 0.3 else choose_key(MEASUREMENT_WEIGHTS, rng)
    return measure_x(x, rng), measure_y(y, rng)


def simulate_nonlinear_measurements(n, rng, real_columns):
    """Simulate two columns that are nearly the same function of a latent variable."""
    latent = draw_elementary_noise(n, rng)
    curve = draw_elementary_curve(latent, rng)
    noise_scale = draw_log_uniform(0.15, 1, rng)
    return tuple(
        curve
        + rng.normal(0, 0.2) * latent
        + noise_scale * np.exp(rng.normal(0, 0.15)) * rng.normal(size=n)
        for _ in range(2)
    )


def simulate_group_measurement(n, rng, real_columns):
    """Simulate two measurements of a latent variable, of which x is constant within groups."""
    group_count = max(n // int(draw_log_uniform(3, 30, rng)), 12)
    groups = rng.integers(group_count, size=n)
    latent = draw_cause(group_count, rng)
    x, y = latent + draw_log_uniform(0.3, 1.2, rng) * rng.normal(size=(2, group_count))
    return x[groups], y[groups] + draw_log_uniform(0.3, 2, rng) * rng.normal(size=n)


def simulate_independent(n, rng, real_columns):
    """Simulate independent columns, so that marginal distributions alone imply no direction."""
    columns = []
    for _ in range(2):
        measure = choose_key(MEASUREMENT_WEIGHTS | {measure_exact: 15}, rng)
        columns.append(measure(draw_training_cause(n, rng, real_columns), rng))
    return tuple(columns)


def wrap_simulator(simulator):
    """Adapt `simulator`, which takes no real columns, to the signature of `Scenario.simulate`."""
    return lambda n, rng, _: simulator(n, rng)


def make_mixture(families):
    """Make a `Scenario.simulate` that calls one of `families`, chosen uniformly."""
    simulators = list(families.values())
    return lambda n, rng, _: simulators[rng.integers(len(simulators))](n, rng)


SCENARIOS = {
    "textbook": Scenario(simulate_regression, True, 20),
    "generalised": Scenario(simulate_glm, True, 8),
    "latent": Scenario(simulate_latent_effect, True, 8),
    "logarithmic": Scenario(simulate_log_linear, True, 2.4),
    "realistic": Scenario(make_mixture(REALISTIC_FAMILIES), True, 10),
    **{
        name: Scenario(wrap_simulator(simulator), True, 4 if "sim" in name else 1.4)
        for name, simulator in PUBLISHED_FAMILIES.items()
    },
    **{
        name: Scenario(wrap_simulator(simulator), True, 2.6)
        for name, simulator in DIRECTED_FIELD_FAMILIES.items()
    },
    **{
        name: Scenario(wrap_simulator(simulator), False, 1.8)
        for name, simulator in UNDIRECTED_FIELD_FAMILIES.items()
    },
    "readings": Scenario(simulate_measurements, False, 15),
    "coarse and fine": Scenario(simulate_mixed_measurements, False, 1.2),
    "curved readings": Scenario(simulate_nonlinear_measurements, False, 3),
    "group reading": Scenario(simulate_group_measurement, False, 0.7),
    "unrelated": Scenario(simulate_independent, False, 2),
    "symmetric": Scenario(make_mixture(UNDIRECTED_FAMILIES), False, 5),
    "covariates": Scenario(None, True, 10),
    "covariates, no direction": Scenario(None, False, 5.5),
}


def draw_innovations(n, rng, is_directed):
    """Draw the noise of x and y, which has an unmeasured confounder unless `is_directed`."""
    innovations = np.array([draw_elementary_noise(n, rng) for _ in range(2)])
    if is_directed:
        return innovations
    innovations = draw_noise_pair(n, 0.6, rng)
    loading = draw_log_uniform(0.5, 2, rng)
    confounder_weights = {draw_elementary_noise: 1, lambda n, rng: rng.normal(size=n): 2}
    return innovations + loading * choose_key(confounder_weights, rng)(n, rng)


def simulate_with_covariates(n, rng, is_directed):
    """Simulate x and y with a common covariate, clusters or serial dependence.

    Return the frame, and the keyword argument that declares this structure.
    """
    structure = choose_key({"adjust": 4, "cluster": 3, "time": 3}, rng)
    frame = pd.DataFrame({"t": np.arange(n)})
    innovations = draw_innovations(n, rng, is_directed)
    covariate_effects = np.zeros((2, n))
    if structure == "adjust":
        frame["z"] = z = draw_cause(n, rng)
        formula = choose_key({"~ z": 1, "~ s(z)": 1}, rng)
        arguments = {"adjust": formula}
        covariate_effects += [z if formula == "~ z" else draw_curve(z, rng) for _ in range(2)]
        innovations *= np.exp(rng.choice([0, 0, 0.3]) * rng.normal(size=(2, 1)) * z.clip(-2, 2))
    elif structure == "cluster":
        size = min(int(draw_log_uniform(2, 40, rng)), n // 5)
        clusters = np.arange(n) // size if rng.random() < 0.5 else rng.integers(n // size, size=n)
        frame["g"] = clusters
        arguments = {"cluster": "g"}
        intercepts = draw_cause(n, rng) + rng.random() * rng.normal(size=(2, n))
        covariate_effects += intercepts[:, clusters]
    else:
        arguments = {"time": "t"}
        phase = 2 * np.pi * np.arange(n) / rng.integers(4, 30)
        for series in innovations:
            series[:] = standardize_values(lfilter([1], [1, -rng.uniform(0, 0.9)], series))
        seasonality = rng.choice([0, 1]) * np.sin(phase)
        trend = rng.choice([0, 2]) * np.arange(n) / n
        covariate_effects += seasonality + trend

    x = rng.normal(0, 0.8) * covariate_effects[0] + innovations[0]
    y = innovations[1]
    if is_directed:
        curve = choose_key({draw_elementary_curve: 3, draw_curve: 2}, rng)(x, rng)
        noise = draw_log_uniform(0.1, 1.5, rng) * y
        y = curve + noise * np.exp(rng.choice([0, 0, 0.3]) * curve.clip(-2, 2))
    y = standardize_values(y + rng.normal(0, 1.2) * covariate_effects[1])
    y_weights = MEASUREMENT_WEIGHTS | {measure_exact: 25}
    x_weights = {measure_exact: 4, measure_rounded: 1} if is_directed else y_weights
    frame["x"] = apply_measurement(standardize_values(x), x_weights, rng)
    frame["y"] = apply_measurement(y, y_weights, rng)
    return frame, arguments


def simulate_training_pair(name, index, real_columns):
    """Simulate pair `index` of the scenario `name`.

    Return the name of its form, the frame, and the arguments of its analysis.
    """
    rng = np.random.default_rng([2027, crc32(name.encode()), index])
    n = int(draw_log_uniform(*choose_key(SIZE_RANGE_WEIGHTS, rng), rng))
    simulate, is_directed, _ = SCENARIOS[name]
    if simulate is None:
        frame, arguments = simulate_with_covariates(max(n, 80), rng, is_directed)
        return f"{'+'.join(arguments)}=", frame, arguments
    x, y = simulate(n, rng, real_columns)
    if rng.random() < RANKED_FRACTION:
        name = choose_key({"ranked effect": 7, "ranked cause": 1.5, "both ranked": 1}, rng)
        x = x if name == "ranked effect" else convert_to_ranks(x, rng)
        y = y if name == "ranked cause" else convert_to_ranks(y, rng)
        name = name if is_directed else "ranked, no direction"
    elif rng.random() < 0.15:  # Round the continuous columns, as writing them to a file does.
        x, y = (
            round_to_grid(column, (0.001, 0.1), rng) if len(np.unique(column)) == n else column
            for column in (x, y)
        )
    return name, pd.DataFrame({"x": x, "y": y}, dtype=float), {}

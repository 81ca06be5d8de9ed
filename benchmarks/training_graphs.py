"""Simulated frames with a known graph, on which the model of `discover_graph` is trained.

Each frame draws its own style, which is a distribution over the options of every component: the
shape of an effect, the way that effects combine, the noise, and how a column is recorded. So some
frames are homogeneous, and in others every column differs.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.interpolate import PchipInterpolator
from scipy.special import expit, ndtr, softmax

from causaldir.core.arrays import standardize_values

# The relative frequency of each option. The first is the plainest.
OPTIONS = {
    "shape": {"line": 5, "saturating": 1, "convex": 1, "hinge": 1, "monotone": 2, "wave": 1},
    "combination": {"sum": 7, "product": 1, "maximum": 0.5, "network": 1.5},
    "noise": {"normal": 6, "heavy": 1, "bounded": 1, "skewed": 1.5, "mixture": 0.5},
    "scale": {"constant": 7, "by mean": 1, "by parent": 1},
    "link": {"identity": 7, "exponential": 1, "sigmoid": 1, "monotone": 0.5},
    "type": {"continuous": 9, "binary": 1, "ordinal": 0.7, "count": 0.7, "nominal": 0.3},
    "root": {"noise": 7, "uniform": 1, "levels": 0.5, "clustered": 0.5},
}
_PLAIN_PROBABILITY = 0.35  # that a frame has only the first option of a component
_CONCENTRATION = 0.2  # of the Dirichlet distribution of a style, per unit of frequency


class SimulatedFrame(NamedTuple):
    """A frame, with matrices whose entry (i, j) is for columns i and j."""

    data: pd.DataFrame
    is_parent: np.ndarray
    is_confounded: np.ndarray
    """Whether the two columns have an unmeasured parent in common."""
    style: dict[str, str]
    """The most probable option of each component, and the frame's other properties."""


def simulate_frame(seed, row_count=None, column_count=None, is_sparse=False):
    """Simulate one frame. Its size is random, unless it is given.

    If `is_sparse`, most or all of the edges are removed.
    """
    rng = np.random.default_rng([seed, 2718])
    n = row_count or round(np.exp(rng.triangular(*np.log([30, 500, 8000]))))
    p = column_count or round(np.exp(rng.triangular(*np.log([2.5, 9, 32]))))
    style = {name: _draw_style(frequencies, rng) for name, frequencies in OPTIONS.items()}
    latent_count = rng.integers(1, 2 + p // 3) if rng.random() < 0.2 else 0
    graph = _draw_graph(p, latent_count, rng)
    if is_sparse:
        graph &= rng.random(graph.shape) < rng.uniform(-0.2, 0.3)
    noise_levels = [0.02, 0.2, 0.5] if rng.random() < 0.12 else [0.2, 0.9, 1.8]
    noise_level = np.exp(rng.triangular(*np.log(noise_levels)))
    min_weight, positive_fraction = rng.uniform(0.25, 0.8), rng.choice([0.5, 0.5, 0.85])

    columns, is_nominal = np.empty((n, len(graph))), np.zeros(len(graph), bool)
    for child in range(len(graph)):
        option = {name: rng.choice(list(OPTIONS[name]), p=style[name]) for name in OPTIONS}
        effects = []
        for parent in np.flatnonzero(graph[:, child]):
            shape = rng.choice(list(OPTIONS["shape"]), p=style["shape"])
            effect = _apply_shape(
                "levels" if is_nominal[parent] else shape, columns[:, parent], rng
            )
            sign = 1 if rng.random() < positive_fraction else -1
            effects.append(sign * rng.uniform(min_weight, 1) * standardize_values(effect))
        if effects:
            level = noise_level * np.exp(rng.normal(0, 0.25))
            values = _combine_effects(np.array(effects), level, option, rng)
        else:
            values = _draw_root(option, n, rng)
        columns[:, child] = _record_values(standardize_values(values), option, rng)
        is_nominal[child] = option["type"] == "nominal"

    observed = columns[:, latent_count:]
    labels = {name: list(OPTIONS[name])[style[name].argmax()] for name in OPTIONS}
    labels |= _degrade_columns(observed, is_nominal[latent_count:], rng)
    data = pd.DataFrame(observed).add_prefix("v")
    for name in data.columns[is_nominal[latent_count:]]:
        data[name] = data[name].map("level {:.0f}".format, na_action="ignore")
    latent_effects = graph[:latent_count, latent_count:]
    is_confounded = (latent_effects.T @ latent_effects) & ~np.eye(p, dtype=bool)
    labels["latent"] = "some" if latent_count else "none"
    return SimulatedFrame(data, graph[latent_count:, latent_count:], is_confounded, labels)


def score_graph(estimated, is_parent):
    """Score a matrix that has both entries of an undirected edge, which counts as half an edge."""
    is_directed, is_undirected = estimated & ~estimated.T, estimated & estimated.T
    weights = is_directed + is_undirected / 2
    return {
        "F1": 200 * weights[is_parent].sum() / (weights.sum() + is_parent.sum()),
        "arrows": is_directed.sum(),
        "correct": (is_directed & is_parent).sum(),
    }


def _draw_style(frequencies, rng):
    if rng.random() < _PLAIN_PROBABILITY:
        return np.eye(len(frequencies))[0]
    weights = np.array(list(frequencies.values()), float)
    weights[0] /= 2
    return rng.dirichlet(weights * _CONCENTRATION * rng.choice([1, 6]))


def _draw_graph(p, latent_count, rng):
    """Draw a graph in causal order: uniformly, with hubs, locally, or from inputs to outputs."""
    earlier, later = np.triu_indices(p, 1)
    weights = np.ones(len(earlier))
    topology = rng.choice(["uniform", "hubs", "local", "inputs"], p=[0.55, 0.15, 0.15, 0.15])
    if topology == "hubs":
        weights = rng.pareto(1.5, p)[earlier] + 0.05
    elif topology == "local":
        weights = 0.6 ** (later - earlier)
    elif topology == "inputs":
        input_count = rng.integers(1, p // 2 + 2)
        weights = np.where(later < input_count, 1e-6, np.where(earlier < input_count, 1, 0.1))
    edge_count = round(min(p * rng.triangular(0.3, 1.3, 3.3), rng.uniform(0.5, 0.8) * len(earlier)))
    chosen = rng.choice(len(earlier), max(edge_count, 1), False, weights / weights.sum())
    graph = np.zeros((latent_count + p,) * 2, bool)
    graph[latent_count + earlier[chosen], latent_count + later[chosen]] = True
    for latent in range(latent_count):
        child_count = min(rng.choice([2, 2, 2, 3, 4]), p)
        graph[latent, latent_count + rng.choice(p, child_count, replace=False)] = True
    return graph


def _apply_shape(shape, values, rng):
    if shape == "levels":
        return rng.normal(size=int(values.max()) + 1)[values.astype(int)]
    x = standardize_values(values)
    if shape == "line":
        return x
    x = rng.choice([-1, 1]) * x.clip(-4, 4) + rng.normal(0, 0.5)
    if shape == "saturating":
        return x / (rng.uniform(0.3, 1.5) + np.abs(x) ** 2) ** 0.5
    if shape == "convex":
        return (x - x.min() + 0.05) ** rng.choice([0.3, 0.5, 2, 3, 4])
    if shape == "hinge":
        return np.hypot(x, rng.uniform(0.1, 1)) + rng.uniform(0, 1.2) * x
    if shape == "monotone":
        knots = np.linspace(x.min() - 0.1, x.max() + 0.1, rng.integers(4, 9))
        return PchipInterpolator(knots, rng.gamma(1, size=len(knots)).cumsum())(x)
    frequencies, phases = rng.normal(0, 1.2, 6), rng.uniform(0, 2 * np.pi, 6)
    return np.cos(np.outer(x, frequencies) + phases).sum(axis=1) + rng.uniform(0, 1) * x


def _draw_noise(family, n, rng):
    if family == "heavy":
        noise = rng.standard_t(rng.uniform(3, 8), n)
    elif family == "bounded":
        noise = rng.beta(*rng.uniform(0.8, 2.5, 2), n)
    elif family == "skewed":
        noise = rng.choice([-1, 1, 1]) * rng.weibull(rng.uniform(1, 2.2), n)
    elif family == "mixture":
        noise = rng.normal(size=n) + rng.uniform(1.5, 4) * (rng.random(n) < rng.uniform(0.1, 0.5))
    else:
        noise = rng.normal(size=n)
    return standardize_values(noise)


def _draw_root(option, n, rng):
    if option["root"] == "uniform":
        return rng.random(n)
    if option["root"] == "levels":
        return rng.integers(rng.integers(2, 12), size=n).astype(float)
    if option["root"] == "clustered":
        return rng.choice(rng.normal(0, 2, rng.integers(2, 5)), n) + rng.normal(size=n)
    return _draw_noise(option["noise"], n, rng)


def _combine_effects(effects, noise_level, option, rng):
    mean = effects.sum(axis=0)
    if option["combination"] == "product" and len(effects) > 1:
        first, second = rng.permutation(effects)[:2]
        mean = rng.uniform(0.3, 1) * mean + rng.normal() * standardize_values(first * second)
    elif option["combination"] == "maximum":
        mean = np.log(np.exp(3 * effects).sum(axis=0))
    noise = noise_level * _draw_noise(option["noise"], len(mean), rng)
    if option["scale"] != "constant":
        driver = mean if option["scale"] == "by mean" else rng.choice(effects)
        quantiles = ndtr(rng.choice([-1, 1, 1]) * standardize_values(driver))
        noise *= rng.uniform(1.5, 6) ** (quantiles - 0.5)
    if option["combination"] != "network":
        return standardize_values(mean) + noise
    inputs = np.vstack([effects / mean.std().clip(min=0.5), noise])
    unit_count = rng.integers(2, 9)
    weights = rng.normal(1, rng.uniform(0.2, 1), (unit_count, len(inputs))) * rng.uniform(0.5, 1.5)
    units = weights @ inputs + rng.normal(size=(unit_count, 1))
    activations = expit(2 * units) if rng.random() < 0.6 else np.maximum(units, 0.1 * units)
    return rng.exponential(size=unit_count) @ activations


def _record_values(values, option, rng):
    """Apply the link and the type. The children of the column see the result."""
    n, sharpness = len(values), rng.uniform(1.2, 4)
    if option["type"] == "binary":
        return (sharpness * (values + rng.normal(0, 0.5)) > rng.logistic(size=n)).astype(float)
    if option["type"] == "ordinal":
        cuts = np.quantile(values, rng.dirichlet(np.full(rng.integers(3, 9), 4)).cumsum()[:-1])
        return np.searchsorted(cuts, values).astype(float)
    if option["type"] == "count":
        log_means = rng.uniform(0, 3) + rng.uniform(0.4, 0.9) * values.clip(-3.5, 3.5)
        return rng.poisson(np.exp(log_means)).astype(float)
    if option["type"] == "nominal":
        slopes = rng.permutation(np.linspace(-1, 1, rng.integers(3, 7)))
        cumulative = softmax(sharpness * np.outer(values, slopes), axis=1).cumsum(axis=1)
        return (rng.random((n, 1)) > cumulative[:, :-1]).sum(axis=1).astype(float)
    if option["link"] == "exponential":
        return np.exp(rng.uniform(0.2, 1) * values.clip(-5, 5))
    if option["link"] == "sigmoid":
        return expit(rng.uniform(0.7, 2.2) * values + rng.normal(0, 0.7))
    if option["link"] == "monotone":
        return standardize_values(_apply_shape("monotone", values, rng)) + 0.2 * values
    return values


def _degrade_columns(columns, is_nominal, rng):
    """Add measurement error, rounding and missing values in place, and return their labels."""
    n = len(columns)
    has_error, is_rounded, has_missing = rng.random(3) < [0.05, 0.35, 0.18]
    complete = columns.copy()
    missing_fraction = rng.uniform(0.02, 0.2)
    for index, values in enumerate(columns.T):
        if not is_nominal[index] and len(np.unique(values)) > n / 2:
            if has_error:
                values += rng.uniform(0, 0.3) * values.std() * rng.normal(size=n)
            if is_rounded:
                step = values.std() * np.exp(rng.uniform(np.log(0.005), np.log(0.4)))
                values[:] = np.round(values / step)
        if has_missing and rng.random() < 0.85:
            driver = standardize_values(complete[:, rng.integers(columns.shape[1])])
            weights = 2 * ndtr(driver) if rng.random() < 0.2 else 1
            values[rng.random(n) < missing_fraction * weights] = np.nan
    flags = {"error": has_error, "rounding": is_rounded, "missing": has_missing}
    return {name: "some" if flag else "none" for name, flag in flags.items()}

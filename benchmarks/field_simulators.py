"""Simulators of pairs from applied fields, which break the additive-noise model.

In the directed families x causes y, but the noise is often simpler in the reverse direction. In
the others neither column causes the other, although their relation is asymmetric.
"""

import numpy as np
from numpy.random import Generator
from scipy.special import expit, softmax
from simulators import (
    Pair,
    Simulator,
    draw_cause,
    draw_curve,
    draw_effect,
    draw_log_uniform,
    draw_noise,
    round_to_grid,
)

from causaldir.core.arrays import Floats, standardize_values

_ROUND_DOSES = (0.0, 1, 2, 2.5, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 50, 75, 100)


def draw_covariate(n: int, rng: Generator) -> Floats:
    """Draw `n` standardised values, which are normal in half of the draws."""
    return rng.normal(size=n) if rng.random() < 0.5 else draw_cause(n, rng)


def draw_amount(n: int, variation: float, rng: Generator) -> Floats:
    """Draw `n` positive values whose coefficient of variation is about `variation`."""
    match rng.integers(6):
        case 0 | 1:
            return rng.lognormal(0, variation, n)
        case 2 | 3:
            return rng.gamma(variation**-2, variation**2, n)
        case 4:
            return rng.weibull(1.1 / variation, n)
        case _:
            return np.logaddexp(0, 4 + 4 * variation * draw_covariate(n, rng)) / 4


def simulate_survival_time(n: int, rng: Generator) -> Pair:
    """Simulate a Weibull, log-logistic, log-normal, gamma or Gompertz time, at times censored."""
    x = draw_covariate(n, rng)
    curve = x if rng.random() < 0.75 else draw_curve(x, rng)
    rate = np.exp(rng.choice([-1, 1]) * rng.uniform(0.2, 1.1) * curve.clip(-4, 4))
    shape = draw_log_uniform(0.7, 4, rng)
    times = (
        rng.weibull(shape, n) / rate,
        rng.weibull(shape, n) / rate,
        np.exp(rng.logistic(size=n) / (1 + shape)) / rate,
        rng.lognormal(0, 1 / shape, n) / rate,
        rng.gamma(shape, size=n) / rate,
        np.log1p(shape * rng.exponential(size=n) / rate),
    )[rng.integers(6)]
    if rng.random() < 0.3:
        limit = np.quantile(times, rng.uniform(0.5, 0.95))
        times = np.minimum(times, limit * (1 - rng.choice([0, 0.7]) * rng.random(n)))
    if rng.random() < 0.3:
        times = np.ceil(times / np.median(times) * draw_log_uniform(4, 400, rng))
    return x, times


def simulate_allometry(n: int, rng: Generator) -> Pair:
    """Simulate a power of a positive cause, with multiplicative noise."""
    variation = draw_log_uniform(0.08, 1, rng)
    x = draw_amount(n, variation, rng)
    exponent = draw_log_uniform(0.4, 4, rng) * rng.choice([1, 1, 1, -1])
    noise_variation = min(abs(exponent) * variation * draw_log_uniform(0.06, 1.2, rng), 1)
    return x, x**exponent * draw_amount(n, noise_variation, rng)


def simulate_change_score(n: int, rng: Generator) -> Pair:
    """Simulate a baseline, and the difference or the ratio of a second measurement from it."""
    trait = draw_covariate(n, rng)
    errors = rng.normal(size=(2, n)) if rng.random() < 0.7 else draw_noise(2 * n, rng).reshape(2, n)
    measurements = trait + draw_log_uniform(0.3, 2, rng) * errors
    measurements[1] += rng.choice([0, 1]) * rng.normal(0, 0.5)
    if rng.random() < 0.25:
        return measurements[0], measurements[1] - measurements[0]
    before, after = np.exp(rng.uniform(0.15, 0.9) * measurements / measurements.std())
    return before, after - before if rng.random() < 0.75 else after / before


def simulate_heaped_ordinal_effect(n: int, rng: Generator) -> Pair:
    """Simulate an effect in classes of very unequal frequency, such as grades completed."""
    x = draw_covariate(n, rng)
    latent = x + draw_log_uniform(0.4, 3, rng) * rng.normal(size=n)
    proportions = rng.lognormal(0, rng.uniform(0.4, 1.3), rng.integers(5, 22))
    cut_points = np.quantile(latent, proportions.cumsum()[:-1] / proportions.sum())
    if rng.random() < 0.6:
        x = np.exp(rng.uniform(0.3, 1.2) * x.clip(-5, 5))
    return x, np.digitize(latent, cut_points).astype(float)


def simulate_total(n: int, rng: Generator) -> Pair:
    """Simulate a part, and its sum or its product with other, related parts."""
    variation = draw_log_uniform(0.15, 1.2, rng)
    size = draw_amount(n, variation * rng.uniform(0.05, 1), rng)
    x, *others = (size * draw_amount(n, variation, rng) for _ in range(rng.integers(2, 6)))
    if rng.random() < 0.3:
        return x, x * others[0] ** rng.choice([1, -1])
    return x, x + rng.lognormal(0, 0.5, len(others)) @ others


def simulate_selected_effect(n: int, rng: Generator) -> Pair:
    """Simulate a sample that is more likely to hold the rows with a large effect."""
    x = draw_covariate(3 * n, rng)
    y = draw_effect(x, rng)
    rows = np.argsort(y + draw_log_uniform(0.05, 1.5, rng) * rng.normal(size=3 * n))
    rows = rng.permutation(rows[rng.integers(n // 3, 2 * n) :])[:n]
    return x[rows], y[rows]


def simulate_time_trend(n: int, rng: Generator) -> Pair:
    """Simulate a series or a panel, with the calendar year or a running index as the cause."""
    period_count = n if rng.random() < 0.5 else int(draw_log_uniform(4, max(n / 3, 5), rng))
    index = np.arange(n) % period_count
    shocks = standardize_values(rng.normal(size=period_count).cumsum())[index]
    y = draw_effect(index.astype(float), rng) + rng.choice([0, 0, 0.5]) * shocks
    if rng.random() < 0.5:
        return index + 1.0, y
    periods_per_year = 1 if period_count < 100 else max(12, period_count // 100)
    return rng.integers(1900, 2000) + index / periods_per_year, y


def simulate_dose_response(n: int, rng: Generator) -> Pair:
    """Simulate a few unevenly spaced doses in equal numbers, and a reading of any precision."""
    dose_count = rng.integers(3, 10)
    doses = rng.choice([2, 2, 3, 4, 10]) ** np.arange(dose_count, dtype=float)
    if rng.random() < 0.5 or doses[-1] > 1e4:
        doses = np.sort(rng.choice(_ROUND_DOSES, dose_count, replace=False))
    x = np.resize(doses, n)
    curve = draw_curve(x if rng.random() < 0.6 else np.log1p(x), rng)
    return x, curve + draw_log_uniform(0.01, 1.5, rng) * draw_noise(n, rng)


def simulate_composition(n: int, rng: Generator) -> Pair:
    """Simulate two shares of one total."""
    part_count = rng.integers(3, 9)
    sizes = rng.lognormal(0, rng.uniform(0.2, 1.4), (part_count, 1))
    if rng.random() < 0.5:
        sizes[:2] = np.sort(sizes, axis=0)[-2:]  # small shares are nearly unrelated
    if rng.random() < 0.4:
        amounts = rng.gamma(draw_log_uniform(0.7, 10, rng) * sizes, size=(part_count, n))
    else:
        variations = draw_log_uniform(0.2, 1.3, rng) * rng.lognormal(0, 0.15, (part_count, 1))
        amounts = sizes * np.exp(variations * rng.normal(size=(part_count, n)))
    shares = amounts / amounts.sum(axis=0)
    x, y = np.round(shares[:2], rng.choice([2, 3, 12, 12]))
    return x, y


def simulate_dominant_shares(n: int, rng: Generator) -> Pair:
    """Simulate the two largest shares of a total, whose sum is close to its bound of 1."""
    part_count = rng.integers(3, 8)
    log_sizes = -rng.uniform(0, 1.4, (part_count, 1)).cumsum(axis=0)
    noise = draw_covariate(part_count * n, rng).reshape(part_count, n).clip(-4, 4)
    x, y = softmax(log_sizes + rng.uniform(0.25, 1.3) * noise, axis=0)[:2]
    return x, y


def simulate_latent_classes(n: int, rng: Generator) -> Pair:
    """Simulate columns that are independent within unobserved classes."""
    class_count = rng.choice([2, 2, 3, 3, 3, 4, 5, 6])
    classes = rng.choice(class_count, n, p=rng.dirichlet(np.full(class_count, rng.choice([4, 60]))))
    means = np.arange(class_count) + rng.choice([0, 0.2, 1]) * rng.normal(size=(2, class_count))
    means *= np.exp(rng.uniform(np.log(0.8), np.log(7), (2, 1)))
    scales = np.exp(rng.choice([0, 0.3]) * rng.normal(size=(2, class_count)))
    noise = rng.normal(size=(2, n)) if rng.random() < 0.75 else draw_noise(2 * n, rng).reshape(2, n)
    x, y = means[:, classes] + scales[:, classes] * noise
    return x, y


def simulate_collider_selection(n: int, rng: Generator) -> Pair:
    """Simulate independent columns, in a sample that was selected on their weighted sum."""
    pool_size = int(n * draw_log_uniform(1.3, 10, rng))
    x, y = draw_covariate(pool_size, rng), draw_covariate(pool_size, rng)
    total = x + draw_log_uniform(0.5, 2, rng) * y
    total += rng.choice([0, 0.3, 0.8]) * rng.normal(size=pool_size)
    rows = rng.permutation(np.argsort(rng.choice([-1, 1]) * total)[:n])
    return x[rows], y[rows]


def simulate_numbered_groups(n: int, rng: Generator) -> Pair:
    """Simulate the arbitrary numbers of equal groups, and a column that differs between them."""
    group_count = int(draw_log_uniform(3, min(n / 3, 60), rng))
    groups = np.arange(n) % group_count
    y = draw_noise(group_count, rng)[groups] + draw_log_uniform(0.15, 2, rng) * draw_noise(n, rng)
    if rng.random() < 0.3:
        y = np.exp(0.6 * standardize_values(y))
    return groups + 1.0, round_to_grid(y, (0.002, 0.2), rng)


def simulate_shared_denominator(n: int, rng: Generator) -> Pair:
    """Simulate two rates with one denominator, or two totals that grow with one size."""
    size = draw_amount(n, draw_log_uniform(0.3, 1.5, rng), rng) ** rng.choice([1, 1, -0.5])
    x, y = (size * draw_amount(n, draw_log_uniform(0.1, 0.8, rng), rng) for _ in range(2))
    return (x, y) if rng.random() < 0.8 else (expit(np.log(x)), expit(np.log(y)))


DIRECTED_FIELD_FAMILIES: dict[str, Simulator] = {
    "survival time": simulate_survival_time,
    "power law": simulate_allometry,
    "change score": simulate_change_score,
    "heaped classes": simulate_heaped_ordinal_effect,
    "part and total": simulate_total,
    "selected effect": simulate_selected_effect,
    "time trend": simulate_time_trend,
    "dose response": simulate_dose_response,
}
UNDIRECTED_FIELD_FAMILIES: dict[str, Simulator] = {
    "composition": simulate_composition,
    "dominant shares": simulate_dominant_shares,
    "latent classes": simulate_latent_classes,
    "selection on a sum": simulate_collider_selection,
    "numbered groups": simulate_numbered_groups,
    "shared size": simulate_shared_denominator,
}

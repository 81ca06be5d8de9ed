"""Simulators of pairs that have a known direction, with the cause first, or no direction.

The `sim` families follow Mooij et al. (JMLR 2016), and the `an`, `ls` and `mn` families follow
Tagasovska et al. (ICML 2020), except that the cause is not always Gaussian. Each of the other
families reproduces one property of real measurements.
"""

from collections.abc import Callable, Iterator
from functools import partial
from zlib import crc32

import numpy as np
from numpy.random import Generator
from scipy.special import expit, ndtr

from causaldir.core.arrays import Floats, standardize_values

Pair = tuple[Floats, Floats]
Simulator = Callable[[int, Generator], Pair]

FOURIER_FEATURE_COUNT = 200
MIN_DISTINCT_COUNT = 3  # the package rejects a column with fewer distinct values


def draw_log_uniform(low: float, high: float, rng: Generator) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def draw_gaussian_process(
    inputs: list[Floats], length_scales: list[float], rng: Generator
) -> Floats:
    """Draw a function of `inputs` with a squared-exponential kernel, by random Fourier features."""
    count = FOURIER_FEATURE_COUNT
    frequencies = rng.normal(size=(len(inputs), count)) / np.array(length_scales)[:, None]
    angles = np.column_stack(inputs) @ frequencies + rng.uniform(0, 2 * np.pi, count)
    return np.cos(angles) @ rng.normal(size=count) * np.sqrt(2 / count)


def draw_warped_gaussian(n: int, length_scale: float, rng: Generator) -> Floats:
    """Draw `n` Gaussian values, and apply a random increasing function to them."""
    grid = np.linspace(-5, 5, 500)
    warp = np.cumsum(np.exp(draw_gaussian_process([grid], [length_scale], rng)))
    return standardize_values(np.interp(rng.normal(size=n), grid, warp))


def draw_cause(n: int, rng: Generator) -> Floats:
    """Draw `n` standardised values from a random marginal distribution."""
    match rng.integers(8):
        case 0:
            values = rng.normal(size=n)
        case 1:
            values = rng.random(n)
        case 2:
            values = rng.lognormal(0, rng.uniform(0.2, 1.0), n)
        case 3:
            values = rng.gamma(draw_log_uniform(1, 8, rng), size=n)
        case 4:
            component_count = rng.integers(2, 5)
            weights = rng.dirichlet(np.full(component_count, 3.0))
            components = rng.choice(component_count, n, p=weights)
            means = rng.normal(0, 1.5, component_count)
            scales = rng.uniform(0.4, 1, component_count)
            values = rng.normal(means[components], scales[components])
        case 5:
            values = rng.beta(rng.uniform(1, 4), rng.uniform(1, 4), n)
        case 6:
            values = rng.standard_t(rng.uniform(4, 10), n)
        case _:
            values = draw_warped_gaussian(n, rng.gamma(5, 0.2), rng)
    return standardize_values(values)


def draw_noise(n: int, rng: Generator) -> Floats:
    """Draw `n` standardised values from a random noise distribution."""
    match rng.integers(8):
        case 0 | 1 | 2:
            values = rng.normal(size=n)
        case 3:
            values = rng.standard_t(rng.uniform(3, 8), n)
        case 4:
            values = rng.gamma(draw_log_uniform(2, 12, rng), size=n) * rng.choice([-1, 1, 1])
        case 5:
            values = rng.lognormal(0, rng.uniform(0.2, 0.7), n) * rng.choice([-1, 1, 1])
        case 6:
            values = rng.beta(rng.uniform(1, 4), rng.uniform(1, 4), n)
        case _:
            values = draw_warped_gaussian(n, rng.gamma(5, 0.3), rng)
    return standardize_values(values)


def draw_curve(x: Floats, rng: Generator) -> Floats:
    """Draw a response curve of a common form, and return its standardised values at `x`."""
    x = standardize_values(x)
    unit_x = (x - x.min()) / np.ptp(x)
    match rng.integers(8):
        case 0 | 1:
            curve = x
        case 2:
            curve = (unit_x + 0.05) ** draw_log_uniform(0.3, 3, rng)
        case 3:
            curve = unit_x / (unit_x + draw_log_uniform(0.05, 1, rng))
        case 4:
            curve = np.exp(-unit_x * rng.uniform(1, 6))
        case 5:
            curve = expit((x - rng.uniform(-1, 1)) * rng.uniform(0.7, 3))
        case 6:
            curve = x + rng.normal(0, 0.4) * x**2
        case _:
            curve = draw_gaussian_process([x], [rng.uniform(1, 3)], rng)
    return standardize_values(curve) * rng.choice([-1, 1])


def draw_effect(x: Floats, rng: Generator) -> Floats:
    """Draw a curve of `x` plus noise, whose scale depends on the curve in half of the draws."""
    curve = draw_curve(x, rng)
    scale = np.exp(rng.choice([0, 1]) * rng.uniform(-0.5, 0.5) * np.clip(curve, -2.5, 2.5))
    noise = draw_log_uniform(0.2, 2.5, rng) * scale * draw_noise(len(x), rng)
    return standardize_values(curve + noise)


def round_to_grid(values: Floats, step_range: tuple[float, float], rng: Generator) -> Floats:
    """Round `values` to a grid with a random offset, and return the integer grid positions.

    The step, in standard deviations, is log-uniform on `step_range`.
    """
    step = draw_log_uniform(*step_range, rng)
    return np.round(standardize_values(values) / step + rng.random())


def discretize_values(values: Floats, level_count: int, rng: Generator) -> Floats:
    """Bin `values` into `level_count` ordinal levels of unequal frequency."""
    proportions = rng.dirichlet(np.full(level_count, 4.0))
    return np.digitize(values, np.quantile(values, proportions.cumsum()[:-1])).astype(float)


def simulate_gaussian_process(
    n: int,
    rng: Generator,
    is_confounded: bool = False,
    has_low_noise: bool = False,
    has_gaussian_cause: bool = False,
) -> Pair:
    """Simulate a random function of the cause and the noise, with measurement error in x and y."""
    source, noise, confounder = (draw_warped_gaussian(n, rng.gamma(5, 0.1), rng) for _ in range(3))

    def draw_mechanism(inputs: list[Floats], gamma_scales: list[float]) -> Floats:
        if is_confounded:
            inputs = [*inputs, confounder]
            gamma_scales = [*gamma_scales, 15]
        length_scales = [rng.gamma(2, scale) for scale in gamma_scales]
        return standardize_values(draw_gaussian_process(inputs, length_scales, rng))

    x = rng.normal(size=n) if has_gaussian_cause else draw_mechanism([source], [1.5])
    y = draw_mechanism([x, noise], [1.5, 300 if has_low_noise else 15])
    error_scales = rng.gamma(2, 0.01 if has_low_noise else 0.1, 2)
    return x + error_scales[0] * rng.normal(size=n), y + error_scales[1] * rng.normal(size=n)


def simulate_location_scale(n: int, rng: Generator, noise_type: str, is_sigmoid: bool) -> Pair:
    """Simulate a curve with "additive", "scaled" or "multiplicative" noise, by `noise_type`."""
    x = rng.uniform(1, 1.5) * (rng.normal(size=n) if rng.random() < 0.5 else draw_cause(n, rng))
    if is_sigmoid:
        shifted = rng.choice([-1, 1]) * rng.uniform(0.5, 2) * (x + rng.uniform(-2, 2))
        curve = (1 + rng.exponential(0.25)) * shifted / (1 + np.abs(shifted))
    else:
        curve = draw_gaussian_process([x], [1.0], rng)
    if noise_type == "multiplicative":
        return x, curve * rng.random(n)
    scale = curve - curve.min() + rng.choice([0, 1]) if noise_type == "scaled" else 1.0
    return x, curve + scale * rng.uniform(0.2, 0.3) * rng.normal(size=n)


def simulate_continuous(n: int, rng: Generator) -> Pair:
    x = draw_cause(n, rng)
    return x, draw_effect(x, rng)


def simulate_rounded(n: int, rng: Generator) -> Pair:
    x, y = simulate_continuous(n, rng)
    return round_to_grid(x, (0.02, 0.7), rng), round_to_grid(y, (0.02, 0.7), rng)


def simulate_digit_preference(n: int, rng: Generator) -> Pair:
    """Simulate rounding to multiples of 5 in some rows of one column, more often the effect."""
    x, y = (round_to_grid(values, (0.03, 0.15), rng) for values in simulate_continuous(n, rng))
    column = y if rng.random() < 0.6 else x
    is_rounded = rng.random(n) < rng.uniform(0.2, 0.8)
    column[is_rounded] = 5 * np.round(column[is_rounded] / 5)
    return x, y


def simulate_designed_cause(n: int, rng: Generator) -> Pair:
    """Simulate experimental doses or times, evenly or geometrically spaced, and often balanced."""
    level_count = int(draw_log_uniform(4, 30, rng))
    proportions = rng.dirichlet(np.full(level_count, rng.choice([3.0, 1000.0])))
    x = rng.choice(level_count, n, p=proportions).astype(float)
    if rng.random() < 0.4:
        x = (np.arange(n) % level_count).astype(float)
    if rng.random() < 0.4:
        x = np.exp(x / level_count * rng.uniform(2, 5))
    return x, round_to_grid(draw_effect(x, rng), (0.002, 0.2), rng)


def simulate_count_effect(n: int, rng: Generator) -> Pair:
    """Simulate a negative binomial effect."""
    x = draw_cause(n, rng)
    base_rate = draw_log_uniform(1, 50, rng)
    rate = base_rate * np.exp(rng.uniform(0.3, 1) * draw_curve(x, rng).clip(-3, 3))
    shape = draw_log_uniform(2, 50, rng)
    return x, rng.poisson(rate * rng.gamma(shape, 1 / shape, n)).astype(float)


def simulate_censored_effect(n: int, rng: Generator) -> Pair:
    """Simulate an effect that is censored at zero, as rainfall is, and may be skewed above zero."""
    x, y = simulate_continuous(n, rng)
    excess = np.maximum(y - np.quantile(y, rng.uniform(0.1, 0.85)), 0)
    return round_to_grid(x, (0.002, 0.2), rng), excess ** rng.uniform(1, 2)


def simulate_zero_inflated_cause(n: int, rng: Generator) -> Pair:
    """Simulate a non-negative cause with a point mass at zero."""
    x = draw_cause(n, rng)
    is_nonzero = rng.random(n) > rng.uniform(0.1, 0.6)
    x = np.where(is_nonzero, (x - np.quantile(x, 0.01)).clip(0), 0)
    return x, draw_effect(x, rng)


def simulate_bounded_effect(n: int, rng: Generator) -> Pair:
    x, y = simulate_continuous(n, rng)
    return x, expit(rng.uniform(0.7, 2) * y + rng.normal(0, 1))


def simulate_ordinal_effect(n: int, rng: Generator) -> Pair:
    x, y = simulate_continuous(n, rng)
    return x, discretize_values(y, int(rng.integers(4, 12)), rng)


def simulate_skewed_effect(n: int, rng: Generator) -> Pair:
    """Simulate a mechanism that is additive on the log scale of the effect."""
    x, y = simulate_continuous(n, rng)
    return x, np.exp(rng.uniform(0.3, 1.3) * y.clip(-5, 5))


def simulate_power_law(n: int, rng: Generator) -> Pair:
    """Simulate a mechanism that is additive on the log scale of both columns."""
    x, y = simulate_continuous(n, rng)
    power = rng.uniform(0.3, 1.5)
    return np.exp(power * x.clip(-4, 4)), np.exp(power * rng.uniform(0.6, 1.5) * y.clip(-4, 4))


def simulate_skewed_cause(n: int, rng: Generator) -> Pair:
    """Simulate an effect of the logarithm of the cause, as for income or population."""
    x, y = simulate_continuous(n, rng)
    return np.exp(rng.uniform(0.5, 1.8) * x.clip(-4, 4)), y


def simulate_outliers(n: int, rng: Generator) -> Pair:
    """Simulate a few recording errors in either column."""
    x, y = simulate_continuous(n, rng)
    for column in (x, y):
        if rng.random() < 0.7:
            outlier_count = 1 + rng.binomial(n, draw_log_uniform(0.001, 0.03, rng))
            rows = rng.choice(n, outlier_count, replace=False)
            column[rows] = draw_log_uniform(3, 15, rng) * rng.normal(size=outlier_count)
    return x, y


def simulate_varying_skewness(n: int, rng: Generator) -> Pair:
    """Simulate noise whose skewness depends on the cause."""
    x = draw_cause(n, rng)
    skew = rng.uniform(-0.3, 0.3) + rng.uniform(0.1, 0.5) * np.tanh(draw_curve(x, rng))
    noise = np.expm1(skew * rng.normal(size=n)) / skew
    return x, draw_curve(x, rng) + draw_log_uniform(0.2, 2, rng) * noise


def simulate_unmeasured_causes(n: int, rng: Generator) -> Pair:
    """Simulate a continuous and a binary unmeasured cause of y, which both interact with x.

    In half of the draws the continuous one also affects x.
    """
    latent = draw_cause(n, rng)
    x = standardize_values(draw_cause(n, rng) + rng.choice([0, 0.3]) * latent)
    curve = draw_curve(x, rng)
    group = rng.random(n) < rng.uniform(0.1, 0.5)
    slope = 1 + rng.normal(0, 0.3) * group + rng.normal(0, 0.2) * latent
    main_effects = rng.normal(0, 1) * group + rng.normal(0, 0.7) * draw_curve(latent, rng)
    noise_scale = draw_log_uniform(0.3, 2, rng)
    return x, slope * curve + noise_scale * (main_effects + 0.6 * draw_noise(n, rng))


def simulate_linear_gaussian(n: int, rng: Generator) -> Pair:
    x = rng.normal(size=n)
    return x, x + draw_log_uniform(0.2, 3, rng) * rng.normal(size=n)


def simulate_rounded_gaussian(n: int, rng: Generator) -> Pair:
    """Simulate a linear-Gaussian pair whose columns are rounded to different precisions."""
    x, y = simulate_linear_gaussian(n, rng)
    return round_to_grid(x, (0.01, 0.8), rng), round_to_grid(y, (0.01, 0.8), rng)


def simulate_confounded(n: int, rng: Generator) -> Pair:
    """Simulate two measurements of a latent variable, with one curve and one noise distribution."""
    curve = draw_curve(draw_cause(n, rng), rng)
    x, y = curve + draw_log_uniform(0.2, 1.5, rng) * draw_noise(2 * n, rng).reshape(2, n)
    return x, y


def simulate_confounded_skewed(n: int, rng: Generator) -> Pair:
    x, y = np.exp(rng.uniform(0.3, 1.2) * np.clip(simulate_confounded(n, rng), -6, 6))
    return x, y


def simulate_confounded_heavy_tailed(n: int, rng: Generator) -> Pair:
    latent = rng.standard_t(rng.uniform(2, 5), n)
    x, y = latent + draw_log_uniform(0.3, 1.5, rng) * rng.standard_t(rng.uniform(2, 10), (2, n))
    return x, y


def simulate_confounded_bounded(n: int, rng: Generator) -> Pair:
    x, y = ndtr(np.array(simulate_confounded(n, rng)))
    return x, y


def simulate_confounded_rounded(n: int, rng: Generator) -> Pair:
    columns = np.array(simulate_confounded(n, rng))
    x, y = np.round(columns / draw_log_uniform(0.05, 0.8, rng) + rng.random())
    return x, y


def simulate_confounded_ordinal(n: int, rng: Generator) -> Pair:
    """Simulate two ordinal measurements with equally many levels, but different cut points."""
    level_count = int(rng.integers(4, 12))
    x, y = simulate_confounded(n, rng)
    return discretize_values(x, level_count, rng), discretize_values(y, level_count, rng)


# The name of a family is part of its seed, so renaming a key changes the draws.
PUBLISHED_FAMILIES: dict[str, Simulator] = {
    "an": partial(simulate_location_scale, noise_type="additive", is_sigmoid=False),
    "an-s": partial(simulate_location_scale, noise_type="additive", is_sigmoid=True),
    "ls": partial(simulate_location_scale, noise_type="scaled", is_sigmoid=False),
    "ls-s": partial(simulate_location_scale, noise_type="scaled", is_sigmoid=True),
    "mn-u": partial(simulate_location_scale, noise_type="multiplicative", is_sigmoid=True),
    "sim": simulate_gaussian_process,
    "sim-c": partial(simulate_gaussian_process, is_confounded=True),
    "sim-ln": partial(simulate_gaussian_process, has_low_noise=True),
    "sim-g": partial(simulate_gaussian_process, has_gaussian_cause=True),
}
REALISTIC_FAMILIES: dict[str, Simulator] = {
    "plain": simulate_continuous,
    "rounded": simulate_rounded,
    "heaped": simulate_digit_preference,
    "designed": simulate_designed_cause,
    "counts": simulate_count_effect,
    "censored": simulate_censored_effect,
    "absent_cause": simulate_zero_inflated_cause,
    "graded": simulate_ordinal_effect,
    "bounded": simulate_bounded_effect,
    "skewed": simulate_skewed_effect,
    "skewed_cause": simulate_skewed_cause,
    "power_law": simulate_power_law,
    "outliers": simulate_outliers,
    "drifting_shape": simulate_varying_skewness,
    "other_causes": simulate_unmeasured_causes,
}
UNDIRECTED_FAMILIES: dict[str, Simulator] = {
    "linear_gaussian": simulate_linear_gaussian,
    "rounded_gaussian": simulate_rounded_gaussian,
    "common_cause": simulate_confounded,
    "common_skewed": simulate_confounded_skewed,
    "common_heavy": simulate_confounded_heavy_tailed,
    "common_bounded": simulate_confounded_bounded,
    "common_rounded": simulate_confounded_rounded,
    "common_graded": simulate_confounded_ordinal,
}
FAMILIES = PUBLISHED_FAMILIES | REALISTIC_FAMILIES | UNDIRECTED_FAMILIES


def generate_pairs(family: str, sizes: list[int], seed: int = 0) -> Iterator[Pair]:
    """Yield a pair of `family` for each of `sizes`. Redraw it if a column has too few values."""
    rng = np.random.default_rng([seed, crc32(family.encode())])
    for n in sizes:
        pair = FAMILIES[family](n, rng)
        while min(len(np.unique(column)) for column in pair) < MIN_DISTINCT_COUNT:
            pair = FAMILIES[family](n, rng)
        yield pair

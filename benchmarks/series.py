"""Compare `orient(time=)` with statsmodels' Granger test and lingam's VARLiNGAM, in percent.

    python benchmarks/series.py [--draws 50]

It needs the `benchmarks` extra. The other two methods give a direction when they find an effect in
that direction only.
"""

import argparse
import warnings
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from lingam import VARLiNGAM
from scipy.signal import lfilter
from statsmodels.tsa.api import VAR
from training_pairs import draw_elementary_curve, draw_elementary_noise

import causaldir as cd

SAMPLE_SIZES = (200, 2000)
MAX_LAG = 6
BURN_IN_LENGTH = 50
GRANGER_ALPHA = 0.05
PANELS_PER_DRAW = 10
FORWARD, REVERSE, UNDECIDED = 1, -1, 0  # swapping the columns negates a direction


def draw_innovations(n, rng):
    """Draw two series of normal, uniform or Laplace noise, with variance 1."""
    sampler = (rng.normal, rng.uniform, rng.laplace)[rng.integers(3)]
    values = sampler(size=(2, n + BURN_IN_LENGTH))
    return (values - values.mean()) / values.std()


def apply_ar1_filter(values, rng):
    """Filter the last axis of `values` with a random AR(1) coefficient."""
    return lfilter([1], [1, -rng.uniform(0.1, 0.8)], values)


def make_lagged_simulator(curve):
    """Make a simulator in which x affects y through `curve`, at a lag of 1 to 3."""

    def simulate_series(n, rng):
        x, noise = draw_innovations(n, rng)
        x = apply_ar1_filter(x, rng)
        signal = rng.uniform(0.3, 0.6) * curve(np.roll(x / x.std(), rng.integers(1, 4)))
        return x, apply_ar1_filter(signal + noise, rng)

    return simulate_series


def make_contemporaneous_simulator(curve):
    """Make a simulator in which x affects y through `curve`, in the same period."""

    def simulate_series(n, rng):
        x, noise = simulate_independent(n, rng)
        return x, curve(x / x.std()) + rng.uniform(0.3, 0.8) * noise

    return simulate_series


def simulate_feedback(n, rng):
    series = draw_innovations(n, rng)
    cross_coefficients = rng.uniform(0.2, 0.35, 2)
    for t in range(1, series.shape[1]):
        series[:, t] += 0.4 * series[:, t - 1] + cross_coefficients * series[::-1, t - 1]
    return series


def simulate_independent(n, rng):
    return [apply_ar1_filter(values, rng) for values in draw_innovations(n, rng)]


def simulate_random_walks(n, rng):
    return draw_innovations(n, rng).cumsum(axis=1)


def simulate_confounded(n, rng):
    confounder = apply_ar1_filter(draw_innovations(n, rng)[0], rng)
    return confounder + rng.uniform(0.4, 1.2, (2, 1)) * draw_innovations(n, rng)


def add_seasonality(simulator):
    """Wrap `simulator` so that both series have a seasonal component with the same period."""

    def simulate_series(n, rng):
        period = rng.uniform(5, 30)
        phase = np.arange(n + BURN_IN_LENGTH) / period - [[0], [rng.uniform(0, 0.2)]]
        season = np.tanh(rng.uniform(0.5, 3) * np.sin(2 * np.pi * phase))
        return simulator(n, rng) + rng.uniform(1, 3, (2, 1)) * season / season.std()

    return simulate_series


def add_trend(simulator):
    """Wrap `simulator` so that both series have an increasing trend."""

    def simulate_series(n, rng):
        trend = np.linspace(0, 1, n + BURN_IN_LENGTH) ** rng.uniform(0.5, 3, (2, 1))
        return simulator(n, rng) + rng.uniform(3, 12, (2, 1)) * trend

    return simulate_series


# The name of a scenario is part of its seed, so renaming a key changes the draws.
DIRECTED_SCENARIOS = {
    "lagged, linear": make_lagged_simulator(lambda x: x),
    "lagged, curved": make_lagged_simulator(lambda x: 1.5 * np.abs(x)),
    "lagged, with a season": add_seasonality(make_lagged_simulator(lambda x: x)),
    "lagged, with a trend": add_trend(make_lagged_simulator(lambda x: x)),
    "same period, linear": make_contemporaneous_simulator(lambda x: x),
    "same period, curved": make_contemporaneous_simulator(lambda x: np.tanh(2 * x) + x**2 / 3),
}
SCENARIOS = DIRECTED_SCENARIOS | {
    "unrelated": simulate_independent,
    "random walks": simulate_random_walks,
    "a shared season": add_seasonality(simulate_independent),
    "a shared trend": add_trend(simulate_independent),
    "a hidden cause": simulate_confounded,
    "feedback": simulate_feedback,
}


def orient_with_causaldir(series):
    data = {"x": series[:, 0], "y": series[:, 1], "t": np.arange(len(series))}
    verdict = cd.orient(data, "x", "y", time="t").verdict
    return {"forward": FORWARD, "reverse": REVERSE}.get(verdict, UNDECIDED)


def orient_with_granger(series):
    """Test both directions at `GRANGER_ALPHA`, with the lag order that AIC selects."""
    model = VAR(series)
    fit = model.fit(max(model.select_order(MAX_LAG).aic, 1))
    is_forward = fit.test_causality(caused=1, causing=0).pvalue <= GRANGER_ALPHA
    is_reverse = fit.test_causality(caused=0, causing=1).pvalue <= GRANGER_ALPHA
    return int(is_forward) - int(is_reverse)


def orient_with_varlingam(series):
    """Fit VARLiNGAM with its defaults: the lag order by BIC, and pruning by the adaptive lasso."""
    effects = VARLiNGAM(lags=MAX_LAG).fit(series).adjacency_matrices_
    return int(effects[:, 1, 0].any()) - int(effects[:, 0, 1].any())


METHODS = {
    "causaldir": orient_with_causaldir,
    "Granger": orient_with_granger,
    "VARLiNGAM": orient_with_varlingam,
}


def run_trial(scenario, n, seed):
    """Return a record of each method's direction for one pair of series, in random column order."""
    warnings.simplefilter("ignore")
    rng = np.random.default_rng([seed, n, *scenario.encode()])
    series = np.array(SCENARIOS[scenario](n, rng)).T[BURN_IN_LENGTH:]
    sign = rng.choice([1, -1])
    return [
        {"kind": scenario, "n": n, "method": name, "direction": sign * method(series[:, ::sign])}
        for name, method in METHODS.items()
    ]


def run_panel_trial(seed):
    """Return the probability of a panel's contemporaneous direction, and whether it is correct.

    The probability is NaN if the verdict is undecided.
    """
    warnings.simplefilter("ignore")
    rng = np.random.default_rng([7, seed])
    wave_count = 5 + seed % 4
    subject_count = 60 + seed % 140
    is_directed = seed % 3 > 0

    def draw_panel():
        noise = draw_elementary_noise(subject_count * wave_count, rng)
        return apply_ar1_filter(noise.reshape(subject_count, wave_count), rng)

    x_noise, y_noise, confounder = (draw_panel() for _ in range(3))
    subject_effects = rng.normal(size=(subject_count, 1))
    wave_effects = rng.normal(size=wave_count).cumsum() / 3
    x = x_noise + subject_effects + wave_effects
    if is_directed:
        y = draw_elementary_curve(x.ravel(), rng).reshape(x.shape) + rng.uniform(0.2, 1) * y_noise
    else:
        x = x + confounder
        y = confounder + y_noise
    y = y + subject_effects - wave_effects
    subjects, waves = np.indices(x.shape).reshape(2, -1)
    data = {"x": x.ravel(), "y": y.ravel(), "id": subjects, "t": waves}
    result = cd.orient(data, "x", "y", cluster="id", time="t")
    verdict = result.same_period["verdict"]
    return result.get(f"probability_{verdict}", np.nan), is_directed and verdict == "forward"


def report_series(draw_count):
    """Print the rates of correct, reversed and false directions by scenario, size and method."""
    trials = product(SCENARIOS, SAMPLE_SIZES, range(draw_count))
    batches = Parallel(-1)(delayed(run_trial)(*trial) for trial in trials)
    table = pd.DataFrame([record for batch in batches for record in batch])
    is_directed = table.kind.isin(DIRECTED_SCENARIOS)
    subsets = {
        "Right": table[is_directed].assign(is_counted=table.direction == FORWARD),
        "Reversed": table[is_directed].assign(is_counted=table.direction == REVERSE),
        "False arrows": table[~is_directed].assign(is_counted=table.direction != UNDECIDED),
    }
    for title, subset in subsets.items():
        rates = subset.pivot_table("is_counted", "kind", ["n", "method"], sort=False).astype(float)
        rates.loc["mean"] = rates.mean()
        print(f"\n{title}\n{(100 * rates).round().astype(int).to_string()}")


def report_panels(panel_count):
    """Print the mean probability and the accuracy of the contemporaneous directions in panels."""
    outcomes = Parallel(-1)(delayed(run_panel_trial)(seed) for seed in range(panel_count))
    decided = pd.DataFrame(outcomes).dropna()
    mean_probability, accuracy = decided.mean()
    print(
        f"\n{len(decided)} arrows within a wave of a panel: "
        f"stated {mean_probability:.0%}, right {accuracy:.0%}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=50)
    draw_count = parser.parse_args().draws
    report_series(draw_count)
    report_panels(PANELS_PER_DRAW * draw_count)


if __name__ == "__main__":
    main()

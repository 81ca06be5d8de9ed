"""Print the power and the error rates of `orient_pairs` on simulated frames, in percent.

    python benchmarks/screens.py [--draws 100] [--method combined]

Each frame has ten independent columns. Some also have a causal pair, and three confounded columns.
"""

import argparse
import math
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from training_pairs import (
    MEASUREMENT_WEIGHTS,
    apply_measurement,
    draw_elementary_curve,
    draw_elementary_noise,
    measure_exact,
)

import causaldir as cd

# Whether each scenario has the causal pair, and whether it has the confounded columns.
SCENARIOS = {
    "unrelated": (False, False),
    "one arrow": (True, False),
    "and confounding": (True, True),
}
SAMPLE_SIZES = [150, 500, 2000]
INDEPENDENT_COLUMN_COUNT, CONFOUNDED_COLUMN_COUNT = 10, 3


def simulate_frame(has_causal_pair, has_confounding, seed):
    """Simulate a dict of columns, each named by its block and a one-digit index."""
    rng = np.random.default_rng([5, seed])
    n = int(rng.choice(SAMPLE_SIZES))
    weights = MEASUREMENT_WEIGHTS | {measure_exact: 12}
    data = {
        f"noise{i}": apply_measurement(draw_elementary_noise(n, rng), weights, rng)
        for i in range(INDEPENDENT_COLUMN_COUNT)
    }
    if has_causal_pair:
        data["pair0"] = cause = rng.uniform(-1, 1, n)
        data["pair1"] = draw_elementary_curve(cause, rng) + 0.2 * draw_elementary_noise(n, rng)
    if has_confounding:
        confounder = rng.normal(size=n)
        for i in range(CONFOUNDED_COLUMN_COUNT):
            values = 0.8 * confounder + 0.6 * rng.normal(size=n)
            data[f"reading{i}"] = apply_measurement(values, weights, rng)
    return data


def run_trial(scenario, method, seed):
    """Screen one frame of `scenario`, and return its metrics."""
    warnings.simplefilter("ignore")
    has_causal_pair, has_confounding = SCENARIOS[scenario]
    data = simulate_frame(has_causal_pair, has_confounding, seed)
    edges = cd.orient_pairs(data, method=method, seed=seed).tidy().query("verdict != 'undecided'")
    x_block, y_block = (edges[column].astype(str).str[:-1] for column in ("x", "y"))
    is_spurious = (x_block != y_block) | (x_block == "noise")
    spurious_fraction = is_spurious.sum() / max(len(edges), 1)
    metrics = {"share of arrows that join unrelated columns": spurious_fraction}
    if has_causal_pair:
        is_causal = (x_block == "pair") & (y_block == "pair")
        metrics["the arrow is found"] = (edges.verdict[is_causal] == "forward").any()
    if has_confounding:
        is_confounded = (x_block == "reading") & (y_block == "reading")
        pair_count = math.comb(CONFOUNDED_COLUMN_COUNT, 2)
        metrics["confounded pairs with an arrow"] = is_confounded.sum() / pair_count
    return metrics


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--method", default="combined")
    options = parser.parse_args()
    metrics = {}
    for name in SCENARIOS:
        tasks = (delayed(run_trial)(name, options.method, seed) for seed in range(options.draws))
        metrics[name] = pd.DataFrame(Parallel(-1)(tasks)).mean()
    print((100 * pd.DataFrame(metrics)).round(1).to_string())


if __name__ == "__main__":
    main()

"""Print each method's rejection rate on pairs that have no direction, in percent.

usage: python benchmarks/levels.py [--draws 200] [--rows 300]
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from simulators import generate_pairs

import causaldir as cd

METHODS = [name for name in cd.METHODS if name != "comic"]  # COMIC would dominate the run time
FAMILIES = ("linear_gaussian", "common_cause", "common_skewed", "rounded_gaussian")
ALPHAS = (0.01, 0.1)


def compute_pvalues(x, y, seed):
    """Compute the p-value of each of `METHODS`."""
    warnings.simplefilter("ignore")
    comparison = cd.compare({"x": x, "y": y}, "x", "y", methods=METHODS, seed=seed, n_jobs=1)
    return comparison.tidy().p_value


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--rows", type=int, default=300)
    options = parser.parse_args()
    rejection_rates = {}
    for family in FAMILIES:
        pairs = generate_pairs(family, [options.rows] * options.draws, seed=1)
        tasks = (delayed(compute_pvalues)(x, y, seed) for seed, (x, y) in enumerate(pairs))
        pvalues = np.array(Parallel(-1)(tasks))
        for alpha in ALPHAS:
            rejection_rates[family, alpha] = 100 * (pvalues <= alpha).mean(axis=0)
    print(pd.DataFrame(rejection_rates, index=METHODS).round(1).to_string())


if __name__ == "__main__":
    main()

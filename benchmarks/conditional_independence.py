"""The level and the power of the test of association given covariates, by type of variable.

Two normal confounders act on both variables. Under the alternative the variables also share noise.
"""

import argparse

import numpy as np
import pandas as pd
from scipy.special import expit

from causaldir.independence.conditional import compute_association_pvalue
from causaldir.preprocessing.loading import load_pair

ALPHA = 0.05
SHARED_NOISE_SD = 0.7
LEVELS = np.array(list("abcd"))
CONFOUNDING = {
    "lines": lambda a, b: 0.7 * (a + b),
    "curves": lambda a, b: np.sin(2 * a) + (b**2 - 1) / 2,
    "product": lambda a, b: a * b,
    "curved product": lambda a, b: np.tanh(a) * (b**2 - 1),
}
TYPE_PAIRS = [
    ("continuous", "continuous"),
    ("count", "continuous"),
    ("ordinal", "ordinal"),
    ("binary", "continuous"),
    ("binary", "binary"),
    ("rare", "rare"),
    ("nominal", "continuous"),
    ("nominal", "nominal"),
]


def draw_variable(variable_type, mean, rng):
    """Draw a variable of `variable_type` whose distribution rises with `mean`."""
    if variable_type == "continuous":
        return mean + rng.normal(size=len(mean))
    if variable_type == "count":
        return rng.poisson(np.logaddexp(0, mean))
    if variable_type in ("binary", "rare"):
        return rng.random(len(mean)) < expit(mean - 3.5 * (variable_type == "rare"))
    codes = np.digitize(mean + rng.logistic(size=len(mean)), [-1, 0, 1])
    return codes if variable_type == "ordinal" else LEVELS[codes]


def draw_pvalue(types, confound, shared_noise_sd, row_count, rng):
    """Draw one data set, and return the p-value of its test."""
    a, b, shared_noise = rng.normal(size=(3, row_count))
    mean = confound(a, b) + shared_noise_sd * shared_noise
    x, y = (draw_variable(variable_type, mean, rng) for variable_type in types)
    pair = load_pair({"x": x, "y": y, "a": a, "b": b}, "x", "y", "~ s(a) + s(b)")
    return compute_association_pvalue(pair.build_sample())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=500)
    parser.add_argument("--draws", type=int, default=200)
    arguments = parser.parse_args()
    rng = np.random.default_rng(0)
    conditions = {name: (confound, 0.0) for name, confound in CONFOUNDING.items()}
    conditions["power"] = CONFOUNDING["curves"], SHARED_NOISE_SD
    percentages = {}
    for name, condition in conditions.items():
        percentages[name] = {}
        for types in TYPE_PAIRS:
            p_values = [
                draw_pvalue(types, *condition, arguments.rows, rng) for _ in range(arguments.draws)
            ]
            percentages[name][" and ".join(types)] = 100 * np.mean(np.less(p_values, ALPHA))
    print(pd.DataFrame(percentages).round(1).to_string())


if __name__ == "__main__":
    main()

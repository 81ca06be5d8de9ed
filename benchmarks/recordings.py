"""Other ways to record a column, which change its values and not its causal role."""

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import norm, rankdata
from simulators import draw_log_uniform

MIN_RERECORDED_LEVELS = 16  # fewer values are categories, counts or settings, and not a precision
_STEP_RANGE = (1 / 50, 1 / 6)  # of a new grid, in standard deviations
_MIN_VISIBLE_STEP, _MIN_COARSE_STEP = 1 / 60, 1 / 8  # of an existing grid, in the same unit
_BIN_COUNTS = (3, 4, 4, 5, 5, 6, 8, 10, 10, 10, 12, 20, 25, 50, 100, 100)


def change_precision(column, rng):
    """Record `column` more finely, or round it a little. A column with few values is unchanged."""
    levels = np.unique(column)
    std = np.ptp(np.quantile(column, [0.2, 0.8])) / (2 * norm.ppf(0.8))
    if len(levels) < MIN_RERECORDED_LEVELS or std == 0:
        return column
    step = np.diff(levels).min()
    if step > _MIN_COARSE_STEP * std or (step > _MIN_VISIBLE_STEP * std and rng.random() < 0.7):
        return column + step * (rng.random(len(column)) - 0.5)
    step = std * draw_log_uniform(*_STEP_RANGE, rng)
    return step * np.round(column / step + rng.random())


def convert_to_ranks(column, rng):
    """Replace `column` by its ranks, quantile bins or normal scores, from either end."""
    n = len(column)
    ties = rng.choice(["average", "average", "min", "ordinal"])
    ranks = rankdata(column * rng.choice([1, 1, -1]), ties)
    selector = rng.random()
    if selector < 0.27:
        return ranks.astype(float)
    if selector < 0.35:
        return np.round((ranks - rng.choice([0, 0.5, 1])) / n, rng.integers(2, 5))
    if selector < 0.75:
        bins = np.floor((ranks - rng.choice([0.5, 1])) * rng.choice(_BIN_COUNTS) / n) + 1
        bin_means = pd.Series(column).groupby(bins).transform("mean").to_numpy()
        return bins if rng.random() < 0.85 else bin_means
    offset = rng.choice([0, 3 / 8, 1 / 2])  # van der Waerden's, Blom's and the rankit
    scores = ndtri((ranks - offset) / (n + 1 - 2 * offset))
    return scores if rng.random() < 0.75 else np.round(50 + rng.choice([10, 15, 100]) * scores)

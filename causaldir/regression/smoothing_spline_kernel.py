"""Cubic smoothing splines with a knot at every value, in time linear in the number of rows.

Such a spline is the posterior mean of a linear trend plus an integrated Wiener process, so a Kalman
smoother computes it (Wecker and Ansley 1983), and stays stable when values nearly tie. The trend is
profiled out by filtering three series: the constant 1, x and y (de Jong 1991).
"""

import numpy as np

from causaldir.core.arrays import Floats, Ints
from causaldir.core.jit import compile_reduction

LANE_COUNT = 16
"""The number of splines that are fitted to one sample at once, in the processor's SIMD lanes."""

_RIDGE = 1e-13  # relative to the trace; keeps the trend's normal equations invertible

# The work arrays are flat. Each named row has one entry for each lane, and is given by its offset.
# A quantity that exists for each series takes three rows, at these further offsets.
_ONE = 0 * LANE_COUNT
_X = 1 * LANE_COUNT
_Y = 2 * LANE_COUNT

# The rows of `state`. The first three are a symmetric matrix: the covariance of the level and the
# slope in the forward pass, and the smoother's information matrix in the backward pass.
_LEVEL_LEVEL = 0 * LANE_COUNT
_LEVEL_SLOPE = 1 * LANE_COUNT
_SLOPE_SLOPE = 2 * LANE_COUNT
_LEVELS = 3 * LANE_COUNT  # for each series; in the backward pass, sums of weighted errors
_SLOPES = 6 * LANE_COUNT  # likewise
_GRAM_ONE_ONE = 9 * LANE_COUNT  # the trend's Gram matrix, which is inverted between the passes
_GRAM_ONE_X = 10 * LANE_COUNT
_GRAM_X_X = 11 * LANE_COUNT
_MOMENT_ONE_Y = 12 * LANE_COUNT
_MOMENT_X_Y = 13 * LANE_COUNT
_TREND_INTERCEPT = 14 * LANE_COUNT
_TREND_SLOPE = 15 * LANE_COUNT
_SMOOTHED_ERRORS = 16 * LANE_COUNT  # for each series
_RSS = 19 * LANE_COUNT
_EDF = 20 * LANE_COUNT
_STATE_SIZE = 21 * LANE_COUNT

# The rows of `saved`, which the forward pass stores for each observation.
_LEVEL_VARIANCE = 0 * LANE_COUNT
_COVARIANCE = 1 * LANE_COUNT
_PRECISION = 2 * LANE_COUNT  # of the prediction error; 0 if the observation is held out
_ERRORS = 3 * LANE_COUNT  # for each series; the backward pass replaces them with residuals
_SAVED_SIZE = 6 * LANE_COUNT


@compile_reduction
def fit_splines(
    x: Floats,
    y: Floats,
    fold: Ints,
    held_out: Ints,
    roughness: Floats,
    rss: Floats,
    edf: Floats,
    residuals: Floats,
) -> None:
    """Fit `LANE_COUNT` splines to each row of `x`, `y` and `fold`, which is a sample sorted by x.

    Fit j omits the fold `held_out[j]`, and has the penalty 1 / `roughness[sample, j]`. Its residual
    sum of squares and degrees of freedom are stored in `rss[sample, j]` and `edf[sample, j]`. An
    observation's residual comes from the fit whose index is its fold, modulo `LANE_COUNT`.
    """
    n = x.shape[1]
    state = np.empty(_STATE_SIZE)
    history = np.empty((n, _SAVED_SIZE))
    for sample in range(len(x)):
        # The forward pass is the Kalman filter.
        state[:] = 0.0
        for i in range(n):
            saved = history[i]
            step = x[sample, i] - x[sample, max(i - 1, 0)]
            row_fold = fold[sample, i]
            for j in range(LANE_COUNT):
                weight = 1.0 if row_fold != held_out[j] else 0.0
                process_variance = step * roughness[sample, j]
                p11 = state[_LEVEL_LEVEL + j]
                p12 = state[_LEVEL_SLOPE + j]
                p22 = state[_SLOPE_SLOPE + j]
                p11 += step * (2 * p12 + step * (p22 + process_variance * (1 / 3)))
                p12 += step * (p22 + process_variance * 0.5)
                precision = weight / (p11 + 1)
                variance_ratio = 1 - weight + precision
                state[_LEVEL_LEVEL + j] = p11 * variance_ratio
                state[_LEVEL_SLOPE + j] = p12 * variance_ratio
                state[_SLOPE_SLOPE + j] = p22 + process_variance - p12 * p12 * precision
                saved[_LEVEL_VARIANCE + j] = p11
                saved[_COVARIANCE + j] = p12
                saved[_PRECISION + j] = precision
            for series, value in enumerate((1.0, x[sample, i], y[sample, i])):
                for j in range(LANE_COUNT):
                    index = np.uint32(series * LANE_COUNT) + j
                    level = state[_LEVELS + index] + step * state[_SLOPES + index]
                    saved[_ERRORS + index] = value - level
                    weighted_error = saved[_PRECISION + j] * (value - level)
                    state[_LEVELS + index] = level + saved[_LEVEL_VARIANCE + j] * weighted_error
                    state[_SLOPES + index] += saved[_COVARIANCE + j] * weighted_error
            for j in range(LANE_COUNT):
                precision = saved[_PRECISION + j]
                one_error = saved[_ERRORS + _ONE + j]
                x_error = saved[_ERRORS + _X + j]
                y_error = saved[_ERRORS + _Y + j]
                state[_GRAM_ONE_ONE + j] += precision * one_error * one_error
                state[_GRAM_ONE_X + j] += precision * one_error * x_error
                state[_GRAM_X_X + j] += precision * x_error * x_error
                state[_MOMENT_ONE_Y + j] += precision * one_error * y_error
                state[_MOMENT_X_Y + j] += precision * x_error * y_error

        # Solve the trend's normal equations, [[a, b], [b, c]] beta = [d, e].
        for j in range(LANE_COUNT):
            a, b, c = state[_GRAM_ONE_ONE + j], state[_GRAM_ONE_X + j], state[_GRAM_X_X + j]
            d, e = state[_MOMENT_ONE_Y + j], state[_MOMENT_X_Y + j]
            c += _RIDGE * (a + c)
            inverse_determinant = 1 / (a * c - b * b)
            state[_GRAM_ONE_ONE + j] = c * inverse_determinant
            state[_GRAM_ONE_X + j] = -b * inverse_determinant
            state[_GRAM_X_X + j] = a * inverse_determinant
            state[_TREND_INTERCEPT + j] = (c * d - b * e) * inverse_determinant
            state[_TREND_SLOPE + j] = (a * e - b * d) * inverse_determinant

        # The backward pass is the smoother, which reuses the filter's rows of `state`.
        state[:_GRAM_ONE_ONE] = 0.0
        for i in range(n - 1, -1, -1):
            saved = history[i]
            step = x[sample, i] - x[sample, max(i - 1, 0)]
            for j in range(LANE_COUNT):
                trend = state[_TREND_INTERCEPT + j] * saved[_ERRORS + _ONE + j]
                trend += state[_TREND_SLOPE + j] * saved[_ERRORS + _X + j]
                saved[_ERRORS + _Y + j] -= trend
            for series in range(3):
                for j in range(LANE_COUNT):
                    index = np.uint32(series * LANE_COUNT) + j
                    level, slope = state[_LEVELS + index], state[_SLOPES + index]
                    p11, p12 = saved[_LEVEL_VARIANCE + j], saved[_COVARIANCE + j]
                    error = saved[_ERRORS + index] - p11 * level - p12 * slope
                    smoothed_error = saved[_PRECISION + j] * error
                    state[_SMOOTHED_ERRORS + index] = smoothed_error
                    saved[_ERRORS + index] = error - p11 * smoothed_error
                    level += smoothed_error
                    state[_LEVELS + index] = level
                    state[_SLOPES + index] = slope + step * level
            for j in range(LANE_COUNT):
                precision = saved[_PRECISION + j]
                level_gain = saved[_LEVEL_VARIANCE + j] * precision
                slope_gain = saved[_COVARIANCE + j] * precision
                n11 = state[_LEVEL_LEVEL + j]
                n12 = state[_LEVEL_SLOPE + j]
                n22 = state[_SLOPE_SLOPE + j]
                level_product = level_gain * n11 + slope_gain * n12
                slope_product = level_gain * n12 + slope_gain * n22
                variance = precision + level_gain * level_product + slope_gain * slope_product
                n11 = n11 - 2 * level_product + variance
                n12 -= slope_product
                state[_LEVEL_LEVEL + j] = n11
                state[_LEVEL_SLOPE + j] = n12 + step * n11
                state[_SLOPE_SLOPE + j] = n22 + step * (2 * n12 + step * n11)
                one_error = state[_SMOOTHED_ERRORS + _ONE + j]
                x_error = state[_SMOOTHED_ERRORS + _X + j]
                trend_leverage = one_error * (
                    one_error * state[_GRAM_ONE_ONE + j] + 2 * x_error * state[_GRAM_ONE_X + j]
                )
                trend_leverage += x_error * x_error * state[_GRAM_X_X + j]
                residual = state[_SMOOTHED_ERRORS + _Y + j]
                state[_RSS + j] += residual * residual
                state[_EDF + j] += (precision > 0) - variance + trend_leverage
            residuals[sample, i] = saved[_ERRORS + _Y + fold[sample, i] % LANE_COUNT]
        for j in range(LANE_COUNT):
            rss[sample, j] = state[_RSS + j]
            edf[sample, j] = state[_EDF + j]

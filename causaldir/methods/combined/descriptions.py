"""The phrases in which a summary describes a fitted curve and a column."""

import numpy as np

from causaldir.core.arrays import Floats
from causaldir.methods.combined.column_features import ColumnProfile
from causaldir.regression.adjustment import Direction

_MIN_LINEAR_R_SQUARED = 0.95  # the fraction of the curve's variance that a line must explain
_MAX_FLAT_RANGE = 0.2  # the range of the location, relative to the mean scale of the noise
_MIN_REVERSAL = 0.15  # relative to the curve's range; a smaller reversal counts as monotonic
_MAX_HOMOSCEDASTIC_RATIO = 2  # of the largest scale to the smallest

_MAX_DISCRETE_LEVELS = 20
_MIN_POINT_MASS = 0.1  # the fraction of the rows at the minimum or at the maximum
_MIN_L_SKEWNESS = 0.2  # the exponential distribution has 1/3


def describe_curves(curves: Floats) -> list[str]:
    """Describe the trend of the location, and any heteroscedasticity, for several directions.

    `curves` holds the `FittedDirection.curves` of each direction.
    """
    x, location, _ = (curves - curves.mean(axis=2, keepdims=True)).swapaxes(0, 1)
    scale = curves[:, 2]
    location_range = np.ptp(location, axis=1)
    max_increase = (location - np.minimum.accumulate(location, axis=1)).max(axis=1)
    max_decrease = (np.maximum.accumulate(location, axis=1) - location).max(axis=1)
    sxy, sxx, syy = np.sum([x * location, x * x, location * location], axis=2)

    is_flat = location_range < _MAX_FLAT_RANGE * scale.mean(axis=1)
    has_reversal = np.minimum(max_increase, max_decrease) >= _MIN_REVERSAL * location_range
    is_increasing = max_increase > max_decrease
    is_linear = sxy**2 > _MIN_LINEAR_R_SQUARED * sxx * syy
    is_heteroscedastic = scale.max(axis=1) > _MAX_HOMOSCEDASTIC_RATIO * scale.min(axis=1)
    return list(
        map(_format_shape, is_flat, has_reversal, is_increasing, is_linear, is_heteroscedastic)
    )


def describe_column(direction: Direction[ColumnProfile]) -> list[str]:
    """Describe the notable features of the predictor, in phrases that can follow its name."""
    recording = direction.predictor.recording_features
    level_count = len(direction.predictor.levels.counts)
    phrases = []
    if level_count <= _MAX_DISCRETE_LEVELS:
        phrases.append(f"has only {level_count} values")
    if recording["calendar"]:
        phrases.append("holds calendar years")
    elif recording["designed"]:
        phrases.append("is laid out as by design")
    elif recording["balance"] > 0:
        phrases.append("is evenly spread, as an index or ranks are")
    if level_count > _MAX_DISCRETE_LEVELS and recording["end_tie"] > _MIN_POINT_MASS:
        phrases.append("piles up at one end")
    if direction.predictor_residual.shape_features["l_skew"] > _MIN_L_SKEWNESS:
        phrases.append("is skewed")
    return phrases


def _format_shape(
    is_flat: bool,
    has_reversal: bool,
    is_increasing: bool,
    is_linear: bool,
    is_heteroscedastic: bool,
) -> str:
    if is_flat:
        trend = "flat"
    elif has_reversal:
        trend = "rising and falling"
    else:
        trend = "rising" if is_increasing else "falling"
        trend += ", nearly straight" if is_linear else ", curved"
    return f"{trend}, with a changing spread" if is_heteroscedastic else trend

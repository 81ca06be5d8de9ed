"""Array type aliases, and functions that centre and scale arrays."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

_MIN_SCALE = 1e-150  # prevents division by zero in a constant row


class AffineTransform(NamedTuple):
    """The map from `values` to `(values - location) / scale`."""

    location: float = 0.0
    scale: float = 1.0

    def transform_values(self, values: Floats) -> Floats:
        """Convert `values` from the original units to the transformed units."""
        return (values - self.location) / self.scale

    def restore_values(self, values: Floats) -> Floats:
        """Convert `values` from the transformed units to the original units."""
        return self.location + self.scale * values


def compute_std(values: Floats) -> float:
    """Compute the standard deviation (divisor n) of `values`, without overflow or underflow."""
    centered = values - values.sum() / len(values)  # twice as fast as `mean` for small n
    max_deviation = float(np.abs(centered).max())
    if max_deviation == 0:
        return 0.0
    centered /= max_deviation
    return max_deviation * float(np.sqrt(centered @ centered / len(values)))


def standardize_values(values: Floats) -> Floats:
    """Transform `values` to mean 0 and standard deviation 1. A constant becomes zeros."""
    return (values - values.sum() / len(values)) / (compute_std(values) or 1.0)


def standardize_rows(samples: Floats) -> Floats:
    """Standardise each row of `samples`, whose squares must not overflow or underflow."""
    centered = samples - samples.mean(axis=1, keepdims=True)
    return centered / np.sqrt(np.mean(centered**2, axis=1, keepdims=True)).clip(min=_MIN_SCALE)


def scale_rows_to_unit_range(samples: Floats) -> Floats:
    """Shift and scale each row of `samples` to the range [0, 1]."""
    shifted = samples - samples.min(axis=1, keepdims=True)
    return shifted / shifted.max(axis=1, keepdims=True).clip(min=_MIN_SCALE)

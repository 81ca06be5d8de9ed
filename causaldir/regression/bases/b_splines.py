"""Cubic B-splines with equally spaced knots (Eilers and Marx 1996): `bs="ps"`, `"bs"`, `"cp"`."""

import numpy as np

from causaldir.core.arrays import Floats
from causaldir.core.variable import Knots
from causaldir.regression.banded import BandedMatrix, evaluate_b_splines
from causaldir.regression.bases.basis import Basis

_MARGIN = 0.001  # the knots extend beyond each end of the data by this fraction of its range


class _UniformBasis(Basis):
    """A basis with equally spaced knots, of which the user can set only the two ends."""

    is_k_limited_by_data = False

    @staticmethod
    def check_knots(knots: Floats, x: Floats, k: int) -> str | None:
        if len(knots) == 2 and knots[0] <= x.min() and x.max() <= knots[1]:
            return None
        return f"two ends that enclose its values, {x.min():g} to {x.max():g}"


class PSpline(_UniformBasis):
    """A spline that penalises second differences of its coefficients, and extrapolates linearly."""

    min_k = 4

    def __init__(self, x: Floats, k: int, knots: Knots = None) -> None:
        low, high = knots or (x.min(), x.max())
        range_ratio = 1 + 2 * _MARGIN
        self._low = low
        self._interval_count = k - 3
        self._low_position = _MARGIN * self._interval_count / range_ratio
        self._spacing = range_ratio * (high - low) / self._interval_count
        differences = np.diff(np.eye(k), 2, axis=0)
        self.penalty = differences.T @ self._build_difference_weights(k - 2) @ differences
        self.rank = k - 2

    def evaluate_basis(self, x: Floats) -> BandedMatrix:
        positions = (x - self._low) / self._spacing + self._low_position
        return evaluate_b_splines(positions, self._interval_count)

    def _build_difference_weights(self, size: int) -> Floats:
        return np.eye(size)


class BSpline(PSpline):
    """A spline that penalises its integrated squared second derivative."""

    min_k = 5

    def _build_difference_weights(self, size: int) -> Floats:
        weights = (4 * np.eye(size) + np.eye(size, k=1) + np.eye(size, k=-1)) / 6
        weights[0, 0] = weights[-1, -1] = 1 / 3
        return weights


class CyclicPSpline(_UniformBasis):
    """A periodic P-spline whose period is the range of the data, or of the knots."""

    min_k = 3
    is_cyclic = True

    def __init__(self, x: Floats, k: int, knots: Knots = None) -> None:
        low, high = knots or (x.min(), x.max())
        self._low = low
        self._spacing = (high - low) / k
        self._periodic_map = np.eye(k)[np.arange(k + 3) % k]
        differences = np.diff(self._periodic_map[:-1], 2, axis=0)
        self.penalty = differences.T @ differences
        self.rank = k - 1

    def evaluate_basis(self, x: Floats) -> BandedMatrix:
        k = len(self.penalty)
        return evaluate_b_splines((x - self._low) / self._spacing % k, k)

    @property
    def expansion(self) -> Floats:
        return self._periodic_map

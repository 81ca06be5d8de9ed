"""Cubic splines parametrised by values at quantile knots (Wood 2017, 5.3): "cr", "cs", "cc"."""

import numpy as np

from causaldir.core.arrays import Floats
from causaldir.core.variable import Knots
from causaldir.regression.banded import BandedMatrix
from causaldir.regression.bases.basis import Basis

_MIN_GAP = 1e-60  # between knots, relative to their range; its cube must not underflow
# The penalties of `ShrinkageCubicSpline`, as fractions of the smallest positive eigenvalue.
_CONSTANT_SHRINKAGE, _SLOPE_SHRINKAGE = 0.01, 0.1


class CubicRegressionSpline(Basis):
    """The natural cubic spline, which extrapolates linearly."""

    min_k = 3
    is_k_limited_by_data = True

    def __init__(self, x: Floats, k: int, knots: Knots = None) -> None:
        self._knots = np.array(knots or ())
        if len(self._knots) != k:  # there are no knots, or only the two ends of a cycle
            self._knots = np.quantile(np.union1d(x, self._knots), np.linspace(0, 1, k))
        self._range = self._knots[-1] - self._knots[0]
        self._gaps = np.maximum(np.diff(self._knots) / self._range, _MIN_GAP)
        self._value_map, free_curvature_map = self._build_knot_maps(k)

        # Each interval adds to the slope jumps (D) and to the curvature's Gram matrix (B).
        differences = np.diff(np.eye(k), axis=0)
        incidence = np.abs(differences)
        jumps = -(differences.T / self._gaps) @ differences
        gram = (incidence.T * self._gaps) @ incidence / 6 + np.diag(incidence.T @ self._gaps) / 6
        jumps = free_curvature_map.T @ jumps @ self._value_map
        curvatures = np.linalg.solve(free_curvature_map.T @ gram @ free_curvature_map, jumps)
        self._curvature_map = free_curvature_map @ curvatures
        self.penalty = jumps.T @ curvatures
        self.rank = k - 2

    @staticmethod
    def check_knots(knots: Floats, x: Floats, k: int) -> str | None:
        return None if len(knots) == k else f"k={k} values"

    def evaluate_basis(self, x: Floats) -> BandedMatrix:
        """Compute the weights of the value and second derivative at the two knots around `x`."""
        interval = np.searchsorted(self._knots[1:-1], x)
        gap = self._gaps[interval]
        position = (x - self._knots[interval]) / self._range / gap
        clipped = position.clip(0, 1)
        values = np.empty((len(x), 4))
        for column, weight, u in ((0, 1 - position, 1 - clipped), (2, position, clipped)):
            square = u * u
            values[:, column] = weight
            values[:, column + 1] = ((3 * square - 1) * weight - 2 * square * u) * gap * gap / 6
        return BandedMatrix(values, 2 * interval.astype(np.int32))

    @property
    def expansion(self) -> Floats:
        return np.hstack([self._value_map, self._curvature_map]).reshape(-1, len(self.penalty))

    def _build_knot_maps(self, k: int) -> tuple[Floats, Floats]:
        """Build the maps from the free values, and the free second derivatives, to all k knots."""
        return np.eye(k), np.eye(k)[:, 1:-1]


class ShrinkageCubicSpline(CubicRegressionSpline):
    """A natural cubic spline that its penalty can shrink to zero.

    mgcv gives its two null vectors unequal penalties, and rounding decides which gets which.
    Here the constant gets the smaller and the slope the larger.
    """

    def __init__(self, x: Floats, k: int, knots: Knots = None) -> None:
        super().__init__(x, k, knots)
        min_eigenvalue = abs(np.linalg.eigvalsh(self.penalty)[2])
        slope = (self._knots - self._knots.mean()) / self._range
        slope_penalty = _SLOPE_SHRINKAGE * np.outer(slope, slope) / (slope @ slope)
        self.penalty += min_eigenvalue * (_CONSTANT_SHRINKAGE / k + slope_penalty)
        self.rank += 1


class CyclicCubicSpline(CubicRegressionSpline):
    """The periodic cubic spline whose period is the range of its knots."""

    min_k = 4
    is_cyclic = True

    @staticmethod
    def check_knots(knots: Floats, x: Floats, k: int) -> str | None:
        return None if len(knots) in (2, k) else f"the two ends of the cycle, or k={k} values"

    def evaluate_basis(self, x: Floats) -> BandedMatrix:
        return super().evaluate_basis(self._knots[0] + (x - self._knots[0]) % self._range)

    def _build_knot_maps(self, k: int) -> tuple[Floats, Floats]:
        periodic_map = np.eye(k - 1)[np.arange(k) % (k - 1)]
        return periodic_map, periodic_map

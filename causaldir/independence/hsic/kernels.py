"""Kernels, and their centred n-by-n matrices for cases without a compact feature map."""

import math
from typing import NamedTuple

import numpy as np

from causaldir.core.arrays import Floats

_BLOCK_ROWS = 128
# Distances, in bandwidths, and exponents are capped to avoid overflow and slow subnormal numbers.
_MAX_DISTANCE, _MAX_RBF_DISTANCE = 700, 25
_MAX_MATERN_EXPONENT = 300


class Kernel(NamedTuple):
    """A kernel whose bandwidth is a number."""

    type: str = "rbf"
    bandwidth: float = 1.0
    nu: float = 2.5
    degree: int = 2
    offset: float = 1.0

    def compute_matrix(self, a: Floats, b: Floats) -> Floats:
        """Evaluate the kernel between each row of `a` and each row of `b`."""
        if self.type == "linear":
            return a @ b.T
        if self.type == "polynomial":
            return (a @ b.T + self.offset) ** self.degree

        from scipy.spatial.distance import cdist

        distance = cdist(a / self.bandwidth, b / self.bandwidth).clip(max=_MAX_DISTANCE)
        if self.type == "rbf":
            return np.exp(-0.5 * np.minimum(distance, _MAX_RBF_DISTANCE) ** 2)
        s = np.minimum(math.sqrt(2 * self.nu) * distance, _MAX_MATERN_EXPONENT)
        if self.nu == 0.5:
            return np.exp(-s)
        if self.nu == 1.5:
            return (1 + s) * np.exp(-s)
        return (1 + s + 1 / 3 * s * s) * np.exp(-s)

    def compute_centered_matrix(self, points: Floats) -> Floats:
        """Compute HKH in blocks of rows, so that it is the only large array."""
        if self.type != "polynomial":  # the only kernel whose HKH a shift changes
            points = points - np.median(points, axis=0)
        matrix = np.empty((len(points), len(points)))
        for start in range(0, len(points), _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            matrix[rows] = self.compute_matrix(points[rows], points)
        matrix -= matrix.mean(axis=0)
        matrix -= matrix.mean(axis=1, keepdims=True)
        return matrix

"""Thin plate regression splines of one variable (Wood 2003): `bs="tp"` and `"ts"`."""

from functools import lru_cache

import numpy as np

from causaldir.core.arrays import Floats, Ints
from causaldir.core.r_random import RRandomStream
from causaldir.core.variable import Knots
from causaldir.regression.banded import BandedMatrix
from causaldir.regression.bases.basis import Basis
from causaldir.regression.bases.thin_plate_kernel import multiply_cubic_kernel, run_lanczos

_MAX_KNOTS = 2000  # more distinct values than this are subsampled
_SINGULAR_EIGENVALUE_RATIO = 1e-9
_MIN_COLUMN_SCALE = 1e-100  # a smaller column is not normalised
# The eigenvalues of the penalty are positive in theory, but are only rounding error once an
# outlier compresses the other knots.
_MIN_PENALTY_EIGENVALUE = 1e-40
# On equally spaced knots the Householder pivot is zero in theory; rounding must not set its sign.
_PIVOT_TOLERANCE = 1e-9
_SHRINKAGE = 0.1  # the penalty on linear functions, over the smallest positive eigenvalue

# The two unpenalised columns, which follow the penalised ones.
_CONSTANT_COLUMN, _LINEAR_COLUMN = -2, -1


class ThinPlateSpline(Basis):
    """The k leading eigenfunctions of the kernel |u - v|^3 / 12 on the distinct values."""

    min_k = 3
    is_k_limited_by_data = True

    def __init__(self, x: Floats, k: int, knots: Knots = None) -> None:
        locations = np.unique(knots or x)
        if len(locations) > _MAX_KNOTS:
            locations = locations[_sample_knot_indices(len(locations))]
        self._center = locations[len(locations) // 2]
        self._range = locations[-1] - locations[0]
        self._knots = (locations - self._center) / self._range
        self._mean = (x.mean() - self._center) / self._range

        vectors: Floats
        if len(locations) == k:
            vectors = np.eye(k)
            reduced_kernel = np.abs(self._knots[:, None] - self._knots) ** 3 / 12
        else:
            values, vectors = _compute_leading_eigenpairs(self._knots, k)
            reduced_kernel = np.diag(values)
            min_magnitude = _SINGULAR_EIGENVALUE_RATIO * np.abs(values).max()
            self.is_near_singular = bool(np.abs(values).min() < min_magnitude)

        # The weights of the knots are constrained to be orthogonal to 1 and to x.
        null_space = build_householder_matrix(vectors.sum(axis=0), -1)[:, :-1]
        linear_constraint = (self._knots - self._mean) @ vectors @ null_space
        null_space = null_space @ build_householder_matrix(linear_constraint, -1)[:, :-1]
        self._weights = np.ascontiguousarray((vectors @ null_space).T)

        self._scale = np.ones(k)
        columns = self.evaluate_basis(x).values
        self._scale = np.sqrt(np.einsum("ij,ij->j", columns, columns) / len(x))
        self._scale[self._scale < _MIN_COLUMN_SCALE] = 1
        columns /= self._scale
        self.training_matrix = BandedMatrix.from_dense(columns)

        self.rank = k - 2
        eigenvalues, eigenvectors = np.linalg.eigh(null_space.T @ reduced_kernel @ null_space)
        eigenvalues = np.maximum(np.abs(eigenvalues), _MIN_PENALTY_EIGENVALUE)
        self.penalty = np.zeros((k, k))
        self.penalty[: self.rank, : self.rank] = (eigenvectors * eigenvalues) @ eigenvectors.T
        self.penalty /= np.outer(self._scale, self._scale)

    @staticmethod
    def check_knots(knots: Floats, x: Floats, k: int) -> str | None:
        return None if len(knots) >= k else f"at least k={k} values"

    def evaluate_basis(self, x: Floats) -> BandedMatrix:
        z = (x - self._center) / self._range
        columns = np.empty((len(x), len(self._scale)))
        multiply_cubic_kernel(self._knots, self._weights, z, columns)
        columns[:, _CONSTANT_COLUMN] = 1
        columns[:, _LINEAR_COLUMN] = z - self._mean
        columns /= self._scale
        return BandedMatrix.from_dense(columns)

    @property
    def constant_coefficients(self) -> Floats:
        return np.eye(len(self._scale))[_CONSTANT_COLUMN]


class ShrinkageThinPlateSpline(ThinPlateSpline):
    """A thin plate spline that its penalty can shrink to zero."""

    def __init__(self, x: Floats, k: int, knots: Knots = None) -> None:
        super().__init__(x, k, knots)
        eigenvalues, eigenvectors = np.linalg.eigh(self.penalty)
        eigenvalues[:2] = _SHRINKAGE * abs(eigenvalues[2])
        self.penalty = (eigenvectors * eigenvalues) @ eigenvectors.T
        self.rank += 1


def build_householder_matrix(vector: Floats, pivot: int) -> Floats:
    """Build the Householder matrix whose columns, except `pivot`, are orthogonal to `vector`."""
    norm = np.sqrt(vector @ vector)
    normal = vector.copy()
    normal[pivot] += -norm if vector[pivot] < -_PIVOT_TOLERANCE * norm else norm
    return np.eye(len(vector)) - np.outer(normal, normal) * (2 / (normal @ normal or 1))


@lru_cache(maxsize=64)
def _sample_knot_indices(distinct_count: int) -> Ints:
    return np.sort(RRandomStream.from_seed(1).draw_sample(distinct_count, _MAX_KNOTS))


def _compute_leading_eigenpairs(knots: Floats, k: int) -> tuple[Floats, Floats]:
    """Compute the kernel's `k` eigenpairs of largest magnitude, without forming its matrix.

    They are sorted by decreasing signed eigenvalue.
    """
    step_count = min(len(knots), 2 * k + 4)
    uniforms = RRandomStream.from_seed(1).draw_uniforms(step_count * len(knots))
    krylov = uniforms.reshape(step_count, -1) - 0.5
    eigenvalues, eigenvectors = np.linalg.eigh(run_lanczos(knots, krylov))
    leading = np.sort(np.argsort(np.abs(eigenvalues))[-k:])[::-1]
    return eigenvalues[leading], krylov.T @ eigenvectors[:, leading]

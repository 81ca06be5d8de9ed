"""Matrix-free products with the kernel |u - v|^3 / 12 of thin plate splines."""

import numpy as np

from causaldir.core.arrays import Floats, Ints
from causaldir.core.jit import compile_kernel, compile_reduction

_POWER_COUNT = 4  # the last axis of `moments` is indexed by the power of the knot, from 0 to 3
# Each Lanczos vector retains this multiple of its random initial value, so that the iteration
# restarts in a new direction if the Krylov subspace is exhausted.
_RESTART_WEIGHT = 1e-30
_MAX_ORTHOGONALIZATIONS = 3


def multiply_cubic_kernel(knots: Floats, weights: Floats, z: Floats, out: Floats) -> None:
    """Set out[t, c] to the sum over j of weights[c, j] |z[t] - knots[j]|^3 / 12."""
    moments = np.empty((len(knots) + 1, len(weights), _POWER_COUNT))
    _sum_cubic_terms(knots, weights, z, np.searchsorted(knots, z), moments, out)


def run_lanczos(knots: Floats, krylov: Floats) -> Floats:
    """Overwrite the random rows of `krylov` with an orthonormal Krylov basis of the kernel.

    Return the lower band of the kernel's tridiagonal projection on that basis.
    """
    step_count, m = krylov.shape
    projection = np.zeros((step_count, step_count))
    moments = np.empty((m + 1, 1, _POWER_COUNT))
    _run_lanczos_steps(knots, np.arange(m), moments, np.empty((m, 1)), krylov, projection)
    return projection


@compile_kernel
def _sum_cubic_terms(
    knots: Floats, weights: Floats, z: Floats, intervals: Ints, moments: Floats, out: Floats
) -> None:
    """Implement `multiply_cubic_kernel`, where `intervals[t]` counts the knots below z[t].

    Between two knots the sum is a cubic whose coefficients are cumulative sums. The left and right
    sums each start at their own end, so that distant knots cost the nearby ones no precision.
    """
    m = len(knots)
    column_count = len(weights)
    for c in range(column_count):
        s0 = s1 = s2 = s3 = 0.0
        for j in range(m + 1):
            moments[j, c, 0] = s0
            moments[j, c, 1] = s1
            moments[j, c, 2] = s2
            moments[j, c, 3] = s3
            if j < m:
                w, u = weights[c, j], knots[j]
                s0 += w
                s1 += w * u
                s2 += w * u * u
                s3 += w * u * u * u
        s0 = s1 = s2 = s3 = 0.0
        for j in range(m - 1, -1, -1):
            w, u = weights[c, j], knots[j]
            s0 += w
            s1 += w * u
            s2 += w * u * u
            s3 += w * u * u * u
            moments[j, c, 0] -= s0
            moments[j, c, 1] -= s1
            moments[j, c, 2] -= s2
            moments[j, c, 3] -= s3
    for t in range(len(z)):
        j, u = intervals[t], z[t]
        for c in range(column_count):
            quadratic = (moments[j, c, 0] * u - 3 * moments[j, c, 1]) * u + 3 * moments[j, c, 2]
            out[t, c] = (quadratic * u - moments[j, c, 3]) * (1 / 12)


@compile_reduction
def _run_lanczos_steps(
    knots: Floats,
    intervals: Ints,
    moments: Floats,
    product: Floats,
    krylov: Floats,
    projection: Floats,
) -> None:
    step_count, m = krylov.shape
    for step in range(step_count):
        vector = krylov[step]
        if step > 0:
            for i in range(m):
                vector[i] = product[i, 0] + _RESTART_WEIGHT * vector[i]
        # In theory the vector is already orthogonal to all but the last two. A second pass over
        # all of them removes rounding error, and is repeated if that was most of the remainder.
        start = max(step - 2, 0)
        squared_norm = 0.0
        for sweep in range(_MAX_ORTHOGONALIZATIONS):
            for j in range(start, step):
                previous = krylov[j]
                inner_product = 0.0
                for i in range(m):
                    inner_product += previous[i] * vector[i]
                for i in range(m):
                    vector[i] -= inner_product * previous[i]
            start = 0
            previous_squared_norm = squared_norm
            squared_norm = 0.0
            for i in range(m):
                squared_norm += vector[i] * vector[i]
            if sweep and squared_norm > previous_squared_norm / 2:
                break
        for i in range(m):
            vector[i] *= squared_norm**-0.5
        _sum_cubic_terms(knots, krylov[step : step + 1], knots, intervals, moments, product)
        for j in range(max(step - 1, 0), step + 1):
            inner_product = 0.0
            for i in range(m):
                inner_product += krylov[j, i] * product[i, 0]
            projection[step, j] = inner_product

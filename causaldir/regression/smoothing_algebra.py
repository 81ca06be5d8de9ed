"""The matrix operations of the smoothing search, by NumPy and LAPACK, for many coefficients.

`smoothing_search` registers a loop that replaces each of these functions in compiled code. Its
numba cache holds the values of the constants below, so delete the cache after changing one.
"""

import numpy as np
from scipy.linalg import lapack

from causaldir.core.arrays import Floats, Ints

ALIASING_TOLERANCE = 1e-13
"""A column that retains less of its squared norm gets the coefficient 0."""
TINY = 1e-300
"""Keeps divisors and the arguments of logarithms positive."""
COEFFICIENTS = -2
"""The row of `SearchState.swept` that holds the coefficients."""


def copy_block(source: Floats, target: Floats) -> None:
    """Copy the square matrix `source` to the leading block of `target`."""
    target[: len(source), : len(source)] = source


def sweep_columns(
    swept: Floats, gram: Floats, start: int, stop: int, skips_inverse: bool
) -> tuple[float, int]:
    """Apply Goodnight's sweep operator to the columns of `swept` from `start` up to `stop`.

    Return the sum of the log pivots, and the number of aliased columns, which become 0. If
    `skips_inverse`, only the entries outside those rows and columns need be updated.
    """
    size = len(gram)
    matrix, block = swept[:size, :size], slice(start, stop)
    norms = np.sqrt(np.maximum(gram.diagonal()[block], matrix.diagonal()[block]).clip(min=TINY))
    scaled = matrix[block, block] / norms
    scaled /= norms[:, None]
    is_zero = scaled.diagonal().max() <= ALIASING_TOLERANCE  # LAPACK does not test the first pivot
    factor, pivots, rank, _ = lapack.dpstrf(scaled.T, tol=ALIASING_TOLERANCE, overwrite_a=True)
    rank = 0 if is_zero else rank
    kept, aliased = np.split(pivots - 1, [rank])
    factor = factor[:rank, :rank] * norms[kept]
    min_pivots = (ALIASING_TOLERANCE * norms[aliased] ** 2).clip(min=TINY)
    log_det = 2 * np.log(factor.diagonal()).sum() + np.log(min_pivots).sum()

    kept += start
    others = np.r_[:start, stop:size]
    cross_products = matrix[np.ix_(kept, others)]
    matrix[block] = matrix[:, block] = 0
    if not rank:
        return float(log_det), len(aliased)
    whitened = lapack.dtrtrs(factor, cross_products, trans=1)[0]
    matrix[np.ix_(others, others)] -= whitened.T @ whitened
    if not skips_inverse:
        solution = lapack.dtrtrs(factor, whitened)[0]
        matrix[np.ix_(kept, others)] = solution
        matrix[np.ix_(others, kept)] = solution.T
        inverse = lapack.dpotri(factor, overwrite_c=True)[0]  # in its upper triangle
        matrix[np.ix_(kept, kept)] = -np.where(np.tri(rank, dtype=bool), inverse.T, inverse)
    return float(log_det), len(aliased)


def sum_blocks(
    swept: Floats, offsets: Ints, block_count: int, sum_squares: Floats, bilinear_forms: Floats
) -> None:
    """Store each leading block's sum of squares, and its bilinear form in the coefficients."""
    starts, size = offsets[:block_count], offsets[block_count]
    matrix, coefficients = swept[:size, :size], swept[COEFFICIENTS, :size]
    for sums, products in (
        (sum_squares, matrix * matrix),
        (bilinear_forms, matrix * np.outer(coefficients, coefficients)),
    ):
        row_sums = np.add.reduceat(products, starts, axis=1)
        sums[:block_count, :block_count] = np.add.reduceat(row_sums, starts)


def compute_third_order_terms(swept: Floats, rank: int, lam: float) -> tuple[float, float]:
    """Return lambda |P beta|^2 and trace(P^3), for P = lambda times the swept penalised block."""
    block = lam * swept[:rank, :rank]
    shrunk = block @ swept[COEFFICIENTS, :rank]
    return float(lam * shrunk @ shrunk), float(np.sum(block @ block * block))


def diagonalize_block(matrix: Floats, eigenvectors: Floats, size: int) -> None:
    """Diagonalise the leading block of `matrix`, and rotate the rows of `eigenvectors` with it."""
    eigenvalues, rotation = np.linalg.eigh(matrix[:size, :size])
    matrix[:size, :size] = np.diag(eigenvalues)
    eigenvectors[:size] = rotation.T @ eigenvectors[:size]

"""The lagged values of two series and their covariates, and the selection of the number of lags."""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import chdtri

from causaldir.core.arrays import Floats, Ints

POLYNOMIAL_DEGREE = 4
_CLIP_QUANTILES = (0.005, 0.995)  # beyond these, the nonlinear terms are constant
_NONLINEAR_LAG_COUNT = 3  # longer lags enter linearly

_MAX_LAG = 12
_MIN_RETAINED_FRACTION = 0.8  # of the rows that have one lag, which must have the longest too
_MIN_ROWS_PER_LAG = 30
_COLUMNS_PER_LAG = 2 * POLYNOMIAL_DEGREE

_LINEAR_ALPHA = 0.002
_POLYNOMIAL_ALPHA = _LINEAR_ALPHA / 4
_MAX_SELECTION_ROWS = 20_000

# An omitted lag of a covariate can give a false direction, and a needless one only costs rows. So
# the lags of covariates are searched further, and may cost more rows.
_MAX_COVARIATE_LAG = 36
_MIN_COVARIATE_RETAINED_FRACTION = 0.6
_MIN_ROWS_PER_COVARIATE_COLUMN = 5
_COVARIATE_ALPHA = 0.01  # divided by the lag, and by the number of covariates

# A ridge keeps the Gram matrix positive definite. It has a part relative to each diagonal entry,
# and a part relative to the largest.
_RELATIVE_RIDGE, _COMMON_RIDGE = 1e-9, 1e-12
_MIN_SQUARED_NORM = 0.5  # after orthonormalisation; the ridge shrinks a collinear column below it
_TINY = 1e-300


def build_polynomial_terms(values: Floats) -> Floats:
    """Build the rescaled `values`, then bounded polynomials of them that no outlier dominates."""
    low, high = np.quantile(values, _CLIP_QUANTILES)
    scaled = (2 * values - low - high) / ((high - low) or np.ptp(values) or 1)
    columns = np.polynomial.legendre.legvander(scaled.clip(-1, 1), POLYNOMIAL_DEGREE)[:, 1:]
    columns[:, 0] = scaled
    return columns


def build_lagged_columns(terms: Floats, rows: Ints, lag_count: int) -> Floats:
    """Build the lagged values for `rows`, from the `terms` of `build_polynomial_terms`."""
    blocks = [
        terms[rows - lag] if lag <= _NONLINEAR_LAG_COUNT else terms[rows - lag, :1]
        for lag in range(1, lag_count + 1)
    ]
    return np.hstack(blocks)


def build_lagged_covariates(covariates: Floats, rows: Ints, lag_counts: Ints) -> Floats:
    """Build lags 1 to `lag_counts[j]` of each column j of `covariates`, for `rows`."""
    blocks = [
        covariates[np.ix_(rows - lag, lag_counts >= lag)]
        for lag in range(1, lag_counts.max(initial=0) + 1)
    ]
    return np.hstack([np.empty((len(rows), 0)), *blocks])


def orthonormalize_columns(matrix: Floats) -> Floats:
    """Return each column's normalised residual on the earlier columns, or 0 if it is collinear."""
    basis = solve_triangular(_factorize_gram(matrix), matrix.T, lower=True).T
    basis *= np.einsum("ij,ij->j", basis, basis) > _MIN_SQUARED_NORM
    return basis


def compute_autocorrelation(values: Floats, steps: Ints) -> float:
    """Compute the lag-1 autocorrelation of the centred `values`, over consecutive `steps`."""
    rows = np.flatnonzero(np.diff(steps) == 1)
    earlier, later = values[rows], values[rows + 1]
    return float(2 * earlier @ later / (earlier @ earlier + later @ later + _TINY))


def count_consecutive_history(steps: Ints) -> Ints:
    """Count the consecutive periods that precede each of the increasing `steps`."""
    indices = np.arange(len(steps))
    is_run_start = np.append(True, np.diff(steps) != 1)
    return indices - np.maximum.accumulate(np.where(is_run_start, indices, 0))


def compute_max_lag(history_lengths: Ints, max_columns: int) -> int:
    """Compute the longest lag that most rows have, and that leaves enough rows for each column."""
    row_count = int(np.count_nonzero(history_lengths))
    max_lag = _find_longest_common_lag(history_lengths, _MAX_LAG, _MIN_RETAINED_FRACTION)
    return max(min(max_lag, row_count // _MIN_ROWS_PER_LAG, max_columns // _COLUMNS_PER_LAG), 1)


def select_lag_count(series: Floats, history_lengths: Ints, max_lag: int) -> int:
    """Select the longest lag at which either column of `series` significantly predicts either."""
    if max_lag == 1:
        return 1
    rows = np.flatnonzero(history_lengths >= max_lag)[:_MAX_SELECTION_ROWS]
    terms = np.hstack([build_polynomial_terms(values) for values in series.T])
    lagged_terms = [terms[rows - lag] for lag in range(1, max_lag + 1)]
    matrix = np.hstack([*lagged_terms, series[rows]])
    matrix -= matrix.mean(axis=0)
    # The last two rows of the Cholesky factor give each column's sequential sum of squares.
    sum_squares = _factorize_gram(matrix)[-2:] ** 2
    variances = sum_squares[:, -2:].sum(axis=1) / max(len(rows) - matrix.shape[1], 1)
    statistics = sum_squares[:, :-2] / variances[:, None]
    statistics = statistics.reshape(2, max_lag, 2, POLYNOMIAL_DEGREE)
    has_linear_effect = statistics[..., 0] > chdtri(1, _LINEAR_ALPHA)
    has_polynomial_effect = statistics.sum(axis=-1) > chdtri(POLYNOMIAL_DEGREE, _POLYNOMIAL_ALPHA)
    is_significant = (has_linear_effect | has_polynomial_effect).any(axis=(0, 2))
    return int(np.flatnonzero(is_significant).max(initial=0)) + 1


def select_covariate_lag_counts(
    series: Floats, covariates: list[Floats], history_lengths: Ints, lag_count: int
) -> Ints:
    """Select the longest lag at which each covariate predicts either column of `series`.

    Each of `covariates` is a block of centred columns, and the result has one count per column. A
    series is given its own `lag_count` lags but not the other's, which could mask the covariate.
    """
    rows = np.flatnonzero(history_lengths >= lag_count)[:_MAX_SELECTION_ROWS]
    max_lag = _find_longest_common_lag(
        history_lengths, max(_MAX_COVARIATE_LAG, lag_count), _MIN_COVARIATE_RETAINED_FRACTION
    )
    current_values = [np.ones((len(rows), 1)), *(block[rows] for block in covariates)]
    lag_counts = np.zeros(len(covariates), int)
    for values in series.T:
        own_lags = build_lagged_columns(values[:, None], rows, lag_count)
        nuisance = orthonormalize_columns(np.hstack([*current_values, own_lags]))
        free_row_count = max(len(rows) - nuisance.shape[1], 0)
        for index, block in enumerate(covariates):
            width = block.shape[1]
            max_block_lag = free_row_count // (_MIN_ROWS_PER_COVARIATE_COLUMN * width)
            lags = np.arange(1, min(max_lag, max_block_lag) + 1)
            # An unobserved lag is set to the mean, so that the search loses no rows.
            lagged = [block[rows - lag] * (history_lengths[rows, None] >= lag) for lag in lags]
            matrix = np.column_stack([*lagged, values[rows]])
            matrix -= nuisance @ (nuisance.T @ matrix)
            sum_squares = _factorize_gram(matrix)[-1] ** 2
            variance = sum_squares[-1] / max(free_row_count - matrix.shape[1], 1)
            statistics = sum_squares[:-1].reshape(-1, width).sum(axis=1) / variance
            critical_values = chdtri(width, _COVARIATE_ALPHA / (lags * len(covariates)))
            lag_counts[index] = lags[statistics > critical_values].max(initial=lag_counts[index])
    return np.repeat(lag_counts, [block.shape[1] for block in covariates])


def _find_longest_common_lag(history_lengths: Ints, max_lag: int, min_fraction: float) -> int:
    """Find the longest lag, up to `max_lag`, that `min_fraction` of the rows with one lag have."""
    length_counts = np.bincount(history_lengths.clip(max=max_lag), minlength=max_lag + 1)
    rows_with_lag = length_counts[::-1].cumsum()[::-1]
    return int((rows_with_lag[1:] >= min_fraction * rows_with_lag[1]).sum())


def _factorize_gram(matrix: Floats) -> Floats:
    """Compute the lower Cholesky factor of the Gram matrix of `matrix`, with a small ridge."""
    gram = matrix.T @ matrix
    gram[np.diag_indices_from(gram)] *= 1 + _RELATIVE_RIDGE
    gram[np.diag_indices_from(gram)] += _COMMON_RIDGE * gram.max() + _TINY
    return np.linalg.cholesky(gram)

"""Compiled fits of response = f(predictor) + g(predictor) * noise to interval-censored responses.

The location f and the log scale, log g, are P-splines. They are fitted by Fisher scoring under
logistic noise, which is robust and gives the probability of an interval in closed form. The noise
density is estimated afterwards: its logarithm is a P-spline too, fitted to bin counts (Eilers and
Marx 1996).

A pair needs about a hundred smooths, so they have a dedicated banded solver, which is many times
faster than the one that reproduces mgcv. The P-splines of resamples use it too.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from causaldir.core.arrays import Floats, Ints
from causaldir.core.jit import compile_callee, compile_inline, compile_kernel

# The rows of a response scale in `CandidateArrays.responses`. START is the starting value, and
# BASELINE is the interval's probability under the model that gains are measured against.
RESPONSE_ROW_COUNT = 4
LOWER, UPPER, START, BASELINE = range(RESPONSE_ROW_COUNT)

# The rows of a predictor in `CandidateArrays.positions`, and the columns of `basis_dimensions`.
CURVE_COUNT = 2
LOCATION_CURVE, SCALE_CURVE = range(CURVE_COUNT)

# The models that `FitArrays` keeps from each search.
MODEL_COUNT = 2
FIRST_MODEL, BEST_MODEL = range(MODEL_COUNT)

# The rows of a model in `FitArrays.row_values`, which `ConditionalDistribution` documents.
FIT_ROW_COUNT = 7
LOCATION, SCALE, RESIDUAL, PROBABILITY, NOISE_RANK, ROW_GAIN, LOCATION_WEIGHT = range(FIT_ROW_COUNT)

# The entries of a model in `FitArrays.statistics`, likewise.
STATISTIC_COUNT = 6
LOCATION_EDF, SCALE_EDF, NOISE_EDF, GAIN, LOCATION_SMOOTHING, PENALTY = range(STATISTIC_COUNT)

# The rows of `_Workspace.rows` while the curves are fitted. The noise fit uses LOWER and UPPER.
_WORKING_RESPONSE, _LOG_SCALE = range(2)

# The rows of `_Workspace.bins`.
_BIN_ROW_COUNT = 8
_BIN_PROBABILITY, _BIN_CDF, _BIN_FREQUENCY, _BIN_INCREMENT = range(4)
_BIN_POSITION, _BIN_RESPONSE, _BIN_WEIGHT, _BIN_TILT = range(4, _BIN_ROW_COUNT)

# The solver's banded matrices. Entry [i, d] is entry (i, i + d) of the symmetric matrix.
_BAND_COUNT = 4
_GRAM, _FACTOR, _INVERSE, _VECTORS = range(_BAND_COUNT)
_RIGHT_HAND_SIDE, _COEFFICIENT = range(2)  # the columns of _VECTORS
_BAND_WIDTH = 4  # the number of cubic B-splines that are nonzero at a point
BAND_SHAPE = (_BAND_COUNT, 36, _BAND_WIDTH)  # the solver's workspace, for up to 30 basis functions

# The columns of the sums that `_solve_batch` takes.
_TOTAL_WEIGHT, _SUM_OF_SQUARES, _SAMPLE_SIZE = range(3)

# The smoothing parameter, in units of the mean weight of a basis function.
_INITIAL_SMOOTHING, _MIN_SMOOTHING, _MAX_SMOOTHING = 3e-3, 1e-7, 1e6
_MIN_REFIT_SMOOTHING = 1e-13  # the residuals of refits must show even very faint noise
_PIVOT_RIDGE = 1e-5  # relative to the minimum smoothing parameter
# The maximum number of its updates: from _INITIAL_SMOOTHING, from a similar fit, and in refits.
_COLD_START_UPDATES, _WARM_START_UPDATES, _REFIT_UPDATES = 8, 3, 40
_MIN_RSS_FRACTION = 1e-12  # of the total sum of squares
_MIN_PENALIZED_EDF = 1e-4
_TINY = 1e-300
_DIFFERENCE_STENCILS = np.array([[1.0, -2.0, 1.0, 0.0], [1.0, -3.0, 3.0, -1.0]])  # orders 2 and 3
CURVE_PENALTY_ORDER, _NOISE_PENALTY_ORDER = 2, 3

_ITERATION_COUNT = 4  # of each curve, and of the noise density
_MAX_EXPONENT = 40.0
_OUTLIER_DISTANCE = 6.0  # beyond this many logistic scales (3.3 sd), a row is downweighted
_SCALE_PER_MEAN_DEVIATION = 0.7  # about 1 / (2 log 2), the ratio for logistic noise
_MIN_SCALE = 1e-6
_MIN_LOG_SCALE = -4.0  # relative to the constant scale
_MIN_LOCATION_WEIGHT, _MIN_SCALE_WEIGHT = 0.01, 0.05
_MIN_SCALE_WEIGHT_PER_SCORE = 0.7  # bounds the step in log g

BIN_COUNT = 192
"""The noise bins cover the real line, and are equiprobable under a scaled t with 2 df."""
NOISE_SCALE = 5.0  # noise within this of zero occupies 71% of the bins
_NOISE_BASIS_DIMENSION = 30
_MIN_INTERVAL_WIDTH = 1e-13  # in bins
# The initial density is a moving average of the counts, plus a fraction of the reference density.
_MOVING_AVERAGE_RADIUS, _REFERENCE_FRACTION = 4, 0.05
_MIN_WEIGHT_PER_COUNT = 0.3
_MAX_TILT = 12.0
_CONTAMINATION = 0.05  # the fraction of rows whose response may be unrelated to the predictor


class CandidateArrays(NamedTuple):
    """The candidate models of many searches. The first axis of each array is the search."""

    responses: Floats
    """The response scales, with shape (searches, scales, RESPONSE_ROW_COUNT, n)."""
    positions: Floats
    """The predictors in [0, 1), with shape (searches, predictors, CURVE_COUNT, n)."""
    basis_dimensions: Ints
    """The number of basis functions of each curve."""
    predictor_counts: Ints
    scale_penalties: Floats
    """The penalty of each response scale, in nats."""
    penalties: tuple[float, float, float]
    """The fields of `Penalties`, which are common to all searches."""


class FitArrays(NamedTuple):
    """The results of many searches. The first axis of each array is the search."""

    row_values: Floats
    """With shape (searches, MODEL_COUNT, FIT_ROW_COUNT, n)."""
    bin_probabilities: Floats
    """With shape (searches, MODEL_COUNT, BIN_COUNT)."""
    statistics: Floats
    """With shape (searches, MODEL_COUNT, STATISTIC_COUNT)."""
    scale_indices: Ints
    predictor_indices: Ints
    """The response scale and the predictor of the best model."""
    scale_gains: Floats
    """The penalised gain of each response scale with the first predictor."""


class _Workspace(NamedTuple):
    bands: Floats
    rows: Floats
    bins: Floats
    fit: Floats
    """The row values of the current candidate."""


def fit_candidates(candidates: CandidateArrays, reference: Floats) -> FitArrays:
    """Run the searches of `candidates`. The noise density is a tilt of the `reference` bins."""
    search_count, _, _, n = candidates.responses.shape
    workspace = _Workspace(
        bands=np.empty(BAND_SHAPE),
        rows=np.empty((2, n)),
        bins=np.empty((_BIN_ROW_COUNT, BIN_COUNT)),
        fit=np.empty((FIT_ROW_COUNT, n)),
    )
    fits = FitArrays(
        row_values=np.empty((search_count, MODEL_COUNT, FIT_ROW_COUNT, n)),
        bin_probabilities=np.empty((search_count, MODEL_COUNT, BIN_COUNT)),
        statistics=np.empty((search_count, MODEL_COUNT, STATISTIC_COUNT)),
        scale_indices=np.empty(search_count, np.int64),
        predictor_indices=np.empty(search_count, np.int64),
        scale_gains=np.empty_like(candidates.scale_penalties),
    )
    _search_models(candidates, reference, workspace, fits)
    return fits


def scale_to_positions(values: Floats) -> Floats:
    """Map `values` linearly into [0, 1), the domain of the spline kernels."""
    return (values - values.min()) / np.ptp(values) * 0.999


def compute_p_spline_fit(positions: Floats, y: Floats, k: int) -> Floats:
    """Compute the fitted values of an unweighted P-spline with `k` basis functions."""
    n = len(y)
    fitted = np.empty(n)
    basis_spec = k, CURVE_PENALTY_ORDER
    fit_p_spline(positions, y, np.ones(n), basis_spec, 0.0, n, np.empty(BAND_SHAPE), fitted)
    return fitted


def solve_p_splines(
    grams: Floats, sample_sizes: Floats, gradient_tolerance: float
) -> tuple[Floats, Floats]:
    """Compute the REML coefficients and edf of each fit, from its [X y]' W [X y] in `grams`."""
    fit_count, k = len(grams), grams.shape[1] - 1
    rows, offsets = np.nonzero(np.arange(k)[:, None] + np.arange(_BAND_WIDTH) < k)
    bands = np.zeros((fit_count, _BAND_COUNT, k + 3, _BAND_WIDTH))
    bands[:, _GRAM, rows, offsets] = grams[:, rows, rows + offsets]
    bands[:, _VECTORS, :k, _RIGHT_HAND_SIDE] = grams[:, k, :k]
    # B-splines sum to 1, so the entries of X'WX sum to the total weight.
    sums = np.column_stack([grams[:, :k, :k].sum(axis=(1, 2)), grams[:, k, k], sample_sizes])
    controls = _REFIT_UPDATES, gradient_tolerance, _MIN_REFIT_SMOOTHING
    edf = np.empty(fit_count)
    _solve_batch(bands, (k, CURVE_PENALTY_ORDER), sums, controls, edf)
    return np.ascontiguousarray(bands[:, _VECTORS, :k, _COEFFICIENT]), edf


@compile_kernel
def fit_p_spline(
    positions: Floats,
    y: Floats,
    weights: Floats,
    basis_spec: tuple[Any, Any],
    smoothing: float,
    sample_size: Any,
    bands: Floats,
    fitted: Floats,
) -> tuple[float, float]:
    """Fit a P-spline into `fitted`, and return its edf and its smoothing parameter.

    `basis_spec` is the basis dimension k, where 0 fits a constant, and the order of the difference
    penalty. `smoothing` is the starting value from a similar fit, or 0. The dispersion is estimated
    from `sample_size` rows; if that is 0, `weights` are inverse variances.
    """
    n, k = len(y), basis_spec[0]
    total_weight = weighted_sum = sum_of_squares = 0.0
    for row in range(n):
        total_weight += weights[row]
        weighted_sum += weights[row] * y[row]
        sum_of_squares += weights[row] * y[row] * y[row]
    if k == 0:
        for row in range(n):
            fitted[row] = weighted_sum / total_weight
        return 1.0, 0.0

    gram, inverse, vectors = bands[_GRAM], bands[_INVERSE], bands[_VECTORS]
    for i in range(k + 3):
        for d in range(_BAND_WIDTH):
            gram[i, d] = inverse[i, d] = vectors[i, d] = 0.0
    for row in range(n):
        first, basis = _evaluate_basis(positions[row], k)
        for a in range(_BAND_WIDTH):
            weighted_basis = weights[row] * basis[a]
            index = np.uint32(first + a)
            vectors[index, _RIGHT_HAND_SIDE] += weighted_basis * y[row]
            for b in range(a, _BAND_WIDTH):
                gram[index, b - a] += weighted_basis * basis[b]

    sums = total_weight, sum_of_squares, float(sample_size)
    controls = _WARM_START_UPDATES if smoothing else _COLD_START_UPDATES, 0.0, _MIN_SMOOTHING
    edf, smoothing = _solve_reml(bands, basis_spec, sums, smoothing, controls)
    for row in range(n):
        first, basis = _evaluate_basis(positions[row], k)
        value = 0.0
        for a in range(_BAND_WIDTH):
            value += basis[a] * vectors[np.uint32(first + a), _COEFFICIENT]
        fitted[row] = value
    return edf, smoothing


@compile_callee
def _evaluate_basis(position: float, k: int) -> tuple[Any, tuple[float, float, float, float]]:
    """Return the index of the first nonzero B-spline at `position` in [0, 1), and all 4 values."""
    scaled = position * (k - 3)
    first = np.uint32(scaled)
    u: Any = scaled - first
    v = 1 - u
    second_value = 2 / 3 + u * u * (u / 2 - 1)
    third_value = 2 / 3 + v * v * (v / 2 - 1)
    return first, (v * v * v * (1 / 6), second_value, third_value, u * u * u * (1 / 6))


@compile_kernel
def _solve_batch(
    bands: Floats,
    basis_spec: tuple[int, int],
    sums: Floats,
    controls: tuple[int, float, float],
    edf: Floats,
) -> None:
    for i in range(len(edf)):
        fit_sums = sums[i, _TOTAL_WEIGHT], sums[i, _SUM_OF_SQUARES], sums[i, _SAMPLE_SIZE]
        edf[i] = _solve_reml(bands[i], basis_spec, fit_sums, 0.0, controls)[0]


@compile_callee
def _solve_reml(
    bands: Floats,
    basis_spec: tuple[Any, Any],
    sums: tuple[float, float, float],
    smoothing: float,
    controls: tuple[Any, float, float],
) -> tuple[float, float]:
    """Solve the normal equations in `bands`, and return the edf and the smoothing parameter.

    Fellner-Schall updates (Wood and Fasiolo 2017) move `smoothing` towards the REML optimum. If it
    is 0 they start from an undersmoothed fit, since REML can have a second, worse optimum among
    smooth fits. `basis_spec` and the sample size are as in `fit_p_spline`. The minimum smoothing
    parameter is relative to the mean weight of a basis function.
    """
    k, order = basis_spec
    total_weight, sum_of_squares, sample_size = sums
    max_updates, gradient_tolerance, min_smoothing = controls
    gram, factor, inverse, vectors = bands[_GRAM], bands[_FACTOR], bands[_INVERSE], bands[_VECTORS]
    stencil = _DIFFERENCE_STENCILS[order - 2]
    mean_weight = total_weight / k
    smoothing = smoothing or mean_weight * _INITIAL_SMOOTHING
    edf = 0.0
    for update in range(max_updates + 1):
        for i in range(k + 3):
            for d in range(_BAND_WIDTH):
                factor[i, d] = gram[i, d]
            vectors[i, _COEFFICIENT] = vectors[i, _RIGHT_HAND_SIDE]
        # Add the penalty, factorise as L D L', and substitute forwards.
        for i in range(k):
            for a in range(_BAND_WIDTH if i < k - order else 0):
                for b in range(a, _BAND_WIDTH):
                    factor[i + a, b - a] += smoothing * stencil[a] * stencil[b]
            factor[i, 0] = 1 / (abs(factor[i, 0]) + _PIVOT_RIDGE * min_smoothing * mean_weight)
            for a in range(1, _BAND_WIDTH):
                ratio = factor[i, a] * factor[i, 0]
                for b in range(a, _BAND_WIDTH):
                    factor[i + a, b - a] -= ratio * factor[i, b]
                factor[i, a] = ratio
                vectors[i + a, _COEFFICIENT] -= ratio * vectors[i, _COEFFICIENT]
        # Substitute backwards, and compute the band of the inverse by Takahashi's recursion.
        edf = roughness = explained = 0.0
        for i in range(k - 1, -1, -1):
            diagonal = factor[i, 0]
            coefficient = vectors[i, _COEFFICIENT] * diagonal
            difference = 0.0
            for a in range(1, _BAND_WIDTH):
                entry = 0.0
                for b in range(1, _BAND_WIDTH):
                    entry -= factor[i, b] * inverse[i + min(a, b), abs(a - b)]
                inverse[i, a] = entry
                diagonal -= factor[i, a] * entry
                coefficient -= factor[i, a] * vectors[i + a, _COEFFICIENT]
                difference += stencil[a] * vectors[i + a, _COEFFICIENT]
                edf += 2 * entry * gram[i, a]
            inverse[i, 0] = diagonal
            vectors[i, _COEFFICIENT] = coefficient
            edf += diagonal * gram[i, 0]
            explained += coefficient * vectors[i, _RIGHT_HAND_SIDE]
            roughness += (coefficient + difference) ** 2 if i < k - order else 0.0
        rss = sum_of_squares - explained - smoothing * roughness
        rss = max(rss, _MIN_RSS_FRACTION * sum_of_squares)
        dispersion = rss / max(sample_size - edf, 1.0) if sample_size else 1.0
        # This is the derivative of the REML criterion with respect to log(smoothing).
        gradient = (smoothing * roughness / dispersion - (edf - order)) / 2
        step = dispersion * max(edf - order, _MIN_PENALIZED_EDF) / (smoothing * roughness + _TINY)
        proposal = max(smoothing * step, min_smoothing * mean_weight)
        proposal = min(proposal, _MAX_SMOOTHING * mean_weight)
        if update == max_updates or abs(gradient) < gradient_tolerance or proposal == smoothing:
            break
        smoothing = proposal
    return edf, smoothing


@compile_kernel
def _search_models(
    candidates: CandidateArrays, reference: Floats, workspace: _Workspace, fits: FitArrays
) -> None:
    """Fit every response scale on the first predictor, and then the best scale on the others."""
    responses, positions, dimensions, predictor_counts, scale_penalties, penalties = candidates
    per_edf, per_noise_edf, per_predictor = penalties
    row_values, bin_probabilities, statistics, scale_indices, predictor_indices, scale_gains = fits
    bands, rows, bins, fit = workspace
    scale_count = responses.shape[1]
    for i in range(len(responses)):
        best_gain = -math.inf
        for candidate in range(scale_count + predictor_counts[i] - 1):
            predictor_index = max(candidate - scale_count + 1, 0)
            scale_index = scale_indices[i] if predictor_index else candidate
            response = responses[i, scale_index]
            location_edf, scale_edf, smoothing = _fit_curves(
                response, positions[i, predictor_index], dimensions[i], bands, rows, fit
            )
            noise_edf, gain = _fit_noise(response, reference, bands, rows, bins, fit)
            penalty = scale_penalties[i, scale_index] + per_edf * (location_edf + scale_edf - 2)
            penalty += per_noise_edf * noise_edf + per_predictor * predictor_index
            if not predictor_index:
                scale_gains[i, scale_index] = gain - penalty
            if candidate > 0 and not gain - penalty > best_gain:
                continue
            best_gain = gain - penalty
            scale_indices[i] = scale_index
            predictor_indices[i] = predictor_index
            for model in range(BEST_MODEL if candidate else FIRST_MODEL, MODEL_COUNT):
                for j in range(len(fit)):
                    for row in range(fit.shape[1]):
                        row_values[i, model, j, row] = fit[j, row]
                for j in range(BIN_COUNT):
                    bin_probabilities[i, model, j] = bins[_BIN_PROBABILITY, j]
                statistics[i, model, LOCATION_EDF] = location_edf
                statistics[i, model, SCALE_EDF] = scale_edf
                statistics[i, model, NOISE_EDF] = noise_edf
                statistics[i, model, GAIN] = gain
                statistics[i, model, LOCATION_SMOOTHING] = smoothing
                statistics[i, model, PENALTY] = penalty


@compile_inline
def _fit_curves(
    response: Floats, positions: Floats, dimensions: Ints, bands: Floats, rows: Floats, fit: Floats
) -> tuple[float, float, float]:
    """Fit f and g into `fit`, and return their edfs and the smoothing parameter of f."""
    n = fit.shape[1]
    location, scale = fit[LOCATION], fit[SCALE]
    residuals, weights = fit[RESIDUAL], fit[LOCATION_WEIGHT]
    working_response, log_scale = rows[_WORKING_RESPONSE], rows[_LOG_SCALE]
    for row in range(n):
        working_response[row] = response[START, row]
        weights[row] = 1.0
        log_scale[row] = 0.0

    # Step 0 is least squares. Later steps update log g and f alternately.
    location_edf = scale_edf = location_smoothing = scale_smoothing = 0.0
    constant_scale = _MIN_SCALE
    for step in range(2 * _ITERATION_COUNT + 1):
        curve_index = step % CURVE_COUNT
        is_scale_step = curve_index == SCALE_CURVE
        curve = log_scale if is_scale_step else location
        smoothing = scale_smoothing if is_scale_step else location_smoothing
        if step > 0:
            _compute_scoring_step(
                response, location, scale, is_scale_step, working_response, weights
            )
            for row in range(n):
                working_response[row] += curve[row]
        # A literal integer argument would make numba compile `fit_p_spline` again.
        basis_spec = dimensions[curve_index], np.int64(CURVE_PENALTY_ORDER)
        sample_size = np.int64(n if step == 0 else 0)
        x = positions[curve_index]
        edf, smoothing = fit_p_spline(
            x, working_response, weights, basis_spec, smoothing, sample_size, bands, curve
        )
        if step == 0:
            for row in range(n):
                residuals[row] = working_response[row] - location[row]
                constant_scale += _SCALE_PER_MEAN_DEVIATION * abs(residuals[row]) / n
        elif is_scale_step:
            scale_edf, scale_smoothing = edf, smoothing
        else:
            location_edf, location_smoothing = edf, smoothing
            continue
        min_log_scale = max(_MIN_LOG_SCALE, math.log(_MIN_SCALE / constant_scale))
        for row in range(n):
            log_scale[row] = max(log_scale[row], min_log_scale)
            scale[row] = constant_scale * (1 + _compute_expm1(log_scale[row]))
    return location_edf, scale_edf, location_smoothing


@compile_inline
def _compute_scoring_step(
    response: Floats,
    location: Floats,
    scale: Floats,
    is_scale_step: bool,
    working_residuals: Floats,
    weights: Floats,
) -> None:
    """Write the `working_residuals` and `weights` of one scoring step, for log g or for f."""
    lower, upper = response[LOWER], response[UPPER]
    for row in range(len(location)):
        # The interval's probability is F(b) - F(a) = F(b) (1 - F(a)) (1 - exp(a - b)).
        inverse_scale = 1 / scale[row]
        a = (lower[row] - location[row]) * inverse_scale
        b = (upper[row] - location[row]) * inverse_scale
        cdf_a = 1 / (2 + _compute_expm1(-a))
        survival_b = 1 / (2 + _compute_expm1(b))
        density_a = cdf_a * (1 - cdf_a)
        density_b = survival_b * (1 - survival_b)
        # Weights are the observed information, raised where a Newton step would overshoot.
        if is_scale_step:
            width = min((upper[row] - lower[row]) * inverse_scale, _MAX_EXPONENT)
            width_term = width / _compute_expm1(width)  # 1 for a point, 0 for a half-line
            score = min(a * cdf_a - b * survival_b - width_term, _OUTLIER_DISTANCE)
            weight = a * a * density_a + b * b * density_b + width_term * (width_term + width)
            min_weight = _MIN_SCALE_WEIGHT_PER_SCORE * abs(score)
            weight = max(weight + score / 2, min_weight, _MIN_SCALE_WEIGHT)
            working_residuals[row] = score / weight
            weights[row] = weight
        else:
            distance = max(a, -b, 0.0)
            score = cdf_a - survival_b
            weight = max(density_a + density_b, abs(score) / (distance + 2), _MIN_LOCATION_WEIGHT)
            working_residuals[row] = scale[row] * score / weight
            precision = weight * inverse_scale * inverse_scale
            weights[row] = precision * _OUTLIER_DISTANCE / max(distance, _OUTLIER_DISTANCE)


@compile_inline
def _fit_noise(
    response: Floats, reference: Floats, bands: Floats, rows: Floats, bins: Floats, fit: Floats
) -> tuple[float, float]:
    """Fit the noise density as an exponential tilt of `reference`; return its edf and the gain."""
    n = fit.shape[1]
    lower, upper, probabilities = rows[LOWER], rows[UPPER], fit[PROBABILITY]
    pmf, cdf = bins[_BIN_PROBABILITY], bins[_BIN_CDF]
    counts, increments = bins[_BIN_FREQUENCY], bins[_BIN_INCREMENT]
    positions, working_response = bins[_BIN_POSITION], bins[_BIN_RESPONSE]
    weights, tilt = bins[_BIN_WEIGHT], bins[_BIN_TILT]
    for bound in range(LOWER, UPPER + 1):
        for row in range(n):
            noise = (response[bound, row] - fit[LOCATION, row]) / fit[SCALE, row]
            bounded_noise = noise / math.sqrt(NOISE_SCALE**2 + noise * noise)
            rows[bound, row] = (1 + bounded_noise) * (BIN_COUNT / 2)
    for j in range(BIN_COUNT):
        pmf[j] = reference[j]
        positions[j] = (j + 0.5) / BIN_COUNT

    edf = smoothing = 0.0
    for step in range(_ITERATION_COUNT + 1):
        # The E step divides one count for each interval among the bins that it covers.
        cumulative = 0.0
        for j in range(BIN_COUNT):
            cdf[j] = cumulative
            counts[j] = increments[j] = 0.0
            cumulative += pmf[j]
        for row in range(n):
            first = np.uint32(min(lower[row], BIN_COUNT - 1))
            last = np.uint32(min(upper[row], BIN_COUNT - 1))
            first_mass = pmf[first] * (first + 1 - lower[row])
            if first >= last:
                probabilities[row] = pmf[first] * max(upper[row] - lower[row], _MIN_INTERVAL_WIDTH)
                counts[first] += 1
            else:
                last_mass = pmf[last] * (upper[row] - last)
                probabilities[row] = first_mass + last_mass + (cdf[last] - cdf[first + 1])
                counts[first] += first_mass / probabilities[row]
                counts[last] += last_mass / probabilities[row]
                if last > first + 1:  # the bins in between get their counts from a cumulative sum
                    increments[first + 1] += 1 / probabilities[row]
                    increments[last] -= 1 / probabilities[row]
            fit[NOISE_RANK, row] = cdf[first] + pmf[first] - first_mass + probabilities[row] / 2
        if step == _ITERATION_COUNT:
            break
        count_per_mass = 0.0
        for j in range(BIN_COUNT):
            count_per_mass += increments[j]
            counts[j] += count_per_mass * pmf[j]

        # The M step is one iteration of Poisson regression, the first from a moving average.
        for j in range(BIN_COUNT):
            expected = n * pmf[j]
            if step == 0:
                expected *= _REFERENCE_FRACTION
                start = max(j - _MOVING_AVERAGE_RADIUS, 0)
                for neighbor in range(start, min(j + _MOVING_AVERAGE_RADIUS + 1, BIN_COUNT)):
                    expected += counts[neighbor] / (2 * _MOVING_AVERAGE_RADIUS + 1)
                tilt[j] = math.log(expected / (n * reference[j]))
            # A weight that grows with the count keeps the step short where the fit is far too low.
            weights[j] = max(expected, _MIN_WEIGHT_PER_COUNT * counts[j])
            working_response[j] = tilt[j] + (counts[j] - expected) / weights[j]
        # A literal integer argument would make numba compile `fit_p_spline` again.
        basis_spec = np.int64(_NOISE_BASIS_DIMENSION), np.int64(_NOISE_PENALTY_ORDER)
        edf, smoothing = fit_p_spline(
            positions, working_response, weights, basis_spec, smoothing, np.int64(0), bands, tilt
        )
        total_mass = 0.0
        for j in range(BIN_COUNT):
            tilt[j] = min(max(tilt[j], -_MAX_TILT), _MAX_TILT)
            pmf[j] = reference[j] * (1 + _compute_expm1(tilt[j]))
            total_mass += pmf[j]
        log_total_mass = math.log(total_mass)
        for j in range(BIN_COUNT):
            pmf[j] /= total_mass
            tilt[j] -= log_total_mass

    gain = 0.0
    for row in range(n):
        # At best, the predictor identifies which of the n responses belongs to its row.
        likelihood_ratio = min(probabilities[row] / response[BASELINE, row], n)
        fit[ROW_GAIN, row] = math.log(_CONTAMINATION + (1 - _CONTAMINATION) * likelihood_ratio)
        gain += fit[ROW_GAIN, row]
    return edf - 1, gain


@compile_callee
def _compute_expm1(x: float) -> float:
    """Compute exp(x) - 1 to 10 digits by repeated squaring, which unlike math.expm1 vectorises."""
    u = min(max(x, -_MAX_EXPONENT), _MAX_EXPONENT) / 256
    value = 1 / 24 + u * (1 / 120 + u * (1 / 720 + u * (1 / 5040 + u / 40320)))
    value = u * (1 + u * (1 / 2 + u * (1 / 6 + u * value)))
    for _ in range(8):
        value *= 2 + value
    return value

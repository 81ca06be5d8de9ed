"""Rows that depend on their neighbours in file order, as in a series or in sorted groups."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import fft

from causaldir.core.arrays import Floats, standardize_values
from causaldir.core.levels import Levels, find_levels
from causaldir.core.sample import Sample
from causaldir.core.sampling import SerialSampling
from causaldir.core.variable import Variable
from causaldir.core.verdicts import ReasonCode, Verdict
from causaldir.diagnostics.finding import Finding, Reanalysis, TestableFinding
from causaldir.diagnostics.hints import find_structure_arguments
from causaldir.diagnostics.scales import is_replicated_design
from causaldir.independence.association import ASSOCIATION_ALPHA
from causaldir.independence.conditional import compute_association_pvalue
from causaldir.preprocessing.prepare import PreparedPair, check_residual_df
from causaldir.preprocessing.time_series import build_row_order_sample
from causaldir.regression.adjustment import get_covariate_residuals
from causaldir.regression.location_scale.kernels import compute_p_spline_fit

_MAX_LAG = 60
# In standard errors, at lag 1 and at any lag. Together they flag under 0.5% of independent samples.
_MIN_Z_AT_LAG_ONE, _MIN_Z_AT_ANY_LAG = 3.0, 4.2
_POOLED_LAG_COUNT = 4  # the correlation within a cluster is weak, but the same at several lags
_MIN_VARIANCE_INFLATION = 1.25  # of a correlation; less hardly moves a p-value
_MIN_RESIDUAL_AUTOCORRELATION = 0.25  # a smooth's lack of fit can leave this much
_MAX_SORTED_TURN_FRACTION = 1 / 8  # of a column's steps, so that sorting within groups counts
_MIN_REPEATED_FRACTION = 0.75  # of the rows equal the previous one, in blocks of over four
# A time index advances by its median step, to within the lengths of months, in most rows.
_STEP_TOLERANCE, _MIN_REGULAR_STEP_FRACTION = 0.12, 0.65
_ANGLE_TOLERANCE = 1e-6  # in radians; rows that tie on a sort key step along its contour
_MIN_TIED_STEP_FRACTION = 0.1  # of the rows, for the order within ties to show a second sort key
_MAX_BASIS_DIMENSION, _MIN_ROWS_PER_COEFFICIENT = 20, 4  # of the smooth on a sort key
_RESIDUAL_VARIANCE_FLOOR = 1e-3  # added to the residual variance, as a fraction of the total


def check_serial_dependence(prepared: PreparedPair) -> Iterator[TestableFinding]:
    """Find autocorrelation in both variables that sorting does not explain."""
    sample = prepared.sample
    if sample.structure.level is not None or not has_serial_dependence(sample):
        return
    finding = Finding(
        ReasonCode.DEPENDENT_ROWS,
        "Adjacent rows are correlated in both variables",
        "when that autocorrelation is modelled",
        _format_hint(prepared),
        invalidates_tests=True,
    )
    yield TestableFinding(finding, partial(_is_robust_to_row_order, prepared))


def has_serial_dependence(sample: Sample) -> bool:
    """Return whether the rows of `sample` are autocorrelated, other than by sorting."""
    x, y = get_covariate_residuals(sample)
    first, second = (variable.compute_from_levels(compute_autocorrelations) for variable in (x, y))
    if not _is_variance_inflated(first, second, sample.n):
        return False
    if _is_explained_by_order(sample.predictor, y) or _is_explained_by_order(sample.response, x):
        return False
    return not _is_sorted_by_weighted_sum(sample)


def _is_explained_by_order(variable: Variable, other: Variable) -> bool:
    """Return whether the order of `variable` accounts for the autocorrelation of `other`."""
    levels = variable.levels
    if variable.is_categorical or _is_in_blocks(variable):
        return not _is_autocorrelated_within_levels(levels, other.levels)
    is_sort_key = _is_sorted(levels) or is_time_index(levels)
    return is_sort_key and not _has_autocorrelated_residuals(levels, other.levels)


def compute_autocorrelations(levels: Levels) -> Floats:
    """Compute the autocorrelations of a column's ranks, from lag 1 on."""
    row_count = len(levels.codes)
    centered = levels.ranks[levels.codes] - 0.5
    max_lag = min(_MAX_LAG, row_count // 4)
    fft_size = fft.next_fast_len(row_count + max_lag, real=True)
    autocovariances = fft.irfft(np.abs(fft.rfft(centered, fft_size)) ** 2, fft_size)
    return autocovariances[1 : max_lag + 1] / autocovariances[0]


def is_time_index(levels: Levels) -> bool:
    """Return whether a column mostly advances by one step, as a date or a visit number does."""
    steps = np.diff(levels.values[levels.codes])
    steps = steps[steps != 0]
    median_step = np.median(steps)
    is_regular = np.abs(steps - median_step) < _STEP_TOLERANCE * abs(median_step)
    return bool(is_regular.mean() > _MIN_REGULAR_STEP_FRACTION)


def _format_hint(prepared: PreparedPair) -> str:
    """Name the arguments that would model the rows. A trend would absorb a time index."""
    variables = prepared.sample.variables
    time_index_names = [
        variable.name
        for variable in variables
        if not variable.is_categorical and is_time_index(variable.levels)
    ]
    if arguments := find_structure_arguments(prepared, allows_time=not time_index_names):
        return f"If that reflects how they were sampled, pass {arguments}."
    if time_index_names:
        return (
            f"{time_index_names[0]!r} orders the rows, so a trend in it may be only "
            "autocorrelated noise. To take the rows as independent, pass check=False."
        )
    return (
        'If they are in time order, analyse data.assign(row=range(len(data))) with time="row"; if '
        "they are sorted by group, name its column in cluster=."
    )


def _is_robust_to_row_order(
    prepared: PreparedPair, direction: Verdict, reanalyze: Reanalysis
) -> bool:
    """Test `direction` with the row order taken for time.

    A trend or lags would absorb a cause that is itself a time index or a design. Such a column
    cannot be an effect, so only the association is retested, with a HAC variance.
    """
    sample = prepared.sample
    cause = sample.predictor if direction == Verdict.FORWARD else sample.response
    if cause.is_nominal or is_time_index(cause.levels) or is_replicated_design(cause):
        serial_sample = replace(sample, sampling=SerialSampling(sample.n, np.arange(sample.n)))
        return compute_association_pvalue(serial_sample) <= ASSOCIATION_ALPHA
    period_sample = build_row_order_sample(prepared.pair, sample)
    check_residual_df(period_sample)
    return reanalyze(period_sample) == direction


def _is_variance_inflated(first: Floats, second: Floats, row_count: int) -> bool:
    """Return whether two autocorrelation functions are significant, and matter together."""
    z_scores = np.minimum(first, second) * math.sqrt(row_count)
    is_significant = z_scores[0] > _MIN_Z_AT_LAG_ONE or z_scores.max() > _MIN_Z_AT_ANY_LAG
    return bool(is_significant and 1 + 2 * (first @ second) > _MIN_VARIANCE_INFLATION)


def _is_sorted(levels: Levels) -> bool:
    """Return whether a column rises or falls in long runs."""
    steps = np.diff(levels.codes)
    is_rising = steps[steps != 0] > 0
    turn_count = np.count_nonzero(is_rising[1:] != is_rising[:-1])
    return bool(turn_count <= _MAX_SORTED_TURN_FRACTION * len(is_rising))


def _is_in_blocks(variable: Variable) -> bool:
    """Return whether `variable` is a designed dose, whose replicates are listed together."""
    is_repeated = np.diff(variable.levels.codes) == 0
    return bool(is_repeated.mean() > _MIN_REPEATED_FRACTION and is_replicated_design(variable))


def _is_second_sort_key(predictor: Levels, response: Levels) -> bool:
    """Return whether the ties of `predictor` were sorted by `response`."""
    tied_steps = np.diff(response.codes)[np.diff(predictor.codes) == 0]
    has_many_ties = np.count_nonzero(tied_steps) / len(predictor.codes) > _MIN_TIED_STEP_FRACTION
    return bool(has_many_ties and tied_steps.min() * tied_steps.max() >= 0)


def _is_autocorrelated_within_levels(predictor: Levels, response: Levels) -> bool:
    """Return whether `response` is autocorrelated about its mean at each level of `predictor`.

    Those means have no lack of fit, so any significant autocorrelation counts.
    """
    if _is_second_sort_key(predictor, response):
        return False
    ranks = response.ranks[response.codes]
    residuals = ranks - (np.bincount(predictor.codes, ranks) / predictor.counts)[predictor.codes]
    lags = range(1, _POOLED_LAG_COUNT + 1)
    sums = np.cumsum([_compute_autocorrelation(residuals, ranks, lag) for lag in lags])
    z_scores = sums * np.sqrt(len(ranks) / np.array(lags))
    return bool(max(z_scores[0], z_scores[-1]) > _MIN_Z_AT_LAG_ONE)


def _compute_autocorrelation(residuals: Floats, ranks: Floats, lag: int) -> float:
    sum_of_squares = residuals @ residuals + _RESIDUAL_VARIANCE_FLOOR * len(ranks) * ranks.var()
    return float(residuals[lag:] @ residuals[:-lag] / sum_of_squares)


def _has_autocorrelated_residuals(predictor: Levels, response: Levels) -> bool:
    """Return whether the residuals of `response`, from a smooth, have lag-1 autocorrelation."""
    if _is_second_sort_key(predictor, response):
        return False
    row_count = len(predictor.codes)
    basis_dimension = min(_MAX_BASIS_DIMENSION, row_count // _MIN_ROWS_PER_COEFFICIENT)
    positions, ranks = predictor.ranks[predictor.codes], response.ranks[response.codes]
    residuals = ranks - compute_p_spline_fit(positions, ranks, basis_dimension)
    autocorrelation = _compute_autocorrelation(residuals, ranks, 1)
    critical_autocorrelation = _MIN_Z_AT_LAG_ONE / math.sqrt(row_count)
    if autocorrelation <= max(_MIN_RESIDUAL_AUTOCORRELATION, critical_autocorrelation):
        return False
    # Lack of fit leaves autocorrelation too. But independent noise has a turning point in two rows
    # of three, with a variance of 8 / (45 n), and an autocorrelated series has fewer.
    is_rising = np.diff(residuals) > 0
    turn_fraction = np.mean(is_rising[1:] != is_rising[:-1])
    return bool(turn_fraction < 2 / 3 - math.sqrt(8 / 45 / row_count))


def _is_sorted_by_weighted_sum(sample: Sample) -> bool:
    """Return whether the rows are sorted by a linear combination of x and y, and only by that.

    The steps from row to row then lie in one half-plane.
    """
    x, y = (standardize_values(variable.values) for variable in sample.variables)
    x_steps, y_steps = np.diff(x), np.diff(y)
    angles = np.sort(np.arctan2(y_steps, x_steps)[(x_steps != 0) | (y_steps != 0)])
    gaps = np.diff(angles, append=angles[0] + 2 * np.pi)
    if gaps.max() < np.pi - _ANGLE_TOLERANCE:
        return False
    key_angle = angles[gaps.argmax()] + gaps.max() / 2
    cosine, sine = math.cos(key_angle), math.sin(key_angle)
    key, contrast = cosine * x + sine * y, cosine * y - sine * x
    if not np.ptp(contrast):
        return False
    return not _has_autocorrelated_residuals(find_levels(key), find_levels(contrast))

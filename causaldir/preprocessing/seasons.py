"""The detection of seasons of unknown period and shape, as peaks of the periodogram."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.ndimage import median_filter, uniform_filter1d

from causaldir.core.arrays import Floats, Ints
from causaldir.core.sample import MIN_ROWS, AbsorbedTerms, Season
from causaldir.preprocessing.gaps import close_long_gaps
from causaldir.regression.absorption import Absorber

Complexes = NDArray[np.complex128]

_MAX_SEASONS = 3
_MAX_HARMONICS = 30
_MAX_PHASE_SEGMENTS = 4  # with more segments, a phase for each would cost too many columns
_TINY = 1e-300  # prevents division by zero and the logarithm of zero

# The periodogram is zero-padded by the first factor, or by the second for a long series.
_PADDING_FACTOR, _LONG_SERIES_PADDING_FACTOR = 8, 2
_MIN_LONG_SERIES_STEPS = 100_000
_BACKGROUND_WINDOW = 41  # in independent frequencies, for the running median
_DECORRELATION_WINDOW = 61  # likewise, for the running means of the amplitudes and the phase
_MIN_BACKGROUND_FRACTION = 1e-6  # of the mean power
_HARMONIC_PENALTY = 4.0  # twice the expected power of two series without a season

_MIN_CYCLES = 2.5
_MAX_INTEGER_PERIOD = 366
_MIN_SPARSE_STEPS_PER_ROW = 1.5
_PEAK_PERIOD_MULTIPLES = (1, 2, 3)  # the highest peak may be a harmonic of the season
# The gain of a season must reach this linear function of the logarithm of the number of steps.
_MIN_GAIN_SLOPE, _MIN_GAIN_INTERCEPT = 1.5, 4
_MIN_GAIN_FRACTION = 0.9  # of the largest gain, for a shorter period to be preferred
_NON_INTEGER_PENALTY = 1.02  # multiplies a period, so that a nearby integer period is preferred

_MIN_SHARP_HARMONICS = 3  # with this many harmonics, a season may have a discontinuity
_MIN_CYCLES_FOR_FACTOR, _MIN_CYCLES_FOR_SHARP_FACTOR = 5, 2  # for one intercept per phase
_MIN_PHASE_WINDOW, _MAX_PHASE_WINDOW = 5, 21  # in rows, for the running median along the phase
_MAX_PHASE_SHIFTS = (0.1, 0.01)  # in cycles over the whole series, for two grid searches in turn
_PERIOD_GRID_SIZE = 21
_ROUGHNESS_TOLERANCE = 4  # over sqrt(n); an integer period is preferred within it


def find_seasons(series: Floats, steps: Ints, max_columns: int) -> tuple[Season, ...]:
    """Find the seasons of the two columns of `series`, whose rows `select_dense_rows` selected."""
    if len(steps) < MIN_ROWS:
        return ()
    steps = steps - steps[0]
    step_count = int(steps[-1]) + 1
    is_sparse = step_count >= _MIN_SPARSE_STEPS_PER_ROW * len(steps)
    terms = AbsorbedTerms((), series[:, :0])
    seasons: list[Season] = []
    periodogram = None
    for _ in range(_MAX_SEASONS):
        residuals = _remove_trend(series, steps, terms)
        periodogram = periodogram or _Periodogram(residuals, steps)
        gains = periodogram.compute_gains(residuals)
        if not (season := _find_strongest_season(gains, step_count, is_sparse)):
            break
        seasons.append(_optimize_period(season, residuals, steps))
        terms = _append_season(terms, seasons[-1], residuals, steps, max_columns)
    return tuple(seasons)


def build_seasonal_terms(
    series: Floats, steps: Ints, seasons: tuple[Season, ...], max_columns: int
) -> AbsorbedTerms:
    """Build the factors, and about `max_columns` columns at most, that absorb `seasons`."""
    terms = AbsorbedTerms((), series[:, :0])
    for season in seasons:
        residuals = _remove_trend(series, steps, terms)
        terms = _append_season(terms, season, residuals, steps, max_columns)
    return terms


def _remove_trend(series: Floats, steps: Ints, terms: AbsorbedTerms) -> Floats:
    """Return the residuals of `series` on a cubic trend and `terms`.

    A more flexible trend would cut a notch into the spectrum, whose edge resembles a peak.
    """
    positions, segments = close_long_gaps(steps)
    columns = np.hstack([np.vander(positions, 4)[:, :-1], terms.columns])
    absorber = Absorber(AbsorbedTerms(segments + terms.factors, columns))
    return absorber.compute_residuals(series)


def _append_season(
    terms: AbsorbedTerms, season: Season, series: Floats, steps: Ints, max_columns: int
) -> AbsorbedTerms:
    """Extend `terms` by a factor of the phases of `season`, or else by its Fourier terms."""
    period, harmonic_count = season
    angles = 2 * np.pi * steps / period
    # A linear drift of the first harmonic absorbs an error in the period.
    # Across a long gap that error has any size, so each segment also gets a phase of its own.
    drift, factors = close_long_gaps(steps)
    modulations = [drift]
    if period % 1 and factors and factors[0][-1] < _MAX_PHASE_SEGMENTS:
        modulations += [factors[0] == segment for segment in range(1, factors[0][-1] + 1)]
    columns = [terms.columns]
    for modulation in modulations:
        columns += [modulation * np.cos(angles), modulation * np.sin(angles)]

    cycle_count = len(steps) / period
    is_sharp = harmonic_count >= _MIN_SHARP_HARMONICS
    min_cycles = _MIN_CYCLES_FOR_SHARP_FACTOR if is_sharp else _MIN_CYCLES_FOR_FACTOR
    if period % 1 == 0 and harmonic_count > 1 and cycle_count >= min_cycles:
        return AbsorbedTerms((*terms.factors, steps % int(period)), np.column_stack(columns))

    free_column_count = max_columns - terms.columns.shape[1]
    max_order = min(2 * harmonic_count, period / 2, max(free_column_count / 2, 1), _MAX_HARMONICS)
    for order in range(1, int(max_order) + 1):
        columns += [np.cos(order * angles), np.sin(order * angles)]
    if is_sharp and cycle_count >= _MIN_PHASE_WINDOW:
        columns.append(_filter_by_phase(series, steps, period))
    return AbsorbedTerms(terms.factors, np.column_stack(columns))


def _optimize_period(season: Season, series: Floats, steps: Ints) -> Season:
    """Set the period of a sharp `season` to that at which the folded `series` is smoothest."""
    if season.harmonic_count < _MIN_SHARP_HARMONICS:
        return season

    def compute_roughness(period: float) -> float:
        differences = np.diff(series[np.argsort(steps % period, kind="stable")], axis=0)
        return float(np.log((differences**2).sum(axis=0) + _TINY).sum())

    best_period = season.period
    cycle_count = steps[-1] / season.period
    for max_shift in _MAX_PHASE_SHIFTS:
        shifts = max_shift * np.linspace(-1, 1, _PERIOD_GRID_SIZE)
        best_period = min(best_period * (1 + shifts / cycle_count), key=compute_roughness)
    integer_period = float(round(best_period))
    tolerance = _ROUGHNESS_TOLERANCE / math.sqrt(len(steps))
    is_as_smooth = compute_roughness(integer_period) < compute_roughness(best_period) + tolerance
    return season._replace(period=integer_period if is_as_smooth else float(best_period))


def _filter_by_phase(series: Floats, steps: Ints, period: float) -> Floats:
    """Apply a running median over about one row per cycle. Unlike harmonics, it keeps an edge."""
    phase_order = np.argsort(steps % period)
    window = min(int(len(steps) / period), _MAX_PHASE_WINDOW) | 1  # rounded up to odd
    filtered = np.empty(series.shape)
    filtered[phase_order] = median_filter(series[phase_order], (window, 1), mode="wrap")
    return filtered


class _Periodogram:
    """The periodogram of two series, relative to the smooth background of the initial `series`."""

    def __init__(self, series: Floats, steps: Ints) -> None:
        self._rows_with_lag = np.flatnonzero(np.diff(steps) == 1) + 1
        self._steps = steps[self._rows_with_lag]
        step_count = int(steps[-1]) + 1
        is_long = step_count >= _MIN_LONG_SERIES_STEPS
        padding = _LONG_SERIES_PADDING_FACTOR if is_long else _PADDING_FACTOR
        self._fft_size = 2 * padding * fft.next_fast_len(step_count // 2 + 1, real=True)

        # Prewhitening flattens the spectrum, whose slope would otherwise resemble a peak.
        current, lagged = series[self._rows_with_lag], series[self._rows_with_lag - 1]
        self._ar_coefficients = (current * lagged).sum(axis=0) / ((lagged**2).sum(axis=0) + _TINY)

        # With gaps, there are fewer independent frequencies than steps.
        self._stride = padding * round(step_count / len(steps))
        transforms = self._compute_transforms(series)
        # The series are decorrelated at each frequency, or one chance peak would count twice. With
        # equal power and equal phase, their sum and their difference are uncorrelated.
        amplitudes = np.abs(transforms)
        amplitudes += _MIN_BACKGROUND_FRACTION * amplitudes.mean(axis=1, keepdims=True) + _TINY
        self._weights = np.exp(-self._smooth_spectrum(np.log(amplitudes))).astype(complex)
        self._weights[1] *= np.exp(1j * self._estimate_phase(transforms[0] * transforms[1].conj()))

        power = self._compute_power(transforms)
        medians = [
            median_filter(row[:: self._stride], _BACKGROUND_WINDOW, mode="mirror") for row in power
        ]
        # The power is exponentially distributed, so its mean is its median over log(2).
        background = np.repeat(medians, self._stride, axis=1)[:, : power.shape[1]] / math.log(2)
        self._background = np.maximum(background, _MIN_BACKGROUND_FRACTION * power.mean() + _TINY)

    def compute_gains(self, series: Floats) -> Floats:
        """Compute the penalised gain of a harmonic of `series` at each frequency from 0 to 1/2."""
        power = self._compute_power(self._compute_transforms(series))
        return (power / self._background).sum(axis=0) - _HARMONIC_PENALTY

    def _compute_transforms(self, series: Floats) -> Complexes:
        current, lagged = series[self._rows_with_lag], series[self._rows_with_lag - 1]
        padded = np.zeros((2, self._fft_size))
        padded[:, self._steps] = (current - self._ar_coefficients * lagged).T
        return fft.rfft(padded)

    def _compute_power(self, transforms: Complexes) -> Floats:
        first, second = transforms * self._weights
        return np.abs([first + second, first - second]) ** 2

    def _estimate_phase(self, cross_spectrum: Complexes) -> Floats:
        """Estimate the smooth phase of `cross_spectrum`, in which every frequency counts equally.

        A long delay turns the phase too fast for a running mean, so it is removed first.
        """
        phasors = cross_spectrum / (np.abs(cross_spectrum) + _TINY)
        delay = np.abs(fft.irfft(phasors)).argmax()
        delay_phase = -2 * np.pi * delay * np.arange(len(phasors)) / self._fft_size
        aligned = phasors * np.exp(-1j * delay_phase)
        return delay_phase + np.angle(self._smooth_spectrum(aligned))

    def _smooth_spectrum(self, spectrum: NDArray[Any]) -> NDArray[Any]:
        return uniform_filter1d(spectrum, _DECORRELATION_WINDOW * self._stride)


def _find_strongest_season(gains: Floats, step_count: int, is_sparse: bool) -> Season | None:
    """Find the season whose harmonics have the largest sum of `gains`, if that is large enough.

    The candidates are the integer periods, and the first multiples of the highest peak's period.
    """
    fft_size = 2 * (len(gains) - 1)
    max_period = step_count / _MIN_CYCLES
    peak_period = fft_size / _find_peak_bin(gains, math.ceil(fft_size / max_period))
    if is_sparse:  # gaps give a peak side lobes, which pass for the harmonics of a long period
        max_period = min(max_period, peak_period * _PEAK_PERIOD_MULTIPLES[-1] + 1)
    integer_periods = np.arange(2.0, min(max_period, _MAX_INTEGER_PERIOD))
    periods = np.concatenate([integer_periods, peak_period * np.array(_PEAK_PERIOD_MULTIPLES)])
    periods = periods[periods <= max_period]

    bins = np.rint(np.outer(fft_size / periods, np.arange(1, _MAX_HARMONICS + 1))).astype(int)
    cumulative_gains = np.append(gains, -np.inf).take(bins, mode="clip").cumsum(axis=1)
    period_gains = cumulative_gains.max(axis=1)
    if period_gains.max() < _MIN_GAIN_SLOPE * math.log(step_count) + _MIN_GAIN_INTERCEPT:
        return None
    # A multiple of the period gains a little from the spectral leakage of a strong peak. So select
    # the shortest period whose gain is nearly as large, and prefer an integer to a nearby period.
    is_integer = np.arange(len(periods)) < len(integer_periods)
    penalized_periods = periods * np.where(is_integer, 1, _NON_INTEGER_PENALTY)
    is_eligible = period_gains >= _MIN_GAIN_FRACTION * period_gains.max()
    best_index = np.argmin(np.where(is_eligible, penalized_periods, np.inf))
    return Season(float(periods[best_index]), int(cumulative_gains[best_index].argmax()) + 1)


def _find_peak_bin(gains: Floats, min_bin: int) -> float:
    """Locate the maximum of `gains` from `min_bin` on, by parabolic interpolation between bins."""
    peak_bin = min_bin + int(np.argmax(gains[min_bin:-1]))
    left, peak, right = gains[peak_bin - 1 : peak_bin + 2]
    offset = (left - right) / (2 * (left - 2 * peak + right) or 1)
    return peak_bin + np.clip(offset, -0.5, 0.5)

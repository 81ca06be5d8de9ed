"""Searches over location-scale models, and the conditional distributions that they select."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from causaldir.core.arrays import Floats, Ints
from causaldir.core.parallel import iter_blocks
from causaldir.regression.location_scale.kernels import (
    BASELINE,
    BEST_MODEL,
    BIN_COUNT,
    CURVE_COUNT,
    FIRST_MODEL,
    GAIN,
    LOCATION,
    LOCATION_EDF,
    LOCATION_SMOOTHING,
    LOCATION_WEIGHT,
    LOWER,
    NOISE_EDF,
    NOISE_RANK,
    NOISE_SCALE,
    PENALTY,
    PROBABILITY,
    RESIDUAL,
    RESPONSE_ROW_COUNT,
    ROW_GAIN,
    SCALE,
    SCALE_EDF,
    START,
    CandidateArrays,
    FitArrays,
    fit_candidates,
)

_MAX_BATCH_ROWS = 2**16  # over the searches of one compiled call, which bounds its memory
# The reference noise is Student's t, scaled to about the width of the standard logistic.
_REFERENCE_DF, _REFERENCE_SCALE = 8, 1.6


class SplinePredictor(NamedTuple):
    """The predictor, rescaled to [0, 1), with its basis dimensions."""

    positions: Floats
    """The position of each level: one row for the location spline, and one for the scale spline."""
    codes: Ints
    basis_dimensions: tuple[int, int]
    """The number of basis functions of each spline; 0 fits a constant."""


class ResponseScale(NamedTuple):
    """The response under one increasing transformation."""

    intervals: Floats
    """The lower bound, upper bound and starting value of each level, as three rows."""
    baseline: Floats
    """The probability of each level under the model that gains are measured against."""
    penalty: float = 0.0


class ModelSearch(NamedTuple):
    """The candidates: every scale with the first predictor, then the best scale with the others."""

    scales: Sequence[ResponseScale]
    codes: Ints
    predictors: Sequence[SplinePredictor]
    baseline_factors: Floats | None = None
    """A multiplier of each row's baseline probability."""


class Penalties(NamedTuple):
    """The complexity penalties, in nats."""

    per_edf: float = 0.0
    per_noise_edf: float = 0.0
    per_predictor: float = 0.0
    """For a predictor other than the first."""


class ConditionalDistribution(NamedTuple):
    """A fitted model: a smooth location, a smooth scale and a nonparametric noise density."""

    row_values: Floats
    """The arrays that the properties return, with one column for each observation."""
    bin_probabilities: Floats
    """The probability of each bin of the noise."""
    location_edf: float
    scale_edf: float
    noise_edf: float
    log_likelihood_gain: float
    """The gain over the baseline, in nats, before `penalty` is subtracted."""
    location_smoothing: float
    penalty: float

    @property
    def location(self) -> Floats:
        return self.row_values[LOCATION]

    @property
    def scale(self) -> Floats:
        return self.row_values[SCALE]

    @property
    def residuals(self) -> Floats:
        """The residuals from the least-squares curve."""
        return self.row_values[RESIDUAL]

    @property
    def probabilities(self) -> Floats:
        """The probability of each row's interval."""
        return self.row_values[PROBABILITY]

    @property
    def noise_ranks(self) -> Floats:
        """The distribution function of the noise, evaluated at each row."""
        return self.row_values[NOISE_RANK]

    @property
    def row_gains(self) -> Floats:
        """Each row's contribution to `log_likelihood_gain`."""
        return self.row_values[ROW_GAIN]

    @property
    def location_weights(self) -> Floats:
        """Each row's weight in the last scoring step of the location."""
        return self.row_values[LOCATION_WEIGHT]

    def compute_noise_quantiles(self, probabilities: list[float]) -> Floats:
        """Compute the quantiles of the noise at `probabilities`, in units of `scale`."""
        return compute_noise_quantiles(self.bin_probabilities[None], probabilities)[0]


class SearchResult(NamedTuple):
    """The first candidate of a search, and the one with the highest penalised gain."""

    first: ConditionalDistribution
    best: ConditionalDistribution
    scale_index: int
    predictor_index: int
    """The response scale and the predictor of `best`."""
    scale_gains: list[float]
    """The penalised gain of each response scale with the first predictor."""


def run_searches(searches: Sequence[ModelSearch], penalties: Penalties) -> list[SearchResult]:
    """Run `searches`, which must have equal numbers of rows and of response scales."""
    batch_size = max(_MAX_BATCH_ROWS // len(searches[0].codes), 1)
    reference = _get_reference_probabilities()
    results = []
    for batch in iter_blocks(searches, batch_size):
        fits = fit_candidates(_build_candidate_arrays(batch, penalties), reference)
        for i in range(len(batch)):
            result = SearchResult(
                first=_extract_distribution(fits, i, FIRST_MODEL),
                best=_extract_distribution(fits, i, BEST_MODEL),
                scale_index=int(fits.scale_indices[i]),
                predictor_index=int(fits.predictor_indices[i]),
                scale_gains=fits.scale_gains[i].tolist(),
            )
            results.append(result)
    return results


def compute_noise_quantiles(bin_probabilities: Floats, probabilities: list[float]) -> Floats:
    """Compute the noise quantiles at `probabilities`, for each row of `bin_probabilities`."""
    cdf = bin_probabilities.cumsum(axis=1)
    targets = np.array(probabilities)
    bins = (cdf[:, None, :-1] < targets[:, None]).sum(axis=2)
    rows = np.arange(len(bin_probabilities))[:, None]
    return _convert_to_noise(bins + 1 - (cdf[rows, bins] - targets) / bin_probabilities[rows, bins])


def _build_candidate_arrays(
    searches: Sequence[ModelSearch], penalties: Penalties
) -> CandidateArrays:
    """Expand the candidates of `searches` from levels to rows."""
    n = len(searches[0].codes)
    predictor_counts = [len(search.predictors) for search in searches]
    scale_penalties = np.empty((len(searches), len(searches[0].scales)))
    responses = np.empty((*scale_penalties.shape, RESPONSE_ROW_COUNT, n))
    positions = np.empty((len(searches), max(predictor_counts), CURVE_COUNT, n))
    # With mode="clip", `take` writes to `out` without an intermediate buffer.
    for i, search in enumerate(searches):
        for j, scale in enumerate(search.scales):
            intervals = responses[i, j, LOWER : START + 1]
            scale.intervals.take(search.codes, axis=1, out=intervals, mode="clip")
            scale.baseline.take(search.codes, out=responses[i, j, BASELINE], mode="clip")
            scale_penalties[i, j] = scale.penalty
        if search.baseline_factors is not None:
            responses[i, :, BASELINE] *= search.baseline_factors
        for j, predictor in enumerate(search.predictors):
            predictor.positions.take(predictor.codes, axis=1, out=positions[i, j], mode="clip")
    return CandidateArrays(
        responses=responses,
        positions=positions,
        basis_dimensions=np.array(
            [search.predictors[0].basis_dimensions for search in searches], np.int64
        ),
        predictor_counts=np.array(predictor_counts, np.int64),
        scale_penalties=scale_penalties,
        penalties=(penalties.per_edf, penalties.per_noise_edf, penalties.per_predictor),
    )


def _extract_distribution(fits: FitArrays, search: int, model: int) -> ConditionalDistribution:
    statistics = fits.statistics[search, model].tolist()
    return ConditionalDistribution(
        row_values=fits.row_values[search, model],
        bin_probabilities=fits.bin_probabilities[search, model],
        location_edf=statistics[LOCATION_EDF],
        scale_edf=statistics[SCALE_EDF],
        noise_edf=statistics[NOISE_EDF],
        log_likelihood_gain=statistics[GAIN],
        location_smoothing=statistics[LOCATION_SMOOTHING],
        penalty=statistics[PENALTY],
    )


def _convert_to_noise(bin_positions: Floats) -> Floats:
    """Convert `bin_positions`, between 0 and BIN_COUNT, to values of the noise."""
    bounded_noise = bin_positions * (2 / BIN_COUNT) - 1
    return NOISE_SCALE * bounded_noise / np.sqrt(1 - bounded_noise * bounded_noise)


@cache
def _get_reference_probabilities() -> Floats:
    """Return the probability of each bin under the reference noise distribution."""
    edges = _convert_to_noise(np.arange(1.0, BIN_COUNT))
    return np.diff(stdtr(_REFERENCE_DF, edges / _REFERENCE_SCALE), prepend=0, append=1)

"""Rows in time order: the sample within a period, adjusted for trend, season and lagged values."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from causaldir.core.arrays import Floats, Ints, standardize_values
from causaldir.core.errors import DataError
from causaldir.core.sample import (
    MAX_MATRIX_SIZE,
    MIN_ROWS,
    AbsorbedTerms,
    GrangerResult,
    Reversal,
    Sample,
    SampleStructure,
    Season,
)
from causaldir.core.sampling import ClusteredSampling, SerialSampling
from causaldir.formula.pair import Pair
from causaldir.independence.granger import LaggedSeries, compute_granger_pvalues, run_granger_tests
from causaldir.preprocessing.clusters import get_clusters
from causaldir.preprocessing.gaps import close_long_gaps, select_dense_rows
from causaldir.preprocessing.seasons import build_seasonal_terms, find_seasons
from causaldir.regression.absorption import Absorber
from causaldir.regression.adjustment import get_covariate_residuals
from causaldir.regression.banded import evaluate_b_splines
from causaldir.regression.lags import (
    POLYNOMIAL_DEGREE,
    build_lagged_columns,
    build_lagged_covariates,
    build_polynomial_terms,
    compute_max_lag,
    count_consecutive_history,
    select_covariate_lag_counts,
    select_lag_count,
)

_MIN_ROWS_FOR_QUARTIC = 60  # with fewer rows, lagged values enter as a quadratic
_MIN_TREND_TERMS, _MAX_TREND_TERMS = 4, 24  # the minimum is one cubic polynomial
_MIN_ROWS_PER_WAVE = 1.9  # on average, for each time of a panel to get its own intercept
_MIN_SEARCHED_FRACTION = 0.8  # of the rows; a search for seasons in fewer is reported
_MAX_CANDIDATE_PVALUE = 0.2  # no `alpha` gives a direction for a larger p-value of the lags
_MIN_AUTOCORRELATION_TO_DIFFERENCE = 0.7  # about that of a detrended or demeaned random walk


class TimeSeries(NamedTuple):
    """One series or a panel, sorted by cluster and then by time."""

    sample: Sample
    steps: Ints
    """The period of each row, from 0."""
    clusters: Ints | None = None
    times: Floats | None = None
    """For a panel, the time of each row."""


def fit_time_structure(pair: Pair, sample: Sample) -> SampleStructure:
    """Find the seasons and lags of `sample`, and test each variable's lagged values as a cause."""
    assert pair.panel_index
    series = _sort_by_time(pair, sample)
    structure, time_terms = _select_time_model(series, pair.panel_index.lag_count)
    _find_usable_rows(series, structure.history_length)
    if any(variable.lag_range[0] for variable in sample.variables):  # the formula fixes the order
        return structure
    if any(variable.is_nominal for variable in sample.variables):
        return structure  # the tests predict values, and codes have no magnitude
    return structure._replace(granger_results=_test_time_order(series, time_terms, structure))


def build_period_sample(pair: Pair, sample: Sample, structure: SampleStructure) -> Sample:
    """Sort `sample` by time, and absorb the seasons and lags that `structure` names."""
    series = _sort_by_time(pair, sample)
    return _absorb_history(pair, series, _build_time_terms(series, structure.seasons), structure)


def build_row_order_sample(pair: Pair, sample: Sample) -> Sample:
    """Build the sample within a period that `sample` would give if its row order were time."""
    series = TimeSeries(sample, np.arange(sample.n))
    structure, time_terms = _select_time_model(series, None)
    structure = structure._replace(known_order=sample.structure.known_order)
    return _absorb_history(pair, series, time_terms, structure)


def _sort_by_time(pair: Pair, sample: Sample) -> TimeSeries:
    panel_index = pair.panel_index
    assert panel_index
    assert panel_index.steps is not None
    assert panel_index.times is not None
    rows = sample.rows[np.argsort(panel_index.steps[sample.rows])]
    steps = panel_index.steps[rows] - panel_index.steps[rows[0]]
    clusters = get_clusters(pair, rows) if panel_index.cluster_name else None
    if clusters is None or not clusters.any():
        return TimeSeries(pair.build_sample(rows), steps)
    return TimeSeries(pair.build_sample(rows), steps, clusters, panel_index.times[rows])


def _select_time_model(
    series: TimeSeries, lag_count: int | None
) -> tuple[SampleStructure, AbsorbedTerms]:
    """Select the seasons, the covariates' lags and, if it is None, `lag_count`."""
    row_count = series.sample.n
    residuals = _stack_residuals(series.sample)
    structure = SampleStructure("period", lag_count=lag_count, max_lag=lag_count)
    if series.times is None:  # in a panel the intercepts of the waves absorb the seasons
        rows = select_dense_rows(series.steps)
        max_columns = _compute_max_columns(row_count) - _count_trend_terms(row_count)
        seasons = find_seasons(residuals[rows], series.steps[rows], max_columns)
        structure = structure._replace(seasons=seasons)
        if len(rows) < _MIN_SEARCHED_FRACTION * row_count:
            structure = structure._replace(season_search_row_count=len(rows))
    time_terms = _build_time_terms(series, structure.seasons)
    absorber = _build_within_absorber(time_terms, series.clusters)
    if lag_count is None:
        lag_count, max_lag = _select_lag_count(absorber.compute_residuals(residuals), series.steps)
        structure = structure._replace(lag_count=lag_count, max_lag=max_lag)
    if series.sample.covariates:
        lag_counts = _select_covariate_lag_counts(series, absorber, lag_count)
        structure = structure._replace(covariate_lag_counts=lag_counts)
    return structure, time_terms


def _build_time_terms(series: TimeSeries, seasons: tuple[Season, ...]) -> AbsorbedTerms:
    """Build the trend and `seasons` of one series, or the wave intercepts of a panel."""
    row_count = series.sample.n
    if series.times is not None:
        distinct_times, waves = np.unique(series.times, return_inverse=True)
        if row_count < _MIN_ROWS_PER_WAVE * len(distinct_times):
            return _build_trend(series.times)
        return AbsorbedTerms((waves,), np.empty((row_count, 0)))
    trend = _build_trend(series.steps)
    if not seasons:
        return trend
    max_columns = _compute_max_columns(row_count) - trend.columns.shape[1]
    terms = build_seasonal_terms(
        _stack_residuals(series.sample), series.steps, seasons, max_columns
    )
    return AbsorbedTerms(trend.factors + terms.factors, np.hstack([trend.columns, terms.columns]))


def _build_within_absorber(time_terms: AbsorbedTerms, clusters: Ints | None) -> Absorber:
    """Build the absorber of `time_terms` and, in a panel, of the intercepts of `clusters`."""
    factors = time_terms.factors if clusters is None else (clusters, *time_terms.factors)
    return Absorber(time_terms._replace(factors=factors))


def _select_lag_count(residuals: Floats, steps: Ints) -> tuple[int, int]:
    """Return the number of lags to adjust for, and the largest number that was considered."""
    history_lengths = count_consecutive_history(steps)
    max_lag = compute_max_lag(history_lengths, 4 * _compute_max_columns(len(steps)))
    return select_lag_count(residuals, history_lengths, max_lag), max_lag


def _select_covariate_lag_counts(
    series: TimeSeries, absorber: Absorber, lag_count: int
) -> tuple[int, ...]:
    """Select the number of lags of each covariate column, as far as the rows allow."""
    _find_usable_rows(series, lag_count)
    if not (blocks := _build_covariate_blocks(series.sample)):
        return ()
    history_lengths = count_consecutive_history(series.steps)
    values = np.column_stack([standardize_values(v.values) for v in series.sample.variables])
    lag_counts = select_covariate_lag_counts(
        absorber.compute_residuals(values),
        [absorber.compute_residuals(block) for block in blocks],
        history_lengths,
        lag_count,
    )
    reserved_df = MIN_ROWS + absorber.rank + len(lag_counts) + 2 * POLYNOMIAL_DEGREE * lag_count
    while longest_lag := lag_counts.max():
        spare_df = np.count_nonzero(history_lengths >= max(longest_lag, lag_count)) - reserved_df
        if lag_counts.sum() <= min(spare_df / 2, _compute_max_columns(series.sample.n)):
            break
        lag_counts = lag_counts.clip(max=longest_lag - 1)
    return tuple(lag_counts.tolist())


def _test_time_order(
    series: TimeSeries, time_terms: AbsorbedTerms, structure: SampleStructure
) -> tuple[GrangerResult, ...]:
    """Test both directions, and look for another model that reverses the more significant one."""
    lag_count, max_lag = structure.lag_count, structure.max_lag
    assert lag_count
    assert max_lag
    levels = _build_lagged_series(series, time_terms, structure, is_differenced=False)
    results = run_granger_tests(levels, lag_count, max_lag)
    index = int(results[1].p_value < results[0].p_value)
    if results[index].p_value > _MAX_CANDIDATE_PVALUE:
        return tuple(results)

    alternatives = {False: levels}
    if levels.compute_autocorrelations().min() > _MIN_AUTOCORRELATION_TO_DIFFERENCE:
        alternatives[True] = _build_lagged_series(
            series, time_terms, structure, is_differenced=True
        )
    reversals = []
    for is_differenced, history in alternatives.items():
        # Fewer lags than the data select are no reasonable model, as they omit real effects.
        selected_count, _ = _select_lag_count(history.center_variables(), history.steps)
        lag_counts = {selected_count, max(selected_count, lag_count) + 1}
        for count in sorted(lag_counts if is_differenced else lag_counts - {lag_count}):
            p_values = compute_granger_pvalues(history, count, max(count, max_lag))
            if p_values[1 - index] < p_values[index]:
                reversals.append(Reversal(p_values[1 - index], count, is_differenced))
    results[index] = results[index]._replace(reversal=min(reversals, default=None))
    return tuple(results)


def _build_lagged_series(
    series: TimeSeries, time_terms: AbsorbedTerms, structure: SampleStructure, is_differenced: bool
) -> LaggedSeries:
    """Remove `time_terms` from the variables and the covariates, or from their differences."""
    sample = series.sample
    variables = [variable.values for variable in sample.variables]
    values = np.column_stack([*variables, *_build_covariate_blocks(sample)])
    rows = np.arange(sample.n)
    if is_differenced:
        rows = np.flatnonzero(count_consecutive_history(series.steps))
        values = values[rows] - values[rows - 1]
    columns = np.hstack([*map(build_polynomial_terms, values.T[:2]), values[:, 2:]])
    time_terms = _select_term_rows(time_terms, rows)
    absorber = Absorber(time_terms)
    residuals = absorber.compute_residuals(columns)
    clusters = None if series.clusters is None else series.clusters[rows]
    trend_df = _count_trend_terms(sample.n)
    if clusters is not None:
        # In an unbalanced panel the mean of a wave depends on its subjects. So fit the waves and
        # the subjects jointly, and restore the subjects' means, which the instruments need.
        subjects = Absorber(AbsorbedTerms((clusters,), columns[:, :0]))
        residuals -= subjects.compute_residuals(residuals)
        residuals += _build_within_absorber(time_terms, clusters).compute_residuals(columns)
        trend_df = subjects.rank + 1
    *terms, covariates = np.split(residuals, [POLYNOMIAL_DEGREE, 2 * POLYNOMIAL_DEGREE], axis=1)
    lag_counts = np.array(structure.covariate_lag_counts, int)
    return LaggedSeries(
        terms, covariates, lag_counts, series.steps[rows], clusters, absorber.rank, trend_df
    )


def _select_term_rows(terms: AbsorbedTerms, rows: Ints) -> AbsorbedTerms:
    return AbsorbedTerms(tuple(factor[rows] for factor in terms.factors), terms.columns[rows])


def _absorb_history(
    pair: Pair, series: TimeSeries, time_terms: AbsorbedTerms, structure: SampleStructure
) -> Sample:
    assert structure.lag_count
    usable_rows = _find_usable_rows(series, structure.history_length)
    degree = POLYNOMIAL_DEGREE if series.sample.n >= _MIN_ROWS_FOR_QUARTIC else 2
    lagged_columns = [
        build_lagged_columns(
            build_polynomial_terms(variable.values)[:, :degree], usable_rows, structure.lag_count
        )
        for variable in series.sample.variables
    ]
    if any(structure.covariate_lag_counts):
        covariates = np.hstack(_build_covariate_blocks(series.sample))
        lag_counts = np.array(structure.covariate_lag_counts)
        lagged_columns.append(build_lagged_covariates(covariates, usable_rows, lag_counts))
    factors, time_columns = _select_term_rows(time_terms, usable_rows)
    columns = np.hstack([time_columns, *lagged_columns])
    sample = pair.build_sample(series.sample.rows[usable_rows])
    if series.clusters is None:
        sample = sample.with_absorbed(AbsorbedTerms(factors, columns))
        return replace(
            sample, sampling=SerialSampling(sample.n, np.arange(sample.n)), structure=structure
        )
    clusters = get_clusters(pair, sample.rows)
    return replace(
        sample.with_absorbed(AbsorbedTerms((clusters, *factors), columns)),
        sampling=ClusteredSampling(sample.n, clusters),
        structure=structure._replace(cluster_count=int(clusters.max()) + 1),
    )


def _find_usable_rows(series: TimeSeries, lag_count: int) -> Ints:
    """Return the indices of the rows that have `lag_count` lags, or raise if they are too few."""
    usable_rows = np.flatnonzero(count_consecutive_history(series.steps) >= lag_count)
    hint = "Check `time` for gaps, or reduce `lags`."
    if series.clusters is not None:  # a cluster's intercept fits its only usable row exactly
        clusters = series.clusters[usable_rows]
        usable_rows = usable_rows[np.bincount(clusters)[clusters] > 1]
        hint += (
            f" A cluster needs {lag_count + 2} waves in sequence; with fewer, pass `cluster` "
            "without `time`."
        )
    if len(usable_rows) < (min_row_count := MIN_ROWS + 2 * lag_count):
        raise DataError(
            f"Only {len(usable_rows)} rows have complete lagged values for lags={lag_count}, but "
            f"at least {min_row_count} are needed. {hint}"
        )
    if lag_count > (max_lag := MAX_MATRIX_SIZE // 4 // len(usable_rows)):
        raise DataError(
            f"lags={lag_count} on {len(usable_rows):,} rows exceeds the size limit of the model "
            f"matrix. Pass lags={max_lag} or less."
        )
    return usable_rows


def _stack_residuals(sample: Sample) -> Floats:
    """Return the standardised residuals of x and y on the covariates, one to a column."""
    return np.column_stack(
        [standardize_values(residuals.values) for residuals in get_covariate_residuals(sample)]
    )


def _build_covariate_blocks(sample: Sample) -> list[Floats]:
    """Build one column for each parametric column, and polynomial terms for each smooth."""
    if not sample.covariates:
        return []
    return [
        *(standardize_values(column)[:, None] for column in sample.covariates.parametric.T),
        *(build_polynomial_terms(smooth.variable.values) for smooth in sample.covariates.smooths),
    ]


def _compute_max_columns(row_count: int) -> int:
    """Return the number of columns that the trend and the seasons may use together."""
    return min(MAX_MATRIX_SIZE // (2 * row_count), row_count // 4)


def _count_trend_terms(row_count: int) -> int:
    term_count = round(math.sqrt(row_count) / 2)
    return max(
        min(term_count, _compute_max_columns(row_count) // 3, _MAX_TREND_TERMS), _MIN_TREND_TERMS
    )


def _build_trend(times: Floats | Ints) -> AbsorbedTerms:
    """Build cubic B-splines of `times` with equally spaced knots, and a jump at each long gap."""
    term_count = _count_trend_terms(len(times))
    interval_count = term_count - 3
    positions, factors = close_long_gaps(times)
    basis = evaluate_b_splines(positions * interval_count, interval_count)
    return AbsorbedTerms(factors, basis.to_dense(term_count))

"""Tests of whether one variable's lagged values predict the other, given its lags (Granger 1969).

Each lag has a linear and a nonlinear score test, with heteroscedasticity-robust variances, in two
families:

- An innovation test is given the longer lags, including one extra lag of both variables (Toda and
  Yamamoto 1995). It holds its level for integrated series. Detrending or demeaning leaves a bias
  of second order, which matters only in a panel with far more subjects than waves.
- A level test is given no other lag of the cause. It has more power for a persistent cause, but
  detrending or demeaning biases it if the cause responds to the effect (Nickell 1981).

Where the estimated bias is large, one series omits the level test, and a panel replaces demeaning
by forward orthogonal deviations (Arellano and Bover 1995), which are unbiased but have less power.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtri

from causaldir.core.arrays import Floats, Ints
from causaldir.core.evidence import MIN_PVALUE
from causaldir.core.sample import AbsorbedTerms, GrangerResult
from causaldir.regression.absorption import Absorber
from causaldir.regression.lags import (
    POLYNOMIAL_DEGREE,
    build_lagged_columns,
    build_lagged_covariates,
    compute_autocorrelation,
    count_consecutive_history,
    orthonormalize_columns,
)

_LINEAR_WEIGHT = 0.7  # the fraction of alpha for the linear tests
_NONLINEARITY_ALPHA = 0.001
_MIN_NONLINEAR_PANEL_ROWS = 3000  # in a smaller panel, nonlinear terms are weak instruments
_MIN_COVARIATE_LAG_COUNT = 2  # if the two variables have as many; weak lags escape the selection
_MIN_RESIDUAL_DF = 10

_MIN_LONG_PANEL_WAVES = 10  # usable rows per subject; with fewer, demeaning biases every test
_MAX_BIAS = 0.5  # in standard errors
_MAX_AUTOCORRELATION = 0.99  # keeps the estimate of that bias finite
_MAX_CHANCE_Z = 2.0  # a smaller z-score is not evidence of a relation

# A test is time-asymmetric if its z-score exceeds ratio * z + margin, for the z in reversed time.
_ASYMMETRY_RATIO, _ASYMMETRY_MARGIN = 1.25, 0.5
_MAX_REVERSED_TEST_PVALUE = 0.5  # from this p-value up, the test in reversed time is skipped
_MAX_DECISIVE_PVALUE = 0.001  # a family with a smaller p-value can show the asymmetry by itself

# An offset of half a period, as between a mean and a last value, makes lag 1 at most as strong as
# lag 0 and of the same shape. Longer lags are weaker than lag 1, and mostly of the opposite sign.
_TIMING_Z_MARGIN = 1.5  # about one standard error of the difference of two z-scores
_MIN_TIMING_COSINE = 0.5
_MAX_TAIL_RATIO, _MAX_OPPOSITE_TAIL_RATIO = 0.5, 1.0
_MIN_TAIL_Z = 3.0  # of a longer lag that counts against timing

_RCOND = 1e-10
_TINY = 1e-300
_MIN_WITHIN_VARIANCE = 1e-150


class LaggedSeries(NamedTuple):
    """Two series in time order, adjusted for trend and season, or for a panel's period effects."""

    polynomial_terms: list[Floats]
    """For each variable, the columns from `build_polynomial_terms`."""
    covariates: Floats
    covariate_lag_counts: Ints
    steps: Ints
    clusters: Ints | None
    absorbed_df: int
    """The degrees of freedom of that adjustment."""
    trend_df: int
    """The number of terms that fit local means: those of the trend, or the subjects' intercepts."""

    def reverse_time(self) -> "LaggedSeries":
        """Return the same series in reversed time order."""
        return self._replace(
            polynomial_terms=[terms[::-1] for terms in self.polynomial_terms],
            covariates=self.covariates[::-1],
            steps=-self.steps[::-1],
            clusters=None if self.clusters is None else self.clusters[::-1],
        )

    def find_rows(self, lag_count: int) -> Ints:
        """Find the rows that have `lag_count` lags, and the lags of the covariates."""
        history_length = self.covariate_lag_counts.max(initial=lag_count)
        return np.flatnonzero(count_consecutive_history(self.steps) >= history_length)

    def center_columns(self, columns: Floats, rows: Ints) -> tuple[Floats, int]:
        """Subtract each subject's means from `columns`, the values of `rows`; count the means."""
        if not len(rows):
            return columns, 0
        factors = () if self.clusters is None else (self.clusters[rows],)
        absorber = Absorber(AbsorbedTerms(factors, columns[:, :0]))
        return absorber.compute_residuals(columns), absorber.rank + 1

    def center_variables(self) -> Floats:
        """Return the two variables as columns, minus each subject's means."""
        values = np.column_stack([terms[:, 0] for terms in self.polynomial_terms])
        return self.center_columns(values, np.arange(len(values)))[0]

    def compute_autocorrelations(self) -> Floats:
        """Compute the lag-1 autocorrelation of each variable, within subjects."""
        columns = self.center_variables().T
        return np.array([compute_autocorrelation(column, self.steps) for column in columns])


class _LagTest(NamedTuple):
    """The result of one family of tests. The default is that of a sample with too few rows."""

    p_value: float = 1.0
    lag: int = 1
    is_nonlinear: bool = False


class _LagModel:
    """The tests of both directions, for `lag_count` lags that were selected from 1 to `max_lag`."""

    def __init__(self, series: LaggedSeries, lag_count: int, max_lag: int) -> None:
        self._series, self._lag_count, self._max_lag = series, lag_count, max_lag
        self._is_short_panel = series.clusters is not None and (
            len(series.find_rows(lag_count)) < _MIN_LONG_PANEL_WAVES * series.trend_df
        )
        self._autocorrelations = series.compute_autocorrelations().clip(0, _MAX_AUTOCORRELATION)
        innovation_tests, self.z_scores = zip(
            *(self._test_innovations(series, index) for index in range(2)), strict=True
        )
        self._families = [
            self._collect_families(series, index, innovation_tests[index]) for index in range(2)
        ]

    def combine_families(self, cause_index: int) -> _LagTest:
        """Return the most significant family, with its p-value corrected for the selection."""
        families = self._families[cause_index]
        best = min(families)
        # The two families coincide for a cause without autocorrelation.
        test_count = 1 + (len(families) - 1) * math.sqrt(self._autocorrelations[cause_index])
        return best._replace(p_value=min(best.p_value * test_count, 1.0))

    def is_time_asymmetric(self, cause_index: int) -> bool:
        """Test whether reversing time weakens this direction, or creates the opposite one.

        With an autocorrelated unmeasured confounder it changes neither (Haufe et al. 2013). With
        correlated innovations, a real effect may show only in the second way.
        """
        families = self._families[cause_index]
        min_pvalue = min(families).p_value
        if min_pvalue >= _MAX_REVERSED_TEST_PVALUE:
            return False
        series = self._series.reverse_time()
        innovation_test, _ = self._test_innovations(series, cause_index)
        reversed_families = self._collect_families(series, cause_index, innovation_test)
        if any(
            _is_clearly_smaller(test.p_value, reversed_test.p_value)
            for test, reversed_test in zip(families, reversed_families, strict=True)
            if test.p_value <= max(min_pvalue, _MAX_DECISIVE_PVALUE)
        ):
            return True
        opposite = self.combine_families(1 - cause_index)
        reversed_model = _LagModel(series, self._lag_count, self._max_lag)
        p_value = reversed_model.combine_families(1 - cause_index).p_value
        return p_value <= _MAX_DECISIVE_PVALUE and _is_clearly_smaller(p_value, opposite.p_value)

    def _collect_families(
        self, series: LaggedSeries, cause_index: int, innovation_test: _LagTest
    ) -> list[_LagTest]:
        """Return the families of tests that hold their level on these data."""
        if self._is_short_panel:
            return [self._test_levels(series, cause_index, is_instrumented=True)]
        level_bias, innovation_bias = self._estimate_biases(cause_index)
        if level_bias <= _MAX_BIAS:
            return [innovation_test, self._test_levels(series, cause_index, is_instrumented=False)]
        if series.clusters is None:
            return [innovation_test]
        if innovation_bias > _MAX_BIAS:
            innovation_test = self._test_levels(
                series, cause_index, is_instrumented=True, has_extra_lag=True
            )
        return [innovation_test, self._test_levels(series, cause_index, is_instrumented=True)]

    def _estimate_biases(self, cause_index: int) -> tuple[float, float]:
        """Approximate the bias of the level test and of the innovation test, in standard errors.

        Each fitted local mean adds the long-run covariance of the cause with the effect's
        innovations. An innovation test keeps that only through the bias of the cause's own lags.
        """
        cause_ar, effect_ar = self._autocorrelations[[cause_index, 1 - cause_index]]
        responses = (np.abs(self.z_scores[1 - cause_index][:, 0]) - _MAX_CHANCE_Z).clip(0)
        total_response = responses[0] + responses[1:].sum() / (1 - effect_ar)
        persistence = math.sqrt((1 + cause_ar) / (1 - cause_ar))
        bias_factor = persistence * self._series.trend_df / len(self._series.steps)
        return total_response * bias_factor, total_response * bias_factor**2

    def _test_innovations(self, series: LaggedSeries, cause_index: int) -> tuple[_LagTest, Floats]:
        """Test each lag given the longer ones. Also return z-scores, by lag from 0 and by term."""
        lag_count = self._lag_count
        cause, effect = (series.polynomial_terms[index] for index in (cause_index, 1 - cause_index))
        history_length = lag_count if self._is_short_panel else lag_count + 1
        rows = series.find_rows(history_length)
        nuisance = self._build_nuisance_columns(series, cause, effect, history_length)
        # By term and then from the longest lag, so that no linear test is given nonlinear terms.
        lagged = np.stack([cause[rows - lag] for lag in range(lag_count, 0, -1)], axis=2)
        tested = lagged.reshape(len(rows), POLYNOMIAL_DEGREE * lag_count)
        columns = np.hstack([effect[rows, :1], nuisance, tested, cause[rows]])
        columns, mean_count = series.center_columns(columns, rows)
        residual_df = len(rows) - nuisance.shape[1] - series.absorbed_df - mean_count
        if residual_df < _MIN_RESIDUAL_DF:
            return _LagTest(), np.zeros((lag_count + 1, POLYNOMIAL_DEGREE))

        nuisance_basis, tested_basis, current_basis = np.split(
            orthonormalize_columns(columns[:, 1:]), [nuisance.shape[1], -POLYNOMIAL_DEGREE], axis=1
        )
        residuals = columns[:, 0] - nuisance_basis @ (nuisance_basis.T @ columns[:, 0])
        scores = (tested_basis * residuals[:, None]).reshape(lagged.shape).transpose(2, 0, 1)[::-1]
        coefficients = np.vstack([current_basis.T @ residuals, scores.sum(axis=1)])
        rss = np.full(lag_count + 1, residuals @ residuals - (coefficients[1:] ** 2).sum())
        rss[0] -= coefficients[0] @ coefficients[0]
        variances = rss.clip(_RCOND * (residuals @ residuals) + _TINY) / residual_df
        return self._test_scores(scores, residual_df), coefficients / np.sqrt(variances)[:, None]

    def _test_levels(
        self,
        series: LaggedSeries,
        cause_index: int,
        is_instrumented: bool,
        has_extra_lag: bool = False,
    ) -> _LagTest:
        """Test each lag alone: by forward orthogonal deviations, or else on centred columns."""
        lag_count = self._lag_count
        cause, effect = (series.polynomial_terms[index] for index in (cause_index, 1 - cause_index))
        history_length = lag_count + 1 if has_extra_lag else lag_count
        rows = series.find_rows(history_length)
        degree = 1 if is_instrumented and len(rows) < _MIN_NONLINEAR_PANEL_ROWS else None
        nuisance = self._build_nuisance_columns(
            series, cause[:, :degree], effect[:, :degree], history_length
        )
        tested = [cause[rows - lag] for lag in range(1, lag_count + 1)]
        columns = np.hstack([effect[rows, :1], nuisance, *tested])
        if is_instrumented:
            assert series.clusters is not None
            columns, instruments = _remove_subject_effects(columns, series.clusters[rows])
            mean_count = 0  # the deviations have one row less for each subject
        else:
            columns, mean_count = series.center_columns(columns, rows)
            instruments = columns
        residual_df = len(columns) - nuisance.shape[1] - series.absorbed_df - mean_count
        if residual_df < _MIN_RESIDUAL_DF:
            return _LagTest()
        scores = _compute_scores(columns, instruments, 1 + nuisance.shape[1])
        scores = scores.reshape(-1, lag_count, POLYNOMIAL_DEGREE).transpose(1, 0, 2)
        return self._test_scores(scores, residual_df)

    def _build_nuisance_columns(
        self, series: LaggedSeries, cause: Floats, effect: Floats, history_length: int
    ) -> Floats:
        """Build the lags of `effect`, the covariates with theirs, and an extra lag of `cause`."""
        rows = series.find_rows(history_length)
        lag_counts = series.covariate_lag_counts.clip(min(history_length, _MIN_COVARIATE_LAG_COUNT))
        blocks = [
            build_lagged_columns(effect, rows, history_length),
            series.covariates[rows],
            build_lagged_covariates(series.covariates, rows, lag_counts),
        ]
        if history_length > self._lag_count:
            blocks.append(cause[rows - history_length])
        return np.hstack(blocks)

    def _test_scores(self, scores: Floats, residual_df: int) -> _LagTest:
        """Test `scores`, indexed by lag, row and term, with Bonferroni weights of 1 / lag."""
        sums = scores.sum(axis=1)
        covariances = scores.transpose(0, 2, 1) @ scores * (scores.shape[1] / residual_df)
        precisions = np.linalg.pinv(covariances, _RCOND, hermitian=True)
        linear_chi2 = sums[:, 0] ** 2 / (covariances[:, 0, 0] + _TINY)
        polynomial_chi2 = np.einsum("li,lij,lj->l", sums, precisions, sums)
        p_values = np.minimum(
            chdtrc(1, linear_chi2) / _LINEAR_WEIGHT,
            chdtrc(POLYNOMIAL_DEGREE, polynomial_chi2.clip(0)) / (1 - _LINEAR_WEIGHT),
        )
        p_values *= np.arange(1, len(scores) + 1) * (1 / np.arange(1, self._max_lag + 1)).sum()
        if p_values.min() == 0:  # p-values that underflow cannot rank the lags
            index = np.maximum(linear_chi2, polynomial_chi2 - 2 * POLYNOMIAL_DEGREE).argmax()
        else:
            index = p_values.argmin()
        nonlinear_chi2 = max(polynomial_chi2[index] - linear_chi2[index], 0)
        is_nonlinear = chdtrc(POLYNOMIAL_DEGREE - 1, nonlinear_chi2) < _NONLINEARITY_ALPHA
        p_value = float(np.clip(p_values.min(), MIN_PVALUE, 1))
        return _LagTest(p_value, int(index) + 1, bool(is_nonlinear))


def run_granger_tests(series: LaggedSeries, lag_count: int, max_lag: int) -> list[GrangerResult]:
    """Test the forward and the reverse direction. `lag_count` was selected from 1 to `max_lag`."""
    model = _LagModel(series, lag_count, max_lag)
    return [
        GrangerResult(
            *model.combine_families(index),
            is_time_asymmetric=model.is_time_asymmetric(index),
            is_explained_by_timing=_is_explained_by_timing(model.z_scores[index]),
        )
        for index in range(2)
    ]


def compute_granger_pvalues(series: LaggedSeries, lag_count: int, max_lag: int) -> list[float]:
    """Compute only the p-values of `run_granger_tests`."""
    model = _LagModel(series, lag_count, max_lag)
    return [model.combine_families(index).p_value for index in range(2)]


def convert_to_z_score(p_value: float) -> float:
    """Convert a two-sided `p_value` to an absolute z-score."""
    return -float(ndtri(p_value / 2))


def _is_clearly_smaller(p_value: float, other_pvalue: float) -> bool:
    threshold = _ASYMMETRY_RATIO * convert_to_z_score(other_pvalue) + _ASYMMETRY_MARGIN
    return convert_to_z_score(p_value) > threshold


def _is_explained_by_timing(z_scores: Floats) -> bool:
    """Test whether `z_scores`, by lag and term, fit a same-period relation and a timing offset."""
    norms = np.linalg.norm(z_scores, axis=1)
    cosines = z_scores @ z_scores[0] / (norms * norms[0] + _TINY)
    # Each nonlinear term adds 1 to the expected square, and twice that is common by chance.
    strengths = np.sqrt(np.maximum(z_scores[:, 0] ** 2, norms**2 - 2 * (POLYNOMIAL_DEGREE - 1)))
    tail_ratios = np.where(cosines[2:] < 0, _MAX_OPPOSITE_TAIL_RATIO, _MAX_TAIL_RATIO)
    return bool(
        strengths[0] > max(strengths[1] - _TIMING_Z_MARGIN, _MAX_CHANCE_Z)
        and cosines[1] > _MIN_TIMING_COSINE
        and (strengths[2:] < (tail_ratios * strengths[1]).clip(_MIN_TAIL_Z)).all()
    )


def _compute_scores(columns: Floats, instruments: Floats, first_tested: int) -> Floats:
    """Compute each row's score for the columns from `first_tested` on, under the null model."""
    nuisance = slice(1, first_tested)
    moments = instruments[:, 1:].T @ columns[:, :first_tested]
    nuisance_moments, tested_moments = moments[: first_tested - 1], moments[first_tested - 1 :]
    inverse = np.linalg.pinv(nuisance_moments[:, nuisance], _RCOND)
    residuals = columns[:, 0] - columns[:, nuisance] @ (inverse @ nuisance_moments[:, 0])
    projection = instruments[:, nuisance] @ (tested_moments[:, nuisance] @ inverse).T
    return (instruments[:, first_tested:] - projection) * residuals[:, None]


def _remove_subject_effects(columns: Floats, clusters: Ints) -> tuple[Floats, Floats]:
    """Compute the forward orthogonal deviations of `columns`, and their instruments.

    A deviation is a row minus the mean of its subject's later rows, which removes the subject
    effect. The row minus the mean of the earlier rows is a valid instrument for it. That mean is
    shrunk as a random intercept would be, which makes the instrument strongest.
    """
    n = len(clusters)
    is_start = np.diff(clusters, prepend=-1) != 0
    boundaries = np.append(np.flatnonzero(is_start), n)
    subjects = np.cumsum(is_start) - 1
    rows = np.flatnonzero(np.arange(n) + 1 < boundaries[subjects + 1])
    starts, ends = boundaries[subjects[rows]], boundaries[subjects[rows] + 1]
    totals = np.vstack([np.zeros(columns.shape[1]), columns.cumsum(axis=0)])

    later_counts = (ends - rows - 1)[:, None]
    forward = columns[rows] - (totals[ends] - totals[rows + 1]) / later_counts
    forward *= np.sqrt(later_counts / (later_counts + 1))

    within_variance = (forward**2).sum(axis=0) / max(len(rows), 1) + _MIN_WITHIN_VARIANCE
    total_variance = (columns**2).sum(axis=0) / max(n, 1)
    between_variance = (total_variance - within_variance).clip(min=within_variance / 2)
    earlier_counts = (rows - starts)[:, None] + within_variance / between_variance
    backward = columns[rows] - (totals[rows] - totals[starts]) / earlier_counts
    return forward, backward * (earlier_counts / (earlier_counts + 1))

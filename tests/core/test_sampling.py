"""Variances, permutations and subsamples of dependent rows, against their definitions."""

import numpy as np
import pytest
from scipy.signal import lfilter

from causaldir.core.sampling import ClusteredSampling, Sampling, SerialSampling


@pytest.fixture
def clusters(rng):
    return rng.permutation(np.repeat(np.arange(30), np.arange(30) % 5 + 2))


def test_the_variance_of_a_clustered_mean_sums_within_clusters(rng, clusters):
    values = rng.normal(size=30)[clusters] + 0.3 * rng.normal(size=len(clusters))
    centered = values - values.mean()
    totals = np.array([centered[clusters == cluster].sum() for cluster in range(30)])
    actual = ClusteredSampling(len(values), clusters).compute_mean_variance(values)
    assert actual == pytest.approx(totals @ totals / len(values) ** 2)
    assert actual > 2 * Sampling(len(values)).compute_mean_variance(values)


def test_the_variance_of_a_serial_mean_is_newey_west_in_time_order(rng):
    series, order = lfilter([1], [1, -0.7], rng.normal(size=216)), rng.permutation(216)
    centered, max_lag = series - series.mean(), 6
    expected = centered @ centered + sum(
        2 * (1 - lag / (max_lag + 1)) * centered[lag:] @ centered[:-lag]
        for lag in range(1, max_lag + 1)
    )
    actual = SerialSampling(216, order).compute_mean_variance(series[order])
    assert actual == pytest.approx(expected / 216**2)
    assert actual > 2 * Sampling(216).compute_mean_variance(series)


def test_permutations_exchange_rows_only_within_clusters(rng, clusters):
    rows = np.tile(np.arange(len(clusters), dtype=np.int32), (200, 1))
    permutations = ClusteredSampling(len(clusters), clusters).restrict_permutations(
        rng.permuted(rows, axis=1)
    )
    assert (np.sort(permutations) == rows).all()
    assert (clusters[permutations] == clusters).all()
    fixed_fraction = (permutations == rows).mean()
    assert fixed_fraction == pytest.approx(30 / len(clusters), abs=0.02)


def test_subsamples_and_folds_take_whole_clusters(rng, clusters):
    sizes = np.bincount(clusters)
    resamples = ClusteredSampling(len(clusters), clusters).draw_resamples(rng, 20, 0.8)
    for rows, units in zip(resamples.rows, resamples.units, strict=True):
        counts = np.bincount(clusters[rows], minlength=30)
        assert np.count_nonzero((counts > 0) & (counts < sizes)) <= 1
        assert len(set(zip(clusters[rows], units, strict=True))) == np.count_nonzero(counts)


def test_subsamples_of_a_series_take_blocks_of_adjacent_rows(rng):
    for rows in SerialSampling(216, np.arange(216)).draw_resamples(rng, 5, 0.5).rows:
        assert set(np.bincount(rows // 6)) == {0, 6}

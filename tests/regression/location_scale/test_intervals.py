import numpy as np
import pytest

from causaldir.core.levels import compute_balance, find_levels
from causaldir.regression.location_scale.intervals import (
    _find_depleted_levels,
    compute_recorded_edges,
    remove_skew,
)


def test_levels_reconstruct_column():
    column = np.random.default_rng(0).poisson(5, 200) * 0.3 + 1e6
    levels = find_levels(column)
    assert levels.center + levels.scale * levels.values[levels.codes] == pytest.approx(column)
    assert levels.counts.tolist() == np.unique(column, return_counts=True)[1].tolist()


def test_floating_point_error_does_not_split_a_level():
    assert find_levels(np.tile([0.1 + 0.2, 0.3, 1.0, 2.0], 5)).counts.tolist() == [10, 5, 5]


def test_interval_width_of_point_mass_is_proportional_to_count():
    counts = np.where(np.arange(31) % 5 == 0, 60, 10)
    widths = np.diff(compute_recorded_edges(find_levels(np.repeat(np.arange(31.0), counts))))
    assert widths[14] / widths[13] == pytest.approx(6, rel=0.05)


def test_edges_are_midpoints_without_point_masses():
    levels = find_levels(np.random.default_rng(1).normal(size=50))
    midpoints = (levels.values[1:] + levels.values[:-1]) / 2
    assert compute_recorded_edges(levels) == pytest.approx(midpoints)


@pytest.mark.parametrize("seed", range(5))
def test_depleted_levels_match_brute_force(seed):
    counts = 1 + np.random.default_rng(seed).geometric(0.08, 60) ** 2 // 20
    mid_ranks = np.cumsum(counts) - counts / 2

    def is_depleted(level):
        is_rarer = counts - counts[level] > 2 * np.sqrt(counts + counts[level])
        is_near = np.abs(mid_ranks - mid_ranks[level]) < 1.26 * counts
        return (is_rarer & is_near)[1:-1].any()

    expected = [is_depleted(level) for level in range(1, 59)]
    assert _find_depleted_levels(counts).tolist() == [False, *expected, False]


@pytest.mark.parametrize("sign", [1, -1])
def test_remove_skew_inverts_shifted_exponential(sign):
    latent = np.sort(np.random.default_rng(2).normal(size=5000))
    transformed = remove_skew(find_levels(7 + sign * np.exp(0.7 * sign * latent)))
    assert np.corrcoef(transformed, latent)[0, 1] > 0.995
    assert remove_skew(find_levels(latent)) is None


def test_only_designed_columns_are_balanced():
    rng = np.random.default_rng(3)
    for designed in (np.repeat([0.0, 1, 3, 10, 30], 12), 0.1 * np.arange(40)):
        assert compute_balance(find_levels(designed)) > 4
    sampled = rng.normal(size=60), rng.integers(5, size=60) * 1.0, rng.normal(0, 99, 300).round()
    assert [compute_balance(find_levels(column)) for column in sampled] == [0, 0, 0]

"""Sampling designs, which determine how rows are split, resampled and permuted."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from causaldir.core.arrays import Floats, Ints
from causaldir.core.cached_property import cached_property

_MIN_CLUSTERS = 10  # fewer clusters cannot fill the folds, so individual rows are drawn instead
_MAX_BLOCK_LENGTH = 25
_MAX_LEVERAGE = 0.99  # a unit that is fitted exactly must not make a variance infinite


class Resamples(NamedTuple):
    """A batch of resamples. Each row of `rows` holds the row indices of one resample."""

    rows: Ints
    units: Ints
    """Each row's sampling unit, numbered in a random order. Unit u is in fold u mod k."""


@dataclass(frozen=True, eq=False)
class Sampling:
    """Independent rows. Only this class and its subclasses model the dependence between rows."""

    n: int

    def select_rows(self, rows: Ints) -> "Sampling":
        """Return the sampling design of `rows`, in that order."""
        return Sampling(len(rows))

    def assign_units(self) -> Ints:
        """Return `Resamples.units` for all the rows, which must already be in a random order."""
        return np.arange(self.n, dtype=np.int32)

    def draw_resamples(
        self, rng: np.random.Generator, count: int, fraction: float = 1.0
    ) -> Resamples:
        """Draw `count` subsamples of `fraction` of the rows, without replacement and shuffled."""
        size = int(fraction * self.n)
        orders = rng.permuted(np.tile(np.arange(self.n), (count, 1)), axis=1)
        return Resamples(orders[:, :size], np.arange(size, dtype=np.int32))

    def restrict_permutations(self, shuffles: Ints) -> Ints:
        """Convert unrestricted `shuffles` to permutations of exchangeable rows only."""
        return shuffles

    def compute_design_effect(self, row_values: Floats) -> float:
        """Compute the variance of the column means of `row_values`, relative to independence."""
        return 1.0

    def estimate_sum_covariance(self, scores: Floats) -> Floats:
        """Estimate the covariance of the column sums of `scores`, which have mean 0."""
        return scores.T @ scores

    def estimate_sandwich_variance(
        self, scores: Floats, information: Floats, leverages: Floats
    ) -> tuple[float, float]:
        """Estimate the variance of the sum of an estimate's `scores`, and its degrees of freedom.

        This is HC2 with Satterthwaite's degrees of freedom (Bell and McCaffrey 2002), which are
        few if a few rows hold most of the `information`.
        """
        variance = scores**2 @ (1 / (1 - leverages.clip(max=_MAX_LEVERAGE)))
        design_effect = self.compute_design_effect(scores[:, None])
        return float(variance) * design_effect, _compute_satterthwaite_df(information)

    def compute_mean_variance(self, row_values: Floats) -> float:
        """Compute the sampling variance of the mean of `row_values`."""
        return self.compute_design_effect(row_values[:, None]) * float(row_values.var()) / self.n


@dataclass(frozen=True, eq=False)
class ClusteredSampling(Sampling):
    """Independent clusters of rows that are exchangeable within each."""

    clusters: Ints
    """Each row's cluster, numbered from 0."""

    def select_rows(self, rows: Ints) -> "ClusteredSampling":
        return replace(self, n=len(rows), clusters=self.clusters[rows])

    def assign_units(self) -> Ints:
        _, first_rows, codes = np.unique(self.clusters, return_index=True, return_inverse=True)
        if len(first_rows) < _MIN_CLUSTERS:
            return super().assign_units()
        return first_rows.argsort().argsort()[codes]

    def draw_resamples(
        self, rng: np.random.Generator, count: int, fraction: float = 1.0
    ) -> Resamples:
        """Draw whole clusters up to `fraction` of the rows. Only the last can be incomplete."""
        if (cluster_count := self.clusters.max() + 1) < _MIN_CLUSTERS:
            return super().draw_resamples(rng, count, fraction)
        shuffled = super().draw_resamples(rng, count).rows
        cluster_orders = rng.permuted(np.tile(np.arange(cluster_count), (count, 1)), axis=1)
        units = np.take_along_axis(cluster_orders, self.clusters[shuffled], axis=1)
        selected = np.argsort(units, axis=1, kind="stable")[:, : int(fraction * self.n)]
        selected = np.sort(selected, axis=1)
        return Resamples(
            np.take_along_axis(shuffled, selected, axis=1),
            np.take_along_axis(units, selected, axis=1),
        )

    def restrict_permutations(self, shuffles: Ints) -> Ints:
        # Pack each row's cluster and shuffle index into one key, since sort is faster than argsort.
        index_bits = int(self.n).bit_length()
        dtype = np.min_scalar_type(max(int(self.clusters.max() + 1) << index_bits, 2**16))
        cluster_keys = self.clusters.astype(dtype) << index_bits
        keys = cluster_keys.take(shuffles) | np.arange(self.n, dtype=dtype)
        keys.sort(axis=1)
        grouped = (keys.take(self._cluster_ranks, axis=1) & (2**index_bits - 1)).astype(np.intp)
        return np.take_along_axis(shuffles, grouped, axis=1)

    def compute_design_effect(self, row_values: Floats) -> float:
        return _compute_variance_ratio(self, row_values)

    def estimate_sum_covariance(self, scores: Floats) -> Floats:
        from statsmodels.stats.sandwich_covariance import S_crosssection

        return S_crosssection(scores, self.clusters)

    def estimate_sandwich_variance(
        self, scores: Floats, information: Floats, leverages: Floats
    ) -> tuple[float, float]:
        """Sum within clusters. A cluster's leverage is its fraction of the `information`."""
        cluster_information = np.bincount(self.clusters, information).astype(float)
        fractions = cluster_information / (cluster_information.sum() or 1)
        sums = np.bincount(self.clusters, scores)
        variance = sums**2 @ (1 / (1 - fractions.clip(max=_MAX_LEVERAGE)))
        return float(variance), _compute_satterthwaite_df(cluster_information)

    @cached_property
    def _cluster_ranks(self) -> Ints:
        """The index of each row after a stable sort by cluster."""
        return np.argsort(np.argsort(self.clusters, kind="stable"))


@dataclass(frozen=True, eq=False)
class SerialSampling(Sampling):
    """One series. Folds and subsamples take whole blocks of neighbouring rows."""

    time_ranks: Ints
    """Each row's rank in time, from 0."""

    def select_rows(self, rows: Ints) -> "SerialSampling":
        return replace(self, n=len(rows), time_ranks=self.time_ranks[rows])

    def assign_units(self) -> Ints:
        return self._make_block_sampling().assign_units()

    def draw_resamples(
        self, rng: np.random.Generator, count: int, fraction: float = 1.0
    ) -> Resamples:
        return self._make_block_sampling().draw_resamples(rng, count, fraction)

    def compute_design_effect(self, row_values: Floats) -> float:
        return _compute_variance_ratio(self, row_values)

    def estimate_sum_covariance(self, scores: Floats) -> Floats:
        from statsmodels.stats.sandwich_covariance import S_hac_simple

        return S_hac_simple(scores[np.argsort(self.time_ranks)], self._block_length)

    @property
    def _block_length(self) -> int:
        return min(round(self.n ** (1 / 3)), _MAX_BLOCK_LENGTH)

    def _make_block_sampling(self) -> ClusteredSampling:
        return ClusteredSampling(self.n, self.time_ranks // self._block_length)


def _compute_satterthwaite_df(information: Floats) -> float:
    """Return one less than the effective number of the units that hold `information`."""
    fractions = information / (information.sum() or 1)
    return max(1 / float(fractions @ fractions or 1) - 1, 1.0)


def _compute_variance_ratio(sampling: Sampling, row_values: Floats) -> float:
    """Compute the design effect, at least 1 so that noise cannot make a test anti-conservative."""
    centered = row_values - row_values.mean(axis=0)
    return max(
        float(
            sampling.estimate_sum_covariance(centered).trace() / (np.vdot(centered, centered) or 1)
        ),
        1.0,
    )


def make_generator(seed: int, *stream_key: int) -> np.random.Generator:
    """Create a generator from `seed`. Each `stream_key` gives an independent stream."""
    return np.random.default_rng([seed % 2**64, *stream_key])

"""Topological residual asymmetry (El Bouchattaoui 2026, arXiv 2602.00427): TRA and TRA-s."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any, Self

import numpy as np
from scipy.special import stdtr

from causaldir.core.arrays import Floats, Ints
from causaldir.core.errors import ArgumentError, DataError
from causaldir.core.evidence import MIN_PVALUE, NOT_RESULT_KEY, Evidence
from causaldir.core.method import MethodMetadata
from causaldir.core.parallel import compute_batch_sizes
from causaldir.core.sample import Sample
from causaldir.core.sampling import make_generator
from causaldir.core.ties import compute_tie_jitter
from causaldir.core.validation import check_bool, check_integer, check_number, check_positive
from causaldir.core.verdicts import ReasonCode
from causaldir.methods.cross_check import is_contradicted_by_default
from causaldir.methods.ranks import compute_ordinal_ranks
from causaldir.methods.regressors import RegressorPair
from causaldir.methods.scoring import RegressionMethod, SampleBatch, SampleRescorer
from causaldir.methods.tra.spanning_tree import compute_persistence
from causaldir.regression.adjustment import Directions, add_jitter

_MAX_WINDOW_FACTOR = 100  # the limit on `kappa * c` and on its reciprocal
_MIN_BINS = 4
# The fraction of a persistence's variance that is due to the split; measured on confounded pairs.
_SPLIT_VARIANCE_FRACTION = 0.4
_MAX_REPEAT_FACTOR = 27  # relative to the default numbers of splits and subsamples
_MAX_SCORED_ROWS = 1_500_000  # which take about half a second
# The relative distance from the threshold within which another seed could change the verdict:
# 2.5 standard deviations over seeds, at the default `repeats`.
_BORDERLINE_MARGIN = 0.5

# The null distribution of the persistence is simulated from about this many rows in total.
_NULL_ROW_COUNT = 50_000
_MIN_NULL_DRAWS, _MAX_NULL_DRAWS = 24, 400
_MIN_NULL_STD = 1e-12  # below this, the null distribution is degenerate


@dataclass(frozen=True, kw_only=True, eq=False)
class TraEvidence(Evidence):
    """Evidence whose persistences are means over several random splits into folds."""

    score: float
    variant: str
    window: list[float]
    tp_forward: float
    tp_reverse: float
    p_forward: float
    p_reverse: float
    paper_score: float | None

    split_variance: float = field(metadata=NOT_RESULT_KEY)
    """The variance of the score between splits, which the mean has averaged out."""
    min_variance_ratio: float = field(metadata=NOT_RESULT_KEY)
    """The lower bound on the sampling variance of the mean, relative to that of one split."""
    compute_cloud_ranks: Callable[[Sample], list[Floats]] = field(metadata=NOT_RESULT_KEY)
    """Computes the ranks of each direction's residuals in the first split."""

    def rescale_scores(self, scores: Floats) -> Floats:
        """Shrink `scores`, which come from one split each, to the variance of the mean score."""
        if not (self.split_variance and (variance := scores.var())):
            return scores
        variance_ratio = max(1 - self.split_variance / variance, self.min_variance_ratio)
        return scores.mean() + math.sqrt(variance_ratio) * (scores - scores.mean())


@dataclass
class Tra(RegressionMethod):
    """TRA, which compares the copulas of predictor and residual in the two directions.

    The points are uniform in the causal direction, and concentrate near a curve in the other.
    """

    metadata = MethodMetadata(
        "Topological residual asymmetry (TRA)", "additive noise", "persistence"
    )
    is_conditional = True
    error_inflation = 1.0  # a spanning tree is noisy enough that subsamples vary as samples do

    folds: int = 5
    repeats: int = 8
    kappa: float = 1.0
    c: float = 4.0
    check_noise: bool = True

    def __post_init__(self) -> None:
        self.folds = check_integer("folds", self.folds, 2, 100)
        self.kappa = check_positive("kappa", self.kappa)
        self.c = check_number("c", self.c)
        self.repeats = check_integer("repeats", self.repeats, 1, 1000)
        self.check_noise = check_bool("check_noise", self.check_noise)
        if self.c <= 1:
            raise ArgumentError(f"`c` must be above 1, or the window is empty, but c={self.c:g}.")
        if not 1 / _MAX_WINDOW_FACTOR <= self.kappa * self.c <= _MAX_WINDOW_FACTOR:
            raise ArgumentError(
                f"`kappa` times `c` must be between {1 / _MAX_WINDOW_FACTOR} and "
                f"{_MAX_WINDOW_FACTOR}, but is {self.kappa * self.c:g}. Outside that range the "
                "persistence does not distinguish the directions."
            )

    def count_training_rows(self, n: int) -> int:
        if self.folds > n // 2:
            raise DataError(f"n={n} allows at most folds={n // 2}, but folds={self.folds}.")
        return n - math.ceil(n / self.folds)

    def get_options(self) -> dict[str, Any]:
        return super().get_options() | {"published": False}

    def is_randomized(self, sample: Sample) -> bool:
        return True

    def check_assumptions(
        self, evidence: TraEvidence, sample: Sample, reason_code: ReasonCode, check: bool
    ) -> ReasonCode | None:
        is_directed = reason_code in (ReasonCode.SCORE_FORWARD, ReasonCode.SCORE_REVERSE)
        if is_directed and self._is_contradicted(evidence, sample, check):
            return ReasonCode.NOISE_NOT_ADDITIVE
        return None

    def extend_repeats(
        self,
        evidence: TraEvidence,
        sample: Sample,
        threshold: float,
        factor: int,
        draw_count: int,
        check: bool,
    ) -> Self | None:
        current_factor = self.repeats / Tra.repeats
        repeats = factor * self.repeats
        scored_row_count = (repeats + draw_count) * sample.n
        if current_factor >= _MAX_REPEAT_FACTOR or scored_row_count > _MAX_SCORED_ROWS:
            return None
        margin = _BORDERLINE_MARGIN * threshold / math.sqrt(current_factor)
        is_borderline = evidence.score and abs(abs(evidence.score) - threshold) < margin
        if not is_borderline or self._is_contradicted(evidence, sample, check):
            return None
        return replace(self, repeats=repeats)

    def transform_columns(
        self, directions: Directions[Floats], uniforms: Floats
    ) -> Directions[Floats]:
        """Jitter the ties. Otherwise a rounded effect has banded residuals, like a cause."""
        return add_jitter(directions, *map(compute_tie_jitter, directions.residuals, uniforms))

    def compute_persistences(self, batch: SampleBatch) -> list[Floats]:
        """Compute the persistences whose mean is the direction's statistic, the copula's first."""
        _, ranks = self._compute_residuals(batch)
        return [self._compute_copula_persistence(batch, ranks)]

    def compute_cost(self, batch: SampleBatch) -> Floats:
        return -np.mean(self.compute_persistences(batch), axis=0)

    def compute_evidence(self, sample: Sample, seed: int) -> TraEvidence:
        """Average over `repeats` splits into folds, since much of one split's score is noise."""
        selection = self.resolve_regressors(sample, seed)
        rescorer = SampleRescorer(self, sample, seed, selection)
        rng = make_generator(seed, 3)
        blocks = [list(map(self.compute_persistences, rescorer.get_observed_batches()))]
        for split_count in compute_batch_sizes(sample.n, self.repeats - 1):
            splits = rescorer.sampling.draw_resamples(rng, split_count)
            batches = rescorer.get_resampled_batches(splits)
            blocks.append(list(map(self.compute_persistences, batches)))
        persistences = np.concatenate(blocks, axis=2)  # the axes are direction, cloud and split

        split_statistics = persistences.mean(axis=1)
        forward, reverse = persistences.mean(axis=2).tolist()
        statistic_forward = sum(forward) / len(forward)
        statistic_reverse = sum(reverse) / len(reverse)
        window = self._compute_window(sample.n)
        variance_ratio = 1 - _SPLIT_VARIANCE_FRACTION * (1 - 1 / self.repeats)
        is_binned = len(forward) > 1
        return TraEvidence(
            score=statistic_forward - statistic_reverse,
            statistic_forward=statistic_forward,
            statistic_reverse=statistic_reverse,
            variant="tra-s" if is_binned else "tra",
            window=list(window),
            tp_forward=forward[0],
            tp_reverse=reverse[0],
            p_forward=_compute_uniformity_pvalue(forward[0], sample.n, window, variance_ratio),
            p_reverse=_compute_uniformity_pvalue(reverse[0], sample.n, window, variance_ratio),
            paper_score=forward[0] - reverse[1] if is_binned else None,
            split_variance=float(np.var(split_statistics[0] - split_statistics[1])),
            min_variance_ratio=variance_ratio,
            compute_cloud_ranks=partial(self._compute_first_split_ranks, seed, selection),
            regressors=selection.regressors,
            rescorer=lambda: rescorer,
            settings=self.get_options() | selection.settings,
            notes=(*selection.notes, *rescorer.check_basis_dimensions()),
        )

    def _is_contradicted(self, evidence: TraEvidence, sample: Sample, check: bool) -> bool:
        return self.check_noise and is_contradicted_by_default(sample, evidence.score, check)

    def _compute_window(self, n: int) -> tuple[float, float]:
        """Compute the range of edge lengths that count, for `n` points in the unit square."""
        return self.kappa * n ** (-2 / 3), self.c * self.kappa * n ** (-2 / 3)

    def _compute_residuals(self, batch: SampleBatch) -> tuple[Floats, Ints]:
        """Compute the out-of-fold residuals of `batch`, and their ranks from 0."""
        residuals = batch.batch_regressor.compute_residuals(
            batch.predictor, batch.response, batch.units, self.folds
        )
        return residuals, compute_ordinal_ranks(residuals, _get_tie_priority(residuals.shape[1]))

    def _compute_copula_persistence(self, batch: SampleBatch, ranks: Ints) -> Floats:
        """Compute the persistence of the residual `ranks` against the ranks of the predictor.

        Cluster means add noise to the predictor, so with clusters the result is averaged with the
        persistence against the predictor's within-cluster part.
        """
        predictors = [batch.predictor]
        if batch.is_within_clusters:
            predictors.append(batch.predictor_residual)
        window = self._compute_window(ranks.shape[1])
        persistences = [_compute_rank_persistence(_sort_rows(ranks, x), window) for x in predictors]
        return np.mean(persistences, axis=0)

    def _compute_first_split_ranks(
        self, seed: int, selection: RegressorPair, sample: Sample
    ) -> list[Floats]:
        batches = SampleRescorer(self, sample, seed, selection).get_observed_batches()
        return [
            _sort_rows(self._compute_residuals(batch)[1], batch.predictor)[0] for batch in batches
        ]


@dataclass
class SmoothedTra(Tra):
    """TRA-s, made antisymmetric: half of S(x, y) - S(y, x), where S is the paper's score."""

    metadata = Tra.metadata._replace(title="Topological residual asymmetry, smoothed (TRA-s)")

    bins: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.bins is not None:
            self.bins = check_integer("bins", self.bins, _MIN_BINS)

    def count_training_rows(self, n: int) -> int:
        if (self.bins or 0) > n // 2:
            raise DataError(f"n={n} allows at most bins={n // 2}, but bins={self.bins}.")
        return super().count_training_rows(n)

    def compute_persistences(self, batch: SampleBatch) -> list[Floats]:
        residuals, ranks = self._compute_residuals(batch)
        centers, means = self._bin_residuals(_sort_rows(residuals, batch.predictor))
        return [
            self._compute_copula_persistence(batch, ranks),
            compute_persistence(centers, means, *self._compute_window(len(centers))),
        ]

    def _bin_residuals(self, residuals: Floats) -> tuple[Floats, Floats]:
        """Return the mean rank and the mean residual of each bin, for the ordered `residuals`."""
        n = residuals.shape[1]
        bin_count = self.bins or max(round(n**0.4), _MIN_BINS)
        edges = np.arange(bin_count + 1) * n // bin_count
        means = np.add.reduceat(residuals, edges[:-1], axis=1) / np.diff(edges)
        return (edges[:-1] + edges[1:] + 1) / (2 * (n + 1)), means


def _sort_rows(values: Floats | Ints, keys: Floats) -> Floats:
    """Sort each row of `values` by the same row of `keys`."""
    sample_count, n = keys.shape
    row_offsets = n * np.arange(sample_count)[:, None]
    sorted_values = np.empty(sample_count * n)
    sorted_values[compute_ordinal_ranks(keys, np.arange(n)) + row_offsets] = values
    return sorted_values.reshape(sample_count, n)


def _compute_rank_persistence(ranks: Floats, window: tuple[float, float]) -> Floats:
    """Compute the persistence of the points (i, ranks[i]), for each row of `ranks`.

    `window` is scaled instead of the integer ranks, so that equal lengths are exactly equal.
    """
    n = ranks.shape[1]
    return compute_persistence(np.arange(float(n)), ranks, window[0] * (n + 1), window[1] * (n + 1))


@lru_cache(maxsize=4)
def _get_tie_priority(n: int) -> Ints:
    """Return the order in which tied residuals are ranked.

    It differs from the predictor's, since one order for both would align tied points on diagonals.
    """
    return np.random.default_rng(n).permutation(n)


def _compute_uniformity_pvalue(
    persistence: float, n: int, window: tuple[float, float], variance_ratio: float
) -> float:
    """Compute the lower-tail p-value of `persistence`, under a random permutation of `n` ranks.

    The persistence is a sum of local terms, and so nearly normal. Student's t accounts for the
    small number of null draws.
    """
    mean, std, draw_count = _simulate_uniform_null(n, window)
    if std <= _MIN_NULL_STD:
        return 1.0
    t_statistic = (persistence - mean) / (std * math.sqrt(variance_ratio))
    return max(float(stdtr(draw_count - 1, t_statistic)), MIN_PVALUE)


@lru_cache(maxsize=256)
def _simulate_uniform_null(n: int, window: tuple[float, float]) -> tuple[float, float, int]:
    """Return the null persistence's mean, its predictive standard deviation, and the draw count."""
    rng = np.random.default_rng(0)
    draw_count = min(max(_NULL_ROW_COUNT // n, _MIN_NULL_DRAWS), _MAX_NULL_DRAWS)
    persistences = [
        _compute_rank_persistence(rng.permutation(n)[None].astype(float), window)[0]
        for _ in range(draw_count)
    ]
    std = float(np.std(persistences, ddof=1)) * math.sqrt(1 + 1 / draw_count)
    return float(np.mean(persistences)), std, draw_count

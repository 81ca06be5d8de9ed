"""The rules that recompute the score on subsamples, or on samples from a Gaussian copula."""

import math
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import bdtrc, ndtr, ndtri

from causaldir.core.arrays import Floats, standardize_values
from causaldir.core.evidence import MIN_PVALUE, Evidence, Rescorer
from causaldir.core.parallel import Workers, compute_batch_sizes, iter_blocks
from causaldir.core.sampling import make_generator
from causaldir.core.validation import REFIT_COST, check_draw_count, compute_max_draws
from causaldir.core.verdicts import ReasonCode
from causaldir.decision.assessment import RuleResult
from causaldir.decision.rules.base import ResamplingOptions, ScoreRule, ScoreTestResult
from causaldir.independence.monte_carlo import (
    compute_monte_carlo_pvalue,
    describe_monte_carlo_error,
)

_SUBSAMPLE_FRACTION = 0.8
_MIN_INTERIM_DRAWS = 16
_FUTILITY_ALPHA = 1e-3  # the probability of so many exceedances, if the p-value were alpha
_RESAMPLING_STREAM = 1  # the key of the random streams of the batches


class GaussianCopula(NamedTuple):
    """A null model of dependence without a direction."""

    rho: float
    """The correlation of the normal scores."""
    row_count: int

    @classmethod
    def fit(cls, x: Floats, y: Floats) -> Self:
        """Estimate the copula from the ranks of `x` and `y`."""
        from scipy.stats import rankdata

        x_scores, y_scores = (
            standardize_values(ndtri(rankdata(values) / (len(values) + 1))) for values in (x, y)
        )
        return cls(float(np.clip(x_scores @ y_scores / len(x), -1, 1)), len(x))

    def draw_samples(self, rng: np.random.Generator, sample_count: int) -> Floats:
        """Draw normal scores with shape (2, `sample_count`, `row_count`)."""
        scores = rng.standard_normal((2, sample_count, self.row_count))
        scores[1] = self.rho * scores[0] + math.sqrt(1 - self.rho**2) * scores[1]
        return scores


@dataclass(frozen=True)
class ResamplingRule(ScoreRule):
    """A rule that computes `max_draws` more scores, unless an interim analysis shows futility."""

    draw_argument: ClassVar[str]
    """The name of the argument that sets `max_draws`."""
    interim_fraction: ClassVar[float]
    """The fraction of the draws after which the interim analysis takes place."""

    max_draws: int
    workers: Workers
    stops_early: bool

    @property
    def draw_count(self) -> int:
        return self.max_draws

    def check_cost(self, row_count: int) -> None:
        check_draw_count(self.draw_argument, self.max_draws, row_count, REFIT_COST)

    def get_settings(self) -> dict[str, Any]:
        return super().get_settings() | {self.draw_argument: self.max_draws}

    def with_workers(self, workers: Workers) -> Self:
        return replace(self, workers=workers)

    def _draw_scores(
        self,
        evidence: Evidence,
        draw_batch: Callable[[np.random.Generator, int], Floats],
        row_count: int,
        seed: int,
        is_futile: Callable[[Floats], bool],
        earlier_scores: Floats | None = None,
    ) -> Floats:
        """Draw the scores. Each batch has its own random stream, so `n_jobs` changes nothing."""
        sizes = compute_batch_sizes(row_count, self.max_draws)
        tasks = [
            (make_generator(seed, _RESAMPLING_STREAM, index), size)
            for index, size in enumerate(sizes)
        ]
        interim_draws = max(self.interim_fraction * self.max_draws, _MIN_INTERIM_DRAWS)
        batches: list[Floats] = []
        if earlier_scores is not None:
            complete_count = len(earlier_scores) // sizes[0] * sizes[0]
            batches += iter_blocks(earlier_scores[:complete_count], sizes[0])
        for end in (math.ceil(interim_draws / sizes[0]), len(tasks)):
            if pending := tasks[len(batches) : end]:
                batches += self.workers.run_tasks(
                    draw_batch, pending, len(pending), "batch", "threads"
                )
            scores = np.concatenate(batches[:end])
            if self.stops_early and is_futile(evidence.rescale_scores(scores)):
                break
        return scores


@dataclass(frozen=True)
class StabilityRule(ResamplingRule):
    """A z-test of the score, with a standard error from subsamples of 80% of the rows."""

    name = "stability"
    insignificant_code = ReasonCode.UNSTABLE
    draw_argument = "n_subsamples"
    interim_fraction = 0.3

    is_adaptive: bool = False
    earlier_scores: Floats | None = field(default=None, compare=False)
    """The scores that a run with fewer draws found on this sample, with this seed."""

    @classmethod
    def from_options(cls, alpha: float, options: ResamplingOptions) -> Self:
        return cls(
            alpha, options.n_subsamples, options.workers, options.stops_early, options.is_adaptive
        )

    def with_more_draws(self, result: RuleResult, factor: int) -> Self | None:
        if not self.is_adaptive:
            return None
        draw_count = factor * self.max_draws
        return replace(self, max_draws=draw_count, earlier_scores=result.resampled_scores)

    def test_score(self, evidence: Any, seed: int) -> ScoreTestResult:
        rescorer = evidence.rescorer()
        magnitude = abs(evidence.score)
        critical_z = -float(ndtri(self.alpha / 2))

        def is_futile(scores: Floats) -> bool:
            """Return whether the score is under half of the threshold that `scores` give."""
            return bool(magnitude < critical_z * rescorer.error_inflation * scores.std(ddof=1) / 2)

        draw_batch = partial(_score_subsamples, rescorer)
        scores = self._draw_scores(
            evidence, draw_batch, rescorer.sampling.n, seed, is_futile, self.earlier_scores
        )
        subsample_std = float(evidence.rescale_scores(scores).std(ddof=1))
        standard_error = rescorer.error_inflation * subsample_std
        if standard_error > 0:
            z_score = magnitude / standard_error
        else:
            z_score = math.inf if magnitude else 0.0
        p_value = max(2 * float(ndtr(-z_score)), MIN_PVALUE)
        threshold = critical_z * standard_error
        return ScoreTestResult(magnitude > threshold, p_value, threshold, scores)


class CopulaRule(ResamplingRule):
    """A parametric bootstrap under a Gaussian copula with the same marginal distributions."""

    name = "copula"
    insignificant_code = ReasonCode.COPULA_NULL
    draw_argument = "n_bootstrap"
    interim_fraction = 0.09

    @classmethod
    def from_options(cls, alpha: float, options: ResamplingOptions) -> Self:
        return cls(alpha, options.n_bootstrap, options.workers, options.stops_early)

    def with_resolution(self, draw_count: int, p_value: float, row_count: int) -> Self | None:
        draw_count = min(draw_count, compute_max_draws(row_count * REFIT_COST))
        if p_value != 1 / (self.max_draws + 1) or draw_count <= self.max_draws:
            return None
        return replace(self, max_draws=draw_count)

    def test_score(self, evidence: Any, seed: int) -> ScoreTestResult:
        rescorer = evidence.rescorer()
        magnitude = abs(evidence.score)

        def is_futile(scores: Floats) -> bool:
            """Return whether so many `scores` exceed the observed one that no more are needed."""
            exceedance_count = int((np.abs(scores) >= magnitude).sum())
            return bool(bdtrc(exceedance_count - 1, len(scores), self.alpha) < _FUTILITY_ALPHA)

        x, y = rescorer.marginals
        copula = GaussianCopula.fit(y, x) if rescorer.is_y_first else GaussianCopula.fit(x, y)
        draw_batch = partial(_score_copula_draws, rescorer, copula)
        scores = self._draw_scores(evidence, draw_batch, rescorer.sampling.n, seed, is_futile)
        null_magnitudes = np.sort(np.abs(evidence.rescale_scores(scores)))[::-1]
        draw_count = len(scores)
        p_value = compute_monte_carlo_pvalue(int((null_magnitudes >= magnitude).sum()), draw_count)
        critical_rank = bisect_right(
            range(draw_count), self.alpha, key=lambda k: compute_monte_carlo_pvalue(k, draw_count)
        )
        threshold = float(null_magnitudes[critical_rank - 1]) if critical_rank else None
        notes = describe_monte_carlo_error(self.draw_argument, self.max_draws, self.alpha, p_value)
        return ScoreTestResult(
            p_value <= self.alpha, p_value, threshold, scores, {"rho": copula.rho}, tuple(notes)
        )


def _score_subsamples(rescorer: Rescorer, rng: np.random.Generator, sample_count: int) -> Floats:
    subsamples = rescorer.sampling.draw_resamples(rng, sample_count, _SUBSAMPLE_FRACTION)
    return rescorer.score_resamples(subsamples)


def _score_copula_draws(
    rescorer: Rescorer, copula: GaussianCopula, rng: np.random.Generator, sample_count: int
) -> Floats:
    x, y = copula.draw_samples(rng, sample_count)
    if rescorer.is_y_first:
        x, y = y, x
    return rescorer.score_simulated(x, y)

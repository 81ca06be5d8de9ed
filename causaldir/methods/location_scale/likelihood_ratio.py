"""The penalised log-likelihood ratio of the factorisations p(x) p(y | x) and p(y) p(x | y).

A cost is a penalised negative log-likelihood. The conditional cost of a response is its marginal
cost minus the gain from the predictor. Without covariates the marginal costs cancel, and the score
compares the two gains. The constants were chosen on simulated pairs.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from causaldir.core.arrays import Floats
from causaldir.core.levels import Levels
from causaldir.core.sample import Sample
from causaldir.core.sampling import Sampling
from causaldir.regression.adjustment import Column, Directions, get_conditional_directions
from causaldir.regression.location_scale.fitting import (
    ConditionalDistribution,
    ModelSearch,
    Penalties,
    ResponseScale,
    SearchResult,
    SplinePredictor,
    run_searches,
)
from causaldir.regression.location_scale.marginals import ColumnModel, MarginalDistribution

_SPLINE_ERROR = 1.5e-4  # nats per row; more rows do not reduce the bias of fixed knots
_PRIOR_WEIGHT = 7.0  # in rows; the weight of the simplest model
_MIN_UNEXPLAINED_FRACTION = 1e-6  # keeps the logarithm finite for an exact fit
_MAX_LOG_BASELINE_RATIO = 50  # keeps the exponential finite and nonzero

# Complexity penalties, in nats for the whole sample. Akaike's 1 per edf would only correct for
# overfitting; the excess favours the simpler mechanism.
_PENALTIES = Penalties(per_edf=2.0, per_noise_edf=1.5, per_predictor=4.0)
_NORMALIZATION_PENALTY = 6.0


class SelectedModel(NamedTuple):
    """The model of a response given its predictor that the search selected."""

    distribution: ConditionalDistribution
    marginal: MarginalDistribution
    """The marginal distribution of the response, on the scale of this model."""
    predictor: SplinePredictor

    @property
    def penalized_gain(self) -> float:
        """The log-likelihood gain from the predictor minus the penalties, in nats."""
        return self.distribution.log_likelihood_gain - self.distribution.penalty

    @property
    def edf(self) -> float:
        """The total effective degrees of freedom of the location and the scale."""
        return self.distribution.location_edf + self.distribution.scale_edf


class DirectionFit(NamedTuple):
    """The fitted models of one direction."""

    costs: Floats
    """The cost of each row, in nats."""
    best: SelectedModel
    untransformed: ConditionalDistribution
    """The model with neither column transformed."""
    unexplained_fraction: float
    """The fraction of the response's variance that a least-squares curve leaves unexplained."""
    scale_gains: list[float]
    """The penalised gain under each transform of the response."""


class LikelihoodRatio(NamedTuple):
    """The comparison of the two directions, in nats per row."""

    fits: tuple[DirectionFit, DirectionFit]
    row_scores: Floats
    score: float
    """The mean of `row_scores`. It is positive if the forward direction has the lower cost."""
    standard_error: float
    """Vuong's (1989) standard error of `score`, from the variance of `row_scores`."""


def get_column_models(
    sample: Sample, column_type: Callable[[Levels], Column]
) -> Directions[Column]:
    """Return the conditional directions of `sample`, with a cached `column_type` of each column."""
    directions = get_conditional_directions(sample)
    return directions.map_columns(lambda variable: variable.compute_from_levels(column_type))


def compute_likelihood_ratios(
    pairs: Sequence[Directions[ColumnModel]], samplings: Sequence[Sampling]
) -> list[LikelihoodRatio]:
    """Fit and compare both directions of each of `pairs`, which have equally many rows."""
    fits = fit_forward_directions([oriented for pair in pairs for oriented in (pair, pair.swapped)])
    ratios = []
    for forward, reverse, sampling in zip(fits[::2], fits[1::2], samplings, strict=True):
        row_scores = reverse.costs - forward.costs
        score = float(row_scores.mean())
        standard_error = math.sqrt(sampling.compute_mean_variance(row_scores) + _SPLINE_ERROR**2)
        ratios.append(LikelihoodRatio((forward, reverse), row_scores, score, standard_error))
    return ratios


def fit_forward_directions(pairs: Sequence[Directions[ColumnModel]]) -> list[DirectionFit]:
    """Fit the forward direction of each of `pairs`, which have equally many rows."""
    results = run_searches(list(map(_build_search, pairs)), _PENALTIES)
    return list(map(_build_direction_fit, pairs, results))


def _build_search(pair: Directions[ColumnModel]) -> ModelSearch:
    """Build the model search for the forward direction of `pair`.

    The baseline of the gains is the response given only the covariates, so that the outlier
    component has the same cost in both directions.
    """
    predictor, response, _ = pair.forward
    _, response_residual = pair.residuals
    baseline_ratios = None
    if pair.is_adjusted:
        log_ratios = _get_row_costs(response) - _get_row_costs(response_residual)
        baseline_ratios = np.exp(log_ratios.clip(-_MAX_LOG_BASELINE_RATIO, _MAX_LOG_BASELINE_RATIO))
    scales = []
    for marginal in response.marginals:
        # Only the noise edf in excess of the baseline's is penalised.
        baseline_penalty = _PENALTIES.per_noise_edf * marginal.edf
        penalty = _NORMALIZATION_PENALTY * marginal.normalization - baseline_penalty
        scales.append(ResponseScale(marginal.intervals, marginal.probabilities, penalty))
    return ModelSearch(scales, response.levels.codes, predictor.predictors, baseline_ratios)


def _build_direction_fit(pair: Directions[ColumnModel], result: SearchResult) -> DirectionFit:
    """Compute the row costs of the forward direction of `pair` from its search `result`."""
    predictor, response, _ = pair.forward
    predictor_residual, response_residual = pair.residuals
    n = len(response.levels.codes)
    best = SelectedModel(
        result.best,
        response.marginals[result.scale_index],
        predictor.predictors[result.predictor_index],
    )

    # Two prior terms break the tie when the flexible fits are equally good. The first is the cost
    # of the simplest model: a uniform cause, a curve and homoscedastic Gaussian noise (Bloebaum et
    # al. 2018).
    residuals = result.first.residuals
    unexplained = max(float(residuals @ residuals) / n / response.std**2, _MIN_UNEXPLAINED_FRACTION)
    scale_ratio = response.levels.scale / response_residual.levels.scale
    log_noise_std = math.log(unexplained**0.5 * scale_ratio * response.std / response_residual.std)
    prior_cost = _PRIOR_WEIGHT * (predictor_residual.log_range + log_noise_std)
    # A balanced column is rarely an effect, but it may consist of ranks, so this term is capped.
    prior_cost -= min(predictor.balance_log_odds, math.sqrt(n) / 2)

    costs = _get_row_costs(predictor_residual) + _get_row_costs(response_residual)
    costs += (best.distribution.penalty + prior_cost) / n - best.distribution.row_gains
    return DirectionFit(costs, best, result.first, unexplained, result.scale_gains)


def _get_row_costs(column: ColumnModel) -> Floats:
    return column.costs.take(column.levels.codes)

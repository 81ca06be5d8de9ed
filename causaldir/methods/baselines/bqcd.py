"""Bivariate quantile causal discovery (Tagasovska, Chavez-Demoulin and Vatter 2020, ICML)."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from causaldir.core.arrays import Floats, standardize_rows
from causaldir.core.errors import ArgumentError
from causaldir.core.evidence import Evidence
from causaldir.core.method import MethodMetadata
from causaldir.core.sample import Sample
from causaldir.core.validation import check_integer
from causaldir.methods.ranks import compute_ordinal_ranks
from causaldir.methods.scoring import RegressionMethod, SampleBatch
from causaldir.regression.adjustment import Directions

_MIN_ROWS_FOR_THREE_QUANTILES = 200


@dataclass
class Bqcd(RegressionMethod):
    """Selects the direction with the smaller sum of marginal and conditional quantile losses.

    The loss is integrated over Gauss-Legendre levels. The authors estimate conditional quantiles
    by a copula, a forest or a network; this uses quantile P-splines.
    """

    metadata = MethodMetadata(
        "Bivariate quantile causal discovery (bQCD)", "simpler causal quantiles", "quantile loss"
    )

    quantiles: int | None = None

    def __post_init__(self) -> None:
        if self.quantiles is not None:
            self.quantiles = check_integer("quantiles", self.quantiles, 1, 25)
        if self.regressor is not None:
            raise ArgumentError(
                'Method "bqcd" fits quantiles, but `regressor` predicts only the mean. '
                'Omit `regressor`, or use method "resit", "reci" or "sloppy".'
            )

    def compute_evidence(self, sample: Sample, seed: int) -> Evidence:
        """Compute the evidence. `quantiles` defaults to 1 for a small sample, else to 3."""
        if self.quantiles is None:
            quantile_count = 1 if sample.n < _MIN_ROWS_FOR_THREE_QUANTILES else 3
            return replace(self, quantiles=quantile_count).compute_evidence(sample, seed)
        return super().compute_evidence(sample, seed)

    def is_randomized(self, sample: Sample) -> bool:
        variables = self.get_directions(sample).residuals
        return any(variable.distinct_count < sample.n for variable in variables)

    def has_raw_predictor(self, sample: Sample) -> bool:
        return False

    def transform_columns(
        self, directions: Directions[Floats], uniforms: Floats
    ) -> Directions[Floats]:
        """Convert to normal scores, with random tie-breaking, to make the losses comparable."""
        ranks = [
            compute_ordinal_ranks(values[None], np.argsort(uniform))[0]
            for values, uniform in zip(directions.residuals, uniforms, strict=True)
        ]
        return Directions.from_pair(*(ndtri((rank + 1) / (len(rank) + 1)) for rank in ranks))

    def compute_cost(self, batch: SampleBatch) -> Floats:
        predictor = standardize_rows(batch.predictor)
        response = standardize_rows(batch.response)
        nodes, weights = np.polynomial.legendre.leggauss(self.quantiles or 1)
        levels = (nodes + 1) / 2
        marginal = predictor - np.quantile(predictor, levels, axis=1, keepdims=True)
        conditional = batch.batch_regressor.compute_quantile_residuals(
            batch.predictor, response, levels
        )
        losses = _compute_pinball_loss(marginal, levels)
        losses += _compute_pinball_loss(conditional, levels)
        return weights @ losses / 2


def _compute_pinball_loss(residuals: Floats, levels: Floats) -> Floats:
    """Compute the mean loss of `residuals`, whose axes are the level, the sample and the row."""
    return (residuals * (levels[:, None, None] - (residuals < 0))).mean(axis=2)

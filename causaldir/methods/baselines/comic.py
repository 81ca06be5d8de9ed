"""COMIC: variational Bayesian compression (Tran, Duong, Nguyen and Nguyen 2025, ICML)."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from causaldir.core.arrays import Floats, standardize_rows
from causaldir.core.method import MethodMetadata
from causaldir.core.sample import Sample
from causaldir.core.validation import check_integer
from causaldir.methods.baselines.comic_network import (
    HIDDEN_UNIT_COUNT,
    WEIGHT_COUNT,
    compute_code_length,
)
from causaldir.methods.scoring import CostMethod, SampleBatch

_NORMAL_ENTROPY = math.log(2 * math.pi * math.e) / 2  # the cost per row of a standardised predictor
_DRAW_COUNT = 640
_INITIAL_LOG_SD = -5


@dataclass
class Comic(CostMethod):
    """Selects the direction with the shorter code length.

    The predictor is coded as standard normal, and the response by a Bayesian neural network.
    """

    metadata = MethodMetadata(
        "Variational Bayesian compression (COMIC)", "a near-normal cause and noise", "nats per row"
    )

    steps: int = 3000

    def __post_init__(self) -> None:
        self.steps = check_integer("steps", self.steps, 100, 100_000)

    def is_randomized(self, sample: Sample) -> bool:
        return True

    def compute_cost(self, batch: SampleBatch) -> Floats:
        predictors, responses = (
            standardize_rows(values).round(5).astype(np.float32)
            for values in (batch.predictor, batch.response)
        )
        initial, draws = _draw_random_inputs()
        code_lengths = [
            compute_code_length(x, y, initial, draws, self.steps)
            for x, y in zip(predictors, responses, strict=True)
        ]
        return np.array(code_lengths) / predictors.shape[1] + _NORMAL_ENTROPY


@cache
def _draw_random_inputs() -> tuple[Floats, Floats]:
    """Draw the arguments `initial` and `draws` of `compute_code_length`.

    Every fit uses the same ones, so that they favour neither direction. The user's seed only
    orders the rows.
    """
    rng = np.random.default_rng(0)
    hidden_layer_size = 2 * HIDDEN_UNIT_COUNT
    scales = np.repeat([2, 0.05], [hidden_layer_size, WEIGHT_COUNT - hidden_layer_size])
    means = rng.normal(size=WEIGHT_COUNT) * scales
    initial = np.array([means, np.full(WEIGHT_COUNT, _INITIAL_LOG_SD)], np.float32)
    return initial, rng.normal(size=(_DRAW_COUNT, WEIGHT_COUNT)).astype(np.float32)

"""Randomized causation coefficient (Lopez-Paz, Muandet, Schoelkopf and Tolstikhin 2015, ICML)."""

from dataclasses import dataclass

import numpy as np

from causaldir.core.arrays import Floats, standardize_rows
from causaldir.core.method import MethodMetadata
from causaldir.core.parallel import iter_blocks
from causaldir.methods.pretrained import LEAF_VALUE_COUNT, read_model, sum_tree_outputs
from causaldir.methods.scoring import CostMethod, SampleBatch

_BLOCK_SIZE = 128  # in rows; the random features of one block fit in the CPU cache


@dataclass
class Rcc(CostMethod):
    """A random forest on the mean embeddings of x, of y and of both, trained on simulated pairs."""

    metadata = MethodMetadata(
        "Randomized causation coefficient (RCC)", "data like its simulations", "votes against"
    )

    def compute_cost(self, batch: SampleBatch) -> Floats:
        model = read_model("rcc")
        features = compute_mean_embeddings(batch.predictor, batch.response, model["waves"])
        votes = np.zeros((len(features), 1, LEAF_VALUE_COUNT))
        sum_tree_outputs(
            features, model["nodes"], model["cuts"], model["leaves"], model["trees"], votes
        )
        return votes[:, 0, 0] / len(model["trees"])


def compute_mean_embeddings(x: Floats, y: Floats, projections: Floats) -> Floats:
    """Compute each sample's means of cos(a x + b y + c), for the rows a, b, c of `projections`."""
    points = np.stack(
        [standardize_rows(x), standardize_rows(y), np.ones(x.shape)], 2, dtype=np.float32
    )
    sums = np.zeros((len(points), projections.shape[1]))
    buffer = np.empty((_BLOCK_SIZE, projections.shape[1]), np.float32)
    for sample, total in zip(points, sums, strict=True):
        for block in iter_blocks(sample, _BLOCK_SIZE):
            angles = np.matmul(block, projections, out=buffer[: len(block)])
            total += np.cos(angles, out=angles).sum(axis=0, dtype=float)
    return (sums / x.shape[1]).round(5).astype(np.float32)

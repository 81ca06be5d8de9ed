"""Neural causation coefficient (Lopez-Paz, Nishihara, Chintala, Schoelkopf and Bottou 2017)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from causaldir.core.arrays import Floats, standardize_rows
from causaldir.core.method import MethodMetadata
from causaldir.core.parallel import iter_blocks
from causaldir.methods.pretrained import read_model
from causaldir.methods.scoring import CostMethod, SampleBatch

LAYER_NAMES = ("embed 1", "embed 2", "classify 1", "classify 2", "output")


@dataclass
class Ncc(CostMethod):
    """A network in which two layers embed each point, and two classify the mean embedding."""

    metadata = MethodMetadata(
        "Neural causation coefficient (NCC)", "data like its simulations", "log odds against"
    )

    def compute_cost(self, batch: SampleBatch) -> Floats:
        layers = [read_model("ncc")[name].astype(float) for name in LAYER_NAMES]
        embedding_layers, classifier_layers, output_layer = layers[:2], layers[2:4], layers[4]
        points = np.stack([standardize_rows(batch.predictor), standardize_rows(batch.response)], 2)
        embeddings = np.array([_sum_embeddings(sample, embedding_layers) for sample in points])
        hidden = compute_activations(embeddings / points.shape[1], classifier_layers)[-1]
        return -(hidden @ output_layer[:-1, 0] + output_layer[-1, 0])


def compute_activations(inputs: Floats, layers: Sequence[Floats]) -> list[Floats]:
    """Return `inputs` and the output of each ReLU layer. A layer's last row holds its biases."""
    activations = [inputs]
    for layer in layers:
        activations.append(np.maximum(activations[-1] @ layer[:-1] + layer[-1], 0))
    return activations


def _sum_embeddings(points: Floats, layers: Sequence[Floats]) -> Floats:
    block_sums = [
        compute_activations(block, layers)[-1].sum(axis=0) for block in iter_blocks(points)
    ]
    return np.sum(block_sums, axis=0)

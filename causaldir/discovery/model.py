"""The trained model: three small networks, which `benchmarks/train_graph.py` writes.

One is trained on simulated frames, and classifies each pair from the searches. One tells from the
tests of fit whether a frame is like those, so that its directions apply. One is trained on the
labelled pairs of real frames, and gives the directions otherwise.
"""

import json
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit, softmax

from causaldir.core.arrays import Floats
from causaldir.discovery.features import FrameFeatures
from causaldir.methods.pretrained import read_model

FORWARD, REVERSE, CONFOUNDED, UNLINKED = range(4)
SWAPPED_CLASSES = [REVERSE, FORWARD, CONFOUNDED, UNLINKED]
"""The class of the pair (j, i), by that of the pair (i, j)."""
NETWORK_NAMES = ("structure", "fit", "direction")


class Network(NamedTuple):
    """A network with one hidden layer of rectified linear units."""

    edge_names: list[str]
    frame_names: list[str]
    bounds: Floats
    """The range of each feature in training. Values are clipped to it, and not extrapolated."""
    hidden_weights: Floats
    output_weights: Floats
    """The last row of each matrix holds the intercepts."""

    def compute_logits(self, matrix: Floats) -> Floats:
        """Compute the outputs for the features on the last axis of `matrix`."""
        hidden = matrix.clip(*self.bounds) @ self.hidden_weights[:-1] + self.hidden_weights[-1]
        return hidden.clip(min=0) @ self.output_weights[:-1] + self.output_weights[-1]

    def classify_pairs(self, features: FrameFeatures) -> Floats:
        """Compute the class probabilities of each pair, with exact symmetry under a swap."""
        stacked = features.stack_pairs(self.edge_names, self.frame_names)
        original, swapped = self.compute_logits(stacked)
        return softmax((original + swapped[:, SWAPPED_CLASSES[: swapped.shape[1]]]) / 2, axis=1)

    def classify_frame(self, features: FrameFeatures) -> float:
        """Compute the probability of the only output from the features of the frame."""
        values = np.array([features.frame[name] for name in self.frame_names])
        return float(expit(self.compute_logits(values)[0]))


class GraphModel(NamedTuple):
    """The networks, and what they were trained from."""

    structure: Network
    fit: Network
    direction: Network
    metadata: dict[str, Any]
    """The thresholds, the training data and the cross-validated error rates."""

    @classmethod
    def from_arrays(cls, arrays: dict[str, Any]) -> Self:
        """Read the arrays of a model file."""
        structure, fit, direction = (
            Network(
                *(arrays[f"{name}.{field}"].tolist() for field in Network._fields[:2]),
                *(arrays[f"{name}.{field}"] for field in Network._fields[2:]),
            )
            for name in NETWORK_NAMES
        )
        return cls(structure, fit, direction, json.loads(arrays["metadata"].item()))


@cache
def load_graph_model() -> GraphModel:
    """Load the model that ships with the package."""
    return GraphModel.from_arrays(read_model("graph"))

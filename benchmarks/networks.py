"""Training of the small networks of `discover_graph`, and their export as arrays."""

import warnings
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from causaldir.discovery.model import Network

_CLIPPED_FRACTION = 0.002  # of the training values, at each end of a feature's range


class Settings(NamedTuple):
    """The size of an ensemble, and its regularisation."""

    member_count: int
    unit_count: int
    penalty: float
    epoch_count: int


def train_network(edge_names, frame_names, matrix, classes, weights, settings):
    """Train an ensemble. The mean of its members' logits is one wider network."""
    bounds = np.quantile(matrix, [_CLIPPED_FRACTION, 1 - _CLIPPED_FRACTION], axis=0)
    clipped = matrix.clip(*bounds)
    center, scale = clipped.mean(axis=0), np.where(np.ptp(bounds, axis=0), clipped.std(axis=0), 1)
    standardized = np.float32((clipped - center) / scale)
    members = []
    for seed in range(settings.member_count):
        member = MLPClassifier(
            settings.unit_count,
            alpha=settings.penalty,
            max_iter=settings.epoch_count,
            random_state=seed,
        )
        with warnings.catch_warnings():  # stopping early is part of the regularisation
            warnings.simplefilter("ignore", ConvergenceWarning)
            members.append(member.fit(standardized, classes, weights))
    slopes = np.hstack([member.coefs_[0] for member in members]) / scale[:, None]
    intercepts = np.hstack([member.intercepts_[0] for member in members]) - center @ slopes
    output_weights = np.vstack(
        [
            *(member.coefs_[1] for member in members),
            sum(member.intercepts_[1] for member in members),
        ]
    )
    arrays = bounds, np.vstack([slopes, intercepts]), output_weights / len(members)
    return Network(edge_names, frame_names, *map(np.float32, arrays))

"""What a model file records of its inputs, so that a test can tell when it must be retrained.

This module needs none of the `training` extra.
"""

import hashlib
from pathlib import Path

import numpy as np
from training_pairs import RANKED_FRACTION, SCENARIOS

from causaldir.methods.combined.method import extract_sample_features
from causaldir.preprocessing.loading import load_pair

LABELS_PATH = Path(__file__).with_name("labels.csv")
_REFERENCE_ROW_COUNT = 240


def describe_training_inputs():
    """Return the checksum of the labels, and the mixture of the simulations."""
    return {
        "labels sha256": hashlib.sha256(LABELS_PATH.read_text().encode()).hexdigest(),
        "scenario weights": {name: scenario.weight for name, scenario in SCENARIOS.items()},
        "ranked fraction": RANKED_FRACTION,
    }


def make_references():
    """Simulate pairs that exercise every feature. The axes are the pair, the column and the row."""
    rng = np.random.default_rng(0)
    n = _REFERENCE_ROW_COUNT
    x, noise = rng.normal(size=(2, n))
    years = 1950.0 + np.arange(n) % 40
    doses = np.resize([0.0, 1, 2, 5, 10, 20], n)
    return np.array(
        [
            [x, x + np.exp(x / 2) * noise],
            [np.round(3 * x), rng.poisson(np.exp(1 + x / 2))],
            [years, np.round(np.sqrt(years - 1950) + noise, 1)],
            [doses, np.maximum(np.log1p(doses) + noise, 0.5)],
        ]
    )


def extract_reference_features(references):
    """Extract the feature matrix of each pair in `references`."""
    samples = [load_pair({"x": x, "y": y}, "x", "y").build_sample() for x, y in references]
    return np.array([features.matrix for features in extract_sample_features(samples)])

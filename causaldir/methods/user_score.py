"""A user-defined method: a function `score(x, y)` of two arrays."""

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from causaldir.core.arrays import Floats
from causaldir.core.errors import ArgumentError
from causaldir.core.evidence import NOT_RESULT_KEY, Evidence
from causaldir.core.method import MethodMetadata
from causaldir.core.sample import Sample
from causaldir.methods.regressors import select_descriptive_regressors
from causaldir.methods.scoring import SampleBatch, SampleRescorer, ScoreMethod

ScoreFunction = Callable[[Floats, Floats], float | None]
_MAX_SCORE = 1e100  # replaces infinity, which has no variance and is not valid JSON


@dataclass
class UserScore(ScoreMethod):
    """Calls `function` on the unstandardised columns, or on their residuals on `adjust`."""

    metadata = MethodMetadata("Direction by a score of your own", "what its author assumes", "")
    is_standardized = False

    function: ScoreFunction = field(metadata=NOT_RESULT_KEY)

    def compute_evidence(self, sample: Sample, seed: int) -> Evidence:
        selection = select_descriptive_regressors(sample)
        x, y = self.get_directions(sample).residuals
        return Evidence(
            score=self._compute_score(x.values, y.values),
            regressors=selection.regressors,
            rescorer=partial(SampleRescorer, self, sample, seed),
            notes=selection.notes,
        )

    def compute_scores(self, forward: SampleBatch, reverse: SampleBatch) -> Floats:
        return np.array(list(map(self._compute_score, forward.predictor, forward.response)))

    def _compute_score(self, x: Floats, y: Floats) -> float:
        score = self.function(x.copy(), y.copy())
        if score is not None and (isinstance(score, bool) or not isinstance(score, numbers.Real)):
            raise ArgumentError(
                f"A scoring function must return a number, not {score!r:.60}: positive for "
                "x -> y, negative for y -> x, and 0 or None to abstain."
            )
        if score is None or math.isnan(score):
            return 0.0
        return float(np.clip(score, -_MAX_SCORE, _MAX_SCORE))


def get_method_name(method: object) -> str:
    """Return the name under which results report `method`, which is a string or a function."""
    if isinstance(method, partial):
        return get_method_name(method.func)
    return method if isinstance(method, str) else getattr(method, "__name__", type(method).__name__)

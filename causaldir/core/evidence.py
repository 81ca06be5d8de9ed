"""The output of a method, before an abstention rule converts it to a verdict."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Any, Protocol, Self

from causaldir.core.arrays import Floats
from causaldir.core.regressor import Regressor
from causaldir.core.sampling import Resamples, Sampling
from causaldir.core.verdicts import ReasonCode

NOT_RESULT_KEY = {"key": False}  # the metadata of a dataclass field that results omit
MIN_PVALUE = 1e-300  # a p-value is never reported as 0


class Rescorer(Protocol):
    """Computes a method's score on resampled or simulated data, for the abstention rules."""

    sampling: Sampling
    marginals: tuple[Floats, Floats]
    """The values of x and y, whose marginal distributions simulated samples reproduce."""
    is_y_first: bool
    """Whether y takes the first of two random draws, so that swapping x and y mirrors results."""
    error_inflation: float
    """The ratio of the score's standard error to its standard deviation over subsamples."""

    def score_resamples(self, resamples: Resamples) -> Floats:
        """Compute the score of each of `resamples`."""

    def score_simulated(self, x: Floats, y: Floats) -> Floats:
        """Compute the score of each row of `x` and `y`, after mapping them to `marginals`."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Evidence:
    """The statistics of one sample. Fields that a subclass adds become keys of the result."""

    score: float | None
    """Positive means that the forward direction fits better."""
    statistic_forward: float | None = None
    statistic_reverse: float | None = None

    regressors: tuple[Regressor, ...] = field(metadata=NOT_RESULT_KEY)
    """The regressor that refits the model of each direction."""
    rescorer: Callable[[], Rescorer] | None = field(default=None, metadata=NOT_RESULT_KEY)
    row_scores: Floats | None = field(default=None, metadata=NOT_RESULT_KEY)
    """The contribution of each row, if `score` is the mean of such contributions."""
    settings: dict[str, Any] = field(default_factory=dict, metadata=NOT_RESULT_KEY)
    """The method's options, as they were applied to this sample."""
    notes: tuple[str, ...] = field(default=(), metadata=NOT_RESULT_KEY)
    abstention: ReasonCode | None = field(default=None, metadata=NOT_RESULT_KEY)
    """A reason code, if the method itself abstains on this sample."""

    def get_result_keys(self) -> dict[str, Any]:
        """Return the fields that are keys of the result, by name."""
        return {f.name: getattr(self, f.name) for f in fields(self) if f.metadata != NOT_RESULT_KEY}

    def compute_pvalue(self) -> float | None:
        """Compute the p-value against "no direction", or None if that needs resampling."""
        return None

    def rescale_scores(self, scores: Floats) -> Floats:
        """Rescale the `scores` of resamples to the sampling variance of `score`."""
        return scores

    def drop_row_data(self) -> Self:
        """Return a copy without the fields whose size grows with the number of rows."""
        return replace(self, rescorer=None, row_scores=None)


class AssociationEvidence(Evidence):
    """The evidence of a pair whose order is known, for which no method is run."""

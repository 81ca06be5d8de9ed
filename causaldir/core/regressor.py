"""The regression interface that methods use, for splines and user-supplied estimators alike."""

from typing import Any, Protocol

from causaldir.core.arrays import Floats
from causaldir.core.sample import Sample


class Fit(Protocol):
    """A fitted regression of a sample's response on its predictor."""

    @property
    def partial_residuals(self) -> Floats:
        """The response minus the fitted covariate terms."""

    @property
    def residuals(self) -> Floats: ...

    @property
    def edf(self) -> float | None:
        """The effective degrees of freedom, if the model has them."""

    def compute_curve(self, grid: Floats) -> Floats:
        """Evaluate the fitted curve and its confidence limits at the predictor values `grid`."""

    def get_model(self) -> Any:
        """Return the fitted model object that results expose."""


class Regressor(Protocol):
    """An unfitted regression model, which holds no data."""

    def fit(self, sample: Sample) -> Fit: ...

"""The input of a method: two variables, any covariates, and the sampling design."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from causaldir.core.arrays import Floats, Ints
from causaldir.core.cache import Cached
from causaldir.core.sampling import Sampling
from causaldir.core.variable import Variable
from causaldir.core.verdicts import ReasonCode, Verdict

MIN_ROWS = 20
MAX_COEFFICIENTS = 500  # of one smooth, and of the parametric terms
MAX_MATRIX_SIZE = 50_000_000  # of a model matrix: 400 MB


class SmoothCovariate(NamedTuple):
    """A term `s(variable, ...)`."""

    variable: Variable
    settings: dict[str, Any]


class AbsorbedTerms(NamedTuple):
    """Nuisance terms whose coefficients are not reported: clusters, trend, season and lags."""

    factors: tuple[Ints, ...]
    columns: Floats


@dataclass(frozen=True, eq=False)
class Covariates(Cached):
    """The terms of `adjust`, on the rows of a sample."""

    parametric: Floats
    """The model matrix, without its intercept."""
    terms: list[str]
    """The term of each column of `parametric`."""
    smooths: list[SmoothCovariate]
    absorbed: AbsorbedTerms | None = None
    column_names: Sequence[str] = ()
    """R's name for each column of `parametric`."""
    term_order: Sequence[str] = ()
    """The terms as R lists them: main effects first, and otherwise as they were written."""
    transform: Callable[[Any], dict[str, Floats]] | None = None
    """Computes the columns of `parametric`, by name, from a `Dataset` of new rows."""
    linear_terms: dict[str, Variable] = field(default_factory=dict)
    """The numeric covariate of each parametric main effect, by the name of the term."""

    @property
    def numeric_variables(self) -> list[Variable]:
        """The covariates of the linear terms and of the smooths."""
        return [*self.linear_terms.values(), *(smooth.variable for smooth in self.smooths)]

    @property
    def row_patterns(self) -> Ints:
        """For each row, the index of its combination of covariate values."""
        return self.get_or_compute(_find_row_patterns)


def _find_row_patterns(covariates: Covariates) -> Ints:
    smooth_columns = [smooth.variable.values for smooth in covariates.smooths]
    matrix = np.column_stack(
        [np.zeros(len(covariates.parametric)), covariates.parametric, *smooth_columns]
    )
    return np.unique(matrix, axis=0, return_inverse=True)[1].ravel()


class Reversal(NamedTuple):
    """Another model of the lags, in which the opposite direction is the more significant."""

    p_value: float
    """Of the opposite direction."""
    lag_count: int
    is_differenced: bool


class GrangerResult(NamedTuple):
    """A test of whether one variable's lags predict the other, given the other's lags."""

    p_value: float
    lag: int
    """The lag at which the evidence is strongest."""
    is_nonlinear: bool
    is_time_asymmetric: bool
    """Whether past values predict clearly better than future values."""
    is_explained_by_timing: bool
    """Whether measuring the two variables at different times of a period could give the result."""
    reversal: Reversal | None = None


class KnownOrder(NamedTuple):
    """The only admissible direction, and the reason code of a verdict that relies on it."""

    direction: Verdict
    reason_code: ReasonCode


class Season(NamedTuple):
    """A period in time steps, and the number of harmonics that its shape needs."""

    period: float
    harmonic_count: int


class SampleStructure(NamedTuple):
    """The cluster and time structure that preprocessing applied to a sample."""

    level: str | None = None
    """The level of the analysis: "within" or "between" clusters, or within a "period"."""
    cluster_count: int | None = None
    lag_count: int | None = None
    seasons: tuple[Season, ...] = ()
    granger_results: tuple[GrangerResult, ...] = ()
    """The forward and reverse tests, if `time` was specified."""
    known_order: KnownOrder | None = None
    max_lag: int | None = None
    """The longest lag of the two variables that was searched."""
    covariate_lag_counts: tuple[int, ...] = ()
    """For each column of the covariates, the number of its lags that are adjusted for."""
    season_search_row_count: int | None = None
    """The number of rows in the search for seasons, if gaps excluded many of the others."""

    @property
    def history_length(self) -> int:
        """The number of consecutive periods that must precede a row."""
        return max((self.lag_count or 0, *self.covariate_lag_counts))


@dataclass(frozen=True, eq=False)
class Sample(Cached):
    """The complete rows of a pair. `predictor` and `response` refer to the forward direction."""

    predictor: Variable
    response: Variable
    covariates: Covariates | None
    sampling: Sampling
    rows: Ints
    """The indices of these rows in the input data."""
    smooth_settings: dict[str, Any] = field(default_factory=dict)
    """The arguments of `s()` in the formula."""
    structure: SampleStructure = field(default_factory=SampleStructure)
    row_clusters: Ints | None = None
    """If the observations are cluster means, the index of the mean for each of `rows`."""

    @property
    def n(self) -> int:
        """The number of rows."""
        return len(self.predictor.values)

    def with_absorbed(self, absorbed: AbsorbedTerms) -> Self:
        """Return a copy whose covariates include `absorbed`."""
        covariates = self.covariates or Covariates(np.empty((self.n, 0)), [], [])
        return replace(self, covariates=replace(covariates, absorbed=absorbed))

    @property
    def variables(self) -> tuple[Variable, Variable]:
        """The predictor and the response."""
        return self.predictor, self.response

    @property
    def orientations(self) -> tuple[Self, Self]:
        """This sample, and a copy with the predictor and the response swapped."""
        return self, replace(self, predictor=self.response, response=self.predictor)

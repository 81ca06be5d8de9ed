"""Methods with a signed score, which the abstention rules can recompute on resamples."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.special import ndtr

from causaldir.core.arrays import AffineTransform, Floats, Ints, compute_std
from causaldir.core.cached_property import cached_property
from causaldir.core.errors import ArgumentError
from causaldir.core.evidence import Evidence
from causaldir.core.levels import find_levels
from causaldir.core.method import Method
from causaldir.core.sample import Sample
from causaldir.core.sampling import ClusteredSampling, Resamples, make_generator
from causaldir.core.ties import find_canonical_order
from causaldir.core.variable import Variable
from causaldir.methods.regressors import (
    RegressionOptions,
    RegressorPair,
    select_descriptive_regressors,
)
from causaldir.regression.adjustment import (
    Directions,
    get_conditional_directions,
    get_marginal_directions,
)
from causaldir.regression.lack_of_fit import check_basis_dimension
from causaldir.regression.settings import P_SPLINE


class SampleBatch(NamedTuple):
    """One direction of many samples, as arrays of shape (sample_count, n).

    The observations of each sample are in random order, so a score may break ties by position.
    """

    predictor: Floats
    response: Floats
    predictor_residual: Floats
    units: Ints
    """The sampling unit of each observation, as in `Resamples`."""
    batch_regressor: Any
    """Regresses `response` on `predictor`. None if the method has no regression."""
    is_adjusted: bool
    """As in `Directions`."""
    is_within_clusters: bool


@dataclass
class ScoreMethod(Method):
    """A method that can score a batch of samples in one call."""

    is_conditional: ClassVar[bool] = False
    """Whether it uses only the response given the predictor, and no marginal distribution."""
    is_standardized: ClassVar[bool] = True
    """Whether the columns of its batches are standardised."""
    is_interpolated: ClassVar[bool] = True
    """Whether simulated values may lie between the observed ones, so that they add no ties."""
    error_inflation: ClassVar[float] = 2.0
    """A smooth statistic's standard error is twice its standard deviation over 80% subsamples."""

    @abstractmethod
    def compute_scores(self, forward: SampleBatch, reverse: SampleBatch) -> Floats:
        """Compute the score of each sample, which is positive if `forward` fits better."""

    def get_directions(self, sample: Sample) -> Directions[Variable]:
        """Return the variables of `sample` that the method scores."""
        if self.is_conditional:
            return get_conditional_directions(sample)
        return get_marginal_directions(sample)

    def transform_columns(
        self, directions: Directions[Floats], uniforms: Floats
    ) -> Directions[Floats]:
        """Transform the columns before scoring. `uniforms` has random tie-breakers for x and y."""
        return directions


@dataclass
class CostMethod(ScoreMethod):
    """A method whose score is the cost of the reverse direction minus that of the forward one."""

    @abstractmethod
    def compute_cost(self, batch: SampleBatch) -> Floats:
        """Compute the cost of the direction for each sample of `batch`. Lower is a better fit."""

    def compute_scores(self, forward: SampleBatch, reverse: SampleBatch) -> Floats:
        return self.compute_cost(reverse) - self.compute_cost(forward)

    def resolve_regressors(self, sample: Sample, seed: int) -> RegressorPair:
        """Return the regressor of each direction of `sample`."""
        return select_descriptive_regressors(sample)

    def compute_evidence(self, sample: Sample, seed: int) -> Evidence:
        selection = self.resolve_regressors(sample, seed)
        make_rescorer = partial(SampleRescorer, self, sample, selection=selection)
        observed = make_rescorer(seed if self.is_randomized(sample) else 0)
        forward, reverse = (
            float(self.compute_cost(batch)[0]) for batch in observed.get_observed_batches()
        )
        return Evidence(
            score=reverse - forward,
            statistic_forward=forward,
            statistic_reverse=reverse,
            regressors=selection.regressors,
            rescorer=partial(make_rescorer, seed),
            settings=self.get_options() | selection.settings,
            notes=(*selection.notes, *observed.check_basis_dimensions()),
        )


@dataclass
class RegressionMethod(CostMethod, RegressionOptions):
    """A method whose cost comes from regressing the response on the predictor."""

    def count_training_rows(self, n: int) -> int:
        """Return the number of rows, out of `n`, that each fit is trained on."""
        return n

    def has_raw_predictor(self, sample: Sample) -> bool:
        """Return whether the predictor is the untransformed column, as `knots` requires."""
        return self.is_conditional or not sample.covariates

    def resolve_regressors(self, sample: Sample, seed: int) -> RegressorPair:
        row_count = self.count_training_rows(sample.n)
        selection = self.select_regressors(sample, seed, P_SPLINE, row_count)
        if any(smooth.knots for smooth in selection.smooths) and not self.has_raw_predictor(sample):
            raise ArgumentError(
                "`knots` and cycles refer to a column's raw values, but here this method smooths "
                'a transform of each column, so they cannot apply. Use method="resit" or "tra".'
            )
        return selection

    def is_randomized(self, sample: Sample) -> bool:
        return self.regressor is not None


class SampleRescorer:
    """Scores resamples of a sample, whose rows it puts in a random order that only `seed` sets."""

    def __init__(
        self,
        method: ScoreMethod,
        sample: Sample,
        seed: int,
        selection: RegressorPair | None = None,
    ) -> None:
        variables = method.get_directions(sample)
        order, self.is_y_first = find_canonical_order(
            *(residual.values for residual in variables.residuals)
        )
        rng = make_generator(seed, 0)
        order = rng.permutation(order)
        uniforms = rng.uniform(-0.5, 0.5, (2, sample.n))
        columns = variables.map_columns(lambda variable: variable.values[order])
        columns = method.transform_columns(columns, uniforms[::-1] if self.is_y_first else uniforms)
        if method.is_standardized:
            standardized = columns.map_columns(_standardize_column)
            self._columns: Directions[Floats] = standardized.map_columns(itemgetter(0))
            self._transforms: Directions[AffineTransform] = standardized.map_columns(itemgetter(1))
        else:
            self._columns = columns
            self._transforms = columns.map_columns(lambda _: AffineTransform())

        self._method = method
        self._selection = selection
        self._names = [variable.name for variable in sample.variables]
        self._is_within_clusters = isinstance(sample.sampling, ClusteredSampling)
        self.sampling = sample.sampling.select_rows(order)
        self.error_inflation = method.error_inflation
        self.marginals = self._columns.residuals

    def get_observed_batches(self) -> list[SampleBatch]:
        """Return both directions of the observed data, as batches of one sample."""
        columns = self._columns.map_columns(lambda column: column[None])
        units = self.sampling.assign_units()
        return _build_batches(columns, units, self._regressors, self._is_within_clusters)

    def get_resampled_batches(self, resamples: Resamples) -> list[SampleBatch]:
        """Return both directions of `resamples`."""
        columns = self._columns.map_columns(lambda column: column.take(resamples.rows))
        return _build_batches(columns, resamples.units, self._regressors, self._is_within_clusters)

    def check_basis_dimensions(self) -> list[str]:
        """Return a note for each direction whose smooth has too small a `k`."""
        if not (self._selection and self._selection.settings):
            return []
        notes = []
        for name, smooth, batch in zip(
            self._names, self._selection.smooths, self.get_observed_batches(), strict=False
        ):
            residuals, edf = batch.batch_regressor.compute_residuals_and_edf(
                batch.predictor, batch.response
            )
            predictor = find_levels(batch.predictor[0])
            notes += check_basis_dimension(
                name, predictor, batch.response[0], residuals[0], smooth.k, edf[0] - 1
            )
        return notes

    def score_resamples(self, resamples: Resamples) -> Floats:
        """Compute the score of each of `resamples`."""
        return self._method.compute_scores(*self.get_resampled_batches(resamples))

    def score_simulated(self, x: Floats, y: Floats) -> Floats:
        """Map the normal scores `x` and `y` to the `marginals`, and score each simulated sample."""
        x, y = (
            _compute_quantiles(values, normal_scores, self._method.is_interpolated)
            for values, normal_scores in zip(self.marginals, (x, y), strict=True)
        )
        units = np.arange(x.shape[1])
        batches = _build_batches(Directions.from_pair(x, y), units, self._marginal_regressors)
        return self._method.compute_scores(*batches)

    @cached_property
    def _regressors(self) -> list[Any]:
        return self._build_batch_regressors(self._columns, self._transforms)

    @cached_property
    def _marginal_regressors(self) -> list[Any]:
        transforms = Directions.from_pair(*self._transforms.residuals)
        return self._build_batch_regressors(Directions.from_pair(*self.marginals), transforms)

    def _build_batch_regressors(
        self, columns: Directions[Floats], transforms: Directions[AffineTransform]
    ) -> list[Any]:
        if not (self._selection and self._selection.settings):
            return [None, None]
        return [
            regressor.make_batch_regressor(
                direction.predictor, (transform.predictor, transform.response)
            )
            for regressor, direction, transform in zip(
                self._selection.regressors, columns, transforms, strict=True
            )
        ]


def _standardize_column(column: Floats) -> tuple[Floats, AffineTransform]:
    """Centre `column` on its median, and scale it to unit variance.

    Subtracting a mean that an outlier dominates would round distinct values to the same float.
    """
    transform = AffineTransform(float(np.median(column)), compute_std(column) or 1.0)
    return transform.transform_values(column), transform


def _compute_quantiles(values: Floats, normal_scores: Floats, is_interpolated: bool) -> Floats:
    """Compute the empirical quantiles of `values` at the probabilities of `normal_scores`."""
    ordered = np.sort(values)
    probabilities = ndtr(normal_scores)
    if not is_interpolated:
        return ordered.take((probabilities * len(values)).astype(np.intp), mode="clip")
    positions = probabilities * (len(values) - 1)
    lower = positions.astype(np.intp)
    return ordered[lower] + (positions - lower) * np.diff(ordered, append=ordered[-1])[lower]


def _build_batches(
    directions: Directions[Floats],
    units: Ints,
    regressors: list[Any],
    is_within_clusters: bool = False,
) -> list[SampleBatch]:
    return [
        SampleBatch(*direction, units, regressor, directions.is_adjusted, is_within_clusters)
        for direction, regressor in zip(directions, regressors, strict=True)
    ]

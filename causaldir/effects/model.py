"""The outcome model of an effect, and standardisation over the rows (Robins 1986)."""

from collections.abc import Sequence

import numpy as np

from causaldir.core.arrays import Floats, compute_std, standardize_values
from causaldir.core.errors import DataError
from causaldir.core.parallel import iter_blocks
from causaldir.core.sample import Sample
from causaldir.core.sampling import ClusteredSampling, Sampling
from causaldir.core.variable import Variable, VariableType
from causaldir.regression.covariate_model import CovariateModel
from causaldir.regression.generalized import (
    BINOMIAL,
    GAUSSIAN,
    QUASI_POISSON,
    Family,
    fit_generalized,
)
from causaldir.regression.settings import MGCV_DEFAULT
from causaldir.regression.smooth_design import SmoothDesign

_FAMILY_BY_TYPE = {VariableType.BINARY: BINOMIAL, VariableType.COUNT: QUASI_POISSON}
# Weakly informative priors on the link scale, after Gelman, Jakulin, Pittau and Su (2008): the
# standard deviation of the coefficient of an indicator, and of any other column once standardised.
_INDICATOR_PRIOR_SD, _STANDARDIZED_PRIOR_SD = 2.5, 5.0
_MIN_RESIDUAL_DF = 5
_MAX_INFORMATION_FRACTION = 0.75  # a row or cluster with more dominates the estimate
_ESTIMABILITY_TOLERANCE = 1e-3  # the relative part of a contrast that may lie in the null space
_BLOCK_ROWS = 2**14  # bounds the memory of the leverages


class EffectModel:
    """The additive model of y on x and the covariates, in the family of y's type.

    Cluster intercepts, trends and lags are projected out, which needs the identity link. The
    estimand is the same, and a logit with an intercept for each cluster would be biased.
    """

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.notes: list[str] = []
        x, covariates = sample.predictor, sample.covariates
        self._levels = np.unique(x.values) if x.is_categorical else None
        self._design = None if x.is_categorical else self._build_exposure_design(x)
        model = CovariateModel.from_covariates(covariates) if covariates else None
        absorber = model.absorber if model else None
        self.family: Family = GAUSSIAN
        if not absorber:
            self.family = _FAMILY_BY_TYPE.get(sample.response.type, GAUSSIAN)

        designs = [*([self._design] if self._design else []), *(model.designs if model else [])]
        self._matrix, self._exposure_columns = self._build_matrix(designs, model)
        self._y, self._y_location, self.y_scale = _scale_response(sample.response, self.family)
        self._exposure_mean = self._matrix[:, self._exposure_columns].mean(axis=0)
        self._absorbed_df = absorber.rank if absorber else 0
        self._check_residual_df()
        if absorber:
            self._matrix[:, :-1] = absorber.compute_residuals(self._matrix[:, :-1])
            self._y = absorber.compute_residuals(self._y)
        precisions = None if self.family is GAUSSIAN else _compute_prior_precisions(self._matrix)
        self._fit = fit_generalized(
            self._y,
            self._matrix,
            designs,
            self.family,
            precisions,
            self._absorbed_df,
            undersmooths_first=self._design is not None,
        )
        self.residuals = self._y - self.family.compute_mean(self._fit.linear_predictor)
        self._residual_df = sample.n - self._absorbed_df - float(self._fit.edf.sum())
        self._dispersion = 1.0
        if not self.family.has_known_scale:
            pearson = self.residuals**2 @ (1 / self._fit.weights)
            self._dispersion = float(pearson) / self._residual_df

    @property
    def exposure_edf(self) -> float:
        """The effective degrees of freedom of the term in x."""
        return float(self._fit.edf[self._exposure_columns].sum())

    def compute_standardized_means(self, values: Floats, step: int = 1) -> tuple[Floats, Floats]:
        """Average the fitted mean over every `step`th row, with x set to each of `values`.

        Also return the gradient of each average with respect to the coefficients.
        """
        columns, coefficients = self._exposure_columns, self._fit.coefficients
        exposure_rows = self._build_exposure_columns(values)
        gradients = np.zeros((len(values), len(coefficients)))
        if self.family is GAUSSIAN:  # the other terms average to the mean of y
            gradients[:, columns], gradients[:, -1] = exposure_rows - self._exposure_mean, 1.0
            shifts = gradients[:, :-1] @ coefficients[:-1]
            return self._y_location + self.y_scale * shifts, gradients
        matrix = self._matrix[::step]
        offsets = self._fit.linear_predictor[::step] - matrix[:, columns] @ coefficients[columns]
        means = self.family.compute_mean((exposure_rows @ coefficients[columns])[:, None] + offsets)
        slopes = self.family.compute_variance(means)
        gradients = slopes @ matrix / len(matrix)
        gradients[:, columns] = slopes.mean(axis=1, keepdims=True) * exposure_rows
        return means.mean(axis=1), gradients

    def compute_standard_errors(self, gradients: Sequence[Floats]) -> list[tuple[float, float]]:
        """Return the sandwich standard error and its degrees of freedom for each of `gradients`.

        The penalty's share of the Bayesian covariance is added, to cover smoothing bias (Marra
        and Wood 2012).
        """
        fit, sampling = self._fit, self.sample.sampling
        leverages, errors = self._compute_leverages(), []
        for gradient in gradients:
            direction = fit.inverse @ gradient
            row_weights = self._matrix @ direction
            information = row_weights**2 * fit.weights
            scores = row_weights * self.residuals
            variance, df = sampling.estimate_sandwich_variance(scores, information, leverages)
            variance = max(variance, _extrapolate_variance(sampling, scores, information))
            if self.family.has_known_scale:  # under separation the residuals vanish
                variance = max(variance, float(information.sum()))
            variance += self._dispersion * float(direction**2 @ fit.penalty)
            errors.append((self.y_scale * variance**0.5, min(df, self._residual_df)))
        return errors

    def estimate_covariance(self) -> Floats:
        """Estimate the covariance of the coefficients, in squared units of `y_scale`."""
        fit = self._fit
        scores = self._matrix * self.residuals[:, None]
        meat = self.sample.sampling.estimate_sum_covariance(scores)
        meat *= self.sample.n / (self.sample.n - float(fit.edf.sum()))
        meat += self._dispersion * np.diag(fit.penalty)
        return fit.inverse @ meat @ fit.inverse

    def is_estimable(self, gradient: Floats) -> bool:
        """Return whether the rows inform `gradient`, which they do not if it is aliased."""
        direction = self._fit.inverse @ gradient
        recovered = (self._matrix @ direction * self._fit.weights) @ self._matrix
        error = np.linalg.norm(recovered + self._fit.penalty * direction - gradient)
        return bool(error <= _ESTIMABILITY_TOLERANCE * np.linalg.norm(gradient))

    def _build_exposure_design(self, x: Variable) -> SmoothDesign:
        settings = MGCV_DEFAULT.apply_options(None, None, self.sample.smooth_settings, self.notes)
        # A default k that is lowered to the number of distinct values needs no note.
        smooth = settings.resolve_smooth(x, self.notes if settings.is_user_k else [])
        self.notes += smooth.find_caveats(x)
        return smooth.get_design(x)

    def _build_exposure_columns(self, values: Floats) -> Floats:
        if self._design:
            return self._design.build_columns(self._design.basis.evaluate_basis(values))
        assert self._levels is not None
        return (values[:, None] == self._levels[1:]).astype(float)

    def _build_matrix(
        self, designs: list[SmoothDesign], model: CovariateModel | None
    ) -> tuple[Floats, slice]:
        """Return the smooths, parametric columns and intercept, and the columns that code x."""
        blocks = [design.build_columns(design.basis_matrix) for design in designs]
        start, width = 0, blocks[0].shape[1] if self._design else 0
        if not self._design:
            start = sum(block.shape[1] for block in blocks)
            blocks.append(self._build_exposure_columns(self.sample.predictor.values))
            width = blocks[-1].shape[1]
        for column in model.parametric.T if model else ():
            blocks.append(
                (column if _is_indicator(column) else standardize_values(column))[:, None]
            )
        return np.hstack([*blocks, np.ones((self.sample.n, 1))]), slice(start, start + width)

    def _check_residual_df(self) -> None:
        coefficient_count = self._matrix.shape[1] + self._absorbed_df
        if self.sample.n < coefficient_count + _MIN_RESIDUAL_DF:
            raise DataError(
                f"The model of {self.sample.response.name!r} has {coefficient_count} coefficients "
                f"and needs n >= {coefficient_count + _MIN_RESIDUAL_DF}, but n={self.sample.n}. "
                f"Reduce `adjust`, or merge levels of {self.sample.predictor.name!r}."
            )

    def _compute_leverages(self) -> Floats:
        blocks = iter_blocks(self._matrix, _BLOCK_ROWS)
        forms = [np.einsum("ij,ij->i", block @ self._fit.inverse, block) for block in blocks]
        return np.concatenate(forms) * self._fit.weights + self._absorbed_df / self.sample.n


def _extrapolate_variance(sampling: Sampling, scores: Floats, information: Floats) -> float:
    """Estimate the variance from the other units if one dominates, and otherwise return 0.

    The only exposed row or cluster is fitted exactly, so its residual says nothing of its variance.
    """
    if isinstance(sampling, ClusteredSampling):
        scores = np.bincount(sampling.clusters, scores).astype(float)
        information = np.bincount(sampling.clusters, information).astype(float)
    is_other = information <= _MAX_INFORMATION_FRACTION * information.sum()
    if is_other.all() or not (other_information := information[is_other].sum()):
        return 0.0
    return float(scores[is_other] @ scores[is_other] * information.sum() / other_information)


def _scale_response(y: Variable, family: Family) -> tuple[Floats, float, float]:
    """Return the values to fit, and the location and scale that restore the estimand's units."""
    values = y.values
    if y.type is VariableType.BINARY:
        values = (values == values.max()).astype(float)
    if family is not GAUSSIAN:
        return values, 0.0, 1.0
    return standardize_values(values), float(values.mean()), compute_std(values)


def _is_indicator(column: Floats) -> bool:
    return bool(((column == 0) | (column == 1)).all())


def _compute_prior_precisions(matrix: Floats) -> Floats:
    """Return the prior precision of each coefficient. The intercept, which is last, has none."""
    is_indicator = ((matrix == 0) | (matrix == 1)).all(axis=0)
    variances = np.einsum("ij,ij->j", matrix, matrix) / len(matrix)  # the others are centred
    precisions = np.where(
        is_indicator, _INDICATOR_PRIOR_SD**-2, variances / _STANDARDIZED_PRIOR_SD**2
    )
    precisions[-1] = 0.0
    return precisions

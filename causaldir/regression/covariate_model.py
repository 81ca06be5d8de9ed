"""The additive model of the covariates, which computes the residuals of a variable on them."""

from typing import Self

import numpy as np

from causaldir.core.arrays import Floats, standardize_values
from causaldir.core.cached_property import cached_property
from causaldir.core.errors import DataError
from causaldir.core.sample import MAX_COEFFICIENTS, MAX_MATRIX_SIZE, AbsorbedTerms, Covariates
from causaldir.regression.absorption import Absorber
from causaldir.regression.additive import fit_additive
from causaldir.regression.settings import MGCV_DEFAULT

# Over all the terms. A fit takes time that is cubic in the coefficients.
_MAX_TOTAL_COEFFICIENTS = 3 * MAX_COEFFICIENTS
_MAX_TOTAL_MATRIX_SIZE = 2 * MAX_MATRIX_SIZE


class CovariateModel:
    """The terms of `adjust`, validated and ready to be fitted."""

    def __init__(self, covariates: Covariates) -> None:
        self.notes: list[str] = []
        self.parametric = covariates.parametric
        self.absorber = Absorber(covariates.absorbed) if covariates.absorbed else None
        self.smoothed_variables = [smooth.variable for smooth in covariates.smooths]
        self.smooths = []
        for variable, formula_settings in covariates.smooths:
            settings = MGCV_DEFAULT.apply_options(None, None, formula_settings, self.notes)
            self.smooths.append(settings.resolve_smooth(variable, self.notes))
        n, parametric_count = self.parametric.shape
        _check_size(parametric_count + sum(smooth.k - 1 for smooth in self.smooths), n)
        self.designs = []
        for smooth, variable in zip(self.smooths, self.smoothed_variables, strict=True):
            self.designs.append(smooth.get_design(variable))
            self.notes += smooth.find_caveats(variable)

    @classmethod
    def from_covariates(cls, covariates: Covariates) -> Self:
        """Return the model of `covariates`, which is built once and cached."""
        return covariates.get_or_compute(cls)

    @property
    def coefficient_count(self) -> int:
        """The number of coefficients, including the absorbed ones but not the intercept."""
        smooth_count = sum(design.coefficient_count for design in self.designs)
        absorbed_count = self.absorber.rank if self.absorber else 0
        return self.parametric.shape[1] + smooth_count + absorbed_count

    def compute_residuals(self, values: Floats) -> Floats:
        """Compute the residuals of `values` from a penalised fit on the terms."""
        if self.absorber and not (self.designs or self.parametric.size):
            return self.absorber.compute_residuals(values)
        return fit_additive(values, self.designs, self.parametric, absorber=self.absorber).residuals

    def compute_unpenalized_residuals(self, columns: Floats) -> Floats:
        """Compute the residuals of each of `columns` from least squares on all the terms."""
        return self._design_absorber.compute_residuals(self._remove_absorbed_terms(columns))

    @cached_property
    def _design_absorber(self) -> Absorber:
        """The absorber of the smooth and parametric columns, net of the absorbed terms."""
        blocks = [design.build_columns(design.basis_matrix) for design in self.designs]
        blocks += [standardize_values(column)[:, None] for column in self.parametric.T]
        matrix = np.hstack([np.empty((len(self.parametric), 0)), *blocks])
        return Absorber(AbsorbedTerms((), self._remove_absorbed_terms(matrix)))

    def _remove_absorbed_terms(self, columns: Floats) -> Floats:
        return self.absorber.compute_residuals(columns) if self.absorber else columns


def _check_size(coefficient_count: int, n: int) -> None:
    """Raise `DataError` if the model is too large, before any spline basis is built."""
    limit = min(_MAX_TOTAL_COEFFICIENTS, _MAX_TOTAL_MATRIX_SIZE // n)
    if coefficient_count > limit:
        raise DataError(
            f"The covariates have {coefficient_count:,} coefficients in all, but the limit for "
            f"{n:,} rows is {limit:,}. Use fewer terms, or a smaller k in each s()."
        )

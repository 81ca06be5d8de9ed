"""The design of the covariates, without aliased columns, for fitted rows and for new rows."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from causaldir.core.arrays import Floats, Ints, Mask, compute_std, standardize_values
from causaldir.core.errors import DataError
from causaldir.core.messages import format_names
from causaldir.core.sample import MAX_COEFFICIENTS, MAX_MATRIX_SIZE, Covariates, SmoothCovariate
from causaldir.core.variable import MAX_DATA_MAGNITUDE, Variable
from causaldir.formula.dataset import Dataset
from causaldir.formula.factors import align_categories, convert_to_factor
from causaldir.formula.labels import format_level

_PATSY_COLUMN = re.compile(r"f(\d+)(?:\[(?:T\.)?(\d+)\])?")
ALIASING_TOLERANCE = 1e-7  # of a column's standard deviation; R's tolerance in `lm`
_MIN_SQUARED_DISTANCE = 1e-12  # between standardised columns; above their rounding error
_CYCLIC_BASES = ("cc", "cp")  # the only smooths that do not include their linear term
# The product of |mean| / sd over an interaction's variables, above which it is nearly collinear
# with its margins. Below it nothing is centred, so that the coefficients are R's.
_MAX_RELATIVE_OFFSET = 1e4


class Polynomial(NamedTuple):
    """R's `poly`: a polynomial basis that is orthonormal over the values of one variable."""

    domain: tuple[float, float]
    chebyshev_coefficients: Floats

    @classmethod
    def from_variable(cls, variable: Variable, degree: int) -> "Polynomial":
        finite = variable.select_rows(np.flatnonzero(np.isfinite(variable.values)))
        if len(np.unique(finite.values)) <= degree:
            raise DataError(
                f"poly() of degree {degree} needs more distinct values than {variable.name!r} has. "
                "Reduce the degree."
            )
        domain = finite.check_variation().values.min(), finite.values.max()
        r_factor = np.linalg.qr(cls(domain, np.eye(degree + 1))(finite.values)).R
        return cls(domain, np.linalg.pinv(r_factor)[:, 1:] * np.sign(r_factor.diagonal()[1:]))

    def __call__(self, values: Floats) -> Floats:
        scaled = np.polynomial.polyutils.mapdomain(values, self.domain, (-1, 1))
        basis = np.polynomial.chebyshev.chebvander(scaled, len(self.chebyshev_coefficients) - 1)
        return basis @ self.chebyshev_coefficients


class NumericCovariate(NamedTuple):
    """A numeric covariate, which may be written `poly(z, degree)`."""

    variable: Variable
    polynomial: Polynomial | None = None

    @property
    def is_missing(self) -> Mask:
        return np.isnan(self.variable.values)

    def select_rows(self, rows: Ints) -> "NumericCovariate":
        return self._replace(variable=self.variable.select_rows(rows))


class FactorCovariate(NamedTuple):
    """A categorical covariate, with the function that computes its labels for new rows."""

    labels: pd.Categorical
    transform: Callable[[Dataset], Any] | None

    @classmethod
    def from_column(cls, column: pd.Series, notes: list[str]) -> "FactorCovariate":
        return cls(convert_to_factor(column, notes), partial(_read_new_labels, str(column.name)))

    @property
    def is_missing(self) -> Mask:
        return self.labels.codes < 0

    def select_rows(self, rows: Ints) -> "FactorCovariate":
        return self._replace(labels=self.labels[rows])


ParametricCovariate = NumericCovariate | FactorCovariate


class Design(NamedTuple):
    """The covariates on some rows, or None if all are aliased, with what was dropped or centred."""

    covariates: Covariates | None
    notes: list[str]


class _Coding(NamedTuple):
    """The encoding of one covariate as columns of the model matrix. It holds no data."""

    name: str
    transform: Any
    polynomial: Polynomial | None = None
    levels: pd.CategoricalDtype | None = None
    center: float = 0.0

    def encode_values(self, values: Any) -> Any:
        """Convert `values` to the input that patsy expects for this covariate."""
        if self.levels is None:
            return self.polynomial(values) if self.polynomial else values - self.center
        codes = align_categories(pd.Series(values, name=self.name), self.levels).cat.codes
        return pd.Categorical.from_codes(codes, range(len(self.levels.categories)))

    @property
    def column_count(self) -> float:
        if self.levels is None:
            return self.polynomial.chebyshev_coefficients.shape[1] if self.polynomial else 1.0
        return len(self.levels.categories)

    def format_column_name(self, index: str) -> str:
        if self.levels is None:
            return f"{self.name}{int(index) + 1}" if self.column_count > 1 else self.name
        return self.name + format_level(self.levels.categories[int(index)])


def build_design(
    covariates: dict[str, ParametricCovariate],
    terms: list[list[str]],
    smooths: list[SmoothCovariate],
    n: int,
) -> Design:
    """Build and validate the design of `n` complete rows. Each term lists `covariates` by name."""
    centers = _choose_centers(covariates, terms, smooths)
    notes = [
        f"{name!r} was centred at {center:.15g}, as its offset makes an interaction nearly "
        "collinear. That changes the coefficients, but not the fit."
        for name, center in centers.items()
    ]
    full = _build_parametric_part(covariates, terms, centers, n)
    smooths, aliased_names = _drop_aliased_smooths(smooths)
    linear_parts = [
        smooth.variable.values
        for smooth in smooths
        if smooth.settings.get("bs") not in _CYCLIC_BASES
    ]
    is_aliased = _find_aliased_columns([*linear_parts, *full.parametric.T], n)[len(linear_parts) :]
    aliased_names += [full.column_names[index] for index in np.flatnonzero(is_aliased).tolist()]
    # A factor with one level has no column.
    aliased_names += [term for term in full.term_order if term not in full.terms]
    if aliased_names:
        notes.append(
            "Dropped from the covariates as aliased (constant, or collinear with the other "
            f"terms): {format_names(aliased_names)}."
        )
    kept_indices = np.flatnonzero(~is_aliased).tolist()
    if not (smooths or kept_indices):
        return Design(None, notes)
    kept_terms = [full.terms[index] for index in kept_indices]
    reduced = replace(
        full,
        parametric=full.parametric[:, kept_indices] if is_aliased.any() else full.parametric,
        terms=kept_terms,
        smooths=smooths,
        column_names=[full.column_names[index] for index in kept_indices],
        linear_terms={
            name: covariate.variable
            for name, covariate in covariates.items()
            if isinstance(covariate, NumericCovariate) and name in kept_terms
        },
    )
    return Design(reduced, notes)


def _build_parametric_part(
    covariates: dict[str, ParametricCovariate],
    terms: list[list[str]],
    centers: dict[str, float],
    n: int,
) -> Covariates:
    """Build every column of the parametric `terms`, including the aliased ones."""
    if not terms:
        return Covariates(np.empty((n, 0)), [], [])
    codings, values = zip(*map(_make_coding, covariates, covariates.values()), strict=True)
    codings = tuple(coding._replace(center=centers.get(coding.name, 0.0)) for coding in codings)
    names = list(covariates)
    term_indices = [list(map(names.index, term)) for term in terms]
    sizes = [np.prod([float(codings[i].column_count) for i in term]) for term in term_indices]
    if sum(sizes) > min(MAX_COEFFICIENTS, MAX_MATRIX_SIZE / n, n):
        raise DataError(
            f"The covariates need about {sum(sizes):,.0f} columns, {max(sizes):,.0f} of them for "
            f"{':'.join(terms[int(np.argmax(sizes))])!r}, which is too many for {n:,} rows "
            f"(the limit is {MAX_COEFFICIENTS}). Drop terms, or merge levels."
        )
    matrix, column_names, column_terms = _build_model_matrix(codings, term_indices, values)
    if not np.abs(matrix).max(initial=0) < MAX_DATA_MAGNITUDE:
        raise DataError("An interaction in `adjust` overflows. Rescale its variables.")
    return Covariates(
        matrix,
        column_terms,
        [],
        column_names=column_names,
        term_order=[":".join(term) for term in sorted(terms, key=len)],
        transform=partial(_build_new_columns, codings, term_indices),
    )


def _choose_centers(
    covariates: dict[str, ParametricCovariate],
    terms: list[list[str]],
    smooths: list[SmoothCovariate],
) -> dict[str, float]:
    """Choose a centre for each variable whose offset makes an interaction ill-conditioned.

    Centring preserves the column space only if each term of the variable has its margin without
    that variable in the model.
    """
    interactions = [set(term) for term in terms if len(term) > 1]
    variables = {
        name: covariate.variable
        for name, covariate in covariates.items()
        if isinstance(covariate, NumericCovariate)
        and any(name in term for term in interactions)
        and not (covariate.polynomial or _is_constant(covariate.variable))
    }
    offsets = {
        name: max(abs(float(variable.values.mean())) / compute_std(variable.values), 1.0)
        for name, variable in variables.items()
    }
    margins = {*map(frozenset, terms), *(frozenset([smooth.variable.name]) for smooth in smooths)}
    centers = {}
    for name, variable in variables.items():
        own_terms = [term for term in interactions if name in term]
        offset = max(math.prod(offsets.get(other, 1.0) for other in term) for term in own_terms)
        has_margins = all(term - {name} in margins for term in own_terms)
        if offset > _MAX_RELATIVE_OFFSET and offsets[name] > 1 and has_margins:
            centers[name] = float(np.median(variable.values))
    return centers


def _drop_aliased_smooths(
    smooths: list[SmoothCovariate],
) -> tuple[list[SmoothCovariate], list[str]]:
    """Drop each smooth of a constant, or of an earlier smooth's variable in other units.

    Return the other smooths, and the names of those dropped.
    """
    kept: list[SmoothCovariate] = []
    kept_columns: list[Floats] = []
    aliased_names = []
    for smooth in smooths:
        if not _is_constant(smooth.variable):
            column = standardize_values(smooth.variable.values)
            if not any(
                earlier.settings == smooth.settings and _is_proportional(column, earlier_column)
                for earlier, earlier_column in zip(kept, kept_columns, strict=True)
            ):
                kept.append(smooth)
                kept_columns.append(column)
                continue
        aliased_names.append(f"s({smooth.variable.name})")
    return kept, aliased_names


def _is_proportional(first: Floats, second: Floats) -> bool:
    """Return whether two standardised columns are equal, up to their sign."""
    return 2 * (1 - abs(float(first @ second)) / len(first)) < _MIN_SQUARED_DISTANCE


def _find_aliased_columns(columns: list[Floats], n: int) -> Mask:
    """Find the `columns` that are linear combinations of the intercept and the earlier columns."""
    matrix = np.column_stack([np.ones(n), *map(standardize_values, columns)])
    # The columns of R have the same inner products, in fewer rows.
    remainders = np.asarray(np.linalg.qr(matrix, "r")) / math.sqrt(n)
    is_aliased = np.ones(matrix.shape[1], bool)
    for index, remainder in enumerate(remainders.T):
        if (norm := np.linalg.norm(remainder)) >= ALIASING_TOLERANCE:
            is_aliased[index] = False
            later = remainders[:, index + 1 :]
            later -= np.outer(remainder, remainder @ later / norm**2)
    return is_aliased[1:]


def _is_constant(variable: Variable) -> bool:
    """Return whether `variable` is constant. Raise `DataError` if it is infinite or extreme."""
    if np.isfinite(variable.values).all() and variable.distinct_count == 1:
        return True
    variable.check_variation()
    return False


def _make_coding(name: str, covariate: ParametricCovariate) -> tuple[_Coding, Any]:
    """Validate `covariate`, and return its coding and its values."""
    if isinstance(covariate, NumericCovariate):
        variable = covariate.variable
        values = variable.values
        if _is_constant(variable):
            values = np.full(len(values), values[0])  # without any floating-point error
        return _Coding(name, variable.transform, covariate.polynomial), values
    labels = covariate.labels.remove_unused_categories()
    return _Coding(name, covariate.transform, levels=labels.dtype), labels


def _read_new_labels(name: str, dataset: Dataset) -> Any:
    return dataset.get_column(dataset.find_column(name)).array


def _build_model_matrix(
    codings: Any, terms: list[list[int]], values: Any
) -> tuple[Floats, list[str], list[str]]:
    """Build the treatment-coded matrix without intercept, with each column's R name and term.

    A row with a missing value is NaN.
    """
    from patsy import INTERCEPT, LookupFactor, ModelDesc, Term, dmatrix

    data = {f"f{i}": codings[i].encode_values(column) for i, column in enumerate(values)}
    patsy_terms = [Term([LookupFactor(f"f{i}") for i in term]) for term in terms]
    with np.errstate(all="ignore"):
        design = dmatrix(ModelDesc([], [INTERCEPT, *patsy_terms]), data, return_type="dataframe")
    column_names = []
    for patsy_name in design.columns[1:]:
        factors = _PATSY_COLUMN.findall(patsy_name)
        column_names.append(":".join(codings[int(i)].format_column_name(j) for i, j in factors))
    column_terms = []
    for term, columns in list(design.design_info.term_slices.items())[1:]:
        term_name = ":".join(codings[int(factor.name()[1:])].name for factor in term.factors)
        column_terms += [term_name] * (columns.stop - columns.start)
    return design.reindex(range(len(values[0]))).to_numpy()[:, 1:], column_names, column_terms


def _build_new_columns(codings: Any, terms: list[list[int]], dataset: Dataset) -> dict[str, Floats]:
    values = [coding.transform(dataset) for coding in codings]
    matrix, column_names, _ = _build_model_matrix(codings, terms, values)
    return dict(zip(column_names, matrix.T, strict=True))

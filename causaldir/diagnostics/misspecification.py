"""Terms of `adjust` that are too inflexible, and so leave residual confounding."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from causaldir.core.arrays import Floats, Ints
from causaldir.core.sample import AbsorbedTerms, Covariates, Sample, SmoothCovariate
from causaldir.core.variable import Variable
from causaldir.core.verdicts import ReasonCode
from causaldir.diagnostics.finding import Finding, TestableFinding, make_reanalysis_test
from causaldir.diagnostics.hints import format_literal
from causaldir.preprocessing.prepare import PreparedPair, check_residual_df
from causaldir.regression.adjustment import get_covariate_residuals
from causaldir.regression.covariate_model import CovariateModel
from causaldir.regression.lack_of_fit import assign_bins, compute_lack_of_fit
from causaldir.regression.location_scale.kernels import compute_p_spline_fit, scale_to_positions
from causaldir.regression.settings import MGCV_DEFAULT, Smooth

_LACK_OF_FIT_ALPHA = 0.005  # for each test; a covariate gets up to four
_MIN_EXPLAINED_FRACTION = 0.002  # of the residual variance; with very many rows less is significant
_MIN_ROWS_PER_LEVEL = 3  # on average, for whole numbers to be read as a factor's levels
_MAX_FACTOR_LEVELS = 400  # so that `adjust` accepts the hint
_LINEAR_BIN_COUNT = 8  # which resolves a curve, and keeps the power of a test with few df
_BINS_PER_COEFFICIENT = 4  # for a smooth
_K_MULTIPLIER = 3  # for a smooth that needs a larger basis
_MIN_ROWS_PER_COEFFICIENT = 4  # of that larger basis
_MIN_LEVELS = 3  # a linear term fits two levels exactly


class Replacement(NamedTuple):
    """A more flexible term for one covariate."""

    term: str
    """The name of the term that it replaces."""
    variable: Variable
    smooth_settings: dict[str, str | int] | None
    """None for a factor."""

    def format_term(self, source: str) -> str:
        """Return the new term, for a covariate that is written `source`."""
        if self.smooth_settings is None:
            return f"factor({source})"
        settings = "".join(f", {name}={value!r}" for name, value in self.smooth_settings.items())
        return f"s({source}{settings})"


def check_covariate_terms(prepared: PreparedPair) -> Iterator[TestableFinding]:
    """Find the covariates whose terms leave a pattern in the residuals of x or y."""
    sample, pair = prepared.sample, prepared.pair
    if not (pair.adjustment and (replacements := sample.get_or_compute(find_replacements))):
        return
    terms = {}
    for replacement in replacements:
        source = pair.adjustment.get_variable_source(replacement.variable.name)
        terms[replacement.term] = replacement.format_term(source)
    arguments = f"adjust={format_literal(pair.adjustment.format_with_terms(terms))}"
    if pair.panel_index and (columns := pair.panel_index.cluster_columns):
        # The clusters may have been given as a term of `adjust`.
        literals = ", ".join(map(format_literal, columns))
        arguments += f", cluster=[{literals}]" if len(columns) > 1 else f", cluster={literals}"
    finding = Finding(
        ReasonCode.RESIDUAL_CONFOUNDING,
        f"The residuals show lack of fit in {', '.join(terms)}",
        f"with {', '.join(terms.values())}",
        f"Pass {arguments}.",
    )
    build_sample = partial(_replace_terms, sample, replacements)
    yield TestableFinding(finding, make_reanalysis_test(build_sample))


def describe_small_bases(sample: Sample) -> list[str]:
    """Name each smooth in `adjust` whose basis dimension is too small."""
    replacements = sample.get_or_compute(find_replacements) if sample.covariates else []
    return [
        f"The residuals show that k is too small for {term}. Raise it to k={settings['k']} in "
        "`adjust`."
        for term, _, settings in replacements
        if settings and "k" in settings
    ]


def find_replacements(sample: Sample) -> list[Replacement]:
    """Test each numeric covariate for lack of fit, and choose a term that would remove it."""
    if not (covariates := sample.covariates):
        return []
    residuals = [variable.values for variable in get_covariate_residuals(sample)]
    terms: list[tuple[str, Variable, Smooth | None]]
    terms = [(term, variable, None) for term, variable in covariates.linear_terms.items()]
    fitted_smooths = CovariateModel.from_covariates(covariates).smooths
    for (variable, _), smooth in zip(covariates.smooths, fitted_smooths, strict=True):
        terms.append((f"s({variable.name})", variable, smooth))
    candidates = (_find_replacement(*term, residuals) for term in terms)
    return [replacement for replacement in candidates if replacement]


def _find_replacement(
    term: str, variable: Variable, smooth: Smooth | None, residuals: list[Floats]
) -> Replacement | None:
    levels, level_count = variable.levels, len(variable.levels.counts)
    if level_count < _MIN_LEVELS:
        return None
    bins = assign_bins(levels, _BINS_PER_COEFFICIENT * smooth.k if smooth else _LINEAR_BIN_COUNT)
    max_levels = min(len(bins) / _MIN_ROWS_PER_LEVEL, _MAX_FACTOR_LEVELS)
    is_factor_candidate = level_count <= max_levels and (variable.values % 1 == 0).all()
    if is_factor_candidate and any(_has_lack_of_fit(values, levels.codes) for values in residuals):
        if level_count <= MGCV_DEFAULT.k or any(
            _is_rough(values, variable) for values in residuals
        ):
            return Replacement(term, variable, None)
    elif not any(_has_lack_of_fit(values, bins) for values in residuals):
        return None
    if smooth is None:
        return Replacement(term, variable, {})
    k = min(_K_MULTIPLIER * smooth.k, level_count, len(bins) // _MIN_ROWS_PER_COEFFICIENT)
    if k <= smooth.k or smooth.knots:
        return None
    basis: dict[str, str | int] = {} if smooth.bs == MGCV_DEFAULT.bs else {"bs": smooth.bs}
    return Replacement(term, variable, {"k": k} | basis)


def _has_lack_of_fit(residuals: Floats, groups: Ints) -> bool:
    test = compute_lack_of_fit(residuals, groups)
    return test.p_value < _LACK_OF_FIT_ALPHA and test.explained_fraction > _MIN_EXPLAINED_FRACTION


def _is_rough(residuals: Floats, variable: Variable) -> bool:
    """Return whether the mean `residuals` of the levels vary as labels would, and not smoothly.

    The lack-of-fit test is applied after removing a cubic spline of the default basis dimension.
    """
    levels = variable.levels
    position = scale_to_positions(levels.values)
    fitted = compute_p_spline_fit(position[levels.codes], residuals, MGCV_DEFAULT.k)
    return _has_lack_of_fit(residuals - fitted, levels.codes)


def _replace_terms(sample: Sample, replacements: list[Replacement]) -> Sample:
    """Build the sample of the model with `replacements`.

    A factor is absorbed, which gives the residuals of its dummies and tolerates aliased columns.
    """
    covariates = sample.covariates
    assert covariates
    replaced_terms = {replacement.term for replacement in replacements}
    kept_indices = [
        index for index, term in enumerate(covariates.terms) if term not in replaced_terms
    ]
    smooths = [
        smooth
        for smooth in covariates.smooths
        if f"s({smooth.variable.name})" not in replaced_terms
    ]
    absorbed = covariates.absorbed
    for _, variable, settings in replacements:
        if settings is not None:
            smooths.append(SmoothCovariate(variable, settings))
        else:
            factors, columns = absorbed or AbsorbedTerms((), np.empty((sample.n, 0)))
            absorbed = AbsorbedTerms((*factors, variable.levels.codes), columns)
    terms = [covariates.terms[index] for index in kept_indices]
    flexible_sample = replace(
        sample,
        covariates=Covariates(covariates.parametric[:, kept_indices], terms, smooths, absorbed),
    )
    check_residual_df(flexible_sample)
    return flexible_sample

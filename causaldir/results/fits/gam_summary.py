"""The summary of an additive model, as in mgcv's `summary.gam`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtr

from causaldir.core.arrays import compute_std
from causaldir.regression.spline import SplineFit
from causaldir.regression.term_tests import run_smooth_tests
from causaldir.results.formats.content import TextTable
from causaldir.results.formats.text import format_pvalue
from causaldir.results.summary import Summary

_ABSORBED_TERMS_NOTE = (
    "Clusters, trend, season and lags were projected out, so they have no line here. The tests "
    "take the rows that are left as independent. Predictions omit those terms, so prediction "
    "intervals add their standard deviation, {:#.4g}, to that of the noise."
)


@dataclass(frozen=True, repr=False, eq=False)
class GamSummary(Summary):
    """The printable summary of an additive model, with its unrounded statistics."""

    coefficients: pd.DataFrame
    """mgcv's `p.table`: estimate, std_error, t and p_value, by R's name of each coefficient."""
    smooths: pd.DataFrame
    """mgcv's `s.table`: edf, ref_df, F and p_value."""
    r_squared: float
    """The adjusted R-squared."""
    deviance_explained: float
    scale: float
    """The estimated variance of the noise."""
    n: int


def summarize_gam(fit: SplineFit) -> GamSummary:
    """Summarise `fit`, the additive model of one direction."""
    sample, covariates = fit.sample, fit.sample.covariates
    smoothed_variables = [
        sample.predictor,
        *(fit.covariate_model.smoothed_variables if fit.covariate_model else ()),
    ]
    smooths = pd.DataFrame(
        run_smooth_tests(fit.additive_fit, fit.designs, fit.noise_sd, fit.residual_df),
        index=[f"s({variable.name})" for variable in smoothed_variables],
        columns=["edf", "ref_df", "F", "p_value"],
    )
    column_terms = [*(covariates.terms if covariates else ()), "1"]
    term_order = ["1", *(covariates.term_order if covariates else ())]
    row_order = np.argsort([term_order.index(term) for term in column_terms], kind="stable")
    coefficients = run_coefficient_tests(fit).iloc[row_order].dropna()
    parametric_terms = [term for term in term_order[1:] if term in column_terms]
    formula = f"{sample.response.name} ~ {' + '.join([*smooths.index, *parametric_terms])}"

    unexplained_fraction = (compute_std(fit.residuals) / compute_std(sample.response.values)) ** 2
    deviance_explained = 1 - unexplained_fraction
    r_squared = 1 - unexplained_fraction * (sample.n - 1) / fit.residual_df
    scale = fit.noise_sd * fit.noise_sd
    fit_text = f"{deviance_explained:.1%}, adjusted R-squared = {r_squared:.3f}"
    has_absorbed_terms = covariates and covariates.absorbed
    return GamSummary(
        title="Additive model (Gaussian, identity link)",
        facts=[("formula", formula), ("deviance explained", fit_text)],
        tables=[_format_coefficients(coefficients), _format_smooths(smooths)],
        paragraphs=[_ABSORBED_TERMS_NOTE.format(fit.absorbed_sd)] if has_absorbed_terms else [],
        footer=[f"{fit.smooth.criterion}, scale estimate = {scale:.5g}, n = {sample.n:,}"],
        coefficients=coefficients,
        smooths=smooths,
        r_squared=r_squared,
        deviance_explained=deviance_explained,
        scale=scale,
        n=sample.n,
    )


def run_coefficient_tests(fit: SplineFit) -> pd.DataFrame:
    """Run a t-test of each parametric coefficient of `fit`. The intercept is last."""
    additive, covariates = fit.additive_fit, fit.sample.covariates
    names = [*(covariates.column_names if covariates else ()), "(Intercept)"]
    parametric = slice(-len(names), None)
    estimates = additive.coefficients[parametric]
    std_errors = fit.noise_sd * np.sqrt(np.abs(additive.unit_covariance.diagonal()[parametric]))
    with np.errstate(all="ignore"):  # a term that the clusters absorb has no estimate
        t = np.where(additive.gram.diagonal()[parametric] > 0, estimates / std_errors, np.nan)
    p_values = 2 * stdtr(fit.residual_df, -np.abs(t))
    columns = {"estimate": estimates, "std_error": std_errors, "t": t, "p_value": p_values}
    return pd.DataFrame(columns, index=names)


def _format_coefficients(coefficients: pd.DataFrame) -> TextTable:
    table = [["coefficient", "estimate", "std. error", "t", "p-value"]]
    for name, row in coefficients.iterrows():
        cells = f"{row.estimate:#.5g}", f"{row.std_error:#.5g}", f"{row.t:.3f}"
        table.append([name, *cells, format_pvalue(row.p_value)])
    return table


def _format_smooths(smooths: pd.DataFrame) -> TextTable:
    table = [["smooth", "edf", "ref. df", "F", "p-value"]]
    for name, row in smooths.iterrows():
        cells = f"{row.edf:.3f}", f"{row.ref_df:.3f}", f"{row.F:.3f}"
        table.append([name, *cells, format_pvalue(row.p_value)])
    return table

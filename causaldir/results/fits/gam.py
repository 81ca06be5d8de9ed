"""Spline fits as pygam models. A later `fit` or `gridsearch` uses pygam's solver."""

import math
from typing import Any, NoReturn, Self

import numpy as np
import pygam
from scipy import sparse

from causaldir.core.arrays import Floats, compute_std
from causaldir.core.errors import ArgumentError
from causaldir.core.variable import Knots
from causaldir.formula.new_rows import FeatureReader, accept_frames
from causaldir.regression.frame_estimator import clone_pygam
from causaldir.regression.model_interface import RegressorTags
from causaldir.regression.smooth_design import SmoothDesign
from causaldir.regression.spline import SplineFit
from causaldir.results.fits.gam_summary import GamSummary, run_coefficient_tests, summarize_gam

# The settings of pygam's B-splines that do not apply to mgcv's bases, with their neutral values.
_UNSUPPORTED_SETTINGS = {
    "constraints": [None],
    "penalties": ["auto"],
    "dtype": "numerical",
    "spline_order": 3,
    "basis": None,
    "by": None,
}
# At this value the curve is linear to 13 digits. A larger one would make pygam's SVD inaccurate.
_MAX_LOG_LAMBDA = 30
_GCV_GAMMA = 1.4  # the factor by which pygam inflates the edf in GCV


class SmoothTerm(pygam.terms.Term):
    """The pygam term for mgcv's `s(x, k=n_splines, bs=bs, sp=lam)`."""

    spline_order = 3
    basis = None
    by = None

    def __init__(
        self,
        feature: int,
        bs: str = "tp",
        n_splines: int = 10,
        criterion: str = "REML",
        knots: Knots = None,
        lam: float = 0.6,
        verbose: bool = False,
    ) -> None:
        self.bs = bs
        self.n_splines = n_splines
        self.criterion = criterion
        self.knots = knots
        self._name = "causaldir_smooth"
        self._minimal_name = "s"
        super().__init__(feature, lam, verbose=verbose)
        self._exclude += ["fit_linear", "fit_splines", *_UNSUPPORTED_SETTINGS]

    @property
    def n_coefs(self) -> int:
        return self.design_.coefficient_count

    def compile(self, X: Floats, verbose: bool = False) -> Self:
        for name, neutral_value in _UNSUPPORTED_SETTINGS.items():
            if getattr(self, name) != neutral_value:
                _raise_unsupported_setting(name)
        x = X[:, self.feature].astype(float)
        self.design_ = SmoothDesign(x, self.bs, self.n_splines, self.criterion, self.knots)
        self.edge_knots_ = np.array([x.min(), x.max()])
        return self

    def build_columns(self, X: Floats, verbose: bool = False) -> Any:
        basis_rows = self.design_.basis.evaluate_basis(X[:, self.feature].astype(float))
        return sparse.csc_array(self.design_.build_columns(basis_rows))

    def build_penalties(self, verbose: bool = False) -> Any:
        is_penalized = np.arange(self.n_coefs) < self.design_.rank
        return sparse.csc_array(np.diag(is_penalized * self.lam[0] / self.design_.sp_per_lambda))


pygam.terms.TERMS["causaldir_smooth"] = SmoothTerm


class SmoothGAM(RegressorTags, pygam.LinearGAM):
    """A `LinearGAM` with mgcv's smooths, and each `lam` selected by mgcv's criterion.

    Every `X` may be an array of features, or a data frame with the original columns.
    """

    _reader: FeatureReader | None = None
    _summary: GamSummary | None = None

    predict = accept_frames(pygam.LinearGAM.predict)
    predict_mu = accept_frames(pygam.LinearGAM.predict_mu)
    confidence_intervals = accept_frames(pygam.LinearGAM.confidence_intervals)
    prediction_intervals = accept_frames(pygam.LinearGAM.prediction_intervals)
    partial_dependence = accept_frames(pygam.LinearGAM.partial_dependence)
    score = accept_frames(pygam.LinearGAM.score)
    loglikelihood = accept_frames(pygam.LinearGAM.loglikelihood)
    deviance_residuals = accept_frames(pygam.LinearGAM.deviance_residuals)

    def summary(self) -> Any:
        """Return mgcv's summary. After a later `fit` or `gridsearch`, print pygam's instead."""
        return self._summary or super().summary()

    @accept_frames
    def fit(self, X: Any, y: Any, weights: Any = None) -> Self:
        self._summary = None
        return super().fit(X, y, weights)

    @accept_frames
    def sample(
        self,
        X: Any,
        y: Any,
        quantity: str = "y",
        sample_at_X: Any = None,
        weights: Any = None,
        n_draws: int = 100,
        n_bootstraps: int = 5,
        objective: str = "auto",
    ) -> Floats:
        """Draw from the posterior as pygam does. With absorbed terms, `lam` is held fixed."""
        if getattr(self, "statistics_", {}).get("absorbed_scale"):
            n_bootstraps = min(n_bootstraps, 1)  # any further one would refit without those terms
        return super().sample(
            X, y, quantity, sample_at_X, weights, n_draws, n_bootstraps, objective
        )

    @accept_frames
    def gridsearch(
        self, X: Any, y: Any, weights: Any = None, *args: Any, **param_grids: Any
    ) -> Any:
        """Run pygam's search, but raise for an unsupported setting, which it silently skips."""
        unsupported = [name for name in param_grids if name in _UNSUPPORTED_SETTINGS]
        if unsupported and any(isinstance(term, SmoothTerm) for term in self.terms):
            _raise_unsupported_setting(unsupported[0])
        return super().gridsearch(X, y, weights, *args, **param_grids)

    def __sklearn_clone__(self) -> Self:
        clone = clone_pygam(self)
        clone._summary = None
        return clone


def convert_to_pygam(spline: SplineFit) -> SmoothGAM:
    """Convert `spline` to a pygam model whose smoothed features precede the parametric ones."""
    fit, features = spline.additive_fit, spline.features
    smooths = [spline.smooth, *(spline.covariate_model.smooths if spline.covariate_model else ())]
    lambdas = np.exp(fit.log_lambda.clip(max=_MAX_LOG_LAMBDA))
    terms = []
    for i, smooth in enumerate(smooths):
        lam = float(lambdas[i] * spline.designs[i].sp_per_lambda)
        terms.append(SmoothTerm(i, smooth.bs, smooth.k, smooth.criterion, smooth.knots, lam))
    terms += [pygam.l(i, lam=0) for i in range(len(smooths), features.shape[1])]
    # pygam's solver is not run: it lacks the absorbed terms, and adds a ridge penalty.
    model = SmoothGAM(pygam.terms.TermList(*terms, pygam.terms.Intercept()).compile(features))
    model._reader = FeatureReader.from_sample(spline.sample)
    model._summary = summarize_gam(spline)
    model.link = pygam.links.IdentityLink()
    model.coef_ = fit.coefficients.copy()
    model.statistics_ = _compute_statistics(spline, model._summary)
    # pygam draws and bounds new responses with this scale, around predictions without those terms.
    model.distribution.scale = math.hypot(spline.noise_sd, model.statistics_["absorbed_scale"])
    return model


def _compute_statistics(spline: SplineFit, summary: GamSummary) -> dict[str, Any]:
    """Compute pygam's `statistics_`, by its definitions, for the model that `summary` describes."""
    fit, n, scale = spline.additive_fit, summary.n, spline.noise_sd
    edf = n - spline.residual_df
    deviance, null_deviance = (
        n * (compute_std(values) / scale) ** 2
        for values in (fit.residuals, spline.sample.response.values)
    )
    saturated_likelihood = -n * np.log(scale * math.sqrt(2 * math.pi))
    log_likelihood = saturated_likelihood - deviance / 2
    null_likelihood = saturated_likelihood - null_deviance / 2
    aic = 2 * (edf + 1 - log_likelihood)
    with np.errstate(all="ignore"):  # the units may be extreme, or the fit saturated
        return {
            "n_samples": n,
            "m_features": spline.features.shape[1],
            "edof_per_coef": fit.coefficient_edf,
            "edof": edf,
            "scale": scale,
            "absorbed_scale": spline.absorbed_sd,
            "cov": fit.unit_covariance * summary.scale,
            "se": scale * np.sqrt(np.abs(fit.unit_covariance.diagonal())),
            "AIC": aic,
            "AICc": aic + np.divide(2 * (edf + 1) * (edf + 2), n - edf - 2),
            "pseudo_r2": {
                "explained_deviance": summary.deviance_explained,
                "McFadden": log_likelihood / null_likelihood,
                "McFadden_adj": 1 - (log_likelihood - edf) / null_likelihood,
            },
            "GCV": np.divide(n * deviance * summary.scale, (n - _GCV_GAMMA * edf) ** 2),
            "UBRE": None,
            "loglikelihood": log_likelihood,
            "deviance": deviance,
            "p_values": [*summary.smooths.p_value, *run_coefficient_tests(spline).p_value],
        }


def _raise_unsupported_setting(name: str) -> NoReturn:
    raise ArgumentError(
        f"`{name}` does not apply to mgcv's smooths. Use a pygam spline term for that feature, "
        f"as in pygam.s(0, {name}=...)."
    )

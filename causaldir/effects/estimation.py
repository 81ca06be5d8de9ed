"""Effects with their intervals, the adjusted curve, and the cases in which one number misleads."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from causaldir.core.arrays import Floats
from causaldir.core.errors import DataError
from causaldir.core.evidence import MIN_PVALUE
from causaldir.core.messages import Caveat
from causaldir.core.sample import Sample, SampleStructure
from causaldir.core.sampling import ClusteredSampling
from causaldir.core.variable import Variable, VariableType
from causaldir.effects.calls import format_level_indicator
from causaldir.effects.contrasts import Contrast
from causaldir.effects.model import EffectModel
from causaldir.formula.pair import Pair
from causaldir.preprocessing.clusters import find_cluster_level_variables
from causaldir.preprocessing.prepare import Preparation, restore_sample
from causaldir.regression.lack_of_fit import assign_bins, compute_lack_of_fit

_GRID_SIZE = 25  # quantiles of x, and as many equal steps
_CURVE_QUANTILES = (0.01, 0.99)  # beyond these a smooth rests on a few rows
_MAX_CURVE_ROWS = 5000  # over which each point of a nonlinear model's curve is averaged
# A curve turns if it both rises and falls by this fraction of its range, and by this many
# standard errors; more than 2, since the extremes are selected.
_MIN_TURN_FRACTION, _MIN_TURN_Z = 0.15, 3.0
_OVERLAP_BIN_COUNT = 20
_MAX_EXPLAINED_FRACTION = 0.85  # of x's variance, by one covariate; more means a lack of overlap


class EffectEstimate(NamedTuple):
    """One contrast, under broom's column names. The last four are None if they are withheld."""

    contrast: str
    estimate: float
    std_error: float | None
    conf_low: float | None
    conf_high: float | None
    p_value: float | None

    def withhold_interval(self) -> "EffectEstimate":
        """Return the estimate without the numbers that need independent rows."""
        return EffectEstimate(self.contrast, self.estimate, None, None, None, None)


class AdjustedCurve(NamedTuple):
    """The standardised mean of y at some values of x, with pointwise limits."""

    x: Floats
    labels: list[str] | None
    """The names of the values, if x has levels."""
    mean: Floats
    low: Floats
    high: Floats
    has_turning_point: bool

    def withhold_interval(self) -> "AdjustedCurve":
        """Return the curve with missing limits."""
        missing = np.full(len(self.x), np.nan)
        return self._replace(low=missing, high=missing)


def select_effect_sample(pair: Pair, preparation: Preparation, orientation: int = 0) -> Sample:
    """Return the sample for the effect of x on y, or with `orientation` 1 for the reverse.

    The effect of a cluster-level cause is fitted to the rows, with cluster-robust errors, so that
    each row has the same weight in the estimand.
    """
    sample = restore_sample(pair, preparation).orientations[orientation]
    if (clusters := sample.row_clusters) is None:
        return sample
    unarranged = preparation._replace(structure=SampleStructure())
    row_sample = restore_sample(pair, unarranged).orientations[orientation]
    if row_sample.predictor not in find_cluster_level_variables(row_sample, clusters):
        return sample
    sampling = ClusteredSampling(row_sample.n, clusters)
    return replace(row_sample, sampling=sampling, structure=sample.structure)


def check_response_type(y: Variable) -> None:
    """Raise `DataError` for a nominal `y`, which has no mean."""
    if y.is_nominal:
        raise DataError(
            f"{y.name!r} is nominal, so it has no mean to change. Estimate the effect on one "
            f"level, as in {format_level_indicator(y)}, or give an order with "
            "pandas.Categorical(..., ordered=True)."
        )


def estimate_contrasts(
    model: EffectModel, contrasts: list[Contrast], conf_level: float
) -> list[EffectEstimate]:
    """Estimate each of `contrasts`, with a t interval at `conf_level`."""
    estimates, gradients = [], []
    for contrast in contrasts:
        means, mean_gradients = model.compute_standardized_means(np.array(contrast[:2]))
        estimates.append(float(means[1] - means[0]))
        gradients.append(mean_gradients[1] - mean_gradients[0])
        if not model.is_estimable(gradients[-1]):
            raise DataError(
                f"The contrast {contrast.label} of {model.sample.predictor.name!r} is aliased with "
                "the terms of `adjust` or the clusters. Remove the term that determines it."
            )
    errors = model.compute_standard_errors(gradients)
    return [
        _build_estimate(contrast.label, estimate, *error, conf_level, model.family.mean_range)
        for contrast, estimate, error in zip(contrasts, estimates, errors, strict=True)
    ]


def compute_adjusted_curve(model: EffectModel, conf_level: float) -> AdjustedCurve:
    """Compute the standardised mean of y over the range of x."""
    x = model.sample.predictor
    has_levels = x.is_categorical or x.type is VariableType.ORDINAL
    grid = np.unique(x.values)
    if not has_levels:
        quantiles = np.quantile(x.values, np.linspace(*_CURVE_QUANTILES, _GRID_SIZE))
        if quantiles[0] == quantiles[-1]:
            quantiles = grid[[0, -1]]
        grid = np.union1d(quantiles, np.linspace(quantiles[0], quantiles[-1], _GRID_SIZE))
    step = math.ceil(model.sample.n / _MAX_CURVE_ROWS)
    means, gradients = model.compute_standardized_means(grid, step)
    covariance = gradients @ model.estimate_covariance() @ gradients.T
    std_errors = model.y_scale * np.sqrt(covariance.diagonal().clip(min=0))
    margins = -ndtri((1 - conf_level) / 2) * std_errors
    labels = [x.format_value(value) for value in grid] if has_levels else None
    has_turning_point = not x.is_categorical and _has_turning_point(
        means / model.y_scale, covariance
    )
    low, high = np.clip([means - margins, means + margins], *model.family.mean_range)
    return AdjustedCurve(grid, labels, means, low, high, has_turning_point)


def check_overlap(sample: Sample) -> list[str]:
    """Return a caveat if one covariate nearly determines x, so that the effect is extrapolated."""
    x = sample.predictor
    if not sample.covariates or x.is_nominal:
        return []
    for covariate in sample.covariates.numeric_variables:
        bins = assign_bins(covariate.levels, _OVERLAP_BIN_COUNT)
        if compute_lack_of_fit(x.values, bins).explained_fraction > _MAX_EXPLAINED_FRACTION:
            return [
                Caveat(
                    f"{covariate.name!r} nearly determines {x.name!r}, so the estimate rests on "
                    f"extrapolation: few rows with equal {covariate.name!r} differ in {x.name!r}."
                )
            ]
    return []


def check_contrast_range(x: Variable, contrast: Contrast) -> list[str]:
    """Return a caveat if `contrast` lies outside the observed values of `x`."""
    low, high = x.values.min(), x.values.max()
    if low <= min(contrast[:2]) and max(contrast[:2]) <= high:
        return []
    return [
        Caveat(
            f"`contrast` lies outside the range of {x.name!r}, {low:g} to {high:g}, so the "
            "estimate rests on extrapolation."
        )
    ]


def _build_estimate(
    label: str,
    estimate: float,
    std_error: float,
    df: float,
    conf_level: float,
    mean_range: tuple[float, float],
) -> EffectEstimate:
    margin = -float(stdtrit(df, (1 - conf_level) / 2)) * std_error
    t = abs(estimate) / std_error if std_error else math.inf
    p_value = max(2 * float(stdtr(df, -t)), MIN_PVALUE)
    max_size = mean_range[1] - mean_range[0]
    low, high = max(estimate - margin, -max_size), min(estimate + margin, max_size)
    return EffectEstimate(label, estimate, std_error, low, high, p_value)


def _has_turning_point(means: Floats, covariance: Floats) -> bool:
    """Return whether the curve has both a clear rise and a clear fall between its points."""
    changes = np.triu(means - means[:, None])
    variances = covariance.diagonal() + covariance.diagonal()[:, None] - 2 * covariance
    thresholds = np.maximum(
        _MIN_TURN_Z * np.sqrt(variances.clip(min=0)), _MIN_TURN_FRACTION * np.ptp(means)
    )
    return bool((changes > thresholds).any() and (changes < -thresholds).any())

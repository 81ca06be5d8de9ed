"""The feature matrix of a pair, which is the input of the trained model."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from causaldir.core.arrays import Floats
from causaldir.core.parallel import compute_batch_size, iter_blocks
from causaldir.core.sampling import Sampling
from causaldir.methods.combined.column_features import ColumnProfile, expand_rank_polynomials
from causaldir.methods.combined.fit_features import FittedDirection, extract_fit_features
from causaldir.methods.location_scale.likelihood_ratio import (
    LikelihoodRatio,
    compute_likelihood_ratios,
)
from causaldir.regression.adjustment import Directions

_FEATURE_DECIMALS = 7  # so that rounding error never decides which branch of a tree is taken
_COPULA_DEGREE = 7  # the highest degree of the rank polynomials that summarise the copula
# The entries of the correlations of the first four rank polynomials that are features.
_UPPER_ROWS, _UPPER_COLUMNS = np.triu_indices(4, 1)
_DIAGONAL = np.arange(1, 4)


class PairFeatures(NamedTuple):
    """The features of one pair, and the intermediate results that its evidence reports."""

    matrix: Floats
    """One row for the pair (x, y), and one for the swapped pair (y, x)."""
    direction_names: Mapping[str, Iterable[str]]
    """The names of a direction's features, by group: "fit", "recording" and "shape"."""
    shared_names: Iterable[str]
    """The names of the features that are symmetric in x and y."""
    ratio: LikelihoodRatio
    spearman: float
    curves: Floats
    """The `FittedDirection.curves` of both directions."""

    def get_feature_names(self) -> list[str]:
        """Return the names of the columns of `matrix`."""
        direction_names = [
            f"{group}.{name}" for group, names in self.direction_names.items() for name in names
        ]
        names = []
        for suffix in ("first", "second", "difference"):
            names += [f"{name}.{suffix}" for name in direction_names]
        return names + [f"shared.{name}" for name in self.shared_names]


def extract_features(
    pairs: Sequence[Directions[ColumnProfile]], samplings: Sequence[Sampling]
) -> list[PairFeatures]:
    """Extract the features of `pairs`, which have equally many rows.

    With covariates, the recording features describe the raw columns, and the shape features
    describe their residuals.
    """
    n, pair_count = samplings[0].n, len(pairs)
    column_models = [pair.map_columns(lambda profile: profile.model) for pair in pairs]
    ratios = compute_likelihood_ratios(column_models, samplings)
    directions: list[FittedDirection] = []
    for pair, ratio in zip(pairs, ratios, strict=True):
        directions += map(FittedDirection.from_fit, (pair, pair.swapped), ratio.fits)
    residuals = [profile for pair in pairs for profile in pair.residuals]

    # The axes of `skew_signs` and `scores` are the pair and the direction. Those of `correlations`
    # are the pair, the degree in x and the degree in y.
    skew_signs = np.reshape([profile.skew_sign for profile in residuals], (-1, 2))
    scores = np.outer([ratio.score for ratio in ratios], [1, -1])
    errors = np.array([ratio.standard_error for ratio in ratios])
    correlations = np.array([_compute_rank_correlations(*pair.residuals) for pair in pairs])

    fit_features = {"likelihood_ratio": scores.ravel(), "z": (scores / errors[:, None]).ravel()}
    blocks = list(map(extract_fit_features, iter_blocks(directions, compute_batch_size(n))))
    for name in blocks[0]:
        fit_features[name] = np.concatenate([block[name] for block in blocks])
    fit_features |= _compute_copula_features(correlations, skew_signs.ravel(), n)
    oriented = _orient_correlations(correlations, skew_signs)
    by_direction = [
        oriented[:, _UPPER_ROWS, _UPPER_COLUMNS],
        oriented[:, _UPPER_COLUMNS, _UPPER_ROWS],
    ]
    off_diagonal = np.stack(by_direction, axis=1).reshape(2 * pair_count, -1)
    fit_features |= {f"copula_{index}": values for index, values in enumerate(off_diagonal.T)}
    column_features = [
        [*direction.predictor.recording_features.values(), *residual.shape_features.values()]
        for direction, residual in zip(directions, residuals, strict=True)
    ]
    direction_features = np.hstack([np.transpose(list(fit_features.values())), column_features])

    spearman = correlations[:, 0, 0]
    degrees = np.reshape([len(profile.rank_polynomials) for profile in residuals], (-1, 2))
    shared_features = {
        "log_rows": np.full(pair_count, math.log(n)),
        "log_error_by_row": np.log(errors * math.sqrt(n)),
        "spearman": np.abs(spearman),
        "long_tails_together": spearman * skew_signs.prod(axis=1),
        "dependence": (correlations**2).sum(axis=(1, 2)) - degrees.prod(axis=1) / n,
        "adjusted": np.array([pair.is_adjusted for pair in pairs]),
    }
    shared_features |= {
        f"copula_diagonal_{index}": oriented[:, index, index] for index in _DIAGONAL
    }

    first = direction_features.reshape(pair_count, 2, -1)
    second = first[:, ::-1]
    shared = np.transpose(list(shared_features.values()))[:, None].repeat(2, axis=1)
    matrices = np.concatenate([first, second, first - second, shared], axis=2)
    matrices = matrices.round(_FEATURE_DECIMALS).astype(np.float32)
    names = {
        "fit": [*fit_features],
        "recording": directions[0].predictor.recording_features,
        "shape": residuals[0].shape_features,
    }
    curves = np.array([direction.curves for direction in directions]).reshape(pair_count, 2, 3, -1)
    return [
        PairFeatures(matrices[i], names, [*shared_features], ratio, float(spearman[i]), curves[i])
        for i, ratio in enumerate(ratios)
    ]


def _compute_rank_correlations(x: ColumnProfile, y: ColumnProfile) -> Floats:
    """Compute the correlation of each rank polynomial of `x` with each of `y`."""
    x_polynomials, y_polynomials = expand_rank_polynomials([x, y], _COPULA_DEGREE)
    return x_polynomials @ y_polynomials.T / x_polynomials.shape[1]


def _orient_correlations(correlations: Floats, skew_signs: Floats) -> Floats:
    """Give the `correlations` the signs that they would have if both columns were right-skewed."""
    is_odd_degree = np.arange(_COPULA_DEGREE) % 2 == 0
    x_signs, y_signs = np.where(is_odd_degree, skew_signs.T[:, :, None], 1)
    return correlations * (x_signs[:, :, None] * y_signs[:, None])


def _compute_copula_features(correlations: Floats, skew_signs: Floats, n: int) -> dict[str, Floats]:
    """Measure, by direction, how nonlinear the response's mean rank is in the predictor's."""
    # The correlations of the response's rank with each rank polynomial of the predictor.
    coefficients = np.stack([correlations[:, :, 0], correlations[:, 0]], axis=1)
    coefficients = coefficients.reshape(-1, _COPULA_DEGREE)
    linear, quadratic, cubic = coefficients.T[:3]
    slope_sign = np.tanh(10 * linear)
    nonlinear = coefficients[:, 1:]
    return {
        "rank_quadratic": np.abs(quadratic),
        "rank_quadratic_to_tail": quadratic * skew_signs * slope_sign,
        "rank_cubic": cubic * slope_sign,
        "rank_bends": (n * (nonlinear**2).sum(axis=1) - nonlinear.shape[1]) / math.sqrt(n),
    }

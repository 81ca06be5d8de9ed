"""The features of one column: how it was recorded, and the shape of its distribution.

Only the two features of `_compute_origin_features` depend on a column's units, origin or sign.
Tolerances are not round numbers, so that no ratio of small integers equals one. The model file
stores the features' names and reference values, so any change to one requires retraining.
"""

import copy
import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from causaldir.core.arrays import Floats, Ints
from causaldir.core.cached_property import cached_property
from causaldir.core.levels import Levels
from causaldir.independence.association import compute_rank_polynomials
from causaldir.methods.combined.histogram import (
    Histogram,
    build_histogram,
    compute_histogram_features,
)
from causaldir.regression.location_scale.marginals import ColumnModel

EPSILON = 1e-3  # keeps the logarithms and ratios in the features finite
_GAP_TOLERANCE = 0.0131  # the relative difference below which two gaps count as equal
_MAX_GRID_STEPS = 997.5  # a gap of more grid steps is no evidence of a grid
_CLIP_LIMIT = 20.0  # in units of `Levels.scale`
_CALENDAR_YEARS = (1600, 2100)
_MIN_CALENDAR_GRID_FRACTION, _MIN_EVEN_GRID_FRACTION = 0.49, 0.89
_MAX_RANK_ORIGIN = 1.51  # in grid steps from zero; ranks and quantile bins start at 0, 1/2 or 1

# A column is finely recorded if it has this many levels, and this many steps to a standard
# deviation. Its `_DISCRETE_FEATURES` then tell only the number of digits. So each has a copy that
# is constant for such a column, which the model uses for evidence that rounding does not change.
_MIN_FINE_LEVELS, _MIN_FINE_STEPS = 20, 5
_DISCRETE_FEATURES = """log_distinct share_distinct share_single largest_tie_to_mean count_steps
    count_bends crowding on_grid steps_in_deviation steps_to_end dispersion equal_gaps""".split()
_FINE_VALUE = -20.0  # below every value of those features


class ColumnProfile:
    """The model and the lazily computed features of one column. Arrays are indexed by level."""

    def __init__(self, levels: Levels) -> None:
        self.model = ColumnModel(levels)
        clipped = levels.values.clip(-_CLIP_LIMIT, _CLIP_LIMIT)
        self._std = levels.compute_std(clipped)
        self.standardized = (clipped - levels.compute_mean(clipped)) / self._std

        # Hosking's L-moments, with the Legendre polynomials averaged over each tie.
        proportions = levels.counts / len(levels.codes)
        linear = 2 * levels.ranks - 1
        quadratic = 1.5 * linear**2 + 0.5 * proportions**2 - 0.5
        self._l_scale = levels.compute_mean(linear * self.standardized)
        self._l_skewness = levels.compute_mean(quadratic * self.standardized) / self._l_scale
        self.skew_sign = math.tanh(20 * self._l_skewness)
        """A smooth sign of the skewness: 1 if right-skewed, -1 if left-skewed, 0 if symmetric.

        A feature that changes sign with the column is multiplied by this.
        """

    @property
    def levels(self) -> Levels:
        """The distinct values of the column."""
        return self.model.levels

    @cached_property
    def rank_polynomials(self) -> Floats:
        """The orthonormal polynomials of the ranks, with one row for each degree."""
        return compute_rank_polynomials(self.levels).level_values

    @cached_property
    def recording_features(self) -> dict[str, float]:
        """The features of the ties, the gaps between adjacent levels, and the histogram."""
        features = _compute_tie_features(self.levels, self.skew_sign)
        features |= _compute_gap_features(self.levels, self._std)
        features |= _compute_origin_features(self.model, features["crowding"])
        features |= compute_histogram_features(self.histogram, len(self.levels.codes))
        features["balance"] = self.model.balance_log_odds
        has_fine_step = features["steps_in_deviation"] > math.log(_MIN_FINE_STEPS)
        is_fine = has_fine_step and len(self.levels.counts) >= _MIN_FINE_LEVELS
        return features | {
            f"discrete_{name}": _FINE_VALUE if is_fine else features[name]
            for name in _DISCRETE_FEATURES
        }

    @cached_property
    def histogram(self) -> Histogram:
        """The counts in bins that are independent of the recorded precision."""
        return build_histogram(self.levels)

    @cached_property
    def shape_features(self) -> dict[str, float]:
        """The features of the marginal distribution."""
        levels = self.levels
        features = {"l_scale": self._l_scale, "l_skew": abs(self._l_skewness)}
        features |= _compute_shape_features(self.model, self.standardized, self.skew_sign)
        entropy = levels.compute_mean(self.model.costs) - math.log(levels.scale * self._std)
        return features | {"entropy": entropy}

    def with_codes(self, codes: Ints) -> "ColumnProfile":
        """Return a copy with the permuted level `codes`, which keeps the cached properties."""
        permuted = copy.copy(self)
        permuted.model = self.model.with_codes(codes)
        return permuted


def expand_rank_polynomials(profiles: Sequence[ColumnProfile], max_degree: int) -> Floats:
    """Evaluate the rank polynomials at each row, in an array of shape (profiles, `max_degree`, n).

    A polynomial is zero if the column has too few levels for its degree.
    """
    expanded = np.zeros((len(profiles), max_degree, len(profiles[0].levels.codes)))
    for profile, out in zip(profiles, expanded, strict=True):
        polynomials = profile.rank_polynomials[:max_degree]
        polynomials.take(profile.levels.codes, axis=1, out=out[: len(polynomials)], mode="clip")
    return expanded


def compute_log_correlation_distance(levels: Levels, a: Floats, b: Floats) -> float:
    """Compute log(1 - r), for the correlation r over the rows of `a` and `b`, indexed by level."""
    a = a - levels.compute_mean(a)
    b = b - levels.compute_mean(b)
    weighted = levels.counts * a
    squared_norms = (weighted @ a) * ((levels.counts * b) @ b)
    return math.log(1.0001 - weighted @ b / math.sqrt(squared_norms + 1e-18))


def _compute_tie_features(levels: Levels, skew_sign: float) -> dict[str, float]:
    counts = levels.counts
    n, level_count = len(levels.codes), len(counts)
    differences = counts[1:] - counts[:-1]
    second_differences = differences[1:] - differences[:-1]
    mode_count = counts.max()
    extreme_count = max(counts[0], counts[-1])
    # The logs of these are near 0 for Poisson counts, negative for a design, and positive for
    # digit preference.
    first_dispersion = np.mean(differences**2 / (counts[1:] + counts[:-1]))
    second_dispersion = second_differences @ second_differences / (6 * counts[1:-1].sum())
    return {
        "log_distinct": math.log(level_count),
        "share_distinct": level_count / n,
        "share_single": np.count_nonzero(counts == 1) / level_count,
        "unevenness": levels.compute_mean(np.log(counts * (level_count / n))),
        "largest_tie": mode_count / n,
        "largest_tie_to_mean": math.log(mode_count * level_count / n),
        "mode_off_centre": abs(levels.ranks[counts == mode_count].mean() - 0.5),
        "end_tie": extreme_count / n,
        "end_tie_to_mean": math.log(extreme_count * level_count / n),
        "end_tie_side": skew_sign * (counts[0] - counts[-1]) / n,
        "count_steps": np.abs(differences).sum() / n,
        "count_bends": np.abs(second_differences).sum() / n,
        "count_steps_to_chance": math.log(first_dispersion + 0.01),
        "count_bends_to_chance": math.log(second_dispersion + 0.01),
    }


def _compute_gap_features(levels: Levels, std: float) -> dict[str, float]:
    values, inner_counts = levels.values, levels.counts[1:-1]
    gaps = values[1:] - values[:-1]
    step = gaps.min()
    multiples = gaps / step
    is_multiple = np.abs(multiples - np.rint(multiples)) < _GAP_TOLERANCE
    log_gaps = np.log(gaps)
    gap_changes = np.abs(log_gaps[1:] - log_gaps[:-1])
    mean = levels.compute_mean(values)
    extreme_distance = min(mean - values[0], values[-1] - mean)
    nearest_gaps = np.minimum(gaps[1:], gaps[:-1])
    tie_density = (inner_counts - 1) / nearest_gaps @ inner_counts / inner_counts.sum()
    return {
        "crowding": levels.grid_fraction,
        "on_grid": np.count_nonzero(is_multiple & (multiples < _MAX_GRID_STEPS)) / len(gaps),
        "grid_filled": max(-math.log(multiples.mean()), -9),
        "steps_in_deviation": min(math.log(std / step), 9),
        "steps_to_end": min(math.log(extreme_distance / step), 10),
        "dispersion": min(math.log(std**2 / (extreme_distance * step)), 8),  # 0 for Poisson
        "gap_spread": log_gaps.std(),
        "gap_changes": gap_changes.mean(),
        "equal_gaps": np.count_nonzero(gap_changes < _GAP_TOLERANCE) / len(gap_changes),
        "ties_to_gaps": min(math.log(EPSILON + tie_density * std / len(levels.codes)), 6),
    }


def _compute_origin_features(model: ColumnModel, grid_fraction: float) -> dict[str, float]:
    """Distinguish years and settings from ranks, which also lie on a grid with equal counts."""
    levels = model.levels
    low, second, high = (levels.center + levels.scale * levels.values[[0, 1, -1]]).tolist()
    is_balanced = model.balance_log_odds > 0
    is_whole = math.isclose(low, round(low)) and math.isclose(second, round(second))
    is_calendar = (
        _CALENDAR_YEARS[0] < low < high < _CALENDAR_YEARS[1]
        and grid_fraction > _MIN_CALENDAR_GRID_FRACTION
        and (is_whole or is_balanced)
    )
    is_offset = max(low, -high) > _MAX_RANK_ORIGIN * (second - low)
    could_be_ranks = grid_fraction > _MIN_EVEN_GRID_FRACTION and not is_offset
    return {
        "calendar": is_calendar,
        "designed": is_calendar or (is_balanced and not could_be_ranks),
    }


def _compute_shape_features(
    model: ColumnModel, values: Floats, skew_sign: float
) -> dict[str, float]:
    levels = model.levels
    n = len(levels.codes)
    log_values = values if model.log_values is None else model.log_values
    normal_scores = ndtri(levels.ranks)
    q10, q90 = np.interp([0.1, 0.9], levels.ranks, values)
    short_tail, long_tail = sorted([q10 - values[0], values[-1] - q90])
    spacing_entropy = np.log((values[1:] - values[:-1]).clip(1e-9)).sum() / (n - 1) + math.log(n)
    log_range = math.log(values[-1] - values[0])
    squares = values**2
    return {
        "skewness": math.asinh(skew_sign * levels.compute_mean(squares * values)),
        "kurtosis": math.log(levels.compute_mean(squares**2)),
        "nearer_end": min(-values[0], values[-1]),
        "farther_end": math.log(max(-values[0], values[-1])),
        "short_tail": short_tail / (q90 - q10 + EPSILON),
        "long_tail": math.log(EPSILON + long_tail / (q90 - q10 + EPSILON)),
        "from_normal": compute_log_correlation_distance(levels, values, normal_scores),
        "from_uniform": compute_log_correlation_distance(levels, values, levels.ranks),
        "from_log_normal": compute_log_correlation_distance(levels, log_values, normal_scores),
        "from_log_uniform": compute_log_correlation_distance(levels, log_values, levels.ranks),
        # IGCI's entropies (Daniusis et al. 2010), for each reference distribution.
        "igci_gaussian": spacing_entropy,
        "igci_uniform": spacing_entropy - log_range * (len(values) - 1) / (n - 1),
    }

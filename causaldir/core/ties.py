"""Tie-breaking that depends only on the values, and not on the order of the rows."""

import numpy as np
from scipy.special import ndtri

from causaldir.core.arrays import Floats, Ints, standardize_values

_MIN_CENSORING_RATIO = 5  # of the count of a floor or ceiling to that of the adjacent value
_SLOPE_QUANTILE = 0.25  # the fraction of the uncensored rows that sets the scale of the tail


def compute_tie_jitter(values: Floats, uniforms: Floats) -> Floats:
    """Compute offsets that separate tied `values`, from `uniforms` on (-0.5, 0.5).

    Untied values get 0, and tied ones are distributed over their rounding interval. A floor or a
    ceiling, which is an extreme value that far outnumbers the adjacent one, becomes a normal tail
    that continues the adjacent values.
    """
    levels, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    gaps = np.diff(levels)
    widths = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps)) * (counts > 1)
    offsets = widths[codes] * uniforms
    for end, sign in ((0, -1), (len(levels) - 1, 1)):
        if counts[end] > _MIN_CENSORING_RATIO * counts[end - sign]:
            is_censored = codes == end
            fraction = counts[end] / len(values)
            slope = np.quantile(np.abs(values[~is_censored] - levels[end]), _SLOPE_QUANTILE)
            slope /= ndtri(fraction + (1 - fraction) * _SLOPE_QUANTILE) - ndtri(fraction)
            depths = ndtri(fraction) - ndtri(fraction * (0.5 - uniforms[is_censored]))
            offsets[is_censored] += sign * slope * depths
    return offsets


def find_canonical_order(x: Floats, y: Floats) -> tuple[Ints, bool]:
    """Find a row order that is invariant to units, input order, and swapping `x` and `y`.

    The order is lexicographic, and the data determine which variable is the primary key. Return
    the order, and whether that variable is `y`.
    """
    x_codes, y_codes = (np.unique(values, return_inverse=True)[1] for values in (x, y))
    x_keys = x_codes * len(x) + y_codes
    y_keys = y_codes * len(x) + x_codes
    x_order, y_order = np.argsort(x_keys), np.argsort(y_keys)
    difference = x_keys[x_order] - y_keys[y_order]
    if difference.any():
        is_y_first = difference[np.flatnonzero(difference)[0]] > 0
    else:
        is_y_first = standardize_values(x[x_order]).max() > standardize_values(y[y_order]).max()
    return (y_order if is_y_first else x_order), bool(is_y_first)

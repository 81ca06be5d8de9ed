"""Monte Carlo p-values, and notes on their simulation error."""

import math

from causaldir.core.messages import Caveat

_MIN_ALPHA = 1e-18  # keeps 1 / alpha finite
_STANDARD_ERROR_COUNT = 2  # a p-value within this many of alpha is within Monte Carlo error


def compute_monte_carlo_pvalue(exceedance_count: int, draw_count: int) -> float:
    """Compute the p-value that counts the observed statistic as one of the draws."""
    return (1 + exceedance_count) / (1 + draw_count)


def describe_monte_carlo_error(
    argument: str, draw_count: int, alpha: float, *p_values: float
) -> list[str]:
    """Return notes if the test cannot reject, or another seed could move a p-value past `alpha`.

    `argument` is the name of the argument that sets `draw_count`.
    """
    min_pvalue = compute_monte_carlo_pvalue(0, draw_count)
    if min_pvalue > alpha:
        min_draw_count = math.ceil(1 / max(alpha, _MIN_ALPHA)) - 1
        return [
            Caveat(
                f"With {argument}={draw_count} the smallest possible p-value is {min_pvalue:.3g}, "
                f"so the test can never reject at alpha = {alpha:g}. "
                f"Pass {argument}={min_draw_count} or more."
            )
        ]
    return [
        f"The p-value {p_value:.3g} is within Monte Carlo error of alpha = {alpha:g}, so another "
        f"seed could change the verdict. Raise {argument} to settle it."
        for p_value in p_values
        if abs(p_value - alpha)
        <= _STANDARD_ERROR_COUNT * math.sqrt(alpha * (1 - alpha) / draw_count)
    ]

"""The values of x that an effect compares."""

from numbers import Real
from typing import NamedTuple

import numpy as np

from causaldir.core.errors import ArgumentError
from causaldir.core.messages import format_names
from causaldir.core.validation import check_list, check_number
from causaldir.core.variable import Variable, VariableType

_QUARTILES = (0.25, 0.75)
_MIN_DIGITS, _MAX_DIGITS = 4, 17  # significant digits of a value in a label


class Contrast(NamedTuple):
    """The effect of setting x to `comparison` in place of `reference`."""

    reference: float
    comparison: float
    reference_label: str
    comparison_label: str

    @property
    def label(self) -> str:
        """The difference, such as "yes - no" or "62 - 35"."""
        reference = self.reference_label
        reference = f"({reference})" if reference.startswith("-") else reference
        return f"{self.comparison_label} - {reference}"


def get_default_contrasts(x: Variable) -> list[Contrast]:
    """Return each level against the first for a categorical `x`, and otherwise its quartiles."""
    values = np.unique(x.values)
    if x.is_categorical:
        return [_make_contrast(x, values[0], value) for value in values[1:]]
    if x.type is VariableType.CONTINUOUS:
        low, high = np.quantile(x.values, _QUARTILES)
    else:  # no value lies between two levels or counts
        low, high = np.quantile(x.values, _QUARTILES, method="inverted_cdf")
    if low == high:
        index = int(np.searchsorted(values, low))
        low, high = values[max(index - 1, 0)], values[min(index + 1, len(values) - 1)]
    return [_make_contrast(x, low, high)]


def read_contrast(x: Variable, contrast: object) -> Contrast:
    """Validate the user's `contrast=(a, b)` for `x`."""
    values = check_list("contrast", contrast)
    if len(values) != 2:
        raise ArgumentError(
            f"`contrast` must be two values of {x.name!r}, as in (a, b) for b against a, "
            f"not {contrast!r:.60}."
        )
    reference, comparison = (_read_value(x, value) for value in values)
    if reference == comparison:
        raise ArgumentError(f"The two values of `contrast` must differ, but are {contrast!r:.60}.")
    return _make_contrast(x, reference, comparison)


def _read_value(x: Variable, value: object) -> float:
    if not (x.is_categorical or x.labels):
        return check_number("contrast", value)
    levels = {x.format_value(level): float(level) for level in np.unique(x.values)}
    if str(value) in levels:
        return levels[str(value)]
    if isinstance(value, Real | np.bool_):
        for label, level in levels.items():
            # A boolean column also takes 0 and 1; a categorical of numbers takes only its labels.
            is_code = level == value and (not x.labels or label in ("False", "True"))
            if is_code or label == f"{float(value):.15g}":
                return level
    raise ArgumentError(
        f"`contrast` holds {value!r:.60}, but the levels of {x.name!r} in the complete rows are "
        f"{format_names(list(levels))}."
    )


def _make_contrast(x: Variable, reference: float, comparison: float) -> Contrast:
    """Label the contrast with enough digits to tell its values apart."""
    values = float(reference), float(comparison)
    labels = [x.format_value(value) for value in values]
    if not x.labels and not x.is_categorical:
        resolution = abs(values[0] - values[1]) * 10.0 ** (2 - _MIN_DIGITS)
        for digits in range(_MIN_DIGITS, _MAX_DIGITS + 1):
            rounded = [float(f"{value:.{digits}g}") for value in values]
            if np.allclose(rounded, values, rtol=0, atol=resolution):
                break
        labels = [f"{value:.15g}" for value in rounded]
    return Contrast(*values, *labels)

"""The size of an effect, as columns of `tidy()` and as text."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from causaldir.core.variable import Variable, VariableType
from causaldir.effects.direction import CONF_LEVEL, DirectedEffect

_FIELD_BY_COLUMN = {
    "estimate": "estimate",
    "std_error": "std_error",
    "conf_low": "conf_low",
    "conf_high": "conf_high",
    "contrast": "contrast",
    "p_effect": "p_value",
}
_SIGNIFICANT_DIGITS = 2  # of the standard error, which sets the decimals of a row
_MAX_DECIMALS, _MAX_FIXED_MAGNITUDE = 7, 1e9  # beyond these a number has an exponent


def add_effect_columns(frame: pd.DataFrame, effects: Sequence[DirectedEffect]) -> pd.DataFrame:
    """Append the columns of `effects` to `frame`, and their notes to its column "notes"."""
    columns = {}
    for column, field in _FIELD_BY_COLUMN.items():
        values = [effect.estimate and getattr(effect.estimate, field) for effect in effects]
        columns[column] = pd.Series(values, dtype=None if column == "contrast" else float)
    notes = [
        " ".join([text, *effect.notes]).strip()
        for text, effect in zip(frame["notes"], effects, strict=True)
    ]
    return frame.assign(**columns, notes=notes)


def describe_effect(effect: DirectedEffect, cause: Variable, response: Variable) -> str:
    """State the size and the sign of `effect`, or else what to call."""
    estimate, notes, contrast = effect
    if not (estimate and contrast):
        return " ".join(notes)
    size, _, interval = format_numbers(estimate._asdict())
    sign = "" if size.startswith("-") else "+"
    text = f"{sign}{size} in {format_mean_label(response)} for {cause.name}"
    text += f" from {contrast.reference_label} to {contrast.comparison_label}"
    if estimate.std_error is not None:
        text += f", {CONF_LEVEL:.0%} CI {interval}"
    return " ".join([f"{text}.", *notes]) if notes else text


def format_mean_label(y: Variable) -> str:
    """Name the mean of `y` that an effect changes."""
    if y.type is VariableType.BINARY:
        return f"P({y.name} = {y.format_value(float(np.nanmax(y.values)))})"
    has_level_numbers = y.type is VariableType.ORDINAL and y.labels
    return f"mean level number of {y.name}" if has_level_numbers else f"mean {y.name}"


def format_numbers(row: dict[str, Any]) -> list[str]:
    """Format the estimate, standard error and interval of `row`, to the precision of the error."""
    if row["estimate"] is None:
        return ["-", "-", "-"]
    if row["std_error"] is None:
        return [f"{row['estimate']:.3g}", "-", "-"]
    values = [row[key] for key in ("estimate", "std_error", "conf_low", "conf_high")]
    decimals = _SIGNIFICANT_DIGITS - 1 - math.floor(math.log10(row["std_error"] or 1))
    is_fixed = decimals <= _MAX_DECIMALS and max(map(abs, values)) < _MAX_FIXED_MAGNITUDE
    pattern = f"z,.{max(decimals, 0)}f" if is_fixed else ".4g"
    estimate, std_error, low, high = (format(value, pattern) for value in values)
    return [estimate, std_error, f"[{low}, {high}]"]

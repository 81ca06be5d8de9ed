"""Type inference for a column, and its conversion to float64 with NaN for missing values."""

import math
import re
import reprlib
from datetime import timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from causaldir.core.arrays import Floats, Ints
from causaldir.core.errors import DataError
from causaldir.core.levels import remove_rounding_error
from causaldir.core.messages import format_count, format_names
from causaldir.formula.labels import (
    R_INTEGER_NA,
    factorize_labels,
    find_missing_labels,
    normalize_text,
)
from causaldir.formula.text_formats import (
    find_misleading_number,
    has_separators,
    is_detection_limit,
    suggest_conversion,
    suggest_separators,
)

MAX_INSPECTED_VALUES = 1000  # for inferring the type of a text column

_MISSING_STRINGS = {"", "na", "nan", "n/a", "<na>", "null", "none", "na_character_"}
_MICROSECONDS_PER_SECOND = 10**6
_TIME_DTYPES = {"datetime", "datetime64", "date", "period", "timedelta", "timedelta64"}

_ARROW_INDEX_NAME = re.compile(r"__index_level_\d+__")
_ROW_NUMBER_NAMES = re.compile(r"|rownames|row\.names|Unnamed: \d+|index|level_0|\.\.\.1")
# Row numbers with gaps fill over this fraction of their range. The row count times that fraction is
# about twice the number of ties that a measurement would have, and must be too high for chance.
_MIN_ROW_NUMBER_DENSITY = 0.5
_MIN_DENSE_ROW_COUNT = 20

_THOUSAND = 1000
_MIN_MISREAD_VALUES = 5  # distinct values on each side of 1,000, as evidence of a misread separator
_MAX_MISREAD_GAP = 3  # the ratio of the values next to 1,000, once those above it are restored
_THOUSANDTHS_TOLERANCE = 1e-6


def is_time(column: pd.Series) -> bool:
    """Return whether `column` holds dates, periods or durations."""
    return column.dtype.kind in "mM" or pd.api.types.infer_dtype(column) in _TIME_DTYPES


def is_boolean(column: pd.Series) -> bool:
    """Return whether `column` holds True and False."""
    return column.dtype.kind == "b" or pd.api.types.infer_dtype(column) == "boolean"


def is_ordered(column: pd.Series) -> bool:
    """Return whether `column` is an ordered categorical."""
    return isinstance(column.dtype, pd.CategoricalDtype) and bool(column.dtype.ordered)


def is_numeric(column: pd.Series) -> bool:
    """Return whether `column` holds numbers, or text of which most values parse as numbers."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return False
    if column.dtype.kind in "biufc" or is_time(column):
        return True
    values = {str(value).strip(): value for value in column.dropna().head(MAX_INSPECTED_VALUES)}
    present = [
        (text, value) for text, value in values.items() if text.lower() not in _MISSING_STRINGS
    ]
    is_number = [parse_number(value) is not None or has_separators(text) for text, value in present]
    return 2 * sum(is_number) > len(present)


def is_row_number(column: pd.Series) -> bool:
    """Return whether `column` holds row numbers, with any gaps, or an index from a file."""
    if _ARROW_INDEX_NAME.fullmatch(str(column.name)):
        return True
    if column.dtype.kind not in "iuf":
        return False
    values = column.to_numpy(float, na_value=np.nan)
    if len(values) < 3 or not (values == np.rint(values)).all() or not column.is_unique:
        return False
    if _ROW_NUMBER_NAMES.fullmatch(str(column.name)):
        return True
    gaps = np.diff(np.sort(values))
    if gaps.min() > 1 or not 0 <= values.min() <= gaps.max():  # as for doses, or for years
        return False
    density = len(values) / (gaps.sum() + 1)
    is_dense = density > _MIN_ROW_NUMBER_DENSITY and density * len(values) >= _MIN_DENSE_ROW_COUNT
    return bool(density == 1 or is_dense)


def convert_to_numbers(column: pd.Series, notes: list[str]) -> Floats:
    """Convert `column` to a new float64 array, and append any assumptions to `notes`."""
    if column.dtype.kind in "biuf":
        values = np.array(column.to_numpy(dtype=float, na_value=np.nan))
        if column.dtype.kind == "f":
            _check_misread_thousands(column, values)
    elif is_time(column):
        return _convert_to_seconds(column, notes)
    elif is_ordered(column) and not is_numeric(column.cat.categories.to_series()):
        factor = factorize_labels(column)
        factor = factor.remove_categories(find_missing_labels(factor.categories, is_declared=True))
        notes.append(
            f"{column.name!r} is ordered; its categories were numbered from 1: "
            f"{format_names(factor.categories.tolist())}."
        )
        return convert_to_r_codes(factor.codes)
    else:
        values = _parse_column(column)
        if isinstance(column.dtype, pd.CategoricalDtype):
            notes.append(f"{column.name!r} is categorical; its labels were read as numbers.")
    if (is_r_na := values == R_INTEGER_NA).any():
        values[is_r_na] = np.nan
        row_count = format_count(int(is_r_na.sum()), "row")
        notes.append(
            f"{column.name!r} holds R's integer NA, {R_INTEGER_NA}, in {row_count}; dropped."
        )
    return remove_rounding_error(values, get_precision(column))


def convert_to_r_codes(codes: Ints) -> Floats:
    """Convert pandas category `codes` to those of R, which start at 1 and are NaN if missing."""
    return np.where(codes < 0, np.nan, codes + 1.0)


def get_precision(column: pd.Series) -> float:
    """Return the relative precision of the dtype of `column`."""
    dtype = getattr(column.dtype, "numpy_dtype", column.dtype)
    is_float = isinstance(dtype, np.dtype) and dtype.kind == "f"
    return float(np.finfo(dtype if is_float else float).eps)


def parse_number(value: object) -> float | None:
    """Parse `value` as a number. Return NaN if it is missing, and None if it is not numeric."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str):
        value = value.strip() if value.isascii() else normalize_text(value)
        value = value.replace("\N{MINUS SIGN}", "-")
        if value.lower() in _MISSING_STRINGS:
            return np.nan
        if "_" in value:  # float() accepts 1_000, which is not a number in a data file
            return None
    elif not isinstance(value, Real | Decimal | np.bool_):
        return None
    try:
        return float(value)
    except (ValueError, OverflowError):
        return None


def _check_misread_thousands(column: pd.Series, values: Floats) -> None:
    """Raise `DataError` if the small `values` are thousandths, and the large ones are integers.

    That results from parsing "850" and "1.064" without `thousands="."`.
    """
    magnitudes = np.abs(values)
    if np.count_nonzero((magnitudes >= _THOUSAND) | ((magnitudes > 0) & (magnitudes < 1))):
        return
    fractional = magnitudes[magnitudes > np.floor(magnitudes)]
    if not len(fractional):
        return
    integers = np.unique(magnitudes[magnitudes > fractional.max()])
    if len(integers) < _MIN_MISREAD_VALUES:
        return
    if fractional.min() * _THOUSAND > _MAX_MISREAD_GAP * integers[-1]:
        return
    thousandths = np.unique(fractional) * _THOUSAND
    if np.abs(thousandths - np.rint(thousandths)).max() > _THOUSANDTHS_TOLERANCE:
        return
    if np.count_nonzero(np.rint(thousandths) % 10) >= _MIN_MISREAD_VALUES:
        raise DataError(
            f"{column.name!r} has three decimals up to {fractional.max():g}, and only integers "
            f"from {integers[0]:g} to {integers[-1]:g}. Its points seem to group digits: read the "
            'file with thousands=".", decimal=",". If the values are right, multiply them by 1000.'
        )


def _parse_column(column: pd.Series) -> Floats:
    cells = column.tolist()
    numbers = [
        np.nan if is_missing else parse_number(cell)
        for cell, is_missing in zip(cells, column.isna(), strict=True)
    ]
    present = [
        cell
        for cell, number in zip(cells, numbers, strict=True)
        if number is None or not math.isnan(number)
    ]
    texts = list(dict.fromkeys(str(cell) for cell in present if isinstance(cell, str | int)))
    if None in numbers:
        invalid = [position for position, number in enumerate(numbers) if number is None]
        # One stray value makes `read_csv` leave the decimal commas of a whole column as text.
        position = next((i for i in invalid if not has_separators(str(cells[i]))), invalid[0])
    elif (text := find_misleading_number(texts)) is not None:
        position = cells.index(text)
    else:
        return np.array(numbers, float)
    row = column.index[position : position + 1].tolist()[0]
    raise DataError(
        f"{column.name!r} must be numeric, but row {row!r} holds {reprlib.repr(cells[position])}. "
        + _suggest_correction(column, cells[position], texts)
    )


def _suggest_correction(column: pd.Series, value: object, texts: list[str]) -> str:
    """Return the hint for `value`, which is not a number. `texts` are the column's strings."""
    if not isinstance(value, str):
        return "Give each row one number."
    # "ND" is a detection limit among numbers, and North Dakota among labels.
    is_mostly_numeric = is_numeric(column.astype(object))
    hint = suggest_conversion(value, str(column.name), texts)
    if hint and (is_mostly_numeric or not (value.isalpha() and is_detection_limit(value))):
        return hint
    if not is_mostly_numeric:
        return (
            "If its labels have an order, state it: "
            "pandas.Categorical(column, ['low', 'mid', 'high'], ordered=True)."
        )
    if value == column.name:
        return "That row repeats the header. Drop it."
    if value == texts[0] and str(column.name).startswith("Unnamed: "):
        header_row = column.astype(str).tolist().index(value) + 1
        return f"That looks like the header: read the file with skiprows={header_row}."
    hint = (
        "Correct it. If it stands for an unknown value, and not for one beyond a limit, read the "
        f"file with na_values=[{reprlib.repr(value)}]."
    )
    if any("," in text and has_separators(text) for text in texts):
        hint += f" Its other values need an option too. {suggest_separators(texts)}"
    return hint


def _convert_to_seconds(column: pd.Series, notes: list[str]) -> Floats:
    """Convert times without nanoseconds as an intermediate unit, which span only 1677 to 2262."""
    inferred_dtype = pd.api.types.infer_dtype(column)
    is_duration = column.dtype.kind == "m" or inferred_dtype.startswith("timedelta")
    unit = "seconds" if is_duration else "seconds since 1970-01-01 UTC"
    notes.append(f"{column.name!r} was converted to {unit}.")
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        column = column.dt.tz_convert(None)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "mM":
        times = column.to_numpy()
        return (times if is_duration else times - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    codes, distinct_times = pd.factorize(column.astype(object).to_numpy())
    try:
        seconds = [_count_seconds(time, is_duration) for time in distinct_times]
    except (ValueError, TypeError, OverflowError) as error:
        raise DataError(f"The times in {column.name!r} cannot be read: {error}") from None
    return np.array([*seconds, np.nan])[codes]


def _count_seconds(time: Any, is_duration: bool) -> float:
    if isinstance(time, pd.Period):
        return float(time.asfreq("us", "start").ordinal / _MICROSECONDS_PER_SECOND)
    if is_duration:
        return float((time if isinstance(time, timedelta) else pd.Timedelta(time)).total_seconds())
    return float(pd.Timestamp(time).timestamp())

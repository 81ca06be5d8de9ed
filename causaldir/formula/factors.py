"""Conversion of a column to a factor, and inference of whether a column is one."""

import re
from collections.abc import Iterable
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from causaldir.core.arrays import Floats
from causaldir.core.errors import DataError
from causaldir.core.messages import Caveat, format_names
from causaldir.formula.columns import (
    MAX_INSPECTED_VALUES,
    convert_to_numbers,
    convert_to_r_codes,
    get_precision,
    is_boolean,
    is_numeric,
    is_ordered,
    is_time,
    parse_number,
)
from causaldir.formula.labels import (
    factorize_labels,
    find_missing_labels,
    format_level,
    sort_labels,
)
from causaldir.formula.text_formats import suggest_conversion

_ZERO_PADDED = re.compile(r"0\d+")  # a value such as 007 is an identifier, not a measurement

# Labels such as "10 mg" form a valid factor if they are few, and each has several rows.
_MAX_DOSE_LEVELS = 12
_MIN_ROWS_PER_DOSE = 5

_MAX_MERGED_GAP = 4  # in units of floating-point spacing; labels this close may have merged others


def convert_to_factor(column: pd.Series, notes: list[str]) -> pd.Categorical:
    """Convert `column` to a factor. Its levels are its categories, or else its sorted values."""
    if column.dtype.kind == "f":
        _check_float_labels(column, notes)
        return factorize_labels(pd.Series(convert_to_numbers(column, notes)))
    factor = factorize_labels(column)
    missing = find_missing_labels(factor.categories, isinstance(column.dtype, pd.CategoricalDtype))
    if nonblank_labels := [label for label in missing.tolist() if label != ""]:
        notes.append(f"In {column.name!r}, {nonblank_labels[0]!r} was read as missing.")
    factor = factor.remove_categories(missing) if len(missing) else factor
    if column.dtype.kind not in "iu":
        _check_letter_case(str(column.name), factor, notes)
    return factor


def align_categories(column: pd.Series, dtype: Any) -> pd.Series:
    """Recode `column` to the categories of the fitted data, if their `dtype` is categorical."""
    if not isinstance(dtype, pd.CategoricalDtype):
        return column
    fitted = factorize_labels(pd.Series(dtype.categories, dtype=object))
    fitted_levels = [format_level(label) for label in fitted]
    index_by_level = {level: index for index, level in enumerate(fitted_levels)}
    factor = factorize_labels(column).remove_unused_categories()
    missing = find_missing_labels(factor.categories)
    index_by_level = dict.fromkeys(map(format_level, missing), -1) | index_by_level
    levels = [format_level(label) for label in factor.categories]
    if unseen_levels := [level for level in levels if level not in index_by_level]:
        raise DataError(
            f"{column.name!r} has the level {unseen_levels[0]!r}, which is not in the fitted data. "
            f"Use one of: {format_names(fitted_levels)}."
        )
    codes = np.array([*(index_by_level[level] for level in levels), -1])[factor.codes]
    return pd.Series(pd.Categorical.from_codes(codes, dtype=dtype), column.index, name=column.name)


def is_factor(column: pd.Series) -> bool:
    """Return whether the covariate `column` is a factor. Raise `DataError` if it is ambiguous."""
    if is_boolean(column):
        return True
    if column.dtype.kind in "iufc" or is_time(column):
        return False
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    if not is_categorical and not any(isinstance(value, str | bytes) for value in column):
        return not is_numeric(column)

    factor = convert_to_factor(column, []).remove_unused_categories()
    labels = [str(label) for label in factor.categories]
    row_count = int((factor.codes >= 0).sum())
    is_mostly_distinct = 2 * len(labels) > row_count
    if _has_padded_codes(labels) or (is_categorical and not is_mostly_distinct):
        return True
    if is_numeric(pd.Series(labels)):
        numbers = [parse_number(label) for label in labels]
        if is_mostly_distinct and any(number and number % 1 for number in numbers):
            return False
        _raise_ambiguity_error(
            column, labels[numbers.index(None) if None in numbers else 0], labels
        )
    if len(labels) > min(_MAX_DOSE_LEVELS, row_count / _MIN_ROWS_PER_DOSE):
        inspected_labels = labels[:MAX_INSPECTED_VALUES]
        formatted_numbers = [label for label in inspected_labels if suggest_conversion(label)]
        if 2 * len(formatted_numbers) > len(inspected_labels):
            _raise_ambiguity_error(column, formatted_numbers[0], labels)
    return True


def is_measurement(column: pd.Series) -> bool:
    """Return whether a screen includes `column` by default: numeric or ordinal, and not an ID."""
    if is_boolean(column) or is_time(column):
        return False
    if column.dtype.kind in "iufc" or is_ordered(column):
        return True
    return is_numeric(column) and not _has_padded_codes(map(str, column.head(MAX_INSPECTED_VALUES)))


def get_factor_codes(column: pd.Series, notes: list[str], is_explicit: bool) -> Floats | None:
    """Return R's `as.numeric` of the factor `column`, or None if its values should be used.

    `is_explicit` is whether the formula wraps the column in `factor()`. Unordered text with
    alphabetical levels has no codes, since that order is arbitrary.
    """
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    if not (is_categorical or is_explicit):
        return None
    factor = convert_to_factor(column, notes)
    labels = factor.categories.tolist()
    if any(parse_number(label) is None for label in labels):
        if not factor.ordered and labels in (sorted(labels, key=str), sort_labels(labels)):
            return None
    elif not is_explicit:
        notes.append(
            Caveat(
                f"as.numeric({column.name}) gives the factor's codes, as in R, though its "
                "labels look numeric. Leave as.numeric() out to use the labels."
            )
        )
    return convert_to_r_codes(factor.codes)


def _check_float_labels(column: pd.Series, notes: list[str]) -> None:
    """Reject or flag labels that are too long for their floating-point dtype."""
    precision = get_precision(column)
    values = column.to_numpy(float, na_value=np.nan)
    long_labels = np.unique(values[np.isfinite(values) & (np.abs(values) >= 2 / precision)])
    if not len(long_labels):
        return
    message = (
        f"{column.name!r} holds labels such as {long_labels[0]:.17g} as {column.dtype}, which "
        "cannot store all their digits, so different labels may have merged. Read the file with "
        f"dtype={{{column.name!r}: 'string'}}."
    )
    if (np.diff(long_labels) <= _MAX_MERGED_GAP * precision * np.abs(long_labels[1:])).any():
        raise DataError(message)
    notes.append(Caveat(message))


def _check_letter_case(name: str, factor: pd.Categorical, notes: list[str]) -> None:
    """Append a `Caveat` to `notes` if two levels that occur differ only in letter case."""
    label_by_folded: dict[str, str] = {}
    for label in factor.remove_unused_categories().categories:
        if not isinstance(label, str):
            continue
        if (other := label_by_folded.setdefault(label.casefold(), label)) != label:
            notes.append(
                Caveat(
                    f"In {name!r}, {other!r:.60} and {label!r:.60} differ only in letter case, "
                    "and count as two levels. If they are one, run: "
                    f"data[{name!r}] = data[{name!r}].astype('string').str.lower()"
                )
            )
            return


def _has_padded_codes(labels: Iterable[str]) -> bool:
    return any(map(_ZERO_PADDED.fullmatch, labels))


def _raise_ambiguity_error(column: pd.Series, label: str, labels: list[str]) -> NoReturn:
    name = str(column.name)
    term = name if name.replace(".", "_").isidentifier() else f"`{name}`"
    hint = suggest_conversion(label, name, labels)
    if hint is None and parse_number(label) is None:
        hint = f"Correct that value, or set it to missing if unknown, and write as.numeric({term})."
    elif hint is None:
        hint = f"Write as.numeric({term})."
    raise DataError(
        f"The covariate {name!r} holds text such as {label!r:.60}, which could name a level or be "
        f"a measurement. For levels, write factor({term}). For a measurement: {hint}"
    )

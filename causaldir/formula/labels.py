"""Factorisation of a column into levels, which are exact, normalised and in R's order."""

import reprlib
import unicodedata
from collections.abc import Hashable
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from causaldir.core.errors import DataError

R_INTEGER_NA = -(2**31)
# Software writes these for a missing value. "None" is absent, as it is often a level.
_MISSING_LABELS = frozenset({"", "<NA>", "NaN", "nan", "NA_character_", str(R_INTEGER_NA)})
# These are missing in text, and levels where a categorical declares them, as for North America.
_MISSING_UNLESS_DECLARED = frozenset({"NA", "N/A", "n/a"})

_ZERO_WIDTH_DELETIONS = str.maketrans("", "", "\x00\u00ad\u200b\u200e\u200f\u2060\ufeff")
# Unicode's default collation puts these before the digits, in this order.
_PUNCTUATION = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$"
_PUNCTUATION_RANKS = {ord(character): rank for rank, character in enumerate(_PUNCTUATION)}


def factorize_labels(column: pd.Series) -> pd.Categorical:
    """Factorise `column`, merging labels that are spellings of one value, such as 1 and 1.0.

    A categorical keeps the order of its categories. Labels that denote a missing value remain.
    """
    is_declared = isinstance(column.dtype, pd.CategoricalDtype)
    if is_declared:
        codes, labels = column.cat.codes.to_numpy(), column.cat.categories
    elif column.dtype.kind in "iu":
        codes, labels = pd.factorize(column, sort=True)
        return pd.Categorical.from_codes(codes, np.array(labels, f"{column.dtype.kind}8"))
    else:
        codes, labels = _factorize_objects(column)
    normalized = [_normalize_label(label) for label in labels.tolist()]
    names = [format_level(label) for label in normalized]
    level_by_name = dict(zip(names, normalized, strict=True))
    levels = list(level_by_name.values())
    if not is_declared:
        levels = sort_labels(levels)
    index_by_name = {format_level(level): index for index, level in enumerate(levels)}
    indices = np.array([*(index_by_name[name] for name in names), -1])
    categories = pd.Index(levels, dtype=object, tupleize_cols=False)
    return pd.Categorical.from_codes(indices[codes], categories, is_declared and column.cat.ordered)


def find_missing_labels(labels: pd.Index, is_declared: bool = False) -> pd.Index:
    """Find the `labels` that denote a missing value. `is_declared` is True for categories."""
    if labels.dtype.kind in "iu":
        return labels[labels == R_INTEGER_NA]
    missing = _MISSING_LABELS if is_declared else _MISSING_LABELS | _MISSING_UNLESS_DECLARED
    return labels[[str(label).strip() in missing for label in labels]]


def format_level(label: Any) -> str:
    """Format `label` as R prints it, but with every digit of a whole number."""
    if isinstance(label, bool | np.bool_) or label in ("True", "False"):
        return str(label).upper()
    if isinstance(label, float):
        return f"{label:.17g}" if label.is_integer() else f"{label:.15g}"
    return str(label)


def sort_labels(labels: list[Any]) -> list[Any]:
    """Sort `labels` as R does in an English locale: text alphabetically, and the rest by value."""
    if not any(isinstance(label, str) for label in labels):
        try:
            return sorted(labels)
        except TypeError:  # mixed types, which sort as text
            pass
    return sorted(labels, key=_compute_collation_key)


def normalize_text(text: str) -> str:
    """Return `text` in Unicode form NFC, with single plain spaces and no zero-width characters."""
    return " ".join(unicodedata.normalize("NFC", text).translate(_ZERO_WIDTH_DELETIONS).split())


def _factorize_objects(column: pd.Series) -> tuple[Any, Any]:
    values = column.astype(object).to_numpy()
    try:
        return pd.factorize(values)
    except TypeError:
        value = next((value for value in values if not isinstance(value, Hashable)), values[0])
        raise DataError(
            f"{column.name!r} must hold one label in each row, but holds {reprlib.repr(value)}. "
            f"To use each combination as a label, convert it to text: "
            f"data[{column.name!r}] = data[{column.name!r}].map(str)"
        ) from None


def _normalize_label(label: Any) -> Any:
    if isinstance(label, bytes):
        label = label.decode(errors="backslashreplace")
    if isinstance(label, str):
        return normalize_text(label)
    if isinstance(label, Real | Decimal) and not isinstance(label, bool):
        number: Any = label
        if abs(number) != np.inf and number == number and number == int(number):
            return int(number)
        return label.normalize() if isinstance(label, Decimal) else float(label)
    return label


def _compute_collation_key(label: Any) -> tuple[str, str, str]:
    """Compare by base letters, then by accents, then with lower case first."""
    text = unicodedata.normalize("NFD", str(label))
    folded = text.casefold()
    letters = "".join(character for character in folded if not unicodedata.combining(character))
    return letters.translate(_PUNCTUATION_RANKS), folded, text.swapcase()

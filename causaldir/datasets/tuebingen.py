"""The reader of directories of labelled pairs in the format of the Tuebingen collection."""

from pathlib import Path

import numpy as np
import pandas as pd

from causaldir.core.arrays import Floats
from causaldir.core.errors import DataError
from causaldir.formula.columns import convert_to_numbers

_METADATA_FILE = "pairmeta.txt"
_METADATA_COLUMN_COUNT = 6  # the pair number, the column ranges of cause and effect, and the weight


def read_suite(directory: Path) -> list[pd.DataFrame]:
    """Read the pairs in `directory` that have a univariate cause and effect, with their labels."""
    metadata_path = directory / _METADATA_FILE
    metadata = _read_columns(metadata_path, list(range(_METADATA_COLUMN_COUNT)))
    pairs = []
    for line_number, (pair_number, *column_numbers, weight) in enumerate(metadata, 1):
        location = f"Line {line_number} of {metadata_path}"
        has_valid_columns = all(number >= 1 and number % 1 == 0 for number in column_numbers)
        if not (has_valid_columns and np.isfinite([pair_number, weight]).all()):
            column_text = ", ".join(f"{number:g}" for number in column_numbers)
            raise DataError(
                f"{location} must contain a pair number, four column numbers that count from 1, "
                f"and a weight; its column numbers are {column_text}."
            )
        cause_first, cause_last, effect_first, effect_last = map(int, column_numbers)
        if cause_first == effect_first:
            raise DataError(f"{location} gives column {cause_first} as both cause and effect.")
        if cause_first != cause_last or effect_first != effect_last:
            continue
        path = directory / f"pair{pair_number:04.0f}.txt"
        values = _read_columns(path, sorted([cause_first - 1, effect_first - 1]))
        pair = pd.DataFrame(values, columns=["x", "y"])
        pair.attrs = {
            "suite": directory.resolve().name,
            "pair": int(pair_number),
            "truth": "forward" if cause_first < effect_first else "reverse",
            "weight": float(weight),
        }
        pairs.append(pair)
    return pairs


def _read_columns(path: Path, column_indices: list[int]) -> Floats:
    """Read the numeric columns at `column_indices` from the text file `path`."""
    try:
        table = pd.DataFrame(_split_cells(path.read_text(encoding="utf-8-sig")))
        table = table.rename(columns=lambda index: f"column {index + 1}")
        if table.shape[1] <= max(column_indices):
            raise ValueError(f"The file has no column {max(column_indices) + 1}.")
        columns = [convert_to_numbers(table.iloc[:, index], []) for index in column_indices]
        return np.column_stack(columns)
    except (OSError, ValueError) as error:
        raise DataError(
            f"Cannot read {path}: {error} `folder` must contain {_METADATA_FILE} and the files "
            "that it lists, with numbers separated by white space."
        ) from None


def _split_cells(text: str) -> list[list[str]]:
    """Split the lines of `text` at white space, or at tabs if some cells are empty.

    Comments and blank lines are skipped.
    """
    uncommented_lines = (line.partition("#")[0] for line in text.splitlines())
    lines = [line for line in uncommented_lines if line.strip()]
    rows = [line.split() for line in lines]
    is_ragged = len({len(row) for row in rows}) > 1
    if is_ragged and not any("\t" in line for line in lines):
        raise ValueError("The lines differ in length. Write a missing value as NaN.")
    if is_ragged or _has_empty_cells(lines):
        return [line.split("\t") if "\t" in line else line.split() for line in lines]
    return rows


def _has_empty_cells(lines: list[str]) -> bool:
    """Return whether `lines` have equal numbers of tabs, but differ in which cells are empty."""
    patterns = set()
    for line in lines:
        patterns.add(tuple(not cell.strip() for cell in line.split("\t")))
    return len(patterns) > 1 and len({len(pattern) for pattern in patterns}) == 1

"""The vector or matrix arguments `x` and `y` of an independence test."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from causaldir.core.arrays import Floats, Ints
from causaldir.core.errors import DataError
from causaldir.core.levels import MIN_DISTINCT_VALUES
from causaldir.core.sample import MIN_ROWS
from causaldir.core.variable import Variable
from causaldir.formula.dataset import Dataset, check_shared_index, convert_to_series
from causaldir.formula.pair import check_row_count

_MIN_TEST_ROWS = 10
_MAX_NAMED_COLUMNS = 3  # a wider matrix is labelled with the name of its argument


class PairedArrays(NamedTuple):
    """The complete rows of both arguments."""

    x: Floats
    y: Floats
    names: list[str]
    dropped_count: int
    notes: list[str]

    def get_first_columns(self) -> tuple[Variable, Variable] | None:
        """Return the first columns of `x` and `y`, or None if they have too few rows or values."""
        x, y = Variable(self.names[0], self.x[:, 0]), Variable(self.names[1], self.y[:, 0])
        if len(self.x) < MIN_ROWS or min(x.distinct_count, y.distinct_count) < MIN_DISTINCT_VALUES:
            return None
        return x, y


def read_arrays(x: Any, y: Any) -> PairedArrays:
    """Read `x` and `y`, matching rows by position. Two pandas objects must share an index."""
    x_columns, y_columns = _read_columns(x, "x"), _read_columns(y, "y")
    x_length, y_length = len(x_columns[0].values), len(y_columns[0].values)
    if x_length != y_length:
        raise DataError(f"`x` has {x_length:,} rows but `y` has {y_length:,}; they must match.")
    check_shared_index((x, y), "`x` and `y`")
    columns = x_columns + y_columns
    is_complete = ~np.any([np.isnan(column.values) for column in columns], axis=0)
    check_row_count(is_complete, _MIN_TEST_ROWS, "`x` and `y`")
    rows = np.flatnonzero(is_complete)
    return PairedArrays(
        _stack_columns(x_columns, rows),
        _stack_columns(y_columns, rows),
        [_format_label(x_columns, "x"), _format_label(y_columns, "y")],
        x_length - len(rows),
        [note for column in columns for note in column.notes],
    )


def _stack_columns(columns: list[Variable], rows: Ints) -> Floats:
    return np.column_stack(
        [column.select_rows(rows).check_variation().values for column in columns]
    )


def _format_label(columns: list[Variable], argument: str) -> str:
    if len(columns) > _MAX_NAMED_COLUMNS:
        return argument
    return ", ".join(column.name for column in columns)


def _read_columns(values: Any, argument: str) -> list[Variable]:
    if isinstance(values, str):
        raise DataError(
            f"`{argument}` must be a vector, not the text {values!r:.60}. Pass the columns "
            'themselves, as in hsic_test(data["x"], data["y"]).'
        )
    if isinstance(values, list | tuple | range):
        values = np.array(values, dtype=object)
    elif hasattr(values, "to_numpy") and not hasattr(values, "shape"):  # an Arrow array
        values = convert_to_series(values, argument)
    if not hasattr(values, "shape") or len(values.shape) not in (1, 2) or values.shape[1:] == (0,):
        raise DataError(
            f"`{argument}` must be a vector, or a matrix or frame with one row per observation, "
            f"not {getattr(values, 'shape', type(values).__name__)}."
        )
    if len(values.shape) == 1:
        name = getattr(values, "name", None)
        values = {argument if name in (None, "") else str(name): values}
    elif isinstance(values, np.ndarray):
        values = pd.DataFrame(values, columns=[f"{argument}[{j}]" for j in range(values.shape[1])])
    dataset = Dataset(values)
    return [dataset.read_variable(j) for j in range(len(dataset.labels))]

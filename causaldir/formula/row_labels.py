"""The columns of a frame that could identify, group or order its rows.

They never enter a model. They distinguish duplicate rows from distinct subjects, and let a hint
name the column to pass as `cluster` or `time`.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from causaldir.core.arrays import Ints
from causaldir.core.cached_property import cached_property
from causaldir.formula.columns import is_time
from causaldir.formula.dataset import Dataset
from causaldir.formula.times import is_date_text

_MAX_CANDIDATES = 20  # of each kind; this bounds what a task sends to a worker process
_MIN_GROUP_SIZE = 2
_MIN_INCREASING_FRACTION = 0.65  # of a time column's steps; a panel restarts at each subject
_STEP_TOLERANCE = 0.05  # the relative difference from the median at which a step is still regular


class RowLabels(NamedTuple):
    """Columns as integer codes, by row. A missing value has the code 0."""

    identifier: Ints | None
    """The label column with the most distinct values."""
    groupings: dict[str, Ints]
    """Candidates for `cluster`, by name."""
    times: dict[str, Ints]
    """Candidates for `time`, by name."""

    def select_rows(self, rows: Ints) -> "RowLabels":
        """Return the labels of `rows`."""
        return RowLabels(
            None if self.identifier is None else self.identifier[rows],
            {name: codes[rows] for name, codes in self.groupings.items()},
            {name: codes[rows] for name, codes in self.times.items()},
        )


class LazyRowLabels:
    """Reads the `RowLabels` of a dataset on first use, because most analyses never need them."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset

    @property
    def column_names(self) -> list[str]:
        """The names of all the columns of the dataset."""
        return list(map(str, self._dataset.labels))

    @cached_property
    def labels(self) -> RowLabels:
        """The labels of every row of the dataset."""
        return read_row_labels(self._dataset)

    def __getstate__(self) -> dict[str, Any]:
        return {"labels": self.labels}  # a worker process must not receive the whole dataset


def read_row_labels(dataset: Dataset) -> RowLabels:
    """Factorise every column of `dataset` that holds labels, whole numbers or times."""
    identifier = None
    groupings: dict[str, Ints] = {}
    times: dict[str, Ints] = {}
    for position in range(len(dataset.labels)):
        column = dataset.get_column(position)
        is_label = _is_label_column(column)
        is_time_candidate = _is_time_column(column)
        if not (is_label or is_time_candidate):
            continue
        codes = _factorize_column(column)
        if is_label and (identifier is None or codes.max() > identifier.max()):
            identifier = codes
        if is_label and 2 <= codes.max() <= len(codes) / _MIN_GROUP_SIZE:
            groupings[str(column.name)] = codes
        if is_time_candidate and len(times) < _MAX_CANDIDATES:
            times[str(column.name)] = codes
    names = sorted(groupings, key=lambda name: count_runs(groupings[name]) / groupings[name].max())
    return RowLabels(identifier, {name: groupings[name] for name in names[:_MAX_CANDIDATES]}, times)


def count_runs(codes: Ints) -> int:
    """Count the maximal runs of equal consecutive `codes`."""
    return 1 + int(np.count_nonzero(codes[1:] != codes[:-1]))


def _is_label_column(column: pd.Series) -> bool:
    """Return whether `column` holds anything but fractional numbers."""
    if column.dtype.kind != "f":
        return True
    values = column.to_numpy(float, na_value=0.0)
    return bool((values == np.rint(values)).all())


def _is_time_column(column: pd.Series) -> bool:
    """Return whether `column` holds dates, or numbers that mostly increase by a constant step."""
    if is_time(column) or is_date_text(column):
        return True
    if column.dtype.kind not in "iuf":
        return False
    with np.errstate(invalid="ignore"):  # infinite values
        steps = np.diff(column.to_numpy(float, na_value=np.nan))
    positive_steps = steps[steps > 0]
    if len(positive_steps) <= _MIN_INCREASING_FRACTION * len(steps):
        return False
    if len(positive_steps) == len(steps) and column.iloc[0] in (0, 1):  # row numbers
        return False
    is_regular = np.isclose(steps, np.median(positive_steps), rtol=_STEP_TOLERANCE, atol=0)
    return bool(is_regular.mean() > _MIN_INCREASING_FRACTION)


def _factorize_column(column: pd.Series) -> Ints:
    is_scalar = column.dtype.kind in "biufmM" or isinstance(column.dtype, pd.CategoricalDtype)
    hashable = column if is_scalar else column.map(str, na_action="ignore")
    return (pd.factorize(hashable)[0] + 1).astype(np.int32)

"""The `by` argument: the subgroups that are analysed separately."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from causaldir.core.arrays import Ints
from causaldir.core.errors import ArgumentError, DataError
from causaldir.core.messages import format_count, format_names
from causaldir.core.validation import check_list
from causaldir.formula.dataset import Dataset
from causaldir.formula.factors import convert_to_factor
from causaldir.formula.labels import factorize_labels

_MAX_GROUPS = 10_000


class Subgroups(NamedTuple):
    """The combinations of levels that occur, in order."""

    keys: pd.DataFrame
    """One row for each group, under the column labels of the input data."""
    codes: Ints
    """Each row's group; -1 where a label is missing."""
    notes: list[str]

    def split_rows(self) -> Sequence[Ints]:
        """Return the row indices of each subgroup."""
        order = np.argsort(self.codes, kind="stable")
        return np.split(order, np.searchsorted(self.codes[order], np.arange(len(self.keys))))[1:]


def read_subgroups(dataset: Dataset, by: Any) -> Subgroups:
    """Read the subgroups of `by`, which is a column name or a list of them."""
    names: list[Hashable] = check_list("by", by)
    if not names:
        raise ArgumentError("`by` is empty. Name a column, or omit the argument.")
    notes: list[str] = []
    positions = [dataset.reserve_column(name, "by") for name in names]
    columns = [dataset.get_column(position) for position in positions]
    factors = [convert_to_factor(column, notes) for column in columns]
    levels = np.column_stack([factor.codes for factor in factors])
    rows = np.flatnonzero((levels >= 0).all(axis=1))
    _, first_rows, inverse = np.unique(levels[rows], axis=0, return_index=True, return_inverse=True)
    if not 0 < len(first_rows) <= _MAX_GROUPS:
        raise DataError(
            f"`by` makes {len(first_rows):,} groups of {format_names(names)}, but must make "
            f"from 1 to {_MAX_GROUPS:,}. For many small groups, name the column in cluster=."
        )
    codes = np.full(len(levels), -1)
    codes[rows] = inverse.ravel()
    if len(rows) < len(codes):
        notes.append(
            f"{format_count(len(codes) - len(rows), 'row')} had no group, and took no part."
        )
    keys = pd.concat(
        [_select_labels(column, rows[first_rows]) for column in columns],
        axis=1,
        keys=[dataset.labels[position] for position in positions],
    )
    return Subgroups(keys, codes, notes)


def _select_labels(column: pd.Series, rows: Ints) -> pd.Series:
    """Return the labels at `rows` in the dtype of `column`, with one spelling for each level."""
    labels = column.iloc[rows].reset_index(drop=True)
    levels = pd.Series(factorize_labels(labels))
    if not any(isinstance(level, str) for level in levels) or labels.tolist() == levels.tolist():
        return labels
    return levels if isinstance(column.dtype, pd.CategoricalDtype) else levels.astype(object)

"""The loading of a pair or of many columns, as given and with any placeholders masked.

The second version masks the columns themselves, so that no transform or lag uses a placeholder.
Both are kept, because `direction_test` and forced answers analyse the rows as given.
"""

from collections.abc import Collection, Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from causaldir.core.messages import Caveat
from causaldir.core.variable import Placeholder, Variable
from causaldir.formula.dataset import Dataset
from causaldir.formula.grouping import read_grouping
from causaldir.formula.pair import Pair, read_pair
from causaldir.formula.panel_index import GroupingArguments, PanelIndex
from causaldir.formula.screen_input import ColumnSelector, ScreenInput, read_screen_input
from causaldir.formula.variable_types import TypedReader
from causaldir.preprocessing.placeholders import find_column_placeholders, find_sentinels


def load_pair(
    data: object,
    x: Hashable,
    y: Hashable | None,
    adjust: object = None,
    knots: object = None,
    grouping: GroupingArguments | None = None,
    types: object = None,
    parses_categories: bool = True,
) -> Pair:
    """Read the pair that `x` and `y` name, or the formula `x` if `y` is None.

    `parses_categories` is whether unordered categories such as 4, 6 and 8 are read as numbers.
    """
    grouping = grouping or GroupingArguments()
    dataset = _load_dataset(data, knots, grouping)
    pair = read_pair(TypedReader(dataset, types, parses_categories), x, y, adjust, grouping)
    covariate_names = pair.adjustment.column_names if pair.adjustment else ()
    if not (placeholders := _find_placeholders(dataset, covariate_names)):
        return pair
    masked_reader = TypedReader(dataset.mask_values(placeholders), types, parses_categories)
    masked = read_pair(masked_reader, x, y, adjust, grouping)
    return replace(pair, masked=masked, placeholders=placeholders)


def load_arrays(x: Variable, y: Variable) -> Pair:
    """Make a pair of two variables that belong to no frame."""
    pair = Pair(x, y, pd.RangeIndex(len(x.values)))
    masked_variables = []
    placeholders: list[Placeholder] = []
    for variable in (x, y):
        column_placeholders = find_column_placeholders(variable.name, variable.values)
        is_missing = np.any([placeholder.mask for placeholder in column_placeholders], axis=0)
        masked_values = np.where(is_missing, np.nan, variable.values)
        masked_variables.append(replace(variable, values=masked_values))
        placeholders += column_placeholders
    if not placeholders:
        return pair
    masked = Pair(masked_variables[0], masked_variables[1], pair.index)
    return replace(pair, masked=masked, placeholders=tuple(placeholders))


def load_screen_input(
    data: object,
    columns: object,
    adjust: object,
    knots: object,
    grouping: GroupingArguments,
    tiers: object,
    types: object = None,
    select_columns: ColumnSelector | None = None,
) -> ScreenInput:
    """Read the columns of a screen."""
    dataset = _load_dataset(data, knots, grouping)
    arguments = columns, adjust, grouping, tiers, types, select_columns
    screen_input = read_screen_input(dataset, *arguments)
    adjustment = screen_input.adjustments[0]
    covariate_names = adjustment.column_names if adjustment else ()
    if placeholders := _find_placeholders(dataset, covariate_names):
        masked = read_screen_input(dataset.mask_values(placeholders), *arguments)
        screen_input = screen_input._replace(masked=masked, placeholders=placeholders)
    column_notes = (screen_input.masked or screen_input).describe_columns()
    return screen_input._replace(notes=[*screen_input.notes, *column_notes])


class FrameColumns(NamedTuple):
    """Typed columns on every row of the data, with NaN for missing values and placeholders."""

    variables: dict[str, Variable]
    panel_index: PanelIndex | None
    row_count: int
    notes: list[str]


def load_columns(
    dataset: Dataset, names: Collection[str], cluster: Any, types: object
) -> FrameColumns:
    """Read the columns `names`, the nodes of a graph. Unordered categories are nominal."""
    panel_index = read_grouping(dataset, None, GroupingArguments(cluster)).panel_index
    positions = {name: dataset.find_column(name) for name in names}
    dataset.check_unreserved(set(positions.values()), "a node of the graph")

    def read_variables(source: Dataset) -> dict[str, Variable]:
        reader = TypedReader(source, types, parses_categories=False)
        variables = {name: reader.read_column(position) for name, position in positions.items()}
        reader.check_declared_names()
        return variables

    variables = read_variables(dataset)
    if placeholders := _find_placeholders(dataset, ()):
        variables = read_variables(dataset.mask_values(placeholders))
    notes = [note for variable in variables.values() for note in variable.notes]
    notes += panel_index.notes if panel_index else ()
    notes += [Caveat(f"{placeholder.format_description()}.") for placeholder in placeholders]
    return FrameColumns(variables, panel_index, len(dataset.index), notes)


def _load_dataset(data: object, knots: object, grouping: GroupingArguments) -> Dataset:
    """Wrap `data`. A sentinel in the time column is always missing: its row has no period."""
    dataset = Dataset(data, knots)
    if grouping.time is None:
        return dataset
    position = dataset.mask_values(()).reserve_column(grouping.time, "time")
    if dataset.get_column(position).dtype.kind not in "iuf":
        return dataset
    times = dataset.read_variable(position)
    if not (sentinels := find_sentinels(times.name, times.values)):
        return dataset
    dataset = dataset.mask_values([sentinels])
    dataset.notes.append(Caveat(f"{sentinels.format_description()}. Those rows were dropped."))
    return dataset


def _find_placeholders(
    dataset: Dataset, covariate_names: Collection[str]
) -> tuple[Placeholder, ...]:
    """Search the columns that were read as numbers.

    Imputing a covariate is a usual way to keep its rows, so only its sentinels count.
    """
    placeholders = []
    for position, values in dataset.numeric_columns.items():
        name = str(dataset.labels[position])
        if position in dataset.reserved:
            continue
        if name not in covariate_names:
            placeholders += find_column_placeholders(name, values)
        elif sentinels := find_sentinels(name, values):
            placeholders.append(sentinels)
    return tuple(placeholders)

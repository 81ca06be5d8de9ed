"""The reading of a whole frame: its nodes, the columns that are left out, and its rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from causaldir.core.arrays import Floats, Ints
from causaldir.core.errors import DataError
from causaldir.core.levels import find_levels
from causaldir.core.messages import Caveat, format_count, format_names
from causaldir.core.sample import MIN_ROWS, Sample
from causaldir.core.sampling import Sampling
from causaldir.core.variable import Variable
from causaldir.formula.columns import is_row_number, is_time
from causaldir.formula.dataset import Dataset
from causaldir.formula.factors import is_measurement
from causaldir.formula.listed_columns import ListReader
from causaldir.formula.pair import Pair
from causaldir.formula.panel_index import GroupingArguments
from causaldir.formula.screen_input import ScreenInput
from causaldir.formula.tiers import read_tiers
from causaldir.formula.times import is_date_text, read_times
from causaldir.formula.variable_types import TypedReader, is_category
from causaldir.preprocessing.duplicates import find_duplicates, select_copies
from causaldir.preprocessing.loading import load_screen_input

MAX_COLUMNS, MAX_ROWS = 200, 200_000
MAX_VALUES = 4_000_000  # rows times columns; their bases take about 1.5 GB
_MIN_YEAR, _MAX_YEAR = 1600, 2100
_MIN_GRID_FRACTION = 0.9
_MAX_QUOTED_REASONS = 3
_MIN_DISTINCT_TIME_FRACTION = 0.9  # of the rows; with fewer times the frame is not one series


class GraphInput(NamedTuple):
    """The nodes of a graph, on the rows that are analysed."""

    source: ScreenInput
    """Its `columns` are the nodes, with any placeholders missing."""
    tiers: dict[str, int]
    time_names: set[str]
    """The nodes that hold dates or calendar years."""
    left_out: dict[str, str]
    """The reason for each column that is not a node."""
    notes: list[str]

    def get_pair(self, x: str, y: str) -> Pair:
        """Return the pair of the nodes `x` and `y`, with the user's covariates and clusters."""
        return self.source.get_pair(x, y)

    def drop_nodes(self, reasons: dict[str, str]) -> "GraphInput":
        """Leave out the nodes that have `reasons`. Raise `DataError` if fewer than two remain."""
        columns = {name: each for name, each in self.source.columns.items() if name not in reasons}
        if len(columns) < 2:
            first_reasons = " ".join(list(dict.fromkeys(reasons.values()))[:_MAX_QUOTED_REASONS])
            raise DataError(f"A graph needs at least two usable columns. {first_reasons}")
        labels = [label for label in self.source.labels if str(label) in columns]
        source = self.source._replace(labels=labels, columns=columns)
        return self._replace(source=source, left_out=self.left_out | reasons)

    def sort_by_time(self) -> "GraphInput":
        """Put the rows in the order of a node that gives each its own time, for the row checks."""
        for name in sorted(self.time_names & self.source.columns.keys()):
            times = self.source.variables[name].values
            if len(np.unique(times[~np.isnan(times)])) >= _MIN_DISTINCT_TIME_FRACTION * len(times):
                rows = np.argsort(times, kind="stable")
                return self._replace(source=_select_rows(self.source, rows))
        return self


def _select_rows(source: ScreenInput, rows: Ints) -> ScreenInput:
    dataset_rows = rows if source.dataset_rows is None else source.dataset_rows[rows]
    return source.select_rows(rows)._replace(dataset_rows=dataset_rows)


def load_graph_input(
    data: object,
    columns: object = None,
    adjust: object = None,
    cluster: object = None,
    tiers: object = None,
    types: object = None,
) -> GraphInput:
    """Read `columns`, or else every column that is a variable and has no other role."""
    dataset = Dataset(data)
    _check_size(len(columns) if isinstance(columns, list | pd.Index) else 0, len(dataset.index))
    reader = ListReader(dataset, None)
    tier_by_entry = {} if tiers is None else read_tiers(reader, tiers)
    tier_by_name = {str(reader.get_label(entry)): tier for entry, tier in tier_by_entry.items()}
    left_out: dict[str, str] = {}

    def select_columns(typed_reader: TypedReader, excluded: set[int], _: list[str]) -> list[int]:
        positions = []
        for position in sorted(set(range(len(dataset.labels))) - excluded):
            column = dataset.get_column(position)
            is_named = position in tier_by_entry or typed_reader.get_declared_type(column.name)
            if not is_named and (reason := _explain_omission(column)):
                left_out[str(column.name)] = reason
            else:
                positions.append(position)
                _check_size(len(positions), len(dataset.index))
        return positions

    grouping = GroupingArguments(cluster)
    given = load_screen_input(data, columns, adjust, None, grouping, None, types, select_columns)
    source = given.masked or given
    notes = [*given.notes, *(source.panel_index.notes if source.panel_index else ())]
    notes += [
        Caveat(f"{placeholder.format_description()}. Those values were taken as missing.")
        for placeholder in given.placeholders
    ]
    if ignored := [name for name in tier_by_name if name not in source.columns]:
        notes.append(
            f"These are in `tiers` but are not nodes, and so have no part: {format_names(ignored)}."
        )
    source, date_names = _convert_dates(source, dataset, notes)
    rows = _find_usable_rows(source)
    reasons = {}
    for name, variable in source.columns.items():
        if reason := explain_unusable_column(variable, rows):
            reasons[name] = reason
    graph_input = GraphInput(source, tier_by_name, date_names, left_out, notes).drop_nodes(reasons)
    source = graph_input.source
    year_names = {name for name, variable in source.variables.items() if _holds_years(variable)}
    rows = _exclude_copies(source, rows, notes)
    if len(rows) < len(source.index):
        source = _select_rows(source, rows)
    return graph_input._replace(source=source, time_names=date_names | year_names)


def explain_unusable_column(variable: Variable | DataError, rows: Ints) -> str | None:
    """Return the reason if `variable` is unreadable, or constant or mostly missing in `rows`."""
    if isinstance(variable, DataError):
        return str(variable)
    observed_rows = rows[~np.isnan(variable.values[rows])]
    if len(observed_rows) < MIN_ROWS:
        return (
            f"{variable.name!r} has {format_count(len(observed_rows), 'observed value')}, but at "
            f"least {MIN_ROWS} are needed."
        )
    try:
        variable.select_rows(observed_rows).check_variation()
    except DataError as error:
        return str(error)
    return None


def _check_size(column_count: int, row_count: int) -> None:
    if row_count > MAX_ROWS or row_count * column_count > MAX_VALUES:
        raise DataError(
            f"A graph is limited to {MAX_ROWS:,} rows and to {MAX_VALUES:,} values in all, and "
            f"`data` has {row_count:,} rows. Pass a sample, such as "
            f"data.sample({MAX_VALUES // MAX_COLUMNS}), or select fewer `columns`."
        )
    if column_count > MAX_COLUMNS:
        raise DataError(
            f"A graph is limited to {MAX_COLUMNS} columns, and `data` has more. Select fewer with "
            "`columns`, or screen the pairs with orient_pairs()."
        )


def _explain_omission(column: pd.Series) -> str | None:
    """Return the reason why `column` is not a node by default, or None if it is one."""
    if is_row_number(column):
        return f"{column.name!r} holds row numbers. List it in `columns` to keep it."
    if is_time(column) or is_measurement(column) or is_category(column) or _holds_dates(column):
        return None
    return f"{column.name!r} holds identifiers, free text or a single label."


def _holds_dates(column: pd.Series) -> bool:
    return column.dtype.kind != "m" and (is_time(column) or is_date_text(column))


def _convert_dates(
    source: ScreenInput, dataset: Dataset, notes: list[str]
) -> tuple[ScreenInput, set[str]]:
    """Read any text of dates as days, and return the names of all the nodes that hold dates."""
    nodes, date_names = dict(source.columns), set()
    for position, name in enumerate(map(str, dataset.labels)):
        if name in nodes and _holds_dates(column := dataset.get_column(position)):
            date_names.add(name)
            if not is_time(column):
                nodes[name] = Variable(name, read_times(column, []).values, columns=(name,))
                notes.append(f"{name!r} was converted to days since 1970-01-01.")
    return source._replace(columns=nodes), date_names


def _holds_years(variable: Variable) -> bool:
    """Return whether the values are whole years, or else evenly spaced fractions of years."""
    values = variable.values[~np.isnan(variable.values)]
    if not _MIN_YEAR < values.min() <= values.max() < _MAX_YEAR:
        return False
    return not (values % 1).any() or find_levels(values).grid_fraction > _MIN_GRID_FRACTION


def _find_usable_rows(source: ScreenInput) -> Ints:
    """Find the rows that have their covariates and their cluster."""
    is_usable = np.ones(len(source.index), bool)
    for component in (source.adjustments[0], source.panel_index):
        if component:
            is_usable &= component.is_complete
    if (row_count := int(is_usable.sum())) < MIN_ROWS:
        qualifier = "" if is_usable.all() else " with values for `adjust` and `cluster`"
        raise DataError(
            f"`data` has {format_count(row_count, 'row')}{qualifier}, but a graph needs at least "
            f"{MIN_ROWS}."
        )
    return np.flatnonzero(is_usable)


def _exclude_copies(source: ScreenInput, rows: Ints, notes: list[str]) -> Ints:
    """Drop the rows that repeat another in every node, if the two finest rule out chance."""
    variables = list(source.variables.values())
    values: Floats = np.array([variable.values[rows] for variable in variables])
    if source.panel_index and source.panel_index.clusters is not None:
        values = np.vstack([values, source.panel_index.clusters[rows]])
    distinct_counts = [pd.Series(column).nunique() for column in values[: len(variables)]]
    finest = np.lexsort([list(source.columns), distinct_counts])[-2:]
    is_complete = ~np.isnan(values[finest]).any(axis=0)
    others = pd.DataFrame(np.delete(values, finest, axis=0)[:, is_complete].T)
    strata = others.assign(all=0).groupby([*others, "all"], dropna=False).ngroup().to_numpy()
    complete_rows = rows[is_complete]
    x, y = (replace(variables[i], values=values[i, is_complete]) for i in finest)
    if len(complete_rows) < MIN_ROWS or min(x.distinct_count, y.distinct_count) < MIN_ROWS:
        return rows
    duplicates = find_duplicates(Sample(x, y, None, Sampling(len(strata)), complete_rows), strata)
    if not (duplicates and duplicates.is_unmistakable):
        return rows
    identifier = source.row_labels.labels.select_rows(complete_rows).identifier
    if len(copies := complete_rows[select_copies(duplicates, identifier)]):
        notes.append(
            Caveat(
                f"{format_count(len(copies), 'row')} repeat another row, as after a join or a "
                "bootstrap. Those rows were set aside."
            )
        )
    return np.setdiff1d(rows, copies)

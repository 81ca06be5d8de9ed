"""The input of a screen: the columns of a dataset, from which it forms pairs."""

import math
from collections import Counter
from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from causaldir.core.arrays import Ints
from causaldir.core.errors import ArgumentError, DataError
from causaldir.core.messages import format_names
from causaldir.core.validation import check_list
from causaldir.core.variable import Placeholder, Variable, select_placeholders
from causaldir.core.verdicts import Verdict
from causaldir.formula.columns import is_row_number, is_time
from causaldir.formula.compositions import Composition, find_compositions
from causaldir.formula.covariates import Adjustment, read_adjustment
from causaldir.formula.dataset import Dataset
from causaldir.formula.factors import is_measurement
from causaldir.formula.grouping import read_grouping
from causaldir.formula.labels import factorize_labels
from causaldir.formula.listed_columns import Entry, ListedCovariate, ListReader
from causaldir.formula.pair import Pair
from causaldir.formula.panel_index import GroupingArguments, PanelIndex
from causaldir.formula.row_labels import LazyRowLabels
from causaldir.formula.subgroups import Subgroups
from causaldir.formula.text_formats import suggest_read_options
from causaldir.formula.tiers import (
    TierContext,
    build_tier_adjustments,
    read_tier_covariates,
    read_tiers,
)
from causaldir.formula.variable_types import MAX_NOMINAL_LEVELS, TypedReader, is_category

_MAX_COLUMNS = 1000
_MAX_ANALYSES = math.comb(_MAX_COLUMNS, 2)  # pairs times groups; every result stays in memory

ColumnSelector = Callable[[TypedReader, set[int], list[str]], list[int]]
"""Returns the positions of the default columns, other than the given ones, and appends notes."""


class ScreenInput(NamedTuple):
    """Each column by name, as a variable or as the error that reading it raised."""

    labels: list[Hashable]
    columns: dict[str, Variable | DataError]
    index: pd.Index
    adjustments: list[Adjustment | None]
    """By the tier of a pair's earlier column. The first is `adjust` alone."""
    tiers: dict[str, int]
    """The tier of each column that `tiers` names, including covariates."""
    panel_index: PanelIndex | None
    subgroups: Subgroups | None
    notes: list[str]
    row_labels: LazyRowLabels
    tier_covariates: list[list[ListedCovariate]]
    """The columns of each tier but the last."""
    compositions: tuple[Composition, ...] = ()
    dataset_rows: Ints | None = None
    """For a subgroup, the indices of its rows in `row_labels`."""
    placeholders: tuple[Placeholder, ...] = ()
    masked: "ScreenInput | None" = None
    """The same input with its `placeholders` missing, if it has any."""

    @property
    def variables(self) -> dict[str, Variable]:
        """The columns that could be read."""
        return {
            name: column for name, column in self.columns.items() if isinstance(column, Variable)
        }

    def get_tier_direction(self, x: str, y: str) -> Verdict | None:
        """Return the only direction that the tiers allow between `x` and `y`, or None."""
        x_tier, y_tier = self.tiers.get(x, 0), self.tiers.get(y, 0)
        if x_tier == y_tier:
            return None
        return Verdict.FORWARD if x_tier < y_tier else Verdict.REVERSE

    def get_pair(self, x: str, y: str) -> Pair:
        """Return the pair of the `variables` named `x` and `y`."""
        predictor, response = self.columns[x], self.columns[y]
        assert isinstance(predictor, Variable)
        assert isinstance(response, Variable)
        tier = min(self.tiers.get(x, 0), self.tiers.get(y, 0))
        adjustment = self.adjustments[tier]
        names = {*predictor.columns, *response.columns}
        names.update(adjustment.column_names if adjustment else ())
        placeholders = tuple(
            placeholder for placeholder in self.placeholders if placeholder.column in names
        )
        # The checks read other columns than the pair's, and those can hold placeholders too.
        masked = self.masked or self
        tier_context = None
        if tier_direction := self.get_tier_direction(x, y):
            peers = [peer for peer in masked.tier_covariates[tier] if peer.name not in (x, y)]
            tier_context = TierContext(peers, self.tiers)
        compositions = (
            candidate for candidate in masked.compositions if {x, y} <= candidate.parts.keys()
        )
        return Pair(
            predictor,
            response,
            self.index,
            adjustment,
            self.panel_index,
            tier_direction=tier_direction,
            placeholders=placeholders,
            masked=self.masked.get_pair(x, y) if self.masked and placeholders else None,
            row_labels=self.row_labels,
            dataset_rows=self.dataset_rows,
            tier_context=tier_context,
            composition=next(compositions, None),
        )

    def describe_columns(self) -> list[str]:
        """Describe the compositions, and the rows and terms that each adjustment loses."""
        notes = [f"{composition.format_description()}." for composition in self.compositions]
        all_rows = np.ones(len(self.index), bool)
        tier_sizes = Counter(self.tiers.get(name, 0) for name in self.variables)
        remaining_count = tier_sizes.total()
        for tier, adjustment in enumerate(self.adjustments):
            if adjustment and tier_sizes[tier] and remaining_count > 1:  # so some pair uses it
                # The pairs raise the warnings, so a `Caveat` becomes a plain note.
                notes += map(str.__str__, adjustment.describe_design(all_rows))
            remaining_count -= tier_sizes[tier]
        return notes

    def drop_index(self) -> "ScreenInput":
        """Return a copy without the pandas index, which a worker does not need."""
        masked = self.masked and self.masked.drop_index()
        return self._replace(index=pd.RangeIndex(len(self.index)), masked=masked)

    def clear_cache(self) -> "ScreenInput":
        """Return a copy without the caches of its variables."""
        variables = {name: variable.clear_cache() for name, variable in self.variables.items()}
        masked = self.masked and self.masked.clear_cache()
        return self._replace(columns=self.columns | variables, masked=masked)

    def select_rows(self, rows: Ints) -> "ScreenInput":
        """Return a copy that is restricted to `rows`."""
        variables = {name: variable.select_rows(rows) for name, variable in self.variables.items()}
        return self._replace(
            columns=self.columns | variables,
            index=self.index[rows],
            adjustments=[
                adjustment and adjustment.select_rows(rows) for adjustment in self.adjustments
            ],
            panel_index=self.panel_index.select_rows(rows) if self.panel_index else None,
            subgroups=None,
            tier_covariates=[
                [covariate.select_rows(rows) for covariate in tier] for tier in self.tier_covariates
            ],
            # A small group can be too small for the search, and another can have its own total.
            compositions=(*find_compositions(list(variables.values())), *self.compositions),
            dataset_rows=rows,
            placeholders=select_placeholders(self.placeholders, rows),
            masked=self.masked and self.masked.select_rows(rows),
        )


def read_screen_input(
    dataset: Dataset,
    columns: object,
    adjust: object,
    arguments: GroupingArguments,
    tiers: object,
    types: object,
    select_columns: ColumnSelector | None = None,
) -> ScreenInput:
    """Read the columns in `columns` or `tiers`, or else every variable with no other role."""
    if not len(dataset.index):
        raise DataError("`data` has 0 rows. Check the filter or the file that it came from.")
    if len(dataset.labels) == 1 and (hint := suggest_read_options(None, [dataset.labels])):
        raise DataError(f"`data` has only the column {dataset.labels[0]!r:.120}. {hint}")
    fixed_terms, panel_index, subgroups = read_grouping(dataset, adjust, arguments)
    notes: list[str] = []
    reader = ListReader(dataset, panel_index)
    typed_reader = TypedReader(dataset, types, columns is not None and tiers is None)
    tier_by_entry = {} if tiers is None else read_tiers(reader, tiers)
    names = [] if columns is None else check_list("columns", columns)
    entries = [reader.find_entry(name) for name in names]
    dataset.check_unreserved(reader.get_positions(entries), "in `columns`")
    analyzed_positions = reader.get_positions([*entries, *tier_by_entry])
    base = read_adjustment(fixed_terms, dataset, analyzed_positions, panel_index)
    if tier_by_entry:
        entries = _select_tier_entries(reader, entries or list(tier_by_entry), tier_by_entry, notes)
    elif columns is None:
        covariate_positions = map(dataset.find_column, base.column_names if base else ())
        excluded_positions = {*covariate_positions, *dataset.reserved}
        entries += (select_columns or _select_variables)(typed_reader, excluded_positions, notes)
    labels = [reader.get_label(entry) for entry in entries]
    _check_size(len(labels), len(subgroups.keys) if subgroups else 1)
    _check_names([str(label) for label in labels])
    tier_covariates = read_tier_covariates(reader, tier_by_entry)
    adjustments = build_tier_adjustments(base, tier_covariates)

    columns_by_name: dict[str, Variable | DataError] = {}
    for label, entry in zip(labels, entries, strict=True):
        try:
            variable = reader.read_variable(entry, typed_reader)
            columns_by_name[str(label)] = variable
            notes += variable.notes
        except DataError as error:
            columns_by_name[str(label)] = error
    typed_reader.check_declared_names()
    screen_input = ScreenInput(
        labels,
        columns_by_name,
        dataset.index,
        adjustments,
        {str(reader.get_label(entry)): tier for entry, tier in tier_by_entry.items()},
        panel_index,
        subgroups,
        notes,
        LazyRowLabels(dataset),
        tier_covariates,
    )
    variables = list(screen_input.variables.values())
    smooths = [smooth for adjustment in filter(None, adjustments) for smooth in adjustment.smooths]
    dataset.check_knot_names([*variables, *(smooth.variable for smooth in smooths)])
    return screen_input._replace(compositions=tuple(find_compositions(variables)))


def _select_tier_entries(
    reader: ListReader, entries: list[Entry], tier_by_entry: dict[Entry, int], notes: list[str]
) -> list[Entry]:
    """Select the `entries` to pair, which omits those with too many labels."""
    if unassigned := [entry for entry in entries if entry not in tier_by_entry]:
        raise ArgumentError(
            f"{reader.get_label(unassigned[0])!r} is in `columns` but in none of the `tiers`. "
            "Assign it a tier, or remove it from `columns`."
        )
    identifiers = [
        entry
        for entry in entries
        if isinstance(entry, int) and _has_many_labels(reader.dataset.get_column(entry))
    ]
    if identifiers:
        names = format_names([reader.get_label(entry) for entry in identifiers])
        notes.append(f"These have over {MAX_NOMINAL_LEVELS} labels, and only adjust: {names}.")
    return [entry for entry in entries if entry not in identifiers]


def _has_many_labels(column: pd.Series) -> bool:
    has_labels = not (is_measurement(column) or is_time(column))
    return has_labels and len(factorize_labels(column).unique()) > MAX_NOMINAL_LEVELS


def _select_variables(
    typed_reader: TypedReader, excluded_positions: set[int], notes: list[str]
) -> list[int]:
    """Select the columns that are measurements or categories, or that `types` declares."""
    dataset = typed_reader.dataset
    positions = []
    other_labels = []
    row_number_labels = []
    for position, label in enumerate(dataset.labels):
        if position in excluded_positions:
            continue
        column = dataset.get_column(position)
        if typed_reader.get_declared_type(label):
            positions.append(position)
        elif not (is_measurement(column) or is_category(column)):
            other_labels.append(label)
        elif is_row_number(column):
            row_number_labels.append(label)
        else:
            positions.append(position)
    if other_labels:
        notes.append(f"Left out as identifiers, dates or text: {format_names(other_labels)}.")
    if row_number_labels:
        names = format_names(row_number_labels)
        notes.append(f"Left out as row numbers, unless listed in `columns`: {names}.")
    return positions


def _check_size(column_count: int, group_count: int) -> None:
    pair_count = math.comb(column_count, 2)
    if column_count > _MAX_COLUMNS:
        raise DataError(
            f"{column_count:,} columns make {pair_count:,} pairs; the limit is "
            f"{_MAX_COLUMNS:,} columns. Select fewer with `columns`."
        )
    if pair_count * group_count > _MAX_ANALYSES:
        raise DataError(
            f"{column_count:,} columns in {group_count:,} groups make "
            f"{pair_count * group_count:,} analyses; the limit is {_MAX_ANALYSES:,}. Select fewer "
            "with `columns`, or pass fewer groups in `by`."
        )


def _check_names(names: list[str]) -> None:
    if duplicates := [name for name in names if names.count(name) > 1]:
        raise DataError(
            f"The column name {duplicates[0]!r} occurs more than once. Rename or drop one."
        )
    if len(names) < 2:
        raise DataError(f"At least two columns are needed, but there are: {format_names(names)}.")

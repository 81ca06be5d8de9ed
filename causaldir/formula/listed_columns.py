"""The entries of a list of columns: `columns`, a tier, or `adjust` as a list."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from causaldir.core.arrays import Ints
from causaldir.core.errors import ArgumentError, DataError
from causaldir.core.variable import Variable
from causaldir.formula.columns import is_boolean, is_time
from causaldir.formula.dataset import Dataset
from causaldir.formula.expression import BASIS_FUNCTIONS, NUMERIC_FUNCTIONS, TermReader
from causaldir.formula.factors import is_factor, is_measurement
from causaldir.formula.panel_index import PanelIndex
from causaldir.formula.parametric import FactorCovariate, NumericCovariate, ParametricCovariate
from causaldir.formula.parser import Formula, quote_name
from causaldir.formula.variable_types import TypedReader

MIN_SMOOTH_VALUES = 10  # a column with fewer distinct values becomes a factor
_CALL = re.compile(r"\s*([\w.]+)\s*\(.*\)\s*", re.DOTALL)

Entry = int | str
"""The position of a column, or the text of a numeric term such as "log(x)"."""


class ListedCovariate(NamedTuple):
    """An entry that was read as a covariate, before its term is chosen."""

    name: str
    source: str
    """The entry as it is written in a formula."""
    covariate: ParametricCovariate
    column_names: tuple[str, ...]
    """The columns of the data that it is computed from."""
    notes: tuple[str, ...]

    def select_rows(self, rows: Ints) -> "ListedCovariate":
        """Return a copy that is restricted to `rows`."""
        return self._replace(covariate=self.covariate.select_rows(rows))


class ListReader:
    """Reads the entries of lists from one dataset. A column's name takes precedence over a term."""

    def __init__(self, dataset: Dataset, panel_index: PanelIndex | None) -> None:
        self.dataset = dataset
        self._panel_index = panel_index
        self._terms: dict[str, Variable] = {}

    def find_entry(self, name: object) -> Entry:
        """Find the column `name`, or else evaluate it as a term."""
        call = _CALL.fullmatch(name) if isinstance(name, str) else None
        if not call or call.string in map(str, self.dataset.labels):
            return self.dataset.find_column(name)
        if call[1] in BASIS_FUNCTIONS:
            raise ArgumentError(
                f"A list takes columns and numeric terms such as 'log(x)', but not {name!r:.80}. "
                f"List the column itself, or write adjust={f'~ {name}'!r:.90}."
            )
        if call[1] not in NUMERIC_FUNCTIONS:
            return self.dataset.find_column(name)
        text = call.string
        formula = Formula(f"{text} ~ 1")
        reader = TermReader(formula, self.dataset, self._panel_index)
        self._terms[text] = replace(reader.read_variable(formula.parse_response()), name=text)
        return text

    def get_label(self, entry: Entry) -> Hashable:
        """Return the label of the column `entry`, or the text of the term."""
        return entry if isinstance(entry, str) else self.dataset.labels[entry]

    def get_positions(self, entries: Iterable[Entry]) -> set[int]:
        """Return the positions of the columns that `entries` read."""
        positions: set[int] = set()
        for entry in entries:
            if isinstance(entry, str):
                positions.update(map(self.dataset.find_column, self._terms[entry].columns))
            else:
                positions.add(entry)
        return positions

    def read_variable(self, entry: Entry, typed_reader: TypedReader) -> Variable:
        """Read `entry` as an analysed variable, with its type."""
        if isinstance(entry, str):
            return typed_reader.assign_type(self._terms[entry])
        return typed_reader.read_column(entry)

    def read_covariate(self, entry: Entry) -> ListedCovariate:
        """Read `entry` as a covariate. A column of labels or of few values is a factor."""
        if isinstance(entry, str):
            term = self._terms[entry]
            return ListedCovariate(entry, entry, NumericCovariate(term), term.columns, term.notes)
        name = str(self.get_label(entry))
        if name not in self.dataset.nominal_names and not self._is_nominal(entry):
            variable = self.dataset.read_variable(entry)
            observed = variable.select_rows(np.flatnonzero(~np.isnan(variable.values)))
            if len(observed.values) and observed.distinct_count >= MIN_SMOOTH_VALUES:
                numeric = NumericCovariate(variable)
                return ListedCovariate(name, quote_name(name), numeric, (name,), variable.notes)
        notes: list[str] = []
        factor = FactorCovariate.from_column(self.dataset.get_column(entry), notes)
        return ListedCovariate(name, quote_name(name), factor, (name,), tuple(notes))

    def _is_nominal(self, position: int) -> bool:
        """Return whether the column holds labels. Raise `DataError` if they look like numbers."""
        column = self.dataset.get_column(position)
        if is_measurement(column) or is_time(column) or is_boolean(column):
            return False
        try:
            return is_factor(column)
        except DataError as error:
            raise DataError(
                f"{error} In `tiers` or a list, declare repeated levels with "
                f'data[{self.get_label(position)!r}].astype("category") instead of factor().'
            ) from None

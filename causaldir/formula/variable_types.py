"""The statistical type of a column: inferred from its dtype and values, or declared in `types`."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from causaldir.core.arrays import Floats
from causaldir.core.errors import ArgumentError, DataError
from causaldir.core.levels import MAX_RATING_LEVELS
from causaldir.core.messages import format_names
from causaldir.core.validation import check_option
from causaldir.core.variable import Variable, VariableType
from causaldir.formula.columns import is_boolean, is_numeric, is_ordered, is_time
from causaldir.formula.dataset import Dataset
from causaldir.formula.factors import convert_to_factor, is_factor
from causaldir.formula.labels import factorize_labels, find_missing_labels

MAX_NOMINAL_LEVELS = 50  # a column with more is an identifier, a cluster or free text
_MAX_COUNT_MEAN_FRACTION = 0.37  # of the range of a few values from 0; a rating's mean is larger
_POISSON_DISPERSIONS = (0.5, 2.0)  # variances over means that mark a count far from 0
_MAX_POISSON_MEAN = 30  # above it a Poisson count is nearly normal, and so are temperatures
_MIN_MEAN_LEVEL_ROWS = 5  # with fewer rows to a label on average, labels identify the rows
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|subject|patient|participant)([\W_]?(id|no|code))?$)|[a-z](Id|ID)$"
)
_PREVIEW_ROWS = 50  # enough to recognise most continuous columns without sorting them


class TypedReader:
    """Reads the analysed variables of one dataset, each with its inferred or declared type."""

    def __init__(self, dataset: Dataset, types: object, parses_categories: bool) -> None:
        """`parses_categories` is whether unordered categories such as 4, 6 and 8 are numbers."""
        self.dataset = dataset
        self._types = _read_types(types)
        self._parses_categories = parses_categories
        self._typed_names: set[str] = set()
        dataset.nominal_names = {
            name for name, declared in self._types.items() if declared is VariableType.NOMINAL
        }

    def read_column(self, position: int) -> Variable:
        """Read the column at `position`. Labels become codes, in the order of their levels."""
        column = self.dataset.get_column(position)
        if self._has_labels(column):
            return self.read_factor(column)
        variable = self.dataset.read_variable(position)
        variable = replace(variable, type=infer_numeric_type(variable.values))
        if is_time(column):
            variable = replace(variable, type=VariableType.CONTINUOUS)
        elif is_boolean(column):
            variable = replace(variable, labels={0.0: "False", 1.0: "True"})
        elif is_ordered(column) and variable.type is not VariableType.BINARY:
            variable = replace(variable, type=VariableType.ORDINAL, labels=_get_rank_labels(column))
        return self._apply_declared_type(variable)

    def read_factor(self, column: pd.Series) -> Variable:
        """Read `column` as labels, whatever its values are."""
        variable = _encode_labels(column)
        is_declared_ordinal = self.get_declared_type(column.name) is VariableType.ORDINAL
        has_category_order = isinstance(column.dtype, pd.CategoricalDtype)
        if variable.is_nominal and is_declared_ordinal and has_category_order:
            variable = _convert_to_ordinal(variable)
        return self._apply_declared_type(variable)

    def assign_type(self, term: Variable) -> Variable:
        """Give the computed `term` its type."""
        return self._apply_declared_type(replace(term, type=infer_numeric_type(term.values)))

    def check_declared_names(self) -> None:
        """Raise `ArgumentError` if `types` names anything but a column or a term that was read."""
        for name in self._types.keys() - self._typed_names:
            try:
                self.dataset.find_column(name)
            except DataError as error:
                raise ArgumentError(f"`types`: {error}") from None

    def get_declared_type(self, name: object) -> VariableType | None:
        """Return the type that `types` gives to the column or term `name`, if any."""
        return self._types.get(str(name))

    def _has_labels(self, column: pd.Series) -> bool:
        """Return whether `column` holds unordered labels, or only two."""
        if column.dtype.kind in "biufc" or is_time(column) or is_boolean(column):
            return False
        declared = self.get_declared_type(column.name)
        if declared is VariableType.NOMINAL:
            return True
        is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
        if not (is_categorical or any(isinstance(cell, str | bytes) for cell in column)):
            return False
        if is_numeric(column.cat.categories.to_series() if is_categorical else column):
            if self._parses_categories or declared or is_ordered(column):
                return False
        elif is_ordered(column):
            return len(column.cat.categories) == 2
        try:
            return is_factor(column)
        except DataError:  # formatted numbers, whose conversion names the value and its correction
            return False

    def _apply_declared_type(self, variable: Variable) -> Variable:
        self._typed_names.add(variable.name)
        if declared := self._types.get(variable.name):
            variable = _convert_to_type(variable, declared)
        if variable.is_nominal:
            _check_level_count(variable)
        return variable


def is_category(column: pd.Series) -> bool:
    """Return whether `column` holds a few repeated labels, and not identifiers or free text."""
    if is_time(column):
        return False
    try:
        if not is_factor(column):
            return False
        codes = convert_to_factor(column, []).remove_unused_categories().codes
    except DataError:  # formatted numbers, or cells that are not labels
        return False
    counts = np.bincount(codes[codes >= 0])
    if len(counts) <= 2:
        return len(counts) == 2
    is_repeated = counts.mean() >= _MIN_MEAN_LEVEL_ROWS
    is_identifier = _IDENTIFIER_NAME.search(str(column.name)) is not None
    return bool(len(counts) <= MAX_NOMINAL_LEVELS and is_repeated and not is_identifier)


def infer_numeric_type(values: Floats) -> VariableType:
    """Infer the type of numbers. They are never nominal unless that is declared."""
    preview = values[:_PREVIEW_ROWS]
    preview = preview[np.isfinite(preview)]
    if (preview % 1).any() and len(np.unique(preview)) > 2:
        return VariableType.CONTINUOUS
    values = values[np.isfinite(values)]
    levels = np.unique(values)
    if len(levels) == 2:
        return VariableType.BINARY
    if len(levels) < 2 or (levels % 1).any() or levels[-1] > 2**53:
        return VariableType.CONTINUOUS
    low, high, mean = levels[0], levels[-1], values.mean()
    is_rating = len(levels) <= MAX_RATING_LEVELS and high - low == len(levels) - 1 and low <= 1
    if is_rating and not (low == 0 and mean < _MAX_COUNT_MEAN_FRACTION * high):
        return VariableType.ORDINAL
    if low < 0:
        return VariableType.CONTINUOUS
    variance = values.var()
    is_skewed_from_zero = low**2 < variance and mean < _MAX_COUNT_MEAN_FRACTION * high
    min_dispersion, max_dispersion = _POISSON_DISPERSIONS
    is_poisson_like = mean < _MAX_POISSON_MEAN and min_dispersion < variance / mean < max_dispersion
    return VariableType.COUNT if is_skewed_from_zero or is_poisson_like else VariableType.CONTINUOUS


def _read_types(types: object) -> dict[str, VariableType]:
    """Validate the `types` argument, and key it by the names of columns or terms."""
    if types is None:
        return {}
    if not isinstance(types, Mapping):
        raise ArgumentError('`types` must be a dict, such as {"education": "ordinal"}.')
    names = [member.value for member in VariableType]
    return {
        str(name): VariableType(check_option(f"types[{name!r}]", value, names))
        for name, value in types.items()
    }


def _encode_labels(column: pd.Series) -> Variable:
    """Number the levels that occur in `column` from 0."""
    name = str(column.name)
    notes: list[str] = []
    factor = convert_to_factor(column, notes).remove_unused_categories()
    return Variable(
        name,
        np.where(factor.codes < 0, np.nan, factor.codes),
        notes=tuple(notes),
        columns=(name,),
        type=VariableType.NOMINAL if len(factor.categories) > 2 else VariableType.BINARY,
        labels={float(code): str(label) for code, label in enumerate(factor.categories)},
    )


def _get_rank_labels(column: pd.Series) -> dict[float, str]:
    """Return the label of each code of the ordered `column`, unless its labels are numbers."""
    if is_numeric(column.cat.categories.to_series()):
        return {}
    categories = factorize_labels(column).categories
    categories = categories.drop(find_missing_labels(categories, is_declared=True))
    return {float(code): str(label) for code, label in enumerate(categories, 1)}


def _convert_to_ordinal(variable: Variable) -> Variable:
    """Make the nominal `variable` ordinal, in the order of its categories."""
    names = format_names(list(variable.labels.values()))
    note = f"{variable.name!r} is ordinal; its categories were numbered from 1: {names}."
    return replace(
        variable,
        values=variable.values + 1,
        notes=(*variable.notes, note),
        type=VariableType.ORDINAL,
        labels={code + 1: label for code, label in variable.labels.items()},
    )


def _convert_to_type(variable: Variable, declared: VariableType) -> Variable:
    """Give `variable` the `declared` type. Raise `DataError` if its values cannot have it."""
    values = variable.values[np.isfinite(variable.values)]
    levels = np.unique(values)
    prefix = f'`types` declares {variable.name!r} "{declared.value}", but it'
    if declared is VariableType.BINARY and len(levels) > 2:
        raise DataError(f"{prefix} has {len(levels):,} values. Recode it, as in I(x > 0).")
    if declared is VariableType.COUNT and len(invalid := values[(values < 0) | (values % 1 != 0)]):
        raise DataError(f'{prefix} holds {invalid[0]:g}. Declare it "continuous".')
    if variable.is_nominal and declared is not VariableType.NOMINAL:
        raise DataError(
            f"{prefix} holds labels without an order. Give one with "
            "pandas.Categorical(column, ['low', 'mid', 'high'], ordered=True)."
        )
    if len(levels) == 2 and declared in (VariableType.NOMINAL, VariableType.ORDINAL):
        declared = VariableType.BINARY
    return replace(variable, type=declared)


def _check_level_count(variable: Variable) -> None:
    """Raise `DataError` if the nominal `variable` has too many levels to analyse."""
    level_count = len(np.unique(variable.values[~np.isnan(variable.values)]))
    if level_count > MAX_NOMINAL_LEVELS:
        raise DataError(
            f"{variable.name!r} has {level_count:,} labels, and a nominal variable is limited to "
            f"{MAX_NOMINAL_LEVELS}. Merge levels, or name it in cluster= if it identifies groups."
        )

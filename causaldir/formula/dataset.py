"""Access to the input data as named pandas columns, for every supported frame type."""

import copy
import reprlib
from collections.abc import Hashable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from causaldir.core.arrays import Floats, Mask
from causaldir.core.errors import ArgumentError, DataError
from causaldir.core.messages import format_names
from causaldir.core.validation import check_list, check_number, format_suggestion
from causaldir.core.variable import Placeholder, Variable
from causaldir.formula.columns import convert_to_numbers, get_precision
from causaldir.formula.factors import align_categories
from causaldir.formula.labels import sort_labels
from causaldir.formula.text_formats import suggest_read_options

_NAME_REPR = reprlib.Repr()
_NAME_REPR.maxstring = 120
_MAX_TITLE_ROWS = 20  # that are searched for a header


class Dataset:
    """A data frame or a mapping of arrays, with any `knots`. Names are never evaluated."""

    def __init__(self, data: Any, knots: object = None) -> None:
        if isinstance(data, Mapping):
            data = _convert_mapping(data)
        self._data = data if isinstance(data, pd.DataFrame) else _wrap_with_narwhals(data)
        self.labels: list[Hashable] = list(self._data.columns)
        self.index = data.index if isinstance(data, pd.DataFrame) else pd.RangeIndex(len(data))
        self.knots = _read_knots(knots)
        self.reserved: dict[int, str] = {}
        """The positions of the columns that `cluster`, `time` and `by` name, with that argument."""
        self.numeric_columns: dict[int, Floats] = {}
        """The values of the columns that have been read as numbers, by position."""
        self.nominal_names: set[str] = set()
        """The columns that `types` declares nominal, which are factors as covariates."""
        self.notes: list[str] = []
        self._masks: dict[int, Mask] = {}

    def mask_values(self, placeholders: Iterable[Placeholder]) -> "Dataset":
        """Return an unread copy of the dataset, in which `placeholders` are missing."""
        dataset = copy.copy(self)
        dataset.reserved = {}
        dataset.numeric_columns = {}
        dataset._masks = dict(self._masks)
        for placeholder in placeholders:
            position = self.find_column(placeholder.column)
            dataset._masks[position] = dataset._masks.get(position, False) | placeholder.mask
        return dataset

    def reserve_column(self, name: object, argument: str) -> int:
        """Reserve the column `name` exclusively for `argument`, and return its position."""
        try:
            position = self.find_column(name)
        except DataError as error:
            raise DataError(f"`{argument}`: {error}") from None
        self.check_unreserved({position}, f"named in `{argument}`")
        self.reserved[position] = argument
        return position

    def check_unreserved(self, positions: set[int], role: str) -> None:
        """Raise `ArgumentError` if any of `positions`, which `role` describes, is reserved."""
        for position in positions & set(self.reserved):
            raise ArgumentError(
                f"{self.labels[position]!r} is named in `{self.reserved[position]}`, so it cannot "
                f"also be {role}. Remove it from one of the two."
            )

    def get_other_names(self, excluded_positions: set[int]) -> list[str]:
        """Return the expansion of `.`: the columns that are neither excluded nor reserved."""
        used = {*excluded_positions, *self.reserved}
        return [str(label) for i, label in enumerate(self.labels) if i not in used]

    def find_column(self, name: object) -> int:
        """Find the position of the column `name`. The string "2020" also matches the label 2020."""
        if not isinstance(name, Hashable):
            raise DataError(
                f"Expected the name of a column of `data`, not a {type(name).__name__}."
            )
        matches = [i for i, label in enumerate(self.labels) if (label == name) is True]
        matches = matches or [i for i, label in enumerate(self.labels) if str(label) == str(name)]
        if len(matches) > 1:
            raise DataError(
                f"`data` has {len(matches)} columns named {name!r}. Rename or drop one."
            )
        if matches:
            return matches[0]
        hint = (
            format_suggestion(name, self.labels) or f" Its columns are {format_names(self.labels)}."
        )
        if name is not None and name in self.index.names:
            hint = " That is its index; call data.reset_index() first."
        elif isinstance(name, str) and "~" in name:
            hint = (
                ' A formula selects one pair, as in orient(data, "y ~ x"), with any other arguments'
                ' by name. A screen takes a list, as in orient_pairs(data, ["x", "y"]).'
            )
        elif read_hint := suggest_read_options(str(name), self._get_first_rows()):
            hint += f" {read_hint}"
        raise DataError(f"`data` has no column {_NAME_REPR.repr(name)}.{hint}")

    def get_column(self, position: int) -> pd.Series:
        """Return the column at `position`, with its label as a string for its name."""
        label = self.labels[position]
        if isinstance(self._data, pd.DataFrame):
            column = self._data.iloc[:, position]
            column = column if type(label) is str else column.rename(str(label))
            column = _convert_arrow_dictionary(column)
        else:
            column = _from_narwhals(self._data.get_column(label), str(label))
        return column.mask(self._masks[position]) if position in self._masks else column

    def read_variable(self, position: int) -> Variable:
        """Read the column at `position` as a numeric variable."""
        column = self.get_column(position)
        name = str(column.name)
        notes: list[str] = []
        values = convert_to_numbers(column, notes)
        self.numeric_columns[position] = values
        return Variable(
            name,
            values,
            get_precision(column),
            tuple(notes),
            self.knots.get(name),
            transform=partial(_read_new_values, name, column.dtype),
            columns=(name,),
            is_raw=column.dtype.kind in "iuf",
        )

    def check_knot_names(self, smoothed_variables: Iterable[Variable]) -> None:
        """Raise `ArgumentError` if `knots` names anything but `smoothed_variables`."""
        names = [variable.name for variable in smoothed_variables]
        if unknown := [name for name in self.knots if name not in names]:
            raise ArgumentError(
                f"`knots` names {unknown[0]!r}, which is not smoothed. The smoothed variables "
                f"are: {format_names(names)}."
            )

    def _get_first_rows(self) -> list[list[Any]]:
        """Return the column labels and the first rows, where a misread file has its header."""
        head = self._data.head(_MAX_TITLE_ROWS)
        if not isinstance(head, pd.DataFrame):
            return [self.labels, *map(list, head.rows())]
        cells = head.to_numpy(object)
        if not isinstance(head.index, pd.RangeIndex):  # `read_csv` puts surplus fields in the index
            cells = np.hstack([head.index.to_frame().to_numpy(object), cells])
        return [self.labels, *cells.tolist()]


def convert_to_series(values: Any, name: str) -> pd.Series:
    """Convert `values`, an array-like or a series of any library, to a pandas series."""
    if isinstance(values, np.ma.MaskedArray) and values.dtype.kind in "iu":
        values = values.tolist()
    if isinstance(values, list | tuple) and pd.api.types.infer_dtype(values) == "integer":
        return _convert_integers(values, name)
    if isinstance(values, np.ndarray) and not values.dtype.isnative:
        values = values.astype(values.dtype.newbyteorder("="))
    elif not isinstance(values, np.ndarray | pd.Series | list):
        import narwhals

        values = narwhals.from_native(values, series_only=True, pass_through=True)
        if isinstance(values, narwhals.Series):
            return _from_narwhals(values, name)
    return pd.Series(values, name=name)


def check_shared_index(objects: Iterable[Any], names: str) -> pd.Index | None:
    """Return the index of the pandas `objects`, or raise `DataError` if their indexes differ."""
    indexes = [value.index for value in objects if isinstance(value, pd.Series | pd.DataFrame)]
    if not all(index.equals(indexes[0]) for index in indexes):
        raise DataError(
            f"{names} have different indexes, so their rows cannot be matched. "
            "Put them in one pandas.DataFrame to align them, or pass arrays to match by position."
        )
    return indexes[0] if indexes else None


def _read_new_values(name: str, dtype: Any, dataset: Dataset) -> Floats:
    column = dataset.get_column(dataset.find_column(name))
    return convert_to_numbers(align_categories(column, dtype), [])


def _wrap_with_narwhals(data: Any) -> Any:
    import narwhals

    if compute_methods := [name for name in ("compute", "collect") if hasattr(type(data), name)]:
        raise DataError(
            f"`data` is a lazy {type(data).__name__}. Choose the columns that you need, and call "
            f"its {compute_methods[0]}() first."
        )
    try:
        frame = narwhals.from_native(data, pass_through=True)
    except narwhals.exceptions.NarwhalsError as error:
        raise DataError(f"`data` cannot be read: {error}") from None
    if isinstance(frame, narwhals.DataFrame):
        return frame
    hint = "Wrap it, as in pandas.DataFrame(data, columns=[...])."
    if isinstance(data, str) or hasattr(data, "__fspath__"):
        hint = "Read the file first, for example with pandas.read_csv."
    elif isinstance(frame, narwhals.LazyFrame):
        hint = "Run the query into a pandas frame first."
    raise DataError(
        "`data` must be a data frame in memory (pandas, polars or Arrow), or a mapping of arrays, "
        f"not {type(data).__name__}. {hint}"
    )


def _from_narwhals(series: Any, name: str) -> pd.Series:
    """Convert `series` to pandas without `to_pandas`, for which polars needs pyarrow."""
    import narwhals

    dtype = series.dtype
    is_wide = dtype in (narwhals.Int128, narwhals.UInt128)  # which NumPy lacks
    if is_wide or (dtype.is_integer() and series.null_count()):
        return _convert_integers(series.to_list(), name)
    if dtype == narwhals.Datetime and dtype.time_zone:
        utc_times = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
        return pd.Series(utc_times, name=name).dt.tz_localize("UTC").dt.tz_convert(dtype.time_zone)
    if dtype.is_float() or dtype.is_integer() or dtype.is_temporal():
        return pd.Series(series.to_numpy(), name=name)
    if dtype == narwhals.Categorical and series.implementation.is_pyarrow():
        return series.to_native().to_pandas().rename(name)  # preserves the category order
    labels = pd.Series(series.to_list(), name=name, dtype=object)
    if dtype == narwhals.Enum:
        return labels.astype(pd.CategoricalDtype(dtype.categories, ordered=True))
    if dtype == narwhals.Categorical:
        return labels.astype(pd.CategoricalDtype(sort_labels(labels.dropna().unique().tolist())))
    return labels


def _convert_integers(values: Iterable[Any], name: str) -> pd.Series:
    """Convert integers and missing values without floats, which merge integers above 2^53."""
    integers = pd.Series(values, name=name, dtype=object)
    present, limits = integers.dropna(), np.iinfo(np.int64)
    if len(present) and not limits.min <= present.min() <= present.max() <= limits.max:
        return integers
    return integers.astype("Int64" if integers.hasnans else "int64")


def _convert_arrow_dictionary(column: pd.Series) -> pd.Series:
    """Convert `column` to a categorical if it is an Arrow dictionary, which preserves its order."""
    if not hasattr(getattr(column.dtype, "pyarrow_dtype", None), "ordered"):
        return column
    categorical = column.array.__arrow_array__().to_pandas().array
    return pd.Series(categorical, column.index, name=column.name)


def _convert_mapping(columns: Mapping[Hashable, Any]) -> pd.DataFrame:
    series = {}
    for name, values in columns.items():
        if isinstance(values, str | set) or getattr(values, "ndim", 1) != 1:
            raise DataError(f"{name!r} in `data` must be a one-dimensional array.")
        series[name] = convert_to_series(values, str(name))
    lengths = {name: len(values) for name, values in series.items()}
    if len(set(lengths.values())) > 1:
        raise DataError(f"The arrays in `data` differ in length: {reprlib.repr(lengths)}.")
    index = check_shared_index(columns.values(), "The series in `data`")
    return pd.DataFrame({name: values.array for name, values in series.items()}, index=index)


def _read_knots(knots: object) -> dict[str, tuple[float, ...]]:
    if knots is None:
        return {}
    if not isinstance(knots, Mapping):
        raise ArgumentError('`knots` must be a dict, such as {"month": [0.5, 12.5]}.')
    knots_by_name = {}
    for name, values in knots.items():
        distinct_knots = {check_number("knots", knot) for knot in check_list("knots", values)}
        knots_by_name[str(name)] = tuple(sorted(distinct_knots))
    return knots_by_name

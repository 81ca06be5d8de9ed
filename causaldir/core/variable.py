"""A numeric variable, with a cache that the pairs of a screen share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto
from typing import Any, NamedTuple, Self

import numpy as np

from causaldir.core.arrays import Floats, Ints, Mask, compute_std
from causaldir.core.cache import Cached, CachedValue
from causaldir.core.errors import DataError
from causaldir.core.levels import MAX_ERROR_LEVELS, Levels, find_levels, remove_rounding_error
from causaldir.core.messages import format_count

Knots = tuple[float, ...] | None
MAX_DATA_MAGNITUDE = 1e250  # leaves a margin against overflow; its reciprocal, against underflow


class VariableType(StrEnum):
    """The statistical type of a variable, which selects its tests and its model's family."""

    CONTINUOUS = auto()
    COUNT = auto()
    BINARY = auto()
    ORDINAL = auto()
    NOMINAL = auto()


class Placeholder(NamedTuple):
    """Values of a column that stand for a missing value."""

    column: str
    values: tuple[float, ...]
    mask: Mask
    """The rows of the data that hold one of `values`."""
    explanation: str
    """Why they count as missing, as a phrase."""

    def format_description(self) -> str:
        """Return a sentence without its full stop, such as "'age' is -999 in 3 rows, far ..."."""
        values = " or ".join(f"{value:.7g}" for value in self.values)
        row_count = format_count(int(self.mask.sum()), "row")
        return f"{self.column!r} is {values} in {row_count}, {self.explanation}"


def select_placeholders(placeholders: Iterable[Placeholder], rows: Ints) -> tuple[Placeholder, ...]:
    """Restrict `placeholders` to `rows`, and drop those that do not occur there."""
    selected = (placeholder._replace(mask=placeholder.mask[rows]) for placeholder in placeholders)
    return tuple(placeholder for placeholder in selected if placeholder.mask.any())


@dataclass(frozen=True, eq=False)
class Variable(Cached):
    """Named, immutable float64 values. `get_or_compute` calls its function with `values`."""

    name: str
    values: Floats
    precision: float = float(np.finfo(float).eps)
    """The relative precision with which the values were stored."""
    notes: tuple[str, ...] = ()
    knots: Knots = None
    """The user's knots for smooths of this variable."""
    lag_range: tuple[int, int] = (0, 0)
    """The minimum and maximum lag of its inputs, in periods, from `lag()` and `diff()`."""
    transform: Callable[[Any], Floats] | None = None
    """Computes the values from a `Dataset` of new rows."""
    columns: tuple[str, ...] = ()
    """The names of the columns of the data that it is computed from."""
    is_raw: bool = False
    """Whether its values are those of one numeric column, with no transform or conversion."""
    type: VariableType = VariableType.CONTINUOUS
    labels: dict[float, str] = field(default_factory=dict)
    """The name of each level, if the values are only its codes."""

    @property
    def is_nominal(self) -> bool:
        """Whether its values are only codes, whose order and magnitude mean nothing."""
        return self.type is VariableType.NOMINAL

    @property
    def is_categorical(self) -> bool:
        """Whether its values have no curve between them: it is nominal, or has two values."""
        return self.is_nominal or self.distinct_count == 2

    @property
    def observed_type(self) -> VariableType:
        """Its `type`, or binary if these rows have only two of its values."""
        return VariableType.BINARY if self.distinct_count == 2 else self.type

    def format_value(self, value: float) -> str:
        """Return `value` as the user's data has it."""
        return self.labels.get(value) or f"{value:.15g}"

    def _get_cache_argument(self) -> Floats:
        return self.values

    def select_rows(self, rows: Ints) -> Self:
        """Return the variable restricted to `rows`, in that order."""
        is_identity = len(rows) == len(self.values) and (rows[1:] > rows[:-1]).all()
        return self if is_identity else replace(self, values=self.values[rows])

    @property
    def levels(self) -> Levels:
        """The distinct values, to within floating-point error."""
        return self.get_or_compute(find_levels)

    def compute_from_levels(self, function: Callable[[Levels], CachedValue]) -> CachedValue:
        """Return `function(self.levels)`, which is computed on the first call only."""
        if function not in self._cache:
            self._cache[function] = function(self.levels)
        return self._cache[function]

    @property
    def distinct_count(self) -> int:
        """The number of distinct values. It is 1 or 2 if only rounding error makes it more."""
        return self.get_or_compute(_count_distinct, self.precision)

    @property
    def resolution(self) -> float:
        """The rounding error of storage, in standard deviations."""
        return self.precision * self.get_or_compute(_compute_relative_magnitude)

    def check_variation(self) -> Self:
        """Raise `DataError` if the values are infinite, constant or of extreme magnitude."""
        low, high = float(self.values.min()), float(self.values.max())
        if np.isinf(low) or np.isinf(high):
            row_count = format_count(int(np.isinf(self.values).sum()), "row")
            raise DataError(
                f"{self.name!r} is infinite in {row_count}. Drop them, or use a transform that "
                "stays finite, such as log1p() for log()."
            )
        if self.distinct_count == 1:
            qualifier = "" if low == high else " up to rounding error"
            raise DataError(
                f"{self.name!r} is constant{qualifier}: it is {low:g} in all "
                f"{len(self.values):,} complete rows. Choose a column that varies."
            )
        if max(-low, high) > MAX_DATA_MAGNITUDE or high - low < 1 / MAX_DATA_MAGNITUDE:
            raise DataError(
                f"{self.name!r} ranges from {low:g} to {high:g}, too extreme for floating-point "
                "arithmetic. Rescale it, or set missing-value codes to NaN."
            )
        return self


def _count_distinct(values: Floats, precision: float) -> int:
    count = len(np.unique(values))
    if count > MAX_ERROR_LEVELS:
        return count
    merged = remove_rounding_error(values, precision)
    return count if merged is values else len(np.unique(merged))


def _compute_relative_magnitude(values: Floats) -> float:
    """Compute the typical magnitude of `values`, in standard deviations."""
    return abs(float(values.mean())) / compute_std(values) + 1

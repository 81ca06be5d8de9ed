"""The reading of a time column of any type: dates, periods, durations, text or numbers."""

from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from causaldir.core.arrays import Floats, Ints, Mask
from causaldir.core.errors import DataError
from causaldir.formula.columns import convert_to_numbers, is_ordered, parse_number
from causaldir.formula.date_text import find_date_readers, read_date, read_date_text
from causaldir.formula.labels import find_missing_labels

_SECONDS_PER_DAY = 86_400
_DAY = np.timedelta64(1, "D")
_EPOCH = np.datetime64("1970-01-01")
_MIN_YEAR, _MAX_YEAR = 1000, 2200  # for digits to be read as a year
_MIN_TRAILING_YEAR = 1800  # stricter, since the last digits of a counter take every value
_MIN_VALID_FRACTION = 0.9  # of the distinct numbers, for the others to be reported as invalid
_MIN_UNIX_TIME, _MAX_UNIX_TIME = 1e8, 5e9  # in seconds: from 1973 to 2128
_UNIX_TICKS_PER_SECOND = (1, 1e3, 1e6, 1e9)
_MIN_DAY_NUMBER = 10_000  # those of Excel, R and Stata are larger for recent dates
_MIN_INTEGER_CODE = 10_000  # smaller integers are clock times or wave numbers, and not dates
_CODE_TOLERANCE = 0.02  # of the last digit of a code such as 1980.01, for float32 storage
_PROBE_SIZE = 20  # the number of values that must suit a format before all are converted

_DATE_CODE_FORMATS = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
# Codes that do not sort in time order, or lack a century: the format, and that of the number.
_AMBIGUOUS_CODE_FORMATS = {
    "%d%m%Y": "{:08.0f}",
    "%m%d%Y": "{:08.0f}",
    "%m%Y": "{:06.0f}",
    "%m.%Y": "{:07.4f}",
    "%y%m%d": "{:06.0f}",
}


class _YearCode(NamedTuple):
    """A year followed by the number of a period within it, as in 198012 or 1980.12."""

    period_name: str
    base: int
    periods_per_year: int
    min_last_period: int
    """The largest period number must reach this, or the code is more likely another."""
    max_last_period: int


_YEAR_CODES = (
    _YearCode("quarter", 10, 4, 4, 4),
    _YearCode("quarter", 100, 4, 4, 4),
    _YearCode("month", 100, 12, 5, 12),
    _YearCode("week", 100, 52, 50, 53),
    _YearCode("day", 1000, 365, 360, 366),
)


class Times(NamedTuple):
    """The time of each row, or NaN."""

    values: Floats
    """In days if `is_in_days`, and otherwise in the column's own unit."""
    is_in_days: bool = False
    local_values: Floats | None = None
    """The days on the local clock, if the column has time zones."""

    def select_rows(self, rows: Ints | Mask) -> "Times":
        """Return the times of `rows`."""
        local_values = None if self.local_values is None else self.local_values[rows]
        return Times(self.values[rows], self.is_in_days, local_values)


def read_times(column: pd.Series, notes: list[str]) -> Times:
    """Read `column`. Numbers are returned as they are, for `decode_numbers`."""
    if column.dtype.kind in "biuf":
        return Times(convert_to_numbers(column, notes))
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        utc, local = column.dt.tz_convert(None), column.dt.tz_localize(None)
        return Times(_count_days(utc.to_numpy()), True, _count_days(local.to_numpy()))
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "mM":
        return Times(_count_days(column.to_numpy()), True)
    try:
        codes, distinct_values = pd.factorize(column.astype(object))
    except TypeError:  # unhashable cells, for which the conversion raises a specific error
        return Times(convert_to_numbers(column, notes))
    is_present = ~distinct_values.isin(find_missing_labels(distinct_values))
    values = distinct_values[is_present].tolist()
    if all(parse_number(value) is not None for value in values):
        return Times(convert_to_numbers(column.astype(object), notes))
    try:
        times = _convert_objects(values, str(column.name))
    except DataError:
        if not is_ordered(column):
            raise
        return Times(convert_to_numbers(column, notes))
    indices = np.append(np.where(is_present, is_present.cumsum() - 1, -1), -1)[codes]
    local_values = None if times.local_values is None else np.append(times.local_values, np.nan)
    return Times(np.append(times.values, np.nan), True, local_values).select_rows(indices)


def is_date_text(column: pd.Series) -> bool:
    """Return whether `column` holds labels that `read_times` reads as dates."""
    if column.dtype.kind in "biufc":
        return False
    labels = (str(value).strip() for value in column.head(_PROBE_SIZE))
    if not any(parse_number(label) is None and find_date_readers(label) for label in labels):
        return False
    try:
        return read_times(column, []).is_in_days
    except DataError:
        return False


def decode_numbers(numbers: Floats, name: str, notes: list[str]) -> Times:
    """Decode finite `numbers` that are dates: codes such as yyyymm, decimal years or Unix times."""
    levels, indices = np.unique(numbers, return_inverse=True)
    if len(levels) < 2 or not np.diff(levels, 2).any():  # evenly spaced numbers need no decoding
        return Times(numbers)
    for code in _YEAR_CODES:
        if (periods := _decode_year_code(levels, code, name)) is not None:
            notes.append(f"{name!r} was read as a year followed by a {code.period_name}.")
            return Times(periods[indices])
    if (days := _decode_date_code(levels, name)) is not None:
        return Times(days[indices], True)
    _reject_ambiguous_code(levels, name)
    center = np.median(levels)
    if levels[0] >= _MIN_YEAR and levels[-1] <= _MAX_YEAR and (levels % 1).any():
        years = (numbers // 1 - 1970).astype(np.int64).astype("M8[Y]")
        starts, ends = _count_days(years), _count_days(years + np.timedelta64(1, "Y"))
        return Times(starts + numbers % 1 * (ends - starts), True)
    for ticks in _UNIX_TICKS_PER_SECOND:
        if _MIN_UNIX_TIME < center / ticks < _MAX_UNIX_TIME and np.ptp(levels) > ticks * len(
            levels
        ):
            return Times(numbers / (ticks * _SECONDS_PER_DAY), True)
    return Times(numbers, bool(center > _MIN_DAY_NUMBER and (levels % 1).any()))


def _count_days(values: Any) -> Floats:
    """Convert NumPy durations, or dates since 1970, to days. Their own resolution is kept."""
    return np.asarray((values - _EPOCH if values.dtype.kind == "M" else values) / _DAY, float)


def _convert_objects(values: list[Any], name: str) -> Times:
    """Convert dates, periods, durations or their text, with no limit on the year."""
    if all(isinstance(value, timedelta | np.timedelta64) for value in values):
        return Times(_count_days(pd.to_timedelta(values).to_numpy()), True)
    if not all(isinstance(value, date | pd.Period | np.datetime64) for value in values):
        values = read_date_text([str(value).strip() for value in values], name)
    local_dates, offsets = [], []
    for value in values:
        offset = value.utcoffset() if isinstance(value, datetime) else None
        if isinstance(value, pd.Period):
            value = np.datetime64(value.asfreq("us", "start").ordinal, "us")
        local_dates.append(value if offset is None else value.replace(tzinfo=None))
        offsets.append(offset.total_seconds() / _SECONDS_PER_DAY if offset else 0.0)
    days = _count_days(np.array(local_dates, "M8[us]"))
    return Times(days - offsets, True, days if any(offsets) else None)


def _decode_year_code(levels: Floats, code: _YearCode, name: str) -> Floats | None:
    """Number the periods of the sorted `levels`, or return None if they are not in `code`."""
    scaled = levels * code.base if np.abs(levels).max() <= _MAX_YEAR else levels
    years, periods = np.divmod(np.rint(scaled), code.base)
    is_valid = (years >= _MIN_YEAR) & (years <= _MAX_YEAR)
    is_valid &= (periods >= 1) & (periods <= code.max_last_period)
    is_valid &= np.abs(scaled - np.rint(scaled)) < _CODE_TOLERANCE
    if is_valid.mean() < _MIN_VALID_FRACTION or not np.ptp(years[is_valid]):
        return None
    if periods[is_valid].max() < code.min_last_period:
        return None
    _check_codes(levels, is_valid, name, f"a year followed by a {code.period_name}")
    year_indices = (years - years[0]).astype(np.int64)
    year_lengths = np.full(year_indices[-1] + 1, float(code.periods_per_year))
    np.maximum.at(year_lengths, year_indices, periods)  # a 53rd week, or a 366th day
    return (year_lengths.cumsum() - year_lengths)[year_indices] + periods


def _decode_date_code(levels: Floats, name: str) -> Floats | None:
    """Convert `levels` such as yyyymmdd to days, or return None if they are not such codes."""
    date_format = _DATE_CODE_FORMATS.get(len(f"{levels[len(levels) // 2]:.0f}"))
    if not date_format or (levels % 1).any():
        return None
    for values in (_select_probe(levels), levels):
        dates = _read_codes(values, date_format, "{:.0f}", _MIN_YEAR)
        if np.mean(~np.isnat(dates)) < _MIN_VALID_FRACTION:
            return None
    _check_codes(levels, ~np.isnat(dates), name, f"a date in the format {date_format}")
    return _count_days(dates)


def _reject_ambiguous_code(levels: Floats, name: str) -> None:
    """Raise `DataError` if `levels` are dates in a code that needs the user's confirmation."""
    if levels[-1] < _MIN_INTEGER_CODE and not (levels % 1).any():
        return
    for date_format, number_format in _AMBIGUOUS_CODE_FORMATS.items():
        for values in (_select_probe(levels), levels):
            dates = _read_codes(values, date_format, number_format, _MIN_TRAILING_YEAR)
            if np.isnat(dates).any():
                break
        else:
            # Within one month such codes are in order, and round numbers can resemble them.
            months = dates.astype("M8[M]").astype(np.int64)
            if np.ptp(months % 12) and (np.diff(np.sort(months)) == 1).any():
                text = f"data[{name!r}].astype(float).map({number_format!r}.format)"
                raise DataError(
                    f"`time`: {name!r} holds numbers such as {number_format.format(levels[-1])}, "
                    f"which look like dates in the format {date_format}. If so, convert it with "
                    f"pd.to_datetime({text}, format={date_format!r}). If not, subtract its minimum."
                )


def _select_probe(levels: Floats) -> Floats:
    return levels[:: max(len(levels) // _PROBE_SIZE, 1)]


def _read_codes(numbers: Floats, date_format: str, number_format: str, min_year: int) -> Any:
    """Read `numbers` as dates, with NaT for any that does not have exactly the format's digits."""
    dates = []
    for number in numbers:
        text = number_format.format(number)
        value = read_date(date_format, text) if float(text) == number else None
        is_valid = value and min_year <= value.year <= _MAX_YEAR
        dates.append(value if value and is_valid and value.strftime(date_format) == text else None)
    return np.array(dates, "M8[s]")


def _check_codes(levels: Floats, is_valid: Mask, name: str, description: str) -> None:
    if not is_valid.all():
        raise DataError(
            f"`time`: {name!r} holds {levels[is_valid.argmin()]:.15g}, which unlike its other "
            f"values is not {description}. Correct it, or set it to missing."
        )

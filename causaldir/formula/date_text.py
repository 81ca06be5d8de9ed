"""Dates that are written as text: the choice of a format, or an error with the call that works."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from itertools import pairwise
from statistics import median
from typing import Any

import pandas as pd

from causaldir.core.errors import DataError

_MAX_DATE_LENGTH = 60
_MIN_VALID_FRACTION = 0.9  # of the distinct values, for the others to be reported as invalid
# A number or a word. Single letters, as in "1980M01", are literal parts of a format.
_FIELD = re.compile(r"\d+|[A-Za-z]{2,}")
_QUARTER = re.compile(r"\d{4}\W*Q[1-4]|Q[1-4]\W*\d{4}", re.IGNORECASE)
_WEEK = re.compile(r"(\d{4})\W*W(\d\d?)")
# The strptime directives of a date's fields, and of the clock time that may follow them.
_DATE_ORDERS = (
    *("Ym", "mY", "Yb", "bY", "YB", "BY", "by", "yb", "my"),
    *("Ymd", "dmY", "mdY", "Ybd", "dbY", "bdY", "YBd", "dBY", "BdY", "dmy", "mdy", "ymd", "dby"),
)
_CLOCK_ORDERS = ("", "HM", "HMS", "HMSf", "HMSZ", "IMp", "IMSp")

DateReader = Callable[[str], Any]


def find_date_readers(text: str) -> dict[str, DateReader]:
    """Find the functions that read `text` as a date, by format string or name."""
    if len(text) > _MAX_DATE_LENGTH:
        return {}
    if _QUARTER.fullmatch(text):
        return {"quarter": _read_quarter}
    if _WEEK.fullmatch(text):
        return {"week": _read_week}
    if _try_reader(datetime.fromisoformat, text):
        return {"ISO8601": datetime.fromisoformat}
    separators = _FIELD.split(text.replace("%", "%%"))
    readers: dict[str, DateReader] = {}
    for order in (date + clock for date in _DATE_ORDERS for clock in _CLOCK_ORDERS):
        if len(order) == len(separators) - 1 and ":" not in separators[1]:
            date_format = "%".join(map(str.__add__, ["", *order], separators))
            readers[date_format] = partial(read_date, date_format)
    return {key: reader for key, reader in readers.items() if _try_reader(reader, text)}


def read_date(date_format: str, text: str) -> datetime | None:
    """Read `text`, or return None. Unlike pandas 2, `strptime` accepts years before 1677."""
    try:
        return datetime.strptime(text, date_format)
    except ValueError:
        return None


def read_date_text(labels: Sequence[str], name: str) -> list[Any]:
    """Read the distinct `labels` of the column `name`, if they have exactly one reading."""
    readers = find_date_readers(labels[0]) | find_date_readers(labels[len(labels) // 2])
    readings = {
        date_format: [_try_reader(reader, label) for label in labels]
        for date_format, reader in readers.items()
    }
    valid = {date_format: dates for date_format, dates in readings.items() if None not in dates}
    column = f"data[{name!r}]"
    if not valid:
        raise DataError(_format_invalid_text_error(labels, list(readings.values()), name, column))
    formats = list(valid)
    if "%y" not in formats[0] and all(dates == valid[formats[0]] for dates in valid.values()):
        return valid[formats[0]]
    formats.sort(key=lambda date_format: _compute_irregularity(valid[date_format]))
    calls = [f"pd.to_datetime({column}, format={key!r})" for key in formats]
    century = " Note that %y reads 00 to 68 as 2000 to 2068." if "%y" in formats[0] else ""
    raise DataError(
        f"`time`: {name!r} holds dates such as {labels[-1]!r}, whose "
        f"{'field order' if len(formats) > 1 else 'century'} is ambiguous. Convert it with "
        f"{', or else with '.join(calls)}.{century}"
    )


def _try_reader(reader: DateReader, text: str) -> Any:
    try:
        return reader(text)
    except ValueError:
        return None


def _read_quarter(text: str) -> pd.Period | None:
    if not _QUARTER.fullmatch(text):
        return None
    quarter, year = sorted(map(int, re.findall(r"\d+", text)))
    return pd.Period(year=year, quarter=quarter, freq="Q")


def _read_week(text: str) -> datetime | None:
    match = _WEEK.fullmatch(text)
    return datetime.fromisocalendar(int(match[1]), int(match[2]), 1) if match else None


def _compute_irregularity(dates: list[datetime]) -> float:
    """Compute the ratio of the longest interval to the median, which a wrong format inflates."""
    intervals = [later - earlier for earlier, later in pairwise(sorted(set(dates)))]
    seconds = [interval.total_seconds() for interval in intervals] or [1.0]
    return max(seconds) / median(seconds)


def _format_invalid_text_error(
    labels: Sequence[str], readings: list[list[Any]], name: str, column: str
) -> str:
    dates = min(readings, key=lambda dates: dates.count(None), default=[None] * len(labels))
    invalid_label = labels[dates.index(None)]
    prefix = f"`time`: {name!r} holds {invalid_label!r:.60}, which is not a date"
    if dates.count(None) <= (1 - _MIN_VALID_FRACTION) * len(labels):
        return f"{prefix} in the format of its other values. Correct it, or set it to missing."
    return (
        f"{prefix} in a format that the whole column shares. Convert dates with "
        f"pd.to_datetime({column}, format=...), and durations with pd.to_timedelta({column}). "
        f"For labels of waves, list them in order: pd.Categorical({column}, [...], ordered=True)."
    )

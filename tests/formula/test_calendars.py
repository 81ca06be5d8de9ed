"""Tests of the conversion of a `time` column to periods and waves."""

import re
from datetime import date, timedelta, timezone

import numpy as np
import pandas as pd
import pytest

from causaldir.core.errors import DataError
from causaldir.formula.dataset import Dataset
from causaldir.formula.grouping import read_grouping
from causaldir.formula.panel_index import GroupingArguments

ROW_COUNT = 240
INDICES = np.arange(ROW_COUNT)
UNIFORM = np.random.default_rng(0).random(ROW_COUNT)
MONTHS = pd.date_range("1990-01-01", periods=ROW_COUNT, freq="MS")
QUARTERS = pd.period_range("1950Q1", periods=ROW_COUNT, freq="Q")
WEEKS = pd.date_range("2014-01-06", periods=ROW_COUNT, freq="7D")
DAYS = pd.date_range("2019-10-01", periods=ROW_COUNT)
WEEKDAYS = pd.bdate_range("2019-10-01", periods=ROW_COUNT)
HOURS = pd.date_range("2021-10-27", periods=ROW_COUNT, freq="h", tz="Europe/Paris")
OPENING_HOURS = pd.date_range("2021-03-08 09:00", periods=ROW_COUNT, freq="bh")
EXCEL_EPOCH, DAY = pd.Timestamp("1899-12-30"), pd.Timedelta(days=1)


def convert_to_durations(days):
    return pd.to_timedelta(np.rint(np.asarray(days) * 86_400), unit="s")


CONSECUTIVE_TIMES = {
    "yyyymm": MONTHS.strftime("%Y%m").astype(int),
    "yyyymm text": MONTHS.strftime("%Y%m"),
    "yyyy.mm": MONTHS.year + MONTHS.month / 100,
    "yyyy.mm float32": (MONTHS.year + MONTHS.month / 100).to_numpy("float32"),
    "yyyymm of quarters": QUARTERS.year * 100 + QUARTERS.quarter * 3,
    "yyyyq": QUARTERS.year * 10 + QUARTERS.quarter,
    "yyyy.q": QUARTERS.year + QUARTERS.quarter / 10,
    "yyyyww": WEEKS.strftime("%G%V").astype(int),
    "yyyyddd": DAYS.strftime("%Y%j").astype(int),
    "yyyymmdd": DAYS.strftime("%Y%m%d").astype(float),
    "yyyymmdd of months": MONTHS.strftime("%Y%m%d").astype(int),
    "yyyymmdd of weekdays": WEEKDAYS.strftime("%Y%m%d").astype("Int64"),
    "yyyymmddhh": OPENING_HOURS.strftime("%Y%m%d%H").astype("int64"),
    **{
        date_format: MONTHS.strftime(date_format)
        for date_format in ("%Y-%m", "%Y %b", "%B %Y", "%m/%Y", "%YM%m", "%d%b%Y", "%Y/%m/%d")
    },
    **{
        date_format: DAYS.strftime(date_format)
        for date_format in ("%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%b %d, %Y", " %Y-%m-%dT%H:%MZ")
    },
    "12-hour clock": OPENING_HOURS.strftime("%m/%d/%Y %I:%M %p"),
    "ISO weeks": WEEKS.strftime("%G-W%V"),
    "tsibble weeks": WEEKS.strftime("%G W%V"),
    "UTC suffix": HOURS.tz_convert("UTC").strftime("%Y-%m-%d %H:%M:%S UTC"),
    "ISO offsets": HOURS.map(pd.Timestamp.isoformat),
    **{key: QUARTERS.strftime(key) for key in ("%YQ%q", "%Y Q%q", "Q%q-%Y")},
    "categorical dates": pd.Categorical(MONTHS),
    "categorical periods": pd.Categorical(QUARTERS),
    "alphabetical categories": pd.Categorical(MONTHS.strftime("%b %Y"), ordered=True),
    "ordered labels": pd.Categorical.from_codes(INDICES, [f"v{i}" for i in INDICES], ordered=True),
    "Excel weekdays": (WEEKDAYS - EXCEL_EPOCH).days,
    "Excel months": (MONTHS - EXCEL_EPOCH).days,
    "Excel opening hours": (OPENING_HOURS - EXCEL_EPOCH) / DAY,
    "Unix weekdays": WEEKDAYS.as_unit("s").asi8,
    "Unix milliseconds": OPENING_HOURS.as_unit("ms").asi8,
    "rounded decimal years": (1950 + INDICES / 12).round(2),
    **{f"{count} a year": (2000 + INDICES / count).round(4) for count in (52, 260, 365, 366)},
    "8766 a year": 1991.5 + INDICES / 8766,
    "Unix time every 1000 seconds": 1_600_000_000 + 1000 * INDICES,
    "decimal weekdays": WEEKDAYS.year + (WEEKDAYS.day_of_year - 1) / (365 + WEEKDAYS.is_leap_year),
    "any hour": DAYS + convert_to_durations(UNIFORM),
    "any hour of weekdays": WEEKDAYS + convert_to_durations(UNIFORM),
    "any hour in another zone": DAYS + convert_to_durations(UNIFORM - 9 / 24),
    "any day of the week": WEEKS + convert_to_durations(UNIFORM * 7 // 1),
    "any day of the month": MONTHS + convert_to_durations(UNIFORM * 28 // 1),
    "London weekdays in UTC": WEEKDAYS.tz_localize("Europe/London").tz_convert(None),
    "three days a week": pd.bdate_range(
        "2020", periods=ROW_COUNT, freq="C", weekmask="Mon Wed Fri"
    ),
    "hours over summer time": HOURS,
    "opening hours": OPENING_HOURS,
    "opening hours over summer time": OPENING_HOURS.tz_localize("Europe/Paris"),
    "durations": convert_to_durations(INDICES / 24),
    **{
        f"every {step}": pd.date_range("2020", periods=ROW_COUNT, freq=step)
        for step in ("10ms", "61min", "25h", "36h", "2D", "8D", "10D", "30D", "31D", "SMS")
    },
    **{f"counter from {start}": start + INDICES for start in (-50, 1900, 11_950, 200_001, 10**15)},
    "steps of 100": 100_100 + 100 * INDICES,
    "dates before 1677": [date(1550 + index, 1, 1) for index in range(ROW_COUNT)],
    "text before 1677": [f"{1550 + index}-01-01" for index in range(ROW_COUNT)],
    "seconds before 1677": np.arange("1550", "1790", dtype="M8[Y]").astype("M8[s]"),
    "periods before 1677": pd.period_range("1660-01", periods=ROW_COUNT, freq="M"),
}


def read_index(data, **arguments):
    return read_grouping(Dataset(data), None, GroupingArguments(time="t", **arguments)).panel_index


def read_steps(times):
    steps = read_index({"t": times}).steps
    return steps - steps[0]


@pytest.mark.parametrize("name", CONSECUTIVE_TIMES)
def test_consecutive_periods_are_one_step_apart_and_gaps_keep_their_length(name):
    data = pd.DataFrame({"t": CONSECUTIVE_TIMES[name]})
    for rows in (INDICES, np.delete(INDICES, [50, 100, 101, 102])):
        shuffled = np.random.default_rng(1).permutation(rows)
        index = read_index(data.iloc[shuffled])
        np.testing.assert_array_equal(index.steps - index.steps.min(), shuffled)
        assert (np.diff(index.times[np.argsort(shuffled)]) > 0).all()


@pytest.mark.parametrize("name", ["%Y %b", "any hour", "opening hours", "dates before 1677"])
def test_polars_and_arrow_columns_give_the_same_steps(name):
    polars, pyarrow = pytest.importorskip("polars"), pytest.importorskip("pyarrow")
    table = pyarrow.table({"t": pyarrow.array(CONSECUTIVE_TIMES[name])})
    for data in (table, polars.from_arrow(table), table.to_pandas(types_mapper=pd.ArrowDtype)):
        assert (np.diff(read_index(data).steps) == 1).all()


@pytest.mark.parametrize("missing", [None, "", "NA"])
def test_missing_text_makes_its_row_incomplete(missing):
    index = read_index({"t": [missing, *MONTHS.strftime("%Y %b")]})
    assert index.is_complete.tolist() == [False] + [True] * ROW_COUNT


@pytest.mark.parametrize(
    "times",
    [
        *(MONTHS.strftime(key) for key in ("%d.%m.%Y", "%m/%d/%Y", "%b-%y")),
        DAYS.strftime("%d/%m/%y"),
        MONTHS.strftime("%m.%Y").astype(float),
        *(DAYS.strftime(key).astype(int) for key in ("%d%m%Y", "%m%d%Y", "%y%m%d")),
    ],
)
def test_ambiguous_dates_raise_with_a_call_that_reads_them(times):
    data = pd.DataFrame({"t": times})
    with pytest.raises(DataError, match="`time`: 't' holds") as error:
        read_index(data)
    call = re.search(r"pd\.to_datetime\(.*?format='.*?'\)", str(error.value))[0]
    np.testing.assert_array_equal(read_steps(eval(call)), INDICES)


def test_month_and_year_text_that_parses_as_numbers_raises_with_a_call_that_reads_it():
    data = pd.DataFrame({"t": MONTHS.strftime("%m.%Y")})
    with pytest.raises(DataError, match=r"'01\.1990'.*looks like a date") as error:
        read_index(data)
    exec(str(error.value).partition("Convert it: ")[2], {"data": data, "pandas": pd})
    assert data.t.tolist() == MONTHS.tolist()
    np.testing.assert_array_equal(read_steps(data.t), INDICES)


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ([*DAYS.strftime("%Y-%m-%d"), "2020-02-30"], "'2020-02-30'.*Correct it"),
        ([*DAYS.strftime("%Y%m%d").astype(int), 20200230], "20200230.*Correct it"),
        ([*MONTHS.strftime("%Y%m").astype(int), 199513], "199513.*Correct it"),
        (["before", "during", "after"], "'before'.*ordered=True"),
        ([[1], [2]], "one number"),
        (DAYS.append(DAYS[:1] + DAY / 8), "2019-10-01 03:00:00 fall on the same day"),
        (DAYS.append(pd.DatetimeIndex(["1900-01-01"] * 2)), "1900-01-01.*placeholder"),
    ],
)
def test_invalid_times_are_named(times, message):
    with pytest.raises(DataError, match=message):
        read_index({"t": times})


def test_a_saturday_among_weekdays_is_named_and_shifts_no_period():
    index = read_index({"t": WEEKDAYS.append(pd.DatetimeIndex(["2020-02-01"]))})
    assert (np.diff(index.steps[:-1]) == 1).all()
    assert not index.is_complete[-1]
    assert "1 row, at '2020-02-01'" in index.notes[-1]


def test_days_that_are_missing_at_random_close_no_weekday(rng):
    for _ in range(50):
        rows = np.flatnonzero(rng.random(rng.integers(40, ROW_COUNT)) < 0.75)
        np.testing.assert_array_equal(read_steps(DAYS[rows]), rows - rows[0])


def test_a_closed_season_is_a_gap():
    rows = np.flatnonzero(MONTHS.month.isin([5, 6, 7, 8, 9]))
    for times in (MONTHS, CONSECUTIVE_TIMES["yyyymm"], 1990 + INDICES / 12):
        np.testing.assert_array_equal(read_steps(times[rows]), rows - rows[0])


@pytest.mark.parametrize("times", [DAYS, WEEKDAYS, MONTHS, OPENING_HOURS])
@pytest.mark.parametrize("placeholder", ["1900-01-01", "2199-12-31"])
def test_a_stray_date_is_named_and_leaves_the_calendar_intact(times, placeholder):
    index = read_index({"t": times.append(pd.DatetimeIndex([placeholder]))})
    assert (np.diff(index.steps[:-1]) == 1).all()
    assert np.ptp(index.steps[index.is_complete]) < 2 * ROW_COUNT
    assert f"holds '{placeholder}', far from" in index.notes[-1]


def make_panel(waves, shift_times):
    return pd.concat(
        pd.DataFrame({"t": pd.Series(shift_times(waves, site)), "id": site}) for site in range(6)
    )


def add_jitter(waves, site):
    seconds = np.random.default_rng(site).integers(-40, 40, len(waves))
    return waves + pd.to_timedelta(seconds, unit="s")


def localize_times(waves, site):
    return waves.tz_localize(timezone(timedelta(hours=[-8, -5, 0, 1, 5.5, 9][site])))


def localize_to_utc(waves, site):
    return localize_times(waves, site).tz_convert("UTC")


@pytest.mark.parametrize("shift_times", [add_jitter, localize_times, localize_to_utc])
@pytest.mark.parametrize(
    "waves", [DAYS[:30], WEEKDAYS[:30], MONTHS[:5], DAYS[::10], MONTHS[[0, 1, 3, 8, 20]]]
)
def test_times_that_differ_by_seconds_or_time_zone_form_waves(waves, shift_times):
    index = read_index(make_panel(waves, shift_times), cluster="id")
    times = index.times.reshape(6, -1)
    assert (times == times[0]).all()
    assert (np.diff(times) > 0).all()
    assert (np.diff(index.steps.reshape(6, -1)) == 1).all()


@pytest.mark.parametrize(
    "groups",
    [
        (WEEKDAYS, DAYS, MONTHS, QUARTERS.to_timestamp(), DAYS[0] + DAY * UNIFORM.cumsum()),
        (QUARTERS, MONTHS.to_period()),
        (QUARTERS.astype(str), MONTHS.strftime("%Y-%m")),
        (CONSECUTIVE_TIMES["yyyymm"], CONSECUTIVE_TIMES["yyyymmdd"]),
    ],
)
def test_each_subgroup_has_the_calendar_that_it_has_alone(groups):
    data = pd.concat(pd.DataFrame({"t": times, "g": key}) for key, times in enumerate(groups))
    index = read_index(data, by="g")
    for key, times in enumerate(groups):
        selected, expected = index.select_rows(INDICES + key * ROW_COUNT), read_index({"t": times})
        np.testing.assert_array_equal(np.diff(selected.steps), np.diff(expected.steps))
        assert selected.notes == expected.notes
    assert np.isnan(index.compute_lag(np.ones(len(data)), 1)[::ROW_COUNT]).all()

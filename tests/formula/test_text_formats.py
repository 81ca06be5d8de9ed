"""Tests of numbers and dates that were read as text. Each hint is run."""

import io
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

from causaldir import DataError, FormulaError, orient
from causaldir.formula.dataset import Dataset


def read_values(data):
    return Dataset(data).read_variable(0).values.tolist()


def get_error_message(data):
    with pytest.raises(DataError) as error:
        read_values(data)
    return str(error.value)


def parse_options(message):
    """Evaluate the `read_csv` options that `message` names."""
    options = re.findall(r"""\w+=(?:"[^"]+"|'[^']+'|\[.*?\]|\d+)""", message)
    return {name: value for option in options for name, value in eval(f"dict({option})").items()}


@pytest.mark.parametrize("initial_options", [{"decimal": ","}, {"dtype": str}])
@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["850", "1.064", "12.300"], [850, 1064, 12300]),
        (["-850", "-1.064", "0"], [-850, -1064, 0]),
        (["850", "1.064", "2.100.000"], [850, 1064, 2100000]),
        (["850,5", "1.064,25", "3"], [850.5, 1064.25, 3]),
        (["850,5", "1 064,25", "3"], [850.5, 1064.25, 3]),
        (["1,5", "2,25", "-"], [1.5, 2.25, np.nan]),
        (["850.5", "1,064.25", "3"], [850.5, 1064.25, 3]),
    ],
)
def test_separator_hints_give_the_right_values(texts, expected, initial_options):
    text = "\n".join(["x", *texts])
    message = get_error_message(pd.read_csv(io.StringIO(text), sep=";", **initial_options))
    data = pd.read_csv(io.StringIO(text), sep=";", **parse_options(message))
    assert np.array_equal(read_values(data), expected, equal_nan=True)


def test_grouped_digits_that_were_parsed_as_decimals_are_rejected(rng):
    expected = rng.integers(300, 3000, 60).tolist()
    text = "\n".join(["x", *(f"{value:,}".replace(",", ".") for value in expected)])
    misread = pd.read_csv(io.StringIO(text))
    options = parse_options(get_error_message(misread))
    assert read_values(pd.read_csv(io.StringIO(text), **options)) == expected
    assert read_values(1000 * misread) == (1000 * misread.x).tolist()


@pytest.mark.parametrize(
    "texts", [["1.064", "2.310"], ["850", "1.064", "2.5"], ["2", "0.064"], ["10.2000", "11.2500"]]
)
def test_unambiguous_decimal_points_are_read(texts):
    assert read_values({"x": texts}) == [float(text) for text in texts]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["1,5", "<0,5", "2,25", None], [1.5, 0.5, 2.25, np.nan]),
        (["1.200,5", "< 0,5", ">2.000"], [1200.5, 0.5, 2000]),
        (["1.5", "\u22640.5", "1,200.5"], [1.5, 0.5, 1200.5]),
        (["1,5", "BDL", "2,25"], [1.5, 0.1, 2.25]),
        ([1.5, "<LOD", 2.25], [1.5, 0.1, 2.25]),
        ([1.5, "n.d.", 2.25], [1.5, 0.1, 2.25]),
    ],
)
def test_detection_limit_hints_keep_every_row(texts, expected):
    data = pd.DataFrame({"lead's level": texts})
    message = get_error_message(data)
    assert "detection limit" in message
    exec(message[message.index("data[") :], {"data": data, "limit": 0.1})
    assert np.array_equal(read_values(data), expected, equal_nan=True)


@pytest.mark.parametrize(
    ("date_format", "frequency"),
    [
        ("%d.%m.%Y", "D"),
        ("%d.%m.%Y", "MS"),
        ("%d/%m/%y %H:%M", "D"),
        ("%m/%d/%Y", "D"),
        ("%m/%d/%Y", "MS"),
        ("%Y-%m-%d", "D"),
        ("%Y-%m-%dT%H:%M:%S+00:00", "D"),
        ("%d %b %Y", "D"),
        ("%Y %b", "MS"),
        ("%m.%Y", "MS"),
    ],
)
def test_date_hints_give_the_right_dates(date_format, frequency):
    dates = pd.date_range("2010-02-01", periods=30, freq=frequency)
    data = pd.DataFrame({"x": dates.strftime(date_format)})
    message = get_error_message(data)
    exec(message[message.index("data[") :], {"data": data, "pandas": pd})
    assert read_values(data) == read_values({"x": dates})


@pytest.mark.parametrize("texts", [["1:30", "25:00"], ["01:30:00", "25:00:00"]])
def test_duration_hints_give_the_right_seconds(texts):
    data = pd.DataFrame({"x": texts})
    message = get_error_message(data)
    exec(message[message.index("data[") :], {"data": data, "pandas": pd})
    assert read_values(data) == [5400, 90000]


@pytest.mark.parametrize("separator", [",", ";", "\t", "|"])
@pytest.mark.parametrize("title", ["Flow survey\n", "Flow survey,,\nSource: gauge,,\n", ""])
def test_misread_header_names_the_read_options(separator, title):
    text = title + "date,site,flow\n1,a,2.5\n2,b,3.5\n".replace(",", separator)
    data = pd.read_csv(io.StringIO(text))
    if "flow" not in data:
        with pytest.raises(FormulaError, match="no column 'flow'") as error:
            orient(data, "flow ~ date")
        data = pd.read_csv(io.StringIO(text), **parse_options(str(error.value)))
    assert data.flow.tolist() == [2.5, 3.5]


def test_header_among_the_values_of_an_unnamed_column_names_skiprows():
    text = "Flow survey,\ndate,flow\n1,2.5\n2,3.5\n"
    options = parse_options(get_error_message(pd.read_csv(io.StringIO(text)).iloc[:, 1:]))
    assert pd.read_csv(io.StringIO(text), **options).flow.tolist() == [2.5, 3.5]


def test_polars_frame_with_the_wrong_separator_names_it():
    with pytest.raises(DataError, match="sep=';'"):
        orient(pl.read_csv(b"date;site;flow\n1;a;2\n"), "date", "flow")


@pytest.mark.parametrize(
    "data",
    [
        {"mean daily flow": [1], "note": ["low flow today"]},
        {"variable": ["flow"], "value": [1.5]},
    ],
)
def test_a_name_in_ordinary_text_is_no_sign_of_a_misread_header(data):
    with pytest.raises(DataError) as error:
        orient(data, "flow", "note")
    assert "read the file" not in str(error.value)

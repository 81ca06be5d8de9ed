"""Recognition of numbers and dates that were read as text, and hints that convert them."""

import re
from collections.abc import Sequence
from numbers import Real

_MAX_INSPECTED_LENGTH = 100  # of a string that is matched against the patterns
_SEPARATORS = ";\t|,"

_COMMA_NUMBER = r"[-+]?[\d. ]*\d(,\d+)+(\.\d+)?(e[-+]?\d+)?"
_POINT_GROUPED = r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?"
_COMMA_GROUPED = r"[-+]?[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d+)?"
_UNGROUPED_INTEGER = r"[-+]?[1-9]\d{0,3}"
_LIMIT_PREFIX = r"[<>\u2264\u2265]=? ?"
_NUMERIC_LIMIT = rf"{_LIMIT_PREFIX}[-+]?[\d.,]+(e[-+]?\d+)?"
_NAMED_LIMIT = rf"({_LIMIT_PREFIX})?(l?lo[dq]|uloq|m?dl)|n\.?d\.?|bdl|blq|bql|trace|not detected"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_MONTH_AND_YEAR = r"(0[1-9]|1[0-2])[-/.][12]\d{3}"
_YEAR_LAST_DATE = r"(\d\d?)([-/.])(\d\d?)\2\d{2,4}\b.*"
_DATE = (
    rf"(\d{{4}}([-/.])\d\d?\2\d\d?(T\d\d)?|\d{{4}}(-\d\d|-?Q\d))\b.*|(\d\d?\W?)?{_MONTH}\W*\d.*"
    rf"|\d{{4}}\W{_MONTH}|{_MONTH_AND_YEAR}|\d\d?:\d\d.* ?[ap]m"
)
_DURATION = r"\d+:\d\d(:\d\d(\.\d+)?)?"
_CURRENCY = r"(?:[$\u20ac\xa3\xa5]|EUR|USD|GBP|CHF|JPY)"
_NUMBER_WITH_UNIT = (
    rf"[-+(]?{_CURRENCY} ?[-+]?[\d.,' ]+\)?|[-+]?[\d.,' ]*\d( ?[%\xb0]| ?{_CURRENCY}| \D).{{0,9}}"
    r"|[-+]?[\d,]*\.\d+\D{1,9}|\d+(k|kg|g|mg|ml|l|m|cm|mm|km|s|ms|min|h|y|yrs?)"
    r"|\d{1,3}([ ']\d{3})+([.,]\d+)?"
)


def has_separators(text: str) -> bool:
    """Return whether `text` is a number with a decimal comma or with grouped digits."""
    return bool(_match(f"{_COMMA_NUMBER}|{_POINT_GROUPED}", text))


def is_detection_limit(text: str) -> bool:
    """Return whether `text` marks a censored measurement, as "<0.5" and "BDL" do."""
    return bool(_match(f"{_NUMERIC_LIMIT}|{_NAMED_LIMIT}", text))


def find_misleading_number(texts: Sequence[str]) -> str | None:
    """Find a text that parses as a decimal, although the other `texts` show that it is not one.

    Examples are "1.064" among "850" and "2.310", and "01.2000" among "12.1999".
    """
    if all(_match(_MONTH_AND_YEAR, text) for text in texts):
        return next((text for text in texts if text.startswith("0")), None)
    if not all(_match(f"0|{_UNGROUPED_INTEGER}|{_POINT_GROUPED}", text) for text in texts):
        return None
    # Without an ungrouped value, the two readings differ only in their unit.
    if not any(_match(_UNGROUPED_INTEGER, text) for text in texts):
        return None
    return next((text for text in texts if "." in text), None)


def suggest_conversion(text: str, name: str = "x", texts: Sequence[str] = ()) -> str | None:
    """Return a hint for converting `text` such as "49.8%" to a number, or None if none applies.

    `texts` are the values of its column, `name`. They determine the decimal mark and date order.
    """
    column = f"data[{name!r}]"
    texts = [text, *texts]
    if _match(_NUMERIC_LIMIT, text):
        return (
            "That looks like a detection limit. Dropping such rows would select on the value, so "
            f"replace each with its limit: {column} = {column}.astype('string')"
            f".str.lstrip('<>=\\u2264\\u2265 '){_format_separator_removal(texts)}"
        )
    if _match(_NAMED_LIMIT, text):
        return (
            "That looks like a detection limit. Dropping such rows would select on the value, so "
            f"set `limit` to the assay's limit, and run: {column} = {column}.astype('string')"
            f".replace({text!r}, str(limit)){_format_separator_removal(texts)}"
        )
    if has_separators(text):
        return suggest_separators(texts)
    if _match(_DURATION, text):
        seconds = " + ':00'" if text.count(":") == 1 else ""
        return (
            "That looks like hours and minutes. Convert it: "
            f"{column} = pandas.to_timedelta({column}{seconds})"
        )
    if _match(f"{_YEAR_LAST_DATE}|{_DATE}", text):
        return _suggest_date_conversion(column, texts)
    if _match(_NUMBER_WITH_UNIT, text):
        return "Remove the unit and any separators, then convert the column with pandas.to_numeric."
    return None


def suggest_separators(texts: Sequence[str]) -> str:
    """Return the `read_csv` options for numbers with a decimal comma or with grouped digits."""
    with_comma = [text for text in texts if _match(_COMMA_NUMBER, text)]
    if not with_comma:
        return (
            'Its points seem to group digits: read the file with thousands=".", decimal=",". '
            "If they are decimal points, convert the column with pandas.to_numeric."
        )
    if _has_decimal_comma(texts):
        marks = [mark for mark in ". " if any(_match(_build_grouped(mark), text) for text in texts)]
        thousands = f', thousands="{marks[0]}"' if marks else ""
        return f'That looks like a decimal comma: read the file with decimal=","{thousands}.'
    if any("." in text or text.count(",") > 1 for text in with_comma):
        return 'Its commas group digits: read the file with thousands=",".'
    return (
        'Read the file with thousands="," if its commas group digits, or with decimal="," for '
        "a decimal comma."
    )


def suggest_read_options(name: str | None, rows: Sequence[Sequence[object]]) -> str | None:
    """Return the `read_csv` options that make `name` a column, if `rows` show it in a header.

    `rows` are the column labels, followed by the first rows of the data. A `name` of None
    matches any field.
    """
    for row_index, row in enumerate(rows):
        cells = [cell for cell in row if isinstance(cell, str)]
        if any(isinstance(cell, Real) and cell == cell for cell in row):  # a header has no numbers
            continue
        options = [f"skiprows={row_index}"] if row_index else []
        if not (row_index and name in [cell.strip() for cell in cells]):
            # Among several columns, a space more probably separates the words of one name.
            separators = _SEPARATORS + " " * (len(row) == 1 and not row_index)
            matches = [mark for mark in separators if _has_field(cells, mark, name)]
            if not matches:
                continue
            options.insert(0, f"sep={matches[0]!r}")
        if not row_index:
            return f"The header was not split: read the file with {options[0]}."
        return (
            f"Row {row_index} of the data looks like the header: read the file with "
            f"{', '.join(options)}. Add 1 for each blank line above the header."
        )
    return None


def _has_field(cells: Sequence[str], separator: str, name: str | None) -> bool:
    """Return whether `separator` splits any of `cells` into fields, of which `name` is one."""
    fields = (field for cell in cells if separator in cell for field in cell.split(separator))
    return any(name in (None, field.strip("\"' ")) for field in fields)


def _match(pattern: str, text: str) -> re.Match[str] | None:
    return re.fullmatch(pattern, " ".join(text[:_MAX_INSPECTED_LENGTH].split()), re.IGNORECASE)


def _build_grouped(mark: str) -> str:
    """Build the pattern of a number whose digits `mark` groups, with any decimal comma."""
    return _POINT_GROUPED.replace(r"\.", re.escape(mark))


def _has_decimal_comma(texts: Sequence[str]) -> bool:
    """Return whether any of `texts` has a single comma that cannot be grouping digits."""
    numbers = (re.sub(_LIMIT_PREFIX, "", text) for text in texts)
    return any(
        _match(_COMMA_NUMBER, number)
        and not (_match(_COMMA_GROUPED, number) or "." in number.partition(",")[2])
        for number in numbers
    )


def _format_separator_removal(texts: Sequence[str]) -> str:
    """Format the pandas calls that leave `texts` with a decimal point and no grouping."""
    if not _has_decimal_comma(texts):
        return ".str.replace(',', '')" if any("," in text for text in texts) else ""
    is_grouped = any(_match(_POINT_GROUPED, text) for text in texts)
    return ".str.replace('.', '')" * is_grouped + ".str.replace(',', '.')"


def _suggest_date_conversion(column: str, texts: Sequence[str]) -> str:
    arguments, remark = "format='mixed'", ""
    dates = [match for text in texts if (match := _match(_YEAR_LAST_DATE, text))]
    if _match(_MONTH_AND_YEAR, texts[0]):
        arguments = f"format='%m{texts[0].strip()[2]}%Y'"
    elif dates and max(int(date[3]) for date in dates) <= 12:
        # If no field exceeds 12, the month is the one that takes more values, as in monthly data.
        first_fields, second_fields = ({int(date[i]) for date in dates} for i in (1, 3))
        is_day_first = max(first_fields) > 12 or len(first_fields) <= len(second_fields)
        arguments += f", dayfirst={is_day_first}"
        if max(first_fields) <= 12:
            remark = " No field exceeds 12, so check `dayfirst`."
    if any(_match(r".*:\d\d(\.\d+)? ?(Z|[-+]\d\d:?\d\d)", text) for text in texts):
        arguments += ", utc=True"
    return (
        f"That looks like a date.{remark} Convert it: "
        f"{column} = pandas.to_datetime({column}, {arguments})"
    )

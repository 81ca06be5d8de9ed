"""Convert a data frame to tables of text."""

from typing import Any

import pandas as pd

from causaldir.results.formats.content import TextTable

_MAX_TABLE_WIDTH = 66  # in characters, which fit a line of every format
_MAX_COLUMN_WIDTH = 36  # a column of longer text is wrapped
_COLUMN_PADDING = 2


def convert_frame_to_tables(frame: pd.DataFrame) -> list[TextTable]:
    """Format `frame` as tables that each fit on a line, and start with its index, as R prints."""
    index_name = ", ".join(str(name) for name in frame.index.names if name is not None)
    index_column = [index_name, *map(_format_label, frame.index)]
    column_groups = [[index_column]]
    for label, values in frame.items():
        column = [_format_label(label), *map(_format_value, values)]
        width = sum(map(_compute_padded_width, [*column_groups[-1], column]))
        if width > _MAX_TABLE_WIDTH and len(column_groups[-1]) > 1:
            column_groups.append([index_column])
        column_groups[-1].append(column)
    return [list(zip(*columns, strict=True)) for columns in column_groups]


def _compute_padded_width(column: list[str]) -> int:
    return min(max(map(len, column)), _MAX_COLUMN_WIDTH) + _COLUMN_PADDING


def _format_label(label: Any) -> str:
    return ", ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def _format_value(value: Any) -> str:
    """Format a missing `value` as "-", and a fractional one with four significant digits."""
    if pd.isna(value) is True:  # a list gives an array
        return "-"
    if pd.api.types.is_float(value):
        return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return str(value)

"""Render summaries as plain text of at most 80 columns, and format p-values."""

import re
import textwrap
import unicodedata
from collections.abc import Callable
from itertools import zip_longest

from causaldir.core.messages import escape_control_characters
from causaldir.results.formats.content import SummaryContent, TextTable

LINE_WIDTH = 80
_TITLE_INDENT = 8
_MAX_HANGING_INDENT = 24
_COLUMN_SEPARATOR = "  "
_MACHINE_EPSILON = 2.2e-16  # a smaller p-value is printed as a bound
_NUMERIC_CELL = re.compile(r"[-+<\[]?\d.*|-?")


def format_pvalue(p_value: float | None) -> str:
    """Format `p_value` with three decimals, or in scientific notation if it could round to 0."""
    if p_value is None:
        return "-"
    if p_value < _MACHINE_EPSILON:
        return "<2e-16"
    return f"{p_value:.3f}" if p_value >= 0.001 else f"{p_value:.1e}"


def format_pvalue_clause(p_value: float | None, name: str = "p") -> str:
    """Format `p_value` after `name`, as in "p = 0.031" and "p < 2e-16"."""
    return f"{name} = {format_pvalue(p_value)}".replace("= <", "< ")


def format_probability(probability: float) -> str:
    """Format `probability` with two decimals, as a bound if it would round to 0 or 1."""
    text = f"{probability:.2f}"
    return {"0.00": "<0.01", "1.00": ">0.99"}.get(text, text)


def find_numeric_columns(table: TextTable) -> list[bool]:
    """Return whether each column is numeric, and so right-aligned. The first column never is."""
    return [
        index > 0 and all(map(_NUMERIC_CELL.fullmatch, column[1:]))
        for index, column in enumerate(zip(*table, strict=True))
    ]


def compute_column_widths(
    table: TextTable, line_width: int = LINE_WIDTH, measure: Callable[[str], int] | None = None
) -> list[int]:
    """Compute widths in characters, narrowing the widest column until `table` fits `line_width`.

    `measure` gives the width of a cell; the default is its width in a terminal.
    """
    columns = zip(*table, strict=True)
    widths = [max(map(measure or _compute_display_width, column)) for column in columns]
    while sum(widths) + len(_COLUMN_SEPARATOR) * (len(widths) - 1) > line_width:
        widths[widths.index(max(widths))] -= 1
    return widths


def render_text(summary: SummaryContent) -> str:
    """Render the title, facts, tables, paragraphs and footer, in the order of R's `htest`."""
    facts = (
        _wrap_text(f"{label}:  {text}", indent=min(len(label) + 3, _MAX_HANGING_INDENT))
        for label, text in summary.facts
    )
    blocks = [
        summary.title and " " * _TITLE_INDENT + summary.title,
        "\n".join(facts),
        *map(_render_table, summary.tables),
        *map(_wrap_text, summary.paragraphs),
    ]
    body = "\n\n".join(block for block in blocks if block)
    if not summary.footer:
        return body
    return "\n".join([body, "---", *map(_wrap_text, summary.footer)])


def _wrap_text(text: str, indent: int = 0) -> str:
    # NUL acts as a non-breaking space, which keeps "p = 0.5" on one line.
    protected = re.sub(r" (=|<|->) ", "\0\\1\0", escape_control_characters(text))
    wrapped = textwrap.fill(
        protected, LINE_WIDTH, subsequent_indent=" " * indent, break_on_hyphens=False
    )
    return wrapped.replace("\0", " ")


def _compute_display_width(text: str) -> int:
    wide_count = sum(unicodedata.east_asian_width(char) in "WF" for char in text)
    combining_count = sum(unicodedata.combining(char) > 0 for char in text)
    return len(text) + wide_count - combining_count


def _render_table(table: TextTable) -> str:
    rows = [list(map(escape_control_characters, row)) for row in table]
    widths, numeric_flags = compute_column_widths(rows), find_numeric_columns(rows)
    lines = []
    for row in rows:
        wrapped_cells = [
            textwrap.wrap(cell, max(width, 1)) for cell, width in zip(row, widths, strict=True)
        ]
        for cells in zip_longest(*wrapped_cells, fillvalue=""):
            lines.append(_COLUMN_SEPARATOR.join(map(_pad_cell, cells, widths, numeric_flags)))
    return "\n".join(line.rstrip() for line in lines)


def _pad_cell(text: str, width: int, is_numeric: bool) -> str:
    padding = " " * (width - _compute_display_width(text))
    return padding + text if is_numeric else text + padding

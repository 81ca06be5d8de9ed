"""Render summaries as LaTeX that needs no package. Every string is escaped."""

import math
import re
from collections.abc import Iterator, Sequence

from causaldir.results.formats.content import SummaryContent, TextTable
from causaldir.results.formats.latex_text import (
    CHARACTER_MACRO,
    CHARACTER_MACRO_DEFINITION,
    escape_latex,
)
from causaldir.results.formats.text import compute_column_widths, find_numeric_columns

_LINE_WIDTH = 72  # the number of digits of \small type that fit on a line of the article class
_DIGIT_WIDTH = 0.0134  # as a fraction of that line
_WIDE_CHARACTER_WIDTH = 1.6  # of a capital, m or w, in digits
_CODE_POINT_WIDTH = 11  # of "[U+4E2D]", in digits
_MAX_TABULAR_LINES = 20  # a tabular cannot span pages, and two of this length fit on one
_INTERVAL = re.compile(r"\[-?\d\S*, -?\d\S*\]")
_NEGATIVE_SIGN = re.compile(r"(?<![^ \[])-(?=\d)")  # at the start, or after a space or a bracket


def render_latex(summary: SummaryContent) -> str:
    """Render `summary` as a fragment for the body of a document."""
    facts = (
        rf"\textbf{{{escape_latex(label)}:}} {escape_latex(text)}" for label, text in summary.facts
    )
    footer = "\\\\\n".join(map(escape_latex, summary.footer))
    blocks = [
        summary.title and rf"\textbf{{\large {escape_latex(summary.title)}}}\nopagebreak",
        "\\\\\n".join(facts),
        *(tabular for table in summary.tables if table for tabular in _render_tabulars(table)),
        *map(escape_latex, summary.paragraphs),
        footer and rf"\footnotesize {footer}",
    ]
    body = "\n\n".join(filter(None, blocks))
    opening = r"\begin{flushleft}\setlength{\parskip}{0.6\baselineskip}\setlength{\tabcolsep}{4pt}"
    definitions = [CHARACTER_MACRO_DEFINITION] if CHARACTER_MACRO in body else []
    return "\n".join([opening, *definitions, body, r"\end{flushleft}", ""])


def _render_tabulars(table: TextTable) -> Iterator[str]:
    """Render `table` as tabulars that each repeat the header and fit on a page."""
    widths = compute_column_widths(table, _LINE_WIDTH, _estimate_width)
    columns = zip(*table, strict=True)
    specifiers = list(map(_choose_specifier, columns, widths, find_numeric_columns(table)))

    def render_row(row: Sequence[str]) -> str:
        return " & ".join(map(_render_cell, row, specifiers, widths)) + r" \tabularnewline"

    opening = rf"{{\small\begin{{tabular}}{{{''.join(specifiers)}}}"
    header = [opening, r"\hline", render_row(table[0]), r"\hline"]
    for rows in _split_rows(table[1:], widths):
        yield "\n".join([*header, *map(render_row, rows), r"\hline", r"\end{tabular}}"])


def _split_rows(rows: TextTable, widths: list[int]) -> list[TextTable]:
    """Split `rows` into runs of at most `_MAX_TABULAR_LINES` lines, counting wrapped lines."""
    runs: list[TextTable] = []
    start = run_line_count = 0
    for index, row in enumerate(rows):
        cells = zip(row, widths, strict=True)
        line_count = max(math.ceil(_estimate_width(text) / (width or 1)) for text, width in cells)
        if run_line_count and run_line_count + line_count > _MAX_TABULAR_LINES:
            runs.append(rows[start:index])
            start, run_line_count = index, 0
        run_line_count += max(line_count, 1)
    return [*runs, rows[start:]]


def _estimate_width(text: str) -> int:
    """Estimate the typeset width of `text`, in digits."""
    wide_count = sum(char.isupper() or char in "mw%&#@" for char in text)
    code_point_count = 0 if text.isascii() else escape_latex(text).count(CHARACTER_MACRO)
    extra_width = wide_count * (_WIDE_CHARACTER_WIDTH - 1) + code_point_count * _CODE_POINT_WIDTH
    return len(text) + math.ceil(extra_width)


def _choose_specifier(cells: Sequence[str], width: int, is_numeric: bool) -> str:
    """Choose `l`, `r` or, if one of `cells` exceeds `width`, a paragraph column."""
    if max(map(_estimate_width, cells)) > width:
        return rf"p{{{width * _DIGIT_WIDTH:.3f}\linewidth}}"
    return "r" if is_numeric else "l"


def _render_cell(text: str, specifier: str, width: int) -> str:
    if specifier == "r" or (specifier == "l" and _INTERVAL.fullmatch(text)):
        return escape_latex(_NEGATIVE_SIGN.sub("\N{MINUS SIGN}", text))
    if specifier == "l":
        return escape_latex(text)
    fitting_length = len(text) * width // max(_estimate_width(text), 1)
    return rf"\raggedright {escape_latex(text, fitting_length)}"

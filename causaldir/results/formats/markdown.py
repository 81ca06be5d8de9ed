"""Render summaries as Markdown for GitHub, Jupyter, pandoc and Quarto. Every string is escaped."""

import re

from causaldir.core.messages import format_display_text
from causaldir.results.formats.content import SummaryContent, TextTable
from causaldir.results.formats.text import (
    compute_column_widths,
    find_numeric_columns,
)

_MARKUP = re.compile(
    r"""[\\`*\[\]{}|$~^\#@"']
    | (?<![^\W_])_ | _(?![^\W_])  # an underscore, except within a word
    | (?<=-)- | (?<=\.)\. | (?<=:):  # a repeated dash, dot or colon
    | (?<=\w)\.(?=[^\W\d_]{2}) | (?<=www)\. | :(?=\S)  # a domain name, a URL or an emoji code
    """,
    re.VERBOSE | re.IGNORECASE,
)
_BLOCK_MARKER = re.compile(r"^(\w+(?=[.)] )|(?=[-+>:=(%]))")


def render_markdown(summary: SummaryContent) -> str:
    """Render `summary`. The title is bold text, so that it fits under a heading of any level."""
    facts = (f"- **{_escape_text(label)}:** {_escape_text(text)}" for label, text in summary.facts)
    blocks = [
        summary.title and f"**{_escape_text(summary.title)}**",
        "\n".join(facts),
        *(_render_table(table) for table in summary.tables if table),
        *map(_render_paragraph, summary.paragraphs),
        _render_paragraph("; ".join(summary.footer)),
    ]
    return "\n\n".join(block for block in blocks if block) + "\n"


def _render_table(table: TextTable) -> str:
    """Render a pipe table. Pandoc reads the relative column widths from the delimiter row."""
    widths, numeric_flags = compute_column_widths(table), find_numeric_columns(table)
    delimiters = []
    for width, is_numeric in zip(widths, numeric_flags, strict=True):
        dashes = "-" * (width + 2)
        delimiters.append(f"{dashes}:" if is_numeric else f":{dashes}")
    header, *body = (list(map(_escape_text, row)) for row in table)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, delimiters, *body))


def _render_paragraph(text: str) -> str:
    return _BLOCK_MARKER.sub(r"\1\\", _escape_text(text).strip())


def _escape_text(text: str) -> str:
    with_entities = format_display_text(text).replace("&", "&amp;").replace("<", "&lt;")
    return _MARKUP.sub(r"\\\g<0>", with_entities)

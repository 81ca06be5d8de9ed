"""Render summaries as HTML. Every string is escaped."""

from collections.abc import Sequence
from html import escape

from causaldir.core.messages import format_display_text
from causaldir.results.formats.content import SummaryContent, TextTable
from causaldir.results.formats.text import find_numeric_columns


def render_html(summary: SummaryContent) -> str:
    """Render `summary` as a `div`, whose classes stop MathJax from parsing a `$` in a name."""
    facts = "<br>".join(
        _render_element("b", f"{label}: ") + _render_element("span", text)
        for label, text in summary.facts
    )
    footer = "<br>".join(_render_element("small", line) for line in summary.footer)
    lines = [
        '<div class="causaldir tex2jax_ignore mathjax_ignore" style="max-width:48em">',
        summary.title and _render_element("h4", summary.title),
        facts and f"<p>{facts}</p>",
        *(_render_table(table) for table in summary.tables if table),
        *(_render_element("p", paragraph) for paragraph in summary.paragraphs),
        footer and f"<p>{footer}</p>",
        "</div>",
    ]
    return "\n".join(filter(None, lines))


def _render_table(table: TextTable) -> str:
    alignments = [
        "right;white-space:nowrap" if is_numeric else "left"
        for is_numeric in find_numeric_columns(table)
    ]

    def render_row(row: Sequence[str], tag: str, border: str = "") -> str:
        cells = []
        for text, alignment in zip(row, alignments, strict=True):
            attributes = f' style="text-align:{alignment};padding:0.15em 0.6em{border}"'
            cells.append(_render_element(tag, text, attributes))
        return f"<tr>{''.join(cells)}</tr>"

    header = render_row(table[0], "th", ";border-bottom:1px solid")
    body = "".join(render_row(row, "td") for row in table[1:])
    style = "border-collapse:collapse;margin:1em 0"
    return f'<table style="{style}"><thead>{header}</thead><tbody>{body}</tbody></table>'


def _render_element(tag: str, text: str, attributes: str = "") -> str:
    return f"<{tag}{attributes}>{escape(format_display_text(text))}</{tag}>"

"""The data of a summary, which every renderer takes as input."""

from collections.abc import Sequence
from dataclasses import dataclass

TextTable = Sequence[Sequence[str]]
"""The header row, followed by the body rows."""
LabeledLine = tuple[str, str]
"""A label and its text."""


@dataclass(frozen=True, repr=False)
class SummaryContent:
    """The sections of a summary, as unescaped text."""

    title: str
    facts: Sequence[LabeledLine]
    """The lines below the title, starting with the data and the verdict."""
    tables: Sequence[TextTable]
    """The tables. Renderers skip an empty one."""
    paragraphs: Sequence[str]
    footer: Sequence[str]

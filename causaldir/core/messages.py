"""The note type that triggers a warning, and formatting functions for messages."""

import re
import unicodedata
from collections.abc import Hashable, Sequence

_MAX_LISTED_NAMES = 12
_LINE_BREAKS_AND_TABS = re.compile(r"[\t-\r\x85\u2028\u2029]+")
# Persian, Indic scripts and emoji spell with these, although Python calls them unprintable.
_JOINERS = "\N{ZERO WIDTH NON-JOINER}\N{ZERO WIDTH JOINER}"


class Caveat(str):
    """A note that is also raised as a warning."""


def format_count(count: int, noun: str) -> str:
    """Format `count` with `noun`, as in "1 row" and "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_names(labels: Sequence[Hashable]) -> str:
    """Format `labels` as a comma-separated list, truncated if it is long."""
    text = ", ".join(map(repr, labels[:_MAX_LISTED_NAMES])) or "none"
    return f"{text}, ..." if len(labels) > _MAX_LISTED_NAMES else text


def escape_control_characters(text: str) -> str:
    """Replace control characters, which a column name may contain, by their escape sequences."""
    return "".join(char if _is_displayable(char) else repr(char)[1:-1] for char in text)


def format_display_text(text: str) -> str:
    """Format `text` for a document or a figure, where a line break or a tab reads as a space."""
    unhyphenated = text.replace("\N{SOFT HYPHEN}", "")
    return escape_control_characters(_LINE_BREAKS_AND_TABS.sub(" ", unhyphenated))


def _is_displayable(char: str) -> bool:
    return char.isprintable() or char in _JOINERS or unicodedata.category(char) == "Zs"

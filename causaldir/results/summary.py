"""The summary of a result, and the methods that render it in each format."""

from dataclasses import dataclass

import pandas as pd

from causaldir.core.errors import ArgumentError
from causaldir.results.formats.content import SummaryContent
from causaldir.results.formats.frames import convert_frame_to_tables
from causaldir.results.formats.html import render_html
from causaldir.results.formats.latex import render_latex
from causaldir.results.formats.markdown import render_markdown
from causaldir.results.formats.text import render_text


class Printable:
    """An object that prints its summary as text, and renders it in Jupyter and Quarto."""

    def summary(self) -> "Summary":
        """Summarise the result in text and tables."""
        raise NotImplementedError

    def to_markdown(self) -> str:
        """Render the summary as Markdown, with pipe tables."""
        return render_markdown(self.summary())

    def to_latex(self) -> str:
        """Render the summary as LaTeX that needs no package.

        Under pdfTeX, a character of a script that the document has not loaded, such as Cyrillic,
        prints as its code point.
        """
        return render_latex(self.summary())

    def to_html(self) -> str:
        """Render the summary as an HTML fragment."""
        return render_html(self.summary())

    def __repr__(self) -> str:
        return render_text(self.summary())

    _repr_markdown_ = to_markdown
    _repr_latex_ = to_latex
    _repr_html_ = to_html


@dataclass(frozen=True, repr=False)
class Summary(Printable, SummaryContent):
    """The printable `title`, `facts`, `tables`, `paragraphs` and `footer` of a result."""

    @staticmethod
    def from_frame(frame: pd.DataFrame, title: str = "") -> "Summary":
        """Wrap a pandas `frame`, such as that of `tidy()`, to render it with its text escaped."""
        if not isinstance(frame, pd.DataFrame):
            raise ArgumentError(
                f"`frame` must be a pandas DataFrame, not {type(frame).__name__}. Pass "
                "result.tidy(), or pd.DataFrame(frame)."
            )
        return Summary(str(title), [], convert_frame_to_tables(frame), [], [])

    def summary(self) -> "Summary":
        return self

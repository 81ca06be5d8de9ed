"""The base class of every result."""

from collections.abc import Iterable

from causaldir.core.attribute_dict import AttributeDict
from causaldir.core.messages import Caveat
from causaldir.results.summary import Printable


class Result(Printable, AttributeDict):
    """A dict that prints as its summary, and exports as strict JSON with `json.dumps`."""

    notes: list[str]

    def set_notes(self, notes: Iterable[str]) -> None:
        """Store `notes` without duplicates. Those of type `Caveat` later become warnings."""
        unique_notes = dict.fromkeys(notes)
        # `str.__str__` converts a `Caveat` to a built-in string.
        self.notes = [str.__str__(note) for note in unique_notes]
        self._caveats = [str.__str__(note) for note in unique_notes if isinstance(note, Caveat)]

    def _format_note_paragraphs(self) -> list[str]:
        return [f"Note: {note}" for note in self.notes]

"""A dict whose keys are also its attributes."""

import copy
from typing import TYPE_CHECKING, Any, Self


class AttributeDict(dict[str, Any]):
    """A dict of built-in values. Reading or setting a public attribute reads or sets that key."""

    if not TYPE_CHECKING:  # so that a type checker still flags `result.verdcit`

        def __getattr__(self, name):
            try:
                return self[name]
            except KeyError:
                raise AttributeError(f"{type(self).__name__} has no key {name!r}") from None

        def __setattr__(self, name, value):
            if name.startswith("_"):
                super().__setattr__(name, value)
            elif hasattr(type(self), name):
                raise AttributeError(f"`{name}` of {type(self).__name__} cannot be set")
            else:
                self[name] = value

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]

    def copy(self) -> Self:
        """Return a shallow copy of the same type."""
        return copy.copy(self)

"""`functools.cached_property`, without the lock that it has before Python 3.12.

All instances of a class share that lock, so a child that is forked while another thread computes
the property blocks forever.
"""

import functools
import sys
from typing import TYPE_CHECKING

__all__ = ["cached_property"]

if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property
else:

    class cached_property(functools.cached_property):
        """A property whose value is stored in the instance's `__dict__` on first access."""

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            return vars(instance).setdefault(self.attrname, self.func(instance))

"""Per-instance memoisation for immutable objects."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

CachedValue = TypeVar("CachedValue")


@dataclass(frozen=True, eq=False)
class Cached:
    """An immutable object with a cache of computed values, which copies and pickles omit."""

    _cache: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def get_or_compute(self, function: Callable[..., CachedValue], *arguments: Any) -> CachedValue:
        """Return `function(self, *arguments)`, which is computed on the first call only."""
        key = function, arguments
        if key not in self._cache:
            self._cache[key] = function(self._get_cache_argument(), *arguments)
        return self._cache[key]

    def get_cached(self, function: Callable[..., CachedValue], default: CachedValue) -> CachedValue:
        """Return the cached result of `function`, or `default` if there is none."""
        return self._cache.get((function, ()), default)

    def clear_cache(self) -> Self:
        """Return a copy with an empty cache."""
        return replace(self)

    def _get_cache_argument(self) -> Any:
        return self

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_cache": {}}

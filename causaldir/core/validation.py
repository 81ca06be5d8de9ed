"""Argument validation. Each check returns a built-in type, or raises `ArgumentError`."""

import difflib
import math
import numbers
import reprlib
import secrets
from collections.abc import Collection, Iterable
from typing import Any, cast

import numpy as np

from causaldir.core.errors import ArgumentError
from causaldir.core.parallel import Workers

Seed = int | np.random.Generator | None
MAX_SEED = 2**31 - 2  # R takes any seed below this, and the next one too
MAX_DRAWS = 1_000_000
REFIT_COST = 10  # the cost of refitting one resample, in permutations
_MAX_ROW_DRAWS = 10**10  # draws times rows; a larger job would run for many minutes
_MAX_MAGNITUDE = 1e300
_MAX_JOBS = 4096
_MIN_SIMILARITY = 0.7  # difflib's ratio, for a name to be suggested
_MAX_COMPARED_LENGTH = 200


def check_number(name: str, value: object) -> float:
    """Check that `value`, the argument `name`, is a finite number."""
    number: Any = value.item() if isinstance(value, np.generic) else value
    is_real = isinstance(number, numbers.Real) and not isinstance(number, bool)
    if not (is_real and abs(cast(float, number)) < _MAX_MAGNITUDE):
        raise ArgumentError(f"`{name}` must be a finite number, not {reprlib.repr(value)}.")
    return float(number)


def check_positive(name: str, value: object) -> float:
    """Check that `value` is a number greater than 0."""
    if (checked := check_number(name, value)) <= 0:
        raise ArgumentError(f"`{name}` must be positive, not {checked:g}.")
    return checked


def check_fraction(name: str, value: object) -> float:
    """Check that `value` is a number strictly between 0 and 1."""
    if not 0 < (checked := check_number(name, value)) < 1:
        raise ArgumentError(f"`{name}` must lie strictly between 0 and 1, not {checked:g}.")
    return checked


def check_integer(
    name: str, value: object, minimum: float = -math.inf, maximum: float = math.inf
) -> int:
    """Check that `value` is an integer within inclusive bounds. 500.0 and NumPy scalars pass."""
    if not (checked := check_number(name, value)).is_integer():
        raise ArgumentError(f"`{name}` must be a whole number, not {checked!r}.")
    if checked < minimum:
        raise ArgumentError(f"`{name}` must be at least {minimum:,}, not {checked:,.0f}.")
    if checked > maximum:
        raise ArgumentError(
            f"`{name}` is limited to {maximum:,} to bound time and memory, but is {checked:,.15g}."
        )
    return int(value) if isinstance(value, numbers.Integral) else int(checked)


def check_bool(name: str, value: object) -> bool:
    """Check that `value` is True or False."""
    if not isinstance(value, bool | np.bool_):
        raise ArgumentError(f"`{name}` must be True or False, not {reprlib.repr(value)}.")
    return bool(value)


def check_option(name: str, value: object, options: Collection[str]) -> str:
    """Check that `value` is one of the strings in `options`."""
    if isinstance(value, str) and value in options:
        return str(value)
    choices = ", ".join(f'"{option}"' for option in options)
    hint = format_suggestion(value, options)
    raise ArgumentError(f"`{name}` must be one of {choices}, not {reprlib.repr(value)}.{hint}")


def check_list(name: str, values: Any) -> list[Any]:
    """Convert `values` to a list. A string or a scalar becomes a list of length 1."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        return [values]
    if isinstance(values, set | frozenset):
        raise ArgumentError(f"`{name}` must be ordered, but is a set. Pass a list.")
    return list(values)


def find_similar_names(name: str, candidates: Iterable[str]) -> list[str]:
    """Find up to three `candidates` that are similar to `name`, the most similar first."""
    return difflib.get_close_matches(
        name[:_MAX_COMPARED_LENGTH], candidates, cutoff=_MIN_SIMILARITY
    )


def format_suggestion(value: object, candidates: Iterable[object]) -> str:
    """Return " Did you mean ...?" with the `candidates` similar to `value`, or "" if none is."""
    names_by_key: dict[str, list[str]] = {}
    for name in candidates:
        names_by_key.setdefault(str(name).strip().casefold(), []).append(repr(name))
    matches = find_similar_names(str(value).strip().casefold(), names_by_key)
    names = [name for key in matches for name in names_by_key[key]]
    return f" Did you mean {' or '.join(names)}?" if names else ""


def check_seed(seed: object) -> int:
    """Convert `seed` to an integer. None gives a new seed, valid in R, without global state."""
    if isinstance(seed, np.random.Generator):
        return int(seed.integers(MAX_SEED))
    return secrets.randbelow(MAX_SEED) if seed is None else check_integer("seed", seed)


def check_r_seed(seed: object) -> int:
    """Convert `seed` as `check_seed` does, for a function that draws from R's stream."""
    if isinstance(seed, np.random.Generator):
        raise ArgumentError(
            "`seed` is used as in R's set.seed, so it must be a whole number, not a NumPy "
            "Generator. To draw one, pass seed=rng.integers(10**9)."
        )
    return check_seed(seed)


def check_workers(n_jobs: object, progress: object) -> Workers:
    """Check `n_jobs`, which has joblib's meaning, and `progress`."""
    job_count = None if n_jobs is None else check_integer("n_jobs", n_jobs, maximum=_MAX_JOBS)
    if job_count == 0:
        raise ArgumentError("`n_jobs` cannot be 0. Pass 1 for one core, or -1 for all of them.")
    return Workers(job_count, check_bool("progress", progress))


def compute_max_draws(row_count: int) -> int:
    """Compute the maximum number of permutations or resamples of `row_count` rows."""
    return min(MAX_DRAWS, _MAX_ROW_DRAWS // row_count)


def check_draw_count(name: str, draw_count: int, row_count: int, cost: int = 1) -> None:
    """Raise `ArgumentError` for too many draws. `cost` is that of one draw, in permutations."""
    max_draws = compute_max_draws(row_count * cost)
    if draw_count > max_draws:
        raise ArgumentError(
            f"`{name}`={draw_count:,} on {row_count:,} rows exceeds the limit: draws times rows is "
            f"limited to {_MAX_ROW_DRAWS // cost:,}. Pass {name}={max_draws} or less."
        )

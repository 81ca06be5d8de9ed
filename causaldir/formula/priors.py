"""The `prior` argument: the probability that one variable drives another, and not the reverse."""

import math
from collections.abc import Collection, Mapping
from itertools import product
from numbers import Real
from typing import Any

from causaldir.core.errors import ArgumentError
from causaldir.core.validation import format_suggestion
from causaldir.core.variable import Variable
from causaldir.core.verdicts import Verdict
from causaldir.formula.pair import Pair
from causaldir.formula.screen_input import ScreenInput

Priors = Mapping[tuple[str, str], float]
"""The prior probability of each direction, keyed by the names of its cause and its effect."""

_EXAMPLE = '{"depth -> density": 0.9}'
_STEP_BY_ARROW = {"->": 1, "<-": -1}


def read_pair_priors(prior: object, pair: Pair) -> Priors:
    """Read the `prior` of `pair`: a number for x -> y, or a mapping that has an entry for it.

    The mapping may also have entries for other columns, so that one mapping serves a project.
    """
    assert pair.row_labels
    x, y = pair.x.name, pair.y.name
    if not isinstance(prior, Mapping):
        prior = {(x, y): _check_probability("`prior`", prior, f", or a dict such as {_EXAMPLE}")}
    priors = _read_entries(prior, [pair.x, pair.y], pair.row_labels.column_names)
    if (x, y) not in priors:
        entry = {f"{x} -> {y}": 0.9}
        raise ArgumentError(
            f"`prior` has no entry for {x!r} and {y!r}. Add one, as in {entry}, or omit `prior`."
        )
    _check_known_order(pair, priors[x, y])
    return priors


def read_screen_priors(prior: object, screen_input: ScreenInput) -> Priors:
    """Read the mapping `prior`, and return its entries among the columns of the screen."""
    if not isinstance(prior, Mapping):
        raise ArgumentError(f"`prior` must name each pair, as in {_EXAMPLE}, not {prior!r}.")
    variables = screen_input.variables.values()
    priors = _read_entries(prior, variables, screen_input.row_labels.column_names)
    for (x, y), probability in priors.items():
        _check_known_order(screen_input.get_pair(x, y), probability)
    return priors


def _read_entries(
    prior: Mapping[Any, object], variables: Collection[Variable], column_names: list[str]
) -> Priors:
    """Return both directions of each entry of `prior` that is between two of `variables`.

    An entry may name a variable, or the only column of a term: "y" also stands for "log(y)".
    """
    aliases: dict[str, list[str]] = {name: [] for name in column_names}
    for variable in variables:
        if len(variable.columns) == 1:
            aliases.setdefault(variable.columns[0], []).append(variable.name)
    aliases |= {variable.name: [variable.name] for variable in variables}
    priors: dict[tuple[str, str], float] = {}
    for key, value in prior.items():
        cause, effect = _parse_direction(key, list(aliases))
        probability = _check_probability(f"prior[{key!r}]", value)
        for pair in product(aliases[cause], aliases[effect]):
            if not math.isclose(priors.setdefault(pair, probability), probability, abs_tol=1e-9):
                raise ArgumentError(
                    f"`prior` gives {cause} -> {effect} the probabilities {priors[pair]:g} and "
                    f"{probability:g}. The two directions sum to 1, so give only one of them."
                )
            priors[pair[::-1]] = 1 - probability
    return priors


def _check_known_order(pair: Pair, probability: float) -> None:
    """Raise `ArgumentError` if the `probability` of x -> y favours an impossible direction."""
    if not (order := pair.known_order) or probability == 0.5:
        return
    if (probability > 0.5) != (order.direction == Verdict.FORWARD):
        cause, effect = (pair.x, pair.y) if probability > 0.5 else (pair.y, pair.x)
        source = "`tiers`" if pair.tier_direction else "the lags"
        raise ArgumentError(
            f"`prior` favours {cause.name} -> {effect.name}, but by {source} {effect.name!r} "
            "comes first. Remove the prior of that pair, or change the order."
        )


def _parse_direction(key: object, names: list[str]) -> tuple[str, str]:
    """Return the cause and the effect of "a -> b", "b <- a" or ("a", "b"), which are in `names`."""
    if isinstance(key, tuple) and len(key) == 2:
        candidates = [[str(name) for name in key]]
    else:
        candidates = _split_at_arrows(key) if isinstance(key, str) else []
    if not candidates:
        raise ArgumentError(
            f"The key {key!r} of `prior` is not a direction. Write it as in {_EXAMPLE}, or as a "
            "tuple of the cause and the effect."
        )
    cause, effect = max(candidates, key=lambda pair: sum(name in names for name in pair))
    for name in (cause, effect):
        if name not in names:
            raise ArgumentError(
                f"`prior` names {name!r}, which is neither a column of `data` nor an analysed "
                f"term.{format_suggestion(name, names)}"
            )
    if cause == effect:
        raise ArgumentError(f"The key {key!r} of `prior` must name two different variables.")
    return cause, effect


def _split_at_arrows(text: str) -> list[list[str]]:
    """Split `text` into a cause and an effect at each arrow, since a name may contain one."""
    return [
        [text[:index].strip(), text[index + len(arrow) :].strip()][::step]
        for arrow, step in _STEP_BY_ARROW.items()
        for index in range(len(text))
        if text.startswith(arrow, index)
    ]


def _check_probability(name: str, value: object, alternative: str = "") -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise ArgumentError(
            f"{name} must be a probability from 0 to 1{alternative}, not {value!r}."
        )
    return float(value)

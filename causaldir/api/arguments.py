"""The matching of a call's arguments to the parameters of a public function."""

import inspect
import re
import reprlib
from collections.abc import Callable, Collection, Hashable, Mapping
from functools import wraps
from itertools import takewhile
from typing import Any, ParamSpec, TypeVar

from causaldir.core.errors import ArgumentError, DataError
from causaldir.core.validation import find_similar_names

Parameters = ParamSpec("Parameters")
ResultType = TypeVar("ResultType")

# The names that R and other libraries use for each parameter, as `_normalize_name` returns them.
_SYNONYMS = {
    "adjust": "covariates covars controls confounders z",
    "alpha": "siglevel significance",
    "by": "group groups groupby strata",
    "cluster": "id subject random group groups",
    "columns": "vars variables cols",
    "data": "df dataframe frame",
    "folder": "path dir directory",
    "folds": "cv nfolds",
    "lags": "maxlag lagmax order",
    "methods": "method",
    "n": "size nsamples nobs",
    "n_bootstrap": "b r nboot",
    "n_jobs": "cores ncores ncpus mccores nthreads workers parallel",
    "n_permutations": "b r nperm nperms nsim nresamples reps",
    "p_adjust": "padj padjustmethod correction",
    "progress": "verbose",
    "seed": "randomstate randomseed rng setseed",
    "time": "date",
    "type": "kernel",
}
_HINTS = {
    "conflevel": "Pass the significance level, as in alpha=0.05.",
    "family": "Omit it: no distribution is specified for the response.",
    "kernel": 'Only hsic_test() takes kernels, as in kernel_x=kernel_spec("matern").',
    "method": (
        'Omit it. orient(data, "y ~ x", method="tra-s") selects a causal method, and '
        'direction_test(data, "y ~ x", method="REML") a smoothing criterion.'
    ),
    "naaction": "Omit it: incomplete rows are always dropped.",
    "narm": "Omit it: incomplete rows are always dropped.",
    "prior": "Only the default method of orient() and orient_pairs() has probabilities to update.",
    "subset": 'Select the rows first, as in data[data["x"] > 0].',
    "weights": "Omit it: rows cannot be weighted.",
}
_PAIR_PARAMETERS = ("formula", "x", "y")


def check_arguments(
    usage: str, option_names: Collection[str] = ()
) -> Callable[[Callable[Parameters, ResultType]], Callable[Parameters, ResultType]]:
    """Make a decorator that accepts R's argument order, and explains a call that does not bind.

    `usage` is a valid call, for the error. `option_names` are the keywords that the function may
    accept through `**`, and validates itself.
    """

    def decorate_function(
        function: Callable[Parameters, ResultType],
    ) -> Callable[Parameters, ResultType]:
        signature = _PublicSignature(function, usage, option_names)

        @wraps(function)
        def call_function(*args: Any, **kwargs: Any) -> ResultType:
            arguments = signature.bind_arguments(args, kwargs)
            return function(*arguments.args, **arguments.kwargs)

        return call_function

    return decorate_function


def format_pair_usage(function_name: str) -> str:
    """Return the calls of a function that analyses one pair, for a frame and for two arrays."""
    return f'{function_name}(data, "y ~ x") or {function_name}({{"x": x, "y": y}}, "y ~ x")'


class _PublicSignature:
    """The parameters of a public function, with a valid call for its errors."""

    def __init__(
        self, function: Callable[..., object], usage: str, option_names: Collection[str]
    ) -> None:
        self._function_name = function.__name__
        self._signature = inspect.signature(function)
        self._usage = usage
        self._option_names = option_names
        parameters = self._signature.parameters.values()
        self._names = [item.name for item in parameters if item.kind != item.VAR_KEYWORD]

    def bind_arguments(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> inspect.BoundArguments:
        """Bind `args` and `kwargs`, or raise an error that shows a valid call."""
        takes_data = self._names[0] == "data"
        if takes_data:
            args, kwargs = _reorder_arguments(args, kwargs, self._names[1])
        for name, value in kwargs.items():
            if name not in self._names and name not in self._option_names:
                self._check_unknown_keyword(name, value)
        try:
            bound = self._signature.bind(*args, **kwargs)
        except TypeError as error:
            raise ArgumentError(
                f"{self._function_name}(): {error}. Call it as in {self._usage}, and pass any "
                "other arguments by name."
            ) from None
        for name in _PAIR_PARAMETERS if takes_data else ():
            if not isinstance(value := bound.arguments.get(name), Hashable):
                raise DataError(
                    "Expected a formula or the name of a column of `data`, not a "
                    f"{type(value).__name__}. Call it as in {self._usage}."
                )
        return bound

    def _check_unknown_keyword(self, name: str, value: object) -> None:
        """Raise `ArgumentError`, unless the function can better list the options that apply."""
        hint = _suggest_argument(name, value, [*self._names, *self._option_names])
        if hint or not self._option_names or name in _PAIR_PARAMETERS:
            hint = hint or f"Call it as in {self._usage}. It takes: {', '.join(self._names)}."
            raise ArgumentError(f"{self._function_name}() has no argument `{name}`. {hint}")


def _reorder_arguments(
    args: tuple[Any, ...], kwargs: dict[str, Any], second_name: str
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Move `data` before a formula or column names, and treat `x` and `formula` as aliases."""
    if args and "data" in kwargs:
        args = (kwargs.pop("data"), *args)
    elif leading_names := tuple(takewhile(lambda value: isinstance(value, str), args)):
        others = args[len(leading_names) :]
        if others and (isinstance(others[0], Mapping) or hasattr(others[0], "columns")):
            args = (others[0], *leading_names, *others[1:])
    alias = {"formula": "x", "x": "formula"}.get(second_name)
    if alias in kwargs and second_name not in kwargs:
        kwargs[second_name] = kwargs.pop(alias)
    return args, kwargs


def _suggest_argument(name: str, value: object, valid_names: list[str]) -> str | None:
    """Return the fix for the unknown argument `name`, or None if no parameter is similar."""
    key = _normalize_name(name)
    matches = [valid for valid in valid_names if key in _SYNONYMS.get(valid, "").split()]
    if not matches and key in _HINTS:
        return _HINTS[key]
    names_by_key = {_normalize_name(valid): valid for valid in valid_names}
    matches = matches or [
        names_by_key[match] for match in find_similar_names(key, names_by_key)[:1]
    ]
    value_text = reprlib.repr(value) if isinstance(value, str | int | float | list) else "..."
    calls = " or ".join(f"{match}={value_text}" for match in matches)
    return f"Did you mean {calls}?" if matches else None


def _normalize_name(name: str) -> str:
    """Remove case and separators, so that "n.jobs", "nJobs" and "n_jobs" are equal."""
    return re.sub(r"[\W_]", "", name).casefold()

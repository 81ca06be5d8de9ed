"""Evaluation of one formula term, by a syntax tree traversal that supports only R's arithmetic."""

import ast
import inspect
import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd

from causaldir.core.arrays import Floats, compute_std
from causaldir.core.errors import DataError
from causaldir.core.messages import Caveat, format_count, format_names
from causaldir.core.validation import format_suggestion
from causaldir.core.variable import Variable
from causaldir.formula.columns import convert_to_numbers, get_precision, is_ordered
from causaldir.formula.dataset import Dataset
from causaldir.formula.factors import (
    align_categories,
    convert_to_factor,
    get_factor_codes,
    is_measurement,
)
from causaldir.formula.labels import format_level, normalize_text
from causaldir.formula.panel_index import PanelIndex
from causaldir.formula.parser import Formula
from causaldir.formula.periods import MAX_LAG
from causaldir.formula.variable_types import is_category


def _scale_values(x: Floats, center: Any = True, scale: Any = True) -> Floats:
    return (x - center) / scale


def _compute_scaling(x: Floats, center: Any = True, scale: Any = True) -> dict[str, float]:
    """Compute `center` and `scale` as R's `scale` does: without NaN, and with divisor n - 1."""
    finite = np.extract(np.isfinite(x), x)
    if len(finite) < 2:
        return {"center": 0.0, "scale": 1.0}
    shift = finite.mean() if center is True else center
    if scale is True:
        scale = math.hypot(compute_std(finite), finite.mean() - shift)
        scale *= math.sqrt(len(finite) / (len(finite) - 1))
    return {"center": shift, "scale": scale or 1.0}


def _compute_log(x: Floats, base: float = math.e) -> Floats:
    return np.log(x) / np.log(base)


def _wrap_ufunc(ufunc: Callable[[Floats], Floats]) -> Callable[[Floats], Floats]:
    """Give `ufunc` the signature of its R equivalent, whose only parameter is `x`."""
    return lambda x: ufunc(x)


_ELEMENTWISE = "abs sqrt exp expm1 log2 log10 log1p sin cos tan sinh cosh tanh floor sign"
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _wrap_ufunc(getattr(np, name)) for name in _ELEMENTWISE.split()},
    **{
        f"a{name}": _wrap_ufunc(getattr(np, f"arc{name}")) for name in ("sin", "cos", "tan", "sinh")
    },
    "ceiling": _wrap_ufunc(np.ceil),
    "log": _compute_log,
    "scale": _scale_values,
    "I": lambda x: x,
    "as.numeric": lambda x: x,
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
_CONSTANTS = {"TRUE": True, "FALSE": False, "T": True, "F": False, "NULL": None, "pi": math.pi}
_FIXED_SETTINGS = {"fx": False, "m": None, "sp": None}  # of s(), at mgcv's defaults
_LAG_FUNCTIONS = ("lag", "diff")
_SPLINE_FUNCTIONS = ("ns", "bs", "rcs", "pspline", "lo")
_TENSOR_FUNCTIONS = ("te", "ti", "t2")
FACTOR_FUNCTIONS = ("factor", "as.factor", "C")
NUMERIC_FUNCTIONS = (*_FUNCTIONS, *_LAG_FUNCTIONS)
BASIS_FUNCTIONS = (*FACTOR_FUNCTIONS, "poly", "s", *_SPLINE_FUNCTIONS, *_TENSOR_FUNCTIONS)
"""The functions that give several columns of a model matrix."""


class _InputColumn(NamedTuple):
    """A column that a term reads, with numeric values that are NaN where any lag of it is."""

    column: pd.Series
    values: Floats
    precision: float
    lag_range: tuple[int, int] = (0, 0)


class TermReader:
    """Evaluates the terms of one formula on one dataset."""

    def __init__(
        self,
        formula: Formula,
        dataset: Dataset,
        panel_index: PanelIndex | None,
        fitted_state: dict[Any, Any] | None = None,
    ) -> None:
        self.formula = formula
        self.dataset = dataset
        self._panel_index = panel_index
        self._is_new_data = fitted_state is not None
        self._fitted_state = {} if fitted_state is None else fitted_state
        """The categories of each column and the parameters of each `scale`, for new rows."""
        self.used_positions: set[int] = set()
        """The positions of the columns read so far."""

    def get_function_name(self, node: ast.expr) -> str | None:
        """Return the name of the function that `node` calls, or None if it is not a call."""
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            return self.formula.get_token(node.func).value
        return None

    def get_arguments(self, call: ast.Call, keywords: tuple[str, ...]) -> list[ast.expr]:
        """Return the positional arguments of `call`, followed by its keyword arguments.

        The list is empty if none is positional, or if a keyword is not among `keywords`.
        """
        for keyword in call.keywords:
            if not keyword.arg or self.formula.get_token(keyword.arg).value not in keywords:
                return []
        return call.args + [keyword.value for keyword in call.keywords] if call.args else []

    def is_constant(self, node: ast.Name) -> bool:
        """Return whether `node` is a constant such as TRUE or pi, which no column shadows."""
        token = self.formula.get_token(node)
        is_literal = token.kind == "name" and token.value not in self.dataset.labels
        return is_literal and _CONSTANTS.get(token.value) is not None

    def find_column(self, node: ast.Name) -> int:
        """Find the position of the column that `node` names, and record it as used."""
        token = self.formula.get_token(node)
        if token.kind == "string":
            self.formula.raise_error(
                "Quoted text is not a column. Use `backticks` for a name.", token
            )
        try:
            position = self.dataset.find_column(token.value)
        except DataError as error:
            self.formula.raise_error(str(error), token)
        self.used_positions.add(position)
        return position

    def get_column(self, node: ast.Name) -> pd.Series:
        """Return the column that `node` names."""
        token = self.formula.get_token(node)
        column = self.dataset.get_column(self.find_column(node))
        if self._is_new_data and (dtype := self._fitted_state.get(token.value)) is not None:
            return align_categories(column, dtype)
        if not self._is_new_data and is_ordered(column):
            self._fitted_state[token.value] = column.dtype
        return column

    def read_variable(self, node: ast.expr) -> Variable:
        """Evaluate `node`, which must give one number per row."""
        name = self.formula.format_name(node)
        notes: list[str] = []
        inputs: list[_InputColumn] = []
        with np.errstate(all="ignore"):
            values = self._evaluate_node(node, notes, inputs)
        if not inputs:
            self.formula.raise_error(
                f"{name} uses no column. A name like 2020 needs `backticks`.", node
            )
        is_missing = np.any([np.isnan(source.values) for source in inputs], axis=0)
        if nan_count := int((np.isnan(values) & ~is_missing).sum()):
            row_count = format_count(nan_count, "row")
            notes.append(Caveat(f"{name} is not a number (NaN) in {row_count}; dropped."))
        lags = [lag for source in inputs for lag in source.lag_range]
        lagged_name = name if max(lags) > 0 else None
        return Variable(
            name,
            np.where(is_missing, np.nan, values),
            precision=max(source.precision for source in inputs),
            notes=tuple(dict.fromkeys(notes)),
            knots=self.dataset.knots.get(name),
            lag_range=(min(lags), max(lags)),
            transform=partial(
                _evaluate_new_rows, self.formula, node, self._fitted_state, lagged_name
            ),
            columns=tuple(dict.fromkeys(str(source.column.name) for source in inputs)),
            is_raw=isinstance(node, ast.Name) and inputs[0].column.dtype.kind in "iuf",
        )

    def read_smooth(self, call: ast.expr) -> tuple[ast.expr, dict[str, Any]]:
        """Return the variable and the settings of `call`, which is a call of `s()`."""
        assert isinstance(call, ast.Call)
        if len(call.args) > 1 and not any(isinstance(node, ast.Constant) for node in call.args):
            self._reject_basis("s() of several variables", call, call.args)
        if len(call.args) != 1:
            self.formula.raise_error(
                "s() takes one variable. Name its settings, as in s(x, k=5).", call
            )
        if isinstance(call.args[0], ast.BinOp | ast.UnaryOp):
            self.formula.raise_error(
                "Inside s(), R reads arithmetic as a formula. Wrap it in I(): "
                "for a power write I(x^2).",
                call.args[0],
            )
        settings: dict[str, Any] = {}
        for keyword in call.keywords:
            token = self.formula.get_token(keyword.arg) if keyword.arg else None
            if not token or token.value not in ("k", "bs", "by", *_FIXED_SETTINGS):
                self.formula.raise_error(
                    "s() takes only the settings k and bs. As in mgcv, knots= is an argument of "
                    "the call.",
                    token or call,
                )
            if token.value in settings:
                self.formula.raise_error(f"`{token.value}` is given twice.", token)
            if token.value == "by":
                variable, group = map(self.formula.format_source, (call.args[0], keyword.value))
                self.formula.raise_error(
                    f"In s(), `by=` is not supported. In `adjust`, the nearest term is "
                    f"poly({variable}, 3) * {group}. To analyse each group separately, pass by= "
                    "in the call.",
                    token,
                )
            value = self.read_setting(keyword.value)
            if value is not _FIXED_SETTINGS.get(token.value, value):
                self.formula.raise_error(
                    f"s() takes only k and bs; `{token.value}=` is not supported.", token
                )
            settings[token.value] = value
        specified = {name: settings[name] for name in ("k", "bs") if settings.get(name) is not None}
        return call.args[0], specified

    def read_setting(self, node: ast.expr) -> Any:
        """Evaluate `node` as a constant: a number, a string, TRUE, FALSE or NULL."""
        if isinstance(node, ast.Name):
            token = self.formula.get_token(node)
            if token.kind == "string":
                return token.value
            if token.value in _CONSTANTS:
                return _CONSTANTS[token.value]
        if any(isinstance(child, ast.Name) for child in ast.walk(node)):
            self.formula.raise_error(
                "A setting must be a number or a quoted string, not a variable.", node
            )
        with np.errstate(all="ignore"):
            return float(self._evaluate_node(node, [], []))

    def _evaluate_node(self, node: ast.expr, notes: list[str], inputs: list[_InputColumn]) -> Any:
        """Evaluate `node`, and append each column that it reads to `inputs`."""

        def evaluate_child(child: ast.expr) -> Any:
            return np.asarray(self._evaluate_node(child, notes, inputs), float)

        match node:
            case ast.Constant(value=int() | float() as value):
                return float(value)
            case ast.Name():
                token = self.formula.get_token(node)
                if self.is_constant(node):
                    return _CONSTANTS[token.value]
                column = self.get_column(node)
                values = convert_to_numbers(column, notes)
                inputs.append(_InputColumn(column, values, get_precision(column)))
                self.dataset.numeric_columns[self.dataset.find_column(token.value)] = values
                return values
            case ast.Compare(left, [ast.Eq() | ast.NotEq() as op], [right]) if (
                indicator := self._read_level_indicator(left, right, notes)
            ):
                inputs.append(indicator)
                return indicator.values if isinstance(op, ast.Eq) else 1 - indicator.values
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](evaluate_child(operand))
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if (
                type(op) in _OPERATORS
            ):
                return _OPERATORS[type(op)](evaluate_child(left), evaluate_child(right))
            case ast.Call() if self.get_function_name(node) in _LAG_FUNCTIONS:
                return self._evaluate_lag(node, notes, inputs)
            case ast.Call(func=ast.Name()):
                if codes := self._read_factor_codes(node, notes):
                    inputs.append(codes)
                    return codes.values
                return self._evaluate_call(node, evaluate_child)
        return self.formula.raise_error(
            "Only columns, numbers, arithmetic and calls are allowed.", node
        )

    def _evaluate_lag(self, node: ast.Call, notes: list[str], inputs: list[_InputColumn]) -> Floats:
        """Evaluate `lag(x, periods)` as in dplyr, or `diff(x, periods)`, which is x minus that."""
        name = str(self.get_function_name(node))
        panel_index = self._panel_index
        if not panel_index or panel_index.steps is None:
            self.formula.raise_error(
                f"{name}() needs the order of the rows. Name the time column in time=.", node
            )
        arguments = self.get_arguments(node, ("n", "k", "lag"))
        if len(arguments) not in (1, 2):
            self.formula.raise_error(f"{name}() takes a variable and a number of periods.", node)
        periods = self.read_setting(arguments[1]) if len(arguments) == 2 else 1.0
        if not (isinstance(periods, float) and periods in range(1, MAX_LAG + 1)):
            self.formula.raise_error(
                f"{name}() takes a whole number of periods from 1 to {MAX_LAG}, not {periods!r}.",
                node,
            )
        unlagged_inputs: list[_InputColumn] = []
        if indicator := self._read_binary_labels(arguments[0], notes):
            unlagged_inputs.append(indicator)
            values = indicator.values
        else:
            values = np.asarray(self._evaluate_node(arguments[0], notes, unlagged_inputs), float)
        if not unlagged_inputs:
            self.formula.raise_error(f"{name}() needs a column.", node)
        lag = int(periods)
        for source in unlagged_inputs:  # one input for each, so that nesting takes linear time
            min_lag, max_lag = source.lag_range
            source_values = panel_index.compute_lag(source.values, lag)
            if name == "lag":
                min_lag += lag
            else:
                source_values = np.where(np.isnan(source.values), np.nan, source_values)
            inputs.append(source._replace(values=source_values, lag_range=(min_lag, max_lag + lag)))
        lagged_values = panel_index.compute_lag(values, lag)
        return lagged_values if name == "lag" else values - lagged_values

    def _reject_basis(self, description: str, call: ast.Call, nodes: list[ast.expr]) -> NoReturn:
        """Raise `FormulaError` with the supported term that is nearest to a smooth of `nodes`."""
        sources = [self.formula.format_source(node) for node in nodes] or ["z"]
        if len(sources) == 1:
            hint = f"The nearest term is s({sources[0]})."
        else:
            product = " * ".join(f"poly({source}, 3)" for source in sources)
            hint = f"In `adjust`, the nearest term is {product}."
        self.formula.raise_error(f"{description} is not supported. {hint}", call)

    def _evaluate_call(self, node: ast.Call, evaluate_child: Callable[[ast.expr], Any]) -> Any:
        name = str(self.get_function_name(node))
        if name in _SPLINE_FUNCTIONS:
            self._reject_basis(f"{name}()", node, node.args[:1])
        if name in _TENSOR_FUNCTIONS:
            self._reject_basis(f"{name}()", node, node.args)
        if name in (*BASIS_FUNCTIONS, "cbind"):
            self.formula.raise_error(
                f"One numeric variable is needed here, which {name}() is not.", node
            )
        if name not in _FUNCTIONS:
            hint = (
                format_suggestion(name, _FUNCTIONS)
                or f" These are: {', '.join(sorted(_FUNCTIONS))}."
            )
            self.formula.raise_error(
                f"{name}() is not among the functions of a formula.{hint}", node
            )
        signature = inspect.signature(_FUNCTIONS[name])
        keywords = {
            self.formula.get_token(keyword.arg).value if keyword.arg else "": keyword.value
            for keyword in node.keywords
        }
        try:
            arguments = signature.bind(*node.args, **keywords).arguments
        except TypeError:
            self.formula.raise_error(f"{name}() takes: {', '.join(signature.parameters)}.", node)
        values = {}
        for parameter, argument in arguments.items():
            is_setting = name == "scale" and parameter != "x"
            values[parameter] = (
                self.read_setting(argument) if is_setting else evaluate_child(argument)
            )
        if any(value is None or isinstance(value, str) for value in values.values()):
            self.formula.raise_error(
                "scale() takes TRUE, FALSE or a number for center and scale.", node
            )
        if name == "scale":
            key = name, self.formula.format_name(node)
            values |= self._fitted_state.setdefault(key, _compute_scaling(**values))
        return _FUNCTIONS[name](**values)

    def _read_binary_labels(self, node: ast.expr, notes: list[str]) -> _InputColumn | None:
        """Read 0 and 1 if `node` is a column of two labels, and otherwise return None."""
        if not isinstance(node, ast.Name) or self.is_constant(node):
            return None
        column = self.get_column(node)
        if is_measurement(column) or not is_category(column):
            return None
        codes = convert_to_factor(column, notes).remove_unused_categories().codes
        if codes.max() != 1:
            return None
        return _InputColumn(column, np.where(codes < 0, np.nan, codes), 0.0)

    def _read_level_indicator(
        self, left: ast.expr, right: ast.expr, notes: list[str]
    ) -> _InputColumn | None:
        """Read the indicator of a level if one operand is a column and the other is quoted text."""
        if not (isinstance(left, ast.Name) and isinstance(right, ast.Name)):
            return None
        if self.formula.get_token(left).kind == "string":
            left, right = right, left
        if (token := self.formula.get_token(right)).kind != "string":
            return None
        column = self.get_column(left)
        factor = convert_to_factor(column, notes)
        levels = [format_level(label) for label in factor.categories]
        level = format_level(normalize_text(token.value))
        if level not in levels and not self._is_new_data:
            self.formula.raise_error(
                f"{column.name!r} has no level {token.value!r:.60}. Its levels are "
                f"{format_names(levels)}.",
                token,
            )
        indicators = np.array([*(name == level for name in levels), np.nan])
        return _InputColumn(column, indicators[factor.codes], 0.0)

    def _read_factor_codes(self, node: ast.Call, notes: list[str]) -> _InputColumn | None:
        """Read R's codes if `node` is `as.numeric` of a factor, and otherwise return None."""
        if self.get_function_name(node) != "as.numeric" or len(node.args) != 1 or node.keywords:
            return None
        argument = node.args[0]
        if is_explicit := self.get_function_name(argument) in FACTOR_FUNCTIONS:
            assert isinstance(argument, ast.Call)
            if len(argument.args) == 1 and not argument.keywords:
                argument = argument.args[0]
        if not isinstance(argument, ast.Name):
            return None
        column = self.get_column(argument)
        codes = get_factor_codes(column, notes, is_explicit)
        if codes is not None:
            self._fitted_state.setdefault(column.name, convert_to_factor(column, []).dtype)
        elif is_explicit:
            codes = convert_to_numbers(column, notes)
        return None if codes is None else _InputColumn(column, codes, 0.0)


def _evaluate_new_rows(
    formula: Formula,
    node: ast.expr,
    fitted_state: dict[Any, Any],
    lagged_name: str | None,
    dataset: Dataset,
) -> Floats:
    """Evaluate `node` on `dataset`, which must supply a lagged term as the column `lagged_name`."""
    if lagged_name is not None:
        return dataset.read_variable(dataset.find_column(lagged_name)).values
    return TermReader(formula, dataset, None, fitted_state).read_variable(node).values

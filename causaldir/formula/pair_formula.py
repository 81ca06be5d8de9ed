"""The formula of a pair, which has one variable on each side."""

import ast
import re
from collections.abc import Iterable
from typing import Any

from causaldir.core.errors import FormulaError
from causaldir.core.variable import Variable
from causaldir.formula.expression import FACTOR_FUNCTIONS, TermReader
from causaldir.formula.panel_index import PanelIndex
from causaldir.formula.parser import Formula, iter_tokens, quote_name
from causaldir.formula.variable_types import TypedReader

_PAIR_FORMULA_MESSAGE = "The formula needs one variable on each side, as in 'y ~ x'"
_CALL_OR_KEYWORD = re.compile(r"\s*(\(|=(?!=))")
_MAX_REWRITTEN_LENGTH = 2000  # of a formula for which an error shows the corrected call


def read_pair_formula(
    typed_reader: TypedReader, text: object, adjust: object, panel_index: PanelIndex | None
) -> tuple[Variable, Variable, set[int], dict[str, Any]]:
    """Return the predictor, the response, their column positions and the settings of `s()`.

    `adjust` is only quoted in errors.
    """
    if not isinstance(text, str) or "~" not in text:
        raise FormulaError(
            f"Pass a formula such as 'y ~ x', or two column names; got only {text!r:.80}."
        )
    if any(token[:2] == ("other", "|") for token in iter_tokens(text)):
        _reject_extra_terms(text, adjust)
    dataset = typed_reader.dataset
    formula = Formula(text)
    if not formula.left:
        formula.raise_error(f"{_PAIR_FORMULA_MESSAGE}; the left side is empty.")
    left, right = (
        TermReader(formula, dataset, panel_index),
        TermReader(formula, dataset, panel_index),
    )
    response = _read_side(left, formula.parse_response(), typed_reader)
    dot_names = dataset.get_other_names(left.used_positions)
    terms = formula.parse_terms(dot_names, is_single_term=True)
    if len(terms) != 1 or len(terms[0]) != 1:
        _reject_extra_terms(text, adjust)
        formula.raise_error(
            f"{_PAIR_FORMULA_MESSAGE}. Put covariates in adjust='~ z', and arithmetic in I()."
        )
    node = terms[0][0]
    settings: dict[str, Any] = {}
    if right.get_function_name(node) == "s":
        node, settings = right.read_smooth(node)
    predictor = _read_side(right, node, typed_reader)
    if predictor.name == response.name or (
        left.used_positions == right.used_positions and len(left.used_positions) == 1
    ):
        formula.raise_error(f"{_PAIR_FORMULA_MESSAGE}, and they must differ.")
    return predictor, response, left.used_positions | right.used_positions, settings


def _read_side(reader: TermReader, node: ast.expr, typed_reader: TypedReader) -> Variable:
    """Read one side: a column of any type, `factor()` of a column, or a numeric term."""
    if isinstance(node, ast.Call) and reader.get_function_name(node) in FACTOR_FUNCTIONS:
        arguments = reader.get_arguments(node, ())
        if len(arguments) == 1 and isinstance(arguments[0], ast.Name):
            return typed_reader.read_factor(reader.get_column(arguments[0]))
    if isinstance(node, ast.Name) and not reader.is_constant(node):
        return typed_reader.read_column(reader.find_column(node))
    return typed_reader.assign_type(reader.read_variable(node))


def _reject_extra_terms(text: str, adjust: object) -> None:
    """If `text` has terms beside its first variable, raise the error that moves them to `adjust`.

    Terms that involve the first variable lose it, and a random slope becomes an intercept.
    """
    response, *right_sides = _split_at_operators(text, "~")
    if len(right_sides) != 1 or not response or len(text) > _MAX_REWRITTEN_LENGTH:
        return
    terms, random_terms = [], []
    for term in _split_at_operators(right_sides[0], "+"):
        sides = _split_at_operators(term[1:-1], "|")
        if len(sides) > 1 and term.startswith("("):
            random_terms.append(f"(1 | {sides[-1]})")
        elif term != "1":
            terms.append(term)
    if not terms or not (predictor := _split_at_operators(terms[0], "*:")[0]):
        return
    predictor_names = _find_column_names(predictor)
    covariates = []
    for term in terms:
        factors = _split_at_operators(term, "*:")
        others = [factor for factor in factors if not _find_column_names(factor) & predictor_names]
        covariates += [term] if others == factors else others
    covariates = list(dict.fromkeys(filter(None, [*covariates, *random_terms])))
    if not covariates:
        return
    if isinstance(adjust, str):
        covariates.insert(0, adjust.partition("~")[2].strip())
    elif isinstance(adjust, Iterable):
        covariates = [*(quote_name(str(name)) for name in adjust), *covariates]
    arguments = f"{f'{response} ~ {predictor}'!r}, adjust={'~ ' + ' + '.join(covariates)!r}"
    raise FormulaError(
        f"{_PAIR_FORMULA_MESSAGE}. Covariates go in `adjust`, a random intercept there or in "
        f"cluster=, and arithmetic in I(). For {predictor} and {response}, pass {arguments}."
    ) from None


def _split_at_operators(text: str, operators: str) -> list[str]:
    """Split `text` at those of the one-character `operators` that are outside all parentheses."""
    parts = []
    depth = start = 0
    for token in iter_tokens(text):
        if token.kind in ("operator", "other"):
            depth += {"(": 1, ")": -1}.get(token.value, 0)
            if depth == 0 and token.value in tuple(operators):
                parts.append(text[start : token.start].strip())
                start = token.end
    return [*parts, text[start:].strip()]


def _find_column_names(text: str) -> set[str]:
    """Find the names in `text` that are not those of a function or of its argument."""
    return {
        token.value
        for token in iter_tokens(text)
        if token.kind in ("name", "quoted") and not _CALL_OR_KEYWORD.match(text, token.end)
    }

"""Parsing of R formulas with patsy. No part of a formula is executed.

Every name and string is first replaced by a placeholder, so neither patsy nor Python's parser
receives the user's text. The output is syntax trees, which `expression.py` evaluates.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, NoReturn

from causaldir.core.errors import FormulaError
from causaldir.core.messages import format_names

_MAX_OPERATORS = 300  # patsy recurses once for each
_MAX_TOKENS = 12 * _MAX_OPERATORS  # enough for as many terms like s(z, k=4)
_MAX_DEPTH = 30
_MAX_TERMS = 5000
_MAX_TREE_DEPTH = 3 * _MAX_DEPTH
_CONTEXT_WIDTH = 50  # the characters shown on either side of the location of an error

# These keep the upper bound on the number of terms from overflowing.
_MAX_EXPONENT = 20
_MAX_TERM_BOUND = 1e9

_TOKEN = re.compile(
    r"""\s*(?:
      (?P<string>"[^"]*"|'[^']*')
    | (?P<quoted>`(?:[^`\\]|\\.)+`)
    | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?(?![\w.]))
    | (?:[A-Za-z]+::(?=[\w.]+\())?(?P<name>(?:[A-Za-z0-9_.]|[^\x00-\x7f\s])+)
    | (?P<operator>\*\*|[<>=!]=|[-+*/^~:(),=<>])
    | (?P<other>\S))""",
    re.VERBOSE | re.DOTALL,
)
_ARITHMETIC_OPERATORS = ("+", "-", "*", "/", "^", "**", ":")
_PLACEHOLDER = re.compile(r"_\d+")


class Token(NamedTuple):
    """A token of a formula. For a name or a string, `value` omits the quotes."""

    kind: str
    value: str
    start: int
    end: int


def remove_escapes(text: str) -> str:
    """Remove the backslashes that escape backticks and backslashes in `text`."""
    return re.sub(r"\\([`\\])", r"\1", text)


def quote_name(name: str) -> str:
    """Format the column name `name` for a formula, in backticks unless it is a plain word."""
    is_plain = re.fullmatch(r"[a-z]\w*", name, re.ASCII | re.IGNORECASE) and not name.isupper()
    return name if is_plain else _add_backticks(name)


def iter_tokens(text: str) -> Iterator[Token]:
    """Split `text` into unvalidated tokens. A call's package, as in splines::ns, is omitted."""
    for match in _TOKEN.finditer(text.rstrip()):
        kind = str(match.lastgroup)
        value = remove_escapes(match[kind][1:-1]) if kind in ("string", "quoted") else match[kind]
        yield Token(kind, value, *match.span(kind))


def _add_backticks(name: str) -> str:
    return "`" + re.sub(r"([`\\])", r"\\\1", name) + "`"


def _is_operator_missing(previous: Token, token: Token) -> bool:
    """Return whether `previous` and `token` are adjacent operands, other than in a call."""
    if token[:2] == ("operator", "("):
        return previous.kind in ("number", "string") or previous[:2] == ("operator", ")")
    return token.kind != "operator" and (previous.kind != "operator" or previous.value == ")")


class Formula:
    """A tokenised formula with one `~`."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._tokens_by_placeholder: dict[str, Token] = {}
        self._placeholders: dict[tuple[bool, str], str] = {}
        tokens = self._split_tokens()
        tildes = [i for i, token in enumerate(tokens) if token[:2] == ("operator", "~")]
        if len(tildes) != 1:
            self.raise_error("A formula needs exactly one `~`, as in 'y ~ x'.")
        self.left = tokens[: tildes[0]]
        self.right = tokens[tildes[0] + 1 :]
        if not self.right:
            self.raise_error("The formula has nothing after `~`.", tokens[-1])

    def raise_error(self, message: str, location: Token | ast.AST | None = None) -> NoReturn:
        """Raise `FormulaError` with `message`, and underline `location` in the formula."""
        if isinstance(location, ast.AST):
            names = (self.get_token(n) for n in ast.walk(location) if isinstance(n, ast.Name))
            location = next(names, None)
        start = max(location.start - _CONTEXT_WIDTH, 0) if location else 0
        excerpt = re.sub(r"\s", " ", self.text[start : start + 2 * _CONTEXT_WIDTH])
        if location:
            width = min(location.end - location.start, _CONTEXT_WIDTH)
            excerpt += f"\n    {' ' * (location.start - start)}{'^' * width}"
        raise FormulaError(f"{message}\n    {excerpt}") from None

    def get_token(self, node: ast.Name | str) -> Token:
        """Return the name or string token that the placeholder `node` replaces."""
        return self._tokens_by_placeholder[node if isinstance(node, str) else node.id]

    def format_name(self, node: ast.expr) -> str:
        """Format `node` as R prints it. A bare name has no backticks."""
        if isinstance(node, ast.Name):
            return self.get_token(node).value
        return self.format_source(node)

    def format_source(self, node: ast.expr) -> str:
        """Format `node` as text that can be pasted into a formula."""

        def restore_token(match: re.Match[str]) -> str:
            token = self.get_token(match.group())
            if token.kind == "quoted":
                return _add_backticks(token.value)
            return self.text[token.start : token.end]

        code = ast.unparse(node).replace(" ** ", "^").replace(" / ", "/")
        return _PLACEHOLDER.sub(restore_token, code)

    def parse_response(self) -> ast.expr:
        """Parse the left side as an arithmetic expression."""
        return self._parse_expression(self._format_code(self.left))

    def parse_terms(
        self, dot_names: Sequence[str], is_single_term: bool
    ) -> list[tuple[ast.expr, ...]]:
        """Parse the right side into terms, each a tuple of factors. `.` expands to `dot_names`."""
        from patsy import ModelDesc, PatsyError
        from patsy.parse_formula import parse_formula

        code = self._format_code(self.right, self._expand_dot(dot_names, is_single_term))
        try:
            tree = parse_formula(f"~ {code}")
            if self._count_terms(tree.args[0], is_single_term) > _MAX_TERMS:
                self.raise_error(f"The formula expands to more than {_MAX_TERMS:,} terms.")
            terms = ModelDesc.from_formula(tree).rhs_termlist
        except (PatsyError, SyntaxError, RecursionError, AssertionError):
            # patsy asserts on stray operators.
            self.raise_error(
                "The right side is not a valid formula. Put arithmetic in I(), as in I(2*x), "
                "and a name like 2020 in `backticks`."
            )
        if all(term.factors for term in terms):
            self.raise_error("The intercept cannot be removed: every model includes one.")
        return [
            tuple(self._parse_expression(factor.code) for factor in term.factors)
            for term in terms
            if term.factors
        ]

    def _expand_dot(self, names: Sequence[str], is_single_term: bool) -> str | None:
        """Return the code of the sum of `names`, or None if the right side has no `.`."""
        dot = next((token for token in self.right if token[:2] == ("name", ".")), None)
        if dot is None:
            return None
        if not names or (is_single_term and len(names) > 1):
            self.raise_error(
                "`.` must stand for exactly one other column, but the candidates are: "
                f"{format_names(list(names))}. Name the one you mean.",
                dot,
            )
        if len(names) > _MAX_OPERATORS:
            self.raise_error(
                f"`.` expands to {len(names):,} columns, but the limit is {_MAX_OPERATORS}. "
                "Pass a list of the columns instead.",
                dot,
            )
        tokens = [dot._replace(kind="quoted", value=name) for name in names]
        return f"({' + '.join(map(self._assign_placeholder, tokens))})"

    def _count_terms(self, node: Any, is_single_term: bool) -> float:
        """Bound the number of terms before patsy expands them, and reject likely arithmetic."""
        sizes = [self._count_terms(argument, is_single_term) for argument in node.args]
        if node.type == "**":
            if is_single_term or sizes[0] == 1:
                self.raise_error("In a formula `^` crosses terms. For a power write I(x^2).")
            power = float(node.args[1].token.extra) if node.args[1].type == "NUMBER" else 1
            return sizes[0] ** min(power, sizes[0], _MAX_EXPONENT)
        if node.type == "-" and is_single_term and node.args[-1].type not in ("ZERO", "ONE"):
            self.raise_error(
                "In a formula `-` removes a term. For arithmetic write I(x - z) or I(-x)."
            )
        interaction_count = sizes[0] * sizes[1] if node.type in ("*", ":", "/") else 0
        return min(sum(sizes) + interaction_count or 1, _MAX_TERM_BOUND)

    def _split_tokens(self) -> list[Token]:
        tokens: list[Token] = []
        depth = operator_count = 0
        for token in iter_tokens(self.text):
            if token[:2] == ("other", "|"):
                self.raise_error(
                    "'|' is not allowed here. Name clusters in cluster=, and subgroups in by=.",
                    token,
                )
            if token.kind == "other":
                self.raise_error(
                    f"{token.value!r} is not allowed here. A formula holds column names, numbers, "
                    "arithmetic and a few functions; put an unusual name in `backticks`.",
                    token,
                )
            operator = token.value if token.kind == "operator" else ""
            depth += {"(": 1, ")": -1}.get(operator, 0)
            operator_count += operator in _ARITHMETIC_OPERATORS
            if depth < 0 or (depth and operator == "~"):
                self.raise_error("The parentheses do not match.", token)
            if depth > _MAX_DEPTH or operator_count > _MAX_OPERATORS or len(tokens) == _MAX_TOKENS:
                self.raise_error(
                    f"A formula is limited to {_MAX_OPERATORS} operators, {_MAX_TOKENS:,} tokens "
                    f"and {_MAX_DEPTH} nested parentheses. Compute the variable in the frame, or "
                    "pass `adjust` a list of columns."
                )
            if tokens and _is_operator_missing(tokens[-1], token):
                self.raise_error(
                    "An operator is missing. If this is one name, put it in `backticks`.",
                    token._replace(start=tokens[-1].start),
                )
            tokens.append(token)
        if depth:
            self.raise_error("The parentheses do not match.")
        return tokens

    def _assign_placeholder(self, token: Token) -> str:
        key = token.kind == "string", token.value
        placeholder = self._placeholders.setdefault(key, f"_{len(self._placeholders)}")
        if token.kind == "quoted" or placeholder not in self._tokens_by_placeholder:
            self._tokens_by_placeholder[placeholder] = token
        return placeholder

    def _format_code(self, tokens: list[Token], dot_code: str | None = None) -> str:
        """Format `tokens` as Python code, with placeholders for names and `dot_code` for `.`."""
        words = []
        for token in tokens:
            if token.kind == "operator":
                words.append("**" if token.value == "^" else token.value)
            elif token.kind == "number":
                if not (value := float(token.value.rstrip("L"))) < 1e308:
                    self.raise_error("This number is too large.", token)
                words.append(repr(value).removesuffix(".0"))
            elif dot_code and token[:2] == ("name", "."):
                words.append(dot_code)
            else:
                words.append(self._assign_placeholder(token))
        return " ".join(words)

    def _parse_expression(self, code: str) -> ast.expr:
        try:
            tree = ast.parse(code, mode="eval").body
        except (SyntaxError, MemoryError, RecursionError):
            self.raise_error("The formula is not valid: an operator or an argument is misplaced.")
        level: list[ast.AST] = [tree]
        for _ in range(_MAX_TREE_DEPTH):
            level = [child for node in level for child in ast.iter_child_nodes(node)]
        if level:
            self.raise_error(
                "This expression is too long. Compute the variable in the frame instead."
            )
        return tree

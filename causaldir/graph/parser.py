"""A recursive-descent parser of dagitty's text format (Textor et al. 2016).

    graph      = [type [name] "{"] statements ["}"]
    statement  = name "=" value | "graph" attributes | operand (operator operand)* [attributes]
    operand    = name | "{" statements "}"
    attributes = "[" (name ["=" value])* "]"

Semicolons and commas are optional separators, and `#` or `//` starts a comment.
"""

import re
import reprlib
from collections.abc import Iterator
from itertools import pairwise, product
from typing import NamedTuple, NoReturn

from causaldir.core.errors import ArgumentError
from causaldir.core.messages import escape_control_characters
from causaldir.graph.builder import GraphBuilder
from causaldir.graph.edges import build_edge
from causaldir.graph.graph import NODE_ROLES, Graph
from causaldir.graph.rendering import DAGITTY_RESERVED_IDS

MAX_NESTING_DEPTH = 20  # of groups; real graphs have one or two levels
MAX_TEXT_LENGTH = 2_000_000  # 40 characters for each of the maximum number of edges
_CONTEXT_WIDTH = 36  # the characters shown on either side of the location of an error

_TOKEN = re.compile(
    r"""(?P<ignored>[\s\ufeff]+|(?:\#|//)[^\r\n]*)
    | (?P<quoted>"(?:\\"|[^"])*+")
    | (?P<operator><->|->|<-|--)
    | (?P<name>[\w.\u0300-\u036f]+(?:(?<=[0-9.][eE])[-+][0-9]+)?)
    | (?P<punctuation>[-+{}\[\]=;,])
    | (?P<other>.)""",
    re.VERBOSE,
)
_NAME_KINDS = ("name", "quoted")
_SEPARATORS = (";", ",")
_GRAPH_TYPES = ("dag", "pdag", "digraph", "graph")
_ANCESTRAL_GRAPH_TYPES = ("mag", "pag")
_ROLE_BY_ALIAS = {role: role for role in NODE_ROLES} | {
    "l": "latent",
    "u": "latent",
    "unobserved": "latent",
    "e": "exposure",
    "source": "exposure",
    "o": "outcome",
    "target": "outcome",
    "a": "adjusted",
    "s": "selected",
}
_OPERATOR_BY_DOT_DIRECTION = {"none": "--", "both": "<->", "back": "<-"}
_SYNTAX_HINT = (
    "Edges are ->, <-, <-> and --, and a name with spaces or punctuation needs double quotes, as "
    'in dag { "birth weight" -> height }.'
)


class _Token(NamedTuple):
    kind: str
    """A group name of `_TOKEN`, the character itself for punctuation, or "end"."""
    value: str
    start: int
    end: int


def parse_dagitty(text: str, argument_name: str = "graph") -> Graph:
    """Parse `text`, or raise `ArgumentError` with the position of the first syntax error."""
    if len(text) > MAX_TEXT_LENGTH:
        raise ArgumentError(
            f"`{argument_name}` has {len(text):,} characters, but graph text is limited to "
            f"{MAX_TEXT_LENGTH:,}. Pass a list of pairs instead."
        )
    return _Parser(text, argument_name).parse_graph()


def _iter_tokens(text: str) -> Iterator[_Token]:
    for match in _TOKEN.finditer(text):
        kind, value = str(match.lastgroup), match.group()
        if kind == "quoted":
            value = value[1:-1].replace('\\"', '"')
        if kind != "ignored":
            yield _Token(value if kind == "punctuation" else kind, value, *match.span())
            if (kind, value) == ("other", '"'):  # each later quote would scan to the end again
                break
    length = len(text.rstrip())
    yield _Token("end", "", length, length + 1)


class _Parser:
    def __init__(self, text: str, argument_name: str) -> None:
        self._text = text
        self._argument_name = argument_name
        self._tokens = list(_iter_tokens(text))
        self._index = 0
        self._builder = GraphBuilder()

    def parse_graph(self) -> Graph:
        if self._parse_header():
            self._parse_group(depth=0)
            self._accept(";")
        else:
            self._parse_statements(depth=0)
        self._expect("the end of the text", "end")
        if not self._builder.attributes_by_node:
            self._raise_error(self._peek(-1), "the graph has no nodes. Write dag { a -> b }.")
        return self._builder.build_graph(self._find_reserved_names())

    def _parse_header(self) -> bool:
        """Consume the graph's type and name, and return whether they are present."""
        first = self._peek()
        length = 2 if self._peek(1).kind in _NAME_KINDS else 1
        graph_type = first.value.lower() if first.kind == "name" else ""
        if self._peek(length).kind != "{":
            if graph_type in ("dag", "pdag") and self._peek(1).kind in _NAME_KINDS:
                self._raise_error(self._peek(1), f"expected '{{' after {first.value!r}.")
            return False
        if graph_type in _ANCESTRAL_GRAPH_TYPES:
            self._raise_error(
                first,
                f"a {graph_type} is not supported, as its arrows need not be direct causes. Write "
                "a dag, with a <-> b for a latent common cause.",
            )
        if graph_type not in _GRAPH_TYPES:
            if length == 1 and first.kind == "name":
                self._raise_error(first, "expected the graph type 'dag' or 'pdag'.")
            return False
        self._index += length
        return True

    def _parse_group(self, depth: int) -> list[str]:
        opening = self._expect("a name or '{'", "{")
        if depth > MAX_NESTING_DEPTH:
            self._raise_error(opening, f"groups are limited to {MAX_NESTING_DEPTH} levels.")
        names = self._parse_statements(depth)
        if self._peek().kind == "end":
            self._raise_error(opening, "this '{' has no closing '}'.")
        self._expect("'}'", "}")
        return names

    def _parse_statements(self, depth: int) -> list[str]:
        """Parse up to the next unmatched "}", and return the distinct nodes that are named."""
        names: list[str] = []
        while (token := self._peek()).kind not in ("}", "end"):
            if self._accept(*_SEPARATORS):
                continue
            if token.kind in _NAME_KINDS and self._peek(1).kind == "=":  # such as bb="0,0,1,1"
                self._parse_attribute()
            elif (token.kind, token.value, self._peek(1).kind) == ("name", "graph", "["):
                self._index += 1
                self._parse_attributes()
            else:
                names += self._parse_chain(depth)
        return list(dict.fromkeys(names))

    def _parse_chain(self, depth: int) -> list[str]:
        """Parse operands joined by edges, or a single operand, and return their nodes."""
        operands = [self._parse_operand(depth)]
        operators = []
        while operator := self._accept("operator"):
            operators.append(operator.value)
            operands.append(self._parse_operand(depth))
        attributes = self._parse_attributes()
        if not operators:
            node_attributes = _convert_node_attributes(attributes)
            for name in operands[0]:
                self._builder.add_node(name, node_attributes)
        dot_operator = _OPERATOR_BY_DOT_DIRECTION.get(attributes.get("dir", ""))
        for symbol, ends in zip(operators, pairwise(operands), strict=True):
            for left, right in product(*ends):
                self._builder.add_edge(build_edge(left, dot_operator or symbol, right))
        return [name for operand in operands for name in operand]

    def _parse_operand(self, depth: int) -> list[str]:
        if not (token := self._accept(*_NAME_KINDS)):
            return self._parse_group(depth + 1)
        if not token.value:
            self._raise_error(token, "the name of a node cannot be empty.")
        self._builder.add_node(token.value)
        return [token.value]

    def _parse_attributes(self) -> dict[str, str]:
        attributes: dict[str, str] = {}
        while self._accept("["):
            while not self._accept("]"):
                if not self._accept(*_SEPARATORS):
                    key, value = self._parse_attribute()
                    attributes[key] = value
        return attributes

    def _parse_attribute(self) -> tuple[str, str]:
        key = self._expect("an attribute or ']'", *_NAME_KINDS).value
        if not self._accept("="):
            return key, "true"
        sign = self._accept("-", "+")
        value = self._expect("a value", *_NAME_KINDS).value
        return key, sign.value + value if sign else value

    def _find_reserved_names(self) -> dict[str, str]:
        """Map each id that `render_dagitty` padded, because dagitty reserves it, to its name."""
        nodes = self._builder.attributes_by_node
        ids_by_name = {
            name: node_id
            for node_id, attributes in nodes.items()
            if (name := node_id.rstrip()) in DAGITTY_RESERVED_IDS
            and attributes.get("label") == name
            and name not in nodes
        }
        return {node_id: name for name, node_id in ids_by_name.items()}

    def _peek(self, offset: int = 0) -> _Token:
        return self._tokens[min(self._index + offset, len(self._tokens) - 1)]

    def _accept(self, *kinds: str) -> _Token | None:
        """Consume and return the next token if it is of one of `kinds`."""
        if (token := self._peek()).kind not in kinds:
            return None
        self._index += 1
        return token

    def _expect(self, description: str, *kinds: str) -> _Token:
        return self._accept(*kinds) or self._raise_unexpected_token(description)

    def _raise_unexpected_token(self, description: str) -> NoReturn:
        token = self._peek()
        if (token.kind, token.value) == ("other", '"'):
            self._raise_error(token, "this quotation mark is not closed.")
        found = "the end of the text" if token.kind == "end" else reprlib.repr(token.value)
        hint = f" {_SYNTAX_HINT}" if token.kind in ("other", "-", "+") else ""
        if token.kind == "operator" and self._peek(-1).kind == "]":
            hint = " Attributes need their own statement, as in dag { u [latent]; u -> x }."
        self._raise_error(token, f"expected {description}, but found {found}.{hint}")

    def _raise_error(self, token: _Token, message: str) -> NoReturn:
        """Raise `ArgumentError` with `message`, and underline `token` in its line."""
        *earlier_lines, prefix = self._text[: token.start].split("\n")
        suffix = self._text[token.start : token.start + _CONTEXT_WIDTH].split("\n")[0]
        before, after = (
            escape_control_characters(re.sub(r"\s", " ", text))
            for text in (prefix[-_CONTEXT_WIDTH:], suffix)
        )
        carets = "^" * max(min(token.end - token.start, len(after)), 1)
        raise ArgumentError(
            f"`{self._argument_name}`, line {len(earlier_lines) + 1}, column {len(prefix) + 1}: "
            f"{message}\n    {before}{after}\n    {' ' * len(before)}{carets}"
        )


def _convert_node_attributes(attributes: dict[str, str]) -> dict[str, object]:
    """Convert the roles among `attributes` to booleans under their full names."""
    converted: dict[str, object] = {
        key: attributes[key] for key in ("pos", "label") if key in attributes
    }
    for key, value in attributes.items():
        if role := _ROLE_BY_ALIAS.get(key.lower()):
            converted[role] = value.lower() not in ("false", "0")
    return converted

"""Render a graph for Graphviz and dagitty."""

import re
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from causaldir.core.messages import format_display_text
from causaldir.graph.edges import EdgeKind, EdgeOrigin

if TYPE_CHECKING:
    from causaldir.graph.graph import Graph

# dagitty rejects its two keywords, and the properties of every JavaScript object, even in quotes.
DAGITTY_RESERVED_IDS = frozenset(
    """graph node constructor hasOwnProperty isPrototypeOf propertyIsEnumerable toLocaleString
    toString valueOf __proto__ __defineGetter__ __defineSetter__ __lookupGetter__
    __lookupSetter__""".split()
)
_DOT_ATTRIBUTES_BY_KIND = {EdgeKind.UNDIRECTED: ["dir=none"], EdgeKind.BIDIRECTED: ["dir=both"]}


def render_dot(graph: "Graph") -> str:
    """Render `graph` in the DOT language. Latent nodes and assumed arrows are dashed."""
    ids = _assign_ids(graph.nodes)
    lines = []
    if cycle := graph.find_cycle():
        lines.append(f"label={_format_dot_label('Cycle: ' + ' -> '.join(cycle))};")
    for name in graph.nodes:
        attributes = ["latent=true", "style=dashed"] if name in graph.latent else []
        label = _format_dot_label(name)
        # Graphviz replaces an id that starts with "%" by a serial number.
        if label != ids[name] or name.startswith("%"):
            attributes.append(f"label={label}")
        lines.append(f"{ids[name]}{_format_attributes(attributes)};")
    for source, target, kind, origin in graph.edges:
        style = ["style=dashed"] if origin == EdgeOrigin.ASSUMED else []
        attributes = _DOT_ATTRIBUTES_BY_KIND.get(kind, style)
        lines.append(f"{ids[source]} -> {ids[target]}{_format_attributes(attributes)};")
    return _format_block("digraph", lines)


def render_dagitty(graph: "Graph") -> str:
    """Render `graph` for `dagitty::dagitty`, as the narrowest graph type that holds its edges."""
    ids = _assign_ids(graph.nodes, DAGITTY_RESERVED_IDS)
    graph_type = "pdag" if graph.get_edges(EdgeKind.UNDIRECTED) else "dag"
    lines = []
    if cycle := graph.find_cycle():
        graph_type = "digraph"
        lines.append(f"graph [cycle={quote_text(' -> '.join(cycle))}]")
    for name in graph.nodes:
        attributes = graph.get_roles(name)
        if (label := quote_text(name)) != ids[name]:
            attributes.append(f"label={label}")
        if position := graph.positions.get(name):
            attributes.append(f'pos="{position[0]},{position[1]}"')
        lines.append(f"{ids[name]}{_format_attributes(attributes)}")
    lines += [f"{ids[edge.source]} {edge.kind} {ids[edge.target]}" for edge in graph.edges]
    return _format_block(graph_type, lines)


def _assign_ids(names: Sequence[str], reserved: Collection[str] = ()) -> dict[str, str]:
    """Map each name to a distinct quoted id, with trailing spaces if it is taken or `reserved`."""
    used_ids = set(map(quote_text, reserved))
    ids = {}
    # A name that is valid as it stands has priority over one that is altered to the same text.
    for name in sorted(names, key=lambda name: name in reserved or not name.isprintable()):
        node_id = quote_text(name)
        while node_id in used_ids:
            node_id = f'{node_id[:-1]} "'
        used_ids.add(node_id)
        ids[name] = node_id
    return ids


def quote_text(text: str) -> str:
    """Quote `text`. Both languages read a backslash literally, except before a quotation mark."""
    escaped = re.sub(r'\\(?="|$)', r"\\ ", format_display_text(text)).replace('"', '\\"')
    return f'"{escaped}"'


def _format_dot_label(text: str) -> str:
    """Quote `text` as a label, in which Graphviz expands escape sequences and HTML entities."""
    escaped = format_display_text(text).replace("\\", "\\\\").replace('"', '\\"')
    return '"' + escaped.replace("&", "&amp;") + '"'


def _format_attributes(attributes: Sequence[str]) -> str:
    return f" [{','.join(attributes)}]" if attributes else ""


def _format_block(keyword: str, lines: Sequence[str]) -> str:
    body = "".join(f"  {line}\n" for line in lines)
    return f"{keyword} {{\n{body}}}\n"

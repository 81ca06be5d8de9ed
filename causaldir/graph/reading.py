"""Convert every accepted form of a graph to a `Graph`."""

import reprlib
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from causaldir.core.errors import ArgumentError, DataError
from causaldir.core.messages import format_names
from causaldir.formula.dataset import Dataset
from causaldir.graph.builder import GraphBuilder
from causaldir.graph.edges import EDGE_OPERATORS, build_edge
from causaldir.graph.graph import Edge, EdgeKind, EdgeOrigin, Graph, GraphExports
from causaldir.graph.parser import parse_dagitty

_NODE_KINDS = ("node", "latent")  # of the rows of `Graph.to_frame` that are not edges
_ACCEPTED_FORMS = (
    'dagitty text such as "dag { a -> b }", a list of pairs such as [("a", "b")], a frame with the '
    "columns `from` and `to`, a networkx DiGraph, or a result that has a graph"
)


def read_graph(source: Any, argument_name: str = "graph") -> Graph:
    """Convert `source`, the argument `argument_name`, to a graph. Cycles are not checked."""
    if isinstance(source, Graph):
        return source
    if isinstance(source, GraphExports):
        return source.graph
    if isinstance(source, str):
        return parse_dagitty(source, argument_name)
    networkx = sys.modules.get("networkx")  # if it is not loaded, `source` is not one of its graphs
    if networkx and isinstance(source, networkx.Graph):
        return _read_networkx(source, argument_name)
    if hasattr(source, "columns") or (isinstance(source, Mapping) and "from" in source):
        return _read_rows(_select_edge_columns(source, argument_name), argument_name)
    if isinstance(source, Iterable) and not isinstance(source, Mapping | bytes):
        return _read_rows(source, argument_name)
    hint = " Read the file first, with read_text()." if hasattr(source, "read_text") else ""
    raise ArgumentError(
        f"`{argument_name}` must be {_ACCEPTED_FORMS}, not {type(source).__name__}.{hint}"
    )


def _select_edge_columns(frame: Any, argument_name: str) -> Iterable[tuple[Any, ...]]:
    """Return the rows of `frame` as (from, to) or (from, to, kind)."""
    try:
        dataset = Dataset(frame)
    except DataError as error:
        raise ArgumentError(str(error).replace("`data`", f"`{argument_name}`")) from None
    labels = dataset.labels
    if labels.count("from") != 1 or labels.count("to") != 1:
        raise ArgumentError(
            f"As a frame, `{argument_name}` needs one column `from` and one column `to`, with a "
            f"row for each edge. Its columns are {format_names(labels)}."
        )
    columns = {label: dataset.get_column(index).tolist() for index, label in enumerate(labels)}
    ends = columns.pop("from"), columns.pop("to")
    if "kind" in columns:
        return zip(*ends, columns["kind"], strict=True)
    # Other packages call this column `e`, `type` or `direction`. Ignoring it would direct `--`.
    for values in columns.values():
        if any(isinstance(value, str) and value in EDGE_OPERATORS for value in values):
            return zip(*ends, values, strict=True)
    return zip(*ends, strict=True)


def _read_rows(rows: Iterable[Any], argument_name: str) -> Graph:
    builder = GraphBuilder()
    for index, row in enumerate(rows):
        location = f"The edge at index {index} of `{argument_name}`"
        if isinstance(row, Edge):
            builder.add_edge(row)
            continue
        values = row.tolist() if isinstance(row, np.ndarray) else row
        if not isinstance(values, tuple | list) or len(values) not in (2, 3):
            raise ArgumentError(
                f'{location} must be a pair such as ("a", "b"), or a triple such as '
                f'("a", "b", "<->"), not {reprlib.repr(row)}.'
            )
        source, target, kind = (*values, "->")[:3]
        source = _read_name(source, location)
        if isinstance(kind, str) and kind in _NODE_KINDS and _is_missing(target):
            builder.add_node(source, {kind: True})
        else:
            operator = _check_operator(kind, location)
            builder.add_edge(build_edge(source, operator, _read_name(target, location)))
    return builder.build_graph()


def _read_networkx(network: Any, argument_name: str) -> Graph:
    builder = GraphBuilder()
    for node, attributes in network.nodes(data=True):
        if (name := str(node)) in builder.attributes_by_node:
            raise ArgumentError(f"`{argument_name}` has two nodes named {name!r}. Rename one.")
        builder.add_node(name, attributes)
    default_kind = EdgeKind.DIRECTED if network.is_directed() else EdgeKind.UNDIRECTED
    for source, target, attributes in network.edges(data=True):
        location = f"The edge {(source, target)!r} of `{argument_name}`"
        operator = _check_operator(attributes.get("kind", default_kind), location)
        origin = next((item for item in EdgeOrigin if item == attributes.get("origin")), None)
        builder.add_edge(build_edge(str(source), operator, str(target))._replace(origin=origin))
    return builder.build_graph()


def _is_missing(value: Any) -> bool:
    return pd.isna(value) is True or (isinstance(value, str) and not value)


def _read_name(label: Any, location: str) -> str:
    """Convert `label` to a node's name, as a column's label is converted to its name."""
    if _is_missing(label) or isinstance(label, list | set | dict | np.ndarray):
        raise ArgumentError(f"{location} needs one name at each end, not {reprlib.repr(label)}.")
    return str(label)


def _check_operator(kind: Any, location: str) -> str:
    if not (isinstance(kind, str) and kind in EDGE_OPERATORS):
        raise ArgumentError(
            f"{location} has the kind {reprlib.repr(kind)}, but the kind, which follows the two "
            f"names, must be one of {format_names(EDGE_OPERATORS)}."
        )
    return kind

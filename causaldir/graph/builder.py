"""Collect the nodes and edges of a graph from any input, within the size limits."""

import math
from collections.abc import Mapping
from typing import Any

from causaldir.core.errors import ArgumentError
from causaldir.graph.graph import NODE_ROLES, Edge, EdgeKind, Graph

# Drawn graphs have tens of nodes, and learnt graphs a few hundred.
MAX_NODES = 1_000
MAX_EDGES = 50_000  # including repetitions, so that it also bounds the time to expand groups


class GraphBuilder:
    """A mutable graph. Nodes and edges keep the order in which they are first added."""

    def __init__(self) -> None:
        self.attributes_by_node: dict[str, dict[str, Any]] = {}
        self._edges: dict[tuple[str, ...], Edge] = {}
        self._added_edge_count = 0

    def add_node(self, name: str, attributes: Mapping[str, Any] | None = None) -> None:
        """Add the node `name`, or update it. `attributes` may have `NODE_ROLES` and "pos"."""
        if not name:
            raise ArgumentError("The name of a node cannot be empty.")
        self.attributes_by_node.setdefault(name, {}).update(attributes or {})
        if len(self.attributes_by_node) > MAX_NODES:
            raise ArgumentError(
                f"A graph is limited to {MAX_NODES:,} nodes. Remove those that are not needed."
            )

    def add_edge(self, edge: Edge) -> None:
        """Add `edge` and its nodes. A repeated edge is ignored."""
        self._added_edge_count += 1
        if self._added_edge_count > MAX_EDGES:
            raise ArgumentError(
                f"A graph is limited to {MAX_EDGES:,} edges. Remove those that are not needed."
            )
        ends = [edge.source, edge.target]
        for name in ends:
            self.add_node(name)
        if edge.kind != EdgeKind.DIRECTED:
            if edge.source == edge.target:
                raise ArgumentError(f"The edge {edge} joins a node to itself. Remove it.")
            ends.sort()
        self._edges.setdefault((edge.kind, *ends), edge)

    def build_graph(self, new_names: Mapping[str, str] | None = None) -> Graph:
        """Build the graph, and rename the nodes that are keys of `new_names`."""
        names = {name: name for name in self.attributes_by_node} | dict(new_names or {})
        nodes = {names[name]: attributes for name, attributes in self.attributes_by_node.items()}
        edges = tuple(
            edge._replace(source=names[edge.source], target=names[edge.target])
            for edge in self._edges.values()
        )
        roles = {
            role: frozenset(name for name in nodes if nodes[name].get(role)) for role in NODE_ROLES
        }
        positions = {
            name: position for name in nodes if (position := _read_position(nodes[name].get("pos")))
        }
        return Graph(tuple(nodes), edges, positions=positions, **roles)


def _read_position(value: Any) -> tuple[float, float] | None:
    """Read "x,y" or a pair of numbers. Positions affect no result, so any other value is None."""
    try:
        x, y = map(float, value.split(",") if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        return None
    return (x, y) if math.isfinite(x) and math.isfinite(y) else None

"""The causal graph, and its exports.

networkx is imported on first use, because every screen has a graph and few need its algorithms.
"""

import warnings
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import pandas as pd

from causaldir.core.errors import ArgumentError, CausaldirWarning, DataError
from causaldir.core.messages import format_names
from causaldir.core.validation import format_suggestion
from causaldir.graph.edges import Edge, EdgeKind, EdgeOrigin, find_cycle
from causaldir.graph.rendering import quote_text, render_dagitty, render_dot

if TYPE_CHECKING:
    import networkx as nx

__all__ = ["NODE_ROLES", "Edge", "EdgeKind", "EdgeOrigin", "Graph", "GraphExports"]

NODE_ROLES = ("latent", "exposure", "outcome", "adjusted", "selected")
"""dagitty's node attributes. Each is a field of `Graph`."""


@dataclass(frozen=True, repr=False)
class Graph:
    """A causal graph, as `read_graph` returns it. It may have cycles, and prints as dagitty text.

    Attributes
    ----------
    nodes : tuple of str
    edges : tuple of Edge
        Named tuples of `source`, `target`, `kind` ("->", "--" or "<->") and `origin`.
    latent, exposure, outcome, adjusted, selected : frozenset of str
        The nodes that have each of dagitty's attributes.
    positions : dict
        The (x, y) of each node that has a position. As in dagitty, y increases downwards.
    """

    nodes: tuple[str, ...]
    edges: tuple[Edge, ...]
    latent: frozenset[str] = frozenset()
    exposure: frozenset[str] = frozenset()
    outcome: frozenset[str] = frozenset()
    adjusted: frozenset[str] = frozenset()
    selected: frozenset[str] = frozenset()
    positions: Mapping[str, tuple[float, float]] = field(default_factory=dict, hash=False)

    def __repr__(self) -> str:
        return self.to_dagitty().rstrip()

    def get_edges(self, kind: EdgeKind) -> list[Edge]:
        """Return the edges of one `kind`: "->", "--" or "<->"."""
        return [edge for edge in self.edges if edge.kind == kind]

    def get_roles(self, name: str) -> list[str]:
        """Return those of `NODE_ROLES` that the node `name` has.

        :meta private:
        """
        return [role for role in NODE_ROLES if name in getattr(self, role)]

    def build_dag(self) -> "nx.DiGraph":
        """Build the directed part, with a new latent parent in place of each bidirected edge.

        Every node has the boolean attribute `latent`. Undirected edges are omitted.

        :meta private:
        """
        import networkx as nx

        dag = nx.DiGraph()
        dag.add_nodes_from((name, {"latent": name in self.latent}) for name in self.nodes)
        dag.add_edges_from((edge.source, edge.target) for edge in self.get_edges(EdgeKind.DIRECTED))
        for edge in self.get_edges(EdgeKind.BIDIRECTED):
            parent = str(edge)
            while parent in dag:
                parent += "'"
            dag.add_node(parent, latent=True)
            dag.add_edges_from([(parent, edge.source), (parent, edge.target)])
        return dag

    def find_cycle(self) -> list[str]:
        """Return the nodes of one directed cycle, with the first repeated at the end, or []."""
        return find_cycle(self.edges)

    def check_acyclic(self) -> None:
        """Raise `ArgumentError` if the directed edges form a cycle.

        :meta private:
        """
        if cycle := self.find_cycle():
            raise ArgumentError(
                f"The graph has a cycle: {' -> '.join(cycle)}. Remove or reverse one of these "
                "edges. Write a -- b for an unknown direction, a <-> b for a latent common cause, "
                "and a node for each period for feedback."
            )

    def check_columns(self, names: Iterable[Hashable]) -> None:
        """Raise `DataError` for a node that is neither among the column `names` nor latent.

        :meta private:
        """
        columns = dict.fromkeys(map(str, names))
        unknown = [name for name in self.nodes if name not in columns and name not in self.latent]
        if not unknown:
            return
        name, *others = unknown
        hint = format_suggestion(name, columns) or f" Its columns are {format_names([*columns])}."
        remainder = f" The same applies to {format_names(others)}." if others else ""
        raise DataError(
            f"The graph's node {name!r} is not a column of `data`.{hint} If it is unmeasured, "
            f"declare it in the graph: {quote_text(name)} [latent].{remainder}"
        )

    def to_dagitty(self) -> str:
        """Render the graph as text for dagitty.

        An edge ``--`` makes it a ``pdag``. With a cycle it is a ``digraph``, whose attribute
        ``cycle`` names one.
        """
        return render_dagitty(self)

    def to_dot(self) -> str:
        """Render the graph for Graphviz.

        Latent nodes and assumed arrows are dashed. The label names a cycle if there is one.
        """
        return render_dot(self)

    def to_networkx(self) -> "nx.DiGraph":
        """Convert the graph to a `networkx.DiGraph`, whose edges have the attribute `kind`.

        An undirected or bidirected edge is an arc in each direction. If two edges need the same
        arc, the result is a `MultiDiGraph`. Nodes have attributes such as ``latent=True``.
        """
        import networkx as nx

        network = nx.MultiDiGraph()
        for name in self.nodes:
            network.add_node(name, **dict.fromkeys(self.get_roles(name), True))
        nx.set_node_attributes(network, dict(self.positions), "pos")
        for source, target, kind, origin in self.edges:
            attributes = {"kind": kind.value} | ({"origin": origin.value} if origin else {})
            network.add_edge(source, target, **attributes)
            if kind != EdgeKind.DIRECTED:
                network.add_edge(target, source, **attributes)
        simple_network = nx.DiGraph(network)
        return simple_network if simple_network.size() == network.size() else network

    def to_pairs(self) -> list[tuple[str, ...]]:
        """List each arrow as (from, to), and each other edge as (from, to, kind).

        The list omits nodes without edges. It cannot mark latent nodes, so they raise a warning.
        """
        if self.latent:
            warnings.warn(
                f"A list of pairs cannot mark {format_names(sorted(self.latent))} as latent. "
                "to_frame(), to_networkx() and to_dagitty() can.",
                CausaldirWarning,
                stacklevel=2,
            )
        return [
            (source, target) if kind == EdgeKind.DIRECTED else (source, target, kind.value)
            for source, target, kind, _ in self.edges
        ]

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each edge, with the columns `from`, `to` and `kind`.

        A latent node has a further row of kind "latent", and any other node without edges has one
        of kind "node". In those rows `to` is missing.
        """
        rows: list[tuple[str, str | None, str]]
        rows = [(edge.source, edge.target, edge.kind.value) for edge in self.edges]
        connected = {name for edge in self.edges for name in (edge.source, edge.target)}
        for name in self.nodes:
            if name in self.latent or name not in connected:
                rows.append((name, None, "latent" if name in self.latent else "node"))
        return pd.DataFrame(rows, columns=["from", "to", "kind"])


class GraphExports:
    """A mixin for a result that has a graph. The result is accepted wherever a graph is."""

    @property
    def graph(self) -> Graph:
        """The graph of this result."""
        raise NotImplementedError

    def to_dagitty(self) -> str:
        """Render the graph as text for dagitty."""
        return self.graph.to_dagitty()

    def to_dot(self) -> str:
        """Render the graph for Graphviz."""
        return self.graph.to_dot()

    def to_networkx(self) -> "nx.DiGraph":
        """Convert the graph to a `networkx.DiGraph`, whose edges have the attribute `kind`."""
        return self.graph.to_networkx()

    def to_pairs(self) -> list[tuple[str, ...]]:
        """List each arrow as (from, to), and each other edge as (from, to, kind)."""
        return self.graph.to_pairs()

    def to_frame(self) -> pd.DataFrame:
        """Return the graph's edges, with the columns `from`, `to` and `kind`."""
        return self.graph.to_frame()

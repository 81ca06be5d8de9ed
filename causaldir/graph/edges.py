"""The edges of a causal graph."""

from collections.abc import Iterable
from enum import StrEnum
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple


class EdgeKind(StrEnum):
    """The kind of an edge. Its value is dagitty's operator."""

    DIRECTED = "->"
    UNDIRECTED = "--"
    """One node causes the other, in an unknown direction."""
    BIDIRECTED = "<->"
    """The nodes have a latent common cause."""


class EdgeOrigin(StrEnum):
    """Whether the user's knowledge or the data determine the direction of an edge."""

    ASSUMED = "assumed"
    LEARNT = "learnt"


class Edge(NamedTuple):
    """An edge between two nodes, whose order has a meaning only if it is directed."""

    source: str
    target: str
    kind: EdgeKind = EdgeKind.DIRECTED
    origin: EdgeOrigin | None = None

    def __str__(self) -> str:
        return f"{self.source} {self.kind} {self.target}"


EDGE_OPERATORS = ("->", "<-", "--", "<->")


def build_edge(left: str, operator: str, right: str) -> Edge:
    """Build the edge `left operator right`, where `operator` is one of `EDGE_OPERATORS`."""
    return Edge(right, left) if operator == "<-" else Edge(left, right, EdgeKind(operator))


def find_cycle(edges: Iterable[Edge]) -> list[str]:
    """Return the nodes of one directed cycle, with the first repeated at the end, or []."""
    sorter: TopologicalSorter[str] = TopologicalSorter()
    for edge in edges:
        if edge.kind == EdgeKind.DIRECTED:
            sorter.add(edge.target, edge.source)
    try:
        sorter.prepare()
    except CycleError as error:
        return error.args[1]
    return []

"""A partially directed acyclic graph on node indices, for searches that run thousands of times.

Sets of integers iterate in the same order in every process, so the searches are reproducible.
networkx is imported on first use, because every result imports this module.
"""

from collections.abc import Iterable, Sequence, Set
from graphlib import TopologicalSorter
from typing import TYPE_CHECKING, NamedTuple

from causaldir.core.cached_property import cached_property

if TYPE_CHECKING:
    import networkx as nx

Nodes = frozenset[int]
Arc = tuple[int, int]
Adjacency = Sequence[Set[int]]


def find_reachable(
    adjacency: Adjacency, sources: Iterable[int], blocked: Set[int] = frozenset()
) -> set[int]:
    """Find `sources` and the nodes that they reach without entering `blocked`."""
    reached = set(sources)
    frontier = reached
    while frontier:
        frontier = find_adjacent(adjacency, frontier) - reached - blocked
        reached |= frontier
    return reached


def find_adjacent(adjacency: Adjacency, nodes: Iterable[int]) -> set[int]:
    """Find the nodes that are adjacent to any of `nodes`, which may be among them."""
    return set().union(*(adjacency[node] for node in nodes))


class Adjacencies(NamedTuple):
    """The children and the parents of each node of a directed graph."""

    children: Adjacency
    parents: Adjacency


class PartialDag:
    """Acyclic `arcs` and `undirected` edges. An orientation directs all edges without a cycle."""

    def __init__(self, node_count: int, arcs: Iterable[Arc], undirected: Iterable[Arc] = ()):
        self.node_count = node_count
        self.arcs = list(arcs)
        self.undirected = list(undirected)

    @cached_property
    def definite(self) -> Adjacencies:
        """The arcs alone, a subgraph of every orientation."""
        return self._build_adjacencies(self.arcs)

    @cached_property
    def possible(self) -> Adjacencies:
        """The arcs and both directions of each edge, a supergraph of every orientation."""
        if not self.undirected:
            return self.definite
        reversed_edges = [(target, source) for source, target in self.undirected]
        return self._build_adjacencies([*self.arcs, *self.undirected, *reversed_edges])

    def has_partially_directed_cycle(self) -> bool:
        """Return whether a cycle can be formed of undirected edges and at least one arc."""
        import networkx as nx

        components = nx.strongly_connected_components(_convert_to_networkx(self.possible.children))
        labels = {node: label for label, nodes in enumerate(components) for node in nodes}
        return any(labels[source] == labels[target] for source, target in self.arcs)

    def orient_forced_edges(self) -> "PartialDag":
        """Direct each edge whose other direction would close a cycle.

        The new arcs connect no new pair, so any one of the remaining edges can go either way.
        """
        if not self.undirected:
            return self
        descendants: dict[int, set[int]] = {}
        for node in TopologicalSorter(dict(enumerate(self.definite.children))).static_order():
            children = self.definite.children[node]
            descendants[node] = {node}.union(*(descendants[child] for child in children))
        arcs, undirected = list(self.arcs), []
        for first, second in self.undirected:
            if second in descendants[first]:
                arcs.append((first, second))
            elif first in descendants[second]:
                arcs.append((second, first))
            else:
                undirected.append((first, second))
        return PartialDag(self.node_count, arcs, undirected)

    def orient_edges(self, arcs: Iterable[Arc]) -> "PartialDag":
        """Direct edges as `arcs`, and those that they force. A cycle raises `CycleError`."""
        return PartialDag(
            self.node_count, [*self.arcs, *arcs], self.undirected
        ).orient_forced_edges()

    def orient_around(self, centers: Iterable[int], is_inward: bool) -> Adjacencies:
        """Return an orientation whose edges point to `centers`, or from them, where they can."""
        import networkx as nx

        # The inward case is the outward case of the reversed graph.
        possible = self.possible.parents if is_inward else self.possible.children
        definite = self.definite.parents if is_inward else self.definite.children
        layers = nx.bfs_layers(_convert_to_networkx(possible), sorted(centers))
        distances = {node: distance for distance, layer in enumerate(layers) for node in layer}
        order = nx.lexicographical_topological_sort(
            _convert_to_networkx(definite), key=lambda node: distances.get(node, 0)
        )
        ranks = {node: -rank if is_inward else rank for rank, node in enumerate(order)}
        arcs = [(a, b) if ranks[a] < ranks[b] else (b, a) for a, b in self.undirected]
        return self._build_adjacencies([*self.arcs, *arcs])

    def select_ancestors(self, nodes: Iterable[int]) -> "PartialDag":
        """Remove the edges of every node that is no ancestor of `nodes` in any orientation."""
        ancestors = find_reachable(self.possible.parents, nodes)
        arcs = [arc for arc in self.arcs if arc[1] in ancestors]
        undirected = [edge for edge in self.undirected if edge[1] in ancestors]
        return PartialDag(self.node_count, arcs, undirected)

    def _build_adjacencies(self, arcs: Iterable[Arc]) -> Adjacencies:
        children: list[set[int]] = [set() for _ in range(self.node_count)]
        parents: list[set[int]] = [set() for _ in range(self.node_count)]
        for source, target in arcs:
            children[source].add(target)
            parents[target].add(source)
        return Adjacencies(children, parents)


def _convert_to_networkx(children: Adjacency) -> "nx.DiGraph":
    import networkx as nx

    return nx.from_dict_of_lists(dict(enumerate(children)), nx.DiGraph)

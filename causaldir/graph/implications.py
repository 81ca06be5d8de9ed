"""The conditional independences that a graph implies among its measured nodes.

Two non-adjacent nodes are d-separated by a set exactly if it is valid for the direct effect of one
on the other, so this module uses the searches for adjustment sets.
"""

from collections.abc import Collection, Sequence
from itertools import combinations
from typing import NamedTuple

import networkx as nx

from causaldir.core.errors import ArgumentError
from causaldir.graph.biasing_walks import EffectQuery, get_arcs, iter_biasing_walks
from causaldir.graph.graph import Edge, EdgeKind, Graph
from causaldir.graph.orientations import (
    OrientationSearch,
    SearchLimitError,
    needs_orientation_search,
)
from causaldir.graph.partial_dag import Adjacencies, Arc, Nodes, PartialDag, find_reachable
from causaldir.graph.separators import SeparatorSearch

MAX_MEASURED_NODES = 200  # about 20,000 tests
_MAX_COMPARED_VIOLATIONS = 30  # the largest, which choose the directions of their missing edges
_MAX_FAILED_SEARCHES = 3  # that reach their limit, after which the others are not tried


class Independence(NamedTuple):
    """The claim that `x` and `y` are independent given the nodes `given`. `x` is the earlier."""

    x: str
    y: str
    given: tuple[str, ...]


class Repair(NamedTuple):
    """A missing edge, with which the graph would not imply a violated independence."""

    edges: list[Edge]
    """The edge, or both its directions if they explain equally many violations."""
    other_count: int
    """How many of the other largest violations it would explain too."""

    def __str__(self) -> str:
        return " or ".join(map(str, self.edges))


class Implications:
    """One independence for each pair of measured nodes that is d-separated in every orientation.

    The conditioning set is the separator nearest to the later node. Without latent nodes that is
    its parents, and these independences imply all the others (the ordered local Markov property).
    """

    def __init__(self, graph: Graph, unmeasured: Collection[str]) -> None:
        graph.check_acyclic()
        self.graph = graph
        dag = graph.build_dag()
        # Sorting makes the tests independent of the order in which the graph was written.
        self._names = sorted(dag)
        self._indices = indices = {name: index for index, name in enumerate(self._names)}
        self._undirected = {
            frozenset((indices[edge.source], indices[edge.target])): edge
            for edge in graph.get_edges(EdgeKind.UNDIRECTED)
        }
        self._dag = PartialDag(
            len(dag),
            sorted((indices[source], indices[target]) for source, target in dag.edges),
            sorted((min(ends), max(ends)) for ends in self._undirected),
        ).orient_forced_edges()
        self._selected = self._get_nodes(graph.selected)
        self._measured = self._get_nodes(set(graph.nodes).difference(unmeasured))
        if len(self._measured) > MAX_MEASURED_NODES:
            raise ArgumentError(
                f"`graph` has {len(self._measured):,} measured nodes, but its tests are limited to "
                f"{MAX_MEASURED_NODES}. Test a part of it that includes the ancestors of its nodes."
            )
        self.independences: list[Independence] = []
        self.blocking_edges: list[Edge] = []
        """Undirected edges that leave a pair without a test, although the arrows give it one."""
        self.blocked_pair_count = 0
        self._failed_search_count = 0
        for x, y in combinations(self._sort_tested_nodes(), 2):
            if x not in self._dag.possible.parents[y]:
                self._add_pair(x, y)

    @property
    def is_exact(self) -> bool:
        """False if a search reached its limit, so that an independence may be missing."""
        return not self._failed_search_count

    def find_repairs(self, violations: Sequence[Independence]) -> dict[Independence, Repair]:
        """Find the missing edge for each of `violations`, which are sorted by decreasing size."""
        compared = violations[:_MAX_COMPARED_VIOLATIONS]
        repairs = {}
        for violation in violations:
            x, y = self._indices[violation.x], self._indices[violation.y]
            is_ancestor = y in find_reachable(self._dag.definite.children, [x])
            others = (
                [item for item in compared if item != violation] if violation in compared else []
            )
            counts = {
                arc: self._count_explained(arc, others)
                for arc in ([(x, y)] if is_ancestor else [(x, y), (y, x)])
            }
            best_count = max(counts.values())
            arcs = [arc for arc, count in counts.items() if count == best_count]
            edges = [Edge(self._names[source], self._names[target]) for source, target in arcs]
            repairs[violation] = Repair(edges, best_count)
        return repairs

    def _sort_tested_nodes(self) -> list[int]:
        generations = nx.topological_generations(
            nx.DiGraph(dict(enumerate(self._dag.definite.children)))
        )
        tested = self._measured - self._selected
        return [node for generation in generations for node in sorted(generation) if node in tested]

    def _add_pair(self, x: int, y: int) -> None:
        """Record the independence of `x` and `y`, or else any undirected edges that prevent it."""
        query = _build_query(x, y)
        nearest = self._find_nearest_separator(self._dag.definite, query)
        if nearest is None:
            return
        separator: Nodes | None = nearest
        walks = iter_biasing_walks(self._dag.possible, query, nearest)
        if self._dag.undirected and (walk := next(walks, None)):
            separator = self._find_common_separator(query)
            if separator is None:
                self.blocked_pair_count += 1
                for source, target in get_arcs(walk):
                    if target not in self._dag.definite.children[source]:
                        edge = self._undirected[frozenset((source, target))]
                        self.blocking_edges += [] if edge in self.blocking_edges else [edge]
        if separator is not None:
            given = tuple(self._names[node] for node in sorted(separator & self._measured))
            self.independences.append(Independence(self._names[x], self._names[y], given))

    def _find_nearest_separator(self, graph: Adjacencies, query: EffectQuery) -> Nodes | None:
        available = self._measured - query.exposures - query.outcomes
        return SeparatorSearch(graph, query, self._selected, available).find_optimal_set()

    def _find_common_separator(self, query: EffectQuery) -> Nodes | None:
        """Find a set that separates the ends of `query` in every orientation, if there is one."""
        separator = self._find_nearest_separator(self._dag.possible, query)
        if separator is not None or self._failed_search_count >= _MAX_FAILED_SEARCHES:
            return separator
        ends = query.exposures | query.outcomes
        dag = self._dag.select_ancestors(ends | self._selected)
        if not needs_orientation_search(dag, query):
            return None
        search = OrientationSearch(dag, query)
        try:
            return next(search.iter_minimal_sets(self._selected, self._measured - ends), None)
        except SearchLimitError:
            self._failed_search_count += 1
            return None

    def _count_explained(self, arc: Arc, violations: Sequence[Independence]) -> int:
        """Count the `violations` that the graph would not imply if it had `arc`."""
        if not violations:
            return 0
        graph = PartialDag(self._dag.node_count, [*self._dag.arcs, arc]).definite
        count = 0
        for x, y, given in violations:
            query = _build_query(self._indices[x], self._indices[y])
            conditioned = self._get_nodes(given) | self._selected
            count += any(iter_biasing_walks(graph, query, conditioned))
        return count

    def _get_nodes(self, names: Collection[str]) -> Nodes:
        return frozenset(sorted(self._indices[name] for name in names))


def _build_query(x: int, y: int) -> EffectQuery:
    return EffectQuery(frozenset([x]), frozenset([y]), is_direct=True, upstream=frozenset([x]))

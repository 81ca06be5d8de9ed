"""Adjustment sets that are valid under every orientation of the undirected edges.

Both searches are guided by counterexamples, so they orient only the edges that matter. They are
exact, but exponential in the worst case, and so they have a limit.
"""

import heapq
from collections.abc import Iterator
from contextlib import suppress
from graphlib import CycleError

from causaldir.graph.biasing_walks import EffectQuery, get_arcs, iter_biasing_walks
from causaldir.graph.partial_dag import Nodes, PartialDag, find_reachable
from causaldir.graph.separators import SeparatorSearch

# Each step of a search costs the graph's nodes plus edges. This is one to three seconds of work.
MAX_SEARCH_COST = 1_000_000


class SearchLimitError(Exception):
    """A search exceeded `MAX_SEARCH_COST`. Callers fall back on a sufficient condition."""


def needs_orientation_search(graph: PartialDag, query: EffectQuery) -> bool:
    """Return whether a set can be valid in every orientation, but not in `graph.possible`.

    It cannot if no undirected edge meets a descendant of the exposures, which fixes the causal
    paths, and no cycle is partially directed. An open walk then crosses each undirected component
    along two disjoint paths or along a tree, which can be oriented without a cycle.
    """
    if not graph.undirected:
        return False
    descendants = find_reachable(graph.possible.children, query.exposures)
    is_downstream = any(node in descendants for node, _ in graph.undirected)
    return is_downstream or graph.has_partially_directed_cycle()


class OrientationSearch:
    """Searches of the orientations of `graph`, which share one limit on their cost."""

    def __init__(self, graph: PartialDag, query: EffectQuery) -> None:
        self._graph, self._query = graph, query
        graph_size = graph.node_count + len(graph.arcs) + len(graph.undirected)
        self._remaining_step_count = MAX_SEARCH_COST // graph_size

    def find_counterexample(self, conditioned: Nodes) -> PartialDag | None:
        """Orient enough edges that the arcs alone make `conditioned` invalid, or return None."""
        stack = [self._graph]
        while stack:
            self._count_step()
            graph = stack.pop()
            walk = next(iter_biasing_walks(graph.possible, self._query, conditioned), None)
            if walk is None:
                continue
            arcs = [(a, b) for a, b in get_arcs(walk) if b not in graph.definite.children[a]]
            if not arcs:
                return graph
            with suppress(CycleError):
                return graph.orient_edges(arcs)
            self._count_step()
            stack += [graph.orient_edges([arcs[0][::-1]]), graph.orient_edges([arcs[0]])]
        return None

    def iter_minimal_sets(self, required: Nodes, available: Nodes) -> Iterator[Nodes]:
        """Yield the minimal supersets of `required` that are always valid, smallest first.

        A set that some orientation refutes is replaced by its minimal valid supersets in that
        orientation, since every solution that contains the set contains one of those.
        """
        ends = self._query.exposures | self._query.outcomes
        # Outward orientations forbid the most nodes, which no solution can then contain.
        for centers in (self._query.exposures, self._query.outcomes):
            dag = self._graph.orient_around(centers, is_inward=False)
            search = SeparatorSearch(dag, self._query, required, available)
            if search.find_optimal_set() is None:
                return
            available -= search.forbidden
        heap = [(len(required), sorted(required))]
        visited = {required}
        solutions: list[Nodes] = []
        while heap:
            nodes = frozenset(heapq.heappop(heap)[1])
            if any(solution <= nodes for solution in solutions):
                continue
            if not (counterexample := self.find_counterexample(nodes)):
                solutions.append(nodes)
                yield nodes
                continue
            # An inward orientation has the most ancestors, and so the most paths to block.
            dag = counterexample.orient_around(ends, is_inward=True)
            for superset in SeparatorSearch(dag, self._query, nodes, available).iter_minimal_sets():
                self._count_step()
                if superset not in visited:
                    visited.add(superset)
                    heapq.heappush(heap, (len(superset), sorted(superset)))

    def _count_step(self) -> None:
        self._remaining_step_count -= 1
        if self._remaining_step_count < 0:
            raise SearchLimitError

"""Adjustment sets as vertex separators (van der Zander, Liskiewicz and Textor 2019).

A set of ancestors is valid exactly if it has no forbidden node, and separates the exposures from
the outcomes in the moral graph without the first arc of each causal path. On `PartialDag.possible`
the condition is sufficient for every orientation, but not necessary.
"""

from collections.abc import Iterator, Set

from causaldir.graph.biasing_walks import EffectQuery
from causaldir.graph.partial_dag import Adjacencies, Nodes, find_adjacent, find_reachable


class SeparatorSearch:
    """The valid sets that consist of `required` and of some of `available`."""

    def __init__(
        self, graph: Adjacencies, query: EffectQuery, required: Nodes, available: Nodes
    ) -> None:
        self._query, self._required = query, required
        causal_nodes = _find_causal_nodes(graph, query)
        self.forbidden = find_reachable(graph.children, causal_nodes, query.upstream)
        """The nodes on causal paths and their descendants, which no valid set contains."""
        parents = [
            nodes - query.exposures if child in causal_nodes else nodes
            for child, nodes in enumerate(graph.parents)
        ]
        ancestors = find_reachable(parents, query.exposures | query.outcomes | required)
        self.candidates = frozenset(ancestors & available) - self.forbidden - required
        """The nodes that may be added to `required`. If any set is valid, all of them are."""
        self._neighbors: list[set[int]] = [set() for _ in parents]
        for child in ancestors:
            family = (parents[child] | {child}) - required
            for node in family:
                self._neighbors[node] |= family

    def find_optimal_set(self) -> Nodes | None:
        """Find the valid set that is nearest to the outcomes, or return None if none is valid.

        It is the optimal set of Henckel, Perkovic and Maathuis (2022) if that is available: the
        parents of the outcome and of the mediators. An unavailable parent is replaced by its
        neighbours in the moral graph, as in Smucler, Sapienza and Rotnitzky (2022).
        """
        boundary = self._find_boundary(self._query.outcomes)
        return None if boundary is None else self._required | boundary

    def iter_minimal_sets(self) -> Iterator[Nodes]:
        """Yield each minimal valid set once, with polynomial delay (Takata 2010)."""
        # Each entry has nodes on the outcomes' side of the separator, and nodes in the separator.
        stack: list[tuple[Set[int], Set[int]]] = [(self._query.outcomes, frozenset())]
        while stack:
            outcome_side, fixed = stack.pop()
            if (boundary := self._find_boundary(outcome_side)) is None:
                continue
            exposure_side = find_reachable(self._neighbors, self._query.exposures, boundary)
            separator = {node for node in boundary if self._neighbors[node] & exposure_side}
            if not fixed <= separator:
                continue
            yield self._required | separator
            outcome_side = find_reachable(self._neighbors, outcome_side, separator)
            movable = sorted(separator - fixed)
            for index, node in enumerate(movable):
                stack.append((outcome_side | {node}, {*fixed, *movable[:index]}))

    def _find_boundary(self, nodes: Set[int]) -> set[int] | None:
        """Find the first candidates on all paths from `nodes`, or None if a path has none."""
        interior = find_reachable(self._neighbors, nodes, self.candidates)
        if self._required & self.forbidden or interior & self._query.exposures:
            return None
        return find_adjacent(self._neighbors, interior) - interior


def _find_causal_nodes(graph: Adjacencies, query: EffectQuery) -> set[int]:
    """Find the nodes on the paths that make up the effect, other than the exposures."""
    if query.is_direct:
        return find_adjacent(graph.children, query.exposures) & query.outcomes
    descendants = find_reachable(graph.children, query.exposures, query.upstream) - query.exposures
    return descendants & find_reachable(graph.parents, query.outcomes, query.exposures)

"""Find, choose and check the adjustment sets of one effect in a graph."""

from collections.abc import Collection, Iterable
from itertools import islice
from typing import NamedTuple

from causaldir.core.errors import ArgumentError
from causaldir.core.messages import format_names
from causaldir.core.validation import format_suggestion
from causaldir.graph.biasing_walks import EffectQuery, Walk, WalkKind, get_arcs, iter_biasing_walks
from causaldir.graph.graph import EdgeKind, Graph
from causaldir.graph.orientations import (
    OrientationSearch,
    SearchLimitError,
    needs_orientation_search,
)
from causaldir.graph.partial_dag import Adjacencies, Nodes, PartialDag, find_reachable
from causaldir.graph.separators import SeparatorSearch
from causaldir.graph.walk_descriptions import WalkDescriber

_NO_COMMON_SET_MESSAGE = "No adjustment set is valid under every orientation of the graph."
_LIMIT_MESSAGE = (
    "The graph has too many undirected edges to decide whether an adjustment set is valid under "
    "every orientation."
)


class MinimalSets(NamedTuple):
    """Adjustment sets, each of which is valid under every orientation."""

    sets: list[list[str]]
    is_exact: bool
    """False if the search reached its limit, so that a set may be missing or not minimal."""


class AdjustmentProblem:
    """The effect of `exposures` on `outcomes` in `graph`, given the `conditioned` nodes.

    Those and the graph's selected nodes are conditioned on by design, so no set lists them.
    """

    def __init__(
        self,
        graph: Graph,
        exposures: Collection[str],
        outcomes: Collection[str],
        is_direct: bool = False,
        conditioned: Iterable[str] = (),
    ) -> None:
        graph.check_acyclic()
        _check_ends(graph, exposures, outcomes)
        dag = graph.build_dag()
        self._names = list(dag)
        self._indices = indices = {name: index for index, name in enumerate(self._names)}
        self._graph = PartialDag(
            len(dag),
            [(indices[source], indices[target]) for source, target in dag.edges],
            [(indices[a], indices[b]) for a, b, *_ in graph.get_edges(EdgeKind.UNDIRECTED)],
        ).orient_forced_edges()
        exposure_nodes, outcome_nodes = self._get_nodes(exposures), self._get_nodes(outcomes)
        parents = self._graph.definite.parents
        upstream = set.intersection(*(find_reachable(parents, [node]) for node in exposure_nodes))
        self._query = EffectQuery(
            exposure_nodes, outcome_nodes, is_direct, exposure_nodes | upstream
        )
        self._ends = exposure_nodes | outcome_nodes
        self._conditioned = self._get_nodes([*conditioned, *graph.selected]) - self._ends
        self._available = self._get_nodes(set(graph.nodes) - graph.latent) - self._ends
        self._describer = WalkDescriber(self._names, len(graph.nodes), self._graph, self._query)

    @property
    def has_causal_path(self) -> bool:
        """Whether a directed path may lead from an exposure to an outcome."""
        descendants = find_reachable(self._graph.possible.children, self._query.exposures)
        return bool(descendants & self._query.outcomes)

    def find_minimal_sets(self, max_count: int, required: Iterable[str] = ()) -> MinimalSets:
        """Find up to `max_count` minimal sets that contain `required`, or [] if none is valid.

        Raise `ArgumentError` if the undirected edges are why there is none.
        """
        nodes = self._conditioned | (self._get_nodes(required) - self._ends)
        sets, is_exact = self._search_minimal_sets(max_count, nodes, self._available)
        search = self._build_search(self._graph.definite, nodes)
        if not sets and search.find_optimal_set() is not None:
            raise ArgumentError(self._describe_orientation_failure(nodes, is_exact))
        return MinimalSets([self._get_names(found) for found in sets], is_exact)

    def find_efficient_set(self, excluded: Iterable[str] = ()) -> list[str] | None:
        """Find the set nearest to the outcome that avoids `excluded`, or None if none is valid."""
        available = self._available - self._get_nodes(excluded)
        search = SeparatorSearch(self._graph.possible, self._query, self._conditioned, available)
        if (nodes := search.find_optimal_set()) is not None:
            return self._get_names(nodes)
        sets, _ = self._search_minimal_sets(1, self._conditioned, available)
        return self._get_names(sets[0]) if sets else None

    def describe_failure(self) -> str:
        """Say why no set is valid, by naming a path that stays open or an undirected edge."""
        search = self._build_search(self._graph.definite, self._conditioned)
        if search.find_optimal_set() is not None:
            _, is_exact = self._search_minimal_sets(1, self._conditioned, self._available)
            return self._describe_orientation_failure(self._conditioned, is_exact)
        nodes = self._conditioned | search.candidates
        walk = next(iter_biasing_walks(self._graph.definite, self._query, nodes))
        hint = "Measure a variable that blocks the path, or revise the graph."
        if fixed := [self._names[step.node] for step in walk if step.node in self._conditioned]:
            hint = (
                f"The analysis conditions on {fixed[0]!r} through `by`, `cluster`, `time` or "
                "[selected]. Remove it there, or revise the graph."
            )
        description = self._describer.describe_walk(walk, nodes)
        if walk[-1].kind == WalkKind.OPEN_COLLIDER and not fixed:
            description = f"{self.describe_biases([])[0]} But {description}"
        return f"No set of measured columns is valid. {description} {hint}"

    def describe_biases(self, names: Iterable[str]) -> list[str]:
        """Give a sentence for each way in which the set `names` is invalid, if there is any."""
        nodes = self._conditioned | self._get_nodes(names)
        if not (walks := self._find_biasing_walks(nodes)):
            return []
        walks.sort(key=lambda walk: walk[-1].kind)
        return list(dict.fromkeys(self._describer.describe_walk(walk, nodes) for walk in walks))

    def _search_minimal_sets(
        self, max_count: int, required: Nodes, available: Nodes
    ) -> tuple[list[Nodes], bool]:
        """Return the fields of `MinimalSets`, with indices for names."""
        graph = self._graph.select_ancestors(self._ends | required)
        sets: list[Nodes] = []
        if needs_search := needs_orientation_search(graph, self._query):
            search = OrientationSearch(graph, self._query)
            try:
                for nodes in islice(search.iter_minimal_sets(required, available), max_count):
                    sets.append(nodes)
                return sets, True
            except SearchLimitError:
                pass
        separators = SeparatorSearch(graph.possible, self._query, required, available)
        exact_sets = tuple(sets)
        for nodes in islice(separators.iter_minimal_sets(), max_count):
            if not any(exact_set <= nodes for exact_set in exact_sets):
                sets.append(nodes)
        return sets[:max_count], not needs_search

    def _find_biasing_walks(self, nodes: Nodes) -> list[Walk]:
        """Find the walks that make `nodes` invalid in one orientation, or [] if there is none."""
        if walks := list(iter_biasing_walks(self._graph.definite, self._query, nodes)):
            return walks
        try:
            graph = OrientationSearch(self._graph, self._query).find_counterexample(nodes)
        except SearchLimitError:
            walk = next(iter_biasing_walks(self._graph.possible, self._query, nodes))
            edges = self._describer.format_undirected_edges(get_arcs(walk))
            raise ArgumentError(f"{_LIMIT_MESSAGE} Give a direction to {edges}.") from None
        return list(iter_biasing_walks(graph.definite, self._query, nodes)) if graph else []

    def _describe_orientation_failure(self, required: Nodes, is_exact: bool) -> str:
        """Name undirected edges that rule out every set, although the arcs alone do not."""
        # The first set blocks every path that can safely be blocked, so its walks show the cause
        # best. The second is valid for the arcs alone, so its walks must use an undirected edge.
        for graph in (self._graph.possible, self._graph.definite):
            nodes = required | self._build_search(graph, required).candidates
            for walk in self._find_biasing_walks(nodes):
                if edges := self._describer.format_undirected_edges(get_arcs(walk)):
                    problem = _NO_COMMON_SET_MESSAGE if is_exact else _LIMIT_MESSAGE
                    sentences = [problem, self._describer.describe_walk(walk, nodes)]
                    if blockers := self._available.intersection(step.node for step in walk) - nodes:
                        names = format_names(self._get_names(blockers))
                        sentences.append(f"Adjusting for {names} may fail in another orientation.")
                    return f"{' '.join(sentences)} Give a direction to {edges}."
        return f"{_LIMIT_MESSAGE} Give a direction to those near the exposure and the outcome."

    def _build_search(self, graph: Adjacencies, required: Nodes) -> SeparatorSearch:
        return SeparatorSearch(graph, self._query, required, self._available)

    def _get_nodes(self, names: Iterable[str]) -> Nodes:
        return frozenset(sorted(self._indices[name] for name in names))

    def _get_names(self, nodes: Nodes) -> list[str]:
        return sorted(self._names[node] for node in nodes - self._conditioned)


def _check_ends(graph: Graph, exposures: Collection[str], outcomes: Collection[str]) -> None:
    for role, names in (("exposure", exposures), ("outcome", outcomes)):
        for name in names:
            if name not in graph.nodes:
                hint = format_suggestion(name, graph.nodes)
                hint = hint or f" Its nodes are {format_names(graph.nodes)}."
                raise ArgumentError(f"The {role} {name!r:.80} is not a node of the graph.{hint}")
    if shared := [name for name in exposures if name in outcomes]:
        raise ArgumentError(
            f"{shared[0]!r} is both an exposure and an outcome. Name two different nodes."
        )

"""Background knowledge: the tiers, and the edges that are required or forbidden."""

from graphlib import CycleError, TopologicalSorter
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from causaldir.core.arrays import Mask
from causaldir.core.errors import ArgumentError
from causaldir.core.validation import format_suggestion
from causaldir.discovery.ensemble import Constraints
from causaldir.discovery.frame import GraphInput
from causaldir.graph.graph import EdgeKind
from causaldir.graph.reading import read_graph

NamePair = tuple[str, str]


class EdgeList(NamedTuple):
    """The edges of `required` or of `forbidden`."""

    directed: list[NamePair]
    undirected: list[NamePair]

    def to_lists(self) -> list[list[str]]:
        """List each edge as in ["a", "b"] or ["a", "b", "--"], which `read_graph` accepts."""
        return [*map(list, self.directed), *([x, y, "--"] for x, y in self.undirected)]


class Knowledge:
    """The knowledge of the nodes `names`. Its constructor rejects any contradiction."""

    def __init__(
        self, names: list[str], tiers: dict[str, int], required: EdgeList, forbidden: EdgeList
    ) -> None:
        self.names, self.tiers = names, tiers
        self.required, self.forbidden = required, forbidden
        self._indices = {name: index for index, name in enumerate(names)}
        self._required_arrows = set(required.directed)
        self._required_links = set(map(frozenset, required.directed + required.undirected))
        self._forbidden_arrows = {*forbidden.directed, *forbidden.undirected}
        self._forbidden_arrows.update((y, x) for x, y in forbidden.undirected)

        is_ancestor = self._find_ancestors(self._list_precedences())
        is_allowed = ~is_ancestor.T & ~np.eye(len(names), dtype=bool)
        is_required = np.zeros_like(is_allowed)
        for x, y in self._forbidden_arrows:
            if x in self._indices and y in self._indices:
                is_allowed[self._indices[x], self._indices[y]] = False
        for x, y in required.directed:
            is_required[self._indices[x], self._indices[y]] = True
        self.constraints = Constraints(is_allowed, is_required, is_ancestor)

    def is_link_required(self, x: str, y: str) -> bool:
        """Return whether `required` has an edge of any kind between `x` and `y`."""
        return frozenset((x, y)) in self._required_links

    def find_source(self, x: str, y: str) -> str | None:
        """Name the argument by which an edge can only run from `x` to `y`, if there is one."""
        if (x, y) in self._required_arrows:
            return "required"
        if self._is_earlier(x, y):
            return "tiers"
        if (y, x) in self._forbidden_arrows:
            return "forbidden"
        is_ancestor = self.constraints.is_ancestor[self._indices[x], self._indices[y]]
        return "required" if is_ancestor else None

    def _is_earlier(self, x: str, y: str) -> bool:
        return x in self.tiers and y in self.tiers and self.tiers[x] < self.tiers[y]

    def _list_precedences(self) -> dict[NamePair, str]:
        """List the pairs whose first node must precede the second, with the source of each."""
        names_by_tier: dict[int, list[str]] = {}
        for name in self.tiers.keys() & self._indices.keys():
            names_by_tier.setdefault(self.tiers[name], []).append(name)
        tier_lists = [sorted(names) for _, names in sorted(names_by_tier.items())]
        sources = {pair: "tiers" for lists in pairwise(tier_lists) for pair in product(*lists)}
        for x, y in self.required.directed:
            if (x, y) in self._forbidden_arrows:
                raise ArgumentError(
                    f"{x!r} -> {y!r} is in both `required` and `forbidden`. Remove it from one."
                )
            if self._is_earlier(y, x):
                raise ArgumentError(
                    f"`required` has {x!r} -> {y!r}, but `tiers` puts {y!r} before {x!r}. Remove "
                    "the edge, or change the tiers."
                )
            sources[x, y] = "required"
        for x, y in self.required.undirected:
            arrows = [arrow for arrow in ((x, y), (y, x)) if arrow not in self._forbidden_arrows]
            if not arrows:
                raise ArgumentError(
                    f"`required` links {x!r} and {y!r}, but `forbidden` has both directions. "
                    "Remove the edge from one of them."
                )
            if len(arrows) == 1:
                sources[arrows[0]] = "required, and forbidden in reverse"
        return sources

    def _find_ancestors(self, sources: dict[NamePair, str]) -> Mask:
        """Compute the transitive closure of `sources`, or raise `ArgumentError` for a cycle."""
        predecessors: dict[str, list[str]] = {name: [] for name in self.names}
        for x, y in sources:
            predecessors[y].append(x)
        try:
            order = list(TopologicalSorter(predecessors).static_order())
        except CycleError as error:
            steps = [f"{x!r} before {y!r} ({sources[x, y]})" for x, y in pairwise(error.args[1])]
            raise ArgumentError(
                f"The background knowledge has a cycle: {', '.join(steps)}. Remove one of these."
            ) from None
        is_ancestor = np.zeros((len(order), len(order)), bool)
        for name in order:
            indices = [self._indices[each] for each in predecessors[name]]
            is_ancestor[:, self._indices[name]] = is_ancestor[:, indices].any(axis=1)
            is_ancestor[indices, self._indices[name]] = True
        return is_ancestor


def read_knowledge(graph_input: GraphInput, required: object, forbidden: object) -> Knowledge:
    """Read the arguments `required` and `forbidden`, and combine them with the tiers."""
    names, left_out = list(graph_input.source.columns), graph_input.left_out
    required_edges = _read_edges("required", required, names, left_out)
    forbidden_edges = _read_edges("forbidden", forbidden, [*names, *left_out], left_out)
    return Knowledge(names, graph_input.tiers, required_edges, forbidden_edges)


def _read_edges(
    argument: str, graph: object, names: list[str], left_out: dict[str, str]
) -> EdgeList:
    """Read `graph`, and raise `ArgumentError` if one of its edges has a node outside `names`."""
    read = read_graph([] if graph is None else graph, argument)
    if unmeasured := [*map(str, read.get_edges(EdgeKind.BIDIRECTED)), *sorted(read.latent)]:
        raise ArgumentError(
            f"`{argument}` has {unmeasured[0]!r}, which stands for an unmeasured variable, but a "
            "discovered graph has only columns. Remove it, or write a -- b for a link."
        )
    directed, undirected = (
        [(edge.source, edge.target) for edge in read.get_edges(kind)]
        for kind in (EdgeKind.DIRECTED, EdgeKind.UNDIRECTED)
    )
    edges = EdgeList(directed, undirected)
    for name in (name for pair in edges.directed + edges.undirected for name in pair):
        if name not in names:
            hint = f" {left_out[name]}" if name in left_out else format_suggestion(name, names)
            raise ArgumentError(
                f"`{argument}` has {name!r}, which is not a column of the graph."
                f"{hint or ' Remove its edges, or add it to `columns`.'}"
            )
    return edges

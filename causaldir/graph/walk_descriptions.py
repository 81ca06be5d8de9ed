"""Describe a biasing walk in an error: its mediator, its collider or its back-door path."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from causaldir.graph.biasing_walks import EffectQuery, Walk, WalkKind, get_arcs
from causaldir.graph.partial_dag import Arc, Nodes, PartialDag


class WalkDescriber(NamedTuple):
    """The names and the edges that the descriptions of walks refer to."""

    names: Sequence[str]
    drawn_node_count: int
    """Each node from this index on is the latent parent that replaces a bidirected edge."""
    graph: PartialDag
    query: EffectQuery

    def describe_walk(self, walk: Walk, conditioned: Nodes) -> str:
        """Say in one sentence why `walk` biases the effect, given the nodes `conditioned`."""
        clause = self._describe_bias(walk, conditioned)
        if not (arcs := self._select_undirected(get_arcs(walk))):
            return f"{clause[0].upper()}{clause[1:]}."
        directions = " and ".join(f"{self.names[a]} -> {self.names[b]}" for a, b in arcs)
        return f"If {self.format_undirected_edges(arcs)} is oriented as {directions}, {clause}."

    def format_undirected_edges(self, arcs: Iterable[Arc]) -> str:
        """Format the undirected edges among `arcs` as in the graph, or return "" if none is."""
        pairs = self._select_undirected(arcs)
        edges = [pair if pair in self.graph.undirected else pair[::-1] for pair in pairs]
        return " and ".join(f"{self.names[a]} -- {self.names[b]}" for a, b in edges)

    def _describe_bias(self, walk: Walk, conditioned: Nodes) -> str:
        path = _remove_loops(walk)
        text = self._format_path(path)
        nodes = [step.node for step in walk]

        def find_conditioned_name(start: int) -> str:
            return next(self.names[node] for node in nodes[start:] if node in conditioned)

        if walk[-1].kind == WalkKind.BLOCKED_CAUSAL:
            return f"{find_conditioned_name(0)!r} is a mediator, on the causal path {text}"
        for step, next_step in pairwise(path):
            if step.is_forward and not next_step.is_forward:
                collider = self.names[step.node]
                name = find_conditioned_name(nodes.index(step.node))
                role = "a collider" if name == collider else f"caused by the collider {collider!r}"
                return f"{name!r} is {role}, so conditioning on it opens the path {text}"
        if not path[1].is_forward:
            return f"the back-door path {text} is open"
        if self.query.is_direct and len(path) > 2:
            return f"the indirect path {text} is open"
        ancestor = next(step.node for step in path if nodes.count(step.node) > 1)
        role = "outcome" if ancestor in self.query.outcomes else "mediator"
        return (
            f"{find_conditioned_name(0)!r} is caused by the {role} {self.names[ancestor]!r}, so "
            f"conditioning on it distorts the causal path {text}"
        )

    def _format_path(self, path: Walk) -> str:
        words = [self.names[path[0].node]]
        for previous, step in pairwise(path):
            if previous.node >= self.drawn_node_count:
                words += ["<->", self.names[step.node]]
            elif step.node < self.drawn_node_count:
                words += ["->" if step.is_forward else "<-", self.names[step.node]]
        return " ".join(words)

    def _select_undirected(self, arcs: Iterable[Arc]) -> list[Arc]:
        return [(a, b) for a, b in dict.fromkeys(arcs) if b not in self.graph.definite.children[a]]


def _remove_loops(walk: Walk) -> Walk:
    """Shorten `walk` to a path, which leaves each node as the walk does for the last time."""
    last_indices = {step.node: index for index, step in enumerate(walk)}
    path = [walk[0]]
    while (index := last_indices[path[-1].node] + 1) < len(walk):
        path.append(walk[index])
    return path

"""The edges of a discovered graph: which links are kept, and which of them get a direction."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from causaldir.core.verdicts import ReasonCode
from causaldir.discovery.knowledge import Knowledge
from causaldir.discovery.links import Link
from causaldir.discovery.model import FORWARD
from causaldir.discovery.pairs import EdgeCheck
from causaldir.graph.graph import Edge, EdgeKind, EdgeOrigin

MIN_LINK_PROBABILITY = 0.5


class Basis(StrEnum):
    """What a direction rests on."""

    REQUIRED = "required"
    TIERS = "tiers"
    FORBIDDEN = "forbidden"
    GRAPH = "whole graph"
    PAIR = "pair"

    @property
    def is_assumed(self) -> bool:
        """Whether it is background knowledge, and not evidence."""
        return self not in (Basis.GRAPH, Basis.PAIR)


class DecidedEdge(NamedTuple):
    """A link whose more probable direction is from x to y."""

    link: Link
    basis: Basis | None
    """None if the direction is neither assumed nor probable enough."""
    check: EdgeCheck = EdgeCheck()
    closes_cycle: bool = False

    @property
    def is_learnt(self) -> bool:
        """Whether the evidence gives a direction, before any is withheld."""
        return self.basis is not None and not self.basis.is_assumed

    @property
    def reason_code(self) -> ReasonCode:
        """Why the edge has a direction, or has none."""
        if self.basis is None:
            return self.link.unidentifiable_code or ReasonCode.WEAK_EVIDENCE
        if self.basis.is_assumed:
            return ReasonCode.BACKGROUND_KNOWLEDGE
        if self.check.withholding:
            return self.check.withholding.reason_code
        return ReasonCode.CONFLICTING_EVIDENCE if self.closes_cycle else ReasonCode.SCORE_FORWARD

    @property
    def is_directed(self) -> bool:
        """Whether the graph has the edge from x to y."""
        return self.reason_code in (ReasonCode.BACKGROUND_KNOWLEDGE, ReasonCode.SCORE_FORWARD)

    @property
    def graph_edge(self) -> Edge:
        """The edge as a `Graph` holds it."""
        if not self.is_directed:
            return Edge(self.link.x, self.link.y, EdgeKind.UNDIRECTED)
        origin = EdgeOrigin.LEARNT if self.is_learnt else EdgeOrigin.ASSUMED
        return Edge(self.link.x, self.link.y, EdgeKind.DIRECTED, origin)


def propose_edge(link: Link, knowledge: Knowledge, min_probability: float) -> DecidedEdge:
    """Orient `link` by `knowledge`, or else by a direction that has `min_probability`."""
    if knowledge.is_link_required(link.x, link.y):
        link = link._replace(probability=1.0)
    for oriented in (link, link.swapped):
        if source := knowledge.find_source(oriented.x, oriented.y):
            return DecidedEdge(
                oriented._replace(graph_part=(1.0, 0.0), pair_part=(0.0, 0.0)), Basis(source)
            )
    link = max(link, link.swapped, key=lambda each: (each.forward, each.y))
    if link.forward < min_probability:
        return DecidedEdge(link, None)
    is_from_graph = link.graph_part[FORWARD] > link.pair_part[FORWARD]
    return DecidedEdge(link, Basis.GRAPH if is_from_graph else Basis.PAIR)


def break_cycles(edges: Iterable[DecidedEdge], knowledge: Knowledge) -> list[DecidedEdge]:
    """Accept the directions from the surest down, and withhold each that would close a cycle.

    A path that contradicts the known order is a cycle too. An edge that closes one in its only
    permitted direction is dropped.
    """
    is_ancestor = knowledge.constraints.is_ancestor | np.eye(len(knowledge.names), dtype=bool)
    accepted = []
    for edge in sorted(edges, key=_get_priority):
        cause, effect = map(knowledge.names.index, (edge.link.x, edge.link.y))
        if not edge.is_directed:
            accepted.append(edge)
        elif not is_ancestor[effect, cause]:
            is_ancestor |= np.outer(is_ancestor[:, cause], is_ancestor[effect])
            accepted.append(edge)
        elif edge.is_learnt:
            accepted.append(edge._replace(closes_cycle=True))
    return accepted


def _get_priority(edge: DecidedEdge) -> tuple[bool, bool, float, float, str, str]:
    link = edge.link
    support = link.probability * (link.forward if edge.is_directed else 1)
    return not edge.is_directed, edge.is_learnt, -support, -link.probability, link.x, link.y

"""Find the walks that make an adjustment set invalid.

A walk may repeat nodes. It is open if all its colliders, and none of its other nodes, are
conditioned on. A set is valid exactly if it blocks no causal path and leaves no other walk open,
which is the criterion of Shpitser, VanderWeele and Robins (2010) in the form that Henckel, Wuertzen
and Weichwald (2024) give it. A breadth-first search decides that in linear time.
"""

from collections import deque
from collections.abc import Iterator, Set
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

from causaldir.graph.partial_dag import Adjacencies, Arc, Nodes


class EffectQuery(NamedTuple):
    """The total or the direct effect of `exposures` on `outcomes`."""

    exposures: Nodes
    outcomes: Nodes
    is_direct: bool
    upstream: Nodes
    """The exposures and their common ancestors, which no causal path enters in any orientation."""


class WalkKind(IntEnum):
    """What a walk from an exposure is, up to its current node."""

    CAUSAL = 0
    """It is open, and part of the effect."""
    BLOCKED_CAUSAL = 1
    """It is part of the effect, but passes through a conditioned node."""
    OPEN_COLLIDER = 2
    """It is open, and passes through a conditioned collider."""
    OPEN = 3
    """It is open without a collider, and not part of the effect."""


class Step(NamedTuple):
    """The arrival of a walk at `node`, along an arc if `is_forward` and otherwise against one."""

    node: int
    is_forward: bool
    kind: WalkKind


Walk = list[Step]


def iter_biasing_walks(
    graph: Adjacencies, query: EffectQuery, conditioned: Nodes
) -> Iterator[Walk]:
    """Yield the shortest walks of each kind that bias the effect, given `conditioned`."""
    previous: dict[Step, Step | None] = {
        Step(node, False, WalkKind.CAUSAL): None for node in query.exposures
    }
    queue = deque(previous)
    while queue:
        step = queue.popleft()
        if step.node in query.outcomes and step.kind != WalkKind.CAUSAL:
            walk = [step]
            while earlier := previous[walk[-1]]:
                walk.append(earlier)
            yield walk[::-1]
            continue
        for nodes, is_forward, kind in _iter_moves(graph, query, conditioned, step):
            is_causal = kind in (WalkKind.CAUSAL, WalkKind.BLOCKED_CAUSAL)
            for node in nodes - (query.upstream if is_causal else query.exposures):
                if (node, is_forward, kind) not in previous:
                    queue.append(Step(node, is_forward, kind))
                    previous[queue[-1]] = step


def get_arcs(walk: Walk) -> list[Arc]:
    """Return the arcs that `walk` follows, each from its parent to its child."""
    return [(a.node, b.node) if b.is_forward else (b.node, a.node) for a, b in pairwise(walk)]


def _iter_moves(
    graph: Adjacencies, query: EffectQuery, conditioned: Nodes, step: Step
) -> Iterator[tuple[Set[int], bool, WalkKind]]:
    """Yield the sets of nodes that can follow `step`, with their `is_forward` and `kind`."""
    children, parents = graph.children[step.node], graph.parents[step.node]
    if step.node in query.exposures:
        causal_children = children & query.outcomes if query.is_direct else children
        yield causal_children, True, WalkKind.CAUSAL
        yield children - causal_children, True, WalkKind.OPEN
        yield parents, False, WalkKind.OPEN
    elif step.kind == WalkKind.BLOCKED_CAUSAL or step.node not in conditioned:
        yield children, True, step.kind
        if not step.is_forward:
            yield parents, False, step.kind
    elif step.is_forward:
        if step.kind == WalkKind.CAUSAL and not query.is_direct:
            yield children, True, WalkKind.BLOCKED_CAUSAL
        yield parents, False, WalkKind.OPEN_COLLIDER

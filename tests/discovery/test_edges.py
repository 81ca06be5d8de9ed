"""The decision of edges from their probabilities and from background knowledge."""

from graphlib import TopologicalSorter
from itertools import combinations

import numpy as np
import pytest

from causaldir.discovery.edges import break_cycles, propose_edge
from causaldir.discovery.knowledge import EdgeList, Knowledge
from causaldir.discovery.links import Link

NO_EDGES = EdgeList([], [])


def build_link(x, y, forward):
    return Link(x, y, 0.9, (forward, 1 - forward), (0.0, 0.0), None)


def test_the_least_probable_direction_of_a_cycle_is_withheld():
    knowledge = Knowledge(list("abc"), {}, NO_EDGES, NO_EDGES)
    links = [build_link("a", "b", 0.99), build_link("c", "b", 0.1), build_link("c", "a", 0.95)]
    edges = break_cycles([propose_edge(link, knowledge, 0.8) for link in links], knowledge)
    assert [(edge.link.x, edge.link.y, edge.reason_code) for edge in edges] == [
        ("a", "b", "score_forward"),
        ("c", "a", "score_forward"),
        ("b", "c", "conflicting_evidence"),
    ]


@pytest.mark.parametrize("seed", range(20))
def test_the_directed_edges_are_acyclic_and_agree_with_the_knowledge(seed):
    rng = np.random.default_rng(seed)
    names = list("abcdefg")
    pairs = list(combinations(names, 2))
    forbidden = [
        pairs[index][:: rng.choice([1, -1])] for index in rng.choice(range(11, 21), 4, False)
    ]
    knowledge = Knowledge(
        names, {"a": 0, "b": 1}, EdgeList([("b", "c")], []), EdgeList(forbidden, [])
    )
    proposed = [propose_edge(build_link(x, y, rng.random()), knowledge, 0.6) for x, y in pairs]
    edges = break_cycles(proposed, knowledge)
    arrows = {(edge.link.x, edge.link.y) for edge in edges if edge.is_directed}
    assert {("a", "b"), ("b", "c"), ("a", "c")} <= arrows
    assert not arrows & set(forbidden)
    undirected = {frozenset(edge.link[:2]) for edge in edges if not edge.is_directed}
    assert not undirected & set(map(frozenset, forbidden))
    TopologicalSorter({name: [x for x, y in arrows if y == name] for name in names}).prepare()

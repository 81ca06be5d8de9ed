"""The implied independences, against d-separation in every set and every orientation."""

from itertools import combinations, product

import networkx as nx
import pytest

from causaldir import ArgumentError, read_graph
from causaldir.graph.graph import Edge, EdgeKind, Graph
from causaldir.graph.implications import Implications, Independence


def simulate_graph(rng, undirected_fraction):
    names = [f"v{index}" for index in rng.permutation(6)]
    probabilities = [0.9 - undirected_fraction, undirected_fraction, 0.1]
    edges = tuple(
        Edge(source, target, list(EdgeKind)[rng.choice(3, p=probabilities)])
        for source, target in combinations(names, 2)
        if rng.random() < 0.45
    )
    latent = frozenset(name for name in names if rng.random() < 0.1)
    selected = frozenset(name for name in names if rng.random() < 0.05) - latent
    return Graph(tuple(names), edges, latent, selected=selected)


def list_orientations(graph):
    directions = [(edge[:2], edge[1::-1]) for edge in graph.get_edges(EdgeKind.UNDIRECTED)]
    dags = [nx.compose(graph.build_dag(), nx.DiGraph(arcs)) for arcs in product(*directions)]
    return list(filter(nx.is_directed_acyclic_graph, dags))


def list_independences(text):
    graph = read_graph(text)
    return Implications(graph, graph.latent).independences


@pytest.mark.parametrize("undirected_fraction", [0, 0.3, 0.6])
def test_a_pair_has_a_test_exactly_if_one_set_separates_it_in_every_orientation(
    rng, undirected_fraction
):
    for _ in range(25):
        graph = simulate_graph(rng, undirected_fraction)
        dags, implications = list_orientations(graph), Implications(graph, graph.latent)
        separators = {frozenset(item[:2]): set(item.given) for item in implications.independences}
        names = sorted(set(graph.nodes) - graph.latent - graph.selected)
        for x, y in combinations(names, 2):
            others = [name for name in names if name not in (x, y)]
            subsets = [
                {*subset, *graph.selected}
                for size in range(5)
                for subset in combinations(others, size)
            ]
            separator = separators.get(frozenset((x, y)))
            assert separator is None or separator in subsets
            is_separated = any(
                all(nx.is_d_separator(dag, x, y, given) for dag in dags)
                for given in (subsets if separator is None else [separator])
            )
            assert is_separated == (separator is not None), graph
        assert bool(implications.blocking_edges) == bool(implications.blocked_pair_count)


def test_a_node_is_tested_given_its_parents_whatever_the_order_of_the_statements():
    expected = [("a", "b", ()), ("a", "d", ("b", "c")), ("b", "c", ("a",))]
    assert list_independences("dag { a -> c -> d; b -> d }") == expected
    assert list_independences("dag { d <- b; d <- c <- a }") == expected


def test_a_repair_has_the_direction_that_explains_the_most_violations():
    implications = Implications(read_graph("dag { a; b -> c }"), ())
    violations = [Independence("a", "c", ("b",)), Independence("a", "b", ())]
    repairs = implications.find_repairs(violations)
    assert (str(repairs[violations[0]]), repairs[violations[0]].other_count) == ("c -> a", 1)
    assert str(repairs[violations[1]]) == "a -> b or b -> a"


def test_too_many_nodes_are_refused():
    with pytest.raises(ArgumentError, match="201 measured nodes"):
        list_independences([(f"v{index}", f"v{index + 1}") for index in range(200)])

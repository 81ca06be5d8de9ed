"""`find_adjustment_sets`, against a brute-force search of sets, paths and orientations."""

import re
from itertools import combinations, pairwise, product

import networkx as nx
import numpy as np
import pytest

from causaldir import ArgumentError, CausaldirWarning, find_adjustment_sets, read_graph
from causaldir.graph.adjustment import AdjustmentProblem
from causaldir.graph.graph import Edge, EdgeKind, Graph

CASE_COUNT = 30


def simulate_graph(rng, node_count, undirected_fraction):
    names = [f"v{index}" for index in rng.permutation(node_count)]
    kinds = list(EdgeKind)
    probabilities = [0.9 - undirected_fraction, undirected_fraction, 0.1]
    edges = tuple(
        Edge(source, target, kinds[rng.choice(3, p=probabilities)])
        for source, target in combinations(names, 2)
        if rng.random() < 0.45
    )
    exposure_index = rng.integers(1, node_count - 1)
    ends = [names.pop(rng.integers(exposure_index + 1, node_count)), names.pop(exposure_index)]
    exposure, outcome = ends if rng.random() < 0.1 else ends[::-1]
    latent = frozenset(name for name in names if rng.random() < 0.15)
    adjusted = frozenset(name for name in names if rng.random() < 0.1) - latent
    return Graph((*ends, *names), edges, latent, adjusted=adjusted), exposure, outcome


def list_orientations(graph):
    dags = []
    directions = [(edge[:2], edge[1::-1]) for edge in graph.get_edges(EdgeKind.UNDIRECTED)]
    for arcs in product(*directions):
        dag = graph.build_dag()
        dag.add_edges_from(arcs)
        dags.append(dag)
    return list(filter(nx.is_directed_acyclic_graph, dags))


def is_valid_set(dag, exposures, outcome, names, effect):
    """Apply the adjustment criterion, or the single-door criterion, to explicit paths."""
    paths = [
        path
        for exposure in exposures
        for path in nx.all_simple_paths(dag, exposure, outcome, 1 if effect == "direct" else None)
        if not set(exposures) & set(path[1:])
    ]
    causal_nodes = {node for path in paths for node in path[1:]}
    if names & causal_nodes.union(*(nx.descendants(dag, node) for node in causal_nodes)):
        return False
    back_door_graph = nx.restricted_view(dag, [], [tuple(path[:2]) for path in paths])
    return nx.is_d_separator(back_door_graph, set(exposures), {outcome}, names)


def list_valid_sets(graph, dags, exposures, outcome, effect):
    candidates = sorted(set(graph.nodes) - graph.latent - {*exposures, outcome})
    return [
        set(names)
        for size in range(len(candidates) + 1)
        for names in combinations(candidates, size)
        if all(is_valid_set(dag, exposures, outcome, set(names), effect) for dag in dags)
    ]


def select_minimal_sets(sets, required):
    sets = [names for names in sets if required <= names]
    return [sorted(names) for names in sets if not any(other < names for other in sets)]


@pytest.mark.parametrize("effect", ["total", "direct"])
@pytest.mark.parametrize("undirected_fraction", [0, 0.35])
def test_sets_agree_with_brute_force(effect, undirected_fraction, rng):
    for _ in range(CASE_COUNT):
        graph, exposure, outcome = simulate_graph(rng, rng.integers(4, 8), undirected_fraction)
        valid_sets = list_valid_sets(graph, list_orientations(graph), [exposure], outcome, effect)
        try:
            actual, message = find_adjustment_sets(graph, exposure, outcome, effect), None
        except ArgumentError as error:
            actual, message = [], str(error)
        assert actual == select_minimal_sets(valid_sets, graph.adjusted), graph
        if message:
            assert any(str(edge) in message for edge in graph.get_edges(EdgeKind.UNDIRECTED))

        problem = AdjustmentProblem(graph, [exposure], [outcome], effect == "direct")
        if valid_sets:
            assert set(problem.find_efficient_set()) in valid_sets
        else:
            assert problem.find_efficient_set() is None
            assert " path " in problem.describe_failure()
        names = {name for name in graph.nodes[2:] if rng.random() < 0.5} - graph.latent
        assert (not problem.describe_biases(names)) == (names in valid_sets), (graph, names)


def test_sets_for_two_exposures_agree_with_brute_force(rng):
    for _ in range(CASE_COUNT):
        graph, exposure, outcome = simulate_graph(rng, 7, 0.1)
        exposures = [exposure, graph.nodes[rng.integers(2, 7)]]
        valid_sets = list_valid_sets(graph, list_orientations(graph), exposures, outcome, "total")
        try:
            actual = find_adjustment_sets(graph, exposures, outcome)
        except ArgumentError:
            actual = []
        assert actual == select_minimal_sets(valid_sets, graph.adjusted - set(exposures)), graph


def test_the_efficient_set_has_the_least_variance_in_linear_models(rng):
    def compute_variance_factor(covariance, exposure, outcome, names):
        indices = [int(name[1:]) for name in (outcome, exposure, *names)]
        block = covariance[np.ix_(indices, indices)]
        return np.linalg.inv(block[1:, 1:])[0, 0] / np.linalg.inv(block)[0, 0]

    comparison_count = 0
    for _ in range(40):
        graph, exposure, outcome = simulate_graph(rng, 7, 0)
        graph = Graph(graph.nodes, tuple(graph.get_edges(EdgeKind.DIRECTED)))
        dag = graph.build_dag()
        if not nx.has_path(dag, exposure, outcome):
            continue
        weights = nx.to_numpy_array(dag, sorted(dag)) * rng.normal(size=(7, 7))
        mixing = np.linalg.inv(np.eye(7) - weights)
        model = mixing.T @ mixing, exposure, outcome
        chosen = AdjustmentProblem(graph, [exposure], [outcome]).find_efficient_set()
        for names in list_valid_sets(graph, [dag], [exposure], outcome, "total"):
            variance = compute_variance_factor(*model, names)
            assert compute_variance_factor(*model, chosen) <= variance * (1 + 1e-9)
            comparison_count += 1
    assert comparison_count > 100


def make_parallel_paths(path_count):
    """Return back-door paths of two nodes each, which have 2 ** `path_count` minimal sets."""
    return "x -> y; " + "; ".join(f"x <- a{i} -> b{i} -> y" for i in range(path_count))


def test_the_number_of_sets_is_capped_with_a_warning():
    assert len(find_adjustment_sets(make_parallel_paths(5), "x", "y", max_sets=32)) == 32
    with pytest.warns(CausaldirWarning, match="more than 50 adjustment sets") as record:
        sets = find_adjustment_sets(make_parallel_paths(49), "x", "y", max_sets=50)
    assert record[0].filename == __file__
    assert len(set(map(tuple, sets))) == 50
    assert {len(names) for names in sets} == {49}


def test_many_undirected_edges_are_not_enumerated():
    chain = " -- ".join(f"v{index}" for index in range(98))
    sets = find_adjustment_sets(f"pdag {{ x <- {chain} -> y; x -> y }}", "x", "y")
    # An inner node may be a collider, but two adjacent nodes cannot both be.
    pairs = sorted(sorted([f"v{index}", f"v{index + 1}"]) for index in range(1, 96))
    assert sets == [["v0"], ["v97"], *pairs]


def test_sets_of_chain_graphs_agree_with_brute_force(rng):
    for _ in range(CASE_COUNT):
        layers = dict(zip("abcd", np.sort(rng.integers(2, size=4)), strict=True))
        layers |= {"x": 2, "y": 3}
        edges = [
            (source, target, "--" if layers[source] == layers[target] else "->")
            for source, target in combinations(layers, 2)
            if rng.random() < 0.4 or source == "x"
        ]
        graph = read_graph(edges)
        valid_sets = list_valid_sets(graph, list_orientations(graph), ["x"], "y", "total")
        assert find_adjustment_sets(graph, "x", "y") == select_minimal_sets(valid_sets, set())


def test_the_search_limit_gives_valid_sets_with_a_warning(monkeypatch):
    monkeypatch.setattr("causaldir.graph.orientations.MAX_SEARCH_COST", 0)
    with pytest.warns(CausaldirWarning, match="Each set is valid under every orientation"):
        assert find_adjustment_sets("x <- a -> y; x -> y; x -- b", "x", "y") == [["a"]]
    with pytest.raises(ArgumentError, match=r"too many undirected edges.*direction to x -- m"):
        find_adjustment_sets("x -- m -> y", "x", "y")


def test_an_undirected_edge_that_prevents_adjustment_is_named():
    expected = (
        "No adjustment set is valid under every orientation of the graph. If x -- m is oriented "
        "as m -> x, the back-door path x <- m -> y is open. Adjusting for 'm' may fail in another "
        "orientation. Give a direction to x -- m."
    )
    with pytest.raises(ArgumentError, match=f"^{re.escape(expected)}$"):
        find_adjustment_sets("pdag { x -- m -> y; x <- a -- b -> y }", "x", "y")
    assert find_adjustment_sets("pdag { x -- m -> y; x <-> y }", "x", "y") == []


def test_node_attributes_give_the_defaults_and_the_conditioned_nodes():
    text = "x [exposure]; y [outcome]; x -> y; x <- a -> c <- b -> y"
    assert find_adjustment_sets(text) == [[]]
    assert find_adjustment_sets(f"{text}; c [adjusted]") == [["a", "c"], ["b", "c"]]
    assert find_adjustment_sets(f"{text}; c [selected]") == [["a"], ["b"]]
    assert find_adjustment_sets(f"{text}; y -> s; s [selected]") == []


def test_labels_that_are_not_strings_name_nodes():
    assert find_adjustment_sets(nx.DiGraph([(0, 1), (0, 2), (1, 2)]), 1, 2) == [["0"]]
    pairs = list(pairwise([("a", 1), ("b", 2)]))
    assert find_adjustment_sets(read_graph(pairs), ("a", 1), ("b", 2)) == [[]]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (("a -> b -> c -> a", "a", "b"), "has a cycle: b -> c -> a -> b"),
        (("dose -> y", "dsoe", "y"), "exposure 'dsoe' is not a node.*Did you mean 'dose'"),
        (("x -> y", "x", "x"), "'x' is both an exposure and an outcome"),
        (("x -> y", "x"), "`outcome` names no node"),
        (("x -> y", "x", "y", "indirect"), "`effect` must be one of"),
        (("x -> y <- z", ["x", "z"], "y", "direct"), "one exposure and one outcome"),
    ],
)
def test_invalid_arguments_are_named(arguments, expected):
    with pytest.raises(ArgumentError, match=expected):
        find_adjustment_sets(*arguments)

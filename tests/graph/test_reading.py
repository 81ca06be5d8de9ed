"""The forms of a graph: the parser, the other readers, and the exports that they read back."""

import pickle
import re
from dataclasses import replace
from itertools import combinations, product
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest

from causaldir import ArgumentError, CausaldirWarning, DataError, orient_pairs, read_graph
from causaldir.graph.graph import NODE_ROLES, Edge, EdgeKind, Graph

NAMES = [
    *("a", "b.1", "2020", "1e-5", "dag", "graph", "node", "constructor", "latent", "größe", "体重"),
    *("birth weight", 'say "y"', "a -> b", "{x}", "[u]", "a;b", "#1", "%fat", "a\\b", "x=1", " a"),
]


def simulate_graph(rng):
    names = [NAMES[index] for index in rng.permutation(len(NAMES))[: rng.integers(1, 8)]]
    edges = [
        Edge(*(pair if rng.random() < 0.8 else pair[::-1]), kind)
        for pair, kind in product(combinations(names, 2), EdgeKind)
        if rng.random() < 0.2
    ]
    roles = {role: frozenset(name for name in names if rng.random() < 0.2) for role in NODE_ROLES}
    positions = {name: tuple(rng.normal(size=2).tolist()) for name in names[::2]}
    return Graph(tuple(names), tuple(edges), positions=positions, **roles)


def get_structure(graph):
    edges = {
        (kind, *(ends if kind == EdgeKind.DIRECTED else sorted(ends)))
        for *ends, kind, _ in graph.edges
    }
    return set(graph.nodes), edges, graph.latent


def test_every_export_is_read_back(rng):
    for _ in range(40):
        graph = simulate_graph(rng)
        assert read_graph(graph.to_dagitty()) == graph
        assert pickle.loads(pickle.dumps(graph)) == graph
        for export in (graph.to_dot(), graph.to_frame(), graph.to_networkx()):
            assert get_structure(read_graph(export)) == get_structure(graph)
        assert replace(read_graph(graph.to_networkx()), edges=graph.edges) == graph
        assert read_graph(replace(graph, latent=frozenset()).to_pairs()).edges == graph.edges


def simulate_chain(rng, depth):
    """Return the text of a random chain of names and groups, with its nodes and its edges."""
    text, nodes, edges, previous_nodes = "", set(), set(), set()
    for index in range(rng.integers(1, 4)):
        if depth and rng.random() < 0.4:
            texts, node_sets, edge_sets = zip(
                *(simulate_chain(rng, depth - 1) for _ in "ab"), strict=True
            )
            operand = "{" + rng.choice([" ", ";", "\r\n", " # note\n"]).join(texts) + "}"
            operand_nodes = set.union(*node_sets)
            edges.update(*edge_sets)
        else:
            name = f"v{rng.integers(10**9)}"
            operand, operand_nodes = rng.choice([name, f'"{name}"']), {name}
        operator, space = str(rng.choice(["->", "<-", "--", "<->"])), rng.choice(["", " ", "\n"])
        text += f"{space}{operator}{space}{operand}" if index else operand
        for ends in product(previous_nodes, operand_nodes):
            ordered = {"->": ends, "<-": ends[::-1]}.get(operator, sorted(ends))
            edges.add(("->" if operator == "<-" else operator, *ordered))
        nodes |= operand_nodes
        previous_nodes = operand_nodes
    return text + rng.choice(["", ' [beta=-1e-3, pos="1,2"]']), nodes, edges


def test_chains_and_groups_expand_to_their_edges(rng):
    for _ in range(100):
        text, nodes, edges = simulate_chain(rng, depth=2)
        assert get_structure(read_graph(f"dag {{ {text} }}")) == (nodes, edges, set())


def test_mutated_text_is_parsed_or_refused_with_a_position(rng):
    error_count = 0
    for _ in range(300):
        characters = list(simulate_graph(rng).to_dagitty())
        for index in rng.integers(len(characters), size=rng.integers(1, 4)):
            characters[index] = str(rng.choice(["", *'{}[]"\\-<>=;,@#\n\x1b a']))
        try:
            graph, message = read_graph("".join(characters)), ""
        except ArgumentError as error:
            graph, message = None, str(error)
        if graph is None:
            error_count += 1
            assert re.search(r"line \d+, column \d+: .*\n.*\n +\^+$|to itself", message)
            assert "\x1b" not in message
        else:
            assert {name for edge in graph.edges for name in edge[:2]} <= set(graph.nodes)
    assert 50 < error_count < 300


def test_an_export_of_the_dagitty_editor_is_read():
    graph = read_graph("""dag {
bb="-3,-0.5,2,1.2"
"Warm-up time" [exposure,pos="-2.000,1.000"]
Fitness [latent,pos="-1.000,-0.250"]
Injury [outcome,pos="1.500,1.000"]
age.group [adjusted]
"Warm-up time" -> Injury [pos="0.100,0.700"]
Fitness -> "Warm-up time"
age.group <-> Injury
}""")
    assert graph.nodes == ("Warm-up time", "Fitness", "Injury", "age.group")
    assert (graph.exposure, graph.outcome) == ({"Warm-up time"}, {"Injury"})
    assert (graph.latent, graph.adjusted) == ({"Fitness"}, {"age.group"})
    assert graph.positions["Fitness"] == (-1, -0.25)
    assert list(map(str, graph.edges))[1:] == ["Fitness -> Warm-up time", "age.group <-> Injury"]


def test_a_syntax_error_underlines_its_position():
    expected = (
        "`graph`, line 3, column 8: expected a name or '{', but found ';'.\n"
        "      b -> ; c\n"
        "           ^"
    )
    with pytest.raises(ArgumentError, match=f"^{re.escape(expected)}$"):
        read_graph("dag {\n  a -> b\n  b -> ; c\n}")


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("dag { a -> b", "column 5: this '{' has no closing"),
        ('dag { "a -> b }', "column 7: this quotation mark is not closed"),
        ("dag { warm-up -> b }", "needs double quotes"),
        ("dag { a => b }", "column 10"),
        ("dag { u [latent] -> b }", "Attributes need their own statement"),
        ("dag { print(1) }", r"found '\('"),
        ("dag { a } b", "expected the end of the text"),
        ("dga { a }", "expected the graph type"),
        ("pag { a -> b }", "a pag is not supported"),
        ("dag { a -- a }", "joins a node to itself"),
        (" ", "has no nodes"),
        ([("a", "b"), "cd"], "index 1 of `graph` must be a pair"),
        ([("a", None)], "needs one name at each end"),
        ([("a", "->", "b")], "has the kind 'b'"),
        (pd.DataFrame({"a": [1]}), "needs one column `from` and one column `to`"),
        (nx.DiGraph([(1, "1")]), "two nodes named '1'"),
        (Path("graph.txt"), "Read the file first"),
        ({"a": ["b"]}, "must be dagitty text"),
    ],
)
def test_invalid_input_is_explained(source, expected):
    with pytest.raises(ArgumentError, match=expected):
        read_graph(source)


def test_input_beyond_a_limit_is_refused():
    first, second = (" ".join(f"{prefix}{index}" for index in range(300)) for prefix in "ab")
    sources = {
        "20 levels": "{" * 10_000,
        "1,000 nodes": [(index, index + 1) for index in range(1000)],
        "50,000 edges": f"{{{first}}} -> {{{second}}}",
        "2,000,000": " " * 2_000_001,
    }
    for limit, source in sources.items():
        with pytest.raises(ArgumentError, match=f"limited to {limit}"):
            read_graph(source)
    assert read_graph("dag {" + "{" * 20 + "a" + "}" * 21).nodes == ("a",)


def test_the_forms_of_one_graph_agree():
    pairs = [("a", "b"), ("b", "c")]
    columns = {"to": ["b", "c"], "from": ["a", "b"], "weight": [1, 2]}
    frames = columns, pd.DataFrame(columns).astype("category"), pl.DataFrame(columns)
    for source in (pairs, iter(pairs), np.array(pairs), nx.DiGraph(pairs), *frames):
        assert read_graph(source) == read_graph("a -> b -> c")
    assert read_graph(nx.Graph(pairs)) == read_graph("a -- b -- c")
    assert read_graph(pd.DataFrame(columns | {"e": ["<->", "--"]})) == read_graph("a <-> b -- c")


def test_a_screen_is_a_graph(base):
    screen = orient_pairs(base[["x", "y"]], tiers=["x", "y"])
    assert read_graph(screen).edges == (("x", "y", "->", "assumed"),)
    assert screen.to_pairs() == list(screen.to_networkx().edges) == [("x", "y")]
    assert screen.to_frame().to_dict("records") == [{"from": "x", "to": "y", "kind": "->"}]


def test_pairs_warn_that_they_cannot_mark_latent_nodes():
    with pytest.warns(CausaldirWarning, match="cannot mark 'u' as latent"):
        assert read_graph("u [latent]; u -> a -- b").to_pairs() == [("u", "a"), ("a", "b", "--")]


def test_a_node_that_is_not_a_column_gets_the_nearest_name():
    read_graph("u [latent]; u -> 1").check_columns([1])
    with pytest.raises(DataError, match=r"'wieght' is not a column.*Did you mean 'weight'\?"):
        read_graph("wieght -> y").check_columns(["weight", "y"])

"""`validate_graph`: its verdicts, its result and its errors."""

import json
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.multitest import multipletests

from causaldir import ArgumentError, CausaldirWarning, DataError, validate_graph

CHAIN = "dag { a -> b -> c -> d }"
TRUE_GRAPH = "dag { a -> b -> c -> d; a -> d }"


@pytest.fixture
def data(rng):
    a, b, c, d = rng.normal(size=(4, 400))
    b += np.tanh(2 * a)
    c += b**2 / 2
    d += c - 0.8 * a
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": d})


def test_a_missing_edge_is_the_largest_violation_and_its_repair_passes(data):
    result = validate_graph(data, CHAIN)
    assert (result.verdict, result.reason_code) == ("rejected", "independence_violated")
    table = result.tidy()
    row = table.iloc[0]
    assert (row.x, row.y, row.given, row.n, row.missing_edge) == ("a", "d", "c", 400, "a -> d")
    assert row.conf_low < row.estimate < row.conf_high < 0
    assert result.p_value == table.p_adjusted.min()
    np.testing.assert_allclose(table.p_adjusted, multipletests(table.p_value, method="holm")[1])
    assert "Adding a -> d would explain the largest violation, and at least 1" in " ".join(
        result.summary().paragraphs
    )
    repaired = validate_graph(data, [*result.to_pairs(), ("a", "d")])
    assert (repaired.verdict, repaired.reason_code) == ("not_rejected", "no_violation_found")
    assert "cannot be told apart" in repr(repaired)


def test_every_form_of_a_graph_gives_the_same_result(data):
    expected = validate_graph(data, CHAIN)
    pairs = [("c", "d"), ("b", "c"), ("a", "b")]
    for graph in (pairs, nx.DiGraph(pairs), pd.DataFrame(pairs, columns=["from", "to"]), expected):
        assert validate_graph(data, graph) == expected


@pytest.mark.parametrize("graph", [CHAIN, TRUE_GRAPH, "dag { a -> b }", "dag { u [latent] }"])
def test_a_result_survives_json_and_pickle_and_prints_within_80_columns(data, graph):
    result = validate_graph(data, graph, seed=1)
    assert json.loads(json.dumps(result, allow_nan=False)) == result
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
    assert max(map(len, repr(result).splitlines())) <= 80
    assert len(result.tidy()) == result.glance().n_tests.item()
    assert result.tidy().p_adjusted.dtype == float


@pytest.mark.parametrize(
    ("graph", "undirected_edges"),
    [
        ("dag { a -> b -> c; a -> c }", []),
        ("dag { u [latent]; u -> {a b c} }", []),
        ("dag { a -> b -> c; b <-> c }", []),
        ("pdag { a -> b -- c }", ["b -- c"]),
    ],
)
def test_a_graph_without_independences_says_so(data, graph, undirected_edges):
    result = validate_graph(data, graph)
    assert (result.verdict, result.reason_code) == ("not_rejected", "nothing_testable")
    assert result.p_value is None
    assert "implies nothing testable" in repr(result)
    assert result.undirected_edges == undirected_edges
    assert all(edge in result.notes[0] for edge in undirected_edges)


def test_a_selected_collider_need_not_be_a_column_and_leaves_no_test(data):
    assert validate_graph(data, "dag { s [selected]; a -> s <- d }").n_tests == 0


def test_missing_values_and_their_codes_are_deleted_test_by_test(data):
    data.loc[:49, "b"] = np.nan
    data.loc[390:, "d"] = -999
    with pytest.warns(CausaldirWarning, match="'d' is -999 in 10 rows"):
        rows = validate_graph(data, CHAIN).rows
    assert {row["x"] + row["y"]: row["n"] for row in rows} == {"ac": 350, "ad": 390, "bd": 340}


def test_the_codes_of_a_nominal_variable_do_not_affect_its_test(data, rng):
    codes = rng.integers(4, size=len(data))
    data["a"] += codes == 2
    labeled = validate_graph(data.assign(g=np.array(list("wxyz"))[codes]), "dag { a; g }").rows[0]
    permuted = data.assign(g=np.array([3, 0, 1, 2])[codes])
    declared = validate_graph(permuted, "dag { a; g }", types={"g": "nominal"}).rows[0]
    assert (labeled["y_level"], declared["y_level"]) == ("y", "1")
    assert labeled["estimate"] == pytest.approx(declared["estimate"])
    assert labeled["conf_low"] > 0


def test_cluster_removes_shared_intercepts_and_compares_a_cluster_level_node_by_means(data, rng):
    sites = np.arange(len(data)) % 40
    intercepts, policy = rng.normal(size=(2, 40))[:, sites]
    data = data.assign(site=sites, a=data.a + 2 * intercepts, e=rng.normal(intercepts), p=policy)
    assert validate_graph(data, "dag { a; e; p }").verdict == "rejected"
    result = validate_graph(data, "dag { a; e; p }", cluster="site")
    assert (result.verdict, result.n_tests, result.n_clusters) == ("not_rejected", 3, 40)
    assert "cluster means: 'p'" in result.notes[0]
    result = validate_graph(data.assign(p=intercepts), "dag { a; p }", cluster="site")
    assert result.verdict == "rejected"


@pytest.mark.parametrize(
    ("column", "reason_code"),
    [
        (lambda data: 1.0, "no_variation"),
        (lambda data: 2 * data.b + 1, "no_variation"),
        (lambda data: data.c.where(data.index < 10), "too_few_rows"),
        (lambda data: np.nan, "too_few_rows"),
    ],
)
def test_an_impossible_test_is_skipped_with_a_warning(data, column, reason_code):
    with pytest.warns(CausaldirWarning, match="1 independence could not be tested"):
        result = validate_graph(data.assign(c=column), "dag { a -> b -> c }")
    assert result.reason_code == "insufficient_data"
    assert result.skipped[0]["reason_code"] == reason_code


def test_invalid_input_names_the_culprit(data):
    with pytest.raises(ArgumentError, match=r"cycle: . -> . -> ."):
        validate_graph(data, "dag { a -> b -> a }")
    with pytest.raises(DataError, match="Did you mean 'dose'"):
        validate_graph(data.assign(dose=data.a), "dag { dos -> b }")
    with pytest.raises(DataError, match="'c' is infinite in 400 rows"):
        validate_graph(data.assign(c=np.inf), CHAIN)
    with pytest.raises(DataError, match="has 5 rows"):
        validate_graph(data.head(), CHAIN)
    with pytest.raises(ArgumentError, match="cannot also be a node"):
        validate_graph(data, CHAIN, cluster="a")
    with pytest.raises(ArgumentError, match="`alpha`"):
        validate_graph(data, CHAIN, alpha=5)

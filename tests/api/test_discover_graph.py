"""`discover_graph`, as a user calls it."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config

import causaldir
from causaldir import ArgumentError, CausaldirWarning, DataError, discover_graph

TRUE_EDGES = {("a", "c"), ("b", "c"), ("c", "d"), ("d", "e")}


def simulate_collider(n=500, seed=0):
    """Simulate `TRUE_EDGES`, with curves and uniform noise, and an unrelated column f."""
    a, b, c, d, e, f = np.random.default_rng(seed).uniform(-1.7, 1.7, (6, n))
    c = np.tanh(1.5 * a) + 0.8 * b + 0.5 * c
    d = c + 0.3 * c**2 + d
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": d, "e": 2 * d + 1.5 * e, "f": f})


def simulate_gaussian_chain(n=400, seed=0):
    """Simulate a -> b -> c, whose directions the data cannot show."""
    noise = np.random.default_rng(seed).normal(size=(n, 3))
    return pd.DataFrame(noise.cumsum(axis=1), columns=["a", "b", "c"])


def get_arrows(graph):
    return {(edge["x"], edge["y"]) for edge in graph.edges if edge["verdict"] == "forward"}


def get_links(graph):
    return {"".join(sorted([edge["x"], edge["y"]])) for edge in graph.edges}


@pytest.fixture(scope="module")
def data():
    return simulate_collider()


@pytest.fixture(scope="module")
def graph(data):
    return discover_graph(data)


def test_a_frame_that_fits_gets_its_graph(graph):
    assert get_arrows(graph) == TRUE_EDGES
    assert len(graph.edges) == len(TRUE_EDGES)
    assert {edge["rests_on"] for edge in graph.edges} == {"whole graph"}
    assert graph.probability_fit > 0.8


def test_probabilities_are_those_of_the_link_times_the_direction(graph):
    matrix = graph.probabilities
    assert list(matrix.index) == list(matrix.columns) == graph.columns
    for edge in graph.edges:
        expected = edge["probability_link"] * edge["probability_direction"]
        assert matrix.loc[edge["x"], edge["y"]] == pytest.approx(expected)
    assert (matrix + matrix.T.to_numpy()).to_numpy().max() <= 1
    assert not np.diag(matrix).any()


def test_a_linear_gaussian_chain_has_its_links_and_no_direction():
    graph = discover_graph(simulate_gaussian_chain())
    assert get_links(graph) == {"ab", "bc"}
    assert {edge["reason_code"] for edge in graph.edges} == {"linear_gaussian"}
    assert graph.tidy().estimate.isna().all()


def test_unrelated_columns_give_an_empty_graph(rng):
    graph = discover_graph(pd.DataFrame(rng.normal(size=(200, 3))))
    assert graph.edges == []
    assert {"x", "y", "verdict", "estimate"} <= set(graph.tidy())
    assert list(graph.probabilities.index) == [0, 1, 2]
    assert "No two columns seem directly linked" in str(graph)


def test_the_indicators_of_a_latent_variable_get_no_direction(rng):
    latent = rng.gamma(2, size=(1000, 1))
    items = latent ** rng.uniform(0.7, 1.5, 5) * np.exp(0.4 * rng.normal(size=(1000, 5)))
    graph = discover_graph(pd.DataFrame(items))
    assert graph.edges
    assert graph.probability_fit < 0.5
    assert not get_arrows(graph)


def test_the_order_of_rows_and_columns_and_the_units_change_nothing(rng):
    data = simulate_collider(200).round(1).mask(rng.random((200, 6)) < 0.05)
    changed = data.sample(frac=1, random_state=1).iloc[:, ::-1] * [10, 1e-3, 7, 1e5, 1, 0.3] + 5
    first, second = discover_graph(data), discover_graph(changed)
    assert get_arrows(first) == get_arrows(second)
    assert get_links(first) == get_links(second)
    reordered = second.probabilities.loc[first.columns, first.columns]
    assert reordered.to_numpy() == pytest.approx(first.probabilities.to_numpy(), abs=0.01)


def test_threads_give_the_same_result(data, graph):
    assert discover_graph(data, n_jobs=2) == graph


@pytest.mark.slow
def test_dask_gives_the_same_result(data, graph):
    distributed = pytest.importorskip("distributed")
    options = {"processes": False, "n_workers": 1, "dashboard_address": None}
    with distributed.Client(**options), parallel_config(backend="dask"):
        assert discover_graph(data, n_jobs=2) == graph


def test_the_result_survives_pickle_and_strict_json(graph):
    assert json.loads(json.dumps(graph, allow_nan=False)) == graph
    restored = pickle.loads(pickle.dumps(graph))
    assert str(restored) == str(graph)
    pd.testing.assert_frame_equal(restored.tidy(), graph.tidy())
    assert graph.glance().loc[0, ["edges", "learnt", "undirected"]].tolist() == [4, 4, 0]
    assert str(graph).isascii()
    assert max(map(len, str(graph).splitlines())) <= 80


def test_incomplete_rows_are_kept(data, rng):
    incomplete = data.mask(rng.random(data.shape) < 0.12)
    graph = discover_graph(incomplete)
    assert (graph.n, graph.n_imputed) == (len(data), incomplete.isna().sum().sum())
    assert get_links(graph) == {"ac", "bc", "cd", "de"}


def test_every_type_is_a_node_and_the_other_columns_are_named(rng):
    n = 300
    x = rng.normal(size=n)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=n), "D")
    data = pd.DataFrame(
        {
            "x": x,
            "flag": x + rng.normal(size=n) > 0,
            "group": np.array(["u", "w", "v"])[np.digitize(x + rng.normal(size=n), [-1, 1])],
            "count": rng.poisson(np.exp(x / 2)),
            "date": days,
            "date_text": days[::-1].strftime("%Y-%m-%d"),
            "row": range(n),
            "name": [f"person {index}" for index in range(n)],
            "constant": 1.0,
            "empty": np.nan,
        }
    )
    graph = discover_graph(data)
    assert graph.columns == ["x", "flag", "group", "count", "date", "date_text"]
    assert list(graph.left_out) == ["row", "name", "constant", "empty"]
    assert "row numbers" in graph.left_out["row"]
    assert "is constant" in graph.left_out["constant"]
    assert get_links(graph) == {"flagx", "groupx", "countx"}


def test_missing_value_codes_and_copies_of_rows_are_set_aside(data):
    messy = pd.concat([data, data[:100]], ignore_index=True)
    messy.loc[200:210, "f"] = -999
    with pytest.warns(CausaldirWarning) as caught:
        graph = discover_graph(messy)
    assert len(caught) == 2
    assert (graph.n, graph.n_imputed) == (len(data), 11)
    assert get_arrows(graph) == TRUE_EDGES


def test_a_series_gets_a_note_and_no_direction_between_its_trends(rng):
    walks = pd.DataFrame(rng.normal(size=(300, 3)).cumsum(axis=0), columns=["a", "b", "c"])
    dated = walks.assign(date=pd.date_range("2000", periods=300)).sample(frac=1, random_state=0)
    for data in (walks, dated):
        graph = discover_graph(data)
        assert any("time series" in note for note in graph.notes)
        assert {x for x, _ in get_arrows(graph)} <= {"date"}


def test_adjust_removes_the_links_that_a_covariate_makes(rng):
    z, a, b, c = rng.normal(size=(4, 300))
    data = pd.DataFrame({"z": z, "a": z**2 + a, "b": z**2 + b, "c": c + a, "copy": 2 * z})
    assert "ab" in get_links(discover_graph(data, ["a", "b", "c"]))
    graph = discover_graph(data, adjust=["z"])
    assert get_links(graph) == {"ac"}
    assert "determined by `adjust`" in graph.left_out["copy"]
    assert causaldir.find_adjustment_sets(graph, "b", "c") == [["z"]]


def test_clusters_are_absorbed_and_a_cluster_level_column_is_compared_with_means(rng):
    ids = np.repeat(np.arange(60), 6)
    shared, dose, unrelated = rng.normal(size=(3, 60))[:, ids]
    a, b, c = rng.normal(size=(3, len(ids)))
    columns = {"a": 2 * shared + a, "b": 2 * shared + b, "c": c + a + 3 * dose}
    data = pd.DataFrame(columns | {"id": ids, "dose": dose, "w": unrelated})
    graph = discover_graph(data, cluster="id")
    assert get_links(graph) == {"ac", "cdose"}
    few = discover_graph(data[data.id < 15], cluster="id")
    assert list(few.left_out) == ["dose", "w"]


def test_tiers_direct_the_links_and_leave_the_other_columns_free():
    graph = discover_graph(simulate_gaussian_chain(), tiers=[["c"], ["b"]])
    assert get_links(graph) == {"ab", "bc"}
    assert graph.edges[0] | {"probability_link": 1} == {
        "x": "c",
        "y": "b",
        "verdict": "forward",
        "probability_link": 1,
        "probability_direction": 1,
        "rests_on": "tiers",
        "reason_code": "background_knowledge",
        "notes": [],
    }
    assert graph.probabilities.loc["b", "c"] == 0


def test_required_and_forbidden_edges_override_the_data(data):
    required = "dag { f -> a; b -- f }"
    forbidden = pd.DataFrame({"from": ["d", "a", "c"], "to": ["e", "c", "a"]})
    graph = discover_graph(data, required=required, forbidden=forbidden)
    sources = {(edge["x"], edge["y"]): edge["rests_on"] for edge in graph.edges}
    assert (sources["f", "a"], sources["e", "d"]) == ("required", "forbidden")
    assert "bf" in get_links(graph)
    assert "ac" not in get_links(graph)
    assert graph.probabilities.loc["f", "a"] == 1
    assert graph.probabilities.loc["d", "e"] == graph.probabilities.loc["c", "a"] == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"required": [("a", "b")], "forbidden": [("a", "b")]}, "'a' -> 'b' is in both"),
        ({"required": "dag { a -- b }", "forbidden": "dag { b -- a }"}, "has both directions"),
        ({"required": [("b", "a")], "tiers": [["a"], ["b"]]}, "`tiers` puts 'a' before 'b'"),
        ({"required": [("a", "b"), ("b", "a")]}, "has a cycle"),
        ({"required": [("b", "c"), ("c", "a")], "tiers": [["a"], ["b"]]}, r"'b' \(tiers\)"),
        ({"required": "dag { a <-> b }"}, "unmeasured"),
        ({"forbidden": [("a", "B")]}, "Did you mean 'b'"),
        ({"required": [("a", "f")], "columns": ["a", "b"]}, "add it to `columns`"),
    ],
)
def test_contradictory_knowledge_is_named(data, arguments, message):
    with pytest.raises(ArgumentError, match=message):
        discover_graph(data, **arguments)


@pytest.mark.parametrize(
    ("shape", "message"),
    [((30, 201), "200 columns"), ((200_001, 2), "200,000 rows"), ((10, 3), "at least 20")],
)
def test_a_frame_past_a_limit_is_refused(rng, shape, message):
    with pytest.raises(DataError, match=message):
        discover_graph(pd.DataFrame(rng.random(shape)))


def test_the_effect_of_an_edge_is_adjusted_for_its_confounder(rng):
    z, x, y = rng.normal(size=(3, 600))
    x += z
    data = pd.DataFrame({"z": z, "x": x, "y": y + x + 2 * z})
    graph = discover_graph(data, tiers=[["z"], ["x"], ["y"]])
    row = graph.tidy().set_index(["x", "y"]).loc["x", "y"]
    expected = causaldir.estimate_effect(data, "y ~ x", adjust=["z"]).tidy().iloc[0]
    assert row.estimate == pytest.approx(expected.estimate)
    assert row.conf_low < np.subtract(*np.quantile(x, [0.75, 0.25])) < row.conf_high


def test_an_effect_that_depends_on_an_undirected_edge_is_left_out_and_the_edge_is_named(rng):
    z, x, y = rng.normal(size=(3, 600))
    x += z
    data = pd.DataFrame({"z": z, "x": x, "y": y + x + 2 * z})
    table = discover_graph(data, tiers=[["z", "x"], ["y"]]).tidy()
    assert table.estimate.isna().all()
    assert table.notes[table.verdict == "forward"].str.contains("x -- z|z -- x").all()


def test_the_result_is_a_graph_for_the_other_functions(data, graph):
    assert set(graph.to_pairs()) == TRUE_EDGES
    assert causaldir.validate_graph(simulate_collider(seed=1), graph).verdict == "not_rejected"
    assert causaldir.find_adjustment_sets(graph, "c", "e") == [[]]
    expected = causaldir.estimate_effect(data, "c ~ a", graph=graph).tidy().estimate[0]
    row = graph.tidy().set_index(["x", "y"]).loc["a", "c"]
    assert (row.estimate, row.adjustment_set) == (pytest.approx(expected), "b")


def test_assumed_learnt_and_undirected_edges_differ_in_the_exports(data):
    graph = discover_graph(data, required="dag { a -> c; f -- e }")
    origins = {(edge.source, edge.target): edge.origin for edge in graph.graph.edges}
    assert (origins["a", "c"], origins["c", "d"]) == ("assumed", "learnt")
    assert '"a" -> "c" [style=dashed]' in graph.to_dot()
    assert graph.to_dagitty().startswith("pdag")


def test_columns_that_determine_each_other_are_named(rng):
    a, b = rng.normal(size=(2, 100))
    graph = discover_graph(pd.DataFrame({"a": a, "e": np.exp(a), "b": b}))
    assert [edge["reason_code"] for edge in graph.edges] == ["deterministic"]
    assert "keep only one" in graph.notes[0]

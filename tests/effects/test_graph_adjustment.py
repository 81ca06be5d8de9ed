"""`estimate_effect(graph=)`: the set that it chooses, and the sets that it refuses."""

import ast
import json
import pickle

import numpy as np
import pandas as pd
import pytest

from causaldir import ArgumentError, CausaldirWarning, DataError, estimate_effect

ROW_COUNT = 400
GRAPH = "dag { i -> x; z -> {x y}; x -> m -> y; p -> y; {x y} -> c -> d; m -> k }"


@pytest.fixture
def data(rng):
    noise = pd.DataFrame(rng.normal(size=(ROW_COUNT, 9)), columns=list("izpxmycdk"))
    frame = noise[["i", "z", "p"]].copy()
    frame["x"] = frame.i + frame.z**2 + noise.x
    frame["m"] = frame.x + noise.m
    frame["y"] = 2 * frame.m + 3 * frame.z**2 + 3 * frame.p + noise.y
    frame["c"] = frame.x + frame.y + noise.c
    return frame.assign(d=frame.c + noise.d, k=frame.m + noise.k)


def test_the_optimal_set_is_adjusted_for_flexibly_and_printed(data):
    result = estimate_effect(data, "y ~ x", graph=GRAPH, contrast=(0, 1))
    assert (result.adjustment_set, result.adjust) == (["p", "z"], "~ s(p) + s(z)")
    assert result.conf_low < 2 < result.conf_high
    minimal = estimate_effect(data, "y ~ x", ["z"], graph=GRAPH, contrast=(0, 1))
    assert result.std_error < 0.8 * minimal.std_error
    assert "graph:  {p, z} was chosen as a valid adjustment set" in str(result)
    assert "graph:  {z} leaves no biasing path open" in str(minimal)
    assert str(pickle.loads(pickle.dumps(result))) == str(result)
    assert json.loads(json.dumps(result, allow_nan=False)) == result


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        ("x -> y; i -> x", []),
        ("x -> y; x <- i <- z -> p -> y; p [latent]", ["z"]),
        ("x -> y; x <- z <-> y; p -> z", ["p", "z"]),
        ("x -> y; x <- i -- z -> y", ["z"]),
        ("x -> y; x <- z -> y -- c", ["z"]),
    ],
)
def test_latent_nodes_and_undirected_edges_change_the_set(data, graph, expected):
    result = estimate_effect(data, "y ~ x", graph=graph)
    assert result.adjustment_set == expected
    assert result.estimate == estimate_effect(data, "y ~ x", adjust=expected).estimate


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        ("x -> y; x <- u -> y; u [latent]", "back-door path x <- u -> y is open"),
        ("x -> y; x <-> y", "back-door path x <-> y is open"),
        ("x -> y; x <-> z <-> y; z -> y", "back-door path x <-> z -> y is open. But 'z' is a"),
        ("y -> x", "back-door path x <- y is open"),
        ("x -- y", "Give a direction to x -- y"),
        ("x -> y -> z -> x", "has a cycle"),
        ("x -> y; x [latent]", "declares it latent"),
        ("z -> y", "exposure 'x' is not a node"),
    ],
)
def test_a_graph_without_a_valid_set_is_refused(data, graph, expected):
    with pytest.raises(ArgumentError, match=expected):
        estimate_effect(data, "y ~ x", graph=graph)


@pytest.mark.parametrize(
    ("adjust", "expected"),
    [
        ("~ s(z) + m", "'m' is a mediator, on the causal path x -> m -> y"),
        (["m"], "'m' is a mediator.*back-door path x <- z -> y"),
        (["z", "k"], "'k' is caused by the mediator 'm'"),
        ("~ z + I(c^2)", "'c' is a collider, so conditioning on it opens the path x -> c <- y"),
        (["z", "d"], "'d' is caused by the collider 'c'"),
        ([], "back-door path x <- z -> y is open"),
    ],
)
def test_an_invalid_set_is_refused_with_a_valid_one(data, adjust, expected):
    with pytest.raises(ArgumentError, match=expected) as error_info:
        estimate_effect(data, "y ~ x", adjust, graph=GRAPH)
    hint = ast.literal_eval(str(error_info.value).split("adjust=")[1].rstrip("."))
    assert estimate_effect(data, "y ~ x", hint, graph=GRAPH).adjustment_set == hint


def test_a_covariate_outside_the_graph_warns(data):
    with pytest.warns(CausaldirWarning, match="no node for 'p'"):
        estimate_effect(data, "y ~ x", ["z", "p"], graph="x <- z -> y; x -> y")


def test_a_misspelt_node_gets_the_nearest_column(data):
    with pytest.raises(DataError, match="Did you mean 'weight'"):
        estimate_effect(data.assign(weight=data.z), "y ~ x", graph="x -> y <- wieght")


def test_an_incomplete_column_is_omitted_only_if_that_is_valid_and_saves_many_rows(data):
    def estimate_with_missing_values(name, count):
        incomplete = data.assign(**{name: data[name].mask(data.index < count)})
        return estimate_effect(incomplete, "y ~ x", graph=GRAPH)

    assert estimate_with_missing_values("p", 20).adjustment_set == ["p", "z"]
    assert estimate_with_missing_values("z", 150).adjustment_set == ["p", "z"]
    result = estimate_with_missing_values("p", 150)
    assert (result.adjustment_set, result.n) == (["z"], ROW_COUNT)
    assert "A valid set without 'p' was chosen" in " ".join(result.notes)


def test_names_and_types_of_any_kind_are_adjusted_for(data, rng):
    data = data.rename(columns={"z": "log(age) `y`", "p": 2020})
    data["site"] = rng.integers(12, size=ROW_COUNT)
    graph = [(name, "y") for name in ("x", "log(age) `y`", 2020, "site")]
    result = estimate_effect(data, "I(y > 5) ~ x", graph=graph, types={"site": "nominal"})
    assert result.adjustment_set == ["2020", "log(age) `y`", "site"]
    assert result.adjust.endswith("factor(site)")


def test_subgroups_are_conditioned_on(data):
    data = data.assign(g=np.arange(ROW_COUNT) % 2)
    result = estimate_effect(data, "y ~ x", by="g", graph="{g z} -> {x y}; x -> y")
    assert result.adjustment_set == result.results[0].adjustment_set == ["z"]
    assert "{z} was chosen" in str(result)
    with pytest.raises(ArgumentError, match=r"'g' is a mediator.*through `by`"):
        estimate_effect(data, "y ~ x", by="g", graph="x -> g -> y")


def test_a_cluster_blocks_a_path_only_in_an_analysis_within_clusters(data):
    data = data.assign(site=np.arange(ROW_COUNT) % 40)
    options = {"cluster": "site", "graph": "site -> {x y}; x -> y"}
    assert estimate_effect(data, "y ~ x", **options).adjustment_set == []
    data["x"] = data.groupby("site").x.transform("mean")
    with pytest.raises(ArgumentError, match="back-door path x <- site -> y is open"):
        estimate_effect(data, "y ~ x", **options)


def test_a_lagged_term_does_not_stand_for_its_column(data):
    data = data.assign(t=np.arange(ROW_COUNT))
    with pytest.raises(ArgumentError, match="back-door path x <- z -> y is open"):
        estimate_effect(data, "y ~ x", "~ lag(z)", time="t", graph=GRAPH)
    with pytest.raises(ArgumentError, match="one column without a lag"):
        estimate_effect(data, "y ~ lag(x)", time="t", graph=GRAPH)


def test_a_graph_without_a_causal_path_is_noted(data):
    result = estimate_effect(data, "y ~ x", graph="x <- z -> y")
    assert "implies that the effect is 0" in " ".join(result.notes)

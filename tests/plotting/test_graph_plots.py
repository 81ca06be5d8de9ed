"""The layered plot of a graph."""

from itertools import combinations

import matplotlib.pyplot as plt
import networkx as nx
import pandas as pd
import pytest
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch
from matplotlib.path import Path

from causaldir import ArgumentError, plot, validate_graph
from causaldir.graph.graph import Edge, EdgeKind, EdgeOrigin, Graph


@pytest.fixture(autouse=True)
def close_figures():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def get_patches(figure, patch_type):
    return [patch for patch in figure.axes[0].patches if isinstance(patch, patch_type)]


def get_caption(figure):
    return figure.axes[0].texts[0].get_text().replace("\n", " ")


@pytest.mark.parametrize("node_count", [5, 30])
def test_causes_are_above_effects_and_nothing_overlaps_a_node(rng, node_count):
    names = [f"$\\v{index}$" + "_long_name" * (index % 4) for index in range(node_count)]
    edges = [
        Edge(source, target, list(EdgeKind)[rng.choice(3, p=[0.7, 0.2, 0.1])])
        for source, target in combinations(names, 2)
        if rng.random() < 3 / node_count
    ]
    figure = plot(Graph(tuple(names), tuple(edges)))
    figure.draw_without_rendering()
    boxes = [patch.get_window_extent() for patch in get_patches(figure, FancyBboxPatch)]
    box_by_name = dict(zip(names, boxes, strict=True))
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
    for name, text in zip(names, figure.axes[0].texts[1:], strict=True):
        assert text.get_text().replace("\n", "") == name
        assert box_by_name[name].width > text.get_window_extent().width
    for edge, patch in zip(edges, get_patches(figure, FancyArrowPatch), strict=True):
        if edge.kind == EdgeKind.DIRECTED:
            assert box_by_name[edge.source].y0 > box_by_name[edge.target].y1
        path = Path(patch.get_path().to_polygons(patch.get_transform(), closed_only=False)[0])
        others = [box for name, box in box_by_name.items() if name not in edge[:2]]
        assert not any(path.intersects_bbox(box, filled=False) for box in others)


def test_learnt_assumed_and_undirected_edges_differ():
    edges = (
        Edge("a", "b", origin=EdgeOrigin.LEARNT),
        Edge("b", "c", origin=EdgeOrigin.ASSUMED),
        Edge("c", "d", EdgeKind.UNDIRECTED),
    )
    figure = plot(Graph(tuple("abcd"), edges))
    assert len({patch.get_edgecolor() for patch in get_patches(figure, FancyArrowPatch)}) == 3
    assert all(word in get_caption(figure) for word in ("learnt", "assumed", "no direction"))


def test_a_violation_is_an_extra_line_in_the_given_axes(rng):
    a, b, c = rng.normal(size=(3, 200)).cumsum(axis=0)
    result = validate_graph({"a": a, "b": b, "c": c}, "dag { b <- a -> c }")
    figure, axes = plt.subplots()
    assert plot(result, ax=axes) is figure
    assert axes.get_title() == "Rejected: 1 of 1 independence violated"
    assert len(get_patches(figure, FancyArrowPatch)) == 3
    assert "violations" in get_caption(figure)


def test_every_form_of_a_graph_is_drawn_and_a_cycle_is_named():
    pairs = [("a", "b"), ("b", "a")]
    frame = pd.DataFrame(pairs, columns=["from", "to"])
    for graph in ("dag { a -> b -> a }", pairs, nx.DiGraph(pairs), frame):
        assert get_caption(plot(graph)).startswith("Cycle: ")


@pytest.mark.parametrize(("node_count", "message"), [(0, "no nodes"), (201, "limited to 200")])
def test_an_empty_or_oversized_graph_is_refused(node_count, message):
    with pytest.raises(ArgumentError, match=message):
        plot(Graph(tuple(map(str, range(node_count))), ()))

"""The layered layout of a graph (Sugiyama, Tagawa and Toda 1981). Nodes are indices from 0."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import networkx as nx
import numpy as np
from scipy.optimize import isotonic_regression

from causaldir.core.arrays import Floats

Link = tuple[int, int]

_SWEEP_COUNT = 12  # of the barycentre heuristic, which seldom improves after that many
_NODE_GAP = 16.0  # in points, between adjacent nodes
_EDGE_GAP = 9.0  # in points, between adjacent edges that pass through a layer
_DUMMY_WEIGHT = 4.0  # relative to a node; keeps long edges straight
_MIN_ISOLATED_PER_LAYER = 6


class Layout(NamedTuple):
    """The vertices: the nodes, and then a dummy for each layer that a link passes through."""

    layers: list[int]
    """The layer of each vertex, from 0 at the top."""
    x: Floats
    """The centre of each vertex."""
    routes: list[list[int]]
    """The vertices of each link, from its first node to its second."""


def compute_layout(
    widths: Sequence[float],
    arcs: Sequence[Link],
    undirected: Sequence[Link],
    links: Sequence[Link],
) -> Layout:
    """Arrange nodes of `widths` so that `arcs` point down, and route each of `links`.

    The ends of an `undirected` edge are in different layers. Other links do not affect the layers.
    """
    layers = _assign_layers(len(widths), arcs, undirected, links)
    routes = []
    for first, second in links:
        step = 1 if layers[second] > layers[first] else -1
        crossed_layers = range(layers[first] + step, layers[second], step)
        routes.append([first, *range(len(layers), len(layers) + len(crossed_layers)), second])
        layers += crossed_layers
    neighbors: list[list[int]] = [[] for _ in layers]
    for route in routes:
        for first, second in pairwise(route):
            neighbors[first].append(second)
            neighbors[second].append(first)
    orders = _order_layers(layers, neighbors)
    return Layout(layers, _assign_coordinates(orders, neighbors, widths), routes)


def _assign_layers(
    node_count: int, arcs: Sequence[Link], undirected: Sequence[Link], links: Sequence[Link]
) -> list[int]:
    """Assign layers by the longest path, and then move nodes down where that shortens edges."""
    dag = nx.empty_graph(node_count, nx.DiGraph)
    for source, target in arcs:  # the last arc of a cycle points up
        if not nx.has_path(dag, target, source):
            dag.add_edge(source, target)
    order = list(nx.topological_sort(dag))
    skeleton = nx.Graph(list(undirected))
    layers: dict[int, int] = {}
    for node in order:
        layer = max((layers[parent] + 1 for parent in dag.predecessors(node)), default=0)
        occupied = {layers.get(neighbor) for neighbor in skeleton.adj.get(node, ())}
        while layer in occupied:
            layer += 1
        layers[node] = layer
    dag.add_edges_from(sorted(edge, key=layers.__getitem__) for edge in skeleton.edges)
    for node in sorted(order, key=layers.__getitem__, reverse=True):
        if dag.out_degree(node) > dag.in_degree(node):
            layers[node] = min(layers[child] for child in dag.successors(node)) - 1

    isolated = sorted(set(order).difference(*links))
    connected_layers = [layers[node] for node in set(order).difference(isolated)]
    sizes = np.bincount(connected_layers)
    per_layer = max(int(sizes.max(initial=0)), _MIN_ISOLATED_PER_LAYER)
    for index, node in enumerate(isolated):
        layers[node] = len(sizes) + index // per_layer
    ranks = {layer: rank for rank, layer in enumerate(sorted(set(layers.values())))}
    return [ranks[layers[node]] for node in range(node_count)]


def _order_layers(layers: list[int], neighbors: list[list[int]]) -> list[list[int]]:
    """Order the vertices of each layer by the barycentre heuristic, to reduce crossings."""
    orders: list[list[int]] = [[] for _ in range(max(layers) + 1)]
    positions = [0.0] * len(layers)
    # A depth-first order keeps each connected component, and each subtree, together.
    for vertex in nx.dfs_preorder_nodes(nx.Graph(dict(enumerate(neighbors)))):
        positions[vertex] = len(orders[layers[vertex]])
        orders[layers[vertex]].append(vertex)
    above, below = (
        [
            [u for u in adjacent if layers[u] == layers[v] + step]
            for v, adjacent in enumerate(neighbors)
        ]
        for step in (-1, 1)
    )
    candidates = []
    for sweep in range(_SWEEP_COUNT):
        fixed, swept = (below, orders[::-1]) if sweep % 2 else (above, orders)
        for order in swept:
            movable = [vertex for vertex in order if fixed[vertex]]
            movable.sort(key=lambda v: sum(positions[u] for u in fixed[v]) / len(fixed[v]))
            order[:] = [movable.pop(0) if fixed[vertex] else vertex for vertex in order]
            _swap_adjacent(order, (above, below), positions)
            for position, vertex in enumerate(order):
                positions[vertex] = position
        crossing_count = sum(_count_crossings(order, below, positions) for order in orders)
        candidates.append((crossing_count, [list(order) for order in orders]))
    return min(candidates)[1]


def _swap_adjacent(
    order: list[int], sides: Sequence[list[list[int]]], positions: list[float]
) -> None:
    """Swap the adjacent vertices of `order` whose edges to both `sides` then cross less often."""
    for index in range(len(order) - 1):
        left, right = order[index : index + 2]
        excess = sum(
            (positions[u] > positions[v]) - (positions[u] < positions[v])
            for side in sides
            for u in side[left]
            for v in side[right]
        )
        if excess > 0:
            order[index : index + 2] = right, left


def _count_crossings(order: list[int], below: list[list[int]], positions: list[float]) -> int:
    ends = np.array([end for v in order for end in sorted(positions[u] for u in below[v])])
    return int(np.triu(ends[:, None] > ends).sum())


def _assign_coordinates(
    orders: list[list[int]], neighbors: list[list[int]], widths: Sequence[float]
) -> Floats:
    """Move each vertex towards the mean of its neighbours, subject to the order and the gaps."""
    extents = np.full(len(neighbors), _EDGE_GAP)
    extents[: len(widths)] = np.add(widths, _NODE_GAP)
    weights = np.full(len(neighbors), _DUMMY_WEIGHT)
    weights[: len(widths)] = 1
    x = np.zeros(len(neighbors))
    offsets = [np.cumsum(extents[order]) - extents[order] / 2 for order in orders]
    for order, offset in zip(orders, offsets, strict=True):
        x[order] = offset - extents[order].sum() / 2
    for sweep in range(_SWEEP_COUNT):
        for order, offset in list(zip(orders, offsets, strict=True))[:: -1 if sweep % 2 else 1]:
            targets = [
                weights[neighbors[v]] @ x[neighbors[v]] / weights[neighbors[v]].sum()
                if neighbors[v]
                else x[v]
                for v in order
            ]
            x[order] = offset + isotonic_regression(targets - offset, weights=weights[order]).x
    return x

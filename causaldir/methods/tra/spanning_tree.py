"""The short edges of a Euclidean minimum spanning tree in the plane, without an n-by-n matrix."""

import math

import numpy as np

from causaldir.core.arrays import Floats, Ints
from causaldir.core.jit import compile_callee, compile_kernel

_CONE_COUNT = 4  # of 45 degrees each, which cover the half-plane to the left of a point


def find_short_edges(u: Floats, v: Floats, max_length: float) -> tuple[Ints, Floats]:
    """Return the endpoints and lengths of the tree's edges that are shorter than `max_length`."""
    n, order = len(u), np.argsort(u)
    endpoints = np.empty((n, 2), np.int32)
    lengths = np.empty(n)
    u, v = u[order].astype(float), v[order].astype(float)
    edge_count = _run_kruskal(u, v, float(max_length), _create_workspace(n), endpoints, lengths)
    return order[endpoints[:edge_count]], lengths[:edge_count]


def compute_persistence(u: Floats, v: Floats, low: float, high: float) -> Floats:
    """Compute the mean fraction of [`low`, `high`] that the tree's edges cover, for each cloud.

    `u` is the first coordinate, which is increasing and common to all point clouds. Each row of
    `v` is the second coordinate of one cloud.
    """
    n = len(u)
    workspace = _create_workspace(n)
    endpoints = np.empty((n, 2), np.int32)
    lengths = np.empty((len(v), n))
    for cloud, cloud_lengths in zip(np.ascontiguousarray(v), lengths, strict=True):
        edge_count = _run_kruskal(u, cloud, float(high), workspace, endpoints, cloud_lengths)
        cloud_lengths[edge_count:] = high  # the remaining edges cover the whole window
    return (lengths[:, :-1] - low).clip(min=0).mean(axis=1) / (high - low)


def _create_workspace(n: int) -> tuple[Ints, Floats, Ints]:
    """Allocate the candidate edges' endpoints and lengths, and indices to link and sort them."""
    max_edge_count = _CONE_COUNT * n
    # The sort order, the parents of the union-find structure, and two buckets for each edge.
    indices = np.empty(max_edge_count + n + 2 * max_edge_count + 4, np.int32)
    return np.empty((max_edge_count, 2), np.int32), np.empty(max_edge_count), indices


@compile_callee
def _find_candidate_edges(
    u: Floats, v: Floats, max_length: float, endpoints: Ints, lengths: Floats, links: Ints
) -> int:
    """Join each point to its nearest earlier one in each cone (Yao 1982); return the edge count.

    No other edge can be in the tree. Each point is added to the linked lists of its horizontal
    strip and the two adjacent ones, so that one list holds every earlier point within `max_length`.
    The three list nodes of point i are `links[4 * i + k]`, so a shift by 2 bits recovers i.
    """
    n = len(u)
    v_min, v_max = math.inf, -math.inf
    for i in range(n):
        v_min = min(v_min, v[i])
        v_max = max(v_max, v[i])
    strips_per_unit = 1 / max(max_length * (1 + 1e-9), (v_max - v_min) / n)
    heads = links[4 * n :]
    for k in range(n + 4):
        heads[k] = -1

    edge_count = 0
    for i in range(n):
        strip = np.uint32((v[i] - v_min) * strips_per_unit)
        for cone in range(_CONE_COUNT):  # `lengths` holds squares until the last loop
            lengths[np.uint32(edge_count + cone)] = max_length * max_length
        link = heads[strip + 1]
        while link >= 0:
            j = np.uint32(link >> 2)
            du, dv = u[i] - u[j], v[i] - v[j]
            if du >= max_length:
                break
            squared_length = du * du + dv * dv
            slot = np.uint32(edge_count + 2 * (dv < 0) + (abs(dv) > du))
            endpoints[slot, 0] = j if squared_length < lengths[slot] else endpoints[slot, 0]
            lengths[slot] = min(squared_length, lengths[slot])
            link = links[np.uint32(link)]
        for k in range(3):
            links[4 * i + k] = heads[strip + k]
            heads[strip + k] = 4 * i + k
        # Keep the cones that contain a point, without a branch.
        for cone in range(edge_count, edge_count + _CONE_COUNT):
            source, target = np.uint32(cone), np.uint32(edge_count)
            squared_length = lengths[source]
            endpoints[target, 0] = endpoints[source, 0]
            endpoints[target, 1] = i
            lengths[target] = squared_length
            edge_count += squared_length < max_length * max_length
    for e in range(edge_count):
        lengths[e] = math.sqrt(lengths[e])
    return edge_count


@compile_kernel
def _run_kruskal(
    u: Floats,
    v: Floats,
    max_length: float,
    workspace: tuple[Ints, Floats, Ints],
    tree_endpoints: Ints,
    tree_lengths: Floats,
) -> int:
    """Write the tree's edges below `max_length` in increasing order, and return their number."""
    n = len(u)
    endpoints, lengths, indices = workspace
    candidate_count = _find_candidate_edges(u, v, max_length, endpoints, lengths, indices)
    order = indices[:candidate_count]
    parents = indices[candidate_count : candidate_count + n]
    bucket_starts = indices[candidate_count + n :]

    # A bucket sort leaves the edges nearly in order, and an insertion sort finishes.
    bucket_count = 2 * candidate_count
    for bucket in range(bucket_count + 2):
        bucket_starts[bucket] = 0
    max_candidate_length = 1e-300
    for e in range(candidate_count):
        max_candidate_length = max(max_candidate_length, lengths[e])
    buckets_per_unit = bucket_count / max_candidate_length
    for e in range(candidate_count):
        bucket_starts[np.uint32(lengths[e] * buckets_per_unit) + 1] += 1
    for bucket in range(bucket_count):
        bucket_starts[bucket + 1] += bucket_starts[bucket]
    for e in range(candidate_count):
        edge_bucket = np.uint32(lengths[e] * buckets_per_unit)
        order[np.uint32(bucket_starts[edge_bucket])] = e
        bucket_starts[edge_bucket] += 1
    for position in range(1, candidate_count):
        e = order[position]
        while position > 0 and lengths[np.uint32(order[position - 1])] > lengths[np.uint32(e)]:
            order[position] = order[position - 1]
            position -= 1
        order[position] = e

    for i in range(n):
        parents[i] = i
    edge_count = 0
    for position in range(candidate_count):
        edge = np.uint32(order[position])
        a, b = np.uint32(endpoints[edge, 0]), np.uint32(endpoints[edge, 1])
        # The next edge overwrites this one if it closes a cycle.
        tree_endpoints[edge_count, 0] = a
        tree_endpoints[edge_count, 1] = b
        tree_lengths[edge_count] = lengths[edge]
        while True:  # find both roots together, with path halving
            grandparent_a = np.uint32(parents[np.uint32(parents[a])])
            grandparent_b = np.uint32(parents[np.uint32(parents[b])])
            parents[a] = grandparent_a
            parents[b] = grandparent_b
            a, b = grandparent_a, grandparent_b
            if (parents[a] == a) & (parents[b] == b):
                break
        parents[max(a, b)] = min(a, b)
        edge_count += a != b
    return edge_count

"""The posterior probability of each edge, by sampling orders of the nodes.

Given an order the nodes choose their parents independently, so the parent sets are summed out
(Friedman and Koller 2003; Kuipers, Suter and Moffa 2022). The orders are sampled by population
annealing (Hukushima and Iba 2003), with Gibbs moves that reinsert one node.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from causaldir.core.arrays import Floats, Ints, Mask
from causaldir.core.jit import compile_reduction
from causaldir.discovery.subsets import find_best_subsets, sum_over_subsets

_POPULATION_SIZE = 24
_MIN_ANNEALING_STEPS, _ANNEALING_STEPS_PER_NODE = 20, 2
_SAMPLING_STEPS = 12
_MIN_GAIN = -15.0
_INITIAL_INVERSE_TEMPERATURE = 0.01


class Posterior(NamedTuple):
    """The outcome of a search. Entry (i, j) of each matrix is for the edge from i to j."""

    probabilities: Floats
    best_graph: Mask
    gains: Floats
    """The score of `best_graph` with the edge less that without it, whether or not it is acyclic.
    It has a floor, which also holds where i is not a candidate of j."""


def sample_posterior(
    scores: Floats, candidates: list[Ints], is_ancestor: Mask, rng: np.random.Generator
) -> Posterior:
    """Sample the graphs whose order agrees with the transitive relation `is_ancestor`.

    `scores[j, mask]` is the log posterior weight of those `candidates[j]` that `mask` selects.
    """
    node_count = len(scores)
    nodes = np.arange(node_count)
    bits = np.zeros((node_count, node_count), np.int64)
    for child, parents in enumerate(candidates):
        bits[parents, child] = 1 << np.arange(len(parents))
    sums = sum_over_subsets(scores)

    # A node has more ancestors than any of its ancestors has, so this order is admissible.
    keys = is_ancestor.sum(axis=0) + rng.random((_POPULATION_SIZE, node_count))
    orders = keys.argsort(axis=1)
    positions = orders.argsort(axis=1)
    masks = ((positions[:, :, None] < positions[:, None, :]) * bits).sum(axis=1)
    annealing_count = _MIN_ANNEALING_STEPS + _ANNEALING_STEPS_PER_NODE * node_count
    schedule = np.geomspace(_INITIAL_INVERSE_TEMPERATURE, 1, annealing_count)
    samples, weights = [], np.empty(node_count)
    for inverse_temperature, increment in zip(schedule, np.diff(schedule, prepend=0), strict=True):
        cumulative = softmax(increment * sums[nodes, masks].sum(axis=1)).cumsum()
        thresholds = (np.arange(_POPULATION_SIZE) + rng.random()) / _POPULATION_SIZE
        survivors = np.searchsorted(cumulative[:-1], thresholds)
        orders, masks = orders[survivors], masks[survivors]
        for _ in range(1 if inverse_temperature < schedule[-1] else _SAMPLING_STEPS):
            uniforms = rng.random(orders.shape)
            _reinsert_nodes(
                orders, masks, sums, bits, is_ancestor, inverse_temperature, uniforms, weights
            )
            samples.append(masks.copy())
    sampled = np.concatenate(samples[-_SAMPLING_STEPS:])

    log_absent = sums[nodes, sampled[:, None] & ~bits] - sums[nodes, sampled][:, None]
    best_masks = sampled[sums[nodes, sampled].sum(axis=1).argmax()]
    best = np.array([find_best_subsets(scores[node])[best_masks[node]] for node in nodes])
    gains = scores[nodes, best | bits] - scores[nodes, best & ~bits]
    return Posterior(
        1 - np.exp(log_absent).mean(axis=0),
        best & bits > 0,
        np.where(bits > 0, gains, _MIN_GAIN).clip(min=_MIN_GAIN),
    )


@compile_reduction
def _reinsert_nodes(
    orders: Ints,
    masks: Ints,
    sums: Floats,
    bits: Ints,
    is_ancestor: Mask,
    inverse_temperature: float,
    uniforms: Floats,
    weights: Floats,
) -> None:
    """In each order, move each node to a position that is drawn from its full conditional.

    `masks` holds the candidates that precede each node, and is updated with `orders`.
    """
    node_count = orders.shape[1]
    for member in range(len(orders)):
        order, mask = orders[member], masks[member]
        for node in range(node_count):
            # Move the node to the front, and then evaluate each later position in turn.
            is_moving = False
            for position in range(node_count - 1, 0, -1):
                is_moving = is_moving or order[position] == node
                if is_moving:
                    order[position] = order[position - 1]
                    mask[order[position]] |= bits[node, order[position]]
            first, last, own_mask, change = 0, node_count - 1, 0, 0.0
            weights[0] = maximum = sums[node, 0]
            for position in range(1, node_count):
                other = order[position]
                if is_ancestor[node, other]:
                    last = position - 1
                    break
                own_mask |= bits[other, node]
                change += sums[other, mask[other] & ~bits[node, other]] - sums[other, mask[other]]
                weights[position] = change + sums[node, own_mask]
                if is_ancestor[other, node]:
                    first, maximum = position, -np.inf
                maximum = max(maximum, weights[position])

            total = 0.0
            for position in range(first, last + 1):
                total += np.exp(inverse_temperature * (weights[position] - maximum))
                weights[position] = total
            target = first
            while target < last and weights[target] < uniforms[member, node] * total:
                target += 1
            mask[node] = 0
            for position in range(target):
                other = order[position] = order[position + 1]
                mask[other] &= ~bits[node, other]
                mask[node] |= bits[other, node]
            order[target] = node

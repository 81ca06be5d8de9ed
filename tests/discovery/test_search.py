"""The sampler of orders, against the enumeration of every order and parent set."""

from itertools import permutations, product

import numpy as np
import pytest

from causaldir.discovery.search import sample_posterior

NODE_COUNT = 4
CANDIDATES = [np.delete(np.arange(NODE_COUNT), node) for node in range(NODE_COUNT)]


def enumerate_posterior(scores, is_ancestor):
    """Return the edge probabilities and the best graph."""
    graphs, log_weights = [], []
    for positions in map(np.array, permutations(range(NODE_COUNT))):
        is_earlier = positions[:, None] < positions
        if (is_ancestor & ~is_earlier).any():
            continue
        options = [
            [mask for mask in range(8) if is_earlier[select_parents(child, mask), child].all()]
            for child in range(NODE_COUNT)
        ]
        for masks in product(*options):
            graph = np.zeros((NODE_COUNT, NODE_COUNT), bool)
            for child, mask in enumerate(masks):
                graph[select_parents(child, mask), child] = True
            graphs.append(graph)
            log_weights.append(scores[range(NODE_COUNT), masks].sum())
    return np.average(graphs, 0, np.exp(log_weights)), graphs[np.argmax(log_weights)]


def select_parents(child, mask):
    return CANDIDATES[child][mask >> np.arange(3) & 1 > 0]


@pytest.mark.parametrize("seed", range(6))
def test_edge_probabilities_match_enumeration(seed):
    rng = np.random.default_rng(seed)
    scores = rng.normal(0, 2, (NODE_COUNT, 8))
    is_ancestor = np.zeros((NODE_COUNT, NODE_COUNT), bool)
    is_ancestor[2, [0, 3]] = seed % 2
    posterior = sample_posterior(scores, CANDIDATES, is_ancestor, rng)
    probabilities, best_graph = enumerate_posterior(scores, is_ancestor)
    assert posterior.probabilities == pytest.approx(probabilities, abs=0.08)
    assert (posterior.best_graph == best_graph).all()
    assert not posterior.probabilities[is_ancestor.T].any()

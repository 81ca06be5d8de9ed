"""The scores of parent sets, and the choice of the candidates."""

import numpy as np
import pytest

from causaldir.discovery.candidates import MAX_CANDIDATES, Associations
from causaldir.discovery.ensemble import SCORES
from causaldir.discovery.nodes import center_columns, encode_node
from causaldir.discovery.scores import score_parent_sets

ROW_COUNT = 600


def encode_columns(columns, is_nominal=False):
    rng = np.random.default_rng(0)
    return [
        encode_node(column.astype(float), is_nominal, center_columns, rng) for column in columns
    ]


def compute_scores(name, node, candidates, required=()):
    scores = score_parent_sets(node, candidates, list(required), ROW_COUNT)
    return SCORES[name].combine_models(scores, ROW_COUNT)


@pytest.mark.parametrize("name", ["linear", "copula"])
def test_a_gaussian_score_is_equal_in_both_directions(rng, name):
    x = rng.gamma(2, size=ROW_COUNT)
    (number,) = encode_columns([x])
    (label,) = encode_columns([np.digitize(x + rng.normal(size=ROW_COUNT), [1, 2, 3])], True)
    forward, reverse = compute_scores(name, label, [number]), compute_scores(name, number, [label])
    assert np.diff(forward) == pytest.approx(np.diff(reverse), rel=1e-3)


@pytest.mark.parametrize(
    "mechanism",
    [
        lambda a, b, noise: a**2 + np.sin(2 * b) + noise,
        lambda a, b, noise: a * b + noise,
        lambda a, b, noise: np.exp(a + b + noise),
        lambda a, b, noise: a + b / 2 + np.exp(b / 2) * noise,
        lambda a, b, noise: a + b + noise > 0,
    ],
    ids=["curves", "product", "exponential", "scale", "binary"],
)
def test_the_true_parents_have_the_best_score(rng, mechanism):
    a, b, other, noise = rng.normal(size=(4, ROW_COUNT))
    node, *candidates = encode_columns([mechanism(a, b, noise), a, b, a + other])
    assert compute_scores("full", node, candidates).argmax() == 0b011


def test_a_required_parent_is_in_every_parent_set(rng):
    a, b, noise = rng.normal(size=(3, ROW_COUNT))
    node, first, second = encode_columns([a + b + noise, a, b])
    expected = compute_scores("linear", node, [first, second])[[0b10, 0b11]]
    assert compute_scores("linear", node, [first], [second]) == pytest.approx(expected)


def test_a_weak_parent_is_a_candidate_despite_many_proxies_of_a_strong_one(rng):
    strong, weak, noise, *proxy_noises = rng.normal(size=(20, ROW_COUNT))
    proxies = [strong + each / 2 for each in proxy_noises]
    nodes = encode_columns([3 * strong + weak / 2 + noise, strong, weak, *proxies])
    candidates = Associations(nodes, ROW_COUNT).select_candidates(~np.eye(len(nodes), dtype=bool))[
        0
    ]
    assert len(candidates) == MAX_CANDIDATES
    assert {1, 2} <= set(candidates)

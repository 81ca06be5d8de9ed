"""The probability of each link, and of its directions, from one search and the pair model."""

from typing import NamedTuple

import numpy as np

from causaldir.core.arrays import Floats
from causaldir.core.parallel import Workers, iter_blocks
from causaldir.core.verdicts import ReasonCode
from causaldir.discovery.designs import FrameSearch
from causaldir.discovery.features import STRONG_PROBABILITY, FrameFeatures
from causaldir.discovery.frame import GraphInput
from causaldir.discovery.model import CONFOUNDED, FORWARD, REVERSE, UNLINKED, GraphModel
from causaldir.discovery.pairs import PairEvidence, measure_pairs

_MIN_MEASURED_PROBABILITY = 0.3  # of a link, for the pair model to be applied to it
PAIRS_PER_TASK = 16
_SUMMARIZED_NODE_FEATURES = ("predictability", "unexplained")
_SUMMARIZED_EDGE_FEATURES = """full_triangles copula_triangles full_colliders copula_colliders
    marginal partial full_gain copula_gain noise_mean noise_mean_scale noise_scale""".split()


class Link(NamedTuple):
    """The evidence on the pair (x, y). Each direction's probability is conditional on a link."""

    x: str
    y: str
    probability: float
    graph_part: tuple[float, float]
    """Of forward and reverse: that the graph's model fits the frame, and the direction holds."""
    pair_part: tuple[float, float]
    """That the model does not fit, and the direction holds."""
    unidentifiable_code: ReasonCode | None

    @property
    def forward(self) -> float:
        """The probability that x drives y."""
        return self.graph_part[FORWARD] + self.pair_part[FORWARD]

    @property
    def reverse(self) -> float:
        """The probability that y drives x."""
        return self.graph_part[REVERSE] + self.pair_part[REVERSE]

    @property
    def swapped(self) -> "Link":
        """The same evidence for the pair (y, x)."""
        parts = self.graph_part[::-1], self.pair_part[::-1]
        return Link(self.y, self.x, self.probability, *parts, self.unidentifiable_code)


def add_fit_features(features: FrameFeatures, structure: Floats) -> FrameFeatures:
    """Add summaries of the links to the frame's features, weighted by their `structure`.

    Unmeasured causes show as triangles, as links that look confounded, and as few clean colliders.
    Identities among the columns show as nodes with almost no noise.
    """
    link = structure[:, :UNLINKED].sum(axis=1)
    weights = link / (link.sum() or 1)
    best_direction = structure[:, [FORWARD, REVERSE]].max(axis=1)
    summaries = {
        "confounded": weights @ (structure[:, CONFOUNDED] / link),
        "directed": weights @ (best_direction / link),
        "linked": weights @ link,
        "sure_directions": np.log1p(np.sum(best_direction > STRONG_PROBABILITY)),
    }
    for name in _SUMMARIZED_NODE_FEATURES:
        for summarize in (np.mean, np.min, np.max, np.std):
            summaries[f"{name}_{summarize.__name__}"] = summarize(features.edge[name][:, 0])
    first, second = features.pairs.T
    for name in _SUMMARIZED_EDGE_FEATURES:
        matrix = features.edge[name]
        low, high = np.sort([matrix[first, second], matrix[second, first]], axis=0)
        summaries[f"link_{name}_low"] = weights @ low
        summaries[f"link_{name}_high"] = weights @ high
        summaries[f"link_{name}_spread"] = np.sqrt(weights @ (high - weights @ high) ** 2)
    return features._replace(frame=features.frame | summaries)


def measure_links(
    search: FrameSearch,
    structure: Floats,
    graph_input: GraphInput,
    workers: Workers,
) -> list[PairEvidence]:
    """Apply the pair model to each pair of `search` whose `structure` makes a link plausible."""
    indices = np.flatnonzero(1 - structure[:, UNLINKED] > _MIN_MEASURED_PROBABILITY).tolist()
    pairs = [
        graph_input.get_pair(search.names[i], search.names[j])
        for i, j in search.features.pairs[indices]
    ]
    tasks = [(block,) for block in iter_blocks(pairs, PAIRS_PER_TASK)]
    blocks = workers.run_tasks(measure_pairs, tasks, len(tasks), "block", "threads")
    measured = dict(zip(indices, (each for block in blocks for each in block), strict=True))
    return [measured.get(index, PairEvidence(None)) for index in range(len(structure))]


def add_pair_features(
    search: FrameSearch, evidence: list[PairEvidence], time_names: set[str]
) -> FrameFeatures:
    """Add the outputs of the pair model, and which nodes are times, to the edge features."""
    first, second = search.features.pairs.T
    forward, reverse, neither = np.reshape([each.logits for each in evidence], (-1, 3)).T
    direction_logits, neither_logits, is_time = np.zeros((3, len(search.names), len(search.names)))
    direction_logits[first, second], direction_logits[second, first] = forward, reverse
    neither_logits[first, second] = neither_logits[second, first] = neither
    is_time[np.isin(search.names, list(time_names))] = 1
    added = {"pair_logit": direction_logits, "pair_neither": neither_logits, "is_time": is_time}
    return search.features._replace(edge=search.features.edge | added)


def combine_evidence(
    search: FrameSearch,
    structure: Floats,
    evidence: list[PairEvidence],
    time_names: set[str],
    model: GraphModel,
) -> tuple[list[Link], float]:
    """Mix the directions of the whole graph and of real pairs, by the probability of a fit.

    Return the links and that probability.
    """
    fit_probability = model.fit.classify_frame(add_fit_features(search.features, structure))
    features = add_pair_features(search, evidence, time_names)
    real = model.direction.classify_pairs(features)[:, [FORWARD, REVERSE]]
    real[[each.probabilities is None for each in evidence]] = model.metadata["base_rate"]
    probabilities = structure[:, :UNLINKED].sum(axis=1)
    graph_parts = fit_probability * structure[:, [FORWARD, REVERSE]] / probabilities[:, None]
    pair_parts = (1 - fit_probability) * real
    links = [
        Link(
            search.names[i],
            search.names[j],
            min(float(probabilities[index]), 1.0),
            tuple(graph_parts[index].tolist()),
            tuple(pair_parts[index].tolist()),
            evidence[index].unidentifiable_code,
        )
        for index, (i, j) in enumerate(search.features.pairs)
    ]
    return links, fit_probability

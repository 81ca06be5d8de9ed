"""Searches of one table under several scores, whose disagreement is evidence too."""

from typing import NamedTuple

import numpy as np

from causaldir.core.arrays import Floats, Ints, Mask
from causaldir.core.parallel import Workers
from causaldir.discovery.candidates import Associations
from causaldir.discovery.nodes import Node
from causaldir.discovery.scores import Mean, NodeScores, Noise, count_parents, score_parent_sets
from causaldir.discovery.search import Posterior, sample_posterior

_PRIOR_PARENT_COUNT = 2.0  # the expected number of a node's parents, in a sparse graph
# The negative log prior weight of each `Mean` and `Noise`, which favours the simpler models.
_MODEL_PENALTIES = np.add.outer([0.0, 1.0, 2.0], [0.0, 2.0, 2.0])


class Score(NamedTuple):
    """A mixture of all the models of a node, or else one linear Gaussian model."""

    max_rows: int
    """With more rows the likelihood is tempered, since the bias of a wrong model grows with n."""
    edge_penalty: float
    """In addition to that of the prior, which grows with the number of nodes."""
    gaussian_index: int | None = None
    """Selects one of `NodeScores.gaussian_likelihoods`, which replaces the mixture."""

    def combine_models(self, scores: NodeScores, sample_size: int) -> Floats:
        """Compute the log marginal likelihood of each parent set."""
        power = min(self.max_rows / sample_size, 1) ** 0.5
        if self.gaussian_index is not None:
            likelihoods = scores.gaussian_likelihoods[self.gaussian_index]
            return power * likelihoods - scores.gaussian_penalties
        penalties = scores.penalties[:, None] + _MODEL_PENALTIES[..., None]
        return np.logaddexp.reduce(power * scores.likelihoods - penalties, axis=(0, 1))


SCORES = {
    "full": Score(1000, 1.0),
    "tempered": Score(100, 0.0),
    "linear": Score(600, 1.5, gaussian_index=0),
    "copula": Score(200, 1.0, gaussian_index=1),
}


class Constraints(NamedTuple):
    """Background knowledge, as matrices whose entry (i, j) is for the edge from i to j."""

    is_allowed: Mask
    is_required: Mask
    is_ancestor: Mask
    """Whether i precedes j in every admissible order. The relation is transitive."""

    @classmethod
    def allow_all(cls, node_count: int) -> "Constraints":
        """Create the constraints of no knowledge."""
        is_diagonal = np.eye(node_count, dtype=bool)
        return cls(~is_diagonal, np.zeros_like(is_diagonal), np.zeros_like(is_diagonal))

    def select_nodes(self, indices: Ints) -> "Constraints":
        """Return the constraints among `indices`, in that order."""
        return Constraints(*(matrix[np.ix_(indices, indices)] for matrix in self))


class Ensemble(NamedTuple):
    """The posterior under each of `SCORES`, and what it was computed from."""

    posteriors: dict[str, Posterior]
    marginal_statistics: Floats
    is_transformed: Mask
    """Whether each node fits better after a transformation, in the best graph under "full"."""
    model_gains: dict[str, float]
    """What each relaxation of the linear Gaussian model adds to that graph's score, per node."""


def search_graphs(
    nodes: list[Node],
    constraints: Constraints,
    sample_size: int,
    rng: np.random.Generator,
    workers: Workers,
) -> Ensemble:
    """Score the parent sets of `nodes`, and sample the graphs under each of `SCORES`."""
    associations = Associations(nodes, sample_size)
    candidates = associations.select_candidates(constraints.is_allowed & ~constraints.is_required)
    tasks = (
        (node, [nodes[i] for i in indices], [nodes[i] for i in np.flatnonzero(mask)], sample_size)
        for node, indices, mask in zip(nodes, candidates, constraints.is_required.T, strict=True)
    )
    node_scores = workers.run_tasks(score_parent_sets, tasks, len(nodes), "column", "threads")

    prior_penalty = np.log(max(len(nodes) / 2 / _PRIOR_PARENT_COUNT - 1, 1))
    sizes = count_parents(max(map(len, candidates)))
    searches = []
    for score, search_rng in zip(SCORES.values(), rng.spawn(len(SCORES)), strict=True):
        table = np.full((len(nodes), len(sizes)), -np.inf)
        for row, scores in zip(table, node_scores, strict=True):
            combined = score.combine_models(scores, sample_size)
            row[: len(combined)] = combined
        table -= (prior_penalty + score.edge_penalty) * sizes
        searches.append((table, candidates, constraints.is_ancestor, search_rng))
    results = workers.run_tasks(sample_posterior, searches, len(SCORES), "search", "threads")
    posteriors = dict(zip(SCORES, results, strict=True))

    terms = np.empty((len(nodes), len(Mean), len(Noise)))
    for child, (indices, scores) in enumerate(zip(candidates, node_scores, strict=True)):
        mask = posteriors["full"].best_graph[indices, child] @ (1 << np.arange(len(indices)))
        terms[child] = scores.likelihoods[..., mask] - scores.penalties[:, [mask]]
    by_mean = np.maximum.accumulate(terms.max(axis=2), axis=1).mean(axis=0)
    by_noise = terms.max(axis=1)
    model_gains = {
        "curve": by_mean[Mean.ADDITIVE] - by_mean[Mean.LINEAR],
        "product": by_mean[Mean.INTERACTING] - by_mean[Mean.ADDITIVE],
        "noise": np.mean(by_noise[:, Noise.FREE] - by_noise[:, Noise.NORMAL]),
        "transformation": np.mean(by_noise.max(axis=1) - by_noise[:, Noise.FREE]),
    }
    is_transformed = by_noise.argmax(axis=1) == Noise.TRANSFORMED
    return Ensemble(posteriors, associations.marginal, is_transformed, model_gains)

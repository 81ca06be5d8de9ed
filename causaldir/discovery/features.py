"""The features of a frame, and of each pair of its columns that may be linked."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit

from causaldir.core.arrays import Floats, Ints, Mask
from causaldir.core.parallel import Workers
from causaldir.discovery.ensemble import Constraints, Ensemble, search_graphs
from causaldir.discovery.fit_tests import FitTests, run_fit_tests
from causaldir.discovery.imputation import impute_values
from causaldir.discovery.nodes import Node, Projection, encode_node
from causaldir.discovery.table import Table

_MIN_LINK_PROBABILITY = 0.03  # under some score; the model is not applied to the other pairs
_MIN_PROBABILITY = 0.002  # the resolution of a sampled probability
_SIGNIFICANT_STATISTIC = 3.0
_INDEPENDENT_STATISTIC = 2.0
STRONG_PROBABILITY = 0.9
_RIDGE = 0.01  # on columns of variance 1

Features = dict[str, Any]


class FrameFeatures(NamedTuple):
    """What the searches and the tests of fit measured."""

    pairs: Ints
    """The indices of the two nodes of each pair that may be linked, one pair to a row."""
    edge: Features
    """Matrices whose entry (i, j) describes the edge from i to j, or else the node i."""
    frame: Features
    """Numbers that describe how well a graph with independent noise fits the whole frame."""

    def stack_pairs(self, edge_names: list[str], frame_names: list[str]) -> Floats:
        """Stack the features of i to j, of j to i and of the frame.

        The axes are the orientation (as in `pairs`, and then swapped), the pair and the feature.
        """
        matrices = np.stack([self.edge[name] for name in edge_names], axis=-1)
        first, second = self.pairs.T
        edges = np.array([matrices[first, second], matrices[second, first]])
        frame = np.tile([self.frame[name] for name in frame_names], (*edges.shape[:2], 1))
        return np.concatenate([edges, edges[::-1], frame], axis=-1)


def extract_frame_features(
    table: Table,
    constraints: Constraints,
    seed: int,
    workers: Workers,
    project: Projection,
    covariate_count: int,
) -> FrameFeatures:
    """Search `table` and test the fit. `project` removes `covariate_count` covariate columns."""
    rng = np.random.default_rng(seed)
    values = impute_values(table, project, rng)
    nodes = [
        encode_node(column, bool(is_nominal), project, rng)
        for column, is_nominal in zip(values, table.is_nominal, strict=True)
    ]
    sample_size = len(table.rows) - covariate_count
    ensemble = search_graphs(nodes, constraints, sample_size, rng, workers)
    probabilities = np.array([each.probabilities for each in ensemble.posteriors.values()])
    is_possible = (probabilities + probabilities.swapaxes(1, 2)).max(axis=0) > _MIN_LINK_PROBABILITY
    graph = ensemble.posteriors["full"].best_graph | constraints.is_required
    is_observed = ~np.isnan(table.values)
    tests = run_fit_tests(
        nodes,
        graph,
        ensemble.is_transformed,
        is_observed,
        is_possible,
        sample_size / len(table.rows),
    )

    edge = _describe_edges(ensemble, tests, constraints.is_required)
    for name, column in _describe_nodes(nodes, is_observed, ensemble, tests).items():
        edge[name] = np.broadcast_to(np.array(column, float)[:, None], graph.shape)
    frame = _describe_fit(ensemble, tests, graph, sample_size)
    return FrameFeatures(np.argwhere(np.triu(is_possible)), edge, frame)


def compress_values(values: Any) -> Any:
    """Apply a function that is linear near 0 and logarithmic in both tails."""
    return np.arcsinh(np.asarray(values) / 2)


def _describe_edges(ensemble: Ensemble, tests: FitTests, is_required: Mask) -> Features:
    features = {}
    for name, posterior in ensemble.posteriors.items():
        probabilities = posterior.probabilities.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
        features[f"{name}_probability"] = probabilities
        features[f"{name}_logit"] = logit(probabilities)
        features[f"{name}_gain"] = compress_values(posterior.gains)
    is_independent = ensemble.marginal_statistics < _INDEPENDENT_STATISTIC
    for name in ("full", "copula"):
        parents = ensemble.posteriors[name].probabilities + is_required
        links = parents + parents.T
        features[f"{name}_colliders"] = np.log1p(is_independent @ parents)
        features[f"{name}_triangles"] = np.log1p(links @ links)
        features[f"{name}_other_parents"] = np.log1p((parents.sum(axis=0) - parents).clip(min=0))
    return features | {
        "marginal": compress_values(ensemble.marginal_statistics),
        "partial": compress_values(tests.partial_statistics),
        "noise_mean": compress_values(np.abs(tests.mean_statistics)),
        "noise_mean_scale": compress_values(np.abs(tests.mean_scale_statistics)),
        "noise_scale": compress_values(tests.scale_statistics),
    }


def _describe_nodes(
    nodes: list[Node], is_observed: Mask, ensemble: Ensemble, tests: FitTests
) -> Features:
    scores = np.column_stack([node.scores[:, 0] for node in nodes])
    precisions = np.linalg.inv(scores.T @ scores / len(scores) + _RIDGE * np.eye(len(nodes)))
    fits = tests.node_fits
    return {
        "is_nominal": [node.is_nominal for node in nodes],
        "is_binary": [len(node.levels.counts) == 2 for node in nodes],
        "is_discrete": [node.transformation is None for node in nodes],
        "is_transformed": ensemble.is_transformed,
        "missing_fraction": 1 - is_observed.mean(axis=1),
        "predictability": np.log(np.diag(precisions)),
        "dependent_fraction": (ensemble.marginal_statistics > _SIGNIFICANT_STATISTIC).mean(axis=1),
        "unexplained": np.log([fit.unexplained_fraction + _MIN_PROBABILITY for fit in fits]),
        "scale_test": compress_values([fit.scale_statistic for fit in fits]),
        "shape_test": compress_values([fit.shape_statistic for fit in fits]),
        "noise_skewness": compress_values([abs(fit.skewness) for fit in fits]),
        "noise_kurtosis": compress_values([fit.kurtosis for fit in fits]),
    }


def _describe_fit(ensemble: Ensemble, tests: FitTests, graph: Mask, sample_size: int) -> Features:
    node_count = len(graph)
    is_pair = ~np.eye(node_count, dtype=bool)
    is_linked = graph | graph.T
    edge_count = max(graph.sum(), 1)
    is_independent = is_pair & (ensemble.marginal_statistics < _INDEPENDENT_STATISTIC)
    is_dependent = is_pair & (ensemble.marginal_statistics > _SIGNIFICANT_STATISTIC)
    is_ancestor = np.linalg.matrix_power(graph | ~is_pair, node_count)
    is_connected = is_ancestor.T @ is_ancestor  # by a path without a collider
    is_collider = is_pair & (graph @ graph.T)
    full = ensemble.posteriors["full"].probabilities
    features = {
        "rows": np.log(sample_size),
        "columns": np.log(node_count),
        "edges_per_node": np.log1p(graph.sum() / node_count),
        "linked_fraction": is_linked[is_pair].mean(),
        "dependent_fraction": is_dependent[is_pair].mean(),
        "root_fraction": np.mean(~graph.any(axis=0)),
        "independent_colliders": np.log1p((is_collider & is_independent).sum() / 2),
        "dependent_colliders": np.log1p((is_collider & ~is_linked & is_dependent).sum() / 2),
        "unexplained_dependences": np.log1p((is_dependent & ~is_connected).sum() / 2),
        "unfaithful_edges": (graph & is_independent).sum() / edge_count,
        "uncertain_edges": (4 * (full + full.T) * (1 - full - full.T)).sum() / 2 / edge_count,
        "decided_edges": (full > STRONG_PROBABILITY).sum() / edge_count,
    }
    for name, posterior in ensemble.posteriors.items():
        if name != "full":
            other = posterior.probabilities
            features[f"{name}_edge_ratio"] = np.log((other.sum() + 1) / (full.sum() + 1))
            features[f"{name}_shared_links"] = (other + other.T)[graph].sum() / edge_count
            features[f"{name}_reversals"] = other.T[graph].sum() / edge_count
    for name, gain in ensemble.model_gains.items():
        features[f"{name}_gain"] = np.log(max(gain, 0) / sample_size + 1 / sample_size)

    children = [fit for fit, column in zip(tests.node_fits, graph.T, strict=True) if column.any()]
    statistics: Features = {
        "noise_mean": tests.mean_statistics[is_pair] ** 2 - 1,
        "noise_mean_scale": tests.mean_scale_statistics[is_pair] ** 2 - 1,
        "noise_scale": tests.scale_statistics[is_pair],
        "scale_test": [fit.scale_statistic for fit in children],
        "shape_test": [fit.shape_statistic for fit in children],
        "noise_skewness": [abs(fit.skewness) for fit in tests.node_fits],
        "noise_kurtosis": [fit.kurtosis for fit in tests.node_fits],
    }
    for name, values in statistics.items():
        compressed = compress_values(values) if len(values) else np.zeros(1)
        features[f"{name}_mean"] = compressed.mean()
        features[f"{name}_max"] = compressed.max()
        features[f"{name}_spread"] = compressed.std()
    return features

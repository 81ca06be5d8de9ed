"""The choice of a few candidate parents for each node."""

import numpy as np

from causaldir.core.arrays import Floats, Ints, Mask
from causaldir.discovery.nodes import Node

MAX_CANDIDATES = 10  # every subset of them is scored
_SELECTED_COUNT = 7  # at most, by forward selection; marginal association fills the remainder
_CURVE_COUNT = 2  # of each node's splines
_RIDGE = 0.01  # on columns of variance 1
_MIN_STATISTIC = 3.0  # in standard deviations of the null distribution


class Associations:
    """The canonical correlations of the nodes, each of which is a block of columns."""

    def __init__(self, nodes: list[Node], sample_size: int) -> None:
        blocks = [np.hstack([node.scores, node.curves[:, :_CURVE_COUNT]]) for node in nodes]
        matrix = np.hstack(blocks)
        self._sample_size = sample_size
        self._widths = np.array([block.shape[1] for block in blocks])
        self._starts = np.cumsum(self._widths) - self._widths
        self._score_widths = [node.scores.shape[1] for node in nodes]
        self._covariance = matrix.T @ matrix / len(matrix) + _RIDGE * np.eye(matrix.shape[1])
        one_way = np.array(
            [self._test_nodes(child, self._covariance) for child in range(len(nodes))]
        )
        self.marginal: Floats = np.maximum(one_way, one_way.T)
        """For each pair, a test statistic that is about standard normal under independence."""

    def select_candidates(self, is_allowed: Mask) -> list[Ints]:
        """Select each node's candidates among the parents that its column of `is_allowed` has."""
        node_count = len(is_allowed)
        priorities = np.zeros((node_count, node_count))
        for child in np.flatnonzero(is_allowed.sum(axis=0) > MAX_CANDIDATES).tolist():
            for parent, statistic in self._select_forward(child, is_allowed[:, child]).items():
                priorities[parent, child] = statistic
        # A neighbour can be masked in one node's regression and not in the other's.
        is_selected = priorities > 0
        candidates = []
        for child in range(node_count):
            keys = self.marginal[child], priorities[child], is_selected[:, child]
            order = np.lexsort(keys)[::-1]
            candidates.append(order[is_allowed[order, child]][:MAX_CANDIDATES])
        return candidates

    def _select_forward(self, child: int, is_allowed: Mask) -> dict[int, float]:
        covariance, selected = self._covariance, {}
        is_available = is_allowed.copy()
        for _ in range(_SELECTED_COUNT):
            statistics = np.where(is_available, self._test_nodes(child, covariance), -np.inf)
            if statistics[parent := int(statistics.argmax())] < _MIN_STATISTIC:
                break
            selected[parent], is_available[parent] = statistics[parent], False
            block = slice(self._starts[parent], self._starts[parent] + self._widths[parent])
            slopes = np.linalg.solve(covariance[block, block], covariance[block])
            covariance = covariance - covariance[:, block] @ slopes
        return selected

    def _test_nodes(self, child: int, covariance: Floats) -> Floats:
        """Test the scores of `child` against each block, as if its columns were uncorrelated."""
        rows = slice(self._starts[child], self._starts[child] + self._score_widths[child])
        variances = np.diag(covariance).clip(min=_RIDGE)
        squares = covariance[rows] ** 2 / np.outer(variances[rows], variances)
        statistics = self._sample_size * np.add.reduceat(squares.sum(axis=0), self._starts)
        df = self._widths * self._score_widths[child]
        return (statistics - df) / np.sqrt(2 * df)

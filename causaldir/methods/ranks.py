"""Ordinal ranks of a batch of samples.

With `scipy.stats.rankdata` instead, a whole `tra` call takes 1.3 to 1.5 times as long.
"""

import numpy as np

from causaldir.core.arrays import Floats, Ints
from causaldir.core.jit import compile_kernel


def compute_ordinal_ranks(values: Floats, priority: Ints) -> Ints:
    """Rank each row of `values` from 0. Ties are ranked in the order of the indices `priority`."""
    ranks = np.empty(values.shape, np.int32)
    _fill_ranks(np.ascontiguousarray(values), np.argsort(values, axis=1), priority, ranks)
    return ranks


@compile_kernel
def _fill_ranks(values: Floats, orders: Ints, priority: Ints, out: Ints) -> None:
    """Write the ranks to `out`. `orders` holds the `argsort` of each row, and is overwritten."""
    for sample in range(len(values)):
        row, order, ranks = values[sample], orders[sample], out[sample]
        min_rank = 0
        previous = row[order[0]]
        for position in range(len(row)):
            i = np.uint64(order[position])
            min_rank = position if row[i] != previous else min_rank
            ranks[i] = min_rank
            previous = row[i]
            order[position] = position  # now the next unused rank of the tie that starts here
        for position in range(len(row)):
            i = np.uint64(priority[position])
            tie_start = np.uint32(ranks[i])
            ranks[i] = order[tie_start]
            order[tie_start] += 1

"""The pretrained models, which ship as plain arrays, and the evaluation of their tree ensembles."""

from functools import cache
from importlib import resources
from typing import Any

import numpy as np

from causaldir.core.arrays import Floats, Ints
from causaldir.core.jit import compile_kernel

LEAF_VALUE_COUNT = 2

# The columns of `nodes`. The right child follows the left one.
_FEATURE, _LEFT_CHILD = range(2)
# The columns of `trees`.
_ROOT, _OUTPUT = range(2)


@cache
def read_model(name: str) -> dict[str, Any]:
    """Read the arrays of `pretrained_models/<name>.npz`, and convert float16 to float32."""
    path = resources.files(__package__).joinpath("pretrained_models").joinpath(f"{name}.npz")
    with path.open("rb") as file, np.load(file) as arrays:
        return {
            key: array.astype(np.float32) if array.dtype == np.float16 else array
            for key, array in arrays.items()
        }


@compile_kernel
def sum_tree_outputs(
    features: Floats, nodes: Ints, thresholds: Floats, leaves: Floats, trees: Ints, out: Floats
) -> None:
    """For each row of `features`, add the leaf values of each tree to that tree's output in `out`.

    A row of `nodes` holds a feature index, the left child (for values up to the node's threshold)
    and the right child. A negative child `i` is the leaf `~i`. A row of `trees` holds the root
    node and the output index. `out` has shape (row_count, output_count, LEAF_VALUE_COUNT).
    """
    for tree in range(len(trees)):
        for row in range(len(features)):
            node = trees[tree, _ROOT]
            while node >= 0:
                index = np.uint32(node)
                is_right = features[row, np.uint32(nodes[index, _FEATURE])] > thresholds[index]
                node = nodes[index, _LEFT_CHILD + is_right]
            for k in range(LEAF_VALUE_COUNT):
                out[row, trees[tree, _OUTPUT], k] += leaves[~node, k]

"""The inner loops of the HSIC test: trace(HKH HLH) under each of a batch of permutations."""

from typing import Any, NamedTuple

import numpy as np

from causaldir.core.arrays import Floats, Ints
from causaldir.core.jit import compile_callee, compile_inline, compile_kernel, compile_reduction
from causaldir.independence.hsic.outer_products import (
    BLOCK_SIZE,
    HALF_TILE,
    TILE,
    add_outer_products,
)

ACCUMULATION_LENGTH = 128
"""The maximum number of terms that are summed in the features' precision, rather than in double."""

_BLOCKS_PER_TILE = TILE // HALF_TILE  # in the product of two tiles

_Operand = tuple[Any, Ints, Any]
"""A matrix viewed as bytes, the indices of the rows to gather, and the number of columns in use."""


class SparseFeatures(NamedTuple):
    """Sparse, uncentred features. An entry is one row's values on one tile."""

    values: Floats
    rows: Ints
    tiles: Ints
    mean_products: Floats
    """Each entry's inner product with the mean row."""
    row_starts: Ints
    """Row i has the entries from row_starts[i] up to row_starts[i + 1]."""
    tile_order: Ints
    tile_starts: Ints
    """Tile j has the entries tile_order[tile_starts[j] : tile_starts[j + 1]]."""
    squared_mean_norm: float
    """The squared norm of the mean row."""


def sum_permuted_features(
    a: tuple[Floats, int, SparseFeatures], b: tuple[Floats, int, SparseFeatures], permutations: Ints
) -> Floats:
    """Compute |A' B[p]|^2 of the centred features, each (core, width, tail), for permutations p."""
    a_core, a_width, a_tail = a
    b_core, b_width, b_tail = b
    n = permutations.shape[1]
    block_count = (a_width + TILE) * (b_width + TILE) // BLOCK_SIZE
    block_count += _BLOCKS_PER_TILE * len(b_tail.tile_starts)
    blocks = np.zeros((block_count, BLOCK_SIZE))
    identity = np.arange(n, dtype=np.int32)
    workspace = identity, np.empty(n, np.int32), np.empty(n + len(b_tail.rows), np.int32)
    cores = a_core.view(np.uint8), b_core.view(np.uint8)
    widths = a_width, b_width
    tails = tuple(tail._replace(values=tail.values.view(np.uint8)) for tail in (a_tail, b_tail))
    is_float32 = a_core.dtype == np.float32
    sums = np.empty(len(permutations))
    _fill_feature_sums(cores, widths, tails, is_float32, permutations, workspace, blocks, sums)
    return sums


def sum_permuted_matrices(a: Floats, b: Floats, permutations: Ints) -> Floats:
    """Compute the inner product of the symmetric `a` with `b[p][:, p]`, for each permutation p."""
    sums = np.empty(len(permutations))
    _fill_matrix_sums(a, b, permutations, sums)
    return sums


@compile_kernel
def _fill_feature_sums(
    cores: tuple[Any, Any],
    widths: tuple[int, int],
    tails: tuple[SparseFeatures, ...],
    is_float32: bool,
    permutations: Ints,
    workspace: tuple[Ints, Ints, Ints],
    blocks: Floats,
    out: Floats,
) -> None:
    identity, inverse, indices = workspace
    tail_count = 2 if len(tails[1].rows) else 1
    for k in range(len(permutations)):
        permutation = permutations[k]
        left = cores[0], identity, widths[0]
        right = cores[1], permutation, widths[1]
        total = _flush_squares(blocks[: _add_product(left, right, is_float32, blocks)])
        if tail_count == 2:
            for i in range(len(permutation)):
                inverse[np.uint32(permutation[i])] = i
            total += _sum_tail_by_tail(tails[0], tails[1], permutation, is_float32, indices, blocks)
        for side in range(tail_count):
            core = cores[1 - side], indices, widths[1 - side]
            paired_rows = inverse if side else permutation
            total += _sum_tail_by_core(tails[side], paired_rows, core, is_float32, blocks)
        out[k] = total


@compile_inline
def _sum_tail_by_core(
    tail: SparseFeatures, paired_rows: Ints, core: _Operand, is_float32: bool, blocks: Floats
) -> float:
    """Compute |tail' core[paired_rows]|^2. The row indices of `core` are overwritten."""
    total = 0.0
    _, core_rows, _ = core
    for tile in range(len(tail.tile_starts) - 1):
        entries = tail.tile_order[tail.tile_starts[tile] : tail.tile_starts[tile + 1]]
        for i in range(len(entries)):
            core_rows[i] = paired_rows[tail.rows[entries[i]]]
        block_count = _add_product(core, (tail.values, entries, np.int64(TILE)), is_float32, blocks)
        total += _flush_squares(blocks[:block_count])
    return total


@compile_inline
def _sum_tail_by_tail(
    a: SparseFeatures,
    b: SparseFeatures,
    permutation: Ints,
    is_float32: bool,
    workspace: Ints,
    blocks: Floats,
) -> float:
    """Compute |A'B - n mean(A)' mean(B)|^2, visiting only pairs of tiles with a common row."""
    n = len(permutation)
    total = n * n * a.squared_mean_norm * b.squared_mean_norm
    a_entry, b_entry, visited = workspace[:1], workspace[1:2], workspace[2:]
    left = a.values, a_entry, np.int64(TILE)
    right = b.values, b_entry, np.int64(TILE)
    for tile in range(len(a.tile_starts) - 1):
        visited_count = 0
        for i in range(a.tile_starts[tile], a.tile_starts[tile + 1]):
            a_entry[0] = a.tile_order[i]
            b_row = permutation[a.rows[a_entry[0]]]
            for entry in range(b.row_starts[b_row], b.row_starts[b_row + 1]):
                b_entry[0] = entry
                block_index = _BLOCKS_PER_TILE * b.tiles[entry]
                total -= 2 * n * a.mean_products[a_entry[0]] * b.mean_products[entry]
                _add_product(left, right, is_float32, blocks[block_index:])
                visited[visited_count] = block_index
                visited_count += 1
        for j in range(visited_count):
            total += _flush_squares(blocks[visited[j] : visited[j] + _BLOCKS_PER_TILE])
    return total


@compile_callee
def _add_product(left: _Operand, right: _Operand, is_float32: bool, blocks: Floats) -> int:
    """Add A'B, over the rows that `right` gathers, to the first `blocks`; return their number."""
    left_matrix, left_rows, left_width = left
    right_matrix, right_rows, right_width = right
    block_index = 0
    for start in range(0, len(right_rows), ACCUMULATION_LENGTH):
        end = min(start + ACCUMULATION_LENGTH, len(right_rows))
        block_index = 0
        for j in range(0, right_width, TILE):
            right_tile = right_matrix, right_rows, j
            for i in range(0, left_width, HALF_TILE):
                left_tile = left_matrix, left_rows, i
                extent = start, end, min(left_width - i, HALF_TILE), is_float32
                add_outer_products(left_tile, right_tile, extent, blocks, block_index)
                block_index += 1
    return block_index


@compile_callee
def _flush_squares(blocks: Floats) -> float:
    """Return the sum of squares of `blocks`, and reset them to zero for their next use."""
    even_sum = odd_sum = 0.0
    for block in range(len(blocks)):
        for i in range(0, BLOCK_SIZE, 2):
            even_sum += blocks[block, i] * blocks[block, i]
            odd_sum += blocks[block, i + 1] * blocks[block, i + 1]
            blocks[block, i] = blocks[block, i + 1] = 0.0
    return even_sum + odd_sum


@compile_reduction
def _fill_matrix_sums(a: Floats, b: Floats, permutations: Ints, out: Floats) -> None:
    for k in range(len(permutations)):
        permutation = permutations[k]
        total = 0.0
        for i in range(len(permutation)):
            a_row, b_row = a[i], b[permutation[i]]
            row_sum = 0.0
            for j in range(i):
                row_sum += a_row[j] * b_row[np.uint32(permutation[j])]
            total += 2 * row_sum + a_row[i] * b_row[permutation[i]]
        out[k] = total

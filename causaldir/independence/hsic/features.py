"""Feature maps A with K = A A' to rounding error, and O(1) stored values for each row.

The Gaussian kernel is an integral of products of two narrower Gaussians, and on a grid of spacing
0.4 bandwidths the trapezoid rule evaluates it to 1e-13. So the Gaussian basis functions at the
grid points are features, and only 27 of them are nonzero in each row. The 48 grid points around
the median form a dense *core*, which is centred and rotated to its principal axes, of which about
30 are not negligible. The others form the sparse *tail*, stored in tiles of 16 columns for the few
rows in their support. Heavy tails add tiles, but no cost to the other rows.

The features of linear and polynomial kernels are monomials, and have no tail.
"""

import math
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from causaldir.core.arrays import Floats, Ints
from causaldir.core.jit import compile_kernel
from causaldir.independence.hsic.kernels import Kernel
from causaldir.independence.hsic.outer_products import CACHE_LINE_BYTES, HALF_TILE, TILE
from causaldir.independence.hsic.permuted_sums import SparseFeatures

# Distances on the grid are in bandwidths.
_GRID_SPACING = 0.4  # the trapezoid rule on this grid gives the kernel to 1e-13
_SUPPORT_RADIUS = 5.3  # a basis function is below 1e-12 beyond this
_MAX_GAP = 12.0  # wider gaps between adjacent values can be narrowed to this
_CORE_TILE_COUNT = 3
_CORE_CENTER = (_CORE_TILE_COUNT * TILE - 1) / 2 * _GRID_SPACING
_MAX_TILES_PER_ROW = 3  # the 27 nonzero features of a row span at most this many

_MAX_MONOMIALS = 96
_CHUNK_ROWS = 2048
# Columns and principal axes with less than these fractions of the trace are dropped.
_COLUMN_TOLERANCE, _EIGENVALUE_TOLERANCE = 1e-15, 1e-13


class KernelFeatures(NamedTuple):
    """A centred dense core, whose columns from `width` on are padding, and a sparse tail."""

    core: Floats
    width: int
    tail: SparseFeatures
    scale: float
    """The factor by which the kernel was divided."""
    eigenvalues: Floats
    """The squared norms of the core's columns in decreasing order, if they are principal axes."""

    @property
    def eigenvalue_bound(self) -> float:
        """An upper bound on the largest eigenvalue of the centred kernel matrix."""
        return float(self.eigenvalues[0] + np.vdot(self.tail.values, self.tail.values))

    def truncate_core(self, max_loss: float, width_step: int) -> tuple["KernelFeatures", float]:
        """Return a single-precision copy that loses at most `max_loss` of the trace, and its loss.

        Its width is a multiple of `width_step`, unless no column is dropped.
        """
        losses = np.append(np.cumsum(self.eigenvalues[::-1])[::-1], 0)
        width = min(_round_up(int((losses > max_loss).sum()), width_step), self.width)
        core = _create_aligned_zeros(len(self.core), _round_up(width, TILE), np.float32)
        core[:] = self.core[:, : core.shape[1]]
        core[:, width:] = 0
        tail = self.tail._replace(values=self.tail.values.astype(np.float32))
        return self._replace(core=core, width=width, tail=tail), losses[width]


def has_feature_map(kernel: Kernel, column_count: int) -> bool:
    """Return whether `compute_features` supports `kernel` on `column_count` columns."""
    if kernel.type == "linear":
        return column_count <= _MAX_MONOMIALS
    if kernel.type == "polynomial":
        return math.comb(column_count + kernel.degree, column_count) <= _MAX_MONOMIALS
    return kernel.type == "rbf" and column_count == 1


def compute_features(kernel: Kernel, points: Floats) -> KernelFeatures:
    """Compute the features of `points`, on principal axes and with a mean squared norm of 1.

    An unrotated core of several chunks is evaluated twice, which is faster than storing it.
    """
    n = len(points)
    evaluate_core, tail, scale = _build_feature_map(kernel, points)
    chunks = [slice(start, start + _CHUNK_ROWS) for start in range(0, n, _CHUNK_ROWS)]
    block = evaluate_core(chunks[0])
    approximate_mean = np.ones(len(block)) @ block / len(block)
    column_count = block.shape[1]
    sums = np.zeros(column_count)
    gram = np.zeros((column_count, column_count))
    for chunk in chunks:
        if chunk.start:
            block = evaluate_core(chunk)
        block -= approximate_mean
        sums += np.ones(len(block)) @ block
        gram += block.T @ block
    gram -= np.outer(sums, sums / n)

    eigenvalues, axes = _compute_principal_axes(gram)
    mean_square = float(eigenvalues.sum() + np.vdot(tail.values, tail.values)) / n or 1.0
    rank = int((eigenvalues > _EIGENVALUE_TOLERANCE * n * mean_square).sum())
    width = _round_up(rank, HALF_TILE)
    axes = axes[:, :width] / math.sqrt(mean_square)
    core = _create_aligned_zeros(n, _round_up(width, TILE), np.float64)
    for chunk in chunks:
        if len(chunks) > 1:
            block = evaluate_core(chunk)
            block -= approximate_mean + sums / n
        np.matmul(block, axes, out=core[chunk, :width])
    tail = tail._replace(
        values=tail.values / math.sqrt(mean_square),
        mean_products=tail.mean_products / mean_square,
        squared_mean_norm=tail.squared_mean_norm / mean_square,
    )
    return KernelFeatures(core, width, tail, scale * mean_square, eigenvalues[:width] / mean_square)


def compute_unrotated_features(kernel: Kernel, points: Floats) -> KernelFeatures:
    """Compute features whose core is centred but not rotated, which suffices for one statistic."""
    evaluate_core, tail, scale = _build_feature_map(kernel, points)
    core = evaluate_core(slice(None))
    core -= np.ones(len(core)) @ core / len(core)
    return KernelFeatures(core, core.shape[1], tail, scale, np.empty(0))


def _compute_principal_axes(gram: Floats) -> tuple[Floats, Floats]:
    """Compute the eigenvalues of `gram` in decreasing order, and its eigenvectors as columns."""
    active = np.flatnonzero(np.abs(gram.diagonal()) > _COLUMN_TOLERANCE * gram.trace())
    values, vectors = np.linalg.eigh(gram[np.ix_(active, active)])
    eigenvalues, axes = np.zeros(len(gram)), np.zeros_like(gram)
    eigenvalues[: len(active)] = values[::-1].clip(min=0)
    axes[active, : len(active)] = vectors[:, ::-1]
    return eigenvalues, axes


def _build_feature_map(
    kernel: Kernel, points: Floats
) -> tuple[Callable[[slice], Floats], SparseFeatures, float]:
    """Return a function that evaluates the core on some rows, the tail, and the kernel's scale."""
    if kernel.type == "rbf":
        positions = _compute_grid_positions(points[:, 0], kernel.bandwidth)
        min_tail_distance = _CORE_CENTER + _GRID_SPACING - _SUPPORT_RADIUS
        tail_rows = np.flatnonzero(np.abs(positions - _CORE_CENTER) >= min_tail_distance)
        tail = _build_tail(positions, tail_rows) if len(tail_rows) else _get_empty_tail(len(points))
        core_width = _CORE_TILE_COUNT * TILE
        return lambda rows: _evaluate_gaussian_basis(positions[rows], core_width), tail, 1.0
    monomials = _compute_monomials(kernel, points)
    magnitude = float(np.abs(monomials).max()) or 1.0
    padding = (0, 0), (0, -monomials.shape[1] % TILE)
    tail = _get_empty_tail(len(points))
    return lambda rows: np.pad(monomials[rows] / magnitude, padding), tail, magnitude * magnitude


def _compute_monomials(kernel: Kernel, points: Floats) -> Floats:
    if kernel.type == "linear":
        return points - points.mean(axis=0)
    factors = np.column_stack([points, np.full(len(points), math.sqrt(kernel.offset))])
    columns = []
    for indices in combinations_with_replacement(range(factors.shape[1]), kernel.degree):
        denominator = math.prod(math.factorial(power) for power in Counter(indices).values())
        weight = math.sqrt(math.factorial(kernel.degree) / denominator)
        columns.append(weight * factors[:, indices].prod(axis=1))
    return np.column_stack(columns)


def _compute_grid_positions(x: Floats, bandwidth: float) -> Floats:
    """Convert `x` to bandwidths from the core's first grid point, with gaps of at most _MAX_GAP."""
    order = np.argsort(x)
    middle = len(x) // 2
    gaps = np.minimum(np.diff(x[order]), _MAX_GAP * bandwidth) / bandwidth
    positions = np.zeros(len(x))
    positions[order[middle + 1 :]] = gaps[middle:].cumsum()
    positions[order[middle - 1 :: -1]] = -gaps[middle - 1 :: -1].cumsum()
    return positions + _CORE_CENTER


@lru_cache(maxsize=2)
def _get_empty_tail(n: int) -> SparseFeatures:
    return _build_tail(np.empty(n), np.empty(0, np.intp))


def _build_tail(positions: Floats, tail_rows: Ints) -> SparseFeatures:
    """Evaluate the features of `tail_rows` on the tiles outside the core."""
    n = len(positions)
    centers = positions[tail_rows, None]
    first_tiles = np.ceil((centers - _SUPPORT_RADIUS) / _GRID_SPACING).astype(np.int64) // TILE
    last_tiles = np.floor((centers + _SUPPORT_RADIUS) / _GRID_SPACING).astype(np.int64) // TILE
    tiles = first_tiles + np.arange(_MAX_TILES_PER_ROW)
    is_entry = (tiles <= last_tiles) & ((tiles < 0) | (tiles >= _CORE_TILE_COUNT))
    rows = tail_rows[np.nonzero(is_entry)[0]].astype(np.int32)
    tiles = tiles[is_entry]
    values = _evaluate_gaussian_basis(positions[rows] - tiles * (TILE * _GRID_SPACING), TILE)

    tiles = np.unique(tiles, return_inverse=True)[1].astype(np.int32)
    tile_order = np.argsort(tiles, kind="stable").astype(np.int32)
    tile_starts = np.append(0, np.cumsum(np.bincount(tiles))).astype(np.int32)
    means = np.add.reduceat(values[tile_order], tile_starts[:-1]) / n
    return SparseFeatures(
        values=values,
        rows=rows,
        tiles=tiles,
        mean_products=np.einsum("ij,ij->i", values, means[tiles]),
        row_starts=np.append(0, np.cumsum(np.bincount(rows, minlength=n))).astype(np.int32),
        tile_order=tile_order,
        tile_starts=tile_starts,
        squared_mean_norm=float(np.vdot(means, means)),
    )


def _round_up(count: int, step: int) -> int:
    """Round `count` up to a positive multiple of `step`."""
    return max(math.ceil(count / step), 1) * step


def _create_aligned_zeros(row_count: int, column_count: int, dtype: type) -> Floats:
    """Create zeros that start on a cache line, so that loading a tile never costs an extra line."""
    size = row_count * column_count
    buffer: Floats = np.zeros(size + TILE, dtype)
    offset = -buffer.ctypes.data % CACHE_LINE_BYTES // buffer.itemsize
    return buffer[offset : offset + size].reshape(row_count, column_count)


def _evaluate_gaussian_basis(positions: Floats, column_count: int) -> Floats:
    """Evaluate the first `column_count` basis functions at `positions`, which are in bandwidths."""
    basis = np.zeros((len(positions), column_count))
    _fill_gaussian_basis(positions, basis)
    return basis


@compile_kernel
def _fill_gaussian_basis(positions: Floats, out: Floats) -> None:
    """Write exp(-distance^2), normalised, for each grid point within the support radius.

    Each value follows from the previous one by two multiplications.
    """
    height = math.sqrt(_GRID_SPACING * math.sqrt(2 / math.pi))
    decay = math.exp(-2 * _GRID_SPACING**2)
    for i in range(len(positions)):
        first = max(math.ceil((positions[i] - _SUPPORT_RADIUS) / _GRID_SPACING), 0)
        last = min(math.floor((positions[i] + _SUPPORT_RADIUS) / _GRID_SPACING), out.shape[1] - 1)
        distance = positions[i] - first * _GRID_SPACING
        value = height * math.exp(-distance * distance)
        ratio = math.exp(_GRID_SPACING * (2 * distance - _GRID_SPACING))
        for j in range(first, last + 1):
            out[i, j] = value
            value *= ratio
            ratio *= decay

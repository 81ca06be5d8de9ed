"""The median heuristic for a kernel's bandwidth, as R's kernR computes it.

For one column, the median is selected in nearly linear time, without forming the distances.
"""

import numpy as np

from causaldir.core.arrays import Floats
from causaldir.core.jit import compile_kernel
from causaldir.core.r_random import RRandomStream

MAX_BANDWIDTH_ROWS = 2500

_SECANT_ITERATIONS = 12  # after these, every second iteration is a bisection
_MEDIAN_DISTANCE_PER_IQR = 0.7  # the starting value, which is correct for normal data


def compute_median_distance(points: Floats, stream: RRandomStream) -> float:
    """Compute the upper median of the positive distances between rows, or 1 if there are none.

    Above `MAX_BANDWIDTH_ROWS` rows it uses a random subsample, which advances `stream`.
    """
    if len(points) > MAX_BANDWIDTH_ROWS:
        order = np.argpartition(stream.draw_integers(len(points)), MAX_BANDWIDTH_ROWS)
        subsample = points[order[:MAX_BANDWIDTH_ROWS]]
        # A constant subsample would give a bandwidth of 1, whatever the units.
        if not np.ptp(subsample, axis=0).any():
            subsample = np.unique(points, axis=0)[:MAX_BANDWIDTH_ROWS]
        points = subsample
    if points.shape[1] == 1:
        return _find_median_difference(np.sort(points[:, 0])) or 1.0

    from scipy.spatial.distance import pdist

    scale = np.ptp(points, axis=0).max() or 1.0
    distances = pdist((points - points[0]) / scale)
    distances = distances[distances > 0]
    middle = len(distances) // 2
    return float(np.partition(distances, middle)[middle] * scale) if len(distances) else 1.0


@compile_kernel
def _find_median_difference(values: Floats) -> float:
    """Find the upper median of the positive differences of the sorted `values`.

    Each iteration counts the differences up to a threshold, which the secant method then updates.
    """
    n = len(values)
    low, high = 0.0, values[n - 1] - values[0]
    threshold = previous_threshold = 0.0
    median_rank = previous_count = iteration = 0
    while low < high:
        count = start = 0
        max_below, min_above = 0.0, high
        for i in range(n):
            while values[i] - values[start] > threshold:
                start += 1
            count += i - start
            max_below = max(max_below, values[i] - values[start])
            if start > 0:
                min_above = min(min_above, values[i] - values[start - 1])
        if iteration == 0:  # the threshold is 0, so `count` is the number of tied pairs
            median_rank = count + (n * (n - 1) // 2 - count) // 2
        if count > median_rank:
            high = max_below
        else:
            low = min_above

        shortfall = median_rank + 0.5 - count
        step = shortfall * (threshold - previous_threshold) / (count - previous_count)
        previous_threshold, previous_count = threshold, count
        iteration += 1
        if iteration > 1:
            threshold += step
        else:
            threshold = _MEDIAN_DISTANCE_PER_IQR * (values[3 * n // 4] - values[n // 4])
        if not low <= threshold < high or (iteration > _SECANT_ITERATIONS and iteration % 2 == 0):
            threshold = low + (high - low) / 2
        if threshold >= high:
            threshold = low
    return high

"""The HSIC test under any two kernels, as R's kernR runs it."""

from typing import NamedTuple

import numpy as np

from causaldir.core.arrays import Floats, compute_std, standardize_values
from causaldir.core.errors import ArgumentError, DataError
from causaldir.core.r_random import RRandomStream
from causaldir.core.sampling import Sampling
from causaldir.core.threads import create_thread_pool
from causaldir.core.validation import check_draw_count
from causaldir.formula.arrays import PairedArrays
from causaldir.independence.hsic.bandwidth import compute_median_distance
from causaldir.independence.hsic.kernel_spec import (
    KERNEL_PARAMETERS,
    KernelSpec,
    check_kernel_range,
)
from causaldir.independence.hsic.kernels import Kernel
from causaldir.independence.hsic.statistic import HsicStatistic, is_dense_test

_MAX_DENSE_ROWS = 10_000
_MAX_DENSE_OPERATIONS = 10**12  # n^2 for each permutation
_MAX_SCALE_RATIO = (
    2  # of standard deviations; beyond it, a kernel nearly ignores the smaller column
)


class HsicTestResult(NamedTuple):
    """The statistic, p-value and permutation distribution of one test."""

    statistic: float
    p_value: float
    null_distribution: Floats
    kernels: list[KernelSpec]
    """The kernels, with the numeric bandwidths that were used."""


class StandardizedTestResult(NamedTuple):
    """The test after the columns of unequal scales are standardised."""

    p_value: float
    scale_ratios: dict[str, float]
    """For each standardised argument, its largest standard deviation over its smallest."""


def run_hsic_test(
    arrays: PairedArrays, kernel_specs: list[KernelSpec], permutation_count: int, seed: int
) -> HsicTestResult:
    """Test `arrays.x` and `arrays.y` for independence."""
    x, y = arrays.x, arrays.y
    n = len(x)
    stream = RRandomStream.from_seed(seed)
    specs = [spec.copy() for spec in kernel_specs]
    check_draw_count("n_permutations", permutation_count, n)
    if is_dense_test(x, y, Kernel(**specs[0]), Kernel(**specs[1])):
        _check_dense_limits(n, permutation_count)
    for spec, values, name in zip(specs, (x, y), arrays.names, strict=True):
        if spec.bandwidth == "median" and "bandwidth" in KERNEL_PARAMETERS[spec.type]:
            spec.bandwidth = compute_median_distance(values, stream)
        check_kernel_range(spec, values, name)
    with create_thread_pool() as pool:
        hsic = HsicStatistic(x, y, (Kernel(**specs[0]), Kernel(**specs[1])), Sampling(n), pool)
        p_value, null_distribution = hsic.run_test(stream, permutation_count)
    return HsicTestResult(hsic.statistic, p_value, null_distribution, specs)


def run_standardized_test(
    arrays: PairedArrays, kernel_specs: list[KernelSpec], permutation_count: int, seed: int
) -> StandardizedTestResult | None:
    """Standardise each matrix whose columns differ in scale, and test. None if neither does."""
    matrices = {"x": arrays.x, "y": arrays.y}
    specs = [spec.copy() for spec in kernel_specs]
    scale_ratios = {}
    for (argument, matrix), spec in zip(matrices.items(), specs, strict=True):
        scales = [compute_std(column) for column in matrix.T]
        if (ratio := max(scales) / min(scales)) > _MAX_SCALE_RATIO:
            scale_ratios[argument] = ratio
            matrices[argument] = np.column_stack(
                [standardize_values(column) for column in matrix.T]
            )
            spec.bandwidth = "median"  # a given bandwidth is in the original units
    if not scale_ratios:
        return None
    standardized = arrays._replace(x=matrices["x"], y=matrices["y"])
    outcome = run_hsic_test(standardized, specs, permutation_count, seed)
    return StandardizedTestResult(outcome.p_value, scale_ratios)


def _check_dense_limits(n: int, permutation_count: int) -> None:
    reason = "Matern kernels, and kernels on several columns, need n-by-n matrices"
    if n > _MAX_DENSE_ROWS:
        raise DataError(
            f"{reason}, so they are limited to {_MAX_DENSE_ROWS:,} rows, but n={n:,}. "
            'Subsample the rows, or use the "rbf" kernel on one column, which has no limit.'
        )
    max_count = _MAX_DENSE_OPERATIONS // n**2
    if permutation_count > max_count:
        raise ArgumentError(
            f"{reason}, so n_permutations={permutation_count} is too large for n={n:,}. "
            f"Pass n_permutations={max_count} or less."
        )

"""The public functions `hsic_test` and `kernel_spec`."""

from collections.abc import Mapping
from typing import Any

from causaldir.api.arguments import check_arguments
from causaldir.api.entry import wrap_entry_point
from causaldir.core.messages import Caveat
from causaldir.core.validation import (
    MAX_DRAWS,
    check_bool,
    check_fraction,
    check_integer,
    check_r_seed,
)
from causaldir.diagnostics.checks import iter_findings
from causaldir.formula.arrays import PairedArrays, read_arrays
from causaldir.independence.hsic.kernel_spec import KernelSpec, check_kernel_spec
from causaldir.independence.hsic.permutation_test import run_hsic_test, run_standardized_test
from causaldir.preprocessing.loading import load_arrays
from causaldir.preprocessing.prepare import prepare_pair
from causaldir.results.hsic import HsicResult

_DEFAULT_KERNEL = check_kernel_spec("kernel", {})


@wrap_entry_point
@check_arguments('hsic_test(data["x"], data["y"])')
def hsic_test(
    x: Any,
    y: Any,
    kernel_x: Mapping[str, Any] = _DEFAULT_KERNEL,
    kernel_y: Mapping[str, Any] = _DEFAULT_KERNEL,
    n_permutations: int = 500,
    alpha: float = 0.05,
    seed: int | None = None,
    *,
    check: bool = True,
) -> HsicResult:
    """Are x and y dependent, in any way?

    The permutation test of the Hilbert-Schmidt independence criterion, trace(HKH HLH) / n^2.
    It is exact, and for the same seed gives the p-value of R's ``kernR::hsic_test()``.

    Parameters
    ----------
    x, y : vector, matrix or data frame
        The observations. Rows are matched by position, so pandas objects must have the same
        index. Incomplete rows are dropped, and at least 10 must remain.
    kernel_x, kernel_y : dict, default kernel_spec()
        The kernel of each variable, as returned by `kernel_spec`.
    n_permutations : int, default 500
        The number of permutations, at most 1,000,000.
    alpha : float, default 0.05
        The significance level of the verdict.
    seed : int, optional
        The random seed, as in R's ``set.seed``. By default a seed is drawn at random.
    check : bool, default True
        If True, a warning reports dependent rows, duplicate rows and missing-value codes, which
        invalidate the test. Only the first column of a matrix is checked for those. If no
        dependence is found and a matrix has columns of unequal scales, the test is repeated on
        standardised columns.

    Returns
    -------
    dict
        It prints as its ``summary()``, and has ``tidy()``.

        verdict, reason_code, reason
            "dependent" with "dependence_found", or "undecided" with "no_dependence_found". The
            code is "unequal_scales", with a warning, if only standardised columns show dependence.
        statistic, p_value, null_distribution
            p = (1 + the null values at or above the statistic) / (1 + n_permutations).
        kernel_x, kernel_y
            The kernels, with the bandwidths used.
        x, y, n, n_dropped, notes, method, n_permutations, alpha, seed
            The data and the settings.

    Notes
    -----
    Time and memory grow linearly with the rows for the "rbf" kernel on one column, and for
    linear and polynomial kernels of up to 96 terms. Matern kernels, and "rbf" on several columns,
    need n-by-n matrices and are limited to 10,000 rows. As in R, the statistic and the p-value
    are those of the columns as given, so put those of a matrix on comparable scales. Rows must be
    independent of each other.

    References
    ----------
    Gretton, Fukumizu, Teo, Song, Schoelkopf and Smola (2008), A kernel statistical test of
    independence, NIPS 20.

    Examples
    --------
    >>> import numpy as np
    >>> from causaldir import hsic_test
    >>> x = np.random.default_rng(1).normal(size=200)
    >>> hsic_test(x, x**2, n_permutations=999, seed=1).p_value
    0.001
    """
    n_permutations = check_integer("n_permutations", n_permutations, 1, MAX_DRAWS)
    alpha, seed = check_fraction("alpha", alpha), check_r_seed(seed)
    arrays = read_arrays(x, y)
    kernels = [check_kernel_spec("kernel_x", kernel_x), check_kernel_spec("kernel_y", kernel_y)]
    if check := check_bool("check", check):
        arrays.notes.extend(_check_exchangeability(arrays))
    outcome = run_hsic_test(arrays, kernels, n_permutations, seed)
    standardized = None
    if check and outcome.p_value > alpha:
        standardized = run_standardized_test(arrays, kernels, n_permutations, seed)
    return HsicResult(arrays, outcome, standardized, alpha, seed)


@check_arguments('kernel_spec("matern", nu=1.5)')
def kernel_spec(
    type: str = "rbf",
    bandwidth: float | str = "median",
    nu: float = 2.5,
    degree: int = 2,
    offset: float = 1.0,
) -> KernelSpec:
    """Which kernel should `hsic_test` use?

    Parameters
    ----------
    type : {"rbf", "matern", "linear", "polynomial"}, default "rbf"
        The kernel family. With distance d and bandwidth h, "rbf" is exp(-d^2 / 2h^2) and "matern"
        is the Matern kernel in d / h. "linear" is a.b, and "polynomial" is (a.b + offset)^degree.
    bandwidth : float or "median", default "median"
        The bandwidth h. "median" selects the median of the positive distances between rows; with
        more than 2500 rows, it uses a random subsample of 2500.
    nu : {0.5, 1.5, 2.5}, default 2.5
        The smoothness parameter of the Matern kernel.
    degree : int, default 2
        The degree of the polynomial kernel, from 1 to 20.
    offset : float, default 1.0
        The constant term of the polynomial kernel, which must be non-negative.

    Returns
    -------
    dict
        The five validated settings.

    Examples
    --------
    >>> from causaldir import kernel_spec
    >>> kernel_spec("matern", nu=1.5)
    {'type': 'matern', 'bandwidth': 'median', 'nu': 1.5, 'degree': 2, 'offset': 1.0}
    """
    settings = {"type": type, "bandwidth": bandwidth, "nu": nu, "degree": degree, "offset": offset}
    return check_kernel_spec("kernel", settings)


def _check_exchangeability(arrays: PairedArrays) -> list[str]:
    """Return a caveat if the first columns of `arrays` seem to invalidate a permutation test."""
    if not (variables := arrays.get_first_columns()):
        return []
    prepared = prepare_pair(load_arrays(*variables), apply_exclusions=False)
    for finding, _ in iter_findings(prepared):
        if finding.invalidates_tests:
            return [Caveat(f"{finding.description}, so the permutation test may not be valid.")]
    return []

"""The public function `direction_test`, the additive-noise test of R's janusplot."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from causaldir.api.arguments import check_arguments, format_pair_usage
from causaldir.api.entry import run_pair_analysis, wrap_entry_point
from causaldir.core.errors import ArgumentError
from causaldir.core.validation import check_fraction, check_r_seed, check_workers
from causaldir.decision.config import read_config
from causaldir.formula.panel_index import GroupingArguments
from causaldir.methods.anm import read_criterion
from causaldir.methods.registry import METHODS
from causaldir.preprocessing.loading import load_pair
from causaldir.regression.linear_gaussian import GAUSSIAN_ALPHA, LINEAR_TOL
from causaldir.results.anm import AnmResult
from causaldir.results.grouped import Grouped


@wrap_entry_point
@check_arguments(format_pair_usage("direction_test"))
def direction_test(
    data: Any,
    x: Hashable,
    y: Hashable | None = None,
    k: float = -1,
    bs: str = "tp",
    method: str | None = None,
    alpha: float = 0.05,
    n_permutations: int = 500,
    linear_tol: float = LINEAR_TOL,
    gaussian_alpha: float = GAUSSIAN_ALPHA,
    seed: int | None = None,
    *,
    adjust: str | Sequence[Hashable] | None = None,
    knots: Mapping[str, Sequence[float]] | None = None,
    check: bool = True,
    cluster: Hashable | Sequence[Hashable] | None = None,
    time: Hashable | None = None,
    lags: int | str = "auto",
    by: Hashable | Sequence[Hashable] | None = None,
    p_adjust: str = "BH",
    regressor: Any = None,
    n_jobs: int | None = None,
    progress: bool = True,
) -> AnmResult | Grouped:
    """Is y a smooth function of x plus independent noise, or x of y, but not both?

    Fits ``y ~ s(x)`` and ``x ~ s(y)`` as mgcv does, and tests each fit's residuals for
    independence of its predictor with `hsic_test`. It gives the numbers of R's
    ``janusplot_direction_test()``, and for the same seed the same p-values.

    Parameters
    ----------
    data : pandas or polars data frame, or mapping of arrays
        The observations. Rows with a missing value in a variable of the analysis are dropped, and
        at least 20 must remain.
    x : column name, or formula
        The column of the first variable. If `y` is omitted, it is a formula such as
        ``"log(y) ~ s(x, k=5)"``.
    y : column name, optional
        The column of the second variable.
    k : int, default -1
        The basis dimension of both smooths, at most 500. A negative value selects 10, or the
        number of distinct values if that is smaller.
    bs : {"tp", "ts", "cr", "cs", "cc", "ps", "bs", "cp"}, default "tp"
        The spline basis, by its name in mgcv.
    method : {"REML", "ML", "GCV.Cp", "GACV.Cp", "P-REML", "P-ML"}, optional
        The criterion that selects the smoothing parameter. None, "auto", "default" and "fREML"
        select REML.
    alpha : float, default 0.05
        The significance level. Residuals count as independent if their p-value exceeds it.
    n_permutations : int, default 500
        The number of permutations in each test, from 99 to 1,000,000.
    linear_tol, gaussian_alpha : float, default 0.01
        The pair is linear-Gaussian if both curvatures are below `linear_tol` and all four
        Shapiro-Wilk p-values exceed `gaussian_alpha`.
    seed : int, optional
        The random seed, as in R's ``set.seed``; the reverse test uses ``seed + 1``. By default a
        seed is drawn at random.
    adjust : str, or list of column names, optional
        The measured confounders to adjust for, such as ``"~ s(age) + z * site"`` or
        ``["age", "site"]``. The model of each direction is then
        ``response ~ s(predictor) + terms``. Smooth terms require REML or ML.
    knots : dict, optional
        The knots of the smooths by variable name, as in mgcv. For example,
        ``{"month": [0.5, 12.5]}`` sets the endpoints of a cyclic smooth.
    cluster, time, lags, by, p_adjust
        These declare clustered data, time series, panels and subgroups, as in `orient`.
    check : bool, default True
        If True, the verdict is withheld when dependent rows, duplicate rows or a missing-value
        code invalidate the permutation test. A direction is also withheld unless it is robust to
        the other diagnostics, as in `orient`. False returns R's verdict unchanged.
    regressor : model, optional
        A pygam model, or any estimator with scikit-learn's ``fit`` and ``predict``, that replaces
        the smooth. Its clones are fitted to the predictor alone, after the adjustment for
        `adjust`. "smoothing-spline" selects a spline with a knot at every distinct value and a
        smoothing parameter chosen by GCV.
    n_jobs, progress
        These apply to the subgroups of `by`, and have the same meaning as in `compare`.

    Returns
    -------
    dict
        It prints as its ``summary()``, and has ``tidy()``, ``glance()``, ``augment()`` and
        ``fits``, the two pygam models. Its keys also read as attributes.

        verdict
            "forward" (x -> y), "reverse" or "undecided".
        reason_code, reason
            "forward_only", "reverse_only", "both_independent", "neither_independent",
            "linear_gaussian" or "deterministic"; or, where a check withholds that,
            "missing_value_code" or one of the codes that `orient` lists. `reason` is its text.
        withheld
            In that last case R's verdict and reason_code, as a dict; otherwise None.
        x, y, forward, reverse
            The names, and the two directions as text.
        p_forward, p_reverse, statistic_forward, statistic_reverse
            The HSIC tests. None for a deterministic pair.
        independent_forward, independent_reverse
            Whether that p-value is above `alpha`.
        edf_forward, edf_reverse, curvature_forward, curvature_reverse
            Each smooth's effective degrees of freedom, and 1 - cor(smooth, predictor)^2.
        asymmetry
            abs(edf_forward - edf_reverse) over their sum. A diagnostic, never a verdict.
        normality_p, linear_gaussian
            The Shapiro-Wilk p-values of x, y, residuals_forward and residuals_reverse, and
            whether the pair is linear-Gaussian.
        method, score, p_value
            As for `orient`: "anm", None, and the p-value of the test that must reject for a
            direction, which is 1 when the other conditions for a direction fail.
        p_association
            The p-value for the independence of x and y. None for a deterministic pair.
        n, n_dropped, n_set_aside, notes
            The numbers of rows that were used, incomplete, and lost to `cluster` or `time` (the
            test itself excludes none); and the notes, of which caveats are also raised as warnings.
        alpha, gaussian_alpha, linear_tol, n_permutations, seed, adjust, bs, criterion, regressor
            The settings, with check. k_forward and k_reverse are the basis dimensions used.

    See Also
    --------
    orient : The recommended method, which decides far more real pairs.

    Notes
    -----
    The test assumes additive noise, independent rows, no unmeasured confounder and no feedback.
    On real data it is mostly undecided. The smaller of the two p-values is never a direction.

    It departs from R where R fails: it centres before taking distances, reports an exact
    relation as "deterministic", lowers the default k for a column with few distinct values, and
    closes a cycle of integers one step after the last.
    ``bs="cs"`` cannot match mgcv exactly, because rounding decides part of mgcv's penalty.

    References
    ----------
    Hoyer, Janzing, Mooij, Peters and Schoelkopf (2009), Nonlinear causal discovery with additive
    noise models, NIPS 21. Wood (2011), JRSS B 73, 3-36.

    Examples
    --------
    >>> from causaldir import direction_test, simulate
    >>> result = direction_test(simulate("cubic", 300, seed=1, noise=1), "x", "y", seed=1)
    >>> result.verdict, result.reason_code
    ('forward', 'forward_only')
    """
    if isinstance(method, str) and method in METHODS:
        raise ArgumentError(
            f'`method` is the smoothing criterion here, as in mgcv. To run "{method}", call '
            f'orient(data, "y ~ x", method="{method}").'
        )
    config = read_config(
        "anm",
        alpha=check_fraction("alpha", alpha),
        check=check,
        k=k,
        bs=bs,
        regressor=regressor,
        criterion=read_criterion("method", method),
        n_permutations=n_permutations,
        linear_tol=linear_tol,
        gaussian_alpha=gaussian_alpha,
    )
    config = replace(config, rejects_other_types=True)
    grouping = GroupingArguments(cluster, time, lags, by)
    pair = load_pair(data, x, y, adjust, knots, grouping)
    seed, workers = check_r_seed(seed), check_workers(n_jobs, progress)
    return cast(AnmResult | Grouped, run_pair_analysis(pair, config, seed, p_adjust, workers))

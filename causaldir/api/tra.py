"""The public function `tra`, topological residual asymmetry."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from causaldir.api.arguments import check_arguments, format_pair_usage
from causaldir.api.entry import run_pair_analysis, wrap_entry_point
from causaldir.core.errors import ArgumentError
from causaldir.core.validation import Seed, check_fraction, check_option, check_seed, check_workers
from causaldir.decision.config import read_config
from causaldir.decision.rules.registry import SELECTABLE_RULES
from causaldir.formula.panel_index import GroupingArguments
from causaldir.methods.registry import TRA_VARIANTS
from causaldir.preprocessing.loading import load_pair
from causaldir.results.grouped import Grouped
from causaldir.results.tra import TraResult


@wrap_entry_point
@check_arguments(format_pair_usage("tra"))
def tra(
    data: Any,
    formula: Hashable,
    y: Hashable | None = None,
    *,
    variant: str = "tra",
    abstain: str = "stability",
    alpha: float = 0.10,
    seed: Seed = None,
    adjust: str | Sequence[Hashable] | None = None,
    folds: int = 5,
    repeats: int | None = None,
    kappa: float = 1.0,
    c: float = 4.0,
    bins: int | None = None,
    n_subsamples: int | None = None,
    n_bootstrap: int = 500,
    check_noise: bool = True,
    published: bool = False,
    k: float = -1,
    bs: str = "ps",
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
) -> TraResult | Grouped:
    """In which direction do the residuals fill the plane, and in which do they follow a curve?

    Topological residual asymmetry. Each direction gives a cloud of the ranks of the predictor and
    of its out-of-fold residual. The score is the difference in the clouds' persistence: the mean
    proportion of a window of lengths that the edges of the minimum spanning tree cover.

    Parameters
    ----------
    data : pandas or polars data frame, or mapping of arrays
        The observations. Rows with a missing value in a variable of the analysis are dropped, and
        at least 20 must remain.
    formula : str
        A formula such as ``"y ~ x"``. If `y` is given, it is the column of x.
    y : column name, optional
        The column of the second variable.
    variant : {"tra", "tra-s"}, default "tra"
        The version of the score. "tra-s" adds the persistence of the residuals' bin means.
    abstain : {"stability", "copula", "never"}, default "stability"
        The abstention rule. "stability" decides if the score is large relative to its standard
        deviation over subsamples of 80% of the rows. "copula" (TRA-C) decides if the score is
        improbable under a Gaussian copula with the same marginal distributions. "never" returns
        the sign of the score, with no exclusions or diagnostics.
    alpha : float, default 0.10
        The significance level of the rule.
    seed : int or numpy.random.Generator, optional
        The random seed for folds, tie-breaking and resampling. By default a seed is drawn at
        random.
    adjust : str, or list of column names, optional
        The measured confounders to adjust for, such as ``"~ s(age) + z * site"`` or
        ``["age", "site"]``.
    folds : int, default 5
        The number of folds for the out-of-fold residuals.
    repeats : int, optional
        The number of random splits into folds over which the score is averaged. The default is 8,
        and the paper uses 1.
    kappa, c : float, default 1 and 4
        The window of edge lengths runs from kappa n^(-2/3) to c times that value.
    bins : int, optional
        The number of bins for "tra-s". The default is n^0.4, and at least 4.
    n_subsamples : int, optional
        The number of subsamples of the stability rule, by default 50. If neither this nor
        `repeats` is given, both increase up to 27-fold for a verdict that another seed could
        change.
    n_bootstrap : int, default 500
        The number of bootstrap samples of the copula rule. Both rules stop early if the p-value
        is clearly above `alpha`.
    check_noise : bool, default True
        If True, the method abstains when `orient`'s default method favours the opposite direction,
        or when the inferred cause is a count or a rating and that method does not support it.
    published : bool, default False
        If True, the method runs exactly as in the paper: one split, smoothing splines, the paper's
        TRA-s score, and no exclusions or diagnostics, regardless of `check` and `check_noise`.
        This reproduces the paper, and is not safe on real data.
    k : int, default -1
        The basis dimension. A negative value selects 20, or less if there are few rows or
        distinct values.
    bs : str, default "ps"
        The spline basis, which may be any basis of `direction_test`.
    knots : dict, optional
        The knots of the smooths by variable name, as in mgcv. For example,
        ``{"month": [0.5, 12.5]}`` sets the endpoints of a cyclic smooth.
    cluster, time, lags, by, p_adjust
        These declare clustered data, time series, panels and subgroups, as in `orient`.
    check : bool, default True
        If True, missing-value codes and exact duplicates are excluded, and a direction is
        withheld unless it is robust to the diagnostics of the data and of `adjust`; see
        ``vignettes/messy-data.md``. False disables both steps.
    regressor : model, optional
        A pygam model, or any estimator with scikit-learn's ``fit`` and ``predict``, that replaces
        the smooth. Its clones are fitted to the predictor alone, after the adjustment for
        `adjust`. "smoothing-spline" selects a spline with a knot at every distinct value and a
        smoothing parameter chosen by GCV.
    n_jobs : int, optional
        The number of workers for the draws or the subgroups, in joblib's convention. The result
        does not depend on it.
    progress : bool, default True
        If True, a progress bar appears in a terminal or a notebook after two seconds.

    Returns
    -------
    dict
        With the keys and methods of `orient`'s result, and these. Outside the keys, ``clouds``
        holds both clouds of the first split, and ``resampled_scores`` the subsamples' or the
        null's scores, rescaled for the repeats.

        reason_code
            "score_forward", "score_reverse", "unstable", "copula_null", "noise_not_additive",
            "linear_gaussian", "deterministic", "no_association" or "tied_score".
        score
            In [-1, 1]; positive means x -> y.
        tp_forward, tp_reverse, window
            Each cloud's persistence, and the window of edge lengths.
        p_forward, p_reverse
            Each cloud's lower-tail p-value against a uniform one.
        paper_score
            For "tra-s", the paper's own score. It favours whichever variable is named first, so
            it is a diagnostic only.
        rho
            Under the copula rule, the correlation of the normal scores.

    Notes
    -----
    TRA assumes additive noise, and is confidently wrong under heteroscedasticity, which
    `check_noise` mostly detects. ``vignettes/tra.md`` gives each departure from the paper.

    References
    ----------
    El Bouchattaoui (2026), Topological residual asymmetry for bivariate causal direction,
    arXiv 2602.00427, sections 3 and 4.

    Examples
    --------
    >>> from causaldir import simulate, tra
    >>> result = tra(simulate("cubic", 1000, seed=1, noise=0.3), "y ~ x", seed=1)
    >>> result.verdict, result.tp_forward > result.tp_reverse
    ('forward', True)
    """
    variant = check_option("variant", variant, TRA_VARIANTS)
    if bins is not None and variant == "tra":
        raise ArgumentError(
            f'bins={bins!r} applies only to variant="tra-s". Pass that variant, or omit `bins`.'
        )
    config = read_config(
        variant,
        check_option("abstain", abstain, SELECTABLE_RULES),
        check_fraction("alpha", alpha),
        check,
        folds=folds,
        repeats=repeats,
        kappa=kappa,
        c=c,
        n_subsamples=n_subsamples,
        n_bootstrap=n_bootstrap,
        check_noise=check_noise,
        published=published,
        k=k,
        bs=bs,
        regressor=regressor,
        n_jobs=n_jobs,
        progress=progress,
        **({} if bins is None else {"bins": bins}),
    )
    config = replace(config, rejects_other_types=True)
    grouping = GroupingArguments(cluster, time, lags, by)
    pair = load_pair(data, formula, y, adjust, knots, grouping)
    seed, workers = check_seed(seed), check_workers(n_jobs, progress)
    return cast(TraResult | Grouped, run_pair_analysis(pair, config, seed, p_adjust, workers))

"""The public function `orient`, which runs any method on one pair."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from causaldir.api.arguments import check_arguments, format_pair_usage
from causaldir.api.entry import run_pair_analysis, wrap_entry_point
from causaldir.core.validation import Seed, check_seed, check_workers
from causaldir.decision.config import OPTION_NAMES, read_config
from causaldir.formula.panel_index import GroupingArguments
from causaldir.formula.priors import read_pair_priors
from causaldir.methods.user_score import ScoreFunction
from causaldir.preprocessing.loading import load_pair
from causaldir.results.grouped import Grouped
from causaldir.results.pair import PairResult


@wrap_entry_point
@check_arguments(format_pair_usage("orient"), OPTION_NAMES)
def orient(
    data: Any,
    formula: Hashable,
    y: Hashable | None = None,
    *,
    method: str | ScoreFunction = "combined",
    abstain: str | None = "auto",
    alpha: float | None = None,
    seed: Seed = None,
    adjust: str | Sequence[Hashable] | None = None,
    knots: Mapping[str, Sequence[float]] | None = None,
    check: bool = True,
    cluster: Hashable | Sequence[Hashable] | None = None,
    time: Hashable | None = None,
    lags: int | str = "auto",
    by: Hashable | Sequence[Hashable] | None = None,
    p_adjust: str = "BH",
    types: Mapping[Hashable, str] | None = None,
    prior: float | Mapping[Any, float] | None = None,
    **options: Any,
) -> PairResult | Grouped:
    """Does x drive y, does y drive x, or can't these data tell?

    This is the entry point to every method. The default regresses each variable on the other,
    extracts features of both marginal distributions, and combines that evidence with a model that
    was calibrated on real, labelled pairs. It abstains unless one direction is probable enough.

    Parameters
    ----------
    data : pandas or polars data frame, or mapping of arrays
        The observations. Rows with a missing value in a variable of the analysis are dropped, and
        at least 20 must remain.
    formula : str
        A formula such as ``"y ~ x"`` or ``"log(y) ~ x"``. If `y` is given, it is the column of x.
        As in R, ``orient("y ~ x", data=data)`` and ``orient(data, x="a", y="b")`` also work.
    y : column name, optional
        The column of the second variable.
    method : str or function, default "combined"
        The method that scores the directions. The alternatives to the default are
        "location-scale"; "anm" (`direction_test`); "tra", "tra-s" and "tra-c" (`tra`); and the
        baselines "resit", "igci", "reci", "cdci", "bqcd", "sloppy", "rcc", "ncc" and "comic". It
        may also be a function ``score(x, y)`` of two arrays that is positive for x -> y; see
        ``vignettes/your-own-method.md``.
    abstain : {"auto", "stability", "copula", "never"}, default "auto"
        The abstention rule. "auto" and None select the method's default: a probability for
        "combined", a standard error for "location-scale", the copula for "tra-c", and stability
        for the other scores. `tra` describes the last two. "never" forces a direction, with no
        exclusions or diagnostics. "anm" supports only its default rule.
    alpha : float, optional
        The significance level of the rule. The default is 0.05 for "combined" and "anm", and 0.1
        for the other methods.
    seed : int or numpy.random.Generator, optional
        The random seed for folds, tie-breaking and resampling. By default a seed is drawn at
        random. The default method and rule are deterministic.
    adjust : str, or list of column names, optional
        The measured confounders to adjust for, such as ``"~ s(age) + z * site"`` or
        ``["age", "site"]``. A list gets a smooth or a factor for each column. Aliased columns are
        dropped, with a note.
    knots : dict, optional
        The knots of the smooths by variable name, as in mgcv. For example,
        ``{"month": [0.5, 12.5]}`` sets the endpoints of a cyclic smooth.
    check : bool, default True
        If True, missing-value codes and exact duplicates are excluded, and a direction is
        withheld unless it is robust to the diagnostics of the data and of `adjust`; see
        ``vignettes/messy-data.md``. False disables both steps.
    cluster : column name, or list of them, optional
        The column that identifies the clusters, such as subjects, schools or sites. ``(1 | id)``
        or ``s(id, bs="re")`` in `adjust` is equivalent. A list such as ``["site", "block"]``, or
        ``(1 | site/block)``, gives one cluster for each combination. The direction is estimated
        within clusters, or between them if a variable is cluster-level; see
        ``vignettes/grouped-data.md``.
    time : column name, optional
        The time column, of dates, periods or numbers. Numbers of the form yyyymm or yyyymmdd, and
        unambiguous date text, are read as dates. The analysis is adjusted for trend, seasonality
        and the lagged values of both variables, and tests each variable's lagged values as a
        cause. With `cluster` the data are a panel. Formulas may then use ``lag(x, 2)`` and
        ``diff(x)``. See ``vignettes/time-series.md``.
    lags : "auto" or int, default "auto"
        The number of periods whose lagged values enter the model.
    by : column name, or list of them, optional
        The columns that define subgroups, each of which is analysed separately. `n_jobs` and Dask
        then distribute the subgroups.
    p_adjust : str, default "BH"
        The multiplicity adjustment across the subgroups of `by`, named as in `orient_pairs`.
        Unlike in that function, the default method's p-value for the direction is adjusted too.
    types : dict, optional
        Overrides the inferred types, as in ``{"education": "ordinal"}``. They are "continuous",
        "count", "binary", "ordinal" and "nominal". No method reads a direction from a binary or
        nominal variable, so such a pair gets the test of association, and "unsupported_type".
    prior : float or dict, optional
        What you know: the probability that x drives y rather than the reverse, or the same by
        name, as in ``{"depth -> density": 0.9}``. It multiplies the odds from the data, and never
        creates an association. Only the default method takes it; see
        ``vignettes/reading-a-verdict.md``.
    **options
        The options of the method. Every score takes `n_subsamples`, `n_bootstrap`, `n_jobs` and
        `progress`, as in `tra`, and those with a smoother take `k` and `bs`, or a `regressor`
        (except "bqcd"). "igci" takes `reference` ("uniform" or "gaussian"), "sloppy" `penalty`
        ("bic" or "aic"), "bqcd" `quantiles`, "cdci" `divergence`, and "comic" `steps`. The TRA
        methods take the options of `tra`. "anm" takes those of `direction_test`, with `criterion`
        for its `method`, and `n_jobs` for the number of threads.

    Returns
    -------
    dict
        It prints as its ``summary()``, and has ``tidy()``, ``glance()`` and ``augment()``.
        ``summary(details=True)`` adds the score, the fitted curves and the calibration.
        ``tidy()`` ends with each direction's effect: estimate, std_error, conf_low, conf_high,
        contrast and p_effect, as from `estimate_effect`. They are fitted on first use.

        verdict
            "forward" (x -> y), "reverse" or "undecided".
        reason_code, reason
            "score_forward" or "score_reverse"; "weak_evidence", "unstable" or "copula_null" when
            the rule abstains; "deterministic", "no_association", "linear_gaussian" or
            "too_few_rows" when no score can be trusted; "too_few_values" for
            SLOPPY on fewer than five distinct values; "tied_score" when a forced score is exactly
            0. With `time`, also "time_order", "feedback" and "conflicting_evidence". With
            `prior`, also "prior_knowledge" for a direction that the data alone do not give, and
            "prior_conflict" if the prior cancels theirs. `tra` and `direction_test` list their
            additional codes.
        withheld
            None, or the verdict and reason_code that a check withheld, as a dict. The reason code
            is then "dependent_rows", "repeated_rows", "clustered_rows", "point_mass", "outliers"
            or "residual_confounding", and the first note says what to do.
        score, threshold
            Positive means x -> y, and a swap negates it; the magnitude needed for a verdict. For
            "combined" it is the log odds of forward against reverse.
        p_value
            The p-value for the null hypothesis of no direction. For "combined" it is the
            proportion of held-out pairs without a direction, real and simulated, whose evidence
            is as strong. It is 1 for deterministic and for unassociated pairs, and None when the
            answer is forced by a method that needs resampling.
        probability_forward, probability_reverse, probability_neither
            For "combined": the proportions of such pairs for which each answer is correct. They
            come from the data alone.
        prior, posterior_forward, posterior_reverse
            With `prior`: the prior probability of x -> y, and the posterior probability of each
            direction against the other. The last two sum to 1.
        score_fit, score_columns
            For "combined": the components of the score that come from the fits of the two models,
            and from the marginal distributions.
        spearman, explained_forward, explained_reverse, shape_forward, shape_reverse
            For "combined": the rank correlation, the proportion of variance that each curve
            explains, and its shape in words.
        statistic_forward, statistic_reverse
            The statistic of each direction. For "combined" and "location-scale" these are costs
            in nats per row, with edf_forward, edf_reverse and the standard_error of their
            difference.
        p_association
            The p-value for the independence of x and y; None when the answer is forced.
        n, n_dropped, n_set_aside
            The numbers of rows that were used, incomplete, and excluded for a reason that the
            summary gives.
        cluster, time, level, n_clusters, lags, seasons
            The structure of the rows. The level is "within" or "between" clusters, "period", or
            None for independent rows. The seasons are the periods that were found.
        p_lag_forward, p_lag_reverse, lag_forward, lag_reverse, same_period
            With `time`: the test of each variable's lagged values, and its strongest lag; and the
            method's verdict, reason_code, reason and p_value within a period, which the score and
            the probabilities describe.
        method, x, y, forward, reverse, notes, abstain, alpha, seed, adjust, check
            The settings, to which the method's options are added. One that had no effect is None.

        With `by` the keys are these. ``tidy()`` has the groups under their own column names, and
        ``results[label]`` is one group's full, unadjusted result.

        rows
            For each group: group, method, x, y, verdict, reason_code, score, p_value,
            p_adjusted, n, reason, notes and withheld, as for a pair in `orient_pairs`.
        disagreement
            Whether two groups have opposite directions.
        by, n_groups, p_adjust, x, y, adjust, cluster, time, seed, notes
            The settings and the notes.

    See Also
    --------
    compare : Every method on one pair.
    orient_pairs : One method on every pair of a frame.

    Notes
    -----
    An unmeasured confounder, feedback or selection can mislead every method here.
    ``vignettes/combined.md`` gives the default's error rates on real pairs. The p-values of the
    other methods measure sampling error, and not the risk that their assumptions fail.

    Examples
    --------
    >>> from causaldir import orient, simulate
    >>> data = simulate("heteroscedastic", 500, seed=1)
    >>> orient(data, "y ~ x").verdict, orient(data, "x ~ y").verdict
    ('forward', 'reverse')
    """
    workers = check_workers(options.get("n_jobs"), options.get("progress", True))
    if by is not None:  # the workers then run the subgroups, and not the draws of the rule
        options = {name: value for name, value in options.items() if name not in workers._fields}
    config = read_config(method, abstain, alpha, check, **options)
    grouping = GroupingArguments(cluster, time, lags, by)
    pair = load_pair(data, formula, y, adjust, knots, grouping, types)
    if prior is not None:
        config = config.with_priors(read_pair_priors(prior, pair))
    return run_pair_analysis(pair, config, check_seed(seed), p_adjust, workers)

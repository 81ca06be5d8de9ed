"""The public function `orient_pairs`, which screens every pair of columns."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from causaldir.api.arguments import check_arguments
from causaldir.api.entry import wrap_entry_point
from causaldir.api.pipeline.screen import run_screen
from causaldir.core.errors import ArgumentError
from causaldir.core.parallel import Workers
from causaldir.core.validation import Seed, check_fraction, check_option, check_seed, check_workers
from causaldir.decision.config import OPTION_NAMES, read_config
from causaldir.decision.multiplicity import P_ADJUST_METHODS
from causaldir.formula.panel_index import GroupingArguments
from causaldir.formula.priors import read_screen_priors
from causaldir.methods.user_score import ScoreFunction
from causaldir.preprocessing.loading import load_screen_input
from causaldir.results.grouped import Grouped, build_grouped_screen
from causaldir.results.screening import Screening


@wrap_entry_point
@check_arguments('orient_pairs(data, ["x", "y"])', OPTION_NAMES)
def orient_pairs(
    data: Any,
    columns: Sequence[Hashable] | None = None,
    method: str | ScoreFunction = "combined",
    adjust: str | Sequence[Hashable] | None = None,
    p_adjust: str = "BH",
    alpha: float = 0.05,
    seed: Seed = None,
    n_jobs: int | None = None,
    *,
    knots: Mapping[str, Sequence[float]] | None = None,
    check: bool = True,
    cluster: Hashable | Sequence[Hashable] | None = None,
    time: Hashable | None = None,
    lags: int | str = "auto",
    by: Hashable | Sequence[Hashable] | None = None,
    tiers: Sequence[Sequence[Hashable]] | None = None,
    progress: bool = True,
    types: Mapping[Hashable, str] | None = None,
    prior: Mapping[Any, float] | None = None,
    **options: Any,
) -> Screening | Grouped:
    """Which pairs of columns show a direction, after adjustment for multiplicity?

    Parameters
    ----------
    data : pandas or polars data frame, or mapping of arrays
        The observations. Each pair uses the rows that are complete for its variables.
    columns : list, optional
        The columns to screen, at most 1,000, or terms such as ``"log(x)"``. The default is every
        column but row numbers, identifiers, dates, free text and those in `adjust`. In each pair
        the earlier column is x.
    method : str or function, default "combined"
        The method that scores the directions, as in `orient`.
    adjust : str, or list of column names, optional
        The measured confounders to adjust every pair for, such as ``"~ s(age) + site"`` or
        ``["age", "site"]``.
    p_adjust : {"BH", "fdr", "BY", "holm", "hochberg", "hommel", "bonferroni", "none"}
        The multiplicity adjustment, named as in R's ``p.adjust``.
    alpha : float, default 0.05
        The significance level. A direction is reported if the method finds it at this level and
        its adjusted p-value is at most `alpha`.
    seed : int or numpy.random.Generator, optional
        The random seed. Each pair's seed is derived from it and the two column names, so the
        pair's score does not depend on the backend, the number of jobs or the other columns.
    n_jobs : int, optional
        The number of workers, in joblib's convention; -1 uses every core. The default is that of
        ``joblib.parallel_config``, or 1. The default method runs on threads if the columns are
        complete, there are no covariates and the screen is not very large. Otherwise the workers
        are processes, which take two seconds to start. Under
        ``joblib.parallel_config(backend="dask")`` the pairs run on a Dask cluster, and each task
        receives only the columns that it needs.
    knots : dict, optional
        The knots of the smooths by variable name, as in mgcv. For example,
        ``{"month": [0.5, 12.5]}`` sets the endpoints of a cyclic smooth.
    cluster, time, lags, by
        These declare clustered data, time series, panels and subgroups, as in `orient`.
    check : bool, default True
        If True, missing-value codes and exact duplicates are excluded, and a direction is
        withheld unless it is robust to the diagnostics of the data and of `adjust`; see
        ``vignettes/messy-data.md``. False disables both steps.
    tiers : list of lists of names, optional
        Background knowledge of the causal order, as in ``[["age", "sex"], ["smoking"], ["sbp"]]``.
        A later tier cannot cause an earlier one, so the tiers determine the direction of an
        associated pair across tiers, with the code "background_knowledge". Each pair is adjusted
        for the tiers that precede both of its columns. A direction is withheld, as
        "residual_confounding", if the association vanishes given the rest of the earlier tier.
        Columns of every type are screened, but one with over 50 labels is only a covariate.
    progress : bool, default True
        If True, a progress bar appears in a terminal or a notebook after two seconds.
    types : dict, optional
        Overrides the inferred types of the columns, as in `orient`.
    prior : dict, optional
        The probability of a direction against its reverse, for any of the pairs, as in
        ``{"depth -> density": 0.9}``. It acts as in `orient`, and must agree with `tiers`.
    **options
        The options of the method, as in `orient`.

    Returns
    -------
    dict
        It prints as its ``summary()``. ``tidy()`` has one row per pair, ``matrix`` is the square
        frame of verdicts, and ``results[x, y]`` is a pair's full, unadjusted result.
        ``graph`` has the arrows, and the other related pairs as undirected edges. ``to_dot()``,
        ``to_dagitty()``, ``to_networkx()``, ``to_pairs()`` and ``to_frame()`` export it.
        A note names a cycle among the arrows. ``tidy()`` ends with the effect columns of
        `orient`, along the verdict's direction, or of x on y if there is none.

        pairs
            For each: x, y, verdict, reason_code, score, p_value, p_adjusted, n, reason, notes,
            probability_forward, probability_reverse, posterior_forward, posterior_reverse,
            p_association, adjust and withheld. A direction that fails the adjustment is undecided
            with the code "multiplicity", and a pair that cannot be analysed with "not_analysed".
            p_adjusted is None if the method found no direction.
        columns, method, adjust, cluster, time, tiers, p_adjust, alpha, seed, notes
            The settings and the notes.

        With `by`, a result as for `orient`, with a row for each group and pair.

    Notes
    -----
    Pairwise directions are not a causal graph. A direction may be mediated by other columns or
    come from a confounder, and the directions may form cycles.

    The p-values of association are adjusted across all the pairs, which limits the proportion of
    directions between unassociated columns to `alpha`. The default method's directions already
    have a calibrated error rate; for other methods, the p-value of the direction is adjusted too,
    across the associated pairs.

    For "anm" only the test that must reject is adjusted, so the adjustment never creates a
    direction. A direction whose Monte Carlo p-value is at its lower bound is rerun with enough
    draws to pass the adjustment.

    Examples
    --------
    >>> from causaldir import orient_pairs, simulate
    >>> data = simulate("cubic", 500, seed=1).assign(z=simulate("sine", 500, seed=2).x)
    >>> orient_pairs(data, seed=1).tidy()[["x", "y", "verdict", "reason_code"]]
       x  y    verdict     reason_code
    0  x  y    forward   score_forward
    1  x  z  undecided  no_association
    2  y  z  undecided  no_association
    """
    config = read_config(method, alpha=check_fraction("alpha", alpha), check=check, **options)
    config = config.with_workers(Workers())
    if config.rule.is_forced:
        raise ArgumentError(
            'Forced answers (abstain="never") cannot be adjusted for multiplicity. Choose another '
            "`abstain`, or call orient() on each pair."
        )
    p_adjust = check_option("p_adjust", p_adjust, P_ADJUST_METHODS)
    seed, workers = check_seed(seed), check_workers(n_jobs, progress)
    grouping = GroupingArguments(cluster, time, lags, by)
    screen_input = load_screen_input(data, columns, adjust, knots, grouping, tiers, types)
    if prior is not None:
        config = config.with_priors(read_screen_priors(prior, screen_input))
    if not (subgroups := screen_input.subgroups):
        return Screening(screen_input, *run_screen([screen_input], config, p_adjust, seed, workers))
    subgroup_inputs = [screen_input.select_rows(rows) for rows in subgroups.split_rows()]
    outcomes = run_screen(subgroup_inputs, config, p_adjust, seed, workers)
    return build_grouped_screen(subgroups, subgroup_inputs, outcomes)

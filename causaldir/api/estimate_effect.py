"""The public function `estimate_effect`."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from causaldir.api.arguments import check_arguments, format_pair_usage
from causaldir.api.entry import wrap_entry_point
from causaldir.core.errors import DataError, FormulaError
from causaldir.core.validation import check_bool, check_fraction
from causaldir.effects.analysis import analyze_effect
from causaldir.effects.graph_adjustment import check_adjustment, choose_adjustment
from causaldir.formula.dataset import Dataset
from causaldir.formula.pair import Pair
from causaldir.formula.panel_index import GroupingArguments
from causaldir.graph.reading import read_graph
from causaldir.preprocessing.loading import load_pair
from causaldir.results.effect import EffectResult, GroupedEffects


@wrap_entry_point
@check_arguments(format_pair_usage("estimate_effect"))
def estimate_effect(
    data: Any,
    formula: str,
    adjust: str | Sequence[Hashable] | None = None,
    cluster: Hashable | Sequence[Hashable] | None = None,
    time: Hashable | None = None,
    by: Hashable | Sequence[Hashable] | None = None,
    contrast: Sequence[Any] | None = None,
    conf_level: float = 0.95,
    types: Mapping[Hashable, str] | None = None,
    check: bool = True,
    *,
    lags: int | str = "auto",
    graph: object = None,
) -> EffectResult | GroupedEffects:
    """If x drives y, by how much?

    The effect is the mean change in y, over the rows, when x is set to one value in place of
    another. It comes from a penalised additive model of y on x and the covariates.

    Parameters
    ----------
    data : pandas or polars data frame, or mapping of arrays
        Rows with a missing value in a variable of the model are dropped. At least 20 must remain.
    formula : str
        The effect and the cause, such as ``"y ~ x"``, ``"log(y) ~ s(x, k=20)"`` or
        ``'I(y == "yes") ~ x'``. A numeric x always gets a smooth.
    adjust : str or list of column names, optional
        The confounders, such as ``"~ s(age) + site"``.
    cluster : column name, or list of them, optional
        The subject or site. The effect is estimated within clusters, or between them if x is
        constant within each. The errors are cluster-robust.
    time : column name, optional
        The time of each row. The effect is that within a period, given trend, season and the
        lagged values of both variables, with HAC errors. For a later effect write ``lag(x, 2)``.
    by : column name, or list of them, optional
        Estimate the effect in each group. Unless `contrast` is given, each has its own quartiles.
    contrast : pair of values of x, optional
        ``(a, b)`` gives b against a. The default is the third quartile against the first, or for
        a binary or nominal x each level against the first.
    conf_level : float, default 0.95
        The level of the intervals.
    types : dict, optional
        Overrides the inferred types, as in ``{"education": "ordinal"}``. They are "continuous",
        "count", "binary", "ordinal" and "nominal".
    check : bool, default True
        If True, exclude missing-value codes and exact copies, and withhold the interval if the
        rows seem dependent or repeated; see ``vignettes/messy-data.md``.
    lags : "auto" or int, default "auto"
        With `time`, the number of lagged values to adjust for.
    graph : str, list, data frame, networkx.DiGraph or result, optional
        A causal graph, in any form that `read_graph` accepts, whose nodes are columns or latent.
        Without `adjust`, the most efficient valid set of columns is adjusted for, each with a
        smooth or a factor. With `adjust`, a set that the graph shows to be invalid is refused. If
        no set is valid, the error names a path that stays open.

    Returns
    -------
    dict
        It prints as its ``summary()``, and has ``tidy()``, ``glance()`` and ``curve``, the adjusted
        mean of y over the range of x, which `plot` draws.

        estimate, std_error, conf_low, conf_high, p_value, contrast
            The effect, and the contrast as text. They are None if there are several contrasts.
        rows
            Those six keys for each contrast, as in ``tidy()``.
        reason_code
            None, or why the interval and the p-value are withheld: "dependent_rows",
            "repeated_rows" or "clustered_rows". The first note then says what to do.
        scale
            "mean difference" in the units of y, "risk difference" for a binary y, or "mean level
            number" for an ordinal one.
        adjustment_set
            With `graph`, the columns that are adjusted for. Otherwise None.
        family, link, edf
            The model, and the effective degrees of freedom of its term in x.
        x, y, x_type, y_type, n, n_dropped, n_set_aside, adjust, conf_level, notes
            The data and the settings, with `orient`'s keys cluster, time, level, n_clusters, lags
            and seasons.

        With `by`, ``rows`` also has each group and its n, and ``results[label]`` is its result.

    See Also
    --------
    orient : Which of the two drives the other?
    find_adjustment_sets : What are all the minimal sets that a graph allows?

    Notes
    -----
    The number is causal only if x drives y and `adjust` holds every confounder. The model is
    additive on its link scale, so x does not interact with a covariate; use `by` for that.
    ``vignettes/effects.md`` gives the method and its measured coverage.

    The set that `graph` gives is the optimal set of Henckel, Perkovic and Maathuis (2022): the
    parents of y and of the mediators, other than x and the mediators. If one is latent, the nearest
    measured columns that block its paths replace it. A column is left out if the set is valid
    without it, and missing values would cost over a quarter of the rows.

    Examples
    --------
    >>> from causaldir import estimate_effect, simulate
    >>> data = simulate("cubic", 500, seed=1)
    >>> result = estimate_effect(data, "y ~ x", contrast=(0, 1))
    >>> result.contrast, result.conf_low < 1 < result.conf_high
    ('1 - 0', True)
    """
    if not isinstance(formula, str) or "~" not in formula:
        raise FormulaError(
            f"`formula` must be effect ~ cause, such as 'y ~ x', not {formula!r:.60}."
        )
    conf_level, check = check_fraction("conf_level", conf_level), check_bool("check", check)
    grouping = GroupingArguments(cluster, time, lags, by)

    def load_adjusted_pair(terms: object) -> Pair:
        return load_pair(data, formula, None, terms, None, grouping, types, parses_categories=False)

    pair = load_adjusted_pair(adjust)
    graph_adjustment = None
    if graph is not None:
        causal_graph, dataset = read_graph(graph), Dataset(data)
        if adjust is None:
            graph_adjustment = choose_adjustment(causal_graph, pair, dataset)
            pair = load_adjusted_pair(graph_adjustment.columns)
        # A chosen set is checked too: its complete rows decide whether clusters are conditioned on.
        checked_adjustment = check_adjustment(causal_graph, pair, dataset)
        graph_adjustment = graph_adjustment or checked_adjustment

    def estimate_pair(rows: Pair) -> EffectResult:
        analysis = analyze_effect(rows, contrast, conf_level, check)
        return EffectResult(rows, analysis, conf_level, graph_adjustment)

    if not pair.subgroups:
        return estimate_pair(pair)
    outcomes: list[EffectResult | DataError] = []
    for rows in pair.subgroups.split_rows():
        try:
            outcomes.append(estimate_pair(pair.select_rows(rows)))
        except DataError as error:
            outcomes.append(error)
    if isinstance(outcomes[0], DataError) and all(isinstance(each, DataError) for each in outcomes):
        raise outcomes[0]
    return GroupedEffects(pair, outcomes, conf_level, graph_adjustment)

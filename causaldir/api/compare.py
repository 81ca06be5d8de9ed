"""The public function `compare`, which runs several methods on one pair."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from causaldir.api.arguments import check_arguments, format_pair_usage
from causaldir.api.entry import wrap_entry_point
from causaldir.api.pipeline.runner import run_configs
from causaldir.api.pipeline.subgroups import run_subgroups
from causaldir.core.errors import CausaldirError
from causaldir.core.parallel import Workers
from causaldir.core.validation import Seed, check_option, check_seed, check_workers
from causaldir.decision.analysis import Analysis, Outcome
from causaldir.decision.config import MethodConfig, read_configs
from causaldir.decision.multiplicity import P_ADJUST_METHODS
from causaldir.formula.pair import Pair
from causaldir.formula.panel_index import GroupingArguments
from causaldir.methods.registry import FAST_METHODS
from causaldir.methods.user_score import ScoreFunction
from causaldir.preprocessing.loading import load_pair
from causaldir.results.comparison import Comparison
from causaldir.results.grouped import Grouped, build_grouped_pair


@wrap_entry_point
@check_arguments(format_pair_usage("compare"))
def compare(
    data: Any,
    formula: Hashable,
    y: Hashable | None = None,
    *,
    methods: Sequence[str | ScoreFunction] | Mapping[str, Any] | None = None,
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
    n_jobs: int | None = -1,
    progress: bool = True,
    types: Mapping[Hashable, str] | None = None,
) -> Comparison | Grouped:
    """What does each method say about this pair, and do they disagree?

    The result reports disagreement, and does not aggregate the verdicts.

    Parameters
    ----------
    data, formula, y, adjust, knots, check, cluster, time, lags, by, p_adjust
        These have the same meaning as in `orient`.
    methods : list or dict, optional
        The methods to run, as names or as functions ``score(x, y)``. The default is every method
        except the slow "rcc", "ncc" and "comic"; pass `METHODS` to include those. The keys of a
        dict are labels, and its values may also be dicts of `orient`'s arguments.
    alpha : float, optional
        The significance level of every method. By default each method uses its default level.
    seed : int or numpy.random.Generator, optional
        The random seed. Every method receives the same seed, so each row equals the result of
        `orient` with that seed.
    n_jobs : int, default -1
        The number of workers, in joblib's convention. The default is one thread per core. The
        result does not depend on it.
    progress : bool, default True
        If True, a progress bar appears in a terminal or a notebook after two seconds.
    types : dict, optional
        Overrides the inferred types of the variables, as in `orient`.

    Returns
    -------
    dict
        It prints as its ``summary()``; ``tidy()`` is the table as a frame.

        rows
            For each method: method, verdict, reason_code, score, p_value, assumption, reason and
            withheld. A method that rejects the data is undecided, with the code "not_analysed".
        results
            Each method's full result, by name.
        disagreement
            Whether two methods report opposite directions.
        x, y, n, n_dropped, n_set_aside, adjust, seed, notes
            The data and the settings, with `orient`'s keys for clusters and time.

        With `by`, a result as for `orient`, with a row for each group and method.

    Examples
    --------
    >>> from causaldir import compare, simulate
    >>> data = simulate("cubic", 500, seed=1)
    >>> compare(data, "y ~ x", methods=["location-scale", "tra"], seed=1).tidy().verdict.tolist()
    ['forward', 'forward']
    """
    configs = read_configs(FAST_METHODS if methods is None else methods, alpha=alpha, check=check)
    seed, workers = check_seed(seed), check_workers(n_jobs, progress)
    grouping = GroupingArguments(cluster, time, lags, by)
    pair = load_pair(data, formula, y, adjust, knots, grouping, types)
    p_adjust = check_option("p_adjust", p_adjust, P_ADJUST_METHODS)
    if pair.subgroups:
        subgroups = run_subgroups(pair, configs, p_adjust, seed, workers, is_comparison=True)
        return build_grouped_pair(pair, configs, subgroups, p_adjust, seed, is_comparison=True)
    return Comparison(pair, configs, _compare_methods(pair, configs, seed, workers), seed)


def _compare_methods(
    pair: Pair, configs: list[MethodConfig], seed: int, workers: Workers
) -> list[Outcome]:
    """Run each of `configs` on `pair`. If all of them fail, raise the first error."""
    outcomes = run_configs(pair, configs, seed, workers, CausaldirError)
    if not any(isinstance(outcome, Analysis) for outcome in outcomes):
        assert isinstance(outcomes[0], CausaldirError)
        raise outcomes[0]
    return outcomes

"""The public function `evaluate`, which measures coverage and accuracy on labelled pairs."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from causaldir.api.arguments import check_arguments
from causaldir.api.entry import wrap_entry_point
from causaldir.api.pipeline.runner import run_configs
from causaldir.core.arrays import Floats
from causaldir.core.parallel import Workers
from causaldir.core.sampling import make_generator
from causaldir.core.validation import (
    MAX_SEED,
    Seed,
    check_list,
    check_option,
    check_seed,
    check_workers,
)
from causaldir.core.variable import Variable
from causaldir.core.verdicts import OPPOSITE_VERDICTS
from causaldir.datasets.labeled import LabeledPair, read_labeled_pairs
from causaldir.decision.analysis import Analysis
from causaldir.decision.config import MethodConfig, read_configs
from causaldir.methods.user_score import ScoreFunction
from causaldir.preprocessing.loading import load_arrays
from causaldir.results.evaluation import METRIC_NAMES, compute_metrics

_NON_GROUPING_KEYS = ("truth", "weight", "pair", "method", *METRIC_NAMES)
_EVALUATION_STREAM = 2  # the key of the random streams that reorder the pairs


@wrap_entry_point
@check_arguments('evaluate("combined", pairs)')
def evaluate(
    methods: str | ScoreFunction | Iterable[str | ScoreFunction] | Mapping[str, Any],
    pairs: Iterable[Any],
    *,
    weights: Sequence[float] | None = None,
    by: Sequence[str] | None = None,
    abstain: str = "auto",
    alpha: float | None = None,
    check: bool = True,
    seed: Seed = None,
    n_jobs: int | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """How often does each method answer on these pairs, and how often is it wrong?

    The columns and the rows of each pair are permuted at random, identically for every method,
    so that no method can exploit their order.

    Parameters
    ----------
    methods : str, function, list or dict
        The methods to evaluate, as names from `METHODS` or as functions ``score(x, y)`` of two
        arrays. A function returns a positive number for x -> y, a negative one for y -> x, and 0
        or None to abstain. The keys of a dict are labels, and its values may also be dicts of
        `orient`'s arguments, as in
        ``{"gaussian IGCI": {"method": "igci", "reference": "gaussian"}}``.
    pairs : list
        The labelled pairs: the output of `simulate_grid` or `load_pairs`, other frames of two
        columns, or tuples ``(cause, effect)`` of arrays. The first column of a frame is the cause,
        unless its ``attrs["truth"]`` is "reverse", or "undecided" for a pair with no direction.
    weights : list of float, optional
        The weight of each pair. The default is its ``attrs["weight"]``, or 1.
    by : list of str, optional
        The keys of ``attrs`` to group by. The default is every key except truth, weight and pair;
        ``[]`` pools all the pairs.
    abstain : {"auto", "stability", "copula", "never"}, default "auto"
        The abstention rule, as in `orient`. Under "auto", the sign of a function's score is its
        verdict.
    alpha : float, optional
        The significance level. By default each method uses its default level.
    check : bool, default True
        If True, the exclusions and diagnostics of `orient` apply.
    seed : int or numpy.random.Generator, optional
        The random seed, which the result records in ``attrs["seed"]``. By default a seed is drawn
        at random.
    n_jobs : int, optional
        The number of workers, in joblib's convention. Dask is supported, as in `orient_pairs`.
    progress : bool, default True
        If True, a progress bar appears in a terminal or a notebook after two seconds.

    Returns
    -------
    pandas.DataFrame
        One row for each method and group. `plot` draws it.

        pairs, refused
            The number of pairs, and the number that could not be analysed; those count as
            undecided.
        coverage, accuracy, risk
            The weighted proportions of decided pairs among all, of correct pairs among the
            decided, and of wrong pairs among all. Any direction is wrong for a pair that has none.
        accuracy_low, accuracy_high
            The 95% Wilson interval, on Kish's effective number of decided pairs.

    Examples
    --------
    >>> from causaldir import evaluate, simulate_grid
    >>> pairs = simulate_grid("cubic", 500, draws=10, seed=1)
    >>> evaluate(["location-scale", "resit"], pairs, seed=1)[["method", "coverage", "risk"]]
               method  coverage  risk
    0  location-scale       1.0   0.0
    1           resit       1.0   0.0
    """
    configs = read_configs(
        methods, function_rule="never", abstain=abstain, alpha=alpha, check=check
    )
    seed, workers = check_seed(seed), check_workers(n_jobs, progress)
    return _run_evaluation(configs, read_labeled_pairs(pairs, weights), by, seed, workers)


def _run_evaluation(
    configs: list[MethodConfig], pairs: list[LabeledPair], by: object, seed: int, workers: Workers
) -> pd.DataFrame:
    """Compute one row of metrics for each of `configs` and each group of `pairs`."""
    group_keys = _select_group_keys(pairs, by)
    indices_by_group: dict[tuple[Any, ...], list[int]] = {}
    for index, pair in enumerate(pairs):
        group = tuple(pair.labels.get(key) for key in group_keys)
        indices_by_group.setdefault(group, []).append(index)

    tasks = (
        (configs, pair.values, make_generator(seed, _EVALUATION_STREAM, index))
        for index, pair in enumerate(pairs)
    )
    verdicts = np.array(workers.run_tasks(_compute_verdicts, tasks, len(pairs), "pair"))
    truths = np.array([pair.truth for pair in pairs])
    weights = np.array([pair.weight for pair in pairs])
    rows = []
    for config, method_verdicts in zip(configs, verdicts.T, strict=True):
        for group, indices in indices_by_group.items():
            metrics = compute_metrics(method_verdicts[indices], truths[indices], weights[indices])
            rows.append((config.name, *group, *metrics))
    table = pd.DataFrame(rows, columns=["method", *group_keys, *METRIC_NAMES])
    table.attrs["seed"] = seed
    return table


def _select_group_keys(pairs: list[LabeledPair], by: object) -> list[str]:
    """Validate `by` against the label keys of `pairs`, or select the default keys if it is None."""
    label_keys = list(dict.fromkeys(key for pair in pairs for key in pair.labels))
    if by is None:
        return [key for key in label_keys if key not in _NON_GROUPING_KEYS]
    return [check_option("by", key, label_keys) for key in check_list("by", by)]


def _compute_verdicts(
    configs: list[MethodConfig], values: Floats, rng: np.random.Generator
) -> list[str]:
    """Run `configs` on one random permutation of the variables and the rows of `values`."""
    is_swapped = rng.random() < 0.5
    seed = int(rng.integers(MAX_SEED))
    x, y = values.take(rng.permutation(values.shape[1]), axis=1)
    if is_swapped:
        x, y = y, x
    pair = load_arrays(Variable("x", x), Variable("y", y))
    verdicts = [
        outcome.decision.verdict.value if isinstance(outcome, Analysis) else "refused"
        for outcome in run_configs(pair, configs, seed)
    ]
    if is_swapped:
        return [OPPOSITE_VERDICTS.get(verdict, verdict) for verdict in verdicts]
    return verdicts

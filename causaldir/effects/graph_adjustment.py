"""The covariates of an effect according to a causal graph: chosen from it, or checked by it."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from causaldir.core.errors import ArgumentError, DataError
from causaldir.core.messages import Caveat, format_names
from causaldir.core.variable import Variable
from causaldir.formula.dataset import Dataset
from causaldir.formula.pair import Pair
from causaldir.graph.adjustment import AdjustmentProblem
from causaldir.graph.graph import Graph
from causaldir.preprocessing.clusters import is_cluster_level

# A covariate that only adds precision is rarely worth the loss of more than a quarter of the rows.
_MIN_RETAINED_FRACTION = 0.75


class GraphAdjustment(NamedTuple):
    """A set of columns that is valid according to the graph."""

    columns: list[str]
    is_chosen: bool
    """False if the user gave it in `adjust`."""
    notes: list[str]


def choose_adjustment(graph: Graph, pair: Pair, dataset: Dataset) -> GraphAdjustment:
    """Choose the most efficient valid set for `pair`, or raise `ArgumentError` if there is none."""
    problem = _build_problem(graph, pair, dataset)
    if (efficient_set := problem.find_efficient_set()) is None:
        raise ArgumentError(
            f"The effect of {pair.x.name!r} on {pair.y.name!r} cannot be estimated by adjustment. "
            f"{problem.describe_failure()}"
        )
    columns = _avoid_incomplete_columns(problem, efficient_set, pair, dataset)
    notes = _describe_missing_path(problem, pair)
    if omitted := [name for name in efficient_set if name not in columns]:
        notes.append(
            f"A valid set without {format_names(omitted)} was chosen, since missing values would "
            "otherwise cost over a quarter of the rows."
        )
    return GraphAdjustment(columns, True, notes)


def check_adjustment(graph: Graph, pair: Pair, dataset: Dataset) -> GraphAdjustment:
    """Raise `ArgumentError` if `graph` shows that the covariates of `pair` are an invalid set."""
    problem = _build_problem(graph, pair, dataset)
    adjustment = pair.adjustment
    columns = sorted(adjustment.column_names - adjustment.find_lagged_names()) if adjustment else []
    if biases := problem.describe_biases(name for name in columns if name in graph.nodes):
        valid_set = problem.find_efficient_set()
        hint = "No other set of measured columns is valid either."
        if valid_set is not None:
            hint = f"Omit `adjust`, or pass adjust={valid_set!r}."
        raise ArgumentError(
            f"According to the graph, `adjust` is not valid for the effect of {pair.x.name!r} on "
            f"{pair.y.name!r}. {' '.join(biases)} {hint}"
        )
    notes = _describe_missing_path(problem, pair)
    if unknown := [name for name in columns if name not in graph.nodes]:
        notes.append(
            Caveat(
                f"The graph has no node for {format_names(unknown)} in `adjust`, so it cannot show "
                "whether that adjustment is valid. Add the nodes to the graph."
            )
        )
    return GraphAdjustment(columns, False, notes)


def _build_problem(graph: Graph, pair: Pair, dataset: Dataset) -> AdjustmentProblem:
    """Build the problem for `pair`, whose subgroups, clusters and time may be nodes of `graph`."""
    graph.check_columns([*dataset.labels, *graph.selected])
    exposure, outcome = _get_node_name(pair.x), _get_node_name(pair.y)
    for name in (exposure, outcome):
        if name in graph.latent:
            raise ArgumentError(
                f"{name!r} is in the formula, but the graph declares it latent. Remove [latent], "
                "or give the measured column a node of its own."
            )
    conditioned, unavailable = _find_grouping_columns(pair, graph)
    graph = replace(graph, latent=graph.latent.union(unavailable))
    return AdjustmentProblem(graph, [exposure], [outcome], conditioned=conditioned)


def _get_node_name(variable: Variable) -> str:
    if len(variable.columns) != 1 or any(variable.lag_range):
        raise ArgumentError(
            f"With `graph`, each side of the formula must use one column without a lag, but "
            f"{variable.name!r} does not. Store it as a column, and give that a node in the graph."
        )
    return variable.columns[0]


def _find_grouping_columns(pair: Pair, graph: Graph) -> tuple[list[str], list[str]]:
    """Split the nodes in `by`, `cluster` and `time` into those conditioned on and the others.

    An analysis between clusters conditions on neither the cluster nor the time.
    """
    by = [str(name) for name in pair.subgroups.keys] if pair.subgroups else []
    by = [name for name in by if name in graph.nodes]
    if not (index := pair.panel_index):
        return by, []
    names = [name for name in graph.nodes if name in (*index.cluster_columns, index.time_name)]
    if names and index.cluster_name and _is_between_clusters(pair):
        return by, names
    return [*by, *names], []


def _is_between_clusters(pair: Pair) -> bool:
    """Return whether `pair`, or any of its subgroups, is analysed between clusters."""
    groups = map(pair.select_rows, pair.subgroups.split_rows()) if pair.subgroups else [pair]
    for group in groups:
        with suppress(DataError):  # which the analysis of the group reports
            if is_cluster_level(group, group.build_sample()):
                return True
    return False


def _avoid_incomplete_columns(
    problem: AdjustmentProblem, efficient_set: list[str], pair: Pair, dataset: Dataset
) -> list[str]:
    """Exclude the least complete columns in turn, and return the first set with enough rows."""
    is_available = ~(np.isnan(pair.x.values) | np.isnan(pair.y.values))
    columns = efficient_set
    excluded: list[str] = []
    tried: set[str] = set()
    candidates: list[tuple[list[str], int]] = []
    while True:
        masks = {
            name: dataset.get_column(dataset.find_column(name)).isna().to_numpy()[is_available]
            for name in columns
        }
        is_incomplete = np.any([*masks.values()], axis=0)
        candidates.append((columns, int(is_available.sum() - is_incomplete.sum())))
        if not (names := [name for name in columns if masks[name].any() and name not in tried]):
            break
        name = max(names, key=lambda name: masks[name].sum())
        tried.add(name)
        if (alternative := problem.find_efficient_set([*excluded, name])) is not None:
            columns = alternative
            excluded.append(name)
    min_row_count = _MIN_RETAINED_FRACTION * max(row_count for _, row_count in candidates)
    return next(columns for columns, row_count in candidates if row_count >= min_row_count)


def _describe_missing_path(problem: AdjustmentProblem, pair: Pair) -> list[str]:
    if problem.has_causal_path:
        return []
    return [
        f"The graph has no directed path from {pair.x.name!r} to {pair.y.name!r}, so it implies "
        "that the effect is 0. A clear effect contradicts the graph."
    ]

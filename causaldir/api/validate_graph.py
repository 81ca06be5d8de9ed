"""The public function `validate_graph`."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from causaldir.api.arguments import check_arguments
from causaldir.api.entry import wrap_entry_point
from causaldir.core.errors import DataError
from causaldir.core.messages import format_count, format_names
from causaldir.core.sample import MIN_ROWS
from causaldir.core.validation import Seed, check_fraction, check_seed
from causaldir.decision.graph_validation import analyze_implications
from causaldir.formula.dataset import Dataset
from causaldir.graph.implications import Implications
from causaldir.graph.reading import read_graph
from causaldir.preprocessing.loading import load_columns
from causaldir.results.graph_validation import GraphValidation


@wrap_entry_point
@check_arguments('validate_graph(data, "dag { a -> b -> c }")')
def validate_graph(
    data: Any,
    graph: Any,
    alpha: float = 0.05,
    cluster: Hashable | Sequence[Hashable] | None = None,
    types: Mapping[Hashable, str] | None = None,
    seed: Seed = None,
) -> GraphValidation:
    """Do the data contradict this causal graph?

    Each absent edge claims that two nodes are independent given some others. This tests one such
    claim for each pair of nodes that has one, with no assumption of linearity or normality.

    Parameters
    ----------
    data : pandas or polars data frame, or mapping of arrays
        Columns that are not nodes are ignored. Each test uses the rows that are complete in its
        own variables, and needs at least 20. Missing-value codes such as -999 count as missing.
    graph : str, list of pairs, frame, networkx.DiGraph or result
        An acyclic graph in any form that `read_graph` takes, with at most 200 measured nodes.
        With undirected edges, only what holds under every orientation is tested.
    alpha : float, default 0.05
        The probability of rejecting a true graph. The intervals have the level 1 - `alpha`.
    cluster : column name, or list of them, optional
        The subject or site, which must not be a node. Tests are within clusters, and are
        cluster-robust from 10 clusters up. A node that is constant within clusters is tested on
        the cluster means.
    types : dict, optional
        Overrides the inferred types, as in ``{"region": "nominal"}``. They are "continuous",
        "count", "binary", "ordinal" and "nominal".
    seed : int or numpy.random.Generator, optional
        It is recorded. The tests draw no random numbers, so it does not change them.

    Returns
    -------
    dict
        It prints as its ``summary()``, and has ``tidy()``, ``glance()``, ``graph`` and the graph's
        exports, such as ``to_dagitty()``. `plot` draws the graph with its violations.

        verdict
            "rejected" or "not_rejected".
        reason_code, reason
            "independence_violated", "no_violation_found", "nothing_testable" if the graph implies
            no independence, or "insufficient_data" if every test was skipped; and a sentence.
        p_value
            The smallest adjusted p-value, or None without a test.
        rows, violations
            The tests, and those that reject, as in ``tidy()``. `x` and `y` are independent `given`
            a list of nodes, which ``tidy()`` joins with commas. `estimate` is their partial
            correlation on `n` rows, between `conf_low` and `conf_high`. For a nominal variable it
            is that of the most correlated level, `x_level` or `y_level`. `size` is the magnitude
            of the largest partial correlation, including those with a curve in x and with the
            spread of y. `p_value` covers all of these, and `p_adjusted` is Holm's. A `violated`
            row has the `missing_edge` that would explain it.
        skipped
            The independences that could not be tested, each with a `reason_code`: "too_few_rows",
            "too_few_clusters" or "no_variation".
        undirected_edges
            The edges whose unknown direction prevents a test.
        n, n_tests, n_violations, cluster, n_clusters, types, alpha, p_adjust, seed, notes
            The counts and the settings.

    See Also
    --------
    find_adjustment_sets : What must be adjusted for, if the graph is right?
    estimate_effect : How large is the effect?

    Notes
    -----
    Graphs that imply the same independences cannot be told apart, so "not_rejected" does not
    confirm the direction of an arrow. Each node is tested against the earlier nodes, given its
    parents; dagitty's ``localTests`` instead tests every minimal separating set, by default
    linearly. The test is the generalised covariance measure (Shah and Peters 2020). It misses a
    dependence that averages to zero over the given nodes, such as a pure interaction.

    Serially dependent rows, and values that are missing because of a common effect of two nodes,
    can reject a true graph. ``vignettes/your-own-graph.md`` gives the measured level and power.

    Examples
    --------
    >>> import numpy as np
    >>> from causaldir import validate_graph
    >>> a, b_noise, c_noise = np.random.default_rng(1).normal(size=(3, 500))
    >>> data = {"a": a, "b": a + b_noise, "c": (a + b_noise) ** 2 + c_noise}
    >>> validate_graph(data, "dag { a -> b -> c }").verdict
    'not_rejected'
    >>> validate_graph(data, "dag { b <- a -> c }").violations[0]["missing_edge"]
    'b -> c or c -> b'
    """
    alpha = check_fraction("alpha", alpha)
    seed = None if seed is None else check_seed(seed)
    dataset, graph = Dataset(data), read_graph(graph)
    column_names = set(map(str, dataset.labels))
    # A selected node describes the sampling, so it need not be a column.
    unmeasured = graph.latent | (graph.selected - column_names)
    replace(graph, latent=unmeasured).check_columns(dataset.labels)
    if (row_count := len(dataset.index)) < MIN_ROWS:
        raise DataError(
            f"`data` has {format_count(row_count, 'row')}, but a test needs at least {MIN_ROWS}."
        )
    implications = Implications(graph, unmeasured)
    names = [name for name in graph.nodes if name not in unmeasured]
    columns = load_columns(dataset, names, cluster, types)
    if ignored := sorted(graph.latent & column_names):
        columns.notes.append(
            f"These columns are latent in the graph, so unused: {format_names(ignored)}."
        )
    analysis = analyze_implications(implications, columns, alpha)
    return GraphValidation(implications, columns, analysis, alpha, seed)

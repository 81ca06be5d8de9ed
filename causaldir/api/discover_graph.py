"""The public function `discover_graph`, which finds the direct links of a whole frame."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from causaldir.api.arguments import check_arguments
from causaldir.api.entry import wrap_entry_point
from causaldir.core.validation import Seed, check_seed, check_workers
from causaldir.discovery.analysis import analyze_graph
from causaldir.discovery.designs import build_designs
from causaldir.discovery.frame import load_graph_input
from causaldir.discovery.knowledge import read_knowledge
from causaldir.discovery.model import load_graph_model
from causaldir.results.discovered import DiscoveredGraph

_DEFAULT_SEED = 1


@wrap_entry_point
@check_arguments('discover_graph(data, tiers=[["age", "sex"], ["smoking", "sbp"]])')
def discover_graph(
    data: Any,
    columns: Sequence[Hashable] | None = None,
    *,
    tiers: Sequence[Sequence[Hashable]] | None = None,
    required: Any = None,
    forbidden: Any = None,
    adjust: str | Sequence[Hashable] | None = None,
    cluster: Hashable | Sequence[Hashable] | None = None,
    types: Mapping[Hashable, str] | None = None,
    seed: Seed = None,
    n_jobs: int | None = None,
    progress: bool = True,
) -> DiscoveredGraph:
    """Which columns are directly linked, and which of those links show a direction?

    Parameters
    ----------
    data : pandas or polars data frame, or mapping of arrays
        The observations: at most 200,000 rows, 200 columns and 4,000,000 values in all. A row
        with missing values is kept, and they are imputed for the search.
    columns : list, optional
        The nodes, which may be terms such as ``"log(x)"``. The default is every column but row
        numbers, identifiers, free text and those in `adjust` and `cluster`. Dates are nodes.
    tiers : list of lists of names, optional
        The known causal order, as in ``[["age", "sex"], ["smoking"], ["sbp"]]``. A later tier
        cannot cause an earlier one. A column in no tier is still a node, with no constraint.
    required, forbidden : graph, optional
        The edges that the graph must have, and those that it cannot have, in any form that
        `validate_graph` takes, such as ``"dag { age -> sbp }"`` or
        ``[("age", "sbp")]``. An undirected edge ``a -- b`` requires a link in some direction, or
        forbids both directions.
    adjust : str, or list of column names, optional
        Measured confounders of all the nodes, which are not nodes themselves, as in `orient`.
    cluster : column name, or list of names, optional
        The groups of dependent rows. Columns that vary within clusters are compared within them,
        and a column that is constant within clusters is compared with the cluster means.
    types : dict, optional
        Overrides the inferred types of the columns, as in `orient`.
    seed : int or numpy.random.Generator, optional
        The seed of the imputation and of the search. The default is 1, so that equal data give
        equal graphs. The result does not depend on the backend or on the number of jobs.
    n_jobs : int, optional
        The number of threads, in joblib's convention; -1 uses every core. Under
        ``joblib.parallel_config(backend="dask")`` the tasks run on a Dask cluster.
    progress : bool, default True
        If True, a progress bar appears in a terminal or a notebook after two seconds.

    Returns
    -------
    dict
        It prints as its ``summary()``. ``tidy()`` has one row for each edge, and ends with the
        total effect of x on y where the graph identifies it. ``probabilities`` is a square frame
        whose entry (i, j) is the probability that column i directly drives column j. It exports
        and plots as a graph, and `validate_graph`, `find_adjustment_sets` and `estimate_effect`
        take it.

        edges
            The pairs whose link is more probable than not, with the directed ones first. For each:

            - x, y and verdict, which is "forward" for an edge from x to y, or "undecided".
            - probability_link, that no other columns explain their dependence.
            - probability_direction, that x drives y if they are linked. The remainder is that of
              the reverse and of an unmeasured confounder. It is 1 for an assumed direction.
            - rests_on: "required", "tiers" or "forbidden" for an assumed direction; "whole graph"
              or "pair" for a learnt one; otherwise None.
            - reason_code, as in a screen, and notes.
        probability_fit
            The probability, from tests of fit, that the data follow a graph with independent
            noise. Only then can colliders and the shape of the noise direct an edge.
        columns, left_out
            The nodes, and the reason for each column that is not one.
        n, n_imputed
            The numbers of rows that were used, and of missing values in them.
        tiers, required, forbidden, adjust, cluster, seed, notes
            The settings and the notes.

    Notes
    -----
    Links can be learnt from data, but directions mostly cannot. On most real frames no graph with
    independent noise fits, and most edges stay undirected. No lags are modelled, and feedback is
    assumed absent. The probabilities of links are calibrated on simulations, since real frames
    have no known graph. See ``vignettes/discovering-a-graph.md`` for the method and error rates.

    Examples
    --------
    >>> from causaldir import discover_graph, simulate
    >>> data = simulate("cubic", 500, seed=1)[["x", "y"]]
    >>> data["z"] = data.y + simulate("sine", 500, seed=2).x
    >>> sorted(discover_graph(data, tiers=[["x"], ["y"], ["z"]]).to_pairs())
    [('x', 'y'), ('y', 'z')]
    """
    seed = check_seed(_DEFAULT_SEED if seed is None else seed)
    workers = check_workers(n_jobs, progress)
    graph_input = load_graph_input(data, columns, adjust, cluster, tiers, types)
    designs, graph_input = build_designs(graph_input)
    knowledge = read_knowledge(graph_input, required, forbidden)
    model = load_graph_model()
    analysis = analyze_graph(graph_input, designs, knowledge, model, seed, workers)
    return DiscoveredGraph(graph_input, knowledge, analysis, model.metadata["error_rates"], seed)

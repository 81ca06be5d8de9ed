"""The public function `find_adjustment_sets`."""

import warnings
from collections.abc import Hashable, Iterable, Sequence

from causaldir.api.arguments import check_arguments
from causaldir.core.errors import ArgumentError, CausaldirWarning
from causaldir.core.validation import check_integer, check_option
from causaldir.graph.adjustment import AdjustmentProblem
from causaldir.graph.graph import Graph
from causaldir.graph.reading import read_graph

_MAX_SETS = 100_000  # bounds time and memory, and is far more than anyone reads
_CALLER_STACK_LEVEL = 3  # past the wrapper of `check_arguments`


@check_arguments('find_adjustment_sets("dag { z -> x -> y; z -> y }", "x", "y")')
def find_adjustment_sets(
    graph: object,
    exposure: Hashable | Sequence[Hashable] | None = None,
    outcome: Hashable | Sequence[Hashable] | None = None,
    effect: str = "total",
    *,
    max_sets: int = 1000,
) -> list[list[str]]:
    """According to this graph, what must be adjusted for to estimate an effect?

    Parameters
    ----------
    graph : str, list, data frame, networkx.DiGraph or result
        An acyclic graph, in any form that `read_graph` accepts. No set has a ``[latent]`` node,
        and every set has the ``[adjusted]`` nodes.
    exposure, outcome : name of a node, or list of them, optional
        The cause and the effect. The defaults are the nodes marked ``[exposure]`` and
        ``[outcome]``.
    effect : {"total", "direct"}, default "total"
        The direct effect is that of the arrow from one exposure to one outcome, with the mediators
        held fixed.
    max_sets : int, default 1000
        The number of minimal sets can grow exponentially. If there are more than this, that many
        are returned with a warning, and they need not be the smallest. The limit is 100,000.

    Returns
    -------
    list of lists of str
        The minimal sets, smallest first. Any one of them suffices. The result is ``[[]]`` if no
        adjustment is needed, and ``[]`` if none suffices.

    See Also
    --------
    estimate_effect : With ``graph=``, chooses the most efficient set and estimates the effect.

    Notes
    -----
    With undirected edges, a set must be valid under every acyclic orientation of them. If they are
    why no set is valid, an `ArgumentError` names the edges that need a direction. If that search
    reaches its limit of a few seconds, a warning says that the sets are valid, but may be neither
    all nor minimal.

    The rows are taken to be conditioned on each ``[selected]`` node, and the effect is that among
    those rows. dagitty asks for the effect in the whole population, so it may find fewer sets.

    The algorithm is that of van der Zander, Liskiewicz and Textor (2019).

    Examples
    --------
    >>> from causaldir import find_adjustment_sets
    >>> graph = "dag { x <- a -> b -> y; x -> m -> y; x -> y }"
    >>> find_adjustment_sets(graph, "x", "y")
    [['a'], ['b']]
    >>> find_adjustment_sets(graph, "x", "y", effect="direct")
    [['a', 'm'], ['b', 'm']]
    """
    is_direct = check_option("effect", effect, ("total", "direct")) == "direct"
    max_sets = check_integer("max_sets", max_sets, 1, _MAX_SETS)
    causal_graph = read_graph(graph)
    exposures = _read_node_names(causal_graph, "exposure", exposure)
    outcomes = _read_node_names(causal_graph, "outcome", outcome)
    if is_direct and (len(exposures) > 1 or len(outcomes) > 1):
        raise ArgumentError(
            'effect="direct" takes one exposure and one outcome. Call it for each pair.'
        )
    problem = AdjustmentProblem(causal_graph, exposures, outcomes, is_direct)
    sets, is_exact = problem.find_minimal_sets(max_sets + 1, causal_graph.adjusted)
    caveats = []
    if len(sets) > max_sets:
        caveats.append(
            f"There are more than {max_sets:,} adjustment sets, and only that many are returned. "
            "Raise `max_sets` for more."
        )
    if sets and not is_exact:
        caveats.append(
            "The graph has too many undirected edges for an exhaustive search. Each set is valid "
            "under every orientation, but some may not be minimal, and others may exist."
        )
    if caveats:
        warnings.warn(" ".join(caveats), CausaldirWarning, stacklevel=_CALLER_STACK_LEVEL)
    return sorted(sets, key=lambda names: (len(names), names))[:max_sets]


def _read_node_names(graph: Graph, role: str, value: object) -> list[str]:
    """Read the argument `role`, which defaults to the nodes of `graph` with that attribute."""
    if value is None:
        value = getattr(graph, role)
    is_one_name = str(value) in graph.nodes or isinstance(value, str | bytes)
    labels = value if isinstance(value, Iterable) and not is_one_name else [value]
    if not (names := sorted(set(map(str, labels)))):
        raise ArgumentError(
            f'`{role}` names no node. Pass {role}="name", or mark a node in the graph with '
            f"[{role}]."
        )
    return names

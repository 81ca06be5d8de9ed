"""The public function `read_graph`."""

from causaldir.api.arguments import check_arguments
from causaldir.graph import reading
from causaldir.graph.graph import Graph


@check_arguments('read_graph("dag { x -> y }")')
def read_graph(graph: object) -> Graph:
    """What does this graph contain, and how is it written in another format?

    Parameters
    ----------
    graph : str, list, data frame, networkx.DiGraph or result
        Every function that takes a graph accepts these forms.

        - dagitty text, such as ``dag { a -> b; u [latent]; a <-> c; c -- d }``, with quoted names,
          chains, groups, attributes and positions. It is parsed, and never run as code.
        - A list of pairs (from, to). A third item gives another kind of edge: "--" for an unknown
          direction, or "<->" for a latent common cause.
        - A frame with the columns `from` and `to`, and optionally `kind`.
        - A networkx graph, with the optional node attribute `latent` and edge attribute `kind`.
        - A result that has a graph, such as that of `orient_pairs`.

    Returns
    -------
    Graph
        It has `nodes`, `edges` and `latent`. It exports with ``to_dagitty()``, ``to_dot()``,
        ``to_networkx()``, ``to_pairs()`` and ``to_frame()``, and `plot` draws it.

    Notes
    -----
    A graph is limited to 1,000 nodes and 50,000 edges, and its text to 2,000,000 characters and 20
    levels of nested groups. It may have a cycle, which the functions that need a DAG refuse.
    dagitty's types ``mag`` and ``pag`` are not supported.

    Examples
    --------
    >>> from causaldir import read_graph
    >>> read_graph("dag { age -> {dose response}; dose -> response }").to_pairs()
    [('age', 'dose'), ('age', 'response'), ('dose', 'response')]
    """
    return reading.read_graph(graph)

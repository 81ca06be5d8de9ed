"""The effect along a directed edge, adjusted for the columns that the graph calls for."""

from dataclasses import replace
from itertools import compress
from operator import not_
from typing import NamedTuple

import pandas as pd

from causaldir.core.errors import DataError
from causaldir.core.variable import Variable
from causaldir.discovery.edges import DecidedEdge
from causaldir.discovery.frame import GraphInput
from causaldir.effects.calls import format_term
from causaldir.effects.direction import DirectedEffect, estimate_directed_effect
from causaldir.formula.covariates import Adjustment
from causaldir.formula.listed_columns import MIN_SMOOTH_VALUES, ListedCovariate
from causaldir.formula.parametric import FactorCovariate, NumericCovariate, ParametricCovariate
from causaldir.graph.biasing_walks import EffectQuery
from causaldir.graph.partial_dag import Nodes, PartialDag, find_reachable
from causaldir.graph.separators import SeparatorSearch
from causaldir.preprocessing.prepare import prepare_pair

_MAX_EFFICIENT_SET_SIZE = 5  # a larger set is slow to fit, so the cause's parents are preferred


class EdgeEffect(NamedTuple):
    """The total effect along an edge, and the nodes that it is adjusted for."""

    effect: DirectedEffect
    adjustment_set: list[str] | None = None


def estimate_edge_effects(graph_input: GraphInput, edges: list[DecidedEdge]) -> list[EdgeEffect]:
    """Estimate the effect along each directed edge that has a set valid in every orientation."""
    graph_input = graph_input._replace(source=graph_input.source.clear_cache())
    names = sorted(graph_input.source.columns)
    ends = [(names.index(edge.link.x), names.index(edge.link.y)) for edge in edges]
    is_directed = [edge.is_directed for edge in edges]
    arcs, undirected = compress(ends, is_directed), compress(ends, map(not_, is_directed))
    graph = PartialDag(len(names), list(arcs), list(undirected)).orient_forced_edges()

    effects = []
    for edge, (cause, effect) in zip(edges, ends, strict=True):
        if not edge.is_directed:
            effects.append(EdgeEffect(DirectedEffect(None)))
        elif (nodes := _find_valid_set(graph, cause, effect)) is not None:
            covariate_names = [names[node] for node in sorted(nodes)]
            fit = _estimate_effect(graph_input, edge, covariate_names)
            effects.append(EdgeEffect(fit, covariate_names))
        else:
            open_edges = [
                f"{names[a]} -- {names[b]}" for a, b in graph.undirected if cause in (a, b)
            ]
            note = f"The effect is not estimated without a direction for {', '.join(open_edges)}."
            effects.append(EdgeEffect(DirectedEffect(None, (note,))))
    return effects


def _find_valid_set(graph: PartialDag, cause: int, effect: int) -> Nodes | None:
    """Find the efficient set, or else the parents of `cause` if they are all known.

    The exact search of `find_adjustment_sets` can take seconds, which is too long for every edge.
    """
    upstream = frozenset(find_reachable(graph.definite.parents, [cause]))
    query = EffectQuery(frozenset([cause]), frozenset([effect]), False, upstream)
    available = frozenset(range(graph.node_count)) - {cause, effect}
    nodes = SeparatorSearch(graph.possible, query, frozenset(), available).find_optimal_set()
    if any(cause in edge for edge in graph.undirected):
        return nodes
    parents = frozenset(graph.definite.parents[cause])
    is_small = nodes is not None and len(nodes) <= max(_MAX_EFFICIENT_SET_SIZE, len(parents))
    return nodes if is_small else parents


def _estimate_effect(
    graph_input: GraphInput, edge: DecidedEdge, covariate_names: list[str]
) -> DirectedEffect:
    """Adjust for the nodes `covariate_names`, beside `adjust`. A fit that fails gives a note."""
    pair = graph_input.get_pair(edge.link.x, edge.link.y)
    variables = graph_input.source.variables
    try:
        if covariates := [_convert_to_covariate(variables[name]) for name in covariate_names]:
            pair = replace(pair, adjustment=Adjustment.from_columns(covariates, pair.adjustment))
        preparation = prepare_pair(pair, apply_exclusions=True).preparation
    except DataError as error:
        return DirectedEffect(None, (f"No effect was estimated. {error}",))
    return estimate_directed_effect(pair, preparation, 0, edge.check.invalidating)


def _convert_to_covariate(variable: Variable) -> ListedCovariate:
    covariate: ParametricCovariate = NumericCovariate(variable)
    column = pd.Series(variable.values, name=variable.name)
    if variable.is_nominal or column.nunique() < MIN_SMOOTH_VALUES:
        covariate = FactorCovariate.from_column(column, [])
    return ListedCovariate(variable.name, format_term(variable), covariate, variable.columns, ())

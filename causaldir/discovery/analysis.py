"""The steps from a frame to its graph: searches, pair evidence, knowledge and row checks."""

from itertools import starmap
from typing import NamedTuple

from causaldir.core.parallel import Workers, iter_blocks
from causaldir.discovery.designs import SearchDesign, search_design
from causaldir.discovery.edges import (
    MIN_LINK_PROBABILITY,
    Basis,
    DecidedEdge,
    break_cycles,
    propose_edge,
)
from causaldir.discovery.frame import GraphInput
from causaldir.discovery.knowledge import Knowledge
from causaldir.discovery.links import PAIRS_PER_TASK, Link, combine_evidence, measure_links
from causaldir.discovery.model import GraphModel
from causaldir.discovery.pairs import EdgeCheck, check_edge
from causaldir.formula.pair import Pair


class GraphAnalysis(NamedTuple):
    """A discovered graph."""

    edges: list[DecidedEdge]
    links: list[Link]
    """Every pair that may be linked, whether or not it is among `edges`."""
    fit_probability: float
    """That the frame follows a graph with independent noise; the least, if it had two searches."""


def analyze_graph(
    graph_input: GraphInput,
    designs: list[SearchDesign],
    knowledge: Knowledge,
    model: GraphModel,
    seed: int,
    workers: Workers,
) -> GraphAnalysis:
    """Search each of `designs`, and decide the edges with `model`."""
    links: list[Link] = []
    fit_probabilities = []
    for design in designs:
        search = search_design(design, knowledge.names, knowledge.constraints, seed, workers)
        structure = model.structure.classify_pairs(search.features)
        evidence = measure_links(search, structure, graph_input, workers)
        design_links, fit_probability = combine_evidence(
            search, structure, evidence, graph_input.time_names, model
        )
        links += design_links
        fit_probabilities.append(fit_probability)
    edges, links = decide_edges(links, graph_input, knowledge, model, workers)
    return GraphAnalysis(edges, links, min(fit_probabilities, default=0.0))


def decide_edges(
    links: list[Link],
    graph_input: GraphInput,
    knowledge: Knowledge,
    model: GraphModel,
    workers: Workers,
) -> tuple[list[DecidedEdge], list[Link]]:
    """Return the edges, and `links` with the probabilities that `knowledge` gives them."""
    by_names = {frozenset((link.x, link.y)): link for link in links}
    for x, y in knowledge.required.directed + knowledge.required.undirected:
        base_rates = (model.metadata["base_rate"],) * 2
        by_names.setdefault(frozenset((x, y)), Link(x, y, 1.0, (0.0, 0.0), base_rates, None))
    min_probability = model.metadata["min_probability"]
    proposed = [propose_edge(link, knowledge, min_probability) for link in by_names.values()]
    edges = [edge for edge in proposed if edge.link.probability > MIN_LINK_PROBABILITY]

    ordered_input = graph_input.sort_by_time()
    jobs = [
        (ordered_input.get_pair(link.x, link.y), edge.is_learnt, edge.basis is Basis.PAIR)
        for edge in edges
        for link in [edge.link]
    ]
    tasks = [(block,) for block in iter_blocks(jobs, PAIRS_PER_TASK)]
    blocks = workers.run_tasks(_check_edges, tasks, len(tasks), "block", "threads")
    checks = [check for block in blocks for check in block]
    edges = [edge._replace(check=check) for edge, check in zip(edges, checks, strict=True)]
    return break_cycles(edges, knowledge), [edge.link for edge in proposed]


def _check_edges(jobs: list[tuple[Pair, bool, bool]]) -> list[EdgeCheck]:
    return list(starmap(check_edge, jobs))

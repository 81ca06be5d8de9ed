"""The speed, the level and the power of `validate_graph`, on random graphs.

usage: python benchmarks/graph_validation.py speed
       python benchmarks/graph_validation.py errors [--draws N] [PATTERN]

`speed` exits with 1 if 20 columns by 2,000 rows take longer than `orient_pairs` on that frame, or
if ten times the rows cost over 15 times as much. `errors` prints the percentage of true graphs that
are rejected, and that of graphs that lack one edge.
"""

import argparse
import sys
import time
import warnings
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

import causaldir as cd

MAX_GROWTH = 15
TIMING_REPEATS = 3
CURVES = (np.tanh, np.abs, np.square, lambda x: np.sin(1.5 * x), lambda x: np.exp(x / 2))


class Scenario(NamedTuple):
    """How to draw a graph and its data."""

    node_count: int = 10
    edge_count: int = 15
    is_curved: bool = True
    has_products: bool = False
    noise_df: float = 30
    types: tuple[str, ...] = ("continuous",)
    latent_count: int = 0
    cluster_count: int = 0
    missing_fraction: float = 0.0


SCENARIOS = {
    "lines": Scenario(is_curved=False),
    "curves": Scenario(),
    "products": Scenario(has_products=True),
    "heavy tails": Scenario(is_curved=False, noise_df=2.5),
    "binary": Scenario(is_curved=False, types=("binary",)),
    "nominal": Scenario(types=("nominal", "continuous")),
    "all types": Scenario(types=("continuous", "count", "binary", "nominal")),
    "rare values": Scenario(types=("rare", "continuous")),
    "many parents": Scenario(node_count=14, edge_count=60),
    "latent nodes": Scenario(node_count=12, edge_count=18, latent_count=2),
    "12 clusters": Scenario(cluster_count=12),
    "50 clusters": Scenario(cluster_count=50),
    "50 clusters, some nodes constant within": Scenario(
        cluster_count=50, types=("continuous", "continuous", "cluster level")
    ),
    "missing values": Scenario(missing_fraction=0.1),
}


def standardize_values(values):
    return (values - values.mean()) / (values.std() or 1)


def draw_mean(parents, scenario, rng):
    """Draw a function of the standardised `parents`, with variance 1."""
    terms = [
        standardize_values(CURVES[rng.integers(len(CURVES))](x.clip(-3, 3))) + x / 2
        if scenario.is_curved
        else x
        for x in parents
    ]
    if scenario.has_products and len(parents) > 1:
        terms.append(parents[0] * parents[1])
    return standardize_values(rng.choice([-1, 1], len(terms)) @ np.array(terms))


def convert_to_type(values, variable_type, clusters, rng):
    """Return a column of `variable_type` that depends on `values`, and the numbers that act."""
    values = standardize_values(values)
    if variable_type == "nominal":
        codes = (np.outer(values, [-2, 0, 2, 1]) + rng.gumbel(size=(len(values), 4))).argmax(axis=1)
        return np.array(list("abcd"))[codes], rng.permutation(4)[codes]
    if variable_type == "count":
        values = rng.poisson(np.exp(0.5 + 0.7 * values.clip(-3, 3)))
    elif variable_type in ("binary", "rare"):
        values = values > np.quantile(values, 0.96 if variable_type == "rare" else 0.6)
    elif variable_type == "cluster level":
        values = rng.normal(size=clusters.max() + 1)[clusters]
    return values, values.astype(float)


def draw_case(scenario, row_count, rng):
    """Draw a frame, its true edges and its latent nodes."""
    names = [f"v{index}" for index in rng.permutation(scenario.node_count)]
    types = dict(zip(names, rng.choice(scenario.types, len(names)), strict=True))
    pairs = [(a, b) for a, b in combinations(names, 2) if types[b] != "cluster level"]
    edges = [pairs[index] for index in rng.permutation(len(pairs))[: scenario.edge_count]]
    clusters = np.arange(row_count) % (scenario.cluster_count or 1)
    columns, causes = {}, {}
    for name in names:
        values = 0.8 * rng.standard_t(scenario.noise_df, row_count)
        if parents := [causes[source] for source, target in edges if target == name]:
            values += draw_mean(parents, scenario, rng)
        if scenario.cluster_count:  # a random intercept, and a random trend over the visits
            intercepts, slopes = rng.normal(0, 0.7, (2, scenario.cluster_count))[:, clusters]
            values += intercepts + slopes * np.linspace(-1, 1, row_count)
        columns[name], numbers = convert_to_type(values, types[name], clusters, rng)
        causes[name] = standardize_values(numbers)
    latent = names[: scenario.latent_count]
    data = pd.DataFrame(columns).drop(columns=latent)
    data = data.mask(rng.random(data.shape) < scenario.missing_fraction)
    return (data.assign(cluster=clusters) if scenario.cluster_count else data), edges, latent


def validate_edges(data, edges, latent):
    """Validate the graph of `edges`, in which every column but the cluster is a node."""
    nodes = [*data.columns.difference(["cluster"]), *(f"{name} [latent]" for name in latent)]
    statements = [*nodes, *(f"{source} -> {target}" for source, target in edges)]
    cluster = "cluster" if "cluster" in data else None
    return cd.validate_graph(data, f"dag {{ {'; '.join(statements)} }}", cluster=cluster)


def print_error_rates(draw_count, pattern):
    print(f"{'':40}level at 300, power at 300, level at 2,000, power at 2,000")
    for index, (name, scenario) in enumerate(SCENARIOS.items()):
        if pattern not in name:
            continue
        rng = np.random.default_rng(index)
        percentages = []
        for row_count in (300, 2000):
            verdicts = []
            for _ in range(draw_count):
                data, edges, latent = draw_case(scenario, row_count, rng)
                removed = next(edge for edge in edges if edge[0] not in latent)
                graphs = edges, [edge for edge in edges if edge != removed]
                verdicts.append([validate_edges(data, graph, latent).verdict for graph in graphs])
            percentages += list(100 * (np.array(verdicts) == "rejected").mean(axis=0))
        print(f"{name:40}", *(f"{value:11.0f}  " for value in percentages), flush=True)


def measure_cpu_seconds(function, *arguments):
    """Return the shortest CPU time of several calls, which excludes imports and compilation."""
    durations = []
    for _ in range(TIMING_REPEATS):
        start = time.process_time()
        function(*arguments)
        durations.append(time.process_time() - start)
    return min(durations)


def check_speed():
    """Print the timings, and return whether all of them meet the goals."""
    rows = {}
    for name in ("curves", "all types", "missing values"):
        scenario = SCENARIOS[name]._replace(node_count=20, edge_count=30)
        small, large = (draw_case(scenario, n, np.random.default_rng(0)) for n in (2000, 20_000))
        rows[name] = {
            "orient_pairs": measure_cpu_seconds(cd.orient_pairs, small[0]),
            "2,000 rows": measure_cpu_seconds(validate_edges, *small),
            "20,000 rows": measure_cpu_seconds(validate_edges, *large),
        }
    table = pd.DataFrame(rows).T
    table["growth"] = table["20,000 rows"] / table["2,000 rows"]
    print(table.round(2).to_string())
    return ((table["2,000 rows"] <= table["orient_pairs"]) & (table["growth"] <= MAX_GROWTH)).all()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["speed", "errors"])
    parser.add_argument("pattern", nargs="?", default="")
    parser.add_argument("--draws", type=int, default=100)
    arguments = parser.parse_intermixed_args()
    warnings.simplefilter("ignore", cd.CausaldirWarning)
    if arguments.task == "speed":
        sys.exit(int(not check_speed()))
    print_error_rates(arguments.draws, arguments.pattern)


if __name__ == "__main__":
    main()

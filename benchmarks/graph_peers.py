"""Compare `discover_graph` with FLOP, PC, GES and DirectLiNGAM, for accuracy and time.

usage: graph_peers.py [--frames N] [--every N]      needs flopsearch, causal-learn and lingam

The simulated frames come from the training simulator, with seeds that training does not use, which
favours `discover_graph`. The real frames are those of the test fold; the shipped models have seen
their labels, so `train_graph.py` gives the figures of `discover_graph` there. Each peer gets the
standardised numeric columns, with medians for missing values, and its authors' default settings.
A peer that fails on a real frame is scored as having found no edge.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from causallearn.search.ConstraintBased.PC import pc
from causallearn.search.ScoreBased.GES import ges
from flopsearch import flop
from lingam import DirectLiNGAM
from training_frames import read_real_frame, score_real_edges
from training_graphs import score_graph, simulate_frame
from training_table import TEST_FOLD, read_labels

from causaldir import discover_graph

FIRST_SEED = 1_000_000
SIZES = [(300, 10), (2000, 10), (1000, 25)]
MAX_REAL_COLUMNS = 20


def fit_causaldir(data):
    """Return a matrix of the edges, which has both entries of an undirected one."""
    matrix = pd.DataFrame(False, data.columns, data.columns)
    for edge in discover_graph(data, n_jobs=1, progress=False).edges:
        matrix.loc[edge["x"], edge["y"]] = True
        matrix.loc[edge["y"], edge["x"]] = edge["verdict"] == "undecided"
    return matrix.to_numpy()


def fit_flop(data):
    matrix = flop(convert_to_matrix(data), 2.0, restarts=50)
    return (matrix == 1) | (matrix == 2) | (matrix == 2).T


def fit_pc(data):
    return pc(convert_to_matrix(data), show_progress=False).G.graph == -1  # the tails of the edges


def fit_ges(data):
    return ges(convert_to_matrix(data))["G"].graph == -1


def fit_lingam(data):
    return DirectLiNGAM().fit(convert_to_matrix(data)).adjacency_matrix_.T != 0


PEERS = {"FLOP": fit_flop, "PC": fit_pc, "GES": fit_ges, "DirectLiNGAM": fit_lingam}


def convert_to_matrix(data):
    """Number any labels, impute medians and standardise."""
    numbers = data.apply(lambda x: x if x.dtype.kind in "biuf" else x.rank(method="dense"))
    numbers = numbers.astype(float)
    numbers = numbers.fillna(numbers.median())
    return np.ascontiguousarray((numbers - numbers.mean()) / numbers.std())


def compare_on_simulations(frame_count):
    methods = {"discover_graph": fit_causaldir} | PEERS
    for fit in methods.values():  # compile and import
        fit(simulate_frame(FIRST_SEED, 100, 4).data)
    rows = []
    for row_count, column_count in SIZES:
        for seed in range(FIRST_SEED, FIRST_SEED + frame_count):
            frame = simulate_frame(seed, row_count, column_count)
            order = np.random.default_rng(seed).permutation(column_count)
            data, truth = frame.data.iloc[:, order], frame.is_parent[np.ix_(order, order)]
            for name, fit in methods.items():
                if name == "GES" and column_count > SIZES[0][1]:  # it would take minutes
                    continue
                start = time.process_time()
                scores = score_graph(fit(data), truth)
                size = f"{row_count} x {column_count}"
                seconds = time.process_time() - start
                rows.append({"size": size, "method": name, "seconds": seconds} | scores)
    table = pd.DataFrame(rows).groupby(["size", "method"], sort=False).mean()
    table["arrows right"] = 100 * table.pop("correct") / table.pop("arrows")
    print(table.round(2))


def compare_on_real_frames(stride):
    labels = read_labels().query(f"fold == {TEST_FOLD}")
    parts = {name: [] for name in PEERS if name != "GES"}
    for (package, item), pairs in list(labels.groupby(["package", "item"]))[::stride]:
        data = read_real_frame(package, item, "as given")
        if data is None or not 4 <= data.shape[1] <= MAX_REAL_COLUMNS:
            continue
        data = data.drop(columns="rownames").select_dtypes("number")
        data = data.loc[:, data.nunique() > 1]
        for name in parts:
            try:
                matrix = pd.DataFrame(PEERS[name](data), data.columns, data.columns)
            except Exception:  # a singular correlation matrix, which each peer reports differently
                matrix = pd.DataFrame(False, data.columns, data.columns)
            edges = set(matrix.stack().loc[lambda is_edge: is_edge].index)
            parts[name].append(
                pairs.assign(
                    has_forward=[pair in edges for pair in zip(pairs.a, pairs.b, strict=True)],
                    has_reverse=[pair in edges for pair in zip(pairs.b, pairs.a, strict=True)],
                )
            )
    table = {name: score_real_edges(pd.concat(frames)) for name, frames in parts.items()}
    print(pd.DataFrame(table).round(1))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=20, help="simulated, of each size")
    parser.add_argument("--every", type=int, default=1, help="take only every Nth real frame")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    compare_on_simulations(options.frames)
    compare_on_real_frames(options.every)

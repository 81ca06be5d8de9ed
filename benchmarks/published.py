"""Print each method's forced accuracy on labelled pairs, beside the published value, in percent.

    python benchmarks/published.py [--suites DIR] [--peers CSV] [--real] [--methods NAME ...]

DIR holds suites in the Tuebingen layout, which you download yourself. CSV has a column "suite", and
the published accuracies in the columns of `PEER_COLUMNS`. `--real` scores the pairs of labels.csv,
and needs the `training` extra. It omits the default method, which was trained on those pairs.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import causaldir as cd

METHODS = {name: {"method": name} for name in cd.METHODS if name not in ("anm", "tra-c")} | {
    "igci, gaussian": {"method": "igci", "reference": "gaussian"},
    "sloppy, aic": {"method": "sloppy", "penalty": "aic"},
    "tra, published": {"method": "tra", "published": True},
    "tra-s, published": {"method": "tra-s", "published": True},
}
PEER_COLUMNS = {
    "resit": "RESIT_std",
    "igci": "IGCI",
    "igci, gaussian": "IGCI_G",
    "bqcd": "QCCD",
    "cdci": "CDCI",
}


def compute_forced_accuracy(methods, pairs):
    """Compute the percentage of `pairs` that each of `methods` orients correctly when forced."""
    table = cd.evaluate(methods, pairs, by=[], abstain="never", seed=1, n_jobs=-1)
    return 100 * (table.coverage - table.risk).set_axis(table.method)


def load_suite(directory):
    """Load the pairs in `directory` that have no binary column, as the published studies do."""
    return [pair for pair in cd.load_pairs(directory) if pair.nunique().min() > 2]


def load_real_pairs():
    """Load the directed pairs of the first round of labels, each with at most `MAX_ROWS` rows."""
    from training_table import MAX_ROWS, read_labels, read_real_pairs

    labels = read_labels().query("is_directed and round == 1")
    rng = np.random.default_rng(0)
    return [tuple(rng.permutation(pair)[:MAX_ROWS].T) for pair in read_real_pairs(labels)]


def format_with_mean(table):
    return table.assign(mean=table.mean(axis=1)).round(1).to_string()


def report_suites(methods, directory, peers_path):
    """Print the accuracy on each suite in `directory`, and its difference from `peers_path`."""
    suites = sorted(path.parent for path in directory.glob("*/pairmeta.txt"))
    accuracy = pd.DataFrame(
        {suite.name: compute_forced_accuracy(methods, load_suite(suite)) for suite in suites}
    )
    print(format_with_mean(accuracy))
    if peers_path:
        published = pd.read_csv(peers_path, index_col="suite")
        differences = {
            name: accuracy.loc[name] - published[PEER_COLUMNS[name]]
            for name in methods
            if name in PEER_COLUMNS
        }
        print(f"\nOurs less theirs\n{format_with_mean(pd.DataFrame(differences).T)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suites", type=Path)
    parser.add_argument("--peers", type=Path)
    parser.add_argument("--real", action="store_true")
    parser.add_argument("--methods", nargs="+", default=list(METHODS), choices=METHODS)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    methods = {name: METHODS[name] for name in options.methods}
    if options.suites:
        report_suites(methods, options.suites, options.peers)
    if options.real:
        methods.pop("combined", None)
        pairs = load_real_pairs()
        accuracy = compute_forced_accuracy(methods, pairs)
        print(f"\n{len(pairs):,} real pairs\n{accuracy.round(1).to_string()}")


if __name__ == "__main__":
    main()

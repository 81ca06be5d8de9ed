"""Print the location-scale score's accuracy on simulated pairs, and the level of its p-value.

usage: python benchmarks/calibration.py [--draws N] [--seed N]
"""

import argparse

import numpy as np
from simulators import PUBLISHED_FAMILIES, REALISTIC_FAMILIES, UNDIRECTED_FAMILIES, generate_pairs

import causaldir as cd
from causaldir.core.arrays import Floats

PUBLISHED_SIZE = 1000
REALISTIC_SIZES = [100, 200, 350, 500, 1000, 3000]
# The fraction of `--draws` that is simulated at each sample size, for pairs without a direction.
NULL_DRAW_FRACTIONS = {50: 1.0, 250: 1.0, 1000: 1.0, 5000: 0.4, 20000: 0.2}
ALPHAS = [0.001, 0.01, 0.05, 0.1]


def analyze_family(family: str, sizes: list[int], seed: int) -> Floats:
    """Return three rows: the score of each pair, its p-value, and whether it got a direction."""
    outcomes = []
    for x, y in generate_pairs(family, sizes, seed):
        data = {"x": x, "y": y}
        forced = cd.orient(data, "x", "y", method="location-scale", abstain="never")
        default = cd.orient(data, "x", "y", method="location-scale")
        outcomes.append((forced.score, forced.p_value, default.verdict != "undecided"))
    return np.array(outcomes).T


def print_header(title: str, columns: list[str]) -> None:
    print(f"\n{title:18}" + "".join(f"{column:>10}" for column in columns))


def print_row(label: str, fractions: list[float]) -> None:
    print(f"{label:18}" + "".join(f"{100 * fraction:10.1f}" for fraction in fractions), flush=True)


def report_accuracy(title: str, families: list[str], sizes: list[int], seed: int) -> None:
    """Print the forced accuracy, the coverage and the error rate for each of `families`."""
    print_header(title, ["forced", "decided", "wrong"])
    rows = []
    for family in families:
        scores, _, is_decided = analyze_family(family, sizes, seed)
        is_wrong = np.logical_and(is_decided, scores < 0)
        rows.append([np.mean(scores > 0), np.mean(is_decided), np.mean(is_wrong)])
        print_row(family, rows[-1])
    print_row("mean", np.mean(rows, axis=0))


def report_rejection_rates(draw_count: int, seed: int) -> None:
    """Print the rejection rates on pairs without a direction, by family and by sample size."""
    pvalues_by_family = {family: [] for family in UNDIRECTED_FAMILIES}
    pvalues_by_size = {n: [] for n in NULL_DRAW_FRACTIONS}
    for family in UNDIRECTED_FAMILIES:
        for n, fraction in NULL_DRAW_FRACTIONS.items():
            sizes = [n] * max(1, round(fraction * draw_count))
            _, pvalues, _ = analyze_family(family, sizes, seed + n)
            pvalues_by_family[family].extend(pvalues)
            pvalues_by_size[n].extend(pvalues)
    for title, groups in (("no direction", pvalues_by_family), ("rows", pvalues_by_size)):
        print_header(title, [f"p<={alpha}" for alpha in ALPHAS])
        for group, pvalues in groups.items():
            print_row(str(group), [np.mean(np.array(pvalues) <= alpha) for alpha in ALPHAS])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=300, help="number of pairs per family")
    parser.add_argument("--seed", type=int, default=100)
    options = parser.parse_args()
    published_sizes = [PUBLISHED_SIZE] * options.draws
    realistic_sizes = np.resize(REALISTIC_SIZES, options.draws).tolist()
    print("All figures are percentages of the pairs.")
    report_accuracy("published styles", list(PUBLISHED_FAMILIES), published_sizes, options.seed)
    report_accuracy("realistic", list(REALISTIC_FAMILIES), realistic_sizes, options.seed)
    report_rejection_rates(options.draws, options.seed)


if __name__ == "__main__":
    main()

"""Repeat the three experiments of the TRA paper (arXiv 2602.00427), with random column order.

    python benchmarks/paper.py --tuebingen DIR --tables DIR [--sizes 50 250] [--draws 30]

`--tuebingen` holds the Tuebingen cause-effect pairs, which you download yourself. `--tables` gets a
CSV file for each scenario, and an existing file is reused. The full study takes about an hour on
one core, and regenerates its figures in the manual. Results are in percent.
"""

import argparse
import math
import warnings
from pathlib import Path

import pandas as pd
from paper_plots import draw_atlas, draw_confounding, draw_tuebingen
from published import load_suite

import causaldir as cd

FIGURE_DIRECTORY = Path(__file__).parents[1] / "vignettes/figures"
SAMPLE_SIZES = [50, 100, 150, 250, 500, 1000, 1500, 2000]
# The parameter that is varied in each scenario, and its values.
ATLAS_SCENARIOS = {
    "cubic": ("noise", [0.02, 0.3, 1]),
    "near-linear": ("bend", [0.02, 0.05, 0.2]),
    "heteroscedastic": ("growth", [0.2, 0.5, 1]),
    "sine": ("noise", [0.02, 0.1, 0.3]),
}
CONFOUNDING_SCENARIOS = {
    "linear-confounding": ("loading", [0.5, 1, 2]),
    "nonlinear-confounding": ("bend", [0.1, 0.3, 1]),
}
SPLINE_OPTIONS = {"regressor": "smoothing-spline", "abstain": "never"}
MIN_RECI_CONFIDENCE = 0.1  # the paper does not give its threshold


def compute_reci_score(x, y):
    """Compute RECI's score, or 0 if its authors' confidence, 1 - min(MSE) / max(MSE), is low."""
    score = cd.orient({"x": x, "y": y}, "x", "y", method="reci", seed=1, **SPLINE_OPTIONS).score
    return score if 1 - math.exp(-abs(score)) >= MIN_RECI_CONFIDENCE else 0


def build_methods(penalty="bic", n_bootstrap=500):
    """Configure the paper's twelve methods as it does, and add our TRA and our default method."""
    forced_methods = ("IGCI", "CDCI", "bQCD", "RCC", "NCC", "COMIC")
    return {
        "TRA": {"method": "tra", "published": True},
        "TRA-s": {"method": "tra-s", "published": True},
        "TRA-C": {"method": "tra-c", "published": True, "n_bootstrap": n_bootstrap},
        "RESIT": {"method": "resit", **SPLINE_OPTIONS},
        "RECI": compute_reci_score,
        "SLOPPY": {"method": "sloppy", "penalty": penalty, "abstain": "never"},
        **{name: {"method": name, "abstain": "never"} for name in forced_methods},
        "our tra": "tra",
        "our default": "combined",
    }


def evaluate_with_cache(options, name, methods, pairs):
    """Evaluate `methods` on `pairs`, unless the table `name` already exists in `options.tables`."""
    path = options.tables / f"{name}.csv"
    if not path.exists():
        cd.evaluate(methods, pairs, seed=1, n_jobs=options.jobs).to_csv(path, index=False)
    return pd.read_csv(path)


def evaluate_scenarios(options, scenarios, methods):
    """Evaluate `methods` at every sample size and parameter value of `scenarios`."""
    tables = []
    for seed, (scenario, (name, values)) in enumerate(scenarios.items()):
        pairs = cd.simulate_grid(scenario, options.sizes, options.draws, seed, **{name: values})
        table = evaluate_with_cache(options, scenario, methods, pairs)
        tables.append(table.assign(parameter=name, value=table[name]))
    return pd.concat(tables)


def count_correct_with_cause_first(pairs):
    """Count the `pairs` that the published TRA-s orients correctly when the cause is column 0."""
    options = {"variant": "tra-s", "published": True, "abstain": "never", "seed": 1}
    ordered = [pair if pair.attrs["truth"] == "forward" else pair.iloc[:, ::-1] for pair in pairs]
    return sum(cd.tra(pair, *pair.columns, **options).score > 0 for pair in ordered)


def print_table(title, table):
    print(f"\n{title}\n{(100 * table).round(1).to_string()}", flush=True)


def print_metric(title, table, metric):
    """Print the mean of `metric` by method and scenario."""
    print_table(f"{title}: {metric}", table.pivot_table(metric, "method", "scenario", sort=False))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuebingen", type=Path, required=True)
    parser.add_argument("--tables", type=Path, required=True)
    parser.add_argument("--sizes", type=int, nargs="+", default=SAMPLE_SIZES)
    parser.add_argument("--draws", type=int, default=30)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    options.tables.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")

    pairs = load_suite(options.tuebingen)
    tuebingen = evaluate_with_cache(options, "tuebingen", build_methods(penalty="aic"), pairs)
    tuebingen = tuebingen.set_index("method")
    print_table(f"Tuebingen, {len(pairs)} pairs", tuebingen[["coverage", "accuracy", "risk"]])
    correct_count = count_correct_with_cause_first(pairs)
    print(f"With the cause named first, TRA-s is right on {correct_count} of {len(pairs)}.")

    atlas = evaluate_scenarios(options, ATLAS_SCENARIOS, build_methods(n_bootstrap=99))
    print_metric("Atlas", atlas, "coverage")
    print_metric("Atlas", atlas, "risk")
    confounding = evaluate_scenarios(options, CONFOUNDING_SCENARIOS, build_methods())
    print_metric("Confounding", confounding, "coverage")

    figures = {
        "atlas": draw_atlas(atlas),
        "confounding": draw_confounding(confounding),
        "tuebingen": draw_tuebingen(tuebingen),
    }
    for name, figure in figures.items():
        figure.savefig(FIGURE_DIRECTORY / f"paper-{name}.png", dpi=100)


if __name__ == "__main__":
    main()

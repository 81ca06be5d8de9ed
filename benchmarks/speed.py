"""Time every public code path, slowest first, and the equivalent calls of other packages.

    python benchmarks/speed.py [--rows 50 1000 100000] [--only TEXT]

The other packages need `pip install ".[benchmarks]"`. Each timing runs in a forked process, which
isolates its peak memory and needs Linux or macOS.
"""

import argparse
import io
import multiprocessing
import resource
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
import pandas as pd

import causaldir as cd
from causaldir.regression.additive import fit_additive
from causaldir.regression.smooth_design import BASES, SmoothDesign
from causaldir.regression.smoothing_search import CRITERIA

DISTRIBUTIONS = ("normal", "heavy", "tied")
GROUPINGS = {
    "cluster": {"cluster": "id"},
    "time": {"time": "t"},
    "panel": {"cluster": "id", "time": "wave"},
}
MIN_GROUPING_ROWS = 100
# With more rows, the slowest cases are skipped, and rules that are not a default resample less.
MAX_SLOW_CASE_ROWS, REDUCED_DRAW_COUNT = 10_000, 10
# A case is repeated up to either limit, because BLAS threads spin for a while after a fork.
MAX_REPEATS, MAX_TOTAL_SECONDS = 100, 0.25


class PeerCase(NamedTuple):
    """A call of another package and the equivalent call of causaldir, as functions of a frame."""

    package: str
    run_peer: Callable
    run_causaldir: Callable
    max_rows: int
    """The largest row count at which the other package finishes."""


def make_frame(distribution, n, seed=0):
    """Simulate `n` rows of x and y, the covariates z and w, and the columns of `GROUPINGS`."""
    rng = np.random.default_rng(seed)
    shape = (4, n)
    x, noise, z, w = rng.standard_t(2, shape) if distribution == "heavy" else rng.normal(size=shape)
    data = pd.DataFrame({"x": x, "y": x + np.sin(2 * x) + noise, "z": z, "w": w})
    if distribution == "tied":
        data = data.round()
    rows = np.arange(n)
    return data.assign(t=rows, id=rows // 10, wave=rows % 10)


def render_plot(result):
    import matplotlib.pyplot as plt

    cd.plot(result).savefig(io.BytesIO(), format="png")
    plt.close("all")


def export_result(result):
    return result.to_markdown(), result.to_latex(), result.to_html(), result.tidy(), result.glance()


def build_rule_cases(orient, n):
    """Build a case of `orient` for each method and abstention rule."""
    cases = {}
    for method in cd.METHODS:
        if method in ("anm", "tra-c"):
            continue
        is_slow = n > MAX_SLOW_CASE_ROWS or method == "comic"
        draw_counts = {"n_subsamples": REDUCED_DRAW_COUNT, "n_bootstrap": REDUCED_DRAW_COUNT}
        options = draw_counts if is_slow else {}
        for rule in ("stability", "copula", "never"):
            name = f"orient {method} {rule}"
            if is_slow and rule != "never":
                name += f" ({REDUCED_DRAW_COUNT} draws)"
            cases[name] = partial(orient, method=method, abstain=rule, **options)
    return cases


def build_cases(n):
    """Build the cases for `n` rows, as a dict from a name to a function of a frame."""
    test = partial(cd.direction_test, x="x", y="y", seed=1)
    tra = partial(cd.tra, formula="y ~ x", seed=1)
    orient = partial(cd.orient, formula="y ~ x", seed=1)
    screen = partial(cd.orient_pairs, columns=list("xyzw"), seed=1)
    is_small = n <= MAX_SLOW_CASE_ROWS

    cases = {"direction_test": test, "tra": tra}
    cases |= {f"direction_test bs={bs}": partial(test, bs=bs) for bs in BASES if bs != "tp"}
    cases |= {f"direction_test {name}": partial(test, method=name) for name in CRITERIA[1:]}
    cases |= {f"tra bs={bs}": partial(tra, bs=bs) for bs in BASES if bs != "ps"}
    cases |= build_rule_cases(orient, n)
    cases["orient"] = orient
    for name in ("direction_test", "tra", "orient"):
        cases[f"{name} adjust"] = partial(cases[name], adjust="~ s(z) + w")
        if n >= MIN_GROUPING_ROWS:
            for grouping, arguments in GROUPINGS.items():
                cases[f"{name} {grouping}"] = partial(cases[name], **arguments)
    cases["orient by (10 groups)"] = partial(orient, by="wave")
    if is_small:
        cases["tra published"] = partial(tra, published=True)
    for name in ("rbf", "linear", "polynomial", "matern"):
        if is_small or name != "matern":
            cases[f"hsic_test {name}"] = partial(run_hsic_test, kernel=cd.kernel_spec(name))
    if is_small:
        cases["hsic_test 2 columns"] = lambda data: cd.hsic_test(data[["x", "z"]], data.y, seed=1)
        cases["compare"] = partial(cd.compare, formula="y ~ x", seed=1)
    return cases | {
        "orient_pairs (6 pairs)": screen,
        "orient_pairs tiers": partial(screen, tiers=["z", "w", ["x", "y"]]),
        "orient + exports": lambda data: export_result(orient(data)),
        "direction_test + summary": lambda data: str(test(data).fits["forward"].summary()),
        "direction_test + predict": lambda data: test(data).fits["forward"].predict(data),
        "evaluate (4 pairs)": lambda data: cd.evaluate("combined", [data[["x", "y"]]] * 4),
        "simulate": lambda data: cd.simulate("cubic", len(data), seed=1),
        "orient + augment": lambda data: orient(data).augment(),
        "orient + fits": lambda data: orient(data).fits,
        "orient + plot": lambda data: render_plot(orient(data)),
        "tra never + plot": lambda data: render_plot(tra(data, abstain="never")),
        "orient_pairs + plot": lambda data: render_plot(screen(data)),
    }


def run_hsic_test(data, kernel):
    return cd.hsic_test(data.x, data.y, kernel, kernel, seed=1)


def run_causal_learn_anm(data):
    from causallearn.search.FCMBased.ANM.ANM import ANM

    return ANM().cause_or_effect(data[["x"]].to_numpy(), data[["y"]].to_numpy())


def run_lingam_resit(data):
    import lingam
    from sklearn.ensemble import RandomForestRegressor

    return lingam.RESIT(RandomForestRegressor(max_depth=4, random_state=0)).fit(data[["x", "y"]])


def run_hyppo_hsic(data):
    from hyppo.independence import Hsic

    return Hsic().test(data.x.to_numpy(), data.y.to_numpy(), reps=500, auto=False)


def run_pygam_gridsearch(data):
    from pygam import LinearGAM, s

    return LinearGAM(s(0, n_splines=10)).gridsearch(data[["x"]].to_numpy(), data.y, progress=False)


def fit_spline(data):
    return fit_additive(data.y.to_numpy(), [SmoothDesign(data.x.to_numpy(), "ps", 10)])


PEER_CASES = {
    "causal-learn ANM": PeerCase(
        "causallearn", run_causal_learn_anm, partial(cd.direction_test, x="x", y="y"), 1000
    ),
    "lingam RESIT": PeerCase(
        "lingam",
        run_lingam_resit,
        partial(cd.orient, formula="y ~ x", method="resit", abstain="never"),
        1000,
    ),
    "hyppo Hsic": PeerCase(
        "hyppo", run_hyppo_hsic, lambda data: cd.hsic_test(data.x, data.y), 1000
    ),
    "pygam gridsearch": PeerCase("pygam", run_pygam_gridsearch, fit_spline, 100_000),
}


def get_peak_memory():
    """Return the peak resident memory of this process, in MiB."""
    units_per_mebibyte = 2**20 if sys.platform == "darwin" else 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / units_per_mebibyte


def _measure_in_child(function, distribution, n, connection):
    warnings.simplefilter("ignore")
    initial_memory = get_peak_memory()
    durations = []
    while len(durations) < MAX_REPEATS and sum(durations) < MAX_TOTAL_SECONDS:
        data = make_frame(distribution, n, seed=len(durations))
        start = time.perf_counter()
        function(data)
        durations.append(time.perf_counter() - start)
    connection.send((1000 * min(durations), get_peak_memory() - initial_memory))


def measure_case(function, distribution, n):
    """Call `function` on new frames. Return its minimum time in ms, and its added memory in MiB."""
    context = multiprocessing.get_context("fork")
    parent_connection, child_connection = context.Pipe()
    child = context.Process(
        target=_measure_in_child, args=(function, distribution, n, child_connection)
    )
    child.start()
    child_connection.close()
    measurement = parent_connection.recv()
    child.join()
    return measurement


def report_cases(n, name_filter):
    """Print the time and memory, on `n` rows, of each case whose name contains `name_filter`."""
    rows = {}
    for name, function in build_cases(n).items():
        if name_filter in name:
            function(make_frame("normal", 100, seed=9))  # Compile and import before the fork.
            measurements = [measure_case(function, each, n) for each in DISTRIBUTIONS]
            times, memory = zip(*measurements, strict=True)
            rows[name] = [*times, max(times) / times[0], max(memory)]
    columns = [*DISTRIBUTIONS, "worst/normal", "peak MB"]
    table = pd.DataFrame.from_dict(rows, "index", columns=columns)
    table = table.loc[table[list(DISTRIBUTIONS)].max(axis=1).sort_values(ascending=False).index]
    print(f"\n{n:,} rows, milliseconds\n{table.round(1).to_string()}", flush=True)


def report_peer_case(name, case, row_counts):
    """Print the times of the other package and of causaldir for each of `row_counts`."""
    for function in (case.run_peer, case.run_causaldir):
        function(make_frame("normal", 50, seed=9))
    for n in row_counts:
        if n <= case.max_rows:
            peer_ms, _ = measure_case(case.run_peer, "normal", n)
            causaldir_ms, _ = measure_case(case.run_causaldir, "normal", n)
            ratio = peer_ms / causaldir_ms
            print(f"{name}, {n:,} rows: {peer_ms:.1f}, ours {causaldir_ms:.1f}: {ratio:.0f} times")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[50, 1000, 100_000])
    parser.add_argument("--only", default="", help="run only the cases whose name contains this")
    options = parser.parse_args()
    warnings.simplefilter("ignore")

    for n in options.rows:
        report_cases(n, options.only)
    print("\nPeers on normal data, milliseconds")
    for name, case in PEER_CASES.items():
        if not find_spec(case.package):
            print(f"{name}: not installed")
        elif options.only in name:
            report_peer_case(name, case, options.rows)


if __name__ == "__main__":
    main()

"""Measure start-up time, relative costs, parallel screens, a million rows and extreme arguments.

    python benchmarks/budgets.py [startup] [ratios] [structure] [screen] [scale] [absurd]

`scale` and `absurd` run in subprocesses with an address space limit and a timeout (Linux).
"""

import os
import resource
import subprocess
import sys
import tempfile
import timeit
import warnings
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from speed import DISTRIBUTIONS, GROUPINGS, make_frame

import causaldir as cd

STARTUP_TEMPLATE = (
    "import causaldir as cd; print(cd.{}(cd.simulate('cubic', 200, 1), 'y ~ x', seed=1))"
)
DEPENDENCY_IMPORTS = "import numpy, scipy, pandas, patsy, pygam, statsmodels, numba"
# In these calls, `d` is a frame from `make_frame`.
EXTREME_CALLS = [
    "cd.direction_test(d, 'x', 'y', k=100000)",
    "cd.direction_test(d, 'x', 'y', n_permutations=10**9)",
    "cd.tra(d, 'y ~ ' + '(' * 1000 + 'x' + ')' * 1000)",
    "cd.tra(d, 'y ~ x', abstain='copula', n_bootstrap=10**6)",
    "cd.tra(d, 'y ~ x', kappa=1e9)",
    "cd.orient(d, 'y ~ x', adjust='~ factor(z) * factor(w)')",
    "cd.hsic_test(d.x, d.y, cd.kernel_spec('matern'))",
    "cd.hsic_test(d[['x', 'z']], d.y)",
    "cd.orient_pairs({i: d.x[:30] for i in range(2000)})",
    "cd.simulate('cubic', 10**12)",
]


def time_call(function, repeat=5):
    """Return the minimum time of `repeat` calls of `function`, in seconds."""
    return min(timeit.repeat(function, number=1, repeat=repeat))


def run_python(code, **options):
    """Run `code` in a new interpreter, and return its output. `options` go to `subprocess.run`."""
    command = [sys.executable, "-W", "ignore", "-c", code]
    directory = Path(__file__).absolute().parent
    return subprocess.run(
        command, cwd=directory, check=True, stdout=subprocess.PIPE, text=True, **options
    ).stdout


def measure_startup():
    """Time a short script with an empty numba cache, and then with a populated one."""
    import_seconds = time_call(partial(run_python, DEPENDENCY_IMPORTS))
    for name in ("direction_test", "tra", "orient"):
        with tempfile.TemporaryDirectory() as cache_directory:
            environment = os.environ | {"NUMBA_CACHE_DIR": cache_directory}
            run_script = partial(run_python, STARTUP_TEMPLATE.format(name), env=environment)
            cold_seconds = time_call(run_script, repeat=1)
            warm_seconds = time_call(run_script)
        print(
            f"{name}: first script {cold_seconds:.1f} s; later {warm_seconds:.2f} s, "
            f"{warm_seconds / import_seconds:.2f} times importing the dependencies"
        )


def measure_cost_ratios():
    """Time heavy-tailed data relative to normal data, and TRA-C relative to the default TRA."""
    rng = np.random.default_rng(0)
    tests = {
        "direction_test": lambda data: cd.direction_test(data, "x", "y"),
        "hsic_test": lambda data: cd.hsic_test(data["x"], data["y"]),
    }
    for name, test in tests.items():
        for slope in (0, 1):
            draws = rng.normal(size=(2, 10_000)), rng.standard_t(2, (2, 10_000))
            normal_seconds, heavy_seconds = (
                time_call(partial(test, {"x": x, "y": slope * x + noise})) for x, noise in draws
            )
            ratio = heavy_seconds / normal_seconds
            print(f"{name}, 10,000 rows, slope {slope}: t(2) over normal {ratio:.1f}")
    for n in (200, 1000, 5000):
        call = partial(cd.tra, cd.simulate("cubic", n, seed=1), "y ~ x", seed=1)
        ratio = time_call(partial(call, abstain="copula"), repeat=3) / time_call(call)
        print(f"TRA-C, {n:,} rows: {ratio:.1f} default calls")


def measure_groupings():
    """Time each of `GROUPINGS` relative to independent rows, and time a full copula bootstrap."""
    for name in ("orient", "tra", "direction_test"):
        for n in (200, 2000, 50_000):
            data = make_frame("normal", n)
            data["y"] += data.x**3
            call = partial(getattr(cd, name), data, "y ~ x", seed=1)
            baseline_seconds = time_call(call, repeat=3)
            ratios = []
            for grouping, arguments in GROUPINGS.items():
                seconds = time_call(partial(call, **arguments), repeat=3)
                ratios.append(f"{grouping} {seconds / baseline_seconds:.1f}")
            print(f"{name}, {n:,} rows, in plain calls:", ", ".join(ratios))
    data = make_frame("normal", 50)
    data["y"] = data.x**3 + data.z / 5
    seconds = time_call(partial(cd.orient, data, "y ~ x", abstain="copula"), repeat=3)
    print(f"orient with all 500 copula draws, 50 rows: {seconds:.2f} s")


def time_screen(data):
    """Return the seconds that one worker takes, and the speed-ups of two, cold and then warm."""
    serial_seconds, cold_seconds, warm_seconds = (
        time_call(partial(cd.orient_pairs, data, n_jobs=n_jobs), repeat=1) for n_jobs in (1, 2, 2)
    )
    return serial_seconds, serial_seconds / cold_seconds, serial_seconds / warm_seconds


def measure_screen():
    """Time a screen of 50 columns, without and with missing values."""
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(1000, 50))
    data = pd.DataFrame(noise + np.sin(rng.normal(size=(1000, 1)) * rng.normal(size=50)))
    pairs = list(combinations(range(50), 2))
    cd.orient_pairs(data, [0, 1])
    loop_seconds = time_call(lambda: [cd.orient(data, i, j) for i, j in pairs], repeat=1)
    seconds, cold_speedup, warm_speedup = time_screen(data)
    print(f"1,225 pairs: single calls {loop_seconds:.1f} s, one core {seconds:.1f} s")
    print(f"two cores: {cold_speedup:.2f} times faster at the first call, {warm_speedup:.2f} after")
    seconds, cold_speedup, warm_speedup = time_screen(data.mask(rng.random(data.shape) < 0.02))
    print(
        f"with 2% missing: one core {seconds:.1f} s; "
        f"two {cold_speedup:.2f} and {warm_speedup:.2f} times"
    )


def run_with_limits(distribution, n, call, max_gibibytes, timeout):
    """Evaluate the source text `call` in a subprocess, and return its time, memory and outcome."""
    code = f"""
import time, causaldir as cd
from speed import get_peak_memory, make_frame
d = make_frame({distribution!r}, {n})
cd.orient(d[:50], 'y ~ x')
start = time.perf_counter()
try:
    result = {call}
    outcome = f"{{result.verdict}} on {{result.n:,}} rows"
except cd.CausaldirError as error:
    outcome = str(error).splitlines()[0][:60]
print(f"{{time.perf_counter() - start:.2f}} s, {{get_peak_memory():.0f}} MiB in all: {{outcome}}")
"""
    max_bytes = max_gibibytes << 30
    set_limit = partial(resource.setrlimit, resource.RLIMIT_AS, (max_bytes, max_bytes))
    return run_python(code, preexec_fn=set_limit, timeout=timeout).strip()


def measure_million_rows():
    run_call = partial(run_with_limits, n=10**6, max_gibibytes=4, timeout=600)
    for name in ("direction_test", "tra", "orient"):
        for distribution in DISTRIBUTIONS:
            call = f"cd.{name}(d, 'y ~ x', seed=1)"
            print(f"{name}, {distribution}:", run_call(distribution, call=call), flush=True)
        for grouping, arguments in GROUPINGS.items():
            call = f"cd.{name}(d, 'y ~ x', seed=1, **{arguments})"
            print(f"{name}, {grouping}:", run_call("normal", call=call), flush=True)


def measure_extreme_calls():
    for call in EXTREME_CALLS:
        print(f"{call}\n   ", run_with_limits("normal", 100_000, call, max_gibibytes=3, timeout=60))


BENCHMARKS = {
    "startup": measure_startup,
    "ratios": measure_cost_ratios,
    "structure": measure_groupings,
    "screen": measure_screen,
    "scale": measure_million_rows,
    "absurd": measure_extreme_calls,
}


def main():
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or BENCHMARKS:
        BENCHMARKS[name]()


if __name__ == "__main__":
    main()

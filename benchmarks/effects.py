"""Time `estimate_effect` against pygam's grid search, and measure its memory and its coverage.

usage: effects.py [speed | memory | screen | coverage]      the default is all four

Both fit y ~ s(x) + s(z) with 10 basis functions a smooth, and select the smoothing. pygam's default
grid has 11 values of one shared lambda. `estimate_effect` also reads the frame, runs its checks and
computes the interval and the curve. The times are CPU times on one BLAS thread, each the minimum of
several warm calls.
"""

import resource
import subprocess
import sys
import time
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit
from threadpoolctl import threadpool_limits

import causaldir as cd

REPETITIONS_BY_ROW_COUNT = {1000: 20, 100_000: 2}
RESPONSES = ("continuous", "binary", "count")
BASIS_DIMENSION = 10
MEMORY_ROW_COUNT = 1_000_000
SCREEN_SHAPE = 1000, 30
COVERAGE_ROW_COUNT, COVERAGE_DRAW_COUNT = 300, 400
CURVES = {
    "line": lambda x: x / 2,
    "plateau": np.tanh,
    "wave": lambda x: 0.4 * np.sin(1.5 * x),
}
DESIGNS = ("continuous y", "binary y", "count y", "binary x", "30 clusters", "series")


def simulate_frame(row_count: int, response: str) -> pd.DataFrame:
    """Simulate a curved effect of x on y, which z confounds."""
    rng = np.random.default_rng(1)
    z = rng.normal(size=row_count)
    x = 0.7 * z + rng.normal(size=row_count)
    signal = np.tanh(x) + np.sin(2 * z)
    samplers = {
        "continuous": lambda: rng.normal(signal),
        "binary": lambda: rng.binomial(1, expit(signal)),
        "count": lambda: rng.poisson(np.exp(signal)),
    }
    return pd.DataFrame({"x": x, "z": z, "y": samplers[response]()})


def estimate_with_causaldir(data: pd.DataFrame, response: str) -> float:
    """Estimate the effect of the third quartile of x against the first."""
    return cd.estimate_effect(data, "y ~ x", adjust="~ s(z)", types={"y": response})["estimate"]


def estimate_with_pygam(data: pd.DataFrame, response: str) -> float:
    """Estimate the same effect, without an interval."""
    from pygam import LinearGAM, LogisticGAM, PoissonGAM, s

    model_class = {"continuous": LinearGAM, "binary": LogisticGAM, "count": PoissonGAM}[response]
    model = model_class(s(0, n_splines=BASIS_DIMENSION) + s(1, n_splines=BASIS_DIMENSION))
    model.gridsearch(data[["x", "z"]].to_numpy(), data["y"].to_numpy(), progress=False)
    low, high = (
        model.predict_mu(data.assign(x=value)[["x", "z"]].to_numpy()).mean()
        for value in data["x"].quantile([0.25, 0.75])
    )
    return high - low


def measure_cpu_time(function: Callable[..., object], *arguments: object) -> tuple[float, object]:
    """Return the CPU seconds of one call, and its result."""
    start = time.process_time()
    result = function(*arguments)
    return time.process_time() - start, result


def report_speed() -> None:
    """Print both times and both estimates, for each row count and type of response."""
    print("response       rows  causaldir     pygam  ratio  estimates")
    estimators = estimate_with_causaldir, estimate_with_pygam
    for response in RESPONSES:
        for estimator in estimators:  # imports and compiles
            estimator(simulate_frame(1000, response), response)
        for row_count, repetitions in REPETITIONS_BY_ROW_COUNT.items():
            data = simulate_frame(row_count, response)
            (our_time, our_estimate), (peer_time, peer_estimate) = (
                min(measure_cpu_time(estimator, data, response) for _ in range(repetitions))
                for estimator in estimators
            )
            print(
                f"{response:10} {row_count:8,} {our_time:8.3f} s {peer_time:7.3f} s "
                f"{peer_time / our_time:6.1f}  {our_estimate:.3f} and {peer_estimate:.3f}",
                flush=True,
            )


def report_memory() -> None:
    """Fit each type of response in a process of its own."""
    for response in RESPONSES:
        subprocess.run([sys.executable, __file__, response], check=True)


def report_peak_memory(response: str) -> None:
    """Print the peak resident memory of this process, with its imports, after one large fit."""
    data = simulate_frame(MEMORY_ROW_COUNT, response)
    seconds, _ = measure_cpu_time(estimate_with_causaldir, data, response)
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_per_unit
    print(f"{response:10} {MEMORY_ROW_COUNT:,} rows: {peak_bytes / 2**30:.2f} GiB, {seconds:.1f} s")


def report_screen() -> None:
    """Print the time of a screen, and of the first and the second call of its `tidy()`."""
    rng = np.random.default_rng(1)
    values = rng.uniform(-2, 2, SCREEN_SHAPE)
    values[:, 1::2] += values[:, ::2] ** 2
    data = pd.DataFrame(values).add_prefix("v")
    cd.orient_pairs(data.iloc[:, :3]).tidy()
    screen_time, screen = measure_cpu_time(lambda: cd.orient_pairs(data, progress=False))
    first_time, second_time = (measure_cpu_time(screen.tidy)[0] for _ in range(2))
    print(
        f"{len(screen.pairs)} pairs of {len(data):,} rows: screen {screen_time:.2f} s, "
        f"first tidy() {first_time:.2f} s, second {second_time:.3f} s"
    )


def is_covered(design: str, curve: Callable, rng: np.random.Generator) -> bool:
    """Draw one confounded sample, and return whether the interval of x = 1 against -1 covers."""
    rows = np.arange(COVERAGE_ROW_COUNT)
    z, x_noise, y_noise = rng.normal(size=(3, len(rows)))
    options: dict[str, object] = {"adjust": "~ s(z)"}
    if design == "30 clusters":  # with confounded intercepts, and random slopes
        z, slopes = rng.normal(size=(2, 30)).repeat(len(rows) // 30, axis=1)
        y_noise += slopes * x_noise / 3
        options = {"cluster": "cluster"}
    elif design == "series":
        x_noise, y_noise = lfilter([1], [1, -0.5], [x_noise, y_noise])
        options["time"] = "time"
    x = 0.7 * z + x_noise
    x = np.sign(x) if design == "binary x" else x
    inverse_link = {"binary y": expit, "count y": np.exp}.get(design, np.asarray)

    def compute_means(values: object) -> np.ndarray:
        return inverse_link(curve(values) + np.sin(z))

    if design == "binary y":
        y = rng.binomial(1, compute_means(x))
    elif design == "count y":
        y = rng.poisson(compute_means(x) * rng.gamma(2, 1 / 2, len(rows)))
    else:
        y = compute_means(x) + np.exp(x / 3) * y_noise
    data = {"x": x, "y": y, "z": z, "cluster": rows // (len(rows) // 30), "time": rows}
    result = cd.estimate_effect(data, "y ~ x", contrast=(-1, 1), check=False, **options)
    return result.conf_low <= np.mean(compute_means(1) - compute_means(-1)) <= result.conf_high


def report_coverage() -> None:
    """Print the coverage of the 95% intervals, in percent, for each design and curve."""
    warnings.simplefilter("ignore", cd.CausaldirWarning)
    rng = np.random.default_rng(1)
    print(f"{'':13}", *(f"{name:>8}" for name in CURVES))
    for design in DESIGNS:
        rates = [
            np.mean([is_covered(design, curve, rng) for _ in range(COVERAGE_DRAW_COUNT)])
            for curve in CURVES.values()
        ]
        print(f"{design:13}", *(f"{100 * rate:8.0f}" for rate in rates), flush=True)


if __name__ == "__main__":
    reports = {
        "speed": report_speed,
        "memory": report_memory,
        "screen": report_screen,
        "coverage": report_coverage,
    }
    with threadpool_limits(1):
        for name in sys.argv[1:] or reports:
            if name in RESPONSES:
                report_peak_memory(name)
            elif name in reports:
                reports[name]()
            else:
                sys.exit(__doc__)

"""Parity with janusplot 0.2's procedure on simulated data: R 4.5, mgcv 1.9-4 and kernR 0.8.2."""

import json
from pathlib import Path

import pandas as pd
import pytest

from causaldir import direction_test, hsic_test, kernel_spec

PARITY_DIRECTORY = Path(__file__).parent
CASES = json.loads((PARITY_DIRECTORY / "cases.json").read_text())

# The tolerances are indexed by the first word of a result key. On integer-valued x, rounding sets
# the sign of a reflection in mgcv, which moves its stopping point. That determines all the
# tolerances except those of p-values.
TOLERANCES = {
    "p": {"abs": 1e-12},
    "null": {"rel": 1e-8},
    "statistic": {"rel": 1e-4},
    "edf": {"abs": 2e-3},
    "curvature": {"abs": 1e-4},
    "normality": {"rel": 2e-3, "abs": 1e-12},
}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_result_matches_r(case):
    data = pd.read_csv(PARITY_DIRECTORY / "data" / case["file"])
    if case["group"] == "hsic_test":
        kernel = kernel_spec(**case["kernel"])
        result = hsic_test(data[case["x"]], data[case["y"]], kernel, kernel, **case["args"])
    else:
        result = direction_test(data, case["x"], case["y"], **case["args"])
    for key, expected in case["expected"].items():
        actual = result[key][: len(expected)] if isinstance(expected, list) else result[key]
        tolerance = TOLERANCES.get(key.split("_")[0])
        assert actual == (pytest.approx(expected, **tolerance) if tolerance else expected), key

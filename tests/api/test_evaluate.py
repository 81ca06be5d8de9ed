"""Tests of `evaluate`, the simulators and `load_pairs`."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.proportion import proportion_confint

from causaldir import CausaldirError, evaluate, load_pairs, simulate, simulate_grid


def score_by_range(x, y):
    return np.ptp(y) - np.ptp(x)


@pytest.mark.parametrize(
    ("scenario", "parameters", "recover_noise"),
    [
        ("cubic", {"noise": 2}, lambda x, y: (y - x**3) / 2),
        ("near linear", {"bend": 0.5}, lambda x, y: (y - x - 0.5 * x**3) / 0.3),
        ("heteroscedastic", {"growth": 2}, lambda x, y: (y - x**3) / (0.3 + 2 * x.abs())),
        ("sine", {"noise": 0.2}, lambda x, y: (y - np.sin(x.where(x.abs() < 1))) / 0.2),
        ("linear_confounding", {"loading": 2}, lambda x, y: (y - 2 * x) / 1.25**0.5),
        ("nonlinear-confounding", {"bend": 1}, lambda x, y: (y - x) / 0.5**0.5),
    ],
)
def test_scenarios_follow_their_models(scenario, parameters, recover_noise):
    data = simulate(scenario, 20_000, seed=1, **parameters)
    standardized_noise = recover_noise(data.x, data.y).to_numpy()
    assert (standardized_noise.mean(), standardized_noise.std()) == pytest.approx((0, 1), abs=0.03)
    assert data.equals(simulate(scenario, 20_000, seed=1, **parameters))


def test_metrics_match_their_definitions(rng):
    x = rng.normal(size=50)
    pairs = [(x, 2 * x), (x, 3 * x), (2 * x, x), (x, -x), (x, 0 * x)]
    unweighted = evaluate(score_by_range, pairs, seed=1).iloc[0]
    assert (unweighted.method, unweighted.pairs, unweighted.refused) == ("score_by_range", 5, 1)
    assert (unweighted.coverage, unweighted.accuracy, unweighted.risk) == pytest.approx(
        (3 / 5, 2 / 3, 1 / 5)
    )
    assert (unweighted.accuracy_low, unweighted.accuracy_high) == pytest.approx(
        proportion_confint(2, 3, method="wilson")
    )
    weighted = evaluate(score_by_range, pairs, weights=[1, 1, 6, 2, 0], seed=1).iloc[0]
    assert (weighted.coverage, weighted.accuracy, weighted.risk) == pytest.approx((0.8, 0.25, 0.6))


def test_column_order_is_randomized():
    table = evaluate(
        {"first": lambda x, y: 1}, simulate_grid("cubic", 20, draws=300, seed=1), seed=1
    )
    assert table.accuracy[0] == pytest.approx(0.5, abs=0.1)


def test_each_grid_point_has_a_row_and_directions_under_confounding_are_errors():
    pairs = simulate_grid("cubic", [30, 60], 3, seed=1, noise=[0.1, 1])
    pairs += simulate_grid("linear-confounding", 30, 3, seed=1)
    methods = {"builtin": "location-scale", "igci": {"method": "igci", "reference": "gaussian"}}
    table = evaluate(methods, pairs, abstain="never", seed=1)
    assert table.groupby(["method", "scenario"]).size().tolist() == [4, 1, 4, 1]
    assert table.query("scenario == 'linear-confounding'").risk.tolist() == [1, 1]
    assert evaluate(methods, pairs, by=[], seed=1).pairs.tolist() == [15, 15]
    pd.testing.assert_frame_equal(
        table, evaluate(methods, pairs, abstain="never", seed=1, n_jobs=2)
    )


@pytest.mark.parametrize("rule", ["stability", "copula"])
def test_abstention_rules_apply_to_a_custom_score(rule):
    pairs = simulate_grid("linear-confounding", 100, draws=20, seed=1)
    table = evaluate(lambda x, y: np.mean(x**2 * y - x * y**2), pairs, abstain=rule, seed=1)
    assert table.coverage[0] <= 0.3


def test_load_pairs_reads_the_tuebingen_format(tmp_path, rng):
    x = rng.normal(size=30)
    (tmp_path / "pairmeta.txt").write_text("0001 1 1 2 2 1\n0002 2 2 1 1 0.5\n0003 1 2 3 3 1\n")
    np.savetxt(tmp_path / "pair0001.txt", np.column_stack([x, 2 * x, np.full(30, np.nan)]))
    np.savetxt(
        tmp_path / "pair0002.txt", np.column_stack([x, 2 * x]), delimiter="\t", newline="\r\n"
    )
    pairs = load_pairs(tmp_path)
    assert [pair.attrs["pair"] for pair in pairs] == [1, 2]
    assert evaluate(score_by_range, pairs).accuracy[0] == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda data: load_pairs("no such directory"), "pairmeta.txt"),
        (lambda data: evaluate("igci", "directory"), "load_pairs"),
        (lambda data: evaluate("igci", []), "empty"),
        (lambda data: evaluate("igci", [data.assign(z=1)]), "3 columns"),
        (lambda data: evaluate("igci", [data], weights=[1, 2]), "2 `weights` for 1"),
        (lambda data: evaluate(lambda x, y: "forward", [data]), "must return a number"),
        (lambda data: evaluate([lambda x, y: 1, lambda x, y: 2], [data]), "same name"),
        (lambda data: simulate("quadratic", 10), '"cubic"'),
        (lambda data: simulate("cubic", 10, s=1), "It takes: noise"),
        (lambda data: simulate("cubic", 10**12), "limited"),
        (lambda data: simulate_grid("cubic", 10**6, draws=10**4), "in parts"),
    ],
)
def test_invalid_arguments_raise_a_specific_error(base, call, message):
    with pytest.raises(CausaldirError, match=message):
        call(base)


def test_the_interval_uses_the_effective_number_of_pairs(rng):
    x = rng.normal(size=30)
    row = evaluate(
        score_by_range, [(x, 2 * x), (x, 3 * x), (2 * x, x)], weights=[1, 1, 6], seed=1
    ).iloc[0]
    effective_count = 8**2 / (1 + 1 + 6**2)
    expected = proportion_confint(0.25 * effective_count, effective_count, method="wilson")
    assert (row.accuracy_low, row.accuracy_high) == pytest.approx(expected)


def test_an_empty_cell_between_tabs_is_missing(tmp_path):
    (tmp_path / "pairmeta.txt").write_text("1 1 1 2 2 1")
    for text in ("1\t2\t3\n\t5\t6\n7\t\t9\n", "1\t2\t\n\t5\t6\n7\t\t9\n", "1\t2\n\t5\n7\t\n"):
        (tmp_path / "pair0001.txt").write_text(text)
        expected = [[1, 2], [np.nan, 5], [7, np.nan]]
        assert np.array_equal(load_pairs(tmp_path)[0], expected, equal_nan=True)


@pytest.mark.parametrize(
    ("metadata_text", "pair_text", "message"),
    [
        ("1 0 0 1 1 1", "1 2", "count from 1"),
        ("1 1.5 1.5 2 2 1", "1 2", "count from 1"),
        ("1 2 2 2 2 1", "1 2", "both cause and effect"),
        ("1 1 1 3 3 1", "1 2", "no column 3"),
        ("1 1 1 2 2 1", "1 2 3\n4 5", "differ in length"),
        ("1 1 1 2 2 1", "1,5 2", "decimal comma"),
    ],
)
def test_a_malformed_directory_raises_a_specific_error(tmp_path, metadata_text, pair_text, message):
    (tmp_path / "pairmeta.txt").write_text(metadata_text)
    (tmp_path / "pair0001.txt").write_text(pair_text)
    with pytest.raises(CausaldirError, match=message):
        load_pairs(tmp_path)

"""Tests of `time`, alone and with `cluster`."""

import json
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from causaldir import CausaldirError, compare, direction_test, orient, orient_pairs, tra


def make_lagged_series(rng, forward=0.5, reverse=0.0, n=400, curve=lambda values: values):
    """Draw two AR(1) series with effects of size `forward` and `reverse` at lag 2."""
    series = rng.normal(size=(n, 2))
    for i in range(2, n):
        lagged_x, lagged_y = series[i - 2]
        series[i] += 0.4 * series[i - 1] + (reverse * lagged_y, forward * curve(lagged_x))
    return pd.DataFrame(series, columns=["x", "y"]).assign(t=np.arange(n))


def make_panel(rng, forward, wave_count=5, subject_count=200):
    """Draw a panel in which subject intercepts and a common trend confound x and y."""
    x, y = lfilter([1], [1, -0.3], rng.normal(size=(2, subject_count, wave_count + 5)))
    y[:, 1:] += forward * x[:, :-1]
    confounding = rng.gamma(2, size=(subject_count, 1)) + np.arange(wave_count + 5) ** 1.5 / 5
    subject, wave = divmod(np.arange(subject_count * wave_count), wave_count)
    return pd.DataFrame(
        {
            "x": (x + confounding)[:, 5:].ravel(),
            "y": (y + confounding)[:, 5:].ravel(),
            "id": subject,
            "t": wave,
        }
    )


@pytest.mark.parametrize("function", [orient, tra, direction_test])
def test_a_lagged_effect_gives_a_direction_from_time_order(rng, function):
    data = make_lagged_series(rng)
    forward, reverse = (function(data, formula, time="t", seed=1) for formula in ("y ~ x", "x ~ y"))
    assert (forward.verdict, forward.reason_code, forward.lag_forward) == (
        "forward",
        "time_order",
        2,
    )
    assert (reverse.verdict, reverse.p_lag_reverse) == (
        "reverse",
        pytest.approx(forward.p_lag_forward),
    )
    assert forward.p_value == forward.p_lag_forward < 1e-6 < forward.p_lag_reverse
    assert forward.same_period["verdict"] == "undecided"
    assert "past of x" in str(forward)
    assert json.loads(json.dumps(forward, allow_nan=False)) == forward


def test_a_nonlinear_lagged_effect_is_detected(rng):
    result = orient(make_lagged_series(rng, curve=np.square), "y ~ x", time="t")
    assert (result.verdict, result.reason_code) == ("forward", "time_order")
    assert "curved" in str(result)


def test_feedback_is_undecided(rng):
    result = orient(make_lagged_series(rng, 0.3, 0.25, n=800), "y ~ x", time="t")
    assert (result.verdict, result.reason_code, result.p_value) == ("undecided", "feedback", 1)


def test_an_effect_in_the_same_period_comes_from_the_method(rng):
    x = rng.uniform(-2, 2, 400)
    result = orient(
        {"x": x, "y": x**3 + rng.uniform(-1, 1, 400), "t": range(400)}, "y ~ x", time="t"
    )
    assert (result.verdict, result.reason_code) == ("forward", "score_forward")


def test_opposite_lagged_and_same_period_effects_are_conflicting_evidence(rng):
    x, y = rng.uniform(-2, 2, (2, 1000))
    for i in range(1, 1000):
        x[i] += 0.5 * np.tanh(y[i - 1])
        y[i] = x[i] ** 3 / 2 + y[i] / 2
    result = orient({"x": x, "y": y, "t": range(1000)}, "y ~ x", time="t")
    assert result.reason_code == "conflicting_evidence"
    assert result.same_period["verdict"] == "forward"


@pytest.mark.parametrize("period", [7, 11.3, 12, 30.4, 52.18])
@pytest.mark.parametrize(
    "shape", [lambda phase: np.sin(2 * np.pi * phase), lambda phase: 2 * (phase % 1 < 0.3)]
)
def test_a_shared_season_and_trend_give_no_direction(rng, period, shape):
    t = np.arange(600)

    def analyze_draw():
        x, y = (shape(t / period - delay) + t / 200 + rng.normal(0, 0.4, 600) for delay in (0, 0.1))
        return orient({"x": x, "y": y, "t": t}, "y ~ x", time="t")

    results = [analyze_draw() for _ in range(4)]
    assert sum(result.verdict != "undecided" for result in results) <= 1
    assert results[0].seasons[0] == pytest.approx(period, rel=0.02)


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2001-01-01", periods=400),
        pd.date_range("2001-01-01", periods=400, tz="Europe/Paris"),
        pd.date_range("1990-01-01", periods=400, freq="MS"),
        pd.bdate_range("2001-01-01", periods=400),
        pd.period_range("1900Q1", periods=400, freq="Q"),
        1950 + np.arange(400) / 12,
    ],
    ids=["days", "days with summer time", "months", "weekdays", "periods", "fractions of years"],
)
def test_the_result_is_invariant_to_time_type_and_row_order(rng, times):
    data = make_lagged_series(rng)
    expected = orient(data, "y ~ x", time="t")
    result = orient(data.assign(t=times).sample(frac=1, random_state=1), "y ~ x", time="t")
    assert (result.n, result.score) == (expected.n, pytest.approx(expected.score))
    assert result.p_lag_forward == pytest.approx(expected.p_lag_forward)


def test_no_lag_spans_a_gap_or_a_missing_row(rng):
    data = make_lagged_series(rng).drop(index=100)
    data.loc[200, "y"] = np.nan
    fitted = orient(data, "y ~ x", time="t", lags=2).augment().fitted_forward
    assert fitted.index[fitted.isna()].tolist() == [0, 1, 101, 102, 200, 201, 202]


def test_lag_and_diff_follow_the_time_and_stay_within_a_subject(rng):
    data = make_panel(rng, 0.5).drop(index=7).sample(frac=1, random_state=1)
    frame = orient(data, "diff(y) ~ lag(x, 1)", cluster="id", time="t").augment()
    previous_wave = data.set_index(["id", "t"]).reindex(list(zip(data.id, data.t - 1, strict=True)))
    np.testing.assert_array_equal(frame["lag(x, 1)"], previous_wave.x)
    np.testing.assert_allclose(frame["diff(y)"], data.y.to_numpy() - previous_wave.y)


def test_a_lagged_predictor_cannot_be_the_effect(rng):
    result = orient(make_lagged_series(rng), "y ~ lag(x, 2)", time="t")
    assert (result.verdict, result.reason_code) == ("forward", "time_order")
    assert "if causal, this way" in result.reason


def test_a_lagged_effect_is_detected_in_a_panel(rng):
    result = orient(make_panel(rng, 0.6), "y ~ x", cluster="id", time="t")
    assert (result.verdict, result.reason_code, result.n_clusters) == ("forward", "time_order", 200)


def test_subject_intercepts_and_a_common_trend_give_no_direction(rng, within_level):
    results = [orient(make_panel(rng, 0), "y ~ x", cluster="id", time="t") for _ in range(25)]
    assert within_level([result.verdict != "undecided" for result in results], 0.03)
    assert within_level([result.p_lag_forward <= 0.05 for result in results], 0.05)


def test_compare_and_screens_take_time(rng):
    data = make_lagged_series(rng, n=300).assign(z=rng.normal(size=300).cumsum())
    reason_codes = compare(data, "y ~ x", methods=["reci", "anm"], time="t").tidy().reason_code
    assert reason_codes.tolist() == ["time_order"] * 2
    assert orient_pairs(data, time="t").tidy().verdict.tolist() == ["forward", *["undecided"] * 2]


@pytest.mark.parametrize(
    ("formula", "settings", "message"),
    [
        ("y ~ x", {"time": "t"}, "more than once.*cluster="),
        ("y ~ x", {"time": "wave"}, "`time`.*no column"),
        ("y ~ lag(x, 1)", {}, "time="),
        ("y ~ x", {"time": "t", "cluster": "id", "lags": 0}, "at least 1"),
        ("y ~ x", {"time": "t", "cluster": "id", "lags": "many"}, '"auto"'),
        ("y ~ x", {"time": "t", "cluster": "id", "lags": 4}, "6 waves"),
    ],
)
def test_invalid_arguments_raise_a_specific_error(rng, formula, settings, message):
    with pytest.raises(CausaldirError, match=message):
        orient(make_panel(rng, 0), formula, **settings)


@pytest.mark.parametrize(
    ("delays", "curve", "adjust"),
    [((1, 2), np.positive, "~ z"), ((14, 16), np.positive, "~ z"), ((2, 4), np.square, "~ s(z)")],
)
def test_lagged_values_of_a_covariate_are_adjusted_for(rng, delays, curve, adjust):
    z = lfilter([1], [1, -0.5], rng.normal(size=520))
    x, y = (curve(z[20 - delay : -delay]) + rng.normal(0, 0.6, 500) for delay in delays)
    data = {"x": x, "y": y, "z": z[20:], "t": np.arange(500)}
    assert orient(data, "y ~ x", time="t").p_lag_forward < 1e-6
    result = orient(data, "y ~ x", time="t", adjust=adjust)
    assert (result.verdict, result.reason_code) == ("undecided", "no_association")
    assert any("covariates are adjusted for, up to lag" in note for note in result.notes)
    assert result.augment().fitted_forward.notna().sum() == result.n <= 500 - delays[1]


def test_a_lagged_covariate_gives_no_association_within_a_wave(rng):
    z = rng.normal(size=(80, 11))
    x, y = z[:, :-3] + rng.normal(0, 0.5, (2, 80, 8))
    subjects, waves = np.indices(x.shape).reshape(2, -1)
    data = {"x": x.ravel(), "y": y.ravel(), "z": z[:, 2:-1].ravel(), "id": subjects, "t": waves}
    result = orient(data, "y ~ x", cluster="id", time="t", adjust="~ z")
    assert result.reason_code == "no_association"


def test_a_periodic_factor_in_adjust_needs_no_lags(rng):
    data = make_lagged_series(rng).assign(day=lambda frame: frame.t % 7)
    result = orient(data, "y ~ x", time="t", adjust="~ factor(day)")
    assert (result.verdict, result.n) == ("forward", 400 - result.lags)


def test_a_long_delay_is_no_season_and_the_reason_names_lags(rng):
    x = rng.normal(size=520)
    data = {"x": x[20:], "y": x[:-20] + rng.normal(0, 0.3, 500), "t": np.arange(500)}
    result = orient(data, "y ~ x", time="t")
    assert (result.verdict, result.seasons) == ("undecided", [])
    assert "up to 12 periods" in result.reason
    assert "lags=" in result.reason
    longer = orient(data, "y ~ x", time="t", lags=20)
    assert (longer.verdict, longer.lag_forward) == ("forward", 20)


@pytest.mark.parametrize("method", ["combined", "anm"])
def test_insignificant_tests_do_not_claim_absence(rng, method):
    data = make_panel(rng, 0, subject_count=40).assign(x=rng.exponential(size=200))
    result = orient(data, "y ~ x", cluster="id", time="t", method=method, seed=1)
    assert "no relationship" not in str(result)
    assert "does not show that the two are unrelated" in result.reason
    assert "an arrow needs 0.01 or less" in result.reason
    assert "allowing for a shared time effect" in str(result)


@pytest.mark.parametrize(
    ("times", "period", "has_stray_time"),
    [
        (np.append(-36_500, np.arange(300)), 7, True),
        (np.concatenate([[-(10**8)], np.arange(300), [5000]]), 11.3, True),
        (np.flatnonzero(np.arange(3650) % 365 < 40), 7, False),
        (np.append(np.arange(200), 5000 + np.arange(200)), 13.7, False),
    ],
    ids=["one stray time", "two stray times", "40 days a year", "two segments"],
)
def test_seasons_are_found_across_long_gaps(rng, times, period, has_stray_time):
    x, y = 2 * np.sin(2 * np.pi * (times - [[0], [2]]) / period) + rng.normal(size=(2, len(times)))
    with pytest.warns(UserWarning, match="far from its other") if has_stray_time else nullcontext():
        result = orient({"x": x, "y": y, "t": times}, "y ~ x", time="t")
    assert result.seasons[0] == pytest.approx(period, rel=0.02)
    assert result.verdict == "undecided"


def test_a_stray_time_does_not_use_up_the_trend(rng):
    times = np.append(-36_500, np.arange(400))
    x, y = 10 * np.sin(times / 60) + rng.normal(size=(2, 401))
    with pytest.warns(UserWarning, match="'-36500', far from its other times"):
        result = orient({"x": x, "y": y, "t": times}, "y ~ x", time="t")
    assert result.reason_code == "no_association"


def test_a_search_for_seasons_in_few_of_the_rows_is_reported(rng):
    data = make_lagged_series(rng).assign(t=lambda frame: frame.t + frame.t // 100 * 10**7)
    with pytest.warns(UserWarning, match="only 100 rows could be searched for seasons"):
        assert orient(data, "y ~ x", time="t").verdict == "forward"

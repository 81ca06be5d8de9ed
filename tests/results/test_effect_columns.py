"""The effects in the tables and summaries of pairs, screens and subgroups."""

import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest

from causaldir import DataError, estimate_effect, orient, orient_pairs
from causaldir.effects import direction

NUMBER_COLUMNS = ["estimate", "std_error", "conf_low", "conf_high", "p_effect"]


@pytest.fixture
def fitted_samples(monkeypatch):
    """Return the list to which each fit of an effect appends its sample."""
    samples, model_class = [], direction.EffectModel

    def record_fit(sample):
        samples.append(sample)
        return model_class(sample)

    monkeypatch.setattr(direction, "EffectModel", record_fit)
    return samples


def assert_same_effect(row, expected):
    assert row["contrast"] == expected.contrast
    expected_numbers = [expected[key] for key in (*NUMBER_COLUMNS[:-1], "p_value")]
    assert row[NUMBER_COLUMNS].tolist() == pytest.approx(expected_numbers)


def run_suggested_call(notes, data):
    call = re.search(r"estimate_effect\(data.*\)", notes)[0]
    return eval(call, {"estimate_effect": estimate_effect, "data": data})


@pytest.mark.parametrize("options", [{}, {"adjust": "~ s(z)"}, {"cluster": "id"}, {"time": "t"}])
def test_each_direction_has_the_effect_of_estimate_effect(base, rng, options):
    data = base.assign(z=rng.normal(size=200), id=np.arange(200) // 5, t=np.arange(200))
    table = orient(data, "y ~ x", **options).tidy()
    assert_same_effect(table.iloc[0], estimate_effect(data, "y ~ x", **options))
    assert_same_effect(table.iloc[1], estimate_effect(data, "x ~ y", **options))


def test_a_screen_follows_its_verdicts_and_otherwise_x_on_y(base, rng):
    data = base.assign(noise=rng.normal(size=200))[["y", "x", "noise"]]
    table = orient_pairs(data).tidy()
    assert table["verdict"].tolist() == ["reverse", "undecided", "undecided"]
    for index, formula in enumerate(["y ~ x", "noise ~ y", "noise ~ x"]):
        assert_same_effect(table.iloc[index], estimate_effect(data, formula))


def test_each_subgroup_has_its_own_effect(base):
    data = base.assign(group=np.resize(["a", "b", "b", "a", "c"], 200))
    data.loc[data["group"] == "b", "y"] *= -1
    data.loc[50:, "group"] = data["group"].replace("c", "a")
    table = orient(data, "y ~ x", by="group").tidy().set_index("group")
    for label in "ab":
        expected = estimate_effect(data[data["group"] == label], "y ~ x")
        assert_same_effect(table.loc[label], expected)
    assert table.loc["c", NUMBER_COLUMNS].isna().all()


def test_effects_are_fitted_once_on_first_use_and_stay_outside_the_keys(base, fitted_samples):
    result, screen = orient(base, "y ~ x"), orient_pairs(base)
    exported = json.dumps([result, screen], allow_nan=False)
    repr(screen), screen.glance(), result.glance()
    assert not fitted_samples
    repr(result)
    assert len(fitted_samples) == 1
    for _ in range(2):
        result.tidy(), screen.tidy()
    assert len(fitted_samples) == 3
    assert json.dumps([result, screen], allow_nan=False) == exported
    for restored in (pickle.loads(pickle.dumps(result)), result.copy()):
        pd.testing.assert_frame_equal(restored.tidy(), result.tidy())


def test_only_a_decided_pair_has_a_line_of_size_and_sign(base, rng):
    line = repr(orient(base.assign(y=-base["y"]), "x ~ y")).splitlines()[5]
    assert re.fullmatch(r"effect:  -\S+ in mean y for x from -\S+ to \S+, 95% CI \[-.*\]", line)
    assert "effect:" not in repr(orient(base.assign(y=rng.normal(size=200)), "y ~ x"))


@pytest.mark.parametrize("is_declared", [False, True])
def test_a_nominal_variable_has_no_number_but_a_call_that_runs(base, rng, is_declared):
    levels = [1, 2, 3] if is_declared else ["a", "b", "c"]
    data = base.assign(x=rng.normal(size=200), **{"study site": rng.choice(levels, 200)})
    types = {"study site": "nominal"}
    result = orient(data, "y ~ `study site`", adjust="~ s(x)", types=types)
    table = result.tidy()
    assert "study site is nominal" in repr(result)
    assert table[[*NUMBER_COLUMNS, "contrast"]].isna().all(axis=None)
    by_level, on_one_level = (run_suggested_call(notes, data) for notes in table["notes"])
    assert (len(by_level.rows), by_level.adjust) == (2, "~ s(x)")
    assert on_one_level.scale == "risk difference"


def test_a_direction_that_rests_on_a_lag_has_no_number_but_a_call_that_runs(rng):
    x, noise = rng.normal(size=(2, 400))
    data = pd.DataFrame({"x": x, "y": np.roll(x, 2) + noise, "t": np.arange(400)})
    result = orient(data, "x ~ y", time="t")
    table = result.tidy()
    assert (result.verdict, result.reason_code) == ("reverse", "time_order")
    assert table[NUMBER_COLUMNS].isna().all(axis=None)
    lagged = run_suggested_call(table["notes"][1], data)
    assert lagged.x == "lag(x, 2)"
    assert lagged.estimate == pytest.approx(np.ptp(np.quantile(x, [0.25, 0.75])), abs=0.25)


@pytest.mark.filterwarnings("ignore::causaldir.CausaldirWarning")
def test_dependent_rows_withhold_the_interval(rng):
    data = pd.DataFrame(rng.normal(size=(300, 2)).cumsum(axis=0), columns=["x", "y"])
    for table in (orient(data, "y ~ x").tidy(), orient_pairs(data).tidy()):
        assert table["estimate"].notna().all()
        assert table[NUMBER_COLUMNS[1:]].isna().all(axis=None)
        assert "effect is withheld (dependent_rows)" in table["notes"][0]


def test_a_fit_that_fails_gives_missing_values_and_a_note(base, monkeypatch):
    def raise_data_error(sample):
        raise DataError("The model is too large.")

    monkeypatch.setattr(direction, "EffectModel", raise_data_error)
    result = orient(base, "y ~ x")
    assert result.tidy()[NUMBER_COLUMNS].isna().all(axis=None)
    assert "effect:  No effect was estimated. The model is too large." in repr(result)

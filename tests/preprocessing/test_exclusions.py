"""The rows that are excluded, and the similar ones that must be kept."""

import pickle

import numpy as np
import pandas as pd
import pytest

from causaldir import CausaldirWarning, compare, orient, orient_pairs, tra

pytestmark = pytest.mark.filterwarnings("ignore::causaldir.CausaldirWarning")


def replace_values(data, column, value, step=8):
    """Set `column` to `value` in every `step`-th row of `data`."""
    return data.assign(**{column: data[column].where(data.index % step != 0, value)})


@pytest.mark.parametrize("column", ["x", "y"])
@pytest.mark.parametrize("code", [-999, 9999, 99, 999.9])
@pytest.mark.parametrize("method", ["combined", "tra"])
def test_a_missing_value_code_gives_the_result_of_the_other_rows(base, column, code, method):
    with pytest.warns(CausaldirWarning, match=f"'{column}' is {code} in 25 rows"):
        actual = orient(replace_values(base, column, code), "y ~ x", method=method, seed=1)
    expected = orient(replace_values(base, column, np.nan), "y ~ x", method=method, seed=1)
    assert (actual.verdict, actual.score) == (expected.verdict, expected.score)
    assert (actual.n, actual.n_set_aside, actual.n_dropped) == (175, 25, 0)
    assert actual.augment().fitted_forward.equals(expected.augment().fitted_forward)


@pytest.mark.parametrize(
    ("column", "formula", "options"),
    [
        ("z", "y ~ x", {"adjust": "~ z"}),
        ("z", "y ~ x", {"adjust": "~ s(log(z)) + poly(z, 2)"}),
        ("z", "y ~ x", {"adjust": "~ z", "by": "half"}),
        ("y", "log(y + 10) ~ scale(x)", {}),
        ("x", "y ~ lag(x)", {"time": "t"}),
        ("x", "diff(y) ~ diff(x)", {"time": "t"}),
        ("t", "y ~ x", {"time": "t"}),
    ],
)
def test_a_code_is_missing_in_every_column_before_any_transform(
    base, rng, column, formula, options
):
    data = base.assign(z=rng.uniform(20, 80, 200), t=np.arange(200), half=np.arange(200) // 100)
    actual, expected = (
        orient(replace_values(data, column, value, 20), formula, **options).glance()
        for value in (9999, np.nan)
    )
    compared = [name for name in ("n", "score", "p_association", "arrows") if name in actual]
    pd.testing.assert_frame_equal(actual[compared], expected[compared])
    assert f"'{column}' is 9999" in actual.notes[0]


def test_a_screen_excludes_a_code_only_from_the_pairs_that_read_it(base, rng):
    data = replace_values(base.assign(z=rng.normal(size=200)), "z", -99)
    assert orient_pairs(data).tidy().n.tolist() == [200, 175, 175]
    assert orient_pairs(data, tiers=["z", ["x", "y"]]).results["x", "y"].n == 175


def test_several_codes_and_float32_codes_are_found(base):
    data = replace_values(replace_values(base, "y", 998, 10), "y", 999, 20)
    assert orient(replace_values(data, "y", -99.9, 25).astype("float32"), "y ~ x").n == 176


@pytest.mark.parametrize(
    "values",
    [
        [0, 10, 20, 30, 40, 80],
        [0, 1, 2, 3, 4, 1000],
        [50, 60, 70, 80, 90, 99],
        [-99, -70, -30, 0, 40, 99],
        [-1.41, -1, 0, 0, 1, 1.41],
        [-1, -1, 0, 0, 1, 1],
    ],
)
def test_design_levels_are_never_placeholders(rng, values):
    dose = np.resize(values, 240).astype(float)
    assert orient({"x": dose, "y": np.tanh(dose / 30) + rng.normal(size=240)}, "y ~ x").n == 240


@pytest.mark.parametrize(("data_digits", "mean_digits"), [(15, 15), (15, 2), (0, 2), (1, 15)])
def test_an_imputed_mean_is_excluded(base, data_digits, mean_digits):
    incomplete = replace_values(base.assign(y=base.y.round(data_digits)), "y", np.nan, 5)
    result = orient(incomplete.fillna(round(incomplete.y.mean(), mean_digits)), "y ~ x")
    assert result.n_set_aside == 40
    assert result.score == orient(incomplete, "y ~ x").score


def test_zeros_a_median_and_a_mean_on_the_grid_are_kept(base):
    rounded = base.assign(y=base.y.round())
    for data in (
        replace_values(base.assign(y=base.y + 9), "y", 0, 3),
        replace_values(base.assign(y=base.y - base.y.mean() + 0.01), "y", 0, 3),
        replace_values(base, "y", base.y.median()),
        replace_values(rounded, "y", round(rounded.y.mean())),
    ):
        assert orient(data, "y ~ x").n == 200


@pytest.mark.parametrize("kind", ["bootstrap", "join"])
def test_copies_of_continuous_rows_count_once(base, rng, kind):
    rows = rng.integers(200, size=200) if kind == "bootstrap" else np.arange(600) // 3
    data = base.assign(id=base.index).iloc[rows].assign(visit=np.arange(len(rows)) % 3)
    with pytest.warns(CausaldirWarning, match="repeat another row"):
        result = orient(data, "y ~ x")
    assert result.score == pytest.approx(orient(base.iloc[np.unique(rows)], "y ~ x").score)
    assert (result.n, result.n + result.n_set_aside) == (len(set(rows)), len(rows))
    restored = pickle.loads(pickle.dumps(result))
    assert restored.augment().fitted_forward.count() == result.n


@pytest.mark.parametrize("make_ids", [lambda ids: ids + 100, lambda ids: "s" + ids.astype(str)])
def test_rows_that_differ_in_an_identifier_are_different_subjects(base, make_ids):
    data = base.iloc[np.arange(400) // 2].reset_index(drop=True)
    data["id"] = make_ids(data.index)
    assert orient(data, "y ~ x").n == 400
    assert orient_pairs(data, ["x", "y"], n_jobs=1).pairs[0]["n"] == 400
    assert orient(data.assign(half=data.index // 200), "y ~ x", by="half").rows[1]["n"] == 200


@pytest.mark.parametrize("digits", [0, 1])
@pytest.mark.parametrize("adjust", [None, "~ age + sex"])
def test_rows_that_coincide_by_rounding_are_kept_without_a_note(rng, digits, adjust):
    x = rng.normal(0, 2, 2000)
    data = pd.DataFrame({"x": x, "y": x + rng.normal(size=2000)}).round(digits)
    data = data.assign(age=rng.integers(20, 40, 2000), sex=rng.integers(2, size=2000))
    result = orient(data, "y ~ x", adjust=adjust)
    assert result.n == 2000
    assert not any("repeat" in note for note in result.notes)


def test_singletons_of_a_factor_are_excluded_and_named(rng):
    subject = np.r_[np.arange(120), 120 + np.arange(180) // 3]
    x, y = rng.normal(size=180)[subject] + rng.normal(size=(2, 300))
    result = orient({"x": x, "y": y, "id": subject}, "y ~ x", adjust="~ factor(id)")
    assert (result.reason_code, result.n_set_aside) == ("no_association", 120)
    assert "120 rows exactly, each alone in a level" in result.notes[-1]


def test_rows_lost_to_lags_are_named(base):
    result = orient(base.assign(t=np.arange(200)), "y ~ x", time="t", lags=3)
    assert (result.n_set_aside, result.notes) == (3, ["Set aside for lack of 3 lags: 3 rows."])


def test_check_false_and_a_forced_answer_keep_every_row(base):
    data = replace_values(base, "y", -999)
    results = [
        orient(data, "y ~ x", check=False),
        orient(data, "y ~ x", abstain="never"),
        tra(data, "y ~ x", check=False),
        compare(data, "y ~ x", methods=["reci"], check=False),
        orient_pairs(data, check=False).results["x", "y"],
    ]
    assert [(result.n, result.n_set_aside) for result in results] == [(200, 0)] * 5


def test_too_few_rows_after_the_exclusions_give_an_undecided_verdict(base):
    result = orient(replace_values(base.head(24), "y", -999, 3), "y ~ x")
    assert (result.verdict, result.reason_code) == ("undecided", "too_few_rows")
    assert "check=False" in result.reason


def test_fits_never_repeat_the_search_for_exclusions_lags_or_seasons(base, monkeypatch):
    seasonal = base.assign(t=np.arange(200), y=base.y + 5 * np.sin(np.arange(200) * np.pi / 6))
    results = [orient(pd.concat([base] * 2), "y ~ x"), orient(seasonal, "y ~ x", time="t")]
    assert results[1].seasons == [12]
    for name in ("find_duplicates", "fit_time_structure"):
        monkeypatch.setattr(f"causaldir.preprocessing.prepare.{name}", None)
    for result in results:
        assert result.augment().residual_forward.count() == result.n


def test_the_results_of_a_screen_share_its_columns(rng):
    data = pd.DataFrame(rng.normal(size=(5000, 8)))
    data = data.mask(rng.random(data.shape) < 0.02)
    screen = orient_pairs(data)
    assert len(pickle.dumps(screen)) < 2 * data.to_numpy().nbytes

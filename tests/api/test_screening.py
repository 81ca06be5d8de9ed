"""Tests of `orient_pairs`."""

import json
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest

from causaldir import CausaldirError, CausaldirWarning, orient, orient_pairs
from causaldir.decision.multiplicity import adjust_pvalues


def make_causal_frame(rng, row_count=300, column_count=12):
    """Draw independent columns, except that v3 causes v1."""
    data = pd.DataFrame(rng.normal(size=(row_count, column_count))).add_prefix("v")
    return data.assign(v1=data.v3**3 + data.v1)


def make_confounded_frame(rng):
    """Draw one causal pair and eight confounded columns, so that 29 pairs are associated."""
    confounded = rng.normal(size=(300, 8)) + 2 * rng.normal(size=(300, 1))
    return make_causal_frame(rng, column_count=4).join(pd.DataFrame(confounded).add_prefix("w"))


def get_directions(screen):
    return screen.tidy().query("verdict != 'undecided'")[["x", "y", "verdict"]].to_numpy().tolist()


def count_associated_pairs(screen):
    results = screen.results.values()
    return sum(result.p_association <= 0.01 or result.verdict != "undecided" for result in results)


@pytest.mark.slow
def test_only_the_causal_pair_gets_a_direction(rng):
    screens = [orient_pairs(make_causal_frame(rng, 500), seed=seed) for seed in range(10)]
    directions = [get_directions(screen) for screen in screens]
    assert directions.count([["v1", "v3", "reverse"]]) >= 9


def test_views_agree_with_the_pair_results(rng):
    data = make_causal_frame(rng, column_count=4)
    data.loc[:9, "v0"] = np.nan
    screen = orient_pairs(data, seed=1)
    table = screen.tidy()
    pair_result = screen.results["v1", "v3"]
    assert table.n.tolist() == [290] * 3 + [300] * 3
    assert table.p_adjusted[4] == max(pair_result.p_value, 6 * pair_result.p_association)
    assert pair_result == orient(data, "v1", "v3", alpha=0.05, seed=pair_result.seed)
    assert pair_result.augment().index.equals(data.index)
    assert (screen.matrix.loc["v3", "v1"], screen.matrix.loc["v1", "v3"]) == ("forward", "reverse")
    assert "v3 -> v1" in str(screen)
    assert "not a causal graph" in str(screen)
    assert json.loads(json.dumps(screen, allow_nan=False)) == screen
    assert pickle.loads(pickle.dumps(screen)).results == screen.results


@pytest.mark.parametrize(
    ("name", "expected"),
    [  # R's p.adjust(c(0.01, 0.02, 0.03, 0.2), name)
        ("BH", [0.04, 0.04, 0.04, 0.2]),
        ("fdr", [0.04, 0.04, 0.04, 0.2]),
        ("BY", [1 / 12, 1 / 12, 1 / 12, 5 / 12]),
        ("holm", [0.04, 0.06, 0.06, 0.2]),
        ("hochberg", [0.04, 0.06, 0.06, 0.2]),
        ("hommel", [0.04, 0.045, 0.06, 0.2]),
        ("bonferroni", [0.04, 0.08, 0.12, 0.8]),
        ("none", [0.01, 0.02, 0.03, 0.2]),
    ],
)
def test_adjusted_pvalues_match_r(name, expected):
    assert adjust_pvalues([0.01, 0.02, 0.03, 0.2], name) == pytest.approx(expected)


@pytest.mark.parametrize("method", ["combined", "location-scale", "tra"])
def test_scores_do_not_depend_on_other_columns_or_n_jobs(method, rng):
    data = make_causal_frame(rng, 100, 5)
    full_screen = orient_pairs(data, method=method, seed=1)
    assert orient_pairs(data, method=method, seed=1, n_jobs=2) == full_screen
    single_pair = orient_pairs(data, ["v3", "v1"], method, seed=1).pairs[0]
    assert single_pair["score"] == -full_screen.results["v1", "v3"].score


@pytest.mark.parametrize("method", ["combined", "location-scale"])
def test_batched_results_equal_single_pair_results(method, rng):
    confounder = rng.normal(size=(120, 1))
    data = pd.DataFrame(confounder + rng.gamma(2, size=(120, 12))).add_prefix("v")
    data[["v1", "v2"]] = np.exp(data[["v1", "v2"]] / 2)
    data["v3"], data["v4"] = data.v3.round(), data.v4.round().clip(1, 3)
    data.loc[:5, "v5"] = np.nan
    with joblib.parallel_config("threading"):
        screen = orient_pairs(data, method=method, n_jobs=2, check=False)
    for (x, y), result in screen.results.items():
        assert result == orient(data, x, y, method=method, alpha=0.05, check=False)


def test_an_error_in_one_thread_does_not_affect_a_later_screen(monkeypatch, rng):
    data = make_causal_frame(rng, 60, 6)
    monkeypatch.setattr("causaldir.methods.combined.features.extract_fit_features", None)
    with pytest.raises(TypeError):
        orient_pairs(data, n_jobs=2)
    monkeypatch.undo()
    assert orient_pairs(data, n_jobs=2) == orient_pairs(data)


def test_anm_adjustment_adds_no_direction_and_reruns_the_minimum_pvalue(rng):
    data = make_confounded_frame(rng)
    adjusted = orient_pairs(data, method="anm", p_adjust="bonferroni", seed=1)
    unadjusted = orient_pairs(data, method="anm", p_adjust="none", seed=1)
    associated_count = count_associated_pairs(unadjusted)
    assert get_directions(adjusted) == [["v1", "v3", "reverse"]]
    assert get_directions(adjusted)[0] in get_directions(unadjusted)
    assert adjusted.results["v1", "v3"].n_permutations == 2 * associated_count / 0.05
    assert adjusted.results["v0", "v2"].n_permutations == 500


@pytest.mark.parametrize("method", ["combined", "location-scale"])
def test_independent_columns_do_not_inflate_the_adjusted_pvalue(rng, method):
    data = make_causal_frame(rng, 150)
    single_pair = orient_pairs(data, ["v1", "v3"], method).tidy()
    within_screen = orient_pairs(data, None, method).tidy().query("x == 'v1' and y == 'v3'")
    assert within_screen.p_adjusted.item() < 3 * single_pair.p_adjusted.item()


def test_a_direction_that_fails_the_adjustment_has_the_multiplicity_code(rng):
    data = make_confounded_frame(rng)
    p_value = orient(data, "v1", "v3", method="location-scale").p_value
    screen = orient_pairs(data, method="location-scale", p_adjust="bonferroni", alpha=2 * p_value)
    assert screen.results["v1", "v3"].verdict == "reverse"
    assert screen.tidy().query("x == 'v1' and y == 'v3'").reason_code.item() == "multiplicity"


def test_invalid_pairs_are_reported_as_rows(base):
    malformed = base.x.astype(object).where(base.index != 3, "?")
    data = base.assign(constant=1, empty=np.nan, malformed=malformed, site="a")
    screen = orient_pairs(data, seed=1)
    table = screen.tidy().set_index(["x", "y"])
    assert screen.notes == ["Left out as identifiers, dates or text: 'site'."]
    assert table.reason_code.tolist() == ["score_forward"] + ["not_analysed"] * 9
    assert "'constant' is constant" in table.reason["x", "constant"]
    assert "row 3 holds '?'" in table.reason["y", "malformed"]


def test_covariates_are_excluded_from_the_pairs(rng):
    z = rng.uniform(-2, 2, 400)
    data = pd.DataFrame(
        {"a": z + 0.05 * rng.normal(size=400), "b": z**3 + rng.normal(size=400), "z": z}
    )
    assert get_directions(orient_pairs(data, ["a", "b"])) == [["a", "b", "forward"]]
    screen = orient_pairs(data, adjust="~ s(z)")
    assert (screen.columns, get_directions(screen)) == (["a", "b"], [])


def test_caveats_raise_a_single_warning(rng):
    with pytest.warns(CausaldirWarning, match="doubts about [2-6] pairs") as warning_records:
        orient_pairs(pd.DataFrame(rng.normal(size=(200, 4)).cumsum(axis=0)))
    assert len(warning_records) == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"columns": ["x"]}, "At least two"),
        ({"columns": ["x", "y", "x"]}, "more than once"),
        ({"columns": ["x", "Y"]}, "Did you mean 'y'"),
        ({"columns": ["x", "y"], "adjust": "~ x"}, "an analysed variable"),
        ({"p_adjust": "sidak"}, '"BH"'),
        ({"abstain": "never"}, "Forced answers"),
        ({"method": "tra", "folds": 0}, "at least 2"),
    ],
)
def test_invalid_arguments_raise_a_specific_error(base, settings, message):
    with pytest.raises(CausaldirError, match=message):
        orient_pairs(base, **settings)


def test_benjamini_yekutieli_gets_enough_permutations_to_keep_a_direction(rng):
    data = make_confounded_frame(rng)
    screen = orient_pairs(data, method="anm", p_adjust="BY", seed=1)
    assert count_associated_pairs(screen) == 31  # 29, and 2 by chance
    assert screen.results["v1", "v3"].n_permutations == 5499
    assert ["v1", "v3", "reverse"] in get_directions(screen)
    # The smallest p-value of 500 permutations would fail the adjustment.
    assert adjust_pvalues([1 / 501] + [1.0] * 30, "BY")[0] > 0.05


@pytest.mark.parametrize(
    ("name", "values"),
    [("id", np.arange(1, 201)), ("t", np.arange(200.0)[::-1]), ("Unnamed: 0", 3 * np.arange(200))],
)
def test_row_numbers_are_excluded_unless_listed(base, name, values):
    data = base.assign(**{name: values}, year=np.arange(1801, 2001))
    screen = orient_pairs(data)
    assert screen.columns == ["x", "y", "year"]
    assert repr(name) in screen.notes[0]
    assert orient_pairs(data, [name, "x"]).columns == [name, "x"]


def test_results_can_be_indexed_by_integer_labels(base):
    screen = orient_pairs(base.set_axis([0, 1], axis=1))
    assert screen.results[0, 1] is screen.results["0", "1"] is screen.results.get((0, 1))
    assert (0, 1) in screen.results
    assert screen.matrix.loc[0, 1] == "forward"


def test_the_note_of_a_direction_appears_in_every_view(base):
    screen = orient_pairs(base.assign(y=base.y.where(base.index > 0, 1e6)))
    note = screen.results["x", "y"].notes[0]
    assert screen.tidy().notes.tolist() == [note]
    assert note in screen.glance().notes[0]
    assert f"Note on x -> y: {note}" in " ".join(str(screen).split())


@pytest.mark.parametrize(
    "settings", [{"backend": "multiprocessing"}, {"require": "sharedmem"}, {"backend": "threading"}]
)
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_every_joblib_backend_gives_the_same_result(settings, n_jobs, rng):
    data = make_causal_frame(rng, 60, 4)
    expected = orient_pairs(data, method="igci", seed=1)
    with joblib.parallel_config(**settings):
        assert orient_pairs(data, method="igci", seed=1, n_jobs=n_jobs) == expected


def test_the_smallest_pvalue_is_listed_first(rng):
    x, b_noise, a_noise = rng.uniform(-2, 2, (3, 300))
    data = {"x": x, "a": x**3 + a_noise, "b": x**2 + b_noise}
    screen = orient_pairs(data, method="location-scale", seed=1)
    strongest = screen.tidy().sort_values("p_value").iloc[0]
    expected_direction = screen.results[strongest.x, strongest.y][strongest.verdict]
    assert screen.glance().arrows[0] > 1
    assert screen.summary().tables[0][1][0] == expected_direction

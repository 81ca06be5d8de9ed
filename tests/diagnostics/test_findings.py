"""A finding withholds a direction, changes no number, and gives a hint that works."""

import json
import re
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from causaldir import (
    CausaldirWarning,
    compare,
    direction_test,
    hsic_test,
    orient,
    orient_pairs,
    tra,
)
from causaldir.diagnostics.serial_dependence import has_serial_dependence
from causaldir.preprocessing.loading import load_pair

pytestmark = pytest.mark.filterwarnings("ignore::causaldir.CausaldirWarning")
NUMERIC_KEYS = (
    "score",
    "p_value",
    "p_association",
    "probability_forward",
    "n",
    "n_set_aside",
    "lags",
)


def make_random_walks(rng):
    x, y = rng.normal(size=(2, 400)).cumsum(axis=1)
    return pd.DataFrame({"x": x, "y": y, "date": pd.date_range("2020", periods=400)}), {}


def make_random_walks_with_date_text(rng):
    data, options = make_random_walks(rng)
    ambiguous = pd.date_range("1980", periods=400, freq="MS").strftime("%d/%m/%Y")
    return data.assign(date=ambiguous, day=data.date.dt.strftime("%d %b %Y")), options


def make_sorted_groups(rng):
    group = np.arange(600) // 40
    x, y = rng.normal(size=(2, 15))[:, group] + 0.15 * rng.normal(size=(2, 600))
    return pd.DataFrame({"x": x, "y": y, "Subject": np.char.mod("s%d", group)}), {}


def make_group_level_column(rng):
    group = rng.integers(25, size=1000)
    x = rng.normal(size=25)[group] + rng.normal(0, 0.3, 1000)
    return pd.DataFrame({"x": x, "y": rng.normal(size=25)[group], "school": group}), {}


def make_duplicates_with_ids(rng):
    data = pd.DataFrame(rng.gamma(2, size=(40, 2)), columns=["x", "y"])
    return data.iloc[rng.permutation(600) % 40].assign(id=np.arange(600)), {}


def make_confounded_measurements(rng):
    confounder = rng.normal(size=600)
    return pd.DataFrame({name: 50 + 7 * confounder + 5 * rng.normal(size=600) for name in "xy"})


def make_point_mass(rng):
    data = make_confounded_measurements(rng)
    return data.assign(y=data.y.mask(rng.random(600) < 0.2, 0)), {}


def make_decimal_errors(rng):
    data = make_confounded_measurements(rng)
    data.loc[:2, "y"] *= 10
    return data, {}


def make_nonlinear_confounder(rng):
    z = rng.uniform(-2, 2, 600)
    x = z**2 + 0.3 * rng.normal(size=600)
    y = np.exp(z) + 0.5 * rng.normal(size=600)
    data = pd.DataFrame({"x": x, "y": y, "the z": z, "w": rng.normal(size=600)})
    return data, {"adjust": "~ `the z` + w"}


def make_nested_blocks(rng):
    data, options = make_oscillating_confounder(rng)
    data = data.assign(site=rng.integers(5, size=600), block=rng.integers(4, size=600))
    return data, {"adjust": f"{options['adjust']} + (1 | site/block)"}


def make_numbered_sites(rng):
    site = rng.integers(30, size=600)
    site_effect = rng.normal(size=30)[site]
    x = site_effect + 0.15 * rng.normal(size=600)
    y = site_effect**2 + 0.5 * rng.normal(size=600)
    return pd.DataFrame({"x": x, "y": y, "site": site}), {"adjust": "~ site"}


def make_oscillating_confounder(rng):
    z = rng.uniform(0, 12, 600)
    x = np.sin(z) + 0.1 * rng.normal(size=600)
    y = np.sin(z) ** 3 + 0.2 * rng.normal(size=600)
    return pd.DataFrame({"x": x, "y": y, "z": z}), {"adjust": "~ s(z, k=4)"}


SCENARIOS = [
    (make_random_walks, "dependent_rows", 'time="date"'),
    (make_random_walks_with_date_text, "dependent_rows", 'time="day"'),
    (make_sorted_groups, "dependent_rows", 'cluster="Subject"'),
    (make_group_level_column, "clustered_rows", 'cluster="school"'),
    (make_duplicates_with_ids, "repeated_rows", 'data.drop_duplicates(["x", "y"])'),
    (make_point_mass, "point_mass", 'data.replace({"y": [0]}, float("nan"))'),
    (make_decimal_errors, "outliers", 'data.replace({"y": ['),
    (make_nonlinear_confounder, "residual_confounding", 'adjust="~ s(`the z`) + w"'),
    (make_nested_blocks, "residual_confounding", 'cluster=["site", "block"]'),
    (make_numbered_sites, "residual_confounding", 'adjust="~ factor(site)"'),
    (make_oscillating_confounder, "residual_confounding", 'adjust="~ s(z, k=12)"'),
]


def find_false_direction(make_data):
    """Return the first draw and method on which the unchecked analysis names a direction."""
    for method, seed in product(("combined", "location-scale"), range(20)):
        data, options = make_data(np.random.default_rng(seed))
        options["method"] = method
        if orient(data, "y ~ x", check=False, **options).verdict != "undecided":
            return data, options
    raise AssertionError("No draw misleads the unchecked analysis.")


def apply_hint(note, data, options):
    """Return the data and the options after pasting the code in `note`."""
    if expression := re.search(r"analyse (data\..*\))", note):
        data = eval(expression[1])
    if arguments := re.search(r'\b(?:adjust|cluster|time)=".*"\]?', note):
        options = options | eval(f"dict({arguments[0]})")
    return data, options


@pytest.mark.parametrize(("make_data", "reason_code", "hint"), SCENARIOS)
def test_a_false_direction_is_withheld_with_a_hint_that_removes_it(make_data, reason_code, hint):
    data, options = find_false_direction(make_data)
    unchecked = orient(data, "y ~ x", check=False, **options)
    with pytest.warns(CausaldirWarning, match=re.escape(hint)):
        result = orient(data, "y ~ x", **options)
    assert (result.verdict, result.reason_code) == ("undecided", reason_code)
    assert result.withheld == {"verdict": unchecked.verdict, "reason_code": unchecked.reason_code}
    assert list(map(result.get, NUMERIC_KEYS)) == list(map(unchecked.get, NUMERIC_KEYS))
    assert result.augment().equals(unchecked.augment())
    assert unchecked[unchecked.verdict] in result.reason
    assert json.loads(json.dumps(result, allow_nan=False)) == result

    data, options = apply_hint(result.notes[0], data, options)
    repaired = orient(data, "y ~ x", **options)
    assert (repaired.verdict, repaired.withheld) == ("undecided", None)


def test_the_hint_for_duplicates_names_every_cluster_column():
    for seed in range(20):
        data, _ = make_duplicates_with_ids(np.random.default_rng(seed))
        data = data.assign(site=data.id % 2, block=data.id % 3)
        if (result := orient(data, "y ~ x", cluster=["site", "block"])).withheld:
            break
    assert 'data.drop_duplicates(["x", "y", "site", "block"])' in result.notes[0]


def test_every_function_reports_what_was_withheld():
    data, options = find_false_direction(make_random_walks)
    expected = orient(data, "y ~ x", **options).withheld
    for result, key in (
        (compare(data, "y ~ x", methods=[options["method"]]), "rows"),
        (orient_pairs(data, **options), "pairs"),
        (orient(data.assign(group=1), "y ~ x", by="group", **options), "rows"),
    ):
        row = result[key][0]
        assert (row["reason_code"], row["withheld"]) == ("dependent_rows", expected)
        assert result.tidy().withheld.tolist() == [expected["verdict"]]
    tiered = orient_pairs(data, tiers=["x", "y"]).results["x", "y"]
    assert tiered.withheld == {"verdict": "forward", "reason_code": "background_knowledge"}


def test_a_finding_changes_no_adjusted_pvalue(rng):
    data = pd.DataFrame(rng.normal(size=(300, 5)).cumsum(axis=0))
    checked, unchecked = (orient_pairs(data, check=check).tidy() for check in (True, False))
    assert checked.withheld.notna().any()
    assert checked.p_adjusted.equals(unchecked.p_adjusted)


@pytest.mark.parametrize("function", [orient, tra])
def test_a_robust_direction_is_kept_with_a_note(rng, function):
    x, noise = lfilter([1], [1, -0.7], rng.uniform(-1, 1, (2, 800)))
    result = function({"x": x, "y": x**3 + noise}, "y ~ x", seed=1)
    assert (result.verdict, result.n, result.level, result.withheld) == ("forward", 800, None, None)
    assert "The direction also holds" in result.notes[0]


def test_a_true_direction_is_robust_to_a_misspecified_linear_covariate(base, rng):
    z = rng.uniform(-2, 2, 200)
    result = orient(base.assign(z=z, y=base.y + 1.5 * z**2), "y ~ x", adjust="~ z")
    assert result.verdict == "forward"
    assert result.notes[0].endswith("The direction also holds with s(z).")


def test_without_a_direction_a_finding_is_one_note_and_no_warning(rng, recwarn):
    noise = lfilter([1], [1, -0.5], rng.normal(size=(2, 500)))
    result = orient({"x": noise[0], "y": noise.sum(axis=0)}, "y ~ x")
    assert (result.verdict, result.withheld, len(recwarn)) == ("undecided", None, 0)
    assert result.notes == [
        "Adjacent rows are correlated in both variables; p-values may be too small."
    ]


def test_the_pvalue_of_association_is_not_quoted_as_valid_for_dependent_rows(rng):
    x, noise = lfilter([1], [1, -0.7], rng.normal(size=(2, 500)))
    result = orient_pairs({"x": x, "y": x + noise}, tiers=["x", "y"]).results["x", "y"]
    assert result.verdict == "forward"
    assert "valid only for independent rows" in result.reason


def test_a_censored_effect_keeps_its_rows_and_its_direction(base):
    result = orient(base.assign(y=base.y.clip(lower=-1)), "y ~ x")
    assert (result.verdict, result.n) == ("forward", 200)
    assert result.notes[0].endswith("like a floor or a ceiling.")


def test_heaping_at_round_numbers_is_not_duplication(rng):
    latent = rng.normal(size=(3000, 1)) + 0.5 * rng.normal(size=(3000, 2))
    values = (50 + 25 * latent).clip(0, 100)
    values = np.where(rng.random((3000, 2)) < 0.8, (values / 10).round() * 10, values.round())
    notes = orient(pd.DataFrame(values, columns=["x", "y"]), "y ~ x").notes
    assert not any("repeat" in note for note in notes)


def test_a_scale_mean_with_missing_items_is_not_group_level(rng):
    age = rng.uniform(20, 70, 2000)
    items = (3 + age[:, None] / 100 + rng.normal(size=(2000, 5))).round().clip(1, 6)
    mean = pd.DataFrame(items).mask(rng.random((2000, 5)) < 0.02).mean(axis=1)
    result = orient({"x": age, "y": mean}, "y ~ x")
    assert result.p_association < 1e-6
    assert not any("share a value" in note for note in result.notes)


@pytest.mark.parametrize("order", ["random", "x", "y", "x descending", "sum"])
def test_independent_rows_are_rarely_found_dependent_however_sorted(rng, order, within_level):
    def is_flagged(index):
        x = rng.normal(size=int(rng.integers(30, 600)))
        curve = [x, x**3, np.sin(3 * x), np.abs(x)][index % 4]
        y = curve + rng.uniform(0.1, 1) * rng.normal(size=len(x))
        x, y = (x.round(1), y.round(1)) if index % 3 == 0 else (x, y)
        key = {"random": 0 * x, "x": x, "y": y, "x descending": -x, "sum": x + y}[order]
        rows = np.argsort(key, kind="stable")
        return has_serial_dependence(
            load_pair({"x": x[rows], "y": y[rows]}, "x", "y").build_sample()
        )

    assert within_level([is_flagged(index) for index in range(200)], 0.02)


@pytest.mark.parametrize("function", [direction_test, tra])
def test_a_basis_that_is_too_small_is_named(rng, function):
    x = rng.uniform(0, 1, 500)
    data = {"x": x, "y": np.sin(20 * x) + 0.3 * rng.normal(size=500)}
    small, large = (" ".join(function(data, "y ~ x", k=k, seed=1).notes) for k in (5, 25))
    assert "k=5 is too small for the smooth of 'x'" in small
    assert "too small" not in large


def test_a_covariate_basis_that_is_too_small_is_named_without_a_direction(rng):
    z = rng.uniform(0, 12, 600)
    data = {"x": rng.normal(size=600), "y": np.sin(z) + 0.2 * rng.normal(size=600), "z": z}
    assert "k is too small for s(z)" in orient(data, "y ~ x", adjust="~ s(z, k=4)").notes[-1]


CORRUPTION_BY_REASON_CODE = {
    "repeated_rows": lambda data, rng: data.iloc[rng.permutation(400) // 2],
    "missing_value_code": lambda data, _: data.assign(y=data.y.where(data.index % 10 > 0, -999)),
    "dependent_rows": lambda data, _: (data - data.mean()).cumsum(),
}


@pytest.mark.parametrize("reason_code", CORRUPTION_BY_REASON_CODE)
def test_permutation_tests_keep_their_statistics_on_invalid_rows(base, rng, reason_code):
    data = CORRUPTION_BY_REASON_CODE[reason_code](base, rng)
    expected = direction_test(data, "x", "y", seed=1, check=False)
    result = direction_test(data, "x", "y", seed=1)
    assert (result.verdict, result.reason_code) == ("undecided", reason_code)
    assert expected.withheld is None
    assert result.withheld == {"verdict": expected.verdict, "reason_code": expected.reason_code}
    assert expected.reason_code in result.reason
    for key in ("p_forward", "p_reverse", "p_value", "edf_forward", "statistic_reverse", "n"):
        assert result[key] == expected[key]
    with pytest.warns(CausaldirWarning, match="may not be valid"):
        independence = hsic_test(data.x, data.y, seed=1)
    assert independence.p_value == hsic_test(data.x, data.y, seed=1, check=False).p_value


def test_a_count_variable_keeps_the_unchecked_verdict_with_a_warning(rng):
    x = rng.normal(size=300)
    data = pd.DataFrame({"x": x, "y": rng.poisson(np.exp(x / 2))})
    with pytest.warns(CausaldirWarning, match="'y' looks like a count"):
        result = direction_test(data, "x", "y", seed=1)
    assert result.verdict == direction_test(data, "x", "y", seed=1, check=False).verdict
    assert result.withheld is None

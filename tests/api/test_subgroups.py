"""Tests of subgroup analyses with `by`."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

from causaldir import CausaldirError, compare, direction_test, orient, orient_pairs, tra
from causaldir.decision.multiplicity import adjust_pvalues


@pytest.fixture
def grouped_data(rng):
    """Draw four sites: x causes y in a, y causes x in b, c is independent, and d is too small."""
    cause = rng.uniform(-2, 2, 905)
    effect = cause**3 + rng.uniform(-1, 1, 905)
    site = np.repeat(list("abcd"), [300, 300, 300, 5])
    effect = np.where(site == "c", rng.normal(size=905), effect)
    x, y = np.where(site == "b", [effect, cause], [cause, effect])
    return pd.DataFrame({"x": x, "y": y, "site": site}).sample(frac=1, random_state=1)


@pytest.mark.parametrize("function", [orient, tra, direction_test])
def test_each_subgroup_result_equals_the_analysis_of_its_rows(grouped_data, function):
    result = function(grouped_data, "y ~ x", by="site", seed=2)
    table = result.tidy()
    assert table.site.tolist() == list("abcd")
    assert table.verdict.tolist() == ["forward", "reverse", "undecided", "undecided"]
    assert result.results["b"] == function(grouped_data[grouped_data.site == "b"], "y ~ x", seed=2)
    assert result.results["b"].augment().index.equals(grouped_data.index[grouped_data.site == "b"])
    assert "5 complete rows" in table.reason[3]
    assert result.disagreement
    assert "x -> y in a, but y -> x in b" in " ".join(str(result).split())
    assert json.loads(json.dumps(result, allow_nan=False)) == result
    assert pickle.loads(pickle.dumps(result)).tidy().equals(table)


def test_pvalues_are_adjusted_across_subgroups(grouped_data):
    associated = grouped_data[grouped_data.site < "c"]
    table = orient(associated, "y ~ x", by="site", p_adjust="bonferroni").tidy()
    assert table.p_adjusted.tolist() == adjust_pvalues(table.p_value.tolist(), "bonferroni")
    alpha = 1.5 * table.p_value.max()
    result = orient(associated, "y ~ x", by="site", p_adjust="bonferroni", alpha=alpha)
    assert result.tidy().reason_code[table.p_value.idxmax()] == "multiplicity"


def test_several_columns_keep_their_names_and_types(grouped_data, rng):
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(2, size=905), "D")
    data = grouped_data.assign(
        n=day, site=grouped_data.site.where(grouped_data.site != "d").astype("category")
    )
    result = orient(data, "y ~ x", by=["site", "n"])
    table = result.tidy()
    assert table.dtypes.iloc[:2].to_dict() == data.dtypes[["site", "n"]].to_dict()
    assert (len(table), table.n_.sum()) == (6, 900)
    assert result.results["a", day.min()].verdict == "forward"
    assert "5 rows had no group" in result.notes[0]
    assert json.loads(json.dumps(result))["rows"][0]["group"]["site"] == "a"


def test_results_ignore_n_jobs_and_forced_answers_are_not_adjusted(grouped_data):
    result = orient(grouped_data, "y ~ x", by="site", method="reci", seed=1)
    assert orient(grouped_data, "y ~ x", by="site", method="reci", seed=1, n_jobs=2) == result
    forced = orient(grouped_data, "y ~ x", by="site", abstain="never").tidy()
    assert (forced.verdict != "undecided").tolist() == [True, True, True, False]
    assert forced.p_adjusted.isna().all()


def test_compare_and_screens_have_a_row_for_each_group_and_method_or_pair(grouped_data, rng):
    comparison = compare(grouped_data, "y ~ x", methods=["combined", "resit"], by="site", seed=1)
    assert comparison.tidy().query("site == 'b'").method.tolist() == ["combined", "resit"]
    assert comparison.results["a"].rows[0]["verdict"] == "forward"
    screen = orient_pairs(grouped_data.assign(z=rng.normal(size=905)), by="site")
    directed = screen.tidy().query("verdict != 'undecided'")
    assert (len(screen.rows), directed.site.tolist(), screen.disagreement) == (12, ["a", "b"], True)
    assert screen.results["b"].matrix.loc["y", "x"] == "forward"
    assert "y -> x" in str(screen)


def test_each_subgroup_is_a_separate_time_series(rng):
    x = rng.normal(size=(2, 301))
    y = x[:, :-1] + rng.normal(size=(2, 300))
    data = {
        "x": x[:, 1:].ravel(),
        "y": y.ravel(),
        "g": np.arange(600) // 300,
        "t": np.arange(600) % 300,
    }
    assert orient(data, "y ~ x", by="g", time="t").tidy().reason_code.tolist() == ["time_order"] * 2


@pytest.mark.parametrize(
    ("by", "message"),
    [("Site", "Did you mean 'site'"), ([], "empty"), ("x", "an analysed variable")],
)
def test_invalid_arguments_raise_a_specific_error(grouped_data, by, message):
    with pytest.raises(CausaldirError, match=message):
        orient(grouped_data, "y ~ x", by=by)

"""Tests of `cluster`, and of random intercepts in `adjust`."""

import json

import numpy as np
import pandas as pd
import pytest

from causaldir import CausaldirError, compare, direction_test, orient, orient_pairs, tra


def make_within_effect(rng, slope=1.0, n=480):
    """Draw clusters of unequal size, whose intercepts confound x and y."""
    cluster = rng.integers(n // 6, size=n)
    level = rng.gamma(2, size=n)[cluster]
    x = level / 2 + rng.uniform(-2, 1, n)
    y = slope * x**3 - 3 * level + rng.uniform(-1, 1, n)
    return pd.DataFrame({"x": x, "y": y, "id": cluster, "level": level})


def make_between_effect(rng, cluster_count=150):
    """Draw clusters in which a cluster-level x causes y."""
    sizes = rng.integers(1, 7, cluster_count)
    cluster = rng.permutation(np.repeat(np.arange(cluster_count), sizes))
    x = rng.uniform(-2, 2, cluster_count)
    y = (x**3 + rng.uniform(-1, 1, cluster_count))[cluster] + rng.normal(0, 0.3, len(cluster))
    return pd.DataFrame({"x": x[cluster], "y": y, "id": cluster})


@pytest.mark.parametrize("function", [orient, tra, direction_test])
def test_a_within_cluster_effect_is_detected(rng, function):
    data = make_within_effect(rng, n=3000)
    result = function(data, "y ~ x", cluster="id", seed=1)
    singleton_count = int((data.id.value_counts() == 1).sum())
    assert (result.verdict, result.level, result.cluster) == ("forward", "within", "id")
    assert (result.n, result.n_clusters) == (
        3000 - singleton_count,
        data.id.nunique() - singleton_count,
    )
    assert f"{result.n_clusters} of id; the direction is judged within them" in str(result)
    assert json.loads(json.dumps(result, allow_nan=False)) == result


def test_cluster_effects_alone_give_no_association(rng, within_level):
    results = [orient(make_within_effect(rng, 0), "y ~ x", cluster="id") for _ in range(25)]
    assert within_level([result.p_association <= 0.05 for result in results], 0.05)


def test_a_cluster_level_cause_is_analyzed_on_the_cluster_means(rng):
    data = make_between_effect(rng)
    result = orient(data, "y ~ x", cluster="id")
    means = data.groupby("id").mean()
    assert (result.level, result.n, result.n_clusters) == ("between", len(data), 150)
    assert result.score == pytest.approx(orient(means, "y ~ x").score)
    assert (result.augment().groupby(data.id).fitted_forward.nunique() == 1).all()
    assert tra(data, "y ~ x", cluster="id").clouds["forward"].shape == (150, 2)


def test_clusters_of_one_row_each_are_independent_rows(base):
    result = orient(base.assign(id=np.arange(200)), "y ~ x", cluster="id")
    assert result.score == pytest.approx(orient(base, "y ~ x").score)


@pytest.mark.parametrize("term", ["(1 | id)", "(1|`id`)", 's(id, bs="re")', "s(id,bs='re')"])
def test_a_random_intercept_is_a_cluster(rng, term):
    data = make_within_effect(rng).assign(z=rng.normal(size=480))
    for adjust, fixed_terms in (
        (f"~ {term}", None),
        (f"~ {term} + z", "~ z"),
        (f"~ z + {term}", "~ z"),
    ):
        expected = orient(data, "y ~ x", cluster="id", adjust=fixed_terms)
        assert orient(data, "y ~ x", adjust=adjust) == expected


@pytest.mark.parametrize(
    "settings",
    [
        {"cluster": ["site", "block"]},
        {"cluster": ("site", "block")},
        {"cluster": "site:block"},
        {"adjust": "~ (1 | site/block)"},
        {"adjust": "~ (1|site : `block`)"},
        {"adjust": "~ (1 | site) + (1 | site:block)"},
        {"adjust": "~ (1 | site:block)", "cluster": "site"},
        {"adjust": '~ s(site, bs="re") + s(site, block, bs="re")'},
    ],
)
def test_nested_columns_give_one_cluster_for_each_combination(rng, settings):
    data = make_within_effect(rng)
    data = data.assign(site=data.id // 4, block=np.array(["I", "II", "III", "IV"])[data.id % 4])
    data.loc[0, ["id", "site"]] = data.loc[1, ["id", "block"]] = np.nan
    expected, result = orient(data, "y ~ x", cluster="id"), orient(data, "y ~ x", **settings)
    assert (result.cluster, result.n_dropped) == ("site:block", 2)
    assert (result.n_clusters, result.score) == (expected.n_clusters, pytest.approx(expected.score))


def test_a_screen_leaves_out_every_cluster_column(rng):
    data = make_within_effect(rng)
    data = data[["x", "y"]].assign(site=data.id // 4, block=data.id % 4)
    screen = orient_pairs(data, cluster=["site", "block"])
    assert (screen.columns, screen.cluster) == (["x", "y"], "site:block")


def test_the_score_is_invariant_to_cluster_labels_and_row_order(rng):
    data = make_within_effect(rng)
    relabeled = data.assign(id="site " + (data.id * 7 % 101).astype(str)).sample(
        frac=1, random_state=1
    )
    scores = [orient(frame, "y ~ x", cluster="id").score for frame in (data, relabeled)]
    assert scores[0] == pytest.approx(scores[1], abs=1e-6)


@pytest.mark.parametrize("adjust", ["~ level", "~ s(level)"])
def test_a_cluster_level_covariate_does_not_change_the_within_result(rng, adjust):
    data = make_within_effect(rng)
    unadjusted = orient(data, "y ~ x", cluster="id")
    adjusted = orient(data, "y ~ x", cluster="id", adjust=adjust)
    assert adjusted.verdict == unadjusted.verdict
    assert adjusted.statistic_forward == pytest.approx(unadjusted.statistic_forward, abs=0.01)


def test_absorbed_clusters_give_the_residuals_of_dummies(rng):
    data = make_within_effect(rng).groupby("id").filter(lambda rows: len(rows) > 1)
    absorbed = direction_test(data, "y ~ x", cluster="id").augment()
    dummies = direction_test(data, "y ~ x", adjust="~ factor(id)").augment()
    assert absorbed.to_numpy() == pytest.approx(dummies.to_numpy(), abs=1e-3)


def test_compare_and_screens_take_clusters(rng):
    data = make_within_effect(rng).drop(columns="level")
    expected = orient(data, "y ~ x", cluster="id")
    comparison = compare(data, "y ~ x", methods=["combined", "igci"], cluster="id")
    assert comparison.results["combined"] == expected
    screen = orient_pairs(data, cluster="id")
    assert (screen.columns, screen.results["x", "y"]) == (["x", "y"], expected)


def test_a_row_without_a_cluster_is_incomplete(rng):
    data = make_within_effect(rng)
    incomplete = data.assign(id=data.id.where(data.index > 4))
    assert orient(incomplete, "y ~ x", cluster="id").n_dropped == 5


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cluster": "ID"}, "`cluster`.*Did you mean 'id'"),
        ({"cluster": "x"}, "cannot also be an analysed variable"),
        ({"cluster": "id", "by": "id"}, "cannot also be"),
        ({"adjust": "~ (level | id)"}, "only random effect"),
        ({"adjust": "~ (1 | level)", "cluster": "id"}, "one cluster variable"),
        ({"adjust": "~ (1 | level) + (1 | id)"}, r"nested, pass cluster=\['level', 'id'\]"),
        ({"cluster": []}, "`cluster` is empty"),
        ({"cluster": ["id", "ID"]}, "`cluster`.*no column 'ID'"),
        ({"cluster": np.arange(480)}, "takes column names"),
        ({"lags": 2}, "time="),
    ],
)
def test_invalid_arguments_raise_a_specific_error(rng, settings, message):
    with pytest.raises(CausaldirError, match=message):
        orient(make_within_effect(rng), "y ~ x", **settings)


def test_too_few_clusters_raise_regardless_of_the_row_count(rng):
    data = pd.concat([make_between_effect(rng, 12)] * 3)
    data = data.assign(y=rng.normal(size=len(data)))
    with pytest.raises(CausaldirError, match=r"'x' is constant within each `cluster`.*only 12"):
        orient(data, "y ~ x", cluster="id")

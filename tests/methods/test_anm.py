import numba
import numpy as np
import pandas as pd
import pytest

from causaldir import ArgumentError, CausaldirWarning, direction_test, orient

STATISTIC_KEYS = ("statistic_forward", "statistic_reverse", "edf_forward", "edf_reverse")


@pytest.mark.parametrize(
    "transform",
    [
        lambda d: d * [1000, 1e-3],
        lambda d: d.assign(x=d.x + 1.7e9),
        lambda d: d * 1e-22,
        lambda d: d * [1e150, 1e-150],
        lambda d: d.sort_values("x"),
    ],
)
def test_statistics_are_invariant_to_units_offsets_and_row_order_within_tolerance(base, transform):
    before, after = (direction_test(data, "x", "y", seed=1) for data in (base, transform(base)))
    assert after.verdict == before.verdict == "forward"
    assert [after[key] for key in STATISTIC_KEYS] == pytest.approx(
        [before[key] for key in STATISTIC_KEYS], rel=5e-3
    )
    assert after.normality_p == pytest.approx(before.normality_p, rel=0.05)


def test_tied_rows_give_the_same_statistics_in_any_order(base):
    tied = pd.concat([base.round(1)] * 3).iloc[:-7]
    before, after = (
        direction_test(d, "x", "y", seed=1, check=False)
        for d in (tied, tied.sample(frac=1, random_state=1))
    )
    assert [after[key] for key in STATISTIC_KEYS] == pytest.approx(
        [before[key] for key in STATISTIC_KEYS], rel=1e-9
    )


def test_the_result_does_not_depend_on_the_thread_count(base, monkeypatch):
    results = []
    for thread_count in (1, 5):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", thread_count)
        results.append(direction_test(base, "x", "y", n_permutations=3000, seed=0))
    assert results[0] == results[1]


@pytest.mark.parametrize(
    "transform",
    [
        lambda d: d.assign(y=2 * d.x + 1),
        lambda d: d.assign(y=d.x),
        lambda d: d.assign(y=2 * d.x + 1).astype("float32"),
        lambda d: d.assign(y=2 * d.x + 1, x=d.x + 1.7e9),
    ],
)
@pytest.mark.parametrize("method", ["REML", "GCV.Cp"])
def test_an_exact_linear_relation_is_deterministic(base, transform, method):
    result = direction_test(transform(base), "x", "y", method=method)
    assert (result.verdict, result.reason_code, result.p_forward) == (
        "undecided",
        "deterministic",
        None,
    )
    assert "no noise is left" in result.reason


def test_independent_columns_are_reported_as_possibly_unrelated(rng):
    result = direction_test({"x": rng.random(200), "y": rng.random(200)}, "x", "y", seed=1)
    assert result.reason_code == "both_independent"
    assert "no relationship at all" in result.reason


def test_an_unattainable_alpha_warns_with_the_required_permutation_count(base):
    with pytest.warns(CausaldirWarning, match="n_permutations=999 or more") as caught:
        result = direction_test(base, "x", "y", alpha=0.001)
    assert caught[0].filename == __file__
    assert str(caught[0].message) in result.notes


def test_a_p_value_near_alpha_is_noted(base):
    p_value = direction_test(base, "x", "y", seed=1).p_forward
    assert "another seed" in direction_test(base, "x", "y", alpha=p_value - 0.005, seed=1).notes[0]


def test_an_extreme_outlier_triggers_a_warning(base):
    base.loc[0, "x"] = 1e7
    with pytest.warns(CausaldirWarning, match="nearly singular"):
        direction_test(base, "x", "y")


def test_cs_is_close_to_cr_and_invariant_to_row_order(base):
    edfs = [
        direction_test(d, "x", "y", bs=bs).edf_forward
        for d, bs in ((base, "cs"), (base[::-1], "cs"), (base, "cr"))
    ]
    assert edfs[0] == pytest.approx(edfs[1], abs=1e-8)
    assert edfs[0] == pytest.approx(edfs[2], abs=1)


def test_orient_matches_direction_test_and_rejects_abstain_never(base):
    result = orient(base, "y ~ x", method="anm", criterion="ML", seed=3)
    assert result == direction_test(base, "x", "y", method="ML", seed=3)
    assert (result.score, result.p_value) == (None, result.p_reverse)
    with pytest.raises(ArgumentError, match='method="resit"'):
        orient(base, "y ~ x", method="anm", abstain="never")


def test_augment_keeps_the_callers_index(base):
    base.index = pd.Index([f"row {i // 2}" for i in range(200)], name="label")
    base.iloc[5, 0] = np.nan
    frame = direction_test(base, "x", "y").augment()
    assert frame.index.equals(base.index)
    assert frame.residual_forward.isna().tolist() == base.x.isna().tolist()
    complete = frame.dropna()
    fits = direction_test(base, "x", "y").fits
    for direction, response in (("forward", complete.y), ("reverse", complete.x)):
        predictions = fits[direction].predict(complete)
        assert complete[f"fitted_{direction}"].tolist() == pytest.approx(predictions)
        assert complete[f"residual_{direction}"].tolist() == pytest.approx(response - predictions)


def test_mutating_the_input_frame_does_not_change_the_result(base):
    result, expected = direction_test(base, "x", "y"), base.x.tolist()
    base.iloc[:, 0] = 0.0
    assert result.augment().x.tolist() == expected


def test_dependent_columns_are_never_reported_as_unrelated(rng):
    x = rng.uniform(size=40)
    result = direction_test(
        {"x": x, "y": x + 0.2 * rng.normal(size=40)}, "x", "y", seed=1, linear_tol=1e-30
    )
    assert result.reason_code == "both_independent"
    assert "no relationship" not in str(result)


def test_subsampling_for_the_normality_tests_is_noted(rng):
    x = rng.normal(size=5001)
    data = {"x": x, "y": np.where(rng.random(5001) < 0.8, 0, x + rng.normal(size=5001))}
    notes = " ".join(direction_test(data, "x", "y", n_permutations=99, seed=1, check=False).notes)
    assert "5,000 evenly spaced rows" in notes


def test_the_r_random_stream_requires_an_integer_seed(base, rng):
    with pytest.raises(ArgumentError, match="whole number"):
        direction_test(base, "x", "y", seed=rng)

import numpy as np
import pytest
from scipy import stats
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import pdist, squareform

from causaldir import CausaldirError, orient, simulate, tra

PARAMETRIZE_VARIANT = pytest.mark.parametrize("variant", ["tra", "tra-s"])


@PARAMETRIZE_VARIANT
def test_persistence_matches_the_dense_spanning_tree_of_the_stored_cloud(variant, base):
    result = tra(base, "x", "y", variant=variant, kappa=0.7, c=5, repeats=1, seed=1)
    low, high = result.window
    assert (low, high) == pytest.approx((0.7 * 200 ** (-2 / 3), 3.5 * 200 ** (-2 / 3)))
    for direction, cloud in result.clouds.items():
        assert pytest.approx(np.tile(np.arange(1, 201) / 201, (2, 1))) == np.sort(cloud, axis=0).T
        edges = minimum_spanning_tree(squareform(pdist(cloud))).data
        assert result[f"tp_{direction}"] == pytest.approx(
            (edges.clip(low, high) - low).mean() / (high - low)
        )


def test_thresholds_and_p_values_follow_from_the_resampled_scores(base):
    stability, copula = tra(base, "y ~ x", seed=1), tra(base, "y ~ x", abstain="copula", seed=1)
    sd = stability.resampled_scores.std(ddof=1)
    assert (len(stability.resampled_scores), len(copula.resampled_scores)) == (50, 500)
    assert stability.score == stability.tp_forward - stability.tp_reverse
    assert stability.threshold == pytest.approx(stats.norm.ppf(0.95) * sd)
    assert stability.p_value == pytest.approx(2 * stats.norm.sf(stability.score / sd))
    assert copula.p_value == (1 + (np.abs(copula.resampled_scores) >= copula.score).sum()) / 501


def test_the_stability_rule_abstains_if_the_score_is_below_the_threshold():
    results = [
        tra(simulate("nonlinear-confounding", 200, seed=seed), "y ~ x", seed=1, check_noise=False)
        for seed in range(10)
    ]
    expected = [abs(result.score) <= result.threshold for result in results]
    assert [result.reason_code == "unstable" for result in results] == expected
    assert sum(expected) >= 7


def test_orient_accepts_variant_and_matches_tra(base):
    direct = tra(base, "y ~ x", variant="tra-s", abstain="copula", n_bootstrap=49, seed=1)
    result = orient(base, "y ~ x", method="tra-c", variant="tra-s", n_bootstrap=49, seed=1)
    assert result == direct | {"method": "tra-c"}


def test_the_papers_smoothed_score_is_biased_towards_the_forward_direction():
    data = simulate("cubic", 500, seed=1)
    original, swapped = (
        tra(data, formula, variant="tra-s", seed=1) for formula in ("y ~ x", "x ~ y")
    )
    assert min(original.paper_score, swapped.paper_score) > 0
    assert original.score == pytest.approx((original.paper_score - swapped.paper_score) / 2)


@pytest.mark.slow
@pytest.mark.parametrize("noise", [0.02, 0.3, 1])
def test_the_direction_of_a_cubic_is_recovered(noise):
    verdicts = [
        tra(simulate("cubic", 1000, seed=i, noise=noise), "y ~ x", seed=i).verdict
        for i in range(15)
    ]
    assert verdicts.count("forward") >= 14
    assert "reverse" not in verdicts


@pytest.mark.slow
@PARAMETRIZE_VARIANT
@pytest.mark.parametrize("kind", ["sorted", "rounded"])
def test_the_false_direction_rate_of_independent_columns_is_at_most_alpha(
    variant, kind, rng, within_level
):
    results = []
    for seed in range(100):
        x, y = np.sort(rng.gamma(5, size=150)), rng.normal(size=150)
        data = {"x": x.round(), "y": (4 * y).round()} if kind == "rounded" else {"x": x, "y": y}
        results.append(tra(data, "y ~ x", variant=variant, n_subsamples=20, seed=seed))
    # The association test stops these pairs first, so compare each score with its threshold.
    assert within_level([abs(result.score) > result.threshold for result in results], 0.1)
    assert sum(result.verdict != "undecided" for result in results) <= 3
    scores = np.array([result.score for result in results])
    assert abs(scores.mean()) < 3 * scores.std() / len(scores) ** 0.5


@pytest.mark.slow
def test_rounding_does_not_bias_the_verdict(within_level):
    def compute_verdicts(scenario, **settings):
        frames = (simulate(scenario, 400, seed=i, **settings) for i in range(30))
        rounded = (data.assign(y=data.y.round()) for data in frames)
        return [tra(data, "y ~ x", n_subsamples=20, seed=1).verdict for data in rounded]

    verdicts = compute_verdicts("linear-confounding", loading=2)
    assert within_level([verdict != "undecided" for verdict in verdicts], 0.1)
    assert compute_verdicts("cubic", noise=1).count("forward") >= 27


@pytest.mark.slow
@PARAMETRIZE_VARIANT
def test_the_copula_rule_holds_its_level_under_skewed_marginals(variant, rng, within_level):
    rejected = []
    for seed in range(150):
        a, b = rng.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], 120).T
        data = {"x": np.exp(a), "y": stats.gamma.ppf(stats.norm.cdf(b), 3)}
        result = tra(data, "y ~ x", variant=variant, abstain="copula", n_bootstrap=39, seed=seed)
        rejected.append(result.p_value <= 0.1)
    assert within_level(rejected, 0.1)


@pytest.mark.slow
def test_the_uniformity_p_value_is_calibrated_in_the_causal_direction(within_level):
    draws = (simulate("sine", 200, seed=i, noise=0.5) for i in range(300))
    p_values = np.array([tra(data, "y ~ x", abstain="never", seed=1).p_forward for data in draws])
    assert within_level(p_values <= 0.1, 0.1)
    assert (p_values <= 0.5).mean() > 0.4


def test_check_noise_withholds_the_wrong_direction_under_heteroscedasticity(rng):
    codes = []
    for seed in range(8):
        x = rng.normal(size=1000)
        data = {"x": x, "y": rng.uniform(0.5, 1.5, 1000) / (1 + np.exp(-2 * x))}
        results = [tra(data, "y ~ x", check_noise=check, seed=seed) for check in (False, True)]
        codes.append([result.reason_code for result in results])
    assert codes.count(["score_reverse", "noise_not_additive"]) >= 7


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"variant": "tra-c"}, '"tra", "tra-s"'),
        ({"abstain": "auto"}, '"stability", "copula", "never"'),
        ({"folds": 1}, "at least 2"),
        ({"folds": 50}, "at most folds=20"),
        ({"c": 1}, "above 1"),
        ({"kappa": 1e6}, "between"),
        ({"bins": 10}, 'variant="tra-s"'),
        ({"bins": 30, "variant": "tra-s"}, "at most bins=20"),
        ({"n_bootstrap": 10**9}, "limited"),
        ({"check_noise": "no"}, "True or False"),
        ({"n_jobs": 0}, "cannot be 0"),
    ],
)
def test_invalid_arguments_raise_a_specific_error(base, settings, message):
    with pytest.raises(CausaldirError, match=message):
        tra(base.head(40), "y ~ x", **settings)


def test_the_summary_states_the_sign_rule(base):
    assert "positive favours y -> x" in str(tra(base, "x ~ y", seed=1))


def test_repeats_shrink_the_variance_of_the_resampled_scores(base):
    single, repeated = (
        tra(base, "y ~ x", repeats=repeats, seed=1).resampled_scores for repeats in (1, 8)
    )
    assert repeated.mean() == pytest.approx(single.mean())
    assert 0.8 <= repeated.std() / single.std() < 0.99


def test_each_fold_is_predicted_by_a_fit_to_the_others(base):
    row_counts = []

    class RecordingRegressor:
        def fit(self, X, y):
            self.training_values = set(X[:, 0])

        def predict(self, X):
            row_counts.append((len(self.training_values), len(self.training_values & set(X[:, 0]))))
            return X[:, 0]

    tra(base, "y ~ x", folds=4, repeats=1, abstain="never", regressor=RecordingRegressor(), seed=1)
    assert row_counts == [(150, 0)] * 8
    row_counts.clear()
    orient(base, "y ~ x", method="reci", abstain="never", regressor=RecordingRegressor(), seed=1)
    assert row_counts == [(160, 0)] * 10


def test_bins_default_to_a_power_of_n(base):
    scores = [
        tra(base, "y ~ x", variant="tra-s", bins=bins, seed=1).paper_score for bins in (None, 8, 30)
    ]
    assert scores[0] == scores[1] != scores[2]


def test_knots_apply_to_the_cross_fitted_smooths(rng):
    x = rng.uniform(0, 0.7, 400)
    data = {"x": x, "y": np.sin(2 * np.pi * x) + 0.02 * rng.normal(size=400)}
    settings = {"bs": "cp", "k": 6, "abstain": "never", "seed": 1}
    full_period, data_range = (
        tra(data, "y ~ x", knots=knots, **settings) for knots in ({"x": [0, 1]}, None)
    )
    assert full_period.p_forward > 0.01 > data_range.p_forward


def test_published_disables_exclusions_repeats_and_checks(base, rng):
    result = tra(
        base.assign(y=base.y.where(base.index > 19, -999)), "y ~ x", published=True, seed=1
    )
    settings = [result[key] for key in ("n", "repeats", "regressor", "check_noise", "n_subsamples")]
    assert settings == [200, 1, "smoothing-spline", False, 50]
    assert result.threshold == pytest.approx(1.644854 * result.resampled_scores.std(ddof=1))
    unrelated = tra(base.assign(y=rng.normal(size=200)), "y ~ x", published=True, seed=1)
    assert unrelated.reason_code in ("unstable", "score_forward", "score_reverse")
    assert (result.published, tra(base, "y ~ x").published) == (True, False)
    with pytest.raises(CausaldirError, match="fixes `repeats`"):
        tra(base, "y ~ x", published=True, repeats=4)


@pytest.mark.parametrize("abstain", ["stability", "copula"])
def test_published_tra_s_uses_the_papers_score(base, abstain):
    settings = {"variant": "tra-s", "published": True, "abstain": abstain, "n_bootstrap": 19}
    original, swapped = (tra(base, formula, seed=1, **settings) for formula in ("y ~ x", "x ~ y"))
    assert (original.score, swapped.score) == (original.paper_score, swapped.paper_score)
    assert min(original.score, swapped.score, original.resampled_scores.mean()) > 0


def test_a_borderline_score_gets_more_draws_unless_their_number_is_set(rng):
    x = rng.normal(size=(6, 200))
    pairs = [{"x": v, "y": np.tanh(2 * v) + 0.4 * rng.normal(size=200)} for v in x]
    borderline = min(
        pairs, key=lambda pair: abs(tra(pair, "y ~ x", repeats=8, seed=1).p_value - 0.1)
    )
    result = tra(borderline, "y ~ x", seed=1)
    assert (result.repeats, result.n_subsamples) in ((24, 150), (72, 450), (216, 1350))
    explicit = tra(
        borderline, "y ~ x", repeats=result.repeats, n_subsamples=result.n_subsamples, seed=1
    )
    assert explicit == result
    assert (explicit.resampled_scores == result.resampled_scores).all()
    assert tra(borderline, "y ~ x", n_subsamples=50, seed=1).repeats == 8


@pytest.mark.parametrize(("abstain", "draw_count"), [("stability", 16), ("copula", 48)])
def test_resampling_stops_early_for_a_clearly_insignificant_score(abstain, draw_count):
    pairs = [simulate("nonlinear-confounding", 1000, seed=i) for i in range(6)]
    results = [orient(pair, "y ~ x", method="igci", abstain=abstain, seed=1) for pair in pairs]
    stopped = [result for result in results if len(result.resampled_scores) == draw_count]
    assert stopped
    assert all(result.p_value > 0.2 and result.verdict == "undecided" for result in stopped)
    assert f"{draw_count} {'subsamples' if abstain == 'stability' else 'copula draws'}" in str(
        stopped[0]
    )

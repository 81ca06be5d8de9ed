import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit, ndtri
from scipy.stats import rankdata

from causaldir import DataError, orient, simulate, tra
from causaldir.core.levels import find_levels
from causaldir.methods.combined.column_features import ColumnProfile
from causaldir.methods.combined.histogram import build_histogram, compute_histogram_features
from causaldir.methods.combined.method import extract_sample_features
from causaldir.methods.combined.model import OUTPUT_NAMES, ReferenceClass, load_trained_model
from causaldir.methods.pretrained import read_model
from causaldir.preprocessing.loading import load_pair

EFFECT_GENERATORS = {
    "count": lambda x, rng: rng.poisson(np.exp(x / 2)),
    "rating": lambda x, rng: np.digitize(x + rng.normal(size=len(x)), [-1.5, -0.5, 0.4, 1.4]),
    "proportion": lambda x, rng: rng.beta(5 * expit(x), 5 * expit(-x)),
}
RANK_TRANSFORMS = {
    "ranks": lambda ranks: ranks,
    "quintiles": lambda ranks: np.ceil(5 * ranks / len(ranks)),
    "normal scores": lambda ranks: ndtri((ranks - 0.5) / len(ranks)),
}


def get_probabilities(result):
    return [result[f"probability_{label}"] for label in ("forward", "reverse", "neither")]


def test_the_score_is_the_log_odds(base):
    result = orient(base.head(40), "y ~ x")
    forward, reverse, neither = get_probabilities(result)
    assert forward + reverse + neither == pytest.approx(1)
    assert result.score == pytest.approx(math.log(forward / reverse))


def test_the_score_is_attributed_to_the_columns_or_to_the_fits(rng):
    """Evenly spaced years give column evidence; a parabola with normal marginals, fit evidence."""
    year = np.arange(1950.0, 2010)
    design = orient({"x": year, "y": year + 25 * rng.normal(size=60)}, "y ~ x")
    assert design.score_columns > max(1, abs(design.score_fit))
    x = rng.normal(size=1000)
    ranks = (x**2 + 0.3 * rng.normal(size=1000)).argsort().argsort()
    parabola = orient({"x": x, "y": np.sort(rng.normal(size=1000))[ranks]}, "y ~ x")
    assert parabola.score_fit > max(1, abs(parabola.score_columns))


def test_on_grid_is_the_fraction_of_gaps_that_are_multiples_of_the_smallest():
    def compute_on_grid(values):
        return ColumnProfile(find_levels(np.repeat(values, 5))).recording_features["on_grid"]

    assert compute_on_grid([0.0, 1, 3, 6, 10]) == 1
    assert compute_on_grid([0.0, 1, 2.5, 5.1, 8.8]) == 0.25


@pytest.mark.parametrize("effect", [None, *EFFECT_GENERATORS])
def test_probabilities_are_invariant_to_sign_units_names_and_row_order_and_mirror_a_swap(
    rng, base, effect
):
    data = base.assign(y=EFFECT_GENERATORS[effect](base.x, rng)) if effect else base
    expected = get_probabilities(orient(data, "y ~ x"))
    for units in ([-1, 1], [0.037, -1e6], [-3, -3]):
        transformed = (
            (data * units + 11).sample(frac=1, random_state=1).set_axis(["b", "a"], axis=1)
        )
        assert get_probabilities(orient(transformed, "a ~ b")) == pytest.approx(expected, abs=1e-6)
    reverse, forward, neither = get_probabilities(orient(data, "x ~ y"))
    assert [forward, reverse, neither] == expected


@pytest.mark.parametrize("function", [orient, tra])
@pytest.mark.parametrize("effect", EFFECT_GENERATORS)
def test_a_count_rating_or_proportion_effect_is_rarely_reversed(rng, effect, function):
    causes = rng.normal(size=(15, 400))
    verdicts = [
        function({"x": x, "y": EFFECT_GENERATORS[effect](x, rng)}, "y ~ x", seed=1).verdict
        for x in causes
    ]
    assert verdicts.count("reverse") <= 2


def test_a_direction_requires_the_minimum_probability_for_alpha(rng):
    min_probability = load_trained_model().get_min_probability(0.05)
    results = [
        orient(simulate("cubic", 40, seed=i, noise=3), "y ~ x", check=False) for i in range(40)
    ]
    tested = [result for result in results if result.reason_code.startswith(("score", "weak"))]
    is_directed = [result.verdict != "undecided" for result in tested]
    assert is_directed == [
        max(get_probabilities(result)[:2]) >= min_probability for result in tested
    ]
    assert is_directed == [abs(result.score) > result.threshold for result in tested]
    assert 0 < sum(is_directed) < len(is_directed)
    assert orient(simulate("cubic", 500, seed=1), "y ~ x", alpha=1e-9).verdict == "undecided"


def test_the_short_summary_has_what_the_verdict_rests_on_and_the_details_have_the_rest(rng):
    dose = np.tile([0.0, 1, 2, 5, 10], 30)
    data = pd.DataFrame({"dose": dose, "y": np.log1p(dose) + rng.normal(0, 0.2, 150)})
    result = orient(data.sample(frac=1, random_state=1), "y ~ dose")
    assert len(str(result).splitlines()) <= 15
    short, detailed = (" ".join(str(result.summary(details)).split()) for details in (False, True))
    band = load_trained_model().get_error_rate(ReferenceClass.DESIGNED, result.probability_forward)
    for phrase in ("dose -> y rests", "effect: +", f"Of {band.pair_count} arrows about"):
        assert phrase in short
        assert phrase in detailed
    for phrase in ("score:", "fitted curve", "4,259 model-labelled"):
        assert phrase not in short
        assert phrase in detailed


def test_the_error_rate_is_that_of_similar_pairs(base, rng):
    assert "real open questions" in " ".join(str(orient(base, "y ~ x")).split())
    adjusted = orient(base.assign(z=rng.normal(size=200)), "y ~ x", adjust="~ z")
    assert "adjusted simulations" in " ".join(str(adjusted).split())
    model = load_trained_model()
    low, high = (model.get_error_rate(ReferenceClass.OPEN, value) for value in (0.2, 0.99))
    assert low.error_count / low.pair_count > 0.5 > high.error_count / high.pair_count


@pytest.mark.parametrize("function", [orient, tra])
@pytest.mark.parametrize("transform", RANK_TRANSFORMS)
def test_an_effect_in_ranks_is_rarely_taken_for_the_cause(rng, transform, function):
    verdicts = []
    for x in rng.lognormal(0, 0.4, (10, 300)):
        ranks = rankdata(np.sqrt(x) + 0.15 * rng.normal(size=300))
        data = {"x": x, "y": RANK_TRANSFORMS[transform](ranks)}
        verdicts.append(function(data, "y ~ x", seed=1).verdict)
    assert verdicts.count("reverse") <= 1


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.arange(1.0, 61), False),
        (np.arange(60) / 60, False),
        (np.repeat(np.arange(10.0), 6), False),
        (np.arange(1950.0, 2010), True),
        (1990 + np.arange(60) / 12, True),
        (np.repeat([8.0, 10, 12, 14], 15), True),
        (np.repeat([0.0, 1, 2, 5, 10], 12), True),
    ],
)
def test_years_and_uneven_doses_are_designed_and_ranks_are_not(values, expected):
    assert ColumnProfile(find_levels(values)).recording_features["designed"] == expected


def test_the_histogram_features_barely_change_when_a_column_is_rounded(rng):
    def compute_features(values):
        return compute_histogram_features(build_histogram(find_levels(values)), len(values))

    smooth = rng.normal(size=2000)
    clustered = rng.normal(size=40).repeat(50)
    for values in (smooth, clustered):
        rounded = compute_features(np.round(values * 30))
        assert rounded == pytest.approx(compute_features(values), abs=0.2)
    assert (
        compute_features(clustered)["dispersion_0"] > 2 > compute_features(smooth)["dispersion_0"]
    )


def test_the_histogram_is_smoothed_like_a_reflected_gaussian_filter(rng):
    histogram = build_histogram(find_levels(rng.gamma(2, size=500)))
    smooth = gaussian_filter1d(histogram.counts, histogram.bins_per_std / 12, truncate=8)
    expected = math.log(smooth.max() * histogram.bins_per_std / 500)
    assert compute_histogram_features(histogram, 500)["peak"] == pytest.approx(expected, abs=1e-4)


def test_the_trees_match_a_reference_traversal_and_refuse_nan(base):
    (features,) = extract_sample_features([load_pair(base, "x", "y").build_sample()])
    forest = load_trained_model().forest
    expected = np.zeros((2, len(OUTPUT_NAMES), 2))
    for index, row in enumerate(features.matrix):
        for node, output in forest.trees:
            while node >= 0:
                feature, left, right = forest.nodes[node]
                node = left if row[feature] <= forest.thresholds[node] else right
            expected[index, output] += forest.leaves[~node]
    assert forest.predict_outputs(features.matrix) == pytest.approx(expected)
    with pytest.raises(DataError, match="NaN"):
        forest.predict_outputs(features.matrix * np.nan)


def test_the_model_file_matches_the_features_and_the_training_inputs(base, monkeypatch):
    """If this fails, run benchmarks/train_combined.py."""
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    from training_inputs import describe_training_inputs, extract_reference_features

    arrays, metadata = read_model("combined"), load_trained_model().metadata
    (features,) = extract_sample_features([load_pair(base, "x", "y").build_sample()])
    assert metadata["feature names"] == features.get_feature_names()
    actual = extract_reference_features(arrays["reference_pairs"])
    np.testing.assert_allclose(actual, arrays["reference_features"], rtol=1e-3, atol=1e-3)
    assert describe_training_inputs().items() <= metadata["training"].items()

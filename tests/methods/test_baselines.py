"""Tests of each baseline against its definition, and on pairs that meet its assumptions."""

import numpy as np
import pytest
from scipy.stats import zscore

from causaldir import orient


def run_forced(x, y, method, **options):
    return orient({"x": x, "y": y}, "x", "y", method=method, abstain="never", seed=1, **options)


@pytest.mark.parametrize(
    "method", ["resit", "igci", "reci", "cdci", "bqcd", "sloppy", "rcc", "ncc"]
)
def test_every_baseline_recovers_the_direction_of_a_quartic(method, rng):
    for _ in range(3):
        x = rng.uniform(-1, 1, 2000)
        assert run_forced(x, x**4 + 0.1 * rng.normal(size=2000), method).verdict == "forward"


@pytest.mark.parametrize(
    ("reference", "compute_scale"), [("uniform", np.ptp), ("gaussian", np.std)]
)
def test_igci_compares_entropies_after_its_scaling(reference, compute_scale, rng):
    x, y = rng.uniform(size=500), rng.normal(size=500)
    x_entropy, y_entropy = (np.log(np.diff(np.sort(v)) / compute_scale(v)).mean() for v in (x, y))
    assert run_forced(x, y, "igci", reference=reference).score == pytest.approx(
        x_entropy - y_entropy
    )


def test_sloppy_uses_the_requested_smooth_and_reports_its_confidence(base):
    aic, bic = (run_forced(base.x, base.y, "sloppy", penalty=p, k=8) for p in ("aic", "bic"))
    difference = bic.statistic_forward - aic.statistic_forward
    edf = aic.fits["forward"].statistics_["edof"]
    assert difference == pytest.approx((np.log2(200) - 2) * edf / 200, rel=0.01)
    costs = sorted([bic.statistic_forward, bic.statistic_reverse])
    assert bic.confidence == pytest.approx(1 - costs[0] / costs[1])


def test_sloppy_abstains_on_four_distinct_values(base):
    assert run_forced(base.x.clip(-1, 2).round(), base.y, "sloppy").reason_code == "too_few_values"


def test_cdci_follows_its_definition(rng):
    x = rng.standard_t(3, 500)
    y = np.tanh(x) + 0.3 * rng.normal(size=500)

    def assign_bins(scores):
        return np.rint(2 * scores).clip(-6, 6)

    scores = zscore(x)
    cells = assign_bins((scores - scores[abs(scores) < 3].mean()) / scores[abs(scores) < 3].std())
    groups = [y[cells == cell] for cell in range(-6, 7) if (cells == cell).sum() > 12]
    histograms = np.array(
        [np.mean(assign_bins(zscore(group))[:, None] == range(-6, 7), axis=0) for group in groups]
    )
    expected = np.abs(histograms - histograms.mean(axis=0)).sum(axis=1).mean() / 2
    assert run_forced(x, y, "cdci").statistic_forward == pytest.approx(expected)


def test_bqcd_defaults_to_the_median_below_200_rows(base):
    assert [run_forced(base.x[:n], base.y[:n], "bqcd").quantiles for n in (199, 200)] == [1, 3]


@pytest.mark.parametrize("method", ["rcc", "ncc", "comic"])
def test_the_learned_methods_recover_a_sinusoid_with_a_normal_cause(method, rng):
    causes = rng.normal(size=(10, 500))
    results = [
        run_forced(x, np.sin(2 * x) + x / 2 + 0.3 * rng.normal(size=500), method) for x in causes
    ]
    assert [result.verdict for result in results].count("forward") >= 9


def test_comics_cost_is_close_to_the_joint_entropy(rng):
    x = rng.normal(size=4000)
    sd = 0.3 * np.exp(x / 4)
    y = np.tanh(2 * x) + sd * rng.normal(size=4000)
    entropy = np.log(2 * np.pi * np.e) + np.log(sd / y.std()).mean()
    assert -0.02 < run_forced(x, y, "comic").statistic_forward - entropy < 0.15


def test_cdci_uses_the_requested_divergence(base):
    names = "kolmogorov", "total-variation", "hellinger", "kullback-leibler", "chi-square"
    statistics = [run_forced(base.x, base.y, "cdci", divergence=d).statistic_reverse for d in names]
    assert statistics[0] < statistics[1] < 2**0.5 * statistics[2]
    assert 2 * statistics[1] ** 2 < statistics[3] < statistics[4]


def test_bqcd_with_one_quantile_is_the_absolute_error_of_normal_scores(rng):
    x, y = rng.normal(size=(2, 2000))
    one, three = (run_forced(x, y, "bqcd", quantiles=q).statistic_forward for q in (1, 3))
    assert one == pytest.approx(np.sqrt(2 / np.pi), rel=0.01)
    assert three == pytest.approx(1 / np.sqrt(np.pi), rel=0.03)

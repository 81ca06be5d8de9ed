"""Test which pairs and numbers the summaries and the graphs of results show."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtri

from causaldir import CausaldirWarning, compare, orient, orient_pairs


@pytest.fixture
def gaussian():
    """Return a linear Gaussian pair a and b, and an independent column c."""
    rng = np.random.default_rng(1)
    quantiles = ndtri((np.arange(300) + 0.5) / 300)
    a, noise, c = (rng.permutation(quantiles) for _ in range(3))
    return pd.DataFrame({"a": a, "b": noise - a, "c": c})


def format_on_one_line(result):
    return " ".join(str(result).split())


@pytest.mark.parametrize("method", ["combined", "anm", "reci"])
def test_a_related_pair_without_a_direction_is_listed_and_exported(gaussian, method):
    screen = orient_pairs(gaussian, method=method, seed=1)
    spearman = f"{gaussian.corr('spearman').a.b:.2f}"
    assert screen.summary().tables[0][1:] == [["a and b", "300", spearman, "linear_gaussian"]]
    assert screen.to_dagitty() == 'pdag {\n  "a"\n  "b"\n  "c"\n  "a" -- "b"\n}\n'
    assert screen.to_dot().endswith('"c";\n  "a" -> "b" [dir=none];\n}\n')
    assert screen.tidy().p_adjusted.isna().all()


def test_the_listed_correlation_is_adjusted_for_the_covariates(gaussian):
    data = gaussian.assign(a=gaussian.a + 3 * gaussian.c, b=gaussian.b + 3 * gaussian.c)
    screen = orient_pairs(data, method="reci", adjust="~ c", seed=1)
    spearman = float(screen.summary().tables[0][1][2])
    assert spearman == pytest.approx(gaussian.corr("spearman").a.b, abs=0.02)


def test_a_grouped_screen_lists_its_related_pairs(gaussian):
    grouped = orient_pairs(gaussian.assign(g=gaussian.index % 2), method="reci", by="g", seed=1)
    labels = {row[0] for row in grouped.summary().tables[0][1:]}
    assert labels == {"a and b in group 0", "a and b in group 1"}


def test_a_withheld_direction_is_a_plain_edge_and_keeps_its_adjusted_pvalue(rng):
    x = rng.normal(size=300).cumsum()
    data = {"x": x, "y": (x - x.mean()) ** 3 / 50 + rng.normal(size=300).cumsum()}
    with pytest.warns(CausaldirWarning):
        screen = orient_pairs(data, method="reci", seed=1)
    (row,) = screen.pairs
    unchecked = orient_pairs(data, method="reci", seed=1, check=False)
    assert row["withheld"]
    assert row["p_adjusted"] == unchecked.pairs[0]["p_adjusted"] < 0.05
    assert '"x" -- "y"' in screen.to_dagitty()
    assert "may be spurious" in format_on_one_line(screen)


def test_a_cycle_is_named_and_is_not_exported_as_a_dag(rng):
    shared = rng.beta(0.3, 0.3, size=(200, 1))  # bimodal, so that no pair is linear Gaussian
    data = pd.DataFrame(shared + rng.uniform(size=(200, 3)) / 4, columns=list("abc"))
    data = data.assign(b=data.b.round(1), c=(2 * data.c).round())

    def score_cyclically(x, y):
        """Favour a -> b -> c -> a, telling the columns apart by their numbers of values."""
        x_index, y_index = (np.digitize(len(set(values)), [30, 6]) for values in (x, y))
        return (1 if (y_index - x_index) % 3 == 1 else -1) * (1 + np.corrcoef(x, y)[0, 1])

    options = {"method": score_cyclically, "check": False, "seed": 1}
    screen = orient_pairs(data, **options)
    (note,) = screen.notes
    cycle = note.partition(": ")[2].rstrip(".")
    assert cycle in "a -> b -> c -> a -> b -> c"
    assert cycle.count("->") == 3
    assert screen.to_dagitty().startswith(f'digraph {{\n  graph [cycle="{cycle}"]')
    assert f'label="Cycle: {cycle}"' in screen.to_dot()
    grouped = orient_pairs(data.assign(g=data.index % 2), by="g", **options)
    assert "Group 1: The arrows form a cycle" in format_on_one_line(grouped)


@pytest.mark.parametrize("method", ["combined", "location-scale", "tra"])
@pytest.mark.parametrize(
    ("y", "reason_code"),
    [("c", "no_association"), ("b", "linear_gaussian"), ("d", "deterministic")],
)
def test_a_summary_omits_a_score_that_did_not_decide(gaussian, method, y, reason_code):
    result = orient(gaussian.assign(d=np.exp(gaussian.a)), "a", y, method=method, seed=1)
    summary = result.summary()
    assert result.reason_code == reason_code
    assert isinstance(result.score, float)
    assert not summary.tables
    assert not {"score", "sign"} & dict(summary.facts).keys()
    assert "probabilit" not in " ".join(summary.paragraphs)


def test_tables_of_methods_and_groups_omit_numbers_that_did_not_decide(gaussian):
    comparison = compare(gaussian, "c ~ a", methods=["combined", "reci"], seed=1)
    assert [row[2:4] for row in comparison.summary().tables[0][1:]] == [["-", "-"]] * 2
    grouped = orient(gaussian.assign(g=gaussian.index % 2), "c ~ a", by="g")
    assert [row[-2:] for row in grouped.summary().tables[0][1:]] == [["-", "-"]] * 2
    assert grouped.tidy().p_adjusted.isna().all()


ANALYSES_OF_INCOMPLETE_ROWS = {
    "screen": lambda data: orient_pairs(data, ["a", "b", "c"]),
    "tiers": lambda data: orient_pairs(data, tiers=[["c"], ["a", "b"]]),
    "grouped screen": lambda data: orient_pairs(data, by="g"),
    "groups": lambda data: orient(data, "c ~ a", by="g"),
    "comparison": lambda data: compare(data, "c ~ a", methods=["reci", "igci"], by="g", seed=1),
}


@pytest.mark.filterwarnings("ignore::causaldir.CausaldirWarning")
@pytest.mark.parametrize("kind", ANALYSES_OF_INCOMPLETE_ROWS)
def test_a_large_loss_of_rows_is_printed(gaussian, kind):
    data = gaussian.assign(c=gaussian.c.where(gaussian.index < 80), g=gaussian.index % 2)
    text = format_on_one_line(ANALYSES_OF_INCOMPLETE_ROWS[kind](data))
    assert ("80 of 300 rows" if kind in ("screen", "tiers") else "40 of 150 rows") in text


def test_a_small_loss_of_rows_is_not_printed(gaussian):
    data = gaussian.assign(c=gaussian.c.where(gaussian.index > 9))
    assert "largest loss" not in format_on_one_line(orient_pairs(data))


def test_the_matrix_keeps_multiindex_columns(base):
    columns = pd.MultiIndex.from_tuples([("dose", "mg"), ("response", "mm")])
    matrix = orient_pairs(base.set_axis(columns, axis=1)).matrix
    assert matrix.index.equals(columns)
    assert matrix.loc[("dose", "mg"), ("response", "mm")] == "forward"

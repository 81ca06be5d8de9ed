"""Tests of screens whose columns sum to a constant."""

import numpy as np
import pandas as pd
import pytest

from causaldir import orient_pairs
from causaldir.core.variable import Variable
from causaldir.formula.compositions import find_compositions

pytestmark = pytest.mark.filterwarnings("ignore::causaldir.CausaldirWarning")


def simulate_parts(rng, part_count=4, n=300, prefix="p"):
    amounts = rng.lognormal(rng.normal(0, 0.5, part_count), 0.7, (n, part_count))
    return pd.DataFrame(100 * amounts / amounts.sum(axis=1, keepdims=True)).add_prefix(prefix)


def simulate_noise(rng, column_count, n=300):
    return pd.DataFrame(rng.normal(size=(n, column_count))).add_prefix("z")


def find_parts(data):
    variables = [Variable(name, data[name].to_numpy(float)) for name in data]
    return sorted(sorted(composition.parts) for composition in find_compositions(variables))


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda parts, rng: parts,
        lambda parts, rng: parts.round(),
        lambda parts, rng: (parts / 100).round(2).astype("float32"),
        lambda parts, rng: parts.map(lambda value: float(f"{value:.2g}")),
        lambda parts, rng: parts.round(1).mask(rng.random(parts.shape) < 0.2),
        lambda parts, rng: parts.mul(np.where(parts.index < 3, 0.9, 1), axis=0),
        lambda parts, rng: np.log(parts).sub(np.log(parts).mean(axis=1), axis=0),
    ],
    ids=["exact", "integer", "float32", "significant", "missing", "entry errors", "log ratios"],
)
def test_parts_are_found_among_other_columns(corrupt, rng):
    parts = simulate_parts(rng)
    others = simulate_noise(rng, 6).mask(rng.random((300, 6)) < [0, 0, 0, 0.1, 0.5, 0.99])
    data = corrupt(parts, rng).join(others).assign(y=rng.normal(-parts.p0), constant=1.0)
    assert find_parts(data.sample(frac=1, axis=1, random_state=1)) == [list(parts)]


def test_two_compositions_and_a_subtotal_are_separated(rng):
    data = simulate_parts(rng, 3).join(simulate_parts(rng, 2, prefix="q"))
    data.insert(0, "subtotal", data.p0 + data.p1)
    assert find_parts(data) == [["p0", "p1", "p2"], ["p2", "subtotal"], ["q0", "q1"]]


def test_adjacent_parts_are_found_with_more_columns_than_rows(rng):
    parts = simulate_parts(rng, 60, n=40)
    assert find_parts(simulate_noise(rng, 3, n=40).join(parts.round(3))) == [sorted(parts)]


def test_other_linear_relations_are_not_compositions(rng):
    data = simulate_noise(rng, 3).assign(
        total=lambda frame: frame.z0 + frame.z1,
        opposite=lambda frame: rng.normal(100 - frame.z2, 0.05),
        rare=rng.poisson(3, 300) * (rng.random(300) < 0.03),
        rarer=rng.poisson(3, 300) * (rng.random(300) < 0.02),
        is_high=lambda frame: frame.z0 > 0,
        is_low=lambda frame: frame.z0 <= 0,
    )
    assert find_parts(data) == []


def test_a_screen_withholds_only_the_directions_between_parts(rng):
    data = pd.DataFrame(100 * rng.dirichlet([1, 2, 8], 1000)).add_prefix("p").round(1)
    data["y"] = (data.p0 / 10) ** 2 + rng.uniform(-1, 1, 1000)
    data.loc[:4, "p2"] = -999
    screen = orient_pairs(data, prior={"p0 -> p2": 1})
    between_parts = screen.tidy().query("y != 'y'")
    assert set(between_parts.verdict) == {"undecided"}
    assert "compositional" in set(between_parts.reason_code)
    assert "'p0', 'p1', 'p2' sum to 100" in screen.notes[0]
    assert screen.results["p0", "y"].verdict == "forward"


def test_each_group_can_have_its_own_total(rng):
    data = (
        simulate_parts(rng, 3).mul(np.repeat([1, 2], 150), axis=0).assign(g=np.arange(300) // 150)
    )
    rows = orient_pairs(data, by="g").tidy()
    assert rows.notes.str.contains("compositional").all()

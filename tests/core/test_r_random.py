import numpy as np
import pytest

from causaldir.core.r_random import RRandomStream


@pytest.mark.parametrize(
    ("seed", "expected"),
    [(1, 0.265508663142100), (2026, 0.698673470877111), (-17, 0.365237263962626)],
)
def test_first_uniform_matches_r(seed, expected):
    assert RRandomStream.from_seed(seed).draw_uniforms(1)[0] == pytest.approx(expected, abs=1e-14)


def test_stream_matches_numpy_mt19937():
    stream, reference = RRandomStream.from_seed(5), np.random.MT19937()
    reference.state = {
        "bit_generator": "MT19937",
        "state": {"key": stream.state.copy(), "pos": 624},
    }
    actual = np.concatenate([stream.draw_integers(count) for count in (1, 622, 1, 1, 3000)])
    assert np.array_equal(actual, reference.random_raw(len(actual)))


def test_split_stream_yields_the_skipped_outputs():
    stream = RRandomStream.from_seed(3)
    segment = stream.split_stream(1000)
    assert np.array_equal(
        np.append(segment.draw_integers(1000), stream.draw_integers(9)),
        RRandomStream.from_seed(3).draw_integers(1009),
    )


@pytest.mark.parametrize("n", [2, 17, 2600])
def test_permutations_match_reference_fisher_yates(n):
    uniforms = iter(RRandomStream.from_seed(7).draw_uniforms(3 * n))
    for actual in RRandomStream.from_seed(7).draw_permutations(np.arange(n, dtype=np.int32), 3):
        order = list(range(n))
        for i in range(n - 1, 0, -1):
            j = int(next(uniforms) * (i + 1))
            order[i], order[j] = order[j], order[i]
        assert actual.tolist() == order


@pytest.mark.parametrize(
    ("population_size", "expected_prefix"),
    [(2500, [1017, 679, 2177, 930, 1533]), (100_000, [24388, 59521, 43307, 69586, 11571])],
)
def test_sample_matches_r(population_size, expected_prefix):
    actual = RRandomStream.from_seed(1).draw_sample(population_size, 2000)
    assert [i + 1 for i in actual[:5]] == expected_prefix
    assert len(set(actual)) == 2000

"""Tests of `Absorber` against least squares on dummy columns."""

import pickle

import numpy as np
import pytest

from causaldir.core.sample import AbsorbedTerms
from causaldir.regression.absorption import Absorber

_SUBJECTS, _VISITS = np.divmod(np.arange(600), 4)


@pytest.mark.parametrize(
    "factors",
    [
        pytest.param((), id="intercept"),
        pytest.param((_SUBJECTS, _VISITS), id="balanced"),
        pytest.param((_SUBJECTS, _SUBJECTS + _VISITS), id="staggered"),
        pytest.param((_SUBJECTS, _SUBJECTS + _VISITS + 9 * (_SUBJECTS // 50)), id="disconnected"),
        pytest.param((_SUBJECTS // 10, _SUBJECTS), id="nested"),
        pytest.param((_SUBJECTS, _SUBJECTS // 2 + _VISITS, np.arange(600) % 7), id="three"),
    ],
)
def test_residuals_and_rank_match_dummy_regression(rng, factors):
    columns = rng.normal(size=(600, 2))
    values = rng.normal(size=(600, 3)).cumsum(axis=0) * [1, 1e-9, 1e9]
    dummies = [codes[:, None] == np.unique(codes) for codes in factors]
    design = np.hstack([np.ones((600, 1)), columns, *dummies])
    coefficients, _, rank, _ = np.linalg.lstsq(design, values, rcond=1e-10)
    expected = values - design @ coefficients

    absorber = Absorber(AbsorbedTerms(factors, columns))
    errors = absorber.compute_residuals(values) - expected
    assert (np.abs(errors) < 1e-8 * expected.std(axis=0)).all()
    assert absorber.rank == rank - 1
    assert not absorber.compute_residuals(design @ coefficients).any()
    restored = pickle.loads(pickle.dumps(absorber))
    assert np.allclose(restored.compute_residuals(values[:, 0]), expected[:, 0])


@pytest.mark.parametrize(("offset", "scale"), [(1.7e9, 1), (1e12, 1), (0, 1e-200), (0, 1e200)])
def test_residuals_ignore_offset_and_scale(rng, offset, scale):
    column, values = rng.normal(size=(600, 1)), rng.normal(size=600)
    expected = Absorber(AbsorbedTerms((_SUBJECTS,), column)).compute_residuals(values)
    absorber = Absorber(AbsorbedTerms((_SUBJECTS,), offset + scale * column))
    residuals = absorber.compute_residuals(offset + scale * values)
    assert np.allclose(residuals / scale, expected, atol=1e-3)
    assert not absorber.compute_residuals(offset + scale * 0.1 * _SUBJECTS).any()

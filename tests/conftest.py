"""The fixtures that all tests share."""

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(20270102)


@pytest.fixture
def base():
    """Return an identifiable pair, in which y is a cubic in x plus uniform noise."""
    rng = np.random.default_rng(1)
    x = rng.uniform(-3, 3, 200)
    return pd.DataFrame({"x": x, "y": x**3 / 5 + rng.uniform(-1, 1, 200)})


@pytest.fixture
def within_level():
    """Return a one-sided binomial test, at 0.1%, that a rejection rate is at most `alpha`."""
    from scipy.stats import binom

    def is_within_level(rejections, alpha):
        return sum(rejections) <= binom.ppf(0.999, len(rejections), alpha)

    return is_within_level

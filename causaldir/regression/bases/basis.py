"""The interface of the spline bases."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from causaldir.core.arrays import Floats
from causaldir.core.variable import Knots
from causaldir.regression.banded import BandedMatrix


class Basis(ABC):
    """A space of splines that contains the constants, with a roughness penalty.

    mgcv stops its search for the smoothing parameter at a point that depends on the
    parametrisation, so each basis has mgcv's columns, in mgcv's order and scale.
    """

    min_k: ClassVar[int]
    is_k_limited_by_data: ClassVar[bool]
    """Whether k distinct values are needed. If so, a k below `min_k` is increased, as in mgcv."""
    is_cyclic: ClassVar[bool] = False

    penalty: Floats
    rank: int
    """The rank of `penalty`."""
    is_near_singular = False
    training_matrix: BandedMatrix | None = None
    """The result of `evaluate_basis(x)`, if the constructor has already computed it."""

    @abstractmethod
    def __init__(self, x: Floats, k: int, knots: Knots = None) -> None: ...

    @staticmethod
    @abstractmethod
    def check_knots(knots: Floats, x: Floats, k: int) -> str | None:
        """Return the requirement that the sorted, distinct `knots` violate, or None."""

    @abstractmethod
    def evaluate_basis(self, x: Floats) -> BandedMatrix:
        """Evaluate the local functions at `x`, inside or outside the range of the data."""

    @property
    def expansion(self) -> Floats:
        """Each basis function as a column of coefficients of the local ones, which are cheaper."""
        return np.eye(len(self.penalty))

    @property
    def constant_coefficients(self) -> Floats:
        """The coefficients of the function that is 1 everywhere."""
        return np.ones(len(self.penalty))

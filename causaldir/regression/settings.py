"""The settings of a smooth, and their resolution for one variable."""

from typing import Any, NamedTuple, Self

import numpy as np

from causaldir.core.errors import ArgumentError, DataError
from causaldir.core.messages import Caveat
from causaldir.core.sample import MAX_COEFFICIENTS, MAX_MATRIX_SIZE
from causaldir.core.validation import check_integer, check_number, check_option
from causaldir.core.variable import Knots, Variable
from causaldir.regression.smooth_design import BASES, SmoothDesign

_MIN_DISTINCT_VALUES = 3


class Smooth(NamedTuple):
    """One term `s(x)`, with every setting resolved."""

    bs: str
    k: int
    criterion: str = "REML"
    knots: Knots = None

    def get_design(self, variable: Variable) -> SmoothDesign:
        """Return the design on `variable`, which is cached for all the pairs that contain it."""
        return variable.get_or_compute(SmoothDesign, *self)

    def find_caveats(self, variable: Variable) -> list[str]:
        """Return a caveat if the design on `variable` is nearly singular."""
        if not self.get_design(variable).basis.is_near_singular:
            return []
        return [
            Caveat(
                f"The spline basis of {variable.name!r} is nearly singular, as with extreme "
                "outliers, so the fit is doubtful and may differ from R's. Check the "
                "outliers, or transform the variable."
            )
        ]


class SmoothSettings(NamedTuple):
    """A basis `bs` and its dimension `k`; `is_user_k` says whether the user set `k`."""

    bs: str
    k: int
    is_user_k: bool = False

    def apply_options(
        self, k: object, bs: object, formula_settings: dict[str, Any], notes: list[str]
    ) -> Self:
        """Override these defaults with the keywords `k` and `bs`, or the settings inside `s()`."""
        basis_name = self.bs if bs is None else check_option("bs", bs, BASES)
        requested_k = -1.0 if k is None else check_number("k", k)
        keywords = ("k", requested_k, requested_k >= 0), ("bs", basis_name, basis_name != self.bs)
        for name, value, is_set in keywords:
            if is_set and formula_settings.get(name, value) != value:
                raise ArgumentError(
                    f"`{name}` is set both in the formula ({formula_settings[name]!r}) and as a "
                    f"keyword ({value!r}). Remove one of them."
                )
        basis_name = check_option("bs", formula_settings.get("bs", basis_name), BASES)
        requested_k = check_number("k", formula_settings.get("k", requested_k))
        if requested_k < 0:
            return self._replace(bs=basis_name)
        rounded_k = check_integer("k", round(requested_k), maximum=MAX_COEFFICIENTS)
        if rounded_k != requested_k:
            notes.append(
                Caveat(f"k={requested_k:g} is not a whole number, so k={rounded_k} was used.")
            )
        min_k = BASES[basis_name].min_k
        if rounded_k < min_k:
            problem = f'k={rounded_k} is too small for bs="{basis_name}"'
            if not BASES[basis_name].is_k_limited_by_data:
                raise ArgumentError(f"{problem}. Pass k={min_k} or more.")
            notes.append(Caveat(f"{problem}, so the least possible, k={min_k}, was used."))
        return self._replace(bs=basis_name, k=max(rounded_k, min_k), is_user_k=True)

    def resolve_smooth(
        self,
        variable: Variable,
        notes: list[str],
        row_count: int | None = None,
        criterion: str = "REML",
    ) -> Smooth:
        """Resolve these settings for `variable`, and describe any change in `notes`.

        Without `row_count` this follows mgcv wherever mgcv can fit. With it, each fit uses only
        that many rows, and k never exceeds the number of distinct values.
        """
        k = self._resolve_k(variable, notes, row_count)
        return Smooth(self.bs, k, criterion, self._resolve_knots(variable, k, notes))

    def _resolve_k(self, variable: Variable, notes: list[str], row_count: int | None) -> int:
        basis = BASES[self.bs]
        n = len(variable.values)
        distinct_count = variable.distinct_count
        summary = f"{variable.name!r} has {distinct_count} distinct values in {n:,} complete rows"
        if distinct_count < _MIN_DISTINCT_VALUES:
            raise DataError(
                f"{summary}, and a smooth needs at least {_MIN_DISTINCT_VALUES}, so no k helps."
            )
        if basis.is_k_limited_by_data and distinct_count < basis.min_k:
            raise DataError(f'{summary}, but bs="{self.bs}" needs {basis.min_k}. Pass bs="tp".')
        if n * self.k > MAX_MATRIX_SIZE:
            raise ArgumentError(
                f"k={self.k} on {n:,} rows needs too much memory: rows times k is limited to "
                f"{MAX_MATRIX_SIZE:,}. Pass a smaller k, or fewer rows."
            )
        if row_count is None and not basis.is_k_limited_by_data and distinct_count < self.k <= n:
            notes.append(Caveat(f"{summary}, fewer than k={self.k}; the penalty fills the gaps."))
            return self.k
        max_k = max(distinct_count, basis.min_k)
        if self.is_user_k:
            if self.k > max_k:
                raise DataError(
                    f"{summary}, but a smooth with k={self.k} needs at least {self.k}. "
                    f"Pass k={max_k} or less."
                )
            return self.k
        row_count = row_count or n
        k = min(self.k, max_k, max(row_count // 2, basis.min_k))
        if k < self.k:
            reason = summary if k == max_k else f"The fits see only {row_count} rows"
            notes.append(f"{reason}, so the smooth of {variable.name!r} uses k={k}, not {self.k}.")
        return k

    def _resolve_knots(self, variable: Variable, k: int, notes: list[str]) -> Knots:
        basis = BASES[self.bs]
        values = variable.values
        if variable.knots is not None:
            if requirement := basis.check_knots(np.array(variable.knots), values, k):
                raise ArgumentError(
                    f'For bs="{self.bs}", the `knots` of {variable.name!r} must be {requirement}.'
                )
            return variable.knots
        if not basis.is_cyclic or (values != np.rint(values)).any():
            return None
        # With mgcv's default knots, December would be the same point as January.
        start = float(values.min())
        end = float(values.max() + np.diff(np.unique(values)).min())
        notes.append(
            f"{variable.name!r} holds whole numbers, so its cycle closes one step on: {end:g} is "
            f"{start:g} again. For other ends pass knots={{{variable.name!r}: [start, end]}}."
        )
        return start, end


MGCV_DEFAULT = SmoothSettings("tp", 10)
P_SPLINE = SmoothSettings("ps", 20)

"""A pair of variables, read from a dataset by a formula or two column names."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from causaldir.core.arrays import Ints, Mask
from causaldir.core.errors import DataError
from causaldir.core.levels import MIN_DISTINCT_VALUES
from causaldir.core.messages import format_count
from causaldir.core.sample import MIN_ROWS, KnownOrder, Sample
from causaldir.core.sampling import Sampling
from causaldir.core.variable import Placeholder, Variable, select_placeholders
from causaldir.core.verdicts import ReasonCode, Verdict
from causaldir.formula.compositions import Composition
from causaldir.formula.covariates import Adjustment, read_adjustment
from causaldir.formula.grouping import read_grouping
from causaldir.formula.pair_formula import read_pair_formula
from causaldir.formula.panel_index import GroupingArguments, PanelIndex
from causaldir.formula.row_labels import LazyRowLabels, RowLabels
from causaldir.formula.subgroups import Subgroups
from causaldir.formula.tiers import TierContext
from causaldir.formula.variable_types import TypedReader


@dataclass(frozen=True)
class Pair:
    """Two variables on every row of the data, missing values included."""

    x: Variable
    y: Variable
    index: pd.Index
    adjustment: Adjustment | None = None
    panel_index: PanelIndex | None = None
    smooth_settings: dict[str, Any] = field(default_factory=dict)
    """The arguments of `s()` in the formula."""
    subgroups: Subgroups | None = None
    tier_direction: Verdict | None = None
    """The only direction that `tiers` allows."""
    placeholders: tuple[Placeholder, ...] = ()
    masked: "Pair | None" = None
    """The same pair with its `placeholders` missing, if it has any."""
    row_labels: LazyRowLabels | None = None
    dataset_rows: Ints | None = None
    """For a subgroup, the indices of its rows in `row_labels`."""
    tier_context: TierContext | None = None
    composition: Composition | None = None
    """The columns of a screen that sum to a constant, if x and y are both among them."""

    @property
    def known_order(self) -> KnownOrder | None:
        """The only admissible direction, if the tiers or the lags determine one."""
        if self.tier_direction:
            return KnownOrder(self.tier_direction, ReasonCode.BACKGROUND_KNOWLEDGE)
        if self.x.lag_range[0] == self.y.lag_range[0]:
            return None
        direction = (
            Verdict.FORWARD if self.x.lag_range[0] > self.y.lag_range[0] else Verdict.REVERSE
        )
        return KnownOrder(direction, ReasonCode.TIME_ORDER)

    @property
    def notes(self) -> list[str]:
        """The assumptions made in reading the variables, the covariates and the panel index."""
        components = self.x, self.y, self.adjustment, self.panel_index
        notes = [note for component in components if component for note in component.notes]
        if self.adjustment:
            notes += self.adjustment.describe_design(self._find_available_rows())
        return notes

    def get_row_labels(self, rows: Ints) -> RowLabels:
        """Return the identifier, grouping and time labels of `rows`."""
        if self.row_labels is None:
            return RowLabels(None, {}, {})
        dataset_rows = rows if self.dataset_rows is None else self.dataset_rows[rows]
        return self.row_labels.labels.select_rows(dataset_rows)

    def select_rows(self, rows: Ints) -> "Pair":
        """Return a copy that is restricted to `rows`."""
        return replace(
            self,
            x=self.x.select_rows(rows),
            y=self.y.select_rows(rows),
            index=self.index[rows],
            adjustment=self.adjustment and self.adjustment.select_rows(rows),
            panel_index=self.panel_index.select_rows(rows) if self.panel_index else None,
            subgroups=None,
            placeholders=select_placeholders(self.placeholders, rows),
            masked=self.masked and self.masked.select_rows(rows),
            dataset_rows=rows,
        )

    def clear_cache(self) -> "Pair":
        """Return a copy without the caches of its variables, or references to other columns."""
        masked = self.masked and self.masked.clear_cache()
        x, y = self.x.clear_cache(), self.y.clear_cache()
        return replace(self, x=x, y=y, masked=masked, row_labels=None, tier_context=None)

    def find_complete_rows(self) -> Ints:
        """Find the rows without missing values. Raise `DataError` if there are too few."""
        is_available = self._find_available_rows()
        names = f"{self.x.name!r} and {self.y.name!r}"
        if not (adjustment := self.adjustment):
            check_row_count(is_available, MIN_ROWS, names)
            return np.flatnonzero(is_available)
        is_complete = is_available & adjustment.is_complete
        rows = np.flatnonzero(is_complete)
        loss_notes = adjustment.describe_row_loss(is_available)
        try:
            check_row_count(is_complete, MIN_ROWS, names)
            if loss_notes:
                min_rows = MIN_ROWS + adjustment.estimate_coefficient_count(rows)
                check_row_count(is_complete, min_rows, names)
        except DataError as error:
            raise DataError(" ".join([str(error), *loss_notes])) from None
        return rows

    def build_sample(self, rows: Ints | None = None) -> Sample:
        """Build and validate the sample of `rows`, which defaults to all the complete rows."""
        rows = self.find_complete_rows() if rows is None else rows
        x, y = (variable.select_rows(rows).check_variation() for variable in (self.x, self.y))
        covariates = self.adjustment.build_covariates(rows) if self.adjustment else None
        return Sample(x, y, covariates, Sampling(len(rows)), rows, self.smooth_settings)

    def _find_available_rows(self) -> Mask:
        """Find the rows that are complete in everything but the covariates."""
        is_available = ~(np.isnan(self.x.values) | np.isnan(self.y.values))
        return is_available & self.panel_index.is_complete if self.panel_index else is_available


def read_pair(
    typed_reader: TypedReader,
    x: Hashable,
    y: Hashable | None,
    adjust: object,
    arguments: GroupingArguments,
) -> Pair:
    """Read the pair that `x` and `y` name, or that of the formula `x` if `y` is None."""
    dataset = typed_reader.dataset
    fixed_terms, panel_index, subgroups = read_grouping(dataset, adjust, arguments)
    settings: dict[str, Any] = {}
    if y is None:
        predictor, response, positions, settings = read_pair_formula(
            typed_reader, x, adjust, panel_index
        )
    else:
        x_position, y_position = dataset.find_column(x), dataset.find_column(y)
        if x_position == y_position:
            raise DataError(f"x and y are both {x!r}. Name two different columns.")
        predictor = typed_reader.read_column(x_position)
        response = typed_reader.read_column(y_position)
        positions = {x_position, y_position}
    typed_reader.check_declared_names()
    dataset.check_unreserved(positions, "an analysed variable")
    adjustment = read_adjustment(fixed_terms, dataset, positions, panel_index)
    covariates = [smooth.variable for smooth in adjustment.smooths] if adjustment else []
    dataset.check_knot_names([predictor, response, *covariates])
    labels = LazyRowLabels(dataset)
    return Pair(
        predictor,
        response,
        dataset.index,
        adjustment,
        panel_index,
        settings,
        subgroups,
        row_labels=labels,
    )


def check_row_count(is_complete: Mask, min_rows: int, names: str) -> None:
    """Raise `DataError` if the variables `names` have fewer than `min_rows` complete rows."""
    if (n := int(is_complete.sum())) < min_rows:
        raise DataError(
            f"{names} have {format_count(n, 'complete row')} ({len(is_complete):,} given, "
            f"{len(is_complete) - n:,} dropped as incomplete), but at least {min_rows} are needed."
        )


def check_smoothable(variable: Variable) -> Variable:
    """Raise `DataError` if `variable` cannot be the predictor of a smooth."""
    if variable.check_variation().is_nominal:
        problem = (
            "is nominal, and a smooth needs numbers. If its labels have an order, state it: "
            "pandas.Categorical(column, ['low', 'mid', 'high'], ordered=True)."
        )
    elif variable.distinct_count < MIN_DISTINCT_VALUES:
        problem = (
            f"has only {variable.distinct_count} distinct values. Each variable is the predictor "
            f"of a smooth, which needs at least {MIN_DISTINCT_VALUES}, so no k helps."
        )
    else:
        return variable
    raise DataError(
        f"{variable.name!r} {problem} orient() and estimate_effect() take every type of variable, "
        "and so does `adjust`."
    )

"""The covariates of an analysis, from a one-sided formula or from a list of columns."""

import ast
import copy
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from causaldir.core.arrays import Floats, Ints, Mask
from causaldir.core.errors import ArgumentError, DataError
from causaldir.core.messages import Caveat, format_names
from causaldir.core.sample import MAX_MATRIX_SIZE, MIN_ROWS, Covariates, SmoothCovariate
from causaldir.core.validation import check_integer, check_list
from causaldir.core.variable import Variable
from causaldir.formula.dataset import Dataset
from causaldir.formula.expression import FACTOR_FUNCTIONS, TermReader
from causaldir.formula.factors import is_factor
from causaldir.formula.labels import factorize_labels
from causaldir.formula.listed_columns import ListedCovariate, ListReader
from causaldir.formula.panel_index import PanelIndex
from causaldir.formula.parametric import (
    Design,
    FactorCovariate,
    NumericCovariate,
    ParametricCovariate,
    Polynomial,
    build_design,
)
from causaldir.formula.parser import Formula

_MAX_DEGREE = 20  # of poly()
_DEFAULT_K = 10  # mgcv's
_REDUCED_K = 4  # the smallest basis that allows an inflection point
_MIN_ROWS_PER_SMOOTH = 50  # with fewer, the smooths of listed columns have `_REDUCED_K`
_MAX_LISTED_SMOOTHS = 100  # the search for more smoothing parameters takes minutes
# The fractions of the rows that missing covariates can cost without a note, and without a warning.
_MAX_UNREPORTED_LOSS, _MAX_UNWARNED_LOSS = 0.25, 0.5


class Adjustment:
    """The terms that a pair is adjusted for, evaluated on every row of the data."""

    def __init__(self, row_count: int) -> None:
        """Create an adjustment without terms. Use `from_formula` or `from_columns`."""
        self.text = ""
        self.notes: list[str] = []
        self.smooths: list[SmoothCovariate] = []
        self.column_names: set[str] = set()
        self.is_complete: Mask = np.ones(row_count, bool)
        self._covariates: dict[str, ParametricCovariate] = {}
        self._terms: list[list[str]] = []
        self._complete_design: Design | None = None
        self._term_sources: dict[str, str] = {}
        self._variable_sources: dict[str, str] = {}

    @classmethod
    def from_formula(
        cls,
        text: str,
        dataset: Dataset,
        analyzed_positions: set[int],
        panel_index: PanelIndex | None,
    ) -> Self:
        """Read the formula `text`, in which `.` omits the columns at `analyzed_positions`."""
        formula = Formula(text)
        if formula.left:
            formula.raise_error("`adjust` is one-sided: nothing comes before `~`.", formula.left[0])
        adjustment = cls(len(dataset.index))
        adjustment.text = " ".join(text.split())
        reader = TermReader(formula, dataset, panel_index)
        dot_names = dataset.get_other_names(analyzed_positions)
        for term in formula.parse_terms(dot_names, is_single_term=False):
            adjustment._add_term(reader, term)
        adjustment.column_names = {str(dataset.labels[i]) for i in reader.used_positions}
        if overlap := analyzed_positions & reader.used_positions:
            formula.raise_error(_describe_overlap(dataset, overlap))
        for is_missing in adjustment._find_missing_values().values():
            adjustment.is_complete &= ~is_missing
        return adjustment

    @classmethod
    def from_columns(
        cls,
        columns: Sequence[ListedCovariate],
        base: "Adjustment | None" = None,
        max_smooth_count: int | None = None,
    ) -> Self:
        """Adjust for the terms of `base`, and for at least one of `columns` with flexible terms.

        A numeric column gets a smooth, with a smaller basis if the complete rows are few. It is
        linear if they are too few for that, or if `max_smooth_count` earlier columns have one.
        """
        adjustment = cls(len(columns[0].covariate.is_missing))
        if base:  # each container is copied, as the new terms are added to it
            vars(adjustment).update({key: copy.copy(value) for key, value in vars(base).items()})
            adjustment._complete_design = None
        for column in columns:
            adjustment.is_complete &= ~column.covariate.is_missing
        numeric_names = [
            column.name for column in columns if isinstance(column.covariate, NumericCovariate)
        ]
        smoothed_names = numeric_names[:max_smooth_count]
        settings = _choose_smooth_settings(len(smoothed_names), int(adjustment.is_complete.sum()))
        sources = [
            adjustment._add_column(column, settings if column.name in smoothed_names else None)
            for column in columns
        ]
        adjustment.text = (f"{base.text} + " if base else "~ ") + " + ".join(sources)
        return adjustment

    def build_covariates(self, rows: Ints) -> Covariates | None:
        """Build the design on `rows`, or return None if every term is aliased there."""
        return self._get_design(rows).covariates

    def describe_design(self, is_available: Mask) -> list[str]:
        """Describe the rows of `is_available` that the covariates cost, and the aliased terms."""
        rows = np.flatnonzero(is_available & self.is_complete)
        notes = self.describe_row_loss(is_available)
        try:
            return notes + self._get_design(rows).notes if len(rows) >= MIN_ROWS else notes
        except DataError:  # which `build_covariates` reports
            return notes

    def describe_row_loss(self, is_available: Mask) -> list[str]:
        """Name the covariates that are missing in `is_available`, if they cost many of its rows."""
        available_count = int(is_available.sum())
        lost_count = int((is_available & ~self.is_complete).sum())
        if lost_count <= _MAX_UNREPORTED_LOSS * available_count:
            return []
        counts = {
            name: int((is_missing & is_available).sum())
            for name, is_missing in self._find_missing_values().items()
        }
        names = sorted(filter(counts.get, counts), key=counts.__getitem__, reverse=True)
        note = (
            f"Missing values in the covariates cost {lost_count:,} of {available_count:,} rows. "
            f"They are in {format_names(names)}, with the most ({counts[names[0]]:,}) in "
            f"{names[0]!r}. Impute those columns, or adjust for fewer of them."
        )
        return [Caveat(note) if lost_count > _MAX_UNWARNED_LOSS * available_count else note]

    def estimate_coefficient_count(self, rows: Ints) -> int:
        """Estimate the number of coefficients on `rows`, without building a spline basis."""
        if not (covariates := self.build_covariates(rows)):
            return 0
        count = covariates.parametric.shape[1]
        for variable, settings in covariates.smooths:
            k = settings.get("k")
            k = k if isinstance(k, int | float) and k > 0 else _DEFAULT_K
            count += int(min(k, variable.distinct_count)) - 1
        return count

    def select_rows(self, rows: Ints) -> "Adjustment":
        """Return a copy that is restricted to `rows`."""
        subset = copy.copy(self)
        subset.is_complete = self.is_complete[rows]
        subset.smooths = [
            smooth._replace(variable=smooth.variable.select_rows(rows)) for smooth in self.smooths
        ]
        subset._covariates = {
            name: covariate.select_rows(rows) for name, covariate in self._covariates.items()
        }
        subset._complete_design = None
        return subset

    def format_with_terms(self, replacements: dict[str, str]) -> str:
        """Return the formula with some terms, by name, replaced by other text."""
        return "~ " + " + ".join((self._term_sources | replacements).values())

    def get_variable_source(self, name: str) -> str:
        """Return the formula text of the numeric covariate called `name`."""
        return self._variable_sources[name]

    def find_lagged_names(self) -> set[str]:
        """Find the columns that the numeric terms use only at earlier times."""
        variables = [smooth.variable for smooth in self.smooths] + [
            covariate.variable
            for covariate in self._covariates.values()
            if isinstance(covariate, NumericCovariate)
        ]
        lagged = {name for item in variables if any(item.lag_range) for name in item.columns}
        return lagged.difference(*(item.columns for item in variables if not item.lag_range[0]))

    def find_singletons(self, rows: Ints) -> Mask:
        """Find the `rows` that are alone in their level of a factor that is a main effect."""
        is_singleton: Mask = np.zeros(len(rows), bool)
        for name, covariate in self._covariates.items():
            if isinstance(covariate, FactorCovariate) and [name] in self._terms:
                codes = covariate.labels.codes[rows]
                is_singleton |= np.bincount(codes)[codes] == 1
        return is_singleton

    def _find_missing_values(self) -> dict[str, Mask]:
        """Find the rows in which each covariate is missing, by its name."""
        masks = {name: covariate.is_missing for name, covariate in self._covariates.items()}
        return masks | {variable.name: np.isnan(variable.values) for variable, _ in self.smooths}

    def _add_column(self, column: ListedCovariate, smooth_settings: dict[str, int] | None) -> str:
        """Add a factor, a smooth or a linear term for `column`, and return its formula text."""
        name, source, covariate = column.name, column.source, column.covariate
        self.notes += column.notes
        self.column_names.update(column.column_names)
        if isinstance(covariate, FactorCovariate):
            name, source = f"factor({source})", f"factor({source})"
        else:
            self._variable_sources[name] = source
        if isinstance(covariate, NumericCovariate) and smooth_settings is not None:
            self.smooths.append(SmoothCovariate(covariate.variable, smooth_settings))
            arguments = "".join(f", {key}={value}" for key, value in smooth_settings.items())
            name, source = f"s({name})", f"s({source}{arguments})"
        else:
            self._covariates[name] = covariate
            self._terms.append([name])
        self._term_sources[name] = source
        return source

    def _add_term(self, reader: TermReader, term: tuple[ast.expr, ...]) -> None:
        formula = reader.formula
        if len(term) == 1 and reader.get_function_name(term[0]) == "s":
            argument, settings = reader.read_smooth(term[0])
            self.smooths.append(SmoothCovariate(self._read_numeric(reader, argument), settings))
            term_name = f"s({formula.format_name(argument)})"
        else:
            names = [formula.format_name(node) for node in term]
            self._terms.append(names)
            for name, node in zip(names, term, strict=True):
                if name not in self._covariates:
                    self._covariates[name] = self._read_covariate(reader, node)
            term_name = ":".join(names)
        self._term_sources[term_name] = ":".join(map(formula.format_source, term))

    def _read_covariate(self, reader: TermReader, node: ast.expr) -> ParametricCovariate:
        function = reader.get_function_name(node)
        if function == "s":
            source = reader.formula.format_source(reader.read_smooth(node)[0])
            reader.formula.raise_error(
                f"A smooth cannot be part of an interaction. Use poly({source}, 3) there.", node
            )
        if isinstance(node, ast.Name):
            column = reader.get_column(node)
            if column.name in reader.dataset.nominal_names or is_factor(column):
                return FactorCovariate.from_column(column, self.notes)
            if column.dtype.kind in "OSU" and any(isinstance(cell, str) for cell in column.head(1)):
                self.notes.append(f"The text in {column.name!r} was read as numbers.")
        match node:
            case ast.Compare() | ast.Call(args=[ast.Compare()]) if function in (None, "I"):
                return _make_computed_factor(reader.read_variable(node), is_logical=True)  # as in R
            case ast.Call() if function in FACTOR_FUNCTIONS:
                if len(node.args) != 1 or node.keywords:
                    reader.formula.raise_error(f"{function}() takes one variable.", node)
                argument = node.args[0]
                if isinstance(argument, ast.Name):
                    return FactorCovariate.from_column(reader.get_column(argument), self.notes)
                is_logical = isinstance(argument, ast.Compare)
                return _make_computed_factor(reader.read_variable(argument), is_logical)
            case ast.Call() if function == "poly":
                return self._read_polynomial(reader, node)
        return NumericCovariate(self._read_numeric(reader, node))

    def _read_polynomial(self, reader: TermReader, call: ast.Call) -> NumericCovariate:
        arguments = reader.get_arguments(call, ("degree",))
        if len(arguments) != 2:
            reader.formula.raise_error(
                "poly() takes a variable and a degree, as in poly(z, 2).", call
            )
        degree = check_integer("degree", reader.read_setting(arguments[1]), 1, _MAX_DEGREE)
        variable = self._read_numeric(reader, arguments[0])
        return NumericCovariate(variable, Polynomial.from_variable(variable, degree))

    def _read_numeric(self, reader: TermReader, node: ast.expr) -> Variable:
        variable = reader.read_variable(node)
        self.notes += variable.notes
        self._variable_sources[variable.name] = reader.formula.format_source(node)
        return variable

    def _get_design(self, rows: Ints) -> Design:
        """Return the design on `rows`. The design on all the complete rows is cached."""
        if not np.array_equal(rows, np.flatnonzero(self.is_complete)):
            return self._build_design(rows)
        if self._complete_design is None:
            self._complete_design = self._build_design(rows)
        return self._complete_design

    def _build_design(self, rows: Ints) -> Design:
        subset = self.select_rows(rows)
        return build_design(subset._covariates, self._terms, subset.smooths, len(rows))


def read_adjustment(
    adjust: object, dataset: Dataset, analyzed_positions: set[int], panel_index: PanelIndex | None
) -> Adjustment | None:
    """Read `adjust`, which must not use the columns at `analyzed_positions`."""
    if adjust is None:
        return None
    if isinstance(adjust, str) and "~" in adjust:
        return Adjustment.from_formula(adjust, dataset, analyzed_positions, panel_index)
    is_table = isinstance(adjust, Mapping) or hasattr(adjust, "columns")
    if isinstance(adjust, str | bytes) or is_table or not isinstance(adjust, Collection):
        formula = f"~ {adjust:.80}" if isinstance(adjust, str) else "~ s(age) + site"
        raise ArgumentError(
            f"`adjust` must be a one-sided formula, such as {formula!r}, or a list of column "
            f"names, not {adjust!r:.80}."
        )
    reader = ListReader(dataset, panel_index)
    entries = list(dict.fromkeys(map(reader.find_entry, check_list("adjust", adjust))))
    positions = reader.get_positions(entries)
    if overlap := analyzed_positions & positions:
        raise ArgumentError(_describe_overlap(dataset, overlap))
    dataset.check_unreserved(positions, "in `adjust`")
    return Adjustment.from_columns(list(map(reader.read_covariate, entries))) if entries else None


def _describe_overlap(dataset: Dataset, positions: set[int]) -> str:
    return (
        f"{dataset.labels[min(positions)]!r} is an analysed variable, so it cannot also be "
        "among the terms of `adjust`. Remove it from one of the two."
    )


def _choose_smooth_settings(smooth_count: int, row_count: int) -> dict[str, int] | None:
    """Choose the settings of `smooth_count` smooths, or return None if the terms must be linear."""
    if smooth_count > _MAX_LISTED_SMOOTHS:
        return None
    max_coefficients = min(row_count / 2, row_count - MIN_ROWS, MAX_MATRIX_SIZE / max(row_count, 1))
    has_many_rows = row_count >= _MIN_ROWS_PER_SMOOTH * smooth_count
    if has_many_rows and (_DEFAULT_K - 1) * smooth_count <= max_coefficients:
        return {}
    return {"k": _REDUCED_K} if (_REDUCED_K - 1) * smooth_count <= max_coefficients else None


def _make_computed_factor(variable: Variable, is_logical: bool) -> FactorCovariate:
    transform = partial(_compute_new_labels, variable.transform, is_logical)
    return FactorCovariate(_convert_to_labels(variable.values, is_logical), transform)


def _compute_new_labels(transform: Any, is_logical: bool, dataset: Dataset) -> pd.Categorical:
    return _convert_to_labels(transform(dataset), is_logical)


def _convert_to_labels(values: Floats, is_logical: bool) -> pd.Categorical:
    labels = factorize_labels(pd.Series(values))
    return labels.rename_categories({0.0: "FALSE", 1.0: "TRUE"}) if is_logical else labels

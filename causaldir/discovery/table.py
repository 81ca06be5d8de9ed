"""The columns of a search, in a form that does not depend on their order or their units."""

from typing import NamedTuple

import numpy as np

from causaldir.core.arrays import Floats, Ints, Mask, standardize_values
from causaldir.core.levels import find_levels
from causaldir.core.variable import Variable

_RESOLUTION = 2.0**-24  # in standard deviations; a change of units moves a value by far less
_MAX_VALUE = 1e4  # in trimmed ranges; a larger outlier would round the other values to one
_KEY_DECIMALS = 6


class Table(NamedTuple):
    """Standardised columns, with the rows and the columns sorted by their values alone."""

    values: Floats
    """One row for each column, with NaN where it is missing."""
    is_nominal: Mask
    columns: Ints
    """The index of each column among the given variables."""
    rows: Ints
    """The index of each row among the given rows."""


def build_table(variables: list[Variable]) -> Table:
    """Standardise and sort `variables`, each of which must vary."""
    values = np.array([standardize_variable(variable) for variable in variables])
    is_nominal = np.array([variable.is_nominal for variable in variables])
    filled = np.nan_to_num(values)
    magnitudes = np.abs(filled)
    keys = [
        ((filled @ filled.T) ** 2).sum(axis=1) / filled.shape[1] ** 2,
        (magnitudes @ magnitudes.T).sum(axis=1) / filled.shape[1],
        magnitudes.mean(axis=1),
    ]
    columns = np.lexsort(np.round(keys, _KEY_DECIMALS))
    rows = np.lexsort(values[columns])
    return Table(values[columns][:, rows], is_nominal[columns], columns, rows)


def standardize_variable(variable: Variable) -> Floats:
    """Give a number mean 0, variance 1 and positive skewness. Rank labels by their frequency."""
    is_observed = ~np.isnan(variable.values)
    levels = find_levels(variable.values[is_observed])
    if variable.is_nominal:
        observed = np.argsort(np.argsort(-levels.counts, kind="stable"))[levels.codes].astype(float)
    else:
        observed = standardize_values(levels.values.clip(-_MAX_VALUE, _MAX_VALUE)[levels.codes])
        if round(np.mean(observed**3), _KEY_DECIMALS) < 0:
            observed = -observed
        observed = np.round(observed / _RESOLUTION) * _RESOLUTION
    values = np.full(len(is_observed), np.nan)
    values[is_observed] = observed
    return values

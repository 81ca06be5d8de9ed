"""The calls of `estimate_effect` that notes and errors suggest."""

import numpy as np

from causaldir.core.variable import Variable
from causaldir.diagnostics.hints import format_literal
from causaldir.formula.pair import Pair
from causaldir.formula.parser import quote_name


def format_term(variable: Variable) -> str:
    """Return `variable` as a formula writes it. The name of a transform is already a term."""
    return quote_name(variable.name) if variable.columns == (variable.name,) else variable.name


def format_level_indicator(variable: Variable) -> str:
    """Return the term that is true at the first level of `variable`."""
    level = variable.format_value(float(np.nanmin(variable.values)))
    return f"I({format_term(variable)} == {format_literal(level) if variable.labels else level})"


def format_effect_call(pair: Pair, response: str, predictor: str) -> str:
    """Return the call for two terms, with the covariates, clusters and time of `pair`."""
    arguments = ["data", format_literal(f"{response} ~ {predictor}")]
    if pair.adjustment:
        arguments.append(f"adjust={format_literal(pair.adjustment.format_with_terms({}))}")
    if pair.panel_index and (columns := pair.panel_index.cluster_columns):
        literals = ", ".join(map(format_literal, columns))
        arguments.append(f"cluster=[{literals}]" if len(columns) > 1 else f"cluster={literals}")
    if pair.panel_index and pair.panel_index.time_name:
        arguments.append(f"time={format_literal(pair.panel_index.time_name)}")
    for variable in (pair.x, pair.y):  # numbers are nominal only if that is declared
        is_declared = variable.is_nominal and not variable.labels
        if is_declared and format_term(variable) == predictor:
            arguments.append(f'types={{{format_literal(variable.name)}: "nominal"}}')
    return f"estimate_effect({', '.join(arguments)})"

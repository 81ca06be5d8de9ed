"""The searches that a frame needs: one for independent rows, and two for clustered rows.

As for a pair, two columns that vary within clusters are compared within them, and a column that is
constant within clusters is compared with the cluster means of the others.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from causaldir.core.arrays import Floats, Ints
from causaldir.core.parallel import Workers
from causaldir.core.sample import MIN_ROWS, AbsorbedTerms, Covariates, Sample
from causaldir.core.sampling import Sampling
from causaldir.core.variable import Variable
from causaldir.discovery.ensemble import Constraints
from causaldir.discovery.features import FrameFeatures, extract_frame_features
from causaldir.discovery.frame import GraphInput, explain_unusable_column
from causaldir.discovery.nodes import center_columns
from causaldir.discovery.table import build_table, standardize_variable
from causaldir.preprocessing.clusters import aggregate_clusters, find_cluster_level_variables
from causaldir.regression.covariate_model import CovariateModel

_MIN_RESIDUAL_FRACTION = 1e-8  # of a column's variance; with less the covariates determine it


class SearchDesign(NamedTuple):
    """The input of one search."""

    variables: list[Variable]
    covariates: Covariates | None
    target_names: set[str]
    """The search decides the pairs that have at least one of these nodes."""


class FrameSearch(NamedTuple):
    """The features of the pairs that one search decides."""

    names: list[str]
    """The nodes, in the order of the indices of `features`."""
    features: FrameFeatures


def build_designs(graph_input: GraphInput) -> tuple[list[SearchDesign], GraphInput]:
    """Build the designs, and leave out of `graph_input` the nodes that they cannot analyse."""
    source = graph_input.source
    rows = np.arange(len(source.index))
    variables = [variable for _, variable in sorted(source.variables.items())]
    adjustment = source.adjustments[0]
    covariates = adjustment.build_covariates(rows) if adjustment else None
    sample = Sample(variables[0], variables[1], covariates, Sampling(len(rows)), rows)
    if source.panel_index and source.panel_index.clusters is not None:
        clusters = np.unique(source.panel_index.clusters, return_inverse=True)[1]
        designs = _build_cluster_designs(variables, sample, clusters)
    else:
        designs = [SearchDesign(variables, covariates, set(source.variables))]

    left_out = {
        variable.name: reason
        for design in designs
        for variable in design.variables
        if variable.name in design.target_names and (reason := _explain_unusable(variable, design))
    }
    graph_input = graph_input.drop_nodes(left_out)
    usable_designs = []
    for design in designs:
        usable = [
            variable
            for variable in design.variables
            if variable.name not in left_out
            and (variable.name in design.target_names or not _explain_unusable(variable, design))
        ]
        if len(usable) > 1 and design.target_names - left_out.keys():
            usable_designs.append(design._replace(variables=usable))
    return usable_designs, graph_input


def search_design(
    design: SearchDesign, names: list[str], constraints: Constraints, seed: int, workers: Workers
) -> FrameSearch:
    """Search `design`. `names` are the nodes of `constraints`."""
    table = build_table(design.variables)
    table_names = [design.variables[index].name for index in table.columns]
    constraints = constraints.select_nodes(np.array(list(map(names.index, table_names))))
    project, covariate_count = partial(center_columns), 0
    if design.covariates:
        model = CovariateModel.from_covariates(design.covariates)
        project = partial(_project_sorted_rows, model, table.rows)
        covariate_count = model.coefficient_count
    features = extract_frame_features(table, constraints, seed, workers, project, covariate_count)
    is_target = np.isin(table_names, list(design.target_names))
    pairs = features.pairs[is_target[features.pairs].any(axis=1)]
    return FrameSearch(table_names, features._replace(pairs=pairs))


def _build_cluster_designs(
    variables: list[Variable], sample: Sample, clusters: Ints
) -> list[SearchDesign]:
    constant_names = set()
    for variable in variables:
        rows = np.flatnonzero(~np.isnan(variable.values))
        observed = variable.select_rows(rows)
        observed_clusters = np.unique(clusters[rows], return_inverse=True)[1]
        column = replace(sample, predictor=observed, response=observed)
        if find_cluster_level_variables(column, observed_clusters):
            constant_names.add(variable.name)
    varying = [variable for variable in variables if variable.name not in constant_names]
    absorbed = sample.with_absorbed(AbsorbedTerms((clusters,), np.empty((sample.n, 0))))
    within = SearchDesign(varying, absorbed.covariates, {variable.name for variable in varying})

    means = []
    for variable in variables:
        groups = pd.Series(variable.values).groupby(clusters)
        if variable.name in constant_names:
            means.append(replace(variable, values=groups.median().to_numpy()))
        elif not variable.is_nominal:
            means.append(replace(variable, values=groups.mean().to_numpy()))
    return [
        within,
        SearchDesign(means, aggregate_clusters(sample, clusters).covariates, constant_names),
    ]


def _explain_unusable(variable: Variable, design: SearchDesign) -> str | None:
    """Return the reason why `variable` cannot be a node of `design`, if there is one."""
    row_count = len(variable.values)
    # The rows have passed this check, so only cluster means can fail it.
    if reason := explain_unusable_column(variable, np.arange(row_count)):
        return f"{variable.name!r} is constant within each `cluster`, so only those count. {reason}"
    if not design.covariates:
        return None
    model = CovariateModel.from_covariates(design.covariates)
    if row_count < model.coefficient_count + MIN_ROWS:
        return (
            f"`adjust` and `cluster` take {model.coefficient_count:,} coefficients, which need "
            f"n >= {model.coefficient_count + MIN_ROWS:,}, but n={row_count:,}. Reduce `adjust`."
        )
    values = np.nan_to_num(standardize_variable(variable))
    if model.compute_unpenalized_residuals(values[:, None]).var() < _MIN_RESIDUAL_FRACTION:
        return f"{variable.name!r} is determined by `adjust` and `cluster`."
    return None


def _project_sorted_rows(model: CovariateModel, rows: Ints, matrix: Floats) -> Floats:
    """Remove the covariates from `matrix`, whose rows are the `rows` of `model`."""
    return model.compute_unpenalized_residuals(matrix[np.argsort(rows)])[rows]

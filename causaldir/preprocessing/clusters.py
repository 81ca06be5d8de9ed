"""Clustered rows: the sample within the clusters, or the sample of the cluster means."""

from dataclasses import replace

import numpy as np

from causaldir.core.arrays import Floats, Ints, compute_std
from causaldir.core.errors import DataError
from causaldir.core.sample import MIN_ROWS, AbsorbedTerms, Covariates, Sample, SampleStructure
from causaldir.core.sampling import ClusteredSampling, Sampling
from causaldir.core.variable import Variable
from causaldir.formula.pair import Pair
from causaldir.formula.parser import quote_name

# A variable that varies in fewer of the clusters is cluster-level, as when a few ages are mistyped.
_MAX_VARYING_FRACTION = 0.05
# In standard deviations, floating-point error is a few times a variable's resolution, which grows
# with its offset. The bounds allow for earlier arithmetic, and for coarse but exact values.
_RESOLUTION_MULTIPLE = 4
_MIN_TOLERANCE, _MAX_TOLERANCE = 1e-9, 1e-2
_COLLINEAR_TOLERANCE = 1e-6  # the norm of a standardised column's residual on earlier columns
_TINY = 1e-300  # prevents division by zero


def get_clusters(pair: Pair, rows: Ints) -> Ints:
    """Return the cluster of each of `rows`, numbered consecutively from 0."""
    assert pair.panel_index
    assert pair.panel_index.clusters is not None
    clusters = pair.panel_index.clusters[rows]
    return (np.cumsum(np.bincount(clusters) > 0) - 1)[clusters]


def is_cluster_level(pair: Pair, sample: Sample) -> bool:
    """Return whether either variable of `sample` is constant within clusters."""
    return bool(find_cluster_level_variables(sample, get_clusters(pair, sample.rows)))


def build_within_sample(pair: Pair, sample: Sample, structure: SampleStructure) -> Sample:
    """Absorb an intercept for each cluster. A cluster of one row then has no information."""
    clusters = get_clusters(pair, sample.rows)
    is_singleton = np.bincount(clusters)[clusters] == 1
    if is_singleton.any():
        sample = pair.build_sample(sample.rows[~is_singleton])
        clusters = get_clusters(pair, sample.rows)
    return replace(
        sample.with_absorbed(AbsorbedTerms((clusters,), np.empty((sample.n, 0)))),
        sampling=ClusteredSampling(sample.n, clusters),
        structure=structure._replace(cluster_count=int(clusters.max()) + 1),
    )


def build_between_sample(pair: Pair, sample: Sample, structure: SampleStructure) -> Sample:
    """Reduce `sample` to one row for each cluster, which holds its means."""
    clusters = get_clusters(pair, sample.rows)
    if (cluster_count := int(clusters.max()) + 1) < MIN_ROWS:
        name = find_cluster_level_variables(sample, clusters)[0].name
        raise DataError(
            f"{name!r} is constant within each `cluster`, so the analysis uses the cluster means. "
            f"That needs at least {MIN_ROWS} clusters of any size, but there are only "
            f"{cluster_count}."
        )
    cluster_level_variables = find_cluster_level_variables(sample, clusters)
    for variable in sample.variables:
        if variable.is_nominal and variable not in cluster_level_variables:
            raise DataError(
                "One variable is constant within each `cluster`, so the analysis uses the cluster "
                f"means, which the nominal {variable.name!r} lacks. Analyse one level, as in "
                f'I({quote_name(variable.name)} == "level").'
            )
    aggregated = aggregate_clusters(sample, clusters)
    for original, variable in zip(sample.variables, aggregated.variables, strict=True):
        if compute_std(variable.values) < _compute_tolerance(original):
            raise DataError(
                "One variable is constant within each `cluster`, so the analysis uses the cluster "
                f"means. Those of {variable.name!r} are all equal, so there is no association."
            )
    return replace(aggregated, structure=structure._replace(cluster_count=cluster_count))


def aggregate_clusters(sample: Sample, clusters: Ints) -> Sample:
    """Return the sample of the means of `clusters`, which are numbered consecutively from 0."""
    return replace(
        sample,
        predictor=_aggregate_variable(sample.predictor, clusters),
        response=_aggregate_variable(sample.response, clusters),
        covariates=sample.covariates and _aggregate_covariates(sample.covariates, clusters),
        sampling=Sampling(int(clusters.max()) + 1),
        row_clusters=clusters,
    )


def find_cluster_level_variables(sample: Sample, clusters: Ints) -> list[Variable]:
    """Find the variables of `sample` that are constant within nearly all of `clusters`."""
    return [variable for variable in sample.variables if is_constant_within(variable, clusters)]


def is_constant_within(variable: Variable, clusters: Ints) -> bool:
    """Return whether `variable` is constant within nearly all of `clusters`, numbered from 0."""
    sizes = np.bincount(clusters)
    if len(clusters) - len(sizes) < MIN_ROWS:  # nearly every cluster has one row
        return True
    max_varying_count = _MAX_VARYING_FRACTION * np.count_nonzero(sizes > 1)
    return bool(_count_varying_clusters(variable, clusters) <= max_varying_count)


def _compute_tolerance(variable: Variable) -> float:
    """Compute the largest difference between values of `variable` that is floating-point error."""
    tolerance = min(_MIN_TOLERANCE + _RESOLUTION_MULTIPLE * variable.resolution, _MAX_TOLERANCE)
    return tolerance * compute_std(variable.values)


def _count_varying_clusters(variable: Variable, clusters: Ints) -> int:
    deviations = np.abs(variable.values - _get_last_values(variable.values, clusters)[clusters])
    is_different = deviations > _compute_tolerance(variable)
    return int(np.count_nonzero(np.bincount(clusters, is_different)))


def _get_last_values(values: Floats, clusters: Ints) -> Floats:
    last_values = np.empty(clusters.max() + 1)
    last_values[clusters] = values
    return last_values


def _compute_means(values: Floats, clusters: Ints) -> Floats:
    """Compute means that are exact for constant clusters, so that ties between them survive."""
    offsets = _get_last_values(values, clusters)
    return offsets + np.bincount(clusters, values - offsets[clusters]) / np.bincount(clusters)


def _aggregate_variable(variable: Variable, clusters: Ints) -> Variable:
    if variable.is_nominal:  # a mean of codes is not a level
        return replace(variable, values=_get_last_values(variable.values, clusters))
    return replace(variable, values=_compute_means(variable.values, clusters))


def _aggregate_covariates(covariates: Covariates, clusters: Ints) -> Covariates | None:
    """Average each term. One that is balanced within clusters, such as the visit, drops out."""
    smooth_count = len(covariates.smooths)
    columns = [*(smooth.variable.values for smooth in covariates.smooths), *covariates.parametric.T]
    means = np.array([_compute_means(column, clusters) for column in columns])
    scales = np.array([compute_std(column) for column in columns]).clip(_TINY)
    # The offsets are removed before averaging, as the rounding of `means` could pass for variation.
    centered_means = np.array([_compute_means(column - column[0], clusters) for column in columns])
    centered_means -= centered_means.mean(axis=1, keepdims=True)
    standardized_means = centered_means / scales[:, None]
    kept_indices = _select_independent_rows(standardized_means)
    if not kept_indices:
        return None
    smooths = [
        smooth._replace(variable=replace(smooth.variable, values=means[index]))
        for index, smooth in enumerate(covariates.smooths)
        if index in kept_indices
    ]
    parametric_indices = [index - smooth_count for index in kept_indices if index >= smooth_count]
    terms = [covariates.terms[index] for index in parametric_indices]
    return replace(
        covariates,
        parametric=means[smooth_count:][parametric_indices].T,
        terms=terms,
        smooths=smooths,
        column_names=[covariates.column_names[index] for index in parametric_indices],
        linear_terms={
            term: _aggregate_variable(variable, clusters)
            for term, variable in covariates.linear_terms.items()
            if term in terms
        },
    )


def _select_independent_rows(matrix: Floats) -> list[int]:
    """Return the indices of the rows of `matrix` that are independent of the earlier rows."""
    kept_indices: list[int] = []
    basis = np.empty((0, matrix.shape[1]))
    for index, row in enumerate(matrix):
        residual = row - (basis @ row) @ basis
        if (norm := np.linalg.norm(residual)) > _COLLINEAR_TOLERANCE:
            kept_indices.append(index)
            basis = np.vstack([basis, residual / norm])
    return kept_indices

"""The steps from a pair to its sample."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from causaldir.core.arrays import Ints, Mask
from causaldir.core.errors import DataError
from causaldir.core.messages import Caveat, format_count
from causaldir.core.sample import MIN_ROWS, Sample, SampleStructure
from causaldir.formula.pair import Pair
from causaldir.preprocessing.clusters import (
    build_between_sample,
    build_within_sample,
    get_clusters,
    is_cluster_level,
)
from causaldir.preprocessing.duplicates import Duplicates, find_duplicates, select_copies
from causaldir.preprocessing.time_series import build_period_sample, fit_time_structure
from causaldir.regression.adjustment import get_covariate_residuals
from causaldir.regression.covariate_model import CovariateModel

_SAMPLE_BUILDERS: dict[str | None, Callable[[Pair, Sample, SampleStructure], Sample]] = {
    None: lambda pair, sample, structure: sample,
    "within": build_within_sample,
    "between": build_between_sample,
    "period": build_period_sample,
}


class Preparation(NamedTuple):
    """A prepared sample in compact form: which rows of its pair it has, and their structure.

    A result stores this beside the columns, which the pairs of a screen share. That takes at most
    one bit per row, where a copy of the sample would take 24 bytes or more.
    """

    is_masked: bool
    """Whether the pair's placeholders are missing."""
    packed_rows: bytes | None
    """The rows that remain after the exclusions, as bits. None means all the complete rows."""
    structure: SampleStructure
    row_count: int
    excluded_count: int
    """The number of complete rows that the sample lacks."""
    has_too_few_rows: bool
    """Whether the exclusions would leave too few rows or values, and so were not applied."""
    notes: tuple[str, ...]


class PreparedPair(NamedTuple):
    """A sample with the pair and rows that it came from, for the duration of an analysis."""

    pair: Pair
    rows: Ints
    """After the exclusions, and before any are lost to clusters or lags."""
    sample: Sample
    preparation: Preparation

    def exclude_rows(self, mask: Mask) -> Sample:
        """Build another sample, without the rows of `sample` that `mask` selects."""
        row_clusters = self.sample.row_clusters
        excluded_rows = self.sample.rows[mask if row_clusters is None else mask[row_clusters]]
        remaining_rows = np.setdiff1d(self.rows, excluded_rows, assume_unique=True)
        return apply_row_structure(self.pair, _select_rows(self.pair, remaining_rows))


def prepare_pair(pair: Pair, apply_exclusions: bool) -> PreparedPair:
    """Select the rows of `pair`, and arrange them by the declared clusters and time."""
    complete_rows = pair.find_complete_rows()
    source = pair
    notes: list[str] = []
    has_too_few_rows = False
    selected = None
    if apply_exclusions:
        try:
            selected = _apply_exclusions(pair, notes)
            source = pair.masked or pair
        except DataError:
            has_too_few_rows = True  # if the original rows are invalid, they raise again below
    if selected is None:
        selected = pair.build_sample(complete_rows)
    elif notes:
        notes = [type(note)(f"{note} Those rows were set aside.") for note in notes]

    sample = apply_row_structure(source, selected)
    notes = [*source.notes, *notes, *_describe_lost_rows(selected, sample)]
    notes += _describe_time_model(sample.structure)
    if sample.covariates:
        notes += CovariateModel.from_covariates(sample.covariates).notes
    preparation = Preparation(
        is_masked=source is not pair,
        packed_rows=None if selected.n == len(complete_rows) else _encode_rows(selected.rows),
        structure=sample.structure,
        row_count=len(sample.rows),
        excluded_count=len(complete_rows) - len(sample.rows),
        has_too_few_rows=has_too_few_rows,
        notes=tuple(notes),
    )
    return PreparedPair(source, selected.rows, sample, preparation)


def restore_sample(pair: Pair, preparation: Preparation) -> Sample:
    """Expand `preparation` into its sample. This indexes columns, and searches for nothing."""
    source = pair.masked if pair.masked and preparation.is_masked else pair
    rows = None
    if preparation.packed_rows is not None:
        rows = np.flatnonzero(np.unpackbits(np.frombuffer(preparation.packed_rows, np.uint8)))
    return _build_sample(source, source.build_sample(rows), preparation.structure)


def apply_row_structure(pair: Pair, sample: Sample) -> Sample:
    """Apply the `cluster` and `time` of `pair` to a `sample` of its rows."""
    structure = SampleStructure()
    if pair.panel_index and pair.panel_index.cluster_name and is_cluster_level(pair, sample):
        structure = SampleStructure("between")
    elif pair.panel_index and pair.panel_index.time_name:
        check_residual_df(sample)
        structure = fit_time_structure(pair, sample)
    elif pair.panel_index:
        check_residual_df(sample)
        structure = SampleStructure("within")
    arranged = _build_sample(pair, sample, structure._replace(known_order=pair.known_order))
    check_residual_df(arranged)
    return arranged


def check_residual_df(sample: Sample) -> None:
    """Raise `DataError` if the covariates leave too few rows, or explain a variable entirely."""
    if not sample.covariates:
        return
    coefficient_count = CovariateModel.from_covariates(sample.covariates).coefficient_count
    if sample.n < coefficient_count + MIN_ROWS:
        raise DataError(
            f"The covariate model has {coefficient_count} coefficients and needs n >= "
            f"{coefficient_count + MIN_ROWS}, but n={sample.n}. Reduce `adjust`, `k` or `lags`."
        )
    get_covariate_residuals(sample)


def _build_sample(pair: Pair, sample: Sample, structure: SampleStructure) -> Sample:
    if structure != sample.structure:
        sample = replace(sample, structure=structure)
    return _SAMPLE_BUILDERS[structure.level](pair, sample, structure)


def _apply_exclusions(pair: Pair, notes: list[str]) -> Sample:
    """Return the rows without placeholders, copies and singletons; describe each in `notes`."""
    notes += [Caveat(f"{placeholder.format_description()}.") for placeholder in pair.placeholders]
    pair = pair.masked or pair
    sample = pair.build_sample()

    duplicates = find_pair_duplicates(pair, sample)
    if duplicates and duplicates.is_unmistakable:
        labels = pair.get_row_labels(sample.rows)
        copies = select_copies(duplicates, labels.identifier)
        if copies.any():
            copy_count = format_count(int(copies.sum()), "row")
            notes.append(
                Caveat(f"{copy_count} repeat another row, as after a join or a bootstrap.")
            )
            sample = _select_rows(pair, sample.rows[~copies])

    # A factor fits a singleton exactly, and zero residuals in both variables mimic association.
    if pair.adjustment and (singletons := pair.adjustment.find_singletons(sample.rows)).any():
        singleton_count = format_count(int(singletons.sum()), "row")
        notes.append(f"A factor in `adjust` fits {singleton_count} exactly, each alone in a level.")
        sample = _select_rows(pair, sample.rows[~singletons])
    return sample


def find_pair_duplicates(pair: Pair, sample: Sample) -> Duplicates | None:
    """Find the duplicates among the rows of `sample`, given the clusters and time of `pair`."""
    if not pair.panel_index:
        return sample.get_or_compute(find_duplicates)
    if pair.panel_index.time_name:  # rows of different periods are distinct observations
        return None
    clusters = get_clusters(pair, sample.rows)
    if sample.row_clusters is not None or is_cluster_level(pair, sample):
        return None  # each cluster counts once
    return find_duplicates(sample, clusters)


def _select_rows(pair: Pair, rows: Ints) -> Sample:
    if len(rows) < MIN_ROWS:
        raise DataError(f"Only {len(rows)} rows remain, but at least {MIN_ROWS} are needed.")
    return pair.build_sample(rows)


def _describe_lost_rows(selected: Sample, arranged: Sample) -> list[str]:
    """Describe the rows that carry no information under the declared clusters and time."""
    lost_count = len(selected.rows) - len(arranged.rows)
    if not lost_count:
        return []
    if not arranged.structure.lag_count:
        return [f"Clusters of one row have no variation within: {lost_count:,} set aside."]
    lags = format_count(arranged.structure.history_length, "lag")
    singletons = ", or of a second row in the cluster" if arranged.structure.cluster_count else ""
    return [f"Set aside for lack of {lags}{singletons}: {format_count(lost_count, 'row')}."]


def _describe_time_model(structure: SampleStructure) -> list[str]:
    """Describe the lags of the covariates, and a search for seasons that gaps restricted."""
    notes: list[str] = []
    if lag_count := max(structure.covariate_lag_counts, default=0):
        notes.append(f"Lagged values of the covariates are adjusted for, up to lag {lag_count}.")
    if (row_count := structure.season_search_row_count) is not None:
        notes.append(
            Caveat(
                f"The times have such long gaps that only {format_count(row_count, 'row')} could "
                "be searched for seasons. Name any season in adjust=, as a factor."
            )
        )
    return notes


def _encode_rows(rows: Ints) -> bytes:
    """Encode the indices `rows` as a bit mask."""
    return np.packbits(np.bincount(rows)).tobytes()

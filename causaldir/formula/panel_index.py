"""The cluster and the time step of each row, from the `cluster`, `time` and `lags` arguments."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from causaldir.core.arrays import Floats, Ints, Mask
from causaldir.core.errors import ArgumentError, DataError
from causaldir.core.messages import Caveat, format_count, format_names
from causaldir.core.validation import check_integer, check_list
from causaldir.formula.dataset import Dataset
from causaldir.formula.factors import convert_to_factor
from causaldir.formula.periods import MAX_LAG, Periods, convert_to_periods, find_stray_times
from causaldir.formula.subgroups import Subgroups
from causaldir.formula.times import Times, decode_numbers, read_times

_STRAY_HINT = "If that is a placeholder or a typing error, correct it or set it to missing."


class GroupingArguments(NamedTuple):
    """The unvalidated arguments that describe how the rows were sampled."""

    cluster: Hashable | Sequence[Hashable] | None = None
    time: Hashable | None = None
    lags: object = "auto"
    by: object = None


class PanelIndex(NamedTuple):
    """The clusters and the times of every row of the data."""

    is_complete: Mask
    cluster_name: str | None = None
    clusters: Ints | None = None
    time_name: str | None = None
    times: Floats | None = None
    """Equal for the rows of one wave, and increasing with time."""
    steps: Ints | None = None
    """Rows are one period apart if their steps differ by 1, which never holds across clusters."""
    lag_count: int | None = None
    notes: tuple[str, ...] = ()
    cluster_columns: tuple[str, ...] = ()
    """The columns whose combinations are the clusters. `cluster_name` joins them with colons."""
    subgroup_codes: Ints | None = None
    subgroup_notes: Sequence[Sequence[str]] = ()
    """The notes on the calendar of each subgroup."""

    def select_rows(self, rows: Ints) -> Self:
        """Return a copy that is restricted to `rows`, which lie in one subgroup if any exist."""
        values: list[Any] = [
            value[rows] if isinstance(value, np.ndarray) else value for value in self
        ]
        selected = type(self)(*values)
        if selected.subgroup_codes is None:
            return selected
        notes = (*self.notes, *self.subgroup_notes[selected.subgroup_codes[0]])
        return selected._replace(notes=notes, subgroup_codes=None, subgroup_notes=())

    def compute_lag(self, values: Floats, periods: int) -> Floats:
        """Lag `values` by `periods`. The result is NaN where no row exists at the earlier time."""
        assert self.steps is not None
        rows = np.flatnonzero(self.is_complete)
        rows = rows[np.argsort(self.steps[rows])]
        steps = self.steps[rows]
        lagged = np.full(len(values), np.nan)
        earlier = np.searchsorted(steps, steps - periods)
        lagged[rows] = np.where(steps[earlier] == steps - periods, values[rows[earlier]], np.nan)
        return lagged


def read_panel_index(
    dataset: Dataset, arguments: GroupingArguments, subgroups: Subgroups | None = None
) -> PanelIndex | None:
    """Read the panel index, or return None for independent rows. Each subgroup has its calendar."""
    is_automatic = arguments.lags is None or (
        isinstance(arguments.lags, str) and arguments.lags == "auto"
    )
    if arguments.time is None and not is_automatic:
        raise ArgumentError("`lags` needs the order of the rows. Name the time column in time=.")
    if arguments.cluster is None and arguments.time is None:
        return None
    notes = list(dataset.notes)
    is_complete = subgroups.codes >= 0 if subgroups else np.ones(len(dataset.index), bool)
    panel_index = PanelIndex(is_complete)
    if arguments.cluster is not None:
        names, clusters = _read_clusters(dataset, arguments.cluster, notes)
        panel_index = PanelIndex(
            is_complete & (clusters >= 0), ":".join(names), clusters, cluster_columns=names
        )
    if arguments.time is not None:
        column = dataset.get_column(dataset.reserve_column(arguments.time, "time"))
        panel_index = panel_index._replace(
            time_name=str(column.name),
            lag_count=None if is_automatic else _read_lags(arguments.lags),
        )
        panel_index = _add_periods(panel_index, column, subgroups, notes)
    return panel_index._replace(notes=(*notes, *panel_index.notes))


def list_cluster_columns(dataset: Dataset, cluster: object) -> list[Hashable]:
    """List the columns that `cluster` names: one, a list, or a result's key such as "a:b"."""
    labels = set(map(str, dataset.labels))
    if str(cluster) in labels:  # which includes a tuple that labels a column
        return [cluster]
    if isinstance(cluster, str) and labels.issuperset(cluster.split(":")):
        return list(cluster.split(":"))
    names = check_list("cluster", cluster)
    if not names:
        raise ArgumentError("`cluster` is empty. Name a column, or omit the argument.")
    if len(names) > len(labels):
        raise ArgumentError(
            f"`cluster` takes column names, but has {len(names):,} values. Add them to `data` as "
            "a column, and pass its name."
        )
    return names


def _read_clusters(
    dataset: Dataset, cluster: object, notes: list[str]
) -> tuple[tuple[str, ...], Ints]:
    """Return the names of the columns, and a code for each combination of their labels, or -1."""
    names = []
    clusters = np.zeros(len(dataset.index), np.int64)
    for name in list_cluster_columns(dataset, cluster):
        column = dataset.get_column(dataset.reserve_column(name, "cluster"))
        factor = convert_to_factor(column, notes)
        is_labeled = (clusters >= 0) & (factor.codes >= 0)
        combinations = (clusters * len(factor.categories) + factor.codes)[is_labeled]
        clusters = np.full(len(clusters), -1)
        clusters[is_labeled] = np.unique(combinations, return_inverse=True)[1]
        names.append(str(column.name))
    return tuple(names), clusters


def _read_lags(lags: object) -> int:
    if isinstance(lags, str):
        raise ArgumentError(f'`lags` must be "auto" or a number of periods, not {lags!r:.40}.')
    return check_integer("lags", lags, 1, MAX_LAG)


def _add_periods(
    panel_index: PanelIndex, column: pd.Series, subgroups: Subgroups | None, notes: list[str]
) -> PanelIndex:
    """Set `times` and `steps` from `column`. A row without a period becomes incomplete."""
    groups = subgroups.split_rows() if subgroups else [np.arange(len(column))]
    try:
        all_times = read_times(column, notes)
        group_times = [all_times.select_rows(rows) for rows in groups]
    except DataError:
        if not subgroups:
            raise
        group_times = [read_times(column.iloc[rows], []) for rows in groups]  # formats may differ

    waves, steps = np.full(len(column), np.nan), np.full(len(column), -1)
    group_notes: list[list[str]] = [[] for _ in groups]
    last_step = 0
    for rows, times, calendar_notes in zip(groups, group_times, group_notes, strict=True):
        is_usable = panel_index.is_complete[rows] & np.isfinite(times.values)
        if is_usable.any():
            rows, periods = _convert_group(
                panel_index, column, rows[is_usable], times.select_rows(is_usable), calendar_notes
            )
            waves[rows], steps[rows] = periods.waves, last_step + periods.increments.cumsum()
            last_step = steps[rows[-1]]
    panel_index = panel_index._replace(is_complete=steps >= 0, times=waves, steps=steps)
    if not subgroups:
        return panel_index._replace(notes=tuple(group_notes[0]))
    return panel_index._replace(subgroup_codes=subgroups.codes, subgroup_notes=group_notes)


def _convert_group(
    panel_index: PanelIndex, column: pd.Series, rows: Ints, times: Times, notes: list[str]
) -> tuple[Ints, Periods]:
    """Return those of `rows` that have a period, sorted by cluster and time, and their periods."""
    name = str(column.name)
    if not times.is_in_days:
        times = decode_numbers(times.values, name, notes)
    series = np.zeros_like(rows) if panel_index.clusters is None else panel_index.clusters[rows]
    order = np.lexsort((times.values, series))
    rows, series, times = rows[order], series[order], times.select_rows(order)
    is_stray = find_stray_times(times.values)
    if (is_repeated := (np.diff(series) == 0) & (np.diff(times.values) == 0)).any():
        index = is_repeated.argmax()
        hint = f". {_STRAY_HINT}" if is_stray[index] else _format_repeat_hint(panel_index)
        raise DataError(
            f"The time {column.iloc[rows[index]]} occurs more than once in {name!r}{hint}"
        )

    waves, increments = convert_to_periods(times, series, name, notes)
    if not increments.all():
        index = increments.argmin()
        raise DataError(
            f"{name!r} has one row a day, but {column.iloc[rows[index - 1]]} and "
            f"{column.iloc[rows[index]]} fall on the same day{_format_repeat_hint(panel_index)}"
        )
    if is_stray.any():
        # The length of such a gap means nothing, and would take up the knots of the trend.
        is_gap = np.append(False, is_stray[1:] | is_stray[:-1])
        increments[is_gap] = increments[is_gap].clip(max=MAX_LAG + 1)
        values = _format_times(column, rows[is_stray])
        notes.append(Caveat(f"{name!r} holds {values}, far from its other times. {_STRAY_HINT}"))
    has_period = ~np.isnan(waves)
    if (is_off_calendar := ~has_period & ~is_stray).any():
        notes.append(
            f"Dropped for lack of a period in {name!r}: "
            f"{format_count(int(is_off_calendar.sum()), 'row')}, at "
            f"{_format_times(column, rows[is_off_calendar])}."
        )
    return rows[has_period], Periods(waves[has_period], increments[has_period])


def _format_repeat_hint(panel_index: PanelIndex) -> str:
    if panel_index.cluster_name:
        return f" within one {panel_index.cluster_name!r}. Average them, or name a finer cluster."
    return (
        ". If the rows come from several subjects or sites, name that column in cluster=. "
        "Otherwise average the rows of each time."
    )


def _format_times(column: pd.Series, rows: Ints) -> str:
    values = column.iloc[rows].drop_duplicates()
    return format_names([str(value).removesuffix(" 00:00:00") for value in values])

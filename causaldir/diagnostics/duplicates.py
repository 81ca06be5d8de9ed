"""Duplicate rows that were not excluded."""

from collections.abc import Iterator
from functools import partial

from causaldir.core.messages import format_count
from causaldir.core.verdicts import ReasonCode
from causaldir.diagnostics.finding import Finding, TestableFinding, make_reanalysis_test
from causaldir.diagnostics.hints import find_cluster_argument, format_literal
from causaldir.preprocessing.prepare import PreparedPair, find_pair_duplicates


def check_duplicates(prepared: PreparedPair) -> Iterator[TestableFinding]:
    """Find rows that coincide more often than rounding explains."""
    pair = prepared.pair
    if not (duplicates := find_pair_duplicates(pair, prepared.sample)):
        return
    if not pair.panel_index and (argument := find_cluster_argument(prepared, duplicates.cells)):
        hint = f"If they belong to one group, pass {argument}."
    else:
        columns = [*pair.x.columns, *pair.y.columns]
        if pair.adjustment:
            columns += sorted(pair.adjustment.column_names)
        if pair.panel_index:
            columns += pair.panel_index.cluster_columns
        literals = ", ".join(map(format_literal, dict.fromkeys(columns)))
        hint = f"If they are copies, analyse data.drop_duplicates([{literals}])."
    row_count = format_count(int(duplicates.mask.sum()), "row")
    finding = Finding(
        ReasonCode.REPEATED_ROWS,
        f"{row_count} repeat another, more than rounding explains",
        "without the repeats",
        hint,
        invalidates_tests=True,
    )
    test = make_reanalysis_test(partial(prepared.exclude_rows, duplicates.mask))
    yield TestableFinding(finding, test)

"""The `tiers` argument: background knowledge of the causal order of the columns."""

from typing import Any, NamedTuple

from causaldir.core.errors import ArgumentError
from causaldir.core.validation import check_list
from causaldir.formula.covariates import Adjustment
from causaldir.formula.listed_columns import Entry, ListedCovariate, ListReader


class TierContext(NamedTuple):
    """For a pair across tiers, the columns that could confound it without being adjusted for."""

    peers: list[ListedCovariate]
    """The other columns in the tier of the pair's earlier column."""
    tier_by_name: dict[str, int]


def read_tiers(reader: ListReader, tiers: Any) -> dict[Entry, int]:
    """Return the tier of each entry that `tiers` names."""
    tier_list = [] if isinstance(tiers, dict) else check_list("tiers", tiers)
    tier_by_entry: dict[Entry, int] = {}
    for tier, names in enumerate(tier_list):
        for name in check_list("tiers", names):
            if (entry := reader.find_entry(name)) in tier_by_entry:
                raise ArgumentError(f"{name!r} occurs twice in `tiers`. Give it one tier.")
            tier_by_entry[entry] = tier
    if len(set(tier_by_entry.values())) < 2:
        raise ArgumentError(
            "`tiers` must list at least two tiers, the earliest first, as in "
            '[["age", "sex"], ["smoking"], ["sbp"]].'
        )
    reader.dataset.check_unreserved(reader.get_positions(tier_by_entry), "in `tiers`")
    return tier_by_entry


def read_tier_covariates(
    reader: ListReader, tier_by_entry: dict[Entry, int]
) -> list[list[ListedCovariate]]:
    """Read the entries of each tier but the last as covariates."""
    return [
        [reader.read_covariate(entry) for entry in tier_by_entry if tier_by_entry[entry] == tier]
        for tier in range(max(tier_by_entry.values(), default=0))
    ]


def build_tier_adjustments(
    base: Adjustment | None, tier_covariates: list[list[ListedCovariate]]
) -> list[Adjustment | None]:
    """Build the adjustment of each tier, which holds the terms of `base` and the earlier tiers."""
    adjustments = [base]
    earlier: list[ListedCovariate] = []
    for covariates in tier_covariates:
        earlier += covariates
        adjustments.append(Adjustment.from_columns(earlier, base) if earlier else base)
    return adjustments

"""The grouping of rows, from `cluster`, `time`, `by` and any random intercept in `adjust`."""

import re
from collections.abc import Hashable
from typing import NamedTuple

from causaldir.core.errors import ArgumentError, FormulaError
from causaldir.formula.dataset import Dataset
from causaldir.formula.panel_index import (
    GroupingArguments,
    PanelIndex,
    list_cluster_columns,
    read_panel_index,
)
from causaldir.formula.parser import remove_escapes
from causaldir.formula.subgroups import Subgroups, read_subgroups

_NAME = r"`(?:[^`\\]|\\.)+`|[\w.]+"
# Matches lme4's `(1 | id)` and mgcv's `s(id, bs="re")`, which both mean `cluster="id"`,
# and their forms with several columns: `(1 | a/b)`, `(1 | a:b)` and `s(a, b, bs="re")`.
_RANDOM_EFFECT = re.compile(
    rf"""(?P<quoted>`(?:[^`\\]|\\.)+`|"[^"]*"|'[^']*')
    | (?P<operator>[~+])\s*(?:
        \(\s*1\s*\|\s*(?P<lme4>(?:{_NAME})(?:\s*[:/]\s*(?:{_NAME}))*)\s*\)
      | s\(\s*(?P<mgcv>(?:{_NAME})(?:\s*,\s*(?:{_NAME}))*)\s*,\s*bs\s*=\s*["']re["']\s*\)
      )\s*(?=\+|$)
    | (?P<unsupported>\||bs\s*=\s*["']re["'])""",
    re.VERBOSE,
)


class Grouping(NamedTuple):
    """The grouping arguments after evaluation on a dataset."""

    adjust: object
    """The formula without any random intercept, which becomes the cluster."""
    panel_index: PanelIndex | None
    subgroups: Subgroups | None


def read_grouping(dataset: Dataset, adjust: object, arguments: GroupingArguments) -> Grouping:
    """Read `cluster`, `time` and `by` from `arguments`, and any random intercept in `adjust`."""
    cluster = (
        None if arguments.cluster is None else list_cluster_columns(dataset, arguments.cluster)
    )
    adjust, cluster = split_random_effect(adjust, cluster)
    subgroups = None if arguments.by is None else read_subgroups(dataset, arguments.by)
    panel_index = read_panel_index(dataset, arguments._replace(cluster=cluster), subgroups)
    return Grouping(adjust, panel_index, subgroups)


def split_random_effect(
    adjust: object, cluster: list[Hashable] | None
) -> tuple[object, list[Hashable] | None]:
    """Return `adjust` without its random intercepts (None if no term remains), and the cluster.

    Nested intercepts give the columns of the innermost, whose clusters absorb the outer ones.
    """
    if not isinstance(adjust, str):
        return adjust, cluster
    terms: list[list[Hashable]] = []

    def remove_intercept(match: re.Match[str]) -> str:
        if match["unsupported"]:
            raise FormulaError(
                "The only random effect that `adjust` takes is an intercept, such as (1 | id), "
                '(1 | site/block) or s(id, bs="re"), added to the other terms. Slopes cannot be '
                "fitted."
                f"\n    {adjust:.100}"
            )
        if match["quoted"]:
            return match["quoted"]
        names = re.findall(_NAME, match["lme4"] or match["mgcv"])
        terms.append([remove_escapes(re.sub("^`|`$", "", name)) for name in names])
        return match["operator"].strip("+")

    fixed_terms = _RANDOM_EFFECT.sub(remove_intercept, adjust).strip()
    if not terms:
        return adjust, cluster
    if cluster is not None:
        terms.insert(0, cluster)
    innermost = max(terms, key=len)
    columns = list(dict.fromkeys(str(name) for term in terms for name in term))
    if len(columns) > len(innermost):
        raise ArgumentError(
            f"Only one cluster variable is supported, but `cluster` and `adjust` name "
            f"{columns}. If they are nested, pass cluster={columns} in their place. If they are "
            "crossed, keep one, and put the others in `adjust` as factors."
        )
    if fixed_terms == "~":
        return None, innermost
    return re.sub(r"^~\s*\+", "~", fixed_terms), innermost

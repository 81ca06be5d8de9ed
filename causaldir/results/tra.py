"""The result of TRA, with its copula clouds."""

import numpy as np

from causaldir.core.arrays import Floats
from causaldir.core.cached_property import cached_property
from causaldir.core.threads import limit_blas_threads
from causaldir.core.verdicts import DIRECTIONS
from causaldir.methods.tra.method import TraEvidence
from causaldir.results.formats.text import format_pvalue
from causaldir.results.scored import ScoredResult


class TraResult(ScoredResult):
    """The result of `tra`, whose help page lists the keys."""

    tp_forward: float
    tp_reverse: float
    p_forward: float
    p_reverse: float
    paper_score: float | None
    window: list[float]
    variant: str

    @cached_property
    def clouds(self) -> dict[str, Floats]:
        """The "forward" and "reverse" copula clouds of the first split: (predictor, residual)."""
        evidence = self._analysis.evidence
        assert isinstance(evidence, TraEvidence)
        with limit_blas_threads():
            ranks = evidence.compute_cloud_ranks(self.prepared_sample)
        return {
            direction: (np.column_stack([np.arange(len(rank)), rank]) + 1) / (len(rank) + 1)
            for direction, rank in zip(DIRECTIONS, ranks, strict=True)
        }

    def _get_title(self) -> str:
        if self.abstain != "copula":
            return super()._get_title()
        suffix = " on TRA-s" if self.variant == "tra-s" else ""
        return f"Topological residual asymmetry, copula-calibrated (TRA-C{suffix})"

    def _build_table(self) -> list[list[str]]:
        window = "[{:#.3g}, {:#.3g}]".format(*self.window)
        table = [["", "persistence", "p (uniform)", "MST window"]]
        for direction in DIRECTIONS:
            persistence, p_value = self[f"tp_{direction}"], self[f"p_{direction}"]
            table.append([self[direction], f"{persistence:.3f}", format_pvalue(p_value), window])
        return table

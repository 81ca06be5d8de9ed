"""The result of the HSIC independence test."""

import pandas as pd

from causaldir.core.messages import Caveat
from causaldir.formula.arrays import PairedArrays
from causaldir.independence.hsic.kernel_spec import KERNEL_PARAMETERS, KernelSpec
from causaldir.independence.hsic.permutation_test import HsicTestResult, StandardizedTestResult
from causaldir.independence.monte_carlo import describe_monte_carlo_error
from causaldir.results.base import Result
from causaldir.results.descriptions import (
    NO_RELATIONSHIP_CLAUSE,
    compute_min_pvalue,
    describe_data,
    format_permutation_settings,
)
from causaldir.results.formats.text import format_pvalue, format_pvalue_clause
from causaldir.results.summary import Summary


class HsicResult(Result):
    """The result of `hsic_test`, whose help page lists the keys."""

    verdict: str
    reason_code: str
    reason: str
    statistic: float
    p_value: float
    null_distribution: list[float]
    kernel_x: KernelSpec
    kernel_y: KernelSpec
    x: str
    y: str
    n: int
    n_dropped: int
    n_permutations: int
    method: str
    alpha: float
    seed: int

    def __init__(
        self,
        arrays: PairedArrays,
        outcome: HsicTestResult,
        standardized: StandardizedTestResult | None,
        alpha: float,
        seed: int,
    ) -> None:
        p_value = outcome.p_value
        p_clause = format_pvalue_clause(p_value)
        permutation_count = len(outcome.null_distribution)
        names = " and ".join(arrays.names)
        notes = [*arrays.notes]
        if standardized and standardized.p_value <= alpha:
            self.update(verdict="undecided", reason_code="unequal_scales")
            standardized_clause = format_pvalue_clause(standardized.p_value)
            self.reason = (
                f"The test of the columns as given ({p_clause}) is not evidence of independence: "
                f"it rejects once they are standardised ({standardized_clause})."
            )
            notes.append(_describe_unequal_scales(standardized.scale_ratios))
        elif p_value > alpha:
            self.update(verdict="undecided", reason_code="no_dependence_found")
            self.reason = (
                f"No dependence was found between {names} ({p_clause}). "
                f"{NO_RELATIONSHIP_CLAUSE}, or one too weak for this many rows."
            )
        else:
            self.update(verdict="dependent", reason_code="dependence_found")
            self.reason = f"{names} are dependent ({p_clause}). That says nothing about direction."
        self.update(statistic=outcome.statistic, p_value=p_value)
        self.null_distribution = outcome.null_distribution.tolist()
        self.kernel_x, self.kernel_y = outcome.kernels
        self.x, self.y = arrays.names
        self.update(
            n=len(arrays.x), n_dropped=arrays.dropped_count, n_permutations=permutation_count
        )
        self.update(method="hsic", alpha=alpha, seed=seed)
        test_notes = describe_monte_carlo_error("n_permutations", permutation_count, alpha, p_value)
        self.set_notes([*notes, *test_notes])

    def summary(self) -> Summary:
        """Summarise the verdict, the test and the kernels."""
        p_text = format_pvalue(self.p_value)
        if self.p_value == compute_min_pvalue(self):
            p_text += " (at floor)"
        return Summary(
            "Independence test (HSIC, permutation)",
            [*describe_data(self), ("verdict", f"{self.verdict}  ({self.reason_code})")],
            [[["HSIC", "p-value"], [f"{self.statistic:#.3g}", p_text]]],
            [self.reason, *self._format_note_paragraphs()],
            [
                _describe_kernel(self.x, self.kernel_x),
                _describe_kernel(self.y, self.kernel_y),
                format_permutation_settings(self),
            ],
        )

    def tidy(self) -> pd.DataFrame:
        """Return the test as one row."""
        keys = "method", "x", "y", "verdict", "statistic", "p_value", "n", "n_permutations", "seed"
        return pd.DataFrame([{key: self[key] for key in keys} | {"notes": " ".join(self.notes)}])

    glance = tidy


def _describe_unequal_scales(scale_ratios: dict[str, float]) -> Caveat:
    arguments = " and ".join(f"`{argument}`" for argument in scale_ratios)
    x, y = (
        f'scipy.stats.zscore(numpy.asarray({name}, float), nan_policy="omit")'
        if name in scale_ratios
        else name
        for name in ("x", "y")
    )
    return Caveat(
        f"The standard deviations of the columns of {arguments} differ by a factor of about "
        f"{round(max(scale_ratios.values()), 0):,.7g}, so the kernel nearly ignores the smaller "
        f"ones. Standardise them: hsic_test({x}, {y})."
    )


def _describe_kernel(variable_name: str, spec: KernelSpec) -> str:
    parameters = [f"{key} = {spec[key]:.4g}" for key in KERNEL_PARAMETERS[spec.type]]
    return f"Kernel on {variable_name}: {', '.join([spec.type, *parameters])}"

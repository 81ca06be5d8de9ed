"""The base class of the result of one method on one pair."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from causaldir.core.cached_property import cached_property
from causaldir.core.errors import DataError
from causaldir.core.regressor import Fit
from causaldir.core.sample import Sample
from causaldir.core.threads import limit_blas_threads
from causaldir.core.validation import check_bool
from causaldir.core.variable import Variable
from causaldir.core.verdicts import DIRECTIONS, ReasonCode
from causaldir.decision.analysis import Analysis
from causaldir.decision.decide import Decision
from causaldir.diagnostics.finding import Finding
from causaldir.effects.direction import (
    DirectedEffect,
    describe_lagged_effect,
    estimate_directed_effect,
)
from causaldir.formula.pair import Pair
from causaldir.preprocessing.prepare import restore_sample
from causaldir.regression.spline import SplineFit
from causaldir.results.base import Result
from causaldir.results.descriptions import (
    describe_data,
    format_finding_notes,
    format_withholding_reason,
)
from causaldir.results.effect_columns import add_effect_columns, describe_effect
from causaldir.results.formats.content import LabeledLine
from causaldir.results.formats.text import format_pvalue_clause
from causaldir.results.priors import (
    PRIOR_CODES,
    describe_prior,
    format_prior_reason,
    get_prior_keys,
)
from causaldir.results.structure import (
    ASSOCIATION_CAVEAT,
    ORDER_ADVICE,
    describe_granger_tests,
    format_order_reason,
    get_structure_keys,
)
from causaldir.results.summary import Summary

_GLANCE_KEYS = """method x y verdict reason_code score p_value p_forward p_reverse n n_dropped alpha
    seed probability_forward probability_reverse probability_neither p_association p_lag_forward
    p_lag_reverse n_set_aside adjust cluster n_clusters time lags level reason withheld k_forward
    k_reverse bs criterion regressor prior posterior_forward posterior_reverse""".split()
_KEY_PREFIX_BY_TIDY_COLUMN = {
    "statistic": "statistic",
    "p_value": "p",
    "independent": "independent",
    "edf": "edf",
    "curvature": "curvature",
    "probability": "probability",
    "posterior": "posterior",
    "p_lag": "p_lag",
}


class PairResult(Result):
    """The verdict on one pair.

    The keys hold built-in values. A result also stores its prepared sample in compact form, and
    computes fits and residuals from it on first use, so that thousands of results stay small.
    """

    method: str
    verdict: str
    reason_code: str
    reason: str
    x: str
    y: str
    forward: str
    reverse: str
    score: float | None
    p_value: float | None
    n: int
    n_dropped: int
    n_set_aside: int
    adjust: str | None
    alpha: float | None
    seed: int | None
    cluster: str | None
    time: str | None
    level: str | None
    n_clusters: int | None
    lags: int | None
    seasons: list[float] | None
    p_lag_forward: float | None
    p_lag_reverse: float | None
    lag_forward: int | None
    lag_reverse: int | None
    same_period: dict[str, Any] | None
    withheld: dict[str, str] | None

    def __init__(self, pair: Pair, analysis: Analysis) -> None:
        self._pair = pair.clear_cache()
        self._analysis = analysis
        x, y = pair.x.name, pair.y.name
        preparation = analysis.preparation
        candidate = analysis.decision.withheld or analysis.decision
        self.update(verdict=None, reason_code=None, reason=None, x=x, y=y)
        self.update(forward=f"{x} -> {y}", reverse=f"{y} -> {x}", method=analysis.method)
        self.update(analysis.evidence.get_result_keys(), **analysis.settings)
        self._set_decision(candidate.before_order or candidate)
        if analysis.assessment.rule_result:
            self.update(analysis.assessment.rule_result.result_keys)
        self.update(n=preparation.row_count, n_set_aside=preparation.excluded_count)
        self.n_dropped = len(pair.index) - self.n - self.n_set_aside
        self.adjust = pair.adjustment.text if pair.adjustment else None
        self.update(get_structure_keys(pair.panel_index, preparation.structure))
        self.update(same_period=None, withheld=None)
        prior_update = analysis.assessment.prior_update
        if "probability_forward" in self:
            self.update(get_prior_keys(prior_update))
        if prior_update and self.reason_code in PRIOR_CODES:
            association = self["p_association"] and self._format_association()
            self.reason = format_prior_reason(self, prior_update, association)
        else:
            self.reason = self._format_reason()
        if candidate.before_order:
            self._report_order(candidate)
        if analysis.decision.finding:
            self._report_finding(analysis.decision, analysis.decision.finding)
        finding_notes = format_finding_notes(analysis.assessment.sensitivities)
        self.set_notes([*finding_notes, *preparation.notes, *analysis.notes])

    def _set_decision(self, decision: Decision) -> None:
        self.update(verdict=decision.verdict.value, reason_code=decision.reason_code.value)
        self.update(p_value=decision.p_value, p_association=decision.p_association)

    def _report_order(self, decision: Decision) -> None:
        """Replace the method's decision by `decision`, which uses known order or time order."""
        structure = self._analysis.preparation.structure
        if not structure.known_order:
            keys = ("verdict", "reason_code", "reason", "p_value")
            self.same_period = {key: self[key] for key in keys}
            self.reason = f"Neither past gives an arrow by itself. Within a period: {self.reason}"
        self._set_decision(decision)
        association_clause = self._format_association()
        alpha = self._analysis.assessment.alpha
        self.reason = format_order_reason(self, structure, association_clause, alpha) or self.reason

    def _report_finding(self, decision: Decision, finding: Finding) -> None:
        """Move the current verdict to `withheld`, and replace it by `decision`."""
        self.withheld = {"verdict": self.verdict, "reason_code": self.reason_code}
        self.reason = self._format_withholding_reason(finding)
        self._set_decision(decision)

    def _format_withholding_reason(self, finding: Finding) -> str:
        return format_withholding_reason(self[self.verdict], finding)

    def _format_association(self) -> str:
        """Quote the p-value of association, with a proviso if the rows seem to be dependent."""
        proviso = ", valid only for independent rows" if self.has_dependent_rows else ""
        return format_pvalue_clause(self["p_association"]) + proviso

    @cached_property
    def fits(self) -> dict[str, Any]:
        """The "forward" and "reverse" models, fitted to all the rows in use.

        Every method that takes `X` reads a data frame by its original columns, and applies the
        formula's transforms. In an array, feature 0 is the transformed predictor; the smoothed
        covariates follow, and then the columns of the parametric terms. A custom `regressor` takes
        only feature 0 in an array, and then omits the covariates' terms.
        """
        from causaldir.results.fits.gam import convert_to_pygam

        with limit_blas_threads():
            models = [
                convert_to_pygam(fit) if isinstance(fit, SplineFit) else fit.get_model()
                for fit in self.regression_fits
            ]
        return dict(zip(DIRECTIONS, models, strict=True))

    def summary(self, details: bool = False) -> Summary:
        """Summarise the verdict and what it rests on.

        For the default method, `details` adds the score, the fitted curves and the calibration.
        The summaries of the other methods always have their details.
        """
        return self._build_summary(check_bool("details", details))

    def tidy(self) -> pd.DataFrame:
        """Return one row for each direction. Quantities that the method lacks are missing.

        The last columns hold the effect of the predictor on the response, as `estimate_effect`
        gives it by default. It is causal only in the true direction.
        """
        frame = pd.DataFrame(
            {
                "method": self.method,
                "direction": DIRECTIONS,
                "predictor": (self.x, self.y),
                "response": (self.y, self.x),
            }
        )
        for column, prefix in _KEY_PREFIX_BY_TIDY_COLUMN.items():
            values = [self.get(f"{prefix}_{direction}") for direction in DIRECTIONS]
            frame[column] = pd.Series(values, dtype="boolean" if column == "independent" else float)
        shared_values = {key: self[key] for key in ("n", "adjust", "cluster", "time")}
        is_chosen = [self.verdict == direction for direction in DIRECTIONS]
        frame = frame.assign(chosen=is_chosen, **shared_values, notes=" ".join(self.notes))
        return add_effect_columns(frame, list(map(self.get_effect, DIRECTIONS)))

    def glance(self) -> pd.DataFrame:
        """Return one row, with the same columns for every method."""
        row = {key: self.get(key) for key in _GLANCE_KEYS} | {"notes": " ".join(self.notes)}
        row["withheld"] = self.withheld and self.withheld["verdict"]
        row = {key: np.nan if value is None else value for key, value in row.items()}
        return pd.DataFrame([row])

    def augment(self) -> pd.DataFrame:
        """Return both variables and each direction's fitted values and residuals, by input row.

        The index is that of the input. Incomplete and excluded rows have missing values, as under
        R's `na.exclude`. In an analysis of cluster means, each row has the values of its cluster.
        """
        names = [self.x, self.y]
        columns = [self._pair.x.values, self._pair.y.values]
        samples = self.prepared_sample.orientations
        for direction, sample, fit in zip(DIRECTIONS, samples, self.regression_fits, strict=True):
            names += [f"fitted_{direction}", f"residual_{direction}"]
            row_clusters = sample.row_clusters
            for values in (sample.response.values - fit.residuals, fit.residuals):
                column = np.full(len(self._pair.index), np.nan)
                column[sample.rows] = values if row_clusters is None else values[row_clusters]
                columns.append(column)
        return pd.DataFrame(np.column_stack(columns), index=self._pair.index, columns=names)

    @cached_property
    def prepared_sample(self) -> Sample:
        """The sample that the method analysed, rebuilt from its compact form.

        :meta private:
        """
        return restore_sample(self._pair.clear_cache(), self._analysis.preparation)

    @property
    def has_regression_fits(self) -> bool:
        """Whether the method fitted regressions, without which `regression_fits` raises.

        :meta private:
        """
        return bool(self._analysis.evidence.regressors)

    @cached_property
    def regression_fits(self) -> list[Fit]:
        """The forward and reverse fits, which `fits`, `augment` and the plots share.

        :meta private:
        """
        regressors = self._analysis.evidence.regressors
        if not regressors:
            raise DataError(
                f"{self.x!r} or {self.y!r} has only 2 values or is nominal, so nothing was fitted. "
                "`fits`, augment() and plot() need at least 3 ordered values in each variable. "
                "The result of estimate_effect() has a plot for every type."
            )
        samples = self.prepared_sample.orientations
        with limit_blas_threads():
            return [
                regressor.fit(sample) for regressor, sample in zip(regressors, samples, strict=True)
            ]

    def get_effect(
        self, direction: str, variables: dict[str, Variable] | None = None
    ) -> DirectedEffect:
        """Return the effect along `direction`, which is fitted on the first call.

        `variables` is as in `copy_with_shared_variables`.

        :meta private:
        """
        if direction not in self._effects:
            pair = self._share_variables({} if variables is None else variables)
            self._effects[direction] = self._estimate_effect(pair, DIRECTIONS.index(direction))
        return self._effects[direction]

    @cached_property
    def _effects(self) -> dict[str, DirectedEffect]:
        return {}

    def _estimate_effect(self, pair: Pair, orientation: int) -> DirectedEffect:
        preparation = self._analysis.preparation
        structure = preparation.structure
        candidate = self._analysis.decision.withheld or self._analysis.decision
        if candidate.reason_code == ReasonCode.TIME_ORDER and not structure.known_order:
            orientation = DIRECTIONS.index(candidate.verdict)
            lag = structure.granger_results[orientation].lag
            return describe_lagged_effect(pair, orientation, lag)
        findings = (finding for finding, _ in self._analysis.assessment.sensitivities)
        finding = next((finding for finding in findings if finding.invalidates_tests), None)
        return estimate_directed_effect(pair, preparation, orientation, finding)

    @property
    def has_dependent_rows(self) -> bool:
        """Whether a finding suggests dependent, repeated or clustered rows.

        :meta private:
        """
        sensitivities = self._analysis.assessment.sensitivities
        return any(finding.invalidates_tests for finding, _ in sensitivities)

    def copy_with_shared_variables(self, variables: dict[str, Variable]) -> Self:
        """Return a copy that takes its variables from `variables`, adding those that are absent.

        The pairs of one data frame thereby share the cache of each column.

        :meta private:
        """
        sample = restore_sample(self._share_variables(variables), self._analysis.preparation)
        result = self.copy()
        vars(result)["prepared_sample"] = sample  # `AttributeDict` forbids assigning to a property
        return result

    def _share_variables(self, variables: dict[str, Variable]) -> Pair:
        """Return the pair with its variables from `variables`, so that `self` caches nothing."""
        pair = self._pair.clear_cache()
        x, y = (variables.setdefault(variable.name, variable) for variable in (pair.x, pair.y))
        return replace(pair, x=x, y=y)

    def _format_reason(self) -> str:
        raise NotImplementedError

    def _build_summary(self, details: bool) -> Summary:
        raise NotImplementedError

    def _build_facts(self, evidence_lines: Sequence[LabeledLine] = ()) -> list[LabeledLine]:
        """Describe the data, the verdict, `evidence_lines`, the prior, the effect and the lags."""
        x, y = self._pair.x, self._pair.y
        facts = describe_data(self, (x.type, y.type))
        verdict = f"undecided  ({self.reason_code})"
        if self.verdict != "undecided":
            verdict = f"{self[self.verdict]}  ({self.verdict}; {self.reason_code})"
        facts += [("verdict", verdict), *evidence_lines]
        facts += describe_prior(self, self._analysis.assessment.prior_update)
        if self.verdict != "undecided":
            cause, response = (x, y) if self.verdict == "forward" else (y, x)
            effect = self.get_effect(self.verdict)
            facts.append(("effect", describe_effect(effect, cause, response)))
        return [*facts, *describe_granger_tests(self, self._analysis.preparation.structure)]

    def _get_advice(self, advice_by_code: Mapping[str, str]) -> list[str]:
        """Return the paragraph that follows the reason, if any, given the method's advice."""
        if self.withheld:
            return []
        is_assumed = self.reason_code == ReasonCode.PRIOR_KNOWLEDGE
        if is_assumed or self._analysis.preparation.structure.known_order:
            return [] if self.verdict == "undecided" else [ASSOCIATION_CAVEAT]
        advice = {**advice_by_code, **ORDER_ADVICE}.get(self.reason_code)
        return [advice] if advice else []

    def __getstate__(self) -> dict[str, Any]:
        """Omit the cached sample, fits and effects from pickles and copies."""
        return {"_pair": self._pair, "_analysis": self._analysis, "_caveats": self._caveats}

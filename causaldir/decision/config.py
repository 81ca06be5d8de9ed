"""The configuration of an analysis, validated before any data are read."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple, Self

from causaldir.core.errors import ArgumentError
from causaldir.core.evidence import AssociationEvidence, Evidence
from causaldir.core.method import Method, MethodMetadata
from causaldir.core.parallel import Workers
from causaldir.core.sample import Sample
from causaldir.core.validation import (
    check_bool,
    check_fraction,
    check_list,
    check_option,
    format_suggestion,
)
from causaldir.core.verdicts import ReasonCode
from causaldir.decision.assessment import Assessment, RuleResult
from causaldir.decision.identifiability import check_identifiability
from causaldir.decision.prior import update_prior
from causaldir.decision.rules.base import Rule
from causaldir.decision.rules.registry import RULES, SELECTABLE_RULES, read_resampling_options
from causaldir.formula.pair import check_smoothable
from causaldir.formula.priors import Priors
from causaldir.independence.association import ASSOCIATION_ALPHA
from causaldir.independence.conditional import compute_association_pvalue
from causaldir.methods.anm import FAST_REML
from causaldir.methods.registry import DEFAULT_METHOD, REGISTRY, RULE_BY_METHOD_NAME, select_variant
from causaldir.methods.user_score import UserScore, get_method_name
from causaldir.regression.smoothing_search import CRITERIA
from causaldir.regression.spline import make_default_regressors

_RESAMPLING_OPTIONS = ("n_subsamples", "n_bootstrap", "n_jobs", "progress")
# The numbers of splits and subsamples are adaptive only if all of these are omitted or None.
_ADAPTIVE_OPTIONS = ("repeats", "n_subsamples", "regressor")
OPTION_NAMES = (
    *dict.fromkeys(
        option.name for method_type in REGISTRY.values() for option in fields(method_type)
    ),
    *_RESAMPLING_OPTIONS,
    *("abstain", "variant", "published"),
)
"""Every keyword that `read_config` accepts for some method, besides `alpha` and `check`."""
# The keys of the default method's results that are None if no method ran.
_METHOD_KEYS = (
    *("n_subsamples", "n_bootstrap", "seed", "threshold"),
    *("probability_forward", "probability_reverse", "probability_neither"),
)
_RESAMPLING_FACTOR = 3  # multiplies the splits and subsamples of a score near its threshold
_REFINABLE_CODES = (ReasonCode.SCORE_FORWARD, ReasonCode.SCORE_REVERSE, ReasonCode.UNSTABLE)


class Measurement(NamedTuple):
    """The evidence and the assessment of one sample under one configuration."""

    evidence: Evidence
    assessment: Assessment
    settings: dict[str, Any]
    """The settings as they were applied, as keys of the result."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class AnalysisConfig(ABC):
    """The procedure that measures the samples of an analysis."""

    name: str
    check: bool
    """Whether the exclusions and the diagnostics apply."""

    @property
    @abstractmethod
    def metadata(self) -> MethodMetadata:
        """The description of the method in a summary."""

    @property
    def applies_exclusions(self) -> bool:
        """Whether placeholders, copies and singletons are excluded."""
        return self.check

    @property
    def needs_exchangeable_rows(self) -> bool:
        """Whether a finding that invalidates tests withholds any outcome, directed or not."""
        return False

    @property
    def is_batched(self) -> bool:
        """Whether samples are faster in batches, in compiled code that releases the GIL."""
        return False

    @abstractmethod
    def measure_samples(self, samples: Sequence[Sample], seeds: Sequence[int]) -> list[Measurement]:
        """Measure each of `samples` with its seed."""

    def with_resolution(self, draw_count: int, p_value: float, row_count: int) -> Self | None:
        """Return a copy with `draw_count` draws, if fewer draws leave `p_value` at its minimum."""
        return None


@dataclass(frozen=True)
class TierConfig(AnalysisConfig):
    """The test of association alone, for a pair whose direction `tiers` determines."""

    alpha: float

    @property
    def metadata(self) -> MethodMetadata:
        return MethodMetadata("Direction from background knowledge", "the tiers are right", "")

    def measure_samples(self, samples: Sequence[Sample], seeds: Sequence[int]) -> list[Measurement]:
        return [_measure_association(sample, self.alpha, self.check) for sample in samples]


@dataclass(frozen=True)
class MethodConfig(AnalysisConfig):
    """A method with its options and its abstention rule."""

    method: Method
    rule: Rule
    rejects_other_types: bool = False
    """Whether a type that the method does not accept is an error, and not an undecided pair."""
    priors: Priors = field(default_factory=dict)

    @property
    def metadata(self) -> MethodMetadata:
        return self.method.metadata

    @property
    def applies_exclusions(self) -> bool:
        return self.check and not self.rule.is_permutation_test

    @property
    def needs_exchangeable_rows(self) -> bool:
        return self.rule.is_permutation_test

    @property
    def is_batched(self) -> bool:
        return self.method.is_batched

    def with_workers(self, workers: Workers) -> Self:
        """Return a copy whose rule runs its draws on `workers`."""
        return replace(self, rule=self.rule.with_workers(workers))

    def with_priors(self, priors: Priors) -> Self:
        """Return a copy that updates `priors`. Raise `ArgumentError` if its method cannot."""
        if not self.method.has_probabilities:
            raise ArgumentError(
                f'Method "{self.name}" gives no probabilities, so it cannot use `prior`. Omit '
                f'`prior`, or use method="{DEFAULT_METHOD}".'
            )
        return replace(self, priors=priors)

    def with_resolution(self, draw_count: int, p_value: float, row_count: int) -> Self | None:
        if rule := self.rule.with_resolution(draw_count, p_value, row_count):
            return replace(self, rule=rule)
        if method := self.method.with_resolution(draw_count, p_value, row_count):
            return replace(self, method=method)
        return None

    def measure_samples(self, samples: Sequence[Sample], seeds: Sequence[int]) -> list[Measurement]:
        indices = [i for i, sample in enumerate(samples) if self.method.accepts_sample(sample)]
        accepted = self._measure_accepted(
            [samples[i] for i in indices], [seeds[i] for i in indices]
        )
        measurement_by_index = dict(zip(indices, accepted, strict=True))
        return [
            self._add_prior(measurement_by_index.get(i) or self._measure_other_type(sample), sample)
            for i, sample in enumerate(samples)
        ]

    def _add_prior(self, measurement: Measurement, sample: Sample) -> Measurement:
        prior = self.priors.get((sample.predictor.name, sample.response.name))
        if prior is None:
            return measurement
        update = update_prior(prior, measurement.evidence, self.rule.alpha)
        return measurement._replace(assessment=measurement.assessment._replace(prior_update=update))

    def _measure_other_type(self, sample: Sample) -> Measurement:
        """Test only the association of `sample`, whose types the method does not accept."""
        if self.rejects_other_types:
            for variable in sample.variables:
                check_smoothable(variable)
        measurement = _measure_association(sample, self.rule.alpha, self.check)
        is_associated = sample.get_or_compute(compute_association_pvalue) <= ASSOCIATION_ALPHA
        code = ReasonCode.UNSUPPORTED_TYPE if is_associated else ReasonCode.NO_ASSOCIATION
        return measurement._replace(
            assessment=measurement.assessment._replace(unidentifiable_code=code)
        )

    def _measure_accepted(self, samples: list[Sample], seeds: list[int]) -> list[Measurement]:
        if not samples:
            return []
        for sample in samples:
            self.rule.check_cost(sample.n)
        is_checked = self.method.needs_identifiability and not self.rule.is_forced
        codes = [
            sample.get_or_compute(check_identifiability) if is_checked else None
            for sample in samples
        ]
        evidence = self.method.compute_evidence_batch(samples, seeds)
        return list(map(self._measure_sample, samples, seeds, evidence, codes))

    def _measure_sample(
        self, sample: Sample, seed: int, evidence: Evidence, unidentifiable_code: ReasonCode | None
    ) -> Measurement:
        config = self
        result = self.rule.evaluate_evidence(evidence, sample, seed)
        while not unidentifiable_code and (
            refined := config._with_more_resampling(evidence, result, sample)
        ):
            config = refined
            evidence = config.method.compute_evidence(sample, seed)
            result = config.rule.evaluate_evidence(evidence, sample, seed)

        method, rule = config.method, config.rule
        notes = [*evidence.notes, *result.notes]
        if not unidentifiable_code:
            if not rule.is_forced:
                code = method.check_assumptions(evidence, sample, result.reason_code, self.check)
                result = result._replace(reason_code=code or result.reason_code)
            notes += method.find_caveats(evidence, sample, result.reason_code, self.check)
        p_association = None
        if sample.structure.known_order or not rule.is_forced:
            p_association = sample.get_or_compute(compute_association_pvalue)
        is_random = bool(rule.draw_count) or method.is_randomized(sample)
        settings = {"check": self.check, **rule.get_settings(), "seed": seed if is_random else None}
        assessment = Assessment(
            unidentifiable_code, result, p_association, sample.structure, rule.alpha, rule.is_forced
        )
        return Measurement(
            evidence.drop_row_data(), assessment, settings | evidence.settings, tuple(notes)
        )

    def _with_more_resampling(
        self, evidence: Evidence, result: RuleResult, sample: Sample
    ) -> Self | None:
        """Return a copy with more splits and subsamples, if another seed could change `result`."""
        rule = self.rule.with_more_draws(result, _RESAMPLING_FACTOR)
        if not rule or result.reason_code not in _REFINABLE_CODES:
            return None
        threshold = result.result_keys["threshold"]
        method = self.method.extend_repeats(
            evidence, sample, threshold, _RESAMPLING_FACTOR, rule.draw_count, self.check
        )
        return replace(self, method=method, rule=rule) if method else None


def _measure_association(sample: Sample, alpha: float, check: bool) -> Measurement:
    """Test the association of `sample`, without a method."""
    is_smoothable = not any(variable.is_categorical for variable in sample.variables)
    # The regressors only describe the data, and do not affect the verdict.
    regressors = make_default_regressors(sample) if is_smoothable else ()
    p_association = sample.get_or_compute(compute_association_pvalue)
    settings = {"abstain": "association", "alpha": alpha, "check": check}
    return Measurement(
        AssociationEvidence(score=None, regressors=regressors),
        Assessment(None, None, p_association, sample.structure, alpha),
        settings | dict.fromkeys(_METHOD_KEYS),
    )


def read_config(
    method: object,
    abstain: object = "auto",
    alpha: object = None,
    check: object = True,
    **options: Any,
) -> MethodConfig:
    """Validate the arguments of an analysis. `method` is a function or a case-insensitive name."""
    method_type: type[Method]
    fixed_options = {}
    if callable(method):
        name, method_type = get_method_name(method), UserScore
        fixed_options["function"] = method
        default_rule = method_type.default_rule
    else:
        lowercase_name = method.lower() if isinstance(method, str) else method
        if isinstance(method, str) and method in (*CRITERIA, FAST_REML):
            raise ArgumentError(
                f'"{method}" is a smoothing criterion, but `method` selects the causal method. '
                f'Omit it, or call direction_test(data, "y ~ x", method="{method}").'
            )
        name = check_option("method", lowercase_name, REGISTRY)
        method_type, options = select_variant(name, options)
        default_rule = RULE_BY_METHOD_NAME.get(name, method_type.default_rule)
    rule_type = RULES[_select_rule(name, abstain, method_type) or default_rule]

    field_names = [item.name for item in fields(method_type) if item.name not in fixed_options]
    valid_names = [*field_names, *(_RESAMPLING_OPTIONS if method_type.has_score else ())]
    if unknown_names := [option for option in options if option not in valid_names]:
        raise ArgumentError(
            f'Method "{name}" has no option `{unknown_names[0]}`. '
            f"It takes: {', '.join(valid_names)}.{_suggest_option(unknown_names[0], valid_names)}"
        )
    options = {
        option: value
        for option, value in options.items()
        if value is not None or option not in _ADAPTIVE_OPTIONS
    }
    is_adaptive = not any(option in options for option in _ADAPTIVE_OPTIONS)
    method_options = {option: options.pop(option) for option in field_names if option in options}
    resampling = read_resampling_options(**options)._replace(
        stops_early=method_type.allows_checks, is_adaptive=is_adaptive and method_type.allows_checks
    )
    significance_level = (
        method_type.default_alpha if alpha is None else check_fraction("alpha", alpha)
    )
    is_checked = check_bool("check", check) and method_type.allows_checks
    return MethodConfig(
        name,
        is_checked and not rule_type.is_forced,
        method_type(**fixed_options, **method_options),
        rule_type.from_options(significance_level, resampling),
    )


def _suggest_option(option: str, valid_names: list[str]) -> str:
    """Name a method that takes `option`, or else the `valid_names` that are similar to it."""
    for name, method_type in REGISTRY.items():
        if any(item.name == option for item in fields(method_type)):
            return f' Omit it, or select a method that takes it, such as method="{name}".'
    return format_suggestion(option, valid_names)


def _select_rule(name: str, abstain: object, method_type: type[Method]) -> str | None:
    """Return the name of the rule that `abstain` asks for, or None for the method's default."""
    if abstain is None or check_option("abstain", abstain, ("auto", *SELECTABLE_RULES)) == "auto":
        return None
    if not method_type.has_score:
        raise ArgumentError(
            f'Method "{name}" has no score, so abstain="{abstain}" cannot apply: the smaller of '
            'its two p-values is not a direction. For a version with a score, pass method="resit".'
        )
    return str(abstain)


def read_configs(
    methods: Any, function_rule: str = "auto", **shared_arguments: Any
) -> list[MethodConfig]:
    """Read `methods`: names and functions, or a dict of those or of `orient`'s arguments by label.

    A function whose `abstain` is "auto" gets the rule `function_rule`.
    """
    has_labels = isinstance(methods, Mapping)
    entries = methods.items() if has_labels else enumerate(check_list("methods", methods))
    configs = []
    for label, method in entries:
        arguments = {"method": DEFAULT_METHOD, "abstain": "auto", **shared_arguments}
        arguments |= method if isinstance(method, Mapping) else {"method": method}
        if callable(arguments["method"]) and arguments["abstain"] in ("auto", None):
            arguments["abstain"] = function_rule
        config = read_config(**arguments).with_workers(Workers())
        configs.append(replace(config, name=str(label)) if has_labels else config)
    if not configs:
        raise ArgumentError("`methods` is empty. Pass at least one method.")
    names = [config.name for config in configs]
    if duplicate_names := [name for name in names if names.count(name) > 1]:
        raise ArgumentError(
            f"Two of `methods` have the same name, {duplicate_names[0]!r}. Pass a dict with a "
            "distinct label for each."
        )
    return configs

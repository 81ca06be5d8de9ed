"""The abstention rules by name, and the validation of their options."""

from causaldir.core.validation import MAX_DRAWS, check_integer, check_workers
from causaldir.decision.rules.base import ForcedRule, ResamplingOptions, Rule
from causaldir.decision.rules.direct import ProbabilityRule, StandardErrorRule
from causaldir.decision.rules.independence import IndependenceRule
from causaldir.decision.rules.resampled import CopulaRule, StabilityRule

RULES: dict[str, type[Rule]] = {
    rule.name: rule
    for rule in (
        StabilityRule,
        CopulaRule,
        ForcedRule,
        StandardErrorRule,
        ProbabilityRule,
        IndependenceRule,
    )
}
SELECTABLE_RULES = ("stability", "copula", "never")
"""The rules that `abstain` can select."""

_DEFAULTS = ResamplingOptions()
_MIN_SUBSAMPLES = 5


def read_resampling_options(
    n_subsamples: object = _DEFAULTS.n_subsamples,
    n_bootstrap: object = _DEFAULTS.n_bootstrap,
    n_jobs: object = None,
    progress: object = True,
) -> ResamplingOptions:
    """Validate the options of the rules that resample."""
    return ResamplingOptions(
        check_integer("n_subsamples", n_subsamples, _MIN_SUBSAMPLES, MAX_DRAWS),
        check_integer("n_bootstrap", n_bootstrap, 1, MAX_DRAWS),
        check_workers(n_jobs, progress),
    )

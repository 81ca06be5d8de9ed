"""The effect along one direction of a pair that was analysed, as one number."""

from typing import NamedTuple

import numpy as np

from causaldir.core.errors import CausaldirError
from causaldir.core.sample import Sample
from causaldir.core.threads import limit_blas_threads
from causaldir.diagnostics.finding import Finding
from causaldir.effects.calls import format_effect_call, format_level_indicator, format_term
from causaldir.effects.contrasts import Contrast, get_default_contrasts
from causaldir.effects.estimation import (
    EffectEstimate,
    check_overlap,
    compute_adjusted_curve,
    estimate_contrasts,
    select_effect_sample,
)
from causaldir.effects.model import EffectModel
from causaldir.formula.pair import Pair
from causaldir.preprocessing.prepare import Preparation

CONF_LEVEL = 0.95


class DirectedEffect(NamedTuple):
    """The default contrast of one direction. It holds no rows."""

    estimate: EffectEstimate | None
    """None if one number does not describe the effect, or if the fit failed."""
    notes: tuple[str, ...] = ()
    """Why the estimate is missing and what to call, or why it may mislead."""
    contrast: Contrast | None = None


def estimate_directed_effect(
    pair: Pair, preparation: Preparation, orientation: int, finding: Finding | None
) -> DirectedEffect:
    """Estimate the effect of x on y, or with `orientation` 1 of y on x.

    `finding` is one that invalidates tests, if any. A fit that fails gives a note, not an error.
    """
    if note := _describe_nominal_variable(pair, orientation):
        return DirectedEffect(None, (note,))
    if preparation.has_too_few_rows:
        return DirectedEffect(None, ("No effect was estimated, since too few rows are left.",))
    try:
        with limit_blas_threads(), np.errstate(under="ignore"):
            sample = select_effect_sample(pair, preparation, orientation)
            (contrast,) = get_default_contrasts(sample.predictor)
            estimate, notes = _estimate_contrast(sample, contrast)
    except (CausaldirError, np.linalg.LinAlgError) as error:
        return DirectedEffect(None, (f"No effect was estimated. {error}",))
    if finding:
        estimate = estimate.withhold_interval()
        notes.insert(0, f"The interval of the effect is withheld ({finding.reason_code}).")
    return DirectedEffect(estimate, tuple(notes), contrast)


def describe_lagged_effect(pair: Pair, orientation: int, lag: int) -> DirectedEffect:
    """Return no estimate, and the call for the effect after `lag` periods."""
    cause, effect = (pair.y, pair.x) if orientation else (pair.x, pair.y)
    response = format_term(effect)
    call = format_effect_call(pair, response, f"lag({format_term(cause)}, {lag})")
    return DirectedEffect(None, (f"The direction rests on a lag. For its effect call {call}.",))


def _describe_nominal_variable(pair: Pair, orientation: int) -> str | None:
    cause, effect = (pair.y, pair.x) if orientation else (pair.x, pair.y)
    if effect.is_nominal:
        call = format_effect_call(pair, format_level_indicator(effect), format_term(cause))
        return f"{effect.name!r} is nominal. For the effect on one level call {call}."
    if cause.is_nominal:
        call = format_effect_call(pair, format_term(effect), format_term(cause))
        return f"{cause.name!r} is nominal. For the effect of each level call {call}."
    return None


def _estimate_contrast(sample: Sample, contrast: Contrast) -> tuple[EffectEstimate, list[str]]:
    model = EffectModel(sample)
    (estimate,) = estimate_contrasts(model, [contrast], CONF_LEVEL)
    notes = [str.__str__(caveat) for caveat in check_overlap(sample)]
    if compute_adjusted_curve(model, CONF_LEVEL).has_turning_point:
        notes.append("The curve both rises and falls, which one contrast hides.")
    return estimate, notes

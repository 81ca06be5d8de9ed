"""The steps from a pair to the record of its effect."""

from typing import NamedTuple

from causaldir.core.errors import DataError
from causaldir.core.messages import Caveat
from causaldir.core.sample import Sample
from causaldir.core.verdicts import ReasonCode
from causaldir.diagnostics.checks import iter_findings
from causaldir.diagnostics.finding import Finding
from causaldir.diagnostics.misspecification import describe_small_bases
from causaldir.effects.contrasts import get_default_contrasts, read_contrast
from causaldir.effects.estimation import (
    AdjustedCurve,
    EffectEstimate,
    check_contrast_range,
    check_overlap,
    check_response_type,
    compute_adjusted_curve,
    estimate_contrasts,
    select_effect_sample,
)
from causaldir.effects.model import EffectModel
from causaldir.formula.pair import Pair
from causaldir.preprocessing.prepare import Preparation, PreparedPair, prepare_pair


class EffectAnalysis(NamedTuple):
    """The effect of x on y in one sample. It holds no rows."""

    preparation: Preparation
    estimates: list[EffectEstimate]
    curve: AdjustedCurve
    family: str
    link: str
    edf: float
    """Of the term in x."""
    finding: Finding | None
    """The finding that withholds the intervals, if any."""
    notes: tuple[str, ...]


def analyze_effect(pair: Pair, contrast: object, conf_level: float, check: bool) -> EffectAnalysis:
    """Estimate `contrast`, or the default contrasts if it is None."""
    check_response_type(pair.y)
    prepared = prepare_pair(pair, apply_exclusions=check)
    if prepared.preparation.has_too_few_rows:
        raise DataError(
            f"{' '.join(prepared.preparation.notes)} Too few rows or values are left without "
            "them. If they are real measurements, pass check=False."
        )
    sample = prepared.sample
    if sample.row_clusters is not None:
        sample = select_effect_sample(pair, prepared.preparation)
    x = sample.predictor
    contrasts = get_default_contrasts(x) if contrast is None else [read_contrast(x, contrast)]
    model = EffectModel(sample)
    estimates = estimate_contrasts(model, contrasts, conf_level)
    curve = compute_adjusted_curve(model, conf_level)

    overlap_caveats = check_overlap(sample)
    finding, notes = _run_checks(prepared, has_overlap=not overlap_caveats) if check else (None, [])
    if finding:
        estimates = [estimate.withhold_interval() for estimate in estimates]
        curve = curve.withhold_interval()
    notes += [*check_contrast_range(x, contrasts[0]), *overlap_caveats]
    if curve.has_turning_point:
        notes.append(describe_turning_point(sample))
    notes += [*prepared.preparation.notes, *model.notes]
    family = model.family
    return EffectAnalysis(
        prepared.preparation,
        estimates,
        curve,
        family.name,
        family.link_name,
        model.exposure_edf,
        finding,
        tuple(notes),
    )


def describe_turning_point(sample: Sample) -> str:
    """Say that one contrast does not summarise the curve of `sample`."""
    return (
        f"The mean of {sample.response.name!r} both rises and falls with "
        f"{sample.predictor.name!r}, which one contrast hides. plot() shows the curve."
    )


def _run_checks(prepared: PreparedPair, has_overlap: bool) -> tuple[Finding | None, list[str]]:
    """Return the finding that invalidates the intervals, if any, and the notes of the checks.

    Without overlap, a more flexible covariate term would absorb x, so none is suggested.
    """
    notes = describe_small_bases(prepared.sample) if has_overlap else []
    if not (first := next(iter_findings(prepared), None)):
        return None, notes
    finding = first.finding  # those that invalidate tests come first
    if finding.invalidates_tests:
        return finding, [Caveat(f"{finding.description}. {finding.hint}"), *notes]
    if finding.reason_code == ReasonCode.RESIDUAL_CONFOUNDING and not has_overlap:
        return None, notes
    return None, [f"{finding.description}. {finding.hint}", *notes]

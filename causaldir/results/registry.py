"""The result class for each type of evidence."""

from causaldir.core.evidence import AssociationEvidence
from causaldir.decision.analysis import Analysis
from causaldir.formula.pair import Pair
from causaldir.methods.anm import AnmEvidence
from causaldir.methods.combined.method import CombinedEvidence
from causaldir.methods.location_scale.method import LocationScaleEvidence
from causaldir.methods.tra.method import TraEvidence
from causaldir.results.anm import AnmResult
from causaldir.results.combined import CombinedResult
from causaldir.results.pair import PairResult
from causaldir.results.scored import LikelihoodResult, ScoredResult
from causaldir.results.tra import TraResult
from causaldir.results.unscored import UnscoredResult

_RESULT_BY_EVIDENCE_TYPE: dict[type, type[PairResult]] = {
    AnmEvidence: AnmResult,
    CombinedEvidence: CombinedResult,
    AssociationEvidence: UnscoredResult,
    LocationScaleEvidence: LikelihoodResult,
    TraEvidence: TraResult,
}


def build_pair_result(pair: Pair, analysis: Analysis) -> PairResult:
    """Build the result of `analysis` on `pair`, in the class that matches its evidence."""
    return _RESULT_BY_EVIDENCE_TYPE.get(type(analysis.evidence), ScoredResult)(pair, analysis)

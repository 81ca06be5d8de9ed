"""The result of the default method."""

from causaldir.core.verdicts import DIRECTIONS, ReasonCode
from causaldir.methods.combined.method import CombinedEvidence
from causaldir.methods.combined.model import ReferenceClass, load_trained_model
from causaldir.results.descriptions import uses_method_evidence
from causaldir.results.formats.content import LabeledLine
from causaldir.results.formats.text import format_probability
from causaldir.results.scored import ScoredResult
from causaldir.results.summary import Summary

_PROBABILITY_RULE_CODES = ("score_forward", "score_reverse", "weak_evidence")
_VARIATION_BY_LEVEL = {
    "within": "what varies within clusters",
    "between": "the means of clusters",
    "period": "what is new in each period",
}
_MAX_REAL_SIMULATED_WEIGHT = 0.5  # with more, a pair is said to resemble the simulations
_MIN_DOMINANT_FRACTION = 0.7  # of the score, for one type of evidence to be named alone
_PAIRS_BY_REFERENCE = {
    ReferenceClass.OPEN: "on real open questions (held out, model-labelled)",
    ReferenceClass.DESIGNED: "from a time or design in real data (held out, model-labelled)",
    ReferenceClass.ADJUSTED: "in adjusted simulations (real data are harder)",
}
_CONFOUNDING_CAVEAT = "A hidden common cause can give an arrow too."
_ADVICE_BY_CODE = {
    "weak_evidence": (
        "This does not show that neither drives the other. Next: what you know of the direction "
        "in prior=, or known confounders in adjust=."
    ),
}


class CombinedResult(ScoredResult):
    """The default result of `orient`, whose help page lists the keys."""

    probability_forward: float
    probability_reverse: float
    probability_neither: float
    prior: float | None
    posterior_forward: float | None
    posterior_reverse: float | None
    score_fit: float
    score_columns: float
    spearman: float
    explained_forward: float
    explained_reverse: float
    shape_forward: str
    shape_reverse: str
    edf_forward: float
    edf_reverse: float
    standard_error: float

    @property
    def _evidence(self) -> CombinedEvidence:
        assert isinstance(self._analysis.evidence, CombinedEvidence)
        return self._analysis.evidence

    def _build_summary(self, details: bool) -> Summary:
        is_assumed = self.reason_code == ReasonCode.PRIOR_KNOWLEDGE
        if not (uses_method_evidence(self) or (is_assumed and details)):
            return super()._build_summary(details)
        is_directed = self.verdict != "undecided"
        facts = self._build_facts([] if details else [self._describe_probabilities()])
        if details or not is_directed:
            facts.append(("Spearman's correlation", f"{self.spearman:z.2f}"))
        paragraphs = [self.reason, *self._get_advice(_ADVICE_BY_CODE)]
        if is_directed and not is_assumed:
            paragraphs.append(f"{self._describe_error_rate()} {_CONFOUNDING_CAVEAT}")
        tables = []
        if details:
            facts += self._describe_score()
            tables.append(self._build_table())
            paragraphs += self._describe_evidence()
        paragraphs += self._format_note_paragraphs()
        return Summary(self._get_title(), facts, tables, paragraphs, self._build_footer())

    def _format_reason(self) -> str:
        if self.abstain != "probability" or self.reason_code not in _PROBABILITY_RULE_CODES:
            return super()._format_reason()
        favored = self.forward if self.score > 0 else self.reverse
        if self.verdict != "undecided":
            return f"{favored} rests {self._describe_source()}."
        probability = self._evidence.probability
        min_probability = load_trained_model().get_min_probability(self["alpha"])
        prefix = f"{favored} has probability {probability:.3f}"
        if min_probability is None:
            return f"{prefix}, but no evidence is rare enough for alpha = {self.alpha:g}."
        return f"{prefix}, and an arrow needs {min_probability:.3f}."

    def _describe_probabilities(self) -> LabeledLine:
        first, second = DIRECTIONS if self.score >= 0 else DIRECTIONS[::-1]
        labels = {first: self[first], second: "the reverse", "neither": "neither"}
        clauses = [
            f"{format_probability(self[f'probability_{answer}'])} for {label}"
            for answer, label in labels.items()
        ]
        return "probability", ", ".join(clauses)

    def _describe_source(self) -> str:
        """Say whether the score comes from the fits, from the columns or from both."""
        shape = self.shape_forward if self.score > 0 else self.shape_reverse
        fit = f"how the curves fit ({shape})"
        columns = f"how the columns look{self._format_column_descriptions()}"
        fit_fraction = self.score_fit / self.score
        if fit_fraction > _MIN_DOMINANT_FRACTION:
            return f"mostly on {fit}"
        if 1 - fit_fraction > _MIN_DOMINANT_FRACTION:
            return f"mostly on {columns}"
        return f"on {fit}, and on {columns}"

    def _format_column_descriptions(self) -> str:
        """Describe the columns in parentheses after a space. Return "" if neither is notable."""
        names_and_phrases = zip((self.x, self.y), self._evidence.column_descriptions, strict=True)
        clauses = [f"{name} {' and '.join(each)}" for name, each in names_and_phrases if each]
        return f" ({'; '.join(clauses)})" if clauses else ""

    def _describe_error_rate(self) -> str:
        """Give the held-out error rate of directions as probable as this one, on similar pairs."""
        reference = self._evidence.reference_class
        band = load_trained_model().get_error_rate(reference, self._evidence.probability)
        return (
            f"Of {band.pair_count:,} arrows about this probable {_PAIRS_BY_REFERENCE[reference]}, "
            f"{band.error_count / band.pair_count:.0%} were wrong."
        )

    def _build_table(self) -> list[list[str]]:
        table = [["", "probability", "explained", "fitted curve"]]
        for direction in DIRECTIONS:
            probability = format_probability(self[f"probability_{direction}"])
            explained = f"{self[f'explained_{direction}']:.0%}"
            table.append([self[direction], probability, explained, self[f"shape_{direction}"]])
        table.append(["neither", format_probability(self.probability_neither), "", ""])
        return table

    def _describe_evidence(self) -> list[str]:
        decomposition = (
            f"The score is the log odds of the two directions. Of it, {self.score_fit:.2f} comes "
            f"from how the curves fit, and {self.score_columns:.2f} from how the columns look"
            f"{self._format_column_descriptions()}."
        )
        metadata = load_trained_model().metadata
        rates = {name: f"{percent:.0f}%" for name, percent in metadata["metrics"].items()}
        calibration = (
            f"The model was trained on {metadata['training']['real pairs']:,} model-labelled pairs "
            "from public data sets, and on simulations. On held-out open questions, whose cause "
            f"is not time and was not set by design, {rates['open: coverage']} of the directed "
            f"pairs got an arrow. Of all their arrows {rates['open: precision']} were right, "
            "counting one on a pair without a direction as wrong."
        )
        if self.level or self.adjust:
            variation = _VARIATION_BY_LEVEL.get(self.level or "", "what the covariates leave")
            calibration += (
                f" Here the probabilities rest on {variation}, for which only simulations have "
                "checked them."
            )
        elif self._evidence.simulated_weight > _MAX_REAL_SIMULATED_WEIGHT:
            calibration += " These data look more like the simulated pairs than the real ones."
        return [decomposition, calibration]

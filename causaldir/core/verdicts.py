"""The verdicts and reason codes. Results hold their values as plain strings."""

from enum import StrEnum, auto


class Verdict(StrEnum):
    """The causal direction of a pair (x, y). FORWARD means that x causes y."""

    FORWARD = auto()
    REVERSE = auto()
    UNDECIDED = auto()


class ReasonCode(StrEnum):
    """Why a pair has its verdict. `vignettes/reading-a-verdict.md` explains each code."""

    # Identifiability
    TOO_FEW_ROWS = auto()
    DETERMINISTIC = auto()
    NO_ASSOCIATION = auto()
    LINEAR_GAUSSIAN = auto()
    UNSUPPORTED_TYPE = auto()

    # The method and its abstention rule
    SCORE_FORWARD = auto()
    SCORE_REVERSE = auto()
    FORWARD_ONLY = auto()
    REVERSE_ONLY = auto()
    BOTH_INDEPENDENT = auto()
    NEITHER_INDEPENDENT = auto()
    WEAK_EVIDENCE = auto()
    UNSTABLE = auto()
    COPULA_NULL = auto()
    TIED_SCORE = auto()
    TOO_FEW_VALUES = auto()
    NOISE_NOT_ADDITIVE = auto()

    # The user's prior probability
    PRIOR_KNOWLEDGE = auto()
    PRIOR_CONFLICT = auto()

    # Known order
    BACKGROUND_KNOWLEDGE = auto()
    TIME_ORDER = auto()
    FEEDBACK = auto()
    CONFLICTING_EVIDENCE = auto()

    # Findings of the diagnostics
    MISSING_VALUE_CODE = auto()
    REPEATED_ROWS = auto()
    DEPENDENT_ROWS = auto()
    CLUSTERED_ROWS = auto()
    POINT_MASS = auto()
    OUTLIERS = auto()
    RESIDUAL_CONFOUNDING = auto()
    COMPOSITIONAL = auto()

    # Families of analyses
    MULTIPLICITY = auto()
    NOT_ANALYSED = auto()


ASSUMED_CODES = (ReasonCode.BACKGROUND_KNOWLEDGE, ReasonCode.PRIOR_KNOWLEDGE)
"""The codes of a direction that the user supplied. Its p-value is that of the association."""
DIRECTIONS = ("forward", "reverse")
OPPOSITE_VERDICTS = {"forward": "reverse", "reverse": "forward", "undecided": "undecided"}

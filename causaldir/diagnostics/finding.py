"""The findings that the checks return, and the tests of robustness to them."""

from collections.abc import Callable
from typing import NamedTuple

from causaldir.core.sample import Sample
from causaldir.core.verdicts import ReasonCode, Verdict

Reanalysis = Callable[[Sample], Verdict]
"""Returns the verdict of the current analysis on another sample."""
RobustnessTest = Callable[[Verdict, Reanalysis], bool | None]
"""Returns whether a direction also holds in a sensitivity analysis, or None if that analysis is
uninformative about the direction. It raises `DataError` if its sample cannot be analysed."""


class Finding(NamedTuple):
    """A suspected problem with the data or the model. It holds no rows."""

    reason_code: ReasonCode
    description: str
    """What was observed, as a sentence without its full stop."""
    alternative: str
    """The sensitivity analysis, as a phrase that can follow "the direction also holds"."""
    hint: str
    """What the user can do, with code to paste."""
    invalidates_tests: bool = False
    """Whether the rows seem not to be exchangeable, which makes p-values anti-conservative."""


class TestableFinding(NamedTuple):
    """A finding, with the test of whether a direction is robust to it."""

    finding: Finding
    robustness_test: RobustnessTest


def make_reanalysis_test(build_sample: Callable[[], Sample]) -> RobustnessTest:
    """Make the test that a direction is found again in the sample that `build_sample` gives."""
    return lambda direction, reanalyze: reanalyze(build_sample()) == direction

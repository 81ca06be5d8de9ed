"""The steps that the public analyses share: thread limits, warnings and the run of one pair."""

import warnings
from collections.abc import Callable
from functools import wraps

import numpy as np

from causaldir.api.arguments import Parameters, ResultType
from causaldir.api.pipeline.runner import analyze_pair
from causaldir.api.pipeline.subgroups import run_subgroups
from causaldir.core.errors import CausaldirWarning
from causaldir.core.parallel import Workers
from causaldir.core.threads import limit_blas_threads
from causaldir.core.validation import check_option
from causaldir.decision.config import MethodConfig
from causaldir.decision.multiplicity import P_ADJUST_METHODS
from causaldir.formula.pair import Pair
from causaldir.results.grouped import Grouped, build_grouped_pair
from causaldir.results.pair import PairResult
from causaldir.results.registry import build_pair_result


def wrap_entry_point(
    function: Callable[Parameters, ResultType],
) -> Callable[Parameters, ResultType]:
    """Wrap a public analysis, so that each caveat of its result is warned at the caller's line.

    Internal code only collects notes, so workers and threads never modify the warning filters.
    """

    @wraps(function)
    def call_function(*args: Parameters.args, **kwargs: Parameters.kwargs) -> ResultType:
        with limit_blas_threads(), np.errstate(under="ignore"):
            result = function(*args, **kwargs)
        for caveat in getattr(result, "_caveats", ()):
            warnings.warn(caveat, CausaldirWarning, stacklevel=2)
        return result

    return call_function


def run_pair_analysis(
    pair: Pair, config: MethodConfig, seed: int, p_adjust: str, workers: Workers
) -> PairResult | Grouped:
    """Analyse `pair`, or each of its subgroups, and build the result."""
    p_adjust = check_option("p_adjust", p_adjust, P_ADJUST_METHODS)
    if not pair.subgroups:
        return build_pair_result(pair, analyze_pair(pair, config, seed))
    subgroups = run_subgroups(pair, [config], p_adjust, seed, workers)
    return build_grouped_pair(pair, [config], subgroups, p_adjust, seed, is_comparison=False)

"""The steps from a pair to its verdict: sample, evidence, findings and decision."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

from causaldir.core.errors import CausaldirError, DataError
from causaldir.core.parallel import Workers, compute_batch_size, iter_blocks
from causaldir.core.sample import Sample
from causaldir.core.verdicts import ReasonCode, Verdict
from causaldir.decision.analysis import Analysis, Outcome
from causaldir.decision.assessment import Assessment, Sensitivity
from causaldir.decision.config import AnalysisConfig, Measurement
from causaldir.decision.decide import decide_direction
from causaldir.diagnostics.checks import iter_findings
from causaldir.diagnostics.finding import Reanalysis, RobustnessTest
from causaldir.diagnostics.misspecification import describe_small_bases
from causaldir.formula.pair import Pair
from causaldir.preprocessing.prepare import PreparedPair, prepare_pair

ErrorType = type[CausaldirError]


class Job(NamedTuple):
    """One configuration on one pair."""

    pair: Pair
    config: AnalysisConfig
    seed: int


def analyze_pair(pair: Pair, config: AnalysisConfig, seed: int) -> Analysis:
    """Prepare `pair` as `config` asks, and analyse it."""
    return analyze_samples([prepare_pair(pair, config.applies_exclusions)], config, [seed])[0]


def analyze_samples(
    batch: Sequence[PreparedPair], config: AnalysisConfig, seeds: Sequence[int]
) -> list[Analysis]:
    """Measure the samples of `batch` together, and then check and decide each."""
    measurements = config.measure_samples([prepared.sample for prepared in batch], seeds)
    return list(map(partial(_build_analysis, config), batch, measurements, seeds))


def run_configs(
    pair: Pair,
    configs: Sequence[AnalysisConfig],
    seed: int,
    workers: Workers | None = None,
    error_type: ErrorType = DataError,
) -> list[Outcome]:
    """Run `configs` on a shared preparation of `pair`. Return an `error_type` as an outcome."""
    prepared = {
        applies_exclusions: _prepare_pair_or_error(pair, applies_exclusions)
        for applies_exclusions in {config.applies_exclusions for config in configs}
    }
    tasks = [
        ([prepared[config.applies_exclusions]], config, [seed], error_type) for config in configs
    ]
    if workers is None:
        return [_analyze_samples_or_errors(*task)[0] for task in tasks]
    # The slow methods tend to be listed last, and starting with them balances the load.
    outcomes = workers.run_tasks(
        _analyze_samples_or_errors, tasks[::-1], len(tasks), "method", "threads"
    )
    return [outcome for (outcome,) in outcomes[::-1]]


def run_jobs(
    batches: Iterable[list[Job]],
    batch_count: int,
    workers: Workers,
    unit: str,
    prefer: str | None = None,
) -> list[Outcome]:
    """Return the outcome of every job, in order. Each of `batches` is one task for a worker."""
    tasks = ((batch,) for batch in batches)
    outcomes = workers.run_tasks(_run_batch, tasks, batch_count, unit, prefer)
    return [outcome for batch in outcomes for outcome in batch]


def _build_analysis(
    config: AnalysisConfig, prepared: PreparedPair, measurement: Measurement, seed: int
) -> Analysis:
    """Run the diagnostics of `prepared`, and decide its direction from `measurement`."""
    evidence, assessment, settings, notes = measurement
    if prepared.preparation.has_too_few_rows:
        assessment = assessment._replace(unidentifiable_code=ReasonCode.TOO_FEW_ROWS)
    elif config.check:
        sensitivities = _test_findings(prepared, assessment, config, seed)
        assessment = assessment._replace(sensitivities=sensitivities)
        notes += tuple(describe_small_bases(prepared.sample))
    return Analysis(
        config.name,
        config.metadata,
        prepared.preparation,
        evidence,
        assessment,
        decide_direction(assessment),
        settings,
        notes,
    )


def _test_findings(
    prepared: PreparedPair, assessment: Assessment, config: AnalysisConfig, seed: int
) -> tuple[Sensitivity, ...]:
    """Test the candidate direction against each finding, until one withholds it.

    Without a direction, only the first finding is reported.
    """
    candidate = decide_direction(assessment)
    has_test = assessment.rule_result and candidate.reason_code != ReasonCode.DETERMINISTIC
    is_tested = config.needs_exchangeable_rows and has_test
    reanalyze = partial(_compute_verdict, config, seed)
    sensitivities = []
    for finding, test in iter_findings(prepared):
        is_robust = None
        if is_tested and finding.invalidates_tests:
            is_robust = False
        elif candidate.is_directed:
            is_robust = _run_robustness_test(test, candidate.verdict, reanalyze)
        sensitivities.append(Sensitivity(finding, is_robust))
        if is_robust is False or not (candidate.is_directed or is_tested):
            break
    return tuple(sensitivities)


def _compute_verdict(config: AnalysisConfig, seed: int, sample: Sample) -> Verdict:
    (measurement,) = config.measure_samples([sample], [seed])
    return decide_direction(measurement.assessment).verdict


def _run_robustness_test(
    test: RobustnessTest, direction: Verdict, reanalyze: Reanalysis
) -> bool | None:
    """Run `test`. An alternative sample that cannot be analysed does not support `direction`."""
    try:
        return test(direction, reanalyze)
    except CausaldirError:
        return False


def _run_batch(jobs: list[Job]) -> list[Outcome]:
    """Run `jobs`, and measure consecutive jobs with a batched configuration together."""
    outcomes: list[Outcome] = []
    for config, group in groupby(jobs, key=lambda job: job.config):
        similar_jobs = list(group)
        row_count = max(len(job.pair.index) for job in similar_jobs)
        max_size = compute_batch_size(row_count) if config.is_batched else 1
        # With equal sizes, one thread's Python code fits within the other's compiled call.
        block_count = math.ceil(len(similar_jobs) / max_size)
        for block in iter_blocks(similar_jobs, math.ceil(len(similar_jobs) / block_count)):
            batch = [_prepare_pair_or_error(job.pair, config.applies_exclusions) for job in block]
            outcomes += _analyze_samples_or_errors(
                batch, config, [job.seed for job in block], DataError
            )
    return outcomes


def _prepare_pair_or_error(pair: Pair, applies_exclusions: bool) -> PreparedPair | DataError:
    try:
        return prepare_pair(pair, applies_exclusions)
    except DataError as error:
        return error.with_traceback(None)


def _analyze_samples_or_errors(
    batch: list[PreparedPair | DataError],
    config: AnalysisConfig,
    seeds: list[int],
    error_type: ErrorType,
) -> list[Outcome]:
    """Analyse the prepared pairs of `batch`. Return the error of each pair that fails."""
    prepared, prepared_seeds = [], []
    for item, seed in zip(batch, seeds, strict=True):
        if not isinstance(item, DataError):
            prepared.append(item)
            prepared_seeds.append(seed)
    try:
        analyses = iter(analyze_samples(prepared, config, prepared_seeds))
    except error_type as error:
        if len(batch) == 1:
            return [error.with_traceback(None)]
        # Analyse the pairs separately, so that one failure does not affect the others.
        return [
            _analyze_samples_or_errors([item], config, [seed], error_type)[0]
            for item, seed in zip(batch, seeds, strict=True)
        ]
    return [item if isinstance(item, DataError) else next(analyses) for item in batch]

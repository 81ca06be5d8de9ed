"""The analysis of one pair in each subgroup of `by`, with one or more methods."""

from collections.abc import Sequence

from causaldir.api.pipeline.family import adjust_family
from causaldir.api.pipeline.runner import Job, run_configs, run_jobs
from causaldir.core.errors import CausaldirError
from causaldir.core.parallel import Workers, iter_blocks
from causaldir.decision.analysis import Outcome
from causaldir.decision.config import AnalysisConfig, MethodConfig
from causaldir.formula.pair import Pair
from causaldir.results.grouped import SubgroupOutcome

_BATCHES_PER_WORKER = 12  # enough to balance the load


def run_subgroups(
    pair: Pair,
    configs: Sequence[MethodConfig],
    p_adjust: str,
    seed: int,
    workers: Workers,
    is_comparison: bool = False,
) -> list[SubgroupOutcome]:
    """Run `configs` in each group with the same `seed`, and adjust each across the groups.

    In a comparison the methods run on threads, and an error in one does not stop the others.
    """
    assert pair.subgroups
    pairs = [pair.select_rows(rows) for rows in pair.subgroups.split_rows()]
    configs = [config.with_workers(Workers()) for config in configs]

    def run_groups(selected: dict[int, AnalysisConfig]) -> dict[int, Outcome]:
        jobs = [Job(pairs[index], config, seed) for index, config in selected.items()]
        batch_size = max(len(jobs) // (_BATCHES_PER_WORKER * workers.worker_count), 1)
        batches = list(iter_blocks(jobs, batch_size))
        return dict(zip(selected, run_jobs(batches, len(batches), workers, "batch"), strict=True))

    if is_comparison:
        tasks = ((subgroup, configs, seed, None, CausaldirError) for subgroup in pairs)
        group_outcomes = workers.run_tasks(run_configs, tasks, len(pairs), "group", "threads")
        families = [dict(enumerate(outcomes)) for outcomes in zip(*group_outcomes, strict=True)]
    else:
        families = [run_groups(dict.fromkeys(range(len(pairs)), config)) for config in configs]
    adjusted = [
        adjust_family(family, config, p_adjust, run_groups)
        for config, family in zip(configs, families, strict=True)
    ]
    subgroup_outcomes = []
    for index, subgroup in enumerate(pairs):
        subgroup_outcomes.append(SubgroupOutcome(subgroup, [family[index] for family in adjusted]))
    return subgroup_outcomes

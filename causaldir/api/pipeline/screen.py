"""The screen of every pair of columns with one method, in blocks of pairs."""

import hashlib
import json
import math
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from itertools import chain, combinations

import numpy as np

from causaldir.api.pipeline.family import adjust_family
from causaldir.api.pipeline.runner import Job, run_jobs
from causaldir.core.errors import DataError
from causaldir.core.parallel import Workers
from causaldir.core.validation import MAX_SEED
from causaldir.decision.analysis import AdjustedOutcome, Outcome
from causaldir.decision.config import AnalysisConfig, MethodConfig, TierConfig
from causaldir.formula.screen_input import ScreenInput
from causaldir.results.screening import ScreenOutcome

_MAX_BLOCK_VALUES = 2_000_000  # rows times columns along one side of a block; it bounds the memory
_BLOCKS_PER_WORKER = 12  # enough to balance the load, and few enough to reuse per-column caches
_MAX_THREADED_PAIRS = 1500  # with more, waiting for the GIL costs more than starting processes

PairKey = tuple[int, str, str]
"""The index of a screen input, and the names of two of its columns."""


def run_screen(
    inputs: list[ScreenInput], config: MethodConfig, p_adjust: str, seed: int, workers: Workers
) -> list[ScreenOutcome]:
    """Run `config` on every pair of each of `inputs`, and adjust all the pairs as one family."""
    tier_config = TierConfig("tiers", config.check, config.rule.alpha)
    configs: dict[PairKey, AnalysisConfig] = {}
    for index, screen_input in enumerate(inputs):
        for x, y in combinations(screen_input.variables, 2):
            configs[index, x, y] = tier_config if screen_input.get_tier_direction(x, y) else config

    run_pairs = partial(_run_pairs, inputs=inputs, seed=seed, workers=workers)
    is_calibrated = config.rule.is_calibrated
    adjusted = adjust_family(run_pairs(configs), config, p_adjust, run_pairs, is_calibrated)

    screens = []
    for index, screen_input in enumerate(inputs):
        outcomes = {}
        for x, y in combinations(screen_input.columns, 2):
            columns = screen_input.columns[x], screen_input.columns[y]
            errors = [column for column in columns if isinstance(column, DataError)]
            outcomes[x, y] = AdjustedOutcome(errors[0]) if errors else adjusted[index, x, y]
        screens.append(ScreenOutcome(outcomes, config.name, p_adjust, config.rule.alpha, seed))
    return screens


def _run_pairs(
    configs: dict[PairKey, AnalysisConfig], inputs: list[ScreenInput], seed: int, workers: Workers
) -> dict[PairKey, Outcome]:
    """Analyse each pair in `configs`, with one block of pairs in each task."""
    blocks = _partition_pairs(configs, inputs, workers.worker_count)
    total_row_count = sum(len(screen_input.index) for screen_input in inputs)
    is_cache_per_block = len(inputs[0].variables) * total_row_count > _MAX_BLOCK_VALUES

    def build_jobs(block: list[PairKey]) -> list[Job]:
        index, _, _ = block[0]
        screen_input = inputs[index].drop_index()
        if is_cache_per_block:
            screen_input = screen_input.clear_cache()
        return [
            Job(screen_input.get_pair(x, y), configs[index, x, y], _compute_pair_seed(seed, x, y))
            for _, x, y in block
        ]

    prefer = "threads" if _should_use_threads(configs, inputs) else None
    outcomes = run_jobs(map(build_jobs, blocks), len(blocks), workers, "block", prefer=prefer)
    return dict(zip(chain.from_iterable(blocks), outcomes, strict=True))


def _partition_pairs(
    keys: Iterable[PairKey], inputs: list[ScreenInput], worker_count: int
) -> list[list[PairKey]]:
    """Partition `keys` into square blocks of the matrix of pairs, from the largest block down.

    The pairs of a block come from one input, and reuse the cached results of its few columns.
    """
    names = list(inputs[0].variables)
    max_row_count = max(len(screen_input.index) for screen_input in inputs)
    blocks_per_side = math.sqrt(2 * _BLOCKS_PER_WORKER * worker_count / len(inputs))
    max_block_width = _MAX_BLOCK_VALUES // max(max_row_count, 1)
    block_width = max(min(math.ceil(len(names) / blocks_per_side), max_block_width), 1)
    block_indices = {name: index // block_width for index, name in enumerate(names)}
    blocks: dict[tuple[int, int, int], list[PairKey]] = defaultdict(list)
    for index, x, y in keys:
        blocks[index, block_indices[x], block_indices[y]].append((index, x, y))
    return sorted(blocks.values(), key=len, reverse=True)


def _should_use_threads(configs: dict[PairKey, AnalysisConfig], inputs: list[ScreenInput]) -> bool:
    """Return whether threads would run `configs` faster than processes.

    Processes take two seconds to start, but threads run only compiled code in parallel. That is
    two thirds of the computation if all the pairs have the same rows and no covariates.
    """
    if len(configs) > _MAX_THREADED_PAIRS:
        return False
    for screen_input in inputs:
        if screen_input.panel_index or any(screen_input.adjustments):
            return False
        if any(np.isnan(variable.values).any() for variable in screen_input.variables.values()):
            return False
    return all(config.is_batched for config in configs.values())


def _compute_pair_seed(seed: int, x: str, y: str) -> int:
    """Derive the seed of a pair from `seed` and the column names, in either order."""
    digest = hashlib.sha256(json.dumps([seed, *sorted([x, y])]).encode()).digest()
    return int.from_bytes(digest[:8]) % MAX_SEED

"""The public functions that simulate or load pairs with a known direction."""

import os
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from causaldir.api.arguments import check_arguments
from causaldir.core.errors import ArgumentError
from causaldir.core.validation import MAX_DRAWS, Seed, check_integer, check_list, check_seed
from causaldir.datasets.scenarios import SCENARIOS, draw_scenario
from causaldir.datasets.tuebingen import read_suite

_MAX_GRID_ROWS = 200_000_000
_MIN_ROWS_PER_FRAME = 200  # a smaller frame counts as this many rows towards the memory limit
_PARAMETER_NAMES = sorted({name for _, defaults, _ in SCENARIOS.values() for name in defaults})


@check_arguments('simulate("cubic", 500)', _PARAMETER_NAMES)
def simulate(scenario: str, n: int, seed: Seed = None, **parameters: float) -> pd.DataFrame:
    """What does a pair with a known answer look like?

    Parameters
    ----------
    scenario : str
        The data-generating model, by one of the names below; a space or an underscore may replace
        the hyphen. The noise terms e and e', the unmeasured confounder z and, unless stated
        otherwise, x are standard normal.

        ======================= ================================== ========================
        scenario                model                              defaults
        ======================= ================================== ========================
        "cubic"                 y = x^3 + noise e                  noise=0.3
        "near-linear"           y = x + bend x^3 + noise e         bend=0.1, noise=0.3
        "heteroscedastic"       y = x^3 + (noise + growth abs(x))e growth=0.5, noise=0.3
        "sine"                  y = sin(x) + noise e, x in (-1, 1) noise=0.1
        "linear-confounding"    x = z + noise e,                   loading=1, noise=0.5
                                y = loading z + noise e'
        "nonlinear-confounding" the same, with bend z^3 added      bend=0.3, loading=1,
                                to both                            noise=0.5
        ======================= ================================== ========================
    n : int
        The number of rows.
    seed : int or numpy.random.Generator, optional
        The random seed. Equal seeds give equal frames.
    **parameters
        These override the default parameters of the scenario.

    Returns
    -------
    pandas.DataFrame
        Columns x and y. Its ``attrs`` hold the scenario, n, the parameters and the ``truth``:
        "forward", or "undecided" for a confounded pair. `evaluate` reads them.

    Examples
    --------
    >>> from causaldir import simulate
    >>> data = simulate("cubic", 100, seed=1, noise=0.02)
    >>> data.shape, data.attrs
    ((100, 2), {'scenario': 'cubic', 'n': 100, 'noise': 0.02, 'truth': 'forward'})
    """
    return draw_scenario(scenario, n, seed, parameters)


@check_arguments('simulate_grid("cubic", [100, 500])', _PARAMETER_NAMES)
def simulate_grid(
    scenario: str,
    n: int | Sequence[int],
    draws: int = 30,
    seed: Seed = None,
    **parameters: float | Sequence[float],
) -> list[pd.DataFrame]:
    """Which simulated pairs cover a grid of sizes and parameters?

    Parameters
    ----------
    scenario : str
        The data-generating model, as in `simulate`.
    n : int or list of int
        The sample sizes of the grid.
    draws : int, default 30
        The number of pairs that are drawn at each grid point.
    seed : int or numpy.random.Generator, optional
        The random seed. Equal seeds give equal pairs.
    **parameters : float or list of float
        The values of the scenario's parameters. The grid is their Cartesian product.

    Returns
    -------
    list of pandas.DataFrame
        The input for `evaluate`, which reports one row per grid point. The lists of several
        calls can be concatenated.

    Examples
    --------
    >>> from causaldir import simulate_grid
    >>> len(simulate_grid("cubic", [50, 100], draws=5, seed=1, noise=[0.1, 0.3, 1]))
    30
    """
    row_counts = [check_integer("n", row_count, 1) for row_count in check_list("n", n)]
    draws = check_integer("draws", draws, 1, MAX_DRAWS)
    axes = [check_list(name, values) for name, values in parameters.items()]
    grid_points = list(product(*axes))
    rows_per_draw = sum(max(row_count, _MIN_ROWS_PER_FRAME) for row_count in row_counts)
    total_row_count = rows_per_draw * len(grid_points) * draws
    if total_row_count > _MAX_GRID_ROWS:
        raise ArgumentError(
            f"The grid needs the memory of {total_row_count:,} rows, but the limit is "
            f"{_MAX_GRID_ROWS:,}. Reduce `n` or `draws`, or evaluate the grid in parts."
        )
    rng = np.random.default_rng(check_seed(seed) % 2**64)
    pairs = []
    for grid_point, row_count, _ in product(grid_points, row_counts, range(draws)):
        point_parameters = dict(zip(parameters, grid_point, strict=True))
        pairs.append(draw_scenario(scenario, row_count, int(rng.integers(2**63)), point_parameters))
    return pairs


@check_arguments("load_pairs(folder)")
def load_pairs(folder: str | os.PathLike[str]) -> list[pd.DataFrame]:
    """Which labelled pairs does this directory contain?

    Reads the layout of the Tuebingen cause-effect pairs (Mooij, Peters, Janzing, Zscheischler
    and Schoelkopf 2016, JMLR 17), which you download yourself: files ``pair0001.txt`` and so on,
    and ``pairmeta.txt``, whose lines give the pair number, the first and last column of the cause,
    those of the effect, and a weight. Pairs with a multivariate cause or effect are skipped.
    Numbers are separated by white space; between tabs, an empty cell is a missing value.

    Parameters
    ----------
    folder : path
        The directory that contains ``pairmeta.txt``.

    Returns
    -------
    list of pandas.DataFrame
        Columns x and y, in the file's order. ``attrs`` hold the ``suite`` (the directory name),
        the ``pair`` number, the ``truth`` and the ``weight``.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from causaldir import load_pairs
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     _ = pathlib.Path(directory, "pairmeta.txt").write_text("0001 2 2 1 1 0.5")
    ...     _ = pathlib.Path(directory, "pair0001.txt").write_text("1 2\\n3 5\\n4 9")
    ...     [(pair.attrs["truth"], pair.attrs["weight"]) for pair in load_pairs(directory)]
    [('reverse', 0.5)]
    """
    if not isinstance(folder, str | os.PathLike):
        raise ArgumentError(f"`folder` must be a path, not {type(folder).__name__}.")
    return read_suite(Path(folder).expanduser())

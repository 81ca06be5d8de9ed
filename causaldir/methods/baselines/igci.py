"""Information-geometric causal inference (Daniusis et al. 2010; Janzing et al. 2012)."""

from dataclasses import dataclass

import numpy as np

from causaldir.core.arrays import Floats, scale_rows_to_unit_range, standardize_rows
from causaldir.core.method import MethodMetadata
from causaldir.core.validation import check_option
from causaldir.methods.scoring import CostMethod, SampleBatch

_SCALERS = {"uniform": scale_rows_to_unit_range, "gaussian": standardize_rows}
_MIN_GAP = 1e-14  # a smaller gap is a tie


@dataclass
class Igci(CostMethod):
    """Selects as the cause the variable of larger entropy, which is nearer to the `reference`.

    This is the authors' entropy-based estimator, from the gaps between neighbouring values. Zero
    gaps are skipped, so on tied data it mostly compares the numbers of distinct values.
    """

    metadata = MethodMetadata(
        "Information-geometric causal inference (IGCI)",
        "a noiseless monotone curve",
        "entropy of the effect",
    )

    reference: str = "uniform"

    def __post_init__(self) -> None:
        self.reference = check_option("reference", self.reference, _SCALERS)

    def compute_cost(self, batch: SampleBatch) -> Floats:
        gaps = np.diff(np.sort(_SCALERS[self.reference](batch.response)))
        n = batch.response.shape[1]
        log_gaps = np.log(np.where(gaps > _MIN_GAP, gaps, 1))
        return log_gaps.mean(axis=1) + np.log(n) + np.euler_gamma

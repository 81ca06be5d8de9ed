"""The held-out accuracy of the default method, from the table of its out-of-fold predictions.

An *open question* is a pair whose cause is not time and was not set by design. A direction on a
pair that has none counts as wrong.
"""

import numpy as np
import pandas as pd
from training_table import TEST_FOLD

from causaldir.methods.combined.model import ErrorRate, ReferenceClass

CALIBRATION_BIN_COUNT = 5
MAX_STABLE_DECREASE = 0.1  # of a probability under re-recording, for its direction to survive
_BAND_EDGES = (0.5, 0.8, 0.9)  # with 0 and the threshold, the lower ends of the probability bands


def compute_survival(real):
    """Compute the fractions of re-recorded open arrows that stay, and that stay or nearly stay."""
    originals = real[(real.form == "original") & real.is_open & real.is_decided].set_index("pair")
    copies = real[real.form == "re-recorded"].join(originals, "pair", "inner", rsuffix="_original")
    is_forward = copies.forward_original > copies.reverse_original
    probability = copies.forward.where(is_forward, copies.reverse)
    is_same = copies.is_decided & (probability == copies.probability)
    is_close = probability > copies.probability_original - MAX_STABLE_DECREASE
    return is_same.mean(), (is_same | is_close).mean()


def compute_metrics(real):
    """Compute the precision, coverage, calibration and stability on `real` pairs, in percent."""
    pairs = real[real.form == "original"]
    open_pairs, designed = pairs[pairs.is_open], pairs[~pairs.is_open]
    directed = open_pairs[open_pairs.is_directed]
    gaps = open_pairs.probability - open_pairs.is_correct
    bins = pd.qcut(open_pairs.probability, CALIBRATION_BIN_COUNT)
    identical_fraction, surviving_fraction = compute_survival(real)
    metrics = {
        "open: precision": open_pairs.is_correct[open_pairs.is_decided].mean(),
        "open: coverage": directed.is_decided.mean(),
        "open: forced": directed.is_correct.mean(),
        "open: same arrow when re-recorded": identical_fraction,
        "open: same or close when re-recorded": surviving_fraction,
        "open: calibration error": gaps.groupby(bins, observed=True).mean().abs().mean(),
        "no direction: arrows": pairs.is_decided[~pairs.is_directed].mean(),
        "time or design: precision": designed.is_correct[designed.is_decided].mean(),
        "time or design: coverage": designed.is_decided.mean(),
    }
    return {name: round(100 * float(value), 1) for name, value in metrics.items()}


def compute_error_rates(table, threshold):
    """Count the held-out pairs and their errors, by reference class and band of probability."""
    is_original = table.form == "original"
    masks = {
        ReferenceClass.OPEN: is_original & table.is_open & ~table.has_designed_cause,
        ReferenceClass.DESIGNED: is_original & table.has_designed_cause,
        ReferenceClass.ADJUSTED: table.form.str.endswith("="),
    }
    edges = np.unique([0, threshold, *_BAND_EDGES])
    error_rates = {}
    for reference_class, mask in masks.items():
        pairs = table[mask & (table.reason_code == "")]
        bands = pairs.is_correct.groupby(edges[np.digitize(pairs.probability, edges) - 1])
        error_rates[reference_class] = [
            ErrorRate(float(edge), len(is_correct), int((~is_correct).sum()))
            for edge, is_correct in bands
        ]
    return error_rates


def summarize_subsets(real):
    """Tabulate the metrics for subsets of the `real` pairs."""
    subsets = {
        "all": real,
        "cross-validated": real[real.fold != TEST_FOLD],
        "untouched": real[real.fold == TEST_FOLD],
    }
    return pd.DataFrame({name: compute_metrics(subset) for name, subset in subsets.items()})


def summarize_scenarios(simulated):
    """Tabulate the outcomes of the `simulated` pairs by scenario, in percent."""
    is_decided, is_correct = simulated.is_decided, simulated.is_correct
    outcomes = {
        "forced": is_correct,
        "right": is_decided & is_correct,
        "wrong": is_decided & ~is_correct,
        "stated": simulated.probability.where(is_decided),
        "observed": is_correct.where(is_decided).astype(float),
    }
    return 100 * pd.DataFrame(outcomes).groupby(simulated.form).mean()

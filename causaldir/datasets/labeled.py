"""The validation of the labelled pairs that `evaluate` takes."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from causaldir.core.arrays import Floats
from causaldir.core.errors import ArgumentError, DataError
from causaldir.core.validation import check_list, check_number, check_option
from causaldir.core.verdicts import OPPOSITE_VERDICTS
from causaldir.formula.dataset import Dataset


class LabeledPair(NamedTuple):
    """A pair with its true direction."""

    values: Floats
    """The two variables, with shape (2, n)."""
    truth: str
    weight: float
    labels: dict[str, Any]
    """The strings and numbers among the `attrs` of the pair's frame."""


def read_labeled_pairs(pairs: Any, weights: object) -> list[LabeledPair]:
    """Read `pairs`: frames of two columns with labels in `attrs`, or tuples (cause, effect)."""
    pair_list = [pairs] if hasattr(pairs, "columns") else check_list("pairs", pairs)
    if not pair_list:
        raise ArgumentError("`pairs` is empty. Pass at least one pair.")
    weight_list = None if weights is None else check_list("weights", weights)
    if weight_list is not None and len(weight_list) != len(pair_list):
        raise ArgumentError(
            f"There are {len(weight_list)} `weights` for {len(pair_list)} pairs. Pass one weight "
            "for each pair."
        )
    labeled_pairs = []
    for index, pair in enumerate(pair_list):
        dataset = _read_dataset(pair, index)
        attrs = getattr(pair, "attrs", {})
        labels = {key: value for key, value in attrs.items() if isinstance(value, str | Real)}
        raw_weight = labels.get("weight", 1) if weight_list is None else weight_list[index]
        if (weight := check_number("weights", raw_weight)) < 0:
            raise ArgumentError(
                f"The weight of `pairs[{index}]` is {weight:g}, but it must not be negative."
            )
        values = np.array([dataset.read_variable(position).values for position in range(2)])
        truth = check_option("truth", labels.get("truth", "forward"), OPPOSITE_VERDICTS)
        labeled_pairs.append(LabeledPair(values, truth, weight, labels))
    return labeled_pairs


def _read_dataset(pair: Any, index: int) -> Dataset:
    """Wrap `pair`, the element of `pairs` at `index`, and check that it has two columns."""
    is_sequence = isinstance(pair, tuple | list)
    if isinstance(pair, str) or (is_sequence and len(pair) != 2):
        raise DataError(
            f"`pairs[{index}]` must be a frame of two columns or a tuple (cause, effect). To read "
            "a directory, pass load_pairs(directory)."
        )
    dataset = Dataset(dict(enumerate(pair)) if is_sequence else pair)
    if len(dataset.labels) != 2:
        raise DataError(f"`pairs[{index}]` has {len(dataset.labels)} columns, but must have two.")
    return dataset

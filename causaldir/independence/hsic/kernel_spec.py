"""The user's specification of a kernel, and its validation."""

import math
import reprlib
from collections.abc import Mapping

import numpy as np

from causaldir.core.arrays import Floats
from causaldir.core.attribute_dict import AttributeDict
from causaldir.core.errors import ArgumentError, DataError
from causaldir.core.validation import check_integer, check_number, check_option, check_positive
from causaldir.independence.hsic.kernels import Kernel

KERNEL_PARAMETERS = {
    "rbf": ("bandwidth",),
    "matern": ("bandwidth", "nu"),
    "linear": (),
    "polynomial": ("degree", "offset"),
}

_MAX_DEGREE = 20
_MAX_LOG10_MAGNITUDE = 140  # the product of two kernel values must be a finite, nonzero float


class KernelSpec(AttributeDict):
    """A kernel's type and parameters, as `kernel_spec` returns them."""

    type: str
    bandwidth: float | str
    nu: float
    degree: int
    offset: float


def check_kernel_spec(argument: str, spec: object) -> KernelSpec:
    """Validate `spec`, the value of `argument`, and return a copy with the defaults filled in."""
    defaults = Kernel()._asdict() | {"bandwidth": "median"}
    if not isinstance(spec, Mapping) or not set(spec) <= set(defaults):
        raise ArgumentError(
            f"`{argument}` must come from kernel_spec(), not {reprlib.repr(spec)}. "
            'Pass, for example, kernel_spec("matern").'
        )
    kernel_type, bandwidth, nu, degree, offset = {**defaults, **spec}.values()
    if check_number("nu", nu) not in (0.5, 1.5, 2.5):
        raise ArgumentError(f"`nu` must be 0.5, 1.5 or 2.5, not {nu:g}.")
    if check_number("offset", offset) < 0:
        raise ArgumentError(
            f"`offset` must be at least 0 for a positive semi-definite kernel, not {offset:g}."
        )
    if isinstance(bandwidth, str) and bandwidth != "median":
        raise ArgumentError(
            f'`bandwidth` must be "median" or a positive number, not {bandwidth!r}.'
        )
    kernel_type = check_option("type", kernel_type, KERNEL_PARAMETERS)
    if not isinstance(bandwidth, str):
        bandwidth = check_positive("bandwidth", bandwidth)
    return KernelSpec(
        type=kernel_type,
        bandwidth=bandwidth,
        nu=float(nu),
        degree=check_integer("degree", degree, 1, _MAX_DEGREE),
        offset=float(offset),
    )


def check_kernel_range(spec: KernelSpec, values: Floats, name: str) -> None:
    """Raise DataError if the kernel of `values`, or its products, would overflow or underflow."""
    if "bandwidth" in KERNEL_PARAMETERS[spec.type]:
        exponent = math.log10(np.abs(values).max()) - math.log10(float(spec.bandwidth))
        if spec.type == "rbf" and values.shape[1] == 1:  # its feature map narrows wide gaps
            exponent = min(exponent, 0) / 2
        exponent /= 2
    elif spec.type == "linear":
        exponent = 2 * math.log10(np.ptp(values, axis=0).max())
    else:
        exponent = 2 * spec.degree * math.log10(max(np.abs(values).max(), spec.offset**0.5))
    if abs(exponent) > _MAX_LOG10_MAGNITUDE:
        raise DataError(
            f"The {spec.type} kernel of {name} overflows or underflows, with values of magnitude "
            f"up to {np.abs(values).max():.3g}. Rescale the data."
        )

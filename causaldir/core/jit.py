"""Decorators that compile functions with numba.

A kernel and its compiled callees must share a file: numba invalidates its cache by that file only.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

KernelFunction = TypeVar("KernelFunction", bound=Callable[..., object])


def compile_kernel(function: KernelFunction, **options: Any) -> KernelFunction:
    """Compile `function` on its first call, without the GIL and with an on-disk cache."""
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return cast(KernelFunction, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # neither the installation nor the user's cache directory is writable
        return cast(KernelFunction, numba.njit(**options)(function))


def compile_reduction(function: KernelFunction) -> KernelFunction:
    """Compile a kernel whose sums may be reordered to vectorise them. Only Python may call it.

    A kernel that another one calls is optimised twice, and fresh and cached code would then
    differ in their last digits.
    """
    return compile_kernel(function, fastmath={"reassoc", "contract"})


def compile_callee(function: KernelFunction) -> KernelFunction:
    """Compile `function` for kernels only, since a Python entry point is slow to compile."""
    return cast(
        KernelFunction, register_jitable(error_model="numpy", fastmath={"contract"})(function)
    )


def compile_inline(function: KernelFunction) -> KernelFunction:
    """Inline `function` at its only call site. `compile_callee` would optimise it twice."""
    return cast(KernelFunction, numba.njit(inline="always")(function))

"""Does x drive y, does y drive x, or can't these data tell?

Start with `orient`; `estimate_effect` gives the size of an effect. `direction_test` and `hsic_test`
give R's numbers.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from causaldir.core.errors import (
    ArgumentError,
    CausaldirError,
    CausaldirWarning,
    DataError,
    FormulaError,
)

__version__ = "0.2.0"
__all__ = [
    "METHODS",
    "ArgumentError",
    "CausaldirError",
    "CausaldirWarning",
    "DataError",
    "FormulaError",
    "compare",
    "direction_test",
    "discover_graph",
    "estimate_effect",
    "evaluate",
    "find_adjustment_sets",
    "hsic_test",
    "kernel_spec",
    "load_pairs",
    "orient",
    "orient_pairs",
    "plot",
    "read_graph",
    "simulate",
    "simulate_grid",
    "tra",
    "validate_graph",
]
# Every other function is defined in the module `api.<name>`.
_MODULE_BY_NAME = {
    "METHODS": "methods.registry",
    "kernel_spec": "api.hsic_test",
    "load_pairs": "api.datasets",
    "simulate": "api.datasets",
    "simulate_grid": "api.datasets",
}

if TYPE_CHECKING:
    from causaldir.api.compare import compare
    from causaldir.api.datasets import load_pairs, simulate, simulate_grid
    from causaldir.api.direction_test import direction_test
    from causaldir.api.discover_graph import discover_graph
    from causaldir.api.estimate_effect import estimate_effect
    from causaldir.api.evaluate import evaluate
    from causaldir.api.find_adjustment_sets import find_adjustment_sets
    from causaldir.api.hsic_test import hsic_test, kernel_spec
    from causaldir.api.orient import orient
    from causaldir.api.orient_pairs import orient_pairs
    from causaldir.api.plot import plot
    from causaldir.api.read_graph import read_graph
    from causaldir.api.tra import tra
    from causaldir.api.validate_graph import validate_graph
    from causaldir.methods.registry import METHODS
else:

    def __getattr__(name):
        """Import `name` on first use, so that a script loads only the modules that it needs."""
        if name not in __all__:
            raise AttributeError(f"module 'causaldir' has no attribute {name!r}")
        module = _MODULE_BY_NAME.get(name, f"api.{name}")
        return getattr(import_module(f"causaldir.{module}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

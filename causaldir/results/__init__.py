"""The classes of the results that the public functions return, and of their summaries."""

from importlib import import_module
from typing import TYPE_CHECKING

_MODULE_BY_NAME = {
    "Comparison": "comparison",
    "DiscoveredGraph": "discovered",
    "EffectResult": "effect",
    "GamSummary": "fits.gam_summary",
    "GraphValidation": "graph_validation",
    "Grouped": "grouped",
    "GroupedEffects": "effect",
    "HsicResult": "hsic",
    "PairResult": "pair",
    "Printable": "summary",
    "Screening": "screening",
    "Summary": "summary",
}
__all__ = [
    "Comparison",
    "DiscoveredGraph",
    "EffectResult",
    "GamSummary",
    "GraphValidation",
    "Grouped",
    "GroupedEffects",
    "HsicResult",
    "PairResult",
    "Printable",
    "Screening",
    "Summary",
]

if TYPE_CHECKING:
    from causaldir.results.comparison import Comparison
    from causaldir.results.discovered import DiscoveredGraph
    from causaldir.results.effect import EffectResult, GroupedEffects
    from causaldir.results.fits.gam_summary import GamSummary
    from causaldir.results.graph_validation import GraphValidation
    from causaldir.results.grouped import Grouped
    from causaldir.results.hsic import HsicResult
    from causaldir.results.pair import PairResult
    from causaldir.results.screening import Screening
    from causaldir.results.summary import Printable, Summary
else:

    def __getattr__(name):
        """Import a class on first use, because `GamSummary` needs slow SciPy imports."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULE_BY_NAME[name]}"), name)

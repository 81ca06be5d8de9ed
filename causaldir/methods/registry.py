"""The registry of methods, by the name that `orient` takes as `method`."""

from typing import Any

from causaldir.core.errors import ArgumentError
from causaldir.core.method import Method
from causaldir.core.validation import check_bool, check_option
from causaldir.methods.anm import Anm
from causaldir.methods.baselines.bqcd import Bqcd
from causaldir.methods.baselines.cdci import Cdci
from causaldir.methods.baselines.comic import Comic
from causaldir.methods.baselines.igci import Igci
from causaldir.methods.baselines.ncc import Ncc
from causaldir.methods.baselines.rcc import Rcc
from causaldir.methods.baselines.reci import Reci
from causaldir.methods.baselines.resit import Resit
from causaldir.methods.baselines.sloppy import Sloppy
from causaldir.methods.combined.method import Combined
from causaldir.methods.location_scale.method import LocationScale
from causaldir.methods.tra.method import SmoothedTra, Tra
from causaldir.methods.tra.published import PublishedSmoothedTra, PublishedTra

TRA_VARIANTS: dict[str, type[Method]] = {"tra": Tra, "tra-s": SmoothedTra}
_PUBLISHED_VARIANTS: dict[type[Method], type[Method]] = {
    Tra: PublishedTra,
    SmoothedTra: PublishedSmoothedTra,
}
REGISTRY: dict[str, type[Method]] = {
    "combined": Combined,
    "location-scale": LocationScale,
    "anm": Anm,
    **TRA_VARIANTS,
    "tra-c": Tra,
    "resit": Resit,
    "igci": Igci,
    "reci": Reci,
    "cdci": Cdci,
    "bqcd": Bqcd,
    "sloppy": Sloppy,
    "rcc": Rcc,
    "ncc": Ncc,
    "comic": Comic,
}
RULE_BY_METHOD_NAME = {"tra-c": "copula"}
METHODS = tuple(REGISTRY)
FAST_METHODS = tuple(name for name in METHODS if name not in ("rcc", "ncc", "comic"))
DEFAULT_METHOD = "combined"

_OPTIONS_FIXED_BY_PAPER = {"repeats": None, "k": -1, "bs": "ps", "regressor": None}


def select_variant(name: str, options: dict[str, Any]) -> tuple[type[Method], dict[str, Any]]:
    """Return the class that `name`, `variant` and `published` select, and the other `options`."""
    method_type, options = REGISTRY[name], dict(options)
    if name in ("tra", "tra-c") and "variant" in options:
        method_type = TRA_VARIANTS[check_option("variant", options.pop("variant"), TRA_VARIANTS)]
    if method_type not in _PUBLISHED_VARIANTS:
        return method_type, options
    if not check_bool("published", options.pop("published", False)):
        return method_type, options
    for option, default in _OPTIONS_FIXED_BY_PAPER.items():
        if (value := options.pop(option, None)) not in (None, default):
            raise ArgumentError(
                f"published=True fixes `{option}` at the paper's setting, but it is "
                f"{value!r:.60}. Omit `{option}`, or pass published=False."
            )
    options.pop("check_noise", None)
    return _PUBLISHED_VARIANTS[method_type], options

"""Deglitch, label and separate seismograms in ObsPy, InSight's first of all.

Importing the package adds ``deglitch()`` and ``detick()`` to ObsPy's Stream and Trace.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import methods
from ._version import __version__

if TYPE_CHECKING:
    from . import batch, insight, synthetic
    from .clustering.clusterer import Clusterer
    from .clustering.features import features
    from .clustering.labels import Labels, read_labels
    from .deticking import detick
    from .glitches.catalogue import Glitches, read_glitches
    from .glitches.deglitching import deglitch, find_glitches
    from .prior import Prior
    from .separation import separate
    from .synthetic import example_stream
    from .unmixing import Sources, unmix
    from .waveforms import SkippedWarning

# Loaded on first use: torch alone takes seconds.
_HOMES = {
    "Clusterer": "clustering.clusterer",
    "features": "clustering.features",
    "Labels": "clustering.labels",
    "read_labels": "clustering.labels",
    "detick": "deticking",
    "Glitches": "glitches.catalogue",
    "read_glitches": "glitches.catalogue",
    "deglitch": "glitches.deglitching",
    "find_glitches": "glitches.deglitching",
    "Prior": "prior",
    "separate": "separation",
    "example_stream": "synthetic",
    "Sources": "unmixing",
    "unmix": "unmixing",
    "SkippedWarning": "waveforms",
}
__all__ = [
    "Clusterer", "Glitches", "Labels", "Prior", "SkippedWarning", "Sources", "__version__", "batch", "deglitch",
    "detick", "example_stream", "features", "find_glitches", "insight", "read_glitches", "read_labels",
    "separate", "synthetic", "unmix",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
    if name in __all__:
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


methods.attach()

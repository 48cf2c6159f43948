"""ADOA, CADE, and the URL detector built on them.

adoa, cade    the two papers, as scikit-learn estimators
detector      scores URLs with the arrays in attack/, novelty/ and paper
training/     fits those arrays from traffic, labels and the built-in examples/
"""

from importlib import import_module
from typing import TYPE_CHECKING

from urlsift.models.errors import ModelError

if TYPE_CHECKING:
    from urlsift.models.adoa import ADOA
    from urlsift.models.cade import CADE
    from urlsift.models.detector import Detector
    from urlsift.models.scores import Scores

__all__ = ["ADOA", "CADE", "Detector", "ModelError", "Scores"]


def __getattr__(name: str) -> object:
    # Imported on demand: scoring starts without scikit-learn, and `--help` without numba.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{name.lower()}"), name)

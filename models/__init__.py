"""ADOA, CADE, and the URL detector built on them.

estimators/  the two papers, as scikit-learn estimators
examples/    built-in attacks and harmless look-alikes
text/        the text model, which judges a field by its text alone
site/        the site model, which judges a field against its key group
detector/    scores requests, and keeps its arrays in a model file
training/    fits a detector to a site's traffic and labels
"""

from importlib import import_module
from typing import TYPE_CHECKING

from urlsift.models.errors import ModelError

if TYPE_CHECKING:
    from urlsift.models.detector.detector import Detector
    from urlsift.models.detector.scores import Scores
    from urlsift.models.estimators.adoa import ADOA
    from urlsift.models.estimators.cade import CADE

__all__ = ["ADOA", "CADE", "Detector", "ModelError", "Scores"]

_HOMES = {
    "ADOA": "estimators.adoa",
    "CADE": "estimators.cade",
    "Detector": "detector.detector",
    "Scores": "detector.scores",
}


def __getattr__(name: str) -> object:
    # Imported on demand: scoring starts without scikit-learn, and `--help` without numba.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

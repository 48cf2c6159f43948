"""Turning a version into the detector that scores with it."""

from urlsift.models import Detector
from urlsift.service.store.models import STARTER, ModelRegistry


def load_detector(registry: ModelRegistry, version: str) -> Detector:
    if version == STARTER:
        return Detector.starter()
    return Detector.from_bytes(registry.file(version))

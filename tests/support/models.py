"""Versions in the registry, for tests that need no training."""

import uuid
from datetime import UTC, datetime

from urlsift.service.storage.redis.training.models import ModelCard, ModelRegistry, TrainingData


def model_card(**fields):
    usual = {
        "run": uuid.uuid4().hex,
        "trigger": "manual",
        "created_at": datetime.now(UTC),
        "seconds": 1,
        "preset": "default",
        "data": TrainingData.of({}, known_attacks=0, attack_verdicts=0, benign_verdicts=0),
        "inputs_digest": "",
        "compared_with": "starter",
        "checks": [],
        "warnings": [],
        "refusal": None,
        "detector": {},
    }
    return ModelCard(**usual | fields)


def publish_model(client, keys, detector, /, **card_fields):
    """Publish a detector, or any bytes in place of one, and return the version."""
    file = detector if isinstance(detector, bytes) else detector.to_bytes()
    return ModelRegistry(client, keys).publish(model_card(**card_fields), file).version

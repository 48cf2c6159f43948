"""Training a detector, in two steps.

`summarize_traffic` reads any amount of traffic once and keeps a bounded sample.
`fit_detector` fits a model to that sample, the labels and the built-in examples.
"""

from urlsift.models.training.fit import fit_detector
from urlsift.models.training.labels import Labels
from urlsift.models.training.planting import plant_attacks
from urlsift.models.training.traffic import Preset, TrafficSummary, summarize_traffic

__all__ = [
    "Labels",
    "Preset",
    "TrafficSummary",
    "fit_detector",
    "plant_attacks",
    "summarize_traffic",
]

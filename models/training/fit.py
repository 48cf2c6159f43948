"""Putting a detector together from a summary of traffic, labels and examples."""

import time
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from urlsift.featurizer.texts import as_binary
from urlsift.models.detector import Detector
from urlsift.models.examples import Example, load_examples
from urlsift.models.requests import Requests
from urlsift.models.training import labels as L
from urlsift.models.training.attack_fit import blank_model, fit_attack_model
from urlsift.models.training.labelled_fields import UNLABELLED, LabelledFields
from urlsift.models.training.labels import Labels
from urlsift.models.training.paper_fit import fit_paper_model
from urlsift.models.training.placements import as_placed, as_written
from urlsift.models.training.profile_fit import fit_profile
from urlsift.models.training.traffic import TrafficSummary

ROUNDS = 2


def fit_starter(examples: Sequence[Example] | None = None, seed: int = 0) -> Detector:
    """Fit a detector to examples alone."""
    examples = load_examples() if examples is None else examples
    kinds = sorted({example.kind for example in examples if example.kind})
    written = as_written(examples, kinds)
    rough = fit_attack_model(blank_model(kinds), written, 1, seed)
    fit = fit_attack_model(rough.model, written + as_placed(examples, kinds, seed), ROUNDS, seed)
    return Detector(fit.model, card={"preset": "starter"})


def fit_detector(
    summary: TrafficSummary,
    labels: Labels = Labels(),
    *,
    examples: Sequence[Example] | None = None,
    seed: int = 0,
) -> Detector:
    """Fit a detector. The same arguments give the same model."""
    started = time.monotonic()
    guide = (Detector.starter() if examples is None else fit_starter(examples, seed)).attack_model
    examples = load_examples() if examples is None else examples
    urls = as_binary(summary.urls["url"])
    profile = fit_profile(urls, seed)
    card = {"preset": summary.preset, "requests": summary.requests}
    if summary.preset == "paper":
        attacks = pa.concat_arrays(
            [Requests.of_table(t).urls for t in (labels.alerts, labels.attacks)]
        )
        paper, _ = fit_paper_model(urls, attacks, seed)
        return Detector(guide, profile, paper, card)
    kinds = guide.kinds.tolist()
    known = as_written(examples, kinds) + as_placed(examples, kinds, seed)
    known += LabelledFields.of(summary.fields["text"], summary.fields["part"], UNLABELLED)
    known += L.guilty_fields(guide, labels.alerts, L.ALERT_WEIGHT, L.VET)
    known += L.guilty_fields(guide, labels.attacks, L.VERDICT_WEIGHT) + L.benign_fields(
        labels.benign
    )
    fit = fit_attack_model(guide, known, ROUNDS, seed)
    card |= {
        "potential_anomalies": fit.potential_anomalies,
        "reliable_normals": fit.reliable_normals,
        "seconds": time.monotonic() - started,
    }
    return Detector(fit.model, profile, None, card)

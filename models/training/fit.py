"""Putting a detector together from a summary of traffic, labels and examples."""

import time
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from urlsift.featurizer.kernels.texts import as_binary
from urlsift.models.detector.detector import Detector
from urlsift.models.detector.requests import Requests
from urlsift.models.examples import Example, load_examples
from urlsift.models.text.fitting.labelled_fields import HARMLESS, UNLABELLED, LabelledFields
from urlsift.models.text.fitting.placements import as_placed, as_written
from urlsift.models.text.fitting.refit import refit
from urlsift.models.text.fitting.samples import DOUBTFUL, UNMISTAKABLE
from urlsift.models.text.model import TextModel
from urlsift.models.training.labels import Blame, Labels, cleared_fields
from urlsift.models.training.paper_fit import fit_paper_model
from urlsift.models.training.profile_fit import fit_profile
from urlsift.models.training.traffic import TrafficSummary

_ROUTINE_CLIENTS = 8  # a field that was served to this many is harmless, unless it is unmistakable
_ROUTINE_WEIGHT = 3.0


def fit_detector(
    summary: TrafficSummary,
    labels: Labels | None = None,
    *,
    examples: Sequence[Example] | None = None,
    seed: int = 0,
) -> Detector:
    """Fit a detector. The same arguments give the same model.

    `examples` replaces the built-in ones.
    """
    started, labels = time.monotonic(), labels or Labels()
    starter = Detector.starter(examples)
    alerts, attacks, benign = map(Requests.of_table, (labels.alerts, labels.attacks, labels.benign))
    urls = as_binary(summary.urls["url"])
    if summary.preset == "paper":
        known_attacks = pa.concat_arrays([alerts.urls, attacks.urls])
        paper_model, facts = fit_paper_model(urls, known_attacks, seed)
        attack_model = starter.attack_model
    else:
        examples = load_examples() if examples is None else examples
        kinds = starter.attack_model.kinds.tolist()
        known = as_written(examples, kinds) + as_placed(examples, kinds, seed)
        known += _traffic_fields(summary) + cleared_fields(benign)
        attack_model, facts = _fit_to_site(starter.attack_model, known, alerts, attacks, seed)
        paper_model = None
    profile = fit_profile(urls, attack_model, seed)
    card = {
        "preset": summary.preset,
        "requests": summary.requests,
        "known_attacks": len(alerts),
        "attack_verdicts": len(attacks),
        "benign_verdicts": len(benign),
        **facts,
        "seconds": round(time.monotonic() - started, 1),
    }
    return Detector(attack_model, profile, paper_model, card)


def _traffic_fields(summary: TrafficSummary) -> LabelledFields:
    fields = summary.fields
    clients, bands = np.bitwise_count(fields["clients"].to_numpy()), fields["band"].to_numpy()
    is_routine = (clients >= _ROUTINE_CLIENTS) & (bands < UNMISTAKABLE)
    labels = np.where(is_routine, HARMLESS, UNLABELLED)
    weights = np.where(is_routine, _ROUTINE_WEIGHT, 1)
    # What the site always refused, and the starter nearly flags, is more often a missed attack.
    is_doubtful = (clients == 0) & (bands >= DOUBTFUL) & (bands < UNMISTAKABLE)
    return LabelledFields.of(fields["text"], fields["part"], labels, weights)[~is_doubtful]


def _fit_to_site(
    starter: TextModel, known: LabelledFields, alerts: Requests, attacks: Requests, seed: int
) -> tuple[TextModel, dict[str, object]]:
    """Learn the site first, so that a model which knows it can judge the labels."""
    site = refit(starter, known, seed).model
    blame = Blame(site, known)
    guilty = blame.vetted(alerts) + blame.confirmed(attacks)
    fit = refit(site, known.without(guilty) + guilty, seed)
    return fit.model, {
        "labels_used": len(guilty),
        "clusters": fit.model.kinds.tolist(),
        "potential_anomalies": fit.potential_anomalies,
        "reliable_normals": fit.reliable_normals,
    }

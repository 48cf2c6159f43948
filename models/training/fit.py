"""Putting a detector together from a summary of traffic, labels and examples."""

import time
from collections.abc import Sequence

import numpy as np

from urlsift.featurizer.kernels.texts import as_binary
from urlsift.featurizer.parsing.field_set import FieldSet
from urlsift.models.detector.detector import Detector
from urlsift.models.detector.judging import Judge
from urlsift.models.detector.requests import Requests
from urlsift.models.examples import Example
from urlsift.models.training.labels import Labels
from urlsift.models.training.paper_fit import fit_paper_model
from urlsift.models.training.profile_fit import fit_profile
from urlsift.models.training.site_fit import SiteFit
from urlsift.models.training.traffic import SAMPLED_URLS, TrafficSummary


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
    text, site, paper = Detector.starter(examples).attack_model, None, None
    alerts, attacks, benign = map(Requests.of, (labels.alerts, labels.attacks, labels.benign))
    if summary.preset == "paper":
        urls = as_binary(summary.urls["url"])
        paper, facts = fit_paper_model(urls, (alerts + attacks).urls, seed)
        urls, hosts = urls[:SAMPLED_URLS], np.zeros(SAMPLED_URLS, np.uint64)
        urls = urls.filter(Judge(text, None).worst(FieldSet.of_urls(urls), hosts)[0] < 0)
    else:
        fit = SiteFit(text, summary, labels)
        fit.run(examples, seed)
        text, site, facts, (urls, hosts) = fit.text, fit.site, fit.facts, fit.ordinary_urls()
        del fit  # its tables are large
    profile = fit_profile(urls, hosts, seed)
    card = {
        "preset": summary.preset,
        "requests": summary.requests,
        "known_attacks": len(alerts),
        "attack_verdicts": len(attacks),
        "benign_verdicts": len(benign),
        **facts,
        "seconds": round(time.monotonic() - started, 1),
    }
    return Detector(text, profile, paper, card, site)

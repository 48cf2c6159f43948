"""Compares a candidate with the active model, and refuses it if it is clearly worse.

Each version is two fits. The model that scores has learned from every label and example, so
nothing is left to test it on. Its trial has learned the same but for the held-out fifth, and is
compared on that fifth with the trial of the active version, which has not seen it either.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.stats import binomtest

from urlsift.models import Detector
from urlsift.service.jobs.nightly.holdout import RecentTraffic, TrainingLabels, without
from urlsift.service.storage.redis.models import Check

SIGNIFICANCE = 0.01  # of a sign test, so it takes at least seven requests to refuse


@dataclass(frozen=True)
class Fits:
    final: Detector
    trial: Detector


@dataclass(frozen=True)
class Criterion:
    name: str
    subject: str  # as it reads in a sentence
    should_flag: bool
    tolerance: float  # how much worse the candidate may be, as a share of the requests
    can_refuse: bool = True


HELD_OUT_ATTACK_EXAMPLES = Criterion(
    "held_out_attack_examples", "held-out attack examples", True, 0.1
)
HELD_OUT_HARMLESS_EXAMPLES = Criterion(
    "held_out_harmless_examples", "held-out harmless examples", False, 0.1
)
ATTACK_VERDICTS = Criterion("attack_verdicts", "held-out requests judged attacks", True, 0.1)
BENIGN_VERDICTS = Criterion("benign_verdicts", "held-out requests judged benign", False, 0.1)
# A rule's alerts are often false, and a model that stops agreeing with those has improved.
KNOWN_ATTACKS = Criterion("known_attacks", "held-out known attacks", True, 0.25)
# A wrong label in the held-out fifth harms only the final fit, so that is checked as well.
ATTACK_EXAMPLES = Criterion("attack_examples", "attack examples", True, 0.1)
ROUTINE_TRAFFIC = Criterion("routine_traffic", "routine URLs", False, 0.02)
# A verdict outranks routine use, but one that condemns much of the site was a slip.
ROUTINE_DESPITE_VERDICTS = Criterion(
    "routine_despite_verdicts", "routine URLs, counting those judged attacks", False, 0.2
)
# A better model that meets a flood flags more too.
RECENT_TRAFFIC = Criterion("recent_traffic", "recent requests", False, 0.01, can_refuse=False)


def compare(
    active: Fits, candidate: Fits, labelled: TrainingLabels, traffic: RecentTraffic
) -> list[Check]:
    """Return a check for each criterion that has data."""
    held_out, routine = labelled.part(held_out=True), traffic.routine()
    of_trials = {
        HELD_OUT_ATTACK_EXAMPLES: held_out.example_requests(attacks=True),
        HELD_OUT_HARMLESS_EXAMPLES: held_out.example_requests(attacks=False),
        ATTACK_VERDICTS: held_out.attacks,
        BENIGN_VERDICTS: held_out.benign,
        KNOWN_ATTACKS: without(held_out.alerts, labelled.benign, routine),
    }
    of_finals = {
        ATTACK_EXAMPLES: labelled.example_requests(attacks=True),
        ROUTINE_TRAFFIC: without(routine, labelled.attacks),
        RECENT_TRAFFIC: traffic.held_out(),
    }
    if len(of_finals[ROUTINE_TRAFFIC]) < len(routine):
        of_finals[ROUTINE_DESPITE_VERDICTS] = routine
    return [
        judge(criterion, _flags(old, requests), _flags(new, requests))
        for old, new, sets in [
            (active.trial, candidate.trial, of_trials),
            (active.final, candidate.final, of_finals),
        ]
        for criterion, requests in sets.items()
        if len(requests)
    ]


def judge(criterion: Criterion, active: NDArray[np.bool_], candidate: NDArray[np.bool_]) -> Check:
    """Judge two models by which of the same requests they flag."""
    changed = candidate[candidate != active]
    better = int(np.count_nonzero(changed == criterion.should_flag))
    worse = len(changed) - better

    result: Literal["pass", "warn", "refuse"] = "pass"
    if worse - better > criterion.tolerance * len(active):
        is_clear = binomtest(worse, len(changed), alternative="greater").pvalue < SIGNIFICANCE
        result = "refuse" if is_clear and criterion.can_refuse else "warn"

    verb = "catches" if criterion.should_flag else "flags"
    return Check(
        name=criterion.name,
        size=len(active),
        active=float(active.mean()),
        candidate=float(candidate.mean()),
        result=result,
        summary=f"It {verb} {candidate.mean():.1%} of {len(active):,} {criterion.subject}, "
        f"against {active.mean():.1%} before.",
    )


def _flags(detector: Detector, requests: pa.Table) -> NDArray[np.bool_]:
    scores = detector.score(
        requests["url"], user_agents=requests["user_agent"], referers=requests["referer"]
    )
    return scores.malicious

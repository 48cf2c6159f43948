"""Measures a candidate against fixed references, and refuses it if it is clearly worse.

The references are the starter and the best version so far. A comparison with the active version
would let a slow decline through, and then refuse the repair. The test owes nothing to the site's
labels, so wrong ones cannot vouch for the model that they taught.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.stats import binomtest

from urlsift.models import Detector
from urlsift.models.examples import Example
from urlsift.models.training import plant_attacks
from urlsift.service.core.records import request_batch
from urlsift.service.findings.site.routines import Routine, routines_of
from urlsift.service.jobs.nightly.sample import common, varied
from urlsift.service.storage.redis.training.models import STARTER, Check

SIGNIFICANCE = 0.01  # of a sign test, so it takes at least seven requests to refuse
PLANTED = 4000  # attacks, at most


@dataclass(frozen=True)
class Criterion:
    name: str
    subject: str  # as it reads in a sentence
    should_flag: bool
    tolerance: float  # how much worse the candidate may be, as a share of the requests
    can_refuse: bool = True


PLANTED_ATTACKS = Criterion("planted_attacks", "attacks planted in the site's requests", True, 0.02)
COMMON_REQUESTS = Criterion("common_requests", "requests for common URLs", False, 0.01)
# A better model that meets a flood flags more too.
RECENT_TRAFFIC = Criterion("recent_traffic", "recent requests", False, 0.01, can_refuse=False)

Flags: TypeAlias = dict[Criterion, NDArray[np.bool_]]


@dataclass(frozen=True)
class Comparison:
    checks: list[Check]
    reference: str  # the best version, or the starter if it was the only one
    is_best: bool  # the candidate makes no more mistakes than the best version


def compare(
    candidate: Detector,
    best: tuple[str, Detector] | None,
    served: pa.Table,
    examples: Sequence[Example],
) -> Comparison:
    """Check `candidate` against the starter, and against the best version if there is one."""
    tests = _tests(candidate, served, examples)
    ours, starters = _flags(candidate, tests), _flags(Detector.starter(), tests)
    checks = _checks(STARTER, starters, ours)
    if candidate.card["preset"] == "paper":  # it was asked for, and is known to be the weaker
        checks = [_as_warning(check) for check in checks]
    if best is None:
        return Comparison(checks, STARTER, is_best=True)

    version, detector = best
    theirs = _flags(detector, tests)
    # One that flags everything catches every attack, and would refuse its own replacement.
    if detector.card["preset"] != "paper" and _refuses(_checks(STARTER, starters, theirs)):
        return Comparison(checks, STARTER, is_best=True)
    checks += _checks(version, theirs, ours)
    return Comparison(checks, version, is_best=_mistakes(ours) <= _mistakes(theirs))


def judge(
    criterion: Criterion, reference: str, theirs: NDArray[np.bool_], ours: NDArray[np.bool_]
) -> Check:
    """Judge two models by which of the same requests they flag."""
    changed = ours[ours != theirs]
    better = int(np.count_nonzero(changed == criterion.should_flag))
    worse = len(changed) - better

    result: Literal["pass", "warn", "refuse"] = "pass"
    if worse - better > criterion.tolerance * len(ours):
        is_clear = binomtest(worse, len(changed), alternative="greater").pvalue < SIGNIFICANCE
        result = "refuse" if is_clear and criterion.can_refuse else "warn"

    verb = "catches" if criterion.should_flag else "flags"
    return Check(
        name=criterion.name,
        reference=reference,
        size=len(ours),
        active=float(theirs.mean()),
        candidate=float(ours.mean()),
        result=result,
        summary=f"It {verb} {ours.mean():.1%} of {len(ours):,} {criterion.subject}, against "
        f"{theirs.mean():.1%} for {'the starter' if reference == STARTER else reference}.",
    )


def _tests(
    candidate: Detector, served: pa.Table, examples: Sequence[Example]
) -> dict[Criterion, pa.Table]:
    # What the starter flags may be an attack. Leaving it out also means that a version which
    # stops excusing something, as after a verdict is undone, loses nothing by it.
    ordinary = served.filter(~Detector.starter().score(served).malicious)
    tests = {
        PLANTED_ATTACKS: _planted(varied(ordinary), examples, routines_of(candidate.card)),
        COMMON_REQUESTS: common(ordinary),
        RECENT_TRAFFIC: ordinary,
    }
    return {criterion: requests for criterion, requests in tests.items() if len(requests)}


def _planted(ordinary: pa.Table, examples: Sequence[Example], routines: list[Routine]) -> pa.Table:
    """Return attacks in the site's requests, but for those in a parameter that has a routine."""
    payloads = [example.text for example in examples if example.kind and example.part == "value"]
    ground = ordinary if len(ordinary) else pa.table(request_batch({"url": [b"/"]}))
    planted = plant_attacks(ground, payloads[:: 1 + len(payloads) // PLANTED])
    names = pc.struct_field(Detector.starter().score(planted).evidence, "name")
    excused = [routine.name for routine in routines if routine.name and not routine.one_text]
    return planted.filter(pc.invert(pc.is_in(names, pa.array(excused, names.type))))


def _checks(reference: str, theirs: Flags, ours: Flags) -> list[Check]:
    return [judge(criterion, reference, theirs[criterion], ours[criterion]) for criterion in ours]


def _refuses(checks: list[Check]) -> bool:
    return any(check.result == "refuse" for check in checks)


def _as_warning(check: Check) -> Check:
    return check.model_copy(update={"result": "warn"}) if check.result == "refuse" else check


def _mistakes(flags: Flags) -> float:
    """Add up the shares of wrong answers, each in units of its tolerance."""
    return sum(
        float(np.mean(flagged != criterion.should_flag)) / criterion.tolerance
        for criterion, flagged in flags.items()
        if criterion.can_refuse
    )


def _flags(detector: Detector, tests: dict[Criterion, pa.Table]) -> Flags:
    return {criterion: detector.score(rows).malicious for criterion, rows in tests.items()}

"""How an analyst's verdict binds, and what it does to later sightings.

A verdict binds to fingerprints: one payload, digits aside, in one parameter of one path. So it
never covers another attack on that parameter, or what a client sends next.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from urlsift.featurizer.kernels.hashing import Ids
from urlsift.service.findings.days import EPOCH
from urlsift.service.findings.outcomes import OUTCOMES, Outcome
from urlsift.service.findings.sightings import Sightings

Label: TypeAlias = Literal["attack", "benign"]


@dataclass(frozen=True)
class Verdict:
    label: Label
    outcome: str  # the worst that the analyst saw
    day: date  # of the finding that was judged
    at: datetime
    note: str | None = None
    by: str | None = None


@dataclass(frozen=True)
class Binding:
    """One fingerprint that a verdict covers, with a request to train on if a whole one is held."""

    fingerprint: str
    outcome: str
    day: date
    request: dict[str, bytes | None] | None


@dataclass(frozen=True)
class Memory:
    """What is known beyond one day's traffic."""

    verdicts: Mapping[str, Verdict] = field(default_factory=dict)  # by fingerprint
    earlier: Collection[str] = ()  # fingerprints seen on earlier days
    known_attacks: Collection[bytes] = ()  # masked URLs that a rule system reported


def fingerprint_texts(fingerprints: Ids) -> list[str]:
    return fingerprints.astype(">u8").tobytes().hex(" ", 8).split()


class Standing:
    """What the memory says about each sighting."""

    def __init__(self, sightings: Sightings, memory: Memory) -> None:
        fingerprints = sightings.fingerprints()
        self.new = _positions(fingerprints, memory.earlier) < 0

        self.verdicts = list(memory.verdicts.values())
        self.verdict = _positions(fingerprints, memory.verdicts.keys())  # an index, or -1
        facts = [
            (one.label == "attack", OUTCOMES.index(one.outcome), (one.day - EPOCH).days)
            for one in self.verdicts
        ]
        attack, outcome, day = np.array([*facts, (0, 0, 0)])[self.verdict].T

        # A known attack comes back when the server gives it more. A false alarm does not, since
        # harmless requests meet errors too, unless a sensitive file goes out.
        worse = (sightings["outcome"] < outcome) & np.asarray(sightings.table["status"].is_valid())
        leaked = sightings["outcome"] == Outcome.SENSITIVE_FILE_SERVED
        self.open = (self.verdict < 0) | (worse & ((attack == 1) | leaked))
        self.attack = ~self.open & (attack == 1)
        self.known = ~self.open & (day < sightings["day"])
        self.excused = self.known & ~self.attack


def _positions(fingerprints: Ids, texts: Collection[str]) -> np.typing.NDArray[np.int32]:
    wanted = np.frombuffer(bytes.fromhex("".join(texts)), ">u8").astype(np.uint64)
    return np.asarray(pc.index_in(fingerprints, pa.array(wanted)).fill_null(-1))

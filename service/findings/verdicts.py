"""Verdicts, and how far each one reaches.

A verdict belongs to its finding, and its scope is what the analyst saw there. Its payloads are
fingerprints: one payload, digits aside, in one parameter of one path. So it never covers another
attack on that parameter, or what a client sends next.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Literal, TypeAlias

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

from urlsift.featurizer.kernels.hashing import Ids
from urlsift.service.findings.outcomes import OUTCOMES, Outcome

Label: TypeAlias = Literal["attack", "benign"]

# The other types of finding are about who sent the requests.
TYPES_ABOUT_A_PAYLOAD = ("payload", "request")


class Sample(BaseModel):
    """A judged request, to train on."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    url: bytes
    user_agent: bytes | None = None
    referer: bytes | None = None
    host: str | None = None
    kind: str | None = None


@dataclass(frozen=True)
class Scope:
    """What a finding held when it was judged."""

    payloads: Mapping[str, str] = field(default_factory=dict)  # fingerprint -> its worst outcome
    clients: frozenset[int] = frozenset()  # as in the sightings' `client_id`
    samples: Mapping[str, Sample] = field(default_factory=dict)  # by fingerprint


class Verdict(BaseModel):
    """What an analyst said of a finding, with enough of it to make sense after its day has gone."""

    id: str = Field(description="The finding's.")
    entry: str = Field(description="Names this verdict in the finding's history.")
    day: date
    verdict: Label | None = Field(description="Null releases it from another finding's verdict.")
    note: str | None
    note_by: str | None = Field(description="A note stays when a later verdict brings none.")
    by: str
    at: datetime
    withdrawn_by: str | None = None
    withdrawn_at: datetime | None = None
    type: str
    suspicious: bool
    url: str
    host: str | None
    kind: str | None
    outcome: str
    clients: int
    client_samples: list[str]
    hits: int = 0
    last_hit: datetime | None = None
    scope: SkipJsonSchema[Scope] = Field(default_factory=Scope, exclude=True)

    @property
    def key(self) -> int:
        """The finding's, within its day."""
        return int(self.id.partition("-")[2], 16)

    def reaches(self, client: int | None) -> bool:
        """An attack is one from anybody. A benign campaign only means that its client is ours."""
        is_general = self.verdict == "attack" or self.type in TYPES_ABOUT_A_PAYLOAD
        return is_general or client in self.scope.clients

    def covers(self, fingerprint: str, outcome: int) -> bool:
        """A known attack comes back when the server gives it more.

        A false alarm does not, since harmless requests meet errors too, unless something got out.
        """
        seen = self.scope.payloads.get(fingerprint)
        if seen is None or self.verdict is None:
            return False
        is_excused = self.verdict == "benign" and outcome >= Outcome.SERVER_ERROR
        return is_excused or outcome >= OUTCOMES.index(seen)


History: TypeAlias = Sequence[Verdict]  # of one finding, oldest first


def in_force(history: History) -> Verdict | None:
    return next((verdict for verdict in reversed(history) if not verdict.withdrawn_at), None)


def entry_name(finding_id: str, number: int) -> str:
    return f"{finding_id}.{number}"


def finding_of(entry: str) -> str:
    return entry.rpartition(".")[0]


class Verdicts:
    """Verdicts in force, with their scopes, newest first."""

    def __init__(self, items: Iterable[Verdict] = ()) -> None:
        self.items = sorted(items, key=lambda verdict: (verdict.at, verdict.entry), reverse=True)
        by_payload = defaultdict(list)
        for verdict in self.items:
            for fingerprint in verdict.scope.payloads:
                by_payload[fingerprint].append(verdict)
        self.by_payload: Mapping[str, Sequence[Verdict]] = dict(by_payload)

    def __len__(self) -> int:
        return len(self.items)

    def reaching(self, fingerprint: str, client: int | None) -> Iterator[Verdict]:
        """Yield the verdicts on this payload that hold for this client. The first counts."""
        return (one for one in self.by_payload.get(fingerprint, ()) if one.reaches(client))


def fingerprint_texts(fingerprints: Ids) -> list[str]:
    return fingerprints.astype(">u8").tobytes().hex(" ", 8).split()


def fingerprint_ids(texts: Iterable[str]) -> Ids:
    return np.frombuffer(bytes.fromhex("".join(texts)), ">u8").astype(np.uint64)

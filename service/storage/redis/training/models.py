"""The model registry: a bounded history of versions, and which of them the scorers use.

models                 hash    active, held, best, published (a counter), and card:<version> as JSON
models:file:<version>  string  the model file
models:trial:<version> string  no longer written or read; deleted with its version
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime
from typing import TYPE_CHECKING, Literal, Self, cast

import redis
from pydantic import BaseModel, Field, JsonValue
from redis.client import Pipeline

from urlsift.service.core.errors import UserError
from urlsift.service.core.text import counted
from urlsift.service.findings.site.routines import Routine, routines_of
from urlsift.service.storage.redis.keys import Keys

if TYPE_CHECKING:
    from urlsift.models import Detector

STARTER = "starter"  # the version of the built-in model, which has no file in Redis
KEPT_VERSIONS = 7  # that passed the gate; the active, the best and the last refused stay besides

Trigger = Literal["schedule", "manual", "backfill"]


class UnknownVersionError(UserError):
    def __init__(self, version: str) -> None:
        super().__init__(f"there is no model {version!r}; `urlsift models` lists the versions")


class TrainingData(BaseModel):
    """What a version learned from, or what the next one would."""

    first_day: date | None
    last_day: date | None
    days: int
    requests: int
    known_attacks: int
    attack_verdicts: int
    benign_verdicts: int

    @classmethod
    def of(cls, requests_by_day: Mapping[date, int], **labels: int) -> Self:
        return cls(
            first_day=min(requests_by_day, default=None),
            last_day=max(requests_by_day, default=None),
            days=len(requests_by_day),
            requests=sum(requests_by_day.values()),
            **labels,
        )

    def describe(self) -> str:
        window = {0: "", 1: f" on {self.first_day}"}.get(
            self.days, f" on {self.days} days from {self.first_day} to {self.last_day}"
        )
        return (
            f"{counted(self.requests, 'request')}{window}, "
            f"{counted(self.known_attacks, 'known attack')}, "
            f"{counted(self.attack_verdicts, 'attack verdict')} and "
            f"{counted(self.benign_verdicts, 'benign verdict')}"
        )


class Check(BaseModel):
    """The share of `size` requests that the candidate flags, and that a reference does."""

    name: str
    reference: str = Field("", description="`starter` or a version. Empty on older cards.")
    size: int
    active: float = Field(description="The reference's share.")
    candidate: float
    result: Literal["pass", "warn", "refuse"]
    summary: str


class ModelCard(BaseModel):
    version: str = ""  # given on publication
    run: str
    trigger: Trigger
    created_at: datetime
    seconds: float
    preset: str
    data: TrainingData
    inputs_digest: str
    compared_with: str
    checks: list[Check]
    warnings: list[str]
    refusal: str | None
    detector: dict[str, JsonValue]


@dataclass(frozen=True)
class History:
    active: str
    held: bool  # while true, new versions are stored but not activated
    cards: list[ModelCard]  # newest first
    best: str  # the gate's reference, beside the starter

    def card(self, version: str) -> ModelCard | None:
        return next((card for card in self.cards if card.version == version), None)

    def routines(self) -> list[Routine]:
        """Return those of the active version."""
        card = self.card(self.active)
        return routines_of(card.detector) if card else []

    def card_of_run(self, run: str) -> ModelCard | None:
        return next((card for card in self.cards if card.run == run), None)

    def previous(self) -> str | None:
        """Return the newest version that passed the gate before the active one."""
        passed = [c.version for c in self.cards if not c.refusal or c.version == self.active]
        versions = [*passed, STARTER]
        return next(iter(versions[versions.index(self.active) + 1 :]), None)


class ModelRegistry:
    def __init__(self, client: redis.Redis, keys: Keys) -> None:
        self._client = client
        self._keys = keys
        self._index = keys("models")

    def active_version(self) -> str:
        """Return the version to score with. One small read, so scorers can poll it."""
        version = cast("bytes | None", self._client.hget(self._index, "active"))
        return version.decode() if version else STARTER

    def detector(self, version: str) -> "Detector":
        from urlsift.models import Detector

        return Detector.starter() if version == STARTER else Detector.from_bytes(self.file(version))

    def file(self, version: str) -> bytes:
        file = cast("bytes | None", self._client.get(self._keys("models", "file", version)))
        if file is None:
            raise UnknownVersionError(version)
        return file

    def history(self) -> History:
        return self._read_history(self._client)

    def publish(self, card: ModelCard, file: bytes, *, is_best: bool = True) -> ModelCard:
        """Store a version in one step, and activate it unless it is refused or a rollback holds.

        A run publishes at most once: a repeat returns the card that is already there.
        """
        published = card

        def write(pipe: Pipeline) -> None:
            nonlocal published
            history = self._read_history(pipe)
            if earlier := history.card_of_run(card.run):
                published = earlier
                return
            number = int(cast("bytes | None", pipe.hget(self._index, "published")) or 0) + 1
            version = f"v{number}"
            published = card.model_copy(update={"version": version})
            active = history.active if history.held or card.refusal else version
            best = version if is_best and not card.refusal else history.best

            pipe.multi()
            pipe.set(self._keys("models", "file", version), file)
            pipe.hset(self._index, f"card:{version}", published.model_dump_json())
            pipe.hset(self._index, mapping={"active": active, "best": best, "published": number})
            # The version being replaced stays too, as the first one to roll back to.
            for old in _surplus([published, *history.cards]) - {history.active, best}:
                pipe.hdel(self._index, f"card:{old}")
                pipe.delete(self._keys("models", "file", old), self._keys("models", "trial", old))

        self._client.transaction(write, self._index)
        return published

    def activate(self, version: str, *, hold: bool | None = None) -> None:
        """Switch to `version`. By default, going back holds and going to the newest does not.

        To activate a refused version is to accept it, so it becomes the gate's reference.
        """

        def write(pipe: Pipeline) -> None:
            cards = self._read_history(pipe).cards
            if version not in [STARTER, *(card.version for card in cards)]:
                raise UnknownVersionError(version)
            going_back = version not in _newest(cards)
            held = going_back if hold is None else hold
            pipe.multi()
            pipe.hset(self._index, mapping={"active": version, "held": int(held)})
            if any(card.refusal for card in cards if card.version == version):
                pipe.hset(self._index, "best", version)

        self._client.transaction(write, self._index)

    def release(self) -> None:
        """Lift the hold. The active version stays until the next training replaces it."""
        self._client.hdel(self._index, "held")

    def _read_history(self, client: redis.Redis) -> History:
        fields = cast("dict[bytes, bytes]", client.hgetall(self._index))
        cards = [
            ModelCard.model_validate_json(value)
            for name, value in fields.items()
            if name.startswith(b"card:")
        ]
        cards.sort(key=lambda card: int(card.version.removeprefix("v")), reverse=True)
        active = fields.get(b"active", STARTER.encode()).decode()
        best = fields.get(b"best", active.encode()).decode()
        return History(active, fields.get(b"held") == b"1", cards, best)


def _newest(cards: list[ModelCard]) -> set[str]:
    """The newest version that passed the gate, and a refused one that came after it."""
    passed = next((card.version for card in cards if not card.refusal), STARTER)
    return {passed, *(card.version for card in cards[:1])}


def _surplus(cards: list[ModelCard]) -> set[str]:
    """Refused versions have their own allowance, so that they never push out good ones."""
    passed = [card.version for card in cards if not card.refusal]
    refused = [card.version for card in cards if card.refusal]
    return {*passed[KEPT_VERSIONS:], *refused[1:]}

"""The model registry: a bounded history of versions, and which of them the scorers use.

models                 hash    active, held, published (a counter), and card:<version> as JSON
models:file:<version>  string  the model file
models:trial:<version> string  its trial model, which the next candidates are compared with
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime
from typing import TYPE_CHECKING, Literal, Self, cast

import redis
from pydantic import BaseModel, JsonValue
from redis.client import Pipeline

from urlsift.service.core.errors import UserError
from urlsift.service.storage.redis.keys import Keys

if TYPE_CHECKING:
    from urlsift.models import Detector

STARTER = "starter"  # the version of the built-in model, which has no file in Redis
KEPT_VERSIONS = 7  # that passed the gate; the active one and the last refused one stay besides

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
            f"{_counted(self.requests, 'request')}{window}, "
            f"{_counted(self.known_attacks, 'known attack')}, "
            f"{_counted(self.attack_verdicts, 'attack verdict')} and "
            f"{_counted(self.benign_verdicts, 'benign verdict')}"
        )


class Check(BaseModel):
    """The share of `size` held-out requests that each of the two models flags."""

    name: str
    size: int
    active: float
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

    def card(self, version: str) -> ModelCard | None:
        return next((card for card in self.cards if card.version == version), None)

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
        return self._read_file("file", version)

    def trial_file(self, version: str) -> bytes:
        return self._read_file("trial", version)

    def history(self) -> History:
        return self._read_history(self._client)

    def publish(self, card: ModelCard, file: bytes, trial_file: bytes) -> ModelCard:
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

            pipe.multi()
            pipe.set(self._keys("models", "file", version), file)
            pipe.set(self._keys("models", "trial", version), trial_file)
            pipe.hset(self._index, f"card:{version}", published.model_dump_json())
            pipe.hset(self._index, mapping={"active": active, "published": number})
            # The version being replaced stays too, as the first one to roll back to.
            for old in _surplus([published, *history.cards]) - {history.active}:
                pipe.hdel(self._index, f"card:{old}")
                pipe.delete(self._keys("models", "file", old), self._keys("models", "trial", old))

        self._client.transaction(write, self._index)
        return published

    def activate(self, version: str, *, hold: bool | None = None) -> None:
        """Switch to `version`. By default, going back holds and going to the newest does not."""

        def write(pipe: Pipeline) -> None:
            cards = self._read_history(pipe).cards
            if version not in [STARTER, *(card.version for card in cards)]:
                raise UnknownVersionError(version)
            going_back = version not in _newest(cards)
            held = going_back if hold is None else hold
            pipe.multi()
            pipe.hset(self._index, mapping={"active": version, "held": int(held)})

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
        return History(active, fields.get(b"held") == b"1", cards)

    def _read_file(self, role: str, version: str) -> bytes:
        file = cast("bytes | None", self._client.get(self._keys("models", role, version)))
        if file is None:
            raise UnknownVersionError(version)
        return file


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _newest(cards: list[ModelCard]) -> set[str]:
    """The newest version that passed the gate, and a refused one that came after it."""
    passed = next((card.version for card in cards if not card.refusal), STARTER)
    return {passed, *(card.version for card in cards[:1])}


def _surplus(cards: list[ModelCard]) -> set[str]:
    """Refused versions have their own allowance, so that they never push out good ones."""
    passed = [card.version for card in cards if not card.refusal]
    refused = [card.version for card in cards if card.refusal]
    return {*passed[KEPT_VERSIONS:], *refused[1:]}

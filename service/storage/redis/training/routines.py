"""Routines: the places where a model excuses a kind of attack, and what people say of them.

models:refused    hash  a routine's id -> the routine as JSON, with who refused it and when
models:announced  set   <id>:<kind>, for each that has been shown as a finding
"""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any, Literal, cast

import redis
from pydantic import BaseModel, Field, computed_field

from urlsift.service.core.errors import UserError
from urlsift.service.core.text import counted
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.traffic.lease import Transaction

_PLACES = {
    "path": "paths",
    "key": "the names of parameters",
    "user_agent": "the User-Agent",
    "referer": "the Referer",
}


class UnknownRoutineError(UserError):
    def __init__(self, routine_id: str) -> None:
        super().__init__(f"there is no routine {routine_id!r}; `urlsift models` lists them")


class Refusal(BaseModel):
    by: str
    at: datetime


class Routine(BaseModel):
    """A key group in which some kinds are not flagged. Its texts come from requests."""

    id: str = Field(description="The same from one training to the next.")
    host: str | None
    path: str | None = Field(description="A template, or null for any path.")
    part: str
    name: str | None
    one_text: bool = Field(False, description="Only the text in `example` is excused.")
    kinds: list[str]
    grounds: Literal["clients", "monitor", "verdict"]
    clients: int
    days: int
    example: str | None = None
    in_use: bool = Field(True, description="The active model has it.")
    refused: Refusal | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def summary(self) -> str:
        place = _PLACES.get(self.part) or f"`{self.name}`"
        target = self.example if self.one_text else self.path
        address = f"{self.host or ''}{target or ''}"
        reason = {
            "clients": f"{counted(self.clients, 'client')} sent it on {counted(self.days, 'day')}",
            "monitor": f"a monitor has polled it on {counted(self.days, 'day')}",
            "verdict": "an analyst called it benign",
        }[self.grounds]
        at = f" at `{address}`" if address else ""
        what, kinds = "One text that" if self.one_text else "What", " or ".join(self.kinds)
        return f"{what} looks like {kinds} is routine in {place}{at}: {reason}."


def routines_of(detector_card: Mapping[str, Any]) -> list[Routine]:
    return [Routine.model_validate(routine) for routine in detector_card.get("routines", ())]


class RoutineStore:
    def __init__(self, client: redis.Redis, keys: Keys) -> None:
        self._client = client
        self._refused = keys("models", "refused")
        self._announced = keys("models", "announced")

    def refused(self) -> dict[str, Routine]:
        stored = cast("list[bytes]", self._client.hvals(self._refused))
        return {routine.id: routine for routine in map(Routine.model_validate_json, stored)}

    def listed(self, in_use: Iterable[Routine]) -> list[Routine]:
        """Return the active model's routines, and then the refused ones that it lacks."""
        refused = self.refused()
        ours = [refused.pop(routine.id, routine) for routine in in_use]
        return ours + [refused[id_].model_copy(update={"in_use": False}) for id_ in sorted(refused)]

    def refuse(self, routine_id: str, in_use: Iterable[Routine], *, by: str) -> None:
        """Keep it out of every later version. A second refusal leaves the first one's name."""
        routine = next((one for one in self.listed(in_use) if one.id == routine_id), None)
        if routine is None:
            raise UnknownRoutineError(routine_id)
        refused = routine.model_copy(update={"refused": Refusal(by=by, at=datetime.now(UTC))})
        self._client.hsetnx(self._refused, routine_id, refused.model_dump_json())

    def allow(self, routine_id: str) -> None:
        if not self._client.hdel(self._refused, routine_id):
            raise UserError(f"no refused routine has the id {routine_id!r}")

    def unannounced(self, routines: Iterable[Routine]) -> list[Routine]:
        """Return those that excuse a kind of which the queue has not told."""
        told = {
            mark.decode() for mark in cast("set[bytes]", self._client.smembers(self._announced))
        }
        return [routine for routine in routines if not told.issuperset(_marks(routine))]

    def note_announced(self, transaction: Transaction, routines: Iterable[Routine]) -> None:
        for routine in routines:
            transaction.add("SADD", self._announced, *_marks(routine))


def _marks(routine: Routine) -> list[str]:
    return [f"{routine.id}:{kind}" for kind in routine.kinds]

"""Which routines were refused, and which have been announced.

models:refused    hash  a routine's id -> the routine as JSON, with who refused it and when
models:announced  set   <id>:<kind>, for each that has been shown as a finding
"""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import cast

import redis

from urlsift.service.core.errors import UserError
from urlsift.service.findings.site.routines import Refusal, Routine
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.traffic.lease import Transaction


class UnknownRoutineError(UserError):
    def __init__(self, routine_id: str) -> None:
        super().__init__(f"there is no routine {routine_id!r}; `urlsift models` lists them")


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

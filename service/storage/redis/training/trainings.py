"""What the nightly job has done, is doing and has been asked to do. The key `training` holds it."""

import secrets
from collections.abc import Callable
from datetime import datetime
from typing import Literal, TypeVar, cast, get_args

import redis
from pydantic import BaseModel
from redis.client import Pipeline

from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.training.models import Trigger

KEPT_RUNS = 30

Result = Literal["published", "held", "refused", "skipped", "failed"]
RESULTS: tuple[Result, ...] = get_args(Result)
T = TypeVar("T")


class Run(BaseModel):
    """One training. It keeps its id when a crash makes it start again."""

    id: str
    trigger: Trigger
    started_at: datetime
    attempts: int = 0
    finished_at: datetime | None = None
    outcome: Result | None = None
    version: str | None = None
    reason: str | None = None

    def describe(self) -> str:
        """Finish a sentence that begins "The training"."""
        deed = {
            None: "is running.",
            "published": f"published {self.version}.",
            "held": f"made {self.version}, which is not active.",
            "refused": f"made {self.version}, which was refused as clearly worse.",
            "skipped": "was skipped.",
            "failed": "failed:",
        }[self.outcome]
        return f"{deed} {self.reason.rstrip('.')}." if self.reason else deed


class TrainingState(BaseModel):
    covered_until: datetime | None = None  # scheduled times up to here need no further run
    requested: str | None = None  # the id promised to whoever asked for a training
    running: Run | None = None
    runs: list[Run] = []  # the finished ones, newest first
    totals: dict[Result, int] = {}

    def request(self) -> str:
        """Ask for a training. Requests that wait together share one."""
        self.requested = self.requested or _new_id()
        return self.requested

    def begin(self, trigger: Trigger, now: datetime) -> Run:
        self.running = Run(id=self.requested or _new_id(), trigger=trigger, started_at=now)
        self.requested = None
        self.covered_until = max(now, self.covered_until or now)
        return self.running

    def finish(
        self,
        run_id: str,
        outcome: Result,
        now: datetime,
        *,
        version: str | None = None,
        reason: str | None = None,
    ) -> None:
        """Close the run, unless another attempt at it already has."""
        if self.running is None or self.running.id != run_id:
            return
        ending = {"finished_at": now, "outcome": outcome, "version": version, "reason": reason}
        self.runs = [self.running.model_copy(update=ending), *self.runs][:KEPT_RUNS]
        self.totals[outcome] = self.totals.get(outcome, 0) + 1
        self.running = None


class TrainingLog:
    def __init__(self, client: redis.Redis, keys: Keys) -> None:
        self._client = client
        self._key = keys("training")

    def read(self) -> TrainingState:
        return self._read(self._client)

    def update(self, change: Callable[[TrainingState], T]) -> T:
        """Apply `change` atomically. It is called again if someone else wrote meanwhile."""
        results: list[T] = []

        def write(pipe: Pipeline) -> None:
            state = self._read(pipe)
            before = state.model_dump_json()
            results.append(change(state))
            if (after := state.model_dump_json()) != before:
                pipe.multi()
                pipe.set(self._key, after)

        self._client.transaction(write, self._key)
        return results[-1]

    def _read(self, client: redis.Redis) -> TrainingState:
        stored = cast("bytes | None", client.get(self._key))
        return TrainingState.model_validate_json(stored) if stored else TrainingState()


def _new_id() -> str:
    return secrets.token_hex(6)

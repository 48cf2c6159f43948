"""Who sends log lines, and how many of them could be read.

sources          hash    source name -> `Source` as JSON
sources:unnamed  string  the source whose requests stay without a host
"""

from datetime import UTC, datetime, timedelta
from typing import cast

import orjson
import redis
from pydantic import BaseModel, Field, computed_field

from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.scripts import lua_source

MAX_SOURCES = 1000
SKIPPED_TO_WARN = 100  # in a row, of a source that could be read before
WARNING_LASTS = timedelta(days=1)


class Source(BaseModel):
    name: str = Field(description="The token's name, and the log's if the sender gives it.")
    requests: int
    skipped: int
    skipped_in_a_row: int = Field(description="Since the last batch that held a request.")
    example: str | None = Field(description="A skipped line, with secrets masked.")
    format: str | None = Field(description="What its requests were last read as.")
    last_at: datetime

    @computed_field(description="It has sent in the last day, and its lines are all skipped.")  # type: ignore[prop-decorator]
    @property
    def unread(self) -> bool:
        is_recent = datetime.now(UTC) - self.last_at < WARNING_LASTS
        return is_recent and self.skipped_in_a_row >= (SKIPPED_TO_WARN if self.requests else 1)


class Sources:
    def __init__(self, client: redis.Redis, keys: Keys) -> None:
        self._client = client
        self._counts = keys("sources")
        self._unnamed = keys("sources", "unnamed")
        self._count = client.register_script(lua_source("sources"))

    def count(
        self, name: str, *, requests: int, skipped: int, example: str | None, read_as: str | None
    ) -> None:
        batch = {"name": name, "requests": requests, "skipped": skipped, "example": example}
        batch |= {"format": read_as, "last_at": datetime.now(UTC).isoformat()}
        self._count([self._counts], [orjson.dumps(batch), MAX_SOURCES])

    def all(self) -> list[Source]:
        stored = cast("list[bytes]", self._client.hvals(self._counts))
        return sorted(map(Source.model_validate_json, stored), key=lambda source: source.name)

    def unread(self) -> list[Source]:
        """Return the sources to warn about."""
        return [source for source in self.all() if source.unread]

    def unnamed(self, candidate: str) -> str:
        """Return the first source that sent requests with no host: `candidate`, if none has."""
        with self._client.pipeline() as pipe:
            pipe.setnx(self._unnamed, candidate)
            pipe.get(self._unnamed)
            first: bytes = pipe.execute()[1]
        return first.decode()

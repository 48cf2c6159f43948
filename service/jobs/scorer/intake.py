"""A posted batch of log lines, from its body to the stream, counted for its source."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePath

import pyarrow as pa
from redis import RedisError

from urlsift.service.core.records import FIELD_LIMITS, REQUEST_SCHEMA
from urlsift.service.core.text import printable, url_text
from urlsift.service.jobs.scorer.scorer import ScoredBatch, Scorer
from urlsift.service.logs import Tally
from urlsift.service.logs.bodies import read_body
from urlsift.service.logs.formats import Reading
from urlsift.service.logs.formats.recognition import UnknownFormatError
from urlsift.service.logs.proxies import TrustedProxies
from urlsift.service.logs.sites import log_name, with_host
from urlsift.service.logs.text.lines import Field
from urlsift.service.storage.redis.tokens import FIRST_TOKEN_NAME
from urlsift.service.storage.redis.traffic.sources import Sources


@dataclass
class Intake:
    """One batch's way in. `token` and `log` are the names of who sent it and from which file."""

    sources: Sources
    proxies: TrustedProxies
    token: str
    log: str | None = None
    site: str | None = None
    log_format: str | None = None
    record: bool = True
    tally: Tally = field(default_factory=Tally)

    async def take(self, body: bytes, scorer: Scorer, batch_id: str | None) -> ScoredBatch:
        batch = await asyncio.to_thread(self._read, body)
        scored = await scorer.score_and_record(batch, record=self.record, batch_id=batch_id)
        if not scored.duplicate:
            await asyncio.to_thread(self._count)
        return scored

    def _read(self, body: bytes) -> pa.RecordBatch:
        reading = Reading(self.tally, self.proxies, extra_fields=[Field.SOURCE])
        try:
            batch = read_body(body, self.log_format, reading)
        except UnknownFormatError as error:
            self.tally.skip(error.start.strip().count(b"\n") + 1, error.first_line)
            self._count()
            raise
        needs_host = self.record and not self.site and batch["host"].null_count
        hosts = self._hosts_by_source(batch) if needs_host else self.site
        return with_host(batch, hosts).select(REQUEST_SCHEMA.names)

    def _hosts_by_source(self, batch: pa.RecordBatch) -> pa.StringArray:
        """Keep sources apart by their names. The first needs none, so a lone site has no host."""
        files = batch["source"].dictionary_encode(null_encoding="encode")
        names = [
            self._source(self.log or (file and log_name(PurePath(url_text(file)))))
            for file in files.dictionary.to_pylist()
        ]
        first = files.indices.filter(batch["host"].is_null())[0].as_py()
        unnamed = self.sources.unnamed(names[first])
        hosts = [None if name == unnamed else name for name in names]
        return pa.array(hosts, pa.string()).take(files.indices)

    def _source(self, log: str | None) -> str:
        token = None if log and self.token == FIRST_TOKEN_NAME else self.token
        return printable("/".join(filter(None, [token, log])))[: FIELD_LIMITS["host"]]

    def _count(self) -> None:
        tally = self.tally
        if self.record and (tally.requests or tally.skipped):
            # The batch is safe by now, and an error would only have it sent again.
            with suppress(RedisError):
                self.sources.count(
                    self._source(self.log),
                    requests=tally.requests,
                    skipped=tally.skipped,
                    example=tally.example,
                    read_as=printable(tally.inputs[-1].format) if tally.inputs else None,
                )

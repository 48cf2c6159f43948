"""What every format does: turn a block of text into requests, and account for the rest."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from urlsift.service.core.records import request_batch
from urlsift.service.logs.fields import columns
from urlsift.service.logs.proxies import TrustedProxies
from urlsift.service.logs.tally import Tally
from urlsift.service.logs.text.lines import Field, Lines


@dataclass(frozen=True)
class Reading:
    """What one pass over the input wants, and its tally."""

    tally: Tally
    proxies: TrustedProxies = field(default_factory=TrustedProxies)
    flagged_only: bool = False  # Of an audit log, take only what a rule flagged.
    extra_fields: Sequence[Field] = ()  # Further columns, of bytes.


class Format(ABC):
    """A way to read one input. It may remember a header from one block to the next."""

    name: str  # What `--log-format` calls it.
    header = b""  # What the next block needs in front of it, to be read by itself.

    def whole_records(self, text: bytes) -> int:
        """Return how much of `text` can be read without seeing what follows."""
        return len(text)

    @abstractmethod
    def read(self, text: bytes, reading: Reading) -> pa.RecordBatch:
        """Return the requests in `text`."""


class UrlList(Format):
    """One URL on each line, byte for byte."""

    name = "urls"

    def read(self, text: bytes, reading: Reading) -> pa.RecordBatch:
        lines = Lines.split(text)
        reading.tally.cut += lines.cut
        reading.tally.requests += len(lines)
        return request_batch({"url": columns.whole_line_column(lines)})


class FieldFormat(Format):
    """A format whose lines hold fields."""

    @abstractmethod
    def match(self, text: bytes, reading: Reading) -> Lines:
        """Return the lines of `text`, with their fields found."""

    def read(self, text: bytes, reading: Reading) -> pa.RecordBatch:
        lines, tally = self.match(text, reading), reading.tally
        columns.find_urls(lines)
        batch = columns.request_columns(lines, reading.proxies)
        for extra in reading.extra_fields:
            batch = batch.append_column(extra.name.lower(), columns.text_column(lines, extra))
        is_request = np.asarray(batch["url"].is_valid()) & ~lines.ignored
        has_time = lines.has(Field.TIME) | lines.has(Field.DATE)
        is_untimed = has_time & np.asarray(batch["time"].is_null())
        is_garbled = columns.garbled_numbers(lines, Field.STATUS, batch["status"])
        is_garbled |= columns.garbled_numbers(lines, Field.BYTES, batch["bytes"])
        tally.garbled += int((is_request & is_garbled).sum())
        tally.requests += int(is_request.sum())
        tally.untimed += int((is_request & is_untimed).sum())
        tally.cut += lines.cut
        if len(skipped := np.flatnonzero(~is_request & ~lines.ignored)):
            tally.skip(len(skipped), lines.text(skipped[0]))
        return batch if is_request.all() else batch.filter(is_request)

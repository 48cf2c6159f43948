"""What every format does: turn a block of text into requests, and account for the rest."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from urlsift.service.core.records import REQUEST_SCHEMA, request_batch
from urlsift.service.core.text import printable
from urlsift.service.logs.fields import columns
from urlsift.service.logs.proxies import TrustedProxies
from urlsift.service.logs.tally import Tally, Understood
from urlsift.service.logs.text.lines import Field, Fit, Lines


@dataclass(frozen=True)
class Reading:
    """What one pass over the input wants, and its tally."""

    tally: Tally
    proxies: TrustedProxies = field(default_factory=TrustedProxies)
    flagged_only: bool = False  # Of an audit log, take only what a rule flagged.
    extra_fields: Sequence[Field] = ()  # Further columns, of bytes.


class Format(ABC):
    """A way to read one input. It may remember and learn from one block to the next."""

    header = b""  # What the next block needs in front of it, to be read by itself.

    def __init__(self, name: str) -> None:
        self.name = name  # What `--log-format` calls it.
        self._understood = Understood()

    def whole_records(self, text: bytes) -> int:
        """Return how much of `text` can be read without seeing what follows."""
        return len(text)

    @abstractmethod
    def read(self, text: bytes, reading: Reading) -> pa.RecordBatch:
        """Return the requests in `text`."""

    def description(self) -> str:
        """Return what to tell the user that the input was read as."""
        return self.name

    def definition(self) -> str:
        """Return the `--log-format` with which another reader takes the last block as this did."""
        return self.name

    def doubts(self) -> list[str]:
        """Return a sentence on each field that may have been taken from the wrong place."""
        return []

    def _account(self, batch: pa.RecordBatch, reading: Reading) -> pa.RecordBatch:
        reading.tally.requests += len(batch)
        if len(batch) and not reading.flagged_only:
            understood = self._understood
            understood.format, understood.doubts = self.description(), self.doubts()
            names = REQUEST_SCHEMA.names
            understood.present |= {name for name in names if batch[name].null_count < len(batch)}
            reading.tally.note_input(understood)
        return batch


class UrlList(Format):
    """One URL on each line, byte for byte."""

    def __init__(self) -> None:
        super().__init__("urls")

    def read(self, text: bytes, reading: Reading) -> pa.RecordBatch:
        lines = Lines.split(text)
        reading.tally.too_long += lines.too_long
        if reading.flagged_only:
            lines.drop_trailing_blanks()  # An editor's. With them, it would match no request.
        batch = request_batch({"url": columns.whole_line_column(lines)})
        return self._account(_with_extras(batch, lines, reading), reading)


class FieldFormat(Format):
    """A format whose lines hold fields."""

    @abstractmethod
    def match(self, text: bytes, reading: Reading) -> Lines:
        """Return the lines of `text`, with their fields found."""

    def read(self, text: bytes, reading: Reading) -> pa.RecordBatch:
        return self.requests_in(self.match(text, reading), reading)

    def requests_in(self, lines: Lines, reading: Reading) -> pa.RecordBatch:
        """Return the lines that are requests, and count the others."""
        tally = reading.tally
        columns.find_urls(lines)
        batch = _with_extras(columns.request_columns(lines, reading.proxies), lines, reading)
        is_request = np.asarray(batch["url"].is_valid()) & ~lines.ignored
        has_time = lines.has(Field.TIME) | lines.has(Field.DATE)
        is_untimed = has_time & np.asarray(batch["time"].is_null())
        is_garbled = columns.garbled_numbers(lines, Field.STATUS, batch["status"])
        is_garbled |= columns.garbled_numbers(lines, Field.BYTES, batch["bytes"])
        tally.garbled += int((is_request & is_garbled).sum())
        tally.untimed += int((is_request & is_untimed).sum())
        tally.cut += int((is_request & (lines.fit == Fit.CUT)).sum())
        tally.misfits += int((is_request & (lines.fit == Fit.BROKEN)).sum())
        tally.too_long += lines.too_long
        if len(skipped := np.flatnonzero(~is_request & ~lines.ignored)):
            tally.skip(len(skipped), lines.text(skipped[0]))
        return self._account(batch if is_request.all() else batch.filter(is_request), reading)


def _with_extras(batch: pa.RecordBatch, lines: Lines, reading: Reading) -> pa.RecordBatch:
    for extra in reading.extra_fields:
        batch = batch.append_column(extra.name.lower(), columns.text_column(lines, extra))
    return batch


def doubt(of: Field, taken: str, log_format: str) -> str:
    """Return the sentence for a field that may be wrong, with the format to correct."""
    name = {Field.BYTES: "size", Field.URL: "URL"}.get(of, of.name.lower())
    return printable(
        f"The {name} is in doubt: took {taken}. If that is wrong, correct this and give it as"
        f" --log-format {log_format}"
    )

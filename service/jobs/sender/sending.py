"""Sending what a file holds beyond the place that the ledger has for it."""

import math
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from urlsift.service.jobs.client import ServiceClient
from urlsift.service.jobs.sender.destination import Destination
from urlsift.service.jobs.sender.ledger import Ledger, Position, digest, open_ledger
from urlsift.service.jobs.sender.log_file import LogFile, head_of
from urlsift.service.logs import ReadOptions, Tally
from urlsift.service.logs.formats.base import Format, Reading, UrlList
from urlsift.service.logs.formats.recognition import named_format, recognise
from urlsift.service.logs.reader import nothing_read, open_records, whole_records
from urlsift.service.logs.sites import log_name
from urlsift.service.logs.text import blocks
from urlsift.service.logs.text.json_documents import is_document

PATIENCE_SECONDS = 300  # How long a single run waits for a service that has stopped answering.
_KEPT_FORMATS = 100


@dataclass
class Sender:
    destination: Destination
    ledger: Ledger
    tally: Tally
    log_format: str | None = None
    resumed_files: int = 0  # Those of which a part had been sent before.
    # The readers of the logs last sent, by their ids, with what they have learned.
    _formats: dict[str, Format] = field(default_factory=dict)

    def send_files(self, paths: Sequence[Path], *, again: bool) -> None:
        """Send finished files. It is an error if they hold no request at all."""
        for path in paths:
            # The service itself tells an attack that it has from one that was removed.
            self.send_once(path, again=again or self.destination.as_attacks)
        if not self.tally.requests and not self.resumed_files:
            raise nothing_read(paths, self.tally)

    def send_whole(self, path: Path) -> None:
        """Send all of a file or pipe, and remember nothing."""
        source = (
            None
            if path == blocks.STANDARD_INPUT or not path.is_file()
            else log_name(path.absolute())
        )
        with open_records(path, self.log_format, self.tally) as records:
            for log_format, block in records:
                self.destination.deliver(log_format, block.text, uuid.uuid4().hex, source)

    def send_once(self, path: Path, *, again: bool = False) -> None:
        """Send a finished file, leaving out what an earlier run has sent of it unless `again`."""
        if path != blocks.STANDARD_INPUT and path.is_file():
            with closing(LogFile(path, blocks.open_log(path))) as file, blocks.naming_errors(path):
                if self._is_log(file.start()):
                    done = self.tally.bytes_done + file.status().st_size
                    self.send_rest(file, finished=True, again=again)
                    self.tally.bytes_done = done
                    return
        self.send_whole(path)

    def send_rest(self, file: LogFile, *, finished: bool, again: bool = False) -> None:
        """Send what the service lacks. Unless `finished`, an open last record is left for later."""
        with self.ledger.turn():
            head = head_of(file.start(), finished=finished)
            if not head:
                return
            if again:
                for known in self.ledger.beginning_with(head):
                    self.ledger.forget(known)
            position = self._locate(file, head)
            self.resumed_files += position is None or position.sent > 0
            if position:
                self._send_from(position, file, finished)

    def has_begun(self, file: LogFile) -> bool:
        """Whether some of the log in this file has been sent."""
        head = head_of(file.start(), finished=True)
        return bool(head and self.ledger.beginning_with(head))

    def _is_log(self, start: bytes) -> bool:
        """A list of URLs has no times to tell today's from yesterday's, so it is never resumed."""
        if not start.strip() or is_document(start) or blocks.has_only_carriage_returns(start):
            return False
        whole_lines = start[: start.rfind(b"\n") + 1] or start
        found = named_format(self.log_format) if self.log_format else recognise(whole_lines)
        return not isinstance(found, UrlList)

    def _locate(self, file: LogFile, head: bytes) -> Position | None:
        """Return where the file goes on, or None if it is an older copy of a log that was sent."""
        inode, is_older_copy = file.inode(), False
        logs = self.ledger.beginning_with(head)
        logs.sort(
            key=lambda log: (inode is not None and log.inode == inode, log.sent), reverse=True
        )
        for log in logs:
            tail = file.read(log.sent - log.tail_size, log.tail_size)
            if digest(tail) == log.tail_hash:
                log.head, log.inode = max(head, log.head, key=len), inode
                return log
            if inode is not None and log.inode == inode:
                # It was truncated, and has been refilled with lines that begin the same.
                log.inode = None
                self.ledger.save(log)
                return Position(head, inode)
            is_older_copy |= len(tail) < log.tail_size
        return None if is_older_copy else Position(head, inode)

    def _send_from(self, position: Position, file: LogFile, finished: bool) -> None:
        start = position.sent
        chunks = _beginning_with(file.chunks(start - position.tail_size), position.tail_size)
        if digest(next(chunks)) != position.tail_hash:
            return  # It has been truncated since it was located. That is a change, seen next time.
        chunks = _beginning_with(chunks, position.sending - start)
        lines = blocks.whole_lines(self._progress(file, chunks), finished=finished)
        for log_format, block in whole_records(lines, self._format_at(position), finished=finished):
            # Written first, so that after a crash the very same batch goes under the same key.
            position.sending = start + block.end
            self.ledger.save(position)
            key = f"{position.id}:{position.sent}:{position.sending}"
            self.destination.deliver(log_format, block.text, key, file.name)
            tail = block.text[-blocks.TAIL_BYTES :]
            position.sent, position.tail_size, position.tail_hash = (
                position.sending,
                len(tail),
                digest(tail),
            )
            position.format, position.header = log_format.name, log_format.header
            self.ledger.save(position)
            self._formats = {
                **dict(list(self._formats.items())[-_KEPT_FORMATS:]),
                position.id: log_format,
            }

    def _format_at(self, position: Position) -> Format | None:
        if position.id in self._formats and self._formats[position.id].header == position.header:
            return self._formats[position.id]
        name = self.log_format or position.format
        log_format = named_format(name) if name else None
        if log_format and position.header:
            log_format.read(position.header, Reading(Tally()))
        return log_format

    def _progress(self, file: LogFile, chunks: Iterable[bytes]) -> Iterator[bytes]:
        before = self.tally.bytes_done
        for chunk in chunks:
            self.tally.bytes_done = before + file.bytes_read
            yield chunk


@contextmanager
def open_sender(
    client: ServiceClient,
    data_dir: Path,
    tally: Tally,
    options: ReadOptions,
    *,
    as_attacks: bool,
    wait_for_ever: bool,
    warn: Callable[[str], None],
) -> Iterator[Sender]:
    """Yield a sender to the service, with the ledger that is kept for that service."""
    patience = math.inf if wait_for_ever else PATIENCE_SECONDS
    destination = Destination(
        client,
        tally,
        as_attacks=as_attacks,
        patience_seconds=patience,
        warn=warn,
        site=options.site,
    )
    with open_ledger(
        data_dir / "sent" / f"{destination.identify(wait=wait_for_ever)}.db"
    ) as ledger:
        yield Sender(destination, ledger, tally, options.log_format)


def _beginning_with(chunks: Iterator[bytes], size: int) -> Iterator[bytes]:
    """Regroup the chunks so that the first is `size` bytes long."""
    first = b""
    while len(first) < size and (chunk := next(chunks, None)) is not None:
        first += chunk
    yield from (first[:size], first[size:])
    yield from chunks

"""The account of what was understood of each input, and of what became of every line."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from urlsift.featurizer.secrets import MASK, mask_secrets
from urlsift.service.core.text import counted, printable
from urlsift.service.logs.text.blocks import MAX_LINE_BYTES

EXAMPLE_BYTES = 160
_SEARCHED_BYTES = 4096  # A token is recognised only whole, and may end well after the example.
_WORD = re.compile(rb"""[^\s"',\\]+""")
# `name=value`, `name: value` and `"name":"value"`. One may lie inside the value of another.
_PAIR = re.compile(rb"""(?<![\w-])([\w-]+)[\\"' ]*[=:][\\"' \[]*(?=([^\s"&]+))""")
_MAX_INPUTS = 100
_COST_OF_MISSING = {
    "client": "no client, so no campaigns, behaviour or block list",
    "time": "no time, so requests are dated when they are read",
    "status": "no status, so no outcomes",
    "bytes": "no size, so a served file cannot be told from an error page",
    "method": "no method, so no password guessing",
    "host": "no host, so it counts as one site",
    "user_agent": "no user agent, so attacks there go unseen",
    "referer": "no referer, so attacks there go unseen",
}


@dataclass(eq=False)
class Understood:
    """How one input was read."""

    format: str = ""
    present: set[str] = field(default_factory=set)  # The columns that some request has a value in.
    doubts: list[str] = field(default_factory=list)

    def sentences(self) -> list[str]:
        if self.present == {"url"}:
            lacks = " It has only URLs, so no outcomes, clients or times."
        else:
            costs = [cost for name, cost in _COST_OF_MISSING.items() if name not in self.present]
            lacks = f" It has {'; '.join(costs)}." if costs else ""
        return [f"Read as {printable(self.format)}.{lacks}", *self.doubts]


@dataclass
class Tally:
    """Counts that grow as the input is read. Blank lines and headers are not counted."""

    bytes_done: int = 0  # As stored, so compressed if the file is.
    requests: int = 0
    skipped: int = 0  # Lines with no URL.
    example: str | None = None  # The first of those, safe to show.
    too_long: int = 0
    cut: int = 0  # Requests whose line the writer cut short.
    misfits: int = 0  # Requests whose line departs from its layout after the URL.
    repeats: int = 0  # Error entries for requests that have an access entry too.
    untimed: int = 0
    garbled: int = 0  # Requests whose status or size is no number.
    unflagged: int = 0  # Audit log entries that are no known attack.
    empty_files: list[str] = field(default_factory=list)
    inputs: list[Understood] = field(default_factory=list)
    sites: list[str] = field(default_factory=list)  # Logs whose names have stood in for a host.

    def count_bytes(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """Yield the chunks, counting each as done."""
        for chunk in chunks:
            self.bytes_done += len(chunk)
            yield chunk

    def skip(self, count: int, line: bytes) -> None:
        """Count lines that have no URL."""
        self.skipped += count
        self.example = self.example or quote_line(line)

    def note_input(self, understood: Understood) -> None:
        if understood not in self.inputs:
            self.inputs = [*self.inputs[1 - _MAX_INPUTS :], understood]

    def notes(self) -> list[str]:
        """Return what the user should be told, a line each."""
        notes = [sentence for understood in self.inputs for sentence in understood.sentences()]
        if self.sites:
            notes.append(
                f"Kept apart as sites: {printable(', '.join(self.sites))}."
                " If they are one, name it with --site."
            )
        return [*dict.fromkeys(notes), *self.problems()]

    def problems(self) -> list[str]:
        """Return the notes on what was left out or could not be read."""
        notes = [f"{name} is empty." for name in self.empty_files]
        if self.skipped:
            lines = counted(self.skipped, "line")
            notes.append(f"Skipped {lines} with no URL, such as: {self.example}")
        if self.too_long:
            lines = counted(self.too_long, "line")
            notes.append(f"Read only the first {MAX_LINE_BYTES:,} bytes of {lines}.")
        if self.cut:
            notes.append(
                f"The log has cut {counted(self.cut, 'line')} short, which can hide an attack:"
                " raise its limit (in HAProxy, `len` and `tune.http.logurilen`)."
            )
        if self.misfits:
            lines = counted(self.misfits, "line")
            notes.append(f"Read only a part of {lines}, whose later fields fit no layout.")
        if self.repeats:
            entries = counted(self.repeats, "error message")
            notes.append(f"Left out {entries} on requests that the access log has too.")
        if self.untimed:
            requests = counted(self.untimed, "request")
            notes.append(f"Could not read the time of {requests}: use ISO 8601.")
        if self.garbled:
            requests = counted(self.garbled, "request")
            notes.append(f"Could not read the status or size of {requests}: use plain digits.")
        if self.unflagged:
            transactions = counted(self.unflagged, "transaction")
            notes.append(f"Left out {transactions} in which no rule flagged the URL.")
        return notes


def quote_line(line: bytes) -> str:
    """Return the start of a line, safe to print and without secrets.

    The line's syntax is unknown, and with it where a secret ends. So the quote stops at the first.
    """
    start = line[:_SEARCHED_BYTES].replace(b"\0", b"")  # In UTF-16, NULs would hide the secrets.
    words, pairs = list(_WORD.finditer(start)), list(_PAIR.finditer(start))
    texts = [word[0] for word in words] + [b"/?%s=%s" % pair.groups() for pair in pairs]
    masked = mask_secrets(texts).to_pylist()
    ends = [
        word.start() + safe.index(MASK)
        for word, safe in zip(words, masked, strict=False)
        if MASK in safe
    ]
    ends += [
        pair.start(2)
        for pair, safe in zip(pairs, masked[len(words) :], strict=True)
        if MASK in safe or pair[1].lower().endswith(b"cookie")
    ]
    if ends and min(ends) <= EXAMPLE_BYTES:
        return printable(start[: min(ends)] + MASK)
    return printable(start[:EXAMPLE_BYTES]) + "..." * (len(start) > EXAMPLE_BYTES)

"""The account of what became of every line."""

from dataclasses import dataclass, field

from urlsift.service.logs.blocks import MAX_LINE_BYTES

EXAMPLE_CHARACTERS = 160


@dataclass
class Tally:
    """Counts that grow as the input is read. Blank lines and headers are not counted."""

    bytes_done: int = 0  # As stored, so compressed if the file is.
    requests: int = 0
    skipped: int = 0  # Lines with no URL.
    example: str | None = None  # The first of those, safe to show.
    cut: int = 0
    untimed: int = 0
    unflagged: int = 0  # Audit log entries that are no known attack.
    empty_files: list[str] = field(default_factory=list)

    def skip(self, count: int, line: bytes) -> None:
        """Count lines that have no URL."""
        self.skipped += count
        self.example = self.example or quote_line(line)

    def notes(self) -> list[str]:
        """Return what the user should be told, a line each."""
        counted = [
            (self.skipped, "Skipped {} with no URL, such as: ", "line", self.example),
            (self.cut, f"Read only the first {MAX_LINE_BYTES:,} bytes of {{}}.", "line", ""),
            (self.untimed, "Could not read the time of {}: use ISO 8601.", "request", ""),
            (self.unflagged, "Left out {} in which no rule flagged the URL.", "transaction", ""),
        ]
        return [f"{name} is empty." for name in self.empty_files] + [
            sentence.format(f"{count:,} {noun}{'s' * (count != 1)}") + (ending or "")
            for count, sentence, noun, ending in counted
            if count
        ]


def quote_line(line: bytes) -> str:
    """Return the start of a line."""
    return repr(line[:EXAMPLE_CHARACTERS])[2:-1]

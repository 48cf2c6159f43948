"""Text for people: hostile bytes that are shown and never obeyed, counts and scores."""

import re

_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
# Unicode's default-ignorable characters that Python calls printable. They take no room on screen.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)


def url_text(url: bytes) -> str:
    """Return `url` as text. Bytes that are not UTF-8 become `%XX`, which names the same URL."""
    text = url.decode(errors="surrogateescape")
    if text.isascii():
        return text
    return _UNDECODED_BYTE.sub(lambda byte: f"%{ord(byte[0]) & 0xFF:02X}", text)


def printable(text: str | bytes) -> str:
    """Return `text` with its control, invisible and direction-changing characters as escapes."""
    if isinstance(text, bytes):
        text = url_text(text)
    if _is_visible(text):
        return text
    return "".join(c if _is_visible(c) else c.encode("unicode_escape").decode() for c in text)


def score_text(score: float) -> str:
    """Return three decimals, cut and not rounded: 0.4996 is harmless, and must not read 0.500."""
    return f"{score:.12f}"[:5]


def counted(number: int, noun: str) -> str:
    """Return "1 line" or "2,000 lines"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size_text(size: int) -> str:
    """Return "730 bytes" or "1.4 GB"."""
    for unit, step in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= step:
            return f"{size / step:.1f} {unit}"
    return counted(size, "byte")


def _is_visible(text: str) -> bool:
    return text.isprintable() and not _BLANK.search(text)

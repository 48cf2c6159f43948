"""Hostile bytes as text that is shown, never obeyed."""

import re

_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")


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
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def counted(number: int, noun: str) -> str:
    """Return "1 line" or "2,000 lines"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

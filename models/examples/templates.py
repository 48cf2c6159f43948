"""The small language in which examples are written.

A template is plain text with groups in guillemets, which no attack syntax uses:

    «a¦b¦c»       one of the alternatives, which may be empty or hold further groups
    «name»        one of the alternatives that were given this name
    «name*2-5»    that, two to five times over
    «x0d»         one byte, in hexadecimal
"""

import re
import string
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from random import Random
from typing import Protocol

MAX_EXAMPLE_BYTES = 65_536
MAX_NESTING = 32
# Draws per example wanted: a template with few variants repeats itself.
DRAWS_PER_EXAMPLE = 3

NAME = r"[A-Za-z][A-Za-z0-9_-]*"
TOKEN = re.compile(
    r"«x(?P<byte>[0-9a-f]{2})»"
    rf"|«(?P<name>{NAME})(?:\*(?P<least>[0-9]{{1,6}})(?:-(?P<most>[0-9]{{1,6}}))?)?»"
    r"|[«¦»]|[^«¦»]+"
)


class TemplateError(ValueError):
    """A line that is not a valid template."""


class Template(Protocol):
    """Something from which texts can be drawn."""

    @property
    def longest(self) -> int:
        """An upper bound on the bytes, and the steps, that one draw takes."""

    @property
    def depth(self) -> int:
        """How many groups lie inside each other."""

    def draw(self, random: Random) -> bytes:
        """Return one of the texts."""


@dataclass(frozen=True)
class Text:
    text: bytes
    depth: int = 0

    @property
    def longest(self) -> int:
        return len(self.text)

    def draw(self, random: Random) -> bytes:
        return self.text


class Choice:
    """Alternatives, each a run of templates."""

    def __init__(self, alternatives: list[list[Template]]) -> None:
        self.alternatives = alternatives
        self.longest = 1 + max(sum(piece.longest for piece in run) for run in alternatives)
        self.depth = 1 + max((piece.depth for run in alternatives for piece in run), default=0)
        if self.longest > MAX_EXAMPLE_BYTES:
            raise TemplateError(f"an example could be longer than {MAX_EXAMPLE_BYTES:,} bytes")
        if self.depth > MAX_NESTING:
            raise TemplateError(f"groups and names nest more than {MAX_NESTING} deep")

    def draw(self, random: Random) -> bytes:
        run = self.alternatives[_below(len(self.alternatives), random)]
        return b"".join([piece.draw(random) for piece in run])


class Repeat:
    def __init__(self, template: Template, least: int, most: int) -> None:
        if most < least:
            raise TemplateError(f"the range {least}-{most} runs backwards")
        self.template, self.least, self.most = template, least, most
        self.longest = template.longest * most
        self.depth = template.depth

    def draw(self, random: Random) -> bytes:
        times = self.least + _below(self.most - self.least + 1, random)
        return b"".join([self.template.draw(random) for _ in range(times)])


def built_in_names() -> dict[str, Choice]:
    """Return the names that need no definition: control characters and alphabets."""
    letters = string.ascii_letters
    alphabets = {
        "CR": "\r",
        "LF": "\n",
        "NUL": "\0",
        "TAB": "\t",
        "SP": " ",
        "digit": string.digits,
        "lower": string.ascii_lowercase,
        "upper": string.ascii_uppercase,
        "letter": letters,
        "alnum": letters + string.digits,
        "hex": string.digits + "abcdef",
        "HEX": string.digits + "ABCDEF",
        "base36": string.digits + string.ascii_lowercase,
        "BASE36": string.digits + string.ascii_uppercase,
        "base64": letters + string.digits + "+/",
        "base64url": letters + string.digits + "-_",
    }
    return {
        name: Choice([[Text(character.encode())] for character in alphabet])
        for name, alphabet in alphabets.items()
    }


def parse(source: str, names: Mapping[str, Choice]) -> Choice:
    """Parse one template. A `¦` outside any group separates alternatives for the whole of it."""
    open_groups: list[list[list[Template]]] = [[[]]]
    for token in TOKEN.finditer(source):
        if token[0] == "«":
            open_groups.append([[]])
        elif token[0] == "¦":
            open_groups[-1].append([])
        elif token[0] != "»":
            open_groups[-1][-1].append(_piece(token, names))
        elif len(open_groups) == 1:
            raise TemplateError("a » closes no group")
        else:
            group = Choice(open_groups.pop())
            open_groups[-1][-1].append(group)
    if len(open_groups) > 1:
        raise TemplateError("a « is never closed")
    return Choice(open_groups[0])


def expand(template: Template, count: int, seed: str) -> Iterator[bytes]:
    """Yield up to `count` distinct texts that are not empty, always the same for one seed."""
    random = Random(seed)
    seen = {b""}
    for _ in range(count * DRAWS_PER_EXAMPLE):
        text = template.draw(random)
        if text not in seen:
            seen.add(text)
            yield text
        if len(seen) > count:
            return


def _piece(token: re.Match[str], names: Mapping[str, Choice]) -> Template:
    if token["byte"]:
        return Text(bytes.fromhex(token["byte"]))
    if not token["name"]:
        return Text(token[0].encode())
    if token["name"] not in names:
        raise TemplateError(f"{token[0]} is not defined above this line")
    named = names[token["name"]]
    if not token["least"]:
        return named
    return Repeat(named, int(token["least"]), int(token["most"] or token["least"]))


def _below(limit: int, random: Random) -> int:
    # Of Random's methods, only random() is promised to stay the same in later Pythons.
    return int(random.random() * limit)

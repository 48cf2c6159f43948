"""Reading folders of example files."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Literal, TypeAlias, cast, get_args
from urllib.parse import quote

import orjson

from urlsift.featurizer.kernels.cache import cached_bytes, source_digest
from urlsift.models.errors import ModelError
from urlsift.models.examples.templates import (
    NAME,
    Choice,
    TemplateError,
    built_in_names,
    expand,
    parse,
)

Part: TypeAlias = Literal["value", "path", "key", "user_agent"]

KINDS = (
    *("sqli", "nosqli", "xss", "xxe", "traversal", "command"),
    *("code", "template", "jndi", "ssrf", "crlf", "probe"),
)
DEFAULT_COUNT = 10  # examples per template
MAX_COUNT = 1_000
BUILT_IN_FOLDER = Path(__file__).parent
DIRECTIVE = re.compile(r"@(?P<word>[a-z]+)(?:\s+|$)(?P<argument>.*)")
DEFINITION = re.compile(rf"(?P<name>{NAME})\s*= ?(?P<source>.*)")
PLAIN_IN_PATHS = "/;=:@,!$&'()*"


@dataclass(frozen=True)
class Example:
    """One field of a request, as it reads after one percent-decoding."""

    kind: str | None  # None if harmless
    part: Part
    text: bytes
    template: str  # the line that it was drawn from

    def request(self) -> dict[str, str | bytes | None]:
        """Return the `url` and `user_agent` of an ordinary request that holds this example."""
        if self.part == "user_agent":
            return {"url": "/", "user_agent": self.text}
        if self.part == "path":
            path = quote(self.text.removeprefix(b"/"), safe=PLAIN_IN_PATHS)
            return {"url": f"/{path}", "user_agent": None}
        escaped = quote(self.text, safe="")
        query = f"{escaped}=1" if self.part == "key" else f"q={escaped}"
        return {"url": f"/page?{query}", "user_agent": None}


def load_examples(extra_folder: Path | None = None) -> list[Example]:
    """Return the built-in examples, followed by those in `extra_folder`.

    Raises `ModelError`, naming the file and the line, if one cannot be read.
    """
    own = _read_folder(extra_folder) if extra_folder else ()
    # The later one wins, so that a user can overrule a built-in example.
    return list({(one.part, one.text): one for one in chain(_built_in(), own)}.values())


@cache
def _built_in() -> list[Example]:
    """Drawing them from their templates takes longer than the rest of a small training."""

    def draw() -> bytes:
        drawn = _read_folder(BUILT_IN_FOLDER)
        return orjson.dumps([(e.kind, e.part, e.text.decode("latin-1"), e.template) for e in drawn])

    rows = orjson.loads(cached_bytes(f"examples-{source_digest('models/examples')}.json", draw))
    return [Example(kind, part, text.encode("latin-1"), line) for kind, part, text, line in rows]


def _read_folder(folder: Path) -> Iterator[Example]:
    """Yield the folder's examples, which may use the built-in names and those of its names.txt."""
    if not folder.is_dir():
        raise ModelError(f"{folder}: no such folder of examples")
    names, shared = built_in_names(), folder / "names.txt"
    for path in dict.fromkeys([BUILT_IN_FOLDER / shared.name, shared]):
        if path.exists() and _ExampleFile(path, None, names).read():
            raise ModelError(f"{path}: only @define lines belong here")
    for path in sorted(folder.rglob("*")):
        if path.suffix.lower() == ".txt" and path != shared and not _is_hidden(path, folder):
            yield from _ExampleFile(path, _kind_of(path, folder), dict(names)).read()


def _is_hidden(path: Path, folder: Path) -> bool:
    # Editors and Kubernetes volumes keep second copies under names that start with a dot.
    return any(name.startswith(".") for name in path.relative_to(folder).parts)


def _kind_of(path: Path, folder: Path) -> str | None:
    group, kind = path.relative_to(folder).parts[0].lower(), path.stem.lower()
    if group == "harmless":
        return None
    if group != "attacks":
        raise ModelError(f"{path}: example files belong in attacks/ or harmless/")
    if kind not in KINDS:
        raise ModelError(f"{path}: name the file after a kind of attack: {', '.join(KINDS)}")
    return kind


@dataclass
class _ExampleFile:
    """A file, and what its directives have set so far."""

    path: Path
    kind: str | None
    names: dict[str, Choice]
    part: Part = "value"
    count: int = DEFAULT_COUNT
    examples: list[Example] = field(default_factory=list)

    def read(self) -> list[Example]:
        for number, line in enumerate(self.path.read_bytes().splitlines(), start=1):
            try:
                self._read_line(line.decode("utf-8-sig").strip())
            except UnicodeDecodeError:
                raise ModelError(f"{self.path}:{number}: save the file as UTF-8") from None
            except TemplateError as error:
                raise ModelError(f"{self.path}:{number}: {error}") from None
        return self.examples

    def _read_line(self, line: str) -> None:
        if "\0" in line:
            raise TemplateError("save the file as UTF-8, and write a zero byte as «NUL»")
        if line in ("", "#") or line.startswith("# "):
            return
        if directive := DIRECTIVE.fullmatch(line):
            self._obey(directive["word"], directive["argument"])
            return
        texts = expand(parse(line, self.names), self.count, seed=line)
        self.examples += [Example(self.kind, self.part, text, line) for text in texts]

    def _obey(self, word: str, argument: str) -> None:
        if word == "define":
            self._define(argument)
        elif word == "part":
            if argument not in get_args(Part):
                raise TemplateError(f"@part takes one of {', '.join(get_args(Part))}")
            self.part = cast(Part, argument)
        elif word == "count":
            if not re.fullmatch("[0-9]{1,6}", argument) or not 1 <= int(argument) <= MAX_COUNT:
                raise TemplateError(f"@count takes a number from 1 to {MAX_COUNT}")
            self.count = int(argument)
        else:
            raise TemplateError(
                f"@{word} is not @define, @part or @count; start an example like it with «»"
            )

    def _define(self, argument: str) -> None:
        definition = DEFINITION.fullmatch(argument)
        if not definition:
            raise TemplateError("write a definition as: @define name = one¦another")
        name, added = definition["name"], parse(definition["source"], self.names)
        earlier = self.names[name].alternatives if name in self.names else []
        self.names[name] = Choice(earlier + added.alternatives)

"""Lines matched against a template in the syntax of nginx's `log_format`.

A template is a series of steps, each a variable and the literal text after it. A client
chooses some of the values and may put that text in them, so a value ends only where the
literal is followed by something that fits the next variable.
"""

import re
from collections.abc import Mapping
from enum import IntEnum, auto

import numpy as np

from urlsift.featurizer.kernels.alphabet import (
    BACKSLASH,
    COLON,
    DOT,
    HEX_VALUE,
    PLUS,
    QUOTE,
    SLASH,
    SPACE,
    ZERO,
)
from urlsift.featurizer.kernels.jit import inline, lean_kernel
from urlsift.featurizer.kernels.texts import Bytes, Integers
from urlsift.service.core.errors import UserError
from urlsift.service.logs.text.lines import COMMA, DASH, NINE, Escaping, Field, Flags, Lines

_VARIABLE = re.compile(r"\$\{?(\w+)\}?")
_URL_FIELDS = (Field.URL, Field.REQUEST, Field.PATH, Field.MESSAGE)
_UNUSED = -1
_NO_MATCH = -1
_MAX_TOKEN_BYTES = 48  # Longer than any number, address or time.


class Shape(IntEnum):
    """What a variable's value may hold."""

    TEXT = 0
    QUOTED = auto()  # Text, in which a backslash protects the next byte.
    WORD = auto()  # No space, except after a comma, as in a list of addresses.
    PREFIX = auto()  # Text without a quote, so that it cannot reach what a client sent.
    # These end by themselves, and so anchor the variable before them.
    NOTHING = auto()
    NUMBER = auto()
    ADDRESS = auto()
    LOCAL_TIME = auto()


class LineMatcher:
    """One layout of log line."""

    def __init__(
        self,
        text: str,
        names: Mapping[str, Field],
        shapes: Mapping[str, Shape],
        *,
        escaping: Escaping = Escaping.BACKSLASH,
        adds_origin: bool = False,
    ) -> None:
        self._escaping = escaping
        self._adds_origin = adds_origin
        variables, literals = _split(text, names)
        fields = _assign_fields(variables, names)
        holds_url = [step for step, field in enumerate(fields) if field in _URL_FIELDS]
        if not holds_url:
            raise UserError("the log format needs $request, $request_uri or $uri")
        self._url_step = holds_url[0]
        steps, position = [], 0
        for variable, field, literal in zip(variables, fields, literals, strict=True):
            shape = shapes.get(variable, Shape.TEXT) if variable else Shape.NOTHING
            if shape < Shape.PREFIX and literal.startswith(b'"'):
                shape = Shape.QUOTED if escaping == Escaping.BACKSLASH else Shape.TEXT
            steps.append((field, shape, position, position + len(literal)))
            position += len(literal)
        self._steps = np.array(steps, np.int64)
        self._literals = np.frombuffer(bytearray(b"".join(literals)), np.uint8)

    def claim(self, lines: Lines) -> None:
        """Fill in the fields of the unclaimed lines that fit."""
        matched = np.zeros(len(lines), np.bool_)
        _match(
            lines.data,
            lines.bounds,
            lines.claimed,
            self._steps,
            self._literals,
            self._url_step,
            np.empty((len(self._steps), 2), np.int64),
            lines.fields,
            matched,
        )
        lines.claimed |= matched
        lines.escaping[matched] = self._escaping
        lines.adds_origin[matched] = self._adds_origin


def _split(text: str, names: Mapping[str, Field]) -> tuple[list[str], list[bytes]]:
    """Return the variables, from an empty one at the start, and the literal after each."""
    start, *pieces = _VARIABLE.split(text)
    variables, literals = [""], [start.encode()]
    for variable, literal in zip(pieces[::2], pieces[1::2], strict=True):
        if variables[-1] and not literals[-1] and names.get(variable) not in _URL_FIELDS:
            literals[-1] = literal.encode()  # `$uri$is_args$args` is read as one `$uri`.
        else:
            variables.append(variable.lower())
            literals.append(literal.encode())
    return variables, literals


def _assign_fields(variables: list[str], names: Mapping[str, Field]) -> list[int]:
    """Give each field to the variable that comes first in `names`."""
    fields = [_UNUSED] * len(variables)
    for name, field in names.items():
        if name in variables and field not in fields:
            fields[variables.index(name)] = field
    return fields


@lean_kernel
def _match(
    data: Bytes,
    bounds: Integers,
    claimed: Flags,
    steps: Integers,
    literals: Bytes,
    url_step: int,
    found: Integers,
    fields: Integers,
    matched: Flags,
) -> None:
    """Match each line as far as it goes: once the URL has begun, the rest is optional.

    `found` is room for one line's spans, which reach `fields` only if the line matches.
    """
    for row in range(len(claimed)):
        if claimed[row]:
            continue
        at, end, done = bounds[0, row], bounds[1, row], 0
        while done < len(steps) and at < end:
            if steps[done, 1] >= Shape.NOTHING.value:
                stop = _token_end(data, at, end, steps[done, 1])
            else:
                stop = _text_end(data, at, end, steps, done, literals)
            if stop == _NO_MATCH:
                break
            found[done, 0], found[done, 1] = at, stop
            at = _after_literal(data, stop, end, literals, steps[done, 2], steps[done, 3])
            done += 1
            if at == _NO_MATCH:
                break
        matched[row] = done > url_step
        for step in range(done if matched[row] else 0):
            if steps[step, 0] != _UNUSED:
                fields[steps[step, 0], 0, row] = found[step, 0]
                fields[steps[step, 0], 1, row] = found[step, 1]


@inline
def _text_end(data: Bytes, at: int, end: int, steps: Integers, step: int, literals: Bytes) -> int:
    shape, first, last = steps[step, 1], steps[step, 2], steps[step, 3]
    if first == last and step == len(steps) - 1:
        return end
    # Only a URL may follow with no literal between, as in `$host$request_uri`.
    closer = special = literals[first] if first < last else SLASH
    if shape != Shape.TEXT.value:
        special = (BACKSLASH, SPACE, QUOTE)[shape - Shape.QUOTED.value]
    fallback = end
    while at < end:
        at = _find_either(data, at, end, closer, special)
        if at == end:
            break
        byte = data[at]
        if shape == Shape.WORD.value and byte == SPACE and data[at - 1] == COMMA:
            at += 1
            continue
        if byte == closer:
            after = _after_literal(data, at, end, literals, first, last)
            if after == _NO_MATCH and byte == QUOTE and data[at + 1] == SPACE:
                after = at + 1  # The line goes on with fields that the template lacks.
            if after != _NO_MATCH:
                if _fits(data, after, end, steps, step + 1, literals):
                    return at
                fallback = min(fallback, at)
        if byte == special and shape >= Shape.WORD.value:
            return _NO_MATCH
        at += 1 if byte == closer else 2
    return fallback


@inline
def _find_either(data: Bytes, at: int, end: int, one: int, other: int) -> int:
    while at < end and data[np.uint64(at)] != one and data[np.uint64(at)] != other:
        at += 1
    return at


@inline
def _fits(data: Bytes, at: int, end: int, steps: Integers, step: int, literals: Bytes) -> bool:
    if at == end or step == len(steps) or steps[step, 1] < Shape.NOTHING.value:
        return True
    stop = _token_end(data, at, end, steps[step, 1])
    if stop == _NO_MATCH:
        return False
    return _after_literal(data, stop, end, literals, steps[step, 2], steps[step, 3]) != _NO_MATCH


@inline
def _after_literal(data: Bytes, at: int, end: int, literals: Bytes, first: int, last: int) -> int:
    """Return where the literal ends if it stands at `at`. The line may stop in its middle."""
    length = min(last - first, end - at)
    for index in range(length):
        if data[np.uint64(at + index)] != literals[np.uint64(first + index)]:
            return _NO_MATCH
    return at + length


@inline
def _token_end(data: Bytes, start: int, end: int, shape: int) -> int:
    end = min(end, start + _MAX_TOKEN_BYTES)
    if shape == Shape.NUMBER.value:
        at = start + (data[start] == DASH or data[start] == PLUS)
        while at < end and ZERO <= data[np.uint64(at)] <= NINE:
            at += 1
        return at if at > start else _NO_MATCH
    if shape == Shape.ADDRESS.value:
        return _address_end(data, start, end)
    if shape == Shape.LOCAL_TIME.value:
        return _local_time_end(data, start, end)
    return start


@inline
def _address_end(data: Bytes, start: int, end: int) -> int:
    at, dots, colons, shortened = start, 0, 0, False
    while at < end and (HEX_VALUE[data[at]] >= 0 or data[at] == COLON or data[at] == DOT):
        dots += data[at] == DOT
        colons += data[at] == COLON
        shortened |= at > start and data[at] == COLON and data[at - 1] == COLON
        at += 1
    return at if dots == 3 or colons == 7 or shortened else _NO_MATCH


@inline
def _local_time_end(data: Bytes, start: int, end: int) -> int:
    """Measure `04/Mar/2026:10:20:30`, with its fraction and zone if it has them."""
    at = start + 20
    if at > end or data[start + 2] != SLASH or data[start + 11] != COLON:
        return _NO_MATCH
    while at < end and (data[at] == DOT or ZERO <= data[at] <= NINE):
        at += 1
    has_zone = at + 6 <= end and data[at] == SPACE and data[at + 1] in (PLUS, DASH)
    return at + 6 if has_zone and ZERO <= data[at + 2] <= NINE else at

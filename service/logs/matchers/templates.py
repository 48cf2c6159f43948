"""Lines matched against a template in the syntax of nginx's `log_format`.

A template is a series of steps, each a variable and the literal text after it. A client
chooses some of the values and may put that text in them, so a value ends only where the
literal is followed by something that fits the next variables.
"""

import re
from enum import IntEnum, auto

import numpy as np

from urlsift.featurizer.kernels.alphabet import (
    COLON,
    DOT,
    HEX_VALUE,
    PLUS,
    QUOTE,
    SLASH,
    SPACE,
    STAR,
    ZERO,
)
from urlsift.featurizer.kernels.jit import inline, lean_kernel
from urlsift.featurizer.kernels.texts import Bytes, Integers
from urlsift.featurizer.kernels.wide import find_either
from urlsift.service.core.errors import UserError
from urlsift.service.logs.fields.times import read_time
from urlsift.service.logs.matchers.catalog import NAMES
from urlsift.service.logs.matchers.keys import closing_quote, equals_sign
from urlsift.service.logs.text.lines import (
    COMMA,
    DASH,
    NINE,
    TAB,
    Escaping,
    Field,
    Fit,
    Flags,
    Lines,
    find,
)

_VARIABLE = re.compile(r"\$(\{\w+\}|\w+)")
_URL_FIELDS = (Field.URL, Field.REQUEST, Field.PATH, Field.MESSAGE, Field.PAIRS)
_FIELDS = NAMES | {"pairs": Field.PAIRS}
_UNUSED = -1
_NO_MATCH = -1
_ALL_STEPS = 2**16
_MAX_TOKEN_BYTES = 48  # Longer than any number, address or time.
_UPPER_A, _UPPER_Z = b"AZ"
_FIELD, _SHAPE, _FIRST, _LAST = range(4)  # A step's columns. The last two bound its literal.


class Shape(IntEnum):
    """What a variable's value may hold."""

    TEXT = 0  # Anything, but it seldom holds the literal that follows it.
    TARGET = auto()  # Text that begins as a URL does.
    PROSE = auto()  # Text that often holds that literal, as a user agent holds spaces.
    QUOTED = auto()  # Text, in which a backslash protects the next byte.
    WORD = auto()  # No space, except after a comma, as in a list of addresses.
    PREFIX = auto()  # Text without a quote, so that it cannot reach what a client sent.
    # These end by themselves, and so anchor the variable before them.
    NOTHING = auto()
    BLANK = auto()
    SPACES = auto()
    NUMBER = auto()
    METHOD = auto()
    ADDRESS = auto()
    LOCAL_TIME = auto()
    TIME = auto()


# Other variables hold any text. Those from `$word` on are not nginx's.
_SHAPES = {
    "": Shape.NOTHING,
    **dict.fromkeys(["request_uri", "uri", "absolute_url"], Shape.TARGET),
    **dict.fromkeys(["request", "absolute_request", "http_user_agent"], Shape.PROSE),
    **dict.fromkeys(["remote_addr", "http_x_forwarded_for", "host", "server_name"], Shape.WORD),
    **dict.fromkeys(["upstream_addr", "upstream_status", "upstream_response_time"], Shape.WORD),
    **dict.fromkeys(["status", "body_bytes_sent", "bytes_sent"], Shape.NUMBER),
    **dict.fromkeys(["remote_port", "server_port", "request_length"], Shape.NUMBER),
    "time_local": Shape.LOCAL_TIME,
    "time_iso8601": Shape.TIME,
    "word": Shape.WORD,
    **dict.fromkeys(["timestamp", "other_time"], Shape.TIME),
    **dict.fromkeys(["rest", "message", "pairs"], Shape.PROSE),
    "prefix": Shape.PREFIX,
    "blank": Shape.BLANK,
    "number": Shape.NUMBER,
    "pad": Shape.SPACES,
    "method": Shape.METHOD,
    "ip": Shape.ADDRESS,
}


class LineMatcher:
    """One layout of log line."""

    def __init__(self, template: str, escaping: Escaping = Escaping.BACKSLASH) -> None:
        self._escaping = escaping
        variables, literals = _split(template)
        self._adds_origin = not {"absolute_url", "absolute_request"}.isdisjoint(variables)
        fields = _assign_fields(variables)
        holds_url = [step for step, field in enumerate(fields) if field in _URL_FIELDS]
        if not holds_url:
            raise UserError("the log format needs $request, $request_uri or $uri")
        self._url_step = holds_url[0]
        steps, position = [], 0
        for variable, field, literal in zip(variables, fields, literals, strict=True):
            shape = _SHAPES.get(variable, Shape.TEXT)
            if shape < Shape.PREFIX and literal.startswith(b'"'):
                has_escapes = escaping in (Escaping.BACKSLASH, Escaping.JSON)
                shape = Shape.QUOTED if has_escapes else Shape.PROSE
            steps.append((field, shape, position, position + len(literal)))
            position += len(literal)
        self._steps = np.array(steps, np.int64)
        self._literals = np.frombuffer(bytearray(b"".join(literals)), np.uint8)

    def claim(self, lines: Lines, least: Fit = Fit.BROKEN) -> Flags:
        """Fill in the fields of the unclaimed lines that fit well enough, and return which."""
        before = lines.unclaimed()
        if not before.any():
            return before
        room = np.empty((len(self._steps), 2), np.int64)
        template = self._steps, self._literals, self._url_step
        _match(lines.data, lines.bounds, *template, int(least), room, lines.fields, lines.fit)
        matched: Flags = before & ~lines.unclaimed()
        np.copyto(lines.escaping, np.uint8(self._escaping), where=matched)
        lines.adds_origin |= matched & self._adds_origin
        return matched


def _split(template: str) -> tuple[list[str], list[bytes]]:
    """Return the variables, from an empty one at the start, and the literal after each."""
    start, *pieces = _VARIABLE.split(template)
    variables, literals = [""], [start.encode()]
    for written, literal in zip(pieces[::2], pieces[1::2], strict=True):
        variable = written.strip("{}")
        is_open = not literals[-1] and _SHAPES.get(variables[-1], Shape.TEXT) < Shape.NOTHING
        if is_open and _FIELDS.get(variable) not in _URL_FIELDS:
            literals[-1] = literal.encode()  # `$uri$is_args$args` is read as one `$uri`.
        else:
            variables.append(variable.lower())
            literals.append(literal.encode())
    return variables, literals


def _assign_fields(variables: list[str]) -> list[int]:
    """Give each field to the variable that comes first in the catalog."""
    fields = [_UNUSED] * len(variables)
    for name, field in _FIELDS.items():
        if name in variables and field not in fields:
            fields[variables.index(name)] = field
    return fields


@lean_kernel
def _match(
    data: Bytes,
    bounds: Integers,
    steps: Integers,
    literals: Bytes,
    url_step: int,
    least: int,
    found: Integers,
    fields: Integers,
    fits: Bytes,
) -> None:
    """`found` is room for one line's spans, which reach `fields` only if the line matches."""
    closing = steps[-1, _FIRST], steps[-1, _LAST]
    for row in range(len(fits)):
        start, end = bounds[0, row], bounds[1, row]
        if fits[row] != Fit.NONE.value:
            continue
        tail = max(start, end - (closing[1] - closing[0]))
        if least == Fit.WHOLE.value and _after_literal(data, tail, end, literals, *closing) != end:
            continue
        fit, done = _match_line(data, start, end, steps, literals, url_step, found)
        if done > url_step and fit >= least:
            fits[row] = fit
            for step in range(done):
                if steps[step, _FIELD] != _UNUSED:
                    fields[steps[step, _FIELD], 0, row] = found[step, 0]
                    fields[steps[step, _FIELD], 1, row] = found[step, 1]


@inline
def _match_line(
    data: Bytes, at: int, end: int, steps: Integers, literals: Bytes, url_step: int, found: Integers
) -> tuple[int, int]:
    """Match as far as the line goes. Return how well it fits, and how many steps have a value."""
    fit = Fit.WHOLE.value
    for step in range(len(steps)):
        shape, first, last = steps[step, _SHAPE], steps[step, _FIRST], steps[step, _LAST]
        if at == end:
            lacks_more = step < len(steps) - 1 or first < last
            return (min(fit, Fit.SHORT.value) if lacks_more else fit), step
        if shape >= Shape.NOTHING.value:
            stop = _token_end(data, at, end, shape)
        elif shape == Shape.TARGET.value and not _begins_url(data, at, end):
            stop = _NO_MATCH
        elif steps[step, _FIELD] == Field.PAIRS.value:
            stop = end if equals_sign(data, at, end) > at else _NO_MATCH
        else:
            stop = _text_end(data, at, end, steps, step, literals)
            if data[at] == QUOTE and stop > at and shape != Shape.QUOTED.value:
                fit = Fit.LOOSE.value  # Some writers quote a value only when they must.
        if stop == _NO_MATCH:
            return Fit.BROKEN.value, step
        found[step, 0], found[step, 1] = at, stop
        if stop == end and first < last and (step == url_step or literals[first] == QUOTE):
            return Fit.CUT.value, step + 1
        at = _after_literal(data, stop, end, literals, first, last)
        if at == _NO_MATCH:
            # Only a value that is closed is whole: `$status` has not read all of `2026-03-04`.
            is_closed = literals[first] == data[stop] or data[stop] == SPACE
            return Fit.BROKEN.value, step + is_closed
    return (fit if at == end else Fit.LOOSE.value), len(steps)


@inline
def _text_end(data: Bytes, at: int, end: int, steps: Integers, step: int, literals: Bytes) -> int:
    """Return the first end after which the next steps fit, or else the one where most do."""
    shape, first, last = steps[step, _SHAPE], steps[step, _FIRST], steps[step, _LAST]
    if first == last and step == len(steps) - 1:
        return _first_end(data, at, end, SPACE, shape) if shape == Shape.WORD.value else end
    # Only a URL may follow with no literal between, as in `$host$request_uri`.
    closer = special = literals[first] if first < last else SLASH
    if shape >= Shape.WORD.value:
        special = SPACE if shape == Shape.WORD.value else QUOTE
    best, most_steps = end, -1
    while at < end:
        at = _next_stop(data, at, end, closer, special, shape)
        if at == end:
            break
        byte = data[at]
        if shape == Shape.WORD.value and byte == SPACE and data[at - 1] == COMMA:
            at += 1
            continue
        if byte == closer:
            after = _after_literal(data, at, end, literals, first, last)
            if after != _NO_MATCH and shape == Shape.WORD.value and byte == SPACE:
                return at
            if after != _NO_MATCH:
                fitting = _steps_that_fit(data, after, end, steps, step + 1, literals)
            else:  # The line may go on with fields that the template lacks.
                fitting = 0 if byte == QUOTE and data[at + 1] in (SPACE, TAB) else -1
            if fitting > most_steps:
                best, most_steps = at, fitting
        if most_steps == _ALL_STEPS or (byte == special and shape >= Shape.WORD.value):
            return best if most_steps >= 0 else _NO_MATCH
        at += 1
    return best


@inline
def _next_stop(data: Bytes, at: int, end: int, closer: int, special: int, shape: int) -> int:
    if shape == Shape.QUOTED.value:
        return closing_quote(data, at, end, closer)
    if shape < Shape.WORD.value:
        return find(data, at, end, closer)
    return find_either(data, at, end, closer, special)


@inline
def _steps_that_fit(
    data: Bytes, at: int, end: int, steps: Integers, following: int, literals: Bytes
) -> int:
    """Look ahead as far as the first value whose end is not plain to see."""
    for step in range(following, len(steps)):
        shape, first, last = steps[step, _SHAPE], steps[step, _FIRST], steps[step, _LAST]
        if steps[step, _FIELD] == Field.QUERY.value:
            return _ALL_STEPS  # It is likelier than the path before it to hold a delimiter.
        if at == end or shape in (Shape.PROSE.value, Shape.QUOTED.value, Shape.PREFIX.value):
            return _ALL_STEPS
        if shape >= Shape.NOTHING.value:
            stop = _token_end(data, at, end, shape)
        elif shape == Shape.TARGET.value:
            return _ALL_STEPS if _begins_url(data, at, end) else step - following
        else:
            closer = literals[first] if first < last else SLASH
            if first == last and step == len(steps) - 1:
                closer = literals[first - 1]  # The last value has no room for one more delimiter.
            stop = _first_end(data, at, end, closer, shape)
            is_name = steps[step, _FIELD] in (Field.CLIENT.value, Field.HOST.value)
            if is_name and not _could_be_address(data, at, stop):
                stop = _NO_MATCH
        at = _after_literal(data, stop, end, literals, first, last) if stop != _NO_MATCH else stop
        if at == _NO_MATCH:
            return step - following
    return _ALL_STEPS if at == end else len(steps) - following


@inline
def _first_end(data: Bytes, at: int, end: int, closer: int, shape: int) -> int:
    """Look only so far, or each of a hostile value's many closers would cost the whole line."""
    limit = min(end, at + 4096)
    special = SPACE if shape == Shape.WORD.value else closer
    stop = find_either(data, at, limit, closer, special)
    while at < stop < limit and data[stop] == special == SPACE and data[stop - 1] == COMMA:
        stop = find_either(data, stop + 1, limit, closer, special)
    return stop


@inline
def _could_be_address(data: Bytes, at: int, end: int) -> bool:
    is_blank = end - at <= 1
    return is_blank or find(data, at, end, DOT) < end or find(data, at, end, COLON) < end


@inline
def _begins_url(data: Bytes, at: int, end: int) -> bool:
    """Whether the first word is `*`, or has the slash of a path or the colon of a port."""
    if data[at] == STAR:
        return True
    end = min(end, at + 256)
    while at < end and data[at] not in (SLASH, COLON, SPACE, QUOTE):
        at += 1
    return at < end and data[at] in (SLASH, COLON)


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
    end, at = min(end, start + _MAX_TOKEN_BYTES), start
    if shape == Shape.NUMBER.value:
        at += 1 if data[at] == DASH or data[at] == PLUS else 0
        while at < end and ZERO <= data[np.uint64(at)] <= NINE:
            at += 1
        return at
    if shape == Shape.LOCAL_TIME.value:
        return _local_time_end(data, start, end)
    return start if shape == Shape.NOTHING.value else _rare_token_end(data, start, end, shape)


@lean_kernel
def _rare_token_end(data: Bytes, start: int, end: int, shape: int) -> int:
    at = start
    if shape == Shape.BLANK.value:
        return at + 1 if data[at] == DASH else at
    if shape == Shape.SPACES.value:
        while at < end and data[at] == SPACE:
            at += 1
        return at
    if shape == Shape.METHOD.value:
        while at < end and (_UPPER_A <= data[at] <= _UPPER_Z or data[at] == DASH):
            at += 1
    elif shape == Shape.ADDRESS.value:
        at = _address_end(data, start, end)
    else:
        at = read_time(data, start, end, 0)[1]
    return at if at > start else _NO_MATCH


@inline
def _address_end(data: Bytes, start: int, end: int) -> int:
    at, dots, colons, shortened = start, 0, 0, False
    while at < end and (HEX_VALUE[data[at]] >= 0 or data[at] == COLON or data[at] == DOT):
        dots += data[at] == DOT
        colons += data[at] == COLON
        shortened |= at > start and data[at] == COLON and data[at - 1] == COLON
        at += 1
    return at if dots == 3 or colons == 7 or shortened else start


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

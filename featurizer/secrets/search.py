"""Searching one field for a secret, under any layers of escapes and base64."""

import string

from urlsift.featurizer.kernels.alphabet import (
    COLON,
    DOT,
    EQUALS,
    IS_LETTER,
    PLUS_OR_SPACE,
    SEMICOLON,
    SLASH,
    SPACE,
    byte_set,
    constant,
    starts_with,
)
from urlsift.featurizer.kernels.jit import inline, lean_kernel
from urlsift.featurizer.kernels.texts import Bytes
from urlsift.featurizer.parsing.decoding import MAX_LAYERS, copy_field
from urlsift.featurizer.parsing.escapes import unescape
from urlsift.featurizer.parsing.wrappers import next_base64
from urlsift.featurizer.secrets.names import PASSWORD, SECRET, SECRET_IF_RANDOM, meaning_of_name
from urlsift.featurizer.secrets.shapes import (
    ALPHANUMERIC,
    IS_ALPHANUMERIC,
    SHORTEST_CARD,
    is_dot_of_jwt,
    looks_random,
    measure_token,
    password_span,
    starts_secret,
)

_SHORTEST_HOLDER = len("pw=x")
_LONGEST_NAME = 64  # bytes of a nested name that are read, from its end
_LONGEST_GAP = 16  # bytes of quotes, backslashes and spaces around a nested `=` or `:`
_SHORTEST_CREDENTIAL = 8
_CREDENTIAL_CHANGES = 3  # between digits, small letters and capitals
_SHORTEST_SEGMENT = 6
_SEGMENTS_BACK = 2  # /reset/USER/TOKEN
_LONGEST_SEGMENT = 64

_BLANKS = b" \t\r\n" + bytes([PLUS_OR_SPACE])
_IS_BLANK = byte_set(_BLANKS)
_IS_QUOTE = byte_set("\"'")
_IN_GAP = byte_set(_BLANKS + b"\"'\\[")
_IN_NAME = byte_set(ALPHANUMERIC + b"-_.[]$" + bytes(range(0x80, PLUS_OR_SPACE)))
_IN_SEGMENT = byte_set(ALPHANUMERIC + b"-_.=~")
_IS_MARK = byte_set("=:;>./")
_OPENS_NO_VALUE = byte_set("&;,{}]<")

# One pass for these traits spares most fields some steps of the search, or all of them.
_MARK, _ESCAPE, _CAPITAL = 1, 2, 4
_TRAITS = (
    _MARK * _IS_MARK + _ESCAPE * byte_set("%&\\") + _CAPITAL * byte_set(string.ascii_uppercase)
)

_LESS, _GREATER = b"<>"
_NULL, _TRUE, _FALSE, _WILDCARD = map(constant, (b"null", b"true", b"false", b"*)"))


@inline
def holds_secret(data: Bytes, start: int, end: int, text: Bytes) -> bool:
    """Tell whether a field has a secret anywhere in it. `text` is room for twice its length."""
    if end - start < _SHORTEST_HOLDER:
        return False
    traits = _traits_of(data, start, end)
    return (traits != 0 or end - start >= SHORTEST_CARD) and _search(data, start, end, text, traits)


@lean_kernel
def is_secret_parameter(data: Bytes, start: int, name_end: int, end: int, text: Bytes) -> bool:
    """Tell whether the name of the parameter `name=value` makes its value a secret."""
    meaning = meaning_of_name(text, 0, _decode(data, start, name_end, text))
    if meaning & (PASSWORD | SECRET):
        return True
    if meaning & SECRET_IF_RANDOM:
        return _is_credential(text, 0, _decode(data, name_end + 1, end, text))
    return False


@lean_kernel
def is_secret_segment(text: Bytes, start: int, slash: int, end: int) -> bool:
    """Tell whether the path segment after `slash` is a token that the ones before announce."""
    first = stop = slash + 1
    while stop < min(end, first + _LONGEST_SEGMENT) and _IN_SEGMENT[text[stop]]:
        stop += 1
    if stop - first < _SHORTEST_SEGMENT:
        return False
    _, digits, changes = measure_token(text, first, stop)
    is_random = changes > 1 and looks_random(text, first, stop)
    for back in range(_SEGMENTS_BACK if is_random else min(digits, changes, 1)):
        name = slash
        while name > max(start, slash - _LONGEST_SEGMENT) and _IN_SEGMENT[text[name - 1]]:
            name -= 1
        meaning = meaning_of_name(text, name, slash)
        if (meaning and is_random) or (meaning & PASSWORD and back == 0):
            return True
        slash = name - 1
        if slash < start or text[slash] != SLASH:
            break
    return False


@lean_kernel
def _search(data: Bytes, start: int, end: int, text: Bytes, traits: int) -> bool:
    end = copy_field(data, start, end, text)
    for _ in range(MAX_LAYERS):
        end, traits = _unescape_fully(text, end, traits)
        if _shows_secret(text, end):
            return True
        # Base64 of any text has capitals.
        end = _keep_base64_texts(text, end) if traits & _CAPITAL else 0
        if end == 0:
            break
        traits = _traits_of(text, 0, end)
    return False


@inline
def _traits_of(text: Bytes, start: int, end: int) -> int:
    traits = 0
    for byte in text[start:end]:
        traits |= _TRAITS[byte]
    return traits


@inline
def _decode(data: Bytes, start: int, end: int, text: Bytes) -> int:
    length = copy_field(data, start, end, text)
    return _unescape_fully(text, length, _traits_of(text, 0, length))[0]


@inline
def _unescape_fully(text: Bytes, end: int, traits: int) -> tuple[int, int]:
    layers = 0
    while traits & _ESCAPE and layers < MAX_LAYERS:
        longer, end = end, unescape(text, 0, end)
        if end == longer:
            break
        traits, layers = _traits_of(text, 0, end), layers + 1
    return end, traits


@inline
def _keep_base64_texts(text: Bytes, end: int) -> int:
    """Replace the text by what its base64 holds, which is always shorter, and return the end."""
    at, free = 0, end
    while at < end:
        written, at = next_base64(text, at, end, free)
        if written > free:
            text[written] = SPACE
            free = written + 1
    for at in range(free - end):
        text[at] = text[end + at]
    return free - end


@lean_kernel
def _shows_secret(text: Bytes, end: int) -> bool:
    at = 0
    while at < end:
        stop = at
        while stop < end and IS_ALPHANUMERIC[text[stop]]:
            stop += 1
        if stop > at and starts_secret(text, 0, at, stop, end):
            return True
        if stop < end and _IS_MARK[text[stop]] and _marks_secret(text, stop, end):
            return True
        at = stop + 1
    return False


@inline
def _marks_secret(text: Bytes, mark: int, end: int) -> bool:
    if text[mark] == DOT:
        return is_dot_of_jwt(text, 0, mark, end)
    if text[mark] == SLASH:
        first, stop = password_span(text, mark, end)
        return stop > first or is_secret_segment(text, 0, mark, end)
    return _joins_secret_pair(text, mark, end)


@lean_kernel
def _joins_secret_pair(text: Bytes, mark: int, end: int) -> bool:
    """Match `name=value`, `name:value`, `"name": value`, `<name>value` and PHP's `"name";s:`."""
    name_end, name_quotes = _skip_gap(text, mark - 1, -1, end)
    name = name_end = name_end + 1
    while name > max(0, name_end - _LONGEST_NAME) and _IN_NAME[text[name - 1]]:
        name -= 1
    meaning = meaning_of_name(text, name, name_end)
    if not meaning & (PASSWORD | SECRET | SECRET_IF_RANDOM):
        return False
    value, value_quotes = _skip_gap(text, mark + 1, 1, end)
    if _is_no_value(text, value, end, value_quotes):
        return False
    before = text[name - 1] if name else SEMICOLON
    if text[mark] == EQUALS:
        # `or password='a` is an injection's guess, which the analyst needs to see.
        is_pair = not (value_quotes and _follows_sql_word(text, name))
    elif text[mark] == _GREATER:
        is_pair = before in (_LESS, COLON)
    else:
        is_pair = bool(name_quotes) or (text[mark] == COLON and not _is_heading(text, mark, value))
    return is_pair and bool(meaning & (PASSWORD | SECRET) or _is_credential(text, value, end))


@inline
def _skip_gap(text: Bytes, at: int, step: int, end: int) -> tuple[int, int]:
    """Step over quotes and blanks. Return the next place, and how many quotes there were."""
    quotes = 0
    for _ in range(_LONGEST_GAP):
        if not (0 <= at < end and _IN_GAP[text[at]]):
            break
        quotes += _IS_QUOTE[text[at]]
        at += step
    return at, quotes


@inline
def _is_no_value(text: Bytes, at: int, end: int, quotes: int) -> bool:
    if at == end or quotes == 1:
        return at == end
    return bool(
        _OPENS_NO_VALUE[text[at]]
        or _is_word(text, at, end, _NULL)
        or _is_word(text, at, end, _TRUE)
        or _is_word(text, at, end, _FALSE)
        or starts_with(text, at, end, _WILDCARD)
    )


@lean_kernel
def _is_word(text: Bytes, at: int, end: int, word: Bytes) -> bool:
    stop = at + len(word)
    return starts_with(text, at, end, word) and not (stop < end and IS_ALPHANUMERIC[text[stop]])


@inline
def _follows_sql_word(text: Bytes, name: int) -> bool:
    return bool(name >= 2 and _IS_BLANK[text[name - 1]] and IS_LETTER[text[name - 2]])


@inline
def _is_heading(text: Bytes, colon: int, value: int) -> bool:
    """Tell prose such as `Reset password: help` from `password:x` and `password: "x"`."""
    return bool(value > colon + 1 and _IS_BLANK[text[value - 1]])


@lean_kernel
def _is_credential(text: Bytes, at: int, end: int) -> bool:
    """Tell a value such as `a1b2c3d4` from a word, a number, a relative path or `SUMMER25`."""
    length, digits, changes = measure_token(text, at, end)
    is_mixed = length >= _SHORTEST_CREDENTIAL and digits > 0 and changes >= _CREDENTIAL_CHANGES
    return (is_mixed and text[at] not in (DOT, SLASH)) or looks_random(text, at, end)

"""Secrets that only their place gives away: after a telling name, or in a private link."""

import string

import numpy as np

from urlsift.featurizer.kernels.alphabet import (
    DOT,
    IS_DIGIT,
    IS_LETTER,
    LOWER,
    SLASH,
    byte_set,
    constant,
    next_digit,
    starts_with,
)
from urlsift.featurizer.kernels.jit import inline, lean_kernel
from urlsift.featurizer.kernels.texts import Bytes
from urlsift.featurizer.kernels.wide import finder
from urlsift.featurizer.parsing.fields import parameter_span
from urlsift.featurizer.secrets.names import (
    FILE_TYPE,
    FOLLOWS_TOKEN,
    INITIAL,
    LEADS_TO_IDS_AND_TOKEN,
    LEADS_TO_TOKEN,
    PASSWORD,
    PRIVATE_LINK,
    PUBLIC,
    SECRET,
    SECRET_IF_RANDOM,
    meaning_of,
)
from urlsift.featurizer.secrets.shapes import (
    IN_TOKEN,
    IS_ALPHANUMERIC,
    SHORTEST_CODE,
    SHORTEST_TOKEN,
    TOKEN_WINDOW,
    looks_random,
)

# What a segment is. The first holds wherever the same text stands.
NO_SECRET, NO_SECRET_HERE, IS_SECRET = range(3)

_ANNOUNCES_TOKEN = PASSWORD | SECRET | SECRET_IF_RANDOM | PRIVATE_LINK | LEADS_TO_TOKEN
_SHORTEST_PASSWORD = 6  # as a segment, where it needs a digit too
_WORDS_BACK, _SEGMENTS_BACK = 2, 5  # ids may stand between, as in /reset/USER/TIME/TOKEN
_ROUTE_BYTES = 40
_LONGEST_EXTENSION = len(".woff2")
_LONGEST_SETTING = len("undefined")

_IN_SEGMENT = IN_TOKEN & ~byte_set("/")
_IN_WORD = _IN_SEGMENT | byte_set("@ ")  # decoding leaves spaces
_ENDS_VALUE = byte_set('&;,}]<"')
_next_break, _next_letter = finder(byte_set(b" /<'\"\xff")), finder(IS_LETTER)
_USERNAME, _USER_LENGTHS = constant(b"username"), (len("u"), len("user"), len("username"))
_DIGIT, _SMALL_LETTER = 1, 2
_TRAITS = _DIGIT * IS_DIGIT + _SMALL_LETTER * byte_set(string.ascii_lowercase)
# By their last seven letters, which fit a number.
_SETTINGS = np.array(
    [int.from_bytes(word[-7:]) for word in b"true false null none undefined yes no on off".split()]
)


@lean_kernel
def is_secret_value(text: Bytes, meaning: int, start: int, end: int, in_link: bool) -> bool:
    """Judge the value at `start` by the meaning of its name, and whether its link is private."""
    if meaning & PASSWORD or (meaning & SECRET and not is_setting(text, start, end)):
        return True
    if meaning & SECRET_IF_RANDOM:
        return looks_random(text, start, end, SHORTEST_CODE)
    return in_link and not meaning & PUBLIC and looks_random(text, start, end, SHORTEST_TOKEN)


@lean_kernel
def is_private_link(text: Bytes, start: int, query: int, end: int) -> bool:
    """Look for a word such as `reset` around the start of a query, as in `?action=reset` too."""
    first, stop = max(start, query - _ROUTE_BYTES), min(end, query + _ROUTE_BYTES)
    return meaning_of(text, first, stop) & PRIVATE_LINK > 0


@lean_kernel
def may_be_credential(text: Bytes, name: int, name_end: int, start: int, end: int) -> bool:
    """Tell a pair such as `p=hunter2`, which is a secret only where a user is named too."""
    if name_end - name != 1 or not meaning_of(text, name, name_end) & INITIAL:
        return False
    is_word = end - start >= _SHORTEST_PASSWORD and _next_break(text, start, end) == end
    is_mixed = next_digit(text, start, end) < end and _next_letter(text, start, end) < end
    return (is_word and is_mixed) or looks_random(text, start, end, SHORTEST_TOKEN)


@lean_kernel
def names_user(data: Bytes, query: int, end: int) -> bool:
    """Tell whether a query has the parameter `u`, `user` or `username`."""
    while query < end:
        name = query + 1
        name_end, query = parameter_span(data, name, end)
        length = name_end - name
        if length in _USER_LENGTHS and starts_with(data, name, name_end, _USERNAME[:length]):
            return True
    return False


@inline
def is_setting(text: Bytes, start: int, end: int) -> bool:
    """Tell a value such as `true` or `2`, which is too short of choices to be a secret."""
    at, word, is_number = start, 0, True
    while at < min(end, start + _LONGEST_SETTING + 1) and IN_TOKEN[text[at]]:
        word = (word << 8 | LOWER[text[at]]) & (1 << 56) - 1
        at, is_number = at + 1, is_number and IS_DIGIT[text[at]]
    if at < end and not _ENDS_VALUE[text[at]]:
        return False
    is_known = is_number and 0 < at - start <= 2
    for setting in range(len(_SETTINGS)):
        is_known |= word == _SETTINGS[setting] and at - start <= _LONGEST_SETTING
    return is_known


@lean_kernel
def judge_segment(text: Bytes, start: int, first: int, end: int) -> int:
    """Judge the segment at `first` by the path around it."""
    stop, dot, traits = first, 0, 0
    while stop < end and _IN_SEGMENT[text[stop]]:
        dot = stop if text[stop] == DOT else dot
        stop, traits = stop + 1, traits | _TRAITS[text[stop]]
    is_random = looks_random(text, first, stop, SHORTEST_TOKEN)
    may_be_password = traits == _DIGIT | _SMALL_LETTER and stop - first >= _SHORTEST_PASSWORD
    if not (is_random or may_be_password):
        return NO_SECRET
    if dot and stop - dot <= _LONGEST_EXTENSION and meaning_of(text, dot, stop) & FILE_TYPE:
        return NO_SECRET
    if is_random:
        is_secret = _is_announced(text, start, first) or _is_followed_up(text, stop, end)
    else:
        is_secret = meaning_of(text, _previous(text, start, first)[0], first - 1) & PASSWORD > 0
    return IS_SECRET if is_secret else NO_SECRET_HERE


@inline
def _is_followed_up(text: Bytes, slash: int, end: int) -> bool:
    after = slash + 1
    while after < min(end, slash + TOKEN_WINDOW) and IS_ALPHANUMERIC[text[after]]:
        after += 1
    return (
        slash < end and text[slash] == SLASH and meaning_of(text, slash, after) & FOLLOWS_TOKEN > 0
    )


@inline
def _is_announced(text: Bytes, start: int, first: int) -> bool:
    words = ids = 0
    while words < _WORDS_BACK and words + ids < _SEGMENTS_BACK:
        if first == start or text[first - 1] != SLASH:
            break
        after, (first, traits) = first, _previous(text, start, first)
        # Enough base64 spells any short word.
        is_token = looks_random(text, first, after - 1, SHORTEST_TOKEN)
        meaning = 0 if is_token else meaning_of(text, first, after - 1)
        if meaning & _ANNOUNCES_TOKEN or (meaning & LEADS_TO_IDS_AND_TOKEN and ids >= 2):
            return True
        words, ids = words + (traits == _SMALL_LETTER), ids + (traits != _SMALL_LETTER)
    return False


@inline
def _previous(text: Bytes, start: int, first: int) -> tuple[int, int]:
    """Return where the segment before the one at `first` starts, and its traits."""
    at, traits = first - 1, 0
    while at > max(start, first - 2 * TOKEN_WINDOW) and _IN_WORD[text[at - 1]]:
        at -= 1
        traits |= _TRAITS[text[at]]
    return at, traits

"""Secrets that can be told by their look: API keys, JWTs, card numbers and credentials in URLs.

Each test looks only at the word where it stands, or at a bounded stretch around it, so that
trying them all along a text stays linear.
"""

import string

import numpy as np

from urlsift.featurizer.kernels.alphabet import (
    BACKSLASH,
    COLON,
    DOT,
    IS_DIGIT,
    PLUS_OR_SPACE,
    SLASH,
    SPACE,
    ZERO,
    byte_set,
)
from urlsift.featurizer.kernels.jit import inline, lean_kernel
from urlsift.featurizer.kernels.texts import Bytes

ALPHANUMERIC = (string.ascii_letters + string.digits).encode()
IS_ALPHANUMERIC = byte_set(ALPHANUMERIC)
_IN_BASE64URL = byte_set(ALPHANUMERIC + b"-_")
_IN_TOKEN = byte_set(ALPHANUMERIC + b"-_./=~+" + bytes([PLUS_OR_SPACE]))
_IN_USER = byte_set(ALPHANUMERIC + b"-_.%@+" + bytes(range(0x80, 0x100)))
_ENDS_URL = byte_set(' \t\r\n"<>')
_ENDS_HOST = byte_set("/\\?#&,;|")
_GROUPS_DIGITS = byte_set(bytes([SPACE, PLUS_OR_SPACE]) + b"-")
_AT = ord("@")

_CLASS = IS_DIGIT + 2 * byte_set(string.ascii_lowercase) + 3 * byte_set(string.ascii_uppercase)

_TOKEN_WINDOW = 64  # bytes that are enough to judge a token by
_SHORTEST_KEY = 16  # bytes after the prefix
_RANDOM_CHANGES = 4  # between digits, small letters and capitals
_SHORTEST_JWT_PART = 10

# How the keys of well-known services begin. Words and slugs may begin like the second group.
_SURE_PREFIXES = (
    *(b"AKIA", b"AIza", b"ya29.", b"GOCSPX-", b"sk_live_", b"sk_test_", b"rk_live_", b"rk_test_"),
    *(b"whsec_", b"ghp_", b"gho_", b"ghu_", b"ghs_", b"ghr_", b"github_pat_", b"glpat-"),
    *(b"xoxb-", b"xoxp-", b"xoxa-", b"xoxs-", b"xapp-", b"sk-proj-", b"sk-ant-", b"pypi-AgE"),
    *(b"shpat_", b"shpss_", b"sq0atp-", b"sq0csp-", b"dop_v1_", b"xkeysib-", b"AGE-SECRET-KEY-"),
    *(b"hooks.slack.com/services/", b"KEY-----\n", b"KEY-----\r\n", b"KEY----- ", b"KEY-----\\n"),
)
_LIKELY_PREFIXES = (
    *(b"sk-", b"SG.", b"hf_", b"npm_", b"hvs.", b"key-", b"ASIA", b"EAA", b"Bearer ", b"bearer "),
    b"Basic ",
)
_PREFIXES = (*_SURE_PREFIXES, *_LIKELY_PREFIXES)
_FIRST_LIKELY = len(_SURE_PREFIXES)
_PREFIX_LENGTHS = np.array([len(prefix) for prefix in _PREFIXES])
_PREFIX_BYTES = np.array(_PREFIXES).view(np.uint8).reshape(len(_PREFIXES), -1)
# Bit `i` of `_PREFIXES_WITH[place, byte]` is set if prefix `i` has that byte in that place.
_PREFIXES_WITH = (_PREFIX_BYTES.T[:3, None] == np.arange(256)[:, None]) @ (
    1 << np.arange(len(_PREFIXES))
)

# The first four digits, from and to, and the length, of the large card networks' numbers.
_CARD_RANGES = np.array([
    (4000, 4999, 16), (5100, 5599, 16), (2221, 2720, 16), (3400, 3499, 15), (3700, 3799, 15),
    (6011, 6011, 16), (6440, 6599, 16), (3528, 3589, 16), (6200, 6299, 16), (2200, 2204, 16),
    (3000, 3059, 14), (3600, 3699, 14), (3800, 3899, 14),
])  # fmt: skip
SHORTEST_CARD, _LONGEST_CARD = 14, 16


@inline
def starts_secret(text: Bytes, start: int, at: int, stop: int, end: int) -> bool:
    """Tell whether a key or a card number starts with the letters and digits `text[at:stop]`."""
    if end - at < SHORTEST_CARD:
        return False
    if IS_DIGIT[text[at]] and (stop - at == 4 or SHORTEST_CARD <= stop - at <= _LONGEST_CARD):
        return _is_card(text, start, at, end)
    candidates = _PREFIXES_WITH[0, text[at]] & _PREFIXES_WITH[1, text[at + 1]]
    candidates &= _PREFIXES_WITH[2, text[at + 2]]
    if candidates and _is_key(text, at, end, candidates):
        return True
    return stop < end and text[stop] == COLON and _is_bot_key(text, stop, end)


@lean_kernel
def measure_token(text: Bytes, at: int, end: int) -> tuple[int, int, int]:
    """Return the length of the token at `at`, its digits, and how often its class changes."""
    stop, digits, changes, previous = at, 0, -1, 0
    while stop < min(end, at + _TOKEN_WINDOW) and _IN_TOKEN[text[stop]]:
        current = _CLASS[text[stop]]
        if current and current != previous:
            changes, previous = changes + 1, current
        digits += IS_DIGIT[text[stop]]
        stop += 1
    return stop - at, digits, changes


@lean_kernel
def looks_random(text: Bytes, at: int, end: int) -> bool:
    """Tell whether a long token that is neither words nor a number starts at `at`."""
    length, digits, changes = measure_token(text, at, end)
    needed = _RANDOM_CHANGES if digits else 2 * _RANDOM_CHANGES
    return length >= _SHORTEST_KEY and changes >= needed


@lean_kernel
def is_dot_of_jwt(text: Bytes, start: int, dot: int, end: int) -> bool:
    """Tell whether base64 of a JSON object stands before `dot`, and more of a token after it."""
    if min(dot - start, end - dot - 1) < _SHORTEST_JWT_PART:
        return False
    at, found = dot, False
    while at > start and _IN_BASE64URL[text[at - 1]] and not found:
        at -= 1
        found = dot - at >= _SHORTEST_JWT_PART and _opens_object(text, at)
        found = found and (at == start or not IS_ALPHANUMERIC[text[at - 1]])
    return found and measure_token(text, dot + 1, end)[0] >= _SHORTEST_JWT_PART


@lean_kernel
def password_span(text: Bytes, slash: int, end: int) -> tuple[int, int]:
    """Return the span of the password in `//user:password@`, or an empty one.

    `slash` is the place of the first slash.
    """
    at = slash + 1
    while at < end and text[at] == BACKSLASH:  # as JSON escapes the second slash
        at += 1
    if at == end or text[at] != SLASH:
        return 0, 0
    at += 1
    while at < end and _IN_USER[text[at]]:
        at += 1
    if at == end or text[at] != COLON:
        return 0, 0
    first = stop = at = at + 1
    may_be_port = True
    # A decoded password may hold anything, even a slash or an `@`. Another `//` ends the search.
    while at < end and not _ENDS_URL[text[at]]:
        if _ENDS_HOST[text[at]] and (may_be_port or stop > first):
            break
        if text[at] == SLASH and (text[at - 1] == SLASH or text[at - 1] == BACKSLASH):
            break
        stop = at if text[at] == _AT else stop
        may_be_port &= IS_DIGIT[text[at]]
        at += 1
    return first, stop


@inline
def _opens_object(text: Bytes, at: int) -> bool:
    """Match `eyJ`, `eyA` and `ewo`: `{` and then a quote, a space or a line break."""
    second, third = text[at + 1], text[at + 2]
    opens = (second == ord("y") and (third == ord("J") or third == ord("A"))) or (
        second == ord("w") and third == ord("o")
    )
    return bool(text[at] == ord("e") and opens)


@lean_kernel
def _is_key(text: Bytes, at: int, end: int, candidates: int) -> bool:
    for prefix in range(len(_PREFIX_LENGTHS)):
        tail = at + _PREFIX_LENGTHS[prefix]
        if not (candidates >> prefix) & 1 or tail + _SHORTEST_KEY > end:
            continue
        matches = True
        for step in range(tail - at):
            byte = SPACE if text[at + step] == PLUS_OR_SPACE else text[at + step]
            matches &= byte == _PREFIX_BYTES[prefix, step]
        is_long = matches and measure_token(text, tail, end)[0] >= _SHORTEST_KEY
        if is_long and (prefix < _FIRST_LIKELY or looks_random(text, tail, end)):
            return True
    return False


@lean_kernel
def _is_bot_key(text: Bytes, colon: int, end: int) -> bool:
    """Match Telegram's `123456789:AA...`."""
    return bool(
        end - colon > 2 * _SHORTEST_KEY
        and IS_DIGIT[text[colon - 1]]
        and text[colon + 1] == text[colon + 2] == ord("A")
        and looks_random(text, colon + 1, end)
    )


@lean_kernel
def _is_card(text: Bytes, start: int, at: int, end: int) -> bool:
    if at - start >= 2 and text[at - 1] == DOT and IS_DIGIT[text[at - 2]]:
        return False  # a fraction, as cache busters send
    number = digits = group = 0
    while at < end and digits < _LONGEST_CARD:
        if IS_DIGIT[text[at]]:
            number, digits, group = 10 * number + text[at] - ZERO, digits + 1, group + 1
        elif _GROUPS_DIGITS[text[at]] and digits < SHORTEST_CARD and group in (4, 6):
            group = 0
        else:
            break
        at += 1
    if digits < SHORTEST_CARD or (at < end and IS_ALPHANUMERIC[text[at]]):
        return False
    issuer = number // 10 ** (digits - 4)
    for network in range(len(_CARD_RANGES)):
        is_issued = _CARD_RANGES[network, 0] <= issuer <= _CARD_RANGES[network, 1]
        if is_issued and digits == _CARD_RANGES[network, 2]:
            return _passes_luhn(number)
    return False


@inline
def _passes_luhn(number: int) -> bool:
    total = 0
    while number:
        doubled = 2 * (number // 10 % 10)
        total += number % 10 + doubled // 10 + doubled % 10
        number //= 100
    return total % 10 == 0

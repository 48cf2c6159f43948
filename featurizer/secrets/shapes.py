"""Secrets that can be told by their look: random tokens, card numbers and passwords in URLs.

Each test looks only at a bounded stretch of text, so that trying them all along one stays linear.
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
from urlsift.featurizer.kernels.jit import lean_kernel
from urlsift.featurizer.kernels.texts import Bytes

ALPHANUMERIC = (string.ascii_letters + string.digits).encode()
IS_ALPHANUMERIC = byte_set(ALPHANUMERIC)
IN_TOKEN = byte_set(ALPHANUMERIC + b"-_./:=~+" + bytes([PLUS_OR_SPACE]))
_IN_USER = byte_set(ALPHANUMERIC + b"-_.%@+" + bytes(range(0x80, 0x100)))
_ENDS_URL = byte_set(' \t\r\n"<>')
_ENDS_HOST = byte_set("/\\?#&,;|")
_GROUPS_DIGITS = byte_set(bytes([SPACE, PLUS_OR_SPACE]) + b"-")
_AT = ord("@")

SHORTEST_TOKEN = 16  # bytes
SHORTEST_CODE = 8  # a token whose name already hints at a secret
TOKEN_WINDOW = 64  # bytes that are enough to judge a token by

# Random text often does what words seldom do: it mixes digits and cases, piles up consonants, and
# uses rare letters. That earns it about a point a byte. Slugs and camelCase earn under 0.3.
_POINTS_A_BYTE, _ENOUGH_POINTS = 0.4, 16
_CHANGES_IN_CODE = 3  # between digits, small letters and capitals: `a1b2c3d4`, but not `SUMMER25`
_IS_LOWER, _IS_UPPER = byte_set(string.ascii_lowercase), byte_set(string.ascii_uppercase)
_IS_CONSONANT = (_IS_LOWER | _IS_UPPER) & ~byte_set("aeiouyAEIOUY")
_NUMBER, _SMALL, _CAPITAL = 1, 2, 3
_CLASS = _NUMBER * IS_DIGIT + _SMALL * _IS_LOWER + _CAPITAL * _IS_UPPER
# By the class before, the class after, and how many bytes in a row had the one before.
_LONGEST_RUN = 3
_CHANGE_POINTS = np.zeros((4, 4, _LONGEST_RUN + 1), np.int64)
_CHANGE_POINTS[_NUMBER, _SMALL:] = _CHANGE_POINTS[_SMALL:, _NUMBER] = 2
_CHANGE_POINTS[_SMALL, _CAPITAL, :_LONGEST_RUN] = _CHANGE_POINTS[_CAPITAL, _SMALL, 2:] = 2
_IS_RARE = byte_set("jqxzJQXZ")
_CHANGE_COUNTS = np.pad(1 - np.eye(3, dtype=np.int64), (1, 0))
# Hex, as in a UUID, can go a long way without a change.
_IS_HEX = byte_set(string.hexdigits + "-")
_HEX_TRAITS, _DIGIT_AND_LETTER = IS_DIGIT + 2 * byte_set("abcdefABCDEF"), 3
_SHORTEST_DIGEST = 24

# The first four digits, from and to, and the length, of the large card networks' numbers.
_CARD_RANGES = np.array([
    (4000, 4999, 16), (5100, 5599, 16), (2221, 2720, 16), (3400, 3499, 15), (3700, 3799, 15),
    (6011, 6011, 16), (6440, 6599, 16), (3528, 3589, 16), (6200, 6299, 16), (2200, 2204, 16),
    (3000, 3059, 14), (3600, 3699, 14), (3800, 3899, 14),
])  # fmt: skip
SHORTEST_CARD, _LONGEST_CARD = 14, 16
_LUHN_DOUBLES = np.array([sum(divmod(2 * digit, 10)) for digit in range(10)])


@lean_kernel
def looks_random(text: Bytes, start: int, end: int, shortest: int) -> bool:
    """Tell whether a token of `shortest` bytes or more, neither words nor a number, starts here."""
    if end - start < shortest:
        return False
    length = points = changes = digits = previous = run = consonants = hexes = hex_traits = 0
    for at in range(start, min(end, start + TOKEN_WINDOW)):
        byte = text[at]
        if not IN_TOKEN[byte]:
            break
        if byte == COLON and at + 1 < end and text[at + 1] == SLASH:
            return False  # a URL
        current, is_same = _CLASS[byte], _CLASS[byte] == previous
        points += _CHANGE_POINTS[previous, current, min(run, _LONGEST_RUN)] + _IS_RARE[byte]
        changes += _CHANGE_COUNTS[previous, current]
        run, consonants = run * is_same + 1, (consonants * is_same + 1) * _IS_CONSONANT[byte]
        points += consonants > 2
        length, digits, previous = length + 1, digits + IS_DIGIT[byte], current
        hexes, hex_traits = (
            (hexes + 1) * _IS_HEX[byte],
            (hex_traits | _HEX_TRAITS[byte]) * _IS_HEX[byte],
        )
        is_digest = hexes >= _SHORTEST_DIGEST and hex_traits == _DIGIT_AND_LETTER
        if is_digest or (points >= _ENOUGH_POINTS and length >= shortest):
            return True
    is_hex = hexes == length and hex_traits == _DIGIT_AND_LETTER
    is_code = shortest < SHORTEST_TOKEN and digits > 0 and changes >= _CHANGES_IN_CODE
    is_odd = length >= SHORTEST_TOKEN and points >= _POINTS_A_BYTE * length
    return length >= shortest and (is_hex or is_code or is_odd)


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


@lean_kernel
def is_card(text: Bytes, start: int, at: int, end: int) -> bool:
    """Tell whether the digits at `at`, which may be in groups, are a card's number."""
    if at - start >= 2 and text[at - 1] == DOT and IS_DIGIT[text[at - 2]]:
        return False  # a fraction, as cache busters send
    issuer = digits = 0
    # Luhn's sum doubles every second digit from the end, which is not known yet. So keep both.
    if_last = if_not_last = 0
    while at < end and digits < _LONGEST_CARD:
        if IS_DIGIT[text[at]]:
            digit, digits = text[at] - ZERO, digits + 1
            issuer = 10 * issuer + digit if digits <= 4 else issuer
            if_last, if_not_last = if_not_last + digit, if_last + _LUHN_DOUBLES[digit]
        elif not _GROUPS_DIGITS[text[at]] or digits >= SHORTEST_CARD:
            break
        at += 1
    if if_last % 10 or (at < end and IS_ALPHANUMERIC[text[at]]):
        return False
    for network in range(len(_CARD_RANGES)):
        is_issued = _CARD_RANGES[network, 0] <= issuer <= _CARD_RANGES[network, 1]
        if is_issued and digits == _CARD_RANGES[network, 2]:
            return True
    return False

"""Searching decoded text for a secret: a key, a card, or a name and a value nested in it.

One automaton finds every sign of these, and only a sign costs a closer look.
"""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from urlsift.featurizer.kernels import automaton
from urlsift.featurizer.kernels.alphabet import (
    COLON,
    DOT,
    EQUALS,
    IS_DIGIT,
    IS_LETTER,
    PLUS,
    PLUS_OR_SPACE,
    SEMICOLON,
    SPACE,
    STAR,
    ZERO,
    byte_set,
)
from urlsift.featurizer.kernels.jit import inline, lean_kernel
from urlsift.featurizer.kernels.texts import Bytes
from urlsift.featurizer.secrets.names import PASSWORD, SECRET, meaning_of
from urlsift.featurizer.secrets.places import (
    IS_SECRET,
    is_private_link,
    is_secret_value,
    is_setting,
    judge_segment,
)
from urlsift.featurizer.secrets.shapes import (
    ALPHANUMERIC,
    IN_TOKEN,
    IS_ALPHANUMERIC,
    SHORTEST_CODE,
    SHORTEST_TOKEN,
    is_card,
    looks_random,
    password_span,
)
from urlsift.featurizer.secrets.spans import DECODED_END, OWNER, START, Spans

_SHORTEST_HOLDER = len("pw=x")
_SHORTEST_JWT_PART = 10
_LONGEST_NAME = 64  # bytes of a nested name that are read, from its end
_LONGEST_GAP = 16  # bytes of quotes, backslashes and spaces around a nested `=` or `:`

_PAIR, _SEGMENT, _QUERY, _KEY, _KEY_IF_RANDOM, _JWT, _CARD = (1 << bit for bit in range(7))
PUNCTUATION = _PAIR | _SEGMENT | _QUERY  # which tells nothing without a name
_LENGTH_BITS = 8  # above these, a sign that must start a word has its length

# A 0 stands for any digit.
_WORD_STARTS = {
    _KEY: (
        *("AKIA", "AIza", "ya00.", "GOCSPX-", "sk_live_", "sk_test_", "rk_live_", "rk_test_"),
        *("whsec_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "glft-"),
        *("xoxb-", "xoxp-", "xoxa-", "xoxs-", "xapp-", "sk-proj-", "sk-ant-", "pypi-AgE"),
        *("shpat_", "shpss_", "sq0atp-", "sq0csp-", "dop_v0_", "xkeysib-", "AGE-SECRET-KEY-"),
        *("hooks.slack.com/services/", "KEY-----\n", "KEY-----\r\n", "KEY----- ", "KEY-----\\n"),
        # Signed or sealed by Rails, Laravel, Phoenix, Fernet and PASETO, and ASP.NET's sessions.
        *("eyJfcmFpbHMi", "eyJpdiI0", "SFMyNTY.", "gAAAAA", "v0.local.", "v0.public."),
        *("(S(", "(F("),
    ),
    # Words and slugs may begin like these.
    _KEY_IF_RANDOM: (
        *("sk-", "SG.", "hf_", "npm_", "hvs.", "key-", "ASIA", "EAA"),
        *("Bearer ", "bearer ", "Basic "),
    ),
    _JWT: ("eyJ", "eyA", "ewo"),  # base64 of `{` and then a quote, a space or a line break
    _CARD: (
        "0" * 14,
        *("0000{}0000{}0000{}00".format(*gaps) for gaps in product(" -", repeat=3)),
        *("0000{}000000{}0000".format(*gaps) for gaps in product(" -", repeat=2)),
    ),
}
_SIGN_FLAGS = {
    **dict.fromkeys((b"=", b":", b";", b">"), _PAIR),
    b"/": _SEGMENT,
    b"?": _QUERY,
    b"0:AA": _KEY_IF_RANDOM,  # a Telegram bot's
    **{
        sign.encode(): kind | len(sign) << _LENGTH_BITS
        for kind, signs in _WORD_STARTS.items()
        for sign in signs
    },
}
_READS_AS = np.where(IS_DIGIT, ZERO, np.arange(256))
_READS_AS[[PLUS, PLUS_OR_SPACE]] = SPACE
_SYMBOLS, _MOVES, _FLAGS = SIGNS = automaton.build_automaton(_SIGN_FLAGS, _READS_AS)
_FINDS = np.array(_FLAGS)

_BLANKS = b" \t\r\n" + bytes([PLUS_OR_SPACE])
_IS_BLANK = byte_set(_BLANKS)
_IS_QUOTE = byte_set("\"'")
_IN_GAP = byte_set(_BLANKS + b"\"'\\[")
_IN_NAME = byte_set(ALPHANUMERIC + b"-_.[]$" + bytes(range(0x80, PLUS_OR_SPACE)))
_IN_BASE64URL = byte_set(ALPHANUMERIC + b"-_")
_OPENS_NO_VALUE = byte_set("&;,{}]<")
_LESS, _GREATER, _CLOSE_BRACKET = b"<>)"


@lean_kernel
def mark_holders(text: Bytes, spans: Spans, holds_secret: NDArray[np.bool_]) -> None:
    """Mark the owner of each span that has a secret anywhere in it."""
    for span in range(len(spans)):
        start, end = spans[span, START], spans[span, DECODED_END]
        state, word_end = automaton.START, start
        found = in_link = False
        for place in range(np.uint64(start), np.uint64(end * (end - start >= _SHORTEST_HOLDER))):
            state = _MOVES[state + _SYMBOLS[text[place]]]
            if not _MOVES[state]:
                continue
            at, sign = int(np.int64(place)), _FINDS[_MOVES[state]]
            if sign & _PAIR:
                found = _joins_secret_pair(text, start, at, end, in_link)
            elif sign & _SEGMENT:
                first, stop = password_span(text, at, end)
                found = stop > first or judge_segment(text, start, at + 1, end) == IS_SECRET
            elif sign & _QUERY:
                in_link = is_private_link(text, start, at, end)
                found = in_link and looks_random(text, at + 1, end, SHORTEST_TOKEN)
            word = at + 1 - (sign >> _LENGTH_BITS)
            if word == start or word > at or not IS_ALPHANUMERIC[text[word - 1]]:
                if sign & _JWT and word >= word_end:
                    word_end = _end_of_run(text, at, end, _IN_BASE64URL)
                    found = _is_dot_of_jwt(text, word, word_end, end)
                found |= _starts_secret(text, sign, start, word, at + 1, end)
            if found:
                holds_secret[spans[span, OWNER]] = True
                break


@inline
def _starts_secret(text: Bytes, sign: int, start: int, word: int, tail: int, end: int) -> bool:
    if sign & _CARD:
        return is_card(text, start, word, end)
    if sign & _KEY:
        return _has_token(text, tail, tail + SHORTEST_TOKEN, end)
    return bool(sign & _KEY_IF_RANDOM) and looks_random(text, tail, end, SHORTEST_TOKEN)


@inline
def _is_dot_of_jwt(text: Bytes, word: int, dot: int, end: int) -> bool:
    has_tail = _has_token(text, dot, dot + 1 + _SHORTEST_JWT_PART, end)
    return has_tail and text[dot] == DOT and dot - word >= _SHORTEST_JWT_PART


@inline
def _has_token(text: Bytes, start: int, stop: int, end: int) -> bool:
    return stop <= end and _end_of_run(text, start, stop, IN_TOKEN) == stop


@inline
def _end_of_run(text: Bytes, at: int, end: int, members: NDArray[np.bool_]) -> int:
    while at < end and members[text[at]]:
        at += 1
    return at


@inline
def _joins_secret_pair(text: Bytes, start: int, mark: int, end: int, in_link: bool) -> bool:
    """Match `name=value`, `name:value`, `"name": value`, `<name>value` and PHP's `"name";s:`."""
    name_end, name_quotes = _skip_gap(text, mark - 1, -1, start, end)
    name = name_end = name_end + 1
    while name > max(start, name_end - _LONGEST_NAME) and _IN_NAME[text[name - 1]]:
        name -= 1
    value, value_quotes = _skip_gap(text, mark + 1, 1, start, end)
    if name == name_end or value == end:
        return False
    meaning = meaning_of(text, name, name_end)
    before = text[name - 1] if name > start else SEMICOLON
    if text[mark] == EQUALS:
        # `or password='a` is an injection's guess, which the analyst needs to see.
        is_pair = not (value_quotes and _IS_BLANK[before] and _follows_letter(text, start, name))
    elif text[mark] == _GREATER:
        is_pair = before in (_LESS, COLON)
    else:
        is_pair = bool(name_quotes) or text[mark] == COLON
        # Prose such as `Reset password: help` has a secret only if one follows.
        if not name_quotes and value > mark + 1 and _IS_BLANK[text[value - 1]]:
            is_pair &= meaning & (PASSWORD | SECRET) > 0 and looks_random(
                text, value, end, SHORTEST_CODE
            )
    if not is_pair or (meaning and value_quotes != 1 and _is_no_value(text, value, end)):
        return False
    return is_secret_value(text, meaning, value, end, in_link and text[mark] == EQUALS)


@inline
def _skip_gap(text: Bytes, at: int, step: int, start: int, end: int) -> tuple[int, int]:
    """Step over quotes and blanks. Return the next place, and how many quotes there were."""
    quotes, limit = 0, at + step * _LONGEST_GAP
    while at != limit and start <= at < end and _IN_GAP[text[at]]:
        quotes += _IS_QUOTE[text[at]]
        at += step
    return at, quotes


@inline
def _is_no_value(text: Bytes, at: int, end: int) -> bool:
    is_wildcard = text[at] == STAR and at + 1 < end and text[at + 1] == _CLOSE_BRACKET
    is_word = IS_LETTER[text[at]] and is_setting(text, at, end)
    return bool(_OPENS_NO_VALUE[text[at]] or is_wildcard or is_word)


@inline
def _follows_letter(text: Bytes, start: int, name: int) -> bool:
    return bool(name - start >= 2 and IS_LETTER[text[name - 2]])

import base64
import json
from urllib.parse import quote

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from urlsift.featurizer.parsing.decoding import MAX_LAYERS, decode, decoding_space

GUARD = 0xA5


def pieces_of(field):
    field = field.encode() if isinstance(field, str) else field
    text, pieces = decoding_space(len(field))
    guarded = np.append(text, np.full(64, GUARD, np.uint8))
    count = decode(np.frombuffer(bytearray(field), np.uint8), 0, len(field), guarded, pieces)
    assert count <= len(pieces)
    assert (guarded[len(text) :] == GUARD).all()
    return [bytes(guarded[start:end]) for start, end, _ in pieces[:count] if end > start]


@pytest.mark.parametrize(
    ("field", "decoded"),
    [
        ("%3Cb%3e", "<b>"),
        ("%25253Cb", "<b"),
        ("%%33%43b", "<b"),
        ("%u003cb%u00e9", "<bé"),
        ("&lt;b&GT;&colon;", "<b>:"),
        ("&#60;b&#x3E&#0000040", "<b>("),
        (r"\x3cb\u003e", "<b>"),
        (r"\u{3c}\142", "<b"),
        ("..%c0%af..%e0%80%af..%c1%9c", "../../..\\"),
        ("..0x2f..0x5c", "../..\\"),
        ("%ef%bc%9cb%uff1e%u2215", "<b>/"),
        ("caf%C3%A9%EF%BC%8C", "café\N{FULLWIDTH COMMA}"),
        ("a%00b", "a\0b"),
    ],
)
def test_escapes_are_undone(field, decoded):
    assert pieces_of(field) == [decoded.encode()]


@pytest.mark.parametrize(
    "field", ["100%", "%z1", "%u12", "%4", "&#;", "&nope;", "&lt", r"c:\users\x", "0x41", "\\"]
)
def test_what_is_no_escape_stays(field):
    assert pieces_of(field) == [field.encode()]


def test_json_is_replaced_by_its_strings():
    inner = json.dumps({"deep": 'say "<b>"'})
    field = quote(json.dumps({"n": [1.5, True, None], "inner": inner}))
    assert pieces_of(field) == [b"n", b"inner", b"deep", b'say "<b>"']


@pytest.mark.parametrize("field", ['{"a":"b"} or 1=1', '{"a":alert(1)}', '["open'])
def test_broken_json_is_kept_whole(field):
    assert pieces_of(field) == [field.encode()]


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
@pytest.mark.parametrize("before", [b"", b"/", b"/a/", b"/api/v1/", b"data:text/html;base64,"])
def test_base64_adds_its_text(encode, before):
    text = b"<b>>>bold???</b>"
    assert text in pieces_of(before + encode(text))


def test_base64_of_binary_adds_nothing():
    assert len(pieces_of(base64.b64encode(np.random.default_rng(0).bytes(200)))) == 1


def test_layers_beyond_the_limit_stay_encoded():
    assert pieces_of("%" + "25" * MAX_LAYERS + "3C") == [b"%3C"]


WRAPPERS = [
    lambda text: quote(text, safe=""),
    lambda text: json.dumps({"k": text}),
    lambda text: base64.b64encode(text.encode()).decode(),
    lambda text: "".join(f"&#{ord(character)};" for character in text),
    lambda text: "".join(f"\\x{ord(character):02x}" for character in text),
]


@settings(derandomize=True, deadline=None)
@given(
    st.text("<>'\"()/;= abc", min_size=6, max_size=30),
    st.lists(st.sampled_from(WRAPPERS), max_size=3),
)
def test_any_stack_of_wrappers_comes_off(text, wrappers):
    field = text
    for wrap in wrappers:
        field = wrap(field)
    assert text.encode() in pieces_of(field)


fragments = st.sampled_from(
    [b"%", b"%25", b"\\", b"&#", b'"', b"[", b"u", b"x", b"0", b"\xc0", b"QUFB"]
)


@settings(derandomize=True, deadline=None, max_examples=500)
@given(st.lists(fragments | st.binary(max_size=3), max_size=30).map(b"".join))
def test_any_bytes_decode_within_their_space(field):
    assert all(len(piece) <= len(field) for piece in pieces_of(field))

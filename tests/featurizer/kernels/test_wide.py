import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from urlsift.featurizer.kernels.alphabet import byte_set
from urlsift.featurizer.kernels.hashing import HASH_SEED, hash_span, mix, roll
from urlsift.featurizer.kernels.jit import lean_kernel
from urlsift.featurizer.kernels.wide import WIDTH, finder, marker

MEMBERS = b"\0abcZ\xff"
next_member, next_other = finder(byte_set(MEMBERS)), finder(~byte_set(MEMBERS))
members = marker(byte_set(MEMBERS))


@lean_kernel
def look(text, start, end):
    return next_member(text, start, end), next_other(text, start, end), members(text, start, end)


@lean_kernel
def both_hashes(text, lowered, start, end):
    state = HASH_SEED
    for at in range(start, end):
        state = roll(state, lowered[at])
    return mix(state, 0), hash_span(HASH_SEED, text, start, end, True)


@st.composite
def spans(draw):
    runs = st.tuples(st.sampled_from(MEMBERS + b"@A[`d\x80"), st.integers(1, 2 * WIDTH))
    text = b"".join(bytes([byte]) * length for byte, length in draw(st.lists(runs, max_size=5)))
    return text, *sorted(draw(st.integers(0, len(text))) for _ in range(2))


def as_array(text):
    return np.frombuffer(bytearray(text), np.uint8)


@given(spans())
def test_a_search_sees_its_span_and_nothing_around_it(span):
    text, start, end = span
    inside = [at for at in range(start, end) if text[at] in MEMBERS]
    outside = [at for at in range(start, end) if text[at] not in MEMBERS]
    marks = sum(1 << at - start for at in inside if at < start + WIDTH)
    assert look(as_array(text), start, end) == ([*inside, end][0], [*outside, end][0], marks)


@given(spans())
def test_a_span_hashes_as_its_bytes_do_one_by_one(span):
    text, start, end = span
    by_byte, at_once = both_hashes(as_array(text), as_array(text.lower()), start, end)
    assert by_byte == at_once

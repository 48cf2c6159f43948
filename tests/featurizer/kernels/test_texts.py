import pyarrow as pa

from urlsift.featurizer.kernels.texts import as_binary, as_buffers, from_buffers


def test_a_null_is_empty_even_if_bytes_lie_under_it():
    _, offsets, data = pa.array([b"a", b"hidden", b"c"]).buffers()
    column = pa.Array.from_buffers(pa.binary(), 3, [pa.py_buffer(bytes([0b101])), offsets, data])
    assert from_buffers(*as_buffers(column)).to_pylist() == [b"a", b"", b"c"]


def test_a_lone_surrogate_is_kept_among_other_texts():
    texts = iter(["é", b"\xff", "\ud800", None])
    assert as_binary(texts).to_pylist() == [b"\xc3\xa9", b"\xff", b"\xed\xa0\x80", None]

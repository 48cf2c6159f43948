import numpy as np
import pytest

from urlsift.featurizer.features.tokens import (
    IDENTITY,
    SHAPE,
    build_lexicon,
    hash_lexicon,
    token_space,
    tokenize,
)
from urlsift.featurizer.kernels.hash_index import build_index, find_all


def column(text, which):
    lexicon = build_lexicon(*hash_lexicon({"verb": ["select", "drop"]}))
    data, tokens = np.frombuffer(bytearray(text.encode()), np.uint8), token_space(len(text))
    return tokens[: tokenize(data, 0, len(data), lexicon, tokens), which].tolist()


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("select 1", "SeLeCt   98765"),
        ("select a", "select/**/a"),
        ("select a", "select+a"),
        ("x=9f3k2", "x=7hq1-22b"),
        ("a)))", "a))))))))))"),
    ],
)
def test_case_spacing_numbers_and_padding_do_not_change_identity(one, other):
    assert column(one, IDENTITY) == column(other, IDENTITY)


@pytest.mark.parametrize(
    ("one", "other"),
    [("select x", "drop y"), ("'a'", '"b"'), ("127.0.0.1", "10.1.2.3"), ("a;b", "a|b")],
)
def test_different_tokens_of_one_class_share_a_shape(one, other):
    assert column(one, IDENTITY) != column(other, IDENTITY)
    assert column(one, SHAPE) == column(other, SHAPE)


def test_a_word_of_the_lexicon_has_a_shape_of_its_own():
    assert column("select", SHAPE) != column("selects", SHAPE)


def test_the_hash_index_finds_what_it_holds_and_nothing_else():
    hashes = np.random.default_rng(0).integers(0, 2**64, 20_000, np.uint64)
    places = find_all(build_index(hashes[:10_000]), hashes)
    assert places.tolist() == [*range(1, 10_001)] + [0] * 10_000

"""A flat hash table from 64-bit hashes to their place in a list, for use inside kernels."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from urlsift.featurizer.kernels.jit import inline, kernel
from urlsift.featurizer.kernels.memory import prefetch

Hashes: TypeAlias = NDArray[np.uint64]

# A slot holds the high bits of a hash and, in its low bits, the place.
_PLACE_BITS = np.uint64(24)
_PLACE_MASK = np.uint64(2**24 - 1)
_SLOTS_PER_HASH = 4  # at least, so that most look-ups end at their first slot


@kernel
def build_index(hashes: Hashes) -> Hashes:
    """Return the index of up to 16 million `hashes`."""
    size = 1
    while size <= _SLOTS_PER_HASH * len(hashes):
        size *= 2
    index = np.zeros(size, np.uint64)
    for place in range(len(hashes)):
        tag = hashes[place] >> _PLACE_BITS << _PLACE_BITS
        index[_slot(index, hashes[place])] = tag | np.uint64(place + 1)
    return index


@inline
def find(index: Hashes, key: np.uint64) -> int:
    """Return the place of `key`, counted from 1, or 0 if it is not there."""
    return np.int64(index[_slot(index, key)] & _PLACE_MASK)  # type: ignore[return-value]


@inline
def expect(index: Hashes, key: np.uint64) -> None:
    """Prepare for a `find`. A large index is slow to reach, but many slots can come at once."""
    prefetch(index, _first_slot(index, key))


@kernel
def find_all(index: Hashes, keys: Hashes) -> NDArray[np.int32]:
    """Return the place of each of `keys`, as `find` does."""
    places = np.empty(len(keys), np.int32)
    for at in range(len(keys)):
        places[at] = find(index, keys[at])
    return places


@inline
def _slot(index: Hashes, key: np.uint64) -> np.uint64:
    last = np.uint64(len(index) - 1)
    slot = _first_slot(index, key)
    # One test for both "empty" and "found": which of the two it is cannot be predicted.
    while min(index[slot], (index[slot] ^ key) >> _PLACE_BITS):
        slot = (slot + np.uint64(1)) & last
    return slot


@inline
def _first_slot(index: Hashes, key: np.uint64) -> np.uint64:
    return (key >> np.uint64(36)) & np.uint64(len(index) - 1)

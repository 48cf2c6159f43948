"""The paper's eight character statistics."""

import string

import numpy as np

from urlsift.featurizer.kernels.jit import kernel
from urlsift.featurizer.kernels.texts import Bytes, Integers

STATISTICS = (
    "characters",
    "letters",
    "digits",
    "punctuation",
    "distinct_characters",
    "distinct_letters",
    "distinct_digits",
    "distinct_punctuation",
)
_DISTINCT = STATISTICS.index("distinct_characters")

_COLUMN = np.zeros(256, np.int64)
for _column, _members in enumerate((string.ascii_letters, string.digits, string.punctuation), 1):
    _COLUMN[list(_members.encode())] = _column


@kernel
def character_statistics(offsets: Integers, data: Bytes) -> Integers:
    """Return the statistics of each text, one row a text. A character is a byte."""
    statistics = np.zeros((len(offsets) - 1, len(STATISTICS)), np.int64)
    last_seen_in = np.full(256, -1)
    for row in range(len(statistics)):
        for byte in data[offsets[row] : offsets[row + 1]]:
            is_new, last_seen_in[byte] = last_seen_in[byte] != row, row
            statistics[row, 0] += 1
            statistics[row, _DISTINCT] += is_new
            if _COLUMN[byte]:
                statistics[row, _COLUMN[byte]] += 1
                statistics[row, _DISTINCT + _COLUMN[byte]] += is_new
    return statistics

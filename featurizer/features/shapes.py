"""What a key group knows of a value: its eight statistics, and which symbols it holds."""

import string
from typing import NamedTuple

import numpy as np

from urlsift.featurizer.features.group_ids import last_number
from urlsift.featurizer.features.statistics import character_statistics
from urlsift.featurizer.kernels.alphabet import PLUS_OR_SPACE
from urlsift.featurizer.kernels.jit import kernel
from urlsift.featurizer.kernels.texts import Bytes, Integers
from urlsift.featurizer.parsing.decoding import copy_field, unescape_fully
from urlsift.featurizer.parsing.field_set import FieldSet
from urlsift.featurizer.parsing.fields import END, PART, PATH, START, Fields

# A set of symbols has one bit for each of these classes.
SYMBOLS = (
    string.ascii_letters.encode() + bytes(range(0x80, PLUS_OR_SPACE)),
    b"-._",
    b" +" + bytes([PLUS_OR_SPACE]),
    *(b"'", b'"', b"`", b"\\"),  # what ends a string, or keeps it from ending
    *(b"(", b")", b"<>", b"{}", b"[]", b";", b"|", b"&", b"$", b"=", b"*", b"/", b"%"),
    *(b"!^~", b":", b"#?@", b",", bytes([*range(0x20), 0x7F])),
)
LETTERS, JOINERS, SPACES, QUOTES = 0b1, 0b10, 0b100, 0b1111_000

_BIT_OF = np.zeros(256, np.int64)
for _bit, _members in enumerate(SYMBOLS):
    _BIT_OF[list(_members)] = 1 << _bit


class Shapes(NamedTuple):
    """One row for each value."""

    statistics: Integers
    symbols: Integers

    def take(self, chosen: Integers) -> "Shapes":
        """Return the chosen rows."""
        return Shapes(self.statistics[chosen], self.symbols[chosen])


def shapes_of(fields: FieldSet, chosen: Integers) -> Shapes:
    """Measure the chosen fields without their escapes. A path's value is its last number."""
    offsets, data, symbols = _values(fields.data, fields.table, chosen)
    return Shapes(character_statistics(offsets, data), symbols)


@kernel
def _values(data: Bytes, fields: Fields, chosen: Integers) -> tuple[Integers, Bytes, Integers]:
    room = 0
    for field in chosen:
        room += fields[field, END] - fields[field, START]
    offsets, text = np.zeros(len(chosen) + 1, np.int64), np.empty(room, np.uint8)
    symbols = np.zeros(len(chosen), np.int64)
    for out in range(len(chosen)):
        start, end = fields[chosen[out], START], fields[chosen[out], END]
        if fields[chosen[out], PART] == PATH:
            start, end = last_number(data, start, end)
        value = text[offsets[out] :]
        length, found = copy_field(data, start, end, value), 0
        length = unescape_fully(value, 0, length)
        for at in range(length):
            found |= _BIT_OF[value[at]]
        offsets[out + 1], symbols[out] = offsets[out] + length, found
    return offsets, text, symbols

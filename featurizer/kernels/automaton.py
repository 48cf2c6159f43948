"""Aho and Corasick's automaton, which finds any number of phrases in one pass over a text."""

from collections import deque
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from urlsift.featurizer.kernels.texts import Bytes

Moves: TypeAlias = NDArray[np.uint32]

START = np.uint32(0)
SKIPPED = 0xFF  # in `reads_as`: a byte that leaves the state as it is


class Automaton(NamedTuple):
    """Follow a text from `START` with `state = moves[state + symbols[byte]]`.

    `flags[moves[state]]` joins the flags of all the phrases that end there. `moves[state]` is 0
    if there are none.
    """

    symbols: Bytes
    moves: Moves
    flags: list[int]


def build_automaton(phrases: Mapping[bytes, int], reads_as: Bytes) -> Automaton:
    """Take each phrase's flags, and a table of the byte that each byte of a text counts as."""
    children: list[dict[int, int]] = [{}]
    found = [0]
    for phrase, flags in phrases.items():
        state = 0
        for byte in phrase:
            state = children[state].setdefault(byte, len(children))
            if state == len(children):
                children.append({})
                found.append(0)
        found[state] = flags

    # Column 0 holds what was found, 1 stands for bytes in no phrase, and 2 for skipped ones.
    alphabet = [SKIPPED, *sorted(set(b"".join(phrases)))]
    columns = np.ones(256, np.uint8)
    columns[alphabet] = range(2, len(alphabet) + 2)
    width = len(alphabet) + 2

    moves = np.zeros((len(children), width), np.uint32)
    numbers = {0: 0}
    waiting = deque([(0, 0)])
    while waiting:
        state, fallback = waiting.popleft()
        found[state] |= found[fallback]
        moves[state] = moves[fallback]
        moves[state, 0] = numbers.setdefault(found[state], len(numbers))
        moves[state, columns[SKIPPED]] = state * width
        for byte, child in children[state].items():
            waiting.append((child, int(moves[state, columns[byte]]) // width))
            moves[state, columns[byte]] = child * width
    return Automaton(columns[reads_as], moves.ravel(), list(numbers))

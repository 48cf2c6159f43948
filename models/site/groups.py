"""What each key group usually holds, and how a value departs from that."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from urlsift.featurizer.features.group_ids import OWN, WIDE
from urlsift.featurizer.features.shapes import JOINERS, LETTERS, QUOTES, SPACES, SYMBOLS, Shapes
from urlsift.featurizer.features.statistics import STATISTICS
from urlsift.featurizer.kernels.hash_index import Hashes, build_index, find_all
from urlsift.featurizer.kernels.hashing import Ids, Mask
from urlsift.featurizer.kernels.texts import Floats, Integers

Counts: TypeAlias = NDArray[np.uint16]

# What a group takes: numbers, single words, or any text.
NUMBERS, WORDS, TEXTS = range(3)

# The columns of the features. A new symbol means more among numbers, so there it counts twice.
USUAL, STRAY_QUOTE, DEPARTS = range(3)
EXCESS = DEPARTS + 3
NEW_SYMBOL = EXCESS + len(STATISTICS)
NEW_AMONG_NUMBERS = NEW_SYMBOL + len(SYMBOLS)
FEATURES = NEW_AMONG_NUMBERS + len(SYMBOLS)

_LENGTH, _LETTERS, _DIGITS, _PUNCTUATION = range(4)
_MOST_EXCESS = 2.0  # nats; padding a value adds no more
_SHORT = 48  # bytes
_TELLING = 4  # a feature of this size is held back less by the fit, which prefers small weights
_AMONG_TEXTS = 0.4  # what a departure counts for in a group that takes any text
_HALF_TRUSTED = 4  # values


@dataclass(frozen=True, eq=False)
class KeyGroups:
    """The site's top key groups. It holds hashes and counts, never keys or values."""

    ids: Hashes
    least: Counts  # shape (groups, statistics): all but a few clients stay between these two
    most: Counts
    symbols: Integers  # the set that more than a few clients send
    support: Counts  # the values that this was learned from

    def __post_init__(self) -> None:
        shape = (len(self.ids), len(STATISTICS))
        if not (self.least.shape == self.most.shape == shape) or not (
            self.symbols.shape == self.support.shape == self.ids.shape
        ):
            raise ValueError("the key groups' tables do not match")

    def __len__(self) -> int:
        return len(self.ids)

    def find(self, ids: Ids) -> Integers:
        """Return the group of each row of `group_ids`: its own, or else the wide one, or -1."""
        own, wide = (find_all(self._index, ids[:, level].copy()) for level in (OWN, WIDE))
        return np.where(own, own, wide).astype(np.int64) - 1

    def departs(self, groups: Integers, shapes: Shapes) -> Mask:
        """Tell which values have more of something than their groups usually hold."""
        is_over = (shapes.statistics > self.most[groups]).any(axis=1)
        return np.asarray(is_over | (shapes.symbols & ~self.symbols[groups] != 0))

    def features(self, groups: Integers, shapes: Shapes) -> Floats:
        """Return how each value compares with its group. All fade if it is little known."""
        X = np.zeros((len(groups), FEATURES))
        takes = self.takes[groups]
        X[np.arange(len(X)), np.where(self.departs(groups, shapes), DEPARTS + takes, USUAL)] = 1
        excess = np.log((shapes.statistics + 1) / (self.most[groups] + 1.0))
        X[:, EXCESS:NEW_SYMBOL] = excess.clip(0, _MOST_EXCESS)
        new = (shapes.symbols & ~self.symbols[groups])[:, np.newaxis] >> np.arange(len(SYMBOLS)) & 1
        X[:, NEW_SYMBOL:NEW_AMONG_NUMBERS] = new
        X[:, NEW_AMONG_NUMBERS:] = new * (takes == NUMBERS)[:, np.newaxis]
        is_quoted_number = (shapes.symbols & QUOTES != 0) & (shapes.symbols & ~QUOTES == 0)
        X[:, STRAY_QUOTE] = _TELLING * (is_quoted_number & (takes == NUMBERS))
        # A long value gives the text model enough to go by, and has many symbols by nature.
        brevity = np.minimum(_SHORT / (shapes.statistics[:, _LENGTH] + 1), 1)
        X[:, DEPARTS + TEXTS] *= brevity
        X[:, EXCESS:] *= (brevity * np.where(takes == TEXTS, _AMONG_TEXTS, 1))[:, np.newaxis]
        return X * self.trust[groups, np.newaxis]

    def describe(self, group: int) -> str:
        """Say what a group usually holds, such as `1 to 4 digits`."""
        least, most, symbols = self.least[group], self.most[group], int(self.symbols[group])
        if not most[_LENGTH]:
            return "nothing"
        shortest, longest = max(least[_LENGTH], 1), most[_LENGTH]
        length = f"{longest}" if shortest == longest else f"{shortest} to {longest}"
        held = {
            "letters": symbols & LETTERS,
            "digits": most[_DIGITS],
            "spaces": symbols & SPACES,
            "punctuation marks": most[_PUNCTUATION],
        }
        *first, last = [name for name, is_held in held.items() if is_held] or ["characters"]
        if first:
            return f"{length} {', '.join(first)} and {last}"
        return f"{length} {last if longest > 1 else last.removesuffix('s')}"

    @cached_property
    def takes(self) -> Integers:
        """`NUMBERS`, `WORDS` or `TEXTS` for each group."""
        is_plain = self.symbols & ~(LETTERS | JOINERS) == 0
        is_numeric = (self.symbols & ~JOINERS == 0) & (self.most[:, _DIGITS] > 0)
        return np.select([is_numeric, is_plain], [NUMBERS, WORDS], TEXTS)

    @cached_property
    def trust(self) -> Floats:
        """How well each group is known, from 0 to 1."""
        return np.asarray(self.support / (self.support + float(_HALF_TRUSTED)))

    @cached_property
    def _index(self) -> Hashes:
        return build_index(self.ids)

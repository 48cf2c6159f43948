"""The values that a sample of a log has under one name, or in one place of its lines."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from urlsift.service.logs.inference.names import strengths
from urlsift.service.logs.text.lines import Field

MOST = 0.7  # The share of a column's values that must look right. A client chooses the others.
FEW_ROWS = 5  # Fewer show nothing about how values vary.
BLANKS = ("", "-")


@dataclass(eq=False)
class Column:
    name: str = ""
    values: dict[int, str] = field(default_factory=dict)  # By row of the sample. None is blank.
    place: int | None = None  # Among the values of a line of text.
    is_quoted: bool = False

    @property
    def parent(self) -> str:
        """The key of the object that holds it, in JSON."""
        return self.name.rpartition(".")[0]

    @property
    def depth(self) -> int:
        return self.name.count(".")

    @property
    def is_nameless(self) -> bool:
        """Whether it stands in text or has a mere letter or two. A longer key means something."""
        return self.place is not None or len(self.name) <= 3

    def follows(self, other: "Column | None") -> bool:
        """Whether it stands right after the other in a line of text."""
        return other is not None and other.place is not None and self.place == other.place + 1

    def precedes(self, other: "Column | None") -> bool:
        """Whether it stands anywhere before the other in a line of text."""
        if other is None or self.place is None:
            return False
        return other.place is None or self.place < other.place  # Pairs come last.

    def strength(self, of: Field) -> float:
        """Return how strongly the column's name points to a field."""
        return strengths(self.name)[of]

    def share(self, look: re.Pattern[str]) -> float:
        """Return the share of the values that look so."""
        fitting = {value for value in set(self.values.values()) if look.fullmatch(value)}
        return sum(map(fitting.__contains__, self.values.values())) / max(1, len(self.values))

    def mostly(self, look: re.Pattern[str]) -> bool:
        return self.share(look) >= MOST

    def variety(self) -> int:
        """Return how many different values it has."""
        return len(set(self.values.values()))

    def repeats_with(self, others: Sequence["Column"]) -> bool | None:
        """Whether its value mostly repeats where theirs do, if they repeat enough to tell."""
        groups = defaultdict(list)
        for row, value in self.values.items():
            groups[tuple(other.values.get(row) for other in others)].append(value)
        repeats = [a == b for same in groups.values() for a, b in pairwise(same)]
        return sum(repeats) >= MOST * len(repeats) if len(repeats) > 1 else None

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
        return sum(repeats) >= MOST * len(repeats) if len(repeats) >= FEW_ROWS else None

"""Which findings to list, in what order."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from urlsift.featurizer.kernels.hashing import Mask
from urlsift.service.core.errors import UserError
from urlsift.service.findings.explanation import KINDS
from urlsift.service.findings.networks import is_client
from urlsift.service.findings.outcomes import OUTCOMES
from urlsift.service.findings.queue.grouping import TYPES
from urlsift.service.findings.search import has_text
from urlsift.service.findings.sightings import Sightings

ORDERS = ("priority", "score", "novelty")
VERDICT_FILTERS = ("none", "attack", "benign", "any")


@dataclass(frozen=True)
class Query:
    """A filter left at None lets everything pass, and one with several values any of them."""

    by: str = "priority"
    group: bool = True
    limit: int = 1000
    offset: int = 0
    kind: str | Sequence[str] | None = None
    outcome: str | Sequence[str] | None = None
    type: str | Sequence[str] | None = None
    host: str | None = None
    client: str | None = None  # an address or a subnet
    text: str | None = None
    new: bool | None = None
    suspicious: bool | None = None
    rule_flagged: bool | None = None
    verdict: str | None = None  # by default, all but what an earlier day's verdict covers
    as_of: datetime | None = None  # `verdict="none"` also lists what was judged since
    ignored: bool = False  # list what the rules hide, instead of the rest

    def __post_init__(self) -> None:
        check_kinds(self.kind)
        choices = {"by": ORDERS, "outcome": OUTCOMES, "type": TYPES, "verdict": VERDICT_FILTERS}
        for name, allowed in choices.items():
            _check(name, getattr(self, name), allowed)
        for name in ("limit", "offset"):
            if getattr(self, name) < 0:
                raise UserError(f"{name}: must not be negative")
        if self.client:
            is_client(pa.array([], pa.string()), self.client)

    def matches(self, sightings: Sightings) -> list[Mask]:
        """Return, for each filter on requests, the sightings that pass it."""
        table, tests = sightings.table, []
        if self.kind:
            tests.append(pc.is_in(table["kind"], pa.array(listed(self.kind))))
        if self.host:
            tests.append(pc.equal(pc.utf8_lower(table["host"]), self.host.lower()))
        if self.client:
            tests.append(is_client(table["client"], self.client))
        if self.text:
            tests.append(has_text(table, self.text))
        return [np.asarray(test.fill_null(False)) for test in tests]


def check_kinds(kinds: str | Sequence[str] | None) -> None:
    _check("kind", kinds, KINDS)


def _check(name: str, values: str | Sequence[str] | None, allowed: Collection[str]) -> None:
    for value in listed(values):
        if value not in allowed:
            raise UserError(f"{name}: {value!r} is not one of {', '.join(allowed)}")


def listed(values: str | Sequence[str] | None) -> list[str]:
    return [values] if isinstance(values, str) else list(values or ())

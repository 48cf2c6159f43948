"""Which verdict covers each sighting, and so what each finding shows of the verdicts."""

from datetime import UTC

import numpy as np
import pyarrow as pa

from urlsift.featurizer.kernels.hashing import Ids
from urlsift.service.findings.columns.groups import Groups
from urlsift.service.findings.sightings import Sightings
from urlsift.service.findings.verdicts import Memory, Standing

Knowledge = Memory


class Coverage(Standing):
    """`keys` names each sighting's finding."""

    def __init__(self, sightings: Sightings, keys: Ids, knowledge: Knowledge) -> None:
        super().__init__(sightings, knowledge)

    def columns(self, groups: Groups) -> dict[str, pa.Array]:
        """Return the fields of `Finding` that tell of verdicts, for these groups of sightings."""
        is_open = groups.max(self.open)
        attack = ~is_open & groups.max(self.attack)
        deciding = ~self.open & (self.attack == attack[groups.of_row])
        chosen = pa.array(groups.max(np.where(deciding, self.verdict, -1)), mask=is_open)
        notes = [
            {"note": one.note, "by": one.by, "at": f"{one.at.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"}
            for one in self.verdicts
        ]
        return {
            "verdict": pa.array([one.label for one in self.verdicts]).take(chosen),
            "review": pa.array(notes).take(chosen),
            "revision": pa.repeat("", len(groups)),
            **dict.fromkeys(("covered_by", "reopened", "ignored_by"), pa.nulls(len(groups))),
        }

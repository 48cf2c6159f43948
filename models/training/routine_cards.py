"""Describing routines for the model's card, where an analyst can see and refuse them."""

from typing import Any

import numpy as np

from urlsift.featurizer.features.group_ids import OWN, TEXT, VIEW
from urlsift.featurizer.parsing.field_set import FieldSet
from urlsift.featurizer.parsing.fields import NAME_END, NAME_START, PART_NAMES, PATH, USER_AGENT
from urlsift.models.detector.requests import Requests
from urlsift.models.site.fitting.earning import Routine
from urlsift.models.site.hosts import host_name
from urlsift.models.text.model import TextModel

_LONGEST = 200  # bytes of any text


def routine_id(routine: Routine) -> str:
    """Return the name of a routine, which is the same in every training."""
    return f"{routine.id:016x}"


def describe(routines: list[Routine], requests: Requests, text: TextModel) -> list[dict[str, Any]]:
    """Return an entry without secrets for each routine. `requests` hold their examples."""
    examples = requests.take(np.array([routine.request for routine in routines])).masked()
    fields = FieldSet.of_urls(examples.urls)
    paths = fields[fields.first_of_each_row()].texts().to_pylist()
    names = fields.texts(NAME_START, NAME_END).to_pylist()
    entries = []
    for row, (routine, first) in enumerate(zip(routines, fields.first_of_each_row(), strict=True)):
        has_name = PATH < routine.part < USER_AGENT
        entry = {
            "id": routine_id(routine),
            "host": _shown(host_name(examples.hosts[row].as_py())),
            "path": _shown(_scope(routine, paths[row])),
            "part": PART_NAMES[routine.part],
            "name": _shown(names[first + routine.place]) if has_name else None,
            "one_text": routine.level == TEXT,
            "kinds": list(dict.fromkeys(text.kinds[routine.kinds].tolist())),
            "grounds": routine.grounds,
            "clients": routine.clients,
            "days": routine.days,
            "example": _shown(examples.urls[row].as_py()),
        }
        entries.append(entry)
    return entries


def _scope(routine: Routine, path: bytes) -> bytes | None:
    """Return the paths that a routine covers, or None for all."""
    if routine.part >= USER_AGENT:
        return None
    if routine.level in (TEXT, OWN):
        return path
    if routine.part != PATH:
        return None
    folders = path[1:].split(b"/")
    return b"/*/*/%s/*" % folders[2] if routine.level == VIEW else b"/%s/*" % folders[0]


def _shown(text: bytes | None) -> str | None:
    return text[:_LONGEST].decode(errors="replace") if text else None

"""Naming the field that made a request look like an attack, without giving away a secret."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from urlsift.featurizer import MAX_URL_BYTES
from urlsift.featurizer.field_set import FieldSet
from urlsift.featurizer.fields import FRAGMENT, KEY, NAME_END, NAME_START, PART_NAMES, VALUE
from urlsift.models.attack.model import AttackModel
from urlsift.models.requests import Requests

EVIDENCE_TYPE = pa.struct([(name, pa.string()) for name in ("part", "name", "text")])
USER_AGENT_PLACE, REFERER_PLACE = -2, -1  # a request's last two fields

_UNNAMED = ~np.isin(range(len(PART_NAMES)), (KEY, VALUE, FRAGMENT))
_EVIDENCE_BYTES = 200
_NAME_BYTES = 80


class GuiltyFields:
    """One field of each request, given by its place among that request's fields."""

    def __init__(self, model: AttackModel, requests: Requests, places: NDArray[np.int32]) -> None:
        self._model, self._requests, self._fields = model, requests, requests.fields()
        firsts = self._fields.first_of_each_row()
        ends = np.append(firsts[1:], len(self._fields))
        self._chosen = np.where(places < 0, ends, firsts) + places

    def payloads(self) -> pa.BinaryArray:
        """Return each field decoded, secrets and all."""
        return self._model.decoded(self._fields[self._chosen], MAX_URL_BYTES)

    def evidence(self) -> pa.StructArray:
        """Return each field's part, name and decoded text, with secrets masked."""
        masked = self._requests.masked_fields()[self._chosen]
        parts = masked.parts
        names = parameter_names(masked).take(pa.array(np.arange(len(parts)), mask=_UNNAMED[parts]))
        texts = _as_text(self._model.decoded(masked, _EVIDENCE_BYTES), _EVIDENCE_BYTES)
        columns = [pa.array(PART_NAMES).take(parts), names, texts]
        return pa.StructArray.from_arrays(columns, fields=list(EVIDENCE_TYPE))


def parameter_names(fields: FieldSet) -> pa.StringArray:
    """Return the name of each field's parameter as it was sent, cut to a readable length."""
    return _as_text(fields.texts(NAME_START, NAME_END), _NAME_BYTES)


def _as_text(texts: pa.BinaryArray, limit: int) -> pa.StringArray:
    decoded = [text[:limit].decode(errors="replace") for text in texts.to_pylist()]
    return pa.array(decoded, pa.string())

"""Naming the field that made a request look like an attack, without giving away a secret."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from urlsift.featurizer import MAX_URL_BYTES
from urlsift.featurizer.field_set import FieldSet
from urlsift.featurizer.fields import FRAGMENT, KEY, NAME_END, NAME_START, PART_NAMES, VALUE
from urlsift.models.attack.model import AttackModel
from urlsift.models.attack.windows import KIND
from urlsift.models.requests import Requests

EVIDENCE_TYPE = pa.struct([(name, pa.string()) for name in ("part", "name", "text")])
EVIDENCE_BYTES = 200
_NAME_CHARACTERS = 80


class GuiltyFields:
    """The worst field of each request."""

    def __init__(self, model: AttackModel, requests: Requests) -> None:
        self._model, self._requests = model, requests
        fields = requests.fields()
        margins, windows = model.worst_windows(fields)
        self._worst = fields.highest_of_each_row(margins)
        self._fields, self._windows = fields[self._worst], windows[self._worst]

    def kinds(self) -> pa.StringArray:
        """Return the family of each attack."""
        return pa.array(self._model.kinds.tolist()).take(self._windows[:, KIND])

    def payloads(self) -> pa.BinaryArray:
        """Return each field decoded, secrets and all."""
        return self._model.decoded(self._fields, self._windows, MAX_URL_BYTES)

    def evidence(self) -> pa.StructArray:
        """Return each field's part, name and decoded text, with secrets masked."""
        masked = self._requests.masked_fields()[self._worst]
        _, windows = self._model.worst_windows(masked)
        is_named = np.isin(masked.parts, (KEY, VALUE, FRAGMENT))
        return pa.StructArray.from_arrays(
            [
                pa.array(PART_NAMES).take(masked.parts),
                pc.if_else(is_named, parameter_names(masked), None),
                _as_text(self._model.decoded(masked, windows, EVIDENCE_BYTES)),
            ],
            fields=list(EVIDENCE_TYPE),
        )


def parameter_names(fields: FieldSet) -> pa.StringArray:
    """Return the name of each field's parameter as it was sent, cut to a readable length."""
    names = _as_text(fields.texts(NAME_START, NAME_END))
    return pc.utf8_slice_codeunits(names, 0, _NAME_CHARACTERS)


def _as_text(texts: pa.BinaryArray) -> pa.StringArray:
    distinct = texts.dictionary_encode()
    decoded = [text.decode(errors="replace") for text in distinct.dictionary.to_pylist()]
    return pa.array(decoded, pa.string()).take(distinct.indices)

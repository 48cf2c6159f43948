"""The model file: named arrays and a JSON header in one `.npz`. Nothing in it is pickled."""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from urlsift.models.detector.novelty.profile import SiteProfile
from urlsift.models.detector.paper import PaperModel
from urlsift.models.errors import ModelError
from urlsift.models.text.model import TextModel

# Raise it with any change to these arrays, or to the hashes that the featurizer computes.
FORMAT_VERSION = 1

_HEADER = "header"
_PARTS: dict[str, type[TextModel | SiteProfile | PaperModel]] = {
    "attack_model": TextModel,
    "profile": SiteProfile,
    "paper_model": PaperModel,
}
_DAMAGE = (
    AttributeError,
    EOFError,
    KeyError,
    NotImplementedError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
    zipfile.BadZipFile,
    zlib.error,
)


def pack(card: Mapping[str, Any], **parts: TextModel | SiteProfile | PaperModel | None) -> bytes:
    """Return the file that holds a detector's card and parts."""
    present = {name: part for name, part in parts.items() if part is not None}
    header = {"format": FORMAT_VERSION, "parts": list(present), "card": card}
    arrays = {_HEADER: np.frombuffer(json.dumps(header).encode(), np.uint8)}
    for name, part in present.items():
        arrays |= {f"{name}.{array.name}": getattr(part, array.name) for array in fields(part)}
    file = io.BytesIO()
    np.savez_compressed(file, allow_pickle=False, **arrays)
    return file.getvalue()


def unpack(content: bytes, source: str) -> dict[str, Any]:
    """Return the card and the parts by name. `source` says in an error what was being read."""
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            header = json.loads(arrays[_HEADER].tobytes())
            if header["format"] != FORMAT_VERSION:
                raise ModelError(
                    f"{source} has model format {header['format']!r}, but this urlsift reads "
                    f"format {FORMAT_VERSION}: upgrade urlsift, or train the model again"
                )
            parts = {
                name: part(*(arrays[f"{name}.{array.name}"] for array in fields(part)))
                for name, part in _PARTS.items()
                if name in header["parts"] or part is TextModel
            }
            return {"card": header["card"], **parts}
    except _DAMAGE as error:
        raise ModelError(f"{source} is damaged, or is not a urlsift model") from error

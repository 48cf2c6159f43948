"""The model file: named arrays and a JSON header in one `.npz`. Nothing in it is pickled."""

import io
import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, TypeAlias, get_args

import numpy as np

from urlsift.models.detector.novelty.profile import SiteProfile
from urlsift.models.detector.paper import PaperModel
from urlsift.models.errors import ModelError
from urlsift.models.site.model import SiteModel
from urlsift.models.text.model import TextModel

# Raise it with any change to these arrays, or to the hashes that the featurizer computes.
FORMAT_VERSION = 2
_READABLE = (1, 2)  # the first had no site model

Part: TypeAlias = TextModel | SiteModel | SiteProfile | PaperModel

_HEADER = "header"
_PARTS: dict[str, type[Part]] = {
    "attack_model": TextModel,
    "site_model": SiteModel,
    "profile": SiteProfile,
    "paper_model": PaperModel,
}
_DAMAGE = (
    AttributeError,
    EOFError,
    IndexError,
    KeyError,
    NotImplementedError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
    zipfile.BadZipFile,
    zlib.error,
)


def pack(card: Mapping[str, Any], **parts: Part | None) -> bytes:
    """Return the file that holds a detector's card and parts."""
    present = {name: part for name, part in parts.items() if part is not None}
    header = {"format": FORMAT_VERSION, "parts": list(present), "card": card}
    arrays = {_HEADER: np.frombuffer(json.dumps(header).encode(), np.uint8)}
    for name, part in present.items():
        arrays |= _arrays_of(name, part)
    file = io.BytesIO()
    np.savez_compressed(file, allow_pickle=False, **arrays)
    return file.getvalue()


def unpack(content: bytes, source: str) -> dict[str, Any]:
    """Return the card and the parts by name. `source` says in an error what was being read."""
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            header = json.loads(arrays[_HEADER].tobytes())
            if header["format"] not in _READABLE:
                raise ModelError(
                    f"{source} has model format {header['format']!r}, but this urlsift reads "
                    f"formats up to {FORMAT_VERSION}: upgrade urlsift, or train the model again"
                )
            parts = {
                name: _part_from(arrays, name, part)
                for name, part in _PARTS.items()
                if name in header["parts"] or part is TextModel
            }
            if "site_model" in parts:
                parts["site_model"].check_against(parts["attack_model"])
            return {"card": header["card"], **parts}
    except _DAMAGE as error:
        raise ModelError(f"{source} is damaged, or is not a urlsift model") from error


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return the card and the parts of a file."""
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise ModelError(f"cannot read the model {path}: {error.strerror}") from error
    return unpack(content, str(path))


def write(content: bytes, path: str | os.PathLike[str]) -> None:
    """Replace a file in one step."""
    partial = Path(f"{path}.{os.getpid()}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise ModelError(f"cannot write the model {path}: {error.strerror}") from error


def _arrays_of(name: str, part: Any) -> dict[str, Any]:
    if not is_dataclass(part):
        return {name: part}
    inner = (_arrays_of(f"{name}.{each.name}", getattr(part, each.name)) for each in fields(part))
    return {key: array for arrays in inner for key, array in arrays.items()}


def _part_from(arrays: Mapping[str, Any], name: str, shape: Any) -> Any:
    """Rebuild a dataclass of arrays, each of which must have the type that it is declared with."""
    if isinstance(shape, type) and is_dataclass(shape):
        return shape(
            *(_part_from(arrays, f"{name}.{each.name}", each.type) for each in fields(shape))
        )
    array, (scalar,) = arrays[name], get_args(get_args(shape)[-1]) or (get_args(shape)[-1],)
    if not np.can_cast(array.dtype, scalar, "same_kind") or not array.ndim:
        raise TypeError(f"{name} has the wrong type")
    return array

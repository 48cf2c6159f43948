"""The starter model, which a new install scores with. It is trained once and kept on disk."""

import hashlib
from functools import cache
from pathlib import Path

from urlsift.featurizer.jit import cache_folder, source_digest
from urlsift.models.detector import Detector
from urlsift.models.errors import ModelError

_RECIPE = ("attack", "examples", "training")  # the folders that decide what the starter is


@cache
def load_starter() -> Detector:
    """Return the starter model, training it first if the cache has none for this release."""
    path = cache_folder() / f"starter-{_recipe_digest()}.npz"
    try:
        return Detector.load(path)
    except ModelError:
        from urlsift.models.training import fit_starter

        starter = fit_starter()
        starter.save(path)
        return starter


def _recipe_digest() -> str:
    digest = hashlib.sha256(source_digest().encode())
    for folder in _RECIPE:
        for path in sorted((Path(__file__).parent / folder).rglob("*")):
            if path.suffix in {".py", ".toml", ".txt"}:
                digest.update(path.read_bytes())
    return digest.hexdigest()[:16]

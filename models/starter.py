"""The starter model, which a new install scores with. It is trained once and kept on disk."""

import hashlib
from functools import lru_cache
from pathlib import Path

from urlsift.featurizer.jit import cache_folder, source_digest
from urlsift.models.detector import Detector
from urlsift.models.errors import ModelError
from urlsift.models.examples import Example


@lru_cache(maxsize=4)
def load_starter(examples: tuple[Example, ...] | None) -> Detector:
    """Return the model of `examples`, or of the built-in ones. Train it if the cache lacks it."""
    recipe = f"{source_digest(Path(__file__).parent)} {examples!r}"
    path = cache_folder() / f"starter-{hashlib.sha256(recipe.encode()).hexdigest()[:16]}.npz"
    try:
        return Detector.load(path)
    except ModelError:
        from urlsift.models.training.fit import fit_starter

        starter = fit_starter(examples)
        starter.save(path)
        return starter

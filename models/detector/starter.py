"""The starter: the text model of the examples alone, which no site changes.

That of the built-in examples comes with the package. `scripts/starter` writes it again.
"""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from urlsift.featurizer.kernels.cache import PACKAGE_FOLDER, cache_folder, source_digest
from urlsift.models.detector import model_file
from urlsift.models.errors import ModelError
from urlsift.models.examples import Example, load_examples

SHIPPED = Path(__file__).with_name("starter.npz")

_FITTING_SOURCES = (
    *("featurizer/kernels", "featurizer/parsing", "featurizer/features"),
    *("models/examples", "models/text"),
)


def starter_parts(examples: Sequence[Example] | None) -> dict[str, Any]:
    """Return the card and the text model. Fit it if neither the package nor the cache has it."""
    if examples is not None and list(examples) == load_examples():
        examples = None
    if examples is None:
        with suppress(ModelError):
            shipped = model_file.read(SHIPPED)
            if shipped["card"]["taught"] == taught_digest():
                return shipped
    recipe = f"{source_digest(*_FITTING_SOURCES)} {examples!r}"
    path = cache_folder() / f"starter-{hashlib.sha256(recipe.encode()).hexdigest()[:16]}.npz"
    with suppress(ModelError):
        return model_file.read(path)
    write_starter(path, examples)
    return model_file.read(path)


def write_starter(path: Path, examples: Sequence[Example] | None = None) -> None:
    """Fit a starter to the examples, or to the built-in ones, and save it."""
    from urlsift.models.text.fitting.from_examples import fit_to_examples

    taught = load_examples() if examples is None else examples
    model = fit_to_examples(taught)
    card = {
        "preset": "starter",
        "examples": len(taught),
        "clusters": model.kinds.tolist(),
        "taught": taught_digest() if examples is None else None,
    }
    model_file.write(model_file.pack(card, attack_model=model), path)


def taught_digest() -> str:
    """Return a digest of the built-in examples and the lexicon, whatever their line ends."""
    models, digest = PACKAGE_FOLDER / "models", hashlib.sha256()
    for path in [*sorted((models / "examples").rglob("*.txt")), models / "text/lexicon.toml"]:
        digest.update(path.read_text("utf-8").encode())
    return digest.hexdigest()[:16]

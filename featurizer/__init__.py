"""URL bytes to fields to features. It knows no model.

kernels/    what all byte-level code stands on
parsing/    a URL's fields, and the texts that they decode to
features/   what the models see of them
secrets/    what must never be stored
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from urlsift.featurizer.features.key_group_featurizer import KeyGroupFeaturizer

__all__ = ["MAX_URL_BYTES", "KeyGroupFeaturizer"]

MAX_URL_BYTES = 65_536  # what the service accepts; web servers refuse far shorter ones


def __getattr__(name: str) -> object:
    # Imported on demand, because scoring must start without scikit-learn.
    if name != "KeyGroupFeaturizer":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from urlsift.featurizer.features.key_group_featurizer import KeyGroupFeaturizer

    return KeyGroupFeaturizer

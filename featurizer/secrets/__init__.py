"""Finding the secrets in URLs and headers, and masking them."""

from urlsift.featurizer.secrets.masking import MASK, mask_secrets

__all__ = ["MASK", "mask_secrets"]

"""Finding the secrets in URLs and headers, and masking them.

screening.py  rules out plain texts
spans.py      cuts the rest into names and values, and decodes them
search.py     looks inside each for a secret
places.py     tells a secret by what stands before it
names.py      what words mean
shapes.py     what tokens, cards and passwords look like
masking.py    runs the passes, and replaces what they find

Each pass is a kernel of its own, because numba optimizes a function again in every caller.
"""

from urlsift.featurizer.secrets.masking import MASK, mask_secrets

__all__ = ["MASK", "mask_secrets"]

"""urlsift inside a Python program. Importing this loads neither NumPy nor a model."""

from urlsift.service.library.middleware import UrlsiftMiddleware
from urlsift.service.library.scanning import scan

__all__ = ["UrlsiftMiddleware", "scan"]

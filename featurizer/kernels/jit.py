"""How the byte-level code is compiled."""

from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import ParamSpec, Self, TypeVar, cast

import numba

from urlsift.featurizer.kernels.cache import cache_folder, module_digest
from urlsift.featurizer.kernels.linking import Callee, Entry

P = ParamSpec("P")
R = TypeVar("R")

_FLAGS = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function` with numba on first use, without the GIL, and cache the machine code."""
    return _compiled(function, allocates=True)


def lean_kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a `kernel` that creates no array. It skips reference counts, which are atomic."""
    return _compiled(function, allocates=False)


def inline(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a small `function` into each kernel that calls it. It cannot create an array."""
    compiled = Callee(function, _FLAGS | {"forceinline": True, "_nrt": False})
    return cast(Callable[P, R], compiled)


class ContentLocator:
    """Tells numba where a kernel is cached: under a digest of its source, wherever it is installed.

    numba's own locators notice a change to a kernel's file, but not to the kernels that it calls.
    """

    def __init__(self, function: FunctionType) -> None:
        self._function = function

    @classmethod
    def from_function(cls, function: FunctionType, _file: str) -> Self:
        return cls(function)

    def get_source_stamp(self) -> str:
        checked = "-checked" if numba.config.BOUNDSCHECK else ""
        return f"{module_digest(self._function.__module__)}{checked}"

    def get_cache_path(self) -> str:
        return str(cache_folder() / "kernels" / self.get_source_stamp())

    def ensure_cache_path(self) -> None:
        Path(self.get_cache_path()).mkdir(parents=True, exist_ok=True)

    def get_disambiguator(self) -> str:
        return str(self._function.__code__.co_firstlineno)


def _compiled(function: Callable[P, R], allocates: bool) -> Callable[P, R]:
    compiled = Entry(function, _FLAGS | {"_nrt": allocates})
    users_choice = numba.config.CACHE_LOCATOR_CLASSES
    numba.config.CACHE_LOCATOR_CLASSES = f"{__name__}.{ContentLocator.__name__}"
    try:
        compiled.enable_caching()
    finally:
        numba.config.CACHE_LOCATOR_CLASSES = users_choice
    return cast(Callable[P, R], compiled)

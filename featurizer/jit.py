"""How the byte-level code is compiled, and where the result is kept."""

import hashlib
import inspect
import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import ParamSpec, TypeVar, cast

import numba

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
    compiled = numba.njit(function, forceinline=True, no_cpython_wrapper=True, _nrt=False, **_FLAGS)
    return cast(Callable[P, R], compiled)


@cache
def cache_folder() -> Path:
    """Return the folder for compiled code and the starter model. It is safe to delete."""
    base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = Path(os.environ.get("URLSIFT_CACHE_DIR") or base / "urlsift")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        # A read-only home, as in hardened containers: compile at every start.
        return Path(tempfile.mkdtemp(prefix="urlsift-"))
    return folder


@cache
def source_digest(folder: Path) -> str:
    """Return a digest of the source and data files in `folder` and in the featurizer."""
    digest = hashlib.sha256()
    for path in sorted({*folder.rglob("*"), *Path(__file__).parent.rglob("*")}):
        if path.suffix in {".py", ".toml", ".txt"}:
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _compiled(function: Callable[P, R], allocates: bool) -> Callable[P, R]:
    # numba notices a change to a kernel's own file, but not to the kernels that it calls.
    digest = source_digest(Path(inspect.getfile(function)).parent)
    users_choice = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(cache_folder() / "kernels" / digest)
    try:
        compiled = numba.njit(function, cache=True, nogil=True, _nrt=allocates, **_FLAGS)
    finally:
        numba.config.CACHE_DIR = users_choice
    return cast(Callable[P, R], compiled)

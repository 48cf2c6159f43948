"""How the byte-level code is compiled, and where the result is kept."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import ParamSpec, TypeVar, cast

import numba

P = ParamSpec("P")
R = TypeVar("R")


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function` with numba on first use, without the GIL, and cache the machine code."""
    users_choice = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(cache_folder() / f"kernels-{source_digest()}")
    try:
        compiled = numba.njit(function, cache=True, nogil=True, error_model="numpy")
    finally:
        numba.config.CACHE_DIR = users_choice
    return cast(Callable[P, R], compiled)


def inline(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a small `function` into each kernel that calls it."""
    return cast(Callable[P, R], numba.njit(function, inline="always", error_model="numpy"))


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
def source_digest() -> str:
    """Return a digest of the featurizer's source.

    numba notices a change to a kernel's own file, but not to the kernels that it calls.
    """
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]

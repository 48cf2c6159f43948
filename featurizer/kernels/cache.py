"""Where compiled code and the starter model are kept, and the digests that name them."""

import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

PACKAGE_FOLDER = Path(__file__).parents[2]

_OWN_IMPORT = re.compile(r"^from (urlsift\S*) import (\([^)]*\)|.*)", re.MULTILINE)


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


def cached_bytes(name: str, make: Callable[[], bytes]) -> bytes:
    """Return the file of this name in the cache, after making it if it is missing."""
    path = cache_folder() / name
    if not path.exists():
        with tempfile.NamedTemporaryFile(dir=path.parent) as new, suppress(FileExistsError):
            new.write(make())
            new.flush()
            os.fsync(new.fileno())
            os.link(new.name, path)  # the first of two processes at once wins
    return path.read_bytes()


@cache
def source_digest(*folders: str) -> str:
    """Return a digest of the source and data files in some folders of the package."""
    digest = hashlib.sha256()
    for path in sorted(path for folder in folders for path in (PACKAGE_FOLDER / folder).rglob("*")):
        if path.suffix in {".py", ".toml", ".txt"}:
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


@cache
def module_digest(name: str) -> str:
    """Return a digest of an imported module's source, and of all of ours that it imports."""
    source = Path(str(sys.modules[name].__file__)).read_text("utf-8")
    digest = hashlib.sha256(source.encode())
    for module, members in _OWN_IMPORT.findall(source):
        for imported in (module, *(f"{module}.{member}" for member in re.findall(r"\w+", members))):
            if imported in sys.modules:
                digest.update(module_digest(imported).encode())
    return digest.hexdigest()[:16]

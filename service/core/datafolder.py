"""The files that `urlsift serve` keeps in its data folder, where the CLI also finds them."""

import fcntl
import hashlib
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import SecretStr

from urlsift.service.core.errors import UserError

MAX_SOCKET_PATH_BYTES = 100  # the kernel allows 103 on macOS and 107 on Linux


def new_secret() -> str:
    """Return 256 random bits that are safe in a header, a URL and a command line."""
    return secrets.token_hex(32)


@dataclass(frozen=True)
class DataFolder:
    path: Path

    @property
    def token_file(self) -> Path:
        return self.path / "token"

    @property
    def address_file(self) -> Path:
        return self.path / "address"

    @property
    def redis_folder(self) -> Path:
        return self.path / "redis"

    @property
    def demo(self) -> "DataFolder":
        return DataFolder(self.path / "demo")

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Make the folder and hold it. The kernel lets go of the lock however we end."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self.path / "lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UserError(
                    f"another urlsift is using {self.path}; stop it, or set URLSIFT_DATA_DIR"
                ) from None
            yield

    def admin_token(self, configured: SecretStr | None) -> str | None:
        """Return the configured token, which replaces the folder's own, or else the folder's."""
        token = configured.get_secret_value().strip() if configured else _read_line(self.token_file)
        if token and not re.fullmatch(r"[!-~]+", token):  # it must fit in a header
            source = "URLSIFT_TOKEN" if configured else self.token_file
            raise UserError(f"{source}: a token is printable ASCII, without spaces")
        return token

    def read_address(self) -> str | None:
        return _read_line(self.address_file)

    def make_token(self) -> str:
        token = new_secret()
        self.token_file.touch(mode=0o600)
        self.token_file.chmod(0o600)
        self.token_file.write_text(token + "\n")
        return token

    def redis_socket(self) -> Path:
        """Return where the embedded Redis listens: in the folder, unless that path is too long."""
        folder = self.redis_folder.resolve()
        socket = folder / "socket"
        if len(bytes(socket)) <= MAX_SOCKET_PATH_BYTES:
            return socket
        return _private_short_folder() / hashlib.sha256(bytes(folder)).hexdigest()[:32]


def _read_line(path: Path) -> str | None:
    with suppress(FileNotFoundError):
        return path.read_text("utf-8-sig", errors="replace").strip() or None
    return None


def _private_short_folder() -> Path:
    # Not TMPDIR, which may itself be long, and may differ between the server and the CLI.
    folder = Path(f"/tmp/urlsift-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise UserError(f"{folder} is open to other users; remove it, or use a shorter data folder")
    return folder

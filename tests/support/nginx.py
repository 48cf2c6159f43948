"""A real nginx on loopback."""

import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.programs import require_program
from tests.support.waiting import wait_until

MODULES = Path("/usr/lib/nginx/modules")
TEMPORARY_FOLDERS = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


def is_listening(port):
    with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


@contextmanager
def running_nginx(folder, port, http_block, modules=()):
    (folder / "index.html").write_text("Welcome")
    (folder / "nginx.conf").write_text(
        "".join(f"load_module {MODULES / name};" for name in modules)
        + "daemon off; master_process off; pid nginx.pid; events {} http { access_log off;"
        + "".join(f"{name}_temp_path {name};" for name in TEMPORARY_FOLDERS)
        + f"\n{http_block}\n}}"
    )
    command = [require_program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command) as process:
        try:
            wait_until(lambda: is_listening(port) or process.poll() is not None)
            assert process.poll() is None, "nginx refused its configuration"
            yield
        finally:
            process.terminate()

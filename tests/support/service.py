"""The service under test: the API alone in this process, or all of `urlsift serve`."""

import subprocess
import threading
from contextlib import contextmanager, suppress

import httpx
import psutil

from tests.support.programs import URLSIFT, environment, free_port, run_cli
from tests.support.waiting import wait_until
from urlsift.service.core.datafolder import DataFolder
from urlsift.service.core.settings import Settings

START_SECONDS = 500  # the first start compiles the kernels and trains the starter model
REPLY_SECONDS = 120


def client_for(url, token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return httpx.Client(base_url=url, headers=headers, timeout=REPLY_SECONDS, trust_env=False)


def wait_for_worker(client):
    """Wait until all that is recorded is folded. A read by itself gives up after a few seconds."""
    wait_until(lambda: not client.get("/scores/days").json()["lag"]["requests"])


@contextmanager
def running_api(settings):
    """Serve the API from a thread, and yield a client whose `app` is the application."""
    # Imported here, so that tests of the lower layers do not load the whole service.
    from urlsift.service.api.app import create_app
    from urlsift.service.api.server import create_server
    from urlsift.service.cli.serving.launch import listen

    app = create_app(settings)
    server = create_server(app)
    with listen("127.0.0.1", 0) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener.dup()],))
        thread.start()
        try:
            wait_until(lambda: server.started or not thread.is_alive(), START_SECONDS)
            assert server.started, "the API did not start"
            with client_for(url, DataFolder(settings.data_dir).admin_token(settings.token)) as api:
                api.app = app
                yield api
        finally:
            server.should_exit = True
            thread.join()


class Service:
    """`urlsift serve` in a process of its own, by default with its own Redis."""

    def __init__(self, folder, *args, program=URLSIFT, **settings):
        settings = {"DATA_DIR": folder / "data"} | settings
        self._folder = folder
        self._port = free_port()
        self._command = [*program, "serve", "--port", str(self._port), *map(str, args)]
        self.url = f"http://127.0.0.1:{self._port}"
        self.env = environment(**settings)
        self.settings = Settings(**{name.lower(): value for name, value in settings.items()})
        if "--demo" in args:
            demo = DataFolder(self.settings.data_dir).demo
            self.settings = self.settings.model_copy(update={"data_dir": demo.path})
        self.client = client_for(self.url)

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.client.close()
        self.stop()

    def start(self):
        with (self._folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                self._command, env=self.env, cwd=self._folder, stdout=log, stderr=log
            )
        wait_until(self.is_ready, START_SECONDS)
        self.token = DataFolder(self.settings.data_dir).admin_token(self.settings.token)
        self.client.headers["Authorization"] = f"Bearer {self.token}"

    def stop(self):
        """Send SIGTERM, and return the exit status."""
        self.process.terminate()
        return self.process.wait()

    def is_ready(self):
        assert self.process.poll() is None, f"serve has ended:\n{self.log()}"
        with suppress(httpx.TransportError):
            return self.client.get("/readyz", timeout=5).is_success
        return False

    def log(self):
        return (self._folder / "log").read_text()

    def run_cli(self, *args, **options):
        return run_cli(*args, env=self.env, **options)

    def children(self, role):
        """Return the living processes of a role: "redis", "worker" or "api"."""
        marks = {
            "redis": ("redis-server", "valkey-server"),
            "worker": ("urlsift.service.cli worker",),
            "api": ("urlsift.service.api.server",),
        }[role]
        found = []
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.Error):
                if any(mark in " ".join(child.cmdline()) for mark in marks):
                    found.append(child)
        return found

    def child(self, role):
        return wait_until(lambda: self.children(role))[0]

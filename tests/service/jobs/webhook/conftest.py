import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest


@pytest.fixture
def receiver():
    """A webhook's receiver. `answer(body)` gives the status, or None to hang up."""
    state = SimpleNamespace(posts=[], accepted=[], answer=lambda _: 200, headers={})

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = state.answer(body)
            state.posts.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
            if status == 200:
                state.accepted.append(body)
            if status:
                self.send_response(status)
                for name, value in state.headers.items():
                    self.send_header(name, value)
                self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.02,))
        thread.start()
        state.url = f"http://127.0.0.1:{server.server_port}/hooks/Hook5ecret"
        yield state
        server.shutdown()
        thread.join()

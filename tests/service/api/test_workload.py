import asyncio
import http.client
import select
import socket
from contextlib import ExitStack

import pytest
from fastapi import HTTPException

from tests.support.waiting import wait_until
from urlsift.service.api import workload
from urlsift.service.api.middleware import MAX_BODY_BYTES
from urlsift.service.api.workload import MAX_RECEIVED_BYTES, MAX_WORKING_BYTES, Workload


def test_bodies_that_pile_up_get_503_until_their_senders_leave(api):
    head = (
        f"POST /score HTTP/1.1\r\nHost: test\r\nAuthorization: {api.headers['Authorization']}\r\n"
        f"Content-Length: {MAX_BODY_BYTES}\r\n\r\n"
    )
    body = {"urls": ["/" + "a" * 60_000] * 20, "record": False}
    with ExitStack() as stack:
        senders = [
            stack.enter_context(socket.create_connection(("127.0.0.1", api.base_url.port)))
            for _ in range(MAX_RECEIVED_BYTES // MAX_BODY_BYTES + 1)
        ]
        for sender in senders:
            sender.sendall(head.encode() + b" " * (MAX_BODY_BYTES - 1))
        # Which of them is one too many depends on the order in which the server reads.
        refused = wait_until(lambda: select.select(senders, [], [], 0)[0])[0]
        answer = http.client.HTTPResponse(refused)
        answer.begin()
        answer.close()
        assert (answer.status, "Retry-After" in answer.headers) == (503, True)
    wait_until(lambda: api.post("/score", json=body).status_code == 200)


def test_a_large_body_waits_for_another_but_a_small_one_passes(monkeypatch):
    monkeypatch.setattr(workload, "WAIT_SECONDS", 0.05)

    async def work():
        work = Workload()
        async with work.turn(10 * MAX_WORKING_BYTES):
            async with work.turn(100_000):
                pass
            with pytest.raises(HTTPException, match="503"):
                async with work.turn(MAX_WORKING_BYTES // 4):
                    pass
        async with work.turn(MAX_WORKING_BYTES // 4):
            pass

    asyncio.run(work())

"""One API process. `urlsift serve` runs it on an inherited socket: `python -m ... SOCKET_FD`."""

import gc
import socket
import sys

import uvicorn
from fastapi import FastAPI

from urlsift.service.api.app import create_app
from urlsift.service.core.failures import reported_in_one_line
from urlsift.service.core.logsetup import configure_logging
from urlsift.service.core.settings import load_settings

KEEP_ALIVE_SECONDS = 75  # above the 60 s of nginx and load balancers, so that they close first
DRAIN_SECONDS = 20  # for requests in flight after SIGTERM


def create_server(app: FastAPI) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        lifespan="on",
        ws="none",
        log_config=None,
        access_log=False,  # it would print query strings; `Edge` keeps a safe one
        proxy_headers=False,  # `/check` weighs them itself, against TRUSTED_PROXIES
        server_header=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=DRAIN_SECONDS,
    )
    return uvicorn.Server(config)


def main() -> None:
    with reported_in_one_line():
        settings = load_settings()
        configure_logging(settings)
        app = create_app(settings)
    app.openapi()  # FastAPI builds routes and schema on first use, which would stall the loop
    gc.freeze()  # a full collection would otherwise walk all of numba, and stall every request
    create_server(app).run([socket.socket(fileno=int(sys.argv[1]))])


if __name__ == "__main__":
    main()

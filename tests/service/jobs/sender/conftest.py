from contextlib import contextmanager

import pytest

from tests.support.logs import recorded_requests
from urlsift.service.jobs.client import ServiceClient
from urlsift.service.jobs.sender.destination import Destination
from urlsift.service.jobs.sender.ledger import open_ledger
from urlsift.service.jobs.sender.sending import Sender
from urlsift.service.logs import Tally


@pytest.fixture
def log(tmp_path):
    (tmp_path / "logs").mkdir()
    return tmp_path / "logs" / "access.log"


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def new_sender(api, settings, tmp_path, warnings):
    """Start a sender, as a new process would: all that it knows is in the ledger."""

    @contextmanager
    def new_sender(log_format=None):
        with (
            ServiceClient(str(api.base_url), settings.token.get_secret_value()) as client,
            open_ledger(tmp_path / "data" / "sent" / "ledger.db") as ledger,
        ):
            tally = Tally()
            destination = Destination(
                client, tally, as_attacks=False, patience_seconds=0, warn=warnings.append
            )
            yield Sender(destination, ledger, tally, log_format)

    return new_sender


@pytest.fixture
def received(redis_client, keys):
    """The URLs that the service has recorded, in order."""
    return lambda: [request["url"].decode() for request in recorded_requests(redis_client, keys)]

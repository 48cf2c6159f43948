"""Having the nodes of a Dask cluster read and summarize the shares of the archive."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from joblib import parallel_config

from urlsift.models.training import Preset, TrafficSummary
from urlsift.service.core.errors import UserError
from urlsift.service.jobs.nightly.shares import Share
from urlsift.service.storage.archive import Archive
from urlsift.service.storage.archive.storage import open_storage

if TYPE_CHECKING:
    from distributed import Client, Future

TIMEOUT_SECONDS = 30  # to reach the scheduler, and whenever it has no worker
_SHARES_PER_THREAD = 2  # in flight; finished ones wait on their nodes for their turn


def summarize_on_cluster(
    scheduler: str, archive_address: str, shares: Iterable[Share], preset: Preset
) -> Iterator[TrafficSummary | None]:
    """Yield each share's summary in order, or None if its node could not read all of it.

    A task names its share and carries no data, so Dask can give a dead node's work to another.
    """
    with _connect(scheduler) as client:
        _await_a_worker(client, scheduler)
        room = _SHARES_PER_THREAD * sum(client.nthreads().values())
        running: deque[Future] = deque()
        for share in shares:
            running.append(client.submit(_summarize, archive_address, share, preset, pure=False))
            if len(running) >= room:
                yield _result(running.popleft(), scheduler)
        while running:
            yield _result(running.popleft(), scheduler)


def _summarize(archive_address: str, share: Share, preset: Preset) -> TrafficSummary | None:
    # Dask already runs one task on each of the node's threads.
    with suppress(UserError, OSError), parallel_config(backend="sequential"):
        summary = share.summarize(Archive(open_storage(archive_address)), preset)
        if summary.requests == len(share):
            return summary
    return None


def _connect(scheduler: str) -> "Client":
    try:
        from distributed import Client
    except ImportError:
        raise UserError("URLSIFT_DASK_SCHEDULER is set, so install `urlsift[dask]`") from None
    try:
        return Client(scheduler, timeout=TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise UserError(f"no Dask scheduler answers at {scheduler}") from None


def _await_a_worker(client: "Client", scheduler: str) -> None:
    try:
        client.wait_for_workers(1, timeout=TIMEOUT_SECONDS)
    except TimeoutError:
        raise UserError(f"the Dask scheduler at {scheduler} has no workers") from None


def _result(future: "Future", scheduler: str) -> TrafficSummary | None:
    while True:
        with suppress(TimeoutError):
            summary: TrafficSummary | None = future.result(TIMEOUT_SECONDS)
            return summary
        _await_a_worker(future.client, scheduler)

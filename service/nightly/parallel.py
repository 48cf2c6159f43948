"""Where the pass over the traffic runs: on this machine's cores, or on a Dask cluster."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from joblib import parallel_config

from urlsift.service.errors import UserError

DASK_TIMEOUT_SECONDS = 30  # to reach the scheduler, and again for it to have a worker


@contextmanager
def training_backend(dask_scheduler: str | None) -> Iterator[None]:
    """Make joblib spread its work over the cluster at this address, or over local threads."""
    with ExitStack() as stack:
        if dask_scheduler:
            _connect(dask_scheduler, stack)
        # The kernels release the GIL, and threads, unlike processes, cannot be left behind.
        with parallel_config(backend="dask" if dask_scheduler else "threading", n_jobs=-1):
            yield


def _connect(address: str, stack: ExitStack) -> None:
    try:
        from distributed import Client
    except ImportError:
        raise UserError("URLSIFT_DASK_SCHEDULER is set, so install `urlsift[dask]`") from None
    try:
        client = stack.enter_context(Client(address, timeout=DASK_TIMEOUT_SECONDS))
    except (OSError, ValueError):
        raise UserError(f"no Dask scheduler answers at {address}") from None
    try:
        client.wait_for_workers(1, timeout=DASK_TIMEOUT_SECONDS)
    except TimeoutError:
        raise UserError(f"the Dask scheduler at {address} has no workers") from None

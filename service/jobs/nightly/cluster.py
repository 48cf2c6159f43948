"""Spreading the pass over the traffic across a Dask cluster, through joblib's backend."""

from collections.abc import Iterator
from contextlib import contextmanager

from joblib import parallel_config

from urlsift.models import Detector
from urlsift.service.core.errors import UserError

TIMEOUT_SECONDS = 30  # to reach the scheduler, and again for it to have a worker


@contextmanager
def dask_cluster(address: str) -> Iterator[None]:
    """Within this block, joblib hands its tasks to the scheduler at `address`."""
    try:
        from distributed import Client
    except ImportError:
        raise UserError("URLSIFT_DASK_SCHEDULER is set, so install `urlsift[dask]`") from None
    try:
        client = Client(address, timeout=TIMEOUT_SECONDS)
    except (OSError, ValueError):
        raise UserError(f"no Dask scheduler answers at {address}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=TIMEOUT_SECONDS)
        except TimeoutError:
            raise UserError(f"the Dask scheduler at {address} has no workers") from None
        # Every task takes the starter's weights, which would otherwise travel with each. joblib
        # knows them by identity: `Detector.starter()` is cached, so `summarize_traffic` gets this
        # very object. Another one would cost time, but change no result.
        with parallel_config(backend="dask", scatter=[Detector.starter().attack_model]):
            yield

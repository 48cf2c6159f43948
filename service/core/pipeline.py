"""Reading, working and writing at the same time, with the order kept."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, Queue
from typing import TypeVar

A = TypeVar("A")
B = TypeVar("B")

MAX_THREADS = 4  # one reader cannot feed more, and each holds a batch in memory
_READER_PATIENCE_SECONDS = 1.0


def thread_count() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, MAX_THREADS)


def map_in_order(work: Callable[[A], B], items: Iterable[A], ahead: int = 1) -> Iterator[B]:
    """Yield `work(item)` for each item, as soon as it is ready and with few items in memory.

    Items are read in a thread of their own, so a slow pipe holds back no finished result. An error
    in reading is raised after the results that came before it. `ahead` results may wait for a
    caller that works in bursts.
    """
    threads = thread_count()
    results: Queue[Future[B] | BaseException | None] = Queue(threads + ahead)
    stopped = threading.Event()

    def read(pool: ThreadPoolExecutor) -> None:
        try:
            for item in items:
                if stopped.is_set():
                    break
                results.put(pool.submit(work, item))
        except BaseException as error:
            results.put(error)
        else:
            results.put(None)

    with ThreadPoolExecutor(threads) as pool:
        reader = threading.Thread(target=read, args=(pool,), daemon=True)
        reader.start()
        try:
            while (result := results.get()) is not None:
                if isinstance(result, BaseException):
                    raise result
                yield result.result()
        finally:
            stopped.set()
            with suppress(Empty):
                while True:
                    results.get_nowait()
            # It may be waiting on a pipe for ever, which is why it is a daemon.
            reader.join(_READER_PATIENCE_SECONDS)

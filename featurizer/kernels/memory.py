"""Room for the large tables that kernels fill."""

import math
from typing import TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

T = TypeVar("T", bound=np.generic)


def empty(dtype: type[T], *shape: int) -> NDArray[T]:
    """Like `np.empty`, but from Arrow's pool, which uses pages again and aligns to cache lines.

    NumPy gives large arrays back to the system, and a fresh page costs more than filling it.
    """
    return np.ndarray(shape, dtype, pa.allocate_buffer(math.prod(shape) * dtype().itemsize))


def prefer_small_pool() -> None:
    """Take the pool that keeps least of what several threads free, if Arrow has it."""
    if "jemalloc" in pa.supported_memory_backends():
        pa.set_memory_pool(pa.jemalloc_memory_pool())


def release_unused() -> None:
    """Give freed memory back to the system, or the next step's would come on top of it."""
    for backend in pa.supported_memory_backends():  # "system" is NumPy's too
        getattr(pa, f"{backend}_memory_pool")().release_unused()

"""Ends a process with one line, not a traceback, when the user can put the cause right."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from urlsift.service.core.errors import UserError
from urlsift.service.core.text import printable


@contextmanager
def reported_in_one_line() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        message = _describe(error)
        if message is None:
            raise
        sys.exit(f"urlsift: {printable(message)}")


def _describe(error: Exception) -> str | None:
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, OSError):
        reason = error.strerror or str(error)
        return f"{error.filename}: {reason}" if error.filename else reason

    # Imported only now, because they are slow to load.
    from redis import RedisError

    from urlsift.models import ModelError

    if isinstance(error, RedisError):
        return f"Redis: {error}"
    return str(error) if isinstance(error, ModelError) else None

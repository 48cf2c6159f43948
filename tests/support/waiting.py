import time

POLL_SECONDS = 0.1


def wait_until(condition, timeout=120):
    """Return the first true value of `condition()`. The timeout only bounds a failing test."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"still {value!r} after {timeout} s: {condition}")
        time.sleep(POLL_SECONDS)
    return value

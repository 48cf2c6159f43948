"""When the next post may go: within the rate limit, and later after each failure."""

from collections import deque

WINDOW_SECONDS = 60.0
FIRST_RETRY_SECONDS = 1.0
LONGEST_RETRY_SECONDS = 60.0
LONGEST_RETRY_AFTER_SECONDS = 3600.0  # however long the receiver asks for


class Pacing:
    """Times are seconds on any steady clock."""

    def __init__(self, per_minute: int, gap_seconds: float = 0) -> None:
        self._per_minute, self._gap_seconds = per_minute, gap_seconds
        self._recent: deque[float] = deque(maxlen=per_minute)
        self._retry_seconds = FIRST_RETRY_SECONDS

    def after_success(self, now: float) -> float:
        """Count a post that was accepted, and return how long to wait before the next."""
        self._retry_seconds = FIRST_RETRY_SECONDS
        return self._count(now)

    def after_failure(self, now: float, retry_after: float = 0) -> float:
        """Count a post that failed, and return how long to wait before the next."""
        backoff = self._retry_seconds
        self._retry_seconds = min(2 * backoff, LONGEST_RETRY_SECONDS)
        return max(self._count(now), backoff, min(retry_after, LONGEST_RETRY_AFTER_SECONDS))

    def _count(self, now: float) -> float:
        self._recent.append(now)
        if len(self._recent) < self._per_minute:
            return self._gap_seconds
        return max(self._recent[0] + WINDOW_SECONDS - now, self._gap_seconds)

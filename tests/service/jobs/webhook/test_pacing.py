from hypothesis import given
from hypothesis import strategies as st

from urlsift.service.jobs.webhook.pacing import Pacing


@given(st.integers(1, 5), st.lists(st.tuples(st.booleans(), st.integers(0, 70)), max_size=40))
def test_no_minute_holds_more_posts_than_the_limit(limit, attempts):
    pacing, now, times = Pacing(limit), 0, []
    for succeeds, idle_seconds in attempts:
        now += idle_seconds
        times.append(now)
        now += pacing.after_success(now) if succeeds else pacing.after_failure(now)
    assert all(later - earlier >= 60 for earlier, later in zip(times, times[limit:], strict=False))


def test_retries_slow_down_to_one_a_minute_and_recover():
    pacing = Pacing(1000)
    assert [pacing.after_failure(0) for _ in range(8)] == [1, 2, 4, 8, 16, 32, 60, 60]
    assert pacing.after_success(0) == 0
    assert pacing.after_failure(0) == 1


def test_the_receivers_retry_after_is_obeyed_within_reason():
    assert Pacing(1000).after_failure(0, retry_after=30) == 30
    assert Pacing(1000).after_failure(0, retry_after=1e12) == 3600


def test_posts_to_a_chat_are_a_second_apart_even_when_the_minute_has_room():
    pacing = Pacing(2, gap_seconds=1)
    assert [pacing.after_success(now) for now in (0, 100, 200)] == [1, 1, 1]

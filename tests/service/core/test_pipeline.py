import itertools
import threading
import time

import pytest

from urlsift.service.core.pipeline import MAX_THREADS, map_in_order


def test_results_keep_the_order_of_their_items():
    def slow_if_even(number):
        time.sleep(0.002 * (number % 2 == 0))
        return number

    assert list(map_in_order(slow_if_even, range(50))) == list(range(50))


def test_a_result_does_not_wait_for_the_next_item():
    received = threading.Event()

    def items():
        yield 1
        yield received.wait(60)

    results = map_in_order(str, items())
    assert next(results) == "1"
    received.set()
    assert list(results) == ["True"]


def test_an_error_in_reading_comes_after_the_results_before_it():
    results = map_in_order(str, (1 // divisor for divisor in (1, 0)))
    assert next(results) == "1"
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_reading_stays_close_behind_a_consumer_that_stops():
    endless = itertools.count()
    results = map_in_order(str, endless)
    next(results)
    results.close()
    assert next(endless) <= MAX_THREADS + 5

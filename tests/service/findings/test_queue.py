import random
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.queues import (
    KEY,
    NOON,
    MarkDetector,
    address,
    page,
    queue_of,
    request,
    review_of,
    scored,
    suspicious,
    word,
)
from urlsift.service.core.errors import UserError
from urlsift.service.findings.columns import packing
from urlsift.service.findings.days import EPOCH, day_numbers, split_by_day
from urlsift.service.findings.queue.day_queue import DayQueue, Snapshot
from urlsift.service.findings.review.query import Query
from urlsift.service.findings.review.review import Review
from urlsift.service.findings.scoring import score_requests
from urlsift.service.findings.site.baseline import Baseline

VIEWS = [Query(by, group) for by in ("priority", "score", "novelty") for group in (True, False)]
SINGLE = request("/view?f=../../etc/hosts", "192.0.2.10")

requests = st.builds(
    request,
    url=st.builds(
        "/{}?q={}{}{}".format,
        st.sampled_from(["", "item", ".env", "a.php", "b.php", "c.php", "d.php", "e.php"]),
        st.sampled_from("abc"),
        st.integers(0, 9),
        st.sampled_from(["", "'", "<"]),
    ),
    client=st.sampled_from([None, "192.0.2.1", "192.0.2.2"]),
    status=st.sampled_from([None, 200, 404, 500]),
    size=st.sampled_from([None, 100, 5000]),
)


def views(queue):
    review = Review(queue.snapshot())
    return [review.select(query) for query in VIEWS]


def fold_in_steps(batch, step, size=1000, usual=None):
    """Fold as a worker does that is restarted after every batch."""
    usual = usual or Baseline()
    stored = DayQueue(size, "UTC", usual).to_bytes()
    for start in range(0, len(batch), step):
        queue = DayQueue.from_bytes(stored, size, "UTC", usual)
        usual.learn(batch[start : start + step])
        queue.fold(batch[start : start + step])
        stored = queue.to_bytes()
    return queue


@settings(derandomize=True, deadline=None, max_examples=15, database=None)
@given(st.lists(requests, min_size=30, max_size=90), st.randoms(), st.integers(10, 40))
def test_neither_order_nor_batching_changes_the_queue(traffic, shuffler, step):
    whole = queue_of(scored(traffic), size=5)
    shuffler.shuffle(traffic)
    assert views(fold_in_steps(scored(traffic), step, size=5)) == views(whole)


def test_nor_do_they_change_a_flooded_queue():
    draw = random.Random(0).randrange
    traffic = [
        request(f"/{word(draw(9))}?q={word(draw(900))}{draw(50)}'", address(draw(3)))
        for _ in range(9000)
    ]
    assert views(fold_in_steps(scored(traffic[::-1]), 1100)) == views(queue_of(scored(traffic)))


@pytest.mark.parametrize("by", ["score", "novelty"])
def test_the_plain_list_is_the_exact_top_of_the_distinct_urls(by):
    draw = random.Random(1).randrange
    urls = [f"/{word(n)}?q=" + "'" * (n % 5 == 0) for n in range(1000)]
    batch = scored([request(urls[draw(1000)], address(draw(9))) for _ in range(5000)])
    rows = [(row[by], row["url"].decode()) for row in batch.to_pylist()]
    expected = [(*row, rows.count(row)) for row in sorted(set(rows), reverse=True)[:50]]
    listed = Review(fold_in_steps(batch, 700, 50).snapshot()).select(Query(by, False, 50)).items
    assert [(one[by], one["url"], one["count"]) for one in listed] == expected


@pytest.mark.parametrize("status", [404, 500])
def test_fifty_thousand_varied_attacks_do_not_push_out_a_single_one(status):
    flood = [request(f"/{word(n % 4000)}?q={word(n)}'", status=status) for n in range(50_000)]
    queue = fold_in_steps(scored([SINGLE, *flood]), 10_000)
    findings = suspicious(Review(queue.snapshot()))
    assert SINGLE["url"] in [finding["url"] for finding in findings]
    assert len(findings) <= 7
    assert sum(finding["count"] for finding in findings) == 50_001


def test_a_botnet_is_counted_exactly_and_its_size_estimated():
    botnet = [request("/.env", address(n % 20_000)) for n in range(30_000)]
    snapshot = fold_in_steps(scored([SINGLE, *botnet]), 7000, size=100).snapshot()
    probe, single = sorted(suspicious(Review(snapshot)), key=lambda one: -one["count"])
    assert (probe["count"], single["url"]) == (30_000, SINGLE["url"])
    assert probe["clients"] == pytest.approx(20_000, rel=0.1)
    assert len(snapshot.suspects) <= 2000


def test_many_scanners_keep_their_counts():
    flood = [request(f"/?q={word(n)}'", address(n % 100)) for n in range(20_000)]
    findings = suspicious(Review(fold_in_steps(scored(flood), 4000, size=100).snapshot()))
    assert [finding["count"] for finding in findings] == [200] * 100


def test_a_queue_with_too_many_findings_keeps_the_most_urgent_and_counts_the_rest():
    flood = [request(f"/?q={word(n)}'", address(n)) for n in range(9000)]
    batch = scored([page("/.env", 70), *flood])
    snapshot = fold_in_steps(batch, 2500, size=100).snapshot()
    leak, *others = suspicious(Review(snapshot), limit=100)
    assert leak["url"] == "/.env"
    assert [one["score"] for one in others] == sorted(batch["score"].to_pylist())[::-1][:99]
    assert (len(snapshot.suspects), snapshot.dropped) == (2000, 7001)
    assert len(snapshot.leaders) <= 2000


def test_long_urls_are_kept_whole_until_they_would_fill_the_memory():
    def longest(count):
        flood = [request(f"/?q={word(n)}'&p={'x' * 30_000}", address(n)) for n in range(count)]
        return max(len(one["url"]) for one in suspicious(review_of(flood, size=100)))

    assert longest(10) > 30_000
    assert longest(500) == 1024


def test_a_new_model_rescores_what_the_queue_holds():
    urls = ["/?q=o'brien", "/?q=`id`", "/login?password=x'--"]
    queue = queue_of(scored([request(url, address(n)) for n, url in enumerate(urls)] * 3))
    better = MarkDetector({b"`": "command", b"'--": "sqli"})
    queue.rescore(lambda batch: score_requests(better, batch, KEY, model="v2"))
    queue.fold(scored([request("/?q=`id`", address(1))], better, "v2"))
    findings = Review(queue.snapshot()).select(Query()).items
    assert {one["url"]: (one["kind"], one["model"], one["count"]) for one in findings} == {
        "/?q=o'brien": (None, "v2", 3),
        "/?q=`id`": ("command", "v2", 4),
        "/login?password=[masked]": ("sqli", "v1", 3),
    }


def test_an_empty_queue_has_no_findings():
    queue = queue_of(scored([]))
    queue.rescore(lambda batch: score_requests(MarkDetector(), batch, KEY))
    for snapshot in (Snapshot.empty(), Snapshot.from_bytes(queue.to_bytes())):
        review = Review(snapshot)
        assert [review.select(query).total for query in VIEWS] == [0] * 6
        assert (review.totals()["findings"], snapshot.fingerprints()) == (0, [])


def test_a_newer_or_damaged_queue_is_refused(monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(packing, "FORMAT", packing.FORMAT + 1)
        stored = queue_of().to_bytes()
    with pytest.raises(UserError, match="newer"):
        Snapshot.from_bytes(stored)
    with pytest.raises(UserError, match="damaged"):
        Snapshot.from_bytes(stored[:-900])


def test_a_request_belongs_to_the_day_of_its_own_time_in_the_zone():
    # Kathmandu is 5:45 ahead of UTC.
    times = [datetime(2026, 3, 10, 18, minute, tzinfo=UTC) for minute in (15, 14, 16)]
    batch = scored([request("/", time=time) for time in [*times, None, NOON]])
    days = [(day, len(part)) for day, part in split_by_day(batch, "Asia/Kathmandu")]
    assert days == [(date(2026, 3, 10), 2), (date(2026, 3, 11), 2)]


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Santiago", "Australia/Lord_Howe"])
def test_days_are_right_all_year_where_the_clocks_change(zone):
    times = [NOON + timedelta(minutes=25 * n) for n in range(22_000)]
    expected = [(time.astimezone(ZoneInfo(zone)).date() - EPOCH).days for time in times]
    assert day_numbers(pa.array(times, pa.timestamp("ms", "UTC")), zone).tolist() == expected

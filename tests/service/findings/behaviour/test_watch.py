import random
from datetime import timedelta
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

from tests.support import fortnight as site
from tests.support.queues import NOON, request, scored, suspicious
from urlsift.service.findings.behaviour.notices import Notice
from urlsift.service.findings.queue import day_queue
from urlsift.service.findings.queue.day_queue import DayQueue
from urlsift.service.findings.review.review import Review
from urlsift.service.findings.site.baseline import Baseline

ATTACKS = [
    *(site.guess_a_password, site.guess_from_many, site.guess_paths, site.walk_ids),
    *(site.list_authors, site.use_a_shell, site.take_everything, site.run_a_scanner),
]


def fold_with_restarts(batches, baseline=None):
    usual = (baseline or Baseline()).to_bytes()
    stored = DayQueue(100, "UTC", Baseline()).to_bytes()
    for batch in batches:
        baseline = Baseline.from_bytes(usual)
        baseline.learn(batch)
        queue = DayQueue.from_bytes(stored, 100, "UTC", baseline)
        queue.fold(batch)
        stored, usual = queue.to_bytes(), baseline.to_bytes()
    return queue


def behaviour(queue):
    return suspicious(Review(queue.snapshot()), type="behaviour")


@pytest.mark.parametrize("slots", [2**14, 128], ids=["with room", "evicting"])
@pytest.mark.parametrize("seed", range(3))
def test_neither_batching_nor_restarts_change_the_findings(monkeypatch, seed, slots):
    monkeypatch.setattr(day_queue, "DAY_SLOTS", slots)
    draw, baseline, day = random.Random(seed), Baseline(), site.ordinary_day(2, seed)
    baseline.learn(scored(site.ordinary_day(0, seed).in_order()))
    for attack in ATTACKS:
        attack(day)
    batch = scored(day.in_order())
    cuts = [0, *sorted(draw.sample(range(len(batch)), 7)), len(batch)]
    pieces = [batch[start:end] for start, end in pairwise(cuts)]
    whole = behaviour(fold_with_restarts([batch], baseline))
    assert len(whole) >= len(ATTACKS) - 1
    assert behaviour(fold_with_restarts(pieces, baseline)) == whole


def test_a_flood_of_clients_neither_grows_the_state_nor_hides_a_guesser():
    one = request("/login?id=7", method="POST", status=401, user_agent="Mozilla/5.0")
    rows, start = 50_000, int(NOON.timestamp() * 1000)
    batch = scored([one]).take(np.zeros(rows, np.int64))

    def flood(number):
        clients = np.arange(number * rows, (number + 1) * rows)
        times = pa.array(start + 10 * clients, batch["time"].type)
        clients[::1000] = -1
        crowd = batch.set_column(3, "client", pa.array(clients).cast(pa.string()))
        return crowd.set_column(4, "time", times)

    early, late = (fold_with_restarts(map(flood, range(count))) for count in (2, 6))
    assert len(late.to_bytes()) < 1.2 * len(early.to_bytes())
    alone = [one for one in behaviour(late) if one["client_samples"] == ["-1"]]
    assert [one["count"] for one in alone] == [6 * rows // 1000]
    (crowd,) = (one for one in behaviour(late) if one["clients"] > 1)
    assert crowd["clients"] == pytest.approx(crowd["count"], rel=0.1)
    assert len(late.snapshot().suspects) < 1100


def test_a_notice_is_one_finding_however_often_it_is_announced():
    notice = Notice("9f3c", "bi.example", "/report?sql=…", "`sql` now accepts sqli.", NOON)
    queue = DayQueue(100, "UTC", Baseline())
    queue.announce([notice])
    queue = DayQueue.from_bytes(queue.to_bytes(), 100, "UTC", Baseline())
    queue.announce([notice._replace(time=NOON + timedelta(hours=1))])
    (finding,) = behaviour(queue)
    assert (finding["kind"], finding["reason"]) == ("new-routine", notice.reason)
    assert (finding["count"], finding["clients"]) == (1, 0)

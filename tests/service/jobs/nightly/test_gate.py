import numpy as np
import pyarrow as pa
import pytest

from urlsift.models.examples import load_examples
from urlsift.service.core.records import request_batch
from urlsift.service.jobs.nightly import gate, holdout
from urlsift.service.jobs.nightly.holdout import RecentTraffic, TrainingLabels


def flags(size, flagged):
    return np.isin(np.arange(size), flagged)


@pytest.mark.parametrize(
    ("criterion", "size", "active", "candidate", "result"),
    [
        (gate.ATTACK_VERDICTS, 100, range(90), range(100), "pass"),
        (gate.ATTACK_VERDICTS, 100, range(90), range(85), "pass"),
        (gate.ATTACK_VERDICTS, 100, range(70), range(30, 100), "pass"),
        (gate.ATTACK_VERDICTS, 100, range(90), range(60), "refuse"),
        (gate.ATTACK_VERDICTS, 3, range(3), range(1), "warn"),  # too few to be clear
        (gate.BENIGN_VERDICTS, 100, range(50), range(0), "pass"),
        (gate.BENIGN_VERDICTS, 100, range(0), range(50), "refuse"),
        (gate.ROUTINE_TRAFFIC, 1000, range(0), range(50), "refuse"),
        (gate.RECENT_TRAFFIC, 1000, range(0), range(900), "warn"),
    ],
)
def test_only_a_large_and_clear_loss_is_refused(criterion, size, active, candidate, result):
    assert gate.judge(criterion, flags(size, active), flags(size, candidate)).result == result


def test_a_check_says_what_it_found():
    check = gate.judge(gate.KNOWN_ATTACKS, flags(200, range(190)), flags(200, range(50)))

    assert check.summary == "It catches 25.0% of 200 held-out known attacks, against 95.0% before."


def labelled(count, examples=()):
    table = pa.table(request_batch({"url": [b"/item?id=%d'" % n for n in range(count)]}))
    return TrainingLabels(table, table, table, list(examples))


def test_a_fifth_of_the_labels_is_held_out_and_stays_so_as_more_arrive():
    tonight = labelled(1000).part(held_out=True).alerts["url"].to_pylist()
    learned_tomorrow = labelled(2000).part(held_out=False).alerts["url"].to_pylist()

    assert 150 < len(tonight) < 250
    assert set(tonight).isdisjoint(learned_tomorrow)


def test_the_variants_of_a_template_are_all_on_one_side():
    everything = labelled(0, load_examples())
    held_out, learned = (everything.part(held_out=side).examples for side in (True, False))

    assert len(held_out) + len(learned) == len(everything.examples)
    assert {e.kind is None for e in held_out} == {True, False}
    assert {e.template for e in held_out}.isdisjoint(e.template for e in learned)


@pytest.mark.parametrize("batch_size", [7, 1000, 3000])
def test_a_tenth_of_the_newest_traffic_is_held_out_and_the_rest_passed_on(monkeypatch, batch_size):
    monkeypatch.setattr(holdout, "RECENT_REQUESTS", 2000)
    requests, traffic = request_batch({"url": [b"%d" % n for n in range(3000)]}), RecentTraffic()

    passed_on = traffic.withhold(requests.slice(n, batch_size) for n in range(0, 3000, batch_size))
    learned = [int(url) for batch in passed_on for url in batch["url"].to_pylist()]
    held_out = [int(url) for url in traffic.held_out()["url"].to_pylist()]

    assert sorted(learned + held_out) == list(range(3000))
    assert 150 < len(held_out) < 250
    assert max(held_out) < 2000


def test_routine_urls_are_those_served_to_several_clients():
    rows = [
        row
        for n in range(200)
        for row in [
            (b"/home", f"192.0.2.{n}", 200),
            (b"/no-status", f"192.0.2.{n}", None),
            (b"/.env", f"192.0.2.{n}", 404),
            (b"/one-scanner", "192.0.2.66", 200),
            (b"/item?id=%d'" % n, f"192.0.2.{n}", 200),
        ]
    ]
    columns = dict(zip(["url", "client", "status"], zip(*rows, strict=True), strict=True))
    traffic = RecentTraffic()
    list(traffic.withhold([request_batch(columns)]))

    assert set(traffic.routine()["url"].to_pylist()) == {b"/home", b"/no-status"}

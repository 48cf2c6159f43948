from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pytest

from tests.support.shop import shop_requests
from tests.support.sites import batch_of, harmless_days
from urlsift.models import Detector
from urlsift.models.examples import load_examples
from urlsift.models.training import fit_detector, summarize_traffic
from urlsift.service.core.records import request_batch
from urlsift.service.jobs.nightly import gate, sample


def flags(size, flagged):
    return np.isin(np.arange(size), flagged)


@pytest.mark.parametrize(
    ("criterion", "size", "theirs", "ours", "result"),
    [
        (gate.PLANTED_ATTACKS, 1000, range(900), range(1000), "pass"),
        (gate.PLANTED_ATTACKS, 1000, range(900), range(885), "pass"),
        (gate.PLANTED_ATTACKS, 1000, range(700), range(300, 1000), "pass"),
        (gate.PLANTED_ATTACKS, 1000, range(900), range(870), "refuse"),
        (gate.COMMON_REQUESTS, 100, range(0), range(3), "warn"),  # too few to be clear
        (gate.COMMON_REQUESTS, 1000, range(50), range(0), "pass"),
        (gate.COMMON_REQUESTS, 1000, range(0), range(20), "refuse"),
        (gate.RECENT_TRAFFIC, 1000, range(0), range(900), "warn"),
    ],
)
def test_only_a_large_and_clear_loss_is_refused(criterion, size, theirs, ours, result):
    assert gate.judge(criterion, "v1", flags(size, theirs), flags(size, ours)).result == result


def test_a_check_says_what_it_found():
    check = gate.judge(gate.RECENT_TRAFFIC, "v3", flags(200, range(2)), flags(200, range(50)))

    assert check.summary == "It flags 25.0% of 200 recent requests, against 1.0% for v3."


def served(batch):
    return sample.recently_served([batch])


@pytest.fixture(scope="module")
def examples():
    return load_examples()


@pytest.fixture(scope="module")
def traffic():
    return batch_of(harmless_days(3))


@pytest.fixture(scope="module")
def sound(traffic):
    return fit_detector(summarize_traffic([traffic]))


@pytest.fixture
def refusals(traffic, examples):
    def compare(candidate, best=None):
        checks = gate.compare(candidate, best and ("v1", best), served(traffic), examples).checks
        return {(check.name, check.reference) for check in checks if check.result == "refuse"}

    return compare


@dataclass
class Harmed:
    """A detector with one fault. No labels are known that make a real one go so wrong."""

    detector: Detector
    misses_one_in: int = 10**9
    accuses: bytes | None = None  # a user agent, or b"" for all

    @property
    def card(self):
        return self.detector.card

    def score(self, requests):
        scores = self.detector.score(requests)
        scores.malicious[self.misses_one_in - 1 :: self.misses_one_in] = False
        if self.accuses is not None:
            agents = requests["user_agent"].to_pylist()
            scores.malicious[[self.accuses in (agent or b"") for agent in agents]] = True
        return scores


def test_a_model_with_routines_passes(refusals, sound):
    assert sound.card["routines"]
    assert refusals(sound, best=sound) == set()


def test_a_model_that_flags_a_common_browser_is_refused(refusals, sound):
    assert ("common_requests", "starter") in refusals(Harmed(sound, accuses=b"Firefox"))


def test_a_slow_decline_is_refused_although_each_step_is_small(refusals, sound):
    declined, further = Harmed(sound, misses_one_in=16), Harmed(sound, misses_one_in=15)

    assert refusals(further, best=declined) == {("planted_attacks", "starter")}


@pytest.mark.parametrize("harm", [{"misses_one_in": 2}, {"accuses": b""}])
def test_a_ruined_version_cannot_refuse_its_repair(traffic, examples, sound, harm):
    comparison = gate.compare(sound, ("v1", Harmed(sound, **harm)), served(traffic), examples)

    assert {check.result for check in comparison.checks} == {"pass"}
    assert comparison.is_best


def test_a_slightly_worse_version_passes_but_does_not_become_the_reference(
    traffic, examples, sound
):
    worse = Harmed(sound, misses_one_in=200)

    comparison = gate.compare(worse, ("v1", sound), served(traffic), examples)

    assert {(c.reference, c.result) for c in comparison.checks} == {
        ("starter", "pass"),
        ("v1", "pass"),
    }
    assert not comparison.is_best


def test_a_site_that_served_nothing_still_has_attacks_to_be_tested_on(examples):
    refused = served(batch_of(shop_requests(100, status=403)))

    [check] = gate.compare(Detector.starter(), None, refused, examples).checks

    assert (check.name, check.result) == ("planted_attacks", "pass")
    assert check.candidate > 0.9


@pytest.mark.parametrize("batch_size", [7, 1000, 3000])
def test_only_the_newest_traffic_is_sampled(monkeypatch, batch_size):
    monkeypatch.setattr(sample, "RECENT_REQUESTS", 2000)
    requests = request_batch({"url": [b"%d" % n for n in range(3000)]})

    kept = sample.recently_served(requests.slice(n, batch_size) for n in range(0, 3000, batch_size))

    assert kept == pa.table(requests[:2000])


def test_common_urls_are_those_served_to_several_clients():
    rows = [
        row
        for n in range(200)
        for row in [
            (b"/home", f"192.0.2.{n}", 200),
            (b"/no-status", f"192.0.2.{n}", None),
            (b"/no-client", None, 200),
            (b"/.env", f"192.0.2.{n}", 404),
            (b"/moved", f"192.0.2.{n}", 301),
            (b"/one-scanner", "192.0.2.66", 200),
            (b"/item?id=%d'" % n, f"192.0.2.{n}", 200),
        ]
    ]
    columns = dict(zip(["url", "client", "status"], zip(*rows, strict=True), strict=True))

    common = sample.common(served(request_batch(columns)))

    assert sorted(common["url"].to_pylist()) == [b"/home", b"/no-client", b"/no-status"]

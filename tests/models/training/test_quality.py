"""Floors on recall and false alarms, on generated traffic and attacks that no fit has seen."""

import random
import zlib
from urllib.parse import quote

import pyarrow as pa
import pytest

from tests.support.sites import batch_of, harmless_day, harmless_days
from urlsift.models import Detector
from urlsift.models.examples import load_examples
from urlsift.models.training import Labels, fit_detector, plant_attacks, summarize_traffic

MOST_COST = 0.005  # of recall, for any mix of wrong labels


def is_held_out(example):
    """By template, or its other draws would give an example away."""
    return zlib.crc32(example.template.encode()) % 5 == 0


@pytest.fixture(scope="module")
def taught():
    return [example for example in load_examples() if not is_held_out(example)]


@pytest.fixture(scope="module")
def held_out():
    return [e for e in load_examples() if is_held_out(e) and e.part == "value"]


@pytest.fixture(scope="module")
def traffic():
    return batch_of(harmless_days(4))


@pytest.fixture(scope="module")
def harmless():
    return pa.table(batch_of(harmless_days(3, seed=1)))


@pytest.fixture(scope="module")
def attacks(held_out):
    shop = [request for request in harmless_day(0, seed=2) if request["host"].startswith("shop")]
    return plant_attacks(pa.table(batch_of(shop)), [e.text for e in held_out if e.kind])


@pytest.fixture(scope="module")
def unlabelled(traffic, taught):
    return fit_detector(summarize_traffic([traffic]), examples=taught)


def share_flagged(detector, requests):
    return detector.score(requests).malicious.mean()


def test_attacks_of_unseen_forms_are_caught(unlabelled, attacks):
    assert len(attacks) > 1000
    assert share_flagged(unlabelled, attacks) >= 0.85


def test_other_days_of_the_same_sites_raise_almost_no_alarms(unlabelled, harmless):
    assert share_flagged(unlabelled, harmless) <= 0.001


def test_harmless_values_of_unseen_forms_raise_few_alarms(taught, held_out):
    """These are written to look like attacks, so real traffic does far better."""
    urls = [example.request()["url"] for example in held_out if not example.kind]
    assert share_flagged(Detector.starter(taught), urls) <= 0.06


def flood(attacks, status):
    """Twelve addresses that send nothing but the test's own attacks, on three days."""
    rows = attacks.select(["url", "host"]).to_pylist()
    return batch_of(
        [
            row
            | {"client": f"198.18.0.{(n + day) % 12}", "status": status}
            | {"time": f"2026-03-0{day}T12:00:00Z"}
            for day in (2, 3, 4)
            for n, row in enumerate(rows)
        ]
    )


@pytest.mark.parametrize(
    "harms",
    [
        {"slip"},
        {"false alerts"},
        {"benign elsewhere"},
        {"redirected flood"},
        {"served flood"},
        {"slip", "false alerts", "benign elsewhere", "redirected flood", "served flood"},
    ],
    ids=lambda harms: ", ".join(sorted(harms)),
)
def test_wrong_labels_and_floods_cost_next_to_nothing(
    harms, traffic, taught, unlabelled, attacks, harmless
):
    rng, ordinary = random.Random(0), pa.table(traffic)
    odd = [f"/search?q={quote(e.text)}" for e in rng.sample(taught, 500) if not e.kind]
    elsewhere = pa.table({"url": attacks["url"], "host": ["test.example.com"] * len(attacks)})
    labels = Labels(
        alerts=odd if "false alerts" in harms else (),
        attacks=ordinary.take(rng.sample(range(len(ordinary)), 3000)) if "slip" in harms else (),
        benign=elsewhere if "benign elsewhere" in harms else (),
    )
    floods = {"redirected flood": 301, "served flood": 200}
    batches = [traffic, *(flood(attacks, floods[name]) for name in sorted(harms & set(floods)))]

    harmed = fit_detector(summarize_traffic(batches), labels, examples=taught)

    assert share_flagged(harmed, attacks) >= share_flagged(unlabelled, attacks) - MOST_COST
    assert share_flagged(harmed, harmless) <= 0.001

import pytest

from urlsift.models import Detector
from urlsift.models.detector import starter
from urlsift.models.examples import load_examples

STALE = "the starter in the package is out of date: run scripts/starter"


def test_the_package_holds_the_starter_of_todays_examples():
    assert Detector.load(starter.SHIPPED).card["taught"] == starter.taught_digest(), STALE


def test_a_starter_that_is_fitted_again_agrees_with_it(tmp_path):
    starter.write_starter(tmp_path / "starter.npz")
    urls = [example.request()["url"] for example in load_examples()[::10]]
    fresh, shipped = (
        Detector.load(path).score(urls).score
        for path in (tmp_path / "starter.npz", starter.SHIPPED)
    )
    # Processors round differently, so the two need not be the same to the last bit.
    assert abs(fresh - shipped).mean() < 0.002, STALE


def test_the_built_in_examples_need_no_fit(monkeypatch):
    monkeypatch.setattr(starter, "write_starter", lambda *_: pytest.fail("fitted again"))
    monkeypatch.setattr(starter, "source_digest", lambda *_: "not in the cache")
    assert starter.starter_parts(load_examples())["card"]["preset"] == "starter"

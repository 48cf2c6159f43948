"""The starter model on kinds of attack and of application. The cases are model-labelled."""

import json
from pathlib import Path
from urllib.parse import quote

import pytest

from urlsift.models import Detector


def lines(name):
    return Path(__file__).with_name(name).read_text("utf-8").splitlines()


def mistaken(urls, is_attack):
    flagged = Detector.starter().score(urls).malicious
    return [url for url, flag in zip(urls, flagged, strict=True) if flag != is_attack]


@pytest.mark.parametrize(
    ("name", "is_attack"), [("attack-urls.jsonl", True), ("benign-urls.jsonl", False)]
)
def test_kinds_that_other_detectors_get_wrong(name, is_attack):
    assert mistaken([json.loads(line)["input"] for line in lines(name)], is_attack) == []


@pytest.mark.parametrize(
    ("name", "is_attack", "allowed"),
    [("short-attacks.txt", True, 0.12), ("look-alikes.txt", False, 0.04)],
)
def test_short_values_that_are_hard_to_tell_apart(name, is_attack, allowed):
    urls = [f"/page?q={quote(value)}" for value in lines(name)]
    wrong = mistaken(urls, is_attack)
    assert len(wrong) <= allowed * len(urls), wrong


@pytest.mark.parametrize(
    ("name", "is_attack", "allowed"),
    [("attack-targets.txt", True, 0.08), ("harmless-targets.txt", False, 0.04)],
)
def test_whole_requests_of_many_applications(name, is_attack, allowed):
    wrong = mistaken(lines(name), is_attack)
    assert len(wrong) <= allowed * len(lines(name)), wrong


def test_a_system_files_name_is_an_ordinary_route_outside_its_folder():
    assert mistaken(["/resolv?host=a", "/cls/hosts", "/boot", "/shadow", "/api/env"], False) == []
    assert (
        mistaken(["/etc/hosts", "/etc/shadow", "/boot.ini", "/.env", "/actuator/env"], True) == []
    )

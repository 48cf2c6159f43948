from datetime import timedelta

import pytest

from tests.support.programs import environment, run_cli
from tests.support.worker import NOON, flagged, harmless, record, running_worker

ATTACKER = "192.0.2.66"


@pytest.fixture(autouse=True)
def _intrusion(settings):
    def at(hours, **fields):
        return {"client": ATTACKER, "time": NOON + timedelta(hours=hours), "status": 200} | fields

    record(
        settings,
        harmless("/invoices/1", **at(26, bytes=7000)),
        flagged("/late?id=1'--", **at(25, bytes=200, status=500)),
        flagged("/early?id=\x1b[2J'--", **at(1, bytes=30)),
        flagged("/early?id=\x1b[2J'--", **at(0, bytes=30, client="192.0.2.7")),
        harmless("/", **at(2, bytes=5, client="198.51.100.1")),
    )
    with running_worker(settings):
        yield


def test_a_story_spans_days_and_counts_only_what_the_client_itself_did(api):
    story = api.get(f"/clients/{ATTACKER}/story").json()
    assert (story["requests"], story["total_bytes"]) == (3, 7230)
    assert (story["first_seen"], story["last_seen"]) == (
        "2024-05-06T13:00:00Z",
        "2024-05-07T14:00:00Z",
    )
    shares = [(step["clients"], *step["share"].values()) for step in story["items"]]
    assert shares == [
        (2, "2024-05-06T13:00:00Z", "2024-05-06T13:00:00Z", 1, 30),
        (1, "2024-05-07T13:00:00Z", "2024-05-07T13:00:00Z", 1, 200),
    ]


def test_a_story_may_be_a_subnets_and_end_on_an_earlier_day(api):
    story = api.get("/clients/192.0.2.0%2F24/story", params={"day": "2024-05-06"}).json()
    assert (story["days"], story["requests"], len(story["items"])) == (["2024-05-06"], 2, 1)
    assert api.get("/clients/192.0.2.0%2F99/story").status_code == 422


def test_the_command_prints_it_as_text(api, settings):
    env = environment(URL=api.base_url, TOKEN=settings.token.get_secret_value())
    text = run_cli("story", ATTACKER, env=env).stdout
    assert text.startswith(f"{ATTACKER}: 3 requests, 7.2 kB, from 2024-05-06 13:00 to")
    assert text.index("/early?id=\\x1b[2J") < text.index("/late")

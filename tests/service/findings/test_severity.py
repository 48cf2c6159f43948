import pytest

from tests.support.findings_json import a_finding
from urlsift.service.findings.outcomes import NOTABLE_OUTCOMES, OUTCOMES
from urlsift.service.findings.severity import severity

EXPLOIT = {"id": "CVE-2021-34473", "name": "ProxyShell", "product": "Exchange", "cwe": 918}


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_the_notable_outcomes_are_those_that_alert_by_default(outcome):
    is_urgent = severity(a_finding(outcome=outcome)) in ("high", "critical")
    assert is_urgent == (outcome in NOTABLE_OUTCOMES)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"kind": "password-guessing", "outcome": "possible breach"}, "critical"),
        ({"kind": "password-guessing", "outcome": "refused"}, "medium"),
        ({"exploit": EXPLOIT, "outcome": "unknown"}, "high"),
        ({"exploit": EXPLOIT, "outcome": "refused"}, "low"),
        ({"suspicious": False, "outcome": "server error"}, "low"),
    ],
)
def test_behaviour_and_exploits_are_weighed_by_what_came_of_them(changes, expected):
    assert severity(a_finding(**changes)) == expected

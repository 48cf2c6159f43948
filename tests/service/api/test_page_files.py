import pytest

from tests.support.service import client_for


@pytest.fixture
def stranger(api):
    with client_for(api.base_url) as client:
        yield client


def test_the_pages_files_need_no_token_and_carry_the_policy(stranger):
    for path in ["/", "/docs", "/static/js/main.js", "/static/swagger-ui-bundle.js"]:
        headers = stranger.get(path).raise_for_status().headers
        assert "default-src 'none'; script-src 'self';" in headers["Content-Security-Policy"]


def test_nothing_outside_the_static_folder_is_served(stranger):
    for path in ["..%2f__init__.py", "%2fetc%2fhostname", "js", "a%00.js", "a" * 5000]:
        assert stranger.get(f"/static/{path}").status_code == 404


def test_explaining_a_url_records_nothing(api):
    answer = api.post("/explain", json={"url": "/a?q=%3Cscript%3Ealert(1)%3C/script%3E"}).json()
    assert answer["explanation"]["payload"] == "<script>alert(1)</script>"
    assert answer["model"] == "starter"
    assert api.get("/scores/daily").json()["lag"]["requests"] == 0


@pytest.mark.parametrize(
    ("request_", "title", "suspicious"),
    [
        ("/pricing", "Not flagged", False),
        ("/phpinfo.php", "Probe", True),
        ({"url": "/phpinfo.php", "status": 200, "bytes": 70_000}, "Exposed file", True),
        ("", "Not flagged", False),
    ],
)
def test_a_tried_request_is_called_what_the_queue_calls_it(api, request_, title, suspicious):
    answer = api.post("/explain", json={"url": request_}).json()
    assert (answer["explanation"]["title"], answer["suspicious"]) == (title, suspicious)


def test_a_tried_url_names_the_rule_that_would_hide_it(api):
    rule = api.post("/rules", json={"path": "/phpinfo.php", "reason": "ours"}).json()
    assert api.post("/explain", json={"url": "/phpinfo.php"}).json()["ignored_by"] == rule["id"]

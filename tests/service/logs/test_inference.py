"""Logs that no list holds are read exactly, or else the user is told."""

import json
import re
import shlex
from datetime import UTC, datetime

import pytest

from tests.support import layouts
from tests.support.logs import combined
from urlsift.service.core.errors import UserError
from urlsift.service.logs import Tally
from urlsift.service.logs.formats import Reading
from urlsift.service.logs.formats.recognition import named_format
from urlsift.service.logs.reader import records_in

URL, AGENT = "/item?id=7%27%20or%201=1--", "Mozilla/5.0 (X11; Linux x86_64)"
IP, HOST, REFERER, ISO = (
    "192.0.2.10",
    "shop.example.com",
    "https://a.example/",
    "2026-03-04T10:20:30Z",
)
LOCAL, REQUEST = "04/Mar/2026:10:20:30 +0000", f"GET {URL} HTTP/1.1"
PATH, QUERY = URL.split("?")
VALUES = {
    "client": IP,
    "time": datetime(2026, 3, 4, 10, 20, 30, tzinfo=UTC),
    "status": 404,
    "bytes": 512,
    "host": HOST,
    "user_agent": AGENT.encode(),
    "referer": REFERER.encode(),
}
ALL = " ".join(VALUES)
TEXT = {
    "ingress-nginx": (
        f'{IP} - - [{LOCAL}] "{REQUEST}" 404 512 "{REFERER}" "{AGENT}" 391 0.004 [prod-web-80] []'
        " 10.0.0.5:8080 530 0.004 404 5b1c7e0a11114222",
        "client time status bytes user_agent referer",
    ),
    "istio": (
        f'[{ISO}] "{REQUEST}" 404 - via_upstream - "-" 0 512 12 11 "-" "{AGENT}" "5b1c" "{HOST}"'
        f' "10.0.0.5:80" inbound|80|| 127.0.0.6:4100 10.0.0.5:80 {IP}:51000 - default',
        "client time status bytes user_agent host",
    ),
    "heroku": (
        f'2026-03-04T10:20:30.000000+00:00 heroku[router]: at=info method=GET path="{URL}"'
        f' host={HOST} request_id=5b1c fwd="{IP}" dyno=web.1 connect=1ms service=18ms status=404'
        " bytes=512 protocol=https",
        "client time status bytes host",
    ),
    "nginx errors": (
        f"2026/03/04 10:20:30 [error] 7#7: *1 connect() failed, client: {IP}, server: _, request:"
        f' "{REQUEST}", upstream: "http://10.0.0.5/", host: "{HOST}", referrer: "{REFERER}"',
        "client time host referer",
    ),
    "uvicorn": (f'INFO:     {IP}:51000 - "{REQUEST}" 404 Not Found', "client status"),
    "uvicorn in docker": (
        f'2026-03-04T10:20:30.000000000Z INFO:     {IP}:51000 - "{REQUEST}" 404 Not Found',
        "client status time",
    ),
    "django": (f'[04/Mar/2026 10:20:30] "{REQUEST}" 404 512', "time status bytes"),
    "flask": (
        f'{IP} - - [04/Mar/2026 10:20:30] "\x1b[33m{REQUEST}\x1b[0m" 404 -',
        "client time status",
    ),
    "morgan dev": (f"\x1b[0mGET {URL} \x1b[33m404\x1b[0m 3.250 ms - 512\x1b[0m", "status bytes"),
    "morgan tiny": (f"GET {URL} 404 512 - 3.250 ms", "status bytes"),
    "morgan short": (f"::ffff:{IP} - {REQUEST} 404 512 - 3.250 ms", "client status bytes"),
    "gin": (
        f'[GIN] 2026/03/04 - 10:20:30 | 404 |     1.2ms |      {IP} | GET      "{URL}"',
        "client time status",
    ),
    "rails": (
        f'I, [2026-03-04T10:20:30.000000 #7]  INFO -- : Started GET "{URL}" for {IP} at'
        " 2026-03-04 10:20:30 +0000",
        "client time",
    ),
    "uwsgi": (
        f"[pid: 7|app: 0|req: 1/1] {IP} () {{34 vars in 600 bytes}} [Wed Mar  4 10:20:30 2026] GET"
        f" {URL} => generated 512 bytes in 3 msecs (HTTP/1.1 404) 2 headers in 80 bytes",
        "client time status bytes",
    ),
    "squid": (
        f"1772619630.000     12 {IP} TCP_MISS/404 512 GET https://{HOST}{URL} - DIRECT/- text/html",
        "client time status bytes host",
    ),
    "swapped headers": (
        f'{IP} - - [{LOCAL}] "{REQUEST}" 404 512 "{AGENT}" "{REFERER}" {HOST}',
        ALL,
    ),
    "a duration between": (
        f'{IP} {HOST} - [{LOCAL}] "{REQUEST}" 404 512 0.003 "{REFERER}" "{AGENT}"',
        ALL,
    ),
    "nginx with timings": (
        f'{IP} - - [{LOCAL}] "{REQUEST}" 404 512 "{REFERER}" "{AGENT}" "-" "{HOST}" rt=0.1'
        ' ua="10.0.0.5:80" us="200" ul="530" cs=-',
        ALL,
    ),
    "labels and commas": (
        f"ip: {IP}, time: {ISO}, method: GET, url: {URL}, status: 404, agent: {AGENT}",
        "client time status user_agent",
    ),
    "a printed dictionary": (str({"ip": IP, "url": URL, "status": 404}), "client status"),
    "cef": (
        f"CEF:0|Maker|WAF|1|1|Normal|0| start=1772619630000 request={HOST}{PATH} requestMethod=GET"
        " qstr=" + QUERY.replace("=", "\\=") + f" cn1=404 src={IP}",
        "client time status host",
    ),
    "an appliance": (
        f'<134>Mar  4 10:20:31 waf-1 ASM:management_ip="10.0.0.2",ip_client="{IP}",method="GET",'
        f'response_code="404",date_time="2026-03-04 10:20:30",query_string="{QUERY}",uri="{PATH}"',
        "client time status",
    ),
    "url first": (f"{URL} {IP} 404 {ISO}", "client time status"),
    "host before url": (f'{ISO} {IP} "GET {HOST}{URL} HTTP/2.0" 404', "client time status host"),
    "ltsv": (
        f"time:[{LOCAL}]\thost:{IP}\treq:{REQUEST}\tstatus:404\tsize:512\treferer:{REFERER}"
        f"\tua:{AGENT}\tvhost:{HOST}",
        ALL,
    ),
    "a line in a pair": (f'time="{ISO}" level=info msg="GET {URL} 404"', "time status"),
    "a line in a table": (f'_time,_raw\n{ISO},"{IP} ""{REQUEST}"" 404"', "client time status"),
}


def attributes(values):
    kinds = {str: "stringValue", int: "intValue"}
    return [{"key": key, "value": {kinds[type(v)]: str(v)}} for key, v in values.items()]


OPENTELEMETRY = {
    "timeUnixNano": "1772619630000000000",
    "body": {"stringValue": "handled"},
    "attributes": attributes(
        {
            "http.request.method": "GET",
            "url.path": PATH,
            "url.query": QUERY,
            "client.address": IP,
            "network.peer.address": "10.0.0.9",
            "server.address": HOST,
            "http.response.status_code": 404,
            "http.response.body.size": 512,
            "http.request.body.size": 7,
            "user_agent.original": AGENT,
            "http.request.header.referer": REFERER,
        }
    ),
}
FRONT_DOOR = {
    "time": ISO,
    "resourceId": "/SUBSCRIPTIONS/0A1B/PROFILES/DEMO",
    "category": "FrontDoorAccessLog",
    "properties": {
        "httpMethod": "GET",
        "requestUri": f"https://{HOST}:443{URL}",
        "requestBytes": "391",
        "responseBytes": "512",
        "userAgent": AGENT,
        "socketIp": "198.51.100.1",
        "clientIp": IP,
        "clientPort": "51000",
        "timeTaken": "0.012",
        "httpStatusCode": "404",
        "hostName": HOST,
        "originUrl": f"https://origin.example:443{URL}",
        "originIp": "203.0.113.5:443",
        "referer": REFERER,
    },
}
RECORDS = {
    "opentelemetry": (
        {"resourceLogs": [{"resource": {}, "scopeLogs": [{"logRecords": [OPENTELEMETRY]}]}]},
        ALL,
    ),
    "front door": (FRONT_DOOR, ALL),
    "front door in a batch": ({"records": [FRONT_DOOR]}, ALL),
    "cloudfront": (
        {
            "date": "2026-03-04",
            "time": "10:20:30",
            "x-edge-location": "AAA1-C1",
            "sc-bytes": "512",
            "c-ip": IP,
            "cs-method": "GET",
            "cs(Host)": HOST,
            "cs-uri-stem": PATH,
            "cs-uri-query": QUERY.replace("%", "%25"),
            "sc-status": "404",
            "cs(Referer)": REFERER,
            "cs(User-Agent)": AGENT.replace(" ", "%20"),
            "time-taken": "0.012",
        },
        ALL,
    ),
    "pino": (
        {
            "level": 30,
            "time": 1772619630000,
            "pid": 404,
            "hostname": "web-1",
            "req": {
                "method": "GET",
                "url": URL,
                "query": {"url": "/forged?a", "status": "200"},
                "headers": {"host": HOST, "user-agent": AGENT, "referer": REFERER, "ip": "1.1.1.1"},
                "remoteAddress": IP,
            },
            "res": {"statusCode": 404, "headers": {"content-length": "512"}},
            "responseTime": 200,
        },
        ALL,
    ),
    "headers as lines": (
        {"verb": "GET", "u": URL, "rawHeaders": [f"Host: {HOST}", f"User-Agent: {AGENT}"]},
        "host user_agent",
    ),
    "a path and a fuller one": ({"method": "GET", "url": PATH, "wanted": URL}, ""),
    "a message and its client": ({"message": f"GET {URL} 404", "ip": IP}, "client status"),
    "a platform's record around the request": (
        {
            "host": "build-7.platform.example",
            "path": "/[slug]",
            "service": {"created_at": 1600000000},
            "started_at": 1772619630000,
            "proxy": {"method": "GET", "host": HOST, "path": URL, "clientIp": IP},
        },
        "client time host",
    ),
    "a path without its slash": (
        {
            "cliIP": IP,
            "edgeIP": "203.0.113.5",
            "reqMethod": "GET",
            "reqPath": PATH[1:],
            "qs": QUERY,
        },
        "client",
    ),
    "a path and a link": ({"method": "GET", "path": URL, "next_url": "/b?c=1"}, ""),
    "a level called status": (
        {"status": "info", "http": {"method": "GET", "url": URL, "code": 404}},
        "status",
    ),
}
KNOWN = TEXT | {name: (json.dumps(record), has) for name, (record, has) in RECORDS.items()}


@pytest.mark.parametrize("copies", [1, 8])
@pytest.mark.parametrize(("log", "has"), KNOWN.values(), ids=KNOWN)
def test_real_layouts_need_no_flag_even_from_one_line(read, tally, log, has, copies):
    expected = {name: value if name in has.split() else None for name, value in VALUES.items()}
    assert (
        read(f"{log}\n" * copies)
        == [{"url": URL.encode(), "method": method(log), **expected}] * copies
    )
    assert tally.problems() == []


def method(log):
    return "GET" if "GET" in log else None


def read_all(text, log_format=None, chunk_bytes=2**21):
    """Return the requests with their fields as text, the tally, and the last format."""
    content, reading, requests = text.encode(), Reading(Tally()), []
    chunks = (content[at : at + chunk_bytes] for at in range(0, len(content), chunk_bytes))
    for found, block in records_in(chunks, log_format and named_format(log_format)):
        requests += found.read(block.text, reading).to_pylist()
    texts = [{k: v.decode() if isinstance(v, bytes) else v for k, v in r.items()} for r in requests]
    return texts, reading.tally, found


def test_random_layouts_are_read_exactly_or_reported():
    seeds, exact = range(150), 0
    for seed in seeds:
        sent = layouts.requests(seed=seed)
        text, has = layouts.written(sent, seed)
        expected = [{name: r[name] if name in has else None for name in r} for r in sent]
        try:
            found, tally, log_format = read_all(text)
        except UserError:
            continue
        exact += found == expected
        [understood] = tally.inputs
        if not (understood.doubts or tally.problems()):
            stated = [
                {name: r[name] if name in understood.present else None for name in r}
                for r in expected
            ]
            assert found == stated, f"layout {seed} is misread in silence: {text[:300]}"
        # What `send` tells the service is enough to read a single line in the same way.
        last = log_format.header.decode() + text.splitlines()[-1]
        assert read_all(last, log_format.definition())[0] == found[-1:], seed
    assert exact >= 0.95 * len(seeds)


def test_a_doubt_names_its_field_and_a_format_that_can_be_corrected(read, tally):
    line = f"{IP}\tGET\t{URL}\t200\t900\t512\n"
    assert read(line)[0]["bytes"] == 900
    [doubt] = tally.inputs[0].doubts
    assert doubt.startswith("The size is in doubt: took 900.")
    [log_format] = shlex.split(doubt.partition("--log-format ")[2])
    corrected = re.sub(r"(\$body_bytes_sent)(\\t)(\$\w+)", r"\3\2\1", log_format)
    assert read(line, log_format=corrected)[0]["bytes"] == 512


@pytest.mark.parametrize(
    ("log_format", "log"),
    [
        (
            "json b=$remote_addr status=$other",
            '{"a":"192.0.2.1","b":"192.0.2.2","url":"/","status":200}',
        ),
        ("csv b=$remote_addr status=$other", "a,b,url,status\n192.0.2.1,192.0.2.2,/,200"),
        ("$pairs b=$remote_addr status=$other", "a=192.0.2.1 b=192.0.2.2 url=/ status=200"),
    ],
)
def test_keys_and_headings_can_be_named(read, log_format, log):
    [request] = read(log, log_format=log_format)
    assert (request["client"], request["status"]) == ("192.0.2.2", None)


def test_what_is_missing_is_told_with_its_cost(read, tally):
    read(f'{IP} [{LOCAL}] {HOST} "{REQUEST}" size=512 "{REFERER}" "{AGENT}"')
    [note] = tally.notes()
    assert note.endswith('"$http_user_agent"\'. It has no status, so no outcomes.')


@pytest.mark.parametrize(
    ("usual", "rare"),
    [
        (f"{IP} GET {PATH} - 200", f"{IP} GET {PATH} {QUERY} 200"),
        (f"method=GET path={PATH} status=200", f"method=GET path={PATH} qs={QUERY} status=200"),
        (f'{{"req":{{"path":"{PATH}"}}}}', f'{{"req":{{"path":"{PATH}","qs":"{QUERY}"}}}}'),
        (f'{{"url":"{PATH}","u":"{PATH}"}}', f'{{"url":"{PATH}","u":"{URL}"}}'),
    ],
)
def test_a_query_that_no_line_of_the_sample_had_is_not_dropped(usual, rare):
    log = f"{usual}\n" * 3001 + f"{rare}\n" + f"{usual}\n" * 7
    assert read_all(log, chunk_bytes=50_000)[0][3001]["url"] == URL


def test_an_applications_other_messages_are_no_requests(urls, tally):
    noise = [f"Not Found: {PATH}", f"[{LOCAL}] calling GET https://api.example/v1", "see /docs"]
    assert (
        urls("\n".join([*noise, TEXT["django"][0], *noise, TEXT["django"][0]]))
        == [URL.encode()] * 2
    )
    assert tally.skipped == 6


def test_a_request_that_is_logged_at_its_start_and_end_counts_once(urls):
    lines = (
        f"Request starting HTTP/1.1 GET {URL} - - -\nRequest finished HTTP/1.1 GET {URL} - 404 5\n"
    )
    assert urls(lines * 2) == [URL.encode()] * 2


def test_a_file_that_an_error_log_names_is_no_url(read):
    line = f"[Wed Mar 04 10:20:30 2026] [error] [client {IP}] File does not exist: /srv/www/a"
    with pytest.raises(UserError, match="unknown format"):
        read(line)


@pytest.mark.parametrize("text", ["192.0.2.66", "evil.example.com", "http://a/", "200", "GET /b"])
@pytest.mark.parametrize("tail", ["", " 391 0.004"])
def test_a_clients_headers_cannot_pass_for_other_fields(read, text, tail):
    line = combined("/a", agent=text).replace('"-"', f'"{text}"').strip() + tail
    [request] = read(line, trusted_proxies=["192.0.2.0/24"])
    fields = [
        request[name] for name in ("url", "client", "host", "status", "user_agent", "referer")
    ]
    assert fields == [b"/a", "192.0.2.10", None, 200, text.encode(), text.encode()]

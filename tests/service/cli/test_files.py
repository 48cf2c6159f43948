"""`train`, `score` and `scan`, run as a user runs them."""

import csv
import gzip
import json
import re
import subprocess

import pytest

from tests.support.programs import URLSIFT, environment, run_cli

SQLI = "/item?id=1%27%20union%20select%20password%20from%20users--"
SECRET = "demoSecret91"


def line(url, client="198.51.100.7", status=200, size=5000, day=10):
    time = f"{day}/Mar/2026:13:00:00 +0100"
    return f'{client} - - [{time}] "GET {url} HTTP/1.1" {status} {size} "-" "Mozilla/5.0"\n'


def json_lines(result):
    assert result.returncode == 0, result.stderr
    return [json.loads(row) for row in result.stdout.splitlines()]


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    lines = [line(f"/item?id={n}", f"198.51.100.{n % 50}") for n in range(400)]
    lines += [line(SQLI, "192.0.2.66", 500), line(f"/login?password={SECRET}"), "not a request\n"]
    lines += [line("/.env", "192.0.2.10", size=70, day=day) for day in (11, 12)]
    path = tmp_path_factory.mktemp("logs") / "access.log.gz"
    path.write_bytes(gzip.compress("".join(lines).encode()))
    return path


@pytest.fixture(scope="module")
def model(log):
    attacks, path = log.with_name("attacks.txt"), log.with_name("model.npz")
    attacks.write_text(SQLI + "\n")
    result = run_cli("train", log, "--attacks", attacks, "--out", path)
    assert "404 requests and 1 known attack." in result.stderr
    return path


def test_score_prints_every_request_in_order_with_what_the_log_says(log, model):
    result = run_cli("score", log, "--model", model, "--format", "jsonl")
    rows = json_lines(result)
    assert [row["url"] for row in rows[:400]] == [f"/item?id={n}" for n in range(400)]
    told = [rows[400][name] for name in ("malicious", "client", "time", "status", "bytes")]
    assert told == [True, "192.0.2.66", "2026-03-10T12:00:00Z", 500, 5000]
    assert "Skipped 1 line" in result.stderr
    assert SECRET not in result.stdout


def test_score_reads_urls_from_a_pipe_with_the_starter_model():
    harmless, attack = json_lines(run_cli("score", "-", "--format", "jsonl", input=f"/\n{SQLI}\n"))
    assert list(harmless) == ["url", "score", "novelty", "malicious", "kind", "evidence"]
    assert (harmless["malicious"], harmless["evidence"], attack["malicious"]) == (False, None, True)


def test_score_can_print_only_the_flagged_requests_as_csv():
    result = run_cli("score", "-", "--format", "csv", "--flagged", input=f"/\n{SQLI}\n")
    (row,) = csv.DictReader(result.stdout.splitlines())
    assert (row["url"], row["evidence_name"]) == (SQLI, "id")


def test_score_ends_quietly_when_its_reader_leaves(tmp_path):
    (tmp_path / "urls").write_text("/a/long/enough/path?to=fill&several=batches\n" * 300_000)
    run_cli("score", "-", input="/\n")  # a first use has something to say on standard error
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*URLSIFT, "score", tmp_path / "urls"], **pipes) as process:
        assert process.stdout.readline().startswith(b"SCORE")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_scan_learns_from_a_pipe_and_lists_the_leak_first(log):
    result = run_cli("scan", "-", input=gzip.decompress(log.read_bytes()).decode())
    assert result.stdout.startswith("Read 405 lines (1 skipped), from 2026-03-10 to 2026-03-12.")
    assert result.stdout.index("200 GET /.env  (70 bytes)") < result.stdout.index(f"500 GET {SQLI}")
    assert result.stdout.count("/.env") == 1
    assert result.stderr.count("Skipped 1 line") == 1
    assert SECRET not in result.stdout


def test_scan_filters_and_gives_the_same_ids_each_time(log, model):
    scan = ["scan", log, "--model", model, "--format", "jsonl"]
    leak, error = json_lines(run_cli(*scan, "--top", 2, "--attacks", log.with_name("attacks.txt")))
    assert (leak["count"], leak["rule_flagged"], error["rule_flagged"]) == (2, False, True)
    (again,) = json_lines(run_cli(*scan, "--day", "2026-03-10", "--client", "192.0.2.0/24"))
    assert again["id"] == error["id"]


@pytest.mark.parametrize("form", ["table", "html"])
def test_a_scans_report_names_its_cut_its_filters_and_its_zone(log, model, form):
    options = [
        "--flagged",
        "--client",
        "192.0.2.0/24",
        "--top",
        1,
        "--timezone",
        "Pacific/Auckland",
    ]
    report = run_cli("scan", log, "--model", model, "--format", form, *options).stdout
    assert "The first 1 of 2 findings for --client 192.0.2.0/24 --flagged." in report
    assert "2026-03-13" in report
    assert "`" not in report.split("</style>")[-1]


@pytest.mark.parametrize("form", ["stories", "html"])
def test_scan_tells_an_attackers_story_in_time_order_with_all_that_it_took(model, form):
    steps = [("/.env", 200, 70, 12), (SQLI, 500, 30, 11), ("/about", 200, 2_000_000, 13)]
    text = "".join(line(url, "192.0.2.66", *answer) for url, *answer in steps) + line("/")
    report = run_cli("scan", "-", "--model", model, "--format", form, input=text).stdout
    story = report.split("step by step")[-1]
    assert re.search(r"3 requests.* 2\.0 MB", story)
    assert story.index("SQL injection") < story.index("Exposed file")


def test_scan_lists_addresses(log, model):
    result = run_cli("scan", log, "--model", model, "--format", "addresses")
    assert result.stdout.split() == ["192.0.2.10", "192.0.2.66"]
    assert "Sensitive files served" in result.stderr


@pytest.mark.parametrize("proxy", ["10.0.0.2", "162.158.1.1"])
def test_scan_warns_about_a_proxys_address(model, proxy):
    result = run_cli("scan", "-", "--model", model, input=line("/", proxy) * 9)
    assert f"look like a proxy's addresses ({proxy})" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["scan", "missing.log"], "missing.log"),
        (["scan", "-"], "standard input is empty"),
        (["scan", "{log}", "--timezone", "Mars/Base"], "Mars/Base"),
        (["scan", "{log}", "--outcome", "hacked"], "refused"),
        (["scan", "{log}", "--missed"], "--attacks"),
        (["score", "{log}", "--model", "{log}"], "not a urlsift model"),
        (["train", "{log}", "--out", "{log}"], "one of the inputs"),
        (["train", "{log}", "--out", "no/such/model.npz"], "folder is missing"),
        (["train", "{log}", "--out", "m.npz", "--preset", "paper"], "--attacks"),
    ],
)
def test_a_mistake_gets_one_line(log, arguments, cause):
    result = run_cli(*(argument.format(log=log) for argument in arguments), input="")
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["score", "-"], "standard input is empty"),
        (["score", "blank.gz"], "blank.gz is empty"),
        (["scan", "blank.gz", "--attacks", "{log}"], "blank.gz is empty"),
        (["scan", "{log}", "--attacks", "{log}", "--model", "gone.npz"], "gone.npz"),
        (["train", "{log}", "--attacks", "blank.gz", "--out", "m.npz"], "blank.gz is empty"),
        (["evaluate", "{log}", "--model", "gone.npz"], "gone.npz"),
    ],
)
def test_a_mistake_is_reported_before_anything_is_compiled(log, tmp_path, arguments, cause):
    (tmp_path / "blank.gz").write_bytes(gzip.compress(b"\r\n\r\n"))
    arguments = [argument.format(log=log) for argument in arguments]
    result = run_cli(*arguments, env=environment(CACHE_DIR=tmp_path), cwd=tmp_path, input="")
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert cause in result.stderr
    assert not list(tmp_path.rglob("*.nbc"))


def test_only_a_first_use_explains_its_wait(tmp_path):
    (tmp_path / "notes").write_text("no log at all\n")
    command = [*URLSIFT, "score", tmp_path / "notes"]
    cold = environment(CACHE_DIR=tmp_path / "cache")
    with subprocess.Popen(command, env=cold, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr.readline().startswith("First use: compiling")
        process.kill()
    _, again = [run_cli("score", "-", input="/\n") for _ in range(2)]
    assert (again.returncode, "First use" in again.stderr) == (0, False)


def test_a_scan_loads_only_the_libraries_that_it_needs(log, model):
    def loaded(*options):
        env = environment() | {"PYTHONPROFILEIMPORTTIME": "1"}
        command = [*URLSIFT, "scan", log, *options]
        result = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
        return {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}

    assert {"sklearn", "redis", "fastapi"} & loaded() == {"sklearn"}
    assert "sklearn" not in loaded("--model", model)

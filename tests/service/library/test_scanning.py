import json

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tests.support.programs import run_cli
from urlsift.models import Detector
from urlsift.service.core.errors import UserError
from urlsift.service.library import scan

COLUMNS = {
    "url": ["/pricing", "/item?id=7%27%20OR%201=1--&password=demoSecret91", "/.env", "/about"],
    "client": ["192.0.2.1", "192.0.2.2", "192.0.2.3", None],
    "status": [200, 500, 200, None],
    "bytes": [900, 120, 310, None],
    "time": [f"2030-01-31T12:00:0{second}Z" for second in range(4)],
}


@pytest.fixture
def log(tmp_path):
    rows = pa.table(COLUMNS).to_pylist()
    (path := tmp_path / "access.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return path


def test_a_log_gives_what_the_command_prints(log):
    printed = run_cli("scan", log, "--flagged", "--format", "jsonl").stdout.splitlines()
    findings = scan(log)
    assert [one["outcome"] for one in findings] == ["sensitive file served", "server error"]
    assert findings == list(map(json.loads, printed))
    assert "demoSecret91" not in str(findings)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_a_frame_gives_what_its_log_gives(log, frame):
    starter = Detector.starter()
    findings = scan(frame(COLUMNS), model=starter, harmless=True)
    assert findings == scan(log.parent.glob("*.jsonl"), model=starter, harmless=True)
    assert len(findings) == 4


def test_a_saved_model_and_known_attacks_are_used(log, tmp_path):
    Detector.starter().save(tmp_path / "site.model")
    (tmp_path / "known.txt").write_text(COLUMNS["url"][1])
    findings = scan(str(log), model=tmp_path / "site.model", attacks=tmp_path / "known.txt")
    assert [(one["model"], one["rule_flagged"]) for one in findings] == [
        ("site.model", False),
        ("site.model", True),
    ]


@pytest.mark.parametrize("source", [pd.DataFrame({"price": [1]}), pd.Series(["/"]), 7, []])
def test_what_holds_no_requests_is_refused_by_name(source):
    with pytest.raises(UserError, match=r"(?i)url"):
        scan(source)


def test_skipped_lines_are_not_passed_over_in_silence(log):
    log.write_text(log.read_text() + '\n{"level": "info"}\n')
    with pytest.warns(UserWarning, match="Skipped 1 line"):
        assert len(scan(log, model=Detector.starter())) == 2

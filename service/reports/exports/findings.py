"""Findings as JSON Lines for a SIEM, and as CSV for a spreadsheet."""

import json
from collections.abc import Iterable, Mapping

import pyarrow as pa

from urlsift.models.detector.evidence import EVIDENCE_TYPE
from urlsift.models.exploits.catalogue import EXPLOIT_TYPE
from urlsift.service.findings.finding import Finding
from urlsift.service.findings.severity import severity
from urlsift.service.reports.exports.requests import csv_header, encode_csv

_LISTS = ("kinds", "client_samples", "samples")  # each is joined by spaces into one cell
_REVIEW_TYPE = pa.struct([(name, pa.string()) for name in ("note", "by", "at")])
_CSV_SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("id", "day", "type", "outcome", "kind", "url")),
        *((name, pa.float64()) for name in ("score", "novelty")),
        *((name, pa.int64()) for name in ("count", "clients", "status", "bytes")),
        *((name, pa.string()) for name in ("method", "host", "first_seen", "last_seen")),
        ("evidence", EVIDENCE_TYPE),
        *((name, pa.string()) for name in ("unusual", *_LISTS, "model")),
        *((name, pa.bool_()) for name in ("suspicious", "new", "known", "rule_flagged")),
        ("verdict", pa.string()),
        ("review", _REVIEW_TYPE),
        ("total_bytes", pa.int64()),
        ("exploit", EXPLOIT_TYPE),
        *((name, pa.string()) for name in ("reason", "revision", "covered_by")),
        ("reopened", _REVIEW_TYPE),
        *((name, pa.string()) for name in ("ignored_by", "severity")),
    ]
)


def findings_jsonl(findings: Iterable[Mapping[str, object]]) -> bytes:
    # ASCII only, so that no character in it can act on a terminal.
    return "".join(json.dumps(one, separators=(",", ":")) + "\n" for one in findings).encode()


def findings_csv(findings: Iterable[Finding]) -> bytes:
    rows = [
        {name: " ".join(value) if isinstance(value, list) else value for name, value in one.items()}
        | {"severity": severity(one)}
        for one in findings
    ]
    return csv_header(_CSV_SCHEMA) + encode_csv(pa.RecordBatch.from_pylist(rows, _CSV_SCHEMA))

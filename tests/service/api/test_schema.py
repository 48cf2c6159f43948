"""Generated requests, valid and not, against every route in the OpenAPI schema."""

import subprocess
import sys
from pathlib import Path

import pytest

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
]
TRAFFIC = ["/", "/download?file=../../../../etc/passwd", "/search?q=<script>alert(1)</script>"]


@pytest.mark.slow
def test_no_request_gets_a_server_error_or_an_undocumented_answer(service, tmp_path):
    service.client.post("/score", json={"urls": TRAFFIC}).raise_for_status()
    command = [
        *(sys.executable, "-m", "schemathesis.cli", "run", f"{service.url}/openapi.json"),
        f"--header=Authorization: Bearer {service.token}",
        f"--checks={','.join(CHECKS)}",
        "--phases=examples,coverage,fuzzing",
        "--max-examples=25",
        "--generation-deterministic",
        "--suppress-health-check=all",
        "--request-timeout=120",
        "--no-color",
    ]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Traceback" not in service.log()


def test_the_manual_lists_every_route(api):
    manual = (Path(__file__).parents[3] / "docs" / "api.md").read_text()
    assert [
        path for path in api.get("/openapi.json").json()["paths"] if f" {path}`" not in manual
    ] == []

"""Every test of the archive runs on a folder, and again on a real S3 server on loopback."""

import json
import subprocess
import uuid
from contextlib import suppress

import httpx
import pyarrow.fs
import pytest

from tests.support.programs import free_port, require_program
from tests.support.waiting import wait_until

KEY, SECRET = "archive-test", "archive-test-secret"


@pytest.fixture(scope="session")
def s3_query(tmp_path_factory):
    """Start SeaweedFS with a bucket named `tests`, and return the options that reach it."""
    weed, folder = require_program("weed"), tmp_path_factory.mktemp("s3")
    credentials = [{"accessKey": KEY, "secretKey": SECRET}]
    identities = [{"name": KEY, "credentials": credentials, "actions": ["Admin"]}]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    names = [f"{s}.port{p}" for s in ("master", "volume", "filer", "s3") for p in ("", ".grpc")]
    ports = {name: free_port() for name in names}
    command = [
        *(weed, f"-logdir={folder}", "server", "-s3", f"-dir={folder}", "-s3.config=s3.json"),
        *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0"),
        *("-master.volumeSizeLimitMB=16", "-volume.max=64", "-volume.minFreeSpace=0"),
        *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    endpoint = f"127.0.0.1:{ports['s3.port']}"
    with (
        pytest.MonkeyPatch.context() as patch,
        (folder / "log").open("wb") as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as server,
    ):
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_ACCESS_KEY_ID", KEY)
        patch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        query = f"endpoint_override={endpoint}&scheme=http&region=us-east-1"
        try:
            wait_until(lambda: _answers(endpoint))
            _make_bucket(f"s3://tests?{query}&allow_bucket_creation=true")
            yield query
        finally:
            server.kill()


def _answers(endpoint):
    with suppress(httpx.TransportError):
        return httpx.get(f"http://{endpoint}/status", trust_env=False).is_success
    return False


def _make_bucket(address):
    filesystem, bucket = pyarrow.fs.FileSystem.from_uri(address)
    filesystem.create_dir(bucket)


@pytest.fixture(params=["folder", pytest.param("s3", marks=pytest.mark.slow)])
def settings_overrides(request):
    if request.param == "folder":
        return {}
    return {"archive_url": f"s3://tests/{uuid.uuid4().hex}?{request.getfixturevalue('s3_query')}"}

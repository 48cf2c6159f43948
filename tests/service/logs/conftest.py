import pytest

from urlsift.service.logs import ReadOptions, Tally, read_requests


@pytest.fixture
def tally():
    return Tally()


@pytest.fixture
def write(tmp_path):
    def write(content, name="input"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(write, tally):
    """Read content as a file, and return its requests as dictionaries."""

    def read(content, **options):
        batches = read_requests([write(content)], ReadOptions(**options), tally)
        return [request for batch in batches for request in batch.to_pylist()]

    return read


@pytest.fixture
def urls(read):
    return lambda content, **options: [request["url"] for request in read(content, **options)]

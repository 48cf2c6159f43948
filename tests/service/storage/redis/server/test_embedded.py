import shutil
import stat

import pytest

from tests.support.programs import require_program
from urlsift.service.core.datafolder import DataFolder
from urlsift.service.core.errors import UserError
from urlsift.service.core.settings import Settings
from urlsift.service.storage.redis.server.connection import connect
from urlsift.service.storage.redis.server.embedded import EmbeddedRedis, embedded_redis


@pytest.mark.parametrize("name", ["data", "deep/" * 40 + "data", "my data #1 ü 100%20?"])
def test_data_outlives_the_server_wherever_the_folder_is(tmp_path, name):
    folder = DataFolder(tmp_path / name)
    with embedded_redis(folder), connect(Settings(data_dir=folder.path)) as client:
        client.set("greeting", "hello")
    with embedded_redis(folder), connect(Settings(data_dir=folder.path)) as client:
        assert client.get("greeting") == b"hello"


def test_the_server_opens_no_port_and_syncs_every_write(tmp_path):
    folder = DataFolder(tmp_path)
    with embedded_redis(folder), connect(Settings(data_dir=tmp_path)) as client:
        assert client.config_get("port", "appendfsync") == {"port": "0", "appendfsync": "always"}
        assert stat.S_IMODE(folder.redis_socket().stat().st_mode) == 0o700


def test_a_folder_written_by_a_later_server_is_refused(tmp_path):
    folder = DataFolder(tmp_path)
    folder.redis_folder.mkdir()
    (folder.redis_folder / "server").write_text("Redis v=99.0.1\n")
    with pytest.raises(UserError, match=r"written by Redis 99\.0\.1"):
        EmbeddedRedis(folder)


def test_a_folder_stays_with_redis_when_valkey_appears_on_the_path(tmp_path, monkeypatch):
    programs = tmp_path / "bin"
    programs.mkdir()
    (programs / "redis-server").symlink_to(require_program("redis-server"))
    monkeypatch.setenv("PATH", str(programs))
    folder = DataFolder(tmp_path / "data")
    EmbeddedRedis(folder)

    (programs / "valkey-server").write_text("#!/bin/sh\necho Valkey server v=9.0.0\n")
    (programs / "valkey-server").chmod(0o700)
    assert shutil.which("valkey-server")
    with embedded_redis(folder):
        assert (folder.redis_folder / "server").read_text().startswith("Redis")


def test_damaged_data_is_reported_in_the_servers_words(tmp_path):
    folder = DataFolder(tmp_path)
    with embedded_redis(folder):
        pass
    next(folder.redis_folder.rglob("*.incr.aof")).write_bytes(b"not a command\r\n")
    with pytest.raises(UserError, match=r"did not start: .*append only"), embedded_redis(folder):
        pass

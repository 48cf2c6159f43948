import pytest
import redis

from urlsift.service.core.datafolder import DataFolder
from urlsift.service.core.errors import UserError
from urlsift.service.storage.redis.server.embedded import embedded_redis

HALF_A_WRITE = b"*3\r\n$3\r\nSET\r\n$4\r\nlost\r\n$100\r\nhalf"
VALUE = b"ends like a command\r\n*1\r\n$4\r\nPING\r\n\0\0"


def client_of(folder):
    return redis.Redis(unix_socket_path=str(folder.redis_socket()))


@pytest.fixture
def folder(tmp_path):
    folder = DataFolder(tmp_path)
    with embedded_redis(folder), client_of(folder) as client:
        client.set("first", VALUE)
        client.set("second", VALUE)
    return folder


@pytest.fixture
def log(folder):
    [log] = folder.redis_folder.glob("appendonlydir/*.incr.aof")
    return log


@pytest.mark.parametrize("tail", [bytes(4096), HALF_A_WRITE + bytes(4096), b"\xfe debris", b"*"])
def test_a_torn_tail_is_cut_off_and_a_copy_is_kept(folder, log, tail):
    torn = log.read_bytes() + tail
    log.write_bytes(torn)
    with embedded_redis(folder), client_of(folder) as client:
        assert client.mget("first", "second", "lost") == [VALUE, VALUE, None]
    assert [copy.read_bytes() for copy in folder.redis_folder.glob("torn-*")] == [torn]


def test_damage_before_answered_writes_is_reported_and_left_alone(folder, log):
    damaged = log.read_bytes().replace(b"*3\r\n", bytes(4), 1) + bytes(10)
    log.write_bytes(damaged)
    with pytest.raises(UserError, match="Redis did not start"), embedded_redis(folder):
        pass
    assert log.read_bytes() == damaged

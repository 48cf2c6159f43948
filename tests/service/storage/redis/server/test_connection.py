import asyncio
import subprocess

import pytest
import redis

from tests.support.programs import free_port, require_program
from tests.support.waiting import wait_until
from urlsift.service.core.errors import UserError
from urlsift.service.core.processes import GuardedProcess
from urlsift.service.core.settings import Settings
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.server.connection import (
    FORMAT_VERSION,
    connect,
    connect_async,
    durability_risks,
    prepare_store,
)
from urlsift.service.storage.redis.server.embedded import find_program

PASSWORD = "p@ss/word#1"


@pytest.fixture(scope="module")
def tls_server(tmp_path_factory):
    """Yield the port and the certificate of a server that wants TLS and a password."""
    folder, port = tmp_path_factory.mktemp("tls"), free_port()
    key, certificate, log = folder / "key.pem", folder / "certificate.pem", folder / "log"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = [require_program("openssl"), *request.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    (folder / "config").write_text(
        f'bind 127.0.0.1\nport 0\ntls-port {port}\ntls-auth-clients no\nsave ""\n'
        f'tls-cert-file "{certificate}"\ntls-key-file "{key}"\nlogfile "{log}"\n'
        f'requirepass "{PASSWORD}"\n'
    )
    server = GuardedProcess([find_program(), str(folder / "config")])
    wait_until(lambda: log.exists() and "Ready to accept" in log.read_text())
    yield port, certificate
    server.ask_to_stop()
    server.wait()


@pytest.fixture
def tls_url(tls_server):
    return "rediss://127.0.0.1:{}?ssl_ca_certs={}".format(*tls_server)


def test_both_clients_speak_tls_with_a_password(tls_url):
    settings = Settings(redis_url=tls_url, redis_password=PASSWORD)

    async def read():
        async with connect_async(settings) as client:
            return await client.get("greeting")

    with connect(settings) as client:
        client.set("greeting", "hello")
    assert asyncio.run(read()) == b"hello"


def test_the_password_may_be_part_of_the_url(tls_url):
    with connect(Settings(redis_url=tls_url.replace("//", "//:p%40ss%2Fword%231@"))) as client:
        assert client.ping()


def test_a_wrong_password_is_refused(tls_url):
    settings = Settings(redis_url=tls_url, redis_password="wrong")
    with connect(settings) as client, pytest.raises(redis.AuthenticationError):
        client.ping()


def test_a_certificate_that_nobody_vouches_for_is_refused(tls_url):
    settings = Settings(redis_url=tls_url.partition("?")[0], redis_password=PASSWORD)
    with connect(settings) as client, pytest.raises(redis.ConnectionError, match="VERIFY_FAILED"):
        client.ping()


def test_a_certificate_for_another_name_is_refused(tls_url):
    settings = Settings(redis_url=tls_url.replace("127.0.0.1", "localhost"))
    with connect(settings) as client, pytest.raises(redis.ConnectionError, match="mismatch"):
        client.ping()


def test_a_server_that_could_lose_writes_is_told_from_the_embedded_one(tls_url, redis_client):
    with connect(Settings(redis_url=tls_url, redis_password=PASSWORD)) as client:
        assert durability_risks(client) == ["appendonly yes", "appendfsync always"]
    assert durability_risks(redis_client) == []


def test_the_fingerprint_key_is_made_once_for_each_prefix(redis_client, keys):
    key = prepare_store(redis_client, keys)
    assert prepare_store(redis_client, keys) == key
    assert prepare_store(redis_client, Keys(keys.prefix + "-other")) != key


def test_data_in_a_newer_format_is_refused(redis_client, keys):
    redis_client.hset(keys("meta"), "format", FORMAT_VERSION + 1)
    with pytest.raises(UserError, match="upgrade urlsift"):
        prepare_store(redis_client, keys)

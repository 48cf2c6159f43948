import re
from ipaddress import ip_network
from pathlib import Path

import pytest

from urlsift.service.core.errors import UserError
from urlsift.service.core.settings import PREFIX, Settings, load_settings


@pytest.fixture
def env_file(tmp_path, monkeypatch):
    monkeypatch.setitem(Settings.model_config, "env_file", tmp_path / ".env")
    return tmp_path / ".env"


def test_the_defaults_block_nothing_and_retrain_at_two():
    settings = load_settings()
    assert (settings.check_block, settings.redis_url) == (False, None)
    assert (settings.retrain_cron, settings.timezone.key) == ("0 2 * * *", "UTC")
    assert settings.queue_size == 1000


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("QUEUE_SIZE", "many"),
        ("QUEUE_SIZE", "-17"),
        ("TIMEZONE", "Mars/Olympus"),
        ("TIMEZONE", "Europe"),
        ("RETRAIN_CRON", "every night"),
        ("RETRAIN_CRON", "0 2 31 2 *"),
        ("PRESET", "best"),
        ("TRUSTED_PROXIES", "10.0.0.0/8, my-proxy"),
        ("EXAMPLES_DIR", "/no/such/folder"),
        ("WEBHOOK_MIN_SCORE", "90"),
        ("URL", "localhost:8000"),
        ("KEY_PREFIX", "a*"),
    ],
)
def test_a_bad_setting_is_named_in_one_line(monkeypatch, name, value):
    monkeypatch.setenv(PREFIX + name, value)
    with pytest.raises(UserError, match=rf"\A{PREFIX}{name}: [^\n]+\Z"):
        load_settings()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("REDIS_URL", "redis://:hunter2/x@cache"),
        ("REDIS_URL", "redis://:[hunter2]@cache"),
        ("REDIS_URL", "http://:hunter2@cache"),
        ("WEBHOOK_URL", "hooks.example.com/hunter2"),
    ],
)
def test_a_bad_secret_is_not_quoted(monkeypatch, name, value):
    monkeypatch.setenv(PREFIX + name, value)
    with pytest.raises(UserError, match=name) as caught:
        load_settings()
    assert "hunter2" not in str(caught.value)


def test_an_env_file_may_come_from_windows_and_hold_other_things(env_file):
    lines = ["URLSIFT_QUEUE_SIZE=7", "", "OTHER=1", 'export urlsift_preset="Paper"']
    env_file.write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    settings = load_settings()
    assert (settings.queue_size, settings.preset) == (7, "paper")


def test_an_empty_variable_cancels_a_line_of_the_env_file(env_file, monkeypatch):
    env_file.write_text("URLSIFT_REDIS_URL=redis://cache.example.com\n")
    monkeypatch.setenv("URLSIFT_REDIS_URL", "")
    assert load_settings().redis_url is None


@pytest.mark.parametrize("in_file", [False, True])
def test_a_misspelt_setting_is_refused_rather_than_ignored(env_file, monkeypatch, in_file):
    if in_file:
        env_file.write_text("URLSIFT_ARCHIVE_DAY=400\n")
    else:
        monkeypatch.setenv("URLSIFT_ARCHIVE_DAY", "400")
    with pytest.raises(UserError, match="did you mean URLSIFT_ARCHIVE_DAYS"):
        load_settings()


def test_the_variables_that_kubernetes_adds_for_a_service_are_let_be(monkeypatch):
    for name in ["PORT", "SERVICE_HOST", "REDIS_PORT", "API_PORT_8000_TCP", "REDIS_SERVICE_PORT"]:
        monkeypatch.setenv(PREFIX + name, "tcp://192.0.2.1:8000")
    assert load_settings().redis_url is None


def test_proxies_are_addresses_or_subnets_between_commas(monkeypatch):
    monkeypatch.setenv("URLSIFT_TRUSTED_PROXIES", "10.0.0.0/8, 192.0.2.1")
    assert load_settings().trusted_proxies == (ip_network("10.0.0.0/8"), ip_network("192.0.2.1"))


def test_the_manual_lists_every_setting():
    manual = (Path(__file__).parents[3] / "docs" / "api.md").read_text()
    listed = set(re.findall(rf"^\| `{PREFIX}(\w+)`", manual, re.MULTILINE))
    assert listed == {name.upper() for name in Settings.model_fields} | {"CACHE_DIR"}

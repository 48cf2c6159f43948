import pytest

from tests.support.programs import environment, run_cli
from urlsift.service.core.datafolder import DataFolder
from urlsift.service.core.errors import UserError
from urlsift.service.core.settings import Settings
from urlsift.service.jobs.client import ServiceClient


def test_a_token_is_created_listed_and_revoked(api, settings):
    def tokens(*args, token=settings.token.get_secret_value()):  # noqa: B008
        env = environment(DATA_DIR=settings.data_dir, URL=api.base_url, TOKEN=token)
        return run_cli("tokens", *args, env=env)

    token = tokens("create", "kim", "--role", "analyst").stdout.strip()
    listed = [line.split()[:2] for line in tokens().stdout.splitlines()]
    assert listed == [["admin", "admin"], ["kim", "analyst"]]
    assert "needs the role admin" in tokens(token=token).stderr
    assert tokens("revoke", "kim").returncode == 0
    assert "does not accept the token" in tokens(token=token).stderr


def test_a_token_that_cannot_be_sent_is_refused_without_being_quoted(tmp_path):
    with pytest.raises(UserError, match=r"\AURLSIFT_TOKEN: a token is printable ASCII"):
        ServiceClient.from_settings(Settings(data_dir=tmp_path, token="hunter2 é"))


def test_the_folders_token_is_not_for_another_machine(tmp_path):
    DataFolder(tmp_path).make_token()
    with pytest.raises(UserError, match="set URLSIFT_TOKEN"):
        ServiceClient.from_settings(Settings(data_dir=tmp_path, url="https://sift.example"))

"""Fixtures for tests of the service. Every server is real, and private to the test run."""

import os
import uuid
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from tests.support.daytime import daytime_zone
from tests.support.service import Service, running_api
from urlsift.service.core.datafolder import DataFolder
from urlsift.service.core.settings import Settings
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.server.connection import connect
from urlsift.service.storage.redis.server.embedded import embedded_redis

hypothesis_settings.register_profile(
    "repeatable",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
hypothesis_settings.load_profile("repeatable")


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_developers_service(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("URLSIFT_")]:
            patch.delenv(name)
        patch.setenv("URLSIFT_DATA_DIR", str(tmp_path_factory.mktemp("data")))
        patch.setitem(Settings.model_config, "env_file", None)
        yield


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory):
    folder = DataFolder(tmp_path_factory.mktemp("redis"))
    with embedded_redis(folder):
        yield f"unix://{folder.redis_socket()}"


@pytest.fixture
def settings_overrides():
    """Override this fixture, or parametrize it, to change `settings`."""
    return {}


@pytest.fixture
def settings(tmp_path, redis_url, settings_overrides):
    own = {
        "data_dir": tmp_path / "data",
        "redis_url": redis_url,
        "key_prefix": f"test-{uuid.uuid4().hex}",
        "token": uuid.uuid4().hex,
    }
    return Settings(**own | settings_overrides)


@pytest.fixture
def keys(settings):
    return Keys(settings.key_prefix)


@pytest.fixture
def redis_client(settings):
    with connect(settings) as client:
        yield client


@pytest.fixture
def api(settings):
    """A client with the admin token, for the API in this process. No worker runs."""
    with running_api(settings) as client:
        yield client


@pytest.fixture
def start_service(tmp_path_factory):
    """Start `urlsift serve` with more arguments, and settings such as `QUEUE_SIZE=5`."""
    with ExitStack() as services:

        def start(*args, **settings):
            settings = {"TIMEZONE": daytime_zone()} | settings
            folder = tmp_path_factory.mktemp("service")
            return services.enter_context(Service(folder, *args, **settings))

        yield start


@pytest.fixture
def service(start_service):
    return start_service()

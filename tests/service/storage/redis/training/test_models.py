from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.models import model_card
from urlsift.service.storage.redis.training.models import (
    KEPT_VERSIONS,
    ModelRegistry,
    UnknownVersionError,
)


@pytest.fixture
def registry(redis_client, keys):
    return ModelRegistry(redis_client, keys)


def publish(registry, is_best=True, **fields):
    return registry.publish(model_card(**fields), b"model", is_best=is_best).version


def versions(registry):
    return [card.version for card in registry.history().cards]


def test_a_new_install_uses_the_starter(registry):
    assert registry.active_version() == "starter"
    assert registry.history().previous() is None


def test_a_published_version_is_active_and_keeps_its_file_and_card(registry):
    card = registry.publish(model_card(seconds=12.5), b"\xffmodel")

    assert registry.active_version() == card.version == "v1"
    assert registry.file("v1") == b"\xffmodel"
    assert registry.history().cards == [card]


def test_rival_attempts_at_one_run_publish_one_version(registry):
    with ThreadPoolExecutor(8) as pool:
        published = set(pool.map(lambda _: publish(registry, run="tonight"), range(8)))

    assert published == {"v1"}
    assert versions(registry) == ["v1"]


def test_a_refused_version_is_kept_but_not_activated(registry):
    publish(registry)
    publish(registry, refusal="It is worse.")

    assert registry.active_version() == "v1"
    assert versions(registry) == ["v2", "v1"]


def test_old_versions_leave_nothing_behind(registry, redis_client, keys):
    for _ in range(KEPT_VERSIONS + 5):
        newest = publish(registry)

    assert versions(registry)[0] == newest == "v12"
    assert len(versions(registry)) == KEPT_VERSIONS
    assert len(redis_client.keys(keys("models", "*"))) == KEPT_VERSIONS
    with pytest.raises(UnknownVersionError):
        registry.file("v1")


def test_the_best_version_outlives_any_number_of_lesser_ones(registry):
    publish(registry)
    for _ in range(2 * KEPT_VERSIONS):
        publish(registry, is_best=False)

    assert registry.history().best == "v1"
    assert registry.file("v1") == b"model"


def test_a_refused_version_is_the_best_only_once_someone_activates_it(registry):
    publish(registry)
    publish(registry, refusal="It is worse.")
    assert registry.history().best == "v1"

    registry.activate("v2")
    assert registry.history().best == "v2"


def test_many_refusals_push_out_no_good_version(registry):
    publish(registry)
    publish(registry)
    for _ in range(20):
        publish(registry, refusal="It is worse.")

    assert versions(registry) == ["v22", "v2", "v1"]


def test_a_rollback_holds_through_any_number_of_trainings_until_it_is_lifted(registry):
    publish(registry)
    publish(registry)
    registry.activate("v1")
    for _ in range(2 * KEPT_VERSIONS):
        publish(registry)
    assert registry.active_version() == "v1"
    assert registry.file("v1") == b"model"

    registry.release()
    assert registry.active_version() == "v1"
    assert publish(registry) == registry.active_version()
    assert "v1" in versions(registry)


@pytest.mark.parametrize(
    ("version", "hold", "is_held"),
    [
        ("starter", None, True),
        ("v1", None, True),
        ("v2", None, False),
        ("v3", None, False),
        ("v1", False, False),
        ("v2", True, True),
    ],
)
def test_going_back_holds_and_going_forward_does_not(registry, version, hold, is_held):
    publish(registry)
    publish(registry)
    publish(registry, refusal="It is worse.")
    registry.activate("starter")

    registry.activate(version, hold=hold)

    assert (registry.active_version(), registry.history().held) == (version, is_held)


def test_the_previous_version_is_never_a_refused_one(registry):
    publish(registry)
    assert registry.history().previous() == "starter"
    publish(registry, refusal="It is worse.")
    publish(registry)
    assert registry.history().previous() == "v1"


def test_an_unknown_version_cannot_be_activated(registry):
    with pytest.raises(UnknownVersionError, match="v9"):
        registry.activate("v9")
    assert registry.active_version() == "starter"

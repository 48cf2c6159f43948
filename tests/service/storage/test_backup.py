import json
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from tests.support.models import publish_model
from tests.support.programs import environment, run_cli
from tests.support.waiting import wait_until
from urlsift.models import Detector
from urlsift.service.core.errors import UserError
from urlsift.service.jobs.worker.steps import Steps
from urlsift.service.storage.archive import Archive
from urlsift.service.storage.archive.upkeep import tidy_day
from urlsift.service.storage.backup.create import create_backup
from urlsift.service.storage.backup.folder import BackupFolder
from urlsift.service.storage.backup.restore import restore_backup
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.server.connection import connect, prepare_store
from urlsift.service.storage.redis.server.snapshot import RedisSnapshot
from urlsift.service.storage.redis.traffic.lease import Lease

DAY = "2020-05-01"
NOON = f"{DAY}T12:00:00Z"


class Installation:
    """A key prefix and an archive, with the worker's steps taken by hand."""

    def __init__(self, settings, client):
        self.settings, self.client = settings, client
        self.keys, self.archive = Keys(settings.key_prefix), Archive.open(settings)

    def fold(self):
        lease = Lease(self.client, self.keys)
        assert lease.hold()
        while Steps(self.settings, self.client, lease).fold():
            pass
        lease.release()

    def compact(self):
        for day in self.archive.days():
            tidy_day(self.archive, day, complete_until=time.time() + 10**7, keep_from=0)

    def archived(self):
        return archived_urls(self.archive)

    def back_up(self, folder):
        return create_backup(self.settings, self.client, folder)

    def restore(self, folder, replace=False):
        return restore_backup(self.settings, self.client, folder, replace=replace)


def archived_urls(archive):
    batches = archive.read(archive.days(), ["url"])
    return sorted(url.decode() for batch in batches for url in batch["url"].to_pylist())


@pytest.fixture
def old(settings, redis_client):
    return Installation(settings, redis_client)


@pytest.fixture
def new(settings, redis_client, tmp_path):
    elsewhere = {"key_prefix": f"{settings.key_prefix}-new", "data_dir": tmp_path / "new"}
    return Installation(settings.model_copy(update=elsewhere), redis_client)


@pytest.fixture
def folder(tmp_path):
    return BackupFolder(tmp_path / "backup")


@pytest.fixture
def score(api):
    return lambda url: api.post("/score", json={"url": {"url": url, "time": NOON}})


@pytest.fixture
def backed_up(old, score, folder):
    score("/1")
    old.fold()
    return old.back_up(folder)


def test_every_type_of_key_comes_back_but_leases_and_other_prefixes(redis_client, old, new):
    redis_client.set(old.keys("text"), b"\xff\x00", ex=1000)
    redis_client.hset(old.keys("hash"), mapping={b"\xff": b"", b"b": b"2"})
    redis_client.rpush(old.keys("list"), "b", "a", "b")
    redis_client.sadd(old.keys("set"), "only")
    redis_client.zadd(old.keys("zset"), {"big": 2**53 - 1, "small": 0.1})
    redis_client.xadd(old.keys("stream"), {"a": "1", "b": "2"}, "5-1")
    redis_client.xadd(old.keys("drained"), {"a": "1"}, "7-0", maxlen=0, approximate=False)
    redis_client.set(old.keys("worker", "lease"), "held")
    redis_client.set(new.keys("stale"), "x")

    taken = RedisSnapshot.take(redis_client, old.keys)
    RedisSnapshot.from_bytes(taken.to_bytes()).replace(redis_client, new.keys)

    def contents(snapshot):
        return sorted((row.key, row.type, row.ttl_ms > 0, row.items) for row in snapshot.rows)

    assert contents(RedisSnapshot.take(redis_client, new.keys)) == contents(taken)
    assert len(redis_client.keys(new.keys("*"))) == 7
    assert redis_client.zscore(new.keys("zset"), "big") == 2**53 - 1


@pytest.mark.parametrize("compacts", [False, True])
def test_each_request_is_restored_once_if_the_worker_moves_on_during_the_backup(
    old, new, score, folder, monkeypatch, compacts
):
    score("/archived")
    old.fold()
    score("/waiting")
    take, interruptions = RedisSnapshot.take, ["/later"]

    def take_and_move_on(client, keys):
        snapshot = take(client, keys)
        if interruptions:
            score(interruptions.pop())
            old.fold()
            if compacts:
                old.compact()
        return snapshot

    monkeypatch.setattr(RedisSnapshot, "take", take_and_move_on)
    old.back_up(folder)
    new.restore(folder)
    new.fold()

    # A merge across the cut forces a second snapshot, which then has the later request too.
    assert new.archived() == ["/archived", *["/later"] * compacts, "/waiting"]


def test_a_refresh_copies_only_new_files_and_drops_those_that_have_gone(
    old, new, score, folder, backed_up
):
    first = folder.path / backed_up.archive[0].path
    inode = first.stat().st_ino
    score("/2")
    old.fold()
    assert len(old.back_up(folder).archive) == 2
    assert first.stat().st_ino == inode

    old.compact()
    old.back_up(folder)
    assert len([*folder.path.glob("redis/*"), *folder.path.glob("archive/*/*")]) == 2
    new.restore(folder)
    assert new.archived() == ["/1", "/2"]


def test_data_is_discarded_only_when_asked_and_no_worker_runs(old, score, folder, backed_up):
    score("/2")
    old.fold()
    with pytest.raises(UserError, match="--replace"):
        old.restore(folder)
    lease = Lease(old.client, old.keys)
    lease.hold()
    with pytest.raises(UserError, match="stop the workers"):
        old.restore(folder, replace=True)
    assert old.archived() == ["/1", "/2"]

    lease.release()
    old.restore(folder, replace=True)
    assert old.archived() == ["/1"]


def edit_manifest(folder, **changes):
    path = folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda f: next(f.glob("redis/*")).write_bytes(b"short"), r"\.arrow is damaged"),
        (lambda f: next(f.glob("archive/*/*")).unlink(), "the backup lacks"),
        (lambda f: (f / "manifest.json").write_text("{"), "manifest.json is damaged"),
        (lambda f: (f / "manifest.json").unlink(), "is not a urlsift backup"),
        (lambda f: edit_manifest(f, format=2, redis=None), "upgrade urlsift"),
        (
            lambda f: edit_manifest(f, archive=[{"path": "archive/../x", "size": 1, "sha256": ""}]),
            "manifest.json is damaged",
        ),
    ],
)
def test_a_bad_backup_changes_nothing(old, score, folder, backed_up, damage, complaint):
    score("/2")
    old.fold()
    damage(folder.path)

    with pytest.raises(UserError, match=complaint):
        old.restore(folder, replace=True)
    assert old.archived() == ["/1", "/2"]


def test_an_empty_installation_cannot_overwrite_a_good_backup(new, folder, backed_up):
    with pytest.raises(UserError, match="no urlsift data"):
        new.back_up(folder)
    prepare_store(new.client, new.keys)
    with pytest.raises(UserError, match="another installation"):
        new.back_up(folder)

    assert folder.manifest() == backed_up


def test_a_backup_that_cannot_see_the_archive_is_refused(old, folder, backed_up, tmp_path):
    blind = Installation(old.settings.model_copy(update={"data_dir": tmp_path / "no"}), old.client)

    with pytest.raises(UserError, match="back up where the worker runs"):
        blind.back_up(folder)


def test_data_of_a_newer_release_is_not_restored(old, new, folder, backed_up):
    old.client.hset(old.keys("meta"), "format", 99)
    old.back_up(folder)

    with pytest.raises(UserError, match="upgrade urlsift"):
        new.restore(folder)


def test_a_folder_with_other_files_is_left_alone(old, folder):
    folder.path.mkdir()
    (folder.path / "notes.txt").touch()

    with pytest.raises(UserError, match="holds other files"):
        old.back_up(folder)


@pytest.mark.slow
def test_a_backup_under_load_brings_the_service_up_elsewhere(start_service, tmp_path):
    first, backup = start_service(RETRAIN_CRON="0 0 29 2 *"), tmp_path / "backup"
    api, attack = first.client, "/view?file=../../../etc/passwd"
    with connect(first.settings) as client:
        publish_model(client, Keys(first.settings.key_prefix), Detector.starter())
    api.post("/score", json={"urls": [{"url": attack, "time": NOON}]})
    api.post("/attacks", json={"urls": [attack]})
    [finding] = wait_until(lambda: api.get("/review/top-k", params={"day": DAY}).json()["items"])
    api.post(f"/review/{finding['id']}/verdict", json={"verdict": "attack"})
    token = api.post("/tokens", json={"name": "ann", "role": "analyst"}).json()["token"]

    sent, stop = [], Event()

    def load():
        while not stop.wait(0.05):
            url = f"/page/{len(sent):06}"
            api.post("/score", json={"url": {"url": url, "time": NOON}}).raise_for_status()
            sent.append(url)
            api.get("/scores/daily")  # which wakes the worker

    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(load)
        try:
            wait_until(lambda: len(sent) >= 5)
            result = first.run_cli("backup", backup)
        finally:
            stop.set()
        loading.result()
    assert result.returncode == 0, result.stderr
    assert "another urlsift is using" in first.run_cli("restore", backup, "--replace").stderr
    first.stop()
    assert first.run_cli("backup", tmp_path / "while-stopped").returncode == 0

    env = environment(DATA_DIR=tmp_path / "elsewhere")
    assert run_cli("restore", backup, "--check", env=env).stdout.endswith("is whole.\n")
    assert run_cli("restore", backup, env=env).returncode == 0
    second = start_service(DATA_DIR=tmp_path / "elsewhere", RETRAIN_CRON="0 0 29 2 *")

    second.client.headers["Authorization"] = f"Bearer {token}"
    assert second.client.get("/models").json()["active"] == "v1"
    assert second.client.get("/attacks").json()["total"] == 1
    assert second.client.get(f"/review/{finding['id']}").json()["verdict"] == "attack"
    wait_until(lambda: second.client.get("/scores/daily").json()["lag"]["requests"] == 0)
    counted = second.client.get("/scores/daily", params={"day": DAY}).json()["requests"]
    assert counted > 5
    assert archived_urls(Archive.open(second.settings)) == [*sent[: counted - 1], attack]

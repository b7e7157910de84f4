"""Scheduled backups, on a real S3 server. The last test loses a real volume."""

import asyncio
import contextlib
import gzip
import json
import shutil
import sqlite3
import threading
import tracemalloc
from datetime import UTC, datetime, timedelta

import pytest

from kubedag.kube.backups import Backups, restore
from kubedag.kube.config import Config
from kubedag.store import backups, objects, tables, transfer
from kubedag.store.database import StoreError
from kubedag.store.store import Store
from tests.engine import virtual_time
from tests.engine.world import World
from tests.files.conftest import until
from tests.store import test_transfer
from tests.store.test_snapshot import ledger, move

from .support import s3
from .support.dags import dag
from .support.environment import CHART
from .support.object_stores import seaweedfs, used_here
from .support.solo import solo_installed
from .support.tools import helm, kubectl, kubedag
from .support.volumes import fill, small_volume
from .support.waiting import wait_until

NEVER = threading.Event()
DAY = datetime(2024, 3, 1, tzinfo=UTC)


@pytest.fixture(scope="module")
def bucket():
    with used_here(s3.bucket()) as bucket:
        yield bucket


@pytest.fixture
def url(bucket, tmp_path):
    return f"{bucket.url}/{tmp_path.name}"


@pytest.fixture
def folder(url):
    return f"{backups.root_of(url)}/install/database"


@contextlib.asynccontextmanager
async def backing_up(file, url, cluster="one", **settings):
    store = Store.open(f"sqlite:///{file}")
    await store.take_over()
    schedule = Backups.of(Config(storage_url=url, **settings), store, cluster)
    running = asyncio.create_task(schedule.run())
    try:
        yield schedule
    finally:
        running.cancel()
        store.close()


def figures(schedule):
    return {each.name.removeprefix("kubedag_backup_"): each.samples[0].value for each in schedule.collect()}


def stored(url):
    return backups.listed(backups.root_of(url))


async def made(schedule, count):
    for _ in range(count):
        await until(lambda before=schedule.last_at: schedule.last_at > before)


async def test_a_restart_makes_no_backup_before_one_is_due(url, tmp_path):
    for _ in range(2):
        async with backing_up(tmp_path / "k.db", url) as schedule:
            await until(lambda: schedule.last_at)
            await asyncio.sleep(1)  # a second one would have another name
    (only,) = stored(url)
    assert figures(schedule) == {"ok": 1, "timestamp_seconds": only.at.timestamp(), "interval_seconds": 86400}


@pytest.mark.parametrize(
    "other",
    [{"file": "empty.db"}, {"cluster": "two"}, {"namespace": "second"}],
    ids=["an empty database", "its copy in another cluster", "its copy in another install"],
)
async def test_a_database_keeps_its_latest_backups_and_pushes_out_no_others(url, tmp_path, other):
    async with backing_up(tmp_path / "k.db", url) as schedule:
        await until(lambda: schedule.last_at)
    (good,) = stored(url)
    settings = {"file": "k.db", "backup_interval": 1, "backups_kept": 1} | other
    async with backing_up(tmp_path / settings.pop("file"), url, **settings) as schedule:
        await made(schedule, 2)
        await until(lambda: [each.at.timestamp() for each in stored(url) if each != good] == [schedule.last_at])
    assert good in stored(url)


def test_pruning_keeps_that_many_and_whatever_is_no_backup(folder, tmp_path):
    with ledger(file := tmp_path / "k.db", rows=1):
        urls = [backups.make(file, folder, DAY + timedelta(days), NEVER) for days in (9999, 1, 2, 3, 4)]
    objects.put(f"{folder}/notes.txt", b"mine")
    backups.prune(folder, 3, urls[-1])
    assert objects.sizes_under(folder).keys() == {urls[0], *urls[-2:], f"{folder}/notes.txt"}


def test_the_newest_stays_however_its_folder_is_spelled(url, tmp_path):
    folder = f"{backups.root_of(url)}/install/database".replace("/kubedag/", "//kubedag/", 1)
    with ledger(file := tmp_path / "k.db", rows=1):
        backups.prune(folder, 1, backups.make(file, folder, DAY, NEVER))
    assert [each.at for each in stored(url)] == [DAY]


def test_a_missing_bucket_is_named_as_the_cause(bucket):
    with pytest.raises(objects.ObjectError, match=r"404 Not Found: NoSuchBucket$"):
        stored("s3://none-such/kubedag")


async def test_a_failure_shows_and_is_tried_again(bucket, tmp_path):
    async with backing_up(tmp_path / "k.db", "s3://late/kubedag", backup_interval=1) as schedule:
        await until(lambda: schedule.error)
        assert figures(schedule) == {"ok": 0, "timestamp_seconds": 0, "interval_seconds": 1}
        bucket.ask("PUT", "late")
        await until(lambda: figures(schedule)["ok"] and schedule.last_at)


@pytest.mark.slow
def test_neither_a_backup_nor_a_restore_holds_the_database_in_memory(folder, tmp_path):
    Store.open(f"sqlite:///{tmp_path}/k.db").close()
    with ledger(file := tmp_path / "k.db", rows=20_000):
        tracemalloc.start()
        backups.restore_once(backups.make(file, folder, DAY, NEVER), tmp_path / "back.db", NEVER)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 16 << 20 < 50 << 20 < backups.listed(folder)[0].size


def test_a_full_volume_is_backed_up(folder):
    with small_volume() as volume, ledger(volume / "k.db") as database:
        database.execute("PRAGMA wal_checkpoint").fetchall()
        fill(volume)
        url = backups.make(volume / "k.db", folder, DAY, NEVER)
        assert gzip.decompress(objects.get(url)) == (volume / "k.db").read_bytes()


def test_a_stalled_backup_gives_way_before_writes_fill_the_volume_and_leaves_no_object(folder, monkeypatch):
    upload = objects.put_stream

    def stalling(pieces):
        yield from (next(pieces) for _ in range(6))  # a part has gone out
        for step in range(6000):  # twice what the volume holds
            move(database, step % 1000, 1000 + step % 1000)
            NEVER.wait(0.0002)
        yield from pieces

    monkeypatch.setattr(objects, "put_stream", lambda url, pieces, about: upload(url, stalling(pieces), about))
    with small_volume() as volume, ledger(volume / "k.db", rows=2500) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        with pytest.raises(StoreError, match="too little room"):
            backups.make(volume / "k.db", folder, DAY, NEVER)
    assert objects.sizes_under(folder) == {}


def test_a_restore_brings_all_but_sessions_back_once_and_keeps_what_it_replaces(url, folder, tmp_path):
    original, file = tmp_path / "original.db", tmp_path / "k.db"
    virtual_time.run(test_transfer.fill(World(f"sqlite:///{original}")))
    history = test_transfer.contents(f"sqlite:///{original}")
    with contextlib.closing(sqlite3.connect(original)) as database, database:
        database.execute("INSERT INTO sessions VALUES ('a', 'b', 1e12, x'00')")
    backups.make(original, folder, DAY, NEVER)
    listing = json.loads(test_transfer.kubedag("backups", "--storage-url", url, "-o", "json").stdout)
    file.write_text("damaged")

    assert backups.restore_once(listing["url"], file, NEVER)
    assert test_transfer.contents(f"sqlite:///{file}") == history
    assert not backups.restore_once(listing["url"], file, NEVER)
    assert [each.read_text() for each in tmp_path.glob("k.db-replaced-*")] == ["damaged"]


def test_a_restore_forgets_the_files_that_were_deleted_since_the_backup(url, folder, tmp_path):
    store = Store.open(f"sqlite:///{tmp_path}/k.db")
    row = {"namespace": "team", "place": url, "attempt": "a", "size": 1, "files": 1, "index_size": 0}
    row |= {"created_at": 0, "used_at": 0}
    rows = [row | {"key": key, "digest": key} for key in ("deleted", "kept")]
    rows += [row | {"key": "unfinished", "digest": None}, row | {"key": "unreachable", "digest": "u", "place": "s3://"}]
    with store.database.begin() as connection:
        connection.execute(tables.blobs.insert(), rows)
    store.close()
    objects.put(f"{url}/kept/0", b"1")
    backups.restore_once(backups.make(tmp_path / "k.db", folder, DAY, NEVER), tmp_path / "back.db", NEVER)
    with contextlib.closing(sqlite3.connect(tmp_path / "back.db")) as database:
        assert {key for (key,) in database.execute("SELECT key FROM blobs")} == {"kept", "unfinished", "unreachable"}


def test_a_backup_that_outgrows_the_volume_as_it_is_migrated_replaces_nothing(folder, tmp_path, monkeypatch):
    def grow(database):
        with database.begin() as connection:  # this fits into the log, but not into the file as well
            connection.exec_driver_sql("CREATE TABLE added AS SELECT zeroblob(2 << 20)")
        (volume / "foreign").write_bytes(bytes(shutil.disk_usage(volume).free - (1 << 20)))

    Store.open(f"sqlite:///{tmp_path}/k.db").close()
    backup = backups.make(tmp_path / "k.db", folder, DAY, NEVER)
    monkeypatch.setattr(transfer, "migrate", grow)
    with small_volume() as volume:
        (volume / "k.db").write_text("mine")
        with pytest.raises(StoreError, match="is full"):
            backups.restore_once(backup, volume / "k.db", NEVER)
        assert {each.name: each.read_text() for each in volume.glob("k.db*")} == {"k.db": "mine"}


async def test_a_controller_that_is_stopped_during_a_restore_replaces_nothing(folder, tmp_path, monkeypatch):
    Store.open(f"sqlite:///{tmp_path}/original.db").close()
    backup = backups.make(tmp_path / "original.db", folder, DAY, NEVER)
    (volume := tmp_path / "volume").mkdir()
    (file := volume / "k.db").write_text("mine")
    begun, may_go_on, reader = threading.Event(), threading.Event(), objects.reader
    monkeypatch.setattr(objects, "reader", lambda url: (begun.set(), may_go_on.wait(60), reader(url))[2])
    restoring = asyncio.create_task(restore(backup, file))
    await until(begun.is_set)
    restoring.cancel()
    await asyncio.sleep(0.1)
    was_done = restoring.done()  # the controller would then hand the volume to the next
    may_go_on.set()
    await asyncio.wait([restoring])
    assert not was_done and restoring.cancelled()
    assert {each.name: each.read_bytes() for each in volume.iterdir()} == {"k.db": b"mine"}


@pytest.mark.parametrize(
    "data", [None, b"text", gzip.compress(b"text" * 99), gzip.compress(b"text")[:-5], gzip.compress(b"")]
)
def test_what_is_no_backup_replaces_nothing(folder, tmp_path, data):
    if data:
        objects.put(f"{folder}/some", data)
    (file := tmp_path / "k.db").write_text("mine")
    with pytest.raises(StoreError, match="some cannot be restored"):
        backups.restore_once(f"{folder}/some", file, NEVER)
    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == {"k.db": "mine"}


@pytest.mark.slow
@pytest.mark.timeout(1500)
def test_a_lost_volume_comes_back_from_the_scheduled_backup(kube):
    """The steps of docs/operations.md."""
    script = "echo rows > $KUBEDAG_OUTPUTS/rows; echo loaded 42"
    with seaweedfs() as store:
        env = [{"name": name, "value": value} for name, value in store.env.items()]
        with solo_installed(kube, storage={"url": store.url}, backups={"every": "15s", "keep": 1}, env=env) as solo:

            def cli(*words):
                return kubedag(*words, *solo.options).stdout

            def upgrade(*options, other_than=None):
                helm("upgrade", "kubedag", CHART, "-n", solo.namespace, "--reuse-values", *options)
                solo.leader(other_than)
                solo.wait_until_it_answers()

            def keys(part):
                return {key for key in store.keys() if part in key}  # noqa: SIM118

            upgrade("--set=replicas=1")
            solo.apply(dag("sales", {"id": "load", "outputs": True, "bash": script}))
            cli("trigger", "sales", "--wait")
            assert "loaded 42" in cli("logs", "sales", "load")
            now, database = f"{datetime.now(UTC):%Y%m%dT%H%M%S}Z.db.gz", solo.get("Dag", "sales")["status"]["storeId"]
            wait_until(lambda: any(key.rpartition("/")[2] > now for key in keys(database)), "a backup", interval=2)

            solo.stop()
            good, seen = keys(database), set()
            solo.delete("PersistentVolumeClaim", "kubedag")
            wait_until(lambda: not solo.get("PersistentVolumeClaim", "kubedag"), "the volume to go")
            kube.patch("Deployment", "kubedag", solo.namespace, {"spec": {"replicas": 1}})
            upgrade()
            solo.condition("Dag", "sales", "Stalled")
            assert "lacks the history" in kubedag("doctor", *solo.options, "--no-tasks", check=False).stdout
            wait_until(lambda: seen.update(left := keys("_backups")) or seen - left, "some pruning", interval=2)
            assert keys(database) == good

            command = ["exec", "deploy/kubedag", "--", "kubedag", "db", "backups", "-o", "json"]
            listed = map(json.loads, kubectl("-n", solo.namespace, *command).stdout.splitlines())
            latest = next(each for each in listed if each["database"] == database)
            upgrade(f"--set=backups.restoreFrom={latest['url']}", other_than=solo.leader())
            assert "loaded 42" in cli("logs", "sales", "load")
            assert "rows" in cli("files", "sales", "load")
            cli("trigger", "sales", "--wait")
            runs = map(json.loads, cli("runs", "sales", "-o", "json").splitlines())
            assert [run["state"] for run in runs] == ["success", "success"]

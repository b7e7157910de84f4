import subprocess
import sys

from kubedag.store import sessions, tables
from tests.engine import virtual_time
from tests.engine.world import World, task


def kubedag(*arguments):
    return subprocess.run([sys.executable, "-m", "kubedag", "db", *map(str, arguments)], capture_output=True)


def contents(url):
    world = World(url)
    try:
        return {name: world.rows(name) for name in tables.metadata.tables}
    finally:
        world.store.close()


async def fill(world):
    await world.start()
    world.cluster.code = b"\0\xff"
    await world.run(task("a", 'return="한글"'), task("b", forEach=[1, 2]), code={"configMap": "c"})
    await world.engine.set_variable("team", "k", "v")
    await world.engine.close()
    world.store.close()


def test_a_store_comes_whole_through_a_copy_and_a_backup(database_url, tmp_path):
    first = tmp_path / "first.db"
    virtual_time.run(fill(World(f"sqlite:///{first}")))
    assert kubedag("copy", first, database_url).returncode == 0
    (tmp_path / "backup.db").write_bytes(kubedag("backup", "-", "--url", database_url).stdout)
    original = contents(f"sqlite:///{first}")
    assert original["xcoms"]
    assert contents(database_url) == contents(f"sqlite:///{tmp_path}/backup.db") == original

    again = kubedag("copy", first, database_url)
    assert (again.returncode, b"already has Dags" in again.stderr) == (2, True)


def test_a_backup_neither_overwrites_a_file_nor_invents_a_database(tmp_path):
    (tmp_path / "taken").write_text("mine")
    assert b"exists already" in kubedag("backup", tmp_path / "taken", "--url", tmp_path / "absent.db").stderr
    assert b"no database at" in kubedag("backup", tmp_path / "new", "--url", tmp_path / "absent.db").stderr
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]


def test_neither_a_backup_nor_a_copy_brings_a_session_back(database_url, tmp_path):
    async def sign_in(world):
        await world.store.take_over()
        await sessions.add(world.store, "id", "ann", expires_at=2, sealed=b"sealed", now=1)
        world.store.close()

    first = tmp_path / "first.db"
    virtual_time.run(sign_in(World(f"sqlite:///{first}")))
    assert kubedag("copy", first, database_url).returncode == 0
    assert kubedag("backup", tmp_path / "backup.db", "--url", first).returncode == 0
    assert contents(f"sqlite:///{first}")["sessions"]
    assert contents(database_url)["sessions"] == contents(f"sqlite:///{tmp_path}/backup.db")["sessions"] == []

"""Moves blobs between `files/` and the database's own table, so that a backup or a copy is whole by itself."""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice

from sqlalchemy import Connection, Engine, delete, exists, insert, inspect, select, update

from kubedag.protocol.blobs import part_count
from kubedag.store import blobs, places, tables
from kubedag.store.database import StoreError
from kubedag.store.lookups import Stored
from kubedag.store.objects import MissingObject, ObjectError
from kubedag.store.places import DATABASE, FOLDER

logger = logging.getLogger(__name__)

_rows, _chunks = tables.blobs, tables.blob_chunks
_BATCH = 500
_LOOKS_AT_ONCE = 16
_PAGES_AT_ONCE = 4096


def pack(source: Engine, target: Connection, keeps_missing: bool) -> tuple[int, int]:
    """Puts the source's `files/` into `target`, which has a copy of its rows. Counts those taken and those missing.

    One that is missing counts as expired there, unless `keeps_missing`: the copy may yet get that folder beside it.
    """
    if not inspect(target).has_table(_rows.name):
        return 0, 0
    taken = missing = 0
    for blob in _blobs_in(target, FOLDER):
        is_wanted = bool(blob.digest) and blob.discarded_at is None
        is_taken = is_wanted and _take(source, blob, target)
        taken, missing = taken + is_taken, missing + (is_wanted and not is_taken)
        if is_taken:
            target.execute(update(_rows).filter_by(key=blob.key).values(place=DATABASE))
        elif not (is_wanted and keeps_missing):
            target.execute(blobs.forget([blob.key]))
    return taken, missing


def forget_missing(database: Connection) -> None:
    """The blobs that have gone from `files/` or from an object store then count as expired.

    Otherwise the cache would go on giving results whose outputs no task can fetch.
    """
    for name in database.scalars(select(_rows.c.place).distinct().where(_rows.c.place != DATABASE)).all():
        is_missing = partial(_is_missing, places.open_place(name, database.engine))
        finished = (blob for blob in _blobs_in(database, name) if blob.digest and blob.discarded_at is None)
        with ThreadPoolExecutor(_LOOKS_AT_ONCE) as threads:
            try:
                while some := list(islice(finished, _BATCH)):
                    answers = zip(some, threads.map(is_missing, some), strict=True)
                    database.execute(blobs.forget([blob.key for blob, is_gone in answers if is_gone]))
            except ObjectError as error:  # it may be an earlier storage.url that is out of reach for good
                logger.warning("Files that cannot be looked for are taken to be there", extra={"error": str(error)})


def _is_missing(place: places.Place, blob: Stored) -> bool:
    try:
        places.check_whole(place, blob.key, blob.size)
    except MissingObject:
        return True
    return False


def unpack(database: Engine) -> None:
    """The reverse, in a SQLite database that nothing else is using. After a crash it goes on from where it was.

    The database shrinks as each part moves out, so the volume need not hold any blob twice.
    """
    folder = places.open_place(FOLDER, database)
    try:
        with database.connect() as connection:
            for blob in _blobs_in(connection, DATABASE):
                folder.create(blob.key)
                for part in range(part_count(blob.size)):
                    own = places.chunks_of(blob.key, part)
                    if connection.scalar(select(exists().where(own))):
                        query = select(_chunks.c.data).where(own).order_by(_chunks.c.start)
                        with connection.scalars(query.execution_options(yield_per=1)) as pieces:
                            folder.write(blob.key, part, map(memoryview, pieces))
                        connection.execute(delete(_chunks).where(own))
                        connection.commit()
                        _shrink(connection)
                connection.execute(update(_rows).filter_by(key=blob.key).values(place=FOLDER))
                connection.commit()
    except ObjectError as error:
        raise StoreError(f"the backup's files cannot be moved to files/: {error}. Free or enlarge it") from error


def _blobs_in(connection: Connection, place: str) -> Iterator[Stored]:
    after, query = "", select(_rows).filter_by(place=place).order_by(_rows.c.key).limit(_BATCH)
    while found := connection.execute(query.where(_rows.c.key > after)).all():
        yield from found
        after = found[-1].key


def _take(source: Engine, blob: Stored, target: Connection) -> bool:
    """A controller that is running may since have replaced the blob by a newer copy, or deleted it."""
    if _copy_data(source, blob, blob.key, target):
        return True
    with source.connect() as now:
        twin = blobs.find(now, blob.namespace, blob.digest)
    return bool(twin and twin.key != blob.key and twin.place == FOLDER and _copy_data(source, twin, blob.key, target))


def _copy_data(source: Engine, blob: Stored, key: str, target: Connection) -> bool:
    start = 0
    try:
        for piece in places.read_range(places.open_place(FOLDER, source), blob.key, 0, blob.size):
            target.execute(insert(_chunks), {"key": key, "start": start, "data": piece})
            start += len(piece)
    except MissingObject:
        target.execute(delete(_chunks).filter_by(key=key))
        return False
    except ObjectError as error:
        raise StoreError(f"files/{blob.key} cannot be read: {error}") from error
    return True


def _shrink(connection: Connection) -> None:
    """In steps, since the pages that move pass through the write-ahead log."""
    before = None
    while (
        free := connection.exec_driver_sql("PRAGMA freelist_count").scalar_one()
    ) > _PAGES_AT_ONCE and free != before:
        connection.connection.executescript(
            f"PRAGMA incremental_vacuum({_PAGES_AT_ONCE}); PRAGMA wal_checkpoint(TRUNCATE)"
        )
        before = free

"""Reads, writes, deletes and signs objects by URL. Every call blocks, so it belongs on a thread of its own.

S3, Google Cloud Storage and Azure go through obstore, with credentials from the environment. Every other URL goes
through fsspec, and so do those three where the image has an fsspec driver, whose settings may then be in use.
"""

import contextlib
import io
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import timedelta
from functools import cache
from importlib.util import find_spec
from typing import Any, cast

# For each scheme, obstore's name for it, and the fsspec driver that comes first.
_CLOUDS = {
    "s3": ("s3", "s3fs"),
    "s3a": ("s3", "s3fs"),
    "gs": ("gs", "gcsfs"),
    "gcs": ("gs", "gcsfs"),
    "az": ("az", "adlfs"),
    "abfs": ("abfs", "adlfs"),
    "abfss": ("abfss", "adlfs"),
}
_ENDPOINTS = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT", "AZURE_STORAGE_ENDPOINT")
_LEAST_PART, _MOST_PARTS = 5 << 20, 9000  # S3 allows 10,000


class ObjectError(Exception):
    """The object store failed. The text is its own, and may name its address."""


class MissingObject(ObjectError):
    pass


def put(url: str, data: bytes) -> None:
    with _own_errors():
        if bucket := _bucket_of(url):
            bucket.put(_key(url), data, use_multipart=False)
            return
        import fsspec

        with fsspec.open(url, "wb") as file:
            file.write(data)


def put_stream(url: str, pieces: Iterator[bytes], about: int) -> None:
    """All or nothing, with a few parts in memory. `about` is its size, or more. An error of `pieces` passes."""
    part = max(_LEAST_PART, about // _MOST_PARTS)
    failure: Exception | None = None

    def watched() -> Iterator[bytes]:
        nonlocal failure
        try:
            yield from pieces
        except Exception as error:
            failure = error
            raise

    try:
        with _own_errors():
            _cloud_of(url).put(_key(url), watched(), use_multipart=True, chunk_size=part, max_concurrency=1)
    except ObjectError as error:
        raise failure or error from None


def reader(url: str) -> io.BufferedReader:
    return io.BufferedReader(_Download(url))


class _Download(io.RawIOBase):
    def __init__(self, url: str) -> None:
        self._pieces, self._rest = stream(url, 0, size_of(url), 1 << 20), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._pieces, b""))
        count = min(len(buffer), len(rest))
        buffer[:count], self._rest = rest[:count], rest[count:]
        return count


def sizes_under(folder: str) -> dict[str, int]:
    """By URL."""
    root = folder.removesuffix(_key(folder))
    with _own_errors():
        return {root + each["path"]: each["size"] for page in _cloud_of(folder).list(_key(folder)) for each in page}


def get(url: str) -> bytes:
    with _own_errors():
        if bucket := _bucket_of(url):
            return bytes(bucket.get(_key(url)).bytes())
        import fsspec

        with fsspec.open(url, "rb") as file:
            return bytes(file.read())


def can_sign(url: str) -> bool:
    return url.partition("://")[0] in _CLOUDS


def sign(method: str, url: str, seconds: int) -> str:
    import obstore

    with _own_errors():
        return str(obstore.sign(_cloud_of(url), cast(Any, method), _key(url), timedelta(seconds=seconds)))


def size_of(url: str) -> int:
    with _own_errors():
        return int(_cloud_of(url).head(_key(url))["size"])


def stream(url: str, start: int, end: int, piece: int) -> Iterator[bytes]:
    """A request for each few pieces, so that a slow reader cannot run one into its timeout."""
    with _own_errors():
        for first in range(start, end, 4 * piece):
            data = memoryview(_cloud_of(url).get_range(_key(url), start=first, end=min(first + 4 * piece, end)))
            yield from (bytes(data[at : at + piece]) for at in range(0, len(data), piece))


def delete(urls: Iterable[str]) -> None:
    """Those that are gone already are no error."""
    in_bulk = defaultdict(list)
    for url in urls:
        with contextlib.suppress(MissingObject), _own_errors():
            if not (bucket := _bucket_of(url)):
                _delete_file(url)
            elif url.startswith("s3"):  # only there does a missing object leave the rest of a batch alone
                in_bulk[url.removesuffix(_key(url))].append(_key(url))
            else:
                bucket.delete(_key(url))
    for root, keys in in_bulk.items():
        with _own_errors():
            _bucket_of(root).delete(keys)


def _delete_file(url: str) -> None:
    import fsspec

    files, path = fsspec.url_to_fs(url)
    files.rm_file(path)
    if "file" in files.protocol:  # real folders stay behind when they are empty
        with contextlib.suppress(OSError):
            os.rmdir(folder := os.path.dirname(path))
            os.rmdir(os.path.dirname(folder))


def _key(url: str) -> str:
    return url.partition("://")[2].partition("/")[2]


def _bucket_of(url: str) -> Any:
    return _cloud_of(url) if can_sign(url) and not _has_driver(url.partition("://")[0]) else None


def _cloud_of(url: str) -> Any:
    scheme, _, rest = url.partition("://")
    return _cloud(_CLOUDS[scheme][0], rest.partition("/")[0])


@cache
def _has_driver(scheme: str) -> bool:
    return find_spec(_CLOUDS[scheme][1]) is not None


@cache
def _cloud(own_scheme: str, name: str) -> Any:
    from obstore.store import from_url

    is_plain = any(os.environ.get(each, "").startswith("http://") for each in _ENDPOINTS)
    return from_url(
        f"{own_scheme}://{name}",
        client_options={"allow_http": is_plain, "timeout": timedelta(seconds=30)},
        retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=10)},
    )


@contextlib.contextmanager
def _own_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each driver has errors of its own
        kind = MissingObject if isinstance(error, FileNotFoundError) else ObjectError
        # S3 names the cause in XML, whose other parts can repeat the request's credentials.
        code = re.search(r"<Code>(\w+)</Code>", str(error))
        raise kind(re.split(r"\n|<\?xml", str(error))[0] + (code[1] if code else "")) from error

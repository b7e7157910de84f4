"""The blob store's own tests again, with the data in PostgreSQL and on a real S3 server."""

import pytest

from kubedag.agent.errors import Problem
from kubedag.store import objects
from tests.e2e.support import s3
from tests.e2e.support.object_stores import used_here
from tests.files.conftest import settings, start, until, world  # noqa: F401
from tests.files.test_blobs import *  # noqa: F403
from tests.files.test_blobs import finish


@pytest.fixture(scope="module")
def bucket():
    with used_here(s3.bucket()) as bucket:
        yield bucket


@pytest.fixture(params=["postgresql", "s3"])
def database_url(request, tmp_path):
    return request.getfixturevalue("postgres").url if request.param == "postgresql" else f"sqlite:///{tmp_path}/k.db"


@pytest.fixture
def storage_url(request, database_url):
    return request.getfixturevalue("bucket").url if database_url.startswith("sqlite") else None


@pytest.mark.parametrize("database_url", ["s3"], indirect=True)
async def test_nothing_lies_on_the_controller_and_an_object_that_has_gone_is_reported(start, world, bucket, tmp_path):  # noqa: F811
    caller, before = await start(), set(bucket.keys())
    digest = await caller.upload({"a": b"1"})
    (key,) = set(bucket.keys()) - before
    assert key.startswith("kubedag/team/") and not (tmp_path / "files").exists()
    objects.delete([f"s3://logs/{key}"])
    with pytest.raises(Problem, match="the object store answered 404 NoSuchKey") as refusal:
        await caller.download(digest)
    assert refusal.value.reason == "FilesExpired"
    await finish(world, caller)
    await until(lambda: not world.rows("blobs"))

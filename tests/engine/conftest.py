import functools
import logging

import pytest

from tests.engine import virtual_time
from tests.engine.world import World


@pytest.fixture
def database_url(tmp_path):
    return f"sqlite:///{tmp_path}/kubedag.db"


@pytest.fixture
def world(database_url, caplog):
    world = World(database_url)
    yield world
    world.store.close()
    assert not [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR]


def scenario(test):
    """Runs an async test on the virtual clock, with the engine started."""

    @functools.wraps(test)
    def run(world, **arguments):
        async def main():
            await world.start()
            try:
                await test(world, **arguments)
            finally:
                await world.engine.close()

        virtual_time.run(main())

    return run

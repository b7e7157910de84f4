"""The store's and the engine's own tests, again through PgBouncer in transaction mode."""

import pytest

from ..support.pgbouncer import pooled
from .test_store_and_engine import *  # noqa: F403

pytestmark = pytest.mark.slow


@pytest.fixture
def postgres(postgres):
    with pooled(postgres, "transaction") as pooler:
        yield pooler

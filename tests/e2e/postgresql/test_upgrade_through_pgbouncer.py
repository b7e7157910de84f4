"""The upgrade's own tests, again through PgBouncer in transaction mode."""

import pytest

from ..support.pgbouncer import pooled
from .test_upgrade import *  # noqa: F403

pytestmark = pytest.mark.slow


@pytest.fixture
def postgres(postgres):
    with pooled(postgres, "transaction") as pooler:
        yield pooler

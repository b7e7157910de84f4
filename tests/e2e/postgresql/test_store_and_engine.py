"""The store's and the engine's own tests, again on PostgreSQL."""

import pytest

from tests.cache.test_engine import *  # noqa: F403
from tests.engine.conftest import world  # noqa: F401
from tests.engine.test_across_runs import *  # noqa: F403
from tests.engine.test_asset_updates import *  # noqa: F403
from tests.engine.test_bad_data import *  # noqa: F403
from tests.engine.test_limits import *  # noqa: F403
from tests.engine.test_logs import *  # noqa: F403
from tests.engine.test_memory import *  # noqa: F403
from tests.engine.test_odd_results import *  # noqa: F403
from tests.engine.test_origins import *  # noqa: F403
from tests.engine.test_repairs import *  # noqa: F403
from tests.engine.test_retention import *  # noqa: F403
from tests.engine.test_scheduling import *  # noqa: F403
from tests.engine.test_simulation import *  # noqa: F403
from tests.engine.test_space import *  # noqa: F403
from tests.engine.test_task_api import *  # noqa: F403
from tests.engine.test_task_groups import *  # noqa: F403
from tests.engine.test_tasks import *  # noqa: F403
from tests.histories.machine import run_histories
from tests.kube.test_tenants import *  # noqa: F403
from tests.store.test_order_of_runs import *  # noqa: F403
from tests.store.test_store import *  # noqa: F403
from tests.store.test_transfer import *  # noqa: F403


@pytest.fixture
def database_url(postgres):
    return postgres.url


def test_no_history_breaks_a_promise(database_url):
    run_histories(database_url, seeds=[0], shrinks=False)

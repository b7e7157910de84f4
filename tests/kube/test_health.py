"""What the controller tells `kubedag doctor`, and to whom."""

import time
from unittest.mock import AsyncMock, Mock

import pytest

from kubedag.kube.access.host import ClusterHost
from kubedag.kube.config import Config
from kubedag.resources.access import Right
from kubedag.store import objects

ERROR = "403 from https://account.example.com/private?sig=secret"


def host_with(backup_error="", **settings):
    tools = Mock(config=Config(storage_url="az://private/kubedag", **settings))
    tools.client.create = AsyncMock(return_value={"status": {"allowed": True}})
    backups = Mock(last_at=time.time(), every=86400, error=backup_error, is_buckets_fault=True)
    host = ClusterHost(Mock(tools=tools, reconcilers=[]), backups)
    reading_logs = Right("get", "pods/log", tools.config.namespace, group="")
    host.allows = AsyncMock(side_effect=lambda who, right: who == "administrator" and right == reading_logs)
    return host


async def told(host, who):
    return {each.check: each for each in await host.findings(who, "team")}


@pytest.fixture(autouse=True)
def refusing_store(monkeypatch):
    monkeypatch.setattr(objects, "put", Mock(side_effect=objects.ObjectError(ERROR)))


async def test_only_those_who_may_read_the_controllers_log_see_the_stores_address_and_errors():
    host = host_with(backup_error=ERROR)
    for_tenant, for_administrator = await told(host, "tenant"), await told(host, "administrator")
    for check in "object-store", "backup":
        assert for_tenant[check].state == for_administrator[check].state == "failed"
        assert ERROR in for_administrator[check].message
    assert "private" not in str(for_tenant)


async def test_a_backup_that_would_start_the_next_volume_is_a_warning():
    assert (await told(host_with(), "tenant"))["backup"].state == "ok"
    found = (await told(host_with(restore_from="az://private/old.db.gz"), "tenant"))["backup"]
    assert found.state == "warning" and "backups.restoreFrom" in found.fix

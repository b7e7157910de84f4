"""Fixtures for tests that need real services. Each starts on first use, and a missing one fails the test."""

import pytest

from .support.controller import Controller
from .support.kube import Kube
from .support.nodes import node_added
from .support.postgres import postgres_running
from .support.smtp import smtp_running
from .support.users import Commands


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and call.when == "call" and "namespace" in item.funcargs:
        kube = item.funcargs["kube"]
        events = kube.list("Event", item.funcargs["namespace"])[-30:]
        lines = [f"{each['involvedObject']['name']}: {each.get('reason')}: {each.get('message')}" for each in events]
        report.sections += [("Events", "\n".join(lines)), ("Controller's log", Controller(kube).logs())]
    return report


@pytest.fixture(scope="session")
def kube():
    return Kube()


@pytest.fixture
def namespace(kube):
    with kube.fresh_namespace() as name:
        yield name


@pytest.fixture
def extra_node(kube):
    """For slow tests only."""
    with node_added(kube) as node:
        yield node


@pytest.fixture
def cli(kube, namespace, tmp_path):
    return Commands(kube, tmp_path, namespace)


@pytest.fixture(scope="session")
def controller(kube):
    return Controller(kube)


@pytest.fixture(scope="session")
def postgres_server():
    with postgres_running() as server:
        yield server


@pytest.fixture
def postgres(postgres_server):
    """An empty database: `.url` from this machine, `.pod_url` from pods."""
    with postgres_server.fresh_database() as database:
        yield database


@pytest.fixture(scope="session")
def smtp():
    with smtp_running() as mailbox:
        yield mailbox

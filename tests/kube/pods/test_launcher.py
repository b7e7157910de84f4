"""kubedag's own containers fit a namespace's LimitRange and quota, against a model of their admission."""

import asyncio
from unittest.mock import AsyncMock

import pytest

from kubedag.agent.layout import Use
from kubedag.kube.client import ApiError
from kubedag.kube.config import Config
from kubedag.kube.pods.launcher import Launcher
from kubedag.resources.values import parse_quantity

from .attempts import attempt_of, container

LEAST_CPU = parse_quantity("20m")


async def admit(path, pod, **options):
    """A LimitRange with a least CPU, and then a quota on limits, in the API server's order."""
    amounts = [each.get("resources") or {} for each in pod["spec"]["containers"] + pod["spec"]["initContainers"]]
    if any(parse_quantity((each.get("requests") or {}).get("cpu", "20m")) < LEAST_CPU for each in amounts):
        raise ApiError(403, "Forbidden", "minimum cpu usage per Container is 20m, but request is 10m")
    if not all("cpu" in (each.get("limits") or {}) for each in amounts):
        raise ApiError(403, "Forbidden", "failed quota: strict: must specify limits.cpu")
    return {"metadata": {"uid": "admitted"}}


def with_inputs():
    attempt = container(image="mine", resources={"limits": {"cpu": "1"}})
    attempt.what.job["inputs"] = True
    return attempt


@pytest.mark.parametrize("attempt", [attempt_of("git", {"url": "https://a.example"}), with_inputs()])
def test_a_pod_fits_a_limit_range_and_a_quota_together(attempt):
    launcher = Launcher(
        AsyncMock(create=admit), Config(image="own"), "api:1", AsyncMock(return_value=None), lambda: True
    )
    assert asyncio.run(launcher.create(attempt, attempt.what, Use.LATE)) == "admitted"

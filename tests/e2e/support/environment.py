"""Which cluster and images the tests use: the test cluster's, unless E2E_ variables name others."""

import os
import socket
from pathlib import Path

ROOT = Path(__file__).parents[3]
CHART = ROOT / "helm" / "kubedag"

# Never the ambient KUBECONFIG, which may be somebody's production.
KUBECONFIG = os.environ.get("E2E_KUBECONFIG") or str(ROOT / ".cluster" / "kubeconfig")
IMAGE = os.environ.get("E2E_IMAGE", "localhost/kubedag:test")
AIRFLOW_IMAGE = os.environ.get("E2E_AIRFLOW_IMAGE", "localhost/kubedag-airflow:test")
BUSYBOX_IMAGE = os.environ.get("E2E_BUSYBOX_IMAGE", "docker.io/library/busybox:test")
# The address at which pods reach this machine.
HOST_IP = os.environ.get("E2E_HOST_IP", "10.213.0.1")

CONTROLLER_NAMESPACE = "kubedag"
CONTROLLER_LABELS = "app.kubernetes.io/name=kubedag"


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]

"""The names by which kubedag knows its pods and their parts again."""

import hashlib
import re
from functools import lru_cache

from kubedag.kube.client import CORE, api_path
from kubedag.kube.config import Config
from kubedag.resources.values import GROUP, Json

MAIN = "main"
SIDECAR = "kubedag-sidecar"
INPUTS = "kubedag-inputs"
TOKEN_VOLUME = "kubedag-token"
SECRET_VOLUME = "kubedag-secret-"  # and a number
PASSWD_VOLUME = "kubedag-passwd"
TMP_VOLUME = "kubedag-tmp"
WORKSPACE_VOLUME = "kubedag-workspace"

FINALIZER = f"{GROUP}/collect"
AUDIENCE = f"{GROUP}/tasks"

CONTROLLER_LABEL = f"{GROUP}/controller"
DAG_LABEL = f"{GROUP}/dag"
RUN_LABEL = f"{GROUP}/run"
TASK_LABEL = f"{GROUP}/task"
WORKSPACE_LABEL = f"{GROUP}/workspace"

KIND_ANNOTATION = f"{GROUP}/kind"
USE_ANNOTATION = f"{GROUP}/pod"
TIMEOUT_ANNOTATION = f"{GROUP}/stop-after"
OUTPUTS_ANNOTATION = f"{GROUP}/outputs"
PASSWD_ANNOTATION = f"{GROUP}/passwd"
TASK_ANNOTATION = f"{GROUP}/task-id"
MAP_INDEX_ANNOTATION = f"{GROUP}/map-index"

# As an Accept header, it spares both sides the spec of a pod that they have just exchanged.
METADATA_ONLY = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1, application/json"


@lru_cache(maxsize=4096)
def label_value(text: str) -> str:
    """The text itself where a label can hold it, else what is left of it and a hash that keeps it distinct."""
    if re.fullmatch(r"[A-Za-z0-9]([-_.A-Za-z0-9]{0,61}[A-Za-z0-9])?", text):
        return text
    readable = re.sub(r"[^-_.A-Za-z0-9]+", "-", text)[:50].strip("-_.")
    return f"{readable or 'x'}-{hashlib.sha256(text.encode(errors='surrogatepass')).hexdigest()[:12]}"


def install_name(config: Config) -> str:
    return label_value(f"{config.namespace}.{config.service}")


def own_pods(config: Config) -> dict[str, str]:
    """The query that selects this install's task pods."""
    return {"labelSelector": f"{CONTROLLER_LABEL}={install_name(config)}"}


def pod_path(pod: Json, sub: str = "") -> str:
    return api_path(CORE, "pods", pod["metadata"]["namespace"], pod["metadata"]["name"], sub)

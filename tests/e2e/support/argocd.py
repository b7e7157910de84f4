"""Argo CD's real controller and repo server, as processes of this machine that serve one namespace."""

import base64
import contextlib
import json
import os
import re
import secrets
from pathlib import Path

import requests
import yaml

from .dags import core
from .environment import KUBECONFIG, ROOT, free_port
from .kube import ApiError, Kube
from .programs import for_x86, from_debian, serving
from .tools import CLUSTER_TOOLS
from .waiting import wait_until

_KINDS = ("Application", "AppProject")


def documented(kind) -> dict:
    """The first such manifest in docs/gitops.md."""
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/gitops.md").read_text(), re.DOTALL)
    return next(each for block in blocks for each in yaml.safe_load_all(block) if each.get("kind") == kind)


@contextlib.contextmanager
def _definitions(kube):
    """With open schemas. Where Argo CD is installed this fails, and changes nothing."""
    with contextlib.ExitStack() as stack:
        for kind in _KINDS:
            plural = f"{kind.lower()}s"
            schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
            spec = {"group": "argoproj.io", "scope": "Namespaced", "names": {"kind": kind, "plural": plural}}
            spec["versions"] = [{"name": "v1alpha1", "served": True, "storage": True, "schema": schema}]
            header = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
            kube.create(header | {"metadata": {"name": f"{plural}.argoproj.io"}, "spec": spec})
            stack.callback(kube.delete, "CustomResourceDefinition", f"{plural}.argoproj.io")
        yield wait_until(lambda: (knowing := Kube())._kinds.keys() >= set(_KINDS) and knowing, "Argo CD's kinds")


def _has_schemas(kube):
    with contextlib.suppress(ApiError, requests.RequestException):
        accept = "application/com.github.proto-openapi.spec.v2@v1.0+protobuf"
        return kube.request("GET", "/openapi/v2", headers={"Accept": accept}).ok


def _settings(kube, namespace):
    config = documented("ConfigMap")
    config["metadata"] = {"name": "argocd-cm", "labels": {"app.kubernetes.io/part-of": "argocd"}}
    config["data"]["cluster.inClusterEnabled"] = "false"
    access = {
        "bearerToken": kube.session.headers["authorization"].split()[-1],
        "tlsClientConfig": {"caData": base64.b64encode(Path(kube.session.verify).read_bytes()).decode()},
    }
    fields = {"name": "test", "server": kube.server, "namespaces": namespace, "clusterResources": "true"}
    cluster = core("Secret", "cluster", stringData=fields | {"config": json.dumps(access)})
    cluster["metadata"]["labels"] = {"argocd.argoproj.io/secret-type": "cluster"}
    project = {"apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject", "metadata": {"name": "default"}}
    project["spec"] = {
        "sourceRepos": ["*"],
        "destinations": [{"server": kube.server, "namespace": namespace}],
        "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
    }
    key = core("Secret", "argocd-secret", stringData={"server.secretkey": secrets.token_hex(16)})
    return [config, cluster, key, project]


@contextlib.contextmanager
def argocd_running(kube, namespace, folder):
    """Gives a client that knows Argo CD's kinds. Its Applications go in that namespace too."""
    redis, repo, repo_metrics, metrics = (free_port() for _ in range(4))
    (folder / "plugins").mkdir()
    env = os.environ | {
        "PATH": f"{CLUSTER_TOOLS}:{os.environ['PATH']}",
        "TMPDIR": str(folder),
        "ARGOCD_GPG_ENABLED": "false",
        "ARGOCD_PLUGINSOCKFILEPATH": str(folder / "plugins"),
        "ARGOCD_ASK_PASS_SOCK": str(folder / "ask-pass.sock"),
    }

    def part(name, port, options):
        command = [*for_x86("argocd", "argocd"), *options.split(), "--redis", f"127.0.0.1:{redis}"]
        return serving(command, port, folder / f"{name}.log", env=env | {"ARGOCD_BINARY_NAME": f"argocd-{name}"})

    cache = [from_debian("redis-server"), "--bind", "127.0.0.1", "--port", redis, "--save", ""]
    serve = f"--address 127.0.0.1 --port {repo} --metrics-address 127.0.0.1 --metrics-port {repo_metrics}"
    control = f"--kubeconfig {KUBECONFIG} --namespace {namespace} --repo-server 127.0.0.1:{repo}"
    control += f" --metrics-port {metrics} --persist-resource-health --repo-server-timeout-seconds 300"
    with _definitions(kube) as kube:
        # The API server builds this when first asked, which under emulation takes longer than Argo CD waits.
        wait_until(lambda: _has_schemas(kube), "the OpenAPI document", timeout=400)
        for manifest in _settings(kube, namespace):
            kube.create(manifest, namespace)
        try:
            with (
                serving(cache, redis, folder / "redis.log", cwd=folder),
                part("repo-server", repo, serve),
                part("application-controller", metrics, control),
            ):
                yield kube
        finally:
            for each in kube.list("Application", namespace):  # nothing is left to take their finalizers off
                kube.patch("Application", each["metadata"]["name"], namespace, {"metadata": {"finalizers": None}})

"""A small synchronous Kubernetes client over plain dicts, since kubectl can take a second to start."""

import contextlib
import json
import secrets
from functools import cached_property

import requests
import yaml
from kubernetes.client import Configuration
from kubernetes.config import load_kube_config

from .environment import KUBECONFIG
from .waiting import wait_until

DISCOVERY = ",".join(
    f"application/json;g=apidiscovery.k8s.io;v={v};as=APIGroupDiscoveryList" for v in ("v2", "v2beta1")
)

# The securityContext that lets a container into a `restricted` namespace.
RESTRICTED = {
    "allowPrivilegeEscalation": False,
    "readOnlyRootFilesystem": True,
    "runAsNonRoot": True,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


class ApiError(Exception):
    def __init__(self, response):
        super().__init__(f"{response.request.method} {response.url}: {response.status_code} {response.text}")
        self.status = response.status_code


def condition(resource, type_) -> dict:
    """The resource's condition of that type, or an empty dict."""
    conditions = (resource or {}).get("status", {}).get("conditions") or []
    return next((each for each in conditions if each["type"] == type_), {})


class Kube:
    """Kinds are spelled as in manifests. `namespace` is ignored for kinds that have none."""

    wait_until = staticmethod(wait_until)

    def __init__(self, kubeconfig=KUBECONFIG):
        config = Configuration()
        load_kube_config(kubeconfig, client_configuration=config)
        self.server = config.host
        self.session = requests.Session()
        self.session.trust_env = False
        self.session.verify = config.ssl_ca_cert or config.verify_ssl
        self.session.cert = config.cert_file and (config.cert_file, config.key_file)
        self.session.headers.update({auth["key"]: auth["value"] for auth in config.auth_settings().values()})

    def request(self, method, path, body=None, **options) -> requests.Response:
        response = self.session.request(method, self.server + path, json=body, **{"timeout": 120, **options})
        if not response.ok:
            raise ApiError(response)
        return response

    @cached_property
    def _kinds(self):
        kinds = {}
        for root in ("/api", "/apis"):
            for group in self.request("GET", root, headers={"Accept": DISCOVERY}).json()["items"]:
                for version in group["versions"]:
                    prefix = "/".join(filter(None, [root, group["metadata"].get("name"), version["version"]]))
                    for each in version.get("resources", []):
                        kinds.setdefault(each["responseKind"]["kind"], (prefix, each["resource"], each["scope"]))
        return kinds

    def path(self, kind, name=None, namespace=None, subresource=None) -> str:
        prefix, plural, scope = self._kinds[kind]
        within = f"namespaces/{namespace}" if namespace and scope == "Namespaced" else None
        return "/".join(filter(None, [prefix, within, plural, name, subresource]))

    def apply(self, manifest, namespace=None):
        """Server-side apply of a dict, or of YAML text, for which it returns a list with an item for each document."""
        if isinstance(manifest, str):
            return [self.apply(document, namespace) for document in yaml.safe_load_all(manifest) if document]
        metadata = manifest["metadata"]
        return self.request(
            "PATCH",
            self.path(manifest["kind"], metadata["name"], metadata.get("namespace", namespace)),
            data=json.dumps(manifest, default=str),
            params={"fieldManager": "e2e", "force": "true", "fieldValidation": "Strict"},
            headers={"Content-Type": "application/apply-patch+yaml"},
        ).json()

    def create(self, manifest, namespace=None, **params):
        return self.request("POST", self.path(manifest["kind"], None, namespace), manifest, params=params).json()

    def get(self, kind, name, namespace=None):
        """The resource, or None if there is none."""
        with _unless_missing():
            return self.request("GET", self.path(kind, name, namespace)).json()

    def list(self, kind, namespace=None, labels=None, fields=None):
        params = {"labelSelector": labels, "fieldSelector": fields}
        return self.request("GET", self.path(kind, None, namespace), params=params).json()["items"]

    def patch(self, kind, name, namespace, patch, subresource=None):
        headers = {"Content-Type": "application/merge-patch+json"}
        return self.request("PATCH", self.path(kind, name, namespace, subresource), patch, headers=headers).json()

    def delete(self, kind, name, namespace=None, grace=None):
        options = {"gracePeriodSeconds": grace, "propagationPolicy": "Background"}
        with _unless_missing():
            self.request("DELETE", self.path(kind, name, namespace), params=options)

    def logs(self, pod, namespace, container=None, **params) -> str:
        path = self.path("Pod", pod, namespace, "log")
        return self.request("GET", path, params={"container": container, **params}).content.decode(errors="replace")

    def token(self, account, namespace, audiences=()) -> str:
        path = self.path("ServiceAccount", account, namespace, "token")
        return self.request("POST", path, {"spec": {"audiences": [*audiences]}}).json()["status"]["token"]

    def wait_for(self, kind, name, namespace, check, timeout=180):
        """The resource, once it exists and check(resource) holds. A failure shows its last status."""
        seen = None

        def holds():
            nonlocal seen
            seen = self.get(kind, name, namespace)
            return seen and check(seen)

        try:
            wait_until(holds, f"{kind} {name}", timeout)
        except AssertionError as error:
            error.add_note(f"its status: {seen.get('status')}" if seen else "it does not exist")
            raise
        return seen

    def wait_for_condition(self, kind, name, namespace, type_, status="True", timeout=180):
        return self.wait_for(kind, name, namespace, lambda it: condition(it, type_).get("status") == status, timeout)

    @contextlib.contextmanager
    def fresh_namespace(self, prefix="e2e"):
        """A namespace at the `restricted` Pod Security level, ready for pods, and deleted afterwards."""
        name = f"{prefix}-{secrets.token_hex(4)}"
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
        try:
            wait_until(lambda: self.get("ServiceAccount", "default", name), "the default account", interval=0.1)
            yield name
        finally:
            self.delete("Namespace", name)


@contextlib.contextmanager
def _unless_missing():
    try:
        yield
    except ApiError as error:
        if error.status != 404:
            raise

"""Which StorageClass the chart picks, with Helm's lookups answered by a small stand-in for the API server."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import yaml

from .support.environment import CHART
from .support.tools import helm

STORAGE = "/apis/storage.k8s.io/v1"
CLAIM = "/api/v1/namespaces/kubedag/persistentvolumeclaims/kubedag"


def served(kinds):
    plurals = {kind: kind.lower() + ("es" if kind.endswith("s") else "s") for kind in kinds.split()}
    return {
        "resources": [{"name": name, "kind": kind, "namespaced": "Claim" in kind} for kind, name in plurals.items()]
    }


def listed(kind, *items):
    return {"apiVersion": "v1", "kind": f"{kind}List", "items": items}


def claim(metadata=None, **spec):
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata or {}, "spec": spec}


GROUPS = {
    "apps": "Deployment",
    "rbac.authorization.k8s.io": "Role RoleBinding ClusterRole ClusterRoleBinding",
    "storage.k8s.io": "StorageClass",
}
DISCOVERY = {
    "/version": {"major": "1", "minor": "34", "gitVersion": "v1.34.0"},
    "/api": {"versions": ["v1"]},
    "/api/v1": served("Namespace PersistentVolume PersistentVolumeClaim Service ServiceAccount"),
    "/apis": {"groups": [{"name": it, "versions": [{"groupVersion": f"{it}/v1", "version": "v1"}]} for it in GROUPS]},
} | {f"/apis/{group}/v1": served(kinds) for group, kinds in GROUPS.items()}
ONE_CLASS = {
    "/api/v1/namespaces/kube-system": {"apiVersion": "v1", "kind": "Namespace"},
    "/api/v1/persistentvolumes": listed("PersistentVolume"),
    f"{STORAGE}/storageclasses": listed("StorageClass", {"metadata": {"name": "only"}, "provisioner": "example.com"}),
}


def rendered_claim(folder, objects, *options):
    """Any path that is not among `objects` is forbidden, except that of the claim."""

    class Api(BaseHTTPRequestHandler):
        def do_GET(self):
            path = self.path.partition("?")[0]
            body = (DISCOVERY | objects).get(path)
            self.send_response(200 if body else 404 if path == CLAIM else 403)
            self.send_header("Content-Type", "application/json" if body else "text/plain")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Api) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        config = {
            "clusters": [{"name": "it", "cluster": {"server": f"http://127.0.0.1:{server.server_port}"}}],
            "contexts": [{"name": "it", "context": {"cluster": "it"}}],
            "current-context": "it",
        }
        (folder / "config").write_text(json.dumps(config))
        arguments = ("-n", "kubedag", "--dry-run=server", "--is-upgrade", "--disable-openapi-validation", *options)
        try:
            done = helm(
                "template",
                "kubedag",
                CHART,
                "--set=crds.install=false",
                *arguments,
                env={"KUBECONFIG": str(folder / "config")},
            )
        finally:
            server.shutdown()
    documents = filter(None, yaml.load_all(done.stdout, yaml.CSafeLoader))
    return next(each for each in documents if each["kind"] == "PersistentVolumeClaim")


def test_whoever_names_both_classes_needs_no_right_to_list_any(tmp_path):
    made = rendered_claim(tmp_path, {}, "--set", "persistence.storageClass=gp3,tasks.storageClass=gp3")
    assert made["spec"]["storageClassName"] == "gp3"


def test_an_upgrade_leaves_out_a_class_that_kubernetes_chose_since_a_rollback_would_remove_it(tmp_path):
    bound = claim(storageClassName="standard", volumeName="one")
    assert "storageClassName" not in rendered_claim(tmp_path, ONE_CLASS | {CLAIM: bound})["spec"]


def test_a_claim_that_waits_with_no_class_gets_the_only_one_and_keeps_it(tmp_path):
    made = rendered_claim(tmp_path, ONE_CLASS | {CLAIM: claim(accessModes=["ReadWriteOnce"])})
    assert made["spec"]["storageClassName"] == "only"
    bound = claim(made["metadata"], **made["spec"], volumeName="one")
    assert rendered_claim(tmp_path, {CLAIM: bound}, "--set", "tasks.storageClass=other") == made

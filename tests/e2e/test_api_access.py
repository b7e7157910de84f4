"""Walks the whole OpenAPI spec as a stranger, a viewer, an editor, and the editor of another namespace."""

import pytest
import requests

from kubedag.resources.entries import EntryStore
from tests.local.harness import dag

from .support import users

SIGN_IN = ("post", "/api/v1/session")
BODIES = {
    "sign_in": {"secret": "not-a-token"},
    "trigger": {},
    "deliver_event": {"any": "thing"},
    "deliver_asset_event": {"any": "thing"},
    "update_asset": {"asset": "a"},
    "send_signal": {"name": "go"},
    "report_edit": {"keys": ["db"]},
    "pause": {"is_paused": True},
    "clear": {"run": "latest", "dry_run": True},
    "mark": {"state": "success"},
    "cancel": {},
    "start_backfill": {"start_date": "2024-01-01", "end_date": "2024-01-01", "dry_run": True},
    "set_pool": {"slots": 1},
    "edit_entries": {"entries": {"db": {"value": "postgres://u:hunter2@db"}}},
}
QUERIES = {"download_file": "?path=a.csv", "read_files": "?digest=0&start=0&end=0", "deliver_asset_event": "?asset=a"}
# What an editor gets where there is nothing to act on.
NOTHING_THERE = {"cancel": 409, "send_signal": 409} | dict.fromkeys(
    ["get_xcom", "delete_backfill", "update_asset", *QUERIES], 404
)


class Walker:
    def __init__(self, url, namespace):
        self.url, self.namespace = url, namespace
        self.http = requests.Session()
        self.http.trust_env = False

    def send(self, token, method, path, body=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return self.http.request(method, self.url + path.format(namespace=self.namespace), json=body, headers=headers)

    def walk(self, token):
        """Each operation's name, method, path and answer. One with a body that BODIES lacks fails the test."""
        names = {"namespace": self.namespace, "dag": "private", "run": "latest", "task": "a", "name": "some"}
        for path, operations in self.send(None, "get", "/api/v1/openapi.json").json()["paths"].items():
            for method, operation in operations.items():
                name = operation["operationId"]
                body = None if method in ("get", "delete") else BODIES[name]
                for store in EntryStore if "{store}" in path else [None]:
                    filled = path.format(**names, store=store) + QUERIES.get(name, "")
                    if name == "edit_entries":  # a task cannot set a key that the ConfigMap defines
                        body = {"entries": {store.value: BODIES[name]["entries"]["db"]}}
                    yield name, method, filled, self.send(token, method, filled, body)


@pytest.fixture(scope="module")
def walker(kube, controller):
    with kube.fresh_namespace() as namespace:
        kube.apply(dag({"id": "a", "empty": {}}, name="private", schedule="@daily", paused=True), namespace)
        run = {"apiVersion": "kubedag.dev/v1alpha1", "kind": "DagRun", "metadata": {"name": "first"}}
        kube.apply(run | {"spec": {"dag": "private"}}, namespace)
        kube.wait_for_condition("DagRun", "first", namespace, "Finished")
        yield Walker(controller.url(), namespace)


def test_every_route_refuses_a_stranger_and_a_token_meant_for_something_else(kube, walker):
    for token in (None, "not-a-token", users.account(kube, walker.namespace, "editor", ["kubedag.dev/tasks"])):
        answers = {(method, path): answer.status_code for _, method, path, answer in walker.walk(token)}
        assert len(answers) > 30
        assert answers == dict.fromkeys(answers, 401)


def test_another_namespaces_editor_sees_and_changes_nothing(kube, walker, namespace):
    token = users.account(kube, namespace, "editor")
    for _, method, path, answer in walker.walk(token):
        if walker.namespace in path:
            assert answer.status_code == 403, (method, path, answer.text)
        elif (method, path) != SIGN_IN:
            assert answer.ok and walker.namespace not in answer.text, (path, answer.text)
    assert walker.send(token, "get", "/api/v1/changes?namespace={namespace}&dag=private").status_code == 403
    # Nor can a run be reached by its number from a Dag of the same name.
    kube.apply(dag({"id": "a", "empty": {}}, name="private"), namespace)
    editor = users.account(kube, walker.namespace, "editor")
    run = walker.send(editor, "get", "/api/v1/namespaces/{namespace}/dags/private/runs/first").json()
    assert (
        walker.send(token, "get", f"/api/v1/namespaces/{namespace}/dags/private/runs/~{run['id']}").status_code == 404
    )


def test_a_viewer_reads_all_but_secrets_and_changes_nothing(kube, walker):
    for name, method, path, answer in walker.walk(users.account(kube, walker.namespace, "viewer", ["kubedag"])):
        is_secret = path.endswith(("/secret-variables", "/connections"))
        expected = 403 if method != "get" or is_secret else NOTHING_THERE.get(name, 200)
        assert answer.status_code == (401 if (method, path) == SIGN_IN else expected), (method, path, answer.text)


def test_an_editor_does_everything_and_never_reads_a_secret_back(kube, walker):
    token = users.account(kube, walker.namespace, "editor")
    for name, method, path, answer in walker.walk(token):
        is_expected = answer.ok or answer.status_code == NOTHING_THERE.get(name)
        assert is_expected or (method, path) == SIGN_IN, (method, path, answer.text)
    for store in ("connections", "secret-variables"):
        answer = walker.send(token, "get", "/api/v1/namespaces/{namespace}/entries/" + store)
        assert [(each["key"], each["value"]) for each in answer.json()["entries"]] == [(store, None)]
        assert "hunter2" not in answer.text


@pytest.mark.parametrize(
    ("role", "operations"),
    [("approver", {"send_signal"}), ("webhook", {"deliver_event", "deliver_asset_event", "update_asset"})],
)
def test_a_role_for_one_action_allows_nothing_else(kube, walker, role, operations):
    answers = walker.walk(users.account(kube, walker.namespace, role, ["kubedag"]))
    own = {name for name, _, path, answer in answers if walker.namespace in path and answer.status_code != 403}
    assert own == operations


def test_the_audit_names_the_user_and_shows_a_viewer_no_secrets_key(kube, controller, namespace):
    walker, base = Walker(controller.url(), namespace), "/api/v1/namespaces/{namespace}"
    editor, viewer = (users.account(kube, namespace, role) for role in ("editor", "viewer"))
    assert walker.send(editor, "patch", f"{base}/entries/connections", BODIES["edit_entries"]).ok
    for token, details in ((editor, {"keys": ["db"]}), (viewer, {})):
        (action,) = walker.send(token, "get", f"{base}/audit").json()["actions"]
        assert (action["user"], action["details"]) == (f"system:serviceaccount:{namespace}:editor", details)


def test_the_controller_lends_nobody_a_way_to_secrets(kube, walker):
    token = users.account(kube, walker.namespace, "editor", ["kubedag"])
    answer = walker.send(token, "patch", "/api/v1/namespaces/{namespace}/entries/connections", BODIES["edit_entries"])
    assert (answer.status_code, answer.json()["reason"]) == (403, "NeedsOwnCredentials")
    for verb, resource in (("get", "secrets"), ("patch", "secrets"), ("patch", "configmaps"), ("impersonate", "users")):
        asked = {"verb": verb, "resource": resource, "namespace": walker.namespace, "name": "kubedag-variables"}
        spec = {"user": "system:serviceaccount:kubedag:kubedag", "resourceAttributes": asked}
        review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": spec}
        assert not kube.create(review)["status"]["allowed"]

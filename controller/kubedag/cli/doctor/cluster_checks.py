"""The checks that any user of the cluster may make."""

import re
from collections.abc import Iterator

from kubedag.cli.doctor.cluster import Cluster
from kubedag.cli.remote.transport import Refused
from kubedag.kube.access.rights import in_words
from kubedag.messages import CliError, counted
from kubedag.resources import crd
from kubedag.resources.access import Right
from kubedag.resources.catalog import RESOURCES
from kubedag.resources.findings import Finding, State
from kubedag.resources.values import API_VERSION, Json

OLDEST_KUBERNETES = (1, 29)
_FIELDS_NAMED = 3
_AS_EDITOR = "--clusterrole kubedag-editor --user YOU"
_CRD_FIX = "Install or upgrade the chart with crds.install=true, or run `kubectl apply --server-side -f crds/`"


def sign_in(cluster: Cluster) -> Finding:
    """Raises CliError."""
    try:
        cluster.ask("GET", "/api")
    except ValueError:
        raise CliError(f"{cluster.transport.url} does not answer as Kubernetes does") from None
    except Refused as refusal:
        if refusal.status in (401, 403):
            raise CliError(f"{cluster.transport.url} does not accept the kubeconfig's credentials") from None
        raise
    return Finding("kubeconfig", State.OK, f"{cluster.transport.url} accepts your credentials")


def kubernetes(cluster: Cluster) -> Finding:
    version = cluster.ask("GET", "/version")["gitVersion"]
    if tuple(map(int, re.findall("[0-9]+", version)[:2])) >= OLDEST_KUBERNETES:
        return Finding("kubernetes", State.OK, version)
    oldest = ".".join(map(str, OLDEST_KUBERNETES))
    return Finding("kubernetes", State.FAILED, f"{version} is too old", f"Upgrade the cluster to {oldest} or later")


def crds(cluster: Cluster) -> Finding:
    """They carry no version, so their fields are compared. Any user may read the API's schema, but not a CRD."""
    own = [crd.definition(each)["spec"] for each in RESOURCES.values()]
    served = {each["kind"] for each in (cluster.find(f"/apis/{API_VERSION}") or {}).get("resources", ())}
    if missing := [each["names"]["kind"] for each in own if each["names"]["kind"] not in served]:
        return Finding("crds", State.FAILED, f"the cluster has no CRD for {', '.join(missing)}", _CRD_FIX)
    published = cluster.ask("GET", f"/openapi/v3/apis/{API_VERSION}")["components"]["schemas"]
    schemas = {name.rpartition(".")[2]: schema for name, schema in published.items() if ".kubedag." in name}
    lacking: list[str] = []
    for each in own:
        kind, fields = each["names"]["kind"], each["versions"][0]["schema"]["openAPIV3Schema"]["properties"]
        for part in "spec", "status":
            theirs = schemas.get(kind, {}).get("properties", {}).get(part, {})
            lacking += _lacking(fields[part], theirs, f"{kind}.{part}")
    if lacking:
        named = ", ".join(lacking[:_FIELDS_NAMED]) + " and more" * (len(lacking) > _FIELDS_NAMED)
        return Finding("crds", State.WARNING, f"they are older than this command, and lack {named}", _CRD_FIX)
    return Finding("crds", State.OK, f"all {len(own)} are installed, with every field that this command knows")


def _lacking(own: Json, theirs: Json, path: str) -> Iterator[str]:
    if "items" in own:
        yield from _lacking(own["items"], theirs.get("items", {}), path)
    for name, field in own.get("properties", {}).items():
        if name in theirs.get("properties", {}):
            yield from _lacking(field, theirs["properties"][name], f"{path}.{name}")
        else:
            yield f"{path}.{name}"


def users_rights(cluster: Cluster) -> Finding:
    namespace, resources = cluster.namespace, ("dags", "dagruns")
    viewing = [Right(verb, each, namespace) for each in resources for verb in ("get", "list")]
    editing = [Right(verb, each, namespace) for each in resources for verb in ("create", "patch", "delete")]
    if not (missing := cluster.lacking(viewing + editing)):
        return Finding("your-rights", State.OK, f"you may see, apply and run Dags in {namespace}")
    fix = f"Have an administrator run: kubectl create rolebinding NAME -n {namespace} {_AS_EDITOR}"
    state = State.FAILED if set(missing) & set(viewing) else State.WARNING
    return Finding("your-rights", state, f"you may not {in_words(missing)}", fix)


def dags(cluster: Cluster) -> Finding:
    """Only their status shows that the database is not the one that they ran with."""
    listed = cluster.ask("GET", cluster.path(f"/apis/{API_VERSION}", "dags"))["items"]
    stalled = {
        dag["metadata"]["name"]: each
        for dag in listed
        for each in dag.get("status", {}).get("conditions", ())
        if (each["type"], each["status"]) == ("Stalled", "True")
    }
    if lost := [name for name, each in stalled.items() if each["reason"] in ("StoreChanged", "StoreRestored")]:
        message = f"the database lacks the history of {counted(len(lost), 'Dag')}, such as {lost[0]}"
        fix = f"Restore a backup. To go on without: see `kubectl describe dag {lost[0]} -n {cluster.namespace}`"
        return Finding("dags", State.FAILED, message, fix)
    if name := next(iter(stalled), None):
        message = f"{counted(len(stalled), 'Dag')} cannot run, such as {name}: {stalled[name]['message']}"
        return Finding("dags", State.WARNING, message, f"See: kubectl get dags -n {cluster.namespace}")
    return Finding("dags", State.OK, f"none in {cluster.namespace} is stalled")

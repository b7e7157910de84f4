"""The rights that the controller needs, as the chart grants them, and how to ask Kubernetes about one."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from kubedag.resources.access import Right
from kubedag.resources.findings import Finding, State
from kubedag.resources.values import GROUP, Json

REVIEWS = "/apis/authorization.k8s.io/v1"

_OF_ANY_KIND = "get list watch patch"
_IN_A_WATCHED_NAMESPACE = {
    GROUP: {
        **dict.fromkeys(("dags", "dagruns", "backfills", "taskgroups", "pools"), f"{_OF_ANY_KIND} create delete"),
        "dagsources": _OF_ANY_KIND,
        **{f"{kind}/status": "patch" for kind in ("dags", "dagruns", "backfills", "taskgroups", "pools", "dagsources")},
    },
    "": {
        "pods": f"{_OF_ANY_KIND} create delete",
        "pods/log": "get",
        "configmaps": "get list create delete",
        "serviceaccounts": "get",
        "events": "list create patch",
        "persistentvolumeclaims": "get create delete",
    },
}


def controllers_rights(install: str, namespace: str | None) -> list[Right]:
    """With those in `namespace`, which it watches."""
    home, _, service = install.partition("/")
    rights = [
        Right("create", "tokenreviews", "", group="authentication.k8s.io"),
        Right("create", "subjectaccessreviews", "", group="authorization.k8s.io"),
        Right("get", "configmaps", "kube-system", "extension-apiserver-authentication", ""),
        Right("get", "namespaces", "", "kube-system", ""),
        Right("create", "leases", home, group="coordination.k8s.io"),
        *(Right(verb, "leases", home, service, "coordination.k8s.io") for verb in ("get", "update", "patch")),
        Right("get", "services", home, service, ""),
        *(Right(verb, "pods", home, group="") for verb in ("get", "list", "patch")),
    ]
    if namespace:
        rights.append(Right("get", "namespaces", "", namespace, ""))
        for group, resources in _IN_A_WATCHED_NAMESPACE.items():
            for resource, verbs in resources.items():
                rights += [Right(verb, resource, namespace, group=group) for verb in verbs.split()]
    return list(dict.fromkeys(rights))


def review_spec(right: Right) -> Json:
    attributes = {name: getattr(right, name) for name in ("verb", "group", "namespace", "name")}
    attributes["resource"], _, attributes["subresource"] = right.resource.partition("/")
    return {"resourceAttributes": attributes}


def in_words(rights: Iterable[Right]) -> str:
    by_resource = groupby(rights, lambda each: each.resource + (f" in {each.namespace}" if each.namespace else ""))
    return "; ".join(f"{', '.join(each.verb for each in some)} {resource}" for resource, some in by_resource)


def of_controllers_rights(missing: Sequence[Right]) -> Finding:
    if not missing:
        return Finding("controller-rights", State.OK, "the controller has the rights that it needs")
    fix = "Put the chart's roles and bindings back: run `helm upgrade` with this version's chart, or sync it"
    return Finding("controller-rights", State.FAILED, f"the controller may not {in_words(missing)}", fix)

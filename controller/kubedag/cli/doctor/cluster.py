"""Kubernetes, as the user may see it."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import quote

from kubedag.cli.remote.transport import Refused, ThroughCluster
from kubedag.kube.access.rights import REVIEWS, review_spec
from kubedag.resources.access import Right
from kubedag.resources.findings import Finding, State
from kubedag.resources.values import Json


class Cluster:
    def __init__(self, transport: ThroughCluster, namespace: str) -> None:
        self.transport, self.namespace = transport, namespace
        self.ask = transport.ask_kubernetes

    def path(self, root: str, plural: str) -> str:
        """In the user's namespace."""
        return f"{root}/namespaces/{quote(self.namespace, safe='')}/{plural}"

    def find(self, path: str) -> Any:
        try:
            return self.ask("GET", path)
        except Refused as refusal:
            if refusal.status != 404:
                raise
            return None

    def lacking(self, rights: Sequence[Right], subject: Json | None = None) -> list[Right]:
        """Those that the subject does not have, who by default is the user."""
        path = f"{REVIEWS}/{'' if subject else 'self'}subjectaccessreviews"

        def is_allowed(right: Right) -> bool:
            return bool(self.ask("POST", path, {"spec": review_spec(right) | (subject or {})})["status"].get("allowed"))

        with ThreadPoolExecutor(8) as threads:
            return [right for right, is_had in zip(rights, threads.map(is_allowed, rights), strict=True) if not is_had]


def attempted(check: str, make: Callable[[], Finding]) -> Finding:
    try:
        return make()
    except Refused as refusal:
        return unchecked(check, refusal)


def unchecked(check: str, refusal: Refused) -> Finding:
    _, is_about_rights, what = str(refusal).partition('" cannot ')
    return Finding(check, State.NOT_CHECKED, f"you may not {what}" if is_about_rights else str(refusal))

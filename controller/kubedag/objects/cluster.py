"""The Kubernetes API as a `resource` task reaches it: with its pod's account, or by a context that the user named."""

import json
import ssl
import time
from collections.abc import Iterator
from typing import Any

from kubernetes import client, config
from urllib3.exceptions import HTTPError
from urllib3.util import create_urllib3_context

from kubedag.agent.errors import Problem
from kubedag.protocol.job import Json

# In seconds.
PATIENCE = 60.0
WATCH_FOR = 30
LATE_BY = 10  # an answer that takes this much longer than it should is not coming
PAUSE = 1.0


class Failure(Problem):
    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Refusal(Exception):
    """An answer that asking again would not change."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Cluster:
    def __init__(self, context: str | None) -> None:
        settings = client.Configuration(retries=0)
        self.namespace: str | None = None  # of the context
        self.patience = PATIENCE  # with an outage
        try:
            if context is None:
                config.load_incluster_config(settings)  # type: ignore[no-untyped-call]
            else:
                config.load_kube_config(None, context, settings, persist_config=False)  # type: ignore[no-untyped-call]
                contexts, _ = config.list_kube_config_contexts()  # type: ignore[no-untyped-call]
                self.namespace = next(each["context"].get("namespace") for each in contexts if each["name"] == context)
        except config.ConfigException as error:
            fix = "Leave automountServiceAccountToken out of its podTemplate"
            where = f"The task's pod has no token for the Kubernetes API. {fix}"
            raise Failure(
                "NeedsCluster", f'The context "{context}" cannot be used: {error}' if context else where
            ) from None
        self._api = client.ApiClient(settings)
        self._api.rest_client.pool_manager.connection_pool_kw["ssl_context"] = _tls_context(settings)

    def ask(self, method: str, path: str, body: Json | None = None, patience: float | None = None, **query: str) -> Any:
        """Rides out an outage, so the request must be safe to repeat. Raises Refusal and Failure."""
        began, pause = time.monotonic(), PAUSE / 4
        while True:
            try:
                response = self._send(method, path, body, query, WATCH_FOR + LATE_BY)
                if response.status < 300:
                    return json.loads(response.data)
                trouble = _message_of(response)
                if response.status < 500 and response.status not in (401, 408, 429):
                    raise Refusal(response.status, trouble)
            except (HTTPError, client.ApiException, ValueError) as error:
                trouble = " ".join(str(error).split())
            if time.monotonic() > began + (patience or self.patience):
                raise Failure("ApiUnavailable", f"The Kubernetes API did not take the task's request: {trouble}")
            if pause == PAUSE:
                print(f"Waiting for the Kubernetes API: {trouble}")
            time.sleep(pause)
            pause = min(2 * pause, 8 * PAUSE)

    def find(self, path: str) -> Any:
        try:
            return self.ask("GET", path)
        except Refusal as refusal:
            if refusal.status != 404:
                raise
        return None

    def watch(self, path: str, name: str, version: str, seconds: int) -> Iterator[Json]:
        """The events after that version, for a while. It just ends at any trouble, so a read must follow it."""
        query = {"watch": "true", "fieldSelector": f"metadata.name={name}", "timeoutSeconds": str(seconds)}
        try:
            with self._send("GET", path, None, query | {"resourceVersion": version}, seconds + LATE_BY) as response:
                events = map(json.loads, response) if response.status == 200 else [{"type": "ERROR"}]
                for event in events:
                    if event["type"] == "ERROR":
                        break
                    yield event
                else:
                    return
        except (HTTPError, client.ApiException, ValueError):
            return
        if version:  # the version of an object that seldom changes is soon too old to start from
            yield from self.watch(path, name, "", seconds)

    def _send(self, method: str, path: str, body: Json | None, query: dict[str, str], silence: float) -> Any:
        headers = {"Accept": "application/json", "Content-Type": "application/json"}
        _, url, headers, _, _ = self._api.param_serialize(
            method, path, query_params=list(query.items()), header_params=headers, auth_settings=["BearerToken"]
        )
        return self._api.call_api(method, url, headers, body, _request_timeout=(LATE_BY, silence)).response


def _tls_context(settings: client.Configuration) -> ssl.SSLContext:
    """urllib3 adds the cluster's CA and the user's certificate to it."""
    context = create_urllib3_context(cert_reqs=ssl.CERT_REQUIRED if settings.verify_ssl else ssl.CERT_NONE)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # which refuses older clusters' certificates, from Python 3.13 on
    if not (settings.ssl_ca_cert or settings.ca_cert_data):
        context.load_default_certs()
    return context


def _message_of(response: Any) -> str:
    try:
        return str(json.loads(response.data)["message"])
    except (ValueError, LookupError, TypeError):
        return f"status {response.status}"

"""Raw JSON calls to the Kubernetes API, with the retries that the `kubernetes` package lacks.

Its typed calls cost five times the CPU and refuse fields that they do not know, so only its credentials and its
TLS settings are used.
"""

import asyncio
import json
import logging
import math
import os
import random
import re
import ssl
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, urlencode

import aiohttp
import orjson
from kubernetes.aio import config as credentials
from kubernetes.aio.client import Configuration
from kubernetes.aio.client.rest import RESTClientObject
from yaml import YAMLError

from kubedag.kube.nesting import read_json
from kubedag.resources.values import API_VERSION, Json

log = logging.getLogger(__name__)

CORE = "v1"
KUBEDAG = API_VERSION
FOREVER = math.inf
METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1, application/json"
MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"
JSON_PATCH = "application/json-patch+json"

# `helm uninstall` takes our rights away before our pod has stopped. That must not fail the tasks in hand.
RIGHTS_PATIENCE = 60

_PAGE_SIZE = 500
_TIMEOUT = 60
# Each call under way has a connection, and thousands of pods may be asked about at once.
_READS_AT_ONCE = 64
_ANY = "application/json, */*"
_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_NETWORK_ERRORS = (aiohttp.ClientError, OSError)

Params = Mapping[str, str | int]


class ApiError(Exception):
    """The API server said no. The status is 0 when it could not be reached."""

    def __init__(self, status: int, reason: str, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason
        self.retry_after = retry_after

    @property
    def is_transient(self) -> bool:
        return self.status in (0, 401, 408, 429) or self.status >= 500

    @property
    def lacks_rights(self) -> bool:
        """Refused by RBAC, and not by a quota or a policy."""
        return self.status == 403 and re.search(r'User "[^"]*" cannot ', str(self)) is not None


class NoCredentials(Exception):
    """There is neither a usable kubeconfig nor a service account."""


def api_path(
    api_version: str, plural: str, namespace: str | None = None, name: str | None = None, sub: str = ""
) -> str:
    """The path of a collection, of an object, or of its subresource."""
    path = "/api/v1" if api_version == CORE else f"/apis/{api_version}"
    path += f"/namespaces/{quote(namespace, safe='')}/{plural}" if namespace else f"/{plural}"
    path += f"/{quote(name, safe='')}" if name is not None else ""
    return f"{path}/{sub}" if sub else path


def backoff(first: float = 0.1, longest: float = 5) -> Iterator[float]:
    """Pauses that double, with jitter so that those who failed together do not return together."""
    while True:
        yield first * random.uniform(0.75, 1.25)
        first = min(first * 2, longest)


def tls_context(configuration: Configuration) -> ssl.SSLContext:
    context: ssl.SSLContext = RESTClientObject(configuration).ssl_context
    # Python 3.13 also wants key identifiers, which older clusters' certificates lack. Chain and name are still checked.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


class Client:
    """`patience` is for how many seconds a call retries outages and throttling. Any call may override it.

    A retried write may have taken effect the first time: expect 409 from a create, and 404 from a delete.
    """

    def __init__(self, configuration: Configuration, namespace: str = "default", patience: float = FOREVER) -> None:
        self.configuration = configuration
        self.namespace = namespace
        self.patience = patience
        self.requests: Counter[tuple[str, int]] = Counter()  # by method and status
        self.answered_at = 0.0  # when the server last gave an answer that was no outage, by time.monotonic
        self._tls = tls_context(configuration)
        self._reads = asyncio.Semaphore(_READS_AT_ONCE)
        self._session: aiohttp.ClientSession | None = None
        self._kubeconfig: tuple[str, str | None] | None = None
        self._logged_in_at = -math.inf

    @classmethod
    async def connect(
        cls, kubeconfig: str | None = None, context: str | None = None, patience: float = FOREVER
    ) -> Self:
        """Finds credentials as kubectl does: the given file, $KUBECONFIG, ~/.kube/config, then the service account."""
        configuration = Configuration()
        files = kubeconfig or os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")
        try:
            if not any(os.path.exists(os.path.expanduser(file)) for file in files.split(os.pathsep)):
                if kubeconfig or not _OWN_NAMESPACE.exists():
                    raise NoCredentials(f"there is no kubeconfig at {files}")
                credentials.load_incluster_config(configuration)  # type: ignore[no-untyped-call]
                return cls(configuration, _OWN_NAMESPACE.read_text().strip(), patience)
            namespace = await _load_kubeconfig(configuration, files, context)
            client = cls(configuration, namespace, patience)
        except (credentials.ConfigException, OSError, YAMLError, TypeError, AttributeError, ValueError) as error:
            raise NoCredentials(f"cannot use the kubeconfig {files}: {error}") from error
        client._kubeconfig = (files, context)
        return client

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def get(self, path: str, params: Params | None = None, **options: Any) -> Json:
        return await self._call("GET", path, params=params, **options)

    async def find(self, path: str, **options: Any) -> Json | None:
        """The object, or None if there is none."""
        try:
            return await self.get(path, **options)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    async def create(self, path: str, body: Json, **options: Any) -> Json:
        return await self._call("POST", path, body, **options)

    async def replace(self, path: str, body: Json, **options: Any) -> Json:
        return await self._call("PUT", path, body, **options)

    async def patch(self, path: str, body: Json | list[Json], content_type: str = MERGE_PATCH, **options: Any) -> Json:
        return await self._call("PATCH", path, body, content_type=content_type, **options)

    async def delete(
        self,
        path: str,
        uid: str | None = None,
        grace: int | None = None,
        orphans: bool = False,
        version: str | None = None,
        **options: Any,
    ) -> bool:
        """False if it was gone already, or if the object by that name has another UID or resourceVersion than given."""
        body = {
            "propagationPolicy": "Orphan" if orphans else "Background",
            "preconditions": {"uid": uid} | ({"resourceVersion": version} if version else {}),
            "gracePeriodSeconds": grace,
        }
        try:
            await self.request("DELETE", path, body, **options)
        except ApiError as error:
            if error.status == 404 or (uid and error.status == 409):
                return False
            raise
        return True

    async def pages(self, path: str, params: Params | None = None, **options: Any) -> AsyncIterator[Json]:
        """One consistent listing, a page at a time. Raises ApiError 410 if it takes minutes."""
        query = {"limit": _PAGE_SIZE, **(params or {})}
        while True:
            page = await self.get(path, query, **options)
            yield page
            query["continue"] = page["metadata"].get("continue", "")
            if not query["continue"]:
                return

    async def items(self, path: str, params: Params | None = None, **options: Any) -> list[Json]:
        return [item async for page in self.pages(path, params, **options) for item in page["items"] or ()]

    async def _call(self, method: str, path: str, body: object = None, **options: Any) -> Json:
        return _parse(await self.request(method, path, body, starts_with=b"{", **options))

    async def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        params: Params | None = None,
        content_type: str = "application/json",
        accept: str = _ANY,
        starts_with: bytes = b"",
        timeout: float = _TIMEOUT,
        patience: float | None = None,
    ) -> bytes:
        """The answer's bytes. `timeout` bounds each try. Raises ApiError.

        Reads take turns, but for those with a shorter timeout, such as the Lease's.
        """
        turn = self._reads if method == "GET" and timeout >= _TIMEOUT else nullcontext()
        deadline = time.monotonic() + (self.patience if patience is None else patience)
        rights_deadline = time.monotonic() + RIGHTS_PATIENCE if deadline == FOREVER else 0
        headers = {"Content-Type": content_type, "Accept": accept}
        limits = aiohttp.ClientTimeout(total=timeout, sock_connect=10)
        sent, pauses = None if body is None else _encode(body), backoff()
        while True:
            try:
                try:
                    async with turn, await self._send(method, path, params, sent, headers, limits) as response:
                        data = await response.read()
                except _NETWORK_ERRORS as error:
                    raise self._unreachable(method, error) from error
                if data.startswith(starts_with):
                    return data
                raise ApiError(502, "BadGateway", f"the answer is not the API server's: {data[:200]!r}")
            except ApiError as error:
                pause = max(next(pauses), error.retry_after)
                limit = deadline if error.is_transient else rights_deadline if error.lacks_rights else 0
                if time.monotonic() + pause > limit:
                    raise
                log.debug("retrying a Kubernetes call: %s %s: %s", method, path, error)
                await asyncio.sleep(pause)

    @asynccontextmanager
    async def stream(
        self, path: str, params: Params | None = None, silence: float | None = None
    ) -> AsyncIterator[aiohttp.StreamReader]:
        """One try at a watch or a followed log. Raises ApiError if it breaks, or is silent for that many seconds."""
        limits = aiohttp.ClientTimeout(sock_connect=10, sock_read=silence)
        try:
            async with await self._send("GET", path, params, None, {"Accept": _ANY}, limits) as response:
                yield response.content
        except _NETWORK_ERRORS as error:
            raise self._unreachable("GET", error) from error

    async def _send(
        self,
        method: str,
        path: str,
        params: Params | None,
        data: bytes | None,
        headers: dict[str, str],
        limits: aiohttp.ClientTimeout,
    ) -> aiohttp.ClientResponse:
        """Raises ApiError for a refusal. The caller must release any other answer."""
        configuration = self.configuration
        url = f"{configuration.host}{path}?{urlencode(params)}" if params else f"{configuration.host}{path}"
        headers = {"User-Agent": "kubedag", **headers}
        if token := await configuration.get_api_key_with_prefix("BearerToken"):
            headers["Authorization"] = token.strip()
        self._session = self._session or self._open_session()
        response = await self._session.request(
            method,
            url,
            data=data,
            headers=headers,
            timeout=limits,
            server_hostname=configuration.tls_server_name,
            proxy_headers=configuration.proxy_headers,
        )
        self.requests[method, response.status] += 1
        if response.status < 500:
            self.answered_at = time.monotonic()
        if response.status < 400:
            return response
        async with response:
            if response.status == 401:
                await self._log_in_again()
            raise _refusal(response, await response.read())

    def _open_session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            # Streams are many and long, and must not starve the calls.
            connector=aiohttp.TCPConnector(limit=0, ssl=self._tls),
            proxy=self.configuration.proxy or None,
            cookie_jar=aiohttp.DummyCookieJar(),
            read_bufsize=2 << 20,
        )

    def _unreachable(self, method: str, error: Exception) -> ApiError:
        self.requests[method, 0] += 1
        return ApiError(0, "Unreachable", f"cannot reach {self.configuration.host}: {str(error) or 'timed out'}")

    async def _log_in_again(self) -> None:
        """A service account's token refreshes by itself; one from an exec plugin does not."""
        if self._kubeconfig and time.monotonic() - self._logged_in_at > 10:
            self._logged_in_at = time.monotonic()
            await _load_kubeconfig(self.configuration, *self._kubeconfig)


async def _load_kubeconfig(configuration: Configuration, files: str, context: str | None) -> str:
    loader = await credentials.load_kube_config(files, context, configuration, persist_config=False)  # type: ignore[no-untyped-call]
    return str(loader.current_context["context"].get("namespace") or "default")


def _encode(body: object) -> bytes:
    try:
        return orjson.dumps(body)
    except orjson.JSONEncodeError:  # as for a big integer or half of a surrogate pair
        return json.dumps(body).encode()


def _parse(data: bytes) -> Json:
    parsed: Json = read_json(data)[0]
    return parsed


def _refusal(response: aiohttp.ClientResponse, data: bytes) -> ApiError:
    status = _parse(data) if response.content_type == "application/json" and data.startswith(b"{") else {}
    message = status.get("message") or data[:500].decode(errors="replace").strip() or f"HTTP {response.status}"
    pause = response.headers.get("Retry-After", "")
    return ApiError(response.status, status.get("reason", ""), message, min(int(pause), 30) if pause.isdigit() else 0)

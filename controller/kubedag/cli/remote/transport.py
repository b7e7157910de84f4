"""Carries requests to kubedag's API: straight to its address, or through the Kubernetes API server's service proxy."""

import http.client
import json
import ssl
import threading
import time
from base64 import b64encode
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import SplitResult, unquote, urlsplit

from kubedag.kube.access import PROOF_PREFIX
from kubedag.messages import CliError

if TYPE_CHECKING:
    from kubedag.cli.remote.kubeconfig import Context, Credentials

JSON = "application/json"
_TIMEOUT = 90
_PROOF_REUSED_FOR = 60


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes


class Refused(CliError):
    def __init__(self, status: int, reason: str, message: str) -> None:
        super().__init__(message)
        self.status, self.reason = status, reason

    @property
    def is_passing(self) -> bool:
        return self.status in (0, 429, 502, 503, 504)


def checked(reply: Reply) -> bytes:
    """Kubernetes and kubedag both answer a failure with a reason and a message."""
    if reply.status < 300:
        return reply.body
    try:
        failure = json.loads(reply.body)
        reason, message = failure.get("reason", ""), failure["message"]
    except (ValueError, LookupError, AttributeError):
        reason, message = "", f"the server answered {reply.status}: {reply.body[:200].decode(errors='replace').strip()}"
    raise Refused(reply.status, reason, message)


class Direct:
    """Each thread keeps a connection for its reads."""

    def __init__(self, url: str, token: str | None = None) -> None:
        self.url, self._token = url.rstrip("/"), token
        self._address = _address(self.url)
        self._kept = threading.local()
        self.timeout: float = _TIMEOUT  # of new connections

    def close(self) -> None:
        """This thread's connection."""
        if kept := vars(self._kept).pop("connection", None):
            kept.close()

    def send(self, method: str, path: str, body: bytes | None = None, anonymously: bool = False) -> Reply:
        who = {"Authorization": f"Bearer {self._token}"} if self._token and not anonymously else {}
        return self._exchange(method, path, body, {"Content-Type": JSON} | who)

    def _exchange(self, method: str, path: str, body: bytes | None, headers: dict[str, str]) -> Reply:
        kept: http.client.HTTPConnection | None = vars(self._kept).pop("connection", None)
        if kept and method != "GET":  # if it had gone stale, we could not tell whether the action was carried out
            kept.close()
            kept = None
        connection = kept or self._connect()
        try:
            connection.request(method, self._address.path + path, body, headers | {"User-Agent": "kubedag"})
            response = connection.getresponse()
            reply = Reply(response.status, response.headers, response.read())
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            if kept:
                return self._exchange(method, path, body, headers)
            raise Refused(0, "Unreachable", f"cannot reach {self.url}: {error}") from None
        self._kept.connection = connection
        return reply

    def _connect(self) -> http.client.HTTPConnection:
        kind = http.client.HTTPSConnection if self._address.scheme == "https" else http.client.HTTPConnection
        return kind(self._address.netloc, timeout=self.timeout)


class ThroughCluster(Direct):
    def __init__(self, context: "Context", install: str) -> None:
        super().__init__(context.cluster["server"])
        namespace, _, service = install.partition("/")
        self.install = f"{namespace}/{service or 'kubedag'}"
        self.prefix = f"/api/v1/namespaces/{namespace}/services/https:{service or 'kubedag'}:https/proxy"
        self._plain_prefix = f"/api/v1/namespaces/{namespace}/services/{service or 'kubedag'}:http/proxy"
        self._context = context
        self._credentials: Credentials | None = None
        self._proof = ("", 0.0)
        self._lock = threading.Lock()

    def send(self, method: str, path: str, body: bytes | None = None, anonymously: bool = False) -> Reply:
        who = {} if anonymously else {"X-Kubedag-Token": self._identity()}  # the proxy keeps Authorization to itself
        reply = self._send(method, self.prefix + path, body, {"Content-Type": JSON} | who)
        was_not_passed_on = _is_from_kubernetes(reply) and (reply.status == 403 or b"no endpoints" in reply.body)
        if was_not_passed_on and self.prefix != self._plain_prefix and self._has_only_plain_port():
            self.prefix = self._plain_prefix
            reply = self._send(method, self.prefix + path, body, {"Content-Type": JSON} | who)
        if _is_from_kubernetes(reply):
            raise self._explained(reply)
        return reply

    def _has_only_plain_port(self) -> bool:
        """As with an earlier chart, or a role that names only that port. TLS goes last: a leader may just have come."""
        return self._is_open(self._plain_prefix) and not self._is_open(self.prefix)

    def _is_open(self, prefix: str) -> bool:
        return not _is_from_kubernetes(self._send("GET", f"{prefix}/", None, {}))

    def ask_kubernetes(self, method: str, path: str, body: object = None, content_type: str = JSON) -> Any:
        data = None if body is None else json.dumps(body).encode()
        return json.loads(checked(self._send(method, path, data, {"Content-Type": content_type})))

    def read_kubernetes(self, path: str) -> bytes:
        return checked(self._send("GET", path, None, {}))

    def _send(self, method: str, path: str, body: bytes | None, headers: dict[str, str]) -> Reply:
        if token := self._logged_in().token:
            headers = headers | {"Authorization": f"Bearer {token}"}
        reply = self._exchange(method, path, body, headers)
        if reply.status == 401:
            self._credentials = None
        return reply

    def _explained(self, reply: Reply) -> Refused:
        said = json.loads(reply.body).get("message", "")
        elsewhere = "If it is installed elsewhere, pass --controller NAMESPACE/SERVICE or set KUBEDAG_CONTROLLER"
        message = {
            401: "the cluster does not accept the kubeconfig's credentials",
            403: f"you may not reach kubedag at {self.install}, unless an administrator adds a group of yours to the "
            f"chart's rbac.proxyGroups. {elsewhere}. Kubernetes said: {said}",
            404: f"there is no kubedag at {self.install}. {elsewhere}",
        }
        otherwise = f"the controller at {self.install} does not answer: {said}"
        return Refused(reply.status, "NoController", message.get(reply.status, otherwise))

    def _logged_in(self) -> "Credentials":
        with self._lock:
            if self._credentials is None or self._credentials.expires_at < time.time():
                try:
                    self._credentials = self._context.log_in()
                except (ssl.SSLError, ValueError) as error:
                    raise CliError(f"the kubeconfig's certificates or credentials cannot be used: {error}") from None
                self._kept = threading.local()
            return self._credentials

    def _identity(self) -> str:
        credentials = self._logged_in()
        if credentials.token:
            return credentials.token
        if self._proof[1] < time.time():
            from kubedag.kube.access.certificates import prove

            assert credentials.certificate and credentials.key
            proof = prove(credentials.certificate, credentials.key, self.install)
            self._proof = (PROOF_PREFIX + proof, time.time() + _PROOF_REUSED_FOR)
        return self._proof[0]

    def _connect(self) -> http.client.HTTPConnection:
        from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

        address, cluster = self._address, self._context.cluster
        proxy = cluster.get("proxy-url")
        if not (proxy or proxy_bypass_environment(address.netloc) or address.hostname in ("127.0.0.1", "localhost")):
            proxy = getproxies_environment().get(address.scheme)
        via = _address(proxy if "://" in proxy else f"http://{proxy}") if proxy else address
        connection = http.client.HTTPConnection(via.hostname or "", _port(via), timeout=self.timeout)
        if proxy:
            login = b64encode(unquote(f"{via.username}:{via.password}").encode()).decode()
            headers = {"Proxy-Authorization": f"Basic {login}"} if via.username else {}
            connection.set_tunnel(address.hostname or "", _port(address), headers)
        connection.auto_open = 0
        try:
            connection.connect()
            if address.scheme == "https":
                name = cluster.get("tls-server-name") or address.hostname
                connection.sock = self._logged_in().tls.wrap_socket(connection.sock, server_hostname=name)
        except OSError as error:
            connection.close()
            raise Refused(0, "Unreachable", f"cannot reach {self.url}: {error}") from None
        return connection


def _is_from_kubernetes(reply: Reply) -> bool:
    """It is the API server's own refusal, and no answer of the controller's."""
    return reply.status >= 400 and b'"kind":"Status"' in reply.body[:40].replace(b" ", b"").replace(b"\n", b"")


def _address(url: str) -> SplitResult:
    try:
        address = urlsplit(url)
        if address.scheme in ("http", "https") and address.hostname and address.port != 0:
            return address
    except ValueError:
        pass
    raise CliError(f"{url.rpartition('@')[2]} is not an http:// or https:// address")


def _port(address: SplitResult) -> int:
    return address.port or (443 if address.scheme == "https" else 80)

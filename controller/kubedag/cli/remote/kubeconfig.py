"""Finds the cluster and the credentials as kubectl does.

The `kubernetes` package would take longer to import than most commands take to run.
"""

import base64
import json
import os
import shutil
import ssl
import subprocess
import tempfile
import time
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import yaml

from kubedag.messages import CliError

Section = dict[str, Any]

_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_PATHS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


@dataclass(frozen=True)
class Credentials:
    tls: ssl.SSLContext
    token: str | None
    certificate: bytes | None
    key: bytes | None
    expires_at: float


@dataclass(frozen=True)
class Context:
    cluster: Section
    user: Section
    namespace: str

    def log_in(self) -> Credentials:
        user, expires_at = self.user, time.time() + 600
        if "as" in user:
            raise CliError("the kubeconfig impersonates another user, which kubedag's API cannot honour")
        token = user.get("token") or (user.get("auth-provider") or {}).get("config", {}).get("id-token")
        token = Path(user["tokenFile"]).read_text() if user.get("tokenFile") else token
        certificate, key = _bytes(user, "client-certificate"), _bytes(user, "client-key")
        if user.get("exec") and not (token or certificate):
            status = self._run_plugin(user["exec"])
            token = status.get("token")
            certificate, key = (status.get(name, "").encode() for name in ("clientCertificateData", "clientKeyData"))
            expiry = status.get("expirationTimestamp")
            expires_at = datetime.fromisoformat(expiry).timestamp() - 10 if expiry else float("inf")
        if not token and not (certificate and key):
            raise CliError("the kubeconfig's user has no token, client certificate or exec plugin")
        if token and not (token.strip().isascii() and token.strip().isprintable()):
            raise CliError("the kubeconfig's token has characters that no token has")
        return Credentials(self._tls(certificate, key), token and token.strip(), certificate, key, expires_at)

    def _tls(self, certificate: bytes | None, key: bytes | None) -> ssl.SSLContext:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if self.cluster.get("insecure-skip-tls-verify"):
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        elif authority := _bytes(self.cluster, "certificate-authority"):
            tls.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
            tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        else:
            tls.load_default_certs()
        if certificate and key:
            # ssl reads these only from a file, and on Windows only from one that is closed.
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "user.pem").write_bytes(certificate + b"\n" + key)
                tls.load_cert_chain(Path(folder, "user.pem"))
        return tls

    def _run_plugin(self, plugin: Section) -> Section:
        spec: Section = {"interactive": plugin.get("interactiveMode") != "Never" and os.isatty(0)}
        if plugin.get("provideClusterInfo"):
            authority = base64.b64encode(_bytes(self.cluster, "certificate-authority") or b"").decode()
            extensions = {each["name"]: each["extension"] for each in self.cluster.get("extensions") or ()}
            config = extensions.get("client.authentication.k8s.io/exec")
            spec["cluster"] = self.cluster | {"certificate-authority-data": authority, "config": config}
        request = {"apiVersion": plugin.get("apiVersion"), "kind": "ExecCredential", "spec": spec}
        env = {each["name"]: str(each["value"]) for each in plugin.get("env") or ()}
        command = [plugin["command"], *map(str, plugin.get("args") or ())]
        try:
            done = subprocess.run(
                command,
                executable=shutil.which(command[0], path=env.get("PATH")),  # Windows would not find a .cmd file
                env=os.environ | env | {"KUBERNETES_EXEC_INFO": json.dumps(request, default=str)},
                stdin=None if spec["interactive"] else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                check=True,
            )
            return dict(json.loads(done.stdout)["status"])
        except FileNotFoundError:
            hint = plugin.get("installHint") or ""
            raise CliError(f"the kubeconfig's exec plugin {command[0]} is not installed. {hint}".strip()) from None
        except (subprocess.CalledProcessError, ValueError, LookupError, TypeError):
            raise CliError(f"the kubeconfig's exec plugin {command[0]} gave no credentials") from None


def existing_files(given: Path | None) -> list[Path]:
    names = [str(given)] if given else (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    return [path for name in names if name and (path := Path(name).expanduser()).exists()]


def load_context(given: Path | None, name: str | None) -> Context:
    files = existing_files(given)
    if not files and not (given or name) and _SERVICE_ACCOUNT.exists():
        return _in_cluster()
    if not files:
        place = given or os.environ.get("KUBECONFIG") or "~/.kube/config"
        raise CliError(f"there is no kubeconfig at {place}. With no cluster, start `kubedag dev FOLDER`")
    merged: dict[tuple[str, str], Section] = {}
    for file in files:
        try:
            config = yaml.load(file.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)) or {}
            name = name or config.get("current-context")
            for kind in ("cluster", "user", "context"):
                for each in config.get(f"{kind}s") or ():
                    merged.setdefault((kind, each["name"]), _anchored(each.get(kind) or {}, file.absolute().parent))
        except (yaml.YAMLError, AttributeError, LookupError, TypeError):
            raise CliError(f"{file} is not a kubeconfig") from None  # the parser's message could quote a token
    if (context := merged.get(("context", name or ""))) is None:
        raise CliError(f'the kubeconfig has no context "{name}"' if name else "the kubeconfig has no current context")
    cluster = merged.get(("cluster", context.get("cluster", "")), {})
    if not cluster.get("server"):
        raise CliError(f'the context "{name}" names no cluster that has a server')
    return Context(cluster, merged.get(("user", context.get("user", "")), {}), context.get("namespace") or "default")


def _in_cluster() -> Context:
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST", ""), os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    server = f"https://{f'[{host}]' if ':' in host else host}:{port}"
    cluster = {"server": server, "certificate-authority": _SERVICE_ACCOUNT / "ca.crt"}
    return Context(cluster, {"tokenFile": _SERVICE_ACCOUNT / "token"}, (_SERVICE_ACCOUNT / "namespace").read_text())


def _anchored(section: Section, folder: Path) -> Section:
    """Paths are relative to the file that names them."""
    section = section | {name: str(folder / section[name]) for name in _PATHS if section.get(name)}
    if (plugin := section.get("exec")) and os.path.dirname(plugin["command"]):
        section["exec"] = plugin | {"command": str(folder / plugin["command"])}
    return section


def _bytes(section: Section, name: str) -> bytes | None:
    if data := section.get(f"{name}-data"):
        return base64.b64decode(data)
    return Path(section[name]).read_bytes() if section.get(name) else None

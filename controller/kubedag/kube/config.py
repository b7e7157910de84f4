"""The controller's settings, which the chart passes as KUBEDAG_* environment variables."""

import os
import socket
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, Self

import orjson

from kubedag.resources.oidc import OidcSettings
from kubedag.resources.values import Json, parse_duration, parse_quantity
from kubedag.store.objects import can_sign


class ConfigError(Exception):
    """A setting cannot be used. The text names it."""


@dataclass(frozen=True, slots=True)
class Config:
    namespace: str = "kubedag"  # the controller's own
    pod_name: str = field(default_factory=socket.gethostname)
    service: str = "kubedag"  # the name of its Service, which with the namespace identifies the install
    watch_namespaces: tuple[str, ...] = ()  # none means all
    exclude_namespaces: tuple[str, ...] = ()  # globs
    inherit_history: dict[str, str] = field(default_factory=dict)  # by namespace: its UID, or UID/EARLIER_UID
    decline_history: dict[str, str] = field(default_factory=dict)  # by namespace: its UID
    database_url: str = field(default="sqlite:///kubedag.db", repr=False)
    image: str = "kubedag"  # kubedag's own: the sidecar, notify and git
    task_image: str = ""  # for bash and python tasks that name none; by default `image`
    airflow_image: str = ""
    image_pull_policy: str = "IfNotPresent"  # for the three images above
    max_pods: int = 256
    memory_limit: int = 1280 << 20  # bytes, of its own container
    log_url: str | None = None
    log_limit: int = 256 << 20
    database_size: int | None = None
    storage_url: str | None = None
    storage_size: int | None = None
    storage_limit: int | None = None
    backup_interval: float = 86400
    backups_kept: int = 7  # with 0, none is made
    restore_from: str = ""  # the URL of a backup
    base_url: str = ""
    oidc: OidcSettings | None = None  # as JSON, with the secret in KUBEDAG_OIDC_CLIENT_SECRET
    tls_folder: str = ""  # with tls.crt and tls.key; by default the certificate is self-signed
    pod_defaults: Json = field(default_factory=dict)  # a podTemplate below every task's own
    storage_class: str = ""  # for workspaces that name none; by default the cluster's
    start_timeout: float = 900  # how long a task may wait for quota, a node or its volumes
    image_pull_timeout: float = 60  # how long it may keep failing to pull its image or to find a Secret

    @classmethod
    def from_env(cls, environ: Mapping[str, str] = os.environ) -> Self:
        """An empty variable counts as absent. Raises ConfigError."""
        values: dict[str, Any] = {}
        parsers = _PARSERS | {"oidc": partial(_oidc, environ)}
        for name in cls.__dataclass_fields__:
            variable = f"KUBEDAG_{name.upper()}"
            if text := environ.get(variable, "").strip():
                try:
                    values[name] = parsers.get(name, str)(text)
                except ValueError as error:
                    raise ConfigError(f"{variable}: {error}") from None
        return cls(**values)

    @property
    def scopes(self) -> tuple[str | None, ...]:
        """The namespaces to list and watch, one by one. None stands for the whole cluster."""
        return self.watch_namespaces or (None,)

    @property
    def install(self) -> str:
        return f"{self.namespace}/{self.service}"

    def manages(self, namespace: str) -> bool:
        is_watched = not self.watch_namespaces or namespace in self.watch_namespaces
        return is_watched and not any(fnmatchcase(namespace, pattern) for pattern in self.exclude_namespaces)


def _names(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(text.replace(",", " ").split()))


def _uids(text: str) -> dict[str, str]:
    pairs = [each.partition("=") for each in _names(text)]
    if not all(name and uid for name, _, uid in pairs):
        raise ValueError("write NAMESPACE=UID for each namespace, with commas between them")
    return {name: uid for name, _, uid in pairs}


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ValueError(f"{text!r} is not a whole number above 0")
    return int(text)


def _count_or_none(text: str) -> int:
    return 0 if text == "0" else _count(text)


def _interval(text: str) -> float:
    if (seconds := parse_duration(text)) < 1:
        raise ValueError(f"{text!r} is under a second. Write a duration such as 6h")
    return seconds


def _size(text: str) -> int:
    if (size := int(parse_quantity(text))) < 1 << 20:
        raise ValueError(f"{text!r} is under 1Mi. Write a size such as 256Mi or 10Gi")
    return size


def _bucket_url(text: str) -> str:
    if not (can_sign(text) and text.partition("://")[2].partition("/")[0]):
        raise ValueError("write s3://BUCKET/PREFIX, gs://BUCKET/PREFIX or az://CONTAINER/PREFIX")
    return text.rstrip("/")


def _pull_policy(text: str) -> str:
    if text not in ("Always", "IfNotPresent", "Never"):
        raise ValueError(f"{text!r} is not Always, IfNotPresent or Never")
    return text


def _pod_template(text: str) -> Json:
    template = orjson.loads(text) or {}
    if not isinstance(template, dict) or template.keys() - {"metadata", "spec"}:
        raise ValueError("write a JSON object with the keys metadata and spec, like a task's podTemplate")
    return template


def _oidc(environ: Mapping[str, str], text: str) -> OidcSettings:
    secret, base_url = (environ.get(f"KUBEDAG_{name}", "").strip() for name in ("OIDC_CLIENT_SECRET", "BASE_URL"))
    return OidcSettings.parse(orjson.loads(text), secret, base_url)


_PARSERS: dict[str, Callable[[str], Any]] = {
    "watch_namespaces": _names,
    "exclude_namespaces": _names,
    "inherit_history": _uids,
    "decline_history": _uids,
    "image_pull_policy": _pull_policy,
    "max_pods": _count,
    "log_limit": _size,
    "database_size": _size,
    "storage_url": _bucket_url,
    "storage_size": _size,
    "storage_limit": _size,
    "backup_interval": _interval,
    "backups_kept": _count_or_none,
    "restore_from": _bucket_url,
    "memory_limit": _count,
    "pod_defaults": _pod_template,
    "start_timeout": parse_duration,
    "image_pull_timeout": parse_duration,
}

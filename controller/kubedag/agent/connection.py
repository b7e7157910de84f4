"""A Connection with Airflow's attributes, read from either of Airflow's two forms."""

from __future__ import annotations

import json
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from kubedag.agent.errors import Problem

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Connection:
    def __init__(self, conn_id: str, text: str) -> None:
        self.conn_id = conn_id
        self.text = text  # as it was defined
        try:
            fields = json.loads(text) if self.is_json else _split_uri(text)
            port = fields.get("port")
            self.port: int | None = int(port) if port not in (None, "") else None
        except (ValueError, TypeError):
            # The parser's own message could quote the password.
            advice = "is not valid JSON with a numeric port" if self.is_json else "is not a URI. Percent-encode / ? # @"
            raise Problem(f"The Connection {conn_id!r} {advice}") from None
        kind = str(fields.get("conn_type") or "").replace("-", "_")
        self.conn_type: str = "postgres" if kind == "postgresql" else kind
        self.description: str | None = fields.get("description")
        self.host: str | None = fields.get("host")
        self.login: str | None = fields.get("login")
        self.password: str | None = fields.get("password")
        self.schema: str | None = fields.get("schema")
        extra = fields.get("extra")
        self.extra: str | None = extra if extra is None or isinstance(extra, str) else json.dumps(extra)

    @property
    def is_json(self) -> bool:
        return self.text.lstrip().startswith("{")

    @property
    def extra_dejson(self) -> dict[str, Any]:
        try:
            extra = json.loads(self.extra or "{}")
        except ValueError:
            return {}
        return extra if isinstance(extra, dict) else {}

    def get_uri(self) -> str:
        if not self.is_json:
            return self.text
        protocol, separator, host = (self.host or "").rpartition("://")
        user = quote(str(self.login or ""), safe="")
        if self.password is not None:
            user += ":" + quote(str(self.password), safe="")
        uri = f"{self.conn_type.replace('_', '-')}://{protocol}{separator}{user}{'@' if user else ''}"
        uri += quote(host, safe="") + (f":{self.port}" if self.port else "")
        if self.schema:
            uri += "/" + quote(self.schema, safe="")
        extra = self.extra_dejson
        if extra and all(isinstance(value, str) for value in extra.values()):
            return f"{uri}?{urlencode(extra)}"
        return f"{uri}?{urlencode({'__extra__': self.extra})}" if self.extra not in (None, "", "{}") else uri

    def __repr__(self) -> str:
        return f"Connection({self.conn_id!r})"


def _split_uri(text: str) -> dict[str, Any]:
    kind, separator, rest = text.strip().partition("://")
    if not separator:
        raise ValueError
    # Airflow writes a host that has a protocol as http://https://example.com.
    protocol, separator, tail = rest.partition("://")
    has_protocol = bool(separator) and protocol.isalnum()
    parts = urlsplit("//" + (tail if has_protocol else rest))
    # `hostname` would lower the case of a socket's path or a token.
    host = parts.netloc.rpartition("@")[2]
    host = unquote(host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0])
    query = dict(parse_qsl(parts.query, keep_blank_values=True))
    return {
        "conn_type": kind,
        "host": f"{protocol}://{host}" if has_protocol else host,
        "login": parts.username and unquote(parts.username),
        "password": parts.password and unquote(parts.password),
        "port": parts.port,
        "schema": unquote(parts.path[1:]),
        "extra": query.get("__extra__", query or None),
    }

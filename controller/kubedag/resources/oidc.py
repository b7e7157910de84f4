"""The settings of sign-in with OIDC, and the rules by which a provider's claims name a user."""

import re
import ssl
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import urlsplit

from kubedag.resources.access import Refusal
from kubedag.resources.values import parse_duration

_RESERVED = "system:"
_UNFIT = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_MAX_NAME = 1024
_DEFAULTS: dict[str, Any] = {
    "issuer": "",
    "clientId": "",
    "scopes": ["openid", "email", "profile"],
    "usernameClaim": "email",
    "usernamePrefix": "oidc:",
    "groupsClaim": "groups",
    "groupsPrefix": "oidc:",
    "sessionLifetime": "8h",
    "ca": "",
}


@dataclass(frozen=True, slots=True)
class OidcSettings:
    origin: str  # of the pages, as a browser spells it
    issuer: str
    client_id: str
    client_secret: str = field(repr=False)
    scopes: tuple[str, ...]
    username_claim: str
    username_prefix: str
    groups_claim: str  # empty: users have no groups
    groups_prefix: str
    session_lifetime: float
    ca: str

    @classmethod
    def parse(cls, values: object, client_secret: str, base_url: str) -> Self:
        """`values` are the chart's `oidc`. Raises ValueError."""
        given = _with_defaults(values)
        if not re.fullmatch(r"https://[^/?#@\s]+(/[^?#\s]*)?", given["issuer"]) or "/.well-known/" in given["issuer"]:
            raise ValueError("oidc.issuer must be the provider's https:// address, without /.well-known/…")
        if not client_secret:
            raise ValueError("the client secret is empty. See the Secret that oidc.existingSecret names")
        return cls(
            origin=_origin(base_url),
            issuer=given["issuer"],
            client_id=given["clientId"],
            client_secret=client_secret,
            scopes=tuple(dict.fromkeys(["openid", *map(str, given["scopes"])])),
            username_claim=given["usernameClaim"],
            username_prefix=given["usernamePrefix"],
            groups_claim=given["groupsClaim"],
            groups_prefix=given["groupsPrefix"],
            session_lifetime=_lifetime(given["sessionLifetime"]),
            ca=_certificates(given["ca"]),
        )

    def claims(self, supported: Container[str]) -> set[str]:
        """Those that decide who a user is, at a provider that says that it has `supported`."""
        is_checked = self.username_claim == "email" and "email_verified" in supported
        return {self.username_claim, self.groups_claim, "email_verified" if is_checked else ""} - {""}

    def user_of(self, claims: Mapping[str, Any]) -> str:
        name = claims.get(self.username_claim)
        if not _is_name(name):
            advice = "An administrator must check oidc.usernameClaim and oidc.scopes"
            raise _refusal(f'the provider gave no name in the claim "{self.username_claim}". {advice}')
        # As in Kubernetes, a provider that does not say is trusted. Some say it as text.
        if self.username_claim == "email" and str(claims.get("email_verified", True)).lower() != "true":
            raise _refusal(f"the provider has not verified the address {name}")
        if (user := f"{self.username_prefix}{name}").startswith(_RESERVED):
            raise _refusal(f"the name {user} is reserved for Kubernetes")
        return user

    def groups_of(self, claims: Mapping[str, Any]) -> tuple[str, ...]:
        found = claims.get(self.groups_claim) if self.groups_claim else None
        names = [] if found is None else [found] if isinstance(found, str) else found
        if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
            advice = "An administrator must check oidc.groupsClaim"
            raise _refusal(f'the claim "{self.groups_claim}" is not a list of names. {advice}')
        groups = {self.groups_prefix + name for name in names if _is_name(name)}
        return tuple(sorted(group for group in groups if not group.startswith(_RESERVED)))


def _with_defaults(values: object) -> dict[str, Any]:
    if not isinstance(values, dict):
        raise ValueError("write a JSON object, like the chart's oidc")
    for name, value in values.items():
        if name not in _DEFAULTS:
            raise ValueError(f"oidc.{name} is not a setting")
        if not isinstance(value, type(_DEFAULTS[name])):
            raise ValueError(f"oidc.{name} must be {'a list' if name == 'scopes' else 'text'}")
        if name.endswith("Prefix") and value.startswith(_RESERVED):
            raise ValueError(f"oidc.{name} may not begin with {_RESERVED}")
    given = _DEFAULTS | values
    for name in ("issuer", "clientId", "usernameClaim"):
        if not given[name]:
            raise ValueError(f"oidc.{name} is missing")
    return given


def _origin(base_url: str) -> str:
    if not re.fullmatch(r"https?://([-.\w]+|\[[0-9a-fA-F:]+\])(:\d+)?/?", base_url, re.ASCII):
        raise ValueError("sign-in needs baseUrl or an Ingress, with no path: such as https://kubedag.example.com")
    url = urlsplit(base_url.lower())
    return f"{url.scheme}://{url.netloc}".removesuffix(":443" if url.scheme == "https" else ":80")


def _lifetime(text: str) -> float:
    try:
        seconds = parse_duration(text)
    except ValueError:
        seconds = 0
    if seconds < 1:
        raise ValueError("oidc.sessionLifetime must be a duration, such as 30m or 8h")
    return seconds


def _certificates(pem: str) -> str:
    try:
        if pem:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (ssl.SSLError, TypeError):
        raise ValueError("oidc.ca holds no certificate in PEM") from None
    return pem


def _is_name(value: object) -> bool:
    return isinstance(value, str) and 0 < len(value) <= _MAX_NAME and not _UNFIT.search(value)


def _refusal(message: str) -> Refusal:
    return Refusal(403, "BadClaims", message)

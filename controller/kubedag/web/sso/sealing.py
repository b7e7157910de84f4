"""Encrypts what is kept outside this process, with keys that any replica can derive and none has to store."""

import base64
import hmac
from dataclasses import asdict
from typing import Any, TypeVar

import orjson
from cryptography.fernet import Fernet, InvalidToken

from kubedag.resources.oidc import OidcSettings

T = TypeVar("T")


class Seal:
    """It no longer opens once the client secret has changed, or a setting that says who a user is or how long."""

    def __init__(self, settings: OidcSettings, purpose: str) -> None:
        naming = settings.username_claim, settings.username_prefix, settings.groups_claim, settings.groups_prefix
        client = settings.origin, settings.issuer, settings.client_id
        context = orjson.dumps([purpose, *client, *naming, settings.session_lifetime])
        key = hmac.digest(settings.client_secret.encode(), context, "sha256")
        self._fernet = Fernet(base64.urlsafe_b64encode(key))

    def close(self, record: Any) -> bytes:
        return self._fernet.encrypt(orjson.dumps(asdict(record)))

    def open(self, kind: type[T], sealed: bytes, max_age: int | None = None) -> T | None:
        try:
            return kind(**orjson.loads(self._fernet.decrypt(sealed, max_age)))
        except InvalidToken:
            return None

"""Who asks, for what, and why they are turned down: the words that the API shares with whatever hosts it."""

import hmac
from dataclasses import dataclass, field

from kubedag.resources.values import GROUP


@dataclass(frozen=True, slots=True)
class Identity:
    user: str
    uid: str = ""
    groups: tuple[str, ...] = ()
    extra: tuple[tuple[str, tuple[str, ...]], ...] = ()
    token: str | None = field(default=None, repr=False, compare=False)  # only one that Kubernetes itself would take
    is_sso: bool = False
    id_token: str | None = field(default=None, repr=False, compare=False)  # Kubernetes may take it, until it expires


@dataclass(frozen=True, slots=True)
class Right:
    verb: str
    resource: str
    namespace: str  # empty: all of them
    name: str = ""
    group: str = GROUP

    def __str__(self) -> str:
        named = f' "{self.name}"' if self.name else ""
        return f"{self.verb} {self.resource}{named} in namespace {self.namespace}"


class Refusal(Exception):
    """Becomes an answer with this HTTP status."""

    def __init__(self, status: int, reason: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason


def too_many_sign_ins() -> Refusal:
    return Refusal(429, "TooManyRequests", "too many sign-ins at once. Try again in a second")


def is_same_secret(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())

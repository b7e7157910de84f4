"""Who is signed in, and what they may do."""

from typing import Literal

from kubedag.web.models.base import Answer


class Session(Answer):
    user: str
    groups: list[str]
    is_sso: bool
    """Whether they signed in with OIDC."""
    mode: Literal["cluster", "dev"]
    namespaces: list[str]
    """Those that have Dags which this user may list."""


class SignedIn(Answer):
    token: str
    """To be sent as `Authorization: Bearer`."""
    may_remember: bool
    """True if it is worthless elsewhere, so that a browser may keep it beyond the tab."""


class Rights(Answer):
    trigger: bool
    pause: bool
    repair: bool
    """Clear, mark and cancel."""
    backfill: bool
    pools: bool
    assets: bool


class Change(Answer):
    revision: str

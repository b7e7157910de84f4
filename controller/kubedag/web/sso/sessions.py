"""Keeps sessions in the database. A row is found by a hash of its cookie, and only that cookie opens it."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from typing import Any, Self

from kubedag.engine.engine import Engine
from kubedag.resources.access import Identity
from kubedag.resources.oidc import OidcSettings
from kubedag.store import sessions
from kubedag.web.sso.sealing import Seal


@dataclass(frozen=True)
class Flow:
    """A sign-in under way."""

    state: str
    nonce: str
    code_verifier: str = field(repr=False)


@dataclass(frozen=True)
class Grant:
    """What the provider last said of a user."""

    user: str
    groups: Sequence[str]
    id_token: str = field(repr=False)
    id_token_expires_at: float
    refresh_token: str | None = field(repr=False)
    renew_at: float
    first_claims: dict[str, Any]  # those that a renewed ID token must repeat
    scope: str | None = None  # as granted: a renewal may ask for no more, and Entra ID wants it named

    @property
    def is_due(self) -> bool:
        return self.refresh_token is not None and self.renew_at <= time.time()

    def put_off(self, seconds: float) -> Self:
        return replace(self, renew_at=time.time() + seconds)

    def identity(self) -> Identity:
        id_token = self.id_token if self.id_token_expires_at > time.time() else None
        return Identity(self.user, groups=tuple(self.groups), is_sso=True, id_token=id_token)


class Sessions:
    def __init__(self, settings: OidcSettings, engine: Engine) -> None:
        self._settings, self._engine, self._store = settings, engine, engine.store
        self._unsaved: dict[str, bytes] = {}  # while the database takes no writes, its refresh token is a spent one

    async def start(self, grant: Grant) -> str:
        """Its cookie."""
        cookie, now = secrets.token_urlsafe(32), time.time()
        sealed, expires_at = self._seal(cookie).close(grant), now + self._settings.session_lifetime
        await self._write(sessions.add(self._store, _hash(cookie), _hash(grant.user), expires_at, sealed, now))
        return cookie

    async def find(self, cookie: str) -> Grant | None:
        id = _hash(cookie)
        unsaved = self._unsaved.get(id)
        sealed = await self._store.read(lambda sql: sessions.find(sql, id, time.time()))
        return self._seal(cookie).open(Grant, unsaved or sealed) if sealed else None

    async def change(self, cookie: str, grant: Grant) -> None:
        id = _hash(cookie)
        is_saving = id in self._unsaved
        self._unsaved[id] = self._seal(cookie).close(grant)
        if not is_saving:
            await self._write(self._save(id))

    async def _save(self, id: str) -> None:
        """One commit after another, so that an older grant never lands last."""
        saved = None
        try:
            while saved is not self._unsaved[id]:
                saved = self._unsaved[id]
                await sessions.change(self._store, id, saved)
        finally:
            del self._unsaved[id]

    async def end(self, cookie: str) -> None:
        id = _hash(cookie)
        # Looking first keeps made-up cookies away from the writer, which the scheduler needs.
        if await self._store.read(lambda sql: sessions.find(sql, id, time.time())):
            await self._write(sessions.remove(self._store, id))

    async def _write(self, commit: Awaitable[None]) -> None:
        """It goes on after the request has given up: only a commit that holds marks the store as healthy again."""
        await self._engine.unless_unavailable(asyncio.shield(commit))

    def _seal(self, cookie: str) -> Seal:
        return Seal(self._settings, f"session {cookie}")


def _hash(text: str) -> str:
    return sha256(text.encode()).hexdigest()

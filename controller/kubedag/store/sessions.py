"""The sessions of those who have signed in with OIDC. The store cannot read them: see web.sso.sessions."""

from sqlalchemy import Connection, delete, select, update

from kubedag.store.store import Store
from kubedag.store.tables import sessions

MAX_FOR_ONE_USER = 20


def find(sql: Connection, id: str, now: float) -> bytes | None:
    sealed: bytes | None = sql.scalar(select(sessions.c.sealed).where(sessions.c.id == id, sessions.c.expires_at > now))
    return sealed


async def add(store: Store, id: str, owner: str, expires_at: float, sealed: bytes, now: float) -> None:
    """Also removes all that have expired, and the owner's oldest."""
    others = select(sessions.c.id).where(sessions.c.owner == owner, sessions.c.id != id)
    oldest = others.order_by(sessions.c.expires_at.desc()).offset(MAX_FOR_ONE_USER - 1)
    removal = delete(sessions).where((sessions.c.expires_at <= now) | sessions.c.id.in_(oldest))
    await store.commit([(removal, None), (sessions, [(id, owner, expires_at, sealed)])])


async def change(store: Store, id: str, sealed: bytes) -> None:
    """One that has been removed meanwhile stays so."""
    await store.commit([(update(sessions).where(sessions.c.id == id).values(sealed=sealed), None)])


async def remove(store: Store, id: str) -> None:
    await store.commit([(delete(sessions).where(sessions.c.id == id), None)])

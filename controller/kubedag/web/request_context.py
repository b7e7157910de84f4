"""One request's way to the engine and the database: who asks, what they may do, and what they have named."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from fastapi import Depends, Path, Request, Response
from fastapi.security import APIKeyHeader, HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel
from sqlalchemy import Connection, Row

from kubedag.core.rates import RateLimit
from kubedag.engine.engine import Engine
from kubedag.engine.errors import NotFound, Unavailable
from kubedag.engine.state.records import Dag
from kubedag.resources.access import Identity, Refusal, Right
from kubedag.resources.hints import closest, did_you_mean
from kubedag.resources.values import NAMESPACE_PATTERN
from kubedag.store import reads
from kubedag.web.changes import Changes
from kubedag.web.host import Host
from kubedag.web.versions import Shown, Versions

if TYPE_CHECKING:
    from kubedag.web.sso.sign_on import SignOn

T = TypeVar("T")

Namespace = Annotated[str, Path(max_length=63, pattern=NAMESPACE_PATTERN)]
DagName = Annotated[str, Path(max_length=253, description="Its name or its dagId.")]
RunName = Annotated[str, Path(max_length=253, description="Its name, its run id, `latest`, or `~` and its `id`.")]

_BEARER = HTTPBearer(auto_error=False, description="A Kubernetes token.")
_HEADER = APIKeyHeader(
    name="X-Kubedag-Token", auto_error=False, description="The same, for the service proxy, which drops Authorization."
)


@dataclass(frozen=True)
class Site:
    engine: Engine
    host: Host
    changes: Changes
    sign_on: "SignOn | None" = None
    versions: Versions = field(default_factory=Versions)
    requests: RateLimit = field(default_factory=lambda: RateLimit(100, burst=500))
    actions: RateLimit = field(default_factory=lambda: RateLimit(20, burst=200))
    log_reads: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(4))  # each unpacks megabytes
    file_reads: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(8))  # each holds a few


class RequestContext:
    def __init__(self, site: Site, who: Identity) -> None:
        self.site, self.who = site, who
        self.engine, self.host = site.engine, site.host

    async def may(self, verb: str, resource: str, namespace: str, name: str = "") -> bool:
        return await self.host.allows(self.who, Right(verb, resource, namespace, name))

    async def need(self, verb: str, resource: str, namespace: str, name: str = "") -> None:
        await self.need_right(Right(verb, resource, namespace, name))

    async def need_right(self, right: Right) -> None:
        await self.need_only_right(right)
        await self.host.admit(right.namespace)

    async def need_only_right(self, right: Right) -> None:
        """For an answer that has nothing of the namespace's history."""
        if not await self.host.allows(self.who, right):
            raise Refusal(403, "Forbidden", f"{self.who.user} may not {right}")

    async def namespaces(self) -> list[str]:
        known = sorted({namespace for namespace, _ in self.engine.dag_names()}.union(self.host.other_namespaces()))
        if await self.may("list", "dags", ""):
            return known
        answers = await asyncio.gather(*(self._may_see(namespace) for namespace in known))
        return [namespace for namespace, is_allowed in zip(known, answers, strict=True) if is_allowed]

    async def _may_see(self, namespace: str) -> bool:
        if not await self.may("list", "dags", namespace):
            return False
        try:
            await self.host.admit(namespace)
        except Refusal as refusal:
            if refusal.reason == "ClusterUnavailable":
                raise
            return False
        return True

    async def dag(self, namespace: str, name: str, verb: str, resource: str, fresh: bool = False) -> Dag:
        """The right comes first, so that a stranger does not learn which Dags exist."""
        known = self.engine.find_dag(namespace, name)
        own_name = known.name if known else name
        await self.need(verb, resource, namespace, own_name if resource.partition("/")[0] == "dags" else "")
        if fresh or known is None:
            try:
                await self.engine.unless_unavailable(asyncio.shield(self.host.catch_up(namespace, own_name)))
            except Unavailable:
                if verb not in ("get", "list"):  # a reader gets what there is, and `why` names the cause
                    raise
        if dag := self.engine.find_dag(namespace, own_name):
            return dag
        names = [each for space, each in self.engine.dag_names() if space == namespace]
        hint = did_you_mean(closest(name, names)) if await self.may("list", "dags", namespace) else ""
        raise NotFound(f'there is no Dag "{name}" in namespace {namespace}{hint}')

    async def run(self, namespace: str, dag: str, reference: str, verb: str = "get") -> Row[Any]:
        return await self.run_of(await self.dag(namespace, dag, verb, "dagruns"), reference)

    async def run_of(self, dag: Dag, reference: str) -> Row[Any]:
        if run := await self.read(lambda sql: reads.find_run(sql, dag.namespace, dag.name, reference)):
            return run
        which = "runs yet" if reference == reads.LATEST else f'run "{reference}"'
        # A command takes a word that is no task's full id for a run.
        tasks = dag.current.tasks if dag.current else {}
        guess = next((each for each in tasks if each.endswith(f".{reference}")), None)
        if reference != reads.LATEST and (guess := guess or closest(reference, tasks)):
            which = f'run or task "{reference}"'
        raise NotFound(f'Dag "{dag.name}" has no {which}{did_you_mean(guess)}')

    def version(self, sql: Connection, run: Row[Any]) -> Shown:
        return self.site.versions.get(sql, run.namespace, run.dag, run.version)

    async def read(self, query: Callable[[Connection], T]) -> T:
        return await self.engine.store.read(query)

    async def answer(self, model: type[BaseModel], query: Callable[[Connection], object]) -> Response:
        """Reads and serialises on a reader's thread, away from the loop that schedules."""
        text = await self.read(lambda sql: model.model_validate(query(sql)).model_dump_json())
        return Response(text, media_type="application/json")


async def presented_token(
    bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_BEARER)],
    header: Annotated[str | None, Depends(_HEADER)],
) -> str | None:
    return header or (bearer.credentials if bearer else None)


async def _begin(request: Request, token: Annotated[str | None, Depends(presented_token)]) -> RequestContext:
    site: Site = request.app.state.site
    who = await (site.sign_on.identify(request) if site.sign_on and not token else site.host.identify(token))
    limit = site.requests if request.method == "GET" else site.actions
    if not limit.admits(who.user, time.monotonic()):
        raise Refusal(429, "TooManyRequests", f"{who.user} sends too many requests. Try again in a second")
    return RequestContext(site, who)


CurrentRequest = Annotated[RequestContext, Depends(_begin)]

"""Watches the custom resources with kopf, and copies what it sees into `Objects`.

kopf gets a thread and a loop of its own. On ours it would take over SIGTERM, and cancel our tasks whenever it gave up.
"""

import asyncio
import contextlib
import itertools
import logging
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from functools import partial
from typing import Any

import aiohttp
import kopf
import orjson
import uvloop

from kubedag.kube.client import KUBEDAG, ApiError, Client, backoff, tls_context
from kubedag.kube.config import Config
from kubedag.kube.nesting import read_json
from kubedag.kube.operator.objects import BOOKKEEPING, Objects, pack, was_taken_up
from kubedag.kube.operator.slimming import slim
from kubedag.kube.watch import key_of
from kubedag.memory.sizes import parsed_size
from kubedag.resources.values import GROUP, VERSION, Json

log = logging.getLogger(__name__)

_ROOT = f"/apis/{KUBEDAG}"
_ASK_FOR_RIGHTS_EVERY = 10  # seconds
_PAGE_ITEMS = 500
_PAGE_BYTES = 32 << 20  # when parsed
_PAGES_AT_ONCE = 2
_SHORT_EVENT = 4096


class Watcher:
    def __init__(self, client: Client, config: Config, kinds: Iterable[Objects]) -> None:
        self.listed = asyncio.Event()
        self._client = client
        self._config = config
        self._kinds = {objects.plural: objects for objects in kinds}
        self._loop = asyncio.get_running_loop()
        self._pages: dict[str, _Listing] = {}
        self._limits: dict[str, int] = {}  # how many items to ask for, by path

    async def run(self) -> None:
        pauses = backoff(0.5, 5)
        while True:
            if await self._are_crds_served():
                await self._run_in_thread()
            await asyncio.sleep(next(pauses))

    async def _are_crds_served(self) -> bool:
        """kopf looks for them once, and would then ignore a missing one for ever."""
        try:
            served = {resource["name"] for resource in (await self._client.get(_ROOT))["resources"]}
        except ApiError as error:
            log.warning("waiting for the CRDs", extra={"error": str(error)})
            return False
        if missing := self._kinds.keys() - served:
            log.warning("waiting for the CRDs", extra={"missing": sorted(missing)})
        return not missing

    async def _run_in_thread(self) -> None:
        ended = asyncio.Event()
        runner = asyncio.Runner(loop_factory=uvloop.new_event_loop)
        loop = runner.get_loop()
        task = loop.create_task(self._operate())

        def work() -> None:
            with runner, contextlib.suppress(asyncio.CancelledError):
                loop.run_until_complete(task)
            self._post(ended.set)

        threading.Thread(target=work, name="kopf", daemon=True).start()
        try:
            await ended.wait()
        finally:
            with contextlib.suppress(RuntimeError):  # its loop has closed
                loop.call_soon_threadsafe(task.cancel)

    async def _operate(self) -> None:
        self._reading = asyncio.Semaphore(_PAGES_AT_ONCE)
        registry = kopf.OperatorRegistry()
        kopf.on.login(registry=registry)(self._log_in)
        for plural in self._kinds:
            kopf.on.event(GROUP, VERSION, plural, id=plural, param=plural, registry=registry)(self._on_event)
        namespaces = self._config.watch_namespaces
        try:
            await kopf.operator(
                registry=registry,
                settings=_settings(),
                standalone=True,
                # kopf would ask for the user's name, which a UID that the image does not know lacks.
                identity=self._config.pod_name,  # type: ignore[arg-type]
                clusterwide=not namespaces,
                namespaces=namespaces,
            )
        except Exception as error:
            log.warning("the watches broke, and start again", extra={"error": repr(error)})

    async def _log_in(self, **_: Any) -> kopf.AiohttpSession:
        configuration = self._client.configuration
        session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=tls_context(configuration)),
            proxy=configuration.proxy,
            middlewares=[self._intercept],
            response_class=_Response,
        )
        return kopf.AiohttpSession(server=configuration.host, aiohttp_session=session)

    async def _on_event(self, event: Any, param: Any = None, **_: Any) -> None:
        if event["type"] and self._manages(event["object"]):
            objects = self._kinds[param]
            if event["type"] == "DELETED":
                self._post(objects.remove, event["object"])
            else:
                self._post(partial(objects.put, needs_room=True), event["object"])

    async def _intercept(
        self, request: aiohttp.ClientRequest, send: Callable[[aiohttp.ClientRequest], Awaitable[aiohttp.ClientResponse]]
    ) -> aiohttp.ClientResponse:
        """Adds today's token, and takes each listing whole: kopf tells neither when one ends nor what it lacks."""
        path, query = request.url.path.partition(f"{_ROOT}/")[2], request.url.query
        *within, plural = path.split("/")
        scope = within[1] if within else None
        request.server_hostname = self._client.configuration.tls_server_name
        while True:
            if token := await self._client.configuration.get_api_key_with_prefix("BearerToken"):
                request.headers["Authorization"] = token.strip()
            if "limit" in query and path in self._limits:
                request.url = request.url.update_query(limit=self._limits[path])
            response = await send(request)
            if response.status == 200 and path and "watch" not in query and not await self._read_page(path, response):
                continue
            if response.status != 403 or scope is None:
                break
            # A deleted namespace takes our rights in it along. kopf would give up on all the others too.
            response.release()
            log.warning("no rights in a watched namespace", extra={"namespace": scope, "resource": plural})
            self._post(self._pass_over, plural, scope)
            await asyncio.sleep(_ASK_FOR_RIGHTS_EVERY)
        if response.status == 200 and "watch" in query:
            response.content = _Events(response.content)  # type: ignore[assignment]
        elif response.status == 200 and path:
            page = await response.json()
            items = self._pages.pop(path) if "continue" in query else _Listing(self._kinds[plural])
            for item in filter(self._manages, page.pop("items")):  # kopf needs none of them
                if not items.add(item):
                    self._post(self._kinds[plural].on_left_out, item)
            if page["metadata"].get("continue"):
                self._pages[path] = items
            else:
                self._post(self._replace, plural, scope, items, int(page["metadata"]["resourceVersion"]))
        return response

    async def _read_page(self, path: str, response: aiohttp.ClientResponse) -> bool:
        """False if it is too large, and must be asked for again. The API server bounds a page only by count."""
        assert isinstance(response, _Response)
        limit, data, size = self._limits.get(path, _PAGE_ITEMS), bytearray(), 0
        async with self._reading:
            async for chunk in response.content.iter_any():
                data += chunk
                size += parsed_size(chunk)
                if size > _PAGE_BYTES and limit > 1:
                    response.close()
                    self._limits[path] = max(limit // 4, 1)
                    return False
        if size < _PAGE_BYTES // 4:
            self._limits[path] = min(limit * 2, _PAGE_ITEMS)
        page = read_json(bytes(data))[0]
        response.page = page | {"items": list(map(slim, page["items"]))}
        return True

    def _manages(self, body: Json) -> bool:
        return self._config.manages(body["metadata"]["namespace"])

    def _post(self, call: Callable[..., object], *args: object) -> None:
        with contextlib.suppress(RuntimeError):  # the controller has stopped
            self._loop.call_soon_threadsafe(call, *args)

    def _pass_over(self, plural: str, scope: str) -> None:
        if not self._kinds[plural].has_listed(scope):
            self._replace(plural, scope, [], 0)

    def _replace(self, plural: str, scope: str | None, items: Iterable[Json], revision: int) -> None:
        self._kinds[plural].replace(scope, items, revision)
        if all(objects.has_listed(scope) for objects in self._kinds.values() for scope in self._config.scopes):
            self.listed.set()


class _Listing:
    """Its pages so far, packed. What has had room before comes first, and of the rest no more than could have it."""

    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._known: list[bytes] = []
        self._new: list[bytes] = []
        self._size = 0

    def __iter__(self) -> Iterator[Json]:
        return map(orjson.loads, itertools.chain(self._known, self._new))

    def add(self, body: Json) -> bool:
        is_known, room = was_taken_up(body) or key_of(body) in self._objects, self._objects.room
        if not is_known and room and self._size > room.capacity:
            return False
        (self._known if is_known else self._new).append(packed := pack(body))
        self._size += BOOKKEEPING + len(packed)
        return True


class _Response(aiohttp.ClientResponse):
    page: Json | None = None

    async def json(self, **options: Any) -> Any:
        if self.page is not None:
            return self.page
        if self.status != 200:
            return await super().json(**options)
        return read_json(await self.read())[0]


class _Events:
    """A watch's stream, in lines that kopf can parse."""

    def __init__(self, stream: aiohttp.StreamReader) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    async def iter_chunked(self, size: int) -> AsyncIterator[bytes]:
        rest = b""
        async for chunk in self._stream.iter_chunked(size):
            *lines, rest = (rest + chunk).split(b"\n")
            for line in filter(None, lines):
                yield _slim_event(line) + b"\n"


def _slim_event(line: bytes) -> bytes:
    """Before kopf has it, whose queues have no bound."""
    event, text = read_json(line)
    if len(text) <= _SHORT_EVENT or event["type"] == "ERROR":
        return text
    return orjson.dumps(event | {"object": slim(event["object"])})


class _NoDiffBase(kopf.DiffBaseStorage):
    """kopf would copy and compare each body for change handlers, of which we have none."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}

    def fetch(self, **_: Any) -> None:
        return None

    def store(self, **_: Any) -> None:
        pass


def _settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.scanning.disabled = True
    settings.posting.enabled = False
    settings.process.ultimate_exiting_timeout = None
    settings.persistence.diffbase_storage = _NoDiffBase()
    settings.networking.error_backoffs = itertools.repeat(2)
    settings.networking.request_timeout = 60
    settings.networking.connect_timeout = 10
    settings.watching.chunk_size = _PAGE_ITEMS
    settings.watching.reconnect_backoff = 0.5
    settings.queueing.exit_timeout = 0.1
    return settings

"""One install's way to the API server. It can be cut, and it shows which step of its life an attempt has reached."""

import asyncio
import contextlib
import json
import re
import ssl
import threading

import aiohttp
from aiohttp import web

from tests.e2e.support.environment import HOST_IP, free_port

from .channels import Channels

_PASSED_ON = ("Authorization", "Content-Type", "Accept")
_EXPIRED = {"type": "ERROR", "object": {"kind": "Status", "code": 410, "reason": "Expired", "message": "too old"}}
# The steps that the controller is about to take when it sends these.
_STEPS = {
    r"POST .*/dagruns": "creating the DagRun",
    r"POST .*/pods": "creating the pod",
    r"GET .*/pods/(work-[^/]+)/log": "reading the log",
    r"DELETE .*/pods/(work-[^/]+)": "deleting the pod",
    r"PATCH .*/pods/(work-[^/]+)": "releasing the finalizer",
}


class Relay:
    def __init__(self, kube, traps, pods):
        self.port = free_port()
        self._kube = kube
        self._traps = traps
        self._pods = pods
        self._channels = Channels(traps, pods)
        self._outage = None
        self._requests = {}  # the handlers under way
        self._watches = {}  # those of them that are watches
        self._ended = set()  # the pods whose end the controller has been shown
        self.loop = asyncio.new_event_loop()

    def kubeconfig(self) -> str:
        """The controller keeps its own account, and so its own rights."""
        token = "/var/run/secrets/kubernetes.io/serviceaccount/token"
        return json.dumps(
            {
                "current-context": "relay",
                "clusters": [{"name": "relay", "cluster": {"server": f"http://{HOST_IP}:{self.port}"}}],
                "users": [{"name": "relay", "user": {"tokenFile": token}}],
                "contexts": [{"name": "relay", "context": {"cluster": "relay", "user": "relay"}}],
            }
        )

    def call(self, work):
        return asyncio.run_coroutine_threadsafe(work, self.loop).result()

    async def set_outage(self, outage):
        """The outage is "silent", "refusing" or None. Any change breaks the open connections."""
        self._outage = outage
        for request in self._requests.values():
            _hang_up(request)

    async def expire_watches(self) -> int:
        watches = list(self._watches.items())
        for handler, response in watches:
            with contextlib.suppress(ConnectionError):
                await response.write_eof(json.dumps(_EXPIRED).encode() + b"\n")
            handler.cancel()
        return len(watches)

    async def start(self):
        connector = aiohttp.TCPConnector(limit=0, ssl=ssl.create_default_context(cafile=self._kube.session.verify))
        self._session = aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout())
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, HOST_IP, self.port).start()
        await self._channels.start()

    async def close(self):
        self._channels.close()
        await self._runner.cleanup()
        await self._session.close()

    async def _handle(self, request):
        handler = asyncio.current_task()
        self._requests[handler] = request
        try:
            if self._outage == "silent":
                await asyncio.Event().wait()
            if not self._outage:
                return await self._pass_on(request)
        except (aiohttp.ClientError, ConnectionError):
            _hang_up(request)
        finally:
            del self._requests[handler]
            self._watches.pop(handler, None)
        return web.Response(status=503)

    async def _pass_on(self, request):
        body, call = await request.read(), f"{request.method} {request.path}"
        for pattern, step in _STEPS.items():
            if re.fullmatch(pattern, call) and request.query.get("follow") != "true":
                # A kill closes the connection, which cancels the handler: the step is then never taken.
                await self._traps.hold(step, request.path)
        if pod := json.loads(body) if re.fullmatch("POST .*/pods", call) else None:
            self._channels.divert(pod)
            self._pods.place(pod)
            body = json.dumps(pod).encode()
        headers = {name: request.headers[name] for name in _PASSED_ON if name in request.headers}
        url = self._kube.server + request.path_qs
        async with self._session.request(request.method, url, data=body or None, headers=headers) as answer:
            if pod and answer.status == 201:
                self._pods.note_created(pod)
            if pod and answer.status in (201, 403):
                await self._traps.hold(
                    "pod created" if answer.status == 201 else "pod refused", pod["metadata"]["name"]
                )
            response = web.StreamResponse(status=answer.status, headers={"Content-Type": answer.content_type})
            await response.prepare(request)
            if "watch" in request.query and answer.ok:
                await self._pass_on_events(answer, response)
            else:
                async for chunk in answer.content.iter_any():
                    await response.write(chunk)
            return response

    async def _pass_on_events(self, answer, response):
        self._watches[asyncio.current_task()] = response
        rest = b""
        async for chunk in answer.content.iter_any():
            *lines, rest = (rest + chunk).split(b"\n")
            for line in lines:
                pod = json.loads(line)["object"] if b'"terminated"' in line else {}
                if _has_ended(pod) and (name := pod["metadata"]["name"]) not in self._ended:
                    self._ended.add(name)
                    await self._traps.hold("task ended", name)
                await response.write(line + b"\n")


def _has_ended(pod) -> bool:
    containers = pod.get("status", {}).get("containerStatuses", ())
    has_ended = any(each["name"] == "main" and "terminated" in each["state"] for each in containers)
    return has_ended and "deletionTimestamp" not in pod["metadata"]


def _hang_up(request):
    if request.transport:
        request.transport.abort()


@contextlib.contextmanager
def relay_running(kube, traps, pods):
    relay = Relay(kube, traps, pods)
    threading.Thread(target=relay.loop.run_forever, daemon=True).start()
    relay.call(relay.start())
    try:
        yield relay
    finally:
        relay.call(relay.close())
        relay.loop.call_soon_threadsafe(relay.loop.stop)

"""Just enough of the Kubernetes API for the controller. It validates only tokens, names and UIDs, and runs no pod."""

import asyncio
import itertools
import uuid
from collections import Counter, defaultdict

import orjson
from aiohttp import web

from kubedag.protocol import result
from kubedag.resources.catalog import RESOURCES
from kubedag.resources.values import API_VERSION, GROUP, VERSION

_MOMENT = "2024-01-01T00:00:00Z"
_RESULT = result.encode(result.Result(result.EXITED, xcoms={"return_value": b'"done"'})).decode()
_EXTRA = "authentication.kubernetes.io"
_VERSION = {"groupVersion": API_VERSION, "version": VERSION}
_DISCOVERY = {
    "/version": {"major": "1", "minor": "34"},
    "/api": {"versions": ["v1"]},
    "/api/v1": {"resources": [{"name": "namespaces", "singularName": "", "kind": "Namespace", "namespaced": False}]},
    "/apis": {"groups": [{"name": GROUP, "versions": [_VERSION], "preferredVersion": _VERSION}]},
    f"/apis/{API_VERSION}": {
        "resources": [
            {"name": each.plural, "singularName": kind.lower(), "kind": kind, "namespaced": True}
            | {"verbs": ["list", "watch", "patch"]}
            for kind, each in RESOURCES.items()
        ]
    },
}


class StandIn:
    def __init__(self) -> None:
        self.objects = defaultdict(dict)  # by plural, then by namespace and name
        self.created = Counter()
        self.calls = 0
        self._pods_by_token = {}
        self._revisions = itertools.count(2)
        self._revision = 1
        self._watches = defaultdict(list)

    def put(self, plural, namespace, body):
        metadata = body["metadata"]
        key = namespace, metadata.setdefault("name", uuid.uuid4().hex)
        is_new = key not in self.objects[plural]
        if is_new:
            metadata |= {
                "namespace": namespace,
                "uid": str(uuid.uuid4()),
                "generation": 1,
                "creationTimestamp": _MOMENT,
            }
        self.objects[plural][key] = body
        return self._announce(plural, "ADDED" if is_new else "MODIFIED", body)

    def pod_created(self, pod):
        return

    def pod_deleted(self, pod):
        return

    def issue_token(self, pod, token):
        self._pods_by_token[token] = pod["metadata"]
        return token

    def finish(self, pod, message=_RESULT):
        ending = {"exitCode": 0, "reason": "Completed", "startedAt": _MOMENT, "finishedAt": _MOMENT}
        statuses = [
            {
                "name": each["name"],
                "state": {"terminated": ending | {"message": "" if each["name"] == "main" else message}},
            }
            for each in pod["spec"]["containers"]
        ]
        pod["status"] = {"phase": "Succeeded", "containerStatuses": statuses}
        self._announce("pods", "MODIFIED", pod)

    async def handle(self, request):
        self.calls += 1
        if found := _DISCOVERY.get(request.path.rstrip("/")):
            return _json(orjson.dumps(found))
        parts = request.path.split("/")[3 if request.path.startswith("/api/") else 4 :]
        namespace, parts = (parts[1], parts[2:]) if parts[0] == "namespaces" and parts[2:] else (None, parts)
        plural, name, sub = (*parts, None, None)[:3]
        if request.method == "GET" and not name:
            return await (self._watch if "watch" in request.query else self._list)(request, plural, namespace)
        body = None if request.method == "GET" else orjson.loads(await request.read())
        if request.method == "PUT":
            return _json(self.put(plural, namespace, body))
        if "dryRun" in request.query:
            return _json(orjson.dumps({"metadata": body["metadata"] | {"uid": ""}}), 201)
        if request.method == "POST":
            return self._create(plural, namespace, body)
        stored = self.objects[plural].get((namespace, name))
        if stored is None:
            return _json(b'{"reason": "NotFound"}', 404)
        if isinstance(body, dict) and _uid_in(body) not in (None, stored["metadata"]["uid"]):
            return _json(b'{"reason": "Conflict", "message": "Precondition failed: UID in precondition"}', 409)
        if sub == "log":
            return web.Response(text=f"{_MOMENT[:-1]}.000000000Z done\n")
        return _json(orjson.dumps(stored) if body is None else self._change(request.method, plural, stored, body))

    def _create(self, plural, namespace, body):
        if plural == "events":
            return _json(b"{}", 201)
        if plural == "tokenreviews":
            return _json(orjson.dumps(body | {"status": self._review_token(**body["spec"])}), 201)
        if (namespace, body["metadata"].get("name")) in self.objects[plural]:
            return _json(b'{"reason": "AlreadyExists"}', 409)
        self.created[plural] += 1
        answer = self.put(plural, namespace, body)
        if plural != "pods":
            return _json(answer, 201)
        self.pod_created(body)
        return _json(orjson.dumps({"metadata": body["metadata"]}), 201)

    def _review_token(self, token, audiences):
        pod = self._pods_by_token.get(token)
        if pod is None or (pod["namespace"], pod["name"]) not in self.objects["pods"]:
            return {}
        extra = {f"{_EXTRA}/pod-name": [pod["name"]], f"{_EXTRA}/pod-uid": [pod["uid"]]}
        user = {"username": f"system:serviceaccount:{pod['namespace']}:default", "extra": extra}
        return {"authenticated": True, "audiences": audiences, "user": user}

    def _change(self, method, plural, stored, change):
        metadata = stored["metadata"]
        if method == "DELETE":
            metadata["deletionTimestamp"] = _MOMENT
        elif isinstance(change, list):
            stored["status"] = change[-1].get("value")
        else:
            metadata.pop("finalizers", None)
        is_gone = "deletionTimestamp" in metadata and not metadata.get("finalizers")
        if is_gone:
            del self.objects[plural][metadata["namespace"], metadata["name"]]
            if plural == "pods":
                self.pod_deleted(stored)
        answer = self._announce(plural, "DELETED" if is_gone else "MODIFIED", stored)
        return orjson.dumps({"metadata": metadata}) if plural == "pods" else answer

    def _announce(self, plural, kind, body):
        self._revision = next(self._revisions)
        body["metadata"]["resourceVersion"] = str(self._revision)
        encoded = orjson.dumps(body)
        for queue in self._watches[plural]:
            queue.put_nowait(b'{"type":"%s","object":%s}\n' % (kind.encode(), encoded))
        return encoded

    async def _list(self, request, plural, namespace):
        items = [body for key, body in self.objects[plural].items() if namespace in (None, key[0])]
        return _json(orjson.dumps({"metadata": {"resourceVersion": str(self._revision)}, "items": items}))

    async def _watch(self, request, plural, namespace):
        """It keeps no history, so a watch starts with whatever is newer than its revision."""
        response, queue, since = web.StreamResponse(), asyncio.Queue(), int(request.query.get("resourceVersion", 0))
        for body in self.objects[plural].values():
            if int(body["metadata"]["resourceVersion"]) > since:
                queue.put_nowait(orjson.dumps({"type": "ADDED", "object": body}) + b"\n")
        self._watches[plural].append(queue)
        try:
            await response.prepare(request)
            while True:
                lines = [await queue.get(), *(queue.get_nowait() for _ in range(queue.qsize()))]
                await response.write(b"".join(lines))
        except ConnectionError:
            return response
        finally:
            self._watches[plural].remove(queue)


def _uid_in(change):
    return (change.get("preconditions") or change.get("metadata") or {}).get("uid")


def _json(body, status=200):
    return web.Response(body=body, status=status, content_type="application/json")

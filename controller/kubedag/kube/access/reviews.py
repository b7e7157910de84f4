"""Asks Kubernetes who a token belongs to and what they may do, and remembers the answers for a while."""

import asyncio
import hashlib
import time
from collections.abc import Callable, Coroutine, Hashable
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from kubedag.core.rates import RateLimit
from kubedag.kube.access import PROOF_PREFIX, TOKEN_AUDIENCE
from kubedag.kube.access.rights import review_spec
from kubedag.kube.client import CORE, ApiError, Client, api_path
from kubedag.resources.access import Identity, Refusal, Right, too_many_sign_ins
from kubedag.resources.values import Json

T = TypeVar("T")

_MAX_TOKEN = 16_384
_MAX_FAMILIAR = 10_000
_TOKEN_REVIEWS = api_path("authentication.k8s.io/v1", "tokenreviews")
_ACCESS_REVIEWS = api_path("authorization.k8s.io/v1", "subjectaccessreviews")
_CLIENT_CA = api_path(CORE, "configmaps", "kube-system", "extension-apiserver-authentication")
_HOW = "Run `kubedag ui`, or sign in with a Kubernetes token"


class Lifetimes(NamedTuple):
    """For how many seconds each kind of answer is remembered."""

    token: float = 10
    allowed: float = 10
    denied: float = 5


_SHORT = Lifetimes()


class Reviews:
    def __init__(self, client: Client, install: str, lifetimes: Lifetimes = _SHORT, advice: str = _HOW) -> None:
        self._lifetimes = lifetimes
        self._advice = advice
        self._client = client
        self._install = install
        self._answers: dict[Hashable, asyncio.Task[Any]] = {}
        self._new_tokens = RateLimit(50, burst=200)
        self._familiar: dict[bytes, None] = {}  # the hashes of tokens that were good when last seen, oldest first
        self._at_once = asyncio.Semaphore(16)

    async def identify(self, token: str | None) -> Identity:
        if not token:
            raise Refusal(401, "Unauthorized", f"the request has no credentials. {self._advice}")
        if len(token) > _MAX_TOKEN or not token.isascii():
            raise Refusal(401, "Unauthorized", f"that is not a token. {self._advice}")
        key = hashlib.sha256(token.encode()).digest()
        # Anyone can use up the pace with made-up tokens, which must not lock out those who are signed in.
        is_new = key not in self._answers and key not in self._familiar
        if is_new and not self._new_tokens.admits(None, time.monotonic()):
            raise too_many_sign_ins()
        self._familiar.pop(key, None)
        found = await self._remembered(key, self._lifetimes.token, lambda: self._review_token(token))
        if found is None:
            why = "Kubernetes does not accept this token. It may have expired"
            raise Refusal(401, "Unauthorized", f"{why}. {self._advice}")
        self._familiar[key] = None
        if len(self._familiar) > _MAX_FAMILIAR:
            del self._familiar[next(iter(self._familiar))]
        who, is_ordinary = found
        return replace(who, token=token) if is_ordinary else who  # the token itself is not remembered

    async def is_accepted(self, id_token: str) -> bool:
        """Whether Kubernetes itself takes this token, which is known to be the provider's and may be of any size."""
        key = hashlib.sha256(id_token.encode()).digest()
        found = await self._remembered(key, self._lifetimes.token, lambda: self._review_token(id_token))
        return found is not None and found[1]

    async def allows(self, who: Identity, right: Right) -> bool:
        return await self._allows(who, right, review_spec(right))

    async def allows_url(self, who: Identity, path: str) -> bool:
        return await self._allows(who, path, {"nonResourceAttributes": {"verb": "get", "path": path}})

    async def _allows(self, who: Identity, what: Hashable, request: Json) -> bool:
        key = (replace(who, token=None, id_token=None), what)
        return await self._remembered(key, self._lifetimes.allowed, lambda: self._review_access(who, request))

    async def _remembered(self, key: Hashable, yes_lasts: float, ask: Callable[[], Coroutine[Any, Any, T]]) -> T:
        def forget_soon(task: asyncio.Task[T]) -> None:
            has_failed = task.cancelled() or task.exception()
            seconds = 0 if has_failed else yes_lasts if task.result() else self._lifetimes.denied
            task.get_loop().call_later(seconds, self._answers.pop, key)

        if key not in self._answers:
            self._answers[key] = asyncio.create_task(ask())
            self._answers[key].add_done_callback(forget_soon)
        answer: T = await asyncio.shield(self._answers[key])
        return answer

    async def _review_token(self, token: str) -> tuple[Identity, bool] | None:
        if token.startswith(PROOF_PREFIX):
            return await self._check_proof(token.removeprefix(PROOF_PREFIX)), False
        for audiences in ([], [TOKEN_AUDIENCE]):
            status = await self._ask(_TOKEN_REVIEWS, {"token": token, "audiences": audiences})
            if status.get("authenticated") and set(audiences) <= set(status.get("audiences", ())):
                user = status["user"]
                extra = tuple((name, tuple(values)) for name, values in user.get("extra", {}).items())
                return Identity(
                    user["username"], user.get("uid", ""), tuple(user.get("groups", ())), extra
                ), not audiences
        return None

    async def _check_proof(self, proof: str) -> Identity:
        from kubedag.kube.access.certificates import BadProof, verify

        authorities = await self._remembered(_CLIENT_CA, self._lifetimes.token, self._client_authorities)
        if not authorities:
            raise Refusal(401, "Unauthorized", "this cluster publishes no client CA, so certificates cannot be checked")
        try:
            user, groups = verify(proof, authorities.encode(), self._install)
        except BadProof as error:
            raise Refusal(401, "Unauthorized", str(error)) from None
        return Identity(user, groups=tuple(groups))

    async def _client_authorities(self) -> str:
        try:
            config_map = await self._client.find(_CLIENT_CA, patience=2, timeout=10)
        except ApiError as error:
            raise Refusal(503, "ClusterUnavailable", f"cannot read the cluster's client CA: {error}") from None
        return str((config_map or {}).get("data", {}).get("client-ca-file", ""))

    async def _review_access(self, who: Identity, request: Json) -> bool:
        subject = {"user": who.user, "uid": who.uid, "groups": list(who.groups)}
        subject["extra"] = {name: list(values) for name, values in who.extra}  # type: ignore[assignment]
        return bool((await self._ask(_ACCESS_REVIEWS, subject | request)).get("allowed"))

    async def _ask(self, path: str, spec: Json) -> Json:
        try:
            async with self._at_once:
                status: Json = (await self._client.create(path, {"spec": spec}, patience=2, timeout=10))["status"]
        except ApiError as error:
            raise Refusal(503, "ClusterUnavailable", f"cannot ask Kubernetes about your rights: {error}") from None
        return status

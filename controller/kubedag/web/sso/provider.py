"""Talks to the OIDC provider, through Authlib. This is imported at the first sign-in."""

import asyncio
import contextlib
import logging
import ssl
import time
from collections.abc import AsyncIterator, Mapping
from dataclasses import replace
from typing import Any

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import FrameworkIntegration, OAuthError
from authlib.integrations.base_client.errors import InvalidIDTokenError, InvalidUserInfoError, MismatchingIssuerError
from authlib.integrations.starlette_client import StarletteOAuth2App
from authlib.oauth2.rfc6749 import scope_to_list

from kubedag.resources.access import Refusal, too_many_sign_ins
from kubedag.resources.oidc import OidcSettings
from kubedag.web.sso import CALLBACK
from kubedag.web.sso.sessions import Flow, Grant

log = logging.getLogger(__name__)

_PATIENCE = 10
_DISCOVERY_LASTS = 60
_RETRY_SECONDS = 60
_AT_ONCE = 50
_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "jwks_uri")
_PASSING_ERRORS = ("temporarily_unavailable", "server_error")
_CLIENT_ERRORS = ("invalid_client", "unauthorized_client")


class Provider:
    """Its methods raise Refusal: with 401 or 403 if the answer is no, and else if there was no answer to go by."""

    def __init__(self, settings: OidcSettings) -> None:
        self._settings = settings
        self._redirect_uri = settings.origin + CALLBACK
        self._tls = ssl.create_default_context()
        if settings.ca:
            self._tls.load_verify_locations(cadata=settings.ca)
        self._discovered: tuple[StarletteOAuth2App, float] | None = None
        # Apart, since anyone can begin sign-ins, and so could keep a session from being checked.
        self._sign_ins, self._renewals = asyncio.Semaphore(_AT_ONCE), asyncio.Semaphore(_AT_ONCE)

    async def begin(self, asks_again: bool) -> tuple[str, Flow]:
        """Where to send the browser."""
        async with self._client(self._sign_ins) as client:
            options = {"prompt": "login"} if asks_again else {}
            made = await client.create_authorization_url(self._redirect_uri, **options)
        return made["url"], Flow(made["state"], made["nonce"], made["code_verifier"])

    async def redeem(self, flow: Flow, code: str) -> Grant:
        async with self._client(self._sign_ins) as client:
            tokens = await client.fetch_access_token(self._redirect_uri, code=code, code_verifier=flow.code_verifier)
            await client.fetch_jwk_set(force=True)  # so that a new key works, and a withdrawn one does not, at once
            claims = await client.parse_id_token(tokens, flow.nonce)
            if claims is None:
                raise Refusal(401, "SignInFailed", "the provider sent no ID token")
            return await self._grant(client, tokens, claims)

    async def renew(self, grant: Grant) -> Grant:
        """Raises only if the answer is no. With no answer, the grant stands for a while."""
        try:
            async with self._client(self._renewals) as client:
                tokens = await client.fetch_access_token(
                    grant_type="refresh_token", refresh_token=grant.refresh_token, scope=grant.scope
                )
                # The old one may be spent, whatever fails from here on.
                grant = replace(grant, refresh_token=tokens.get("refresh_token") or grant.refresh_token)
                await client.fetch_jwk_set(force=True)
                claims = await client.parse_refreshed_id_token(tokens, grant.first_claims)
                if claims is None:  # a provider need not send another, and has still said that the user may stay
                    return grant.put_off(float(tokens.get("expires_in") or 300))
                return await self._grant(client, tokens, claims, grant)
        except Refusal as refusal:
            if refusal.status in (401, 403):
                raise
            return grant.put_off(_RETRY_SECONDS)

    async def _grant(
        self, client: StarletteOAuth2App, tokens: Mapping[str, Any], claims: Mapping[str, Any], old: Grant | None = None
    ) -> Grant:
        metadata = client.server_metadata
        wanted = self._settings.claims(metadata.get("claims_supported") or ())
        # Some providers keep the ID token small, and tell the rest only when they are asked.
        if wanted - claims.keys() and metadata.get("userinfo_endpoint"):
            # If Authlib knew that the token ends within a minute, it would refuse it or spend the refresh token.
            token = {"access_token": tokens["access_token"], "token_type": "Bearer", "userinfo": claims}
            claims = {**await client.userinfo(token=token), **claims}
        lasts = max(claims["exp"] - claims["iat"], 1)  # by the provider's clock alone
        granted = scope_to_list(tokens.get("scope")) or self._settings.scopes
        repeated = {name: claims[name] for name in ("iss", "sub", "aud", "nonce", "auth_time") if name in claims}
        return Grant(
            user=self._settings.user_of(claims),
            groups=self._settings.groups_of(claims),
            id_token=tokens["id_token"],
            id_token_expires_at=time.time() + lasts,
            refresh_token=old.refresh_token if old else tokens.get("refresh_token") or None,
            renew_at=time.time() + lasts * 0.9,
            first_claims=old.first_claims if old else repeated,
            scope=old.scope if old else " ".join(dict.fromkeys(["openid", *granted])),
        )

    @contextlib.asynccontextmanager
    async def _client(self, calls: asyncio.Semaphore) -> AsyncIterator[StarletteOAuth2App]:
        # Those who wait for a provider that hangs must not use up the server's connections.
        if calls.locked():
            raise too_many_sign_ins()
        try:
            async with calls, asyncio.timeout(_PATIENCE):
                if not self._discovered or self._discovered[1] < time.monotonic():
                    self._discovered = await self._discover(), time.monotonic() + _DISCOVERY_LASTS
                yield self._discovered[0]
        except Refusal:
            raise
        except Exception as error:  # the library raises many kinds for an answer of the wrong shape
            refusal = self._refusal_for(error)
            log.warning("a call to the OIDC provider failed", extra={"error": str(refusal)})
            raise refusal from None

    async def _discover(self) -> StarletteOAuth2App:
        settings = self._settings
        client = StarletteOAuth2App(
            FrameworkIntegration("oidc"),
            client_id=settings.client_id,
            client_secret=settings.client_secret,
            issuer=settings.issuer,
            server_metadata_url=settings.issuer.rstrip("/") + "/.well-known/openid-configuration",
            compliance_fix=lambda session: session.register_compliance_hook("access_token_response", _unless_busy),
            client_kwargs={
                "scope": " ".join(settings.scopes),
                "code_challenge_method": "S256",
                "verify": self._tls,
                "timeout": _PATIENCE,
            },
        )
        metadata = await client.load_server_metadata()
        for name in (*_ENDPOINTS, *metadata.keys() & {"userinfo_endpoint"}):
            if not str(metadata.get(name)).startswith("https://"):
                raise Refusal(502, "ProviderUnavailable", f"{settings.issuer} names no https:// address as its {name}")
        if "client_secret_basic" not in metadata.get("token_endpoint_auth_methods_supported", ["client_secret_basic"]):
            client.client_kwargs["token_endpoint_auth_method"] = "client_secret_post"
        return client

    def _refusal_for(self, error: Exception) -> Refusal:
        """Without the provider's own description, which may quote a code or a token."""
        match error:
            case MismatchingIssuerError():
                why = "it calls itself by another address, which oidc.issuer must match exactly, a closing slash too"
            case InvalidIDTokenError() | InvalidUserInfoError():
                why = f"{error.error}: {error.description}".removesuffix(": ")
                return Refusal(401, "SignInFailed", f"the provider's token is not valid ({why:.200})")
            case OAuthError() if error.error in _CLIENT_ERRORS:
                why = f"it refuses kubedag ({error.error}). An administrator must check oidc.clientId and the secret"
            case OAuthError() if error.error not in _PASSING_ERRORS:
                return Refusal(401, "SignInFailed", f"the provider refused the sign-in ({error.error!s:.60})")
            case AuthlibBaseError():
                why = f"{error.error!s:.60}"
            case httpx2.HTTPStatusError():
                why = f"it answered {error.response.status_code} at {error.request.url.path}"
            case TimeoutError() | httpx2.TimeoutException():
                why = "it does not answer"
            case httpx2.ConnectError():
                why = f"{error}. A private CA goes in oidc.ca" if "certificate" in str(error).lower() else str(error)
            case _:
                why = f"its answer cannot be read ({type(error).__name__})"
        return Refusal(502, "ProviderUnavailable", f"cannot use the provider {self._settings.issuer}: {why}")


def _unless_busy(response: httpx2.Response) -> httpx2.Response:
    """The body of a 429 may look like a refusal of the user."""
    return response.raise_for_status() if response.status_code == 429 else response

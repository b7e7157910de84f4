"""Editing a Secret with a user's ID token, on an API server of the test's own that trusts the provider."""

import asyncio
import contextlib
from types import SimpleNamespace

import pytest
from kubernetes.aio.client import Configuration

from kubedag.kube.access.host import ClusterHost
from kubedag.kube.client import ApiError, Client
from kubedag.kube.config import Config
from kubedag.resources.access import Identity, Refusal
from kubedag.resources.entries import Entry, EntryStore
from tests.web.sso import CLIENT_ID, ScriptedProvider

from .support.api_server import TOKEN, api_server
from .support.tools import CLUSTER_TOOLS

RBAC = "rbac.authorization.k8s.io"


def trusting(folder, issuer):
    """The provider's certificate and key are in the folder, and serve the API server too."""
    oidc = f"""--oidc-issuer-url {issuer} --oidc-client-id {CLIENT_ID} --oidc-ca-file crt --oidc-signing-algs ES256
        --oidc-username-claim email --oidc-username-prefix oidc:"""
    return api_server(folder, [CLUSTER_TOOLS / "kube-apiserver"], *oidc.split())


@pytest.mark.slow
async def test_a_cluster_that_trusts_the_provider_takes_an_edit_as_the_user_and_no_more(tmp_path):
    def signed_in(name, **claims):
        token = provider.id_token({"email": name, "groups": ["a-long-name-for-a-group"] * 900} | claims)
        return Identity(f"oidc:{name}", is_sso=True, id_token=token)

    async def edit(who):
        await host.edit_entries(who, "default", EntryStore.SECRET_VARIABLES, {"pin": Entry(who.user)})

    with ScriptedProvider(tmp_path).running() as provider, trusting(tmp_path, provider.issuer) as url:
        configuration = Configuration(url, {"BearerToken": f"Bearer {TOKEN}"}, ssl_ca_cert=str(tmp_path / "crt"))
        async with Client(configuration) as client, asyncio.timeout(180):
            tools = SimpleNamespace(client=client, engine=None, config=Config())
            host, ann = ClusterHost(SimpleNamespace(tools=tools, reconcilers=[])), signed_in("ann")
            while True:
                with contextlib.suppress(ApiError, Refusal):
                    await client.get("/api/v1/namespaces/default")
                    await client.get(f"/apis/{RBAC}/v1/clusterroles/cluster-admin")
                    if await host.why_cannot_write_as(ann) is None:
                        break
                await asyncio.sleep(0.3)
            binding = {"metadata": {"name": "ann"}, "subjects": [{"kind": "User", "name": ann.user}]}
            binding["roleRef"] = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "cluster-admin"}
            await client.create(f"/apis/{RBAC}/v1/namespaces/default/rolebindings", binding)

            with pytest.raises(Refusal, match='User "oidc:bob" cannot'):
                await edit(signed_in("bob"))
            with pytest.raises(Refusal, match="does not accept this sign-in"):
                await edit(signed_in("ann", aud="another-client"))
            await edit(ann)
            assert await host.read_entries(ann, "default", EntryStore.SECRET_VARIABLES) == {"pin": Entry(ann.user)}

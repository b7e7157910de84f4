"""Editing a Secret with a user's ID token, on an API server of the test's own that trusts the provider."""

import asyncio
import contextlib
import subprocess
from types import SimpleNamespace

import pytest
from kubernetes.aio.client import Configuration

from kubedag.kube.access.host import ClusterHost
from kubedag.kube.client import ApiError, Client
from kubedag.kube.config import Config
from kubedag.resources.access import Identity, Refusal
from kubedag.resources.entries import Entry, EntryStore
from tests.web.sso import CLIENT_ID, ScriptedProvider

from .support.environment import free_port
from .support.tools import CLUSTER_TOOLS

RBAC = "rbac.authorization.k8s.io"


@contextlib.contextmanager
def api_server(folder, issuer):
    """Its address. The provider's certificate and key are in the folder, and serve it too."""
    port, etcd, peer = free_port(), *(f"http://127.0.0.1:{free_port()}" for _ in range(2))
    (folder / "tokens").write_text("admin,admin,1,system:masters\n")
    commands = [
        f"env ETCD_UNSUPPORTED_ARCH=arm64 etcd --data-dir etcd --unsafe-no-fsync --listen-peer-urls {peer}"
        f" --listen-client-urls {etcd} --advertise-client-urls {etcd}",
        f"{CLUSTER_TOOLS}/kube-apiserver --etcd-servers {etcd} --bind-address 127.0.0.1 --secure-port {port}"
        " --advertise-address 127.0.0.1 --endpoint-reconciler-type none --service-cluster-ip-range 10.0.0.0/24"
        " --tls-cert-file crt --tls-private-key-file key --token-auth-file tokens --authorization-mode RBAC"
        " --service-account-issuer test --service-account-key-file crt --service-account-signing-key-file key"
        f" --oidc-issuer-url {issuer} --oidc-client-id {CLIENT_ID} --oidc-ca-file crt --oidc-signing-algs ES256"
        " --oidc-username-claim email --oidc-username-prefix oidc:",
    ]
    with contextlib.ExitStack() as stack:
        for command in commands:
            stack.callback(stack.enter_context(subprocess.Popen(command.split(), cwd=folder)).kill)
        yield f"https://127.0.0.1:{port}"


@pytest.mark.slow
async def test_a_cluster_that_trusts_the_provider_takes_an_edit_as_the_user_and_no_more(tmp_path):
    def signed_in(name, **claims):
        token = provider.id_token({"email": name, "groups": ["a-long-name-for-a-group"] * 900} | claims)
        return Identity(f"oidc:{name}", is_sso=True, id_token=token)

    async def edit(who):
        await host.edit_entries(who, "default", EntryStore.SECRET_VARIABLES, {"pin": Entry(who.user)})

    with ScriptedProvider(tmp_path).running() as provider, api_server(tmp_path, provider.issuer) as url:
        configuration = Configuration(url, {"BearerToken": "Bearer admin"}, ssl_ca_cert=str(tmp_path / "crt"))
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

"""A real API server of its own on the loopback, with etcd and nothing else."""

import contextlib
import os

from .environment import free_port
from .programs import from_debian, serving

TOKEN = "admin"


@contextlib.contextmanager
def api_server(folder, program, *options):
    """Its address, before it is ready. It serves with the files `crt` and `key` of the folder."""
    port, etcd_port, peer_port = free_port(), free_port(), free_port()
    (folder / "tokens").write_text(f"{TOKEN},admin,1,system:masters\n")
    url = f"http://127.0.0.1:{etcd_port}"
    etcd = f"""--data-dir etcd --unsafe-no-fsync --listen-peer-urls http://127.0.0.1:{peer_port}
        --listen-client-urls {url} --advertise-client-urls {url}"""
    server = f"""--etcd-servers {url} --bind-address 127.0.0.1 --secure-port {port} --advertise-address 127.0.0.1
        --endpoint-reconciler-type none --service-cluster-ip-range 10.0.0.0/24 --tls-cert-file crt
        --tls-private-key-file key --token-auth-file tokens --authorization-mode RBAC --service-account-issuer test
        --service-account-key-file crt --service-account-signing-key-file key"""
    where = {"cwd": folder, "env": os.environ | {"ETCD_UNSUPPORTED_ARCH": "arm64"}}
    with (
        serving([from_debian("etcd"), *etcd.split()], etcd_port, folder / "etcd.log", **where),
        serving([*program, *server.split(), *options], port, folder / "kube-apiserver.log", **where),
    ):
        yield f"https://127.0.0.1:{port}"

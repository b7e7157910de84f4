"""Makes the checks in order. Each gets exactly one finding, and one that cannot be made says why not."""

from collections.abc import Callable, Iterator
from functools import partial

from kubedag.cli.doctor import api_checks, cluster_checks, install_checks, probes
from kubedag.cli.doctor.cluster import Cluster, attempted
from kubedag.cli.remote.api import Api
from kubedag.cli.remote.transport import ThroughCluster
from kubedag.messages import CliError
from kubedag.resources.findings import Finding, State

CHECKS = (
    *("kubeconfig", "kubernetes", "crds", "your-rights", "dags", "controller", "volume", "storage-class", "api"),
    *("version", "namespace", "controller-rights", "database", "object-store", "backup"),
    *probes.CHECKS,
)


def examine(connect: Callable[[], Api], task_timeout: int | None) -> Iterator[Finding]:
    found: dict[str, Finding] = {}
    for finding in _findings(connect, task_timeout, found):
        if finding.check not in found:
            found[finding.check] = finding
            yield finding


def _findings(connect: Callable[[], Api], task_timeout: int | None, found: dict[str, Finding]) -> Iterator[Finding]:
    """Of several for one check, the first counts."""
    try:
        api = connect()
        api.transport.timeout, api.patience = api_checks.PATIENCE, 0
        cluster = Cluster(api.transport, api.namespace) if isinstance(api.transport, ThroughCluster) else None
        if cluster:
            yield cluster_checks.sign_in(cluster)
    except (CliError, OSError) as error:
        fix = "Make `kubectl get --raw /apis` work, or pass --context or --kubeconfig"
        yield Finding("kubeconfig", State.FAILED, str(error), fix)
        yield from _left("the cluster cannot be reached")
        return
    if cluster is None:
        yield (route := api_checks.route(api, None))
        if route.state is State.OK:
            yield from api_checks.from_controller(api)
        yield from _left("it takes a kubeconfig. Pass --context")
        return

    install = install_checks.Install(cluster)
    yield attempted("kubernetes", partial(cluster_checks.kubernetes, cluster))
    yield attempted("crds", partial(cluster_checks.crds, cluster))
    yield attempted("your-rights", partial(cluster_checks.users_rights, cluster))
    yield attempted("dags", partial(cluster_checks.dags, cluster))
    yield attempted("controller", install.controller)
    yield attempted("volume", install.volume)
    yield attempted("storage-class", install.storage_class)
    yield api_checks.route(api, found["controller"])
    if found["api"].state is State.OK:
        yield from api_checks.from_controller(api)
    if "namespace" not in found:
        yield attempted("namespace", install.watching)
        is_watched = found["namespace"].state is State.OK
        yield attempted("controller-rights", partial(install.rights, is_watched))
    yield from _left("only the controller can tell, and it has not", but=probes.CHECKS)

    needed = [name for name in ("crds", "controller", "namespace") if found[name].state is State.FAILED]
    if task_timeout is None or needed or found["api"].message.startswith(api_checks.NO_LEADER):
        yield from _left("--no-tasks was given" if task_timeout is None else "what failed above stops every task")
    else:
        yield from probes.try_tasks(cluster, api, task_timeout, found["namespace"].state is State.OK)


def _left(why: str, but: tuple[str, ...] = ()) -> Iterator[Finding]:
    return (Finding(check, State.NOT_CHECKED, why) for check in CHECKS if check not in but)

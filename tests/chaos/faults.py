"""The faults. Each returns once it has struck and been undone, and raises if it could not strike."""

import time
from functools import partial

from kubedag.kube.pods.names import SIDECAR
from tests.e2e.support.dags import Tenant, core, dag_run
from tests.e2e.support.kube import ApiError
from tests.e2e.support.waiting import wait_until

from . import channels, workload
from .pods import EARLY, SHARED, signal_container, step_in

OUTAGE = 120
STEPS = (
    "creating the DagRun",
    "creating the pod",
    "pod created",
    "working",
    "task ended",
    "reading the log",
    "deleting the pod",
    "releasing the finalizer",
)
CHANNEL_STEPS = [step_in(use, step) for use in (EARLY, SHARED) for step in channels.STEPS]
FREEZING_STEPS = [step_in(use, step) for use in (EARLY, SHARED) for step in ("job begun", "result sent")]
MOMENTS = ("before", "during", "after")
SPARES = {
    "a waiting early pod": (EARLY, "waiting"),
    "an idle shared pod": (SHARED, "idle"),
    "a busy shared pod": (SHARED, "working"),
}
KILL_SIDECAR = "kill the sidecar of"


def kill(step, world, random):
    """Either the kubelet restarts the container, or the pod is lost with it, as when a node dies."""
    leader, standby, since = _signal_leader(world, step, "SIGKILL")
    is_pod_lost = random.random() < 0.4 or leader.restarts or not world.takeovers["kill"]
    if is_pod_lost:
        world.kube.delete("Pod", leader.pod, world.install.namespace, grace=0)
    _await_takeover(world, "kill", since, [standby] if is_pod_lost else [standby, leader])


def stop(world, random):
    leader, standby, since = _signal_leader(world, "working", "SIGTERM")
    _await_takeover(world, "clean stop", since, [standby])
    world.install.delete("Pod", leader.pod)


def freeze(steps, world, random):
    leader, standby, since = _signal_leader(world, random.choice(steps), "SIGSTOP")
    _await_takeover(world, "freeze", since, [standby])
    time.sleep(random.uniform(3, 8))  # its successor gets on with the attempts that it had in hand
    wait_until(lambda: not leader.signal("SIGCONT"), "the deposed leader to exit", interval=1.5)
    wait_until(lambda: leader not in world.install.replicas(), "its node to report that", 400, interval=1.5)


def _signal_leader(world, step, name):
    """The leader, its standby, and when the signal was sent."""

    def strike(leader, _):
        if leader.says() != "leading":  # on a starved machine, the lease can pass by itself
            return None
        return time.monotonic() if leader.signal(name) else None

    while True:
        leader, standby = world.install.pair()
        if since := world.traps.at(step, partial(strike, leader)):
            return leader, standby, since


def _await_takeover(world, after, since, candidates):
    wait_until(lambda: any(each.says() == "leading" for each in candidates), "a new leader", interval=0.1)
    world.takeovers[after].append(time.monotonic() - since)


def cut_api(world, random):
    victim = world.ledger.seize()
    for outage in ("silent", "refusing"):
        world.relay.call(world.relay.set_outage(outage))
        time.sleep(OUTAGE / 2)
        take_away(world, "delete", victim)
    world.relay.call(world.relay.set_outage(None))


def crash_database(world, random):
    victim = world.ledger.seize()
    world.server.crash()
    take_away(world, "evict", victim)
    time.sleep(OUTAGE)
    world.server.start()


def fill_disk(world, random):
    before = world.server.refusals()
    with world.server.disk_full():
        wait_until(lambda: world.server.refusals() > before, "a write to fail for lack of space", 300)
        time.sleep(10)


def upgrade(world, random):
    world.install.upgrade()


def uninstall(world, random):
    # With its finalizer gone, a pod that is deleted leaves no trace: docs/guarantees.md makes no promise for it.
    with world.removing:
        world.traps.at("pod created")
        world.install.uninstall()
        pods = world.task_pods()
        assert pods, "no task was under way"
        world.leftovers += [f"a finalizer on {pod['name']} after uninstalling" for pod in pods if "finalizers" in pod]
        world.install.install()


def delete_namespace(world, random):
    doomed = Tenant(world.kube, world.doomed)
    doomed.apply(workload.endless(), dag_run("doomed", "doomed"))
    pods = partial(world.kube.list, "Pod", world.doomed)
    wait_until(lambda: any(pod["status"]["phase"] == "Running" for pod in pods()), "a task to run", 400, interval=2)
    doomed.delete("Namespace", world.doomed)
    wait_until(lambda: not doomed.get("Namespace", world.doomed), "the namespace to go", 400, interval=2)
    stop(world, random)  # a new leader has to do without it
    world.kube.create(core("Namespace", world.doomed))
    world.install.upgrade()  # gives the controller its rights there again


def remove_pod(how, moment, world, random):
    remove = partial(take_away, world, how)
    if moment == "during":
        assert remove(world.ledger.seize()), "a pod went while it was at work"
    else:
        wait_until(lambda: world.traps.at("pod created" if moment == "before" else "task ended", remove), timeout=900)


def remove_spare(how, use, step, world, random):
    if step == "working" and how != KILL_SIDECAR:  # a task outlives its sidecar, so there its work has to end
        assert take_away(world, how, world.ledger.seize(use)), "a pod went while it was at work"
    else:
        wait_until(lambda: world.traps.at(step_in(use, step), partial(take_away, world, how)), timeout=900)


def _kill_sidecar(world, pod) -> bool:
    def sidecar():
        found = world.user.get("Pod", pod)
        statuses = found["status"].get("containerStatuses", ()) if found else ()
        ids = [each["containerID"] for each in statuses if each["name"] == SIDECAR and "containerID" in each]
        return ids or (not found and [None])

    [container] = wait_until(sidecar, "the sidecar to show in its pod's status")
    return bool(container) and signal_container(container, "SIGKILL")


def take_away(world, how, pod) -> bool:
    path = world.kube.path("Pod", pod, world.user.namespace)
    with world.removing:
        world.pods.struck.add(pod)
        if how == KILL_SIDECAR:
            return _kill_sidecar(world, pod)
        try:
            if how == "evict":
                eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
                world.kube.request("POST", f"{path}/eviction", eviction)
            else:
                world.kube.request("DELETE", path)
        except ApiError as error:
            if error.status != 404:
                raise
            return False
    return True


def expire_watches(world, random):
    wait_until(lambda: world.relay.call(world.relay.expire_watches()), "an open watch", 400)


def exceed_quota(world, random):
    world.user.apply(core("ResourceQuota", "tight", spec={"hard": {"count/pods": "1"}}))
    world.traps.at("pod refused")
    time.sleep(random.uniform(1, 4))
    world.user.delete("ResourceQuota", "tight")


def edit_dag(world, random):
    world.traps.at("working")
    world.apply_next_edition()


def delete_dags(world, random):
    world.traps.at("working")
    world.user.delete("Dag", "work")
    world.user.delete("Dag", "ticking")
    time.sleep(random.uniform(2, 6))
    world.apply_next_edition()
    world.user.apply(workload.ticking(world.ledger.url, world.first_tick))


# One of each group is under way at a time, so faults of different groups overlap.
ON_THE_CONTROLLER = {f"kill the leader: {step}": partial(kill, step) for step in (*STEPS, *CHANNEL_STEPS)}
ON_THE_CONTROLLER |= {f"freeze the leader: {step}": partial(freeze, [step]) for step in FREEZING_STEPS} | {
    "stop the leader": stop,
    "freeze the leader": partial(freeze, ["pod created", "task ended"]),
    "cut off the API server": cut_api,
    "crash the database": crash_database,
    "fill the database's disk": fill_disk,
    "helm upgrade": upgrade,
    "helm uninstall": uninstall,
    "delete a namespace": delete_namespace,
}
ON_THE_WORK = {
    f"{how} a pod {moment} its work": partial(remove_pod, how, moment)
    for how in ("evict", "delete")
    for moment in MOMENTS
}
ON_THE_WORK |= {
    f"{how} {name}": partial(remove_spare, how, *when)
    for how in ("evict", "delete", KILL_SIDECAR)
    for name, when in SPARES.items()
} | {
    "expire the watches": expire_watches,
    "exceed a quota": exceed_quota,
    "edit a Dag": edit_dag,
    "delete the Dags": delete_dags,
}

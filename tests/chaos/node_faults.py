"""The faults that need a second node. It joins for one fault, and the tasks' new pods go there until that strikes."""

import contextlib

from tests.e2e.support.environment import IMAGE
from tests.e2e.support.nodes import node_added
from tests.e2e.support.waiting import wait_until

from .faults import take_away
from .pods import SHARED, step_in


def lose_node(world, random):
    """It dies with no word to anyone, and is removed once it has been missed, as a cloud would do."""
    with _node_at_work(world) as (node, _), world.removing:
        node.cut()
        node.kill()
        world.ledger.note_dead({pod["name"] for pod in _pods_on(world, node)})
        node.wait_until_missed()
        node.remove()
        world.pods.struck.update(pod["name"] for pod in _pods_on(world, node))

        def are_deleted():
            return all("deletionTimestamp" in pod for pod in _pods_on(world, node))

        wait_until(are_deleted, "Kubernetes to delete the node's pods", 400, interval=2)


def cut_off_node(world, random):
    """One of its tasks is evicted, and goes on working until the node is back. The others must lose nothing."""
    with _node_at_work(world) as (node, victim):
        node.cut()
        take_away(world, "evict", victim)
        node.wait_until_missed()
        node.reconnect()
        wait_until(lambda: not _pods_on(world, node), "the node's pods to end", 900, interval=2)


@contextlib.contextmanager
def _node_at_work(world):
    """The node, and a pod on it whose work never ends."""
    with node_added(world.kube) as node:

        def is_on_it(name):
            return any(pod["name"] == name for pod in _pods_on(world, node))

        node.pull(IMAGE, world.install.namespace)  # early and shared pods do not wait for a long pull
        world.pods.draws = node
        wait_until(lambda: world.traps.at(step_in(SHARED, "working"), is_on_it), "a shared pod on the new node", 900)
        victim = wait_until(lambda: world.ledger.seize(suits=is_on_it), "a task on the new node", 900)
        world.pods.draws = None
        yield node, victim


def _pods_on(world, node):
    pods = world.kube.list("Pod", world.user.namespace, fields=f"spec.nodeName={node.name}")
    return [pod["metadata"] for pod in pods]


ON_A_NODE = {"lose a node": lose_node, "cut off a node": cut_off_node}

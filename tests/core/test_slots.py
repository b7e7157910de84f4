import random
from collections import Counter

import pytest

from kubedag.core.slots import Claim, Slots


@pytest.mark.parametrize("seed", range(30))
def test_limits_always_hold_and_every_claim_is_granted_in_the_end(seed):
    rng = random.Random(seed)
    slots, waiting, held = Slots(6), set(), []
    for namespace in "xy":
        slots.limit_dag(namespace, "a", 2)
        slots.limit_pool(namespace, "p", 3)
    for step in range(10_000):
        if step < 300 and rng.random() < 0.7:
            pool = rng.choice([None, "p"])
            claim = Claim(
                step, rng.choice("xy"), rng.choice("abc"), pool, rng.randint(1, 3), rng.randint(0, 2), (step,)
            )
            waiting.add(claim)
            slots.request(claim)
            if rng.random() < 0.1:
                slots.withdraw(claim)
                waiting.remove(claim)
        elif held:
            slots.release(held.pop(rng.randrange(len(held))))
        elif step >= 300:
            break
        while claim := slots.grant():
            waiting.remove(claim)
            held.append(claim)
        assert len(held) <= 6
        assert all(count <= 2 for count in Counter(c.namespace for c in held if c.dag == "a").values())
        assert all(sum(c.size for c in held if c.pool and c.namespace == namespace) <= 3 for namespace in "xy")
        assert all(slots.obstacle(claim) for claim in waiting if not claim.pool)
    assert (waiting, slots.used, slots.waiting()) == (set(), 0, 0)


def test_priority_decides_within_a_pool_across_dags():
    slots = Slots(10)
    slots.limit_pool("x", "p", 1)
    for dag, priority in (("a", 1), ("b", 5), ("a", 3)):
        slots.request(Claim(priority, "x", dag, "p", priority=priority))
    granted = []
    while claim := slots.grant():
        granted.append(claim.holder)
        slots.release(claim)
    assert granted == [5, 3, 1]

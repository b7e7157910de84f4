import asyncio
from types import SimpleNamespace

from kubedag.kube.pods.cleanup_throttle import LINGER, PATIENCE, STARTING_PODS, CleanupThrottle
from tests.engine import virtual_time


def seconds_held(starting, start_after=None, is_room_needed=False, another_after=None):
    async def main():
        loop, throttle = asyncio.get_running_loop(), CleanupThrottle()
        attempts = [SimpleNamespace(name=str(number), has_started=False) for number in range(starting)]
        for attempt in attempts:
            throttle.join(attempt)
            if start_after:
                loop.call_later(
                    start_after * (1 if attempt is attempts[0] else 0.5), setattr, attempt, "has_started", True
                )
        if another_after:
            loop.call_later(another_after, throttle.join, SimpleNamespace(name="another", has_started=False))
        await throttle.wait_out(PATIENCE, lambda: is_room_needed)
        return round(loop.time())

    return virtual_time.run(main())


def test_a_deletion_waits_only_until_the_burst_is_over_and_never_for_long():
    assert seconds_held(STARTING_PODS - 1) == 0
    assert seconds_held(STARTING_PODS, start_after=5.1) == 5 + LINGER
    assert seconds_held(STARTING_PODS) == PATIENCE


def test_a_deletion_that_a_task_waits_for_is_not_held():
    assert seconds_held(STARTING_PODS, is_room_needed=True) == 0


def test_a_burst_goes_on_for_the_task_that_its_last_pod_brings():
    assert seconds_held(STARTING_PODS, start_after=5.1, another_after=5.1 + LINGER / 2) == PATIENCE
    assert seconds_held(STARTING_PODS, start_after=5.1, another_after=5.1 + LINGER * 2) == 5 + LINGER

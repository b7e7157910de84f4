"""A log that is read from the node is marked where lines may be missing, and only there."""

import asyncio
import random
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from kubedag.kube.client import ApiError
from kubedag.kube.pods import logs, node_log
from kubedag.kube.pods.lines import MAYBE_MISSING
from kubedag.kube.pods.log_head import HEAD_MAY_BE_MISSING
from kubedag.kube.pods.logs import LogCopy
from tests.engine import virtual_time
from tests.engine.virtual_time import now

from .attempts import SavedLog
from .kubelet import Kubelet

LINES = b"2024-01-01T00:00:00.1Z up\n2024-01-01T00:00:00.2Z bye\n"


class Node:
    """Serves the log once, and has removed it by the next read."""

    def __init__(self, is_cut):
        self.is_cut, self.reads, self.was_asked_again = is_cut, 0, asyncio.Event()

    @asynccontextmanager
    async def stream(self, *_, **__):
        self.reads += 1
        yield self

    async def iter_any(self):
        if self.reads > 1:
            self.was_asked_again.set()
            yield b"unable to retrieve container logs for containerd://1"
        yield LINES
        if self.is_cut:
            raise ApiError(0, "Unreachable", "the connection was reset")


@pytest.mark.parametrize("is_cut", [False, True])
async def test_a_log_that_goes_before_its_pods_status_says_so_is_marked_only_if_it_was_cut(is_cut):
    node, saved = Node(is_cut), SavedLog()
    copy = LogCopy(node, "/log", saved, events=None)
    copy.follow()
    await node.was_asked_again.wait()
    await copy.finish(asyncio.Semaphore(), is_readable=True, has_run=True)
    assert saved.data.startswith(b"up\nbye\n")
    assert (b"[kubedag]" in saved.data) == is_cut


class RemovedNode(Node):
    """The API server ends a reading with no error when the node dies."""

    async def iter_any(self):
        if self.reads > 1:
            self.was_asked_again.set()
            raise ApiError(404, "NotFound", 'pods "node-2" not found')
        yield LINES


async def test_a_log_whose_node_was_removed_is_marked():
    node, saved = RemovedNode(is_cut=False), SavedLog()
    copy = LogCopy(node, "/pods/task/log", saved, events=None)
    copy.follow()
    await node.was_asked_again.wait()
    await copy.finish(asyncio.Semaphore(), is_readable=True, has_run=True)
    assert saved.data.startswith(b"up\nbye\n") and b"its node node-2 has been removed" in saved.data


@pytest.fixture
def copy_of(monkeypatch):
    """Copies a container's log as a pod's monitor does. Times are in seconds from the container's start."""
    for module in logs, node_log:
        monkeypatch.setattr(module, "time", SimpleNamespace(time=now, monotonic=now))

    async def copy(node, status_after, is_asked_early):
        saved = SavedLog()
        log = LogCopy(node, "/log", saved, node.events)
        if is_asked_early:
            log.follow_early(asyncio.Semaphore())
        running = asyncio.create_task(node.run())
        await asyncio.sleep(node.started_at - now() + status_after)
        log.node.started_at = int(node.started_at)
        if not running.done():
            log.follow()
        await running
        log.node.ended_at = int(node.ended_at)
        await asyncio.sleep(1)
        await log.finish(asyncio.Semaphore(), is_readable=True, has_run=True)
        await asyncio.sleep(0.1)
        assert node.readers == 0
        return saved.data

    return lambda node, status_after=1, is_asked_early=True: virtual_time.run(copy(node, status_after, is_asked_early))


def numbered(count, width, first=0):
    return [b"%0*d\n" % (width - 1, number) for number in range(first, first + count)]


def spread(lines, start, seconds):
    return [(start + seconds * index / len(lines), line) for index, line in enumerate(lines)]


def random_flood(rng, **options):
    """A thousandth of the real sizes. It is quiet at first, and then writes in bursts."""
    writes, moment = [(0.01, b"0\n")], 2
    for _ in range(rng.randint(1, 5)):
        seconds = rng.choice([0.5, 5, 25])
        writes += spread(numbered(rng.choice([3, 60, 200]), 200, len(writes)), moment, seconds)
        moment += seconds + rng.choice([0, 0, 3, 40, 400])
    speed = rng.choice([1e3, 5e3, 1e6])
    return Kubelet(writes, moment, rotates_at=10 << 10, first_look=rng.uniform(0, 10), speed=speed, **options)


@pytest.fixture
def small_files(monkeypatch):
    monkeypatch.setattr(node_log, "_LARGE", node_log._LARGE >> 10)
    monkeypatch.setattr(node_log, "_BEHIND", node_log._BEHIND >> 10)


def test_a_log_is_whole_and_unmarked_however_far_its_reader_falls_behind_the_rotation(copy_of, small_files):
    rotations = 0
    for seed in range(50):
        node = random_flood(random.Random(seed))
        assert copy_of(node) == node.output, seed
        rotations += len(node.files) - 1
    assert rotations > 60


def test_every_gap_that_an_outage_leaves_is_marked_where_it_is(copy_of, small_files):
    gaps = 0
    for seed in range(100, 150):
        rng = random.Random(seed)
        start = rng.uniform(5, 40)
        node = random_flood(
            rng, outage=(start, start + rng.choice([3, 15, 45])), cuts=rng.choice([None, "reset", "end"])
        )
        lines, expected = iter(node.output.splitlines(keepends=True)), None
        for part in copy_of(node).split(MAYBE_MISSING):
            for index, line in enumerate(part.splitlines(keepends=True)):
                if index == 0 and expected:
                    gaps += next(skipped for skipped, each in enumerate(lines) if each == line) > 0
                else:
                    assert line == next(lines), seed
            expected = part or expected
        assert not part or next(lines, None) is None, seed
    assert gaps > 5


FLOOD = numbered(300, 100_000)


@pytest.mark.parametrize("status_after", [1, 90])
@pytest.mark.parametrize(("first_look", "is_lost"), [(0.6, True), (4, False)])
def test_a_flood_from_the_start_is_marked_there_only_if_its_head_was_rotated(
    copy_of, first_look, is_lost, status_after
):
    node = Kubelet(spread(FLOOD, 0.01, 1), 5, first_look=first_look)
    rest = b"".join(text for at, text in node.writes if not is_lost or at >= first_look)
    assert copy_of(node, status_after) == HEAD_MAY_BE_MISSING * is_lost + rest


def test_a_flood_that_ends_in_the_second_before_a_busy_nodes_report_is_whole(copy_of):
    node = Kubelet(spread(FLOOD, 3, 1), 60, first_look=8)
    assert copy_of(node, status_after=50) == node.output


@pytest.mark.parametrize("status_after", [1, 20, 90])
@pytest.mark.parametrize("writes", [[], [(0.1, b"up\n")], [(3, b"up\n")], [(25, b"up\n")], spread(FLOOD[:5], 3, 0.01)])
def test_an_ordinary_log_has_no_mark_however_late_its_pods_status_is(copy_of, writes, status_after):
    node = Kubelet(writes, 30)
    assert copy_of(node, status_after) == node.output


@pytest.mark.parametrize("last", [[], [(20, b"end\n")]])
def test_a_head_that_was_rotated_while_nobody_could_read_it_is_marked(copy_of, last):
    node = Kubelet([*spread(FLOOD, 0.01, 1), *last], 21, first_look=4)
    assert copy_of(node, 40, is_asked_early=False) == HEAD_MAY_BE_MISSING + b"end\n" * len(last)

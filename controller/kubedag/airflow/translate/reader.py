"""Imports Airflow once, then forks for each file, so that no file can spoil or hold up another.

It takes a pickled Order on stdin, and answers with a pickled list of Readings on stdout.
"""

import gc
import importlib
import math
import os
import pickle
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from kubedag.airflow.import_scan import DEFINES_DAG
from kubedag.airflow.library.start import start_airflow
from kubedag.airflow.readings import FAR_DAYS, MISSING, Reading, Variation
from kubedag.airflow.translate.order import FileOrder, Order
from kubedag.airflow.translate.settle import settle

_WORTH_SHARING = ("airflow.", "boto3", "kubernetes", "numpy", "pandas", "requests")
_MOST_TRIES = 30

# The place of a file in the order, what is known before it is read, and how to read it.
_Job = tuple[int, Reading, Variation | None]


def main() -> None:
    with os.fdopen(os.dup(1), "wb") as answer, tempfile.TemporaryDirectory(prefix="kubedag-") as scratch:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        start_airflow(home := Path(scratch, "home"))
        importlib.import_module("kubedag.airflow.translate.file")
        if order := sys.stdin.buffer.read():  # a process that was started ahead may get none
            pickle.dump(_read_all(pickle.loads(order), home, Path(scratch)), answer)
    os._exit(0)  # Python's own exit would take Airflow apart first


def _read_all(order: Order, home: Path, scratch: Path) -> list[Reading]:
    from kubedag.airflow.translate.file import read_file

    _import_shared(order)

    def read(jobs: list[_Job]) -> list[Reading]:
        calls = [partial(read_file, order, order.files[at], home, known, variation) for at, known, variation in jobs]
        return _in_forks(order.time_limit, scratch, calls)

    firsts = read([(at, Reading(), None) for at in range(len(order.files))])
    _try_again(firsts, read, order.time_limit)
    others: list[dict[Variation, Reading]] = [{} for _ in firsts]

    def read_again(wanted: list[tuple[int, Variation]]) -> None:
        readings = read([(at, firsts[at].known(), variation) for at, variation in wanted])
        for (at, variation), reading in zip(wanted, readings, strict=True):
            others[at][variation] = reading

    read_again([(at, each) for at, first in enumerate(firsts) for each in _variations(first, order.files[at])])
    if order.scheduling:  # `kubedag run` takes any date, as a backfill does
        read_again([(at, day) for at, first in enumerate(firsts) if _has_moved(first, others[at]) for day in FAR_DAYS])
    for first, further in zip(firsts, others, strict=True):
        settle(first, further)
    return [replace(first, variables={}, connections={}) for first in firsts]


def _try_again(best: list[Reading], read: Callable[[list[_Job]], list[Reading]], time_limit: float) -> None:
    """Tries one guess at a time for each file that failed, and keeps those that get it further."""
    deadline = time.monotonic() + time_limit * sum(bool(reading.guesses) for reading in best)
    for _ in range(_MOST_TRIES):
        jobs: list[_Job] = [
            (at, Reading(shapes=reading.shapes | dict([reading.guesses.pop(0)])), None)
            for at, reading in enumerate(best)
            if reading.guesses
        ]
        if not jobs or time.monotonic() > deadline:
            return
        for (at, tried, _), new in zip(jobs, read(jobs), strict=True):
            old = best[at]
            is_missing = any(shape == MISSING for _, shape in tried.shapes.items() - old.shapes.items())
            if is_missing and new.error and new.progress[0] <= old.progress[0]:
                continue  # the file cannot do without the Variable, and the first error says more
            is_new_error = new.progress == old.progress and new.guesses and new.error != old.error
            if not new.error or new.progress > old.progress or (is_new_error and len(new.shapes) > len(old.shapes)):
                best[at] = new


def _variations(first: Reading, file: FileOrder) -> list[Variation]:
    needed = [Variation.DAY] * file.may_change + [Variation.VALUES] * bool(first.unknown)
    needed += [Variation.WATCHED] * bool(first.unknown or first.defaults)
    return (
        needed
        if first.dags
        else [
            each
            for each in needed
            if each is Variation.WATCHED and not first.error and DEFINES_DAG.search(file.path.read_bytes())
        ]
    )


def _has_moved(first: Reading, others: dict[Variation, Reading]) -> bool:
    return Variation.DAY in others and any(dag.has_other_starts(others[Variation.DAY]) for dag in first.dags)


def _import_shared(order: Order) -> None:
    uses = Counter(name for file in order.files for name in [*set(file.imports)] * (1 + file.may_change))
    gc.disable()
    for name, count in uses.items():
        if count > 1 and name.startswith(_WORTH_SHARING):
            package, _, member = name.rpartition(".")
            # Plugins belong to one folder, and the file's own load reports what is missing.
            if package not in ("airflow.operators", "airflow.hooks", "airflow.sensors") or member.islower():
                with suppress(Exception):
                    getattr(importlib.import_module(package or name), member, None) or importlib.import_module(name)
    gc.freeze()
    gc.enable()


def _in_forks(time_limit: float, scratch: Path, jobs: Sequence[Callable[[], Reading]]) -> list[Reading]:
    readings: dict[int, Reading] = {}
    running: dict[int, int] = {}
    waiting = list(enumerate(jobs))[::-1]
    width = min(8, max(2, os.cpu_count() or 2))
    try:
        while waiting or running:
            while waiting and len(running) < width:
                index, job = waiting.pop()
                running[os.fork() or _work(job, scratch / str(index), time_limit)] = index
            pid, status = os.wait()
            if pid in running:
                _end_group(pid)
                index = running.pop(pid)
                readings[index] = _collect(scratch / str(index), os.waitstatus_to_exitcode(status), time_limit)
    finally:
        for pid in running:
            _end_group(pid)
    return [readings[index] for index in range(len(jobs))]


def _work(job: Callable[[], Reading], output: Path, time_limit: float) -> int:
    try:
        os.setpgid(0, 0)
        os.dup2(1, 2)
        # A CPU limit as well, since a file may take the alarm for itself.
        signal.alarm(math.ceil(time_limit))
        signal.setitimer(signal.ITIMER_PROF, time_limit * 2)
        try:
            reading = job()
        except Exception:
            reading = Reading(error=f"it could not be translated:\n{traceback.format_exc()}")
        output.write_bytes(pickle.dumps(reading))
        os._exit(0)
    finally:
        os._exit(1)


def _collect(output: Path, code: int, time_limit: float) -> Reading:
    if code == 0 and output.exists():
        reading: Reading = pickle.loads(output.read_bytes())
        output.unlink()
        return reading
    if -code in (signal.SIGALRM, signal.SIGPROF):
        return Reading(error=f"it was still loading after {time_limit:g} s. Move slow work into a task")
    return Reading(error=f"loading it ended the process ({f'signal {-code}' if code < 0 else f'exit code {code}'})")


def _end_group(pid: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


if __name__ == "__main__":
    main()

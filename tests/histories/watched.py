"""The engine's world, with every commit read back and put before the model."""

import asyncio
import contextlib
import copy
import json
import logging
from collections import namedtuple

from sqlalchemy import bindparam, select, text

from kubedag.store import tables
from tests.engine.virtual_time import START, now
from tests.engine.world import NS, World
from tests.histories import check_commits, check_world
from tests.histories.dags import WHOLE, Dag
from tests.histories.manifests import Author
from tests.histories.pods import RandomCluster
from tests.histories.story import Story

_RUN = select(tables.runs).where(tables.runs.c.id == bindparam("run"))
_Row = namedtuple("Row", "task_id map_index role state cause reason attempt tries failures width started_at ended_at")
_TASKS = text(f"SELECT {', '.join(_Row._fields)} FROM tasks WHERE run = :run ORDER BY task_id, map_index")
_ALL_IDS = select(tables.runs.c.id)
_INSTANT = 1e-5


class WatchedWorld(World, logging.Handler):
    def __init__(self, url, rng):
        World.__init__(self, url)
        logging.Handler.__init__(self, logging.ERROR)
        self.cluster = RandomCluster(self, rng)
        self.author = Author(rng)
        self.cluster.is_in_charge = self._is_in_charge
        self.stories = {}  # by run
        self.versions = {}
        self.broken = []  # raising inside the engine would only fail a run
        self.last_request = 0
        self._commits = 0
        self._is_instant = False

    def emit(self, record):
        self.broken.append(AssertionError(f"an error was logged: {self.format(record)}"))

    def judge(self, story, check, *arguments):
        with self.judging(story):
            check(story, *arguments)

    @contextlib.contextmanager
    def judging(self, story):
        try:
            yield
        except Exception as error:
            lines = (f"{at - START:9.3f} {line}" for at, line in story.lines[-150:])
            error.add_note("\n".join([f"Run {story.run.id} of {json.dumps(story.dag.manifest)}", *lines]))
            self.broken.append(error)

    def define(self, name, manifest):
        self.specs[NS, name] = manifest
        self.engine.apply_dag(NS, name, manifest)
        dag = self.engine.get_dag(NS, name)
        assert not dag.problem, dag.problem
        self.versions[dag.version] = Dag(manifest)

    def edit(self):
        self.define("main", self.author.edited(self.specs[NS, "main"]))

    @property
    def latest(self):
        return self.versions[self.engine.get_dag(NS, "main").version]

    async def start(self, **settings):
        await super().start(**settings)
        commit, slowly = self.store._commit, self.store._on

        def watched(writes):
            commit(writes)
            self._read_back(writes)

        async def at_once(threads, work, *arguments):
            await asyncio.sleep(0)
            return work(*arguments)

        self.store._commit = watched
        self.store._on = lambda *call: (at_once if self._is_instant else slowly)(*call)

    async def crash(self):
        for pull in self.cluster.pulls:
            pull.cancel()
        await super().crash()

    @contextlib.asynccontextmanager
    async def standing_still(self):
        """All is committed and the database takes no time, so whatever changes within is the request's doing."""
        self._is_instant = True
        try:
            await asyncio.sleep(0.005)
            await self._settle()
            # After an outage, retention may sleep between two tries with the lock that a repair needs.
            registry = self.engine.parts.registry
            while registry.history_lock.locked() or any(run.closing for run in registry.runs.values()):
                await asyncio.sleep(0.005)
                await self._settle()
            self.last_request = now()
            yield
            await self._settle()
        finally:
            self._is_instant = False

    async def _settle(self):
        commits = None
        while commits != self._commits:
            commits = self._commits
            await asyncio.sleep(_INSTANT)
            await asyncio.wait_for(self.engine.settled(), 60)

    def _read_back(self, writes):
        self._commits += 1
        ids = {row[0] for table, rows in writes if table is tables.runs or table is tables.tasks for row in rows}
        has_deleted = any(getattr(target, "table", None) is tables.runs for target, _ in writes)
        if not (ids or has_deleted):
            return
        with self.store.database.connect() as sql:
            runs = [run for id in sorted(ids) for run in sql.execute(_RUN, {"run": id})]
            rows = {run.id: list(map(_Row._make, sql.execute(_TASKS, {"run": run.id}).all())) for run in runs}
            pruned = self.stories.keys() - set(sql.scalars(_ALL_IDS)) if has_deleted else ()
        started = [run.id for run in runs if self._take_in(run, rows[run.id])]
        gone, stories = [self.stories.pop(id) for id in pruned], self.stories.values()
        for story in gone:
            self.judge(story, check_world.check_pruned, stories)
        for id in started:
            self.judge(self.stories[id], check_world.check_admission, stories)
        for id in {run.parent_run or run.id for run in runs if run.dag in ("main", "child")} & self.stories.keys():
            self.judge(self.stories[id], check_world.check_children, stories)

    def _take_in(self, run, rows):
        """Says whether the run has just started."""
        story = self.stories.setdefault(run.id, Story())
        was = copy.copy(story)
        story.run, story.dag = run, self.versions[run.version]
        story.rows = {(row.task_id, row.map_index): row for row in rows if row.role == "task" and not row.width}
        story.hooks = {(row.task_id, row.map_index): row for row in rows if row.role == "hook"}
        _tell(story, was)
        if was.run and run.backfill not in (None, was.run.backfill):
            story.redo(was.run.ended_at)
        self.judge(story, check_commits.follow_tasks, was)
        self.judge(story, check_commits.follow_run, was, self.last_request)
        return run.state == "running" and not (was.run and was.run.state == "running")


def _tell(story, was):
    before, after = _summary(was), _summary(story)
    if changes := [f"{name}={state}" for name, state in after.items() if before.get(name) != state]:
        story.lines.append((now(), " ".join(changes)))


def _summary(story):
    run = story.run
    return ({"run": f"{run.state}{'/stopping' * bool(run.stop)}", "version": run.version[:6]} if run else {}) | {
        id if index == WHOLE else f"{id}[{index}]": row.state + f"/{row.cause}" * (row.cause != "own")
        for (id, index), row in (story.rows | story.hooks).items()
    }

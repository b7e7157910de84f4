"""Someone who repairs a run: previews, is perhaps refused and insists, acts, and holds the engine to its word."""

from dataclasses import dataclass
from functools import partial

from kubedag.engine.errors import Conflict
from tests.engine.virtual_time import now
from tests.histories.dags import WHOLE
from tests.histories.reached import reach
from tests.histories.rules import FAILURES, FINISHED
from tests.histories.story import Story

_REFUSALS = {"UpstreamNotEnded", "TeardownPending", "WorkspaceGone"}


@dataclass
class Promise:
    """A preview. It lapses if a task fails, skips itself, has no items or rules others out, or the run is touched."""

    runs: list
    pending: set  # what had yet to end anyway
    at: float

    def check(self, story):
        ran = {key for key, row in story.rows.items() if row.cause == "own" and row.ended_at >= self.at}
        named = _keys(story, self.runs)
        unnamed = {key for key in ran - named if self.pending.isdisjoint([key, (key[0], WHOLE)])}
        assert not unnamed, f"the preview did not name {unnamed}"
        assert named <= ran, f"the preview named {named - ran}, which did not run"
        for each in self.runs:
            if each.is_exact and story.dag.tasks[each.task_id].unit:
                assert each.instances == len(_keys(story, [each])), f"the preview miscounted {each}"
        reach("a preview came true")


@dataclass
class Person:
    world: object
    story: Story
    insists: bool

    async def cancel(self, force):
        story = self.story
        self._say(f"cancel {force=}")
        if not story.has_ended:
            self._stop(story.ended_as or "failed", force)
        await self.world.engine.cancel_run(story.run.id, force=force)

    async def mark_run(self, state, force):
        story = self.story
        self._say(f"mark the run {state} {force=}")
        mark = partial(self.world.engine.mark, story.run.id, None, state, force=force)
        await self._changing_nothing(mark(dry_run=True))
        if state == "success":
            story.marks |= dict.fromkeys(story.unfinished(), state)
        self._stop(state, force)
        await mark()

    async def clear(self, name, index, **options):
        story, engine = self.story, self.world.engine
        self._say(f"clear {name} {index} {options}")
        dag = self.world.latest if options["latest"] else story.dag
        asked = _asked(story, dag, name, index, options)
        clear = partial(engine.clear, story.run.id, name and [name], map_index=index, **options)
        preview, force = await self._preview(clear)
        if not (preview and preview.runs):
            if preview:
                assert await self._changing_nothing(clear(force=force)) == preview
                reach("a clear had nothing to run")
            return
        named = _keys(story, preview.runs + preview.held)
        assert asked <= named, f"the preview leaves out {asked - named}"
        done = {key for key in story.results if key in named and dag.tasks[key[0]].unit == story.dag.tasks[key[0]].unit}
        # What lies after a task that the version adds may run too, and with `upstream` what wrote files that are gone.
        reshaped = {
            id for id, task in dag.tasks.items() if id not in story.dag.tasks or task.unit != story.dag.tasks[id].unit
        }
        brings_files_back = options["upstream"] and "workspace" in dag.manifest
        extra = {key for key in done - asked if not dag.tasks[key[0]].role and key[0] not in dag.below(reshaped)}
        extra = {key for key in extra if not (brings_files_back and dag.children(key[0]))}
        assert not extra, f"nobody asked for {extra} to run again"
        if story.interrupted():
            reach("a stopped run was cleared")
        if dag.tasks.keys() - story.dag.tasks.keys():
            reach("a clear added tasks")
        story.ended_as = None
        self._expect(preview, named)
        assert await clear(force=force) == preview
        assert story.run.stop or not story.interrupted(), f"the clear left {story.interrupted()} interrupted"

    async def mark(self, name, index, state):
        story = self.story
        self._say(f"mark {name} {index} {state}")
        named = {key for key in story.keys_of(story.dag.named[name]) if index in (None, key[1])}
        mark = partial(self.world.engine.mark, story.run.id, name, state, index)
        preview, force = await self._preview(mark)
        if not preview:
            return
        marked, rows = _keys(story, preview.marked), story.rows
        spared = {key for key in named if key[0] != name and key[0] in story.dag.setup_of}  # a group may owe these
        assert {key for key in named - spared if rows[key].state != state} <= marked <= named
        early = story.above(marked) & story.unfinished() - marked
        assert force or not early, f"{marked} can be marked though {early} has not ended"
        if not marked:
            await self._changing_nothing(mark(force=force))
            return
        self._expect(preview, _keys(story, preview.runs))
        for key in marked:
            story.marks[key], story.marked_at[key] = state, now()
            story.owed.pop((story.dag.setup_of.get(key[0]), key[1]), None)
        if story.has_ended:
            story.ended_as = None
        assert await mark(force=force) == preview
        for key in marked & story.rows.keys():
            assert story.rows[key].state == state, f"the mark of {key} did not hold"
            if rows[key].state in FINISHED and rows[key].started_at:
                times = [(row.started_at, row.ended_at) for row in (rows[key], story.rows[key])]
                assert times[0] == times[1], f"the mark changed the duration of {key}"
        reach("a mark gave a new chance" if preview.runs else "a mark ran nothing")

    async def _preview(self, request):
        """And whether it needs force. There is none if the person takes no for an answer."""
        try:
            return await self._changing_nothing(request(dry_run=True)), False
        except Conflict as refusal:
            assert refusal.reason in _REFUSALS, refusal
            reason = refusal.reason
        self._say(f"refused: {reason}")
        reach(f"refused: {reason}")
        try:
            await self._changing_nothing(request())
        except Conflict as refusal:
            assert refusal.reason == reason
        else:
            raise AssertionError(f"only the dry run was refused, with {reason}")
        if not self.insists:
            return None, False
        self._say("forced")
        self.story.owed, self.story.may_lack_files = {}, True
        return await self._changing_nothing(request(dry_run=True, force=True)), True

    async def _changing_nothing(self, request):
        await self.world.engine.settled()  # what pods have done before is not the request's doing
        before = self._stored()
        try:
            return await request
        finally:
            await self.world.engine.settled()
            assert self._stored() == before, "a dry run, a refusal or a repair of nothing changed the run"

    def _stored(self):
        story = self.story
        return story.run, story.rows, story.hooks, self.world.rows("xcoms", run=story.run.id)

    def _expect(self, preview, cleared):
        story = self.story
        self._say(f"preview: {preview}")
        story.promise = Promise(preview.runs, story.unfinished(), now()) if story.rows else None
        for key in cleared:
            story.cleared_at[key] = now()
            story.forget(key)

    def _stop(self, state, force):
        self.story.ended_as, self.story.promise = state, None
        if force and not self.story.has_ended:
            for each in self.world.stories.values():
                if self.story.run.id in (each.run.id, each.run.parent_run):
                    each.owed = {}

    def _say(self, what):
        self.story.lines.append((now(), f"> {what}"))


def _keys(story, planned):
    return {key for each in planned for key in story.keys_of([each.task_id]) if key[1] in (each.indexes or [key[1]])}


def _asked(story, dag, name, index, options):
    """The instances that a clear's options come to, among those that the run has."""
    view = Story()
    view.dag = dag
    for task in dag.tasks.values():
        peers = {index for id, index in story.rows if id in dag.tasks and dag.are_peers(id, task.id)}
        view.rows |= {(task.id, index): None for index in peers or [WHOLE]}
    asked = {key for key in view.keys_of(dag.named[name] if name else dag.tasks) if index in (None, key[1])}
    if options["only_failed"]:
        failed = {key for key, row in story.rows.items() if row.state in FAILURES}
        failed |= story.interrupted() if story.run.state == "failed" else set()
        asked = failed & (asked | view.below(asked) if options["downstream"] else asked)
    # Old items and new ones do not mix, so a forEach that was edited runs again as a whole.
    edited = {id for id, _ in asked if id in story.dag.tasks and dag.tasks[id].for_each != story.dag.tasks[id].for_each}
    asked |= view.keys_of({id for id in dag.tasks if any(dag.are_peers(id, other) for other in edited)})
    if options["upstream"]:
        asked |= view.above(asked)
    if options["downstream"]:
        asked |= view.below(asked)
    return asked & story.rows.keys()

"""The steps of a history. Hypothesis chooses them, and shrinks a history that fails."""

import asyncio
import logging

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from sqlalchemy import delete, update

from kubedag.engine.ports.runtime import Outcome, Verdict
from kubedag.resources.requests import BackfillSpec
from kubedag.store import tables
from tests.engine.virtual_time import VirtualLoop
from tests.histories import check_world
from tests.histories.choices import repair_something
from tests.histories.manifests import CHILDREN, CONSUMER
from tests.histories.reached import reach
from tests.histories.watched import WatchedWorld

SETTINGS = settings(database=None, deadline=None, stateful_step_count=12, suppress_health_check=list(HealthCheck))
# A step's details depend on the rows that it finds, so each step gets dice in place of ready-made arguments.
DICE = st.randoms(use_true_random=True)
_PAUSES = [0.0031, 0.0173, 0.2137, 0.7113, 1.3171, 2.7319, 6.1733, 31.3717]


class Histories(RuleBasedStateMachine):
    def __init__(self, url, salt):
        super().__init__()
        self.url, self.salt = url, salt
        self.runner = asyncio.Runner(loop_factory=VirtualLoop)
        self.world = None
        self.has_failed = False

    @initialize(rng=DICE)
    def begin(self, rng):
        rng.seed(f"{self.salt} {rng.random()}")  # Hypothesis has favourite dice, which would give favourite Dags
        world = self.world = WatchedWorld(self.url, rng)
        logging.getLogger().addHandler(world)
        with world.store.database.begin() as sql:
            for table in set(tables.metadata.sorted_tables) - {tables.identity}:
                sql.execute(delete(table))
            sql.execute(update(tables.identity).values(last_run_id=0))
        self.most_backfills = rng.choice([0, 1, 2])
        self.will_flood = rng.random() < 0.05

        async def start():
            await world.start(max_pods=rng.choice([3, 256]))
            world.pool("narrow", 1)
            world.define("child", rng.choice(CHILDREN))
            world.define("consumer", CONSUMER)
            world.define("main", world.author.manifest())

        self._do(rng, start)

    # What goes wrong

    @rule(rng=DICE, trouble=st.sampled_from(["crash", "outage", "crash in an outage", "lost answers", "eviction"]))
    def suffer(self, rng, trouble):
        world = self.world

        async def happen():
            world.store.loses_answers = 2 * (trouble == "lost answers")
            if trouble == "eviction" and world.cluster.pods:
                rng.choice(list(world.cluster.pods.values())).end(Outcome(Verdict.FAILED, "Evicted"))
            if "outage" in trouble:
                world.store.is_down = True
                await asyncio.sleep(rng.choice(_PAUSES))
            if "crash" in trouble:
                await world.restart(after=rng.choice(_PAUSES))
            world.store.is_down = False

        reach(trouble)
        self._do(rng, happen)

    # New runs and new versions. They are rationed, since a run that nobody touches costs much and shows little.

    @precondition(lambda self: len(self.world.backfills) < self.most_backfills)
    @rule(rng=DICE, day=st.integers(1, 8), redo=st.sampled_from(["none", "failed", "all"]))
    def backfill(self, rng, day, redo):
        world = self.world
        dates = {"startDate": f"2024-01-0{day}", "endDate": f"2024-01-0{day + 1}"}
        spec = {"dag": "main", "redo": redo, "reverse": rng.random() < 0.3, "maxActiveRuns": rng.randint(1, 2)}

        async def apply():
            async with world.standing_still():
                world.backfill(f"fill{len(world.backfills)}", BackfillSpec.model_validate(spec | dates))

        self._do(rng, apply)

    @precondition(lambda self: len(self.world.versions) < 7)
    @rule(rng=DICE)
    def edit(self, rng):
        async def apply():
            self.world.edit()

        self._do(rng, apply)

    @precondition(lambda self: self.will_flood)
    @rule(rng=DICE)
    def flood(self, rng):
        """Hundreds of runs queue behind a long one, and then each ends as soon as it starts."""
        world, self.will_flood = self.world, False

        async def trigger():
            world.define("crowd", {"maxActiveRuns": 1, "tasks": [{"id": "long", "wait": {"for": 20}}]})
            await asyncio.gather(*(world.trigger("crowd") for _ in range(300)))
            world.define("crowd", {"maxActiveRuns": 1, "tasks": [{"id": "short", "empty": {}}]})

        reach("hundreds of runs")
        self._do(rng, trigger)

    # Repairs. One rule has them all, since Hypothesis leaves rules out of a history, and faults lie where they meet.

    @rule(rng=DICE)
    def repair(self, rng):
        self._do(rng, lambda: repair_something(self.world, rng))

    @rule(rng=DICE)
    def repair_a_new_run(self, rng):
        async def trigger_and_repair():
            date = rng.choice([None, f"2024-01-0{rng.randint(1, 9)}T06:00"])
            run = await self.world.trigger("main", logical_date=date)
            for _ in range(3):
                await asyncio.sleep(rng.choice(_PAUSES))
                await repair_something(self.world, rng, run)

        self._do(rng, trigger_and_repair)

    def _do(self, rng, step):
        """Some time passes after each step."""

        async def run():
            await step()
            await asyncio.sleep(rng.choice(_PAUSES))

        self._run(run)

    def _run(self, step):
        async def run():
            async with asyncio.timeout(50_000):
                await step()

        try:
            self.runner.run(run())
        except BaseException as error:
            self.has_failed = True
            if isinstance(error, Exception) and self.world.broken:
                raise self.world.broken[0] from None
            raise

    @invariant()
    def no_promise_is_broken(self):
        writer = self.world.engine._writer
        self.has_failed = bool(self.world.broken) or writer.done()
        if self.world.broken:
            raise self.world.broken[0]
        assert not writer.done(), f"the engine has died of {writer.exception()!r}"

    def teardown(self):
        world = self.world

        async def come_to_rest():
            while not all(each.is_finished for each in world.engine.backfills.values()):
                await asyncio.sleep(30)
            await world.idle(within=36000)
            for story in world.stories.values():
                world.judge(story, check_world.check_closed)
            check_world.check_at_rest(world)

        try:
            if world and not self.has_failed:
                self._run(come_to_rest)
                self.no_promise_is_broken()
        finally:
            if world:
                logging.getLogger().removeHandler(world)
                self.runner.run(world.crash())
                world.store.close()
            self.runner.close()


def run_histories(url, seeds, shrinks=True):
    """Ten for each seed. After ten, Hypothesis mostly varies those that it has tried, and so keeps their Dags."""
    phases = [Phase.generate, Phase.shrink] if shrinks else [Phase.generate]
    for each in seeds:
        machine = seed(each)(lambda each=each: Histories(url, each))
        run_state_machine_as_test(machine, settings=settings(SETTINGS, max_examples=10, phases=phases))

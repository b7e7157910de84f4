"""Chooses a repair at random, leaning towards those that a person would try on a run in that state."""

from tests.histories.dags import WHOLE
from tests.histories.person import Person


async def repair_something(world, rng, run=None):
    async with world.standing_still():
        stories = [each for each in world.stories.values() if each.run.dag == "main" and run in (None, each.run.id)]
        if not stories:
            return
        (story,) = rng.choices(stories, [1 if each.run.state in ("success", "queued") else 4 for each in stories])
        weights = {
            _cancel: 0.2 if story.has_ended else 3,
            _mark_run: 0.5 if story.has_ended else 1,
            _clear_task: 4 * bool(story.rows),
            _clear_run: bool(story.rows) * (3 if story.run.state == "failed" else 0.5),
            _mark_task: 4 * bool(story.rows),
        }
        (repair,) = rng.choices(list(weights), list(weights.values()))
        story.is_mended = repair not in (_cancel, _mark_run) and rng.random() < 0.7
        with world.judging(story):
            await repair(Person(world, story, insists=rng.random() < 0.4), rng)
    if story.is_mended and rng.random() < 0.4:
        await world.idle(within=36000)


def _cancel(person, rng):
    return person.cancel(force=rng.random() < 0.2)


def _mark_run(person, rng):
    return person.mark_run(rng.choice(["success", "failed"]), force=rng.random() < 0.2)


def _clear_task(person, rng):
    options = _clear_options(person.world, rng, only_failed=rng.random() < 0.1)
    dag = person.world.latest if options["latest"] else person.story.dag
    return person.clear(*_target(rng, person.story, dag), **options)


def _clear_run(person, rng):
    return person.clear(None, None, **_clear_options(person.world, rng, only_failed=rng.random() < 0.8))


def _mark_task(person, rng):
    state = rng.choice(["success", "success", "failed", "skipped"])
    return person.mark(*_target(rng, person.story, person.story.dag), state)


def _clear_options(world, rng, only_failed):
    if rng.random() < 0.2:  # people often change a Dag just before they clear a run
        world.edit()
    chances = {"downstream": 0.4, "upstream": 0.15, "latest": 0.5}
    return {option: rng.random() < chance for option, chance in chances.items()} | {"only_failed": only_failed}


def _target(rng, story, dag):
    """A task or a group, and perhaps one of its items."""
    busy = {key for key in story.unfinished() if story.rows[key].state != "none"}
    sorts = [
        {id for (id, _), row in story.rows.items() if row.state == "failed"},
        {id for id, _ in story.above(busy)},
        {id for id in dag.tasks if dag.setups_for(id)},
        dag.named.keys(),
        dag.named.keys(),
    ]
    name = rng.choice(rng.choice([names for sort in sorts if (names := sorted(sort & dag.named.keys()))]))
    indexes = set.intersection(*({index for _, index in story.keys_of([id])} for id in dag.named[name]))
    return name, rng.choice([None, *sorted(indexes - {WHOLE})])

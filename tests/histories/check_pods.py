"""What must hold when a pod starts, and for what it reads."""

from tests.histories.dags import WHOLE
from tests.histories.reached import reach

UNKNOWN = object()


def check_start(story, key, pod):
    task = story.dag.tasks[key[0]]
    assert all(earlier.outcome for earlier in story.pods[key]), f"{key} overlaps its last attempt"
    if key[1] != WHOLE:
        item, expected = pod.job["context"]["item"], story.items[task.unit][key[1]]
        assert item == expected, f"{key} got the item {item}, not {expected}"
    if task.role == "teardown":
        work = story.dag.work_of(story.dag.setup_of[task.id])
        live = [other for other in story.joined(key, work) for each in story.pods[other] if not each.outcome]
        assert not live, f"the teardown {key} started while {live} still ran"
    for setup in story.joined(key, story.dag.setups_for(task.id)):
        _check_is_set_up(story, key, setup)
    if "workspace" in story.dag.manifest and not story.may_lack_files:
        writers = story.above([key]) & set(story.results) - set(story.marks)
        lost = [other for other in writers if story.results[other].name not in story.files]
        assert not lost, f"{key} runs without the files of {lost}"


def _check_is_set_up(story, key, setup):
    teardowns = story.joined(setup, [story.dag.teardown_of[setup[0]]])
    undone = [pod.started_at for each in teardowns for pod in story.pods[each] if pod.plan != "unstarted"]
    if undone:
        made = [story.marked_at[setup], story.marked_at[setup[0], WHOLE], *(p.started_at for p in story.pods[setup])]
        assert max(made) > max(undone), f"{key} started after the teardown of {setup}"
        reach("work ran again after a new setup")


def expected_pull(story, key, id):
    if key not in story.rows or id not in story.dag.tasks or not story.dag.tasks[id].has_pod:
        return UNKNOWN
    if story.dag.are_peers(key[0], id):
        return story.value_of((id, key[1]))
    if (id, WHOLE) in story.rows and story.value_of((id, WHOLE)) is None:
        return UNKNOWN
    return story.values_of(id)


def check_pull(story, key, id, value, expected):
    assert value == expected, f"{key} pulled {value} from {id}, not {expected}"
    if story.dag.are_peers(key[0], id):
        reach("an item pulled its own value")
    elif isinstance(value, list) and None in value:
        reach("a list had a gap")

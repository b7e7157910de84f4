"""A run's context and data for templates to see."""

CONTEXT = {
    "dag_id": "sales",
    "task_id": "load",
    "run_id": "scheduled__2024-03-01T15:00:00+00:00",
    "run_type": "scheduled",
    "try_number": 2,
    "max_tries": 5,
    "retries": 3,
    "map_index": -1,
    "timezone": "Asia/Seoul",
    "schedule": "@daily",
    "logical_date": "2024-02-29T15:00:00Z",
    "data_interval_start": "2024-02-29T15:00:00Z",
    "data_interval_end": "2024-03-01T15:00:00Z",
    "run_after": "2024-03-01T15:00:00Z",
    "params": {"region": "kr", "sizes": [1, 2]},
    "conf": {},
    "owner": "data",
    "tags": ["daily"],
    "namespace": "shop",
}


async def lookup(name, arguments):
    if name == "variable_get":
        return {"bucket": "lake", "api_token": "made-up", "settings": '{"depth": 3}'}.get(arguments["key"])
    if name == "task_states":
        return [
            {"task_id": "extract", "map_index": -1, "state": "failed"},
            {"task_id": "load", "map_index": -1, "state": None},
        ]
    if arguments["task_ids"] == "ghost":
        raise LookupError('no task "ghost"')
    return arguments["default"] if arguments["key"] == "absent" else arguments


async def render(renderer, template, **context):
    return (await renderer.render({"title": template}, CONTEXT | context, lookup))["title"]


async def render_script(renderer, template, v=None):
    fields = {"bash": "{% set v = item %}" + template}
    return (await renderer.render(fields, CONTEXT | {"item": v}, lookup, shell=["bash"]))["bash"]

"""Whatever is put in any field, the checks answer with problems and never raise."""

import copy
import random

import pytest

from kubedag.core.spec import graph_of
from kubedag.project.lint import lint
from kubedag.resources.check_manifest import check_manifest
from kubedag.resources.dag import DagSpec
from kubedag.resources.loader import Manifest
from kubedag.resources.reference import definitions

from .samples import ACCEPTED, REFUSED

ODD = [
    None,
    True,
    0,
    -1,
    0.5,
    2**70,
    "",
    "a",
    "#0",
    "\x00",
    "{{",
    "<a>",
    [],
    [None],
    [[]],
    ["a"],
    [{}],
    {},
    {"a": None},
]
FIELDS = sorted(
    {name for schema in definitions().values() for name in schema["properties"]} | {"<a>", "spec", "metadata"}
)


def containers(value):
    if isinstance(value, dict | list) and value:
        yield value
        for item in value.values() if isinstance(value, dict) else value:
            yield from containers(item)


@pytest.mark.parametrize("seed", range(3))
def test_a_damaged_manifest_gets_problems_or_is_fit_to_run(seed):
    chance = random.Random(seed)
    for _ in range(700):
        body = copy.deepcopy(chance.choice([*ACCEPTED.values(), *REFUSED.values()]))
        for _ in range(chance.randint(1, 3)):
            place = chance.choice(list(containers(body)))
            keys = [*place, chance.choice(FIELDS)] if isinstance(place, dict) else range(len(place))
            place[chance.choice(keys)] = copy.deepcopy(chance.choice(ODD))
        spec, problems = check_manifest(body)
        lint(Manifest(None, body), spec, is_sound=not problems)
        assert problems or spec is not None
        if not problems and isinstance(spec, DagSpec):
            assert len(graph_of(spec).order) == len(spec.resolved_tasks)
            assert all(len(task.kinds) == 1 for task in spec.resolved_tasks)

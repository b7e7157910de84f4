"""The DAGs that are measured. Every task adds one to the sum of its upstreams' results, and the last checks the sum."""

from dataclasses import dataclass
from functools import cached_property

from kubedag.resources.values import Json


@dataclass(frozen=True)
class Shape:
    name: str
    upstream: dict[str, list[str]]  # in an order in which the tasks can run

    @cached_property
    def results(self) -> dict[str, int]:
        results: dict[str, int] = {}
        for task, parents in self.upstream.items():
            results[task] = 1 + sum(results[parent] for parent in parents)
        return results

    def script(self, task: str, inputs: list[str]) -> str:
        lines = ["sum=1", *(f"n={value}; sum=$((sum + n))" for value in inputs)]
        if task == next(reversed(self.upstream)):
            lines.append(f'[ "$sum" = {self.results[task]} ] || exit 1')
        return "\n".join([*lines, 'echo "$sum"'])

    def bash_tasks(self) -> list[Json]:
        return [
            {"id": task, "upstream": parents, "bash": self.script(task, [_pull(each) for each in parents])}
            for task, parents in self.upstream.items()
        ]


def _pull(task: str) -> str:
    return f"\"{{{{ ti.xcom_pull(task_ids='{task}') }}}}\""


def chain(length: int) -> Shape:
    return Shape(f"chain-{length}", {f"t{n}": [f"t{n - 1}"] if n else [] for n in range(length)})


def fan(width: int) -> Shape:
    middle = {f"t{n}": ["first"] for n in range(width)}
    return Shape(f"fan-{width}", {"first": [], **middle, "last": list(middle)})


CHAIN = chain(10)

"""Holds a task until its `requirements` are installed, by a task that the engine adds to its run.

All that is remembered lies in the blob store. A *key* stands for a list, an index and an image's name. It leads to a
*lock*, which is the resolved versions, and a lock leads to what was installed for each platform. Only a task's own pod
can tell its platform: one that finds nothing for it ends as a false start, and that is installed from the same lock.
"""

import asyncio
import contextlib
import hashlib
import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from weakref import WeakValueDictionary

from pydantic import Field, ValidationError

from kubedag.core.states import FINISHED, Cause, Role, TaskState
from kubedag.engine.attempts.jobs import Jobs
from kubedag.engine.files.blobs import Blobs
from kubedag.engine.ports.runtime import Outcome, Refused, Verdict
from kubedag.engine.runs.halting import Halting
from kubedag.engine.state.orders import Hook
from kubedag.engine.state.records import Run, TaskInstance
from kubedag.engine.state.transitions import TaskTransitions
from kubedag.engine.state.versions import SystemTask
from kubedag.engine.state.wakeups import Topic, Wakeups
from kubedag.protocol.installs import deciding
from kubedag.protocol.result import PACKAGES_MISSING
from kubedag.resources.merge import merge
from kubedag.resources.supply import Digest
from kubedag.resources.task import Task
from kubedag.resources.templated import is_template
from kubedag.resources.values import Json, Model, ordinary_resources

KEPT_SECONDS = 30 * 86400  # since a run last used them
_TIMEOUT = 1800
_PATIENCE = 300  # with another run's installation, which may be stuck behind that run's own limits
_PLATFORM = r"^[a-z0-9_]{1,32}-[0-9a-f]{32}$"
_FINAL = ("BadRequirements", "NotDefined")


class _Installed(Model):
    """The result of an installation. Packages' own code has run in that pod."""

    lock: Digest
    platform: str = Field(pattern=_PLATFORM)
    stored: Digest | None = None  # a local runtime keeps the files itself


@dataclass(eq=False, repr=False)
class Packages:
    blobs: Blobs
    tasks: TaskTransitions
    wakeups: Wakeups
    jobs: Jobs
    halting: Halting
    inherited_env: Mapping[str, str]
    _installing: dict[tuple[str, str], TaskInstance] = field(default_factory=dict)
    _turns: "WeakValueDictionary[tuple[int, str], asyncio.Lock]" = field(default_factory=WeakValueDictionary)

    async def provide(self, task: TaskInstance) -> None:
        """Sets `task.packages`. Raises Refused, and leaves that empty if a retry of the task might get them."""
        run, image = task.parent, await self.jobs.image_of(task)
        key, is_missing = await self._key_of(task, image), task.reason == PACKAGES_MISSING
        if is_missing or key not in run.locks:
            if installation := self._installation(run, key):
                self._show_wait(task, installation)
            try:
                async with self._turns.setdefault((run.id, key), asyncio.Lock()):
                    await self._ensure(task, key, image, is_missing)
            except Refused as refusal:
                task.packages = None if refusal.reason in _FINAL and not task.hook else {}
                if task.hook:  # an alert about this very failure must still go out
                    return
                raise
        task.packages = {"key": key, "lock": run.locks[key]}

    async def for_platform(self, task: TaskInstance, platform: str) -> str | None:
        """The digest of the blob that the task's pod is to unpack."""
        if not task.packages or not re.fullmatch(_PLATFORM, platform):
            raise LookupError("this task has no packages for such a platform")
        task.platform = platform
        return await self._use(task.parent, f"{task.packages['key']}/{task.packages['lock']}/{platform}")

    def conclude(self, helper: TaskInstance, outcome: Outcome) -> Outcome:
        """Keeps what an installation has stored, in the same commit as its success."""
        if outcome.verdict != Verdict.SUCCESS:
            return outcome
        try:
            installed = _Installed.model_validate_json(outcome.xcoms.get("return_value", b""))
        except ValidationError:
            return replace(outcome, verdict=Verdict.FAILED, reason="ResultLost", message="it stored no packages")
        run, job = helper.parent, _job_of(helper)
        if installed.lock != job["lock"]:  # an old run that is cleared must not take its namespace back
            self._hold_for_all(run, job["key"], installed.lock)
        if not job["lock"]:
            self._hold_for_run(run, job["key"], run.locks.setdefault(job["key"], installed.lock))
        for lock in {installed.lock, job["lock"] or installed.lock} if installed.stored else ():
            for hold in (self._hold_for_all, self._hold_for_run):
                hold(run, f"{job['key']}/{lock}/{installed.platform}", installed.stored or "")
        return outcome

    def give_up(self, run: Run) -> None:
        """The run ends, so only a hook could still be waiting for one of its installations."""
        if any(each.spec.has_packages and each.state not in FINISHED for each in run.helpers.values()):
            return
        for helper in run.helpers.values():
            if helper.role is Role.PACKAGES and helper.state not in FINISHED:
                self.halting.halt(helper, "Cancelled")
                self.tasks.finish(helper, TaskState.SKIPPED, "Cancelled", cause=Cause.STOP)

    async def _key_of(self, task: TaskInstance, image: str | None) -> str:
        """Of a variable that comes from a Secret or a ConfigMap, only the reference is known here."""
        spec = task.spec
        containers = ((spec.pod_template or {}).get("spec") or {}).get("containers") or ()
        main: Json = next((each for each in containers if each["name"] == "main"), {})
        given = [*(each.model_dump() for each in spec.env), *(main.get("env") or ())]
        names = deciding([*self.inherited_env, *(each["name"] for each in given)], spec.requirements + spec.constraints)
        env: Json = {"env": [each for each in given if each["name"] in names]}
        if is_template(str([each.get("value") for each in env["env"]])):
            async with self.jobs.rendered(task, env) as rendered:
                env = rendered
        env["inherited"] = {name: self.inherited_env.get(name) for name in names}
        env["from"] = [spec.env_from, main.get("envFrom")]
        wanted = _wanted(spec) | {"requirements": sorted(spec.requirements)}
        return hashlib.sha256(json.dumps([wanted, image, env], sort_keys=True).encode()).hexdigest()[:32]

    async def _ensure(self, task: TaskInstance, key: str, image: str | None, is_missing: bool) -> None:
        run, is_patient = task.parent, True
        while not await self._is_there(task, key, is_missing):
            if (failure := run.failed_installs.get(key)) and (task.hook or (task.ready_at or 0) < failure[2]):
                raise Refused(*failure[:2])
            helper = self._installation(run, key)
            is_own = helper is None or (helper.parent is not run and not is_patient)
            if helper is None or is_own:
                helper = self._start(task, key, image)
            self._show_wait(task, helper)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(None if helper.parent is run else _PATIENCE):
                    while helper.state not in FINISHED:
                        await self.wakeups.next_change(Topic(run.namespace, Role.PACKAGES), helper.task_id).wait()
            is_patient = helper.state in FINISHED
            if helper.parent is run and helper.state == TaskState.SUCCESS and is_own:
                return  # if its pod was on yet another platform, the task's limit on false starts ends this
            if helper.parent is run and helper.state != TaskState.SUCCESS:
                failure = run.failed_installs[key] = _failure_of(helper)
                raise Refused(*failure[:2])

    async def _is_there(self, task: TaskInstance, key: str, is_missing: bool) -> bool:
        run = task.parent
        if key not in run.locks and (lock := await self._use(run, key, only_own=_resolves_again(run))):
            run.locks.setdefault(key, lock)
        if key not in run.locks or not is_missing:
            return key in run.locks
        return bool(task.platform and await self._use(run, f"{key}/{run.locks[key]}/{task.platform}"))

    async def _use(self, run: Run, name: str, only_own: bool = False) -> str | None:
        """What the run has used under this name, or else what its namespace has, which the run then keeps to."""
        digest = await self.blobs.held(run.namespace, f"packages/{name}/{run.id}")
        if digest or only_own:
            return digest
        if digest := await self.blobs.held(run.namespace, f"packages/{name}"):
            self._hold_for_run(run, name, digest)
            self._hold_for_all(run, name, digest)
        return digest

    def _hold_for_run(self, run: Run, name: str, digest: str) -> None:
        self.blobs.hold(run.namespace, f"packages/{name}/{run.id}", digest, run=run.id)

    def _hold_for_all(self, run: Run, name: str, digest: str) -> None:
        self.blobs.hold(run.namespace, f"packages/{name}", digest, until=self.tasks.now() + KEPT_SECONDS)

    def _installation(self, run: Run, key: str) -> TaskInstance | None:
        """One that is under way: the run's own, which may date from before a restart, or another's."""
        self._installing = {at: each for at, each in self._installing.items() if each.state not in FINISHED}
        for helper in run.helpers.values():
            if helper.role is Role.PACKAGES and helper.state not in FINISHED and _job_of(helper)["key"] == key:
                self._installing.setdefault((run.namespace, key), helper)
                return helper
        return self._installing.get((run.namespace, key))

    def _start(self, task: TaskInstance, key: str, image: str | None) -> TaskInstance:
        run = task.parent
        about = task.hook.context if task.hook else {}
        about = {"task_id": task.task_id, "map_index": task.map_index, "try_number": task.tries} | about
        job = _wanted(task.spec) | {"key": key, "lock": run.locks.get(key), "again": _resolves_again(run)}
        work = Hook(_fields(task, image, job), about)
        name = f"{task.task_id.partition(':')[0]}:packages"  # as a hook is named, so it has its group's params too
        helper = self.tasks.add_helper(run, name, installation_of(work), Role.PACKAGES, task.map_index, work)
        helper.item, self._installing[run.namespace, key] = task.item, helper
        return helper

    def _show_wait(self, task: TaskInstance, helper: TaskInstance) -> None:
        whose = helper.label if helper.parent is task.parent else f"the run {helper.parent.name}"
        self.tasks.show_wait(task, f"waiting for {whose} to install its requirements")


def installation_of(work: Hook) -> Task:
    return SystemTask.model_validate(work.action | {"id": "packages"})


def _resolves_again(run: Run) -> bool:
    return bool(run.extra.get("no_cache"))


def _job_of(helper: TaskInstance) -> Json:
    job: Json = getattr(helper.spec, helper.spec.kind)
    return job


def _wanted(spec: Task) -> Json:
    """See protocol.job.Install."""
    lists = {"requirements": spec.requirements, "constraints": spec.constraints}
    return lists | {"airflow": spec.traits.runs_in_airflow, "index": spec.package_index}


def _failure_of(helper: TaskInstance) -> tuple[str, str, float]:
    """It stands for the tries that have begun by then, or for all if another try would end the same way."""
    reason = "InstallFailed" if helper.reason == "Error" else helper.reason  # that would have a sensor poke again
    until = math.inf if reason in _FINAL else helper.ended_at or 0
    return reason, f"installing the requirements failed: {helper.message}", until


def _fields(task: TaskInstance, image: str | None, job: Json) -> Json:
    """It runs where the task would, but with no GPU, none of its other containers, and only the index's Connection."""
    spec = task.spec
    fields = spec.model_dump(include={"env", "env_from", "params"}, exclude_unset=True)
    fields |= {"airflowPackages" if job["airflow"] else "packages": job, "image": image}
    fields["connections"] = [spec.package_index] if spec.package_index else []
    if spec.resources:
        fields["resources"] = ordinary_resources(spec.resources.model_dump())
    template = dict(spec.pod_template or {})
    if pod := template.get("spec"):
        ours = [each for each in pod.get("containers") or () if each["name"] in ("main", "kubedag-sidecar")]
        template["spec"] = {name: value for name, value in pod.items() if name != "initContainers"} | {
            "containers": ours
        }
    if task.reason == PACKAGES_MISSING and task.platform:
        template = merge(template, {"spec": {"nodeSelector": {"kubernetes.io/arch": task.platform.partition("-")[0]}}})
    return fields | {"podTemplate": template or None, "retries": 2, "retryDelay": 5, "timeout": _TIMEOUT}

"""Works out how all that a task was given, and all that an attempt of it read, stands now."""

import asyncio
import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import orjson

from kubedag.agent.environment import EXPORTED
from kubedag.engine.attempts.cache.code import CodeUse, Outline, Reads
from kubedag.engine.attempts.cache.mentions import Mentions, mentions_in, runs_programs
from kubedag.engine.attempts.cache.recent import Recent
from kubedag.engine.attempts.cache.trees import Archive, Doubt, File, Folder, Tree
from kubedag.engine.attempts.jobs import Jobs
from kubedag.engine.attempts.lookups import Lookups
from kubedag.engine.ports.runtime import Launch, Runtime, Surroundings
from kubedag.engine.state.reader import Reader
from kubedag.engine.state.records import TaskInstance
from kubedag.engine.state.watch import Answer, Facts, definition_of, digest_of
from kubedag.memory.budget import need, transient
from kubedag.protocol import paths
from kubedag.protocol.client import Client
from kubedag.protocol.context import RunContext
from kubedag.protocol.dates import PREVIOUS_SUCCESS
from kubedag.protocol.record import Record
from kubedag.resources.values import Json
from kubedag.store import lookups
from kubedag.templates.renderer import Renderer, TemplateError

_OF_ONE_ATTEMPT = (paths.ENV_ATTEMPT, paths.ENV_JOB, paths.ENV_TOKEN, paths.ENV_FOLDER, paths.ENV_WORKSPACE)
_OF_THE_SHELL = ("_", "PWD", "OLDPWD", "SHLVL")
# Programs and compiled libraries read variables unseen, so all count but these, which differ from window to window.
_OF_A_TERMINAL = re.compile(
    "TERM|COLORTERM|COLUMNS$|LINES$|WINDOWID|DISPLAY$|WAYLAND_|TMUX|STY$|SSH_|GPG_TTY|DBUS_|XDG_SESSION|SECURITYSESSIONID"
    "|ITERM_|KITTY_|WEZTERM_|ALACRITTY_|KONSOLE_|GNOME_TERMINAL|WT_|WSL_INTEROP|VSCODE_|GIT_ASKPASS|STARSHIP_|PYTEST_"
)
_READ_BY_PYTHON = re.compile("TZ$|LANG$|LC_(?!TERMINAL)|PYTHON")  # or by the C library, so for any function
_LASTING = ("dag_id", "task_id")
_LONGEST_OUTLINED = 256 << 10
_LONGEST_SCANNED = 256 << 10
_OUTLINES_BYTES = 2 << 20  # of their sources
_ARCHIVES_BYTES = 32 << 20
_COPIES_OF_CODE = 4


@dataclass(frozen=True, slots=True)
class Given:
    """What is known of a task before it runs."""

    launch: Launch
    surroundings: Surroundings
    definition: Facts
    facts: Facts  # with those of the definition
    key: str


@dataclass(slots=True)
class Found:
    facts: Facts
    files: Mapping[str, File]
    by_whole_path: set[str]  # see CodeUse
    unread: list[str]  # the keys of the context whose variables it does not name


@dataclass(eq=False, repr=False)
class FactFinder:
    """Its methods are work for `Jobs.within_budget`."""

    reader: Reader
    runtime: Runtime
    renderer: Renderer
    jobs: Jobs
    lookups: Lookups
    _outlines: Recent[Outline | None] = field(default_factory=lambda: Recent(_OUTLINES_BYTES))
    _archives: Recent[Archive] = field(default_factory=lambda: Recent(_ARCHIVES_BYTES))

    async def given(self, task: TaskInstance) -> Given:
        """Raises Refused."""
        run, settings = task.parent, task.spec.cache_settings
        launch, _ = await self.jobs.prepare(task, "")
        surroundings, definition = await self.runtime.surroundings(run.ref, launch), definition_of(launch)
        facts = definition | {label: digest_of(value) for label, value in surroundings.facts.items()}
        if task.tries > 1 and task.spec.pod_templates and "its resources" in facts:
            # A result that took a retry with more memory has to serve the next run's first try.
            first, _ = await self.jobs.prepare(replace(task, tries=1, failures=0, retried=()), "")
            facts["its resources"] = digest_of(first.resources)
        if settings and settings.key is not None:
            facts["its cache key"] = digest_of(await self.jobs.render_text(task, "cache.key", settings.key))
        if task.item:
            facts["its item"] = digest_of(task.item)
        if (code := launch.job["code"]) and "path" in code and not surroundings.folder:
            facts["the path of its code"] = digest_of(code["path"])
        return Given(launch, surroundings, definition, facts, digest_of([run.dag, task.task_id, sorted(facts.items())]))

    async def ask(self, task: TaskInstance, question: str) -> Answer:
        with transient():
            try:
                return Answer.of(await self.lookups.answer(task, *json.loads(question)))
            except LookupError as error:
                return Answer.of(error)

    async def read(
        self,
        task: TaskInstance,
        given: Given,
        reads: Reads | None,
        answers: Mapping[str, Answer],
        written: Collection[str] = (),
    ) -> Found:
        """`reads` is None for a task that cannot be watched. Raises Doubt."""
        facts, launch = dict(given.facts), given.launch
        for question, answer in answers.items():
            label = _subject_of(*json.loads(question))
            facts[label] = digest_of([facts.get(label), question, answer.digest])
        context = dict(_context_value(launch.job["context"], path) for path in (reads or {}).get("context", ()))
        facts |= {label: digest_of(value) for label, value in context.items()}
        source = launch.job["spec"].get("source")
        values = [*map(repr, context.values()), *(answer.text for answer in answers.values())]
        tree = await self._tree(task, given)
        outlines = {"": await self._outline(task, source.encode(errors="replace"))} if source else {}
        modules = (
            await asyncio.to_thread(_files_at, tree, reads["modules"]) if tree and reads and reads["modules"] else {}
        )
        for path, file in modules.items():
            outlines[path] = await self._outline(task, file.data) if file.packed else None

        def look() -> tuple[Facts, Mentions, Mapping[str, File], set[str]]:
            mentions = _mentions_of_task(launch, values, is_watched=reads is not None and "processes" not in reads)
            if tree is None:
                return {}, mentions, {}, set()
            use = CodeUse(tree, task.parent.pinned.spec.code is not None, reads, outlines, mentions, written)
            return use.facts(), mentions, use.files | _files_at(tree, list(modules)), use.by_whole_path

        of_code, mentions, files, by_whole_path = await asyncio.to_thread(look)
        names = set((reads or {}).get("variables", ()))
        if reads is None or "processes" in reads:
            names |= _variables_in(mentions, given.surroundings)
        names.update(filter(_READ_BY_PYTHON.match, given.surroundings.variables))
        if reads is None or not {"processes", "extensions", "environment"}.isdisjoint(reads):
            names |= {name for name in given.surroundings.variables if not _OF_A_TERMINAL.match(name)}
        unread = {key for key in EXPORTED.values() if key not in _LASTING} - {EXPORTED.get(name) for name in names}
        return Found(facts | of_code | _variables(names, given), files, by_whole_path, sorted(unread))

    async def _tree(self, task: TaskInstance, given: Given) -> Tree | None:
        namespace, digest = task.parent.namespace, (given.launch.job["code"] or {}).get("archive")
        if task.spec.traits.runs_image_as_is:
            return None
        if not digest:
            return Folder(given.surroundings.folder) if given.surroundings.folder else None
        try:
            archive = self._archives.get((namespace, digest))
        except KeyError:
            with transient():
                need(_COPIES_OF_CODE * await self.reader.read_for(namespace, lookups.archive_size, namespace, digest))
                data = await self.reader.read_for(namespace, lookups.archive, namespace, digest)
                archive = await asyncio.to_thread(Archive, data or b"")
            self._archives.put((namespace, digest), archive, archive.size)
        return archive

    async def _outline(self, task: TaskInstance, source: bytes) -> Outline | None:
        """None where the module has to count whole."""
        if len(source) > _LONGEST_OUTLINED or b"coding" in b"".join(source.split(b"\n", 2)[:2]).replace(
            b"coding: utf-8", b""
        ):
            return None
        try:
            outline = self._outlines.get(digest := digest_of(source))
        except KeyError:
            try:
                with transient():
                    outline = await self.renderer.outline(source.decode(), task.parent.namespace, task.parent.dag)
            except (TemplateError, UnicodeDecodeError):
                return None
            self._outlines.put(digest, outline, len(source) + 1000)
        return outline


def _files_at(tree: Tree, wanted: list[str]) -> dict[str, File]:
    return {path: file for path in wanted if (file := tree.below(path).get(path))}


def _mentions_of_task(launch: Launch, values: list[str], is_watched: bool) -> Mentions:
    spec = launch.job["spec"]
    command = [spec.get("script", ""), *spec.get("command", ()), *spec.get("args", ())]
    data = [spec.get("callable", ""), *_texts_in(spec.get("kwargs")), *(each.get("value", "") for each in launch.env)]
    if sum(map(len, command)) > 4 * _LONGEST_SCANNED:
        raise Doubt("its command is too long to tell what it reads")
    mentions = mentions_in("\n".join(command), is_program=True, is_shell=True)
    if not is_watched:
        mentions.runs_programs = "script" not in spec or runs_programs(spec["script"])
        mentions.add(mentions_in(spec.get("source", ""), is_program=True))
    mentions.add(mentions_in("\n".join(each for each in (*data, *values) if len(each) < 4096)[:_LONGEST_SCANNED]))
    return mentions


def _texts_in(value: object) -> list[str]:
    found, pending = [], [value]
    while pending:
        if isinstance(value := pending.pop(), str):
            found.append(value)
        elif isinstance(value, dict | list):
            pending += value.values() if isinstance(value, dict) else value
    return found


def _variables_in(mentions: Mentions, surroundings: Surroundings) -> set[str]:
    """A word such as AIRFLOW_CTX_ is the start of a name that is put together."""
    if mentions.lists_variables:
        raise Doubt("it lists its environment, which differs for each attempt")
    starts = tuple(word for word in mentions.words if word.endswith("_") and word.isupper())
    known = (*EXPORTED, *_OF_ONE_ATTEMPT, *surroundings.variables)
    return {name for name in known if name in mentions.words or name.startswith(starts)}


def _variables(names: set[str], given: Given) -> Facts:
    if passing := names.intersection(_OF_ONE_ATTEMPT):
        advice = ". Pass files with `outputs`" if paths.ENV_WORKSPACE in passing else ""
        raise Doubt(f"it uses ${max(passing)}, which is new in each run{advice}")
    context = given.launch.job["context"]
    values = {**given.surroundings.variables, **{name: context.get(key) for name, key in EXPORTED.items()}}
    return {f"${name}": digest_of(values[name]) for name in sorted(names & values.keys()) if name not in _OF_THE_SHELL}


def _context_value(facts: Json, written: str) -> tuple[str, object]:
    """What a function finds at a path of its context. Records and methods are noted when something is read of them."""
    try:
        path = orjson.loads(written)
        if not path:
            return "the whole context, which it reads", facts
        context = RunContext(facts, Client(), {})
        value = context.get(path[0]) if path[0] in context.names and path[0] not in PREVIOUS_SUCCESS else None
        if path[1:] and isinstance(value, dict):
            value = [value[path[1]]] if path[1] in value else []
        elif path[1:]:
            value = getattr(value, path[1], None)
        return ".".join(path), None if isinstance(value, Record) or callable(value) else repr(value)
    except (ValueError, TypeError, LookupError):
        raise Doubt("what it read of its context is not known") from None


def _subject_of(method: str, arguments: Json) -> str:
    if method == "variable_get":
        return f"the Variable {arguments.get('key')!s:.100}"
    if method != "xcom_pull":
        return {"runs": "the list of runs", "triggering_events": "its assets' events"}.get(
            method, "the state of a task"
        )
    ids, key = arguments.get("task_ids"), arguments.get("key") or "return_value"
    tasks = ", ".join(map(str, ids)) if isinstance(ids, list) else str(ids or "any task")
    return f"the result of {tasks:.200}" if key == "return_value" else f"the XCom {key!s:.100} of {tasks:.200}"

"""Gives Airflow 3's classes the keywords, defaults and attributes that older files count on."""

import functools
import hashlib
import importlib
import inspect
import json
import operator
import os
import sys
from collections import defaultdict
from datetime import timedelta
from enum import StrEnum
from types import ModuleType, SimpleNamespace
from typing import Any

from kubedag.airflow import spellings
from kubedag.airflow.library.current import current
from kubedag.airflow.library.imports import Patch
from kubedag.airflow.library.old_operators import patch_operators
from kubedag.airflow.library.old_providers import changes

_PARAMETERS = "_BaseOperatorMeta__param_names"
_MAKE_A_SIGNATURE = ("__signature__", "__wrapped__", "__code__", "__defaults__", "__kwdefaults__")
_POSITIONAL = ("description", "schedule", "start_date", "end_date")


def after_import() -> dict[str, list[Patch]]:
    patches: dict[str, list[Patch]] = defaultdict(list)
    for path in spellings.KEYWORDS:
        module, _, name = path.rpartition(".")
        patches[module].append(_dag if path == spellings.DAG else functools.partial(_keywords, name, path))
    for module, patch in (
        ("airflow.sdk.api.datamodels._generated", _trigger_rules),
        ("airflow.configuration", _configuration),
        ("airflow.macros", _macros),
        ("airflow.models.dagrun", functools.partial(_queries, "patch_dag_run")),
        ("airflow.models.taskinstance", functools.partial(_queries, "patch_task_instance")),
        ("airflow.models.base", _complete_models),
        ("airflow.task.trigger_rule", _trigger_rules),
        ("airflow.sdk.execution_time.context", _variables),
        ("airflow.sdk.bases.decorator", _signatures),
        ("airflow.sdk.bases.operator", patch_operators),
        ("airflow.sdk.bases.skipmixin", _skipping),
        ("airflow.sdk.definitions.connection", _mysql),
        ("airflow.providers.common.sql.hooks.sql", _frames),
        ("airflow.providers.postgres.hooks.postgres", _postgres),
        ("airflow.providers.smtp.hooks.smtp", _sender),
        ("airflow.providers.standard.operators.hitl", _link_to_question),
        ("airflow.sdk.definitions.asset", _asset_uris),
        ("airflow.sdk.definitions.param", _params),
        ("airflow.utils.email", _send_email),
        ("airflow.utils.types", _run_types),
        ("kubernetes.client.models.v1_resource_requirements", _quantities),
    ):
        patches[module].append(patch)
    for module, undo in changes.patches():
        patches[module].append(undo)
    return dict(patches)


def _respell(path: str, arguments: dict[str, Any]) -> dict[str, Any]:
    table = spellings.KEYWORDS[path]
    result = {name: value for name, value in arguments.items() if name not in table}
    for old, new in table.items():
        if old in arguments and new and (result.get(new) is None or path == spellings.OPERATOR):
            result[new] = arguments[old]
        elif new is None and arguments.get(old) is not None:
            current.refused[f"{path.rpartition('.')[2]} no longer takes `{old}`. Remove it"] = None
        elif old in spellings.TOKENS and arguments.get(old):
            # Only the end of a webhook's address needs the Connection, for its host.
            if result.get(spellings.TOKENS[old]) and old == "webhook_token" and "://" not in str(arguments[old]):
                current.lost[f"`{old}` is ignored beside a Connection, whose password must hold it"] = None
            else:
                result[spellings.TOKENS[old]] = _connection_with(arguments[old])
    for name, values in spellings.VALUES.get(path, {}).items():
        if name in result:
            result[name] = values.get(result[name], result[name])
    if isinstance(result.get("container_resources"), dict):
        from kubedag.airflow.library.old_pods import requirements

        result["container_resources"] = requirements(result["container_resources"])
    return result


def _connection_with(token: str) -> str:
    conn_id = f"TOKEN_{hashlib.sha256(token.encode()).hexdigest()[:8].upper()}"
    os.environ[f"AIRFLOW_CONN_{conn_id}"] = json.dumps({"conn_type": "generic", "password": token})
    return conn_id


def _keywords(name: str, path: str, module: ModuleType) -> None:
    cls = getattr(module, name)
    original = cls.__init__
    known = set(getattr(original, _PARAMETERS, ()))

    @functools.wraps(original)
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        kwargs = _respell(path, kwargs)
        if path == spellings.OPERATOR and current.dialect == 1:
            # Airflow 1.10 only warned of a keyword that no class took.
            for unknown in [key for key in kwargs if key not in known and not key.startswith("_")]:
                current.lost[f"{type(self).__name__} does not take `{unknown}`, which is ignored"] = None
                del kwargs[unknown]
        original(self, *args, **kwargs)

    if known:
        # Airflow tells the outermost __init__ by what it wraps, and checks `partial` against these names.
        vars(__init__).update({"__wrapped__": original.__wrapped__, _PARAMETERS: known | {*spellings.KEYWORDS[path]}})
    cls.__init__ = __init__


def _signatures(module: ModuleType) -> None:
    """Airflow asks five times in a row for that of a task's function, which is a fifth of the time to load a file."""
    latest: list[Any] = [(), None]

    def signature(function: Any) -> Any:
        parts = (function, *(getattr(function, name, None) for name in _MAKE_A_SIGNATURE))
        if not (latest[0] and all(map(operator.is_, parts, latest[0]))):
            latest[:] = parts, inspect.signature(function)
        return latest[1]

    vars(module)["inspect"] = SimpleNamespace(**vars(inspect) | {"signature": signature})


def _dag(module: ModuleType) -> None:
    from airflow.sdk.definitions.timetables.interval import CronDataIntervalTimetable, DeltaDataIntervalTimetable

    original, create_timetable = module.DAG.__init__, module._create_timetable

    @functools.wraps(original)
    def __init__(self: Any, dag_id: str, *args: Any, **kwargs: Any) -> None:
        given = _respell(spellings.DAG, dict(zip(_POSITIONAL, args, strict=False)) | kwargs)
        if given.get("default_args"):
            given["default_args"] = _respell(spellings.OPERATOR, given["default_args"])
        else:
            given["default_args"] = {}
        defaults = _old_defaults(given) if current.dialect < 3 else {}
        original(self, dag_id, **defaults | given)
        self.fileloc = current.file
        self.given_arguments = frozenset(given)
        if current.dialect < 3:
            object.__setattr__(self, "tags", list(given.get("tags") or ()))  # past the SDK, which makes it a set

    def timetable(schedule: Any, timezone: Any) -> Any:
        made = create_timetable(schedule, timezone)
        if current.dialect == 3 or not hasattr(made, "interval"):
            return made
        if not isinstance(schedule, str):
            return DeltaDataIntervalTimetable(schedule)
        is_chosen = "AIRFLOW__SCHEDULER__CREATE_CRON_DATA_INTERVALS" in os.environ
        return made if is_chosen else CronDataIntervalTimetable(schedule, timezone)

    module.DAG.__init__ = __init__
    module.DAG.schedule_interval = property(lambda self: self.schedule)
    module.DAG.concurrency = property(lambda self: self.max_active_tasks)
    module.DAG.__rshift__ = _adopt
    vars(module)["_create_timetable"] = timetable


def _old_defaults(given: dict[str, Any]) -> dict[str, Any]:
    import jinja2

    defaults: dict[str, Any] = {"template_undefined": jinja2.Undefined} if current.dialect == 1 else {}
    if given.get("start_date") or given["default_args"].get("start_date"):
        defaults["schedule"] = timedelta(days=1)
        if "AIRFLOW__SCHEDULER__CATCHUP_BY_DEFAULT" not in os.environ:
            defaults["catchup"] = True
    return defaults


def _adopt(dag: Any, tasks: Any) -> Any:
    """Airflow 1.10's `dag >> task`."""
    for task in tasks if isinstance(tasks, list) else [tasks]:
        task.dag = dag
    return tasks


def _configuration(module: ModuleType) -> None:
    """`from airflow import configuration as conf` used to be as good as the object."""
    for name in ("get", "getboolean", "getfloat", "getint", "getsection", "has_option"):
        vars(module).setdefault(name, getattr(module.conf, name))


def _macros(module: ModuleType) -> None:
    """Files get `datetime` and `timedelta` from `from airflow.macros import *`."""
    from airflow.sdk.execution_time import macros

    names = {name: value for name, value in vars(macros).items() if not name.startswith("_")}
    vars(module).update(names, __all__=list(names))


def _trigger_rules(module: ModuleType) -> None:
    rules = module.TriggerRule
    for old, new in spellings.TRIGGER_RULES.items():
        rules._value2member_map_[old] = rules(new)
        setattr(rules, old.upper(), rules(new))


def _run_types(module: ModuleType) -> None:
    class DagRunType(StrEnum):
        DATASET_TRIGGERED = "dataset_triggered"

    module.DagRunType.DATASET_TRIGGERED = DagRunType.DATASET_TRIGGERED


def _queries(patch: str, module: ModuleType) -> None:
    if current.dialect < 3:
        getattr(importlib.import_module("kubedag.airflow.runner.old_models"), patch)(module)


def _variables(module: ModuleType) -> None:
    from airflow.sdk.definitions.variable import Variable
    from airflow.sdk.exceptions import AirflowRuntimeError, ErrorType

    get, put, get_of_class = module._get_variable, module._set_variable, Variable.get

    class VariableNotFound(AirflowRuntimeError, KeyError):
        def __str__(self) -> str:
            return str(self.error.detail["message"])

    def get_variable(key: str, deserialize_json: bool) -> Any:
        try:
            return get(key, deserialize_json)
        except AirflowRuntimeError as error:
            if error.error.error == ErrorType.VARIABLE_NOT_FOUND:
                raise VariableNotFound(error.error) from None
            raise

    def set_variable(key: str, value: Any, description: str | None = None, serialize_json: bool = False) -> None:
        put(key, value if serialize_json else str(value), description, serialize_json=serialize_json)

    def get_with_old_default(*args: Any, **kwargs: Any) -> Any:
        return get_of_class(*args, **{"default" if key == "default_var" else key: kwargs[key] for key in kwargs})

    vars(module).update(_get_variable=get_variable, _set_variable=set_variable)
    Variable.get = staticmethod(get_with_old_default)


def _skipping(module: ModuleType) -> None:
    """Airflow 3 ends an operator when it skips others. It used to go on, so that a branch had a result."""
    from airflow.sdk.execution_time import comms, task_runner

    end_and_skip, skip = module.SkipMixin._set_state_to_skipped, module.SkipMixin.skip

    def set_state_to_skipped(tasks: Any, map_index: int) -> None:
        if current.dialect == 3:
            end_and_skip(tasks, map_index)
        elif tasks and map_index == -1:
            task_runner.SUPERVISOR_COMMS.send(comms.SkipDownstreamTasks(tasks=tasks))

    def skip_given_a_run(self: Any, *args: Any, tasks: Any = None, **_: Any) -> None:
        from airflow.sdk import get_current_context

        skip(self, get_current_context()["ti"], args[1:3][-1] if tasks is None else tasks)

    module.SkipMixin._set_state_to_skipped = staticmethod(set_state_to_skipped)
    module.SkipMixin.skip = skip_given_a_run


def _link_to_question(module: ModuleType) -> None:
    """A person answers on the task's page, which is not at the address of Airflow's."""
    module.HITLOperator.generate_link_to_ui = lambda _, *, task_instance, **__: task_instance.log_url


def _asset_uris(module: ModuleType) -> None:
    """Airflow 2 only warned of a URI that breaks its provider's rules."""
    normalizer_of = module._get_uri_normalizer

    def lenient(scheme: str, parts: Any) -> Any:
        try:
            return normalize(parts) if (normalize := normalizer_of(scheme)) else parts
        except ValueError:
            if current.dialect == 3:
                raise
            return parts

    vars(module)["_get_uri_normalizer"] = lambda scheme: functools.partial(lenient, scheme)


def _params(module: ModuleType) -> None:
    """Params used to hold anything, such as dates and functions. Those stay out of the manifest."""
    check = module.Param._check_json
    module.Param._check_json = staticmethod(lambda value: check(value) if current.dialect == 3 else None)


def _complete_models(base: ModuleType) -> None:
    """No model, not even a Connection, can be made until those that the loaded ones refer to are loaded too."""
    handlers = importlib.import_module("airflow.utils.orm_event_handlers")  # for Airflow's own SQLAlchemy

    def load() -> None:
        loaded = {mapper.class_.__name__ for mapper in base.Base.registry.mappers}
        if loaded <= {"Connection", "DagBundleModel", "Team", "Variable"}:
            importlib.import_module("airflow.models.dagbundle")  # all of them take half a second
        else:
            sys.modules["airflow.models"].import_all_models()

    handlers.event.listen(handlers.Mapper, "before_configured", load)


def _quantities(module: ModuleType) -> None:
    """The Kubernetes client used to take numbers, as the API does."""
    original = module.V1ResourceRequirements.__init__

    def __init__(self: Any, **fields: Any) -> None:
        for side in ("limits", "requests"):
            if isinstance(fields.get(side), dict):
                fields[side] = {name: str(amount) for name, amount in fields[side].items() if amount is not None}
        original(self, **fields)

    module.V1ResourceRequirements.__init__ = __init__


def _mysql(module: ModuleType) -> None:
    """Airflow finds hooks through installed providers, which the stand-in for MySQL's is not."""
    original = module.Connection.get_hook

    def get_hook(self: Any, *, hook_params: dict[str, Any] | None = None) -> Any:
        if self.conn_type != "mysql":
            return original(self, hook_params=hook_params)
        from airflow.providers.mysql.hooks.mysql import MySqlHook

        return MySqlHook(mysql_conn_id=self.conn_id, **hook_params or {})

    module.Connection.get_hook = get_hook


def _frames(module: ModuleType) -> None:
    hook = module.DbApiHook
    if not hasattr(hook, "get_pandas_df"):
        hook.get_pandas_df = lambda self, *args, **kwargs: self.get_df(*args, **kwargs)
        hook.get_pandas_df_by_chunks = lambda self, *args, **kwargs: self.get_df_by_chunks(*args, **kwargs)


def _postgres(module: ModuleType) -> None:
    """Older files use psycopg2's own features on the hook's connection."""
    if current.dialect < 3:
        vars(module)["USE_PSYCOPG3"] = False
        module.PostgresHook.schema = property(
            lambda self: self.database, lambda self, name: setattr(self, "database", name)
        )


def _sender(module: ModuleType) -> None:
    """The sender used to come from Airflow's configuration alone."""
    from airflow.configuration import conf

    of_connection = inspect.getattr_static(module.SmtpHook, "from_email").fget
    module.SmtpHook.from_email = property(lambda self: of_connection(self) or conf.get("smtp", "smtp_mail_from"))


def _send_email(module: ModuleType) -> None:
    """`send_email` goes the way of EmailOperator, so that one Connection serves all mail."""

    def send_email_smtp(
        to: Any, subject: str, html_content: str, conn_id: str = "smtp_default", **options: Any
    ) -> None:
        from airflow.providers.smtp.hooks.smtp import SmtpHook

        with SmtpHook(conn_id) as hook:
            hook.send_email_smtp(to=to, subject=subject, html_content=html_content, **options)

    vars(module)["send_email_smtp"] = send_email_smtp

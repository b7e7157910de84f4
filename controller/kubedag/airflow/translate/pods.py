"""Makes KubernetesPodOperator's pod the task's own pod, and carries a pod_override over."""

import json
import re
from copy import copy
from typing import Any

from airflow.sdk.definitions._internal.expandinput import MappedArgument
from airflow.sdk.definitions.xcom_arg import PlainXComArg

from kubedag.airflow.readings import SECOND_POD
from kubedag.airflow.translate.group_pods import check_arguments, check_pulls, item_template
from kubedag.airflow.translate.mapped_pods import LISTS, unmapped
from kubedag.airflow.translate.pod_texts import TEMPLATE, template_of, templates_in, variable_of
from kubedag.airflow.translate.scope import Scope, Untranslatable, present
from kubedag.resources.templated import RENDER, templates_in_pod
from kubedag.resources.values import IMAGE_USER, Json

_MODULE = "airflow.providers.cncf.kubernetes.operators.pod"
_BEHAVIOUR = ("execute", "pre_execute", "post_execute")
_NEEDS_OPERATOR = ("skip_on_exit_code", "callbacks", "on_execute_callback", "_pre_execute_hook", "_post_execute_hook")
# Where Airflow renders templates, apart from the fields that a task has too.
_RENDERED = {"spec": ("hostname", "nodeSelector", "volumes"), "main": ("envFrom", "resources", "volumeMounts")}
_RANDOM_VOLUME = re.compile(r"secretvol[-0-9a-f]{36}")


def is_pod_operator(task: Any) -> bool:
    """False for a subclass that finds a cluster of its own, as Google's and Amazon's do."""
    return _MODULE in _owners(task, "execute") and not any(
        owner.startswith("airflow.providers.") and ".cncf." not in owner for owner in _owners(task, "__init__")
    )


def _owners(task: Any, method: str) -> list[str]:
    cls = task.operator_class if task.is_mapped else type(task)
    return [each.__module__ for each in cls.__mro__ if method in vars(each)]


def container_task(scope: Scope, task: Any) -> Json | None:
    """None if the pod cannot be known before the operator runs."""
    try:
        return _container_task(scope, task)
    except Untranslatable as error:
        scope.note(f"{error}, {SECOND_POD}", task)
        return None


def _container_task(scope: Scope, task: Any) -> Json:
    if task.get_closest_mapped_task_group():
        check_pulls(task)
    for method in _BEHAVIOUR:
        if (owner := _owners(task, method)[0]) != _MODULE and not owner.startswith("airflow.sdk."):
            raise Untranslatable(f"its class has its own {method}()")
    task, mapping, lists = unmapped(task) if task.is_mapped else (task, {}, {})
    if used := next((name for name in _NEEDS_OPERATOR if getattr(task, name, None)), None):
        raise Untranslatable(f"it uses {used.strip('_').removesuffix('_hook')}")
    if task.cluster_context and not task.in_cluster:
        raise Untranslatable("it uses cluster_context")
    if not task.in_cluster and (task.config_file or task.kubernetes_conn_id not in (None, "kubernetes_default")):
        raise Untranslatable("it names a cluster of its own")
    if task.namespace:
        scope.note("its pod runs in the Dag's namespace, so apply the Dag where the pod's Secrets and claims are", task)
    task = copy(task)
    has_xcom, task.do_xcom_push, task.namespace = task.do_xcom_push, False, "own"
    for name, field in LISTS.items():
        words = getattr(task, name)
        if isinstance(words, PlainXComArg | MappedArgument):
            lists[field], words = _pulled(scope, words), []
        setattr(task, name, [_pulled(scope, word) for word in words] if isinstance(words, list) else words)
    if isinstance(task.env_vars, dict):
        task.env_vars = {name: _pulled(scope, value) for name, value in task.env_vars.items()}
    for variable in task.env_vars if isinstance(task.env_vars, list) else ():
        variable.value = _pulled(scope, variable.value)
    task.image = _pulled(scope, task.image)
    check_arguments(task)
    try:
        pod = _plain(task.build_pod_request_obj(dry_run=True))
    except Exception as error:
        raise Untranslatable(f"its pod cannot be built yet ({type(error).__name__})") from None
    template = _template(_with_steady_names(pod), name=None)
    main = template["spec"]["containers"][0]
    command = {key: [template_of(scope, task, word) for word in main.pop(key, [])] for key in ("command", "args")}
    env = [variable_of(scope, task, variable) for variable in main.pop("env", [])]
    image = template_of(scope, task, main.pop("image", ""))
    _check_templates(scope, task, template)
    template = templates_in(scope, task, template)
    main = template["spec"]["containers"][0]
    # A task's own fields are checked when the Dag is applied, so those with templates stay in the podTemplate.
    own = {key: main.pop(key) for key in ("envFrom", "resources") if key in main and not _has_template(main[key])}
    main |= _expanded_by_kubernetes(command, env, has_more_env="envFrom" in own | main)
    if _has_template(template):
        _annotate(template, RENDER, "true")
    elif templates_in_pod(template):
        _annotate(template, RENDER, "false")
    _annotate(template, IMAGE_USER, "true")
    if len(main) == 1:
        del template["spec"]["containers"][0]
    template = present(template | {"spec": present(template["spec"])})
    fields = present(own | {"image": image, "env": env, "podTemplate": template, "xcom": has_xcom})
    fields |= {"container": present(command | lists)} | mapping
    if scope.lookups.is_secret(fields):
        raise Untranslatable("its pod holds a secret or an unknown value, which must stay out of the manifest")
    return fields


def _annotate(template: Json, name: str, value: str) -> None:
    template.setdefault("metadata", {}).setdefault("annotations", {})[name] = value


def _has_template(value: Any) -> bool:
    return bool(TEMPLATE.search(json.dumps(value)))


def _with_steady_names(pod: Json) -> Json:
    """Airflow gives the volume of each of `secrets` a random name."""
    text = json.dumps(pod)
    for number, name in enumerate(dict.fromkeys(_RANDOM_VOLUME.findall(text))):
        text = text.replace(name, f"secretvol-{number}")
    steady: Json = json.loads(text)
    return steady


def _check_templates(scope: Scope, task: Any, template: Json) -> None:
    """A podTemplate is rendered whole, so it can have templates only where Airflow renders them too."""
    labels = template.get("metadata", {}).get("labels", {})
    if changing := [key for key, value in labels.items() if TEMPLATE.search(value)]:
        scope.note(f"its pod lacks the labels with templates: {', '.join(changing)}", task)
        template["metadata"]["labels"] = {key: labels[key] for key in labels if key not in changing}
    main, *others = template["spec"]["containers"]
    for name, part in (("spec", template["spec"] | {"containers": others}), ("main", main)):
        if key := next((key for key in part if key not in _RENDERED[name] and _has_template(part[key])), None):
            raise Untranslatable(f"it has a template in its pod's {key}")


def _expanded_by_kubernetes(command: Json, env: list[Json], has_more_env: bool) -> Json:
    """The fields that use $(NAME) or $$, which Kubernetes expands only in a podTemplate."""
    names = [re.escape(variable["name"]) for variable in env] + ["[A-Z_][A-Z0-9_]*"] * has_more_env
    expands = re.compile("|".join([r"\$\$", *(rf"\$\({name}\)" for name in names)])).search
    fields = {key: words for key, words in command.items() if any(map(expands, words))}
    return present(fields | {"env": [variable for variable in env if expands(variable.get("value", ""))]})


def _pulled(scope: Scope, value: Any) -> Any:
    """Another task's output, or an argument of the group, as the template that gives it."""
    if isinstance(value, MappedArgument):
        return item_template(scope, value)
    return str(value) if isinstance(value, PlainXComArg) else value


def pod_override(scope: Scope, task: Any) -> Json:
    config = dict(task.executor_config or {})
    override = config.pop("pod_override", None)
    for own_field in ("retryOn", "outputs", "inputs"):
        config.pop(own_field, None)
    if config:
        scope.note(f"executor_config's {', '.join(map(str, config))} does not apply. Use a pod_override", task)
    if override is None:
        return {}
    template = _template(_plain(override), name="base")
    if scope.lookups.is_secret(template):
        raise Untranslatable("its pod_override holds a secret or an unknown value. Use valueFrom with a secretKeyRef")
    main: Json = next((each for each in template.get("spec", {}).get("containers", []) if each["name"] == "main"), {})
    image = main.pop("image", None)
    if templates_in_pod(template):  # Airflow renders nothing in it
        _annotate(template, RENDER, "false")
    return present({"image": image, "podTemplate": template})


def _plain(pod: Any) -> Json:
    from kubernetes.client import ApiClient

    client: Any = ApiClient()
    plain: Json = client.sanitize_for_serialization(pod)
    return plain


def _template(pod: Json, name: str | None) -> Json:
    """The task's container is the one of that name, or else the first."""
    metadata, spec = pod.get("metadata", {}), present(pod.get("spec", {}))
    spec.pop("restartPolicy", None)
    spec["containers"] = [present(container) for container in spec.get("containers", [])]
    for index, container in enumerate(spec["containers"]):
        if container.get("name") == name or (name is None and index == 0):
            container["name"] = "main"
            container.pop("terminationMessagePolicy", None)
    labels = {key: value for key, value in metadata.get("labels", {}).items() if not key.startswith("airflow_")}
    metadata = present({"labels": labels, "annotations": metadata.get("annotations")})
    return present({"metadata": metadata, "spec": present(spec)})

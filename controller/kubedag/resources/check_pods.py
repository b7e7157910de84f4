"""Checks the fields that have Kubernetes' shapes, which the CRDs leave open, before a pod is refused for them."""

from collections.abc import Collection, Iterator, Mapping
from decimal import Decimal

from kubedag.resources.hints import closest, did_you_mean
from kubedag.resources.parsing import shown
from kubedag.resources.problems import FieldPath, Problem
from kubedag.resources.task import Action, EnvVar, Resources
from kubedag.resources.templated import RENDER
from kubedag.resources.values import ORDINARY_RESOURCES, Json, listed, parse_quantity

# For each source, the keys that it needs.
_VALUE_SOURCES = {
    "secretKeyRef": ("name", "key"),
    "configMapKeyRef": ("name", "key"),
    "fieldRef": ("fieldPath",),
    "resourceFieldRef": ("resource",),
    "fileKeyRef": ("volumeName", "path", "key"),
}
_ENV_SOURCES = {"secretRef": ("name",), "configMapRef": ("name",)}
_NAMED_LISTS = ("containers", "initContainers", "volumes", "imagePullSecrets")


def check_pod(action: Action, at: FieldPath) -> Iterator[Problem]:
    yield from check_value_sources(action.env, at)
    for index, source in enumerate(action.env_from):
        references = {name: value for name, value in source.items() if name != "prefix"}
        yield from _check_source(references, _ENV_SOURCES, (*at, "envFrom", index))
    # What a template gives is checked when it has been rendered.
    unknown = {(*at, *path) for _, path in action.pod_templates}
    for problem in check_resources(action.resources, at):
        if not (problem.reason == "InvalidQuantity" and problem.path in unknown):
            yield problem
    if action.pod_template:
        yield from check_template(action.pod_template, (*at, "podTemplate"))


def check_value_sources(env: list[EnvVar], at: FieldPath) -> Iterator[Problem]:
    for index, variable in enumerate(env):
        if variable.value_from is not None:
            yield from _check_source(variable.value_from, _VALUE_SOURCES, (*at, "env", index, "valueFrom"))


def check_resources(resources: Resources | None, at: FieldPath) -> Iterator[Problem]:
    if resources is None:
        return
    amounts: dict[tuple[str, str], Decimal] = {}
    for side, quantities in (("requests", resources.requests), ("limits", resources.limits)):
        for name, quantity in quantities.items():
            here = (*at, "resources", side, name)
            if name not in ORDINARY_RESOURCES and "/" not in name and not name.startswith("hugepages-"):
                known = f"Use {', '.join(ORDINARY_RESOURCES)} or a name with a domain, such as nvidia.com/gpu"
                yield _problem(here, f"unknown resource{did_you_mean(closest(name, ORDINARY_RESOURCES), known)}")
            try:
                amounts[side, name] = parse_quantity(quantity)
            except ValueError as error:
                yield Problem(here, str(error), "InvalidQuantity")
            if name == "memory" and isinstance(quantity, str) and quantity.endswith("m"):
                message = f"{quantity} is thousandths of a byte. Write {quantity[:-1]}Mi"
                yield Problem(here, message, "InvalidQuantity")
    for (side, name), amount in amounts.items():
        if side == "requests" and amount > amounts.get(("limits", name), amount):
            message = f"is more than the limit, {resources.limits[name]}. Lower it, or raise the limit"
            yield Problem((*at, "resources", side, name), message, "InvalidQuantity")


def _check_source(source: Json, kinds: Mapping[str, tuple[str, ...]], at: FieldPath) -> Iterator[Problem]:
    given = {kind: reference for kind, reference in source.items() if reference is not None}
    yield from _unknown_keys(given, kinds, at)
    if len(given) != 1:
        yield _problem(at, f"give exactly one of {listed(list(kinds))}")
    for kind, reference in given.items():
        needs = kinds.get(kind, ())
        if not all(isinstance(reference, dict) and isinstance(reference.get(key), str) for key in needs):
            yield _problem((*at, kind), f"needs {listed(needs)}, as text")


def check_template(template: Json, at: FieldPath) -> Iterator[Problem]:
    yield from _unknown_keys(template, ("metadata", "spec"), at, "A pod's fields go under podTemplate.spec")
    parts = {name: template[name] for name in ("metadata", "spec") if template.get(name) is not None}
    for name, part in parts.items():
        if not isinstance(part, dict):
            yield _problem((*at, name), f"must be a mapping, not {shown(part)}")
        elif name == "metadata":
            yield from _check_metadata(part, (*at, name))
        else:
            yield from _check_named_lists(part, (*at, name))


def _check_metadata(metadata: Json, at: FieldPath) -> Iterator[Problem]:
    given = {name: value for name, value in metadata.items() if value is not None}
    yield from _unknown_keys(given, ("labels", "annotations"), at, "Only labels and annotations can be set")
    for name in ("labels", "annotations"):
        values = given.get(name, {})
        if not isinstance(values, dict):
            yield _problem((*at, name), f"must be a mapping, not {shown(values)}")
            continue
        for key, value in values.items():
            if not isinstance(value, str):
                yield _problem((*at, name, key), f"must be a string, not {shown(value)}. Put it in quotes")
            elif key == RENDER and value not in ("true", "false"):
                yield _problem((*at, name, key), f'must be "true" or "false", not {shown(value)}')


def _check_named_lists(spec: Json, at: FieldPath) -> Iterator[Problem]:
    for name in _NAMED_LISTS:
        items = spec.get(name) or []
        if not isinstance(items, list):
            yield _problem((*at, name), f"must be a list, not {shown(items)}")
            continue
        for index, item in enumerate(items):
            if not isinstance(item, dict) or not isinstance(item.get("name"), str):
                hint = ". The task's container is `main`" * (name == "containers")
                yield _problem((*at, name, index), f"must be a mapping with a name{hint}")


def _unknown_keys(given: Json, known: Collection[str], at: FieldPath, otherwise: str = "") -> Iterator[Problem]:
    for name in given:
        if name not in known:
            yield Problem((*at, name), f"unknown field{did_you_mean(closest(name, known), otherwise)}", "UnknownField")


def _problem(at: FieldPath, message: str) -> Problem:
    return Problem(at, message, "InvalidPod")

"""The component in kustomize/, under real `kubectl kustomize`."""

import json
import shutil

import pytest
import yaml

from kubedag.resources.kustomize import MAX_NESTED_GROUPS

from .support.dags import DATE, core, dag, dag_run, manifest
from .support.environment import ROOT
from .support.tools import kubectl, kubedag


@pytest.fixture
def build(tmp_path):
    def build(manifests, **options):
        shutil.copytree(ROOT / "kustomize", tmp_path / "kustomize")
        files = {
            "base/all.yaml": manifests,
            "base/kustomization.yaml": [{"resources": ["all.yaml"], "components": ["../kustomize"]}],
            "production/kustomization.yaml": [
                {"resources": ["../base"], "namePrefix": "prod-", "images": [{"name": "etl", "newTag": "2"}]}
            ],
        }
        for name, documents in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(yaml.safe_dump_all(json.loads(json.dumps(documents))))
        return kubectl("kustomize", tmp_path / "production", **options)

    return build


def nested(task, groups):
    return nested({"id": "group", "tasks": [task]}, groups - 1) if groups else task


def project(prefix, image):
    """What is called `elsewhere` is not in the build."""
    names = ("report", "sales", "checks", "slots", "settings", "keys", "disk", "worker", "fast", "urgent")
    report, sales, checks, slots, settings, keys, disk, worker, fast, urgent = (prefix + name for name in names)
    env = [
        {"name": "A", "valueFrom": {"secretKeyRef": {"name": keys, "key": "a"}}},
        {"name": "B", "valueFrom": {"configMapKeyRef": {"name": settings, "key": "b"}}},
        {"name": "C", "value": "keys"},
    ]
    variables = {"env": env, "envFrom": [{"secretRef": {"name": keys}}, {"configMapRef": {"name": settings}}]}
    pod = {
        "serviceAccountName": worker,
        "priorityClassName": urgent,
        "imagePullSecrets": [{"name": keys}, {"name": "elsewhere"}],
        "initContainers": [{"name": "prepare", "image": image, **variables}],
        "containers": [{"name": "main", **variables}],
        "volumes": [
            {"name": "a", "configMap": {"name": settings}},
            {"name": "b", "secret": {"secretName": keys}},
            {"name": "c", "persistentVolumeClaim": {"claimName": disk}},
            {"name": "d", "projected": {"sources": [{"secret": {"name": keys}}, {"configMap": {"name": settings}}]}},
        ],
    }
    action = {"bash": "true", "image": image, "podTemplate": {"spec": pod}, **variables}
    work = {"id": "work", "pool": slots, "onFailure": action, "onRetry": [action], **action}
    tasks = [
        work,
        nested(work, MAX_NESTED_GROUPS),
        {"id": "starts", "trigger": {"dag": report, "conf": {"dag": "report"}}},
        {"id": "waits", "wait": {"dag": report}},
        {"id": "outside", "wait": {"dag": "elsewhere"}},
        {"id": "checks", "uses": checks},
    ]
    git = {"url": "https://example.com/dags.git", "secret": keys}
    return [
        dag(sales, *tasks, code={"configMap": settings}, workspace={"claim": disk}, onSuccess=[action]),
        dag(report, work, code={"git": git}, workspace={"storageClass": fast}, defaults={"image": image}),
        manifest("TaskGroup", checks, tasks=[work], defaults={"pool": slots}),
        manifest("Pool", slots, slots=1),
        manifest("DagSource", f"{prefix}git", git=git, image=image, env=env),
        manifest("DagSource", f"{prefix}volume", volume={"claim": disk}),
        manifest("Backfill", f"{prefix}march", dag=sales, startDate=DATE, endDate=DATE),
        dag_run(f"{prefix}once", sales),
        core("ConfigMap", settings),
        core("Secret", keys),
        core("PersistentVolumeClaim", disk),
        core("ServiceAccount", worker),
        core("StorageClass", fast) | {"apiVersion": "storage.k8s.io/v1"},
        core("PriorityClass", urgent) | {"apiVersion": "scheduling.k8s.io/v1"},
    ]


def test_production_gets_its_own_images_and_names_only_its_own_resources(build):
    def by_name(manifests):
        return {each["metadata"]["name"]: each for each in manifests}

    built = build(project("", "etl:1")).stdout
    assert by_name(yaml.safe_load_all(built)) == by_name(project("prod-", "etl:2"))
    kubedag("validate", "-", input=built)


def test_groups_too_deep_for_the_component_stop_the_build(build):
    task = nested({"id": "starts", "trigger": {"dag": "sales"}}, MAX_NESTED_GROUPS + 1)
    done = build([dag("sales", task)], check=False)
    assert done.returncode and f"{MAX_NESTED_GROUPS}-nested-groups-at-most" in done.stderr

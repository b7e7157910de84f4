"""The manual's manifests are valid, and its local commands print what it shows."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from kubedag.project.loading import load_project
from kubedag.resources.checks import check_dag
from tests.shipping.guides import blocks, file_name, replay

ROOT = Path(__file__).parents[2]
PAGES = {
    str(page.relative_to(ROOT)): page.read_text(encoding="utf-8")
    for page in [ROOT / "README.md", ROOT / "dags/README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
# The tutorial and packages.md need a package index, and objects.md an API server, so they have tests of their own.
GUIDES = [
    *("alerts", "authoring", "cache", "events", "files", "reuse"),
    *("scheduling", "secrets", "tasks", "templates", "workers", "xcoms"),
]


def yaml_with(line, text):
    return [block for language, block in blocks(text) if language == "yaml" and re.search(line, block, re.MULTILINE)]


def manifests(text):
    return yaml_with("^apiVersion: kubedag.dev/", text)


def specs(text):
    """The examples that show only a Dag's spec. In the chart's values, `tasks` is a mapping."""
    return [yaml.safe_load(block) for block in yaml_with(r"^tasks:\n *- ", text)]


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if manifests(text)])
def test_every_complete_manifest_is_valid_with_no_warning(page, tmp_path):
    for number, block in enumerate(manifests(PAGES[page])):
        # One at a time, since a page may show two versions of a Dag. It finds the page's TaskGroups beside it.
        (file := tmp_path / (file_name(block) or f"{number}.yaml")).write_text(block, encoding="utf-8")
        project = load_project(file, beside=file)
        assert project.examined and list(map(str, project.findings)) == []


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if specs(text)])
def test_every_list_of_tasks_is_valid(page):
    assert [str(problem) for spec in specs(PAGES[page]) for problem in check_dag(spec)[1]] == []


@pytest.mark.parametrize("guide", GUIDES)
def test_a_guide_prints_what_it_shows(guide, tmp_path):
    env = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW_")}
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
    commands = []

    def shell(command):
        commands.append(command)
        done = subprocess.run(["bash", "-c", f"exec 2>&1; {command}"], cwd=tmp_path, env=env, stdout=subprocess.PIPE)
        printed = done.stdout.decode()
        # An example of a failure shows the run's last line, which says so.
        assert done.returncode == bool(re.search(r"^\S+: failed$", block, re.MULTILINE)), f"{command}\n{printed}"
        return printed

    saved = []
    for language, block in blocks(PAGES[f"docs/{guide}.md"]):
        if name := file_name(block):
            saved.append(name)
            (tmp_path / name).write_text(block, encoding="utf-8")
        elif language == "console" and re.search(r"^\$ kubedag (run|plan) ", block, re.MULTILINE):
            replay(block, shell)
    assert saved and commands and saved[0] in commands[0], "the guide does not lead with an example that runs"

"""What of the release workflow can be tried without GitHub."""

import os
import shutil
import tomllib

import pytest
import yaml

from .support.environment import ROOT
from .support.programs import for_x86, from_debian
from .support.tools import helm, run

VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
IMAGE = "registry.example.com/some-one/kubedag"
WORKFLOWS = ROOT / ".github/workflows"


def test_the_workflows_and_their_script_pass_lint():
    shellcheck = from_debian("shellcheck")
    run(*for_x86("actionlint", "actionlint"), "-shellcheck", shellcheck, *WORKFLOWS.iterdir())
    run(shellcheck, ".github/package")


def test_nothing_that_may_publish_runs_before_the_tests_and_the_check_of_versions():
    jobs = yaml.safe_load((WORKFLOWS / "release.yaml").read_text())["jobs"]

    def before(name):
        needs = jobs[name].get("needs", [])
        return {job for each in ([needs] if isinstance(needs, str) else needs) for job in {each} | before(each)}

    publishing = {name for name, job in jobs.items() if "write" in job["permissions"].values()}
    assert publishing == {"images", "chart", "wheel"}
    assert all({"package", "test"} <= before(name) for name in publishing)


def test_the_packaged_chart_uses_the_published_images(tmp_path):
    run(".github/package", f"v{VERSION}", IMAGE, tmp_path)
    assert os.listdir(tmp_path / "wheel") == [f"kubedag-{VERSION}-py3-none-any.whl"]
    rendered = helm("template", "kubedag", tmp_path / f"chart/kubedag-{VERSION}.tgz").stdout
    assert f'image: "{IMAGE}:{VERSION}"' in rendered and f'"{IMAGE}-airflow:{VERSION}"' in rendered


@pytest.mark.parametrize(
    ("raised", "complaint"),
    [
        ((), "the chart's version"),
        (("version",), "the chart's appVersion"),
        pytest.param(("version", "appVersion"), "the wheel's version", marks=pytest.mark.slow),
    ],
)
def test_a_version_that_is_not_the_tags_stops_the_release(tmp_path, raised, complaint):
    for name in ".github", "helm":
        shutil.copytree(ROOT / name, tmp_path / name)
    for name in "pyproject.toml", "README.md", "LICENSE", "controller":
        (tmp_path / name).symlink_to(ROOT / name)
    chart = tmp_path / "helm/kubedag/Chart.yaml"
    chart.write_text(yaml.safe_dump(yaml.safe_load(chart.read_text()) | dict.fromkeys(raised, "99.0.0")))
    done = run(tmp_path / ".github/package", "v99.0.0", IMAGE, tmp_path / "dist", check=False)
    assert (done.returncode, done.stderr) == (1, f"error: the tag is v99.0.0, but {complaint} is {VERSION}\n")
    assert not (tmp_path / "dist").exists()

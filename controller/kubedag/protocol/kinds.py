"""The one table of task kinds. Code asks for a kind's traits, and does not compare its name.

A new kind is a row here, a model in resources/kinds.py with its field in resources/task.py, and a runner.
"""

from __future__ import annotations

# Which image a kind runs in.
TASK_IMAGE = "task"  # the one that the task names, or else the install's default
AIRFLOW_IMAGE = "airflow"  # the one that the task names, or else the install's image with Airflow
OWN_IMAGE = "own"  # kubedag's, whatever the task names


class Kind:
    """The attributes are the defaults, which each row of the table overrides."""

    is_in_manifests = True  # false for the work that only the controller asks for
    has_pod = True
    waits = False  # it stays inside the controller, with no pod, until something happens
    has_xcoms = True
    collects_xcoms = True  # unless the task's `xcom` says otherwise
    can_decide = True  # its result can choose a branch or short a circuit
    prints_result = False  # its result is text, which may spell a list or `false`
    is_judged_by_exit_code = False  # as a sensor, it pokes again after a non-zero exit
    is_judged_by_result = False  # as a sensor, it pokes again after a false result
    runs_in_airflow = False  # Airflow's SDK renders its templates and pulls its XComs
    is_from_airflow_file = False  # the file gives its arguments, its callbacks and its timeout, and it sees all secrets
    runs_image_as_is = False  # nothing of ours runs in its container
    uses_code = True  # it starts in the Dag's code, and has the run's workspace
    stores_code = False  # it may upload archives
    is_script = False  # the shell wrapper runs it, and exit code 99 skips it
    calls_function = False  # it calls the user's function, in any image with a Python, so the runner is copied there
    creates_object = False  # it uses the Kubernetes API, and its work goes on when its pod has gone
    takes_turns = False  # its pod can wait for its job, and so be an early or a shared one
    takes_packages = False  # it can have `requirements`
    installs = False  # it runs uv, in any image with a Python, so both the runner and uv are copied there
    can_be_cached = False  # what it reads can be told, and its result can stand for its work
    has_small_result = False  # its result fits in the termination message of `main`, so it needs no sidecar

    runner = ""  # the module whose `run(session)` does the work, unless it is a script or runs its image as it is
    image = TASK_IMAGE
    templates: tuple[str, ...] = ()  # the fields of its model whose strings the controller renders
    typed_templates: tuple[str, ...] = ()  # those of them that take any value, where a lone expression keeps its type
    connection_field = ""  # the field of its model that names the one Connection that it gets
    git_secret_path: tuple[str, ...] = ()  # where its model names the Secret with Git's credentials

    def __init__(self, **traits: bool | str | tuple[str, ...]) -> None:
        if unknown := traits.keys() - vars(Kind).keys():
            raise TypeError(f"a kind has no trait {min(unknown)}")
        vars(self).update(traits)


KINDS = {
    "empty": Kind(has_pod=False, has_xcoms=False, can_decide=False, uses_code=False),
    "bash": Kind(
        takes_turns=True,
        takes_packages=True,
        can_be_cached=True,
        is_script=True,
        prints_result=True,
        is_judged_by_exit_code=True,
    ),
    "python": Kind(
        runner="kubedag.agent.python_task",
        calls_function=True,
        takes_packages=True,
        can_be_cached=True,
        takes_turns=True,
        is_judged_by_result=True,
        templates=("kwargs",),
        typed_templates=("kwargs",),
    ),
    "container": Kind(
        collects_xcoms=False,
        is_judged_by_exit_code=True,
        runs_image_as_is=True,
        can_be_cached=True,
        templates=("command", "args"),
    ),
    "operator": Kind(
        runner="kubedag.airflow.task",
        image=AIRFLOW_IMAGE,
        is_judged_by_result=True,
        runs_in_airflow=True,
        takes_packages=True,
        takes_turns=True,
    ),
    "airflow": Kind(
        runner="kubedag.airflow.task",
        image=AIRFLOW_IMAGE,
        runs_in_airflow=True,
        is_from_airflow_file=True,
        takes_packages=True,
        takes_turns=True,
    ),
    "wait": Kind(
        has_pod=False, waits=True, has_xcoms=False, can_decide=False, uses_code=False, templates=("until", "signal")
    ),
    "trigger": Kind(
        has_pod=False,
        waits=True,
        can_decide=False,
        uses_code=False,
        templates=("dag", "conf", "logicalDate"),
        typed_templates=("conf",),
    ),
    "notify": Kind(
        runner="kubedag.agent.notify",
        image=OWN_IMAGE,
        has_small_result=True,
        can_decide=False,
        uses_code=False,
        templates=("title", "body", "to"),
        connection_field="connection",
    ),
    "resource": Kind(
        runner="kubedag.objects.task", image=OWN_IMAGE, creates_object=True, can_decide=False, uses_code=False
    ),
    "git": Kind(
        runner="kubedag.agent.git",
        image=OWN_IMAGE,
        has_small_result=True,
        is_in_manifests=False,
        uses_code=False,
        stores_code=True,
        git_secret_path=("secret",),
    ),
    "packages": Kind(runner="kubedag.agent.install_job", installs=True, is_in_manifests=False, uses_code=False),
    "airflow_packages": Kind(
        runner="kubedag.agent.install_job", image=AIRFLOW_IMAGE, installs=True, is_in_manifests=False, uses_code=False
    ),
    "sync": Kind(
        runner="kubedag.airflow.sync",
        image=AIRFLOW_IMAGE,
        has_small_result=True,
        is_in_manifests=False,
        stores_code=True,
        git_secret_path=("git", "secret"),
    ),
}

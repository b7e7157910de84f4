"""The one table of task kinds. Code asks for a kind's traits, and does not compare its name."""

from __future__ import annotations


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

    def __init__(self, **traits: bool) -> None:
        if unknown := traits.keys() - vars(Kind).keys():
            raise TypeError(f"a kind has no trait {min(unknown)}")
        vars(self).update(traits)


KINDS = {
    "empty": Kind(has_pod=False, has_xcoms=False, can_decide=False, uses_code=False),
    "bash": Kind(prints_result=True, is_judged_by_exit_code=True),
    "python": Kind(is_judged_by_result=True),
    "container": Kind(collects_xcoms=False, is_judged_by_exit_code=True, runs_image_as_is=True),
    "operator": Kind(is_judged_by_result=True, runs_in_airflow=True),
    "airflow": Kind(runs_in_airflow=True, is_from_airflow_file=True),
    "wait": Kind(has_pod=False, waits=True, has_xcoms=False, can_decide=False, uses_code=False),
    "trigger": Kind(has_pod=False, waits=True, can_decide=False, uses_code=False),
    "notify": Kind(can_decide=False, uses_code=False),
    "git": Kind(is_in_manifests=False, uses_code=False, stores_code=True),
    "sync": Kind(is_in_manifests=False, stores_code=True),
}

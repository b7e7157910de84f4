"""The operators that start work in BigQuery, EMR, Kubernetes and Docker."""

from collections.abc import Iterable
from types import ModuleType
from typing import Any

from kubedag.airflow.library.old_providers.wrapping import around

_BIGQUERY_EXTRAS = ("api_resource_configs", "labels", "location", "priority", "use_legacy_sql")


def configure_bigquery_jobs(module: ModuleType) -> None:
    hook = module.BigQueryHook

    @around(hook, "__init__")
    def init(as_today: Any, self: Any, *args: Any, **kwargs: Any) -> None:
        """The Connection's extras overrode the arguments, except for one that was false."""
        as_today(self, *args, **kwargs if args else {"use_legacy_sql": True} | kwargs)
        for name in _BIGQUERY_EXTRAS:
            setattr(self, name, self._get_field(name) or getattr(self, name))

    # With force_rerun=False, a job's id kept it from running twice for one date. Today it changes with the run's start.
    hook.get_run_after_or_logical_date = lambda _, context: context["logical_date"]
    around(hook, "generate_job_id")(lambda generate, *args, try_number=None, **kwargs: generate(*args, **kwargs))


def wait_for_emr_cluster(module: ModuleType) -> None:
    """A deferrable task waited until its cluster was up, without being asked to."""

    @around(module.EmrCreateJobFlowOperator, "execute")
    def execute(as_today: Any, self: Any, context: Any) -> Any:
        self.wait_for_completion = self.wait_for_completion or self.deferrable
        return as_today(self, context)


def push_nothing_for_failed_pod(module: ModuleType) -> None:
    """Today's operator calls this only for a pod that has failed."""
    around(module.KubernetesPodOperator, "_push_xcom_with_fan_out")(lambda *args, **kwargs: None)


def keep_docker_output_in_chunks(module: ModuleType) -> None:
    """The XCom was the last piece of output that the daemon sent, which can have several lines."""

    @around(module, "fetch_logs")
    def fetch_logs(log_lines: Any, stream: Iterable[Any], log: Any) -> list[str]:
        chunks = []

        def note(chunk: Any) -> Any:
            chunks.append(module.stringify(chunk).rstrip())
            return chunk

        log_lines(map(note, stream), log)
        return chunks

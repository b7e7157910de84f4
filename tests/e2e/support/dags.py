"""Short ways to write the manifests that tests of the operator apply."""

DATE = "2024-03-01T00:00:00Z"
NOTHING = {"id": "nothing", "empty": {}}
# Holds a run of DATE, with no pod, until `open_gate`.
GATE = {"id": "gate", "wait": {"dag": "gate"}}


def manifest(kind, name, **spec):
    return {"apiVersion": "kubedag.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def dag(name, *tasks, **spec):
    return manifest("Dag", name, tasks=list(tasks or [NOTHING]), **spec)


def daily(name, *tasks, until="2024-03-01", **spec):
    """A Dag whose scheduled runs, one a day from DATE, are all due."""
    return dag(name, *tasks, schedule="@daily", startDate="2024-03-01", endDate=until, catchup=True, **spec)


def dag_run(name, of):
    return manifest("DagRun", name, dag=of, logicalDate=DATE)


def core(kind, name, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields}


def connections(**texts):
    return core("Secret", "kubedag-connections", stringData=texts)


def status(resource):
    return (resource or {}).get("status", {})


class Tenant:
    """One namespace, as its user works with it."""

    def __init__(self, kube, namespace):
        self.kube, self.namespace = kube, namespace

    def apply(self, *manifests):
        for each in manifests:
            self.kube.apply(each, self.namespace)

    def get(self, kind, name):
        return self.kube.get(kind, name, self.namespace)

    def delete(self, kind, name):
        self.kube.delete(kind, name, self.namespace)

    def annotate(self, name, **values):
        annotations = {f"kubedag.dev/{key.replace('_', '-')}": value for key, value in values.items()}
        self.kube.patch("Dag", name, self.namespace, {"metadata": {"annotations": annotations}})

    def until(self, kind, name, **fields):
        """Its status, once that has these fields."""
        return status(self.kube.wait_for(kind, name, self.namespace, lambda it: fields.items() <= status(it).items()))

    def condition(self, kind, name, type_, truth="True"):
        found = self.kube.wait_for_condition(kind, name, self.namespace, type_, truth)
        return next(each for each in found["status"]["conditions"] if each["type"] == type_)

    def finished(self, name, kind="DagRun"):
        return status(self.kube.wait_for_condition(kind, name, self.namespace, "Finished"))

    def made_runs(self, of, at_least=0):
        """The DagRuns that the controller made for a Dag, by logical date."""

        def enough():
            runs = self.kube.list("DagRun", self.namespace, f"kubedag.dev/dag={of}")
            return len(runs) >= at_least and [sorted(runs, key=lambda run: run["spec"]["logicalDate"])]

        return self.kube.wait_until(enough, f"{at_least} runs of {of}")[0]

    def made_run(self, of) -> str:
        return self.made_runs(of, at_least=1)[0]["metadata"]["name"]

    def open_gate(self):
        self.apply(dag("gate"), dag_run("gate", "gate"))

    def event(self, reason):
        find = lambda: self.kube.list("Event", self.namespace, fields=f"reason={reason}")  # noqa: E731
        return self.kube.wait_until(find, f"a {reason} event")[0]

    def no_task_pods(self):
        self.kube.wait_until(lambda: not self.kube.list("Pod", self.namespace, "kubedag.dev/task"), "no task pods")

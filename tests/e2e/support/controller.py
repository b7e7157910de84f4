"""The installed controller, as tests see it. A test that disturbs a controller installs its own: see solo.py."""

from .environment import CONTROLLER_LABELS, CONTROLLER_NAMESPACE
from .kube import ApiError, Kube, condition
from .waiting import wait_until

PORTS = {"http": 8080, "tasks": 8081, "metrics": 9090}


class Controller:
    def __init__(self, kube: Kube):
        self.kube = kube

    def pods(self):
        return self.kube.list("Pod", CONTROLLER_NAMESPACE, CONTROLLER_LABELS)

    def leader(self):
        """The leading pod, once there is a ready one."""

        def leading(pod):
            metadata = pod["metadata"]
            is_ready = condition(pod, "Ready").get("status") == "True" and "deletionTimestamp" not in metadata
            return is_ready and metadata["labels"].get("kubedag.dev/leader") == "true"

        return wait_until(lambda: next(filter(leading, self.pods()), None), "a leader")

    def url(self, port="http") -> str:
        """The Service's own address, which this machine reaches in the test cluster."""
        service = self.kube.get("Service", "kubedag", CONTROLLER_NAMESPACE)
        return f"http://{service['spec']['clusterIP']}:{PORTS[port]}"

    def metrics(self) -> str:
        pod = f"{self.leader()['metadata']['name']}:{PORTS['metrics']}"
        return self.kube.request("GET", self.kube.path("Pod", pod, CONTROLLER_NAMESPACE, "proxy/metrics")).text

    def logs(self, lines=60) -> str:
        def tail(pod):
            try:
                return self.kube.logs(pod["metadata"]["name"], CONTROLLER_NAMESPACE, tailLines=lines)
            except ApiError as error:
                return str(error)

        return "\n".join(map(tail, self.pods()))

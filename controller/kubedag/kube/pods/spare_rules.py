"""What a pod that waits for its job may be, so that no task can tell it from one made for the attempt. No I/O."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, replace

import orjson

from kubedag.engine.ports.runtime import Launch
from kubedag.kube.config import Config
from kubedag.kube.pods import names
from kubedag.kube.pods.builder import container_named
from kubedag.protocol.kinds import KINDS
from kubedag.resources.values import ORDINARY_RESOURCES, Json

# Python, its libraries or Airflow read these as they load, which a waiting pod has already done.
_READ_AT_START = re.compile(r"PYTHON|LD_|LC_|LANG|MALLOC_|OPENSSL_|SSL_|AIRFLOW_(?!VAR_|CONN_)|(TZ|HOME|PATH|TMPDIR)$")
# A shell must be able to export it, so it is none of ours or of the shell's own.
_PLAIN_NAME = re.compile(
    r"(?!KUBEDAG_|kd_|BASH|(E?UID|PPID|SHELLOPTS|IFS|OPTIND|RANDOM|SECONDS|LINENO)$)(?a:[^\W\d]\w*)"
)
_MAX_MOVED_CHARACTERS = 30_000  # longer ones stay in the pod, whose limit is then checked

# Any other field may run the user's code, count time, take something from other pods, or be new to us.
_EARLY_SPEC = {
    *("containers", "initContainers", "volumes", "restartPolicy", "securityContext", "enableServiceLinks"),
    *("automountServiceAccountToken", "serviceAccountName", "imagePullSecrets", "terminationGracePeriodSeconds"),
    *("nodeSelector", "tolerations", "affinity", "dnsPolicy", "dnsConfig", "hostAliases", "runtimeClassName"),
}
_EARLY_CONTAINER = {
    "name",
    "image",
    "imagePullPolicy",
    "command",
    "env",
    "resources",
    "securityContext",
    "volumeMounts",
}
_OWN_VOLUMES = (names.TOKEN_VOLUME, names.WORKSPACE_VOLUME)


@dataclass(frozen=True, slots=True)
class Split:
    """A launch, parted into what its pod is built from and the variables that go with the job."""

    pod: Launch
    env: dict[str, str]

    @property
    def key(self) -> Hashable:
        """Equal for launches whose pods would be the same."""
        pod, job = self.pod, self.pod.job
        fields = [job["kind"], job["connections"], job["secretVariables"], pod.image, pod.env, pod.env_from]
        fields += ["salt" in job, job.get("readAtStart")]  # the first gives its sidecar the secrets
        return orjson.dumps([*fields, pod.resources, pod.pod_template, pod.workspace is not None], default=str)


def split(launch: Launch, config: Config) -> Split:
    if not launch.templated_env:
        return Split(launch, {})
    # A layer may set the variable again, or refer to it as $(NAME).
    layers = orjson.dumps([config.pod_defaults, launch.pod_template]).decode()
    is_script = KINDS[launch.job["kind"]].is_script
    moved = {
        name: value
        for name, value in {each["name"]: each.get("value") or "" for each in launch.env}.items()
        if name in launch.templated_env
        and _PLAIN_NAME.fullmatch(name)
        and name not in layers
        and (is_script or not _READ_AT_START.match(name))
        and len(value) <= _MAX_MOVED_CHARACTERS
        and "\0" not in value
    }
    return Split(replace(launch, env=[each for each in launch.env if each["name"] not in moved]), moved)


def make_early(pod: Json, launch: Launch, config: Config) -> bool:
    """False if the pod must wait for its task. Otherwise it is changed so that it pulls nothing that may yet change."""
    spec, kind = pod["spec"], KINDS[launch.job["kind"]]
    main = container_named(spec, names.MAIN)
    assert main
    resources = main.get("resources") or {}
    variables = [each["name"] for each in main["env"]]
    # With a token from podDefaults, an earlier task may change a Secret, which the engine cannot know.
    for_all = config.pod_defaults.get("spec") or {}
    has_no_token = spec.get("automountServiceAccountToken") is False and not (
        for_all.get("automountServiceAccountToken", for_all.get("serviceAccountName"))
    )
    if (
        spec.keys() - _EARLY_SPEC
        or has_other_containers(spec)
        or main.keys() - _EARLY_CONTAINER - {"workingDir"}
        or "podAntiAffinity" in (spec.get("affinity") or {})
        or resources.keys() - {"requests", "limits"}
        or {name for amounts in resources.values() for name in amounts or ()} - set(ORDINARY_RESOURCES)
        or any(set(each.get("valueFrom") or ()) - {"fieldRef", "resourceFieldRef"} for each in main["env"])
        or not all(_is_settled(volume, kind.is_from_airflow_file and has_no_token) for volume in spec["volumes"])
        or any(each["name"] in launch.templated_env for each in launch.env)
        # An earlier task may put there what these point to.
        or (launch.workspace and not kind.is_script and any(map(_READ_AT_START.match, variables)))
        or (launch.workspace and "workingDir" in main)
    ):
        return False
    if "@" in main["image"] or (main["image"] == config.image and main["imagePullPolicy"] != "Always"):
        return True
    tag = main["image"].rpartition("/")[2].partition(":")[2]
    if main.get("imagePullPolicy", "Always" if tag in ("", "latest") else "") == "Always":
        return False
    # An earlier task may yet push this tag. A copy that the node has would be used in any case.
    main["imagePullPolicy"] = "Never"
    return True


def can_be_shared(pod: Json) -> bool:
    """A deadline would strike whichever task happened to run then."""
    return "activeDeadlineSeconds" not in pod["spec"]


def was_changed(pod: Json, config: Config) -> bool:
    """By admission, into an early pod that `make_early` would have refused."""
    main = container_named({"initContainers": [], **pod["spec"]}, names.MAIN) or {}
    is_pulled = main.get("imagePullPolicy") == "Always" and "@" not in main["image"] and main["image"] != config.image
    return is_pulled or has_other_containers(pod["spec"])


def has_other_containers(spec: Json) -> bool:
    return len(spec["containers"]) > 2 or bool(spec.get("initContainers"))


def _is_settled(volume: Json, gets_all_secrets: bool) -> bool:
    """An Airflow task mounts kubedag's two Secrets whether it uses them or not, so for it the engine decides."""
    is_harmless = volume["name"] in _OWN_VOLUMES or bool(volume.keys() & {"emptyDir", "downwardAPI"})
    return is_harmless or (gets_all_secrets and volume["name"].startswith(names.SECRET_VOLUME))

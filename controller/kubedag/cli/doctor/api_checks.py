"""The route to kubedag's API, and what the controller says of itself there."""

import json
from collections.abc import Iterator
from importlib.metadata import version

from kubedag.cli.remote.api import Api
from kubedag.cli.remote.transport import Refused, ThroughCluster, checked
from kubedag.messages import CliError
from kubedag.resources.findings import Finding, State

PATIENCE = 20  # for each request. The API server itself waits 30 s for a pod that is cut off
NO_LEADER = "no controller leads"
_HEALTH_PATIENCE = 60
_ELSEWHERE = "If it is installed elsewhere, pass --controller NAMESPACE/SERVICE"
_BY_INGRESS = "or reach it by its Ingress, with --server"


def route(api: Api, controller: Finding | None) -> Finding:
    api.transport.close()  # on a connection that was kept, a request that gets no answer is tried twice
    try:
        session = json.loads(checked(api.transport.send("GET", "/api/v1/session")))
        user, mode = session["user"], session["mode"]
    except Refused as refusal:
        return Finding("api", State.FAILED, *_diagnosis(api, refusal, controller))
    except (ValueError, LookupError, TypeError):
        return Finding("api", State.FAILED, "what answers there is not kubedag", "Check --server or --controller")
    if mode == "dev":
        raise CliError("doctor checks a cluster, and this is `kubedag dev`. Pass --context")
    return Finding("api", State.OK, f"the controller answers, and knows you as {user}")


def _diagnosis(api: Api, refusal: Refused, controller: Finding | None) -> tuple[str, str]:
    said = str(refusal)
    if not isinstance(api.transport, ThroughCluster):
        return said, "Check the address, the Ingress behind it, and the token in $KUBEDAG_TOKEN"
    install = api.transport.install
    if refusal.reason not in ("NoController", "Unreachable"):
        return f"the controller refuses you: {said}", "Sign in to the cluster again, or see `controller-rights` below"
    if refusal.status == 403:
        fix = f"Add one of your groups to the chart's rbac.proxyGroups, {_BY_INGRESS}. {_ELSEWHERE}"
        return f"you have no right to services/proxy for {install}", fix
    if refusal.status == 404:
        return f"there is no kubedag at {install}", f"Install the chart. {_ELSEWHERE}"
    if "no endpoints" in said:
        look = f"Have an administrator run `kubedag doctor`, or see: kubectl get pods -n {install.partition('/')[0]}"
        is_explained = controller and controller.state is State.FAILED
        return f"{NO_LEADER} at {install}", "See `controller` above" if is_explained else look
    why = f"no answer in {PATIENCE} s" if "timed out" in said else said.partition("does not answer: ")[2] or said
    fix = f"Open the controller's port 10250 to the control plane, in firewalls and NetworkPolicies, {_BY_INGRESS}"
    return f"Kubernetes answers, but cannot reach the controller's pod: {why}", fix


def from_controller(api: Api) -> Iterator[Finding]:
    api.transport.close()
    api.transport.timeout = _HEALTH_PATIENCE
    try:
        health = api.get(api.path("health"))
    except Refused as refusal:
        if refusal.status == 404:
            yield Finding("version", State.WARNING, "the controller is older than this command", "Upgrade the chart")
        elif refusal.status == 0 or refusal.status >= 500:
            fix = "Try again, and then see the controller's log"
            yield Finding("version", State.FAILED, f"the controller does not tell its health: {refusal}", fix)
        else:
            yield Finding("version", State.NOT_CHECKED, str(refusal))
        return
    finally:
        api.transport.close()
        api.transport.timeout = PATIENCE
    if (theirs := health["version"]) == (own := version("kubedag")):
        yield Finding("version", State.OK, f"this command and the controller are both {own}")
    else:
        fix = f"Upgrade the older one, or run: pip install kubedag=={theirs}"
        yield Finding("version", State.WARNING, f"this command is {own}, and the controller is {theirs}", fix)
    for each in health["findings"]:
        yield Finding(each["check"], State(each["state"]), each["message"], each["fix"])

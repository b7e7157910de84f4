"""How the install is doing, for `kubedag doctor`."""

from fastapi import APIRouter, Request

from kubedag.resources.access import Refusal, Right
from kubedag.resources.findings import Finding, State, of_watching
from kubedag.web.host import Host
from kubedag.web.models.health import Health
from kubedag.web.request_context import CurrentRequest, Namespace
from kubedag.web.routes import NAMESPACE

router = APIRouter()


@router.get(NAMESPACE + "/health")
async def get_health(request: Request, context: CurrentRequest, namespace: Namespace) -> Health:
    """It also answers for a namespace that is not served, and says why that is."""
    await context.need_only_right(Right("list", "dags", namespace))
    findings = [await _is_served(context.host, namespace), *await context.host.findings(context.who, namespace)]
    return Health(version=request.app.version, findings=findings)


async def _is_served(host: Host, namespace: str) -> Finding:
    try:
        await host.admit(namespace)
    except Refusal as refusal:
        if refusal.reason == "NotManaged":
            return of_watching(namespace, False)
        if refusal.status == 503:  # as when the database is full, which another finding tells
            return Finding("namespace", State.NOT_CHECKED, str(refusal))
        return Finding("namespace", State.FAILED, str(refusal), "An administrator has to do as that says")
    return of_watching(namespace, True)

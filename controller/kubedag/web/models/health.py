"""What the controller has checked of its own install."""

from kubedag.resources.findings import Finding
from kubedag.web.models.base import Answer


class Health(Answer):
    version: str
    findings: list[Finding]

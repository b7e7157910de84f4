"""The cluster's side of the API: who a caller is, what RBAC allows them, and the objects that they edit."""

PROOF_PREFIX = "x509."  # marks a token that is the proof of a client certificate
TOKEN_AUDIENCE = "kubedag"

"""The Git commit that a Dag or its code came from, with nothing in it that may be a credential."""

from collections.abc import Mapping

from kubedag.resources.addresses import without_credentials
from kubedag.resources.values import GROUP, Json

COMMIT_ANNOTATION = f"{GROUP}/commit"
REPOSITORY_ANNOTATION = f"{GROUP}/repository"
_LONGEST = 300


def commit_at(commit: str, url: str | None) -> Json:
    repository = url and without_credentials(url)
    return {"id": commit[:_LONGEST], "repository": repository and repository[:_LONGEST]}


def commit_in(annotations: object) -> Json | None:
    """The one that a Dag's annotations name."""
    given = annotations if isinstance(annotations, Mapping) else {}
    commit, url = (str(given.get(key) or "").strip() for key in (COMMIT_ANNOTATION, REPOSITORY_ANNOTATION))
    return commit_at(commit, url or None) if commit else None


def annotations_of(commit: Json) -> dict[str, str]:
    pairs = (COMMIT_ANNOTATION, commit["id"]), (REPOSITORY_ANNOTATION, commit["repository"])
    return {key: value for key, value in pairs if value}

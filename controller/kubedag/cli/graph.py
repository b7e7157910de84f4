"""`kubedag graph`: a picture of a Dag, or of how the Dags in a folder depend on each other."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from kubedag.airflow.options import CompileOptions
from kubedag.cli.common import DagOption, PathArgument, print_json
from kubedag.cli.loading import with_loading_options
from kubedag.cli.pictures import DepthOption, Picture, PictureOption, print_dependencies, print_picture
from kubedag.messages import CliError

if TYPE_CHECKING:
    from kubedag.project.loading import Project

_SINGLE = (Picture.SVG, Picture.MERMAID)


@with_loading_options
def graph(
    path: PathArgument,
    dag: DagOption = None,
    across: Annotated[bool, typer.Option("--across", help="Draw how the Dags depend on each other.")] = False,
    depth: DepthOption = None,
    *,
    options: CompileOptions,
    output: PictureOption = Picture.TEXT,
) -> None:
    """Draw a Dag in the terminal, or as SVG or Mermaid."""
    from kubedag.drawing.shape import steps_of
    from kubedag.project.loading import require_dags
    from kubedag.resources.values import listed

    if depth and not (across and dag):
        raise CliError("--depth needs --across and --dag")
    project = require_dags(path, dag, options._replace(scheduling=False, for_pods=False), lints=False)
    dags = project.dags
    if across:
        return _across(project, dag is not None, depth, output)
    if len(dags) > 1 and output in _SINGLE:
        raise CliError(f"a picture shows one Dag. Choose with --dag: {listed([each.name for each in dags[:20]], 'or')}")
    for index, each in enumerate(dags):
        if output is Picture.JSON:
            print_json({"dag": each.name, "tasks": steps_of(each.spec)})
        else:
            print(end="\n" * bool(index))
            print_picture(steps_of(each.spec), each.name, output)
    return None


def _across(project: "Project", is_around_one: bool, depth: int | None, output: Picture) -> None:
    """A graph for each namespace, since no dependency leaves one."""
    from kubedag.core.dependencies import Member, dependencies_of, references_of
    from kubedag.local.session import namespace_of
    from kubedag.resources.values import listed

    wanted = {namespace_of(each.manifest.body): each.name if is_around_one else None for each in project.dags}
    if len(wanted) > 1 and output in _SINGLE:
        raise CliError(f"a picture shows one namespace, and these Dags are in {listed(sorted(wanted))}")
    for index, (namespace, dag) in enumerate(sorted(wanted.items())):
        members = {
            each.name: Member(each.spec.dag_id or each.name, references_of(each.spec))
            for each in project.all_dags
            if namespace_of(each.manifest.body) == namespace
        }
        found = dependencies_of(members, dag, depth)
        if output is Picture.JSON:
            print_json({"namespace": namespace} | asdict(found))
        else:
            print(end="\n" * bool(index))
            print_dependencies(found, namespace, dag, output, {})

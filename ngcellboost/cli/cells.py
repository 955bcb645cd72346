"""Commands that take a brain from its sections to a table of cells."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from ngcellboost.cli.app import AsJson, BrainName, Marker, Scheduler, Workers, app, open_project
from ngcellboost.cli.labels import OutputCounting, OutputFormat
from ngcellboost.errors import InputError
from ngcellboost.project.names import SIGNAL


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to put it.")] = Path(
        "ngcellboost-demo"
    ),
    serve: Annotated[bool, typer.Option(help="Open the review when it is ready.")] = True,
) -> None:
    """Make a small synthetic brain, find its cells, and open the review."""
    from ngcellboost.workflows.demo import BRAIN, make_demo

    project = make_demo(folder, structures=True)
    if serve:
        from ngcellboost.sidecar import server

        server.serve(project, open_browser=True, brain=BRAIN)


@app.command()
def detect(
    context: typer.Context,
    brain: Annotated[str | None, typer.Argument(metavar="[BRAIN]", help="Every brain by default.")] = None,
    preset: Annotated[
        Literal["default", "paper"] | None,
        typer.Option(help="The recipe; the current detector's by default."),
    ] = None,
    cell_diameter: Annotated[
        float | None, typer.Option(metavar="UM", help="A rough cell diameter. It is saved in the settings.")
    ] = None,
    skip: Annotated[
        str | None, typer.Option(metavar="N,N|none", help="Sections to leave out, from now on.")
    ] = None,
    marker: Marker = SIGNAL,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Bring candidates, scores and layers up to date."""
    from ngcellboost.workflows.detect import detect, set_cell_diameter
    from ngcellboost.workflows.jobs import Runner

    try:
        skipped = (
            None if skip is None else [] if skip == "none" else [int(number) for number in skip.split(",")]
        )
    except ValueError:
        raise InputError(
            f"--skip cannot be {skip}: give section numbers with commas between, or none."
        ) from None
    if cell_diameter is not None:
        set_cell_diameter(open_project(context), brain, marker, cell_diameter)
    detect(
        open_project(context),
        brain,
        marker=marker,
        preset=preset,
        skip=skipped,
        runner=Runner(workers, scheduler),
    )


@app.command()
def export(
    context: typer.Context,
    brain: BrainName,
    file: Annotated[Path, typer.Argument(help="The file to write; its ending gives the format.")],
    candidates: Annotated[
        bool, typer.Option("--candidates", help="Write every candidate, with its features.")
    ] = False,
    format: OutputFormat = None,
    z: OutputCounting = None,
    marker: Marker = SIGNAL,
) -> None:
    """Write a brain's cells, one row for each."""
    from ngcellboost.workflows.export import export

    export(open_project(context), brain, file, marker=marker, candidates=candidates, format=format, z=z)


@app.command()
def status(
    context: typer.Context,
    as_json: AsJson = False,
    files: Annotated[bool, typer.Option("--files", help="List which file became which section.")] = False,
) -> None:
    """Say where the project stands, and what to do next."""
    from ngcellboost.cli.status_text import status_lines
    from ngcellboost.workflows.status import project_status

    found = project_status(open_project(context))
    print(json.dumps(asdict(found), indent=1) if as_json else "\n".join(status_lines(found, files)))

"""Commands that move labels in and out of the store."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ngcellboost.cli.app import BrainName, Marker, app, open_project
from ngcellboost.errors import InputError
from ngcellboost.project.names import SIGNAL

labels = typer.Typer(no_args_is_help=True, help="Import and export what people have said.")
app.add_typer(labels, name="labels")


class PointClass(StrEnum):
    cell = "cell"
    not_cell = "not-cell"


@labels.command("import")
def import_file(
    context: typer.Context,
    brain: BrainName,
    file: Annotated[Path, typer.Argument(help="A file of points.")],
    annotator: Annotated[str | None, typer.Option(metavar="NAME", help="Who made the points.")] = None,
    point_class: Annotated[PointClass | None, typer.Option("--as", help="What all the points are.")] = None,
    complete: Annotated[
        bool, typer.Option("--complete", help="The file lists every cell of the sections that it touches.")
    ] = False,
    machine: Annotated[
        bool, typer.Option("--machine", help="Another program's detections: never verdicts.")
    ] = False,
    marker: Marker = SIGNAL,
) -> None:
    """Store a file's points as labels."""
    from ngcellboost.workflows.import_labels import import_labels

    if annotator is None:
        raise InputError("Labels are kept under the name of whoever made them: give --annotator NAME.")
    is_cell = None if point_class is None else point_class is PointClass.cell
    import_labels(
        open_project(context),
        brain,
        file,
        annotator,
        is_cell=is_cell,
        complete=complete,
        machine=machine,
        marker=marker,
    )

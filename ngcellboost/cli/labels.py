"""Commands that move labels in and out of the store."""

import json
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from ngcellboost.cli.app import AsJson, BrainName, Marker, app, open_project
from ngcellboost.errors import InputError
from ngcellboost.formats.choices import Counting, Decimal, Format, Meaning, Units
from ngcellboost.project.names import SIGNAL

labels = typer.Typer(no_args_is_help=True, help="Import and export what people have said.")
app.add_typer(labels, name="labels")

OutputFormat = Annotated[
    Format | None,
    typer.Option(metavar="NAME", help=f"{', '.join(Format)}; what the file's ending says by default."),
]
OutputCounting = Annotated[
    Counting | None,
    typer.Option("--z", help="Write z as the section's number, or its place in a stack from 0 or from 1."),
]


class PointClass(StrEnum):
    cell = "cell"
    not_cell = "not-cell"


def _mending(*names: str, **options: Any) -> Any:
    return typer.Option(*names, rich_help_panel="When a message asks for them", **options)


@labels.command("import")
def import_file(
    context: typer.Context,
    brain: BrainName,
    file: Annotated[
        str, typer.Argument(help="A file of points, a Neuroglancer link, or an exported history.")
    ],
    annotator: Annotated[str | None, typer.Option(metavar="NAME", help="Who made the points.")] = None,
    point_class: Annotated[PointClass | None, typer.Option("--as", help="What all the points are.")] = None,
    classes: Annotated[
        list[str] | None,
        typer.Option(
            "--class", metavar="NAME=WHAT", help=f"What a class, type or layer is: {', '.join(Meaning)}."
        ),
    ] = None,
    complete: Annotated[
        bool, typer.Option("--complete", help="The file lists every cell of the sections that it touches.")
    ] = False,
    machine: Annotated[
        bool, typer.Option("--machine", help="Another program's detections: never verdicts.")
    ] = False,
    marker: Marker = SIGNAL,
    swap_xy: Annotated[bool, _mending("--swap-xy", help="The file's x is y, and its y is x.")] = False,
    units: Annotated[Units | None, _mending(help="The unit of x and y.")] = None,
    scale: Annotated[float, _mending(metavar="N", help="Drawn on an image N times smaller.")] = 1.0,
    section: Annotated[int | None, _mending(metavar="N", help="All the points lie in this section.")] = None,
    z: Annotated[
        Counting | None,
        _mending("--z", help="z is the section's number, or its place in a stack from 0 or from 1."),
    ] = None,
    section_offset: Annotated[int, _mending(metavar="N", help="Add this to every z.")] = 0,
    stack_channels: Annotated[
        int, _mending(min=1, metavar="N", help="Fiji's hyperstack had N channels.")
    ] = 1,
    columns: Annotated[
        str | None, _mending(metavar="NAMES", help="A table's columns in their order, such as -,y,x,section.")
    ] = None,
    decimal: Annotated[Decimal | None, _mending(help="A table's decimal mark.")] = None,
    format: Annotated[
        Format | None,
        _mending(metavar="NAME", help="cell-counter, cellfinder or qupath, if the file is unclear."),
    ] = None,
    skip_outside: Annotated[
        bool, _mending("--skip-outside", help="Leave out points outside their section.")
    ] = False,
    as_given: Annotated[
        bool, _mending("--as-given", help="Take points that look misplaced or mixed.")
    ] = False,
) -> None:
    """Store a file's points as labels: all of them, or none."""
    from ngcellboost.workflows.import_labels import import_labels
    from ngcellboost.workflows.point_positions import Reading

    meanings = {}
    for said in classes or ():
        name, _, meaning = said.rpartition("=")
        if not name or meaning.strip() not in set(Meaning):
            raise InputError(f"--class cannot be {said}: write NAME= and one of {', '.join(Meaning)}.")
        meanings[name] = Meaning(meaning.strip())
    reading = Reading(
        format=format,
        columns=columns.split(",") if columns else None,
        decimal=decimal,
        units=units,
        scale=scale,
        swap_xy=swap_xy,
        z=z,
        stack_channels=stack_channels,
        section=section,
        section_offset=section_offset,
        skip_outside=skip_outside,
        as_given=as_given,
    )
    import_labels(
        open_project(context),
        brain,
        file,
        annotator,
        is_cell=None if point_class is None else point_class is PointClass.cell,
        classes=meanings,
        complete=complete,
        machine=machine,
        marker=marker,
        reading=reading,
    )


@labels.command("export")
def export_file(
    context: typer.Context,
    brain: BrainName,
    file: Annotated[Path, typer.Argument(help="The file to write.")],
    format: OutputFormat = None,
    annotator: Annotated[str | None, typer.Option(metavar="NAME", help="Only this one's labels.")] = None,
    z: OutputCounting = None,
    marker: Marker = SIGNAL,
) -> None:
    """Write the whole history as a .csv; or, in another format or with --format, the labels that stand."""
    from ngcellboost.workflows.export_labels import export_labels

    export_labels(open_project(context), brain, file, format=format, annotator=annotator, marker=marker, z=z)


@labels.command()
def imports(context: typer.Context, brain: BrainName, as_json: AsJson = False) -> None:
    """List the files that have been imported, each with its id."""
    from ngcellboost.workflows.imports import list_imports

    found = list_imports(open_project(context), brain)
    lines = [
        f"{one.id}  {one.imported_at[:10]}  {one.file}: {one.labels:,} labels by {one.annotator}"
        + "".join(f", {word}" for word in ("machine", "complete", "withdrawn") if getattr(one, word))
        for one in found
    ]
    print(json.dumps(list(map(asdict, found)), indent=1) if as_json else "\n".join(lines) or "No imports.")


@labels.command()
def withdraw(
    context: typer.Context,
    brain: BrainName,
    which: Annotated[str, typer.Argument(metavar="IMPORT", help="Its id, or its file's name.")],
) -> None:
    """Take an import back. The history keeps it, and the file can be imported again."""
    from ngcellboost.workflows.imports import withdraw_import

    withdraw_import(open_project(context), brain, Path(which).name)

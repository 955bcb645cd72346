"""Commands that find brain structures from the shapes of their cells."""

import getpass
import json
from pathlib import Path
from typing import Annotated

import typer

from ngcellboost.cli.app import AsJson, BrainName, Scheduler, Workers, app, open_project
from ngcellboost.errors import InputError
from ngcellboost.structures.roles import Role

structures = typer.Typer(no_args_is_help=True, help="Find brain structures from the shapes of their cells.")
app.add_typer(structures, name="structures")


def _numbers(text: str, option: str, form: str) -> list[float]:
    try:
        return [float(part) for part, _ in zip(text.split(","), form.split(","), strict=True)]
    except ValueError:
        raise InputError(f"{option} cannot be {text}: write it as {form}.") from None


@structures.command("import")
def import_file(
    context: typer.Context,
    brain: BrainName,
    file: Annotated[Path, typer.Argument(help="A GeoJSON file, or a folder with one for each section.")],
    annotator: Annotated[
        str | None, typer.Option(metavar="NAME", help="Who drew them; your login name by default.")
    ] = None,
    section: Annotated[
        int | None, typer.Option(metavar="N", help="The section that they are all in.")
    ] = None,
    role: Annotated[
        Role | None, typer.Option("--as", help="What they all are; structures by default.")
    ] = None,
) -> None:
    """Store outlines as labels."""
    from ngcellboost.workflows.structures.outlines import import_outlines

    import_outlines(
        open_project(context), brain, file, annotator or getpass.getuser(), section=section, role=role
    )


@structures.command()
def train(
    context: typer.Context,
    reference: Annotated[
        str | None, typer.Option(metavar="BRAIN", help="The brain that the others are aligned to.")
    ] = None,
    also: Annotated[
        str | None,
        typer.Option("--detect", metavar="BRAIN", help="Then map this brain, even if it has no maps yet."),
    ] = None,
    as_json: AsJson = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Train a classifier for each outlined structure, and say how well it does on held-out tiles."""
    from ngcellboost.workflows.jobs import Runner
    from ngcellboost.workflows.structures.train import train_structures

    trained = train_structures(
        open_project(context), reference=reference, also=also, runner=Runner(workers, scheduler)
    )
    if as_json:
        print(
            trained.record.model_dump_json(
                indent=1, exclude={"outlines": True, "structures": {"__all__": {"columns"}}}
            )
        )
        return
    width = max(map(len, trained.names))
    for one in trained.record.structures:
        print(f"{one.name:{width}}  {one.held_out_text}")


@structures.command()
def detect(
    context: typer.Context, brain: BrainName, workers: Workers = None, scheduler: Scheduler = None
) -> None:
    """Bring the somata, the probability maps and the proposed outlines up to date."""
    from ngcellboost.workflows.jobs import Runner
    from ngcellboost.workflows.structures.detect import detect_structures

    detect_structures(open_project(context), brain, runner=Runner(workers, scheduler))


@structures.command()
def explain(
    context: typer.Context,
    brain: BrainName,
    name: Annotated[str, typer.Argument(help="The structure.")],
    at: Annotated[str | None, typer.Option(metavar="X,Y,SECTION", help="Explain one spot.")] = None,
    as_json: AsJson = False,
) -> None:
    """Say which cells set a structure apart, or speak for and against it at one spot."""
    from ngcellboost.workflows.structures.explain import explain_structure

    spot = None
    if at is not None:
        x, y, section = _numbers(at, "--at", "X,Y,SECTION")
        if not section.is_integer():
            raise InputError(f"--at cannot be {at}: a section has a whole number.")
        spot = x, y, int(section)
    explained = explain_structure(open_project(context), brain, name, spot)
    if as_json:
        print(json.dumps(explained.summary()))
        return
    if explained.probability is not None:
        print(f"This is {name} with a probability of {explained.probability:.0%}.")
    print(f"Log odds  {'For (+) and against (-)' if spot else f'What sets {name} apart'}")
    for reason in explained.reasons:
        print(f"{reason.weight:+8.2f}  {reason.sentence}.")


@structures.command()
def export(
    context: typer.Context,
    brain: BrainName,
    file: Annotated[
        Path, typer.Argument(help="A .csv file for the maps, or a .geojson file for the outlines.")
    ],
    least: Annotated[
        float,
        typer.Option("--min-probability", min=0, max=1, metavar="P", help="Leave out less probable tiles."),
    ] = 0.0,
    proposals: Annotated[
        bool, typer.Option("--proposals", help="Add the outlines that nobody has judged.")
    ] = False,
) -> None:
    """Write each structure's probability at each tile, or the outlines."""
    from ngcellboost.workflows.structures.export import export_structures

    export_structures(open_project(context), brain, file, least=least, proposals=proposals)


@structures.command()
def somata(
    context: typer.Context,
    brain: BrainName,
    file: Annotated[Path, typer.Argument(help="The CSV file to write.")],
    section: Annotated[int | None, typer.Option(metavar="N", help="Only this section.")] = None,
    box: Annotated[str | None, typer.Option(metavar="X0,Y0,X1,Y1", help="Only this area, in pixels.")] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Write every soma of the counterstain with its 20 features. It needs no outlines."""
    from ngcellboost.workflows.jobs import Runner
    from ngcellboost.workflows.structures.features import export_somata

    corners = None if box is None else _numbers(box, "--box", "X0,Y0,X1,Y1")
    export_somata(
        open_project(context), brain, file, section=section, box=corners, runner=Runner(workers, scheduler)
    )


@structures.command()
def landmarks(
    context: typer.Context,
    brain: BrainName,
    file: Annotated[Path, typer.Argument(help="A .csv file for the centres, or with --to a .json file.")],
    target: Annotated[
        str | None, typer.Option("--to", metavar="BRAIN", help="Write the affine transform to this brain.")
    ] = None,
) -> None:
    """Write the structures' centres, or the transform that they give between two aligned stacks."""
    from ngcellboost.workflows.structures.landmarks import export_landmarks

    export_landmarks(open_project(context), brain, file, target=target)


@structures.command()
def report(
    context: typer.Context,
    brain: BrainName,
    file: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="In the project's reports by default."),
    ] = None,
) -> None:
    """Write one page with the ROC curves, the maps, the explanations and the shape space."""
    from ngcellboost.workflows.structures.report import write_structures_report

    print(write_structures_report(open_project(context), brain, file))

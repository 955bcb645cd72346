"""Commands that train detectors and manage their generations."""

from pathlib import Path
from typing import Annotated

import typer

from ngcellboost.cli.app import Marker, Scheduler, Workers, app, open_project
from ngcellboost.project.names import SIGNAL

detectors = typer.Typer(no_args_is_help=True, help="List, choose, export and import detector generations.")
app.add_typer(detectors, name="detectors")

Generation = Annotated[str, typer.Argument(help="Such as G2.")]


@app.command()
def train(
    context: typer.Context,
    recalibrate: Annotated[
        bool,
        typer.Option(
            "--recalibrate", help="Learn the average cell and the segmentation anew. Reads the pixels."
        ),
    ] = False,
    marker: Marker = SIGNAL,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Make the next detector from every brain's labels, and rescore."""
    from ngcellboost.workflows.generations import describe
    from ngcellboost.workflows.jobs import Runner
    from ngcellboost.workflows.train import train

    detector = train(
        open_project(context), marker=marker, recalibrate=recalibrate, runner=Runner(workers, scheduler)
    )
    print(detector.name, *describe(detector), sep="\n  ")


@detectors.command("list")
def list_generations(context: typer.Context) -> None:
    """Show each generation's held-out figures, and the review that other error rates would cost."""
    from ngcellboost.project.detectors import current_names
    from ngcellboost.workflows.generations import describe, generations

    project = open_project(context)
    for detector in generations(project):
        current = ", current" if detector.name in current_names(project).values() else ""
        print(f"{detector.name} ({detector.record.marker}{current})", *describe(detector), sep="\n  ")


@detectors.command()
def use(
    context: typer.Context, generation: Generation, workers: Workers = None, scheduler: Scheduler = None
) -> None:
    """Make a generation current, and rescore with it."""
    from ngcellboost.workflows.generations import use_generation
    from ngcellboost.workflows.jobs import Runner

    use_generation(open_project(context), generation, Runner(workers, scheduler))


@detectors.command("export")
def export_generation(context: typer.Context, generation: Generation, file: Path) -> None:
    """Write a generation as one file, for another lab."""
    from ngcellboost.workflows.generations import export_detector

    export_detector(open_project(context), generation, file)


@detectors.command("import")
def import_generation(
    context: typer.Context,
    file: Path,
    marker: Marker = SIGNAL,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Take in another lab's detector as the next generation, and rescore with it."""
    from ngcellboost.workflows.generations import import_detector, use_generation
    from ngcellboost.workflows.jobs import Runner

    project = open_project(context)
    print(
        use_generation(project, import_detector(project, file, marker).name, Runner(workers, scheduler)).name
    )

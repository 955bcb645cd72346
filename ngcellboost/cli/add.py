"""The command that takes a brain's sections in."""

from typing import Annotated

import typer

from ngcellboost.cli.app import BrainName, Scheduler, Workers, app
from ngcellboost.errors import InputError
from ngcellboost.project.names import COUNTERSTAIN, SIGNAL


@app.command()
def add(
    context: typer.Context,
    brain: BrainName,
    signal: Annotated[
        str | None, typer.Option(metavar="SRC", help="The channel with the marked cells.")
    ] = None,
    counterstain: Annotated[
        str | None, typer.Option(metavar="SRC", help="The channel with every cell.")
    ] = None,
    channel: Annotated[list[str] | None, typer.Option(metavar="NAME=SRC", help="A further channel.")] = None,
    pixel_size: Annotated[float | None, typer.Option(metavar="UM", help="The width of a pixel.")] = None,
    section_spacing: Annotated[
        str | None,
        typer.Option(metavar="UM|none", help="From one section number to the next; none if unrelated."),
    ] = None,
    dark_cells: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="This channel has dark cells on white.")
    ] = None,
    bright_cells: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="This channel has bright cells on black.")
    ] = None,
    in_order: Annotated[
        bool,
        typer.Option("--in-order", help="Number the sections by the files' order, not by their numbers."),
    ] = False,
    pair_in_order: Annotated[
        bool, typer.Option("--pair-in-order", help="Pair the channels' files by their order.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check the files, say what was understood, and write nothing.")
    ] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Turn a brain's sections into a volume. The first `add` makes the project.

    SRC is a folder, a quoted pattern, a stack or a volume. SRC#2, SRC#GFP or SRC#green is one of its channels.
    """
    from ngcellboost.workflows.add import plan_brain, store_brain
    from ngcellboost.workflows.jobs import Runner

    sources = {name: source for name, source in ((SIGNAL, signal), (COUNTERSTAIN, counterstain)) if source}
    for named in channel or []:
        name, _, source = named.partition("=")
        if not source or name in sources:
            raise InputError(f"--channel {named} does not give a new channel: write it as NAME=SRC.")
        sources[name] = source
    try:
        spacing = (
            None if section_spacing is None or section_spacing.lower() == "none" else float(section_spacing)
        )
    except ValueError:
        raise InputError(
            f"--section-spacing cannot be {section_spacing}: give micrometres, or none."
        ) from None
    if both := set(dark_cells or ()) & set(bright_cells or ()):
        raise InputError(f"The cells of {min(both)} cannot be both dark and bright: drop one option.")
    plan = plan_brain(
        context.obj,
        brain,
        sources,
        pixel_size_um=pixel_size,
        section_spacing_um="none" if section_spacing and spacing is None else spacing,
        dark_cells=dict.fromkeys(dark_cells or (), True) | dict.fromkeys(bright_cells or (), False),
        in_order=in_order,
        pair_in_order=pair_in_order,
    )
    print(plan.summary, flush=True)
    if not dry_run:
        store_brain(plan, Runner(workers, scheduler))

"""The root command, the options that commands share, and how errors end the program.

A command imports its workflow inside its body, so that `--help` loads none of them.
"""

import atexit
import errno
import gc
import io
import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ngcellboost.errors import NgcellboostError

if TYPE_CHECKING:
    from ngcellboost.project.folder import Project

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

BrainName = Annotated[str, typer.Argument(metavar="BRAIN", help="The brain's name.")]
Marker = Annotated[str, typer.Option(metavar="NAME", help="The channel whose cells are sought.")]
Workers = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Cores to use; all of them by default.")
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run the sections on a Dask cluster.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@app.callback()
def root(
    context: typer.Context,
    folder: Annotated[Path, typer.Option("-C", metavar="PROJECT", help="The project's folder.")] = Path(),
) -> None:
    """Find, review and count marked neurons in whole-brain images. Try `ngcellboost demo`."""
    context.obj = folder


def open_project(context: typer.Context) -> "Project":
    from ngcellboost.project.folder import Project

    return Project.open(context.obj)


def main() -> None:
    # Importing makes a million objects and no garbage. Searching them costs a fifth of a short command.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Output that Windows redirects has a legacy encoding, which lacks the letters of many names.
        sys.stdout.reconfigure(errors="backslashreplace")
    messages = logging.getLogger("ngcellboost")
    messages.addHandler(logging.StreamHandler())
    messages.setLevel(logging.INFO)
    try:
        app(prog_name="ngcellboost")
    except NgcellboostError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            sys.exit(
                "Error: The disk is full: free some space and run the same command again; nothing was lost."
            )
        sys.exit(f"Error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}.")

"""Commands that open the review, and say who may take part in it."""

import json
import sys
from typing import Annotated

import typer

from ngcellboost.cli.app import AsJson, app, open_project

annotators = typer.Typer(no_args_is_help=True, help="Invite, list and revoke annotators.")
app.add_typer(annotators, name="annotators")

Name = Annotated[str, typer.Argument(help="The name that their labels are kept under.")]


@app.command()
def serve(
    context: typer.Context,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="By default the one in the settings, or the next free one."),
    ] = None,
    annotator: Annotated[
        str | None, typer.Option(metavar="NAME", help="Whom the link signs in; your login name by default.")
    ] = None,
    browser: Annotated[
        bool, typer.Option(help="Open the link in a browser, if this machine has a screen.")
    ] = True,
) -> None:
    """Serve the review, and print a link that signs you in."""
    from ngcellboost.sidecar import server

    server.serve(open_project(context), host, port, open_browser=browser, annotator=annotator)


@annotators.command("add")
def add_annotator(context: typer.Context, name: Name) -> None:
    """Print a personal invitation. It replaces their last one."""
    from ngcellboost.labels.store import LabelStore
    from ngcellboost.workflows.annotators import invite, sign_in_link, usual_address

    project = open_project(context)
    with LabelStore(project.labels_url) as store:
        token = invite(store, name)
    print(
        f"Send this to {name} alone. It works until you revoke it, and cannot be shown again:",
        file=sys.stderr,
    )
    print(sign_in_link(usual_address(project), token))


@annotators.command("list")
def show_annotators(context: typer.Context, as_json: AsJson = False) -> None:
    """Show who has labelled, and who can sign in."""
    from ngcellboost.labels.store import LabelStore
    from ngcellboost.workflows.annotators import list_annotators

    with LabelStore(open_project(context).labels_url) as store:
        found = list_annotators(store)
    if as_json:
        print(json.dumps([vars(one) for one in found], indent=1))
        return
    if not found:
        print(
            "There is no annotator yet: invite one with `ngcellboost annotators add NAME`.", file=sys.stderr
        )
    for one in found:
        access = "a program" if one.machine else "can sign in" if one.has_access else "cannot sign in"
        print(f"{one.name:{max(len(other.name) for other in found)}}  {one.labels:>9,} labels  {access}")


@annotators.command("revoke")
def revoke_annotator(context: typer.Context, name: Name) -> None:
    """Shut someone out at once. Their labels stay."""
    from ngcellboost.labels.store import LabelStore
    from ngcellboost.workflows.annotators import revoke

    with LabelStore(open_project(context).labels_url) as store:
        revoke(store, name)
    print(f"{name} is signed out, and their invitation and read-only links have ended.", file=sys.stderr)

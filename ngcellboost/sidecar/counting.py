"""A brain's report, the places that it links to, and whether a task's answer is clear."""

from flask import Blueprint, current_app, redirect, request
from flask.typing import ResponseReturnValue

from ngcellboost.sidecar.context import bench, subject, to_root
from ngcellboost.workflows.counting.outlook import Outlook
from ngcellboost.workflows.counting.places import Place, view_at
from precomputed.states import state_url

routes = Blueprint("counting", __name__)
routes.record_once(lambda setup: setup.app.extensions.update(outlook=Outlook()))


@routes.get("/report/<brain>")
def report(brain: str) -> str:
    from ngcellboost.workflows.counting.report import brain_report  # Matplotlib would slow every start.

    return brain_report(bench(), brain, subject(brain).marker).page(to_root())


@routes.get("/at/<brain>")
def place(brain: str) -> ResponseReturnValue:
    asked = Place.model_validate(request.args.to_dict())
    state = view_at(bench(), brain, asked)
    return redirect(state_url(f"{to_root()}v/{brain}?marker={asked.marker}", state))


@routes.get("/api/tasks/<uid>/outlook")
def outlook(uid: str) -> dict[str, str]:
    return {"outlook": current_app.extensions["outlook"].of(bench(), uid)}

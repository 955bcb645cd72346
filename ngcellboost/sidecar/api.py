"""The pages' JSON, under /api/. Each route is one call of a workflow."""

from typing import Any

from flask import Blueprint, abort, request
from pydantic import Field

from ngcellboost.project.settings import StrictModel
from ngcellboost.sidecar.context import annotator, bench, body, sidecar, subject
from ngcellboost.sidecar.jobs import JobRequest
from ngcellboost.workflows import review, sharing, tasks, verdicts
from ngcellboost.workflows.overview import overview

routes = Blueprint("api", __name__, url_prefix="/api")

Json = dict[str, Any]


class Entries(StrictModel):
    annotator: str
    entries: list[Any] = Field(max_length=500)


class Closing(StrictModel):
    closed: bool


class Sections(StrictModel):
    sections: list[int]


class Place(StrictModel):
    x: float
    y: float


@routes.get("/me")
def me() -> Json:
    return {"annotator": annotator()}


@routes.get("/project")
def project() -> Json:
    return overview(bench())


@routes.post("/entries")
def save() -> Json:
    sent = body(Entries)
    if sent.annotator != annotator():
        abort(
            409,
            f"This browser is now signed in as {annotator()}: sign in as {sent.annotator} again to save these.",
        )
    return {"refused": verdicts.record(bench(), annotator(), sent.entries)}


@routes.get("/brains/<brain>/pulse")
def pulse(brain: str) -> Json:
    found = verdicts.pulse(bench(), subject(brain), request.args.get("since", type=int))
    return found | {"job": sidecar().jobs.state(), "annotator": annotator()}


@routes.get("/brains/<brain>/sections/<int:section>/own")
def own(brain: str, section: int) -> Json:
    return {
        "labels": verdicts.own_labels(bench(), subject(brain), section, annotator(), request.args.get("task"))
    }


@routes.get("/brains/<brain>/sections/<int:section>/about")
def about(brain: str, section: int) -> Json:
    place = _place()
    return {"site": verdicts.about(bench(), subject(brain), section, place.x, place.y)}


@routes.get("/brains/<brain>/sections/<int:section>/why")
def why(brain: str, section: int) -> Json:
    from ngcellboost.workflows.explain import explain

    place = _place()
    return {"reasons": explain(bench().project, brain, section, place.x, place.y, subject(brain).marker)}


def _place() -> Place:
    return Place.model_validate({axis: request.args.get(axis) for axis in "xy"})


@routes.post("/brains/<brain>/keep")
def keep(brain: str) -> Json:
    verdicts.keep_labels(bench(), subject(brain), annotator(), body(Sections).sections)
    return {}


@routes.post("/brains/<brain>/read-only")
def share(brain: str) -> Json:
    return sharing.share_read_only(bench(), brain, annotator(), body(sharing.ReadOnlyRequest))


@routes.post("/brains/<brain>/read-only/end")
def end_sharing(brain: str) -> Json:
    sharing.end_read_only(bench().store, bench().brain(brain).name)
    return {}


@routes.post("/links")
def shorten() -> Json:
    return {"code": sharing.shorten(bench(), body(sharing.View))}


@routes.post("/tasks")
def create_task() -> Json:
    task = tasks.create_task(bench(), body(tasks.TaskRequest), annotator())
    return {"uid": task.uid, "size": task.size}


@routes.post("/tasks/<uid>")
def close_task(uid: str) -> Json:
    tasks.set_closed(bench(), uid, body(Closing).closed)
    return {}


@routes.get("/tasks/<uid>/trail")
def trail(uid: str) -> Json:
    return review.trail(bench(), uid, annotator(), request.args.get("item", type=int))


@routes.get("/tasks/<uid>/progress")
def progress(uid: str) -> Json:
    return review.task_progress(bench(), uid, annotator())


@routes.post("/tasks/<uid>/next")
def next_items(uid: str) -> Json:
    return sidecar().courses.next_items(uid, annotator(), body(review.Wish))


@routes.get("/tasks/<uid>/lesson")
def lesson(uid: str) -> Json:
    return sidecar().courses.state(uid)


@routes.post("/tasks/<uid>/give-back")
def give_back(uid: str) -> Json:
    review.give_back(bench(), uid, annotator(), body(review.Wish))
    return {}


@routes.get("/job")
def job() -> Json:
    return {"job": sidecar().jobs.state()}


@routes.post("/job")
def start_job() -> Json:
    sidecar().jobs.start(body(JobRequest), annotator())
    return job()

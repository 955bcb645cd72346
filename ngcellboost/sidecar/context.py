"""What every route needs: the open project, the annotator, and the request's arguments."""

from typing import Self, TypeVar, cast

from flask import current_app, g, request
from pydantic import BaseModel

from ngcellboost.project.names import SIGNAL
from ngcellboost.sidecar.jobs import Jobs
from ngcellboost.workflows.lessons import Courses
from ngcellboost.workflows.workbench import Subject, Workbench

Model = TypeVar("Model", bound=BaseModel)


class Sidecar:
    """All that lives as long as the server. Use it as a context manager."""

    def __init__(self, bench: Workbench) -> None:
        self.bench = bench
        self.courses = Courses(bench)
        self.jobs = Jobs(bench.project.root)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.jobs.stop()


def sidecar() -> Sidecar:
    return cast(Sidecar, current_app.extensions["sidecar"])


def bench() -> Workbench:
    return sidecar().bench


def annotator() -> str:
    return cast(str, g.annotator)


def subject(brain: str) -> Subject:
    return bench().subject(brain, request.args.get("marker", SIGNAL))


def body(model: type[Model]) -> Model:
    return model.model_validate(request.get_json())


def to_root() -> str:
    """The way from this page to the home page. Every address is relative, so any proxy prefix works."""
    return "../" * (request.path.count("/") - 1) or "./"

"""The structures page, its JSON, its layers and its report. The method is imported when it is first asked for."""

from typing import Any

from flask import Blueprint, Response, abort, render_template, request

from ngcellboost.project.settings import StrictModel
from ngcellboost.sidecar.client import client_files
from ngcellboost.sidecar.context import annotator, bench
from ngcellboost.sidecar.data import BYTES

routes = Blueprint("structures", __name__)


class Question(StrictModel):
    structure: str
    x: float | None = None
    y: float = 0
    section: int = 0


@routes.get("/v/<brain>/structures")
def page(brain: str) -> str:
    from ngcellboost.workflows.structures.view import structures_setup

    setup = structures_setup(bench(), brain) | {"annotator": annotator()}
    return render_template("review.html", setup=setup, page="structures", **client_files())


@routes.get("/api/brains/<brain>/structures")
def state(brain: str) -> dict[str, Any]:
    from ngcellboost.workflows.structures.view import structures_state

    return structures_state(bench(), brain)


@routes.get("/api/brains/<brain>/structures/why")
def why(brain: str) -> dict[str, Any]:
    from ngcellboost.workflows.structures.explain import explain_structure

    asked = Question.model_validate(request.args.to_dict())
    spot = None if asked.x is None else (asked.x, asked.y, asked.section)
    return explain_structure(bench().project, brain, asked.structure, spot).summary()


# The client caches by address, so each result has its own. An older key means the present result.
@routes.get("/data/<brain>/structures/<key>/map/<int:number>/<path:name>")
def probability_map(brain: str, key: str, number: int, name: str) -> Response:
    from ngcellboost.workflows.structures.view import map_file

    return _sent(map_file(bench().brain(brain), number, name))


@routes.get(
    "/data/<brain>/structures/<key>/cells/<feature>/<int(max=100):start>-<int(max=100):stop>/<path:name>"
)
def lit_cells(brain: str, key: str, feature: str, start: int, stop: int, name: str) -> Response:
    from ngcellboost.workflows.structures.view import cells_file

    return _sent(cells_file(bench(), bench().brain(brain), feature, (start, stop), name))


@routes.get("/report/<brain>/structures")
def report(brain: str) -> str:
    from ngcellboost.workflows.structures.report import report_page

    return report_page(bench().project, brain)


def _sent(content: bytes | None) -> Response:
    if content is None:
        abort(404, "There is no such file.")
    return Response(content, mimetype=BYTES)

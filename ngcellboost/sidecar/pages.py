"""The pages, signing in and out, and the Neuroglancer client's files."""

from urllib.parse import quote

from flask import (
    Blueprint,
    Response,
    abort,
    current_app,
    jsonify,
    redirect,
    render_template,
    request,
    send_from_directory,
    url_for,
)
from flask.typing import ResponseReturnValue
from werkzeug import Response as AnyResponse

from ngcellboost.project.settings import StrictModel
from ngcellboost.sidecar.client import client_files, client_folder
from ngcellboost.sidecar.context import annotator, bench, body, subject, to_root
from ngcellboost.sidecar.guard import cookie_name, through_tls
from ngcellboost.workflows import annotators, sharing
from ngcellboost.workflows.review import task_of
from ngcellboost.workflows.view import page_setup

routes = Blueprint("pages", __name__)

YEAR = 365 * 86400


class Pasted(StrictModel):
    token: str


@routes.get("/")
def home() -> str:
    return render_template("home.html", setup={"annotator": annotator(), "store": bench().uid})


# The client insists on /v/ in its page's path.
@routes.get("/v/<brain>")
def review(brain: str) -> str:
    task = task_of(bench(), request.args["task"]) if "task" in request.args else None
    if task and task.brain != brain:
        abort(404, f"That task belongs to {task.brain}: open it from the home page.")
    setup = page_setup(bench(), bench().subject(brain, task.marker) if task else subject(brain), task)
    linked = sharing.follow(bench().store, request.args["link"]).state if "link" in request.args else None
    return render_template(
        "review.html", setup=setup | {"annotator": annotator(), "linked": linked}, **client_files()
    )


@routes.get("/s/<code>")
def short_link(code: str) -> ResponseReturnValue:
    view = sharing.follow(bench().store, code)
    path = url_for(".review", brain=view.brain, marker=view.marker, task=view.task, item=view.item, link=code)
    return redirect(to_root() + path.removeprefix("/"))


@routes.get("/signin")
def sign_in() -> ResponseReturnValue:
    brain = request.args.get("brain")
    return _signed_in(
        request.args.get("token", ""), redirect(f"v/{quote(brain, safe='')}" if brain else "./")
    )


@routes.post("/signin")
def sign_in_pasted() -> ResponseReturnValue:
    return _signed_in(body(Pasted).token, jsonify({}))


def _signed_in(token: str, response: AnyResponse) -> AnyResponse:
    session = annotators.sign_in(bench().store, token)
    if session is None:
        abort(401, "That invitation is not valid, or has ended: ask for a new one.")
    # With no path, the cookie goes to the folder that the browser sees: a proxy's prefix, if there is one.
    lifetime = annotators.SESSION_DAYS * 86400
    response.set_cookie(
        cookie_name(), session, lifetime, path=None, secure=through_tls(), httponly=True, samesite="Lax"
    )
    return response


@routes.post("/signout")
def sign_out() -> ResponseReturnValue:
    annotators.sign_out(bench().store, request.cookies[cookie_name()])
    return {}


@routes.get("/client/<name>")
def client(name: str) -> Response:
    # A worker finds the rest of its bundle beside its first script, so ours must seem to lie there.
    if name == "patient-fetch.js":
        return current_app.send_static_file(f"review/{name}")
    return send_from_directory(client_folder(), name, max_age=YEAR)

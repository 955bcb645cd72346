"""Put the Flask app together, and turn every failure into one sentence."""

import logging
import mimetypes
from collections.abc import Collection, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import sqlalchemy as sa
from flask import Flask, render_template, request
from flask.typing import ResponseReturnValue
from pydantic import ValidationError
from werkzeug.exceptions import HTTPException

from ngcellboost.errors import InputError, NgcellboostError
from ngcellboost.sidecar import api, counting, data, guard, pages, structures
from ngcellboost.sidecar.context import Sidecar, to_root
from ngcellboost.workflows.verdicts import refusal

if TYPE_CHECKING:
    from _typeshed.wsgi import StartResponse, WSGIEnvironment

log = logging.getLogger(__name__)

LARGEST_BODY = 1 << 20
PACKAGE = Path(__file__).parents[1]


def create_app(sidecar: Sidecar, hosts: Collection[str] = ()) -> Flask:
    """`hosts` are the machine's own names, beyond loopback and those in the settings."""
    static = PACKAGE / "static" if (PACKAGE / "static").is_dir() else PACKAGE.parent / "static"
    # Some Windows machines call scripts plain text, which browsers then refuse to run.
    mimetypes.add_type("text/javascript", ".js")
    app = Flask(__name__, static_folder=static)
    app.config["MAX_CONTENT_LENGTH"] = LARGEST_BODY
    # Werkzeug's redirects are absolute, and would lose a proxy's prefix.
    app.url_map.merge_slashes = False
    app.extensions["sidecar"] = sidecar
    app.context_processor(lambda: {"root": to_root()})
    app.before_request(partial(guard.admit, hosts))
    app.after_request(guard.protect)
    for module in (pages, api, data, counting, structures):
        app.register_blueprint(module.routes)
    app.register_error_handler(HTTPException, lambda error: _failure(error.description, error.code))
    app.register_error_handler(413, lambda _: _failure("That request is too large: send at most 1 MB.", 413))
    app.register_error_handler(ValidationError, lambda error: _failure(str(refusal(error)), 400))
    app.register_error_handler(RecursionError, lambda _: _failure("That request is nested too deeply.", 400))
    app.register_error_handler(InputError, lambda error: _failure(str(error), 400))
    app.register_error_handler(NgcellboostError, lambda error: _failure(str(error), 409))
    app.register_error_handler(sa.exc.OperationalError, _store_failure)
    _strip_prefix(app, urlsplit(sidecar.bench.project.settings.server.public_url or "").path.rstrip("/"))
    return app


def _failure(sentence: str, status: int) -> ResponseReturnValue:
    if request.path.startswith(("/api/", "/data/")) or request.method != "GET":
        return {"error": sentence}, status
    return render_template("signin.html" if status == 401 else "problem.html", sentence=sentence), status


def _store_failure(error: sa.exc.OperationalError) -> ResponseReturnValue:
    cause = str(error.orig).strip().partition("\n")[0]
    log.error("The label store does not answer: %s", cause)
    return _failure(f"The label store does not answer ({cause}): tell whoever runs the server.", 503)


def _strip_prefix(app: Flask, prefix: str) -> None:
    """Some proxies take their prefix off the path, and some pass it on."""
    inner = app.wsgi_app

    def stripped(environ: "WSGIEnvironment", start_response: "StartResponse") -> Iterable[bytes]:
        path = environ.get("PATH_INFO", "")
        if (
            prefix
            and path.startswith(f"{prefix}/")
            and not app.url_map.bind("").test(path, environ["REQUEST_METHOD"])
        ):
            environ["PATH_INFO"] = path.removeprefix(prefix)
        return inner(environ, start_response)

    app.wsgi_app = stripped  # type: ignore[method-assign]

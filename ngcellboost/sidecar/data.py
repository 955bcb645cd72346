"""Volumes and layers, under /data/."""

import struct
from pathlib import Path
from typing import Annotated

from flask import Blueprint, Response, abort, request, send_file
from pydantic import Field, RootModel

from ngcellboost.sidecar.context import annotator, bench, body
from ngcellboost.workflows.view_files import read_chunks, read_data

routes = Blueprint("data", __name__, url_prefix="/data")

BYTES = "application/octet-stream"


class ChunkNames(RootModel[Annotated[list[str], Field(max_length=64)]]):
    pass


@routes.get("/<brain>/<path:name>")
def file(brain: str, name: str) -> Response:
    return _file(brain, name, annotator())


@routes.get("/~<token>/<brain>/<path:name>")
def read_only(token: str, brain: str, name: str) -> Response:
    return _file(brain, name, None)


def _file(brain: str, name: str, reader: str | None) -> Response:
    found = read_data(bench(), bench().brain(brain), name, reader)
    if found is None:
        abort(404, f"{brain} has no such file.")
    if isinstance(found, Path):
        return send_file(found, BYTES)
    response = Response(found, mimetype=BYTES)
    response.make_conditional(request, accept_ranges=True, complete_length=len(found))
    return response


@routes.post("/<brain>/volumes/")
def chunks(brain: str) -> Response:
    """Send many chunks in one answer: their sizes as uint32, 0 where there is none, and then their bytes."""
    found = [chunk or b"" for chunk in read_chunks(bench().brain(brain), body(ChunkNames).root)]
    return Response(b"".join([struct.pack(f"<{len(found)}I", *map(len, found)), *found]), mimetype=BYTES)

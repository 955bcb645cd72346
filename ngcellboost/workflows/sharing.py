"""Short links for colleagues, and read-only links for other Neuroglancer clients."""

import base64
import hashlib
from typing import Any

import sqlalchemy as sa
from pydantic import Field

from ngcellboost.errors import InputError
from ngcellboost.labels import tokens
from ngcellboost.labels.log import insert_new
from ngcellboost.labels.schema import links
from ngcellboost.labels.store import LabelStore
from ngcellboost.labels.tokens import Purpose
from ngcellboost.project.names import SIGNAL
from ngcellboost.project.settings import StrictModel, WebAddress
from ngcellboost.workflows.counting.region_layers import region_layers
from ngcellboost.workflows.view import viewer_state
from ngcellboost.workflows.workbench import Workbench
from precomputed.states import state_url


class View(StrictModel):
    brain: str
    marker: str = SIGNAL
    task: str | None = None
    item: int | None = None
    state: dict[str, Any]


class ReadOnlyRequest(StrictModel):
    address: WebAddress
    """The server's, as the person who asks reaches it."""
    marker: str = SIGNAL
    days: float = Field(7, gt=0, le=365)


def shorten(bench: Workbench, view: View) -> str:
    """Return the code of a short link. It is no secret: whoever follows it must sign in."""
    bench.subject(view.brain, view.marker)
    code = base64.b32encode(hashlib.sha256(view.model_dump_json().encode()).digest())[:10].decode().lower()
    with bench.store.writing() as connection:
        connection.execute(
            insert_new(connection, links), {"code": code, "view": view.model_dump(mode="json")}
        )
    return code


def follow(store: LabelStore, code: str) -> View:
    with store.reading() as connection:
        view = code.isalnum() and connection.scalar(sa.select(links.c.view).where(links.c.code == code))
    if not view:
        raise InputError("This project has no such link: check that you have all of it.")
    return View.model_validate(view)


def share_read_only(bench: Workbench, brain: str, annotator: str, request: ReadOnlyRequest) -> dict[str, Any]:
    """Return a `link` that opens one brain in another client without signing in, and its `state`."""
    subject = bench.subject(brain, request.marker)
    with bench.store.writing() as connection:
        token = tokens.issue(connection, Purpose.READ_ONLY, annotator, request.days, brain)
    address = f"{request.address.rstrip('/')}/data/~{token}/{brain}"
    state = viewer_state(subject, address, versioned=False)
    state["layers"] += region_layers(bench, subject.brain, address)
    return {"link": state_url(bench.project.settings.server.neuroglancer_url, state), "state": state}


def end_read_only(store: LabelStore, brain: str) -> None:
    with store.writing() as connection:
        tokens.withdraw(connection, purpose=Purpose.READ_ONLY, brain=brain)


def may_read(store: LabelStore, token: str, brain: str) -> bool:
    with store.reading() as connection:
        grant = tokens.find(connection, token)
    return grant is not None and (grant.purpose, grant.brain) == (Purpose.READ_ONLY, brain)

"""The view that a picture of the report links to."""

from urllib.parse import urlencode

from pydantic import Field

from ngcellboost.project.folder import Project
from ngcellboost.project.names import SIGNAL
from ngcellboost.project.settings import StrictModel
from ngcellboost.workflows.annotators import usual_address
from ngcellboost.workflows.view import page_setup
from ngcellboost.workflows.workbench import Workbench
from precomputed.states import State

SCREEN_PX_PER_RADIUS = 25


class Place(StrictModel):
    marker: str = SIGNAL
    section: int = Field(ge=0, lt=2**31)
    x: float | None = None
    y: float | None = None
    """Without x and y, the whole section."""


def home_address(project: Project) -> str:
    return usual_address(project).rstrip("/") + "/"


def place_link(server: str, brain: str, place: Place) -> str:
    """`server` ends in a slash, and may be relative."""
    return f"{server}at/{brain}?{urlencode(place.model_dump(exclude_none=True))}"


def viewer_link(
    project: Project, name: str, x: float, y: float, section: int, *, marker: str = SIGNAL
) -> str:
    """Return the address at which `serve` shows a cell. It holds no secret: whoever opens it signs in."""
    project.brain(name).channel(marker)
    place = Place(marker=marker, section=section, x=round(x, 1), y=round(y, 1))
    return place_link(home_address(project), name, place)


def view_at(bench: Workbench, brain: str, place: Place) -> State:
    subject = bench.subject(brain, place.marker)
    state: State = page_setup(bench, subject, None)["state"]
    state["position"][2] = place.section + 0.5
    if place.x is not None and place.y is not None:
        state["position"][:2] = place.x + 0.5, place.y + 0.5
        # The scale counts in the finest of the voxel's edges.
        radius = subject.cell_radius_px * subject.brain.pixel_size_um / min(subject.brain.voxel_size_um)
        state["crossSectionScale"] = radius / SCREEN_PX_PER_RADIUS
    return state

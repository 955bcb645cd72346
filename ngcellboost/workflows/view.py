"""What the viewer shows of a brain: its state, and what a review page starts from."""

from itertools import cycle
from typing import Any

from ngcellboost.labels.lookups import last_id
from ngcellboost.labels.schema import SWEEPS
from ngcellboost.labels.tasks import Task
from ngcellboost.project.derived import key_of
from ngcellboost.project.names import COUNTERSTAIN
from ngcellboost.workflows.counting.region_layers import region_layers
from ngcellboost.workflows.workbench import Subject, Workbench
from precomputed.states import State, image_layer, plane_view, ring_layer

# Okabe and Ito's colours, which people with any common colour blindness can tell apart.
# Rings of different meaning also differ in size or in weight.
CLASS_RINGS = {
    "positive": ("#56b4e9", 2.0),
    "unsure": ("#f0e442", 1.3),
    "negative": ("#8a8a8a", 0.8),
    "unscored": ("#a8a030", 0.5),
}
LABEL_COLOURS = {"cell": "#ffffff", "not_cell": "#d55e00", "cant_tell": "#cc79a7", "program": "#009e73"}
LABEL_STYLE = """\
tint = prop_verdict() > 0.5 ? cell : prop_verdict() < -0.5 ? not_cell : cant_tell;
  gap = prop_own() > 0.5 ? 16.0 : 28.0; width = prop_own() > 0.5 ? 3.0 : 1.5;
  if (prop_machine() > 0.5) { tint = program; gap = 38.0; }"""
LABEL_PROPERTIES = ("verdict", "radius", "own", "machine")
LABELS = "labels"
MARKER_COLOUR, COUNTERSTAIN_COLOUR = "#40ff40", "#7038a8"
OTHER_COLOURS = ("#e69f00", "#0072b2", "#d55e00")


def viewer_state(
    subject: Subject, address: str, task: Task | None = None, *, versioned: bool = True
) -> State:
    """Return the whole brain's view. `address` is where its data are served.

    A blind task has no layer of detections, and of the labels only the annotator's own in that task.
    """
    brain, marker, detections = subject.brain, subject.marker, subject.detections
    colours, others = {COUNTERSTAIN: COUNTERSTAIN_COLOUR, marker: MARKER_COLOUR}, cycle(OTHER_COLOURS)
    # Colours cannot be added to white, so a marker that is dark on white opens by itself.
    alone = brain.channel(marker).inverted
    layers = [
        image_layer(
            name,
            f"zarr3://{address}/volumes/{name}/",
            colours.get(name) or next(others),
            brain.channel(name).display_range,
            dtype=brain.channel(name).dtype,
            inverted=brain.channel(name).inverted,
            grey=alone and name == marker,
        )
        | ({"visible": False} if alone and name != marker else {})
        for name in sorted(brain.record.channels, key=lambda name: name != marker)
    ]
    points = f"precomputed://{address}/markers/{marker}"
    blind = task is not None and task.blind
    if detections and not blind:
        # The client caches by address, so a new result must have a new one.
        version = f".{detections.record.layers}" if versioned else ""
        in_the_way = task is not None and task.kind not in SWEEPS
        for name in detections.classes:
            colour, width = CLASS_RINGS[name]
            style, shown = (
                f"tint = colour; gap = 6.0; width = {width};",
                name != "negative" and not in_the_way,
            )
            layers.append(
                ring_layer(name, f"{points}/{name}{version}", style, {"colour": colour}, visible=shown)
            )
    own = f".{task.uid}" if task and blind else ""
    layers.append(ring_layer(LABELS, f"{points}/{LABELS}{own}", LABEL_STYLE, LABEL_COLOURS))
    return plane_view(brain.voxel_size_um, brain.size, _opening_section(subject, task), layers)


def _opening_section(subject: Subject, task: Task | None) -> int:
    """The section with the most positives, else the middle one."""
    numbers = sorted(subject.brain.channel(subject.marker).sections)
    found = subject.detections.record.sections if subject.detections and not task else {}
    positives = {number: section.counts.get("positive", 0) for number, section in found.items()}
    return max([numbers[len(numbers) // 2], *numbers], key=lambda number: positives.get(number, 0))


def versions(subject: Subject) -> dict[str, str | None]:
    """Return what an open page compares, to learn that the pixels or the detections have changed."""
    record = subject.detections.record if subject.detections else None
    pixels = key_of([subject.brain.pixels(name) for name in subject.brain.record.channels])
    return {
        "pixels": pixels,
        "layers": record.layers if record else None,
        "generation": record.generation if record else None,
    }


def page_setup(bench: Workbench, subject: Subject, task: Task | None) -> dict[str, Any]:
    """Return what a review page starts from. The page puts its own address into the state's sources."""
    brain = subject.brain
    with bench.store.reading() as connection:
        last_entry = last_id(connection)
    address = f"http://server/data/{brain.name}"
    state = viewer_state(subject, address, task)
    state["layers"] += [] if task else region_layers(bench, brain, address)
    return {
        "store": bench.uid,
        "last_entry": last_entry,
        "brain": brain.name,
        "marker": subject.marker,
        "voxel_size_um": brain.voxel_size_um,
        "size": brain.size,
        "pixels": brain.pixels(subject.marker),
        "cell_radius_px": subject.cell_radius_px,
        "versions": versions(subject),
        "keys": bench.project.settings.keys.model_dump(),
        "lease_seconds": 60 * bench.project.settings.server.lease_minutes,
        "colours": LABEL_COLOURS | {name: colour for name, (colour, _) in CLASS_RINGS.items()},
        "task": task
        and {name: getattr(task, name) for name in ("uid", "kind", "blind", "overlap", "closed")},
        "state": state,
    }

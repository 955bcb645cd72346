"""The files that a viewer state names: volumes, detections, and the layer of what people have said."""

import json
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from ngcellboost.labels.lookups import in_section
from ngcellboost.labels.schema import entries
from ngcellboost.project.brain import Brain
from ngcellboost.workflows.counting.region_layers import region_file
from ngcellboost.workflows.layers import layer_frame
from ngcellboost.workflows.relay import relayed_file
from ngcellboost.workflows.view import LABEL_PROPERTIES, LABELS
from ngcellboost.workflows.votes import VOTE
from ngcellboost.workflows.workbench import Subject, Workbench
from precomputed.annotations import encode_cell
from precomputed.chunks import read_unsharded

REMOTE_READS = 8
LAYER_FILE = re.compile(
    r"(?P<layer>[a-z]+)(\.(?P<key>\w+))?/(?P<file>info|(by_id|spatial\d)/[0-9a-f_]+(\.shard)?)"
)


def read_data(bench: Workbench, brain: Brain, name: str, annotator: str | None) -> bytes | Path | None:
    """Return a volume's or a layer's file, or None if there is none. Nothing else can be named."""
    if name.startswith("regions/"):
        return region_file(bench, brain, name.removeprefix("regions/"))
    area, channel, rest = (*name.split("/", 2), "", "")[:3]
    if channel not in brain.record.channels:
        return None
    if area == "volumes":
        return _volume_file(brain, channel, rest)
    if area != "markers" or not (asked := LAYER_FILE.fullmatch(rest)):
        return None
    subject = bench.subject(brain.name, channel)
    if asked["layer"] == LABELS:
        return _labels_file(bench, subject, asked["file"], annotator, asked["key"])
    if subject.detections is None:
        return None
    # Someone may be halfway through reading the result before this one. An older key means the present one.
    folder = subject.detections.layers_folder
    if asked["key"] and folder.with_name(asked["key"]).is_dir():
        folder = folder.with_name(asked["key"])
    path = folder / asked["layer"] / asked["file"]
    return path if path.is_file() else None


def read_chunks(brain: Brain, names: Sequence[str]) -> list[bytes | None]:
    """Return many of the volumes' files, each named `CHANNEL/FILE`."""

    def read(name: str) -> bytes | None:
        channel, _, rest = name.partition("/")
        return _volume_file(brain, channel, rest) if channel in brain.record.channels else None

    if not any(channel.address for channel in brain.record.channels.values()):
        return list(map(read, names))
    with ThreadPoolExecutor(REMOTE_READS) as pool:
        return list(pool.map(read, names))


def _volume_file(brain: Brain, channel: str, name: str) -> bytes | None:
    if brain.channel(channel).address:
        return relayed_file(brain, channel, name)
    return read_unsharded(brain.volume_folder(channel), name)


def _labels_file(
    bench: Workbench, subject: Subject, name: str, annotator: str | None, task: str | None
) -> bytes | None:
    """Generate the layer of what people have said. With a `task`, it holds the annotator's own part in it."""
    layer = layer_frame(subject.brain, LABEL_PROPERTIES)
    if name == "info":
        return json.dumps(layer.info(sharded=False)).encode()
    if not (asked := re.fullmatch(r"spatial0/0_0_(\d{1,9})|by_id/(\d{1,18})", name)):
        return None
    only = [entries.c.task == task, entries.c.annotator == annotator] if task else []
    with bench.store.reading() as connection:
        if asked[2]:
            only.append(entries.c.id == int(asked[2]))
            section = connection.scalar(entries.select().with_only_columns(entries.c.section).where(*only))
        else:
            section = layer.planes.start + int(asked[1])
        if section is None or not (pixels := subject.pixels(section)):
            return None
        columns = ("annotator", "x", "y", "kind", "radius_px", "machine", "id")
        rows = in_section(connection, subject.brain.name, subject.marker, section, pixels, columns, *only)
    latest = {row[:3]: row for row in rows}.values()
    names, x, y, kinds, radii, machine, ids = zip(*latest, strict=True) if latest else [()] * len(columns)
    properties = {
        "verdict": [VOTE[kind] for kind in kinds],
        "radius": np.nan_to_num(np.array(radii, float), nan=subject.cell_radius_px),
        "own": [name == annotator for name in names],
        "machine": machine,
    }
    records = layer.records(section, x, y, properties)
    return (records.tobytes() or None) if asked[2] else encode_cell(records, ids)

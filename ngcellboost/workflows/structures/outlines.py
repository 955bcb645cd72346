"""Move a brain's outlines into and out of the label store."""

import logging
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import shapely

from ngcellboost.errors import InputError
from ngcellboost.formats.outlines import read_outlines
from ngcellboost.labels.log import Entry, append, new_uid, register_annotator
from ngcellboost.labels.outlines import StoredOutline, outline_entry, standing_outlines
from ngcellboost.labels.schema import Kind
from ngcellboost.labels.store import LabelStore
from ngcellboost.project.brain import Brain
from ngcellboost.project.folder import Project
from ngcellboost.project.names import COUNTERSTAIN
from ngcellboost.structures.outline import Outline
from ngcellboost.structures.roles import Role
from ngcellboost.workflows.plurals import counted

log = logging.getLogger(__name__)

STANDING = (Kind.OUTLINE, Kind.OUTLINE_CONFIRMED)


def brain_outlines(
    store: LabelStore, brain: Brain, kinds: Collection[Kind] = STANDING, section: int | None = None
) -> list[StoredOutline]:
    """Return the outlines that stand, of every role. A confirmed proposal is a structure like a drawn one."""
    pixels = {channel: brain.pixels(channel) for channel in brain.record.channels}
    with store.reading() as connection:
        return standing_outlines(connection, brain.name, pixels, kinds, section)


def import_outlines(
    project: Project,
    name: str,
    path: Path | str,
    annotator: str,
    *,
    section: int | None = None,
    role: Role | None = None,
) -> int:
    """Store the outlines of a GeoJSON file, or of a folder of them, and return how many were new."""
    path, brain = Path(path), project.brain(name)
    outlines = read_outlines(path, brain.sections, section=section, role=role)
    return import_read_outlines(project, brain, outlines, annotator, path)


def import_read_outlines(
    project: Project, brain: Brain, outlines: Sequence[Outline], annotator: str, path: Path
) -> int:
    with LabelStore(project.labels_url) as store:
        new = store_outlines(store, brain, outlines, annotator, batch=new_uid(), note=path.name)
    if new:
        log.info(
            "Imported %s as %s: %s.",
            counted(new, "outline"),
            annotator,
            ", ".join(sorted({o.name for o in outlines})),
        )
    else:
        log.info("%s has been imported before, so nothing was added.", path)
    return new


def store_outlines(
    store: LabelStore, brain: Brain, outlines: Sequence[Outline], annotator: str, **fields: Any
) -> int:
    """Store all of the outlines that do not stand already, or none, and return how many those were."""
    known = {Outline(o.name, o.section, o.polygon, o.role) for o in brain_outlines(store, brain)}
    new = [entry_for(brain, o, annotator=annotator, **fields) for o in outlines if o not in known]
    with store.writing() as connection:
        register_annotator(connection, annotator)
        append(connection, new)
    return len(new)


def outline_channel(brain: Brain) -> str:
    """Return the channel to whose pixels outlines are tied."""
    return COUNTERSTAIN if COUNTERSTAIN in brain.record.channels else next(iter(brain.record.channels))


def entry_for(brain: Brain, outline: Outline, kind: Kind = Kind.OUTLINE, **fields: Any) -> Entry:
    channel = outline_channel(brain)
    images = brain.channel(channel).sections
    if (image := images.get(outline.section)) is None:
        raise InputError(
            f"{outline.name} is outlined in section {outline.section}, which {brain.name} does not have "
            f"(it has {len(images)} sections from {min(images)} to {max(images)}): check the brain and the numbering."
        )
    if not outline.polygon.intersects(shapely.box(0, 0, image.width, image.height)):
        raise InputError(
            f"{outline.name} lies outside section {outline.section}, which is {image.width} x {image.height}: "
            "give outlines in full-resolution pixels."
        )
    return outline_entry(outline, kind, brain=brain.name, marker=channel, pixels=image.pixels, **fields)

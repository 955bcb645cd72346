"""Give a brain its regions: outlines, or a registered atlas volume with its hierarchy."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import sqlalchemy as sa

from ngcellboost.errors import InputError
from ngcellboost.formats import regions as files
from ngcellboost.formats.outlines import read_outlines
from ngcellboost.formats.regions import Ids, Region
from ngcellboost.labels.log import Entry, append, new_uid, register_annotator
from ngcellboost.labels.schema import Kind, entries
from ngcellboost.labels.store import LabelStore
from ngcellboost.project.brain import Brain
from ngcellboost.project.folder import Project
from ngcellboost.project.regions import AtlasRegion, RegionsRecord, RegionVolume, VolumeKind
from ngcellboost.structures.roles import Role
from ngcellboost.workflows.structures.outlines import brain_outlines, import_read_outlines

log = logging.getLogger(__name__)

ANNOTATOR = "regions"
SHAPE_TOLERANCE = 0.03
VOLUMES: tuple[VolumeKind, ...] = ("atlas", "hemispheres")


@dataclass(frozen=True)
class Placing:
    """How a volume lies on the sections. By default it spans them exactly."""

    voxel_size_um: float | None = None
    orientation: str | None = None
    """The images' orientation as brainreg was given it, if the volume is still in the atlas's."""


def add_regions(
    project: Project,
    name: str,
    source: Path | str,
    *,
    role: Role | None = None,
    section: int | None = None,
    annotator: str = ANNOTATOR,
    names: Path | str | None = None,
    hemispheres: bool = False,
    voxel_size_um: float | None = None,
    orientation: str | None = None,
) -> None:
    """Add GeoJSON outlines, a TIFF volume of region ids or of `hemispheres`, or brainreg's output folder.

    Outlines join those that are there; a volume replaces the one before. `names` lists an atlas's regions.
    """
    source, brain = Path(source), project.brain(name)
    registered = (source / files.BRAINREG_ATLAS).is_file()
    if not (registered or source.suffix.lower() in files.SUFFIXES):
        if names or hemispheres or voxel_size_um or orientation:
            raise InputError(
                f"{source} is not a TIFF volume, so it takes none of the options for one: drop them."
            )
        _add_outlines(project, brain, source, role, section, annotator)
        return
    if role or section is not None:
        raise InputError(f"{source} is a volume, and --as and --section are for outlines: drop them.")
    folder = source if registered else source.parent
    placing = Placing(voxel_size_um, orientation or files.brainreg_orientation(folder))
    if registered:
        atlas, sides = (source / file for file in (files.BRAINREG_ATLAS, files.BRAINREG_HEMISPHERES))
        _add_atlas(brain, atlas, names, placing)
        if sides.exists():
            _add_hemispheres(brain, sides, placing)
    elif hemispheres or source.name == files.BRAINREG_HEMISPHERES:
        _add_hemispheres(brain, source, placing)
    else:
        _add_atlas(brain, source, names, placing)


def remove_regions(project: Project, name: str, which: str, annotator: str = ANNOTATOR) -> None:
    """Remove the "atlas", the "hemispheres", or the outlines of a name. Those stay in the log, withdrawn."""
    brain = project.brain(name)
    volumes = {kind: found for kind in VOLUMES if (found := RegionVolume.find(brain, kind))}
    with LabelStore(project.labels_url) as store:
        outlines = [outline for outline in brain_outlines(store, brain) if outline.role is not Role.STRUCTURE]
        if uids := [outline.uid for outline in outlines if outline.name == which]:
            with store.writing() as connection:
                register_annotator(connection, annotator)
                rows = connection.execute(sa.select(entries).where(entries.c.uid.in_(uids))).all()
                append(connection, (_undo(row, annotator) for row in rows))
        elif volume := next((found for kind, found in volumes.items() if kind == which), None):
            volume.remove()
        else:
            known = ", ".join([*volumes, *sorted({outline.name for outline in outlines})]) or "none"
            raise InputError(f"{name} has no regions named {which}: it has {known}.")
    log.info("Removed %s from %s.", which, name)


def _undo(row: sa.Row[tuple[object, ...]], annotator: str) -> Entry:
    place = {"brain": row.brain, "marker": row.marker, "section": row.section}
    return Entry(kind=Kind.UNDO, annotator=annotator, target=row.uid, **place)


def _add_outlines(
    project: Project, brain: Brain, path: Path, role: Role | None, section: int | None, annotator: str
) -> None:
    # An outline that is only to be counted in must not train a structure's classifier.
    outlines = [
        replace(outline, role=Role.REGION) if outline.role is Role.STRUCTURE else outline
        for outline in read_outlines(path, brain.sections, section=section, role=role)
    ]
    import_read_outlines(project, brain, outlines, annotator, path)


def _add_atlas(brain: Brain, path: Path, names: Path | str | None, placing: Placing) -> None:
    ids, record = _placed(brain, path, placing)
    present = sorted({int(number) for plane in ids for number in np.unique(plane)} - {0})
    if not present:
        raise InputError(
            f"{path} holds only zeros where {brain.name} has sections: check that it is the right file."
        )
    names = names or next((p for file in files.NAME_FILES if (p := path.with_name(file)).exists()), None)
    known = files.read_names(Path(names)) if names else {}
    unnamed = [number for number in present if number not in known]
    if names and 2 * len(unnamed) > len(present):
        raise InputError(
            f"{names} lacks {len(unnamed)} of the {len(present)} ids in {path}, such as {unnamed[0]}: "
            "give the names of the atlas that was registered."
        )
    if unnamed:
        cure = f"{names} lacks them" if names else "give the atlas's structures.json with --names"
        log.warning("%d regions, such as %d, go by their ids: %s.", len(unnamed), unnamed[0], cure)
    known |= {number: Region(number, str(number), f"Region {number}") for number in unnamed}
    kept = _with_ancestors(present, known)
    regions = tuple(AtlasRegion(**vars(region)) for number, region in known.items() if number in kept)
    place = {region.id: index for index, region in enumerate(regions, 1)}
    places = np.array([0, *(place[number] for number in present)], np.min_scalar_type(len(regions)))
    voxels = np.stack([places[np.searchsorted([0, *present], plane)] for plane in ids])
    RegionVolume.save(brain, "atlas", record.model_copy(update={"regions": regions}), voxels)
    width, height = (size * brain.pixel_size_um for size in record.voxel_px)
    log.info(
        "Added %d regions to %s, in voxels of %.3g x %.3g um. Check in the viewer that they fit the sections.",
        *(len(present), brain.name, width, height),
    )


def _add_hemispheres(brain: Brain, path: Path, placing: Placing) -> None:
    sides, record = _placed(brain, path, placing)
    if not 0 < sides.max() <= 2:
        raise InputError(
            f"{path} has values up to {sides.max()}: give 1 for left, 2 for right and 0 for neither."
        )
    RegionVolume.save(brain, "hemispheres", record, sides.astype(np.uint8))
    log.info("Added the hemispheres of %s.", brain.name)


def _with_ancestors(present: Iterable[int], known: dict[int, Region]) -> set[int]:
    kept, added = set[int](), set(present)
    while added:
        kept |= added
        added = {parent for number in added if (parent := known[number].parent) is not None} - kept
    return kept


def _placed(brain: Brain, path: Path, placing: Placing) -> tuple[Ids, RegionsRecord]:
    """Return the planes that the brain's sections pass through, and where they lie."""
    ids = files.read_ids(path)
    ids = files.reoriented(ids, placing.orientation) if placing.orientation else ids
    depth, rows, columns = ids.shape
    width, height = brain.size
    voxel_px = width / columns, height / rows
    if placing.voxel_size_um is not None:
        if not 0 < placing.voxel_size_um < 1e4:
            raise InputError(
                f"--voxel-size cannot be {placing.voxel_size_um:g}: give micrometres, such as 25."
            )
        voxel_px = (placing.voxel_size_um / brain.pixel_size_um,) * 2
    elif abs(voxel_px[0] / voxel_px[1] - 1) > SHAPE_TOLERANCE + 1 / min(rows, columns):
        raise InputError(
            f"The planes of {path} are {columns} x {rows}, which is not the shape of the {width} x {height} "
            "sections: give --orientation if its axes are the atlas's, or --voxel-size if it spans another area."
        )
    sections = np.array(brain.sections)
    if depth == sections[-1] - sections[0] + 1:
        planes = sections - sections[0]
    elif depth == len(sections) or (brain.record.section_spacing_um and depth > 1):
        # Registration takes the files as evenly spaced, whatever their numbers.
        planes = ((np.arange(len(sections)) + 0.5) * depth / len(sections)).astype(int)
    else:
        raise InputError(f"{path} has {depth} planes for {len(sections)} images: give it one plane for each.")
    used, places = np.unique(planes, return_inverse=True)
    by_section = dict(zip(brain.sections, places.tolist(), strict=True))
    return ids[used], RegionsRecord(
        source=path.name, key=new_uid()[:12], voxel_px=voxel_px, planes=by_section
    )

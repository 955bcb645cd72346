"""Gather what a detector learns from: the candidates of the labelled sections, with people's votes."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl
import sqlalchemy as sa
from numpy.typing import NDArray

from ngcellboost.cells.candidates import POSITION
from ngcellboost.cells.ensemble import FOLDS, NO_FOLD
from ngcellboost.errors import InputError
from ngcellboost.labels.log import stands, valid_pixels
from ngcellboost.labels.schema import Kind, annotators, entries
from ngcellboost.labels.store import LabelStore
from ngcellboost.project.brain import Brain
from ngcellboost.project.detections import Detections
from ngcellboost.project.folder import Project
from ngcellboost.workflows.detect import brains_with, detections_lock, prepare
from ngcellboost.workflows.jobs import Runner
from ngcellboost.workflows.method import Method
from ngcellboost.workflows.votes import SectionVotes, section_votes

MOST_ROWS = 400_000
"""Beyond this, unmarked and unlabelled candidates are sampled, and each stands for several."""
FURTHER_SECTIONS = 8
"""The unlabelled sections of each brain that supply machine labels."""
BLOCK_UM = 150.0

Folds = dict[str, dict[int, int]]


@dataclass(frozen=True)
class Gathered:
    rows: pl.DataFrame
    """brain, section, x, y, `settled` (0 if unlabelled), `margin`, `count` (the candidates that the row
    stands for), `labelled_section`, and the present detector's `class`."""
    features: pl.DataFrame
    missed: pl.DataFrame
    """brain, section, x and y of the labelled cells that have no candidate."""
    marks: pl.DataFrame
    """brain, section, x, y and radius_px (null) of the cells that were marked, and not judged as candidates."""
    brains: dict[str, Brain]

    def folds(self, folds: Folds) -> NDArray[np.int64]:
        """Return each row's fold under a detector's division of the brains."""
        result = np.full(len(self.rows), NO_FOLD)
        for name in folds.keys() & self.brains.keys():
            here = (self.rows["brain"] == name).to_numpy()
            rows = self.rows.filter(here)
            if folds[name]:
                result[here] = rows["section"].replace_strict(folds[name], default=NO_FOLD).to_numpy()
            else:
                x, y = (rows.select("x", "y").to_numpy() * self.brains[name].pixel_size_um // BLOCK_UM).T
                result[here] = (x + 2 * y) % FOLDS
        return result

    def new_folds(self, cell_diameter_um: float) -> Folds:
        """Hold out whole sections; or blocks through all sections, if those are few or show the same cells."""
        cells = self.rows.group_by("brain", "section").agg(cells=(pl.col("settled") > 0).sum())
        folds: Folds = {}
        for name, brain in self.brains.items():
            own = cells.filter(pl.col("brain") == name).sort("cells", "section", descending=True)
            apart = (brain.record.section_spacing_um or np.inf) > cell_diameter_um
            by_section = apart and (own["cells"] > 0).sum() >= FOLDS
            folds[name] = (
                {number: rank % FOLDS for rank, number in enumerate(own["section"])} if by_section else {}
            )
        return folds


def sections_with_votes(
    connection: sa.Connection, brain: Brain, marker: str, *, cant_tell: bool = False
) -> list[int]:
    """Return the sections in which people have judged, marked or covered something."""
    query = (
        sa.select(entries.c.section, entries.c.pixels)
        .join_from(entries, annotators)
        .where(entries.c.brain == brain.name, entries.c.marker == marker, ~annotators.c.machine, stands())
        .where(entries.c.kind.in_([Kind.CELL, Kind.NOT_CELL, Kind.COVERED, *[Kind.CANT_TELL] * cant_tell]))
        .distinct()
    )
    valid = valid_pixels(connection, brain.name, marker, brain.pixels(marker))
    return sorted({section for section, pixels in connection.execute(query) if (section, pixels) in valid})


def gather(project: Project, marker: str, method: Method, runner: Runner) -> Gathered:
    """Pair every brain's labels with the candidates that `method` gives. Stored candidates are reused."""
    brains = {brain.name: brain for brain in brains_with(project, marker)}
    parts = []
    with LabelStore(project.labels_url) as store, store.reading() as connection:
        labelled = {name: sections_with_votes(connection, brain, marker) for name, brain in brains.items()}
        if not any(labelled.values()):
            raise InputError(
                "There are no labels to learn from: judge some candidates in `ngcellboost serve`, "
                "or bring a file with `ngcellboost labels import`."
            )
        most = MOST_ROWS // sum(len(sections) + FURTHER_SECTIONS for sections in labelled.values())
        for name, brain in brains.items():
            with detections_lock(brain, marker):
                previous = Detections.find(brain, marker)
                sections = _sections(labelled[name], previous, further=method.detector is not None)
                detections = prepare(brain, marker, method, sections, runner, previous)
                for votes in section_votes(connection, brain, marker, detections):
                    parts.append(
                        _section_rows(name, votes, detections, votes.section in labelled[name], most)
                    )
    if not parts:
        raise InputError(
            "Every labelled section is skipped: label others, or run `detect BRAIN --skip none`."
        )
    rows, features, missed, marks = (pl.concat(tables) for tables in zip(*parts, strict=True))
    return Gathered(rows, features, missed, marks, brains)


def _sections(labelled: list[int], previous: Detections | None, *, further: bool) -> list[int]:
    """Return the labelled sections that are not skipped, and with `further` some unlabelled ones."""
    if previous is None:
        return labelled
    others = sorted(previous.record.sections.keys() - labelled) if further else []
    spread = others[:: 1 + (len(others) - 1) // FURTHER_SECTIONS] if others else []
    return sorted({*labelled, *spread} - set(previous.record.skipped))


def _section_rows(
    name: str, votes: SectionVotes, detections: Detections, labelled: bool, most: int
) -> tuple[pl.DataFrame, ...]:
    features = detections.candidates(votes.section).drop(POSITION)
    sites, unfound = votes.sites[: len(features)], votes.sites[len(features) :]
    certain = np.zeros(len(votes.sites), bool)
    certain[votes.votes["site"].to_numpy()[votes.votes["explicit"].to_numpy()]] = True
    # Rare things are kept whole: what people pointed at, and what the detector takes for a cell.
    certain = certain[: len(sites)] | (sites["class"].is_in(["positive", "unsure"]).to_numpy() & labelled)
    chance = np.where(certain, 1, min(most / max((~certain).sum(), 1), 1))
    kept = np.flatnonzero(np.random.default_rng(votes.section).random(len(sites)) < chance)
    place = (pl.lit(name).alias("brain"), pl.lit(votes.section, pl.Int64).alias("section"), "x", "y")
    rows = sites[kept].select(
        *place, "settled", "margin", "tie", "class", count=1 / chance[kept], labelled_section=labelled
    )
    missed = unfound[np.flatnonzero(unfound["settled"].to_numpy() > 0)].select(place)
    return rows, features[kept], missed, _marks(votes)


def _marks(votes: SectionVotes) -> pl.DataFrame:
    """Return the oldest mark of each settled cell that has any."""
    labels, site = votes.labels, votes.votes["site"].to_numpy()
    row = np.searchsorted(labels["id"].to_numpy(), votes.votes["entry"].to_numpy())
    is_mark = (labels["kind"].to_numpy() == Kind.CELL) & np.isnan(labels["radius_px"].to_numpy())
    marked = np.flatnonzero(is_mark[row] & (votes.sites["settled"].to_numpy()[site] > 0))
    marked = marked[np.argsort(row[marked])]
    oldest = marked[np.unique(site[marked], return_index=True)[1]]
    return labels["brain", "section", *POSITION][np.sort(row[oldest])]


def require_both_classes(gathered: Gathered) -> None:
    settled = gathered.rows["settled"]
    if not (settled > 0).any() and len(gathered.missed):
        raise InputError(
            f"None of the {len(gathered.missed)} labelled cells lies on a candidate: check the labels' "
            "coordinates and the pixel size, or lower the threshold in the settings."
        )
    if not (settled > 0).any():
        raise InputError("No label says that something is a cell: confirm or import some cells, then train.")
    if not (settled < 0).any():
        raise InputError(
            "Every label says cell, and a detector must also see what is not one: dispute some candidates, "
            "or import with --complete if the file lists every cell of its sections."
        )


def counts_by_brain(table: pl.DataFrame) -> Mapping[str, int]:
    return dict(table["brain"].value_counts().rows())

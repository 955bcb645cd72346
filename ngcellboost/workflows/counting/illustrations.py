"""The pictures and plots of a brain's report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import shapely

from ngcellboost.audit.intervals import Numbers
from ngcellboost.cells.words import FEATURE_WORDS
from ngcellboost.project.detections import UNSCORED
from ngcellboost.project.detectors import Detector
from ngcellboost.reports import brain_plots
from ngcellboost.reports.pictures import Bytes, green_on_grey, picture
from ngcellboost.workflows.counting.agreement import vote_matrix
from ngcellboost.workflows.counting.audit import Audit
from ngcellboost.workflows.counting.crops import crops, whole_section
from ngcellboost.workflows.counting.places import Place, place_link
from ngcellboost.workflows.counting.survey import DETECTED, SCORE_EDGES
from ngcellboost.workflows.workbench import Subject

FEATURES_SHOWN = 15
MAPS = 3
LAYOUT_COLUMNS, LAYOUT_ROWS = 14, 7
LAYOUT_SECTIONS = 8
GALLERY = 8


@dataclass(frozen=True)
class Picture:
    src: str
    caption: str
    link: str
    kind: str = ""


@dataclass(frozen=True)
class Layout:
    """Candidates in a grid, by their ranks in two features."""

    across: str
    up: str
    rows: list[list[Picture | None]]


@dataclass(frozen=True)
class Illustrator:
    audit: Audit
    server: str
    """The address of the server's home page, to which the links lead."""

    @property
    def subject(self) -> Subject:
        return self.audit.subject

    def link(self, section: int, **place: float) -> str:
        rounded = {axis: round(value, 1) for axis, value in place.items()}
        where = Place(marker=self.subject.marker, section=section, **rounded)
        return place_link(self.server, self.subject.brain.name, where)

    def scores(self, detector: Detector) -> str:
        survey = self.audit.survey
        judged = survey.labels.filter(pl.col("radius_px").is_not_null())["id"]
        how = survey.votes.with_columns(judged=pl.col("entry").is_in(judged.implode()))
        how = how.group_by("site").agg(pl.col("explicit", "judged").any())
        cell = pl.col("settled") > 0
        label = (
            pl.when(cell & pl.col("judged"))
            .then(pl.lit("confirmed"))
            .when(cell)
            .then(pl.lit("marked as a cell"))
            .when("explicit")
            .then(pl.lit("disputed"))
            .otherwise(pl.lit("left unmarked"))
        )
        sites = (
            survey.sites.select("settled", "class", "spread", "fair_score")[how["site"]]
            .hstack(how)
            .filter(pl.col("settled") != 0, pl.col("class").is_not_null())
        )
        labelled = sites.sort("site").select("spread", score="fair_score", label=label)
        chosen = detector.record.chosen
        return brain_plots.scores(
            labelled, SCORE_EDGES, survey.scores, chosen.negative_below, chosen.positive_above
        )

    def importance(self, gains: dict[str, Numbers]) -> str:
        return brain_plots.importance(
            {_feature_words(name): gains[name] for name in list(gains)[:FEATURES_SHOWN]}
        )

    def layouts(self, features: Sequence[str]) -> list[Layout]:
        """Lay candidates out by the first feature against each of the others."""
        detections, parts = self.subject.require_detections(), []
        for section in self._fullest(LAYOUT_SECTIONS):
            table = detections.scores(section).select("x", "y", "class", "score")
            table = table.hstack(detections.candidates(section, features).select(pl.all().name.prefix("by_")))
            parts.append(table.with_columns(section=section).fill_nan(None).drop_nulls())
        # The plainest negatives outnumber everything, and would fill the grid with empty pictures.
        table = pl.concat(parts).sort("score", descending=True)
        table = table.head(max(2 * int((table["class"] != "negative").sum()), LAYOUT_COLUMNS * LAYOUT_ROWS))
        return [self._layout(table, features[0], other) for other in features[1:] if len(table)]

    def _layout(self, table: pl.DataFrame, across: str, up: str) -> Layout:
        def bin_of(name: str, bins: int) -> pl.Expr:
            return (pl.col(f"by_{name}").rank("ordinal") - 1) * bins // pl.len()

        placed = table.sample(fraction=1, shuffle=True, seed=0)
        placed = placed.with_columns(column=bin_of(across, LAYOUT_COLUMNS), row=bin_of(up, LAYOUT_ROWS))
        chosen = placed.unique(["column", "row"], keep="first", maintain_order=True)
        rows: list[list[Picture | None]] = [[None] * LAYOUT_COLUMNS for _ in range(LAYOUT_ROWS)]
        for one, channels in zip(chosen.to_dicts(), crops(self.subject, chosen), strict=True):
            values = ", ".join(f"{name} {one[f'by_{name}']:.3g}" for name in (across, up))
            caption = f"{one['class']}, score {one['score']:.1f}: {values}"
            rows[-1 - one["row"]][one["column"]] = Picture(
                picture(green_on_grey(*channels)), caption, self._link_to(one), one["class"]
            )
        return Layout(_feature_words(across), _feature_words(up), rows)

    def galleries(self) -> dict[str, list[Picture]]:
        """Return examples of what people agreed and differed on, with the channels side by side."""
        names, sites, votes = vote_matrix(self.audit.survey)
        yes, no = (votes > 0).sum(axis=1), (votes < 0).sum(axis=1)
        sites = sites.with_columns(yes=yes, no=no).with_row_index("row").filter(yes + no >= 2)
        sites = sites.sample(fraction=1, shuffle=True, seed=0)
        split = pl.min_horizontal("yes", "no")
        kinds = {
            "Disputed": sites.filter(split > 0)
            .sort(split, descending=True, maintain_order=True)
            .head(2 * GALLERY),
            "A cell to all": sites.filter(pl.col("no") == 0).head(GALLERY // 2),
            "A cell to none": sites.filter(pl.col("yes") == 0)
            .sort("fair_score", descending=True)
            .head(GALLERY // 2),
        }

        def shown(one: dict[str, Any], channels: list[Bytes]) -> Picture:
            call = f"{one['fair_class']}, {one['fair_score']:.1f}" if one["fair_class"] else "unscored"
            caption = f"Detector: {call if one['class'] else 'no candidate'}"
            if one["yes"] and one["no"]:
                said = [", ".join(np.compress(votes[one["row"]] == vote, names)) for vote in (1, -1)]
                caption = f"Yes: {said[0]}\nNo: {said[1]}\n{caption}"
            return Picture(
                picture(np.hstack([_pointed_at(crop) for crop in channels])), caption, self._link_to(one)
            )

        return {
            title: list(map(shown, some.to_dicts(), crops(self.subject, some, own_range=True)))
            for title, some in kinds.items()
            if len(some)
        }

    def along_sections(self, cells: dict[int, int]) -> str:
        related = self.subject.brain.record.section_spacing_um is not None
        return brain_plots.along_sections(np.array([*cells]), np.array([*cells.values()]), related)

    def maps(self) -> list[Picture]:
        return [self._map(section) for section in sorted(self._fullest(MAPS))]

    def _map(self, section: int) -> Picture:
        brain, detections = self.subject.brain, self.subject.require_detections()
        image, um = brain.channel(self.subject.marker).sections[section], brain.pixel_size_um
        tissue = green_on_grey(*whole_section(self.subject, section))
        found = detections.scores(section).select(
            "x", "y", pl.col("class").cast(pl.String).replace(UNSCORED, "negative")
        )
        missed = self.audit.survey.sites.filter(
            pl.col("section") == section, pl.col("settled") > 0, ~DETECTED
        )
        missed = missed.select("x", "y", pl.lit("missed").alias("class"))
        sites = pl.concat([found, missed], how="vertical_relaxed").with_columns(pl.col("x", "y") * um)
        borders = {name: [um * line for line in lines] for name, lines in self._borders(section).items()}
        drawn = brain_plots.section_map(tissue, (image.width * um, image.height * um), sites, borders)
        counts = detections.record.sections[section].counts
        caption = f"Section {section}: " + ", ".join(
            f"{counts.get(name, 0):,} {name}" for name in detections.classes
        )
        return Picture(drawn, caption, self.link(section))

    def _borders(self, section: int) -> dict[str, list[Numbers]]:
        regions = self.audit.regions
        shapes = {name: own[section] for name, own in regions.outlines.items() if section in own}
        shapes |= {"excluded": regions.excluded[section]} if section in regions.excluded else {}
        borders = {
            name: [shapely.get_coordinates(line) for line in shapely.get_parts(shape.boundary)]
            for name, shape in shapes.items()
        }
        if (atlas := regions.atlas) and section in atlas.record.planes:
            plane = atlas.voxels[atlas.record.planes[section]]
            # Each border between two voxels is a short line.
            y, x = np.nonzero(plane[:, 1:] != plane[:, :-1])
            upright = np.stack([np.c_[x + 1, y], np.c_[x + 1, y + 1]], axis=1)
            y, x = np.nonzero(plane[1:] != plane[:-1])
            flat = np.stack([np.c_[x, y + 1], np.c_[x + 1, y + 1]], axis=1)
            lines = np.pad(
                np.vstack([upright, flat]) * atlas.record.voxel_px,
                ((0, 0), (0, 1), (0, 0)),
                constant_values=np.nan,
            )
            borders[""] = [lines.reshape(-1, 2)]
        return borders

    def _fullest(self, count: int) -> list[int]:
        """Return the fullest section of each of `count` stretches of the brain that hold equally many cells."""
        cells = self.audit.cells_by_section
        numbers, sizes = np.array([*cells]), np.array([*cells.values()]) + 1e-6
        stretch = (np.cumsum(sizes) - sizes / 2) * count // sizes.sum()
        return [int(numbers[np.argmax(sizes * (stretch == part))]) for part in np.unique(stretch)]

    def _link_to(self, place: dict[str, Any]) -> str:
        return self.link(place["section"], x=place["x"], y=place["y"])


def _feature_words(name: str) -> str:
    words = FEATURE_WORDS.get(name, name)
    return words if name in words else f"{words} ({name})"


def _pointed_at(crop: Bytes) -> Bytes:
    """Add four ticks that point at the centre and leave it clear."""
    shown, middle, length = np.dstack([crop] * 3), len(crop) // 2, len(crop) // 10
    for ends in (slice(length, 2 * length), slice(-2 * length, -length)):
        shown[middle, ends] = shown[ends, middle] = (240, 228, 66)
    return shown

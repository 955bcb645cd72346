"""Teach a detector from nothing: retrain on the verdicts so far, and ask about what would help most."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from ngcellboost.cells import teaching
from ngcellboost.cells.blocks import Floats
from ngcellboost.cells.candidates import POSITION
from ngcellboost.cells.ensemble import BOOSTING, NO_FOLD, Examples, member_jobs
from ngcellboost.cells.forest import Forest
from ngcellboost.labels.lookups import changed_sections, last_id
from ngcellboost.labels.store import LabelStore
from ngcellboost.project.detections import Detections
from ngcellboost.project.folder import Project
from ngcellboost.project.names import SIGNAL
from ngcellboost.workflows.examples import sections_with_votes
from ngcellboost.workflows.votes import SectionVotes, section_votes, vote_reach

POOL = 60_000
POOL_SECTIONS = 40
QUICK_MEMBERS = 8


@dataclass(frozen=True)
class Lesson:
    ask: pl.DataFrame
    """section, x, y, radius_px and score of unjudged candidates, the most useful first.

    The score is null until there are verdicts of both kinds.
    """
    cells: int
    not_cells: int
    curve: list[tuple[int, float]]
    """At each number of verdicts, the share of the counted cells that retraining changed."""
    steady: bool
    """More verdicts have stopped helping, and it is time to `train`."""


class Teacher:
    """Holds a pool of one brain's candidates. It stores nothing: `train` makes the generation.

    Making one reads tables, and `lesson` trains, so call both away from a request.
    """

    def __init__(self, project: Project, name: str, marker: str = SIGNAL) -> None:
        self._project, self._brain, self._marker = project, project.brain(name), marker
        self._load(Detections.open(self._brain, marker))

    def lesson(self, count: int = 2 * teaching.BATCH, *, with_curve: bool = True) -> Lesson:
        """Retrain on everybody's labels in this brain. Call it after every `teaching.BATCH` verdicts."""
        if (detections := Detections.open(self._brain, self._marker)) != self._detections:
            self._load(detections)
        judged = self._judged()
        pool = self._pool.with_columns(score=self._scored(judged))
        pool = pool.join(judged, on=["section", "row"], how="anti", maintain_order="left")
        if pool["score"].null_count():
            rows = teaching.varied(pool["strength"].to_numpy(), count)
        else:
            rows = teaching.most_doubtful(pool["score"].to_numpy(), count)
        settled = judged.filter(pl.col("settled") != 0)
        curve = self._curve(settled) if with_curve else []
        cells = int((settled["settled"] > 0).sum())
        steady = teaching.is_steady([share for _, share in curve])
        return Lesson(
            pool[rows].select("section", *POSITION, "score"), cells, len(settled) - cells, curve, steady
        )

    def _load(self, detections: Detections) -> None:
        self._detections = detections
        sections = list(detections.record.sections)
        sections = sections[:: 1 + (len(sections) - 1) // POOL_SECTIONS]
        most = POOL // len(sections)
        parts = []
        for number in sections:
            table = self._table(number).sort("strength", descending=True, maintain_order=True)
            # Cells can be one candidate in a thousand, and they are among the strongest.
            rest = table[most // 2 :]
            parts += [table[: most // 2], rest.sample(min(most // 2, len(rest)), seed=number)]
        self._pool = pl.concat(parts)
        self._names = detections.candidates(sections[0]).drop(POSITION).columns
        self._features = self._pool.select(self._names).to_numpy()
        self._scores: dict[bytes, Floats] = {}
        self._changes: dict[int, float] = {}
        self._voted: dict[int, pl.DataFrame] = {}
        self._read_until = 0

    def _table(self, number: int) -> pl.DataFrame:
        table = self._detections.candidates(number).hstack([self._detections.scores(number)["strength"]])
        return table.with_columns(section=pl.lit(number, pl.Int64), row=pl.int_range(pl.len()))

    def _judged(self) -> pl.DataFrame:
        """Return the candidates that anyone has voted on, with their features, in the order of the first votes."""
        with LabelStore(self._project.labels_url) as store, store.reading() as connection:
            last = last_id(connection)
            self._forget(changed_sections(connection, self._brain.name, self._read_until, last))
            self._read_until = last
            sections = sections_with_votes(connection, self._brain, self._marker, cant_tell=True)
            unread = [number for number in sections if number not in self._voted]
            for votes in section_votes(connection, self._brain, self._marker, self._detections, unread):
                self._voted[votes.section] = self._voted_on(votes)
        none = self._pool.clear().with_columns(settled=pl.lit(0, pl.Int8), entry=pl.lit(0, pl.Int64))
        return pl.concat([none, *self._voted.values()]).sort("entry", "section", "row")

    def _forget(self, changed: list[int | None]) -> None:
        """A batch of verdicts touches a few sections, and reading them all again would take seconds."""
        reach = vote_reach(self._brain, self._detections)
        self._voted = {
            number: table
            for number, table in self._voted.items()
            if all(other is not None and abs(number - other) > reach for other in changed)
        }

    def _voted_on(self, votes: SectionVotes) -> pl.DataFrame:
        table, oldest_first = self._detections.candidates(votes.section), votes.votes.sort("entry")
        rows, first = np.unique(oldest_first["site"].to_numpy(), return_index=True)
        rows, first = rows[rows < len(table)], first[rows < len(table)]
        return table[rows].with_columns(
            strength=votes.sites["strength"].gather(rows),
            section=pl.lit(votes.section, pl.Int64),
            row=rows,
            settled=votes.sites["settled"].gather(rows),
            entry=oldest_first["entry"].gather(first),
        )

    def _scored(self, judged: pl.DataFrame) -> Floats | None:
        """Return the pool's scores under a quick ensemble, or None if there is only one class."""
        judged = judged.filter(pl.col("settled") != 0)
        if judged["settled"].n_unique() < 2:
            return None
        key = judged.select("section", "row", "settled").hash_rows().to_numpy().tobytes()
        if key not in self._scores:
            is_cell, boosting = (judged["settled"] > 0).to_numpy(), BOOSTING["default"]
            features, folds = judged.select(self._names).to_numpy(), np.full(len(judged), NO_FOLD)
            jobs = member_jobs(
                Examples(self._names, features, is_cell, np.ones(len(judged)), folds), boosting, QUICK_MEMBERS
            )
            self._scores = dict(list(self._scores.items())[-16:])
            self._scores[key] = Forest.of([job() for job in jobs]).margins(self._features).mean(axis=0)
        return self._scores[key]

    def _curve(self, settled: pl.DataFrame) -> list[tuple[int, float]]:
        """Its last points follow from the order of the labels, so `steady` is the same after a restart."""
        sizes = range(teaching.BATCH, len(settled) + 1, teaching.BATCH)[-teaching.STEADY_ROUNDS - 1 :]
        scored = [(size, scores) for size in sizes if (scores := self._scored(settled[:size])) is not None]
        self._changes |= {
            size: teaching.change(before, after) for (_, before), (size, after) in pairwise(scored)
        }
        return sorted(point for point in self._changes.items() if point[0] <= len(settled))

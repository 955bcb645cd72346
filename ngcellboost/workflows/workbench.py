"""A project held open for review: its label store, and its records as they are now."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import sqlalchemy as sa

from ngcellboost.cells.recipe import Recipe
from ngcellboost.labels.schema import identity
from ngcellboost.labels.store import LabelStore
from ngcellboost.project.brain import BRAIN_FILE, Brain
from ngcellboost.project.detections import RECORD_FILE, Detections
from ngcellboost.project.folder import Project

T = TypeVar("T")


@dataclass(frozen=True)
class Subject:
    """What a page or a task is about: one marker of one brain."""

    brain: Brain
    marker: str
    detections: Detections | None
    """None before `detect`, and while its result is for other pixels."""
    cell_radius_px: float

    def require_detections(self) -> Detections:
        return self.detections or Detections.open(self.brain, self.marker)

    def pixels(self, section: int) -> str | None:
        image = self.brain.channel(self.marker).sections.get(section)
        return image.pixels if image else None


class Workbench:
    """Use it as a context manager. Threads may share it, and other commands may run meanwhile."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.store = LabelStore(project.labels_url)
        with self.store.reading() as connection:
            self.uid: str = connection.execute(sa.select(identity.c.uid)).scalar_one()
        self._records: dict[object, tuple[object, Any]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.store.close()

    def brain(self, name: str) -> Brain:
        path = Project.brain_folder_in(self.project.root, name) / BRAIN_FILE
        return self._read(name, [path], lambda: self.project.brain(name))

    def subject(self, name: str, marker: str) -> Subject:
        brain = self.brain(name)

        def read() -> Subject:
            found = Detections.find(brain, marker)
            recipe = found.record.recipe if found else Recipe()
            diameter_um = self.project.settings.marker(marker).cell_diameter_um or recipe.cell_diameter_um
            current = found if found and found.matches(brain) else None
            return Subject(brain, marker, current, diameter_um / 2 / brain.pixel_size_um)

        paths = [brain.folder / BRAIN_FILE, brain.marker_folder(marker) / RECORD_FILE]
        return self._read((name, marker), paths, read)

    def _read(self, key: object, paths: list[Path], read: Callable[[], T]) -> T:
        """Call `read` only if one of `paths` has changed: a whole brain's records take a while to parse."""
        stamp = [_stamp(path) for path in paths]
        known = self._records.get(key)
        if known is None or known[0] != stamp:
            known = self._records[key] = stamp, read()
        return cast(T, known[1])


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_mtime_ns

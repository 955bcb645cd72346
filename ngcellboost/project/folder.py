"""A project: one folder that can be moved or copied whole."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ngcellboost.errors import InputError, StoredDataError
from ngcellboost.project.brain import BRAIN_FILE, Brain, BrainRecord
from ngcellboost.project.files import replacing
from ngcellboost.project.names import checked_name
from ngcellboost.project.settings import NEW_FILE, Settings, read_settings

SETTINGS_FILE = "ngcellboost.toml"


@dataclass(frozen=True)
class Project:
    """A project's folder, and its settings as they were when it was opened."""

    root: Path
    settings: Settings

    @classmethod
    def open(cls, root: Path | str = ".") -> Self:
        """Open the project in a folder."""
        root = Path(root).resolve()
        if not (root / SETTINGS_FILE).is_file():
            raise InputError(
                f"{root} is not an ngcellboost project: name one with -C, or start one with `ngcellboost add`."
            )
        return cls(root, read_settings(root / SETTINGS_FILE))

    @classmethod
    def create(cls, root: Path | str) -> Self:
        """Open the project, making it first if there is none."""
        path = Path(root) / SETTINGS_FILE
        if not path.exists():
            with replacing(path, durable=True) as temporary:
                temporary.write_text(NEW_FILE, encoding="utf-8")
        return cls.open(root)

    @property
    def settings_file(self) -> Path:
        return self.root / SETTINGS_FILE

    @property
    def labels_url(self) -> str:
        return self.settings.labels.url or f"sqlite:///{self.root / 'labels.sqlite'}"

    @staticmethod
    def brain_folder_in(root: Path, name: str) -> Path:
        return root / "brains" / checked_name(name, "brain")

    def brain_names(self) -> list[str]:
        return sorted(path.parent.name for path in (self.root / "brains").glob(f"*/{BRAIN_FILE}"))

    def brain(self, name: str, *, unfinished: bool = False) -> Brain:
        """Return a brain, or with `unfinished` also one whose `add` has not ended."""
        folder = self.brain_folder_in(self.root, name)
        if not (folder / BRAIN_FILE).is_file():
            known = ", ".join(self.brain_names())
            cure = f"its brains are {known}" if known else "add one with `ngcellboost add`"
            raise InputError(f"The project has no brain named {name}: {cure}.")
        brain = Brain(folder, BrainRecord.read(folder / BRAIN_FILE))
        if not (brain.record.finished or unfinished):
            raise StoredDataError(
                f"Adding {name} has not finished: wait for it, or run the same `ngcellboost add` again."
            )
        return brain

    def brains(self) -> list[Brain]:
        """Return the brains that have been added completely."""
        brains = (self.brain(name, unfinished=True) for name in self.brain_names())
        return [brain for brain in brains if brain.record.finished]

"""A brain's registered volumes: its atlas regions and its hemispheres. Outlines are in the label store."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from ngcellboost.errors import StoredDataError
from ngcellboost.project.brain import Brain
from ngcellboost.project.files import Frozen, Record, replacing

VolumeKind = Literal["atlas", "hemispheres"]


class AtlasRegion(Frozen):
    id: int
    acronym: str
    name: str
    parent: int | None


class RegionsRecord(Record):
    source: str
    key: str
    """Names the voxels' file, so that replacing this record switches readers to the new volume at once."""
    voxel_px: tuple[float, float]
    """The width and height of a voxel, in the brain's pixels."""
    planes: dict[int, int]
    """The plane of each section."""
    regions: tuple[AtlasRegion, ...] = ()
    """A voxel of an atlas holds its region's place here, from 1; of hemispheres, 1 for left and 2 for right."""


@dataclass(frozen=True)
class RegionVolume:
    path: Path
    record: RegionsRecord

    @classmethod
    def find(cls, brain: Brain, kind: VolumeKind) -> Self | None:
        path = _record_path(brain, kind)
        return cls(path, RegionsRecord.read(path)) if path.exists() else None

    @classmethod
    def save(cls, brain: Brain, kind: VolumeKind, record: RegionsRecord, voxels: NDArray[Any]) -> None:
        volume = cls(_record_path(brain, kind), record)
        with replacing(volume._voxels_path, durable=True) as temporary:
            np.save(temporary, voxels)
        record.write(volume.path)
        for older in set(volume.path.parent.glob(f"{kind}-*.npy")) - {volume._voxels_path}:
            older.unlink()

    def remove(self) -> None:
        self.path.unlink()
        self._voxels_path.unlink(missing_ok=True)

    @property
    def _voxels_path(self) -> Path:
        return self.path.with_name(f"{self.path.stem}-{self.record.key}.npy")

    @cached_property
    def voxels(self) -> NDArray[Any]:
        try:
            return np.asarray(np.load(self._voxels_path, mmap_mode="r"))
        except (OSError, ValueError, EOFError):
            raise StoredDataError(
                f"{self._voxels_path} is damaged: run `ngcellboost regions add` again."
            ) from None

    def at(self, section: int, x: NDArray[np.floating], y: NDArray[np.floating]) -> NDArray[np.int64]:
        """Return the voxel under each point, and 0 where the volume does not reach."""
        if section not in self.record.planes:
            return np.zeros(len(x), np.int64)
        plane = self.voxels[self.record.planes[section]]
        across, down = (
            ((at + 0.5) / size).astype(np.int64)
            for at, size in zip((x, y), self.record.voxel_px, strict=True)
        )
        inside = (across < plane.shape[1]) & (down < plane.shape[0])
        return np.where(inside, plane.ravel().take(down * plane.shape[1] + across, mode="clip"), 0).astype(
            np.int64
        )


def _record_path(brain: Brain, kind: VolumeKind) -> Path:
    return brain.folder / "regions" / f"{kind}.json"

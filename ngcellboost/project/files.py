"""Write the project's files so that a reader sees the old one or the new one, never a part."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError

from ngcellboost.errors import BusyError, StoredDataError

FORMAT = 1
UNFINISHED = ".unfinished-"


@contextmanager
def replacing(path: Path, *, durable: bool = False) -> Iterator[Path]:
    """Yield a temporary path for a file or a new folder, and rename it to `path` on success.

    A `durable` file is on the disk before it takes the name, so a power cut cannot leave it empty.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f"{UNFINISHED}{uuid.uuid4().hex[:12]}{path.suffix}")
    try:
        yield temporary
        for written in filter(Path.is_file, [temporary, *temporary.glob("*")]) if durable else ():
            with written.open("rb+") as file:
                os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        if temporary.is_dir():
            shutil.rmtree(temporary)
        temporary.unlink(missing_ok=True)


@contextmanager
def locked(path: Path, work: str) -> Iterator[None]:
    """Hold a lock that the system drops if the process dies. `work` completes "Another process is ..."."""
    from filelock import FileLock, Timeout

    lock = FileLock(path, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise BusyError(f"Another process is {work}: wait for it to end, then run this again.") from None
    try:
        yield
    finally:
        lock.release()


def require_known_format(found: int, path: Path) -> None:
    if found > FORMAT:
        raise StoredDataError(
            f"{path} has format {found}, and this version reads up to format {FORMAT}: upgrade ngcellboost."
        )


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Record(Frozen):
    """A JSON file of the project."""

    format: int = FORMAT

    @classmethod
    def read(cls, path: Path) -> Self:
        text = path.read_bytes()
        try:
            require_known_format(Record.model_validate_json(text).format, path)
            return cls.model_validate_json(text)
        except ValidationError as error:
            problem = error.errors()[0]["msg"]
            raise StoredDataError(f"{path} is damaged ({problem}): restore it from a backup.") from None

    def write(self, path: Path) -> None:
        with replacing(path, durable=True) as temporary:
            temporary.write_text(self.model_dump_json(indent=1), encoding="utf-8")


def generation_numbers(folder: Path, letter: str) -> list[int]:
    """Return the numbers of the folders named like G1, G2, ..., in order."""
    names = (path.name[1:] for path in folder.glob(f"{letter}*"))
    return sorted(int(name) for name in names if name.isdecimal())


def next_generation(folder: Path, letter: str) -> Path:
    return folder / f"{letter}{max(generation_numbers(folder, letter), default=0) + 1}"

"""Look at the detector's generations, go back to one, and pass one to another lab."""

import re
import zipfile
from pathlib import Path

from ngcellboost.errors import InputError, StoredDataError
from ngcellboost.project import detectors
from ngcellboost.project.arrays import save_arrays
from ngcellboost.project.detectors import Detector, DetectorRecord
from ngcellboost.project.files import replacing
from ngcellboost.project.folder import Project
from ngcellboost.project.names import checked_name
from ngcellboost.workflows.jobs import LOCAL, Runner

SHARED_FILES = re.compile(rf"{detectors.RECORD_FILE}|{detectors.AVERAGE_CELLS_FILE}|member-\d\d\.json")
LARGEST_DETECTOR_BYTES = 200_000_000


def generations(project: Project, marker: str | None = None) -> list[Detector]:
    """Return the generations, oldest first."""
    every = (Detector.open(project, name) for name in detectors.generation_names(project))
    return [detector for detector in every if marker in (None, detector.record.marker)]


def describe(detector: Detector) -> list[str]:
    """Return sentences on how a generation does, against the one before it."""
    record, lines = detector.record, []
    for brain, now in record.held_out.items():
        before = f" ({record.compared_with}: {record.before[brain].f1:.3f})" if brain in record.before else ""
        lines.append(f"{brain}: held-out F1 {now.f1:.3f}{before} on {now.cells:,} labelled cells.")
    if missed := sum(now.no_candidate for now in record.held_out.values()):
        lines.append(
            f"{missed:,} labelled cells have no candidate: see detectors/{detector.name}/{detectors.MISSED_FILE}."
        )
    chosen = record.chosen
    lines.append(
        f"Positive above {chosen.positive_above:.2f} and negative below {chosen.negative_below:.2f}, for at most "
        f"{chosen.wrong_positives:.0%} wrong positives and {chosen.missed_cells:.0%} of cells scored negative: "
        f"{chosen.unsure_per_positive:.2f} unsure to review for each positive."
    )
    work = ", ".join(
        f"{choice.unsure_per_positive:.2f} at {choice.wrong_positives:.0%}"
        if choice.unsure_per_positive < 100
        else f"over 100 at {choice.wrong_positives:.0%}"
        for choice in record.choices
    )
    lines.append(f"Unsure for each positive at other error rates: {work}.")
    if record.worse_on:
        lines.append(
            f"{detector.name} is worse than {record.compared_with} on {', '.join(record.worse_on)}, so training "
            f"did not make it current: check the new labels, or run `ngcellboost detectors use {detector.name}`."
        )
    return lines


def use_generation(project: Project, name: str, runner: Runner = LOCAL) -> Detector:
    """Make a generation current, and rescore every brain with it."""
    from ngcellboost.workflows.detect import detect

    detector = Detector.open(project, name)
    with detectors.detectors_lock(project):
        detector.make_current()
    if any(detector.record.marker in brain.record.channels for brain in project.brains()):
        detect(project, marker=detector.record.marker, runner=runner)
    return detector


def export_detector(project: Project, name: str, path: Path | str) -> None:
    """Write a generation as one file. The labels and the brains' names stay here."""
    detector = Detector.open(project, name)
    private: dict[str, object] = {
        "folds": {},
        "held_out": {},
        "before": {},
        "compared_with": None,
        "worse_on": (),
    }
    with replacing(Path(path)) as temporary, zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(
            detectors.RECORD_FILE, detector.record.model_copy(update=private).model_dump_json(indent=1)
        )
        for file in sorted(detector.folder.iterdir()):
            if SHARED_FILES.fullmatch(file.name) and file.name != detectors.RECORD_FILE:
                archive.write(file, file.name)


def import_detector(project: Project, path: Path | str, marker: str | None = None) -> Detector:
    """Take another project's detector in as the next generation. `use_generation` makes it current."""

    from ngcellboost.cells.forest import Forest

    with detectors.detectors_lock(project):
        target = detectors.next_folder(project)
        try:
            with replacing(target, durable=True) as folder, zipfile.ZipFile(path) as archive:
                files = [file for file in archive.infolist() if SHARED_FILES.fullmatch(file.filename)]
                if sum(file.file_size for file in files) > LARGEST_DETECTOR_BYTES:
                    raise ValueError("it is too large")
                archive.getinfo(detectors.RECORD_FILE), archive.getinfo(detectors.AVERAGE_CELLS_FILE)
                archive.extractall(folder, files)
                record = DetectorRecord.read(folder / detectors.RECORD_FILE)
                record = record.model_copy(
                    update={"marker": checked_name(marker or record.marker, "channel")}
                )
                detector = Detector(folder, record)
                # The compiled loop trusts its arrays, so they are made here and not taken from the file.
                forest = Forest.of(detector.members())
                if not 0 <= forest.features.min() <= forest.features.max() < len(record.features):
                    raise ValueError("its trees name unknown features")
                if not detector.average_cells:
                    raise ValueError("it has no average cell")
                save_arrays(folder / detectors.FOREST_FILE, forest._asdict())
                record.write(folder / detectors.RECORD_FILE)
        except (zipfile.BadZipFile, LookupError, ValueError, StoredDataError) as error:
            raise InputError(
                f"{path} is not a detector ({error}): make one with `ngcellboost detectors export`."
            ) from None
    return Detector.open(project, target.name)

"""A brain's report: one page that needs no other file, and the same figures as JSON."""

import json
import platform
from dataclasses import asdict, dataclass
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import sqlalchemy as sa

from ngcellboost.audit.decision import count_margin
from ngcellboost.audit.intervals import Estimate, Numbers
from ngcellboost.audit.rates import wrong_positives
from ngcellboost.formats.outputs import checked_output
from ngcellboost.labels.lookups import last_id
from ngcellboost.labels.tasks import progress, read_tasks
from ngcellboost.project.detectors import Detector
from ngcellboost.project.files import replacing
from ngcellboost.project.folder import Project
from ngcellboost.project.names import SIGNAL
from ngcellboost.reports.page import render_page
from ngcellboost.workflows.counting import words
from ngcellboost.workflows.counting.agreement import agreement_of
from ngcellboost.workflows.counting.audit import Audit, audit_brain
from ngcellboost.workflows.counting.illustrations import Illustrator
from ngcellboost.workflows.counting.places import home_address
from ngcellboost.workflows.counting.samples import checked_positives
from ngcellboost.workflows.generations import generations
from ngcellboost.workflows.workbench import Workbench

FORMAT = 1
LIBRARIES = ("ngcellboost", "numpy", "scipy", "polars", "numba", "shapely", "tensorstore")
LAID_OUT_FEATURES = 3


@dataclass(frozen=True)
class Report:
    audit: Audit
    figures: dict[str, Any]
    """Every number of the page, ready for JSON. What has not been measured is None."""
    gains: dict[str, Numbers]

    def page(self, server: str) -> str:
        """Return the HTML. `server` is the address of the home page, under which pictures link to the viewer."""
        draw, detector = Illustrator(self.audit, server), self.audit.detector
        return render_page(
            "brain.html",
            **self.figures,
            scores=detector and draw.scores(detector),
            importance_plot=self.gains and draw.importance(self.gains),
            layouts=draw.layouts(list(self.gains)[:LAID_OUT_FEATURES]) if self.gains else [],
            along_sections=draw.along_sections(self.audit.cells_by_section),
            maps=draw.maps(),
            galleries=draw.galleries(),
        )


def brain_report(bench: Workbench, name: str, marker: str = SIGNAL) -> Report:
    with bench.store.reading() as connection:
        last_entry = last_id(connection)
    audit, settings = audit_brain(bench, name, marker), bench.project.settings
    agreement = agreement_of(audit.survey, audit.subject, audit.detector)
    gains = feature_gains(audit.detector) if audit.detector else {}
    counts = audit.counts.to_dicts()
    whole = [counts[0][column] for column in ("corrected", "corrected_low", "corrected_high")]
    with bench.store.reading() as connection:
        figures = {
            "format": FORMAT,
            "brain": name,
            "marker": marker,
            "generation": audit.detector and audit.detector.name,
            "written": datetime.now().astimezone().isoformat(timespec="seconds"),
            "verdict": asdict(audit.decision)
            | {"headline": words.headline(audit), "reasons": list(words.reasons(audit, settings.tolerances))},
            "tolerances": settings.tolerances.model_dump(),
            "counts": counts,
            "count_margin": None if None in whole else count_margin(Estimate(*whole)),
            "count_terms": {term: found and asdict(found) for term, found in audit.terms.items()},
            "count_notes": list(words.notes(audit)),
            "cells_by_section": audit.cells_by_section,
            "candidates": audit.subject.require_detections().counts,
            **{part: asdict(getattr(audit, part)) for part in ("series", "rates", "basis", "work")},
            "agreement": asdict(agreement) | {"findings": list(words.agreement_findings(agreement))},
            "importance": {feature: float(np.median(shares)) for feature, shares in gains.items()},
            "generations": [
                _generation(connection, audit, one) for one in generations(bench.project, marker)
            ],
            "record": _record(connection, audit) | {"last_label": last_entry},
        }
    return Report(audit, figures, gains)


def write_report(
    project: Project, name: str, path: Path | str | None = None, *, marker: str = SIGNAL
) -> tuple[Path, Report]:
    """Write the page, by default into the project's folder `reports`."""
    usual = project.root / "reports" / (f"{name}.html" if marker == SIGNAL else f"{name}+{marker}.html")
    path = checked_output(usual if path is None else path, "A report", ".html", ".htm")
    with Workbench(project) as bench:
        report = brain_report(bench, name, marker)
    page = report.page(home_address(project))
    with replacing(path) as temporary:
        temporary.write_text(page, encoding="utf-8")
    return path, report


def feature_gains(detector: Detector) -> dict[str, Numbers]:
    """Return each feature's share of the gain of every member's splits, the most important first."""
    names, members = detector.record.features, detector.members()
    gains = np.zeros((len(members), len(names)))
    for own, member in zip(gains, members, strict=True):
        for tree in json.loads(member)["learner"]["gradient_booster"]["model"]["trees"]:
            splits = np.array(tree["left_children"]) >= 0
            np.add.at(own, np.array(tree["split_indices"])[splits], np.array(tree["loss_changes"])[splits])
    if not gains.any():
        return {}
    gains /= np.maximum(gains.sum(axis=1, keepdims=True), 1e-12)
    return {names[index]: gains[:, index] for index in np.argsort(-np.median(gains, axis=0), kind="stable")}


def _generation(connection: sa.Connection, audit: Audit, detector: Detector) -> dict[str, Any]:
    record, current = detector.record, audit.detector is not None and audit.detector.name == detector.name
    held_out, checked = (
        record.held_out.get(audit.subject.brain.name),
        checked_positives(connection, audit.subject, detector),
    )
    wrong = audit.rates.wrong_positives if current else wrong_positives(checked)
    return {
        "name": detector.name,
        "current": current,
        "trained": datetime.fromtimestamp(record.trained_at).astimezone().isoformat(timespec="minutes"),
        "cells_learned": sum(figures.cells for figures in record.held_out.values()),
        "brains_learned": sorted(record.held_out),
        "held_out": held_out and held_out.model_dump() | {"f1": held_out.f1},
        "thresholds": record.chosen.model_dump(),
        "positives_judged": audit.basis.positives_judged if current else int(checked.judged),
        "wrong_positives": wrong and asdict(wrong),
    }


def _record(connection: sa.Connection, audit: Audit) -> dict[str, Any]:
    """Return what is needed to repeat the analysis. The store's address may hold a password, and stays out."""
    brain, marker, regions = audit.subject.brain, audit.subject.marker, audit.regions
    tasks = read_tasks(connection, brain=brain.name, marker=marker)
    members = audit.detector.members() if audit.detector else []
    return {
        "pixel_size_um": brain.pixel_size_um,
        "section_spacing_um": brain.record.section_spacing_um,
        "size": brain.size,
        "channels": list(brain.record.channels),
        "recipe": audit.subject.require_detections().record.recipe.model_dump(),
        "detector_uid": audit.detector and audit.detector.record.uid,
        "region_volumes": [volume.record.source for volume in (regions.atlas, regions.hemispheres) if volume],
        "tasks": [
            {key: getattr(task, key) for key in ("uid", "kind", "generation", "seed", "strata", "size")}
            | {"answers": progress(connection, task).by_annotator}
            for task in reversed(tasks)
        ],
        "versions": {"python": platform.python_version()}
        | {library: version(library) for library in LIBRARIES}
        | {"xgboost": ".".join(map(str, json.loads(members[0])["version"])) if members else None},
    }

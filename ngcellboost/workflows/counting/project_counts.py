"""One table of every brain's counts."""

import logging
from pathlib import Path

import polars as pl

from ngcellboost.errors import InputError
from ngcellboost.formats.outputs import checked_output
from ngcellboost.formats.tables import write_csv
from ngcellboost.project.detections import Detections
from ngcellboost.project.files import replacing
from ngcellboost.project.folder import Project
from ngcellboost.workflows.counting.audit import audit_brain
from ngcellboost.workflows.workbench import Workbench

log = logging.getLogger(__name__)


def project_counts(project: Project) -> pl.DataFrame:
    """Return one tidy table: a row for each brain, marker, region and side."""
    tables = []
    with Workbench(project) as bench:
        for brain in project.brains():
            markers = [marker for marker in brain.record.channels if Detections.find(brain, marker)]
            if not markers:
                log.warning("%s is left out: it has no candidates yet.", brain.name)
            for marker in markers:
                found = audit_brain(bench, brain.name, marker)
                if not (found.detector or found.counts["raw"].sum()):
                    log.warning("%s of %s is left out: no detector has scored it.", marker, brain.name)
                    continue
                about = {"brain": brain.name, "marker": marker}
                state = {
                    "generation": found.detector and found.detector.name,
                    "verdict": found.decision.answer.value,
                }
                tables.append(
                    found.counts.select(
                        *(pl.lit(value, pl.String).alias(key) for key, value in about.items()),
                        pl.exclude("depth"),
                        section_scale=pl.lit(found.series.scale, pl.Float64),
                        **{key: pl.lit(value, pl.String) for key, value in state.items()},
                    )
                )
    if not tables:
        raise InputError("No brain has cells to count yet: see `ngcellboost status` for the next step.")
    return pl.concat(tables, how="diagonal_relaxed")


def write_counts(project: Project, path: Path | str) -> int:
    """Write the table of all brains as CSV, and return its rows."""
    path = checked_output(path, "Counts", ".csv")
    table = project_counts(project)
    with replacing(path) as temporary:
        write_csv(temporary, [table.with_columns(pl.col(pl.Float64).round_sig_figs(8))])
    log.info("Wrote the counts of %s to %s.", ", ".join(table["brain"].unique().sort()), path)
    if unaudited := table.filter(pl.col("corrected").is_null())["brain"].unique().sort().to_list():
        log.warning(
            "No corrected counts yet for %s: `ngcellboost report BRAIN` says why.", ", ".join(unaudited)
        )
    return len(table)

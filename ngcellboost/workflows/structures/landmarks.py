"""Export the structures' centres, and the transform that they give from one brain to another."""

import json
import logging
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ngcellboost.errors import InputError
from ngcellboost.formats.outputs import checked_output
from ngcellboost.formats.tables import write_csv
from ngcellboost.labels.store import LabelStore
from ngcellboost.project.files import FORMAT, replacing
from ngcellboost.project.folder import Project
from ngcellboost.structures.landmarks import centres, fit_transform
from ngcellboost.structures.outline import merged
from ngcellboost.workflows.plurals import counted
from ngcellboost.workflows.structures.proposals import Proposed, best_known

log = logging.getLogger(__name__)

MICROMETRES = ("x_um", "y_um", "z_um")


def brain_landmarks(project: Project, name: str) -> pl.DataFrame:
    """Return a row for each structure, or for each of a pair, from its outlines and its open proposals."""
    brain = project.brain(name)
    if brain.record.section_spacing_um is None and len(brain.sections) > 1:
        raise InputError(
            f"The sections of {name} are unrelated images, so a structure has no one centre: "
            "if they are an aligned stack, add it again with --section-spacing UM."
        )
    with LabelStore(project.labels_url) as store:
        outlines = best_known(store, brain)
    if not outlines:
        raise InputError(
            f"No structure is outlined or found in {name}: run `ngcellboost structures detect {name}`."
        )
    rows = []
    for structure, shapes in merged(outlines).items():
        found = centres(shapes, brain.voxel_size_um)
        proposed = np.mean([isinstance(o, Proposed) for o in outlines if o.name == structure])
        for part, centre in enumerate(found, 1):
            in_um = (centre * brain.voxel_size_um).round(1)
            rows.append((*centre.round(2), structure, part, len(found), *in_um, round(proposed, 2)))
    columns = ("x", "y", "section", "structure", "part", "parts", *MICROMETRES, "share_proposed")
    return pl.DataFrame(rows, columns, orient="row")


def brain_transform(project: Project, name: str, target: str) -> dict[str, Any]:
    """Return the affine map from one aligned stack's micrometres to another's, and its residuals."""
    both = brain_landmarks(project, name).join(
        brain_landmarks(project, target),
        on=["structure", "part", "parts"],
        suffix="_to",
        maintain_order="left",
    )
    source, goal = (both.select(axis + end for axis in MICROMETRES).to_numpy() for end in ("", "_to"))
    if (fit := fit_transform(source, goal)) is None:
        raise InputError(
            f"{name} and {target} have {len(both)} landmarks in common, and a transform needs three "
            "that are not in a line: outline or detect more structures in both."
        )
    distances = np.linalg.norm(fit.residuals, axis=1)
    landmarks = [
        {
            "structure": structure,
            "part": part,
            "from_um": source[row].tolist(),
            "to_um": goal[row].tolist(),
            "residual_um": fit.residuals[row].round(1).tolist(),
            "left_out_error_um": None if np.isnan(fit.left_out[row]) else round(float(fit.left_out[row]), 1),
        }
        for row, (structure, part) in enumerate(both.select("structure", "part").iter_rows())
    ]
    return {
        "format": FORMAT,
        "from": name,
        "to": target,
        "matrix_um": fit.matrix.tolist(),
        "in_plane": fit.in_plane,
        "rms_residual_um": round(float(np.sqrt(np.mean(distances**2))), 1),
        "landmarks": landmarks,
    }


def export_landmarks(project: Project, name: str, path: Path | str, *, target: str | None = None) -> None:
    """Write the centres as CSV, or with a `target` brain the transform to it as JSON."""
    if target is None:
        with replacing(checked_output(path, "Centres", ".csv")) as temporary:
            count = write_csv(temporary, [brain_landmarks(project, name)])
        log.info("Wrote %s to %s.", counted(count, "landmark"), path)
        return
    with replacing(checked_output(path, "A transform", ".json")) as temporary:
        transform = brain_transform(project, name, target)
        temporary.write_text(json.dumps(transform, indent=1), encoding="utf-8")
    log.info(
        "%d landmarks fit with an RMS residual of %g um.",
        len(transform["landmarks"]),
        transform["rms_residual_um"],
    )
    if transform["in_plane"]:
        log.info("They do not span a volume, so x and y were fitted, and z is only shifted.")
    if any(one["left_out_error_um"] is None for one in transform["landmarks"]):
        log.warning(
            "So few landmarks fit exactly whatever their errors: add more before trusting the residuals."
        )

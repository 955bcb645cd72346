import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import polars as pl

from ngcellboost.cells.linking import link_sections
from ngcellboost.workflows.add import add_brain
from ngcellboost.workflows.detect import detect


def test_c_fos_from_images_to_cells_by_the_command_line(shared, run, tmp_path):
    data = shared / "data" / "cfos-hippocampus"
    for part in ("train", "test"):
        run(
            "-C",
            tmp_path,
            "add",
            part,
            "--signal",
            data / part / "images",
            "--pixel-size",
            0.625,
            "--section-spacing",
            "none",
        )
    run(
        "-C",
        tmp_path,
        "labels",
        "import",
        "train",
        data / "train" / "consensus.csv",
        "--annotator",
        "consensus",
        "--complete",
    )
    run("-C", tmp_path, "detect")
    assert run("-C", tmp_path, "train").startswith("G1")
    run("-C", tmp_path, "export", "test", tmp_path / "cells.csv")
    scorer = [
        sys.executable,
        shared / "bench" / "score_points.py",
        tmp_path / "cells.csv",
        data / "test" / "consensus.csv",
    ]
    assert (
        float(
            re.search(r"F1 (\S+)", subprocess.check_output([*scorer, "--pixel-size", "0.625"], text=True))[1]
        )
        >= 0.77
    )


def test_cellfinders_planes_go_in_as_they_are_and_its_cells_are_linked_through_them(shared, tmp_path):
    data = shared / "data" / "cellfinder-cortex"
    sources = {"signal": data / "ch0", "counterstain": data / "ch1"}
    found = detect(add_brain(tmp_path, "b", sources, pixel_size_um=2, section_spacing_um=5))["b"]
    assert list(found.record.sections) == list(range(30))
    somata = {
        n: found.candidates(n).filter(pl.col("body") > 8).select("x", "y").to_numpy() * 2 for n in range(30)
    }
    markers = ElementTree.parse(data / "cell_classification.xml").findall(".//Marker_Type[Type='2']/Marker")
    cells = [[int(marker.findtext(f"Marker{axis}")) for axis in "XYZ"] for marker in markers]
    near = [np.hypot(*(somata[z] - (2 * x, 2 * y)).T).min() <= 8 for x, y, z in cells]
    assert np.mean(near) > 0.9
    linked = np.concatenate(list(link_sections(somata.items(), 5, 12).cells()))
    assert 2 < len(linked) / len(np.unique(linked)) < 6

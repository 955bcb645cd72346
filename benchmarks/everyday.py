"""Seconds for each step on the small real data sets, through the command line and the Python API.

python benchmarks/everyday.py
"""

from pathlib import Path

from measuring import ours, scratch, seconds, shared
from speed import timed

import ngcellboost as ngc

DATA = shared("data")
# Each set's channels, pixel size, spacing and labels. cellfinder's expected output stands in for labels.
SETS = {
    "cfos-hippocampus": ({"signal": "train/images"}, 0.625, "none", "train/consensus.csv"),
    "cfos-amygdala": ({"signal": "train/images"}, 1.0, "none", "train/consensus.csv"),
    "cellfinder-cortex": ({"signal": "ch0", "counterstain": "ch1"}, 2, 5, "cell_classification.xml"),
}


def by_command_line(root, sources, pixel_size, spacing, labels):
    channels = [word for name, source in sources.items() for word in (f"--{name}", source)]
    yield seconds(ours(root, "add", "b", *channels, "--pixel-size", pixel_size, "--section-spacing", spacing))
    yield seconds(ours(root, "detect"))
    yield seconds(ours(root, "labels", "import", "b", labels, "--annotator", "a", "--complete"))
    yield seconds(ours(root, "train"))
    yield seconds(ours(root, "train"))
    yield seconds(ours(root, "export", "b", root / "cells.csv"))
    yield seconds(ours(root, "report", "b"))


def by_api(root, sources, pixel_size, spacing, labels):
    adding, project = timed(
        lambda: ngc.add_brain(root, "b", sources, pixel_size_um=pixel_size, section_spacing_um=spacing)
    )
    yield adding
    yield timed(lambda: ngc.detect(project))[0]
    yield timed(lambda: ngc.import_labels(project, "b", labels, "a", complete=True))[0]
    yield timed(lambda: ngc.train(project))[0]
    yield timed(lambda: ngc.train(project))[0]
    yield timed(lambda: ngc.export(project, "b", root / "cells.csv"))[0]
    yield timed(lambda: ngc.write_report(project, "b", root / "report.html"))[0]


if __name__ == "__main__":
    print("| Data | Through | add | detect | labels import | first train | next train | export | report |")
    for index, (name, (sources, pixel_size, spacing, labels)) in enumerate(SETS.items()):
        given = (
            {channel: DATA / name / source for channel, source in sources.items()},
            pixel_size,
            spacing,
            DATA / name / labels,
        )
        for way, steps in (("command line", by_command_line), ("API", by_api)):
            # The first pass loads the libraries, which a notebook does once.
            for _ in range(2 if way == "API" and index == 0 else 1):
                with scratch() as folder:
                    times = list(steps(Path(folder), *given))
            print(f"| {name} | {way} |", " | ".join(f"{time:.2f}" for time in times), "|", flush=True)

"""`add` and `detect` against their baselines, as whole processes on two cores.

python benchmarks/speed.py [sections] [dense] [layers] [start]

Each side starts with its input in the page cache, and no time is spent compiling.
"""

import os
import shutil
import sys
import time
from pathlib import Path

import numpy as np
from measuring import add_command, ours, read_through, report, scratch, seconds, sections, shared

HERE = Path(__file__).parent


def with_detector(root, preset):
    """Give the project at `root` a detector that has learned from other sections."""
    folder, teacher = sections(sections=4, seed=1), root.with_name("teacher")
    if not teacher.exists():
        seconds(add_command(teacher, "b", folder))
        seconds(
            ours(teacher, "labels", "import", "b", folder / "truth.csv", "--annotator", "truth", "--complete")
        )
    for made in (teacher / "detectors", root / "detectors"):
        shutil.rmtree(made, ignore_errors=True)
    seconds(ours(teacher, "detect", "--preset", preset))
    seconds(ours(teacher, "train"))
    shutil.copytree(teacher / "detectors", root / "detectors")


def detect_once(root, *options):
    shutil.rmtree(root / "brains" / "b" / "markers", ignore_errors=True)
    read_through(root / "brains")
    return seconds(ours(root, "detect", "--workers", 2, *options))


def detect_seconds(root):
    return np.median([detect_once(root) for _ in range(3)])


def plain_and_paper_seconds(folder, root):
    """Return the medians of three runs each. They take turns, as a shared machine's speed drifts."""
    times = []
    for _ in range(3):
        read_through(folder)
        plain = seconds([sys.executable, shared("bench/plain_recipe.py"), folder])
        times.append((plain, detect_once(root, "--preset", "paper")))
    return np.median(times, axis=0)


def writing_seconds(command, folder):
    os.sync()
    read_through(folder)
    return seconds(command)


def size_of(folders):
    return sum(path.stat().st_size for folder in folders for path in folder.rglob("*") if path.is_file())


def compare(name, theirs, mine, least):
    report(name, theirs / mine, at_least=least, note=f"{theirs:.2f} s against {mine:.2f} s")


def default_sections(scratch):
    folder, root = sections(sections=12), scratch / "project"
    with_detector(root, "paper")
    cloud = writing_seconds(
        [sys.executable, HERE / "cloud_volume_write.py", folder, scratch / "cloud"], folder
    )
    cloud_bytes = size_of([scratch / "cloud"])
    shutil.rmtree(scratch / "cloud")
    add = writing_seconds([*add_command(root, "b", folder), "--workers", 2], folder)
    straight_after = seconds(ours(root, "detect", "--workers", 2, "--preset", "paper"))
    compare("add, against cloud-volume", cloud, add, 4)
    report(
        "add: bytes at full resolution, against its",
        size_of(root.glob("brains/b/volumes/*/0")) / cloud_bytes,
        at_most=1.3,
    )
    plain, paper = plain_and_paper_seconds(folder, root)
    compare("detect --preset paper, against the plain recipe", plain, paper, 8)
    compare("add and detect together", cloud + plain, add + paper, 5)
    compare("the same, with detect reading what add has not cached", cloud + plain, add + straight_after, 5)
    with_detector(root, "default")
    trained = detect_seconds(root)
    report("default detector, against --preset paper", trained / paper, at_most=2, note=f"{trained:.2f} s")
    shutil.rmtree(root / "detectors")
    untrained = detect_seconds(root)
    report("the same before any training", untrained / paper, at_most=2, note=f"{untrained:.2f} s")
    for name, source, time_taken in (("add", folder, add), ("detect --preset paper", root / "brains", paper)):
        read_through(source)
        reading, size = read_through(source)
        report(
            f"{name}, against reading its cached input once",
            time_taken / reading,
            note=f"{size / 1e9:.1f} GB in {reading:.2f} s",
        )


def dense(scratch):
    folder, root = sections(sections=12, density=70), scratch / "project"
    with_detector(root, "paper")
    seconds(add_command(root, "b", folder))
    os.sync()
    compare("detect --preset paper at density 70", *plain_and_paper_seconds(folder, root), 6)


def timed(work):
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def layers(scratch):
    import neuroglancer
    from neuroglancer.write_annotations import AnnotationWriter

    from precomputed.annotations import PointLayer, write_layer

    rng = np.random.default_rng(0)
    x, y, score, spread = rng.random((4, 100, 1000)) * np.array([60000, 30000, 10, 1])[:, None, None]

    def theirs():
        space = neuroglancer.CoordinateSpace(names=list("xyz"), units="um", scales=[0.325, 0.325, 20])
        properties = [
            neuroglancer.AnnotationPropertySpec(id=name, type="float32") for name in ("score", "spread")
        ]
        writer = AnnotationWriter(space, "point", properties=properties)
        for z, i in np.ndindex(x.shape):
            writer.add_point([x[z, i], y[z, i], z], score=score[z, i], spread=spread[z, i])
        writer.write(scratch / "theirs")

    def mine():
        layer = PointLayer((0.325, 0.325, 20), (60000, 30000), range(100), ("score", "spread"))
        planes = (layer.records(z, x[z], y[z], {"score": score[z], "spread": spread[z]}) for z in range(100))
        write_layer(scratch / "ours", layer, planes)

    mine_seconds = timed(mine)[0]
    compare("a layer of 100,000 points, against AnnotationWriter", timed(theirs)[0], mine_seconds, 50)


def start(scratch):
    seconds(ours(scratch, "demo", scratch / "demo", "--no-serve"))
    for arguments in (["--help"], ["status"]):
        report(
            f"{arguments[0]}: seconds",
            np.median([seconds(ours(scratch / "demo", *arguments)) for _ in range(7)]),
            at_most=0.5,
        )


PARTS = {"sections": default_sections, "dense": dense, "layers": layers, "start": start}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        with scratch() as folder:
            PARTS[part](Path(folder))

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

from ngcellboost.cells import candidates
from ngcellboost.cells.synthetic import paint_section
from ngcellboost.errors import InputError, StoredDataError
from ngcellboost.project.detections import Detections
from ngcellboost.project.folder import Project
from ngcellboost.workflows.add import add_brain
from ngcellboost.workflows.detect import detect, detections_lock
from ngcellboost.workflows.jobs import Runner
from ngcellboost.workflows.status import project_status


def write_sections(folder, numbers, seed=0, size=(700, 500)):
    folder.mkdir(exist_ok=True)
    for number in numbers:
        tifffile.imwrite(folder / f"{number}.tif", paint_section(number, *size, seed=seed).signal)
    return folder


def add(root, folder, **options):
    return add_brain(root, "b", {"signal": folder}, pixel_size_um=0.65, section_spacing_um=20, **options)


def add_arguments(root, folder):
    return ["-C", root, "add", "b", "--signal", folder, "--pixel-size", 0.65, "--section-spacing", 20]


def result(root):
    """Return the bytes of all that users can see of the brain "b"."""
    brain = Project.open(root).brain("b")
    found = Detections.open(brain, "signal")
    files = [
        *found.layers_folder.rglob("*"),
        *(brain.folder / "volumes").rglob("*"),
        brain.folder / "brain.json",
    ]
    stored = {
        str(p.relative_to(root)): p.read_bytes() for p in files if p.is_file() and ".__lock" not in p.name
    }
    return stored | {
        n: found.candidates(n).write_csv() + found.scores(n).write_csv() for n in found.record.sections
    }


def tables(project):
    return {path: path.stat().st_mtime_ns for path in project.root.glob("brains/*/markers/*/candidates/*")}


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    return write_sections(tmp_path_factory.mktemp("scans"), range(12), size=(1500, 1100))


@pytest.fixture(scope="module")
def clean(scans, tmp_path_factory):
    root = tmp_path_factory.mktemp("clean")
    detect(add(root, scans, runner=Runner(1)), runner=Runner(1))
    return result(root)


@settings(max_examples=3)
@given(workers=st.integers(2, 20))
def test_results_do_not_depend_on_the_number_of_workers(scans, clean, tmp_path_factory, workers):
    root = tmp_path_factory.mktemp("workers")
    detect(add(root, scans, runner=Runner(workers)), runner=Runner(workers))
    assert result(root) == clean


def test_a_rerun_redoes_only_what_changed(tmp_path):
    scans = write_sections(tmp_path / "scans", [1, 2, 5])
    project = add(tmp_path / "p", scans)
    first = detect(project)["b"]
    before = tables(project)
    assert detect(add(tmp_path / "p", scans))["b"] == first
    assert tables(project) == before

    write_sections(scans, [2], seed=1)
    add(tmp_path / "p", scans)
    with pytest.raises(InputError, match="have changed"):
        Detections.open(project.brain("b"), "signal")
    assert "detect b" in project_status(project).next_step
    second = detect(project)["b"]
    assert [path.name[:2] for path in tables(project).keys() - before.keys()] == ["2-"]
    assert before.items() <= tables(project).items()
    assert not second.candidates(2).equals(first.candidates(2))


def test_a_changed_setting_is_never_answered_from_old_results(tmp_path, run):
    project = add(tmp_path / "p", write_sections(tmp_path / "scans", [1]))
    counts = [detect(project)["b"].counts]
    run("-C", project.root, "detect", "--cell-diameter", 20)
    assert "cell_diameter_um = 20" in project.settings_file.read_text()
    counts.append(Detections.open(project.brain("b"), "signal").counts)
    project.settings_file.write_text(project.settings_file.read_text() + "threshold_noise = 7\n")
    counts.append(detect(Project.open(project.root))["b"].counts)
    assert counts[0]["unscored"] > counts[1]["unscored"] > counts[2]["unscored"] > 0
    assert len(tables(project)) == 2


def test_a_corrected_pixel_size_gives_what_a_fresh_project_gives(tmp_path):
    scans = write_sections(tmp_path / "scans", [1])
    add_brain(tmp_path / "p", "b", {"signal": scans}, pixel_size_um=2.0)
    corrected, fresh = (detect(add(tmp_path / name, scans))["b"].candidates(1) for name in ("p", "fresh"))
    assert corrected.equals(fresh)


@pytest.mark.parametrize("change", ["pixel size", "spacing", "counterstain"])
def test_candidates_are_out_of_date_once_anything_that_they_came_from_changes(tmp_path, change):
    sources = {"signal": write_sections(tmp_path / "scans", [1, 2])}
    project = add(tmp_path / "p", sources["signal"])
    detect(project)
    options = {"pixel size": {"pixel_size_um": 1}, "spacing": {"section_spacing_um": 5}}.get(change, {})
    if change == "counterstain":
        sources = {"counterstain": write_sections(tmp_path / "nissl", [1, 2], seed=1)}
    add_brain(project.root, "b", sources, **options)
    assert not project_status(project).brains[0].markers["signal"].up_to_date
    with pytest.raises(InputError, match="run `ngcellboost detect b`"):
        Detections.open(project.brain("b"), "signal")
    detect(project)
    assert project_status(project).brains[0].markers["signal"].up_to_date


@pytest.mark.parametrize("misspelt", [["nope"], ["--marker", "nope"]])
def test_a_refused_detect_leaves_the_settings_alone(demo, run, misspelt):
    before = demo.settings_file.read_bytes()
    assert "nope" in run("-C", demo.root, "detect", *misspelt, "--cell-diameter", 30, fails=True)
    assert demo.settings_file.read_bytes() == before


def test_a_table_or_a_detector_that_was_cut_short_is_named(demo):
    detections = Detections.open(demo.brain("demo"), "signal")
    for table in detections.folder.glob("scores/2-*"):
        os.truncate(table, 100)
    with pytest.raises(StoredDataError, match="delete it and detect again"):
        detections.scores(2)
    for table in detections.folder.glob("scores/2-*"):
        table.unlink()
    assert len(detect(demo)["demo"].scores(2))
    os.truncate(demo.root / "detectors" / "G1" / "average-cells.npz", 100)
    with pytest.raises(StoredDataError, match=r"average-cells\.npz is damaged"):
        detect(demo)


def test_a_moved_project_works(demo, tmp_path):
    before = detect(demo)["demo"].record
    moved = Project.open(demo.root.rename(tmp_path / "a [b] %20 ü?#"))
    shutil.rmtree(moved.root / "brains" / "demo" / "markers")
    assert detect(moved)["demo"].record == before
    assert project_status(moved).brains[0].markers["signal"].labels["cell"] > 0


def test_a_second_detect_is_refused_while_the_first_runs(demo, run):
    with detections_lock(demo.brain("demo"), "signal"):
        assert "Another process is detecting in demo" in run("-C", demo.root, "detect", fails=True)
        assert len(Detections.open(demo.brain("demo"), "signal").scores(1))


def test_a_section_of_noise_is_named_and_can_be_skipped(tmp_path, monkeypatch):
    scans = write_sections(tmp_path / "scans", [1, 2])
    tifffile.imwrite(scans / "3.tif", np.random.default_rng(0).integers(0, 5000, (500, 700), np.uint16))
    project = add(tmp_path / "p", scans)
    monkeypatch.setattr(candidates, "MOST_CANDIDATES", 2000)
    with pytest.raises(InputError, match=r"Section 3 of b has over .* --skip 3"):
        detect(project, preset="paper")
    assert Detections.find(project.brain("b"), "signal") is None
    detect(project, "b", preset="paper", skip=[3])
    assert list(detect(project, preset="paper")["b"].record.sections) == [1, 2]


def kill_when(arguments, root, pattern, count):
    with subprocess.Popen(
        [sys.executable, "-m", "ngcellboost", *map(str, arguments), "--workers", "1"]
    ) as process:
        while process.poll() is None and len(list(root.glob(pattern))) < count:
            time.sleep(0.001)
        process.kill()
    return process.returncode


@pytest.mark.parametrize(("stored", "scored"), [(1, 2), (7, 8)])
def test_killed_commands_carry_on_to_the_same_result(scans, clean, tmp_path, run, stored, scored):
    assert kill_when(add_arguments(tmp_path, scans), tmp_path, "brains/b/volumes/signal/0/c/*", stored + 1)
    assert "has not finished" in run("-C", tmp_path, "detect", "b", fails=True)
    receipts = {
        path: path.stat().st_mtime_ns for path in tmp_path.glob("brains/b/summaries/signal/[0-9]*.json")
    }
    project = add(tmp_path, scans)
    assert receipts
    assert all(path.stat().st_mtime_ns == written for path, written in receipts.items())

    assert kill_when(["-C", tmp_path, "detect"], tmp_path, "brains/b/markers/signal/scores/*", scored)
    done = {path: written for path, written in tables(project).items() if not path.name.startswith(".")}
    detect(project)
    assert done.items() <= tables(project).items()
    assert result(tmp_path) == clean


@pytest.fixture
def small_disk(tmp_path):
    """A folder on a file system of its own, and a function that sets that one's size."""
    disk = tmp_path / "disk"
    disk.mkdir()
    if (
        sys.platform != "linux"
        or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m", "tmpfs", disk]).returncode
    ):
        pytest.skip("only root on Linux can mount a small file system")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def leave_free(disk, kilobytes):
    (disk / "filler").unlink(missing_ok=True)
    (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - 1024 * kilobytes))


def test_a_full_disk_is_said_plainly_and_damages_nothing(scans, clean, small_disk, run):
    root = small_disk / "p"
    command = [sys.executable, "-m", "ngcellboost", *map(str, add_arguments(root, scans)), "--workers", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        # `add` checks the space first, so something else must take it meanwhile.
        while process.poll() is None and not (root / "brains" / "b" / "brain.json").exists():
            time.sleep(0.001)
        process.send_signal(signal.SIGSTOP)
        leave_free(small_disk, 5000)
        process.send_signal(signal.SIGCONT)
        assert process.stderr.read().splitlines()[-1].startswith("Error: The disk is full")
    (small_disk / "filler").unlink()
    add(root, scans)
    for kilobytes in (0, 60):
        leave_free(small_disk, kilobytes)
        assert "The disk is full" in run("-C", root, "detect", fails=True)
    (small_disk / "filler").unlink()
    detect(Project.open(root))
    assert result(root) == clean


@pytest.fixture
def cluster(tmp_path):
    """A real scheduler on loopback. Yields its address, and a function that starts a worker process."""
    dask, file, processes = [sys.executable, "-m", "dask"], tmp_path / "scheduler.json", []
    local = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        file,
    ]

    def start(*arguments):
        processes.append(
            subprocess.Popen([*dask, *arguments, *local], cwd=tmp_path, stderr=subprocess.DEVNULL)
        )
        return processes[-1]

    start("scheduler", "--port", "0")
    while not (file.exists() and file.read_text().endswith("}")):
        assert processes[0].poll() is None
        time.sleep(0.05)
    yield json.loads(file.read_text())["address"], lambda: start("worker", "--no-nanny", "--nthreads", "1")
    for process in processes:
        process.kill()
        process.wait()


def test_a_cluster_that_loses_workers_gives_the_local_result(scans, clean, cluster, tmp_path):
    address, start_worker = cluster
    root, worker = tmp_path / "p", start_worker()
    steps = [
        (add_arguments(root, scans), "summaries/signal/*.json"),
        (["-C", root, "detect"], "markers/*/scores/*"),
    ]
    for arguments, made in steps:
        with subprocess.Popen(
            [sys.executable, "-m", "ngcellboost", *map(str, arguments), "--scheduler", address]
        ) as client:
            while client.poll() is None and len(list(root.glob(f"brains/b/{made}"))) < 5:
                time.sleep(0.001)
            worker.kill()
            assert client.poll() is None
            worker = start_worker()
        assert client.returncode == 0
    assert result(root) == clean


def test_a_damaged_chunk_is_an_error(tmp_path, run):
    project = add(tmp_path / "p", write_sections(tmp_path / "scans", [1]))
    for shard in filter(Path.is_file, project.root.glob("brains/b/volumes/signal/*/c/**/*")):
        os.truncate(shard, shard.stat().st_size // 2)
    assert "Reading the volume failed" in run("-C", project.root, "detect", fails=True)


def test_a_shard_that_has_gone_is_an_error_and_not_black_tissue(tmp_path):
    project = add(tmp_path / "p", write_sections(tmp_path / "scans", [1]))
    shutil.rmtree(project.root / "brains" / "b" / "volumes" / "signal" / "0" / "c")
    with pytest.raises(StoredDataError, match="pixels are missing"):
        detect(project)
    assert detect(add(tmp_path / "p", tmp_path / "scans"))["b"].counts["unscored"]

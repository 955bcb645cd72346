"""The manual's commands, programs and settings run, and its links lead somewhere."""

import contextlib
import json
import re
import shlex
import shutil
import signal
import tomllib
from pathlib import Path

import numpy as np
import pytest
import tifffile
import typer.main

from ngcellboost.cells.synthetic import PIXEL_SIZE_UM, paint_section
from ngcellboost.cli.app import app
from ngcellboost.formats.outlines import write_outlines
from ngcellboost.project.detections import Detections
from ngcellboost.project.folder import Project
from ngcellboost.project.settings import MarkerSettings, Settings
from ngcellboost.structures.synthetic import paint_tissue
from precomputed import pyramid

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FIRST = ROOT / "docs" / "first-brain.md"
NOTEBOOK = ROOT / "docs" / "python.md"
CLUSTERS = ROOT / "docs" / "clusters.md"
COMMANDS = typer.main.get_command(app)
SIZE = (2200, 1500)


def blocks(page, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def commands(page):
    lines = (line.removeprefix("$ ") for block in blocks(page, "sh|console") for line in block.splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("ngcellboost ")]


def follow(page, folder, scheduler=None):
    """Run a page's commands, and then its programs, in a folder."""
    with contextlib.chdir(folder):
        for words in commands(page):
            if words[0] == "serve":
                # It waits for a person, so it is only parsed. Other tests run it.
                COMMANDS.commands[words[0]].make_context(words[0], words[1:])
                continue
            if "--scheduler" in words:
                words[words.index("--scheduler") + 1] = scheduler
            assert not COMMANDS.main(words, standalone_mode=False), words
        # The cluster's program waits for a signal, so it has a test of its own.
        for program in blocks(page, "python") if page != CLUSTERS else ():
            exec(program, {})


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """A folder with the files that the manual speaks of."""
    folder, marks = tmp_path_factory.mktemp("lab"), ["x,y,section"]
    tissues = [paint_tissue(number, *SIZE, PIXEL_SIZE_UM) for number in range(3)]
    for number, tissue in enumerate(tissues):
        section = paint_section(number, *SIZE, unmarked=2000 * tissue.somata)
        marks += [f"{x},{y},{number}" for x, y in section.cells] * (number != 1)
        for name, image in (("gfp", section.signal), ("nissl", section.counterstain)):
            (folder / "scans" / name).mkdir(parents=True, exist_ok=True)
            tifffile.imwrite(folder / "scans" / name / f"{number:03}.tif", image)
    for name in ("marks.csv", "more-marks.csv"):
        (folder / name).write_text("\n".join(marks))
    for name in ("regions.geojson", "outlines.geojson"):
        write_outlines(folder / name, [(outline, {}) for tissue in tissues for outline in tissue.outlines])
    for name, image in (("gfp", section.signal), ("nissl", section.counterstain)):
        volume = folder / "volumes" / name
        pyramid.create_image(volume, (1, 512, 512), "uint16", (0.65, 0.65, 20))
        pyramid.write_plane(volume, 0, 1, [np.ascontiguousarray(image[500:1012, 500:1012])])
    return folder


@pytest.fixture(scope="module")
def first_brain(lab, tmp_path_factory):
    folder = shutil.copytree(lab, tmp_path_factory.mktemp("first") / "lab")
    follow(FIRST, folder)
    return folder


def test_the_first_brain_ends_in_counts(first_brain):
    assert (first_brain / "cells.csv").read_text().startswith("x,y,section,status,")
    assert len((first_brain / "counts.csv").read_text().splitlines()) > 4
    assert json.loads((first_brain / "detectors" / "current.json").read_text())["markers"] == {"signal": "G1"}


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if (commands(p) or blocks(p, "python")) and p not in (FIRST, NOTEBOOK, CLUSTERS)],
    ids=lambda page: page.name,
)
def test_a_pages_examples_run(page, lab, first_brain, tmp_path):
    folder = shutil.copytree(lab if page.name == "README.md" else first_brain, tmp_path / "lab")
    shutil.copytree(
        first_brain, folder / "elsewhere", ignore=shutil.ignore_patterns("*.tif", "labels.sqlite")
    )
    follow(page, folder)


def test_the_notebook_runs(lab, tmp_path, capsys):
    follow(NOTEBOOK, shutil.copytree(lab, tmp_path / "lab"))
    assert re.match(r"\d+ http://127.0.0.1:8642/at/brain1\?", capsys.readouterr().out)


def test_the_commands_for_a_cluster_run_on_one(lab, tmp_path, scheduler):
    follow(CLUSTERS, folder := shutil.copytree(lab, tmp_path / "lab"), scheduler)
    assert Detections.open(Project.open(folder).brain("brain1"), "signal").counts["unscored"] > 100


def test_the_slurm_recipe_asks_for_workers_that_fit_their_sections(monkeypatch, capsys):
    """With no work it submits no job, so it needs no SLURM."""
    pytest.importorskip("dask_jobqueue")
    import dask

    monkeypatch.setattr(signal, "pause", lambda: None, raising=False)
    (program,), names = blocks(CLUSTERS, "python"), {}
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with dask.config.set({"jobqueue.slurm.scheduler-options": loopback}):
        exec(program, names)
    with names["cluster"] as cluster:
        script = cluster.job_script()
    address = capsys.readouterr().out.strip()
    assert re.fullmatch(r"tcp://127.0.0.1:\d+", address)
    assert "#SBATCH --cpus-per-task=16" in script
    (worker,) = (shlex.split(line) for line in script.splitlines() if address in line)
    threads, memory = (worker[worker.index(option) + 1] for option in ("--nthreads", "--memory-limit"))
    # A section can take 0.7 GB, and Dask pauses a worker at 80% of its limit.
    assert 0.8 * dask.utils.parse_bytes(memory) / int(threads) >= 0.7e9


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_settings_are_valid_and_links_lead_somewhere(page):
    for block in blocks(page, "toml"):
        Settings.model_validate(tomllib.loads(block))
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_every_command_and_setting_is_in_the_manual():
    reference = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    for name, command in COMMANDS.commands.items():
        for inner in getattr(command, "commands", [""]):
            assert f"`{f'{name} {inner}'.strip()}`" in reference
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    tables = [getattr(field.annotation, "model_fields", {}) for field in Settings.model_fields.values()]
    for key in (key for table in (*tables, MarkerSettings.model_fields) for key in table):
        assert f"`{key}`" in manual or f"\n{key} = " in manual, key

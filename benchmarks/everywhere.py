"""Seconds for every command, API call, page and route, on a small project and on a large one.

python benchmarks/everywhere.py [--keep FOLDER]

Each project is the demo, with a brain "b" of made-up candidates on black images, and its labels, regions and
tasks. What needs pixels runs on "t", copies of the demo's sections. The API's times leave out imports.
"""

import argparse
import inspect
import json
import shutil
import sys
import time
from dataclasses import dataclass
from functools import partial
from itertools import chain, starmap
from pathlib import Path

import numpy as np
import polars as pl
import tifffile
import typer
from audit_staging import do_task
from measuring import ours, scratch, seconds
from review_project import Caller, Seat, Server, chromium
from scale import CHANNELS, blank_brain, demo_rows

import ngcellboost as ngc
from ngcellboost.cli.app import app
from ngcellboost.labels.log import new_uid
from ngcellboost.labels.schema import TaskKind
from ngcellboost.sidecar.app import create_app
from ngcellboost.sidecar.context import Sidecar
from ngcellboost.workflows.workbench import Workbench


@dataclass(frozen=True)
class Size:
    sections: int
    pixels: tuple[int, int]
    candidates: int
    """In each section. Three annotators judge the same fiftieth of them."""
    copies: int
    """Sections with real pixels."""


SIZES = {"small": Size(10, (9000, 6000), 2000, 3), "large": Size(300, (48_000, 32_000), 6700, 20)}


def build(root, size):
    project, random = ngc.Project.open(root), np.random.default_rng(7)
    shares = {"negative": 0.94, "positive": 0.05, "unsure": 0.01}
    rows = pl.concat(demo_rows(project, name, round(size.candidates * s)) for name, s in shares.items())

    def make_table(section):
        x, y = np.random.default_rng([7, section]).uniform(0, np.subtract(size.pixels, 1), (len(rows), 2)).T
        return rows.with_columns(x=x.round(2), y=y.round(2)).sort("y")

    blank_brain(project, size.sections, size.pixels, make_table)
    found = ngc.candidate_table(project, "b").select("x", "y", "section", "score")
    truth = found.filter(pl.col("score") > 0).drop("score")
    judged = found.sample(fraction=0.02, seed=7)
    for name in ("ana", "ben", "cy", "commands", "api"):
        is_cell = (judged["score"] > 0).to_numpy() ^ (random.random(len(judged)) < 0.02)
        said = judged.drop("score").with_columns(pl.Series("class", np.where(is_cell, "cell", "not-cell")))
        said.write_csv(root / f"{name}.csv")
    for name in ("ana", "ben", "cy"):
        ngc.import_labels(project, "b", root / f"{name}.csv", name)
    ngc.add_labels(project, "b", truth.filter(pl.col("section") % 30 == 1), "dee", complete=True)

    z, y, x = np.indices(
        (size.sections, size.pixels[1] // 100, size.pixels[0] // 100), np.uint32, sparse=True
    )
    atlas = 1 + z // 30 * 100 + y // 40 * 12 + x // 40
    tifffile.imwrite(root / "atlas.tif", atlas)
    names = [{"id": n, "acronym": f"R{n}", "name": f"Region {n}"} for n in np.unique(atlas).tolist()]
    (root / "structures.json").write_text(json.dumps([n | {"structure_id_path": [n["id"]]} for n in names]))
    ngc.add_regions(project, "b", root / "atlas.tif")
    with Workbench(project) as bench:
        for kind, first in {"unsure": len(truth) // 50, "quality": 200, "search": None, "unaided": 5}.items():
            do_task(bench, "b", truth, kind, annotator="ana", first=first, seed=7)

    for part, ending in (*((name, "tif") for name in CHANNELS), ("outlines", "geojson")):
        (root / part).mkdir()
        for number in range(1, size.copies + 1, 1 if part in CHANNELS else 3):
            source = root / "demo-scans" / part / f"{1 + number % 10:03}.{ending}"
            shutil.copy(source, root / part / f"{number:03}.{ending}")


def forget_scores(root):
    """The last generation's are kept, so going back to it would cost nothing."""
    for part in ("scores", "layers"):
        shutil.rmtree(root / "brains/b/markers/signal" / part)


def commands(root):
    channels = " ".join(f"--{name} ./{name}" for name in CHANNELS)
    for line in (
        *("--help", "status", "annotators add eve", "annotators list", "annotators revoke eve"),
        *("labels imports b", "labels export b ./history.csv", "labels export b ./points.csv --format csv"),
        *("labels import b ./history.csv", "labels import b ./commands.csv --annotator fay"),
        *("labels withdraw b commands.csv", "regions remove b atlas", "regions add b ./atlas.tif"),
        *("agreement b", "export b ./cells.csv", "report b", "counts ./counts.csv", "detect b"),
        f"add t {channels} --pixel-size 0.65 --section-spacing 20",
        *("detect t", "structures import t ./outlines --annotator ana", "structures train"),
        *("structures detect t", "structures explain t compact", "structures export t ./maps.csv"),
        *("structures somata t ./somata.csv", "structures landmarks t ./centres.csv", "structures report t"),
        *("detectors list", "detectors export G1 ./G1.zip", "train", "detectors use G1"),
        "detectors import ./G1.zip",
    ):
        if line.startswith("detectors use"):
            forget_scores(root)
        words = [root / word if word.startswith("./") else word for word in line.split()]
        yield (
            line.replace("./", "").removesuffix(" --pixel-size 0.65 --section-spacing 20"),
            partial(seconds, ours(root, *words)),
        )


def api(root):
    project = ngc.Project.open(root)
    x, y = ngc.candidate_table(project, "b", [5]).row(0)[:2]
    sources = {name: root / name for name in CHANNELS}
    for function, *arguments in (
        (ngc.project_status,),
        (ngc.generations,),
        (ngc.candidate_table, "b"),
        (ngc.explain, "b", 5, x, y),
        (ngc.viewer_link, "b", x, y, 5),
        (ngc.export_labels, "b", root / "history.csv"),
        (ngc.import_labels, "b", root / "api.csv", "gus"),
        (ngc.add_labels, "b", pl.read_csv(root / "api.csv").filter(section=5), "hal"),
        (ngc.add_regions, "b", root / "atlas.tif"),
        (ngc.brain_agreement, "b"),
        (ngc.find_cells, "b"),
        (ngc.export, "b", root / "cells.csv"),
        (ngc.write_report, "b"),
        (ngc.project_counts,),
        (ngc.add_brain, "t", sources),
        (ngc.detect, "t"),
        (ngc.import_outlines, "t", root / "outlines", "ana"),
        (ngc.train_structures,),
        (ngc.detect_structures, "t"),
        (ngc.export_structures, "t", root / "maps.csv"),
        (ngc.explain_structure, "t", "compact"),
        (ngc.soma_table, "t"),
        (ngc.regional_features, "t", 2, [(500, 500), (1500, 500), (1000, 1500)]),
        (ngc.brain_landmarks, "t"),
        (ngc.write_structures_report, "t"),
        (ngc.export_detector, "G1", root / "G1.zip"),
        (ngc.train,),
        (ngc.import_detector, root / "G1.zip"),
        (ngc.use_generation, "G1"),
    ):
        call = partial(function, project, *arguments)
        if function is ngc.add_brain:
            call = partial(function, root, *arguments, pixel_size_um=0.65, section_spacing_um=20)
        if function is ngc.use_generation:
            forget_scores(root)
        yield f"{function.__name__}()", call
    yield "make_demo() again", partial(ngc.make_demo, root)


def server(root):
    """It goes on from where `api` leaves the project."""
    project = ngc.Project.open(root)
    serving = Server(project)
    yield "serve", serving.start
    try:
        with Workbench(project) as bench, chromium() as browser:
            routes, call = create_app(Sidecar(bench)).url_map.bind(""), Caller(serving, "ana")

            def request(path, body=None, note=""):
                method = "GET" if body is None else "POST"
                rule, _ = routes.match("/" + path.partition("?")[0], method, return_rule=True)
                return f"{method} {rule} {note}".strip(), partial(call, path, body)

            for uid in open_tasks(call).values():
                yield request(f"api/tasks/{uid}", {"closed": True})
            yield from (request("api/tasks", {"brain": "b", "kind": kind}, kind) for kind in TaskKind)
            tasks = open_tasks(call)
            yield from starmap(request, requests(serving, call, tasks))
            # These leave the server with work in the background, so they come last.
            yield from pages(Seat(browser, serving.invite("ben")), tasks)
            yield request(f"api/tasks/{tasks['teach']}/lesson")
    finally:
        serving.stop()


def open_tasks(call):
    return {
        task["kind"]: task["uid"] for task in call("api/project")["brains"][0]["tasks"] if not task["closed"]
    }


def requests(serving, call, tasks):
    """Yield each path, with its body and a note if it has them."""
    task = f"api/tasks/{tasks['unsure']}"
    item, view = call(f"{task}/next", {"count": 1})["new"][0], {"brain": "b", "state": {}}
    said = {"uid": new_uid(), "kind": "cell", "brain": "b", "marker": "signal", "task": tasks["unsure"]}
    said |= {"item": item["item"], "section": item["section"], "pixels": str(item["section"])}
    section, place = f"api/brains/b/sections/{item['section']}", f"x={item['x']}&y={item['y']}"
    shared = call("api/brains/b/read-only", {"address": serving.address})["state"]["layers"][0]["source"]
    for path in (
        *("", "v/b", "at/b?section=5", f"s/{call('api/links', view)['code']}", "static/api.js"),
        *("client/patient-fetch.js", "api/me", "api/project", "api/job", "api/brains/b/pulse?since=0"),
        *(f"{section}/own", f"{section}/about?{place}", f"{section}/why?{place}", f"{task}/trail"),
        *(f"{task}/progress", f"api/tasks/{tasks['quality']}/outlook"),
        shared.partition(serving.address + "/")[2] + "zarr.json",
        *("v/t/structures", "api/brains/t/structures", "api/brains/t/structures/why?structure=compact"),
        *(
            "data/t/structures/any/map/0/0/c/2/0/0",
            "data/t/structures/any/cells/density/80-100/spatial0/0_0_1",
        ),
    ):
        yield (path,)
    yield "data/b/markers/signal/labels/spatial0/0_0_1", None, "labels"
    yield "data/b/regions/atlas/0/0-90_0-60_5-6", None, "atlas"
    yield from {
        f"{task}/next": {"count": 8},
        f"{task}/give-back": {"holding": [1]},
        "api/entries": {"annotator": "ana", "entries": [said]},
        "api/links": view,
        "api/brains/b/keep": {"sections": [5]},
        "api/brains/b/read-only": {"address": serving.address},
        "api/brains/b/read-only/end": {},
        "data/t/volumes/": [f"signal/0/c/1/0/{column}" for column in range(4)],
        "signout": {},
    }.items()
    link = serving.invite("ana")
    yield (link.removeprefix(serving.address + "/"),)
    yield "signin", {"token": link.partition("token=")[2]}
    yield "api/job", {"command": "detect"}
    while call("api/job")["job"]["state"] == "running":
        time.sleep(0.1)


def pages(seat, tasks):
    """Each is timed until its first usable picture."""

    def visit(path, selector):
        seat.page.goto(seat.root + path)
        seat.page.wait_for_selector(selector)

    yield "page: home", partial(visit, "", "#home .card")
    yield "page: review", lambda: seat.open(brain="b").drawn()
    yield "page: structures", lambda: (visit("v/t/structures", "#panel[data-loaded=true]"), seat.drawn())
    yield "GET /report/<brain> as a page", partial(visit, "report/b", "h1")
    yield "GET /report/<brain>/structures as a page", partial(visit, "report/t/structures", "h1")
    for kind in ("unsure", "disagreements", "quality", "teach", "unaided", "search"):
        yield f"page: {kind} task", partial(seat.open, tasks[kind], "b")


def missing(root, rows):
    """Return the commands, functions and routes that no row is about."""

    def leaves(command, words):
        if not hasattr(command, "list_commands"):
            return [" ".join(words)]
        names = command.list_commands(None)
        return [leaf for name in names for leaf in leaves(command.get_command(None, name), [*words, name])]

    wanted = leaves(typer.main.get_command(app), [])
    # The command `serve` is that function, and nothing more.
    wanted += [f"{n}()" for n in ngc.__all__ if inspect.isfunction(getattr(ngc, n)) and n != "serve"]
    with Workbench(ngc.Project.open(root)) as bench:
        for rule in create_app(Sidecar(bench)).url_map.iter_rules():
            wanted += [f"{method} {rule}" for method in rule.methods - {"HEAD", "OPTIONS"}]
    return [name for name in wanted if not any(f"{row} ".startswith(f"{name} ") for row in rows)]


def main(folder, kept):
    times = {"demo": dict.fromkeys(SIZES, seconds(ours(folder, "demo", kept / "demo", "--no-serve")))}
    for name, size in SIZES.items():
        if not (kept / name).exists():
            build(shutil.copytree(kept / "demo", folder / name), size)
            shutil.move(folder / name, kept / name)
        for parts in ([commands], [api, server]):
            root = shutil.copytree(kept / name, folder / "project")
            for row, work in chain.from_iterable(part(root) for part in parts):
                started = time.perf_counter()
                work()
                times.setdefault(row, {})[name] = took = time.perf_counter() - started
                print(f"{name}: {row}: {took:.2f} s", file=sys.stderr)
            shutil.rmtree(root)
        if left_out := missing(kept / name, times):
            sys.exit(f"Not timed: {', '.join(left_out)}.")
    print("| Seconds | Small | Large | Ratio |\n|---|---|---|---|")
    for row, took in times.items():
        print(
            f"| `{row}` | {took['small']:.3f} | {took['large']:.3f} | {took['large'] / took['small']:.1f} |"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the projects between runs")
    kept = parser.parse_args().keep
    with scratch() as temporary:
        main(Path(temporary), kept or Path(temporary, "kept"))

"""Twenty annotators at once, on a store of a million labels: `python benchmarks/review_load.py`.

Each makes the requests that a page makes: a verdict a second, the next candidate's chunks at every level of
both channels, its section's labels, more items, progress and the pulse. Half share one task out, and half
do a blind one. The labels lie as densely as a million would in 450 sections; the rest belong to another brain.
"""

import argparse
import json
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from itertools import product
from pathlib import Path

import numpy as np
import sqlalchemy as sa
from measuring import report, scratch
from review_project import BRAIN, Caller, Server, trained_project

from ngcellboost.labels.log import Entry, append, new_uid, register_annotator
from ngcellboost.labels.schema import Kind, entries
from ngcellboost.labels.store import LabelStore
from ngcellboost.labels.tasks import change_task
from precomputed.pyramid import CHUNK, level_count

ANNOTATORS = 20
SECTIONS = 450
HALF_VIEW_PX = (305, 203)


def fill_store(project, labels):
    brain, random = project.brain(BRAIN), np.random.default_rng(0)
    pixels = brain.pixels("signal")
    with LabelStore(project.labels_url) as store, store.writing() as connection:
        register_annotator(connection, "earlier")
        missing = max(labels - connection.scalar(sa.select(sa.func.count()).select_from(entries)), 0)
        places = random.uniform(0, (*brain.size, SECTIONS), (missing, 3)).tolist()
        usual = {
            "kind": Kind.NOT_CELL,
            "annotator": "earlier",
            "marker": "signal",
            "radius_px": 15,
            "batch": new_uid(),
        }
        append(
            connection,
            (
                Entry(
                    brain=BRAIN if int(z) in pixels else "other",
                    section=int(z),
                    pixels=pixels.get(int(z)),
                    x=x,
                    y=y,
                    **usual,
                )
                for x, y, z in places
            ),
        )


def chunk_names(item, levels):
    for channel, level in product(("signal", "counterstain"), range(levels)):
        columns, rows = (
            range(
                max(int(item[axis] - half), 0) // (CHUNK << level),
                int(item[axis] + half) // (CHUNK << level) + 1,
            )
            for axis, half in zip("xy", HALF_VIEW_PX, strict=True)
        )
        yield from (
            f"{channel}/{level}/c/{item['section']}/{row}/{column}" for row, column in product(rows, columns)
        )


def annotate(server, brain, name, task, layer, start, seconds):
    """Return how long each save took. Any failure raises."""
    connection, headers = HTTPConnection("127.0.0.1", server.port), {"Content-Type": "application/json"}

    def call(path, body=None):
        connection.request("GET" if body is None else "POST", f"/{path}", body and json.dumps(body), headers)
        response = connection.getresponse()
        data = response.read()
        assert response.status < 400, data
        if cookie := response.getheader("Set-Cookie"):
            headers["Cookie"] = cookie.split(";")[0]
        return json.loads(data) if path.startswith("api/") else data

    call(server.invite(name).removeprefix(f"{server.address}/"))
    pixels, held, times = brain.pixels("signal"), [], []
    since = call(f"api/brains/{BRAIN}/pulse")["last"]
    for second in range(seconds):
        if len(held) <= 4:
            numbers = [one["item"] for one in held]
            wish = {"holding": numbers, "count": 8 - len(held), "after": max(numbers, default=-1)}
            held += call(f"api/tasks/{task}/next", wish)["new"]
        time.sleep(max(start + second - time.monotonic(), 0))
        item = held.pop(0)
        said = {"uid": new_uid(), "kind": "cell", "brain": BRAIN, "marker": "signal", "task": task}
        said |= {"item": item["item"], "section": item["section"], "pixels": pixels[item["section"]]}
        started = time.perf_counter()
        assert call("api/entries", {"annotator": name, "entries": [said]})["refused"] == [None]
        times.append(time.perf_counter() - started)
        call(f"data/{BRAIN}/volumes/", list(chunk_names(held[3], level_count(*brain.size))))
        call(f"data/{BRAIN}/markers/signal/{layer}/spatial0/0_0_{held[0]['section'] - brain.sections[0]}")
        if second % 3:
            since = call(f"api/brains/{BRAIN}/pulse?since={since}")["last"]
        if second % 15 == 14:
            call(f"api/tasks/{task}/progress")
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--labels", type=int, default=1_000_000)
    parser.add_argument("--project", type=Path, help="a folder in which to keep the project between runs")
    arguments = parser.parse_args()
    with scratch() as folder:
        project = trained_project(arguments.project or Path(folder, "project"))
        fill_store(project, arguments.labels)
        with Server(project) as server, ThreadPoolExecutor(ANNOTATORS) as pool:
            request = {"brain": BRAIN, "kind": "quality", "positives": 5000}
            blind, shared = (Caller(server, "host")("api/tasks", request)["uid"] for _ in range(2))
            # These sections have too few unsure candidates, so a sample is shared out as they would be.
            with LabelStore(project.labels_url) as store, store.writing() as connection:
                change_task(connection, shared, overlap=1, blind=False)
            starts = time.monotonic() + 3 + np.random.default_rng(0).random(ANNOTATORS)
            works = [(blind, f"labels.{blind}"), (shared, "labels")] * (ANNOTATORS // 2)
            brain = project.brain(BRAIN)
            runs = [
                pool.submit(
                    annotate, server, brain, f"annotator {n}", *works[n], starts[n], arguments.seconds
                )
                for n in range(ANNOTATORS)
            ]
            errors = [run.exception() for run in runs if run.exception()]
            report("Errors", len(errors), at_most=0, note=repr(errors[0]) if errors else "")
            times = 1000 * np.concatenate([run.result() for run in runs if not run.exception()])
            report("Verdicts a second", len(times) / (time.monotonic() - starts.min()), at_least=19)
            report("Saving, median, ms", np.median(times))
            report("Saving, 95th percentile, ms", np.percentile(times, 95), at_most=50)
            stored = sum(len(server.entries(task=task)) for task in (blind, shared))
            report("Verdicts missing from the store", len(times) - stored, at_most=0)


if __name__ == "__main__":
    main()

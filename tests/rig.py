"""A real server and a real Chromium, for the tests, the benchmarks and the screenshots."""

import json
import os
import shutil
import socket
import subprocess
import sys
import urllib.request
from contextlib import contextmanager

import imagecodecs
import numpy as np
import polars as pl
from playwright.sync_api import expect, sync_playwright

from ngcellboost.labels.schema import entries
from ngcellboost.labels.store import LabelStore
from ngcellboost.project.detections import Detections
from ngcellboost.workflows.annotators import invite, sign_in_link

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
FLAGS = [
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
]
PATIENCE_MS = 60_000


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Server:
    """`ngcellboost serve` in a process of its own, which keeps its port across restarts."""

    def __init__(self, project, port=None):
        self.project, self.port = project, port or free_port()
        self.address = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self):
        command = [
            "-C",
            self.project.root,
            "serve",
            "--port",
            self.port,
            "--no-browser",
            "--annotator",
            "host",
        ]
        self.process = subprocess.Popen(
            [sys.executable, "-m", "ngcellboost", *map(str, command)], stdout=subprocess.PIPE, text=True
        )
        self.link = self.process.stdout.readline().strip()
        assert "/signin?token=" in self.link
        return self

    def stop(self, *, kill=False):
        with self.process:
            self.process.kill() if kill else self.process.terminate()

    def invite(self, name, address=None):
        with LabelStore(self.project.labels_url) as store:
            return sign_in_link(address or self.address, invite(store, name))

    def entries(self, **matching):
        """Return what has been said through pages, oldest first."""
        with LabelStore(self.project.labels_url) as store, store.reading() as connection:
            query = entries.select().filter_by(batch=None, **matching).order_by(entries.c.id)
            return connection.execute(query).all()


class Caller:
    """Calls the API as a signed-in annotator, with no browser."""

    def __init__(self, server, name):
        self.address = server.address
        self.opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
        )
        self.opener.open(server.invite(name)).close()

    def __call__(self, path, body=None):
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"{self.address}/{path}", data, {"Content-Type": "application/json"})
        with self.opener.open(request, timeout=120) as response:
            return json.load(response) if path.startswith("api/") else response.read()


@contextmanager
def chromium():
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
        try:
            yield browser
        finally:
            browser.close()


class Seat:
    """One annotator's browser."""

    def __init__(self, browser, link=None, size=(1000, 640), **options):
        viewport = {"width": size[0], "height": size[1]}
        self.context = browser.new_context(
            viewport=viewport, permissions=["clipboard-read", "clipboard-write"], **options
        )
        self.context.set_default_timeout(PATIENCE_MS)
        self.page = self.context.new_page()
        self.errors = []
        self.page.on("pageerror", lambda error: self.errors.append(error.stack or error.message))
        if link:
            self.page.goto(link)
            self.root = link.split("signin?")[0]

    def open(self, task=None, brain="demo"):
        self.page.goto(f"{self.root}v/{brain}" + (f"?task={task}" if task else ""))
        return self.loaded(item=bool(task))

    def loaded(self, *, item=False):
        self.page.wait_for_selector(
            "#panel[data-loaded=true]" + ("[data-item]:not([data-item=''])" if item else "")
        )
        return self

    def drawn(self):
        """Wait until every layer has loaded and is on the screen."""
        self.page.wait_for_function("() => viewer.isReady()")
        self.page.evaluate(
            "async () => { for (const _ of [1, 2]) await new Promise(requestAnimationFrame); }"
        )
        return self.loaded()

    def saved(self):
        self.page.wait_for_selector("#saving[data-state=saved]", state="attached")

    @property
    def item(self):
        """The number of the item at hand, once it is on the screen, or None if the task has no more."""
        ready = "#panel[data-loaded=true][data-item]:not([data-item=''])"
        ended = "#curtain:not([hidden]) :is([data-supply=none], [data-supply=others], [data-supply=closed])"
        self.page.wait_for_selector(f"{ready}, {ended}")
        number = self.page.get_attribute("#panel", "data-item")
        return int(number) if number else None

    @property
    def place(self):
        x, y, z = self.page.evaluate("() => Array.from(viewer.position.value)")
        return int(z), x - 0.5, y - 0.5

    def press(self, key):
        self.page.keyboard.press(key)

    def move(self, section, x, y, zoom=0.4):
        move = "([p, zoom]) => { viewer.position.value = Float32Array.from(p); viewer.crossSectionScale.value = zoom; }"
        self.page.evaluate(move, [[x + 0.5, y + 0.5, section + 0.5], zoom])
        return self

    def look_at(self, *place, **options):
        return self.move(*place, **options).drawn()

    def centre(self):
        """Return where on the screen the middle of the view is."""
        box = self.page.locator(".neuroglancer-rendered-data-panel").bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def as_root():
    return hasattr(os, "geteuid") and os.geteuid() == 0


def candidates(project, section, name):
    """Return x, y and radius_px of a section's candidates of one class, the loneliest in three sections first."""
    found = Detections.open(project.brain("demo"), "signal")
    table, around = (
        found.scores(section),
        pl.concat(found.scores(n) for n in found.record.sections if abs(n - section) < 2),
    )
    shown = around.filter(pl.col("class") != "negative").select("x", "y").to_numpy()
    rows = table.filter(table["class"] == name).select("x", "y", "radius_px").rows()
    return sorted(rows, key=lambda row: -np.sort(np.hypot(*(shown - row[:2]).T))[1])


def rings(seat, colour, reach=110):
    """Return how far from the middle of the view, in screen pixels, each pixel of a colour is."""
    x, y = seat.centre()
    clip = {"x": x - reach, "y": y - reach, "width": 2 * reach, "height": 2 * reach}
    picture = imagecodecs.png_decode(seat.page.screenshot(clip=clip))[..., :3].astype(int)
    rows, columns = np.nonzero(np.abs(picture - list(bytes.fromhex(colour[1:]))).max(axis=2) < 16)
    return np.hypot(rows - reach + 0.5, columns - reach + 0.5)

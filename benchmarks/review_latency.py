"""From a key to the next candidate's picture, in Chromium: `python benchmarks/review_latency.py`."""

import argparse
import asyncio
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from measuring import report, scratch
from review_project import BRAIN, Caller, Seat, Server, chromium, trained_project

from ngcellboost.project.detections import Detections

SECONDS_PER_VERDICT = 0.5
ADDED_SECONDS = 0.08

# It listens before the page does. The clock starts when the browser got the key.
STOPWATCH = """
addEventListener("keydown", (event) => {
  const panel = document.getElementById("panel"), before = panel.dataset.item;
  const until = async (done) => {
    while (!done()) await new Promise((resolve) => setTimeout(resolve, 1));
    return performance.now() - event.timeStamp;
  };
  const moved = new Promise((resolve) => {
    const observer = new MutationObserver(() => resolve(observer.disconnect()));
    observer.observe(panel, { attributeFilter: ["data-item"] });
  });
  window.timed = moved.then(async () => [
    await until(() => panel.dataset.item && panel.dataset.item !== before && isLoaded()),
    await until(() => panel.dataset.loaded === "true"),
  ]);
}, true);
"""


def delaying_proxy(port):
    """Return the port of a proxy that holds back everything that a browser sends."""

    async def pipe(reader, writer, delay):
        loop = asyncio.get_running_loop()
        with suppress(OSError):
            while data := await reader.read(1 << 20):
                loop.call_later(delay, writer.write, data) if delay else writer.write(data)
        loop.call_later(delay, writer.close)

    async def connect(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(pipe(reader, far_writer, ADDED_SECONDS), pipe(far_reader, writer, 0))

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    proxy = asyncio.run_coroutine_threadsafe(asyncio.start_server(connect, "127.0.0.1", 0), loop).result()
    return proxy.sockets[0].getsockname()[1]


def review(browser, link, task, verdicts):
    """Return the milliseconds to data and to a drawn picture for each verdict, and the page's memory on the way."""
    seat = Seat(browser, link, (1366, 768))
    seat.context.add_init_script(STOPWATCH)
    page = seat.open(task, BRAIN).page
    page.evaluate("async () => { window.isLoaded = (await import('/static/review/viewer.js')).isLoaded; }")
    tools, times, memory = seat.context.new_cdp_session(page), [], []
    due = time.monotonic() + 2
    for count in range(1, verdicts + 1):
        time.sleep(max(due - time.monotonic(), 0))
        due = time.monotonic() + SECONDS_PER_VERDICT
        seat.press("cd"[count % 2])
        times.append(page.evaluate("() => timed"))
        if count in (verdicts // 2, verdicts):
            tools.send("HeapProfiler.collectGarbage")
            heap = tools.send("Runtime.getHeapUsage")
            memory.append([heap["usedSize"] / 1e6, heap["backingStorageSize"] / 1e6])
    seat.saved()
    assert not seat.errors, seat.errors
    seat.context.close()
    return *np.transpose(times), np.array(memory)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--verdicts", type=int, default=500)
    parser.add_argument("--project", type=Path, help="a folder in which to keep the project between runs")
    arguments = parser.parse_args()
    with scratch() as folder:
        project = trained_project(arguments.project or Path(folder, "project"))
        with Server(project) as server, chromium() as browser:
            request = {"brain": BRAIN, "kind": "quality", "positives": arguments.verdicts + 20, "seed": 0}
            task = Caller(server, "host")("api/tasks", request)["uid"]
            # The page would wait for ever for an item that does not come.
            assert Detections.open(project.brain(BRAIN), "signal").counts["positive"] > arguments.verdicts
            ready, drawn, memory = review(browser, server.invite("near"), task, arguments.verdicts)
            report("Key to data ready, median, ms", np.median(ready), at_most=30)
            report("Key to data ready, 95th percentile, ms", np.percentile(ready, 95), at_most=100)
            report("Key to picture drawn, median, ms", np.median(drawn), note="WebGL in software")
            (heap, cache), (heap_growth, cache_growth) = memory[1], memory[1] - memory[0]
            report(
                "Growth of the page's heap over the second half, MB",
                heap_growth,
                at_most=1,
                note=f"of {heap:.0f}",
            )
            report(
                "Growth of its chunk cache over the second half, MB",
                cache_growth,
                at_most=20,
                note=f"of {cache:.0f}",
            )
            far = server.invite("far", f"http://127.0.0.1:{delaying_proxy(server.port)}")
            ready, _, _ = review(browser, far, task, arguments.verdicts // 2)
            report("With 80 ms added to every request: median, ms", np.median(ready), at_most=100)
            report("With 80 ms added to every request: 95th percentile, ms", np.percentile(ready, 95))
            report(
                "Verdicts missing from the store",
                arguments.verdicts * 3 // 2 - len(server.entries(task=task)),
                at_most=0,
            )


if __name__ == "__main__":
    main()

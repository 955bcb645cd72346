// Keep an open page up to date: other people's labels, new detections, and the connection.

import { ApiError, ROOT, get, setup, sleep } from "../api.js";
import { fill, h } from "../dom.js";
import * as viewer from "./viewer.js";

const BEAT_MS = 1500;

/** Fires "labels-changed" and "job" on the window. @param {import("./page.js").Page} page */
export async function keepCurrent(page) {
  /** @type {Set<number | null>} Sections whose labels have changed since the layer was loaded; null is any. */
  const stale = new Set();
  /** @type {number | undefined} */
  let since = setup.last_entry;

  function refresh() {
    if (!stale.has(viewer.centre().section) && !stale.has(null)) return;
    stale.clear();
    viewer.reloadLayer("labels");
    dispatchEvent(new Event("labels-changed"));
  }

  viewer.onMoved(refresh);
  page.outbox.addEventListener("saved", (event) => {
    for (const entry of /** @type {CustomEvent} */ (event).detail) stale.add(entry.section);
    refresh();
  });

  for (; ; await sleep(BEAT_MS)) {
    if (document.hidden) continue;
    try {
      const pulse = await get(`api/brains/${setup.brain}/pulse`, { marker: setup.marker, since });
      const other = pulse.annotator !== setup.annotator;
      fill(
        page.panel.connection,
        other && `This browser is now signed in as ${pulse.annotator}: reload to work under that name.`,
      );
      since = pulse.last;
      if (!setup.task?.blind) for (const section of pulse.sections) stale.add(section);
      refresh();
      follow(pulse.versions, page);
      dispatchEvent(new CustomEvent("job", { detail: pulse.job }));
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      const signIn = h("a", { href: ROOT.href, target: "_blank" }, "Sign in again");
      fill(
        page.panel.connection,
        error.status === 401 ? ["You are signed out. ", signIn] : `${error.message} Trying again…`,
      );
    }
  }
}

/** @param {Record<string, string | null>} now @param {import("./page.js").Page} page */
function follow(now, page) {
  const before = setup.versions;
  // Labels name the pixels that they were made on, so old chunks must not stay on the screen.
  if (now.pixels !== before.pixels) return location.reload();
  if (now.layers === before.layers || setup.task?.blind) return;
  const sameLayers = now.layers && before.layers && Boolean(now.generation) === Boolean(before.generation);
  if (!sameLayers) return location.reload();
  viewer.switchDetections(before.layers, String(now.layers));
  setup.versions = now;
  page.panel.showGeneration();
  if (now.generation !== before.generation) page.tell(`The detections are now those of ${now.generation}.`);
  dispatchEvent(new Event("labels-changed"));
}

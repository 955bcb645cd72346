// Prepare the page for the Neuroglancer client, which starts right after this.

import { setup } from "../api.js";
import { fitted } from "./state.js";

function stateInAddress() {
  try {
    return JSON.parse(decodeURIComponent(location.hash.slice(2)));
  } catch {
    return undefined;
  }
}

const linked = stateInAddress() ?? setup.linked;
/** Whether the page was opened at a particular view. */
export const fromLink = Boolean(linked);

// The client follows the address only if it has a state at the start.
const url = new URL(location.href);
url.searchParams.delete("link");
url.hash = `!${encodeURIComponent(JSON.stringify(fitted(linked)))}`;
history.replaceState(null, "", url);

// A link pasted into this tab must be fitted too.
addEventListener("hashchange", (event) => {
  event.stopImmediatePropagation();
  location.reload();
});

// This build of the client expects events from a Python process, and shows a banner while it has none.
Object.assign(window, {
  EventSource: class {
    onopen = () => {};
    constructor() {
      queueMicrotask(() => this.onopen());
    }
    close() {}
  },
});

// On a slow machine the client writes its address in the middle of restoring a state, throws, and loses
// a layer. Its listeners therefore wait for the restoring to end.
Object.defineProperty(window, "viewer", {
  configurable: true,
  set(viewer) {
    Object.defineProperty(window, "viewer", { value: viewer });
    const signal = viewer.state.changed;
    const add = signal.add.bind(signal);
    signal.add = (/** @type {() => void} */ listener) => add(() => queueMicrotask(listener));
  },
});

// Retrain from the panel, and see how it went.

import { messageOf, setup } from "../api.js";
import { button, fill, h } from "../dom.js";
import { jobView, startJob } from "../job.js";

/** @param {import("./page.js").Page} page @param {string} label */
export function retraining(page, label) {
  const status = h("div");
  const start = button(label, () =>
    startJob({ command: "train", marker: setup.marker }).then(show, (error) => page.tell(messageOf(error))),
  );
  /** @type {number | undefined} A job that had ended before the page opened is old news. */
  let watched;

  /** @param {import("../job.js").Job | null} job */
  function show(job) {
    start.hidden = job?.state === "running";
    if (job?.state === "running") watched = job.started_at;
    fill(status, job && job.started_at === watched && jobView(job));
  }

  addEventListener("job", (event) => show(/** @type {CustomEvent} */ (event).detail));
  return h("div", { className: "stack" }, start, status);
}

// Retrain from the panel, and see how it went.

import { ROOT, messageOf, setup } from "../api.js";
import { button, fill, h } from "../dom.js";
import { jobView, startJob } from "../job.js";

/** Remembers the job being watched, as the first detector's new layers make the page reload. */
const WATCHED = `ngcellboost job ${ROOT.pathname}`;

/** @param {import("./page.js").Page} page @param {string} label */
export function retraining(page, label) {
  const status = h("div", { className: "stack" });
  const start = button(label, () =>
    startJob({ command: "train", marker: setup.marker }).then(show, (error) => page.tell(messageOf(error))),
  );
  /** A job that had ended before the page opened is old news. */
  let watched = Number(sessionStorage.getItem(WATCHED));
  let state = "";

  /** @param {import("../job.js").Job | null} job */
  function show(job) {
    start.hidden = job?.state === "running";
    if (job?.state === "running") {
      watched = job.started_at;
      sessionStorage.setItem(WATCHED, String(watched));
    }
    if (!job || job.started_at !== watched) return fill(status);
    const home = h("a", { className: "button", href: ROOT.href }, "Home, for the next step");
    if (job.state === "running" || job.state !== state)
      fill(status, job.state === "done" ? [jobView(job, 1), home] : jobView(job));
    if (job.state !== state) status.scrollIntoView({ block: "nearest" });
    state = job.state;
  }

  // Whoever labels on has read how it ended.
  page.outbox.addEventListener("saved", () => {
    if (state === "running") return;
    watched = 0;
    sessionStorage.removeItem(WATCHED);
    fill(status);
  });
  addEventListener("job", (event) => show(/** @type {CustomEvent} */ (event).detail));
  return h("div", { className: "stack" }, start, status);
}

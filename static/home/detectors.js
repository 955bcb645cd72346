// The detector's generations on the home page: retrain, compare, and go back.

import { button, date, fill, h, sentence } from "../dom.js";
import { jobView, startJob } from "../job.js";

const status = h("div");

/** @param {import("../job.js").Job | null} job */
export function showJob(job) {
  // The new generation's own entry gives the figures.
  fill(status, job && jobView(job, 0));
  status.hidden = !job;
  for (const one of document.querySelectorAll("#detectors button, .next button"))
    one.toggleAttribute("disabled", job?.state === "running");
}

/** @param {any} project @param {import("./brain.js").Act} act */
export function detectorCard(project, act) {
  const start = (/** @type {Record<string, string>} */ request) =>
    act(async () => showJob(await startJob(request)));
  /** @type {string[]} */
  const labelled = project.brains.flatMap((/** @type {any} */ brain) =>
    Object.keys(brain.markers).filter((name) => brain.markers[name].labels.cell),
  );
  const markers = [...new Set(labelled)];
  const verb = project.detectors.length ? "Retrain" : "Train";
  const generations = project.detectors.map((/** @type {any} */ one, /** @type {number} */ index) =>
    h(
      "details",
      { className: "generation", id: one.name, open: index === 0 },
      h(
        "summary",
        {},
        h("strong", {}, one.name, one.marker !== "signal" && ` ${one.marker}`),
        one.current && h("span", { className: "tag current" }, "current"),
        one.worse && h("span", { className: "tag worse" }, "worse"),
        h("span", { className: "quiet" }, date(one.trained_at)),
      ),
      one.description.map((/** @type {string} */ line) => h("p", { className: "quiet" }, sentence(line))),
      !one.current && button(`Use ${one.name}`, () => start({ command: "use", generation: one.name })),
    ),
  );
  const buttons = markers.map((marker) =>
    button(markers.length > 1 ? `${verb} ${marker}` : verb, () => start({ command: "train", marker })),
  );
  return h(
    "section",
    { className: "card", id: "detectors" },
    h("div", { className: "row" }, h("h2", {}, "Detector"), h("div", { className: "buttons" }, buttons)),
    status,
    generations.length
      ? generations
      : h("p", { className: "quiet" }, "There is none yet. A teach task is the quickest way to the first."),
  );
}

// The home page: the brains, their tasks, and the detectors.

import { ApiError, UNHURRIED, address, get, messageOf, post, setup, sleep } from "../api.js";
import { button, byId, dialog, fill, h, sentence } from "../dom.js";
import { Outbox } from "../outbox.js";
import { savingStatus } from "../saving.js";
import { brainCard } from "./brain.js";
import { detectorCard, showJob } from "./detectors.js";

const JOB_MS = 1000;
const REFRESH_MS = 10_000;

// Labels that were left unsent are sent from here too.
const outbox = new Outbox();
const trouble = h("p", { className: "note failed" });
let shown = "";

/** Do something, say so if it fails, and show the result. @param {() => Promise<unknown>} action */
async function act(action) {
  await action().catch((error) => dialog("That did not work", h("p", {}, sentence(messageOf(error)))));
  await refresh().catch(() => {});
}

async function refresh() {
  const project = await get("api/project", {}, UNHURRIED);
  if (shown === JSON.stringify(project)) return;
  shown = JSON.stringify(project);
  document.title = `${project.name} · ngcellboost`;
  fill(
    byId("top"),
    h(
      "h1",
      {},
      h("img", { src: address("static/icon.svg"), alt: "" }),
      "ngcellboost",
      h("span", { className: "quiet name" }, project.name),
    ),
    savingStatus(outbox),
    h("span", { id: "annotator", className: "name" }, setup.annotator),
    button("Sign out", () => post("signout").finally(() => location.reload()), "plain"),
  );
  const opened = new Map([...document.querySelectorAll("details")].map((one) => [one.id, one.open]));
  const brains = project.brains.map((/** @type {any} */ brain) => brainCard(brain, project, act));
  const team = h(
    "section",
    { className: "card" },
    h("h2", {}, "Annotators"),
    h("p", {}, project.annotators.join(", ")),
    h("p", { className: "quiet" }, sentence("Invite a colleague with `ngcellboost annotators add NAME`.")),
  );
  fill(
    byId("home"),
    trouble,
    h(
      "div",
      {},
      brains.length ? brains : h("p", { className: "card" }, h("span", {}, sentence(project.next_step))),
    ),
    h("aside", {}, detectorCard(project, act), team),
  );
  for (const one of document.querySelectorAll("details")) one.open = opened.get(one.id) ?? one.open;
}

let [due, state] = [0, ""];
for (; ; await sleep(JOB_MS)) {
  if (document.hidden && shown) continue;
  try {
    const { job } = await get("api/job");
    if (Date.now() > due || state !== `${job?.started_at} ${job?.state}`) {
      const started = Date.now();
      await refresh();
      // Counting a large project's labels takes a while, which those who are reviewing should not feel.
      due = Date.now() + Math.max(REFRESH_MS, 50 * (Date.now() - started));
    }
    state = `${job?.started_at} ${job?.state}`;
    showJob(job);
    fill(trouble);
  } catch (error) {
    if (error instanceof ApiError && error.status === 401) location.reload();
    fill(trouble, sentence(messageOf(error)));
    if (!shown) fill(byId("home"), trouble);
  }
}

// Say when a random sample has made its answer clear, so that the annotator may stop.

import { ApiError, UNHURRIED, address, get, setup, sleep } from "../api.js";
import { fill, h } from "../dom.js";

const ASK_EVERY_MS = 3000;
/** A sweep's answer may lag behind its fields, so it is asked for now and then even if nothing was saved. */
const IDLE_ASKS_EVERY = 10;

/** @param {import("./page.js").Page} page */
export function outlook(page) {
  const element = h("p", { id: "outlook", role: "status", hidden: true });
  const what = setup.task.kind === "quality" ? "error rate" : "rate of misses";
  const report = address(`report/${setup.brain}`, { marker: setup.marker });
  const link = h("a", { href: report, target: "_blank" }, "Report");
  /** @type {Record<string, import("../dom.js").Child[]>} */
  const texts = {
    open: [`The ${what} is not clear yet. This will say when it is.`],
    clear: [h("strong", {}, `The ${what} is clear: you may stop.`), " Going on narrows the count. ", link],
    outdated: ["The detector has changed since this was drawn, so it no longer audits the one in use."],
  };
  let saved = true;
  page.outbox.addEventListener("saved", () => (saved = true));

  async function watch() {
    for (let round = 1; ; round++, await sleep(ASK_EVERY_MS)) {
      if (document.hidden || (!saved && (setup.task.kind === "quality" || round % IDLE_ASKS_EVERY))) continue;
      saved = false;
      try {
        const { outlook } = await get(`api/tasks/${setup.task.uid}/outlook`, {}, UNHURRIED);
        if (outlook === "none") return;
        if (outlook === element.dataset.outlook) continue;
        Object.assign(element, { hidden: false, className: outlook === "clear" ? "note done" : "quiet" });
        element.dataset.outlook = outlook;
        fill(element, texts[outlook]);
      } catch (error) {
        if (!(error instanceof ApiError)) throw error;
        saved = true;
      }
    }
  }

  watch();
  return element;
}

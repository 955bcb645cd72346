// The side panel of the structures page.

import { ROOT, address, get, messageOf, setup, sleep } from "../api.js";
import { button, byId, fill, h, sentence } from "../dom.js";
import { jobView, startJob } from "../job.js";
import { keyOf } from "../review/keys.js";
import * as viewer from "../review/viewer.js";
import { savingStatus } from "../saving.js";
import { likely, reasons } from "./reasons.js";

/** @typedef {import("./page.js").StructuresPage} Page */

const ROLES = { structure: "Structure", region: "Region", excluded: "Damaged", midline: "Midline" };

/** @param {Page} page */
export function showPanel(page) {
  const chooser = h("select", {
    id: "structure",
    "aria-label": "Structure",
    onchange: () => (page.choose(chooser.value), viewer.focus()),
  });
  const name = h("input", {
    id: "outline-name",
    maxLength: 120,
    placeholder: "Name",
    "aria-label": "The outline's name",
    oninput: () => (page.pen.name = name.value),
    onkeydown: (/** @type {KeyboardEvent} */ event) => {
      if (event.key === "Enter" && !page.draft) page.actions.mark.press();
      if (["Enter", "Escape"].includes(event.key)) viewer.focus();
    },
  });
  const role = h(
    "select",
    {
      id: "role",
      "aria-label": "What it is",
      onchange: () => ((page.pen.role = role.value), viewer.focus(), show()),
    },
    Object.entries(ROLES).map(([value, label]) => h("option", { value }, label)),
  );
  const [figures, judging, drawing, why] = [0, 1, 2, 3].map(() => h("section", { className: "stack" }));
  const report = h("a", { href: address(`report/${setup.brain}/structures`) }, "Report");
  const training = trainer(page);

  function show() {
    const { names, stored } = page.atlas;
    if (String([...chooser.options].map((option) => option.value)) !== String(names))
      fill(
        chooser,
        names.map((value) => h("option", { value }, value)),
      );
    Object.assign(chooser, { value: page.name, hidden: !names.length });
    if (document.activeElement !== name) name.value = page.pen.name;
    name.disabled = Boolean(page.draft) || !["structure", "region"].includes(page.pen.role);
    Object.assign(role, { value: page.pen.role, disabled: Boolean(page.draft) });
    const untrained = names.length
      ? "No classifier yet."
      : "Outline a structure in a few sections, then train.";
    fill(figures, h("p", { className: "quiet" }, stored.held_out[page.name] ?? untrained));
    fill(judging, stored.maps && proposals(page));
    fill(drawing, pen(page));
    fill(why, reasons(page, keyed(page, "cant_tell", "Why here?")));
    report.hidden = !stored.maps;
    training.hidden = !setup.has_counterstain || !names.length;
    byId("panel").dataset.loaded = "true";
  }

  fill(
    byId("panel"),
    h(
      "header",
      {},
      h("div", { className: "row quiet" }, h("a", { href: ROOT.href }, "‹ Home"), report),
      h("h1", {}, "Structures"),
      h("div", { className: "quiet name" }, `${setup.brain} · ${setup.annotator}`),
    ),
    h(
      "div",
      { className: "middle structures" },
      h("div", { className: "stack" }, chooser, figures),
      judging,
      h(
        "div",
        { className: "stack" },
        h("h3", {}, "Outlines"),
        h("div", { className: "pair" }, name, role),
        drawing,
      ),
      why,
    ),
    h("footer", {}, training, savingStatus(page.atlas.outbox)),
  );
  // The keys stay with the viewer when a button is clicked.
  byId("panel").addEventListener("click", (event) => event.composedPath().some(isButton) && viewer.focus());
  page.addEventListener("change", show);
}

/** @param {EventTarget} target */
const isButton = (target) => target instanceof HTMLButtonElement;

/** @param {Page} page @param {string} action @param {string} label */
function keyed(page, action, label) {
  const properties = { type: "button", className: `keyed ${action}`, onclick: page.actions[action].press };
  return h("button", properties, h("span", {}, label), h("kbd", {}, keyOf(action).toUpperCase()));
}

/** @param {Page} page */
function proposals(page) {
  const { proposal, position } = page;
  if (!proposal) return [h("h3", { id: "proposal" }, "No proposals left")];
  return [
    h("h3", {}, `Is this ${page.name}?`),
    h(
      "p",
      { id: "proposal", className: "quiet" },
      `${position + 1} of ${page.proposals.length} · section ${proposal.section} · ${likely(proposal.probability ?? 0)}`,
    ),
    h("div", { className: "pair" }, keyed(page, "confirm", "It is"), keyed(page, "dispute", "It is not")),
    h("div", { className: "pair" }, keyed(page, "back", "Back"), keyed(page, "forward", "Skip")),
  ];
}

/** @param {Page} page */
function pen(page) {
  const { draft } = page;
  const closing = draft?.role === "midline" ? "" : ", then the first again";
  return [
    h(
      "div",
      { className: "trio" },
      keyed(page, "mark", draft ? "Finish" : "Draw"),
      keyed(page, "undo", "Undo"),
      keyed(page, "hide_markers", page.overlay.hidden ? "Show" : "Hide"),
    ),
    draft && h("p", { className: "quiet" }, `Click the corners${closing}. Drag to pan. Esc gives up.`),
  ];
}

/** Train from every brain's outlines, then map this brain. @param {Page} page */
function trainer(page) {
  const status = h("div");
  const start = button("Train and map", async () => {
    start.hidden = true;
    try {
      const request = { command: "structures", brain: setup.brain };
      for (let job = await startJob(request); ; job = (await get("api/job")).job) {
        fill(status, jobView({ ...job, result: [] }));
        if (job.state !== "running") break;
        await sleep(700);
      }
      await page.atlas.load();
      if (!page.draft && page.proposal) page.choose(page.name);
    } catch (error) {
      fill(status, h("p", { className: "note failed" }, sentence(messageOf(error))));
    }
    start.hidden = false;
  });
  return h("div", { className: "stack" }, status, start);
}

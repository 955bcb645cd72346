// The side panel's frame. Each task fills its middle.

import { ROOT, setup } from "../api.js";
import { byId, fill, h } from "../dom.js";
import { KINDS } from "../kinds.js";
import { savingStatus } from "../saving.js";
import { legend } from "./help.js";
import { keyOf } from "./keys.js";
import * as viewer from "./viewer.js";

/** @typedef {import("../dom.js").Child} Child */

export class Panel {
  /** Trouble with the connection. */
  connection = h("div", { id: "connection", className: "note failed", role: "status" });
  /** Retraining, and whatever else concerns the whole task. */
  extras = h("section", { id: "extras" });
  #generation = h("span");
  #note = h("input", {
    id: "note",
    maxLength: 2000,
    placeholder: "Note for the next label",
    "aria-label": "Note for the next label",
    autocomplete: "off",
  });

  /** @param {import("./page.js").Page} page */
  constructor(page) {
    this.page = page;
    this.#note.addEventListener(
      "keydown",
      (event) => ["Enter", "Escape"].includes(event.key) && viewer.focus(),
    );
    // The keys stay with the viewer when a button is clicked.
    byId("panel").addEventListener("mousedown", (event) => {
      if (event.target instanceof Element && event.target.closest("button, summary")) event.preventDefault();
    });
  }

  takeNote() {
    const note = this.#note.value.replaceAll("\0", "").toWellFormed().trim();
    this.#note.value = "";
    return note || undefined;
  }

  showGeneration() {
    fill(
      this.#generation,
      !setup.task?.blind && setup.versions.generation && ` · ${setup.versions.generation}`,
    );
  }

  /** @param {{above: Child[], main?: string[][], hints?: string[][], below: Child[]}} parts */
  show({ above, main = [], hints = [], below }) {
    const title = setup.task ? KINDS[setup.task.kind].title : "Browsing";
    const step = setup.task ? "" : " section";
    const marker = setup.marker === "signal" ? "" : ` · ${setup.marker}`;
    this.showGeneration();
    fill(
      byId("panel"),
      h(
        "header",
        {},
        h(
          "div",
          { className: "row quiet" },
          h("a", { href: ROOT.href }, "‹ Home"),
          h("span", { id: "annotator", className: "name" }, setup.annotator),
        ),
        h("h1", {}, title, setup.task?.blind && h("span", { className: "tag" }, "blind")),
        h("div", { className: "quiet" }, setup.brain, marker, this.#generation),
      ),
      h(
        "div",
        { className: "middle" },
        above,
        hints.length > 0 &&
          h(
            "ul",
            { className: "hints" },
            hints.map(([action, text]) => h("li", {}, action && h("kbd", {}, keyOf(action)), text)),
          ),
        main.length > 0 &&
          h(
            "section",
            { className: "stack main" },
            main.map(([action, label]) => this.#button(action, label)),
          ),
        h(
          "section",
          { className: "trio" },
          this.#button("back", "Back", step),
          this.#button("undo", "Undo"),
          this.#button("forward", "Next", step),
        ),
        this.#note,
        below,
        this.extras,
        !setup.task && legend(),
      ),
      h(
        "footer",
        {},
        this.connection,
        h(
          "div",
          { className: "trio" },
          this.#button("hide_markers", "Hide"),
          this.#button("copy_link", "Link"),
          this.#button("help", "Keys"),
        ),
        savingStatus(this.page.outbox),
      ),
    );
  }

  /** @param {string} action @param {string} label */
  #button(action, label, what = "") {
    // The second half of a double click would fall on the next candidate.
    const onclick = (/** @type {MouseEvent} */ event) =>
      (event.detail < 2 || ["back", "forward"].includes(action)) && this.page.actions[action].press();
    return h(
      "button",
      { className: `keyed ${action}`, title: label + what, onclick },
      h("span", {}, label),
      h("kbd", {}, keyOf(action)),
    );
  }
}

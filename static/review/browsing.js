// Go anywhere in the brain, judge what the pointer is on, and add missed cells.

import { UNHURRIED, address, messageOf, post, setup } from "../api.js";
import { button, byId, fill, h } from "../dom.js";
import { Pointing } from "./pointing.js";
import * as viewer from "./viewer.js";

/** @param {import("./page.js").Page} page */
export function browse(page) {
  const pointing = new Pointing(page, { clickMarks: false, allow: () => ({}) });
  const sections = Object.keys(setup.pixels).map(Number);
  const where = h("h3", { id: "said" });

  /** @param {1 | -1} direction */
  function turn(direction) {
    const section = page.neighbour(direction);
    if (section !== undefined) viewer.moveTo({ ...viewer.centre(), section });
  }

  page.actions.back = { press: () => turn(-1), repeats: true };
  page.actions.forward = { press: () => turn(1), repeats: true };
  page.actions.undo = {
    press() {
      const step = page.undo();
      const touched = step?.made[0] ?? step?.removed[0];
      if (touched && !viewer.isOnScreen(touched)) viewer.moveTo(touched);
    },
  };
  viewer.onDrawn(() => {
    const { section } = viewer.centre();
    fill(
      where,
      `Section ${section}`,
      h(
        "span",
        { className: "quiet" },
        section in setup.pixels ? ` of ${sections[0]}–${sections.at(-1)}` : " has no image",
      ),
    );
  });

  /** Start a task and go to it. @param {Record<string, unknown>} request */
  async function start(request) {
    try {
      const { uid } = await post(
        "api/tasks",
        { brain: setup.brain, marker: setup.marker, ...request },
        UNHURRIED,
      );
      location.assign(address(`v/${setup.brain}`, { task: uid }));
    } catch (error) {
      page.tell(messageOf(error));
    }
  }

  /** @param {string} kind */
  function sweepView(kind) {
    const { section, x, y } = viewer.centre();
    const [width, height] = [viewer.surface()?.clientWidth ?? 0, viewer.surface()?.clientHeight ?? 0].map(
      (size) => size * viewer.zoom(),
    );
    start({ kind, sections: String(section), box: [x - width / 2, y - height / 2, width, height] });
  }

  const { layers, generation } = setup.versions;
  const tasks = [
    generation && button("Review the unsure", () => start({ kind: "unsure", join: true }), "primary"),
    layers &&
      !generation &&
      button("Teach a detector", () => start({ kind: "teach", join: true }), "primary"),
    h(
      "div",
      { className: "pair" },
      button("Mark this view", () => sweepView("unaided")),
      generation && button("Search this view", () => sweepView("search")),
    ),
  ];
  byId("panel").classList.add("browsing");
  page.panel.show({
    above: [where, h("p", { className: "quiet" }, "Ctrl + wheel zooms. Point, and press:")],
    hints: [
      ["confirm", "cell"],
      ["dispute", "not a cell"],
      ["cant_tell", "can’t tell"],
      ["mark", "missed cell"],
    ],
    below: [pointing.details?.element, h("section", { className: "stack" }, tasks)],
  });
}

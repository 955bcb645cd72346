// Tasks that go through fields: unaided marking, and the search for misses.

import { setup } from "../api.js";
import { counted, fill, h } from "../dom.js";
import { Pointing } from "./pointing.js";
import { TaskRun } from "./task.js";
import * as viewer from "./viewer.js";

/** @typedef {import("./overlay.js").Box} Box */

/** The neighbouring fields show around the one at hand, so that a cell on its edge is seen whole. */
const MARGIN = 1.08;
const MAP_WIDTH = 256;
const MAP_HEIGHT = 130;

/** @param {import("./page.js").Page} page */
export function sweep(page) {
  const unaided = setup.task.kind === "unaided";
  const finishing = unaided ? "covered" : "searched";
  const map = h("canvas", {
    id: "map",
    role: "img",
    "aria-label": "The fields of this section that you have covered",
  });
  const said = h("p", { id: "said", className: "quiet" });
  /** @type {unknown} The last field that was on the screen whole and loaded. */
  let seen;

  const run = new TaskRun(page, {
    ahead: 2,
    finishes: (kind) => kind === finishing,
    centreOf: ({ section, x, y, width, height }) => ({ section, x: x + width / 2, y: y + height / 2 }),
    zoomFor: ({ width, height }) => viewer.setZoom(MARGIN * viewer.zoomToFit(width, height)),
    changed: () => {},
  });

  const pointing = new Pointing(page, {
    clickMarks: true,
    allow(place) {
      const field = run.current;
      if (field?.section === place.section && holds(field, place))
        return { task: setup.task.uid, item: field.item };
      return page.tell("That lies outside this field.");
    },
  });

  /** @param {number} section @returns {(Box & {item: number})[]} */
  function coveredIn(section) {
    const labels = /** @type {any[]} */ (page.ledger.standing(section) ?? []).filter(
      (one) => one.kind === finishing,
    );
    // The store gives an area its size, so one that is still on its way takes it from its item.
    return labels.flatMap((one) =>
      one.width ? one : (run.queue.items.find(({ item }) => item === one.item) ?? []),
    );
  }

  page.actions.field_done = {
    press() {
      if (!run.current || !page.isSeen()) return;
      if (seen === run.current && viewer.centre().section === run.current.section)
        return run.answer(finishing);
      run.recentre();
      page.tell("Look at the whole field first. Here it is.");
    },
  };

  viewer.onDrawn(() => {
    const field = run.current;
    if (!field) return;
    const { section, x, y, width, height } = field;
    const whole =
      viewer.isOnScreen({ section, x, y }) && viewer.isOnScreen({ section, x: x + width, y: y + height });
    if (seen !== field && whole && viewer.isLoaded({ markers: true })) seen = field;
    const marks = page.ledger.standing(section)?.filter((one) => one.kind === "cell" && holds(field, one));
    fill(
      said,
      `Section ${section}`,
      marks && ` · ${counted(marks.length, "mark")} here`,
      field.answers.length > 0 && " · covered",
    );
    drawMap(map, coveredIn(section), field);
  });

  page.overlay.painters.unshift((overlay, section) => {
    const field = run.current;
    if (!field) return;
    overlay.field(field);
    if (section !== field.section) return;
    for (const box of coveredIn(section)) if (box.x !== field.x || box.y !== field.y) overlay.covered(box);
  });

  const question = unaided ? "Mark every cell in the frame" : "Mark the cells that have no ring";
  page.panel.show({
    above: [run.element, h("h3", {}, question), said, map],
    main: [["field_done", "Field done"]],
    hints: [
      ["mark", "or click: mark a cell"],
      ["dispute", unaided ? "or right-click: remove a mark" : "remove a mark, or dispute"],
      ["", "Drag a mark to move it."],
    ],
    below: [pointing.details?.element],
  });
}

/** @param {Box} box @param {{x: number, y: number}} spot */
const holds = (box, { x, y }) => x >= box.x && y >= box.y && x < box.x + box.width && y < box.y + box.height;

/** @param {HTMLCanvasElement} map @param {Box[]} covered @param {Box} current */
function drawMap(map, covered, current) {
  const [width, height] = setup.size;
  const scale = Math.min(MAP_WIDTH / width, MAP_HEIGHT / height);
  Object.assign(map, { width: width * scale * devicePixelRatio, height: height * scale * devicePixelRatio });
  map.style.width = `${width * scale}px`;
  const pen = /** @type {CanvasRenderingContext2D} */ (map.getContext("2d"));
  pen.scale(scale * devicePixelRatio, scale * devicePixelRatio);
  Object.assign(pen, { fillStyle: "#56b4e988", strokeStyle: "#fff", lineWidth: 1.5 / scale });
  for (const box of covered) pen.fillRect(box.x, box.y, box.width, box.height);
  pen.strokeRect(current.x, current.y, current.width, current.height);
}

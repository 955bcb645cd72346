// A teach task's part of the panel: what the detector has learned, and whether more verdicts still help.

import { get, setup } from "../api.js";
import { counted, fill, h, number, sentence } from "../dom.js";

const ASK_MS = 2000;
const BARS = 16;

export function learningCurve() {
  const element = h("div", { id: "lesson", className: "stack" });
  const ask = () =>
    get(`api/tasks/${setup.task.uid}/lesson`).then(
      (state) => show(element, state),
      () => {},
    );
  ask();
  setInterval(() => document.hidden || ask(), ASK_MS);
  return element;
}

/** @param {HTMLElement} element @param {any} state */
function show(element, { lesson, learning, problem }) {
  if (problem) return fill(element, h("p", { className: "note failed" }, sentence(problem)));
  if (!lesson) return fill(element);
  /** @type {number[][]} */
  const curve = lesson.curve.slice(-BARS);
  const percent = (/** @type {number} */ share) => `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;
  const highest = Math.max(0.1, ...curve.map(([, share]) => share));
  const bars = curve.map(([verdicts, share]) =>
    h("i", {
      style: `height: ${(100 * share) / highest}%`,
      title: `${percent(share)} at ${counted(verdicts, "verdict")}`,
    }),
  );
  const last = curve.at(-1);
  let advice = last
    ? `Keep going: the last round changed ${percent(last[1])} of the cells.`
    : "Keep going: it has only begun to learn.";
  if (lesson.steady) advice = "More verdicts have stopped helping. Train the detector now.";
  element.dataset.steady = lesson.steady;
  fill(
    element,
    h(
      "p",
      { className: "quiet" },
      learning
        ? "Learning…"
        : `Learned from ${counted(lesson.cells, "cell")} and ${number(lesson.not_cells)} others`,
    ),
    bars.length > 0 &&
      h("div", { className: "bars", role: "img", "aria-label": "How much each round changed" }, bars),
    h("p", { className: lesson.steady ? "note done" : "" }, advice),
  );
}

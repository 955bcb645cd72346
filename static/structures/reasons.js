// Show an explanation: each reason in words, with its CDFs. A click lights up its cells.

import { h, sentence } from "../dom.js";

const CURVES = { outside: "#56b4e9", inside: "#e69f00", here: "#ffffff" };
const [WIDTH, HEIGHT] = [232, 44];

/** @param {number} probability */
export const likely = (probability) => `${Math.round(100 * probability)}% likely`;

/** @param {import("./page.js").StructuresPage} page @param {HTMLElement} askAboutSpot */
export function reasons(page, askAboutSpot) {
  const { why } = page;
  if (!why?.reasons && !why?.waiting && !why?.problem) return [];
  const curves = Object.entries(CURVES).filter(([side]) => why.spot || side !== "here");
  return [
    h(
      "h3",
      {},
      why.spot ? "For and against, here" : "What sets it apart",
      why.probability != null && h("span", { className: "quiet" }, ` · ${likely(why.probability)}`),
    ),
    h(
      "div",
      { className: "pair" },
      askAboutSpot,
      why.spot && h("button", { type: "button", onclick: () => page.explain() }, "Why overall?"),
    ),
    why.waiting && h("progress"),
    why.problem && h("p", { className: "quiet" }, sentence(why.problem)),
    ...(why.reasons ?? []).map((/** @type {any} */ reason) =>
      h(
        "button",
        {
          type: "button",
          className: `reason ${reason.weight < 0 ? "against" : "for"}`,
          title: "Light up these cells",
          "aria-pressed": String(page.lit === reason),
          onclick: () => page.light(reason),
        },
        h(
          "span",
          {},
          h("b", {}, `${reason.weight < 0 ? "−" : "+"}${Math.abs(reason.weight).toFixed(1)} `),
          reason.sentence,
        ),
        reason.cdfs && plot(reason),
      ),
    ),
    why.reasons?.some((/** @type {any} */ reason) => reason.cdfs) &&
      h(
        "p",
        { className: "legend quiet" },
        curves.map(([side, colour]) =>
          h("span", {}, h("i", { style: `color: ${colour}` }), side === "outside" ? "surround" : side),
        ),
      ),
    why.reasons?.length > 0 &&
      h("p", { className: "quiet" }, "Click a reason to ring its cells. Weights are in log odds."),
  ];
}

/** @param {{cdfs: Record<string, number[]>, range: (number | null)[]}} reason */
function plot({ cdfs, range }) {
  const canvas = h("canvas", { width: 2 * WIDTH, height: 2 * HEIGHT, role: "img", "aria-label": "CDFs" });
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const [least, most] = [cdfs.values[0], cdfs.values[cdfs.values.length - 1]];
  const across = (/** @type {number} */ value) => (WIDTH * (value - least)) / (most - least || 1);
  const [start, stop] = [across(range[0] ?? least), across(range[1] ?? most)];
  pen.scale(2, 2);
  pen.fillStyle = "#ffffff1c";
  // A range of angles may wrap round.
  pen.fillRect(start, 0, (start <= stop ? stop : WIDTH) - start, HEIGHT);
  if (start > stop) pen.fillRect(0, 0, stop, HEIGHT);
  for (const [side, strokeStyle] of Object.entries(CURVES)) {
    pen.beginPath();
    cdfs[side]?.forEach((share, index) =>
      pen.lineTo(across(cdfs.values[index]), 1 + (HEIGHT - 2) * (1 - share)),
    );
    Object.assign(pen, { strokeStyle, lineWidth: 1.5 }).stroke();
  }
  const ends = [least, most].map((value) => h("span", {}, Number(value.toPrecision(2))));
  return h("span", {}, canvas, h("span", { className: "row quiet ends" }, ends));
}

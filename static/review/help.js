// The list of keys, and what the rings mean.

import { setup } from "../api.js";
import { dialog, h } from "../dom.js";
import { keyOf } from "./keys.js";

const GROUPS = {
  Labels: {
    confirm: "Confirm: a cell",
    dispute: "Dispute, or remove your mark",
    cant_tell: "Can’t tell",
    mark: "Mark a cell at the pointer",
    field_done: "This field is done",
    undo: "Undo",
    back: setup.task ? "Back" : "The section before",
    forward: setup.task ? "Forward, without an answer" : "The section after",
  },
  Looking: {
    signal_alone: "The signal alone, and back",
    other_channel_alone: "Each other channel alone",
    hide_markers: "Hide or show the markers",
    peek_before: "Hold: the section before",
    peek_after: "Hold: the section after",
    copy_link: "Copy a link to this view",
    help: "This list",
  },
};
const CLIENT = [
  ["drag", "Pan"],
  ["Ctrl + wheel", "Zoom"],
  ["wheel", "Change section"],
  ["1 … 9", "Show or hide a layer"],
  ["Ctrl + 1", "The signal’s contrast"],
  ["h", "All of its keys"],
];

/** @param {string} title @param {string[][]} rows */
const group = (title, rows) =>
  h(
    "section",
    {},
    h("h3", {}, title),
    h(
      "ul",
      { className: "hints" },
      rows.map(([key, text]) => h("li", {}, h("kbd", {}, key), text)),
    ),
  );

export function legend() {
  const detections = setup.versions.generation ? ["positive", "unsure"] : ["unscored"];
  const rings = [
    ...(setup.task?.blind || !setup.versions.layers ? [] : detections.map((name) => [name, name, "thin"])),
    ["cell", "called a cell", ""],
    ["not_cell", "not a cell", ""],
    ["cant_tell", "can’t tell", ""],
  ];
  const items = rings.map(([colour, text, weight]) =>
    h("li", {}, h("i", { className: weight, style: `color: ${setup.colours[colour]}` }), text),
  );
  return h("ul", { className: "legend quiet" }, items);
}

/** @param {Record<string, unknown>} actions Those that this page has. */
export function showHelp(actions) {
  const groups = Object.entries(GROUPS).map(([title, texts]) =>
    group(
      title,
      Object.entries(texts).flatMap(([action, text]) => (action in actions ? [[keyOf(action), text]] : [])),
    ),
  );
  dialog(
    "Keys",
    h("div", { className: "columns" }, groups, group("Neuroglancer", CLIENT)),
    legend(),
    h(
      "p",
      { className: "quiet" },
      "Your labels are thick rings, other people’s are thin and wider, and a dashed one is not saved yet.",
    ),
  ).id = "help";
}

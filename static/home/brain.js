// One brain on the home page: its state, its next step, and its tasks.

import { address, post, setup } from "../api.js";
import { button, counted, date, h, number, sentence } from "../dom.js";
import { startJob } from "../job.js";
import { KINDS } from "../kinds.js";
import { newTask } from "./new-task.js";
import { share } from "./share.js";

/** @typedef {(action: () => Promise<unknown>) => Promise<void>} Act */

/** @type {Record<string, string>} The kind of task that a next step asks for, by its first word. */
const ADVISED = { Teach: "teach", Review: "unsure", Audit: "quality", Search: "search" };

/** @param {any} brain @param {any} project @param {Act} act */
export function brainCard(brain, project, act) {
  const markers = Object.keys(brain.markers).sort((a, b) => Number(b === "signal") - Number(a === "signal"));
  const spacing = brain.section_spacing_um ? `, ${brain.section_spacing_um} µm apart` : "";
  const facts = [
    counted(brain.sections.length, "section") + spacing,
    `${brain.size.map(number).join(" × ")} px of ${Number(brain.pixel_size_um.toPrecision(4))} µm`,
    brain.channels.join(", "),
  ];
  const first = markers[0] ?? brain.channels[0];
  const buttons = [
    button("Share", () => share(brain, first, act), "plain"),
    h("a", { className: "button", href: viewAddress(brain.name, first) }, "Browse"),
    h("a", { className: "button", href: address(`v/${brain.name}/structures`) }, "Structures"),
    Object.keys(brain.markers[first]?.counts ?? {}).length > 0 &&
      h("a", { className: "button", href: reportAddress(brain.name, first) }, "Report"),
    markers.length > 0 &&
      button("New task", () => newTask(brain, markers, project.annotators, act), "primary"),
  ];
  const [open, closed] = [false, true].map((state) =>
    brain.tasks
      .filter((/** @type {any} */ task) => task.closed === state)
      .map((/** @type {any} */ task) => taskRow(task, act)),
  );
  return h(
    "section",
    { className: "card brain", "data-brain": brain.name },
    h(
      "div",
      { className: "stack" },
      h(
        "div",
        { className: "row" },
        h("h2", { className: "name" }, brain.name),
        brain.finished && h("div", { className: "buttons" }, buttons),
      ),
      h("p", { className: "quiet" }, facts.join(" · ")),
    ),
    markers.flatMap((marker) => markerRows(brain, marker, markers.length > 1, act)),
    nextStep(brain, first, project, act),
    open.length > 0 && h("div", {}, open),
    closed.length > 0 &&
      h(
        "details",
        { id: `closed-${brain.name}` },
        h("summary", { className: "quiet" }, counted(closed.length, "closed task")),
        closed,
      ),
  );
}

/** @param {string} brain @param {string} marker */
const viewAddress = (brain, marker) => address(`v/${brain}`, { marker: marker === "signal" ? null : marker });

/** @param {string} brain @param {string} marker */
const reportAddress = (brain, marker) => address(`report/${brain}`, { marker });

/** The command line's advice, put for someone who has the buttons before them. @param {any} brain @param {string} first @param {any} project @param {Act} act */
function nextStep(brain, first, project, act) {
  /** @type {string} */
  const step = brain.next_step;
  const marker = step.match(/--marker ([^\s`]+)/)?.[1] ?? first;
  const command = step.match(/: `ngcellboost (detect|train)\b.*`\.$/)?.[1];
  const verb = step.split(" ")[0];
  const kind = ADVISED[verb];
  const text = command ? `${step.split(":")[0]}.` : step.replace(" in `ngcellboost serve`", " here");
  const begun = brain.tasks.find(
    (/** @type {any} */ task) =>
      task.kind === kind &&
      task.marker === marker &&
      !task.closed &&
      (kind === "teach" || task.done < task.size) &&
      (["teach", "unsure"].includes(kind) ||
        (task.seed !== null && task.generation === brain.markers[marker].generation)),
  );
  let action;
  if (command)
    action = button(command === "train" ? "Train" : "Detect", () => act(() => startJob({ command, marker })));
  else if (begun)
    action = h("a", { className: "button", href: address(`v/${brain.name}`, { task: begun.uid }) }, verb);
  else if (kind) action = button(verb, () => newTask(brain, [marker], project.annotators, act, kind));
  return h(
    "div",
    { className: "note row next" },
    h("p", {}, h("strong", {}, "Next: "), sentence(text)),
    action,
  );
}

/** @param {any} brain @param {string} marker @param {boolean} named @param {Act} act */
function markerRows(brain, marker, named, act) {
  const { counts, labels, set_aside: setAside } = brain.markers[marker];
  const order = ["positive", "unsure", "negative", "unscored"].filter((name) => name in counts);
  const said = Object.values(labels).reduce((sum, count) => sum + count, 0);
  const figures = [...order.map((name) => [name, counts[name]]), ["labels", said]];
  const keep = (/** @type {string} */ section) =>
    post(`api/brains/${brain.name}/keep?marker=${marker}`, { sections: [Number(section)] });
  return [
    named &&
      h(
        "h3",
        {},
        h("a", { href: viewAddress(brain.name, marker) }, marker),
        order.length > 0 && [" · ", h("a", { href: reportAddress(brain.name, marker) }, "report")],
      ),
    h(
      "div",
      { className: "figures" },
      figures.map(([name, count]) =>
        h("div", {}, h("strong", {}, number(count)), h("span", { className: `quiet ${name}` }, name)),
      ),
    ),
    ...Object.entries(setAside).map(([section, count]) =>
      h(
        "div",
        { className: "note failed row" },
        h(
          "p",
          {},
          `Section ${section} was replaced, which set ${counted(count, "label")} aside. Keep them only if the cells lie where they did.`,
        ),
        button("Keep", () => act(() => keep(section))),
      ),
    ),
  ];
}

/** @param {any} task @param {Act} act */
function taskRow(task, act) {
  const { title, unit } = KINDS[task.kind];
  /** @type {[string, number][]} */
  const people = Object.entries(task.by_annotator);
  const own = people.find(([name]) => name === setup.annotator)?.[1];
  const done = task.overlap === null && own !== undefined ? own : task.done;
  const endless = task.kind === "teach";
  const finished = !endless && done >= task.size;
  const drawn = unit === "field" && (task.seed === null ? "chosen fields" : "random fields");
  const facts = [
    task.marker !== "signal" && task.marker,
    drawn,
    task.generation,
    date(task.created_at),
  ].filter(Boolean);
  const label = finished || task.closed ? "Look" : own ? "Continue" : own === 0 ? "Start" : "Join";
  return h(
    "div",
    { className: "task", "data-kind": task.kind },
    h(
      "div",
      {},
      h("strong", {}, title),
      task.blind && h("span", { className: "tag" }, "blind"),
      h("p", { className: "quiet" }, facts.join(" · ")),
      h("p", { className: "quiet" }, people.map(([name, count]) => `${name} ${number(count)}`).join(" · ")),
    ),
    h(
      "div",
      { className: "stack" },
      h(
        "span",
        { className: "quiet" },
        endless ? counted(done, "verdict") : `${number(done)} of ${counted(task.size, unit)}`,
      ),
      !endless && h("progress", { max: task.size || 1, value: done }),
    ),
    h(
      "div",
      { className: "row" },
      button(
        task.closed ? "Reopen" : "Close",
        () => act(() => post(`api/tasks/${task.uid}`, { closed: !task.closed })),
        "plain",
      ),
      h("a", { className: "button", href: address(`v/${task.brain}`, { task: task.uid }) }, label),
    ),
  );
}

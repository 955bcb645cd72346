// What every task's page has: a queue, going back and forward, undo, progress, pace, and an end.

import { ROOT, setup } from "../api.js";
import { counted, duration, fill, h, number } from "../dom.js";
import { KINDS } from "../kinds.js";
import { fromLink } from "./before.js";
import { keyOf } from "./keys.js";
import { Queue } from "./queue.js";
import * as viewer from "./viewer.js";

/** @typedef {import("./queue.js").Item} Item */
/**
 * @typedef {object} Manner How one kind of task treats its items.
 * @property {number} ahead
 * @property {(kind: string) => boolean} finishes
 * @property {(item: Item) => viewer.Place} centreOf
 * @property {(item: Item, first: boolean) => void} zoomFor
 * @property {() => void} changed
 */

const PACE_OVER = 30;
const BREAK_SECONDS = 600;

export class TaskRun {
  element = h("section", { id: "progress" });
  /** @type {Item | undefined} */
  #shown;
  #shownAt = 0;
  #zoomed = false;
  /** @type {number[]} */
  #times = [];

  /** @param {import("./page.js").Page} page @param {Manner} manner */
  constructor(page, manner) {
    this.page = page;
    this.manner = manner;
    this.queue = new Queue(page.ledger, manner.ahead, manner.finishes, () => this.#show());
    const query = new URLSearchParams(location.search).get("item") ?? "";
    this.linked = /^\d+$/.test(query) ? Number(query) : null;
    page.actions.back = { press: () => this.queue.goTo(this.queue.index - 1), repeats: true };
    page.actions.forward = { press: () => this.queue.goTo(this.queue.index + 1) };
    page.actions.undo = { press: () => this.#undo() };
    page.outbox.addEventListener("change", () => this.current || page.curtain(this.#ending()));
    this.queue.start(this.linked);
  }

  get current() {
    return this.queue.current;
  }

  /** Answer the item at hand, and go on. @param {string} kind */
  answer(kind) {
    const item = this.current;
    if (!item) return;
    const seconds = (performance.now() - this.#shownAt) / 1000;
    const [entry] = this.page.say([{ ...item, kind, task: setup.task.uid, seconds }]);
    if (!entry) return;
    if (seconds < BREAK_SECONDS) this.#times = [...this.#times.slice(1 - PACE_OVER), seconds];
    this.queue.note(entry);
    this.queue.advance();
  }

  /** Bring the item at hand back into view. */
  recentre() {
    if (!this.current) return;
    this.page.endPeek();
    this.manner.zoomFor(this.current, !this.#zoomed);
    this.#zoomed = true;
    viewer.moveTo(this.manner.centreOf(this.current));
  }

  #undo() {
    const last = this.queue.items.findLast((one) => one.answers.length);
    const step = this.page.undo(
      last && /** @type {any} */ ({ ...last, ...last.answers.at(-1), task: setup.task.uid }),
    );
    for (const entry of step?.made ?? []) this.queue.note({ ...entry, kind: "undo", target: entry.uid });
    const touched = step?.made[0] ?? step?.removed[0];
    const index = this.queue.items.findIndex((one) => one.item === touched?.item);
    if (index >= 0) this.queue.goTo(index);
  }

  #show() {
    const item = this.current;
    if (item !== this.#shown) {
      const asLinked = fromLink && !this.#shownAt && item?.item === this.linked;
      [this.#shown, this.#shownAt] = [item, performance.now()];
      if (asLinked) this.#zoomed = true;
      else this.recentre();
      this.page.nameItem(item?.item);
      this.page.expectNewPicture();
    }
    viewer.prefetch(this.queue.coming.map(this.manner.centreOf));
    this.page.curtain(item ? undefined : this.#ending());
    this.#showProgress();
    this.manner.changed();
    viewer.redraw();
  }

  #showProgress() {
    const { size, done, own } = this.queue.progress;
    const { unit } = KINDS[setup.task.kind];
    const pace = this.#times.reduce((sum, time) => sum + time, 0) / this.#times.length;
    const endless = setup.task.kind === "teach";
    const left =
      pace &&
      !endless &&
      size > done &&
      setup.task.overlap <= 1 &&
      `about ${duration(pace * (size - done))} left`;
    const count = endless ? counted(done, "verdict") : `${number(done)} of ${counted(size, unit)}`;
    fill(
      this.element,
      h(
        "div",
        { className: "row" },
        h("strong", { id: "count" }, count),
        done !== own && h("span", { className: "quiet" }, `${number(own)} by you`),
      ),
      !endless && h("progress", { max: size || 1, value: done }),
      h(
        "div",
        { className: "row quiet", id: "pace" },
        h("span", {}, pace ? `${pace.toFixed(1)} s a ${unit}` : "\u00a0"),
        left,
      ),
    );
  }

  #ending() {
    const { supply, progress } = this.queue;
    const { unit } = KINDS[setup.task.kind];
    const texts = /** @type {Record<string, string[]>} */ ({
      more: ["Fetching more…"],
      learning: ["Choosing what to ask next…"],
      others: ["The rest is with colleagues", `If they leave a ${unit}, it will appear here.`],
      closed: ["This task is closed", "It can be opened again on the home page."],
      none: [
        "Finished",
        `You answered ${counted(progress.own, unit)}. To look at them again, press ${keyOf("back")}.`,
      ],
    })[supply];
    const { waiting, problem } = this.page.outbox;
    if (texts[1] && waiting.length && problem)
      texts[1] = "Some labels are not saved yet: keep this page open until they are.";
    const home = texts[1] && h("a", { className: "button primary", href: ROOT.href }, "Home");
    return h(
      "div",
      { className: "card", "data-supply": supply },
      h("h2", {}, texts[0]),
      texts[1] && h("p", {}, texts[1]),
      home,
    );
  }
}

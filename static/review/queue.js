// An annotator's way through a task: the items behind them, the one at hand, and a few leased ahead.

import { ApiError, eventually, get, post, setup } from "../api.js";
import { standingOf } from "./ledger.js";

/**
 * @typedef {object} Item
 * @property {number} item
 * @property {number} section
 * @property {number} x
 * @property {number} y
 * @property {number | null} radius_px
 * @property {number} width
 * @property {number} height
 * @property {{kind: string, uid: string}[]} answers This annotator's standing answers, oldest first.
 */

const KEPT_BEHIND = 200;
const PROGRESS_MS = 15_000;
const RETRY_MS = 2000;

export class Queue {
  /** @type {Item[]} */
  items = [];
  /** Which item is at hand. It is `items.length` when there is none. */
  index = 0;
  /** "more", or why the server gave no more: "others", "learning", "closed" or "none". */
  supply = "more";
  progress = { size: 0, done: 0, own: 0 };

  #path = `api/tasks/${setup.task.uid}`;
  #after = -1;
  #asking = false;
  #askedAt = 0;
  #countedAt = 0;
  #activeAt = Date.now();
  #changes = 0;

  /**
   * @param {import("./ledger.js").Ledger} ledger
   * @param {number} ahead How many items to hold beyond the one at hand.
   * @param {(kind: string) => boolean} finishes Whether an entry of this kind answers an item.
   * @param {() => void} changed
   */
  constructor(ledger, ahead, finishes, changed) {
    this.ledger = ledger;
    this.ahead = ahead;
    this.finishes = finishes;
    this.changed = changed;
  }

  /** @returns {Item | undefined} */
  get current() {
    return this.items[this.index];
  }

  /** The unanswered items, in the order in which they will come. */
  get coming() {
    return [...this.items.slice(this.index + 1), ...this.items.slice(0, this.index)].filter(
      (one) => !one.answers.length,
    );
  }

  /** @param {number | null} linked The item that the page's address names. */
  async start(linked) {
    const unsent = this.#unsent();
    const trail = await eventually(() => get(`${this.#path}/trail`, { item: linked }));
    this.items = trail.answered.map((/** @type {any} */ { answer: [kind, uid], ...item }) => ({
      ...item,
      answers: [{ kind, uid }],
    }));
    for (const entry of unsent) this.note(entry);
    if (trail.linked && !this.#find(linked)) this.items.push({ ...trail.linked, answers: [] });
    const at = this.items.findIndex((one) => (trail.linked ? one.item === linked : !one.answers.length));
    this.index = at < 0 ? this.items.length : at;
    await this.#ask();
    await this.#count();
    setInterval(() => this.#tend(), 500);
    for (const type of ["keydown", "pointerdown", "wheel"])
      addEventListener(type, () => (this.#activeAt = Date.now()), true);
    addEventListener("pagehide", () => {
      const holding = this.items.filter((one) => !one.answers.length).map((one) => one.item);
      if (holding.length) post(`${this.#path}/give-back`, { holding }, { keepalive: true }).catch(() => {});
    });
  }

  /** Take in an entry that was just made. @param {import("../outbox.js").Entry} entry @returns {Item | undefined} */
  note(entry) {
    if (entry.kind !== "undo" && !this.finishes(entry.kind)) return undefined;
    let item = this.#find(entry.item);
    if (!item && entry.kind !== "undo")
      this.items.push((item = /** @type {any} */ ({ ...entry, answers: [] })));
    if (!item) return undefined;
    const before = Math.sign(item.answers.length);
    item.answers = standingOf(/** @type {any} */ ([...item.answers, entry]));
    const gain = Math.sign(item.answers.length) - before;
    this.progress = { ...this.progress, done: this.progress.done + gain, own: this.progress.own + gain };
    this.#changes++;
    return item;
  }

  /** @param {number} index */
  goTo(index) {
    this.index = Math.max(0, Math.min(index, this.items.length));
    // Skipped items stay, to come round again.
    while (this.index > KEPT_BEHIND && this.items[0].answers.length) {
      this.items.shift();
      this.index--;
    }
    this.changed();
    this.#tend();
  }

  /** Go to the next unanswered item. Skipped ones come when there is no other. */
  advance() {
    const next = this.coming[0];
    const wait = !next || (this.items.indexOf(next) < this.index && this.supply === "more");
    this.goTo(wait ? this.items.length : this.items.indexOf(next));
  }

  /** @param {number | null | undefined} number */
  #find(number) {
    return this.items.find((one) => one.item === number);
  }

  #unsent() {
    return this.ledger.unsent.filter((one) => one.task === setup.task.uid);
  }

  #held() {
    return this.items.slice(this.index + 1).filter((one) => !one.answers.length).length;
  }

  /** Keep the supply up and the leases alive, for as long as someone is at the keys. */
  #tend() {
    const [now, lease] = [Date.now(), setup.lease_seconds * 1000];
    if (now - this.#activeAt > lease && this.current) return;
    const short = this.#held() <= this.ahead / 2;
    const due = short && this.supply === "more" ? 0 : short && !this.current ? RETRY_MS : lease / 4;
    if (now - this.#askedAt >= Math.min(due, short ? 3 * RETRY_MS : Infinity)) this.#ask();
    if (now - this.#countedAt > (this.current ? PROGRESS_MS : RETRY_MS)) this.#count();
  }

  async #ask() {
    if (this.#asking) return;
    this.#asking = true;
    const open = this.items.filter((one) => !one.answers.length).map((one) => one.item);
    const holding = [...new Set([...open, ...this.#unsent().map((one) => one.item)])];
    const count = Math.max(this.ahead - this.#held() + (this.current ? 0 : 1), 0);
    try {
      const answer = await post(`${this.#path}/next`, { holding, count, after: this.#after });
      this.#take(answer, count);
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      await new Promise((resolve) => setTimeout(resolve, 400));
      return;
    } finally {
      this.#asking = false;
    }
    this.#askedAt = Date.now();
    this.changed();
  }

  /** @param {{new: Item[], lost: number[], with_others: boolean, closed: boolean, learning?: boolean}} answer @param {number} count */
  #take(answer, count) {
    const current = this.current;
    // The item at hand is not pulled from under someone's eyes: their key could fall on the next one.
    this.items = this.items.filter(
      (one) => one === current || one.answers.length || !answer.lost.includes(one.item),
    );
    const fresh = answer.new.filter((one) => !this.#find(one.item)).map((one) => ({ ...one, answers: [] }));
    this.items.push(...fresh);
    this.#after = answer.new.at(-1)?.item ?? this.#after;
    if (answer.closed) this.supply = "closed";
    else if (fresh.length >= count) this.supply = "more";
    else this.supply = answer.learning ? "learning" : answer.with_others ? "others" : "none";
    const next =
      current ??
      fresh[0] ??
      (this.supply === "more" ? undefined : this.items.find((one) => !one.answers.length));
    this.index = next ? this.items.indexOf(next) : this.items.length;
  }

  async #count() {
    this.#countedAt = Date.now();
    const [changes, unsent] = [this.#changes, this.#unsent().length];
    const counted = await get(`${this.#path}/progress`).catch(() => undefined);
    if (!counted) return;
    // The store's count is behind while answers are on their way.
    const settled = changes === this.#changes && !unsent;
    this.progress = settled || !this.progress.size ? counted : { ...this.progress, size: counted.size };
    this.changed();
  }
}

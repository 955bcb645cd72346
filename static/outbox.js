// Entries wait here, in the browser's storage, until the server says that it has committed them.
// Each has its own key and its own uid, so tabs do not overwrite each other and sending twice is harmless.

import { messageOf, post, setup, sleep } from "./api.js";

/**
 * @typedef {object} Entry
 * @property {string} uid
 * @property {string} kind
 * @property {string} brain
 * @property {string} marker
 * @property {number} section
 * @property {number} x
 * @property {number} y
 * @property {number | null} [radius_px]
 * @property {string} [target]
 * @property {string | null} [task]
 * @property {number | null} [item]
 * @property {string | null} [note]
 */
/** @typedef {{entry: Entry, order: number, at: number, refused?: string}} Waiting */

const BATCH = 100;
const BATCH_CHARACTERS = 250_000;
const RETRY_MS = 500;

export function newUid() {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) =>
    byte.toString(16).padStart(2, "0"),
  ).join("");
}

/** Fires "change", and "saved" with the entries as `detail`. */
export class Outbox extends EventTarget {
  #prefix = `ngcellboost/${setup.store}/${encodeURIComponent(setup.annotator)}/`;
  #sending = false;
  /** @type {Waiting[]} */
  #all = [];
  /** Why the last attempt failed. */
  problem = "";

  constructor() {
    super();
    addEventListener("storage", () => this.#read());
    this.#read();
  }

  get waiting() {
    return this.#all.filter((one) => !one.refused).map((one) => one.entry);
  }

  /** What the server will not take. It is kept until the annotator lets go of it. */
  get refused() {
    return this.#all.filter((one) => one.refused);
  }

  /** Throws if the browser cannot keep them. @param {Entry[]} entries */
  add(entries) {
    let order = this.#all.at(-1)?.order ?? 0;
    for (const entry of entries) this.#write({ entry, order: ++order, at: Date.now() });
    this.#read();
  }

  retryRefused() {
    for (const one of this.refused) this.#write({ ...one, refused: undefined });
    this.#read();
  }

  discardRefused() {
    for (const { entry } of this.refused) localStorage.removeItem(this.#prefix + entry.uid);
    this.#read();
  }

  /** @param {Waiting} one */
  #write(one) {
    localStorage.setItem(this.#prefix + one.entry.uid, JSON.stringify(one));
  }

  #read() {
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(this.#prefix));
    this.#all = keys.flatMap((key) => JSON.parse(localStorage.getItem(key) ?? "[]"));
    this.#all.sort((a, b) => a.order - b.order || a.at - b.at);
    this.dispatchEvent(new Event("change"));
    this.#send();
  }

  /** The oldest that wait, as many as the server takes in one request. */
  #nextBatch() {
    let size = 0;
    const oldest = this.#all.filter((one) => !one.refused).slice(0, BATCH);
    return oldest.filter((one, index) => (size += JSON.stringify(one).length) <= BATCH_CHARACTERS || !index);
  }

  async #send() {
    if (this.#sending) return;
    this.#sending = true;
    for (let batch; (batch = this.#nextBatch()).length; this.#read()) {
      try {
        const entries = batch.map(({ entry, at }) => ({
          ...entry,
          waited: Math.max(Date.now() - at, 0) / 1000,
        }));
        const { refused } = await post("api/entries", { annotator: setup.annotator, entries });
        for (const [index, one] of batch.entries()) {
          if (refused[index] === null) localStorage.removeItem(this.#prefix + one.entry.uid);
          else this.#write({ ...one, refused: refused[index] });
        }
        this.problem = "";
        this.dispatchEvent(
          new CustomEvent("saved", { detail: entries.filter((_, index) => !refused[index]) }),
        );
      } catch (error) {
        this.problem = messageOf(error);
        this.dispatchEvent(new Event("change"));
        await sleep(RETRY_MS);
      }
    }
    this.#sending = false;
  }
}

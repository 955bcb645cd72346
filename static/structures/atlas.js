// A brain's outlines and proposals: what the server has, with what is still on its way there.

import { UNHURRIED, get, setup } from "../api.js";
import { Outbox, newUid } from "../outbox.js";

/**
 * @typedef {object} Shape
 * @property {string} name
 * @property {number} section
 * @property {string} role
 * @property {number[][][]} rings
 * @property {string} [kind] None for a proposal.
 * @property {string} [uid]
 * @property {string} [annotator]
 * @property {number} [probability]
 */

/** Fires "change". */
export class Atlas extends EventTarget {
  outbox = new Outbox();
  /** @type {{classifiers: string | null, held_out: Record<string, string>, maps: any, outlines: Shape[], proposals: Shape[]}} */
  stored = { classifiers: null, held_out: {}, maps: null, outlines: [], proposals: [] };
  /** @type {any[]} Saved, and perhaps not yet in `stored`. */
  #saved = [];
  #asked = 0;

  constructor() {
    super();
    this.outbox.addEventListener("saved", (event) => {
      this.#saved.push(.../** @type {CustomEvent} */ (event).detail);
      this.load().catch(() => {});
    });
    this.outbox.addEventListener("change", () => this.dispatchEvent(new Event("change")));
  }

  async load() {
    const turn = ++this.#asked;
    const stored = await get(`api/brains/${setup.brain}/structures`, {}, UNHURRIED);
    if (turn !== this.#asked) return;
    [this.stored, this.#saved] = [stored, []];
    this.dispatchEvent(new Event("change"));
  }

  /** @returns {any[]} */
  get #recent() {
    return [...this.#saved, ...this.outbox.waiting].filter((entry) => entry.brain === setup.brain);
  }

  /** @returns {Shape[]} Oldest first. */
  get outlines() {
    const recent = this.#recent;
    const undone = new Set(recent.map((entry) => entry.target));
    const own = recent
      .filter((entry) => entry.rings)
      .map((entry) => ({ ...entry, annotator: setup.annotator }));
    const all = new Map([...this.stored.outlines, ...own].map((one) => [one.uid, one]));
    return [...all.values()].filter((one) => !undone.has(one.uid));
  }

  /** Those that nobody has judged, by section. @param {string} name */
  proposals(name) {
    const place = (/** @type {Shape} */ one) => `${one.section} ${one.rings[0][0]}`;
    const judged = new Set(this.outlines.filter((one) => one.name === name).map(place));
    return this.stored.proposals.filter((one) => one.name === name && !judged.has(place(one)));
  }

  get names() {
    const drawn = this.outlines.filter((one) => one.role === "structure").map((one) => one.name);
    return [...new Set([...Object.keys(this.stored.held_out), ...drawn])].sort();
  }

  /** @param {string} kind @param {Shape} shape */
  say(kind, { name, section, role, rings }) {
    const generation = kind === "outline" ? null : this.stored.maps?.classifiers;
    this.#add({ kind, name, section, role, rings, generation });
  }

  /** @param {Shape} outline */
  undo({ uid, section }) {
    this.#add({ kind: "undo", target: uid, section });
  }

  /** @param {any} fields */
  #add(fields) {
    const { brain, marker, pixels } = setup;
    this.outbox.add([{ uid: newUid(), brain, marker, pixels: pixels[fields.section], ...fields }]);
  }
}

/** @param {Shape} shape */
export function frameOf({ rings, section }) {
  const [[left, right], [top, bottom]] = [0, 1].map((axis) => {
    const values = rings.flat().map((point) => point[axis]);
    return [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
  });
  return { section, x: (left + right) / 2, y: (top + bottom) / 2, width: right - left, height: bottom - top };
}

/** @param {Shape} shape @param {{x: number, y: number, section: number}} place */
export function holds({ rings, section }, { x, y, section: here }) {
  let inside = false;
  for (const ring of section === here ? rings : []) {
    for (const [index, [x0, y0]] of ring.entries()) {
      const [x1, y1] = ring[(index + 1) % ring.length];
      if (y0 > y !== y1 > y && x < x0 + ((y - y0) * (x1 - x0)) / (y1 - y0)) inside = !inside;
    }
  }
  return inside;
}

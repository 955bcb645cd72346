// What this annotator has said: make entries, take them back, and know which stand in a section.

import { eventually, get, setup } from "../api.js";
import { newUid } from "../outbox.js";

/** @typedef {import("../outbox.js").Entry} Entry */
/** @typedef {{made: Entry[], removed: Entry[]}} Step One thing that the annotator did. */

const STEPS_KEPT = 200;
const SECTIONS_KEPT = 8;
const FIELDS = ["kind", "section", "x", "y", "radius_px", "task", "item", "seconds", "note"];

export class Ledger {
  #key = `ngcellboost/steps/${setup.store}/${setup.annotator}/${setup.brain}/${setup.task?.uid ?? setup.marker}`;
  /** @type {Step[]} */
  #steps = JSON.parse(sessionStorage.getItem(this.#key) ?? "[]");
  /** @type {Map<number, {labels?: Entry[], since: Entry[]}>} What the store had, and what was said after asking. */
  #sections = new Map();

  /** @param {import("../outbox.js").Outbox} outbox @param {() => void} changed */
  constructor(outbox, changed) {
    this.outbox = outbox;
    this.changed = changed;
  }

  /** The entries of this brain that are not in the store yet. A blind page sees only its own task's. */
  get unsent() {
    const here = this.outbox.waiting.filter(
      (one) => one.brain === setup.brain && one.marker === setup.marker,
    );
    return setup.task?.blind ? here.filter((one) => one.task === setup.task.uid) : here;
  }

  /** Say some things and withdraw others, as one step. @param {Partial<Entry>[]} said @param {Entry[]} removed */
  do(said, removed = []) {
    const made = this.#send(said, removed);
    this.#remember([...this.#steps.slice(1 - STEPS_KEPT), { made, removed }]);
    return made;
  }

  /** @param {Entry} [otherwise] What to withdraw if this tab has done nothing. @returns {Step | undefined} */
  undo(otherwise) {
    const step = this.#steps.at(-1) ?? (otherwise && { made: [otherwise], removed: [] });
    if (!step) return undefined;
    // The log cannot revive an entry, so what was removed is said again, and earlier steps learn its new uid.
    const again = this.#send(step.removed, step.made);
    const renamed = (/** @type {Entry} */ one) =>
      again[step.removed.findIndex(({ uid }) => uid === one.uid)] ?? one;
    this.#remember(
      this.#steps.slice(0, -1).map(({ made, removed }) => ({ made: made.map(renamed), removed })),
    );
    return { made: step.made, removed: again };
  }

  /** @param {number} section @returns {Entry[] | undefined} Undefined until the server has answered. */
  standing(section) {
    const known = this.#sections.get(section) ?? this.#load(section);
    return known.labels && standingOf([...known.labels, ...known.since]);
  }

  /** @param {number} section */
  #load(section) {
    /** @type {{labels?: Entry[], since: Entry[]}} */
    const known = { since: this.unsent.filter((one) => one.section === section) };
    this.#sections.set(section, known);
    if (this.#sections.size > SECTIONS_KEPT) this.#sections.delete([...this.#sections.keys()][0]);
    const query = { marker: setup.marker, task: setup.task?.blind ? setup.task.uid : null };
    const ask = async () =>
      this.#sections.get(section) === known
        ? get(`api/brains/${setup.brain}/sections/${section}/own`, query)
        : { labels: [] };
    eventually(ask).then(({ labels }) => {
      known.labels = labels.map((/** @type {Entry} */ one) => ({ ...one, section }));
      this.changed();
    });
    return known;
  }

  /** @param {Partial<Entry>[]} said @param {Entry[]} withdrawn */
  #send(said, withdrawn) {
    const made = said.map(entryOf);
    const entries = [
      ...withdrawn.map((one) => ({ ...entryOf({ ...one, kind: "undo", note: null }), target: one.uid })),
      ...made,
    ];
    this.outbox.add(entries);
    for (const entry of entries) this.#sections.get(entry.section)?.since.push(entry);
    return made;
  }

  /** @param {Step[]} steps */
  #remember(steps) {
    this.#steps = steps;
    sessionStorage.setItem(this.#key, JSON.stringify(steps));
  }
}

/** @param {Entry[]} entries @returns {Entry[]} Each once, without the undone and the undoing ones. */
export function standingOf(entries) {
  const undone = new Set(entries.map((one) => one.target));
  const once = new Map(entries.map((one) => [one.uid, one]));
  return [...once.values()].filter((one) => one.kind !== "undo" && !undone.has(one.uid));
}

/** @param {Record<string, any>} fields @returns {Entry} */
function entryOf(fields) {
  return /** @type {any} */ ({
    ...Object.fromEntries(FIELDS.map((name) => [name, fields[name] ?? null])),
    uid: newUid(),
    brain: setup.brain,
    marker: setup.marker,
    pixels: setup.pixels[fields.section],
    generation: setup.versions.generation,
  });
}

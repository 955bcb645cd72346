// What the detector and other people say of a candidate. Blind tasks have none of this.

import { get, setup } from "../api.js";
import { fill, h } from "../dom.js";

/** @type {Record<string, string>} */
export const VERDICTS = { cell: "cell", "not-cell": "not a cell", "cant-tell": "can’t tell" };
const VOTES = ["not a cell", "can’t tell", "cell"];

export class Details {
  #votes = h("div", { className: "stack" });
  #reasons = h("ul", { className: "stack" });
  #why = h(
    "details",
    { id: "why", ontoggle: () => this.#explain() },
    h("summary", { className: "quiet" }, "Why?"),
    this.#reasons,
  );
  element = h("section", { id: "details", hidden: true }, this.#votes, this.#why);
  /** @type {import("./viewer.js").Place | undefined} */
  #place;
  #timer = 0;

  /** @param {number} lingerMs Someone who moves on sooner does not read the panel, and need not load the server. */
  constructor(lingerMs = 200) {
    this.lingerMs = lingerMs;
    addEventListener("labels-changed", () => this.#askSoon());
  }

  /** @param {import("./viewer.js").Place | undefined} place */
  show(place) {
    const before = this.#place;
    if (place?.x === before?.x && place?.y === before?.y && place?.section === before?.section) return;
    this.#place = place;
    fill(this.#reasons);
    this.element.classList.add("stale");
    if (!place) this.element.hidden = true;
    this.#askSoon();
  }

  #askSoon() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#ask(), this.lingerMs);
  }

  async #ask() {
    const place = this.#place;
    if (!place) return;
    const answer = await lookUp("about", place);
    if (place !== this.#place || !answer) return;
    this.element.hidden = !answer.site;
    this.element.classList.remove("stale");
    this.#why.hidden = (answer.site?.score ?? null) === null;
    fill(this.#votes, answer.site && describe(answer.site));
    this.#explain();
  }

  async #explain() {
    const place = this.#place;
    if (!place || !this.#why.open || this.#why.hidden) return;
    /** @type {{text: string, push: number}[]} */
    const reasons = (await lookUp("why", place))?.reasons ?? [];
    const rows = reasons.map(({ text, push }) =>
      h(
        "li",
        {},
        h("b", { className: push > 0 ? "for" : "against" }, push > 0 ? "+" : "−", Math.abs(push).toFixed(1)),
        text,
      ),
    );
    if (place === this.#place) fill(this.#reasons, rows);
  }
}

/** @param {string} what @param {import("./viewer.js").Place} place */
function lookUp(what, { section, x, y }) {
  return get(`api/brains/${setup.brain}/sections/${section}/${what}`, { marker: setup.marker, x, y }).catch(
    () => {},
  );
}

/** @param {any} site */
function describe(site) {
  const row = (/** @type {string} */ name, /** @type {string} */ value) =>
    h("div", { className: "row" }, h("span", { className: "quiet name" }, name), h("span", {}, value));
  const score = site.score === null ? "" : `, ${site.score.toFixed(1)} ± ${site.spread.toFixed(1)}`;
  return [
    row("Detector", site.class ? site.class + score : "no candidate"),
    ...site.votes.flatMap((/** @type {any} */ { annotator, vote, explicit, deciding, note }) => [
      row(annotator, `${explicit ? VOTES[vote + 1] : "left unmarked"}${deciding ? ", deciding" : ""}`),
      explicit && note && h("q", {}, note),
    ]),
  ];
}

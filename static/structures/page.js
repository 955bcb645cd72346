// What the structures page does: judge proposals, draw outlines, and ask why.

import { ROOT, UNHURRIED, eventually, get, messageOf, setup, sleep } from "../api.js";
import { fill, h } from "../dom.js";
import { Overlay } from "../review/overlay.js";
import * as viewer from "../review/viewer.js";
import { Atlas, frameOf, holds } from "./atlas.js";

/** @typedef {import("./atlas.js").Shape} Shape */

const COLOURS = { outline: "#35c49a", proposal: "#f0e442", disputed: "#f0783c", other: "#9aa3b5" };
const CLICK_PX = 4;
const CLOSING_PX = 8;
const START_MS = 10_000;
const NOTICE_MS = 4000;
const DIAMOND = [
  [1, 0],
  [0, 1],
  [-1, 0],
  [0, -1],
];

/** Fires "change". */
export class StructuresPage extends EventTarget {
  atlas = new Atlas();
  overlay = new Overlay();
  /** The structure at hand. */
  name = "";
  /** @type {Shape | undefined} The outline that is being drawn. */
  draft;
  /** What the next outline will be. */
  pen = { name: "", role: "structure" };
  /** @type {any} The explanation, with the `spot` that it is about, or a `problem`. */
  why;
  /** @type {any} The reason whose cells are lit. */
  lit;
  #index = 0;
  #explained = "";
  /** @type {PointerEvent | undefined} */
  #event;
  #notice = h("div", { id: "notice", className: "ours", role: "status" });
  #timer = 0;

  /** @type {Record<string, import("../review/keys.js").Action>} */
  actions = {
    confirm: { press: () => this.#judge("outline-confirmed") },
    dispute: { press: () => this.#judge("outline-disputed") },
    back: { press: () => this.#step(-1) },
    forward: { press: () => this.#step(1) },
    undo: { press: () => this.#undo() },
    mark: { press: () => (this.draft ? this.#finish() : this.#begin()) },
    cant_tell: { press: () => this.explain(this.#pointer() ?? viewer.centre()) },
    hide_markers: { press: () => this.#hide(!this.overlay.hidden) },
  };

  /** @param {boolean} stay The page was opened at a particular view. */
  async start(stay) {
    document.body.append(this.#notice);
    this.overlay.painters.push((overlay, section) => this.#paint(overlay, section));
    addEventListener(
      "pointermove",
      (event) => ((this.#event = event), this.draft && this.overlay.draw()),
      true,
    );
    addEventListener("pointerdown", (event) => this.#press(event), true);
    addEventListener("keydown", (event) => event.key === "Escape" && this.cancel(), true);
    this.atlas.addEventListener("change", () => this.#update());
    // Until its first layer has loaded, the client would undo a move.
    while (!viewer.isLoaded() && performance.now() < START_MS) await sleep(50);
    const opening = viewer.centre();
    const zoom = viewer.zoom();
    await eventually(() => this.atlas.load());
    if (!stay) return;
    viewer.moveTo(opening);
    viewer.setZoom(zoom);
  }

  get proposals() {
    return this.atlas.proposals(this.name);
  }

  get position() {
    return Math.min(this.#index, this.proposals.length - 1);
  }

  /** @returns {Shape | undefined} */
  get proposal() {
    return this.proposals[this.position];
  }

  /** @param {string} name */
  choose(name) {
    [this.name, this.#index, this.pen] = [name, 0, { name, role: "structure" }];
    this.#update();
    this.#visit(this.proposal ?? this.atlas.outlines.find((one) => one.name === name));
  }

  /** @param {string} text */
  tell(text) {
    fill(this.#notice, text);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => fill(this.#notice), NOTICE_MS);
  }

  #update() {
    const { names, stored } = this.atlas;
    if (names.length && !names.includes(this.name)) return this.choose(names[0]);
    const subject = JSON.stringify([this.name, stored.classifiers, stored.maps?.key]);
    if (subject !== this.#explained) {
      this.#explained = subject;
      this.explain();
    }
    const data = new URL(`data/${setup.brain}/structures/${stored.maps?.key ?? stored.classifiers}`, ROOT)
      .href;
    const [map, shown] = [stored.maps?.structures.indexOf(this.name) ?? -1, !this.overlay.hidden];
    const cells = this.lit && `precomputed://${data}/cells/${this.lit.feature}/${this.lit.span.join("-")}`;
    // An outline should follow the cells, and the tint would draw it towards the classifier's guess.
    const tinted = shown && !cells && !this.draft;
    viewer.showLayer(setup.layers.map, tinted && map >= 0 && `zarr3://${data}/map/${map}/`);
    viewer.showLayer(setup.layers.cells, shown && cells);
    this.overlay.draw();
    this.dispatchEvent(new Event("change"));
  }

  /** Explain the structure at hand, or a spot. @param {viewer.Place} [spot] */
  async explain(spot) {
    const asked = (this.why = { spot, waiting: this.name in this.atlas.stored.held_out });
    this.lit = undefined;
    if (!asked.waiting) return spot && this.tell("Train a classifier for this structure first.");
    this.#update();
    const query = { structure: this.name, ...spot };
    const answer = await get(`api/brains/${setup.brain}/structures/why`, query, UNHURRIED).catch((error) => ({
      problem: messageOf(error),
    }));
    if (this.why === asked) this.why = { ...answer, spot };
    this.#update();
  }

  /** @param {any} reason */
  light(reason) {
    this.lit = this.lit === reason ? undefined : reason;
    this.#hide(false);
  }

  /** @param {boolean} hidden */
  #hide(hidden) {
    this.overlay.hidden = hidden;
    this.#update();
  }

  /** @param {Shape | undefined} shape */
  #visit(shape) {
    if (!shape) return;
    const frame = frameOf(shape);
    viewer.moveTo(frame);
    viewer.setZoom(2.4 * viewer.zoomToFit(frame.width, frame.height));
  }

  /** @param {number} step */
  #step(step) {
    const { length } = this.proposals;
    if (!length) return this.tell("There are no proposals to judge.");
    this.#index = (this.position + step + length) % length;
    this.#update();
    this.#visit(this.proposal);
  }

  /** @param {string} kind */
  #judge(kind) {
    const { proposal } = this;
    if (this.draft) return this.tell("Finish the outline first, or press Esc.");
    if (!proposal) return this.tell("There are no proposals to judge.");
    if (this.overlay.hidden || !viewer.isOnScreen(frameOf(proposal))) {
      this.#hide(false);
      this.#visit(proposal);
      return this.tell("The proposal was out of sight, so nothing was recorded. Here it is.");
    }
    if (!viewer.isLoaded()) return this.tell("The picture is still loading, so nothing was recorded.");
    this.atlas.say(kind, proposal);
    this.#visit(this.proposal);
  }

  /** Take back a corner, or the own outline under the pointer, or else the last one. */
  #undo() {
    if (this.draft) return (this.draft.rings[0].pop(), this.#update());
    const own = this.atlas.outlines.filter((one) => one.annotator === setup.annotator);
    const pointer = this.#pointer();
    const outline = own.findLast((one) => pointer && holds(one, pointer)) ?? own.at(-1);
    if (!outline) return this.tell("You have no outline here to take back.");
    this.#visit(outline);
    this.atlas.undo(outline);
    this.tell(`Took back ${outline.name} in section ${outline.section}.`);
  }

  #begin() {
    const { role } = this.pen;
    const name = ["structure", "region"].includes(role) ? this.pen.name.replace(/\s+/g, " ").trim() : role;
    if (!name) return this.tell("Type the outline's name first.");
    const { section } = viewer.centre();
    if (!(section in setup.pixels)) return this.tell("There is no image here.");
    this.draft = { name, role, section, rings: [[]] };
    this.#hide(false);
  }

  #finish() {
    const draft = /** @type {Shape} */ (this.draft);
    if (draft.rings[0].length < (draft.role === "midline" ? 2 : 3))
      return this.tell("Click more corners first, or press Esc to give up.");
    this.draft = undefined;
    if (draft.role === "structure") this.name = draft.name;
    this.atlas.say("outline", draft);
  }

  cancel() {
    this.draft = undefined;
    this.#update();
  }

  #pointer(event = this.#event) {
    const surface = viewer.surface();
    if (!surface || event?.target !== surface) return undefined;
    const { left, top } = surface.getBoundingClientRect();
    const [x, y] = [event.clientX - left - surface.clientLeft, event.clientY - top - surface.clientTop];
    return viewer.projection()?.toPlace(x, y);
  }

  /** A click adds a corner, and a drag pans as always. @param {PointerEvent} down */
  #press(down) {
    const place = this.#pointer(down);
    if (!this.draft || !place || down.button !== 0) return;
    const release = (/** @type {PointerEvent} */ up) => {
      if (!this.draft || Math.hypot(up.clientX - down.clientX, up.clientY - down.clientY) > CLICK_PX) return;
      if (place.section !== this.draft.section)
        return this.tell(`This outline is in section ${this.draft.section}.`);
      const [ring] = this.draft.rings;
      const closes =
        ring.length > 2 &&
        Math.hypot(ring[0][0] - place.x, ring[0][1] - place.y) < CLOSING_PX * viewer.zoom();
      if (closes) return this.#finish();
      ring.push([place.x, place.y].map((value) => Math.round(10 * value) / 10));
      this.#hide(false);
    };
    addEventListener("pointerup", release, { capture: true, once: true });
  }

  /** @param {Overlay} overlay @param {number} section */
  #paint(overlay, section) {
    for (const one of this.atlas.outlines.filter((outline) => outline.section === section)) {
      const [atHand, disputed] = [one.name === this.name, one.kind === "outline-disputed"];
      const colour = disputed ? COLOURS.disputed : atHand ? COLOURS.outline : COLOURS.other;
      const closed = one.role !== "midline";
      if (atHand || !disputed)
        overlay.shape(one.rings, colour, { closed, dashed: disputed, label: one.name });
    }
    const { proposals, position, draft } = this;
    for (const [index, one] of proposals.entries()) {
      const style = { dashed: index !== position, label: `${one.name}?` };
      if (one.section === section) overlay.shape(one.rings, COLOURS.proposal, style);
    }
    if (this.why?.spot?.section === section) overlay.reticle({ ...this.why.spot, radius_px: 0 });
    const pointer = this.#pointer();
    if (draft?.section !== section) return;
    overlay.shape([[...draft.rings[0], ...(pointer ? [[pointer.x, pointer.y]] : [])]], "#ffffff", {
      closed: false,
    });
    for (const [index, [x, y]] of draft.rings[0].entries()) {
      const reach = (index ? 1.5 : CLOSING_PX) * viewer.zoom();
      overlay.shape([DIAMOND.map(([dx, dy]) => [x + reach * dx, y + reach * dy])], "#ffffff");
    }
  }
}

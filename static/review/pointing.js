// Labelling with the pointer, in browsing and in sweeps: judge the candidate under it, and mark, move
// and remove cells.

import { setup } from "../api.js";
import { Details, VERDICTS } from "./details.js";
import * as viewer from "./viewer.js";

/** @typedef {import("../outbox.js").Entry} Entry */
/**
 * @typedef {object} Rules
 * @property {boolean} clickMarks
 * @property {(place: viewer.Place) => Partial<Entry> | undefined} allow
 *   Returns what to add to an entry at this place, or else tells the annotator why there can be none.
 */

const CLICK_PX = 4;
/** A cell whose radius on the screen is less than this cannot be judged. */
const SMALLEST_RADIUS_PX = 2;

export class Pointing {
  details = setup.task?.blind ? undefined : new Details();
  /** @type {PointerEvent | MouseEvent | undefined} */
  #event;
  /** @type {Entry | undefined} */
  #dragged;

  /** @param {import("./page.js").Page} page @param {Rules} rules */
  constructor(page, rules) {
    this.page = page;
    this.rules = rules;
    page.actions.mark = page.actions.confirm = { press: () => this.#say("cell") };
    page.actions.dispute = { press: () => this.#say("not-cell") };
    if (!setup.task?.blind) {
      page.actions.mark = { press: () => this.#say("cell", { marking: true }) };
      page.actions.cant_tell = { press: () => this.#say("cant-tell") };
    }
    page.overlay.painters.push((overlay) => this.#paint(overlay));
    addEventListener("pointermove", (event) => this.#follow(event), true);
    addEventListener("mousedown", (event) => this.#press(event), true);
  }

  /** @param {MouseEvent} event */
  #follow(event) {
    this.#event = event;
    this.page.overlay.draw();
  }

  /** @returns {viewer.Place | undefined} */
  #pointer() {
    const [surface, event] = [viewer.surface(), this.#event];
    if (!surface || !event || !(event.target === surface || this.#dragged)) return undefined;
    const { left, top } = surface.getBoundingClientRect();
    return viewer
      .projection()
      ?.toPlace(event.clientX - left - surface.clientLeft, event.clientY - top - surface.clientTop);
  }

  /** @param {viewer.Place} place @returns {{own?: Entry, candidate?: viewer.Candidate}} The nearer one of the two. */
  #under(place) {
    const away = (/** @type {{x: number, y: number}} */ spot) =>
      Math.hypot(spot.x - place.x, spot.y - place.y);
    const labels = place.section in setup.pixels ? this.page.ledger.standing(place.section) : [];
    const marks = (labels ?? []).filter(
      (one) => one.kind === "cell" && one.radius_px === null && away(one) <= setup.cell_radius_px,
    );
    const [own, candidate] = [marks.sort((a, b) => away(a) - away(b))[0], viewer.candidateAt(place)];
    return own && !(candidate && away(candidate) < away(own) - setup.cell_radius_px / 2)
      ? { own }
      : { candidate };
  }

  /** @param {import("./overlay.js").Overlay} overlay */
  #paint(overlay) {
    const place = this.#pointer();
    if (!place) return;
    if (this.#dragged) return overlay.ring(place, "cell", true);
    const { own, candidate } = this.#under(place);
    const target = own ?? candidate;
    if (!target) return;
    overlay.reticle(target, 8);
    this.details?.show(target);
  }

  /** @param {viewer.Place | undefined} place @returns {Partial<Entry> | undefined} */
  #allowed(place) {
    const { page } = this;
    if (!place) return page.tell("Point at a cell first.");
    const [width, height] = setup.size;
    const inside = place.x > -0.5 && place.y > -0.5 && place.x < width - 0.5 && place.y < height - 0.5;
    if (!inside || !(place.section in setup.pixels)) return page.tell("There is no image here.");
    if (page.peeking) return page.tell("This is a neighbouring section: let go of the key first.");
    if (setup.cell_radius_px / viewer.zoom() < SMALLEST_RADIUS_PX)
      return page.tell("Zoom in first, with Ctrl and the wheel.");
    if (!page.isSeen()) return undefined;
    if (!("role" in place) && !page.ledger.standing(place.section))
      return page.tell("Your marks here have not loaded yet, so nothing was recorded.");
    return this.rules.allow(place);
  }

  /** @param {string} kind */
  #say(kind, { marking = false } = {}) {
    const place = this.#pointer();
    const { own, candidate } = place ? this.#under(place) : {};
    // A missed cell often touches a detected one, so a mark falls on a candidate only within its body.
    const beside =
      place &&
      candidate &&
      marking &&
      Math.hypot(place.x - candidate.x, place.y - candidate.y) > candidate.radius_px;
    const target = beside ? undefined : candidate;
    const fields = this.#allowed(own ?? target ?? place);
    if (!fields || !place) return;
    if (own && kind === "not-cell") this.page.say([], [own]);
    else if (own) this.page.tell("You have marked this cell already.");
    else if (target || kind === "cell") this.page.say([{ ...(target ?? place), ...fields, kind }]);
    else this.page.tell(`There is nothing here to call “${VERDICTS[kind]}”: point inside a ring.`);
  }

  /** @param {MouseEvent} down */
  #press(down) {
    this.#event = down;
    const place = this.#pointer();
    if (!place || down.ctrlKey || down.altKey || down.shiftKey || down.metaKey) return;
    const { own } = this.#under(place);
    // Everywhere but on one's own mark, the client pans and centres as it always does.
    if (own) down.stopPropagation();
    if (own && down.button === 2) return this.#say("not-cell");
    if (down.button !== 0) return;
    this.#dragged = own;
    const release = (/** @type {PointerEvent} */ up) => {
      const moved = Math.hypot(up.clientX - down.clientX, up.clientY - down.clientY) > CLICK_PX;
      const end = this.#pointer();
      this.#dragged = undefined;
      const fields = own && moved && this.#allowed(end);
      if (fields) this.page.say([{ ...own, ...end, ...fields }], [own]);
      else if (!own && !moved && down.detail < 2 && this.rules.clickMarks)
        this.#say("cell", { marking: true });
      this.page.overlay.draw();
    };
    addEventListener("pointerup", release, { capture: true, once: true });
  }
}

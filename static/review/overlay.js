// Draw over the picture what belongs to this page alone: the item at hand, and labels on their way.

import { setup } from "../api.js";
import { h } from "../dom.js";
import * as viewer from "./viewer.js";

/** @typedef {{x: number, y: number, width: number, height: number}} Box */
/** @typedef {{x: number, y: number, radius_px?: number | null}} Spot */

const ACCENT = "#ffffff";

export class Overlay {
  #canvas = h("canvas", { id: "overlay" });
  #pen = /** @type {CanvasRenderingContext2D} */ (this.#canvas.getContext("2d"));
  /** @type {(x: number, y: number) => number[]} */
  #toScreen = () => [0, 0];
  /** @type {((overlay: Overlay, section: number) => void)[]} */
  painters = [];
  hidden = false;

  constructor() {
    viewer.onDrawn(() => this.draw());
  }

  draw() {
    const [surface, projection] = [viewer.surface(), viewer.projection()];
    if (!surface || !projection) return this.#canvas.remove();
    if (this.#canvas.parentElement !== surface) surface.prepend(this.#canvas);
    const [width, height] = [surface.clientWidth, surface.clientHeight].map((size) =>
      Math.round(size * devicePixelRatio),
    );
    if (this.#canvas.width !== width || this.#canvas.height !== height)
      Object.assign(this.#canvas, { width, height });
    this.#pen.reset();
    this.#pen.scale(devicePixelRatio, devicePixelRatio);
    this.#toScreen = projection.toScreen;
    if (!this.hidden) for (const paint of this.painters) paint(this, viewer.centre().section);
  }

  /** The radius on the screen that the layers' rings start from. @param {Spot} spot */
  #clearance(spot) {
    return (1.5 * (spot.radius_px ?? setup.cell_radius_px)) / viewer.zoom();
  }

  /** A dark edge keeps a line visible on bright tissue. @param {string} colour @param {number} width */
  #stroke(colour, width) {
    for (const [strokeStyle, lineWidth] of [
      ["#000a", width + 2],
      [colour, width],
    ]) {
      Object.assign(this.#pen, { strokeStyle, lineWidth }).stroke();
    }
  }

  /** Four ticks that point at a candidate from well outside it. @param {Spot} spot */
  reticle(spot, length = 16) {
    const [left, top] = this.#toScreen(spot.x, spot.y);
    const inner = this.#clearance(spot) + 20;
    this.#pen.beginPath();
    for (const [dx, dy] of [
      [1, 0],
      [-1, 0],
      [0, 1],
      [0, -1],
    ]) {
      this.#pen.moveTo(left + dx * inner, top + dy * inner);
      this.#pen.lineTo(left + dx * (inner + length), top + dy * (inner + length));
    }
    this.#stroke(ACCENT, 2);
  }

  /** A label's ring, as the layer of labels draws it. @param {Spot} spot @param {string} kind */
  ring(spot, kind, dashed = false) {
    const [left, top] = this.#toScreen(spot.x, spot.y);
    const clearance = this.#clearance(spot);
    this.#pen.beginPath();
    this.#pen.setLineDash(dashed ? [4, 4] : []);
    this.#pen.arc(left, top, clearance + 2 + 8 * Math.min(1, clearance / 6), 0, 2 * Math.PI);
    this.#stroke(setup.colours[kind.replace("-", "_")], 2.5);
    this.#pen.setLineDash([]);
  }

  /** An outline, with its name above it. @param {number[][][]} rings @param {string} colour */
  shape(rings, colour, { closed = true, dashed = false, label = "" } = {}) {
    let highest = [0, Infinity];
    this.#pen.beginPath();
    for (const ring of rings) {
      for (const [index, [x, y]] of ring.entries()) {
        const [left, top] = this.#toScreen(x, y);
        this.#pen[index ? "lineTo" : "moveTo"](left, top);
        if (top < highest[1]) highest = [left, top];
      }
      if (closed) this.#pen.closePath();
    }
    this.#pen.setLineDash(dashed ? [6, 5] : []);
    this.#stroke(colour, 2);
    this.#pen.setLineDash([]);
    const font = "600 13px system-ui, sans-serif";
    Object.assign(this.#pen, { font, textAlign: "center", lineJoin: "round", lineWidth: 4 });
    Object.assign(this.#pen, { strokeStyle: "#000", fillStyle: colour });
    this.#pen.strokeText(label, highest[0], highest[1] - 7);
    this.#pen.fillText(label, highest[0], highest[1] - 7);
  }

  /** @param {Box} box */
  #trace({ x, y, width, height }) {
    const corners = [
      [x, y],
      [x + width, y],
      [x + width, y + height],
      [x, y + height],
    ];
    for (const [index, corner] of corners.entries()) {
      const [left, top] = this.#toScreen(corner[0], corner[1]);
      if (index) this.#pen.lineTo(left, top);
      else this.#pen.moveTo(left, top);
    }
    this.#pen.closePath();
  }

  /** Outline the field at hand, and dim what lies outside it. @param {Box} box */
  field(box) {
    this.#pen.beginPath();
    this.#pen.rect(0, 0, this.#canvas.clientWidth, this.#canvas.clientHeight);
    this.#trace(box);
    this.#pen.fillStyle = "#0007";
    this.#pen.fill("evenodd");
    this.#pen.beginPath();
    this.#trace(box);
    this.#stroke(ACCENT, 1);
  }

  /** @param {Box} box */
  covered(box) {
    this.#pen.beginPath();
    this.#trace(box);
    this.#pen.fillStyle = "#56b4e92a";
    this.#pen.fill();
    this.#stroke("#56b4e9", 1);
  }
}

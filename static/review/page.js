// What every review page has, whatever its task: saving, the picture's readiness, looking aids and links.

import { address, messageOf, post, setup } from "../api.js";
import { byId, copy, copyable, dialog, fill, h } from "../dom.js";
import { Outbox } from "../outbox.js";
import { showHelp } from "./help.js";
import { Ledger, standingOf } from "./ledger.js";
import { Overlay } from "./overlay.js";
import { Panel } from "./panel.js";
import * as viewer from "./viewer.js";

/** @typedef {import("../outbox.js").Entry} Entry */

const NOTICE_MS = 3500;
/** A saved label is drawn by the page for this long, while the layer of labels reloads. */
const HANDOVER_MS = 1500;
const SLOW_MS = 400;

export class Page {
  /** @type {Record<string, import("./keys.js").Action>} */
  actions = {};
  outbox = new Outbox();
  overlay = new Overlay();
  ledger = new Ledger(this.outbox, () => viewer.redraw());
  panel = new Panel(this);

  #notice = h("div", { id: "notice", className: "ours", role: "alert" });
  #loading = h("div", { id: "loading", className: "ours", hidden: true }, "Loading the picture…");
  #curtain = h("div", { id: "curtain", className: "ours", hidden: true });
  #noticeTimer = 0;
  #drawn = false;
  #loadedAt = performance.now();
  /** @type {number | undefined} */
  #peekedFrom;
  /** @type {string[]} */
  #hiddenMarkers = [];
  /** @type {Entry[]} */
  #justSaved = [];

  constructor() {
    document.body.append(this.#curtain, this.#loading, this.#notice);
    Object.assign(this.actions, {
      signal_alone: { press: () => this.#cycleChannels([setup.marker]) },
      other_channel_alone: {
        press: () => this.#cycleChannels(viewer.channels().filter((name) => name !== setup.marker)),
      },
      hide_markers: { press: () => this.#toggleMarkers() },
      peek_before: { press: () => this.#peek(-1), release: () => this.endPeek() },
      peek_after: { press: () => this.#peek(1), release: () => this.endPeek() },
      copy_link: { press: () => this.#copyLink() },
      help: { press: () => showHelp(this.actions) },
    });
    viewer.onDrawn(() => this.#watchLoading());
    setInterval(() => this.#watchLoading(false), SLOW_MS / 2);
    this.outbox.addEventListener("change", () => this.overlay.draw());
    this.outbox.addEventListener("saved", (event) =>
      this.#handOver(/** @type {CustomEvent} */ (event).detail),
    );
    this.overlay.painters.push((overlay, section) => {
      const unsent = this.ledger.unsent;
      for (const entry of standingOf([...this.#justSaved, ...unsent])) {
        const point = entry.kind.replace("-", "_") in setup.colours;
        if (point && entry.section === section) overlay.ring(entry, entry.kind, unsent.includes(entry));
      }
    });
  }

  /** Whether the annotator can have seen the picture. If not, they are told. */
  isSeen() {
    if (this.#drawn && viewer.isLoaded()) return true;
    this.tell(
      viewer.surface()
        ? "The picture has not loaded, so nothing was recorded."
        : "Go back to the xy view first.",
    );
    return false;
  }

  /** Nothing is accepted until a frame has been drawn with all of its chunks. */
  expectNewPicture() {
    this.#drawn = false;
    byId("panel").dataset.loaded = "false";
  }

  /** @param {Partial<Entry & {seconds: number}>[]} said @param {Entry[]} removed @returns {Entry[]} */
  say(said, removed = []) {
    return (
      this.#keeping(() =>
        this.ledger.do(
          said.map((one) => ({ ...one, note: this.panel.takeNote() ?? one.note })),
          removed,
        ),
      ) ?? []
    );
  }

  /** @param {Entry} [otherwise] */
  undo(otherwise) {
    return this.#keeping(() => this.ledger.undo(otherwise) ?? this.tell("There is nothing to undo."));
  }

  /** @param {string} message @returns {undefined} */
  tell(message) {
    fill(this.#notice, message);
    clearTimeout(this.#noticeTimer);
    this.#noticeTimer = setTimeout(() => fill(this.#notice), NOTICE_MS + 20 * message.length);
  }

  /** Cover the picture while there is nothing to judge. @param {HTMLElement} [content] */
  curtain(content) {
    this.#curtain.hidden = !content;
    if (content?.textContent !== this.#curtain.textContent) fill(this.#curtain, content);
  }

  /** Put the item at hand into the page's address. @param {number | undefined} item */
  nameItem(item) {
    const url = new URL(location.href);
    if (item === undefined) url.searchParams.delete("item");
    else url.searchParams.set("item", String(item));
    byId("panel").dataset.item = String(item ?? "");
    history.replaceState(null, "", url);
  }

  /** @param {1 | -1} direction @returns {number | undefined} The nearest section that way that has an image. */
  neighbour(direction) {
    const { section } = viewer.centre();
    const beyond = Object.keys(setup.pixels)
      .map(Number)
      .filter((number) => (number - section) * direction > 0);
    return beyond.at(direction > 0 ? 0 : -1);
  }

  get peeking() {
    return this.#peekedFrom !== undefined;
  }

  endPeek() {
    if (this.#peekedFrom === undefined) return;
    viewer.moveTo({ ...viewer.centre(), section: this.#peekedFrom });
    this.#peekedFrom = undefined;
    fill(this.#notice);
  }

  /** @param {1 | -1} direction */
  #peek(direction) {
    this.endPeek();
    const section = this.neighbour(direction);
    if (section === undefined) return this.tell(`This is the ${direction > 0 ? "last" : "first"} section.`);
    this.#peekedFrom = viewer.centre().section;
    viewer.moveTo({ ...viewer.centre(), section });
    this.tell(`Peeking at section ${section}`);
  }

  /** Show each of these channels alone in turn, and then all. @param {string[]} names */
  #cycleChannels(names) {
    if (!names.length) return this.tell("This brain has no other channel.");
    viewer.showAlone(names[names.indexOf(viewer.channelAlone() ?? "") + 1]);
  }

  #toggleMarkers() {
    this.overlay.hidden = !this.overlay.hidden;
    if (this.overlay.hidden) this.#hiddenMarkers = viewer.shownMarkers();
    viewer.showMarkers(this.overlay.hidden ? [] : this.#hiddenMarkers);
    viewer.redraw();
  }

  async #copyLink() {
    const item = new URLSearchParams(location.search).get("item");
    const view = {
      brain: setup.brain,
      marker: setup.marker,
      task: setup.task?.uid,
      item,
      state: viewer.state(),
    };
    try {
      const link = address(`s/${(await post("api/links", view)).code}`);
      if (await copy(link)) this.tell(`Copied ${link}`);
      else dialog("A link to this view", copyable(link, "Link"));
    } catch (error) {
      this.tell(messageOf(error));
    }
  }

  /** @template T @param {() => T} write @returns {T | undefined} */
  #keeping(write) {
    try {
      fill(this.#notice);
      return write();
    } catch (error) {
      if (!(error instanceof DOMException)) throw error;
      return this.tell("This browser’s storage is full or switched off, so nothing more can be recorded.");
    }
  }

  /** @param {Entry[]} entries */
  #handOver(entries) {
    const ours = entries.filter(
      (one) => one.brain === setup.brain && (!setup.task?.blind || one.task === setup.task.uid),
    );
    this.#justSaved.push(...ours);
    setTimeout(() => {
      this.#justSaved = this.#justSaved.filter((one) => !ours.includes(one));
      this.overlay.draw();
    }, HANDOVER_MS);
  }

  #watchLoading(afterFrame = true) {
    const loaded = viewer.isLoaded();
    if (loaded) this.#loadedAt = performance.now();
    if (loaded && afterFrame) this.#drawn = true;
    else if (loaded && !this.#drawn) viewer.redraw();
    byId("panel").dataset.loaded = String(loaded && this.#drawn);
    this.#loading.hidden = !viewer.surface() || performance.now() - this.#loadedAt < SLOW_MS;
  }
}
